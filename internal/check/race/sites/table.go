package sites

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/interval"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A Table holds the sites of one kernel, as launched with one shape of block. Its user must serialise the calls.
type Table struct {
	allowed exempt.Set
	flows   *ptxflow.Cache
	block   engine.Dim3
	kernel  Kernel

	byKey map[Key]*Site
	swaps ptxflow.SwapOperands
}

// A Kernel says what a kernel, or a function that it calls, may do.
type Kernel struct {
	UsesAsyncProxy bool
	UsesVolatile   bool // in loads and in stores
}

// NewTable returns an empty table, whose sites will have the allowed exemptions applied to them.
func NewTable(allowed exempt.Set, flows *ptxflow.Cache, block engine.Dim3, kernel Kernel) *Table {
	return &Table{
		allowed: allowed, flows: flows, block: block, kernel: kernel,
		byKey: map[Key]*Site{}, swaps: ptxflow.SwapOperands{},
	}
}

// Find returns the one site with the given key, which is in f, and at which each thread accesses size bytes.
func (t *Table) Find(k Key, f *lower.Function, size uint64) *Site {
	s := t.byKey[k]
	if s == nil {
		s = t.newSite(k, f)
		s.Size, s.Aligned = size, k.Inst.Op == lower.OpLoad
		s.Synchronises = s.Class.Strong() && k.Mechanism == engine.Direct && k.Mode.Order != lower.Weak
		s.Traits, s.ListedAs = TraitsOf(s), t.listedAs(s)
		t.byKey[k] = s
	}
	return s
}

func (t *Table) newSite(k Key, f *lower.Function) *Site {
	source, kind, order := k.Inst.Source, k.Mode.Kind, k.Mode.Order
	s := &Site{
		Key: k, Function: f, Class: PlainRead, Scope: lower.DeviceScope, StrongBy: exempt.Count, Verb: kind.String(),
		Adds:     k.Inst.Mnemonic() == "atom" && ptxflow.HasMod(source, "add", "or"),
		Compares: ptxflow.HasMod(source, "cas"),
		Swaps:    ptxflow.HasMod(source, "cas", "exch"),
		Proxy:    proxyOf(k),
		Uncached: order == lower.Volatile || ptxflow.HasMod(source, "cg", "cv") || k.Mechanism != engine.Direct && !ptxflow.HasMod(source, "ca"),
	}
	signals := order == lower.Volatile && t.allowed.Has(exempt.VolatileAsRelaxed) && (kind == lower.Write || t.roleOf(s).Signal)
	if order == lower.Weak && kind != lower.Atomic || order == lower.Volatile && !signals {
		switch {
		case kind != lower.Read:
			s.Class = PlainWrite
		case t.allowed.Has(exempt.FirstGuessOfCAS) && t.swaps.IsFirstGuess(f.Source, f.Body, source):
			s.Class = StrongRead
			s.StrongBy = exempt.FirstGuessOfCAS
		default:
			s.Spare = t.spareThreadsOf(s)
		}
		return s
	}
	s.Class = StrongWrite
	if kind == lower.Read {
		s.Class = StrongRead
	}
	if order == lower.Volatile {
		s.StrongBy = exempt.VolatileAsRelaxed
	}
	s.Scope = min(k.Mode.Scope, lower.DeviceScope)
	resultUsed := slices.ContainsFunc(k.Inst.Dst, func(o *lower.Operand) bool { return !o.Dead })
	s.Polls = kind != lower.Write && (Acquires(order) || k.Mechanism == engine.OfMbarrier || resultUsed)
	s.Unordered = t.allowed.Has(exempt.FlagWithoutAcquire) &&
		(order == lower.Volatile || kind == lower.Atomic && !ptxflow.HasMod(source, "relaxed", "release"))
	s.Signal = t.signalOf(s)
	return s
}

// kindsListed are those that the prover takes the classes for.
var kindsListed = [Classes]interval.Kind{PlainWrite: interval.Write, StrongWrite: interval.Write, PlainRead: interval.Read, StrongRead: interval.Read}

// listedAs returns the kind as which a site's accesses are listed, or zero if they never are.
func (t *Table) listedAs(s *Site) interval.Kind {
	switch {
	case s.Mechanism != engine.Direct || s.Signal == Awaited || Releases(s.Mode.Order) || s.Compares && !t.allowed.Has(exempt.FlagWithoutAcquire):
		return 0
	case t.kernel.UsesAsyncProxy && (s.Class.Writes() || !t.allowed.Has(exempt.ReloadWithoutProxyFence)): // they matter past a barrier
		return 0
	case s.Mode.Kind == lower.Atomic:
		return interval.Atomic
	}
	return kindsListed[s.Class]
}

// When a Triton tile has fewer elements than the block has threads, the spare threads load copies of them. They compute
// with those, and drop the results, since every store is predicated on the thread's index. Such loads are left out of
// the check altogether, so that they cannot displace from a shadow the loads that matter.

// spareThreadsOf returns the threads that drop what they read at a site of plain reads, or nil.
func (t *Table) spareThreadsOf(s *Site) *lanes.Set {
	load := s.Inst.Source
	if load.Op != "ld" || !ptxflow.HasMod(load, "global") || !t.allowed.Has(exempt.SpareThreadLoads) {
		return nil
	}
	return t.flows.SpareThreads(s.Function.Body, load, t.block)
}
