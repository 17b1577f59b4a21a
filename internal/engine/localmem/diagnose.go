package localmem

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Diagnose returns the finding for thread t's bad access. inScope has the objects of its frames, the innermost first.
func (w *Windows) Diagnose(t int, a finding.Access, align uint64, inScope []*Object) *finding.Finding {
	if a.Address>>32 == 0 && a.Address >= MaxWindows*WindowBytes { // a negative index wrapped round
		a.Address |= 0xFFFFFFFF << 32
	}
	l, id := w.origin(t, a.Address, inScope)
	if l == nil && id > 0 && id < MaxWindows && a.Address%WindowBytes-objectStart < arch.MaxLocalBytes {
		return OfAnotherBlock(a)
	}
	if l == nil {
		return &finding.Finding{Kind: finding.WildPointer, Access: &a, Message: fmt.Sprintf("%s of local memory at %#x, which belongs to nothing", a, a.Address)}
	}
	switch o := l.Describe(id, t); {
	case l.ID != id || !l.Threads.Has(t):
		f := o.Finding(finding.UseAfterReturn, a, fmt.Sprintf("%s of %s after its function returned", a, o.Title()))
		f.Notes = []string{"a local lives until its function returns: let the caller own the memory"}
		return f
	case a.Address-o.Base >= o.Size || a.Size > o.Size-(a.Address-o.Base):
		return o.OutOfBounds(a)
	case l.Param > 0 && a.Operation != lower.Read.String():
		return o.ReadOnly(a)
	case a.Operation == lower.Atomic.String():
		return o.Finding(finding.WildPointer, a, fmt.Sprintf("%s on %s; atomics need global or shared memory", a, o.Title()))
	default:
		return o.Misaligned(a, align)
	}
}

// OfAnotherBlock returns the finding for an access to a local variable that is none of this block's.
func OfAnotherBlock(a finding.Access) *finding.Finding {
	f := &finding.Finding{Kind: finding.UseAfterReturn, Access: &a, Message: fmt.Sprintf("%s of a local variable of another block or launch", a)}
	f.Notes = []string{"a local belongs to one thread and lives until its function returns: pass on global memory instead"}
	return f
}

// beside is how far outside a local object an address is taken for a plain overrun of it.
const beside = 4 << 10

// origin returns the local object, live or not, that thread t's bad address most likely came from, and the id of
// its window. The object is nil if the thread has none.
func (w *Windows) origin(t int, addr uint64, inScope []*Object) (origin *Object, id int) {
	origin, id = w.At(addr), int(addr/WindowBytes)
	if origin != nil && addr-origin.baseIn(id) < origin.Size {
		return origin, id
	}
	best := memory.NoMiss
	for _, l := range inScope {
		if miss := memory.MissOf(addr, l.Base, l.SizeIn(t), beside); l.Threads.Has(t) && miss.Likelier(best) {
			origin = l
			id = l.ID
			best = miss
		}
	}
	return origin, id
}

// Describe describes, for a report, thread t's object in the window of the given id.
func (l *Object) Describe(id, t int) memory.Object {
	o := memory.Object{Name: l.Name, Kind: "local", Base: l.baseIn(id), Size: l.SizeIn(t)}
	if l.Param > 0 {
		o.Name = fmt.Sprintf("argument %d", l.Param)
		o.Kind = "parameter"
	}
	return o
}
