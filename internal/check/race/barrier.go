package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// acrossBarrier returns the part of some threads' clocks that a barrier passes on. By the formal model a fence and its flag
// must be in one thread, so that is only happens-before itself.
func (b *block) acrossBarrier(threads *lanes.Set) vclock.Thread {
	k := b.joinedClocks(threads)
	switch {
	case !k.Clocks.HasFenceState():
	case b.allowed(exempt.FenceAcrossBarrier):
		b.worker.applied[exempt.FenceAcrossBarrier]++
	default:
		k.Clocks = &vclock.Set{HappensBefore: k.Clocks.HappensBefore, Unfenced: k.Clocks.Unfenced, Unreleased: k.Clocks.Unreleased, ProxyFenced: k.Clocks.ProxyFenced}
	}
	return k
}

// barrierClock returns what happens before warp w by the block's last barrier and the warp's own.
func (b *block) barrierClock(w int) *vclock.Vector {
	c := vclock.Uniform(b.actor.key, vclock.BlockBits, b.lastBarrier)
	if b.waited {
		c = c.Join(b.launch.afterPrerequisites())
	}
	if b.lastWarpBarrier[w] > b.lastBarrier {
		c = c.Join(vclock.Uniform(b.actor.key|vclock.Key(w*lanes.Warp), vclock.WarpBits, b.lastWarpBarrier[w]))
	}
	return c
}

// release returns all that happens before any of some threads, with their own accesses.
func (b *block) release(threads *lanes.Set) vclock.Thread {
	c := b.clockOf(threads, func(int) vclock.Epoch { return b.now })
	for w := threads.Lo; w < threads.Hi; w++ {
		if threads.Words[w] != 0 && (w == threads.Lo || b.lastWarpBarrier[w] > b.lastBarrier) {
			c = c.Join(b.barrierClock(w))
		}
	}
	return b.acrossBarrier(threads).Acquiring(c)
}

// withExited returns the threads, and the exited lanes of every warp whose other lanes are all among them.
// A barrier waits for no lane that has exited, and so follows whatever that did.
func (b *block) withExited(threads *lanes.Set) *lanes.Set {
	all, everyone := *threads, lanes.First(b.Threads)
	for w := threads.Lo; w < threads.Hi; w++ {
		if word := threads.Words[w]; word != 0 && word == b.Live.Words[w] {
			all.AddWord(w, everyone.Words[w])
		}
	}
	return &all
}

// isWholeBlock reports whether the threads at a barrier stand for the whole block. Those that have exited count as arrived,
// except that a barrier with a thread count takes no notice of a warp whose lanes all have.
func (b *block) isWholeBlock(s *engine.Sync) bool {
	return s.Threads.Count == b.Live.Count && (!s.Counted || b.withExited(s.Threads).Count == b.Threads)
}

// arrive handles threads reaching one of the block's barriers.
func (b *block) arrive(s *engine.Sync) {
	if !b.isWholeBlock(s) {
		b.stopListing()
		b.usesArrays = true
		b.barriers[s.ID] = b.barriers[s.ID].Join(b.release(b.withExited(s.Threads)))
	}
}

// depart handles threads leaving one of the block's barriers.
func (b *block) depart(s *engine.Sync) {
	threads, arrived := s.Threads, b.barriers[s.ID]
	b.barriers[s.ID] = vclock.Thread{}
	if !b.isWholeBlock(s) {
		b.stopListing()
		b.acquire(threads, arrived)
		b.cluster.partialSync = true
		return
	}
	if b.perThread {
		joined := b.acrossBarrier(new(lanes.First(b.Threads)))
		if b.allowed(exempt.FenceAcrossBarrier) || !b.hasFenceState() {
			b.common = joined
			b.perThread = false
		} else {
			b.acquire(threads, joined)
		}
	}
	b.lastBarrier = b.now
	if len(b.undecided) > 0 && !b.Diverged() {
		b.launch.judging.Lock()
		b.attributeUndecided()
		b.launch.judging.Unlock()
	}
	for i := range b.own {
		b.own[i].sinceBarrier = b.own[i].to
	}
	// Only this block can reach its shared memory, so the floor rises as far as its asynchronous accesses are complete.
	if l := b.cluster.log; len(b.Cluster) == 1 {
		for l.floor < l.next() && l.record(l.floor).async.IsComplete(b.common.Clocks) {
			l.floor += 1 << shadowmem.ThreadBits
		}
		if l.floor == l.next() {
			b.own[vclock.InShared] = ownRange{}
		}
		b.startListing()
	}
}

// warpBarrier handles the lanes of some warps at __syncwarp. A lane that has exited counts as arrived if the mask names it.
func (b *block) warpBarrier(s *engine.Sync) {
	members := s.Members
	if members == 0 {
		if !b.allowed(exempt.MatrixSyncsWarp) {
			return
		}
		b.worker.applied[exempt.MatrixSyncsWarp]++
		members = engine.AllLanes
	}
	b.usesArrays = true
	var whole uint32 // a bit for each warp
	for w := s.Threads.Lo; w < s.Threads.Hi; w++ {
		here := s.Threads.Words[w]
		if here == 0 {
			continue
		}
		all := b.lanesOf(w)
		arrived := here | members&all&^b.Live.Words[w]
		if arrived == all {
			whole |= 1 << w
			continue
		}
		b.stopListing()
		waiting, counted := lanes.InWarp(w, here), lanes.InWarp(w, arrived)
		b.acquire(&waiting, b.release(&counted))
	}
	if b.listing && !b.listed.AddWarpBarrier(whole, uint64(b.now)) {
		b.stopListing()
	}
	for w := range lanes.Bits(whole) {
		b.lastWarpBarrier[w], b.anyWarpBarrier = b.now, b.now
		b.shareInWarp(w)
	}
}

// shareInWarp gives each lane of a warp what a barrier passes on from the others.
func (b *block) shareInWarp(w int) {
	if b.perThread && b.uneven>>w&1 != 0 {
		warp := lanes.InWarp(w, b.lanesOf(w))
		b.acquire(&warp, b.acrossBarrier(&warp))
		b.uneven &^= 1 << w
	}
}

// lanesOf returns the lanes that a warp of the block has.
func (b *block) lanesOf(w int) uint32 { return 1<<min(b.Threads-w*lanes.Warp, lanes.Warp) - 1 }

// arrival returns what threads that arrive at an mbarrier or the cluster's barrier pass on. A relaxed arrival passes on
// only what a fence of the given scope has released.
func (b *block) arrival(order lower.Order, scope lower.Scope, threads *lanes.Set) vclock.Thread {
	if order != lower.Relaxed {
		return b.release(threads)
	}
	b.noteStrongWrite(threads)
	b.worker.lastStrongWrite = b.now
	known := b.joinedClocks(threads).Clocks.Value()
	released := vclock.Thread{Clocks: (*vclock.Set)(nil).With(vclock.Set{HappensBefore: known.FenceRelease[scope], ProxyFenced: known.ProxyFenced}), Observed: b.now}
	b.tick()
	return released
}

// A phase is one round of the cluster's barrier, as the whole cluster or one block of it sees it.
type phase struct {
	number int
	party  int // a block's rank, or wholeScope
}

const wholeScope = -1

func (b *block) syncCluster(s *engine.Sync) {
	c := b.cluster
	if c.phases == nil {
		c.phases = map[phase]vclock.Thread{}
	}
	add := func(to phase, k vclock.Thread) { c.phases[to] = c.phases[to].Join(k) }
	switch s.Kind {
	case engine.ClusterPass:
		b.acquire(s.Threads, c.phases[phase{s.ID, wholeScope}].Join(c.phases[phase{s.ID, b.Rank}]))
		delete(c.phases, phase{s.ID - 2, wholeScope}) // every thread has passed that one
		delete(c.phases, phase{s.ID - 2, b.Rank})
	case engine.ClusterJoin:
		if s.ID != b.phase {
			b.phase = s.ID
			b.arrived = lanes.Set{}
		}
		b.arrived.Union(s.Threads)
		add(phase{s.ID, wholeScope}, b.arrival(s.Mode.Order, c.sharedScope(), s.Threads))
		if s.Mode.Order == lower.Relaxed { // a fence of block scope is enough for the block's own threads
			add(phase{s.ID, b.Rank}, b.arrival(s.Mode.Order, lower.BlockScope, s.Threads))
		}
	default: // an exit is an arrival at the thread's next phase
		for next, flip := range []uint32{^uint32(0), 0} {
			some := *s.Threads
			some.Keep(&b.arrived.Words, flip)
			if some.Count > 0 {
				add(phase{b.phase + next, wholeScope}, b.release(&some))
			}
		}
	}
}
