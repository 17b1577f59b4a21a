package engine

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/engine/localmem"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// An escapeTagger tags each pointer to a local variable with its thread as it leaves that, and takes the tag off whenever it
// comes back. So the thread itself sees no change, and in any other the pointer leads nowhere.
// A block is observed for this only once such a pointer has escaped.
type escapeTagger struct{ NopObserver }

// owner returns thread t's identity, for a tag.
func (b *Block) owner(t int) localmem.Owner {
	n := b.shape.Count()
	return localmem.OwnerOf(Mix(b.run.grid, uint64(b.Index+t/n)), t%n)
}

// untagged returns a value without its tag, if that is thread t's.
func (b *Block) untagged(t int, value uint64) uint64 {
	if owner, pointer := localmem.Untag(value); localmem.IsTagged(value) && owner == b.owner(t) {
		return pointer
	}
	return value
}

// escaping calls f for each pointer to one of its own locals that an active thread passes on in an instruction.
func (b *Block) escaping(in *lower.Inst, f func(o *lower.Operand, t int, pointer uint64)) {
	isLocal := func(addr uint64) bool {
		space, _ := lower.Resolve(addr)
		return space == ir.Local
	}
	generic := in.Site != nil && in.Site.Space == ir.Generic
	if generic {
		if base, uniform := b.Uniform(in.Site.Base); uniform && isLocal(base) {
			return
		}
	}
	for o := range b.Launch.Kernel.Outgoing(in) {
		if value, uniform := b.Uniform(o); uniform && !isLocal(value) {
			continue
		}
		for t := range b.Active.All() {
			value := b.Get(o, t)
			if !isLocal(value) || generic && isLocal(b.Get(in.Site.Base, t)) {
				continue
			}
			if object, alive := b.LocalObjectAt(t, value); alive && value-object.Address < object.Size { // any other value may be a number
				f(o, t, value)
			}
		}
	}
}

// watchEscapes starts the block's escapeTagger if the next instruction needs it.
func (b Dispatch) watchEscapes(*lower.Inst) {
	if b.tagsEscapes {
		return
	}
	b.escaping(b.group.frame.Func.Insts[b.pc], func(*lower.Operand, int, uint64) { b.tagsEscapes = true })
	if b.tagsEscapes {
		b.Launch.Kernel.Module.tagged.Store(true)
		b.Observe(escapeTagger{}, StepEvents)
	}
}

// Before tags the pointers that the instruction passes on, in their registers.
func (escapeTagger) Before(b *Block, in *lower.Inst) {
	b.escaping(in, func(o *lower.Operand, t int, pointer uint64) { b.regs.Set(o, t, b.owner(t).Tag(pointer)) })
}

// After takes each thread's own tags off the instruction's registers.
func (escapeTagger) After(b *Block, in *lower.Inst) {
	if in.Op.Waits() {
		return
	}
	untag := func(o *lower.Operand) {
		if value, uniform := b.Uniform(o); o.Class != lower.WideClass || o.Dead || uniform && !localmem.IsTagged(value) {
			return
		}
		for t := range b.Active.All() {
			if value := b.Get(o, t); localmem.IsTagged(value) {
				b.regs.Set(o, t, b.untagged(t, value))
			}
		}
	}
	for o := range b.Launch.Kernel.Outgoing(in) {
		untag(o)
	}
	for _, o := range in.Dst {
		untag(o)
	}
}

// diagnoseEscaped returns the finding for thread t's access through a pointer that another thread has tagged.
func (b *Block) diagnoseEscaped(t int, a finding.Access) *finding.Finding {
	owner, pointer := localmem.Untag(a.Address)
	a.Address = pointer - lower.LocalWindow
	if !owner.SameBlock(b.owner(t)) {
		return localmem.OfAnotherBlock(a)
	}
	thread := b.shape.At(owner.Thread())
	return &finding.Finding{
		Kind: finding.WildPointer, Access: &a,
		Message: fmt.Sprintf("%s of a local variable of another thread", a),
		Details: []string{fmt.Sprintf("the pointer came from thread (%d,%d,%d); on a GPU it leads each thread to its own local memory", thread[0], thread[1], thread[2])},
		Notes:   []string{"a local belongs to one thread: make the variable __shared__, or pass its value"},
	}
}
