package cuda

import (
	"cmp"
	"context"
	"errors"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/cuda/operand"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Task is work that another package does on the CPU in place of a library's kernels, such as a matrix product.
// It runs in stream order, can be captured into a graph, and counts as a launch. It gets only copies of the bytes
// that it names, and each is checked as a kernel's access would be: for bounds, lifetime, races and having been written.
type Task struct {
	// Reads and Writes are the operands that are known at submission, which fails if one is not in device memory.
	Reads, Writes []Operand

	// Run does the work. It may not call into the System but through its argument.
	// An error, other than one from Read or Write, means that the work could not be emulated, and fails the run.
	Run func(*TaskRun) error

	// Preliminary says that a later task completes the work, and counts as its launch.
	Preliminary bool
}

// An Operand is device memory that a Task reads or writes.
type Operand = operand.Operand

// A Run is contiguous bytes of an operand.
type Run = operand.Run

// A Move is bytes of device memory that go from one address to another.
type Move = operand.Move

// resolveOperand checks that a kernel of c could make the access.
func (c *Context) resolveOperand(call Call, use *operand.Use, running bool) (memcopy.Endpoint, error) {
	call.operand = use
	a := access(use.Operation, use.Addr, use.Size)
	r := c.process.allocs.Find(use.Addr)
	if r == nil && (running || !c.sys.graphMemory(use.Addr)) || r != nil && !c.mem.Sees(r) {
		return memcopy.Endpoint{}, c.refuse(call, errcode.InvalidValue, c.mem.Diagnose(a, nil))
	}
	at, err := c.resolve(call, Place{Addr: use.Addr, Side: DeviceSide}, Linear(use.Size), use.Operation, running)
	if err == nil && r != nil && use.Align != 0 && use.Addr%use.Align != 0 {
		a.Size = use.Align
		err = c.refuse(call, errcode.InvalidValue, r.Object().Misaligned(a, use.Align))
	}
	return at, err
}

func (t *Task) check(c *Context, call Call) error {
	checkAll := func(operands []Operand, operation string) error {
		for _, v := range operands {
			if v.Size == 0 {
				continue
			}
			if _, err := c.resolveOperand(call, &operand.Use{Operand: v, Call: call.Name, Operation: operation}, false); err != nil {
				t.loseOutputs(c.sys, err)
				return err
			}
		}
		return nil
	}
	if err := checkAll(t.Reads, "read"); err != nil {
		return err
	}
	return checkAll(t.Writes, "write")
}

// loseOutputs tells the init check that the task's outputs stay unwritten because of the finding in err.
func (t *Task) loseOutputs(s *System, err error) {
	for _, v := range t.Writes {
		s.blameRefusal(&Memset{Dst: Place{Addr: v.Addr}}, err)
	}
}

// LoseOutput tells the init check that the allocation at addr stays unwritten because of the finding in err.
func (s *System) LoseOutput(addr uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blameRefusal(&Memset{Dst: Place{Addr: addr}}, err)
}

// A TaskRun is one run of a Task.
type TaskRun struct {
	// Context ends when the run is interrupted.
	Context context.Context

	operand.Transfers

	op *op
}

func (t *Task) run(o *op) error {
	c := o.ctx
	if !t.Preliminary {
		c.sys.log.Tasks.Add(1)
	}
	r := &TaskRun{Context: c.life, op: o}
	r.Transfers = operand.Transfers{Access: r.access, Touch: o.touch}
	err := t.Run(r)
	if err == nil {
		return nil
	}
	defer c.lock()()
	if f, bug := errors.AsType[*finding.Finding](err); bug {
		c.keep(f)
		t.loseOutputs(c.sys, err)
	} else {
		c.fail(errcode.LaunchFailure.Because(err))
	}
	return err
}

// Report reports a bug that only the operands' values show, such as an index out of range. It returns the error for Run.
func (r *TaskRun) Report(f *finding.Finding) error {
	o := r.op
	defer o.ctx.lock()()
	o.ctx.process.blame(o.call(), f)
	return errcode.InvalidValue.Because(f)
}

// access checks an operand, and calls transfer without the lock.
func (r *TaskRun) access(v Operand, operation string, transfer func(memcopy.Endpoint) error) error {
	if v.Size == 0 {
		return nil
	}
	o := r.op
	defer o.ctx.lock()()
	call := o.call()
	call.operand = &operand.Use{Operand: v, Call: call.Name, Operation: operation}
	at, err := o.ctx.resolveOperand(call, call.operand, true)
	if err != nil {
		return err
	}
	if o.bounds != nil {
		if f := o.bounds.Check(access(operation, v.Addr, v.Size), nil); f != nil {
			return o.ctx.refuse(call, errcode.InvalidValue, f)
		}
	}
	o.operand = call.operand
	o.ctx.sys.unlocked(func() { err = transfer(at) })
	return o.ctx.explain(call, err)
}

// RunTask submits a task and waits for it. The wait orders no later work, since a GPU's host would not have waited:
// it is for work that the program's own thread has to take part in. The stream must not be under capture.
func (s *Stream) RunTask(call Call, t *Task) error {
	c := s.ctx
	defer c.lock()()
	if err := s.submit(call, t); err != nil {
		return err
	}
	o := s.last
	c.process.await(o)
	return cmp.Or(c.makeSticky(), o.err)
}

// Written reports whether the init check has nothing against computing with the size bytes at addr.
// It is no access, and is true of an address in no allocation.
func (r *TaskRun) Written(addr, size uint64) bool {
	checker := r.op.ctx.sys.defined
	return checker == nil || checker.Defined(addr, size)
}
