// Package emu runs one launch of a PTX kernel on the CPU, and defines the findings that ptxemu reports.
//
// Every load and store is checked to the byte. Results are those of an sm_90 GPU, bit for bit, wherever PTX
// defines them. Run needs nothing but a module and byte slices; for typed buffers, memory that lasts from one
// launch to the next, streams and the optional checks, use package runtime.
package emu

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/frontend/bridge"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/ptx"
)

// A Launch is a kernel, a grid and the arguments.
type Launch struct {
	Module      *ptx.Module
	Kernel      string // as the module spells it
	Grid, Block [3]int // a dimension of zero counts as one
	Shared      int    // bytes of dynamic shared memory
	Args        []Arg  // one for each parameter

	// GPU names the card, such as "sm_86". The default is sm_90 or, if that cannot run the module, the oldest that can.
	GPU string
}

// An Arg is one argument of a kernel. Make it with Value or Buffer.
type Arg struct {
	bytes  []byte
	buffer bool
}

// Value passes bytes, which are little-endian, as the parameter itself.
func Value(bytes []byte) Arg { return Arg{bytes: bytes} }

// Buffer passes a pointer to device memory of exactly that size and content. Run copies it back afterwards.
func Buffer(bytes []byte) Arg { return Arg{bytes, true} }

// Run runs the launch and returns the bugs that it met. What the kernel prints goes to standard output, and the text
// of a failed assertion to standard error. The error says why the launch could not be run to its end: it is an
// *UnsupportedError, wraps ctx's cause, or names a mistake in the PTX or the launch.
func Run(ctx context.Context, l Launch) ([]*Finding, error) {
	card, err := arch.NamedOrNil(l.GPU)
	if err != nil {
		return nil, err
	}
	system := cuda.New(ctx, cuda.Options{Card: card})
	process := system.NewProcess(cuda.Hooks{Output: os.Stdout, Asserts: os.Stderr})
	defer process.End()
	c := process.NewContext(system.Devices()[0])
	source, err := bridge.For(l.Module, process.Card)
	if err != nil {
		return nil, err
	}
	launch, buffers, err := l.prepare(c, source)
	if err != nil {
		return nil, withoutCode(err)
	}
	if err := c.DefaultStream().Submit(cuda.Call{}, launch); err != nil {
		return nil, withoutCode(cmp.Or(system.Err(), err))
	}
	_ = c.Synchronize(cuda.Call{}) // a fault is among the findings, and any other failure is the system's
	for i, r := range buffers {
		copy(l.Args[i].bytes, r.Bytes(r.Base, r.Size))
	}
	return c.TakeFindings(), withoutCode(system.Err())
}

// prepare loads the kernel and passes the arguments. It returns the memory of each buffer, by argument.
func (l Launch) prepare(c *cuda.Context, source *ir.Module) (*cuda.Launch, map[int]*memory.Region, error) {
	module, err := c.Load(source)
	if err != nil {
		return nil, nil, err
	}
	f, err := module.Function(l.Kernel)
	if err != nil {
		return nil, nil, err
	}
	if len(l.Args) != len(f.Params) {
		return nil, nil, fmt.Errorf("%s takes %d arguments, not %d", l.Kernel, len(f.Params), len(l.Args))
	}
	f.OptIn()
	launch := &cuda.Launch{Function: f, Shared: l.Shared, Params: make([]byte, f.ParamBytes)}
	for i := range launch.Grid {
		launch.Grid[i] = cmp.Or(l.Grid[i], 1)
		launch.Block[i] = cmp.Or(l.Block[i], 1)
	}
	buffers := map[int]*memory.Region{}
	for i, arg := range l.Args {
		value := arg.bytes
		if arg.buffer {
			r, err := c.Alloc(cuda.Call{}, cuda.Request{Kind: alloctable.Device, Size: uint64(len(value)), Kept: true})
			if err != nil {
				return nil, nil, err
			}
			copy(r.Bytes(r.Base, r.Size), value)
			buffers[i] = r
			value = binary.LittleEndian.AppendUint64(nil, r.Base)
		}
		p := f.Params[i]
		if len(value) != p.Size {
			return nil, nil, fmt.Errorf("argument %d of %s has %d bytes; the parameter has %d", i+1, l.Kernel, len(value), p.Size)
		}
		copy(launch.Params[p.Offset:], value)
	}
	return launch, buffers, launch.Validate()
}

// withoutCode strips CUDA's error code, which means nothing to a caller that made no CUDA call.
func withoutCode(err error) error {
	if coded, ok := errors.AsType[*errcode.Error](err); ok && coded.Cause != nil {
		return coded.Cause
	}
	return err
}
