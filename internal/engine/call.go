package engine

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

type callOp lower.Call

func (op *callOp) Run(b Dispatch) {
	fn := op.Callee
	if fn == nil {
		fn = op.resolve(b)
		if fn == nil {
			return
		}
	}
	callee := b.callee(fn)
	if callee == nil {
		return
	}
	b.copyCells(callee, fn.Params, b.group.frame, op.Args, callee.threads.Count > 0)
	b.enter(callee, b.Active)
	b.group.frame = callee
	b.pc = 0
	b.limit = 0
	if b.livelock == nil { // the detector's rounds count trips round loops, so that their period does not depend on the calls in one
		b.tick()
	}
}

func (op *callOp) resolve(b Dispatch) *lower.Function {
	addr := b.Single(op.Pointer)
	fn, err := b.Launch.Kernel.functionAt(addr)
	f := &finding.Finding{Kind: finding.WildPointer, Message: fmt.Sprintf("call of %#x, which is no device function", addr)}
	switch {
	case err != nil:
		b.Abort(err)
		return nil
	case fn != nil && (*lower.Call)(op).Fits(fn.Source):
		return fn
	case fn != nil:
		f.Message = fmt.Sprintf("call of %s through a pointer of another type", fn.Name())
	case addr == 0:
		f.Kind, f.Message = finding.NullPointer, "call through a null pointer"
	case b.context.HostMemory != nil && b.context.HostMemory(addr) != "":
		f.Kind = finding.HostPointer
		f.Message = fmt.Sprintf("call of host code at %#x", addr)
		f.Notes = []string{"a function's address must be taken in device code, and an object with virtual functions constructed there"}
	}
	b.failAll(InvalidPC, f)
	return nil
}

// copyCells copies the active threads' cells from one frame to another, where keep protects the other threads'.
func (b *Block) copyCells(to *Frame, toCells [][]*lower.Operand, from *Frame, fromCells [][]*lower.Operand, keep bool) {
	for i, cells := range toCells {
		for j, cell := range cells {
			src := fromCells[i][j]
			if cell.Class == src.Class && cell.Type.Size() >= src.Type.Size() {
				to.regs.Copy(cell, from.regs, src, b.Active, keep || b.plain)
			} else {
				for t := range b.Active.All() {
					to.regs.Set(cell, t, from.regs.Get(src, t)&cell.Type.Mask())
				}
			}
			for _, o := range b.onCopy {
				o.Copy(b, Register{to, cell}, Register{from, src}, b.Active)
			}
		}
	}
}

// caller returns the call that made the frame.
func (f *Frame) caller() *lower.Call { return f.Call().Attr.(*lower.Call) }

// A Register is an operand of one activation.
type Register struct {
	Frame *Frame
	*lower.Operand
}

// Get returns the register's value in thread t.
func (r Register) Get(t int) uint64 { return r.Frame.regs.Get(r.Operand, t) }

// Threads returns the threads that are in the frame or in its callees.
func (f *Frame) Threads() *lanes.Set { return &f.threads }

func (b Dispatch) ret() {
	f := b.group.frame
	caller := f.Parent
	b.copyCells(caller, f.caller().Results, f, f.Func.Results, caller.threads.Count > b.Active.Count)
	b.leaveFrame(f, b.Active)
	b.group.frame = caller
	b.pc, b.limit = f.call+1, 0
}

// Named returns the register with the given index in the function's Body.Regs, if it has a slot to itself,
// as all do under Module.KeepRegisters.
func (f *Frame) Named(index int) (Register, bool) {
	o, ok := f.Func.Named(index)
	return Register{f, o}, ok
}

// LocalAddress returns the generic address of one of the function's Locals.
func (f *Frame) LocalAddress(index int) uint64 { return lower.LocalWindow + f.locals[index].Base }

// A LocalObject is one thread's bytes of a local variable.
type LocalObject struct {
	Backing      *memory.Backing
	Offset, Size uint64 // in Backing
	Address      uint64 // generic
}

// LocalObjectAt returns thread t's local variable that a generic address points into, if there is one.
func (b *Block) LocalObjectAt(t int, generic uint64) (LocalObject, bool) {
	space, addr := lower.Resolve(b.untagged(t, generic))
	if space != ir.Local {
		return LocalObject{}, false
	}
	l := b.locals.At(addr)
	if l == nil || l.Param > 0 || !l.Threads.Has(t) {
		return LocalObject{}, false
	}
	return LocalObject{l.Backing, l.Offset + uint64(t)*l.Stride, l.SizeIn(t), lower.LocalWindow + l.Base}, true
}
