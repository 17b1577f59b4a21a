package mathlib

import "github.com/ptxemu/ptxemu/internal/cuda/operand"

// Moving an element is no use of it: one that nothing wrote stays so where it goes.

// stage returns an operand's elements, as LoadBytes would lay them out.
func (r *Run) stage(o Operand) operand.Staging {
	r.Poll()
	staging := operand.NewStaging(0)
	allocate := func() operand.Staging {
		r.limitSize(o)
		staging = operand.NewStaging(uint64(o.Len() * o.Type.Size()))
		return staging
	}
	r.must(r.task.Stage(o.bytes(), allocate, 0))
	return staging
}

// Copy gives to the elements of from.
func (r *Run) Copy(to, from Operand) { r.must(r.task.Unstage(to.bytes(), r.stage(from), 0)) }

// Swap exchanges the elements of two operands.
func (r *Run) Swap(x, y Operand) {
	oldX, oldY := r.stage(x), r.stage(y)
	r.must(r.task.Unstage(x.bytes(), oldY, 0))
	r.must(r.task.Unstage(y.bytes(), oldX, 0))
}

// Gather gives each element of to the value of the one-element operand that from returns for its index.
func (r *Run) Gather(to Operand, from func(i int) Operand) {
	r.Limit(to)
	size := to.Type.Size()
	staging := operand.NewStaging(uint64(to.Len() * size))
	for i := range to.Len() {
		r.Poll()
		r.must(r.task.Stage(from(int(i)).bytes(), func() operand.Staging { return staging }, uint64(i*size)))
	}
	r.must(r.task.Unstage(to.bytes(), staging, 0))
}

// Scatter is the reverse of Gather.
func (r *Run) Scatter(to func(i int) Operand, from Operand) {
	staging := r.stage(from)
	for i := range from.Len() {
		r.Poll()
		r.must(r.task.Unstage(to(int(i)).bytes(), staging, uint64(i*from.Type.Size())))
	}
}
