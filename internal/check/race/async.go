package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/inflight"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
)

// uncommitted returns what stands for thread t's tcgen05 operations: an mbarrier whose phase ends at each of its commits.
func (b *block) uncommitted(t int) *inflight.Mbarrier {
	if b.commits[t] == nil {
		if b.commits == nil {
			b.commits = map[int]*inflight.Mbarrier{}
		}
		b.commits[t] = &inflight.Mbarrier{Key: b.worker.newKeys(1), Began: b.worker.tick()}
	}
	return b.commits[t]
}

// commit handles tcgen05.commit, which makes an mbarrier track all of its threads' earlier operations.
func (b *block) commit(s *engine.Sync) {
	m := b.mbarrier(s.ID)
	for t := range s.Threads.All() {
		operations := b.uncommitted(t)
		operations.Began = b.now
		m.Arrived = m.Arrived.Acquiring(vclock.Uniform(operations.Key, vclock.BlockBits, b.now))
	}
}

// trackerOf returns the mbarrier with whose current phase a's accesses complete, or nil.
func (b *block) trackerOf(a *engine.Access) *inflight.Mbarrier {
	switch a.Completion {
	case engine.OnMbarrier:
		return b.mbarrier(a.Mbarrier)
	case engine.OnCommit:
		return b.uncommitted(a.Threads.Lowest())
	}
	return nil
}

func (b *block) queue(mechanism engine.CompletionMechanism) *inflight.GroupQueue {
	if b.queues[mechanism] == nil {
		if b.queues == nil {
			b.queues = map[engine.CompletionMechanism]*inflight.GroupQueue{}
		}
		b.queues[mechanism] = inflight.NewGroupQueue(b.Threads)
	}
	return b.queues[mechanism]
}

// newAsyncOp returns an inflight.Op for a's accesses, or nil if they complete with their instruction.
func (b *block) newAsyncOp(a *engine.Access) *inflight.Op {
	switch a.Completion {
	case engine.OnMbarrier, engine.OnCommit:
		return b.trackerOf(a).Start()
	case engine.InGroup, engine.InBulkGroup, engine.InWarpgroup:
		return b.queue(a.Completion).Start(a)
	}
	return nil
}

// completesLike reports whether a's accesses complete as op's earlier ones do.
func (b *block) completesLike(op *inflight.Op, a *engine.Access) bool {
	m := b.trackerOf(a)
	return m == nil || op.IsInPhaseOf(m)
}

func (b *block) issue(op *inflight.Op, a *engine.Access) {
	if a.Completion == engine.OnMbarrier || a.Completion == engine.OnCommit {
		op.IssueOnMbarrier(a.Threads)
		return
	}
	if op.Sources != nil {
		b.lastCopy = op
	}
	b.queue(a.Completion).Issue(op, a.Threads)
}

// Transfer notes where cp.async copies from, since copies from one place store the same value.
func (o *observer) Transfer(_ *engine.Block, to, from *engine.Access) {
	if to.Completion != engine.InGroup || from == nil || from.Region == nil || o.b.lastCopy == nil {
		return
	}
	o.b.worker.enter()
	defer o.b.worker.leave()
	for t := range to.Threads.All() {
		o.b.lastCopy.Sources[t] = from.Region.Base - from.Region.Offset + from.Base + uint64(from.Offsets[t])
	}
}

func (b *block) syncCopies(s *engine.Sync) {
	switch {
	case s.Completion == engine.OnCommit:
		b.commit(s)
	case s.Kind == engine.Commit:
		b.queue(s.Completion).Commit(s.Threads)
	case s.Kind == engine.Track:
		b.queue(engine.InGroup).Track(s.Threads, b.mbarrier(s.ID))
		b.tick()
	default:
		b.queue(s.Completion).Wait(s, b.now)
		b.tick()
	}
}
