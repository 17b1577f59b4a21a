package cusolver

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/numerics/lapack"
)

// reflectors returns the part of a matrix that holds the vectors of reflectors: what lies more than shift places
// below the diagonal, or above it.
func (a array) reflectors(above bool, shift int64) array {
	rows := a.Dims[0].Count
	a.Shape = "the reflectors in " + a.Shape
	a.Rows = func(column int64) (first, end int64) {
		if above {
			return 0, min(column-shift, rows)
		}
		return column + shift + 1, rows
	}
	return a
}

func geqrf[T lapack.Scalar](c *call) computation {
	rows, n := c.size("m"), c.size("n")
	a, tau := c.out(c.in(c.matrix("A", rows, n))), c.out(c.vector("tau", c.dataType, min(rows, n)))
	return func(m member) int {
		q := lapack.Reflectors[T]{Vectors: load[T](m, a)}
		m.Compute(func() { q = lapack.QR(q.Vectors) })
		store(m, a, q.Vectors.Data)
		store(m, tau, q.Tau)
		return 0
	}
}

// expand plans a routine that replaces count reflectors in A with their product. They are its columns or its rows.
func expand[T lapack.Scalar](c *call, inRows bool, count, shift int64) computation {
	rows, n := c.value("m"), c.value("n")
	a, tau := c.out(c.matrix("A", rows, n)), c.in(c.vector("tau", c.dataType, count))
	vectors := c.matrix("A", rows, max(count, 0))
	if inRows {
		vectors = c.matrix("A", max(count, 0), n)
	}
	vectors = vectors.reflectors(inRows, shift)
	return func(m member) int {
		m.Limit(a.Operand)
		q := lapack.Reflectors[T]{Vectors: adjointIf(inRows, load[T](m, vectors)), Tau: loadVector[T](m, tau), Shift: int(shift)}
		var product lapack.Matrix[T]
		m.Compute(func() { product = q.Expand(int(min(rows, n))) })
		store(m, a, adjointIf(inRows, product).Data)
		return 0
	}
}

func orgqr[T lapack.Scalar](c *call) computation {
	n := c.between("n", 0, c.size("m"))
	return expand[T](c, false, c.between("k", 0, n), 0)
}

// orgbr makes gebrd's Q, for the left side, or its P^H.
func orgbr[T lapack.Scalar](c *call) computation {
	right, long, k := c.flag("side"), c.size("m"), c.size("k")
	if right {
		long = c.size("n")
		c.between("m", min(long, k), long)
	} else {
		c.between("n", min(long, k), long)
	}
	if k > long || right && k == long {
		return expand[T](c, right, long-1, 1)
	}
	return expand[T](c, right, k, 0)
}

// multiply plans a routine that multiplies C by a unitary matrix of the given order, which apply applies from the left.
func multiply[T lapack.Scalar](c *call, plan func(order int64) (apply func(m member, x lapack.Matrix[T], adjoint bool))) computation {
	right, op, rows, n := c.flag("side"), c.between("trans", opNone, opAdjoint), c.size("m"), c.size("n")
	c.require(op != opTranspose || !c.dataType.Complex(), "trans", "a complex routine takes CUBLAS_OP_N or CUBLAS_OP_C")
	c.require(op != opAdjoint || c.dataType.Complex(), "trans", "a real routine takes CUBLAS_OP_N or CUBLAS_OP_T")
	order := rows
	if right {
		order = n
	}
	apply := plan(order)
	product := c.out(c.in(c.matrix("C", rows, n)))
	return func(m member) int {
		x := adjointIf(right, load[T](m, product))
		apply(m, x, (op != opNone) != right)
		store(m, product, adjointIf(right, x).Data)
		return 0
	}
}

func ormqr[T lapack.Scalar](c *call) computation {
	return multiply(c, func(order int64) func(member, lapack.Matrix[T], bool) {
		k := c.between("k", 0, order)
		a, tau := c.in(c.matrix("A", order, k).reflectors(false, 0)), c.in(c.vector("tau", c.dataType, k))
		return func(m member, x lapack.Matrix[T], adjoint bool) {
			lapack.Reflectors[T]{Vectors: load[T](m, a), Tau: loadVector[T](m, tau)}.Apply(x, adjoint)
		}
	})
}

func gebrd[T lapack.Scalar](c *call) computation {
	rows, n := c.size("m"), c.size("n")
	c.require(rows >= n, "m", "must be at least n, which is %d", n)
	if c.invalid == "m" && rows >= 0 {
		c.refusal = notSupported
	}
	a := c.out(c.in(c.matrix("A", rows, n)))
	d, e := c.out(c.vector("D", c.dataType.Real(), n)), c.out(c.vector("E", c.dataType.Real(), n-1))
	tauq, taup := c.out(c.vector("tauq", c.dataType, n)), c.out(c.vector("taup", c.dataType, n))
	return func(m member) int {
		diagonal, offDiagonal, q, p := lapack.Bidiagonalize(load[T](m, a))
		store(m, a, q.Vectors.Data)
		store(m, d, diagonal)
		store(m, e, offDiagonal)
		store(m, tauq, q.Tau)
		store(m, taup, append(p.Tau, 0)[:n])
		return 0
	}
}

// reversedIf turns what sytrd has for an upper triangle into what it has for a lower one, and back: all is reversed.
func reversedIf[T any](upper bool, values []T) []T {
	if upper {
		slices.Reverse(values)
	}
	return values
}

func sytrd[T lapack.Scalar](c *call) computation {
	upper, n := c.flag("uplo"), c.size("n")
	a, tau := c.out(c.in(c.matrix("A", n, n).triangle(upper, true))), c.out(c.vector("tau", c.dataType, n-1))
	d, e := c.out(c.vector("D", c.dataType.Real(), n)), c.out(c.vector("E", c.dataType.Real(), n-1))
	return func(m member) int {
		x := load[T](m, a.hermitian())
		reversedIf(upper, x.Data)
		diagonal, offDiagonal, q := lapack.Tridiagonalize(x)
		store(m, a, reversedIf(upper, x.Data))
		store(m, d, reversedIf(upper, diagonal))
		store(m, e, reversedIf(upper, offDiagonal))
		store(m, tau, reversedIf(upper, q.Tau))
		return 0
	}
}

// tridiagonalQ plans reading the unitary matrix that sytrd left in A and tau.
func tridiagonalQ[T lapack.Scalar](c *call, n int64) func(member) lapack.Matrix[T] {
	upper := c.flag("uplo")
	a, tau := c.in(c.matrix("A", n, n).reflectors(upper, 1)), c.in(c.vector("tau", c.dataType, n-1))
	return func(m member) lapack.Matrix[T] {
		vectors := load[T](m, a)
		reversedIf(upper, vectors.Data)
		q := lapack.Reflectors[T]{Vectors: vectors, Tau: reversedIf(upper, loadVector[T](m, tau)), Shift: 1}.Expand(int(n))
		reversedIf(upper, q.Data)
		return q
	}
}

func orgtr[T lapack.Scalar](c *call) computation {
	n := c.size("n")
	q, a := tridiagonalQ[T](c, n), c.out(c.matrix("A", n, n))
	return func(m member) int {
		store(m, a, q(m).Data)
		return 0
	}
}

func ormtr[T lapack.Scalar](c *call) computation {
	return multiply(c, func(order int64) func(member, lapack.Matrix[T], bool) {
		q := tridiagonalQ[T](c, order)
		return func(m member, x lapack.Matrix[T], adjoint bool) {
			copy(x.Data, lapack.Product(adjointIf(adjoint, q(m)), x).Data)
		}
	})
}
