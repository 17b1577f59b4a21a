package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/inflight"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

func (b *block) mbarrier(id int) *inflight.Mbarrier {
	c := b.cluster
	if c.mbarriers[id] == nil {
		if c.mbarriers == nil {
			c.mbarriers = map[int]*inflight.Mbarrier{}
		}
		c.mbarriers[id] = &inflight.Mbarrier{Key: b.worker.newKeys(1), Began: b.worker.tick()}
	}
	return c.mbarriers[id]
}

func (b *block) syncMbarrier(s *engine.Sync) {
	b.cluster.partialSync = true
	switch m := b.mbarrier(s.ID); s.Kind {
	case engine.MbarrierInit:
		delete(b.cluster.mbarriers, s.ID)
	case engine.MbarrierJoin:
		switch {
		case s.ID>>lower.RankShift != b.Rank:
			b.arriveRemotely(m, s)
		case s.Mode.Order == lower.Relaxed:
			m.Arrived = m.Arrived.Join(b.arrival(s.Mode.Order, lower.BlockScope, s.Threads))
		default:
			b.worker.gather(b, m, s.Threads)
		}
	case engine.MbarrierPhase:
		m.Passed = m.Arrived.Acquiring(vclock.Uniform(m.Key, vclock.BlockBits, b.now))
		m.PassedInCluster, m.Began = m.ArrivedInCluster, b.now
	default:
		b.pass(s, m.Passed, lower.BlockScope)
		switch {
		case m.PassedInCluster == vclock.Thread{}:
		case s.Mode.Scope >= lower.ClusterScope:
			b.pass(s, m.PassedInCluster, lower.ClusterScope)
		case b.allowed(exempt.MbarrierOfBlockScope):
			b.worker.applied[exempt.MbarrierOfBlockScope]++
			b.pass(s, m.PassedInCluster, lower.BlockScope)
		}
	}
}

// pass gives the threads that have waited for an mbarrier what arrivals have released to a scope.
func (b *block) pass(s *engine.Sync, released vclock.Thread, scope lower.Scope) {
	if s.Mode.Order == lower.Relaxed {
		if b.allowed(exempt.MbarrierOfBlockScope) {
			scope = lower.BlockScope
		}
		released = released.AwaitingFence(scope)
	}
	b.acquire(s.Threads, released)
}

// arriveRemotely handles an arrival at another block's mbarrier. One of block scope, the default, releases nothing to that block.
func (b *block) arriveRemotely(m *inflight.Mbarrier, s *engine.Sync) {
	if s.Mode.Order == lower.Release && s.Mode.Scope >= lower.ClusterScope {
		m.ArrivedInCluster = m.ArrivedInCluster.Join(b.release(s.Threads))
		return
	}
	lenient := b.allowed(exempt.MbarrierOfBlockScope)
	if lenient || s.Mode.Scope >= lower.ClusterScope {
		m.ArrivedInCluster = m.ArrivedInCluster.Join(b.arrival(lower.Relaxed, lower.ClusterScope, s.Threads))
	}
	if lenient {
		b.worker.applied[exempt.MbarrierOfBlockScope]++
		near := b.arrival(s.Mode.Order, lower.BlockScope, s.Threads)
		clocks := near.Clocks.Value()
		near.Clocks = &vclock.Set{Unreleased: clocks.Known(), ProxyFenced: clocks.ProxyFenced}
		m.Arrived = m.Arrived.Join(near)
	}
}

// needsNoRelease reports whether an arrival of block scope has passed an earlier access on to thread t, and that is enough:
// all is but an ordinary write by another block of the cluster that has left its multiprocessor.
func (p *probe) needsNoRelease(earlier access, t int) bool {
	if p.block == nil {
		return false
	}
	c := p.block.clocksOf(t).Clocks
	if c == nil || c.Unreleased == nil || !p.covers(c.Unreleased, earlier) {
		return false
	}
	return p.distanceTo(earlier, t) != vclock.SameCluster || !earlier.site.Class.Writes() || earlier.site.Mechanism != engine.Direct ||
		p.log.shared() && p.shadow == p.block.cluster.blocks[earlier.actor.rank].shared
}

// arrivals are threads that one instruction has brought to an mbarrier. The engine may announce them one by one, but their
// clocks are joined all at once, which takes a node for each warp and not for each thread.
type arrivals struct {
	block   *block // nil if there are none
	inst    *lower.Inst
	at      *inflight.Mbarrier
	threads lanes.Set
}

func (w *worker) gather(b *block, m *inflight.Mbarrier, threads *lanes.Set) {
	if w.arrivals.block == nil || w.arrivals.at != m {
		w.joinArrivals()
		w.arrivals = arrivals{block: b, inst: b.Inst(), at: m}
	}
	w.arrivals.threads.Union(threads)
}

// joinArrivals is called before any event but another arrival by the same instruction.
func (w *worker) joinArrivals() {
	if a := &w.arrivals; a.block != nil {
		a.at.Arrived = a.at.Arrived.Join(a.block.release(&a.threads))
		a.block = nil
	}
}

// isArriving reports whether a block is at the instruction whose arrivals are being gathered.
func (w *worker) isArriving(b *block) bool {
	return w.arrivals.block == b && w.arrivals.inst == b.Inst()
}
