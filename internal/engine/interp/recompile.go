package interp

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

var registerLayout = jit.Layout{
	Data: int(unsafe.Offsetof(reg{}.data)), Filled: int(unsafe.Offsetof(reg{}.filled)), Size: int(unsafe.Sizeof(reg{})),
}

// compileAt gives an entry a region for the present state, and reports whether it has. If the failure is of an
// assumption, failed is the index of its version.
func (b *core) compileAt(e *entry, conditions jit.Conditions, failure jit.Failure, failed int) bool {
	f := b.file.functionState
	blamed, assumption := failure.Instruction()
	if assumption && e.versions[failed].runs*2 < e.versions[failed].failures { // otherwise it is worth trying first
		e.versions = slices.Delete(e.versions, failed, failed+1)
	}
	if len(e.versions) == maxVersions {
		e.generalise(b, conditions)
	}
	request := &jit.Request{
		Function: f.analysed(), Machine: machine{b}, Conditions: conditions, Layout: registerLayout, Warps: b.warps,
		Start: e.pc, Limit: b.Limit(), Held: b.Held(), Caution: f.caution, AsLanes: e.asLanes, Unpinned: e.unpinned,
	}
	var postponed bool
	region := jit.Compile(request, func(doubts jit.Doubts) bool {
		switch unusual := len(doubts.Instructions) > 0; {
		case assumption && !unusual: // it is not one that the compiler can see failing
			f.caution[blamed] = min(f.caution[blamed]+1, jit.Interpret)
			postponed = true
		case !assumption && (unusual || doubts.Stale) && e.retries < maxRetries:
			e.retries++
			postponed = true
		default:
			for _, pc := range doubts.Instructions {
				f.caution[pc] = jit.ByLane
			}
		}
		return !postponed
	})
	e.debt, e.unsuited, e.due = 0, 0, b.policy.retry
	if postponed {
		return false
	}
	e.compiles++
	e.due, e.retries = b.policy.hot*e.compiles, 0
	if region == nil {
		f.addEntry(f.steps[e.pc].next, 1)
		if len(e.versions) == 0 && !mayCompile(f.Insts[e.pc]) {
			e.compiles = maxCompiles
			f.current[e.pc].op = e.interpreted
			if sampled := f.sampled[e.pc]; sampled != nil {
				sampled.step = &f.current[e.pc].op
			}
		}
		return false
	}
	code, err := b.heap.Load(region.Assembly)
	if err != nil {
		b.refused, b.compiling = true, false
		return false
	}
	region.Assembly = nil
	b.frame.Fit(region)
	e.versions = append(e.versions, version{Region: *region, code: code, repeats: longestCall / (1 + region.RowCost*b.threads/lanes.Row)})
	if !conditions.Whole && !conditions.Packed && !conditions.Observed {
		e.rowCost, e.packingCost = region.RowCost, region.PackingCost
	}
	for _, s := range f.current[e.pc+1 : max(region.Last, e.pc)+1] {
		if inner, ok := s.op.(*entry); ok && inner.compiles == 0 { // it was hot only for want of this region
			inner.debt, inner.unsuited, inner.due = 0, 0, b.policy.hot
		}
	}
	f.addEntry(region.End, 1)
	return true
}

// mayCompile reports whether a region could start with the instruction under other conditions.
func mayCompile(in *lower.Inst) bool { return in.Op.Has(lower.Collective) }

// generalise makes room for a version that serves more cases. It does without the patterns on which the others differ,
// unless observers want them.
func (e *entry) generalise(b *core, conditions jit.Conditions) {
	e.unpinned = true
	if !conditions.Observed {
		if e.asLanes == nil {
			e.asLanes = map[jit.Slot]bool{}
		}
		for _, v := range e.versions {
			for s, shape := range v.Shapes {
				e.asLanes[s] = e.asLanes[s] || shape != b.slot(s).Pat
			}
		}
	}
	e.versions = slices.Delete(e.versions, 0, 1)
}

// A machine is a core as the compiler sees it.
type machine struct{ *core }

func (m machine) Register(s jit.Slot) lanes.Value { return m.slot(s).Value }

func (m machine) Cache(site *lower.Site) jit.Cache {
	s := &m.caches[site.Index]
	cache := s.view()
	if s.local > 0 {
		cache = m.Local(s.local - 1)
	} else {
		cache.Usable = s.epoch == m.CacheEpoch() && s.misses <= maxMisses
		if m.threads > m.shape.Count() && site.Space != ir.Global {
			cache.Spread, cache.SpreadAt = cmp.Or(s.spread, lanes.Flat), &s.spread
		}
	}
	cache.Addresses = &s.addresses.Value
	return cache
}

func (s *inlineCache) view() jit.Cache {
	return jit.Cache{Epoch: &s.epoch, Base: &s.Base, Size: &s.Size, Memory: &s.mem, Last: &s.lastHost, Local: -1, Spread: lanes.Flat}
}

func (m machine) Local(index int) jit.Cache {
	s := m.refreshLocal(index)
	cache := s.view()
	cache.Usable, cache.Local, cache.Spread = true, index, s.local.Spread
	return cache
}

func (m machine) IdleRows(pc int) float64 {
	if s := m.file.sampled[pc]; s != nil && s.samples > 0 {
		return float64(s.idleRows) / float64(s.samples)
	}
	return 0
}

// A sampledBranch is a forward branch that for a while notes how many rows it takes all the threads of.
type sampledBranch struct {
	*conditionalOp
	step              *operation // that runs it
	samples, idleRows int
}

const branchSamples = 256

func (s *sampledBranch) run(b *core) {
	staying := *b.Active
	staying.Keep(b.predicate(&s.guard), ^s.flip)
	s.idleRows += b.Active.Rows() - staying.Rows()
	s.samples++
	if s.samples == branchSamples {
		*s.step = s.conditionalOp
	}
	s.conditionalOp.run(b)
}

func (m machine) Profile(pc int) jit.Profile {
	op := m.file.ops[pc].(*aluOp)
	return jit.Profile{Algebra: op.algebra, Loose: op.loose, Variants: len(m.memos[op.memo].entries)}
}

func (m machine) Tabulate(pc int, sources [3]lanes.Value) lanes.Value {
	e := memoEntry{sources: sources}
	m.file.ops[pc].(*aluOp).tabulate(m.core, &e)
	return e.result
}

func (m machine) Sum(x, y *lanes.Pattern) *lanes.Pattern { return m.sum(x, y) }

func (m machine) BlockIndex(axis int) lanes.Value {
	if axis == 0 {
		return lanes.Value{Base: uint64(m.ID[0]), Pat: m.blockIndex}
	}
	return lanes.Uniform(uint64(m.ID[axis]))
}
