package engine

import (
	"fmt"
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/localmem"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// maxOwnWindows is how many of a function's variables get a window each. The rest share one, as do all those of a function that
// calls itself, so that a chain of calls does not use up a block's windows.
const maxOwnWindows = 31

// newLocals makes an object for each of a function's Locals.
func (w *worker) newLocals(fn *lower.Function) (locals []*localmem.Object) {
	var parts []*localmem.Object
	for _, v := range fn.Locals {
		locals = append(locals, w.newLocal(fn, v))
		if fn.IsDepotPart(v) {
			parts = append(parts, locals[len(locals)-1])
		}
	}
	if !slices.Contains(fn.Callees, fn) {
		parts = parts[min(len(parts), maxOwnWindows):]
	}
	localmem.ShareWindow(parts)
	return locals
}

func (w *worker) newLocal(fn *lower.Function, v *ir.Var) *localmem.Object {
	name, start := fn.DescribeLocal(v)
	k := w.Launch.Kernel
	if i := slices.Index(k.Func.Params, v); i >= 0 {
		return &localmem.Object{Size: uint64(v.Size), Align: uint64(v.Align), Backing: w.paramBacking, Offset: uint64(k.Params[i].Offset), Spread: lanes.Flat, Param: i + 1}
	}
	return w.privateLocal(name, start%localmem.Align, uint64(v.Size), uint64(v.Align))
}

// privateLocal makes an object that starts offset bytes past an aligned address.
func (w *worker) privateLocal(name string, offset, size, align uint64) *localmem.Object {
	stride := uint64(memory.RoundUp(max(int(offset+size), 1), localmem.Align))
	return &localmem.Object{
		Name: name, Size: size, Align: align, Offset: offset, Stride: stride, Backing: memory.Wrap(memory.Aligned(int(stride)*w.Threads), nil),
		Spread: w.spread(stride, 1),
	}
}

// open starts l's lifetime in threads, and fills it with poison.
func (b *Block) open(l *localmem.Object, threads *lanes.Set) {
	if l.Threads.Count == 0 && !l.IsTenant() && !b.assignID(l) {
		return
	}
	l.Threads.Union(threads)
	if l.Stride == 0 {
		return
	}
	if threads.Count == b.Threads {
		memory.Fill(l.Backing.Bytes(0, l.Backing.Size()), memory.Poison)
	} else {
		for t := range threads.All() {
			memory.Fill(l.Backing.Bytes(uint64(t)*l.Stride, l.Stride), memory.Poison)
		}
	}
	for _, o := range b.onOpenLocal {
		o.Open(b, l.Backing, l.Stride, threads)
	}
}

// assignID gives l a window. A livelock detector needs addresses to repeat, so under one
// it keeps the id that it had if it can, though another block may have had it last.
func (b *Block) assignID(l *localmem.Object) bool {
	if b.livelock != nil {
		if l.ID != 0 && b.locals.Claim(l, l.ID) {
			return true
		}
		b.livelock.history.NoteChange()
	}
	if b.locals.Assign(l) {
		return true
	}
	b.Abort(&ir.Unsupported{What: fmt.Sprintf("having more than %d frames and allocas alive in one block", localmem.MaxWindows-1)})
	return false
}

// allocas returns the frame's allocas, oldest first, with some that are no longer alive.
func (f *Frame) allocas() []*localmem.Object { return f.locals[len(f.Func.Locals):] }

// stackOf returns the bytes of stack that thread t has certainly taken, with its allocas in every frame.
func (f *Frame) stackOf(t int) int {
	need := f.stack
	for ; f != nil; f = f.Parent {
		for _, l := range f.allocas() {
			if l.Threads.Has(t) {
				need += int(l.Sizes[t])
			}
		}
	}
	return need
}

// A spacing is a stride between the memories of threads, of which so many in turn have the same.
type spacing struct {
	stride  uint64
	threads int
}

// spread returns the pattern of offsets that has such a spacing.
func (w *worker) spread(stride uint64, threads int) *lanes.Pattern {
	key := spacing{stride, threads}
	if w.spreads[key] == nil {
		values := make([]uint64, w.Threads)
		for t := range values {
			values[t] = uint64(t/threads) * stride
		}
		w.spreads[key] = lanes.Describe(values, false).Pat
	}
	return w.spreads[key]
}

func (b Dispatch) alloca(in *lower.Inst) {
	f, sizes := b.group.frame, make([]uint32, b.Threads)
	for t := range b.Active.All() {
		n := min(b.Get(in.Src[0], t), math.MaxInt32)
		if need := f.stackOf(t) + int(n); need > b.run.stackLimit {
			b.stop(t, IllegalAddress, b.stackOverflow("alloca", need))
		} else {
			sizes[t] = uint32(n)
		}
	}
	l := b.privateLocal("an alloca in "+f.Func.Name(), 0, uint64(slices.Max(sizes)), in.Attr.(lower.Alloca).Align)
	l.Sizes = sizes
	f.locals = append(f.locals, l)
	b.open(l, b.Active)
	b.SetUniform(in.Dst[0], l.Base)
}

// stackSave gives as the stack pointer the number of allocas that the frame has made.
func (b Dispatch) stackSave(in *lower.Inst) {
	b.SetUniform(in.Dst[0], uint64(len(b.group.frame.allocas())))
}

func (b Dispatch) stackRestore(in *lower.Inst) {
	f := b.group.frame
	allocas := f.allocas()
	for t := range b.Active.All() {
		one := lanes.One(t)
		for _, l := range allocas[min(b.Get(in.Src[0], t), uint64(len(allocas))):] {
			l.Threads.Remove(&one)
		}
	}
	// Another thread's saved count must stay right, so the list shrinks only when no other is in the frame.
	for n := len(allocas); n > 0 && allocas[n-1].Threads.Count == 0 && f.threads.Count == b.Active.Count; n-- {
		f.locals = f.locals[:len(f.locals)-1]
	}
}
