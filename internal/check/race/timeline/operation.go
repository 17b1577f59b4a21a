package timeline

import (
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// An Operation is a launch, or something that the host has a stream do to memory.
type Operation struct {
	Label
	Trace  memory.Trace
	Stamp  check.Stamp
	Clock  check.Clock // the operations that happen before its end; grows when it reads another's flag
	Device int
	Advice string // see check.Operation

	Begun     check.Clock // those that happen before all its threads, but for any that are early
	Inherited []Part      // and the parts of others that do
	parts     []Part      // those that happen before its end
	Messages  []Message   // from the operations whose flags it has read
	HasFlags  bool        // what it has released to each flag is known

	Serial      uint32
	First       shadowmem.ID // in the global log, while it runs; earlier operations' accesses are below
	FollowedAll bool         // that had begun before it
	Interrupted bool         // another has run while it was stalled
	Ended       bool

	FromDevice bool
	submitted  *ParentOrder // nil unless it descends from a grid that it does not follow

	// If a launch StartsEarly, only early happens before its threads until they wait.
	early               check.Clock
	StartsEarly         bool
	WaitedBeforeTrigger atomic.Bool

	Kernel        *engine.Kernel // nil unless it is a launch
	Clustered     bool           // its clusters may have several blocks
	Shape         engine.Dim3    // of a launch's blocks
	Released      bool           // some thread has released its writes to the whole device
	releasedToAll bool           // or to every device
	FencedForHost bool           // some thread has run a fence of system scope
	PollsHost     bool           // some thread has polled memory that the host can write
	awaited       func() check.Clock

	Overtaker Overtaker // the latest
}

// A Label tells an operation from others, but not from repeats of itself.
type Label struct {
	Name   string // of the kernel, as its module spells it, or of the call
	Stream string
}

// An Overtaker is an operation that was reported for using an object without waiting for another.
type Overtaker struct {
	Label
	Stamp   check.Stamp
	Object  uint64
	Finding *finding.Finding
}

// NoteRelease notes that o has released writes to its whole device, perhaps by a release of system scope.
func (o *Operation) NoteRelease(toSystem bool) {
	o.Released = true
	o.releasedToAll = o.releasedToAll || toSystem || o.FencedForHost
}

// Before returns the operations that happen before every access of o.
func (o *Operation) Before() check.Clock {
	if o.StartsEarly {
		return o.early
	}
	return o.Begun
}

// predecessors returns o's clock without o itself.
func (o *Operation) predecessors() check.Clock {
	clock := slices.Clone(o.Clock)
	clock[o.Stamp.Chain] = o.Stamp.Tick - 1
	return clock
}

// Reached returns what had ended when the launch, which is over, reached each port.
func (o *Operation) Reached() *[check.Ports]check.Clock {
	all := o.predecessors()
	reached := &[check.Ports]check.Clock{check.AtEnd: o.Clock, check.AtTrigger: all, check.AtStart: all}
	if o.StartsEarly {
		reached[check.AtStart] = o.early
		if !o.WaitedBeforeTrigger.Load() {
			reached[check.AtTrigger] = o.early
		}
	}
	return reached
}

// Work that a kernel submits runs beside it. Of the kernel's accesses it follows only those that happen before its submission,
// or before an earlier one in its stream.

// A ParentOrder is what happens before some work, of the grids that it descends from and that may still be running.
type ParentOrder struct {
	Parent *Operation
	Clock  *vclock.Vector // of the parent's threads
}

// inherit gives o the order of its submission, which may be nil, and what its parent has learnt from flags.
func (o *Operation) inherit(s *engine.Submission) {
	if s == nil {
		return
	}
	o.submitted, _ = s.Order.(*ParentOrder)
	if o.submitted != nil {
		past := Past{o.Clock, o.parts}.join(Past{o.submitted.Parent.predecessors(), o.submitted.Parent.parts})
		o.Clock, o.parts = past.Clock, past.Parts
	}
}

// OrderFrom returns what of another operation happens before o, if o descends from it. It reports whether o does.
func (o *Operation) OrderFrom(other *Operation) (*vclock.Vector, bool) {
	for order := o.submitted; order != nil; order = order.Parent.submitted {
		if order.Parent == other {
			return order.Clock, true
		}
	}
	return nil, false
}
