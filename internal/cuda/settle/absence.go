package settle

import (
	"sync/atomic"
	"time"
)

// How long the host may stay out of CUDA's calls before it is taken to be waiting for something by other means, and how often that
// is looked at. The patience is halved each time that it runs out, so a program that does wait so loses little.
const (
	absencePatience = 32 * time.Millisecond
	absenceTick     = time.Millisecond
)

// An Absence measures the time that the host's threads spend between calls. Unlike the wall clock, that stands still while
// ptxemu works. It is safe for concurrent use.
type Absence struct {
	total    atomic.Int64 // nanoseconds, as of the latest call's start
	calls    atomic.Int64 // that are under way
	halvings atomic.Uint64
}

// Called notes that a thread begins a call, some time after its last.
func (a *Absence) Called(after time.Duration) {
	a.total.Add(int64(after))
	a.calls.Add(1)
}

// Returned notes the end of a call.
func (a *Absence) Returned() { a.calls.Add(-1) }

// Total returns the sum of the times that Called was given.
func (a *Absence) Total() time.Duration { return time.Duration(a.total.Load()) }

// Await returns when either channel is closed, or when the host has used up the patience.
func (a *Absence) Await(needed, ended <-chan struct{}) {
	for left := max(absencePatience>>a.halvings.Load(), absenceTick); left > 0; {
		select {
		case <-needed:
			return
		case <-ended:
			return
		case <-time.After(absenceTick):
		}
		if a.calls.Load() == 0 {
			left -= absenceTick
		}
	}
	a.halvings.Add(1)
}
