package sites

import (
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// Older code makes its flags with volatile, but volatile also marks data, and makes no update atomic. So a volatile load is
// strong only as a signal: one whose value its thread tests. Data is tested too, and this file sorts the cases.

// A Signal is how a strong read's value is tested.
type Signal uint8

// The signals.
const (
	Other   Signal = iota
	Awaited        // its thread waits for a value, or draws a ticket, so what comes next may rely on a hand-over
	Tested         // it is volatile, and not waited on, so it is data if it has been handed over
	Ranked         // likewise, and its value is kept and only ranked, as in a search for the greatest
)

// MayBeData reports whether the site is a volatile load that may be of data, though it is tested.
func (s *Site) MayBeData() bool { return s.Signal >= Tested }

// signalOf sorts a site of strong accesses.
func (t *Table) signalOf(s *Site) Signal {
	if !s.Polls || !t.kernel.UsesVolatile || !t.allowed.Has(exempt.VolatileAsRelaxed) {
		return Other
	}
	role, source := t.roleOf(s), s.Inst.Source
	switch {
	case !role.Signal || s.Mechanism != engine.Direct:
	case s.Mode.Kind == lower.Atomic:
		if !role.Uses && (role.Spins || !role.Orders && ptxflow.HasMod(source, "add", "inc", "dec")) {
			return Awaited
		}
	case role.Spins:
		return Awaited
	case s.Mode.Order != lower.Volatile || role.Swaps:
	case role.Ranks && role.Uses:
		return Ranked
	default:
		return Tested
	}
	return Other
}

// IsSignal reports whether the site is a load or an atomic whose thread tests the value, other than to update or rank it.
func (t *Table) IsSignal(s *Site) bool {
	return s.Function != nil && s.Mode.Kind != lower.Write && s.Signal != Ranked && t.roleOf(s).Signal
}

func (t *Table) roleOf(s *Site) *ptxflow.Role {
	if s.role == nil {
		var places []ptxflow.Place
		for at := s; at != nil; at = at.Caller {
			places = append(places, ptxflow.Place{Func: at.Function.Source, Body: at.Function.Body, Inst: at.Inst.Source})
		}
		s.role = new(t.flows.RoleOf(places[0], places[1:]))
	}
	return s.role
}
