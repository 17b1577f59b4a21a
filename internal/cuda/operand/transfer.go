package operand

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Transfers move the bytes of a running task's operands. Their errors are findings, which the task should return.
type Transfers struct {
	// Access checks that an operand may be read or written, and if so calls transfer with where it lies.
	Access func(v Operand, operation string, transfer func(memcopy.Endpoint) error) error

	// Touch tells the checkers of bytes that are about to be moved.
	Touch func(check.Touch)
}

// Read checks an operand, and then copies its runs into what buffer returns.
func (t Transfers) Read(v Operand, buffer func() []byte) error {
	return t.Access(v, "read", func(src memcopy.Endpoint) error { return t.read(v, src, check.Touch{Consumed: true}, buffer(), 0) })
}

func (t Transfers) read(v Operand, src memcopy.Endpoint, how check.Touch, data []byte, offset uint64) error {
	dst := memcopy.Endpoint{Host: memcopy.Bytes(data)}
	for run := range v.All() {
		if err := memcopy.Move(t.Touch, how, dst, src, offset+run.Index, v.Addr+run.Offset, run.Size); err != nil {
			return err
		}
	}
	return nil
}

// Write is Read's counterpart.
func (t Transfers) Write(v Operand, data []byte) error { return t.write(v, check.Touch{}, data, 0) }

func (t Transfers) write(v Operand, how check.Touch, data []byte, offset uint64) error {
	return t.Access(v, "write", func(dst memcopy.Endpoint) error {
		src := memcopy.Endpoint{Host: memcopy.Bytes(data)}
		for run := range v.All() {
			if err := memcopy.Move(t.Touch, how, dst, src, v.Addr+run.Offset, offset+run.Index, run.Size); err != nil {
				return err
			}
		}
		return nil
	})
}

// A Staging holds bytes that a task only moves. That is no use of those that nothing wrote, which stay so where they go.
type Staging struct{ backing *memory.Backing }

// NewStaging returns room for size bytes.
func NewStaging(size uint64) Staging {
	backing := memory.Wrap(make([]byte, size), nil)
	backing.Defined = true
	return Staging{backing}
}

// Stage is Read, to an offset in what staging returns.
func (t Transfers) Stage(v Operand, staging func() Staging, offset uint64) error {
	return t.Access(v, "read", func(src memcopy.Endpoint) error {
		to := staging().backing
		return t.read(v, src, check.Touch{Staging: to}, to.Bytes(0, to.Size()), offset)
	})
}

// Unstage is Write, from an offset in a Staging.
func (t Transfers) Unstage(v Operand, from Staging, offset uint64) error {
	return t.write(v, check.Touch{Staging: from.backing}, from.backing.Bytes(0, from.backing.Size()), offset)
}

// CheckWrite returns the finding, if any, that would refuse a Write. It touches nothing.
func (t Transfers) CheckWrite(v Operand) error {
	return t.Access(v, "write", func(memcopy.Endpoint) error { return nil })
}

// A Move is Size bytes of device memory that go from Src to Dst.
type Move struct{ Dst, Src, Size uint64 }

// Move copies bytes as a memcpy does: unlike Read, it is no use of those that nothing wrote, which stay so at Dst.
func (t Transfers) Move(moves []Move, title fmt.Stringer) error {
	var dst, src memcopy.Endpoint
	for _, m := range moves {
		if dst.Region == nil || src.Region == nil || !dst.Region.Holds(m.Dst, m.Size) || !src.Region.Holds(m.Src, m.Size) {
			err := t.Access(Operand{Addr: m.Dst, Size: m.Size, Title: title}, "write", func(at memcopy.Endpoint) error { dst = at; return nil })
			if err == nil {
				err = t.Access(Operand{Addr: m.Src, Size: m.Size, Title: title}, "read", func(at memcopy.Endpoint) error { src = at; return nil })
			}
			if err != nil {
				return err
			}
		}
		if err := memcopy.Move(t.Touch, check.Touch{}, dst, src, m.Dst, m.Src, m.Size); err != nil {
			return err
		}
	}
	return nil
}
