package cusolver

import (
	"math"

	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/numerics/lapack"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The values of cublasOperation_t.
const (
	opNone = iota
	opTranspose
	opAdjoint
)

func wholeTriangle(a array, upper bool) array { return a.triangle(upper, true) }
func hermitianPart(a array, upper bool) array { return a.triangle(upper, true).hermitian() }

// onTriangle plans a routine that replaces a triangle of A with a function of it, which is given as a lower one.
// read returns the part of A that is read. The whole triangle is written.
func onTriangle[T lapack.Scalar](c *call, read func(a array, upper bool) array, f func(lapack.Matrix[T]) (lapack.Matrix[T], int)) computation {
	upper, n := c.flag("uplo"), c.size("n")
	a, to := c.in(read(c.matrix("A", n, n), upper)), c.out(c.matrix("A", n, n).triangle(upper, true))
	return func(m member) int {
		x, info := adjointIf(upper, load[T](m, a)), 0
		m.Compute(func() { x, info = f(x) })
		store(m, to, adjointIf(upper, x).Data)
		return info
	}
}

func potrf[T lapack.Scalar](c *call) computation {
	c.between("batchSize", 1, math.MaxInt64)
	return onTriangle(c, hermitianPart, func(a lapack.Matrix[T]) (lapack.Matrix[T], int) { return a, lapack.Cholesky(a) })
}

func potri[T lapack.Scalar](c *call) computation {
	return onTriangle(c, wholeTriangle, func(a lapack.Matrix[T]) (lapack.Matrix[T], int) {
		inverse, info := lapack.InvertTriangular(a, lapack.Triangle{})
		if info != 0 {
			return a, info
		}
		return lapack.Product(inverse.Adjoint(), inverse), 0
	})
}

func lauum[T lapack.Scalar](c *call) computation {
	return onTriangle(c, wholeTriangle, func(a lapack.Matrix[T]) (lapack.Matrix[T], int) { return lapack.Product(a.Adjoint(), a), 0 })
}

func trtri[T lapack.Scalar](c *call) computation {
	unit := c.flag("diag")
	read := func(a array, upper bool) array { return a.triangle(upper, !unit) }
	return onTriangle(c, read, func(a lapack.Matrix[T]) (lapack.Matrix[T], int) {
		return lapack.InvertTriangular(a, lapack.Triangle{Unit: unit})
	})
}

func potrs[T lapack.Scalar](c *call) computation {
	upper, n, nrhs := c.flag("uplo"), c.size("n"), c.size("nrhs")
	c.oneInfo = true
	c.between("batchSize", 1, math.MaxInt64)
	c.require(!c.has("batchSize") || nrhs == 1, "nrhs", "the batched routine takes one right-hand side")
	a, b := c.in(c.matrix("A", n, n).triangle(upper, true)), c.out(c.in(c.matrix("B", n, nrhs)))
	return func(m member) int {
		factor, x := adjointIf(upper, load[T](m, a)), load[T](m, b)
		m.Compute(func() { lapack.SolveCholesky(factor, x) })
		store(m, b, x.Data)
		return 0
	}
}

// pivots returns n pivots, or none if ipiv is null, which turns pivoting off.
func (c *call) pivots(n int64) array {
	if c.value("ipiv") == 0 {
		n = 0
	}
	return c.vector("ipiv", c.indexType(), n)
}

func getrf[T lapack.Scalar](c *call) computation {
	rows, n := c.size("m"), c.size("n")
	a, ipiv := c.out(c.in(c.matrix("A", rows, n))), c.out(c.pivots(min(rows, n)))
	if c.invalid == "lda" { // only info shows it
		c.refusal = success
	}
	return func(m member) int {
		lu := load[T](m, a)
		var pivots []int
		var info int
		m.Compute(func() { pivots, info = lapack.LU(lu, ipiv.Len() > 0) })
		store(m, a, lu.Data)
		wide := make([]int64, ipiv.Len())
		for i := range wide {
			wide[i] = int64(pivots[i])
		}
		store(m, ipiv, wide)
		return info
	}
}

func (m member) loadPivots(ipiv array, rows int64) (pivots []int) {
	for i, pivot := range loadVector[int64](m, ipiv) {
		if pivot < 1 || pivot > rows {
			m.Refuse(finding.OutOfBounds, "pivot %d is %d, but rows count from 1 to %d", i, pivot, rows)
		}
		pivots = append(pivots, int(pivot))
	}
	return pivots
}

func getrs[T lapack.Scalar](c *call) computation {
	op, n, nrhs := c.between("trans", opNone, opAdjoint), c.size("n"), c.size("nrhs")
	a, ipiv, b := c.in(c.matrix("A", n, n)), c.in(c.pivots(n)), c.out(c.in(c.matrix("B", n, nrhs)))
	return func(m member) int {
		lu, pivots, x := load[T](m, a), m.loadPivots(ipiv, n), load[T](m, b)
		m.Compute(func() {
			switch op {
			case opNone:
				lapack.SolveLU(lu, pivots, x)
			case opTranspose:
				lapack.SolveTransposedLU(lu.Transpose(), pivots, x)
			default:
				lapack.SolveTransposedLU(lu.Adjoint(), pivots, x)
			}
		})
		store(m, b, x.Data)
		return 0
	}
}

// laswp touches only the rows that it exchanges.
func laswp(c *call) computation {
	n, lda, first, increment := c.size("n"), c.between("lda", 1, math.MaxInt64), c.between("k1", 1, math.MaxInt64), c.value("incx")
	count := max(c.value("k2")-first+1, 0)
	if increment == 0 || n == 0 {
		count = 0
	}
	stride := max(increment, -increment)
	ipiv := c.in(array{Operand: mathlib.Vector("ipiv", uint64(c.value("ipiv")+(first-1)*mathlib.R32I.Size()), mathlib.R32I, count, "incx", stride)})
	addr, t := c.value("A"), c.dataType
	row := func(i int64) mathlib.Operand {
		return mathlib.Vector("a row of A", uint64(addr+(i-1)*t.Size()), t, n, "lda", lda)
	}
	return func(m member) int {
		pivots := m.loadPivots(ipiv, lda)
		for k := range count {
			if increment < 0 {
				k = count - 1 - k
			}
			if i, pivot := first+k, int64(pivots[k]); i != pivot {
				m.Swap(row(i), row(pivot))
			}
		}
		return 0
	}
}
