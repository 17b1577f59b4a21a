package engine

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/localmem"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Frame is an activation of a function, shared by all the threads of a block that reached it by the same
// chain of calls. So threads that call together, or one after another, can run the callee together.
type Frame struct {
	Func   *lower.Function
	Parent *Frame // nil for the kernel's

	call     int // the index of the call in Parent
	depth    int
	stack    int // bytes that each thread has certainly taken from a stack of run-time size
	held     int // bytes of local memory that each thread has in it and its callers
	regs     Registers
	primed   uint64    // the launch whose invariants regs hold
	threads  lanes.Set // those in it, or in its callees
	children []*Frame
	locals   []*localmem.Object // for Func.locals, then for each alloca
	pool     *framePool
}

// Call returns the instruction of the Parent that made the frame.
func (f *Frame) Call() *lower.Inst { return f.Parent.Func.Insts[f.call] }

// A framePool is what a worker keeps for one function from one activation to the next.
type framePool struct {
	free []*Frame
}

// MaxCallDepth is the deepest that calls can nest, whatever the stack limit.
const MaxCallDepth = 8192

// returnAddressBytes is the least that a recursive call takes of a GPU's stack.
const returnAddressBytes = 8

func (w *worker) newFrame(fn *lower.Function, parent *Frame, call int) *Frame {
	pool := &w.entryFrames
	if parent != nil {
		pool = w.frames[fn]
		if pool == nil {
			pool = &framePool{}
			w.frames[fn] = pool
		}
	}
	var f *Frame
	if n := len(pool.free); n > 0 {
		f, pool.free = pool.free[n-1], pool.free[:n-1]
	} else {
		f = &Frame{Func: fn, regs: w.core.NewRegisters(fn), pool: pool}
		f.locals = w.newLocals(fn)
	}
	f.Parent = parent
	f.call = call
	f.depth = 0
	f.stack = 0
	f.held = fn.LocalBytes
	if parent != nil {
		f.depth = parent.depth + 1
		f.stack = parent.stack + parent.recursion(fn)
		f.held = parent.held + fn.LocalBytes
		parent.children = append(parent.children, f)
	}
	return f
}

// recursion returns the stack that calling fn takes. ptxas sets aside room for one activation of each
// function; only further ones certainly count against the limit.
func (f *Frame) recursion(fn *lower.Function) int {
	for ; f != nil; f = f.Parent {
		if f.Func == fn {
			return fn.LocalBytes + returnAddressBytes
		}
	}
	return 0
}

// callee returns the frame for a call of fn by the running group, or nil if the call cannot be made.
func (b Dispatch) callee(fn *lower.Function) *Frame {
	f, call := b.group.frame, b.pc-1
	for _, child := range f.children {
		if child.call == call && child.Func == fn {
			return child
		}
	}
	if f.depth == MaxCallDepth {
		b.Unsupported(fmt.Sprintf("nesting more than %d calls", MaxCallDepth), "")
		return nil
	}
	if need := f.stack + f.recursion(fn); need > b.run.stackLimit {
		b.failAll(IllegalAddress, b.stackOverflow(fmt.Sprintf("call of %s, %d calls deep,", fn.Name(), f.depth+1), need))
		return nil
	}
	if f.held+fn.LocalBytes > arch.MaxLocalBytes {
		b.Unsupported(fmt.Sprintf("a chain of calls with more than %d bytes of local memory", arch.MaxLocalBytes), "no GPU gives a thread that much")
		return nil
	}
	return b.newFrame(fn, f, call)
}

func (b *Block) stackOverflow(what string, need int) *finding.Finding {
	return &finding.Finding{
		Kind: finding.OutOfBounds, Message: "stack overflow",
		Details: []string{fmt.Sprintf("this %s needs at least %d bytes of stack; the limit is %d", what, need, b.run.stackLimit)},
		Notes:   []string{"raise the limit with cudaDeviceSetLimit(cudaLimitStackSize, bytes)"},
	}
}

// enter adds threads to f, with fresh registers and locals.
func (b *Block) enter(f *Frame, threads *lanes.Set) {
	shared := f.threads.Count > 0
	f.threads.Union(threads)
	for _, o := range f.Func.Unset {
		f.regs.SetUniform(o, 0, threads, shared)
	}
	for _, l := range f.locals[:len(f.Func.Locals)] {
		b.open(l, threads)
	}
}

// leaveFrame takes threads out of f, ends it if they were its last, and returns its parent.
func (w *worker) leaveFrame(f *Frame, threads *lanes.Set) *Frame {
	f.threads.Drop(threads)
	for _, l := range f.locals {
		l.Threads.Remove(threads)
	}
	if f.threads.Count == 0 {
		f.locals = f.locals[:len(f.Func.Locals)]
		f.pool.free = append(f.pool.free, f)
		if f.Parent != nil {
			f.Parent.children = slices.DeleteFunc(f.Parent.children, func(child *Frame) bool { return child == f })
		}
	}
	return f.Parent
}
