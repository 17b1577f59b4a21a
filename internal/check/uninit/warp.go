package uninit

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// warpTaints is the taint of one operand in each lane of a warp operation.
type warpTaints [lanes.Warp]taint

// Collective gives the results of a warp operation their taints.
func (s *registerTracker) Collective(m *engine.WarpCollective) {
	in := m.Parts[0].Inst
	if len(in.Dst) == 0 {
		return
	}
	if !s.readsUndefined(m) {
		for _, p := range m.Parts {
			f := s.file(p.Frame)
			for _, dst := range p.Inst.Dst {
				if f.inWarp(dst, m.Warp)&p.Lanes != 0 {
					threads := lanes.InWarp(m.Warp, p.Lanes)
					f.clean(dst, &threads)
				}
			}
		}
		return
	}
	var results [maxResults]warpTaints
	switch {
	case m.From != nil:
		s.shuffle(m, &results)
	case in.Op != lower.OpElect:
		s.combine(m, &results)
	}
	for _, p := range m.Parts {
		f, threads := s.file(p.Frame), lanes.InWarp(m.Warp, p.Lanes)
		for i, dst := range p.Inst.Dst {
			f.clean(dst, &threads)
			for lane := range lanes.Bits(p.Lanes) {
				v := results[i][lane]
				f.set(dst, m.Warp*lanes.Warp+lane, v.with(v.bits&dst.Type.Mask()))
			}
		}
	}
}

// readsUndefined reports whether any result of the warp operation draws on a tainted operand, or on an absent lane.
func (s *registerTracker) readsUndefined(m *engine.WarpCollective) bool {
	var undefined uint32 // the lanes whose first source is
	for _, p := range m.Parts {
		f := s.file(p.Frame)
		for i, o := range p.Inst.Src {
			tainted := f.inWarp(o, m.Warp) & p.Lanes
			if tainted != 0 && (i > 0 || m.From == nil) {
				return true
			}
			undefined |= tainted
		}
	}
	if m.From == nil {
		return false
	}
	var read uint32
	for lane := range lanes.Bits(m.Lanes) {
		read |= 1 << m.From[lane]
	}
	return read&(undefined|^m.Lanes) != 0
}

// read returns the taints of source i.
func (s *registerTracker) read(m *engine.WarpCollective, i int) (taints warpTaints) {
	for _, p := range m.Parts {
		f, o := s.file(p.Frame), p.Inst.Src[i]
		for lane := range lanes.Bits(p.Lanes & f.inWarp(o, m.Warp)) {
			taints[lane] = f.get(o, m.Warp*lanes.Warp+lane)
		}
	}
	return taints
}

func (s *registerTracker) shuffle(m *engine.WarpCollective, results *[maxResults]warpTaints) {
	values, choices := s.read(m, 0), s.read(m, 1)
	for _, p := range m.Parts {
		var absence *origin
		for lane := range lanes.Bits(p.Lanes) {
			switch from, choice := m.From[lane], choices[lane]; {
			case choice.bits%lanes.Warp != 0:
				results[0][lane], results[1][lane] = choice.spread(all), choice.spread(all)
			case m.Lanes>>from&1 != 0:
				results[0][lane] = values[from]
			case s.memory.absent:
				killed := m.KilledBy(m.Warp*lanes.Warp + int(from))
				if absence == nil || absence.killed != killed {
					absence = &origin{
						owner: s.memory.objectFor(p.Inst.Source), absent: true, killed: killed,
						inst: p.Inst, trace: p.Frame.Trace(p.Inst),
					}
				}
				// No program means to keep such a value, so even a plain store of it is a use.
				results[0][lane] = taint{bits: all, origin: absence, at: uint64(from), size: 1, computed: true, terms: s.propagator.newTerm()}
			}
		}
	}
}

// combine follows a vote, a match or a reduction, whose results depend on every lane.
func (s *registerTracker) combine(m *engine.WarpCollective, results *[maxResults]warpTaints) {
	sources := s.read(m, 0)
	var worst taint
	var undefinedLanes uint64
	for lane, v := range sources {
		worst = worst.join(v)
		if v.bits != 0 {
			undefinedLanes |= 1 << lane
		}
	}
	in := m.Parts[0].Inst
	undefined := all
	has := func(mod string) bool { return slices.Contains(in.Source.Mods, mod) }
	switch {
	case has("ballot") || in.Op == lower.OpMatch && has("any"): // a bit for each lane
		undefined = undefinedLanes
	case in.Op == lower.OpVote && !has("uni"): // one lane can settle it
		votes := m.Read(0)
		for lane := range lanes.Bits(m.Lanes &^ uint32(undefinedLanes)) {
			if (votes[lane] != 0) == has("any") {
				return
			}
		}
	}
	for lane := range lanes.Bits(m.Lanes) {
		results[0][lane], results[1][lane] = worst.spread(undefined), worst.spread(undefined)
		if in.Op == lower.OpMatch && sources[lane].bits != 0 {
			results[0][lane] = sources[lane].spread(all)
		}
	}
}
