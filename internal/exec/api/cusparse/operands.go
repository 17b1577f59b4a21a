package cusparse

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The values of cusparseOperation_t.
const (
	opNone = iota
	opTranspose
	opAdjoint
)

// A dense is a matrix, or a vector as a column, after its operation: op(B).
type dense struct {
	mathlib.Operand
	conjugated bool
	batch      int64
	stride     int64
}

func (x *dnVec) operand(name string) dense {
	return asColumn(mathlib.Array(name, x.values, x.dataType, x.size))
}

func asColumn(o mathlib.Operand) dense {
	o.Dims = []mathlib.Dim{o.Dims[0], {Count: 1}}
	return dense{Operand: o, batch: 1}
}

func (b *dnMat) operand(name string, op int32) dense {
	layout := mathlib.Matrix
	if b.order == rowMajor {
		layout = mathlib.RowMajor
	}
	o := layout(name, b.values, b.dataType, b.rows, b.cols, "ld", b.ld)
	if op != opNone {
		slices.Reverse(o.Dims)
	}
	return dense{Operand: o, conjugated: op == opAdjoint, batch: int64(b.batch), stride: b.stride}
}

func (d dense) rows() int64 { return d.Dims[0].Count }
func (d dense) cols() int64 { return d.Dims[1].Count }

func (d dense) transposed() dense {
	d.Dims = []mathlib.Dim{d.Dims[1], d.Dims[0]}
	return d
}

// member returns a member of the batch. A matrix that is no batch is every member.
func (d dense) member(i int64) dense {
	if d.batch > 1 {
		d.Operand = d.Member(i, "batchStride", d.stride)
	}
	return d
}

// part returns the rows from first to before end, laid out so that they load one after another.
func (d dense) part(first, end int64) mathlib.Operand {
	o := d.Operand
	o.Addr += uint64(first * d.Dims[0].Stride * d.Type.Size())
	o.Dims = []mathlib.Dim{d.Dims[1], {Count: end - first, Stride: d.Dims[0].Stride}}
	return o
}

// picked returns a function from a position among the indices to the row that is named there.
func (d dense) picked(indices []int64) func(int) mathlib.Operand {
	return func(k int) mathlib.Operand { return d.part(indices[k], indices[k]+1) }
}

// load returns the matrix by rows.
func (d dense) load(r run) []complex128 { return d.loadRange(r, 0, d.rows()) }

func (d dense) loadRange(r run, first, end int64) []complex128 {
	values := mathlib.Load[complex128](r.Run, d.part(first, end))
	if d.conjugated {
		conjugate(values)
	}
	return values
}

// loadRows is load for only the rows that a sparse operand's indices name. The others are zeros.
func (d dense) loadRows(r run, indices []int64) []complex128 {
	values, used := r.zeros(d.Len()), make([]bool, d.rows()+1)
	for _, i := range indices {
		used[i] = true
	}
	for first := int64(0); first < d.rows(); first++ {
		end := first + int64(slices.Index(used[first:], false))
		if end > first {
			copy(values[first*d.cols():], d.loadRange(r, first, end))
		}
		first = end
	}
	return values
}

func (d dense) store(r run, values []complex128) { mathlib.Store(r.Run, d.part(0, d.rows()), values) }

func conjugate(values []complex128) {
	for i := range values {
		values[i] = cmplx.Conj(values[i])
	}
}

// A sparse is the three arrays of a matrix.
type sparse struct {
	spMat
	offsets, indices, data mathlib.Operand // for COO, offsets holds the row indices
}

var arrayNames = [...][3]string{
	formatCSR: {"csrRowOffsets", "csrColInd", "csrValues"},
	formatCSC: {"cscColOffsets", "cscRowInd", "cscValues"},
	formatCOO: {"cooRowInd", "cooColInd", "cooValues"},
}

// operand returns the arrays of a matrix. owner is how their names start, such as "A's ".
func (a *spMat) operand(owner string) sparse {
	names := arrayNames[a.format]
	count := [...]int64{formatCSR: a.rows + 1, formatCSC: a.cols + 1, formatCOO: a.nnz}[a.format]
	if a.outer == 0 && a.nnz == 0 {
		count = 0
	}
	return sparse{
		spMat:   *a,
		offsets: mathlib.Array(owner+names[0], a.outer, indexTypes[a.outerType], count),
		indices: mathlib.Array(owner+names[1], a.inner, indexTypes[a.innerType], a.nnz),
		data:    mathlib.Array(owner+names[2], a.values, a.dataType, a.nnz),
	}
}

func (s sparse) arrays() []mathlib.Operand { return []mathlib.Operand{s.offsets, s.indices, s.data} }

func (s sparse) member(i int64) sparse {
	if s.batch > 1 {
		s.offsets = s.offsets.Member(i, "batch stride", s.outerStride)
		s.indices = s.indices.Member(i, "batch stride", s.innerStride)
		s.data = s.data.Member(i, "batch stride", s.innerStride)
	}
	return s
}

// shape returns the size of op(A).
func (a *spMat) shape(op int32) (rows, cols int64) {
	if op == opNone {
		return a.rows, a.cols
	}
	return a.cols, a.rows
}

// loadIndices returns indices that count from zero, each of which must be below limit.
func (r run) loadIndices(o mathlib.Operand, base int32, limit int64, what string) []int64 {
	indices := mathlib.Load[int64](r.Run, o)
	for k, index := range indices {
		indices[k] -= int64(base)
		if indices[k] < 0 || indices[k] >= limit {
			r.Refuse(finding.OutOfBounds, "%s[%d] is %d, but there are %d %s, which count from %d", o.Name, k, index, limit, what, base)
		}
	}
	return indices
}

// expandOffsets returns the row of each entry of a CSR matrix. The offsets may end before nnz does.
func (r run) expandOffsets(o mathlib.Operand, base int32, nnz int64) (rows []int64) {
	for k, offset := range mathlib.Load[int64](r.Run, o) {
		switch end := offset - int64(base); {
		case end > nnz:
			r.Refuse(finding.OutOfBounds, "%s[%d] is %d, but nnz is %d and offsets count from %d", o.Name, k, offset, nnz, base)
		case k == 0 && end != 0:
			r.Refuse(finding.APIMisuse, "%s[0] is %d, but the index base is %d", o.Name, offset, base)
		case end < int64(len(rows)):
			r.Refuse(finding.APIMisuse, "%s[%d] is %d, which is less than the offset before it", o.Name, k, offset)
		default:
			for int64(len(rows)) < end {
				rows = append(rows, int64(k-1))
			}
		}
	}
	return rows
}

// offsetsOf is expandOffsets's inverse, for count rows.
func offsetsOf(rows []int64, count int64, base int32) []int64 {
	offsets := make([]int64, count+1)
	for _, row := range rows {
		offsets[row+1]++
	}
	offsets[0] = int64(base)
	for i := range count {
		offsets[i+1] += offsets[i]
	}
	return offsets
}

func head(o mathlib.Operand, n int) mathlib.Operand {
	o.Dims = []mathlib.Dim{{Count: int64(n), Stride: 1}}
	return o
}

// pattern returns the row and the column of each entry, in the order stored.
func (s sparse) pattern(r run) (rows, cols []int64) {
	switch s.format {
	case formatCSC:
		cols = r.expandOffsets(s.offsets, s.base, s.nnz)
		return r.loadIndices(head(s.indices, len(cols)), s.base, s.rows, "rows"), cols
	case formatCSR:
		rows = r.expandOffsets(s.offsets, s.base, s.nnz)
	default:
		rows = r.loadIndices(s.offsets, s.base, s.rows, "rows")
	}
	return rows, r.loadIndices(head(s.indices, len(rows)), s.base, s.cols, "columns")
}

// entries returns those of op(A).
func (s sparse) entries(r run, op int32) (rows, cols []int64, values []complex128) {
	rows, cols = s.pattern(r)
	values = mathlib.Load[complex128](r.Run, head(s.data, len(rows)))
	if op == opAdjoint {
		conjugate(values)
	}
	if op != opNone {
		return cols, rows, values
	}
	return rows, cols, values
}

func (r run) storeIndices(o mathlib.Operand, indices []int64, base int32) {
	shifted := make([]int64, len(indices))
	for k, index := range indices {
		shifted[k] = index + int64(base)
	}
	mathlib.Store(r.Run, head(o, len(indices)), shifted)
}

// sortedOrder returns the positions of entries, sorted stably by major and then by minor.
func sortedOrder(major, minor []int64) []int {
	order := make([]int, len(major))
	for k := range order {
		order[k] = k
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(major[a], major[b]), cmp.Compare(minor[a], minor[b]), a-b)
	})
	return order
}

func permuted[T any](values []T, order []int) []T {
	result := make([]T, len(order))
	for k, from := range order {
		result[k] = values[from]
	}
	return result
}

// times multiplies so that real numbers stay real even where they are not finite.
func times(a, b complex128) complex128 {
	if imag(a) == 0 && imag(b) == 0 {
		return complex(real(a)*real(b), 0)
	}
	return a * b
}

// over divides likewise.
func over(a, b complex128) complex128 {
	if imag(a) == 0 && imag(b) == 0 {
		return complex(real(a)/real(b), 0)
	}
	return a / b
}
