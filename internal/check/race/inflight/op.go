// Package inflight tells the race check when asynchronous accesses are complete: at a wait for their group, or at the end
// of an mbarrier's phase.
package inflight

import (
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// An Op is the asynchronous accesses of one block at one instruction. They follow what their threads did before, but nothing follows them
// until it has waited for them.
type Op struct {
	threads     lanes.Set
	completions []completion

	// In a group: the threads that have yet to wait for it or to give it to an mbarrier, and its number in each.
	unwaited, untracked lanes.Set
	groups              []uint32

	Sources []uint64 // of the writes of cp.async: the address that each thread copies, or zero for a fill
}

// A completion says that some threads' accesses are complete for whoever is ordered after an epoch: of those
// threads themselves, or of an mbarrier.
type completion struct {
	threads lanes.Words
	on      *Mbarrier
	at      vclock.Epoch
}

// An Mbarrier gathers what is ordered before its current phase's end.
type Mbarrier struct {
	Key     vclock.Key
	Arrived vclock.Thread // from every arrival so far
	Passed  vclock.Thread // what a wait acquires: the same, as of the last complete phase
	Began   vclock.Epoch  // the current phase

	// The same, for arrivals from other blocks that only a wait of cluster scope acquires.
	ArrivedInCluster, PassedInCluster vclock.Thread
}

// Start returns an operation that completes with the mbarrier's current phase.
func (m *Mbarrier) Start() *Op {
	return &Op{completions: []completion{{on: m, at: m.Began}}}
}

// IsInPhaseOf reports whether op, which some mbarrier started, completes with m's current phase.
func (op *Op) IsInPhaseOf(m *Mbarrier) bool {
	return op.completions[0].on == m && op.completions[0].at == m.Began
}

// IssueOnMbarrier adds threads to an operation that an mbarrier started.
func (op *Op) IssueOnMbarrier(threads *lanes.Set) {
	op.threads.Union(threads)
	op.completions[0].threads = op.threads.Words
}

// due returns the threads whose part of op a wait_group waits for.
func (op *Op) due(s *engine.Sync, committed []uint32) *lanes.Set {
	var due lanes.Set
	waiting := op.unwaited
	waiting.Keep(&s.Threads.Words, 0)
	for t := range waiting.All() {
		if int(committed[t]-op.groups[t]) > s.ID {
			due.Add(t)
		}
	}
	return &due
}

// addCompletion adds a completion for those of threads that are pending, which they then no longer are.
func (op *Op) addCompletion(pending, threads *lanes.Set, on *Mbarrier, at vclock.Epoch) {
	some := *pending
	some.Keep(&threads.Words, 0)
	if some.Count == 0 {
		return
	}
	pending.Remove(&some)
	if n := len(op.completions); n > 0 && op.completions[n-1].on == on && op.completions[n-1].at == at {
		for w := some.Lo; w < some.Hi; w++ {
			op.completions[n-1].threads[w] |= some.Words[w]
		}
		return
	}
	op.completions = append(op.completions, completion{some.Words, on, at})
}

// CompletedFor reports whether known holds of one of the completions of the access by thread t of a block.
func (op *Op) CompletedFor(t int, block vclock.Key, known func(vclock.Key, vclock.Epoch) bool) bool {
	for i := range op.completions {
		l, k := &op.completions[i], block|vclock.Key(t)
		if l.on != nil {
			k = l.on.Key
		}
		if l.threads.Has(t) && known(k, l.at) {
			return true
		}
	}
	return false
}

// IsComplete reports whether op, which may be nil, is ordered before a whole block that has just left a barrier with the given clocks.
func (op *Op) IsComplete(common *vclock.Set) bool {
	if op == nil {
		return true
	}
	rest := op.threads
	for i := range op.completions {
		if l := &op.completions[i]; l.on == nil || l.at < common.Value().HappensBefore.Until(l.on.Key, 0) {
			rest.Keep(&l.threads, ^uint32(0))
		}
	}
	return rest.Count == 0
}
