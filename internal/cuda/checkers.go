package cuda

import (
	"errors"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race"
	"github.com/ptxemu/ptxemu/internal/check/tmemrace"
	"github.com/ptxemu/ptxemu/internal/check/uninit"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// checkers returns the observers that make the optional checks, and the one that announces what long launches find.
func (s *System) checkers() (observers []check.Observer) {
	checks := s.options.Checks
	if checks.Has(check.Race) {
		observers = append(observers, tmemrace.Checker{Strict: checks.Has(check.Strict)})
		races := race.New(checks.Has(check.Strict))
		races.Suppress = s.options.Engine.Suppress
		observers = append(observers, races)
	}
	if checks.Has(check.Init | check.Sync) {
		s.defined = uninit.New(s.Space, checks)
		s.log.CheckerLimits = s.defined.Unchecked
		observers = append(observers, s.defined)
	}
	if onFinding := s.options.OnFinding; onFinding != nil {
		observers = append(observers, s.log.Listen(onFinding, checks.Has(check.Race)))
	}
	return observers
}

// blameRefusal tells the init check that work was refused with err, so that what the work leaves unwritten is put
// down to that finding.
func (s *System) blameRefusal(w Work, err error) {
	var cause *finding.Finding
	if s.defined == nil || !errors.As(err, &cause) {
		return
	}
	switch w := w.(type) {
	case *Copy:
		s.defined.WriteLost(w.Dst.Addr, cause)
		if s.Space.Find(w.Dst.Addr) == nil || s.Space.Find(w.Dst.Addr).HostVisible() { // its ends may have been swapped
			s.defined.WriteLost(w.Src.Addr, cause)
		}
	case *Memset:
		s.defined.WriteLost(w.Dst.Addr, cause)
	case *Launch:
		s.defined.LaunchLost(w.Function.Kernel, w.Params, cause)
	}
}
