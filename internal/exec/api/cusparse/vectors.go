package cusparse

import (
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
)

// vectors checks a sparse and a dense vector against each other, and returns their arrays and a loader of the indices.
func (j *job) vectors(x spVec, y *dnVec) (values mathlib.Operand, full dense, loadIndices func(run) []int64) {
	j.require(x.size == y.size, "X has %d elements, and Y %d", x.size, y.size)
	j.requireOr(notSupported, x.dataType == y.dataType, "X is of %v, and Y of %v", x.dataType, y.dataType)
	indices := mathlib.Array("X's indices", x.indices, indexTypes[x.indexType], x.nnz)
	j.in(indices)
	return mathlib.Array("X's values", x.values, x.dataType, x.nnz), y.operand("Y"),
		func(r run) []int64 { return r.loadIndices(indices, x.base, x.size, "elements") }
}

func gather(c *api.Call, h *handle, y *dnVec, x *spVec) error {
	j := newJob(c, h)
	values, full, loadIndices := j.vectors(*x, y)
	j.in(full.Operand)
	j.out(values)
	return j.submit(func(r run) {
		r.Gather(values, full.picked(loadIndices(r)))
	})
}

func scatter(c *api.Call, h *handle, x *spVec, y *dnVec) error {
	j := newJob(c, h)
	values, full, loadIndices := j.vectors(*x, y)
	j.in(values)
	j.out(full.Operand)
	return j.submit(func(r run) {
		r.Scatter(full.picked(loadIndices(r)), values)
	})
}

func axpby(c *api.Call, h *handle, alphaAt uint64, x *spVec, betaAt uint64, y *dnVec) error {
	j := newJob(c, h)
	values, full, loadIndices := j.vectors(*x, y)
	scalarType := y.dataType
	switch y.dataType {
	case mathlib.R16F, mathlib.R16BF:
		scalarType = mathlib.R32F
	case mathlib.C16F, mathlib.C16BF:
		scalarType = mathlib.C32F
	}
	alpha, beta := j.scalar("alpha", alphaAt, scalarType), j.scalar("beta", betaAt, scalarType)
	j.in(values)
	j.out(full.Operand)
	return j.submit(func(r run) {
		spread, data := r.zeros(full.Len()), mathlib.Load[complex128](r.Run, values)
		for k, i := range loadIndices(r) {
			spread[i] = data[k]
		}
		full.store(r, combine(alpha(r), spread, beta(r), func() []complex128 { return full.load(r) }))
	})
}

func dot(c *api.Call, h *handle, op int32, x *spVec, y *dnVec, result uint64, compute mathlib.DataType, buffer uint64) error {
	j := newJob(c, h)
	values, full, loadIndices := j.vectors(*x, y)
	j.operation("opX", op, x.dataType)
	j.requireOr(notSupported, compute.Known(), "computeType is %v", compute)
	j.in(values, full.Operand)
	return submitFor(j.buffer(buffer), mathlib.Array("result", result, compute, 1), func(r run) (sum complex128) {
		indices, data := loadIndices(r), mathlib.Load[complex128](r.Run, values)
		if op == opAdjoint {
			conjugate(data)
		}
		factors := full.loadRows(r, indices)
		for k, i := range indices {
			sum += times(data[k], factors[i])
		}
		return sum
	})
}

func init() {
	lib.Define("cusparseGather", gather)
	lib.Define("cusparseScatter", scatter)
	lib.Define("cusparseAxpby", axpby)
	lib.Define("cusparseSpVV", dot)
	lib.Define("cusparseSpVV_bufferSize", func(c *api.Call, h *handle, _ int32, x *spVec, y *dnVec, _ uint64, _ int32, size api.Out[uint64]) error {
		j := newJob(c, h)
		j.vectors(*x, y)
		return j.answerSize(size)
	})
}
