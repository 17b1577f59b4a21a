package devrt

import (
	"encoding/binary"
	"fmt"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Launch is a child grid.
type Launch struct {
	Kernel      Kernel
	Grid, Block engine.Dim3
	Shared      int
	Params      []byte
	Buffer      *memory.Backing // that Params are in, with the checkers' shadows; nil if the kernel was given none
}

// A parameterBuffer is global memory that a thread fills with a child's arguments. The launch takes its bytes, and frees it.
type parameterBuffer struct {
	*memory.Region
	launch *Launch // if it was given with the buffer
}

func (b *parameterBuffer) free(at memory.Trace) { b.Owner.Space.Free(b.Region, at) }

// dim3 decodes the two cells of a dim3.
func dim3(cells []uint64) engine.Dim3 {
	return engine.Dim3{int(uint32(cells[0])), int(cells[0] >> 32), int(uint32(cells[1]))}
}

// kernelAt returns the kernel that a function's address stands for.
func (c call) kernelAt(addr uint64) (Kernel, errcode.Code) {
	f := c.Launch.Kernel.Module.Addressed()[addr]
	if f == nil || !f.Kernel {
		return Kernel{}, c.refuse(errcode.InvalidDeviceFunction, "%#x is not the address of a kernel, as device code takes it", addr)
	}
	k, err := c.host.Kernel(f.Name)
	if err != nil {
		c.Abort(err)
		return Kernel{}, errcode.InvalidDeviceFunction
	}
	return k, errcode.Success
}

// newLaunch decodes a function's address, and the five cells of a grid, a block and dynamic shared memory.
func (c call) newLaunch(function uint64, cells []uint64) (*Launch, errcode.Code) {
	k, status := c.kernelAt(function)
	return &Launch{Kernel: k, Grid: dim3(cells), Block: dim3(cells[2:]), Shared: int(uint32(cells[4]))}, status
}

// newBuffer returns the address of a parameter buffer, or zero.
func (c call) newBuffer(size uint64, l *Launch) uint64 {
	if size > arch.MaxParamBytes {
		_ = c.remember(c.refuse(errcode.InvalidValue, "a kernel cannot take %d bytes of parameters; the limit is %d", size, arch.MaxParamBytes))
		return 0
	}
	context := c.Launch.Kernel.Module.Context()
	backing := memory.Wrap(memory.Aligned(max(int(size), 1)), nil)
	r := &memory.Region{Size: size, Owner: context, Kind: alloctable.Global, Name: "a launch's parameter buffer", Backing: backing}
	if err := context.Space.Map(r); err != nil {
		c.Abort(err)
		return 0
	}
	c.buffers[r.Base] = &parameterBuffer{r, l}
	return r.Base
}

// takeBuffer frees a buffer, and returns it with its bytes still there.
func (c call) takeBuffer(addr uint64) (*parameterBuffer, errcode.Code) {
	buffer := c.buffers[addr]
	if buffer == nil {
		return nil, c.refuse(errcode.InvalidValue, "%#x is no parameter buffer of this grid's, or has been launched already", addr)
	}
	buffer.Backing.Retain()
	delete(c.buffers, addr)
	buffer.free(c.place())
	return buffer, errcode.Success
}

// launch launches l with the arguments in a buffer, which may be nil.
func (c call) launch(l *Launch, buffer *parameterBuffer, stream uint64) errcode.Code {
	var params []byte
	if buffer != nil {
		l.Buffer = buffer.Backing
		params = l.Buffer.Bytes(0, buffer.Size)
	}
	name := demangle.Name(l.Kernel.Func.Name)
	if len(params) < l.Kernel.ParamBytes {
		return c.refuse(errcode.InvalidValue, "the parameter buffer has %s, and %s takes %d", memory.Bytes(uint64(len(params))), name, l.Kernel.ParamBytes)
	}
	l.Params = params[:l.Kernel.ParamBytes]
	if err := c.host.Validate(l); err != nil {
		c.host.Lose(l, c.misuse(err.Error(), "the kernel does not run, and only cudaGetLastError in this thread says so; the host hears nothing"))
		return errcode.InvalidConfiguration
	}
	if limit := c.settings.PendingLaunches; c.held+c.tailLaunches >= limit {
		c.host.Lose(l, c.misuse(fmt.Sprintf("%s is not launched, because %d launches are pending already", name, limit), pendingNote))
		return errcode.PendingCountExceeded
	}
	if f := c.checkPointers(l, name); f != nil {
		c.host.Lose(l, f) // here the child would reach memory of its own instead
		return errcode.Success
	}
	w := c.newWork()
	w.Launch = l
	status := c.submit(w, stream)
	switch {
	case status != errcode.Success:
	case w.Tail:
		c.tailLaunches++
	default:
		c.countLauncher()
	}
	return status
}

const pendingNote = "a launch is pending until it and its children have ended; raise cudaLimitDevRuntimePendingLaunchCount with cudaDeviceSetLimit, " +
	"and test cudaGetLastError after each launch in a kernel"

// checkPointers reports an argument, or a member of one, that points into the thread's or the block's own memory.
func (c call) checkPointers(l *Launch, name string) *finding.Finding {
	const pointerSize = 8
	for i, p := range l.Kernel.Params {
		for at := memory.RoundUp(p.Offset, pointerSize); at+pointerSize <= p.Offset+p.Size; at += pointerSize {
			if where := c.ownMemory(binary.LittleEndian.Uint64(l.Params[at:])); where != "" {
				return c.reportOwnMemory(fmt.Sprintf("argument %d of %s", i+1, name), where)
			}
		}
	}
	return nil
}

// countLauncher warns once more threads have launched than there may be launches pending. A GPU's children keep up with one
// thread that launches in a loop, but not with thousands that launch at once. How many fail is a matter of timing, so none does here.
func (c call) countLauncher() {
	limit := c.settings.PendingLaunches
	if uint64(len(c.launchers)) > limit {
		return
	}
	c.launchers[c.Thread(c.thread)] = struct{}{}
	if uint64(len(c.launchers)) > limit {
		c.Report(c.thread, &finding.Finding{
			Kind: finding.APIMisuse, Warning: true, Notes: []string{pendingNote},
			Message: fmt.Sprintf("more than %d threads of one grid launch kernels; a GPU is likely to drop the launches over that limit", limit),
		})
	}
}

func init() {
	defineValue("cudaGetParameterBuffer", 2, func(c call, args []uint64) uint64 { return c.newBuffer(args[1], nil) })
	define("cudaLaunchDevice", 8, func(c call, args []uint64) errcode.Code {
		l, status := c.newLaunch(args[0], args[2:])
		var buffer *parameterBuffer
		if status == errcode.Success && args[1] != 0 {
			buffer, status = c.takeBuffer(args[1])
		}
		if status != errcode.Success {
			return status
		}
		return c.launch(l, buffer, args[7])
	})

	// nvcc makes these two of kernel<<<...>>>(...).
	defineValue("cudaGetParameterBufferV2", 6, func(c call, args []uint64) uint64 {
		l, status := c.newLaunch(args[0], args[1:])
		if c.remember(status) != errcode.Success {
			return 0
		}
		return c.newBuffer(uint64(l.Kernel.ParamBytes), l)
	})
	define("cudaLaunchDeviceV2", 2, func(c call, args []uint64) errcode.Code {
		c.name = "cudaLaunchDevice"
		buffer, status := c.takeBuffer(args[0])
		switch {
		case status != errcode.Success:
			return status
		case buffer.launch == nil:
			return c.refuse(errcode.InvalidValue, "the buffer is not from cudaGetParameterBufferV2")
		}
		return c.launch(buffer.launch, buffer, args[1])
	})
}
