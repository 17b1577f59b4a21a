// Package sites works out, once for each instruction, how the race check is to treat its accesses.
package sites

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/interval"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Site is one way in which an instruction, reached by one chain of calls, or the host accesses memory.
type Site struct {
	Key
	Function *lower.Function // nil for the host

	Class       Class
	Scope       lower.Scope // DeviceScope at most
	Proxy       Proxy
	Polls       bool       // it is a strong read whose value is used
	Adds        bool       // it is an atomic that changes nothing if its operand is zero
	Compares    bool       // it is a compare-and-swap
	Swaps       bool       // it is that, or an exchange
	Size        uint64     // of each thread's access; zero for the host
	Unordered   bool       // it is volatile or an atomic that names no order, and flag-without-acquire applies
	Uncached    bool       // it bypasses the multiprocessor's cache
	HostFlag    bool       // it is the host's write of one word, for which a kernel may poll
	leadsToSwap *bool      // it leads to a compare-and-swap; nil until that is asked
	updates     *bool      // it is part of an update such as *p += x; likewise
	StrongBy    exempt.ID  // the exemption that makes its accesses strong, or else exempt.Count
	Spare       *lanes.Set // the threads that drop what they read here; nil if none do
	Signal      Signal
	Verb        string
	role        *ptxflow.Role // nil until needed

	Aligned      bool // each of its accesses is to a power of two of bytes, at a multiple of that
	Synchronises bool // its accesses may release or acquire
	Traits       TraitSet
	ListedAs     interval.Kind
}

// A Key tells sites apart.
type Key struct {
	Inst      *lower.Inst
	Caller    *Site
	Mode      lower.Mode
	Mechanism engine.CompletionMechanism
}

// IsStore reports whether the site's accesses only write a value, unlike an atomic or a free.
func (s *Site) IsStore() bool { return s.Class.Writes() && s.Mode.Kind == lower.Write }

// IsVolatileStore reports whether the site's writes are strong only where they signal.
func (s *Site) IsVolatileStore() bool {
	return s.Class == StrongWrite && s.Mode.Order == lower.Volatile
}

// StoresData reports whether the site is a plain write or a volatile store.
func (s *Site) StoresData() bool { return s.Class == PlainWrite || s.IsVolatileStore() }

// IsUpdate reports whether the site is the load or the store of an update, such as *p += x.
func (s *Site) IsUpdate() bool {
	if s.updates == nil {
		s.updates = new(s.Function != nil && ptxflow.UpdateOf(s.Function.Body, s.Inst.Source) >= 0)
	}
	return *s.updates
}

// IsPeek reports whether the site is a plain load on whose value its thread branches to a compare-and-swap.
func (s *Site) IsPeek() bool {
	if s.Class != PlainRead || s.Function == nil || s.Inst.Op != lower.OpLoad {
		return false
	}
	if s.leadsToSwap == nil {
		s.leadsToSwap = new(ptxflow.BranchesToSwap(s.Function.Body, s.Inst.Source))
	}
	return *s.leadsToSwap
}

// RacesWithAllThat reports whether every strong access that can race with another site's of the class can race with this one's too.
func (s *Site) RacesWithAllThat(other *Site) bool {
	return !s.Class.Strong() || other.Mode.Scope >= s.Mode.Scope && (s.IsVolatileStore() || !other.IsVolatileStore())
}

// Locate returns the site's source position, where that was inlined, and its callers.
func (s *Site) Locate(role finding.Role) (locations []finding.Location) {
	for ; s != nil; s, role = s.Caller, finding.RoleCaller {
		locations = append(locations, s.Function.Locate(s.Inst, role)...)
	}
	return locations
}

// Lines returns the site's line and those of its callers, the outermost first, so that they sort as the source does.
// PTX without line information is its own source, and there each instruction counts as a line.
func (s *Site) Lines() []int {
	if s == nil {
		return nil
	}
	lines := s.Caller.Lines()
	if s.Inst.Source.Loc == nil {
		return append(lines, ptxflow.IndexOf(s.Function.Body, s.Inst.Source))
	}
	for _, at := range slices.Backward(s.Function.Locate(s.Inst, finding.RoleAccess)) {
		lines = append(lines, at.Line)
	}
	return lines
}

// Path returns the calls that lead to the site, the outermost first, and then the site.
func (s *Site) Path() []*Site {
	if s == nil {
		return nil
	}
	return append(s.Caller.Path(), s)
}

// HasBarrierBetween reports whether a block barrier lies between two sites, in the order of the instructions.
func HasBarrierBetween(one, other *Site) bool {
	first, second := one.Path(), other.Path()
	for len(first) > 0 && len(second) > 0 && first[0].Inst == second[0].Inst {
		first, second = first[1:], second[1:]
	}
	if len(first) == 0 || len(second) == 0 || first[0].Function != second[0].Function {
		return false
	}
	index := func(s *Site) int { return ptxflow.IndexOf(s.Function.Body, s.Inst.Source) }
	from, to := index(first[0]), index(second[0])
	if from > to {
		first, second = second, first
		from, to = to, from
	}
	between := [][]ir.Inst{first[0].Function.Body.Insts[min(from+1, to):to]}
	for _, s := range first[1:] {
		between = append(between, s.Function.Body.Insts[index(s)+1:])
	}
	for _, s := range second[1:] {
		between = append(between, s.Function.Body.Insts[:index(s)])
	}
	return slices.ContainsFunc(between, func(insts []ir.Inst) bool { return ptxflow.MayRun(insts, ptxflow.IsBlockBarrier) })
}

// Acquires reports whether an order includes acquire.
func Acquires(o lower.Order) bool { return o == lower.Acquire || o >= lower.AcquireRelease }

// Releases reports whether an order includes release.
func Releases(o lower.Order) bool { return o >= lower.Release }
