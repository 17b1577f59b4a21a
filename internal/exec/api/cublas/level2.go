package cublas

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/numerics/blas"
)

// A band is a matrix of which only some diagonals are stored, in full, packed or band storage.
type band struct {
	operand
	rows, columns int64
	below, above  int64
	banded        bool // it is in band storage, where row `above` holds the main diagonal
	unit          bool // its diagonal is taken to be ones, and is not read
}

// bandStorage returns A, stored with a row for each diagonal.
func (c *call) bandStorage(rows, columns, below, above int64, unit bool) band {
	b := band{rows: rows, columns: columns, below: below, above: above, banded: true, unit: unit}
	b.operand = c.matrix("A", below+above+1, columns)
	b.Shape = "a band stored as " + b.Shape
	b.Rows = func(column int64) (first, end int64) {
		first, end = max(above-column, 0), min(above+rows-column, below+above+1)
		if unit && above == 0 {
			first++
		} else if unit {
			end--
		}
		return first, end
	}
	return b
}

// triangle returns the triangle of an n x n matrix that uplo and diag select.
func (c *call) triangle(name string, n int64) band {
	lower, unit := c.lower(), c.unitDiagonal()
	b := band{rows: n, columns: n, above: n, unit: unit}
	if lower {
		b.below, b.above = n, 0
	}
	if name == "AP" {
		b.Operand = mathlib.Packed(name, c.address(name), c.typeOf(name), n, lower, !unit)
	} else {
		b.operand = c.matrix(name, n, n)
		b.Operand = b.Triangle(lower, !unit)
	}
	if c.is(hermitian) {
		b.RealRow = func(column int64) int64 { return column }
	}
	return b
}

// triangleOfA returns the matrix of a level-2 routine that takes one triangle, in the storage that its parameters show.
func (c *call) triangleOfA(n int64) band {
	switch {
	case c.has("AP"):
		return c.triangle("AP", n)
	case !c.has("k"):
		return c.triangle("A", n)
	}
	below, above := int64(0), c.size("k")
	if c.lower() {
		below, above = above, below
	}
	b := c.bandStorage(n, n, below, above, c.unitDiagonal())
	if c.is(hermitian) {
		b.RealRow = func(int64) int64 { return above }
	}
	return b
}

func loadBand[T blas.Scalar](r run, b band) blas.Band[T] {
	a := loadMatrix[T](r, b.operand).Band(int(b.below), int(b.above))
	if b.banded {
		a.Origin, a.Stride = a.Above, a.Rows-1
		a.Rows = int(b.rows)
	}
	for j := 0; b.unit && j < a.Columns; j++ {
		*a.Diagonal(j) = 1
	}
	return a
}

func gemv[T blas.Scalar](c *call) {
	op, m, n := c.op("trans"), c.size("m"), c.size("n")
	a := band{rows: m, columns: n, below: m, above: n}
	if c.has("kl") {
		a = c.bandStorage(m, n, c.size("kl"), c.size("ku"), false)
	} else {
		a.operand = c.matrix("A", m, n)
	}
	rows, columns := op.Shape(m, n)
	if columns == 0 { // BLAS then leaves y alone
		rows = 0
	}
	alpha, x := c.scalar("alpha"), c.vector("x", columns) // despite its manual, cuBLAS takes an incx of 0
	if a.banded {
		x = c.steppingVector("x", columns)
	}
	beta, y := c.scalar("beta"), c.output(c.steppingVector("y", rows))
	c.submit(func(r run) {
		update(r, value[T](r, alpha), func() []T { return loadBand[T](r, a).Times(op, load[T](r, x)) }, value[T](r, beta), y)
	})
}

func symv[T blas.Scalar](c *call) {
	n, conjugate := c.size("n"), c.is(hermitian)
	alpha, a, x := c.scalar("alpha"), c.triangleOfA(n), c.steppingVector("x", n)
	beta, y := c.scalar("beta"), c.output(c.steppingVector("y", n))
	c.submit(func(r run) {
		product := func() []T { return loadBand[T](r, a).SymmetricTimes(conjugate, load[T](r, x)) }
		update(r, value[T](r, alpha), product, value[T](r, beta), y)
	})
}

func trmv[T blas.Scalar](c *call) {
	op, n := c.op("trans"), c.size("n")
	a, x := c.triangleOfA(n), c.output(c.steppingVector("x", n))
	c.submit(func(r run) { store(r, x, loadBand[T](r, a).Times(op, load[T](r, x))) })
}

func trsv[T blas.Scalar](c *call) {
	op, n := c.op("trans"), c.size("n")
	a, x := c.triangleOfA(n), c.output(c.steppingVector("x", n))
	c.submit(func(r run) {
		values := load[T](r, x)
		loadBand[T](r, a).Solve(op, values)
		store(r, x, values)
	})
}

// asRow returns x as the right-hand factor of an outer product.
func asRow[T blas.Scalar](x []T, conjugate bool) []T {
	if conjugate {
		x = slices.Clone(x)
		blas.Conjugate(x)
	}
	return x
}

func ger[T blas.Scalar](c *call) {
	m, n, conjugate := c.size("m"), c.size("n"), c.is(hermitian)
	alpha, x, y, a := c.scalar("alpha"), c.steppingVector("x", m), c.steppingVector("y", n), c.output(c.matrix("A", m, n))
	c.submit(func(r run) {
		if factor := value[T](r, alpha); factor != 0 {
			sum := loadMatrix[T](r, a).Band(int(m), int(n))
			sum.AddOuter(factor, load[T](r, x), asRow(load[T](r, y), conjugate))
			store(r, a, sum.Data)
		}
	})
}

// syr is the symmetric and Hermitian updates of rank 1 and 2.
func syr[T blas.Scalar](c *call) {
	n, conjugate, rank2 := c.size("n"), c.is(hermitian), c.has("y")
	alpha, x, a := c.scalar("alpha"), c.steppingVector("x", n), c.triangleOfA(n)
	var y operand
	if rank2 {
		y = c.steppingVector("y", n)
	}
	c.output(a.operand)
	c.submit(func(r run) {
		factor := value[T](r, alpha)
		if factor == 0 {
			return
		}
		sum, xs := loadBand[T](r, a), load[T](r, x)
		if rank2 {
			ys := load[T](r, y)
			sum.AddOuter(factor, xs, asRow(ys, conjugate))
			sum.AddOuter(asRow([]T{factor}, conjugate)[0], ys, asRow(xs, conjugate))
		} else {
			sum.AddOuter(factor, xs, asRow(xs, conjugate))
		}
		store(r, a.operand, sum.Data)
	})
}

func tpttr(c *call) { c.copyTriangle("AP", "A") }
func trttp(c *call) { c.copyTriangle("A", "AP") }

func (c *call) copyTriangle(from, to string) {
	n := c.size("n")
	src, dst := c.triangle(from, n), c.output(c.triangle(to, n).operand)
	c.submit(func(r run) { r.Copy(dst.Operand, src.Operand) })
}
