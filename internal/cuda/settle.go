package cuda

import (
	"os"
	"slices"
	"time"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/hostrace"
	"github.com/ptxemu/ptxemu/internal/check/race"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/settle"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Where the host's own accesses are checked, its threads are held back until the work that they have submitted has got as
// far as it can. What each operation touches is then known before the host touches anything, whatever the timing.

// A hostWatch is a process's state for checking the host's accesses.
type hostWatch struct {
	checker *hostrace.Checker
	races   *race.Checker

	underWay *settle.Tracker[*op]
	settled  uint64 // the count of events when the work last settled
	absence  settle.Absence
	late     []lateCallback
}

// observe gives a new process its observers.
func (p *Process) observe() {
	p.observers = p.sys.observers
	for _, observer := range p.sys.observers {
		if races, ok := observer.(*race.Checker); ok && p.hooks.SeesAccesses {
			p.watch = &hostWatch{checker: hostrace.New(uint64(os.Getpagesize())), races: races, underWay: settle.NewTracker[*op]()}
			p.observers = append(slices.Clip(p.observers), p.watch.checker)
		}
	}
}

// HostRaces returns the checker of the host's own accesses, brought up to date with the host's waits.
// It is nil unless Hooks.SeesAccesses is set and the race check is on.
func (p *Process) HostRaces() *hostrace.Checker {
	if p.watch == nil {
		return nil
	}
	p.watch.checker.Waited(p.watch.races.WithFlags(p.sys.awaited()))
	return p.watch.checker
}

// SharesMemory reports whether the process has managed, pinned or registered memory.
func (p *Process) SharesMemory() bool { return p.allocs.HostVisible.Load() > 0 }

// OrderAfter orders all that is submitted from now on after some operations, which the host has seen finish by polling memory.
func (p *Process) OrderAfter(clock check.Clock) {
	defer p.lock()()
	p.sys.queue.host = p.sys.queue.host.Join(clock)
}

// BlameHostRace is Blame for a finding of HostRaces.
func (p *Process) BlameHostRace(call Call, f *finding.Finding) {
	p.Blame(call, f)
	if defined := p.sys.defined; defined != nil && f.Access.Operation == "write" { // which came too late
		defined.WriteLost(f.Memory.Address, f)
	}
}

// Settle waits until all of the process's work has finished or is polling, if any was submitted since it last did. It orders nothing.
func (p *Process) Settle() {
	defer p.lock()()
	if p.SharesMemory() && p.watch.settled != p.progress.Events {
		p.settle(true)
	}
}

// SettleAfterSignal is Settle for a host that has written a word which work is polling. It waits for no callback.
func (p *Process) SettleAfterSignal() {
	defer p.lock()()
	p.settle(false)
}

func (p *Process) settle(awaitCallbacks bool) {
	w, q := p.watch, &p.sys.queue
	if slices.ContainsFunc(w.late, func(l lateCallback) bool { return holdsUpWork(l.op) }) {
		w.releaseCallbacks()
	}
	w.underWay.Wait(q.serial, settle.Queue[*op]{
		Awaits: func(callback *op) bool { return awaitCallbacks && holdsUpWork(callback) },
		Ready: func(last uint64) bool {
			return slices.ContainsFunc(q.ready, func(o *op) bool { return o.resume == nil && o.order <= last && watchOf(o) == w })
		},
		Yield: p.sys.unlocked,
	})
	w.settled = p.progress.Events
	if slices.ContainsFunc(p.contexts, func(c *Context) bool { return c.pending > 0 }) {
		w.checker.AssumeSignalsSeen() // it will go on while the host does
	}
}

// NoteCall notes that a thread begins a call, and how long it has spent since its last. HostRaces must not be nil.
func (p *Process) NoteCall(away time.Duration) {
	p.watch.absence.Called(min(away, queryTooSoon)) // a first call comes after any time at all
}

// NoteReturn notes the end of such a call.
func (p *Process) NoteReturn() { p.watch.absence.Returned() }

// queryTooSoon is how long the host may spend between calls after an operation's end, and still be told that it is running.
const queryTooSoon = 10 * time.Millisecond

// query is poll for a stream or an event. Work that has settled would always be found finished, which would hide a program that
// ignores the answer. So the first query that comes straight after it fails, as on a GPU.
func (c *Context) query(o *op) error {
	w := c.process.watch
	if w != nil && o != nil && o.done && c.fault == nil && w.absence.Total()-o.awayAtEnd < queryTooSoon && w.checker.FirstQuery(o.Clock) {
		return errcode.NotReady
	}
	return c.poll(o)
}

// watchOf returns the watch of o's process, or nil.
func watchOf(o *op) *hostWatch {
	if o.ctx == nil {
		return nil
	}
	return o.ctx.process.watch
}

// The methods below do nothing to a nil watch.

func (w *hostWatch) noteStart(o *op) {
	if w != nil {
		w.underWay.Started(o, o.order)
	}
}

func (w *hostWatch) noteStall(o *op, proved bool) {
	if w != nil {
		w.underWay.Stalled(o, o.order, proved || w.checker.Polled(&o.Operation))
	}
}

// notePoll notes that a stream is waiting for a value in some bytes.
func (w *hostWatch) notePoll(o *op, word check.Span, size uint64) {
	if w != nil {
		w.checker.Touching(&o.Operation, check.Touch{Action: check.Await, Src: word, Size: size})
	}
}

func (w *hostWatch) forget(r *memory.Region) {
	if w != nil {
		w.checker.Forget(r)
	}
}

func (w *hostWatch) noteCallback(o *op) {
	if w != nil {
		w.underWay.CalledBack(o, o.order)
	}
}

func (w *hostWatch) noteEnd(o *op) {
	if w != nil {
		o.awayAtEnd = w.absence.Total()
		w.underWay.Ended(o, o.ctx.sys.queue.serial)
	}
}
