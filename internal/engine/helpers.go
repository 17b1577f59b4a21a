package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Putting a thread to sleep and waking it takes as long as a tenth of a typical launch. So a helper stays awake for a
// moment in case another launch follows, and a launch stays awake for helpers that are about to finish.
const lingering = 200 * time.Microsecond

// offers holds work for lingering helpers, of which there are as many as the count says.
var (
	offers    = make(chan func(), 1<<10)
	lingerers atomic.Int32
)

// helpers is the other workers of one launch.
type helpers struct {
	running atomic.Int32
	group   sync.WaitGroup
}

func (h *helpers) start(work func()) {
	h.running.Add(1)
	h.group.Add(1)
	task := func() {
		defer h.group.Done()
		defer h.running.Add(-1)
		work()
	}
	if reserve() {
		offers <- task
	} else {
		go help(task)
	}
}

// reserve takes one from the count of lingering helpers, if there is one.
func reserve() bool {
	for n := lingerers.Load(); n > 0; n = lingerers.Load() {
		if lingerers.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

func help(task func()) {
	for {
		task()
		lingerers.Add(1)
		if !linger(func() bool { return len(offers) > 0 }) && reserve() {
			return
		}
		// Either an offer was seen, or every lingering helper has been promised one.
		for task = nil; task == nil; runtime.Gosched() {
			select {
			case task = <-offers:
			default:
				if reserve() { // another helper took it
					return
				}
			}
		}
	}
}

func (h *helpers) wait() {
	if h.running.Load() > 0 {
		linger(func() bool { return h.running.Load() == 0 })
	}
	h.group.Wait()
}

// linger waits a moment for done, without sleeping, and reports whether it came.
func linger(done func() bool) bool {
	for began := time.Now(); !done(); runtime.Gosched() {
		if time.Since(began) > lingering {
			return false
		}
	}
	return true
}
