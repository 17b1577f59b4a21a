package cusparse

import (
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// An analysis is a cusparseSpSVDescr_t or a cusparseSpSMDescr_t. As in NVIDIA's library, a solve uses the values that
// the matrix had when it was analysed.
type analysis struct {
	submitted bool
	triangle  atomic.Pointer[triangle]
}

// A triangle is op(A), with its entries in the order that substitution needs them.
type triangle struct {
	upper      bool
	diagonal   []complex128
	rows, cols []int64
	values     []complex128
}

// loadTriangle reads no value of the other triangle, nor of a unit diagonal.
func (s sparse) loadTriangle(r run, op int32) *triangle {
	t := &triangle{upper: (s.attributes[fillModeAttribute] == 1) == (op == opNone)}
	unit := s.attributes[diagTypeAttribute] == 1
	rows, cols := s.pattern(r)
	if op != opNone {
		rows, cols = cols, rows
	}
	inside := func(k int) bool { return rows[k] != cols[k] && rows[k] < cols[k] == t.upper }
	var read []int64
	for k := range rows {
		if inside(k) || rows[k] == cols[k] && !unit {
			read = append(read, int64(k))
		}
	}
	data := asColumn(head(s.data, len(rows)))
	data.conjugated = op == opAdjoint
	values := data.loadRows(r, read)
	t.diagonal = r.zeros(s.rows)
	order := slices.DeleteFunc(sortedOrder(rows, cols), func(k int) bool {
		if rows[k] == cols[k] {
			t.diagonal[rows[k]] = values[k]
		}
		return !inside(k)
	})
	if unit {
		t.diagonal = slices.Repeat([]complex128{1}, len(t.diagonal))
	}
	if t.upper {
		slices.Reverse(order)
	}
	t.rows = permuted(rows, order)
	t.cols = permuted(cols, order)
	t.values = permuted(values, order)
	return t
}

// solve substitutes in x, whose rows have the given width.
func (t *triangle) solve(x []complex128, width int64) {
	k, n := 0, int64(len(t.diagonal))
	for i := range n {
		if t.upper {
			i = n - 1 - i
		}
		row := x[i*width:][:width]
		for ; k < len(t.rows) && t.rows[k] == i; k++ {
			for column, known := range x[t.cols[k]*width:][:width] {
				row[column] -= times(t.values[k], known)
			}
		}
		for column := range row {
			row[column] = over(row[column], t.diagonal[i])
		}
	}
}

// solve does a step, by the function's suffix, of solving op(A) C = alpha B.
func (j *job) solve(suffix string, op int32, alphaAt uint64, a sparse, b, c dense, compute mathlib.DataType, d *analysis, last uint64) error {
	j.operation("opA", op, a.dataType)
	j.precision(Precision{a.dataType, b.Type, c.Type, compute}, false)
	j.requireOr(notSupported, a.format != formatCSC, "A is a CSC matrix")
	j.require(a.rows == a.cols && a.rows == b.rows() && a.rows == c.rows() && b.cols() == c.cols(),
		"A is %d x %d, but %s is %d x %d and %s is %d x %d", a.rows, a.cols, b.Name, b.rows(), b.cols(), c.Name, c.rows(), c.cols())
	switch suffix {
	case "_bufferSize":
		return j.finish(suffix, last, nil)
	case "_analysis":
		j.in(a.arrays()...)
		d.submitted = j.err == nil
		return j.buffer(last).submit(func(r run) { d.triangle.Store(a.loadTriangle(r, op)) })
	}
	j.require(d.submitted, "its descriptor has not been through the analysis")
	alpha := j.scalar("alpha", alphaAt, compute)
	j.in(b.Operand)
	j.out(c.Operand)
	return j.submit(func(r run) {
		t := d.triangle.Load()
		if t == nil || int64(len(t.diagonal)) != a.rows {
			r.Refuse(finding.APIMisuse, "no analysis of this matrix has finished")
		}
		x := combine(alpha(r), b.load(r), 0, nil)
		t.solve(x, b.cols())
		c.store(r, x)
	})
}

// An iluInfo is a csrilu02Info_t.
type iluInfo struct {
	zeroPivot atomic.Int64 // one more than the first such row, in the matrix's index base, or zero
}

// incompleteLU factors, in place, a CSR matrix with sorted columns, keeping its pattern. With no values it only looks
// for diagonal entries that are absent. It returns the first row whose pivot is absent or zero, or -1.
func incompleteLU(n int64, rows, cols []int64, values []complex128) (zeroRow int64) {
	offsets := offsetsOf(rows, n, 0)
	find := func(row, column int64) (int64, bool) {
		k, found := slices.BinarySearch(cols[offsets[row]:offsets[row+1]], column)
		return offsets[row] + int64(k), found
	}
	zeroRow = -1
	for i := range n {
		for k := offsets[i]; values != nil && k < offsets[i+1] && cols[k] < i; k++ {
			pivot, found := find(cols[k], cols[k])
			if !found {
				continue
			}
			values[k] = over(values[k], values[pivot])
			for from := pivot + 1; from < offsets[cols[k]+1]; from++ {
				if to, found := find(i, cols[from]); found {
					values[to] -= times(values[k], values[from])
				}
			}
		}
		if pivot, found := find(i, i); zeroRow < 0 && (!found || values != nil && values[pivot] == 0) {
			zeroRow = i
		}
	}
	return zeroRow
}

func defineILU(letter string, t mathlib.DataType) {
	name := "cusparse" + letter + "csrilu02"
	lib.Define(name+"_bufferSize", func(c *api.Call, h *handle, m, nnz int32, d *matDescr, values, offsets, cols uint64, _ *iluInfo, size api.Out[int32]) error {
		j := newJob(c, h)
		j.legacy(formatCSR, m, m, nnz, offsets, cols, values, t, d.indexBase)
		return size.From(bufferBytes, j.err)
	})
	for suffix, numeric := range map[string]bool{"_analysis": false, "": true} {
		lib.Define(name+suffix, func(c *api.Call, h *handle, m, nnz int32, d *matDescr, values, offsets, cols uint64, info *iluInfo, _ int32, buffer uint64) error {
			j := newJob(c, h)
			j.requireOr(matrixTypeNotSupported, d.matrixType == 0, "the matrix type is not CUSPARSE_MATRIX_TYPE_GENERAL")
			a := j.legacy(formatCSR, m, m, nnz, offsets, cols, values, t, d.indexBase)
			j.in(a.arrays()...)
			return j.buffer(buffer).submit(func(r run) {
				rows, cols := a.pattern(r)
				data := head(a.data, 0)
				var factors []complex128
				if numeric {
					data = head(a.data, len(rows))
					factors = mathlib.Load[complex128](r.Run, data)
				}
				row := incompleteLU(a.rows, rows, cols, factors)
				mathlib.Store(r.Run, data, factors)
				if row >= 0 {
					row += int64(a.base)
				}
				info.zeroPivot.Store(row + 1)
			})
		})
	}
}

func init() {
	lib.Define("cusparseSpSV_createDescr cusparseSpSM_createDescr", func(_ *api.Call, out api.Out[*analysis]) error { return out.Set(&analysis{}) })
	lib.Define("cusparseSpSV_destroyDescr cusparseSpSM_destroyDescr", forget[analysis])
	for _, suffix := range []string{"_bufferSize", "_analysis", "_solve"} { // a solve has no last argument, and ignores the word there
		lib.Define("cusparseSpSV"+suffix, func(c *api.Call, h *handle, op int32, alpha uint64, a *spMat, x, y *dnVec, compute mathlib.DataType, _ int32, d *analysis, last uint64) error {
			return newJob(c, h).solve(suffix, op, alpha, a.operand("A's "), x.operand("X"), y.operand("Y"), compute, d, last)
		})
		lib.Define("cusparseSpSM"+suffix, func(c *api.Call, h *handle, opA, opB int32, alpha uint64, a *spMat, b, out *dnMat, compute mathlib.DataType, _ int32, d *analysis, last uint64) error {
			j := newJob(c, h)
			j.operation("opB", opB, b.dataType)
			return j.solve(suffix, opA, alpha, a.operand("A's "), b.operand("B", opB), out.operand("C", opNone), compute, d, last)
		})
	}

	lib.Define("cusparseCreateCsrilu02Info", func(_ *api.Call, out api.Out[*iluInfo]) error { return out.Set(&iluInfo{}) })
	lib.Define("cusparseDestroyCsrilu02Info", forget[iluInfo])
	for i, p := range Precisions[:4] {
		defineILU("SDCZ"[i:i+1], p.A)
	}
	lib.Define("cusparseXcsrilu02_zeroPivot", func(c *api.Call, h *handle, info *iluInfo, position uint64) error {
		j := newJob(c, h)
		j.wait = true
		err := submitFor(j, mathlib.Array("position", position, mathlib.R32I, 1), func(run) int64 { return info.zeroPivot.Load() - 1 })
		if err == nil && info.zeroPivot.Load() != 0 {
			return zeroPivot
		}
		return err
	})
}
