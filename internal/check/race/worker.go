package race

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/interval"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/shapes"
	"github.com/ptxemu/ptxemu/internal/check/race/spin"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// A launch's blocks run on several goroutines, which share the shadows of global memory. Each checks an access there
// concurrently with the others, locking one page at a time. Whatever is unusual, such as a candidate race, is refused on that
// path, and is done again with the other workers held off.

// A worker is the check's state for one goroutine. It serves one launch after another.
type worker struct {
	*Checker
	launch *launch
	*slots // of the launch's kernel

	now, lastStrongWrite vclock.Epoch
	applied              [exempt.Count]uint64
	records              uint32 // made so far
	reserved             reservation
	nextKey, keysEnd     vclock.Key
	starting             *cluster
	actors               []*actor // ready to be used again

	probe, replayer probe
	compressor      shadowmem.Compressor
	shapes          shapes.Cache
	arrivals        arrivals
	lastJoin        struct{ before, with, after *vclock.Set } // see joinClocks
	pendingWrites   []pendingWrite
	polled          struct { // see notePoll
		block   *block
		threads lanes.Set
	}
	needed struct { // see withoutSpares
		access  engine.Access
		threads lanes.Set
	}

	events, exclusions int
	exclusive          bool
	pass               spin.Pass // for its team's gate

	prover interval.Prover
	room   interval.Room
}

// takeWorker returns an idle worker, the same one as last time if it can.
func (c *Checker) takeWorker() *worker {
	if n := len(c.idle); n > 0 {
		w := c.idle[n-1]
		c.idle = c.idle[:n-1]
		w.now = c.now
		return w
	}
	w := &worker{Checker: c, now: c.now}
	w.probe.worker, w.replayer.worker = w, w
	return w
}

// returnWorker takes back a worker whose operation is over.
func (c *Checker) returnWorker(w *worker) {
	c.now = max(c.now, w.now)
	for id, count := range w.applied {
		c.exempted[id] += count
	}
	w.applied = [exempt.Count]uint64{}
	w.launch, w.slots, w.starting, w.polled.block = nil, nil, nil, nil
	w.arrivals = arrivals{}
	w.reserved = reservation{}
	w.nextKey, w.keysEnd = 0, 0
	w.events, w.exclusions = 0, 0
	w.probe.forget()
	w.replayer.forget()
	c.idle = append(c.idle, w)
}

func (w *worker) tick() vclock.Epoch {
	w.now++
	return w.now
}

// newKeys returns the first of the keys of n blocks in a row.
func (w *worker) newKeys(n int) vclock.Key {
	const batch = 64 << vclock.BlockBits
	if w.nextKey+vclock.Key(n)<<vclock.BlockBits > w.keysEnd {
		w.keysEnd = vclock.Key(w.keys.Add(batch)) + 1<<vclock.BlockBits
		w.nextKey = w.keysEnd - batch
	}
	first := w.nextKey
	w.nextKey += vclock.Key(n) << vclock.BlockBits
	return first
}

// A team is the workers of one launch.
type team struct {
	workers  atomic.Pointer[[]*worker] // by number; one that has yet to run a block is nil
	parallel bool                      // there may be more than one
	began    time.Time
	finished int // clusters, until it is parallel

	dismissed atomic.Bool // all but the first are to take no more blocks
	gate      spin.Gate   // to what they share
}

// A kernel's first launch stays on one core for so long and for so many clusters. Most races show by then, and are then
// reported just as they are on one core.
const (
	soloTime     = 2 * time.Millisecond
	soloClusters = 2
)

// Serial implements [engine.Observer]. Where blocks hand data over, what happens before what depends on their order.
func (l *launch) Serial() bool {
	return l.facts.releasesToDevice || l.op.Kernel.CallsRuntime || l.facts.raced.Load()
}

// AllowsHelpers implements [engine.Observer].
func (l *launch) AllowsHelpers() bool {
	if l.dismissed.Load() || l.facts.raced.Load() {
		return false
	}
	if !l.parallel && (l.facts.ran || l.finished >= soloClusters && time.Since(l.began) > soloTime) {
		l.parallel = true
	}
	return l.parallel
}

// workerOf returns the worker that runs b.
func (l *launch) workerOf(b *engine.Block) *worker {
	n := b.Worker()
	if all := *l.workers.Load(); n < len(all) && all[n] != nil {
		return all[n]
	}
	return l.addWorker(n)
}

func (l *launch) addWorker(n int) (w *worker) {
	l.gate.Add(func() *spin.Pass {
		w = l.takeWorker()
		w.launch, w.slots = l, l.slotsOf(n)
		all := slices.Clone(*l.workers.Load())
		all = append(all, make([]*worker, max(n+1-len(all), 0))...)
		all[n] = w
		l.workers.Store(&all)
		return &w.pass
	})
	return w
}

// enter begins work on what workers share, beside the others.
func (w *worker) enter() {
	if w.launch.parallel {
		w.launch.gate.Enter(&w.pass)
	}
}

// A launch goes back to one core if a worker holds the others off for more than a share of its events.
const freeExclusions, eventsPerExclusion = 256, 16

// exclude holds the other workers off until a worker that has entered leaves. They may have run in the meantime.
func (w *worker) exclude() {
	t := &w.launch.team
	if !t.parallel || w.exclusive {
		return
	}
	w.pass.Leave()
	t.gate.Close()
	w.exclusive = true
	w.exclusions++
	if w.exclusions > freeExclusions+w.events/eventsPerExclusion {
		t.dismissed.Store(true)
	}
}

// leave ends what enter began.
func (w *worker) leave() {
	switch {
	case w.exclusive:
		w.exclusive = false
		w.launch.gate.Open()
	case w.launch.parallel:
		w.pass.Leave()
	}
}

// isBeside reports whether other workers may be at work on what they share.
func (w *worker) isBeside() bool { return w.launch != nil && w.launch.parallel && !w.exclusive }

// whileClosed wraps a function in which a stalled launch lets other operations run.
func (l *launch) whileClosed(stall func() bool) func() bool {
	if stall == nil {
		return nil
	}
	return func() bool {
		if !l.parallel {
			return stall()
		}
		l.gate.Close()
		defer l.gate.Open()
		more := stall()
		// A worker may have been between checking a poll and making it, and so see a flag that the check did not.
		l.timeline.OrderAfter(l.op, l.timeline.Started)
		return more
	}
}
