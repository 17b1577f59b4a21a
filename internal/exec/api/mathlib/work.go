package mathlib

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Queue is the stream that a library's handle or plan works in. Its zero value is the default stream.
type Queue struct{ stream atomic.Uint64 }

// SetStream sets the stream, given its handle. The per-thread stream is that of whichever thread makes a later call.
func (q *Queue) SetStream(c *api.Call, stream uint64) error {
	if _, err := api.Handle[cuda.Stream](stream).Get(c); err != nil {
		return fmt.Errorf("%w: %w", errExecution, err)
	}
	q.stream.Store(stream)
	return nil
}

// Stream returns what SetStream was given.
func (q *Queue) Stream() uint64 { return q.stream.Load() }

// Work is what one call does on the device.
type Work struct {
	// Reads and Writes are the operands that Run is sure to touch. They are checked for bounds at once, so that the
	// call can fail. Run may touch others, such as a batch's other members.
	Reads, Writes []Operand

	// Run runs in stream order, and again for each launch of a graph that captures it. It may not use the api.Call,
	// nor anything that a later call may change. It ends early if Load or Store finds a bug.
	Run func(*Run)

	// Wait makes the call wait for Run, as one with a result in host memory does. Submit then fails if Run did.
	Wait bool
}

// Submit adds work to the queue's stream.
func (q *Queue) Submit(c *api.Call, w Work) error {
	if err := q.submit(c, w); err != nil {
		return fmt.Errorf("%w: %w", errExecution, err)
	}
	return nil
}

func (q *Queue) submit(c *api.Call, w Work) error {
	stream, err := api.Handle[cuda.Stream](q.Stream()).Get(c)
	if err != nil {
		return err
	}
	name, outcome := c.Site.Name, make(chan error, 1)
	task := &cuda.Task{Reads: mapped(w.Reads, Operand.bytes), Writes: mapped(w.Writes, Operand.bytes)}
	task.Run = func(t *cuda.TaskRun) error {
		err := (&Run{task: t, name: name}).do(w.Run)
		select {
		case outcome <- err:
		default:
		}
		return err
	}
	if err := stream.Submit(c.Site, task); err != nil || !w.Wait {
		return err
	}
	if err := stream.Synchronize(c.Site); err != nil {
		return err
	}
	select {
	case err := <-outcome:
		return err
	default: // the work was skipped
		return errcode.LaunchFailure
	}
}

// A Run is one run of Work.
type Run struct {
	task *cuda.TaskRun
	name string
}

// A stop is the panic that ends a run early.
type stop struct{ error }

func (r *Run) do(run func(*Run)) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case stop:
			err = cause.error
		default:
			err = fmt.Errorf("a bug in ptxemu's %s: %v\n%s", r.name, cause, debug.Stack())
		}
	}()
	run(r)
	return nil
}

func (r *Run) must(err error) {
	if err != nil {
		panic(stop{err})
	}
}

// Poll ends the run if ptxemu has been interrupted. Load and Store call it, and so should a long computation.
func (r *Run) Poll() { r.must(context.Cause(r.task.Context)) }

// Compute calls f, a long computation on copies that cannot poll. If ptxemu is interrupted, the run ends without it.
func (r *Run) Compute(f func()) {
	done := make(chan error, 1)
	go func() { done <- r.do(func(*Run) { f() }) }()
	select {
	case err := <-done:
		r.must(err)
	case <-r.task.Context.Done():
		r.Poll()
	}
}

// Refuse ends the run with a finding about the values in its operands, such as an index that is out of range.
func (r *Run) Refuse(kind finding.Kind, format string, args ...any) {
	r.must(r.task.Report(&finding.Finding{Kind: kind, Message: fmt.Sprintf(format, args...)}))
}

// Unsupported ends the run for something that ptxemu does not do, and makes the whole run fail.
func (r *Run) Unsupported(what string) { r.must(fmt.Errorf("%s: %s is not supported", r.name, what)) }

// MaxElements is the most elements that one operand, or one member of a batch, may have.
const MaxElements = 1 << 30

// Limit ends the run if an output cannot be written or is too large to hold. It is called before its values are allocated.
func (r *Run) Limit(o Operand) {
	r.must(r.task.CheckWrite(o.bytes()))
	r.limitSize(o)
}

func (r *Run) limitSize(o Operand) {
	if o.Len() > MaxElements {
		r.Unsupported(fmt.Sprintf("%s, which has more than %d elements,", o, MaxElements))
	}
}

// LoadBytes returns an operand's elements as they are encoded.
func (r *Run) LoadBytes(o Operand) []byte {
	r.Poll()
	var data []byte
	buffer := func() []byte {
		r.limitSize(o)
		data = NewBuffer(o.Len() * o.Type.Size())
		return data
	}
	r.must(r.task.Read(o.bytesToRead(), buffer))
	if data == nil { // it has no bytes
		return buffer()
	}
	return data
}

// StoreBytes is LoadBytes's counterpart.
func (r *Run) StoreBytes(o Operand, data []byte) {
	r.Poll()
	if int64(len(data)) != o.Len()*o.Type.Size() {
		panic(fmt.Sprintf("%d bytes are stored in %s", len(data), o))
	}
	for column := int64(0); o.RealRow != nil && column < o.Dims[1].Count; column++ {
		start, end := o.imaginaryDiagonal(column)
		clear(data[start:end])
	}
	r.must(r.task.Write(o.bytes(), data))
}

// Load returns a copy of an operand's elements, converted to T.
func Load[T Element](r *Run, o Operand) []T { return Decode[T](o.Type, r.LoadBytes(o)) }

// Store writes an operand, given all of its elements as Load would return them.
func Store[T Element](r *Run, o Operand, values []T) { r.StoreBytes(o, Encode(o.Type, values)) }

// ReadHost returns n elements in host memory, such as a scalar in the host pointer mode. The call reads them at once.
func ReadHost[T Element](c *api.Call, addr uint64, t DataType, n int64) ([]T, error) {
	if err := c.CheckHost("read", addr, uint64(n*t.Size())); err != nil {
		return nil, err
	}
	data := NewBuffer(n * t.Size())
	if err := c.Read(addr, data); err != nil {
		return nil, err
	}
	return Decode[T](t, data), nil
}
