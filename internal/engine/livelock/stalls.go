package livelock

import "sync"

// A Stalls is how the workers agree that nothing can progress: each has seen its own blocks repeat themselves,
// with no change anywhere since it began to look.
type Stalls struct {
	sync.Mutex
	Workers, Stuck int
	Waiting        int // workers that have had a round in which no block finished, and finished none since
	Epoch          int // advances whenever anything may have changed
	Quiet          int // workers that have seen a whole window repeat in this epoch
	Final          int // and have seen another repeat while the clock leapt
}

// Join counts a new worker.
func (s *Stalls) Join() {
	s.Lock()
	defer s.Unlock()
	s.Workers++
	s.Disturb()
}

// Leave counts a worker out, which may have been counted as stuck.
func (s *Stalls) Leave(stuck bool) {
	s.Lock()
	defer s.Unlock()
	s.Workers--
	if stuck {
		s.Stuck--
	}
	s.Disturb()
}

// Disturb starts a new epoch, in which every worker must see its blocks repeat again.
func (s *Stalls) Disturb() {
	s.Epoch++
	s.Quiet, s.Final = 0, 0
}
