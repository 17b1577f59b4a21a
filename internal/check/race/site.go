package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/finding"
	"github.com/ptxemu/ptxemu/internal/ir"
)

// A site is one way in which an instruction, reached by one chain of calls, or the host accesses memory.
type site struct {
	siteKey
	function *engine.Function // nil for the host

	class    class
	scope    engine.Scope // DeviceScope at most
	polls    bool         // it is a strong read whose value is used
	informal bool         // it is volatile, or an atomic that names no order
	uncached bool         // it bypasses the multiprocessor's cache
	signal   bool         // it is the host's write of one word, for which a kernel may poll
	verb     string

	novelty int           // how often its accesses have a new shape
	last    [2]lastRecord // in global and in shared memory
}

type siteKey struct {
	inst   *engine.Inst
	caller *site
	mode   engine.Mode
	route  engine.Route
}

// A lastRecord lets a loop's accesses share one record.
type lastRecord struct {
	actor   *actor
	at      moment
	edition int
	first   stamp
}

// siteOf returns the site of an access by the instruction that b is at.
func (l *launch) siteOf(b *engine.Block, a *engine.Access) *site {
	f := b.Frame()
	k := siteKey{inst: b.Inst(), mode: a.Mode, route: a.Route}
	if f.Parent != nil {
		k.caller = l.callerOf(f, maxCallers)
	}
	recent := &l.recent[(2*uint(k.inst.Source.Pos.Line)+uint(a.Kind))%uint(len(l.recent))]
	if *recent == nil || (*recent).siteKey != k {
		*recent = l.intern(k, f.Func)
	}
	return *recent
}

// maxCallers is how many of the calls that led to an access a report shows.
const maxCallers = 8

func (l *launch) callerOf(f *engine.Frame, depth int) *site {
	if f.Parent == nil || depth == 0 {
		return nil
	}
	return l.intern(siteKey{inst: f.Call(), caller: l.callerOf(f.Parent, depth-1)}, f.Parent.Func)
}

func (l *launch) intern(k siteKey, f *engine.Function) *site {
	if s := l.sites[k]; s != nil {
		return s
	}
	source := k.inst.Source
	has := func(mods ...string) bool {
		return slices.ContainsFunc(source.Mods, func(mod string) bool { return slices.Contains(mods, mod) })
	}
	s := &site{
		siteKey: k, function: f, class: plainRead, scope: engine.DeviceScope,
		uncached: has("cg", "cv") || k.route != engine.Direct && !has("ca"), verb: k.mode.Kind.String(),
	}
	if k.mode.Kind != engine.Read {
		s.class = plainWrite
	}
	switch order := k.mode.Order; {
	case order == engine.Weak && k.mode.Kind != engine.Atomic, order == engine.Volatile && l.strict:
		if !l.strict && l.guesses(f)[source] {
			s.class = strongRead
		}
	default:
		s.class++
		s.scope = min(k.mode.Scope, engine.DeviceScope)
		s.polls = k.mode.Kind != engine.Write && (acquires(order) || k.route == engine.OfMbarrier ||
			slices.ContainsFunc(k.inst.Dst, func(o *engine.Operand) bool { return !o.Dead }))
		s.informal = !l.strict && (order == engine.Volatile || k.mode.Kind == engine.Atomic && !has("relaxed", "release"))
	}
	l.sites[k] = s
	return s
}

func acquires(o engine.Order) bool { return o == engine.Acquire || o >= engine.AcquireRelease }
func releases(o engine.Order) bool { return o >= engine.Release }

// reachesAll reports whether the site's strong accesses are so towards every thread that can reach the memory.
func (s *site) reachesAll(shared bool, by *actor) bool {
	if shared {
		return s.mode.Order != engine.Volatile && (s.scope > engine.BlockScope || len(by.live.Cluster) == 1)
	}
	return s.scope == engine.DeviceScope
}

// guesses returns f's plain loads that fetch a first guess for a compare-and-swap: they read the address that
// it swaps, or the value that it compares. NVIDIA's own recipe for new atomics starts so, and a stale guess
// only costs another try.
func (l *launch) guesses(f *engine.Function) map[*ir.Inst]bool {
	loads, ok := l.guessed[f]
	if ok {
		return loads
	}
	type address struct {
		reg      int
		variable *ir.Var
		offset   int64
	}
	addressOf := func(o *ir.Operand) address { return address{o.Elems[0].Reg, o.Elems[0].Var, o.Offset} }
	swapped, compared := map[address]bool{}, map[int]bool{}
	for _, in := range f.Insts {
		if in := in.Source; in.Op == "atom" && slices.Contains(in.Mods, "cas") {
			if swapped[addressOf(&in.Args[1])] = true; in.Args[2].Kind == ir.RegOp {
				compared[in.Args[2].Reg] = true
			}
		}
	}
	feeds := func(in *ir.Inst) bool { return in.Args[0].Kind == ir.RegOp && compared[in.Args[0].Reg] }
	loads = map[*ir.Inst]bool{}
	for grown := len(swapped) > 0; grown; {
		grown = false
		for _, in := range f.Insts {
			switch in := in.Source; {
			case in.Op == "ld" && (feeds(in) || swapped[addressOf(&in.Args[1])]):
				loads[in] = true
			case in.Op == "mov" && feeds(in) && in.Args[1].Kind == ir.RegOp && !compared[in.Args[1].Reg]:
				compared[in.Args[1].Reg], grown = true, true
			}
		}
	}
	l.guessed[f] = loads
	return loads
}

// locate returns the site's source position, where that was inlined, and its callers.
func (s *site) locate(role finding.Role) (locations []finding.Location) {
	for ; s != nil; s, role = s.caller, finding.RoleCaller {
		locations = append(locations, s.function.Locate(s.inst, role)...)
	}
	return locations
}
