package interp

import (
	"math/bits"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/algebra"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// withPatterns returns the result for sources that all have patterns, or a Value with none.
func (op *aluOp) withPatterns(b *core, x, y, z lanes.Value) lanes.Value {
	flat := lanes.Flat
	deltas := func(v lanes.Value) lanes.Value { return lanes.Value{Pat: v.Pat} }
	switch op.algebra {
	case algebra.Move:
		return x
	case algebra.Float:
		return lanes.Value{}
	case algebra.Select:
		if z == lanes.Uniform(1) {
			return x
		} else if z.Pat == flat {
			return y
		}
	case algebra.Add, algebra.Sub:
		base := op.eval(x.Base, y.Base, 0)
		switch {
		case y.Pat == flat:
			return lanes.Value{Base: base, Pat: x.Pat}
		case x.Pat == flat && op.algebra == algebra.Add:
			return lanes.Value{Base: base, Pat: y.Pat}
		}
		return op.offset(op.memoised(b, deltas(x), deltas(y), deltas(x)), base)
	case algebra.Scale:
		if op.sources == 1 || y.Pat == flat {
			return op.offset(op.memoised(b, deltas(x), op.second(deltas(x), y), deltas(x)), op.eval(x.Base, y.Base, 0))
		}
	case algebra.Product, algebra.Mad:
		if x.Pat != flat && y.Pat != flat || op.widens && (!op.from.Extends(x) || !op.from.Extends(y)) {
			break
		}
		base := op.eval(x.Base, y.Base, z.Base)
		switch {
		case x.Pat != flat:
			x = deltas(x)
		case y.Pat != flat:
			y = deltas(y)
		default:
			return lanes.Value{Base: base, Pat: z.Pat}
		}
		return op.offset(op.memoised(b, x, y, deltas(z)), base)
	case algebra.Resize:
		if !op.widens || op.from.Ordered(x) {
			return lanes.Value{Base: op.eval(x.Base, 0, 0), Pat: x.Pat}
		}
	case algebra.And:
		if y.Pat == flat { // the base matters only as far up as the mask reaches
			x.Base &= 1<<bits.Len64(y.Base) - 1
			z = x
		}
	case algebra.Shift:
		if low := uint64(1)<<y.Base - 1; y.Pat == flat && y.Base < 31 && op.from.Ordered(x) {
			if part := (lanes.Value{Base: x.Base & low, Pat: x.Pat}); op.from.Ordered(part) {
				return op.offset(op.memoised(b, part, y, part), op.eval(x.Base, y.Base, 0))
			}
		}
	case algebra.Order, algebra.Equal:
		if s := op.from; s.Ordered(x) && s.Ordered(y) {
			result := op.eval(x.Base, s.Last(y), 0)
			apart := s.Last(x)^s.Sign < y.Base^s.Sign || s.Last(y)^s.Sign < x.Base^s.Sign
			if apart || op.algebra == algebra.Order && result == op.eval(s.Last(x), y.Base, 0) {
				return lanes.Uniform(result)
			}
		}
	}
	return op.memoised(b, x, y, z)
}

// second returns what the second source is when the first is x.
func (op *aluOp) second(x, y lanes.Value) lanes.Value {
	if op.sources == 1 {
		return x
	}
	return y
}

func (op *aluOp) offset(v lanes.Value, by uint64) lanes.Value {
	return lanes.Value{Base: (v.Base + by) & op.mask, Pat: v.Pat}
}

// A memo holds the results that one instruction has given for sources with patterns.
type memo struct {
	entries []memoEntry
	last    *memoEntry // the last hit, if its result is a pattern
	at      int
	evict   int
	misses  int // in excess of hits
	rest    int // lookups still to skip, after too many misses
}

type memoEntry struct {
	sources [3]lanes.Value
	result  lanes.Value
	known   bool // false if the sources have been seen only once
}

const (
	memoSize     = 64
	memoPatience = 3 * memoSize
	memoRest     = 64 * memoPatience

	// patternBudget is the bytes of patterns that a core makes before it starts afresh.
	patternBudget = 32 << 20
)

// memoised returns the form's result for these sources, or a Value with no pattern if it is not worth one.
// Making a pattern costs far more than one vector operation, so it waits until it sees the same sources again.
func (op *aluOp) memoised(b *core, x, y, z lanes.Value) lanes.Value {
	m := &b.memos[op.memo]
	if m.rest > 0 {
		m.rest--
		return lanes.Value{}
	}
	at := m.at
	for range m.entries {
		e := &m.entries[at]
		if e.sources[0] == x && e.sources[1] == y && e.sources[2] == z {
			m.at = at
			m.misses = max(m.misses-1, 0)
			if !e.known {
				op.tabulate(b, e)
			}
			m.last = e
			if e.result.Pat == nil {
				m.last = nil
			}
			return e.result
		}
		at++
		if at == len(m.entries) {
			at = 0
		}
	}
	m.misses++
	if m.misses > memoPatience {
		m.rest, m.misses = memoRest, memoSize
	}
	m.last = nil
	entry := memoEntry{sources: [3]lanes.Value{x, y, z}}
	if len(m.entries) == 0 {
		op.tabulate(b, &entry)
	}
	if len(m.entries) < memoSize {
		m.entries = append(m.entries, entry)
	} else {
		m.entries[m.evict] = entry
		m.evict = (m.evict + 1) % memoSize
	}
	return entry.result
}

func (op *aluOp) tabulate(b *core, e *memoEntry) {
	e.known = true
	if b.patternBytes > patternBudget {
		return
	}
	var sources [3]reg
	for i := range sources {
		sources[i] = reg{Value: e.sources[i], class: op.s[i].Class}
	}
	b.values = slices.Grow(b.values[:0], b.threads)[:b.threads]
	for t := range b.values {
		b.values[t] = op.eval(sources[0].get(t), sources[1].get(t), sources[2].get(t))
	}
	e.result = b.intern(lanes.Describe(b.values, op.d.Class == lower.WideClass))
}

// intern returns v with the core's own copy of its pattern. An unrolled loop makes the same few many times over.
func (w *core) intern(v lanes.Value) lanes.Value {
	if v.Pat == nil || v.Pat == lanes.Flat {
		return v
	}
	hash := engine.Mix(v.Pat.Hash, uint64(v.Pat.Step))
	if known := w.tabulated[hash]; known != nil && known.Step == v.Pat.Step && slices.Equal(known.Delta, v.Pat.Delta) {
		return lanes.Value{Base: v.Base, Pat: known}
	}
	w.tabulated[hash] = v.Pat
	w.patternBytes += 4 * w.threads
	return v
}

// pattern returns the value that is f(t) in thread t, which must fit a pattern, computing it once for each key.
func (w *core) pattern(key any, f func(t int) uint64) lanes.Value {
	v, ok := w.patterns[key]
	if !ok {
		values := make([]uint64, w.threads)
		for t := range values {
			values[t] = f(t)
		}
		v = lanes.Describe(values, false)
		w.patterns[key] = v
	}
	return v
}

// sum returns the pattern whose deltas are those of two others added, or nil if there is none.
func (w *core) sum(x, y *lanes.Pattern) *lanes.Pattern {
	if x == lanes.Flat {
		return y
	}
	sum, known := w.sums[[2]*lanes.Pattern{x, y}]
	if known || w.patternBytes > patternBudget {
		return sum
	}
	w.values = slices.Grow(w.values[:0], w.threads)[:w.threads]
	for t := range w.values {
		w.values[t] = uint64(x.Delta[t]) + uint64(y.Delta[t])
	}
	if v := w.intern(lanes.Describe(w.values, true)); v.Base == 0 {
		sum = v.Pat
	}
	w.sums[[2]*lanes.Pattern{x, y}] = sum
	return sum
}
