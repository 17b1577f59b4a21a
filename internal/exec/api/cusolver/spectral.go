package cusolver

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/numerics/lapack"
)

// The values of cusolverEigRange_t.
const (
	rangeAll = 1001 + iota
	rangeByIndex
	rangeByValue
)

// infoOf returns the info of an iteration.
func infoOf(converged bool) int { return int(api.Bool[int32](!converged)) }

// bound returns vl or vu, which the generic API takes by pointer.
func (c *call) bound(param string) float64 {
	if !c.entry.Generic {
		return c.args[slices.Index(c.params, param)].Float()
	}
	values, err := mathlib.ReadHost[float64](c.Call, uint64(c.value(param)), c.dataType.Real(), 1)
	if err != nil {
		c.Failure = err
		return math.NaN()
	}
	return values[0]
}

// selection plans which of the ascending eigenvalues are wanted, and storing their count in meig.
func (c *call) selection(n int64) func(values []float64) (first, end int) {
	choose := func(values []float64) (int, int) { return 0, len(values) }
	if !c.has("range") {
		return choose
	}
	switch c.between("range", rangeAll, rangeByValue) {
	case rangeByIndex:
		il := c.between("il", 1, max(n, 1))
		iu := c.between("iu", min(n, il), n)
		choose = func([]float64) (int, int) { return int(il - 1), int(iu) }
	case rangeByValue:
		vl, vu := c.bound("vl"), c.bound("vu")
		c.require(vl < vu, "vu", "must be above vl")
		choose = func(values []float64) (int, int) {
			above := func(x float64) int { return sort.Search(len(values), func(i int) bool { return values[i] > x }) }
			return above(vl), above(vu)
		}
	}
	count := 0
	c.afterwards = func() { c.Write(uint64(c.value("meig")), mathlib.Encode(c.indexType(), []int64{int64(count)})) }
	return func(values []float64) (first, end int) {
		first, end = choose(values)
		count = end - first
		return first, end
	}
}

// eigen plans every symmetric or Hermitian eigenproblem.
func eigen[T lapack.Scalar](c *call) computation {
	wantVectors, upper, n := c.flag("jobz"), c.flag("uplo"), c.size("n")
	choose := c.selection(n)
	c.require(!c.entry.Generic || c.batch > 0, "batchSize", "must be at least 1")
	whole, w := c.matrix("A", n, n), c.out(c.vector("W", c.dataType.Real(), n))
	a := c.out(c.in(whole.triangle(upper, true)))
	var b array
	var pencil lapack.Pencil
	if c.has("itype") {
		pencil = lapack.Pencil(c.between("itype", int64(lapack.AxIsLambdaBx), int64(lapack.BAxIsLambdaX)))
		b = c.out(c.in(c.matrix("B", n, n).triangle(upper, true)))
	}
	return func(m member) int {
		x := adjointIf(upper, load[T](m, a.hermitian()))
		var values []float64
		var vectors lapack.Matrix[T]
		var converged bool
		if pencil == 0 {
			m.Compute(func() { values, vectors, converged = lapack.Eigen(x, wantVectors) })
		} else {
			factor := adjointIf(upper, load[T](m, b.hermitian()))
			info := lapack.Cholesky(factor)
			store(m, b, adjointIf(upper, factor).Data)
			if info != 0 {
				return int(n) + info
			}
			m.Compute(func() { values, vectors, converged = lapack.GeneralizedEigen(pencil, x, factor, wantVectors) })
		}
		store(m, a, x.Data) // the triangle is destroyed
		first, end := choose(values)
		found := w
		found.Dims = []mathlib.Dim{{Count: int64(end - first), Stride: 1}}
		store(m, found, values[first:end])
		if wantVectors {
			store(m, whole.columns(end-first), vectors.Columns(first, end).Data)
		}
		return infoOf(converged)
	}
}

// The values of jobu and jobvt.
const (
	jobAll       = 'A'
	jobSome      = 'S'
	jobOverwrite = 'O'
	jobNone      = 'N'
)

// job returns jobu or jobvt, and how many vectors it asks for.
func (c *call) job(param string, all, some int64) (job, count int64) {
	job = c.value(param)
	c.require(strings.ContainsRune("ASON", rune(job)), param, "must be 'A', 'S', 'O' or 'N'")
	switch job {
	case jobAll:
		return job, all
	case jobSome, jobOverwrite:
		return job, some
	}
	return jobNone, 0
}

func decompose[T lapack.Scalar](m member, a lapack.Matrix[T], uCols, vCols int64) (values []float64, u, v lapack.Matrix[T], converged bool) {
	m.Compute(func() { values, u, v, converged = lapack.SVD(a, int(uCols), int(vCols)) })
	return values, u, v, converged
}

func gesvd[T lapack.Scalar](c *call) computation {
	rows, n := c.size("m"), c.size("n")
	if rows == 0 { // there is nothing to do
		n = 0
	}
	c.require(rows >= n, "m", "must be at least n, which is %d", n)
	jobu, uCols := c.job("jobu", rows, n)
	jobvt, vCols := c.job("jobvt", n, n)
	c.require(jobu != jobOverwrite || jobvt != jobOverwrite, "jobvt", "U overwrites A already")
	a, s := c.out(c.in(c.matrix("A", rows, n))), c.out(c.vector("S", c.dataType.Real(), n))
	destination := func(job int64, param string, rows, columns int64) array {
		if job == jobOverwrite || job == jobNone {
			param = "A"
		}
		return c.out(c.matrix(param, rows, columns))
	}
	left, right := destination(jobu, "U", rows, uCols), destination(jobvt, "VT", vCols, n)
	return func(m member) int {
		x := load[T](m, a)
		values, u, v, converged := decompose(m, x, uCols, vCols)
		store(m, a, x.Data) // it is destroyed
		store(m, s, values)
		store(m, left, u.Data)
		store(m, right, v.Adjoint().Data)
		return infoOf(converged)
	}
}

// largestJacobiBatch is the most rows or columns that gesvdjBatched takes.
const largestJacobiBatch = 32

// svdWithV plans the decompositions that give V itself: gesvdj, gesvda and gesvdp.
func svdWithV[T lapack.Scalar](c *call) computation {
	wantVectors, rows, n := c.flag("jobz"), c.size("m"), c.size("n")
	count, uCols, vCols := min(rows, n), rows, n
	approximate := c.has("rank")
	switch {
	case approximate:
		c.require(rows >= n, "m", "must be at least n, which is %d", n)
		count = c.between("rank", 0, n)
	case c.has("batchSize"):
		c.between("m", 0, largestJacobiBatch)
		c.between("n", 0, largestJacobiBatch)
	}
	if approximate || c.value("econ") != 0 {
		uCols, vCols = count, count
	}
	a, s := c.in(c.matrix("A", rows, n)), c.out(c.vector("S", c.dataType.Real(), count))
	var left, right array
	if wantVectors {
		left, right = c.out(c.matrix("U", rows, uCols)), c.out(c.matrix("V", n, vCols))
	}
	// These say how far NVIDIA's methods are from an exact decomposition. Ours perturbs nothing, and runs to full precision.
	if addr := api.Ptr[float64](cmp.Or(c.value("residuals"), c.value("perturbation"))); addr != 0 {
		c.afterwards = func() { addr.Store(c.Call, make([]float64, c.batch)...) }
	}
	return func(m member) int {
		x := load[T](m, a)
		var uWidth, vWidth int64
		if wantVectors {
			uWidth, vWidth = max(uCols, min(rows, n)), max(vCols, min(rows, n))
		}
		values, u, v, converged := decompose(m, x, uWidth, vWidth)
		if !approximate {
			store(m, a, x.Data) // it is destroyed
		}
		store(m, s, values[:count])
		if wantVectors {
			store(m, left, u.Columns(0, int(uCols)).Data)
			store(m, right, v.Columns(0, int(vCols)).Data)
		}
		return infoOf(converged)
	}
}
