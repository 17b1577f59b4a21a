package race

import (
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// Under programmatic dependent launch a kernel may start before those that it depends on have ended. A thread follows
// them only once griddepcontrol.wait happens before it, in that thread or in another that it has synchronised with.

// afterPrerequisites returns the vector clock that includes the kernels which the launch overlaps.
func (l *launch) afterPrerequisites() *vclock.Vector {
	return vclock.Uniform(l.prerequisites, vclock.BlockBits, 1)
}

// waitForPrerequisites handles griddepcontrol.wait.
func (b *block) waitForPrerequisites(threads *lanes.Set) {
	op := b.actor.op
	if !op.StartsEarly {
		return
	}
	if !b.triggered && !op.WaitedBeforeTrigger.Load() {
		op.WaitedBeforeTrigger.Store(true)
	}
	if threads.Count == b.Live.Count {
		b.waited = true
	} else {
		b.acquire(threads, vclock.Thread{}.Acquiring(b.launch.afterPrerequisites()))
	}
}

// isEarly reports whether thread t may yet overlap kernels that the launch depends on.
func (b *block) isEarly(t int) bool {
	if !b.actor.op.StartsEarly || b.waited {
		return false
	}
	c, prerequisites := b.clocksOf(t).Clocks, b.launch.prerequisites
	return c == nil || c.HappensBefore.Until(prerequisites, 0) == 0 && c.Unfenced.Until(prerequisites, 0) == 0 && c.Unreleased.Until(prerequisites, 0) == 0
}

// anyIsEarly is isEarly for any of some threads.
func (b *block) anyIsEarly(threads *lanes.Set) bool {
	if !b.perThread || !b.actor.op.StartsEarly || b.waited {
		return b.isEarly(threads.Lowest())
	}
	for t := range threads.All() {
		if b.isEarly(t) {
			return true
		}
	}
	return false
}

// operationsBefore returns the operations that happen before thread t's access.
func (p *probe) operationsBefore(t int) check.Clock {
	if p.block == nil || p.block.isEarly(t) {
		return p.actor.op.Before()
	}
	return p.actor.op.Begun
}
