package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/diagnosis"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A race can be the mere consequence of another bug: a divergent barrier, or a fault that killed the thread which was to
// synchronise. Every race is reported all the same, with its cause if there is evidence of one, for the triage stage to fold.

// evidence is what a launch has worked out about the causes of its races.
type evidence struct {
	killed         map[*actor]*finding.Finding // what killed a thread of the cluster, for blocks that have ended
	ordersBlocks   *bool                       // the kernel has instructions that synchronise blocks; nil until that is asked
	barrierBetween map[[2]*sites.Site]bool
}

// attribute records whether c, one of the bug's races, follows from another finding.
func (b *bug) attribute(c *conflict) {
	b.lastActor = c.mine.actor
	switch {
	case b.follows != nil:
		finding.Attribute(b.finding, b.follows)
	case b.standsAlone || c.block == nil:
	case !c.mayFollowDivergence():
		b.attributeTo(c.kill(), c.block)
	case !slices.Contains(c.block.undecided, b):
		c.block.undecided = append(c.block.undecided, b)
	}
}

func (b *bug) attributeTo(cause *finding.Finding, in *block) {
	finding.Attribute(b.finding, cause)
	if cause != nil || b.standsAlone {
		return
	}
	b.standsAlone = true
	if preview := in.Launch.Preview; preview != nil && !b.hidden {
		preview(b.finding)
	}
}

// attributeUndecided is called when the block ends, or passes a barrier in step. The engine learns that barriers diverge
// only when the threads meet at them, which is after the races that this causes.
func (b *block) attributeUndecided() {
	for _, bug := range b.undecided {
		bug.attributeTo(b.Divergence(), b)
	}
	b.undecided = nil
}

// mayFollowDivergence reports whether the race is within a block, between two instructions that have a barrier between them.
// Then a thread that missed the barrier would explain it.
func (c *conflict) mayFollowDivergence() bool {
	if c.cause != diagnosis.NoBarrier || c.distance > vclock.SameBlock {
		return false
	}
	l, pair := c.block.launch, [2]*sites.Site{c.mine.site, c.other.site}
	between, known := l.barrierBetween[pair]
	if !known {
		between = sites.HasBarrierBetween(pair[0], pair[1])
		if l.barrierBetween == nil {
			l.barrierBetween = map[[2]*sites.Site]bool{}
		}
		l.barrierBetween[pair] = between
	}
	return between
}

// kill returns the finding that killed a thread which might have ordered the two accesses, or nil. A killed thread
// counts as arrived at barriers, so what it can leave out is a wait for an asynchronous copy, or its block's part in
// synchronisation between blocks.
func (c *conflict) kill() *finding.Finding {
	b, l := c.block, c.block.launch
	switch {
	case !b.Faulted() || c.distance == vclock.OtherOperation || c.cause == diagnosis.NarrowScope:
		return nil
	case c.cause == diagnosis.NoWait:
		return b.KilledInCluster()
	case c.distance <= vclock.SameBlock:
		return nil
	}
	if l.ordersBlocks == nil {
		l.ordersBlocks = new(ptxflow.MayRun(c.mine.site.Path()[0].Function.Body.Insts, ptxflow.OrdersBlocks))
	}
	other := c.other.actor
	switch {
	case !*l.ordersBlocks:
		return nil
	case b.KilledInCluster() != nil:
		return b.KilledInCluster()
	case other.live != nil:
		return other.live.KilledInCluster()
	}
	return l.killed[other]
}

// noteKills remembers, as the block ends, the finding that killed a thread of its cluster.
func (b *block) noteKills() {
	if !b.Faulted() || b.KilledInCluster() == nil {
		return
	}
	if b.launch.killed == nil {
		b.launch.killed = map[*actor]*finding.Finding{}
	}
	b.actor.pinned = true
	b.launch.killed[b.actor] = b.KilledInCluster()
}
