package engine

import (
	"fmt"
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// NamedBarriers is how many barriers a program can name in each block.
const NamedBarriers = 16

// WarpgroupWarps is the number of warps in a warpgroup.
const WarpgroupWarps = 4

// BarrierIDs is the number of a block's barriers: those that a program can name, then one for each warpgroup.
const BarrierIDs = NamedBarriers + lanes.MaxWarps/WarpgroupWarps

type barrierOp lower.Barrier

// barrier returns the attributes of the barrier that g waits at.
func (g *group) barrier() *lower.Barrier { return g.inst().Attr.(*lower.Barrier) }

// A barrier is the state of one of a block's named barriers. Whole warps arrive at it.
type barrier struct {
	pending  lanes.Set // threads that wait for the rest of their warp
	passing  lanes.Set // those of pending that only arrive
	sleepers lanes.Set // threads whose warp has arrived
	arrived  int       // threads, in whole warps
	expected int       // zero for the whole block
}

func (op *barrierOp) Run(b Dispatch) {
	id, count := b.Single(op.ID), uint64(0)
	if op.Count != nil {
		count = b.Single(op.Count)
	}
	if id >= NamedBarriers || count%lanes.Warp != 0 || count == 0 && op.Arrive {
		b.failAll(IllegalInstruction, &finding.Finding{
			Kind: finding.Sync, Message: fmt.Sprintf("barrier %d for %d threads", id, count),
			Details: []string{"barriers are numbered 0 to 15, and count threads in whole warps"},
		})
		return
	}
	if count == 0 && op.Dst == nil && b.Active.Count == b.Live.Count && (b.barriers == nil || b.barriers[id].arrived == 0) {
		if b.diverged && id == 0 {
			clear(b.causes().outOfStep)
		}
		if len(b.onSync) > 0 {
			b.announceSync(Sync{Kind: BarrierArrive, ID: int(id), Threads: b.Active})
			b.announceSync(Sync{Kind: BarrierRelease, ID: int(id), Threads: b.Active})
		}
		return
	}
	bar := b.barrier(int(id))
	if count > 0 {
		b.checkCount(bar, int(id), int(count))
	}
	bar.pending.Union(b.Active)
	bar.expected = int(count)
	if op.Arrive {
		bar.passing.Union(b.Active)
	}
	b.hold(b.Active, waiting)
}

// checkCount reports a thread count that the barrier cannot meet, or that differs from what those already there gave.
func (b *Block) checkCount(bar *barrier, id, count int) {
	var message string
	var cause *finding.Finding
	switch {
	case b.Launch.SkipSync:
		return
	case count > b.warps*lanes.Warp:
		message = fmt.Sprintf("barrier %d waits for %d threads, in a block of %d", id, count, b.Threads)
	case bar.expected > 0 && bar.expected != count && bar.arrived+bar.pending.Count > 0:
		message = fmt.Sprintf("barrier %d is given a count of %d threads while it waits for %d", id, count, bar.expected)
		cause = b.KilledInCluster() // the last use of the barrier may still be waiting for a killed warp
	default:
		return
	}
	f := &finding.Finding{Kind: finding.Sync, Message: message, Notes: []string{
		"all that meet at a barrier must give the same count: the threads in their warps",
	}}
	b.Report(b.Active.Lowest(), Following(cause, f))
}

func (b *Block) barrier(id int) *barrier {
	if b.barriers == nil {
		b.barriers = new([BarrierIDs]barrier)
	}
	return &b.barriers[id]
}

func (b *Block) settleBarriers() {
	if b.barriers == nil {
		return
	}
	for id := range b.barriers {
		bar := &b.barriers[id]
		for w, hi := bar.pending.Lo, bar.pending.Hi; w < hi; w++ {
			if word := bar.pending.Words[w]; word != 0 && word == b.Live.Words[w] {
				b.arrive(id, w)
			}
		}
		// Threads that have exited are not waited for.
		if bar.sleepers.Count > 0 && bar.sleepers.Count == b.Live.Count {
			b.complete(id)
		}
	}
}

func (b *Block) arrive(id, w int) {
	bar := &b.barriers[id]
	warp, passing := lanes.InWarp(w, bar.pending.Words[w]), lanes.InWarp(w, bar.passing.Words[w])
	b.announceSync(Sync{Kind: BarrierArrive, ID: id, Threads: &warp, Counted: bar.expected > 0})
	bar.pending.Remove(&warp)
	bar.sleepers.AddWord(w, warp.Words[w]&^passing.Words[w])
	if passing.Count > 0 {
		bar.passing.Remove(&passing)
		b.release(&passing, 1)
	}
	bar.arrived += lanes.Warp
	if bar.expected > 0 && bar.arrived >= bar.expected {
		b.complete(id)
	}
}

func (b *Block) complete(id int) {
	bar := &b.barriers[id]
	b.pass(id, &bar.sleepers)
	bar.sleepers, bar.arrived = lanes.Set{}, 0
}

// pass lets some of a barrier's sleepers go on.
func (b *Block) pass(id int, threads *lanes.Set) {
	var aligned, reducers []*group
	for _, g := range b.groups {
		if some, _ := g.Test(&threads.Words, 0); !some {
			continue
		}
		op := g.barrier()
		if op.Dst != nil {
			reducers = append(reducers, g)
		}
		if op.Aligned && op.Count == nil {
			aligned = append(aligned, g)
		}
	}
	if len(aligned) > 1 || len(aligned) > 0 && b.diverged {
		b.checkAlignment(id, aligned, threads)
	}
	b.reduce(reducers, threads)
	b.announceSync(Sync{Kind: BarrierRelease, ID: id, Threads: threads, Counted: b.barriers[id].expected > 0})
	b.release(threads, 1)
}

// An arrival is the part of a group at a barrier that is in one of the fused blocks.
type arrival struct {
	*group
	thread int // the lowest
}

// checkAlignment judges the groups in which some threads have met at a barrier, for each of the fused blocks.
func (b *Block) checkAlignment(id int, groups []*group, threads *lanes.Set) {
	arrivals := make([]arrival, 0, len(groups))
	for block := range b.blocks {
		if _, met := b.lowestIn(block, threads); !met {
			continue
		}
		arrivals = arrivals[:0]
		for _, g := range groups {
			if t, some := b.lowestIn(block, &g.Set); some {
				arrivals = append(arrivals, arrival{g, t})
			}
		}
		if b.checkPlaces(id, arrivals) && id == 0 && b.checkTrips(block, arrivals) && b.diverged {
			delete(b.causes().outOfStep, block)
		}
	}
}

// checkPlaces reports arrivals at a barrier by different instructions, or by different calls, which would be the same if they were
// inlined. It returns whether there are none. Only barrier 0 can be __syncthreads. Kernels that give their warps roles meet at
// the others from each role's branch on purpose, so there only a warp that has parted is reported.
func (b *Block) checkPlaces(id int, arrivals []arrival) bool {
	inStep := true
	for i, a := range arrivals {
		for _, earlier := range arrivals[:i] {
			if (earlier.inst() != a.inst() || earlier.frame != a.frame) && (id == 0 || shareWarp(earlier.group, a.group)) {
				b.divergentBarrier(earlier, a, "threads of one block wait at different barriers")
				inStep = false
			}
		}
	}
	return inStep
}

// checkTrips reports a block's arrivals at one barrier on different trips round a loop, and returns whether there are none.
func (b *Block) checkTrips(block int, arrivals []arrival) bool {
	if len(arrivals) < 2 {
		return true
	}
	lo, hi := b.warpsOf(block)
	for _, a := range arrivals[1:] {
		for w := lo; w < hi; w++ {
			t := w*lanes.Warp + bits.TrailingZeros32(a.Words[w])
			if a.Words[w] != 0 && a.onDifferentTrips(arrivals[0].thread, t) {
				b.divergentBarrier(arrivals[0], arrival{a.group, t}, "threads of one block reach a barrier on different trips round a loop")
				return false
			}
		}
	}
	return true
}

// onDifferentTrips reports whether two threads that are where g is have been round some loop there a different number of times.
func (g *group) onDifferentTrips(one, other int) bool {
	for f, pc := g.frame, g.pc; f != nil; f, pc = f.Parent, f.call {
		for counter := range f.Func.TripCounters(f.Func.Insts[pc]) {
			if f.regs.Get(counter, one) != f.regs.Get(counter, other) {
				return true
			}
		}
	}
	return false
}

func shareWarp(a, b *group) bool {
	for w := a.Lo; w < a.Hi; w++ {
		if a.Words[w] != 0 && b.Words[w] != 0 {
			return true
		}
	}
	return false
}

// reduce gives the threads at a bar.red the result of their vote.
func (b *Block) reduce(groups []*group, threads *lanes.Set) {
	each := func(f func(g *group, op *lower.Barrier, t int)) {
		for _, g := range groups {
			op := g.barrier()
			for t := range g.All() {
				if threads.Has(t) {
					f(g, op, t)
				}
			}
		}
	}
	var voters, trues uint64
	each(func(g *group, op *lower.Barrier, t int) {
		voters++
		trues += g.frame.regs.Get(op.Vote, t)
	})
	each(func(g *group, op *lower.Barrier, t int) {
		result := trues
		if op.Reduction != lower.ReducePopc {
			result = bit(trues == voters || op.Reduction == lower.ReduceOr && trues > 0)
		}
		g.frame.regs.Set(op.Dst, t, result)
	})
}

// Diverged reports whether the block's threads have been reported for waiting at different barriers.
func (b *Block) Diverged() bool { return b.diverged }

// divergentBarrier reports two arrivals at different barriers, or at different runs of one. Their block's threads are out of step from then on,
// so further divergences follow from that one, until they all meet at one barrier again.
func (b *Block) divergentBarrier(one, other arrival, message string) {
	if b.Launch.SkipSync {
		return
	}
	f := &finding.Finding{
		Kind: finding.Sync, Message: message,
		Locations: b.place(other.frame, other.pc, other.thread, finding.RoleOther),
		Notes:     []string{"every thread of a block that has not exited must reach the same __syncthreads; move it out of the branch"},
	}
	c, block := b.causes(), one.thread/b.shape.Count()
	e := b.record(b.place(one.frame, one.pc, one.thread, finding.RoleAccess), Following(c.outOfStep[block], f))
	if c.outOfStep[block] == nil && !e.Suppressed {
		if c.outOfStep == nil {
			c.outOfStep = map[int]*finding.Finding{}
		}
		c.divergence, c.outOfStep[block] = f, f
		b.diverged = true
	}
}

// syncWarpgroups waits for the other warps of each active thread's warpgroup.
func (b Dispatch) syncWarpgroups() {
	var late lanes.Set
	for index := b.Active.Lo / WarpgroupWarps; index*WarpgroupWarps < b.Active.Hi; index++ {
		var here, all lanes.Set
		expected, id := 0, NamedBarriers+index
		for w := index * WarpgroupWarps; w < (index+1)*WarpgroupWarps; w++ {
			here.AddWord(w, b.Active.Words[w])
			all.AddWord(w, b.Live.Words[w])
			expected += lanes.Warp * int(bit(b.Live.Words[w] != 0))
		}
		switch here.Count {
		case 0:
		case all.Count:
			b.single = here
			b.announceSync(Sync{Kind: BarrierArrive, ID: id, Threads: &b.single, Counted: true})
			b.announceSync(Sync{Kind: BarrierRelease, ID: id, Threads: &b.single, Counted: true})
		default:
			bar := b.barrier(id)
			bar.pending.Union(&here)
			bar.expected = expected
			late.Union(&here)
		}
	}
	if late.Count > 0 {
		b.hold(&late, waiting)
	}
}
