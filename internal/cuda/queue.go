package cuda

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/deadlock"
	"github.com/ptxemu/ptxemu/internal/cuda/operand"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// maxPending is how many operations of a context may be unfinished before submitting more waits.
const maxPending = 4096

// An op is submitted work.
type op struct {
	check.Operation
	ctx  *Context // nil for a note or a release
	work any      // a runner, a note, a release, or nil for an op that only marks a point

	by     *finding.Encounter // as in Call
	bounds *memory.Bounds     // nil unless the program has described a heap of its own

	launch     bool // its work is, or was, a *Launch
	overlapped *op  // the end of the kernels that the next launch after it may overlap, if any

	followsOnly func() check.Clock // if set, all that it follows, whatever it waits for

	operand *operand.Use // the one that a task is touching

	number    uint64 // how many ops its process had submitted before it
	order     uint64 // among ready ops, the lowest runs first
	blockers  int
	blocked   []*op
	resume    chan struct{} // set while the op waits for its turn to come again
	finished  chan struct{} // made by the first waiter
	underused bool          // it leaves cores idle, and is ready for its own process's launches to run beside it
	returning bool          // it has run in the background, and may have the turn back whatever else is there
	spinning  bool          // it has been proved to spin, so it runs beside nothing of its own process
	muted     bool          // submitted after Process.Mute
	done      bool
	doneAt    time.Time
	awayAtEnd time.Duration // see hostWatch.absence
	err       error
}

// call returns the call that submitted o.
func (o *op) call() Call { return Call{Name: o.Name, Trace: o.Trace, By: o.by} }

// A runner is work with an effect. run is called without the System's lock.
type runner interface{ run(o *op) error }

// A queue runs one op at a time. The running op is said to have the turn, and may yield it. See also background.go.
type queue struct {
	ready   []*op // by order
	busy    bool  // the turn is taken
	serial  uint64
	events  uint64 // ops of any process that have been submitted or have finished
	stalled map[*op]deadlock.Record

	background []*op // the launches that are running without the turn

	// host is the vector clock of what any host thread has waited for. Threads and processes synchronise with
	// each other unseen, so they share one.
	host   check.Clock
	chains check.Chains
}

// enqueue submits o to run after the given ops, of which any may be nil.
func (s *System) enqueue(o *op, after []*op) *op {
	q := &s.queue
	o.Clock = q.host
	o.follow(after)
	if o.ctx != nil {
		o.ctx.pending++
		o.number = o.ctx.process.stale.submitted
		o.ctx.process.stale.submitted++
		o.ctx.process.noteEvent()
	}
	q.serial++
	o.order = q.serial
	if o.blockers == 0 {
		q.push(o)
		s.dispatch()
	}
	return o
}

// follow makes an op that is not yet ready wait for others.
func (o *op) follow(after []*op) {
	for _, earlier := range after {
		switch {
		case earlier == nil:
		case earlier.done:
			o.Clock = o.Clock.Join(earlier.Clock)
		default:
			earlier.blocked = append(earlier.blocked, o)
			o.blockers++
		}
	}
}

func (q *queue) push(o *op) {
	i, _ := slices.BinarySearchFunc(q.ready, o, func(a, b *op) int { return cmp.Compare(a.order, b.order) })
	q.ready = slices.Insert(q.ready, i, o)
}

// hasNew reports whether an op that has yet to start is ready.
func (q *queue) hasNew() bool {
	return slices.ContainsFunc(q.ready, func(o *op) bool { return o.resume == nil })
}

// take gives the free turn to the first ready op that may have it. It returns that op if it has yet to start.
func (s *System) take() *op {
	q := &s.queue
	if q.busy {
		return nil
	}
	i := s.next()
	if i < 0 {
		return nil
	}
	o := q.ready[i]
	q.ready = slices.Delete(q.ready, i, i+1)
	q.busy = true
	if o.resume != nil {
		close(o.resume)
		return nil
	}
	watchOf(o).noteStart(o)
	return o
}

func (s *System) dispatch() {
	if o := s.take(); o != nil {
		go s.work(o)
	}
}

// work runs o and then other ops, until none is ready or the turn goes to one that has a goroutine already.
func (s *System) work(o *op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; o != nil; o = s.take() {
		s.takeTurn(o)
	}
}

// takeTurn runs an op that has been given the turn, and frees that.
func (s *System) takeTurn(o *op) {
	s.perform(o)
	s.finish(o)
	s.queue.busy = false
}

func (s *System) perform(o *op) {
	if o.ctx != nil {
		o.ctx.process.forgetStale(o)
	}
	switch work := o.work.(type) {
	case nil:
		if o.followsOnly != nil {
			o.Clock = o.followsOnly()
		}
	case note:
		work.perform()
	case release:
		work.perform()
	case runner:
		if cause := context.Cause(o.ctx.life); cause != nil {
			o.ctx.fail(cause)
		}
		if callback, ok := work.(*Callback); o.ctx.fault != nil && (!ok || !callback.Always) {
			o.ctx.skip(o.work)
			return
		}
		if s.options.Checks.Has(check.Race) || len(s.options.Observers) > 0 {
			if o.followsOnly != nil {
				o.Clock = o.followsOnly()
			}
			o.Stamp, o.Clock = s.queue.chains.Next(o.Clock)
			o.Awaited = s.awaited
		}
		s.mu.Unlock()
		s.Space.Pin()
		err := work.run(o)
		s.Space.Unpin()
		s.mu.Lock()
		o.err = err
	}
}

func (s *System) finish(o *op) {
	o.done = true
	o.doneAt = time.Now()
	delete(s.queue.stalled, o)
	watchOf(o).noteEnd(o)
	for _, later := range o.blocked {
		later.Clock = later.Clock.Join(o.Clock)
		later.blockers--
		if later.blockers == 0 {
			s.queue.push(later)
		}
	}
	o.work, o.blocked = nil, nil
	o.Early, o.followsOnly = nil, nil // or a chain of launches would keep all its ops alive
	if o.finished != nil {
		close(o.finished)
	}
	if c := o.ctx; c != nil {
		c.process.noteEvent()
		c.pending--
		c.process.stale.finished++
		if c.room != nil && c.pending <= maxPending/2 {
			s.finish(c.room)
			c.room = nil
		}
	}
}

// await blocks a host thread, without the lock, until o has finished.
func (p *Process) await(o *op) {
	if o == nil || o.done {
		return
	}
	if o.finished == nil {
		o.finished = make(chan struct{})
	}
	p.watch.releaseCallbacks()
	p.awaited = append(p.awaited, o)
	p.sys.unlocked(func() { <-o.finished })
	i := slices.Index(p.awaited, o)
	p.awaited = slices.Delete(p.awaited, i, i+1)
}

func (s *System) unlocked(f func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	f()
}

// orderAfter orders all that is submitted from now on after o, which the host has seen finish.
func (s *System) orderAfter(o *op) {
	if o != nil {
		s.queue.host = s.queue.host.Join(o.Clock)
	}
}

// awaited returns the host's vector clock. It takes the lock.
func (s *System) awaited() check.Clock {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.host
}

// yield gives up the running op's turn, calls f without the lock, and waits for the ops that are then
// ready to have had theirs.
func (s *System) yield(o *op, f func()) {
	q := &s.queue
	q.busy = false
	s.dispatch()
	s.unlocked(f)
	q.serial++
	o.order = q.serial
	o.resume = make(chan struct{})
	q.push(o)
	s.dispatch()
	s.unlocked(func() { <-o.resume })
}
