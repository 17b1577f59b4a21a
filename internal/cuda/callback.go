package cuda

import (
	"slices"
	"time"
)

// A Callback calls a function of the host's. Later work of its stream waits for it to return.
type Callback struct {
	Func   func(fault error)
	Always bool // call it even when the context has faulted
	Tag    any  // for whoever submitted it
}

// callbackTurn is how long a callback may hold up other streams, in case it is waiting for one.
const callbackTurn = 50 * time.Millisecond

func (*Callback) check(c *Context, _ Call) error { //nolint:unparam // the signature is that of all work
	c.process.hasCallbacks.Store(true)
	return nil
}

// HasCallbacks reports whether the process has ever submitted a callback, or put one in a graph.
func (p *Process) HasCallbacks() bool { return p.hasCallbacks.Load() }

func (cb *Callback) run(o *op) error {
	s := o.ctx.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	o.ctx.process.callbacks++
	defer func() { o.ctx.process.callbacks-- }()
	returned := make(chan struct{})
	o.ctx.process.keepBack(o, returned)
	if o.ctx.process.watch != nil && s.queue.hasNew() { // its accesses are compared only with work that has run
		s.yield(o, func() {})
	}
	s.orderAfter(o) // a callback is a way to tell the host that the work before it is done
	o.ctx.process.watch.noteCallback(o)
	fault := o.ctx.fault
	go func() {
		defer close(returned)
		cb.Func(fault)
	}()
	slow := false
	s.unlocked(func() {
		select {
		case <-returned:
		case <-time.After(callbackTurn):
			slow = true
		}
	})
	if slow {
		s.yield(o, func() {
			select {
			case <-returned:
			case <-o.ctx.life.Done():
			}
		})
	}
	o.Clock = o.Clock.Join(s.queue.host) // the callback may have waited for anything that the host has seen finish
	return nil
}

// The host may hear from a callback in ways that cannot be seen. So once one has begun, the host counts as following the work before
// it, and the work that the host submits as following the callback. Where the host's accesses are checked, a callback is therefore
// kept back for as long as nothing needs it.

// A lateCallback is one that has been kept back.
type lateCallback struct {
	*op
	needed   chan struct{} // closed, and then nil, once it may begin
	returned <-chan struct{}
}

// keepBack returns when work is queued behind the callback o, when the host waits for any work or asks about it, or when the host has
// been out of CUDA's calls for so long that it may be waiting for the callback itself.
func (p *Process) keepBack(o *op, returned <-chan struct{}) {
	w := p.watch
	if w == nil || !p.SharesMemory() || p.waiting() > 0 || holdsUpWork(o) {
		return
	}
	needed := make(chan struct{})
	w.late = append(slices.DeleteFunc(w.late, func(l lateCallback) bool { return l.done }), lateCallback{o, needed, returned})
	w.noteCallback(o)
	p.sys.yield(o, func() { w.absence.Await(needed, o.ctx.life.Done()) })
}

// holdsUpWork reports whether anything that may touch memory, other than callbacks, is queued behind o.
func holdsUpWork(o *op) bool {
	const mostLookedAt = 64
	behind := []*op{o}
	for i := 0; i < len(behind); i++ {
		_, runs := behind[i].work.(runner)
		if _, calls := behind[i].work.(*Callback); runs && !calls || len(behind) > mostLookedAt {
			return true
		}
		behind = append(behind, behind[i].blocked...)
	}
	return false
}

// releaseCallbacks lets the callbacks that are kept back begin. w may be nil.
func (w *hostWatch) releaseCallbacks() {
	if w == nil {
		return
	}
	for i, l := range w.late {
		if l.needed != nil {
			close(l.needed)
			w.late[i].needed = nil
		}
	}
}

// finishLateCallbacks gives those a turn, before a wait orders the host after work that they may race with.
func (p *Process) finishLateCallbacks() {
	w := p.watch
	if w == nil || len(w.late) == 0 {
		return
	}
	w.releaseCallbacks()
	late := w.late
	w.late = nil
	p.sys.unlocked(func() {
		timeout := time.After(callbackTurn)
		for _, l := range late {
			select {
			case <-l.returned:
			case <-timeout:
				return
			}
		}
	})
}
