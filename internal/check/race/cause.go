package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/diagnosis"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// diagnose says what the candidate's two accesses lack, for the report's advice.
func (c *candidate) diagnose() diagnosis.Cause {
	if c.known != diagnosis.NoBarrier {
		return c.known
	}
	cause := c.missingOrder()
	if cause <= diagnosis.Lockstep && c.site.IsUpdate() && c.earlier.site.IsUpdate() && c.distanceTo(c.earlier, c.thread) != vclock.OtherOperation {
		return diagnosis.NoAtomic
	}
	return cause
}

func (c *candidate) missingOrder() diagnosis.Cause {
	earlier, t := c.earlier, c.thread
	mine, other, distance := c.site, earlier.site, c.distanceTo(earlier, t)
	strong := mine.Class.Strong() && other.Class.Strong() && !c.morallyStrong(earlier, t) // or else it is volatile data
	waited := func(k vclock.Key, at vclock.Epoch) bool {
		return k>>vclock.BlockBits == earlier.actor.key>>vclock.BlockBits || c.waitedByAnyone(k, at)
	}
	switch {
	case distance < vclock.OtherOperation && c.heldUnacquired(earlier, t):
		return diagnosis.LockNotAcquired
	case distance < vclock.OtherOperation && c.covers(c.block.clocksOf(t).Clocks.Value().Unreleased, earlier):
		return diagnosis.NarrowArrival
	case distance == vclock.OtherOperation && c.actor.op.Begun.Covers(earlier.actor.op.Stamp):
		return diagnosis.NoGridWait
	case earlier.actor.op.Device != c.actor.op.Device && (strong || earlier.actor.op.Released && c.block.clocksOf(t).Observed > earlier.at && other.Function != nil):
		return diagnosis.NoSystemScope
	case distance == vclock.OtherOperation && !strong && (len(c.actor.op.Messages) == 0 || other.Function == nil):
		return diagnosis.NoBarrier
	case earlier.async != nil && !earlier.completed(waited):
		return diagnosis.NoWait
	case strong && distance > vclock.SameBlock:
		return diagnosis.NarrowScope
	case distance == vclock.SameWarp && mine == other && mine.Class == sites.PlainWrite:
		return diagnosis.OneStore
	case distance == vclock.SameWarp && c.plainInWarp(other):
		return diagnosis.Lockstep
	case distance == vclock.SameWarp && c.access.Space == ir.Shared || !other.Class.Writes() || !c.maySignal(earlier, t):
		return diagnosis.NoBarrier
	}
	unacquired := c.block.clocksOf(t).Clocks.Value().FenceAcquire
	fences := earlier.actor.history().fences
	switch needed := lower.Scope(min(max(distance, vclock.SameBlock), vclock.SameLaunch) - vclock.SameBlock); {
	case slices.ContainsFunc(unacquired[:], func(clock *vclock.Vector) bool { return c.covers(clock, earlier) }):
		return diagnosis.NoAcquire
	case fences[needed] > earlier.at:
		return diagnosis.StrayFence
	case fences[lower.BlockScope] > earlier.at:
		return diagnosis.NarrowFence
	}
	return diagnosis.NoFence
}

// waitedByAnyone reports whether some thread of the block has waited for the mbarrier k since the given epoch.
func (p *probe) waitedByAnyone(k vclock.Key, at vclock.Epoch) bool {
	for t := range p.block.Threads {
		if at < p.block.clocksOf(t).Clocks.Value().HappensBefore.Until(k, 0) {
			return true
		}
	}
	return false
}
