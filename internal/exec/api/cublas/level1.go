package cublas

import (
	"math"

	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/numerics/blas"
)

// length returns n, which for these routines may be negative and then means none.
func (c *call) length() int64 { return max(c.arg("n"), 0) }

// forwardVector returns x for the routines that take an increment which is not positive to mean no elements.
func (c *call) forwardVector() operand {
	if c.arg("incx") <= 0 {
		return c.vector("x", 0)
	}
	return c.vector("x", c.length())
}

func amax[T blas.Scalar](c *call) {
	indexType, sign := mathlib.R32I, 1.0
	if c.entry.Wide {
		indexType = mathlib.R64I
	}
	if c.is(smallest) {
		sign = -1
	}
	x, result := c.forwardVector(), c.result("result", indexType, 1)
	single := x.Type.Real() != r64
	c.submit(func(r run) {
		index, best := 0, 0.0
		for i, element := range load[T](r, x) {
			key := sign * blas.Abs1(element)
			if single { // rounding the sum of a complex number's parts decides ties
				key = float64(float32(key))
			}
			if i == 0 || key > best || math.IsNaN(best) && !math.IsNaN(key) {
				index, best = i+1, key
			}
		}
		setValue(r, result, float64(index))
	})
}

func asum[T blas.Scalar](c *call) {
	x := c.forwardVector()
	result := c.result("result", c.typeOf("result").Real(), 1)
	c.submit(func(r run) {
		sum := 0.0
		for _, element := range load[T](r, x) {
			sum += blas.Abs1(element)
		}
		setValue(r, result, sum)
	})
}

func nrm2[T blas.Scalar](c *call) {
	x := c.forwardVector()
	result := c.result("result", x.Type.Real(), 1)
	c.submit(func(r run) { setValue(r, result, blas.Norm(load[T](r, x))) })
}

func dot[T blas.Scalar](c *call) {
	x, y := c.vector("x", c.length()), c.vector("y", c.length())
	result, conjugate := c.result("result", x.Type, 1), c.is(hermitian)
	c.submit(func(r run) {
		left := load[T](r, x)
		if conjugate {
			blas.Conjugate(left)
		}
		setValue(r, result, blas.Dot(left, load[T](r, y)))
	})
}

func axpy[T blas.Scalar](c *call) {
	alpha, x, y := c.scalar("alpha"), c.vector("x", c.length()), c.output(c.vector("y", c.length()))
	c.submit(func(r run) {
		if factor := value[T](r, alpha); factor != 0 {
			terms, sums := load[T](r, x), load[T](r, y)
			blas.Axpy(factor, terms, sums)
			store(r, y, sums)
		}
	})
}

func scal[T blas.Scalar](c *call) {
	alpha, x := c.scalar("alpha"), c.output(c.forwardVector())
	c.submit(func(r run) {
		values := load[T](r, x)
		blas.Scale(value[T](r, alpha), values)
		store(r, x, values)
	})
}

func copyVector(c *call) {
	x, y := c.vector("x", c.length()), c.output(c.vector("y", c.length()))
	c.submit(func(r run) { r.Copy(y.Operand, x.Operand) })
}

func swap(c *call) {
	x, y := c.output(c.vector("x", c.length())), c.output(c.vector("y", c.length()))
	c.submit(func(r run) { r.Swap(x.Operand, y.Operand) })
}

// rotate multiplies each pair of elements by the matrix whose rows are top and bottom.
func rotate[T blas.Scalar](r run, x, y operand, top, bottom [2]T) {
	xs, ys := load[T](r, x), load[T](r, y)
	for i := range xs {
		xs[i], ys[i] = top[0]*xs[i]+top[1]*ys[i], bottom[0]*xs[i]+bottom[1]*ys[i]
	}
	store(r, x, xs)
	store(r, y, ys)
}

func rot[T blas.Scalar](c *call) {
	x, y := c.output(c.vector("x", c.length())), c.output(c.vector("y", c.length()))
	cosine, sine := c.scalar("c"), c.scalar("s")
	c.submit(func(r run) {
		cos, sin := value[T](r, cosine), value[T](r, sine)
		rotate(r, x, y, [2]T{cos, sin}, [2]T{-blas.Conj(sin), cos})
	})
}

func rotm(c *call) {
	x, y := c.output(c.vector("x", c.length())), c.output(c.vector("y", c.length()))
	param := c.newScalar("param", x.Type, int64(len(blas.Modified{})))
	param.isInput = true
	c.submit(func(r run) {
		var h blas.Modified
		for i := range h {
			if h.Stored(i) {
				h[i] = value[float64](r, param.element(i))
			}
		}
		if h[0] != blas.Identity {
			h = h.Full()
			rotate(r, x, y, [2]float64{h[1], h[3]}, [2]float64{h[2], h[4]})
		}
	})
}

// submitScalars is submit for a routine that has only scalars. If they are in host memory it needs no stream.
func (c *call) submitScalars(work func(run)) {
	if c.handle.pointerMode.Load() == devicePointers {
		c.submit(work)
		return
	}
	c.readScalars()
	if c.err == nil {
		work(run{})
		c.writeScalars()
	}
}

func rotg(c *call) {
	t := c.entry.Input
	a, b, cosine, sine := c.updated("a", t, 1), c.updated("b", t, 1), c.result("c", t, 1), c.result("s", t, 1)
	c.submitScalars(func(r run) {
		length, z, cos, sin := blas.Givens(value[float64](r, a), value[float64](r, b))
		setValue(r, a, length)
		setValue(r, b, z)
		setValue(r, cosine, cos)
		setValue(r, sine, sin)
	})
}

func complexRotg(c *call) {
	t := c.entry.Input
	a, b, cosine, sine := c.updated("a", t, 1), c.scalar("b"), c.result("c", t.Real(), 1), c.result("s", t, 1)
	c.submitScalars(func(r run) {
		length, cos, sin := blas.ComplexGivens(value[complex128](r, a), value[complex128](r, b))
		setValue(r, a, length)
		setValue(r, cosine, cos)
		setValue(r, sine, sin)
	})
}

func rotmg(c *call) {
	t := c.entry.Input
	d1, d2, x1, y1 := c.updated("d1", t, 1), c.updated("d2", t, 1), c.updated("x1", t, 1), c.scalar("y1")
	param := c.updated("param", t, int64(len(blas.Modified{}))) // its implied elements stay as they are
	c.submitScalars(func(r run) {
		first, second, x := value[float64](r, d1), value[float64](r, d2), value[float64](r, x1)
		h := blas.ModifiedGivens(&first, &second, &x, value[float64](r, y1))
		setValue(r, d1, first)
		setValue(r, d2, second)
		setValue(r, x1, x)
		for i := range h {
			if h.Stored(i) {
				setValue(r, param.element(i), h[i])
			}
		}
	})
}
