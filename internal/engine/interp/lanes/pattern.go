package lanes

import (
	"math"
	"sync/atomic"
)

// A Value is Base + Pat.Delta[t] in thread t, modulo its register's width.
//
// Indices and addresses mostly vary over threads in the same way in every block and on every trip round a
// loop, while their base changes. Keeping the two apart makes arithmetic on them one scalar operation, and
// the bounds check of a whole block's accesses one comparison.
type Value struct {
	Base uint64
	Pat  *Pattern
}

// Uniform returns the value that is x in every thread.
func Uniform(x uint64) Value { return Value{x, Flat} }

// Row is the number of lanes over which a pattern is tested for regularity: one AVX2 vector of words.
const Row = 8

// A Pattern is how a value varies across a block's threads. It never changes, and is compared by identity.
type Pattern struct {
	Span uint32 // the greatest delta; the least is zero
	Bits uint32 // all the deltas or-ed together, which gives their common alignment

	// If Rows, the deltas rise by Step within every row of lanes. If Linear, they do so throughout.
	Step         uint32
	Rows, Linear bool
	Rising       bool // no delta is less than the one before
	Strict       bool // nor equal to it
	Threads      int  // in the block; zero for Flat, which suits any

	Delta []uint32 // for whole warps; lanes past the block's last thread repeat it
	Odd   Words    // the low bit of each delta: the pattern as a predicate
	Hash  uint64   // of the deltas, by which equal patterns of different cores and launches are known

	extremes  atomic.Pointer[Set]
	footprint atomic.Pointer[footprint]
}

// Mix adds x to a hash.
func Mix(hash, x uint64) uint64 {
	hash = (hash ^ x) * 0x9E3779B97F4A7C15
	return hash ^ hash>>29
}

// Flat is the pattern of a value that all threads share.
var Flat = &Pattern{Rows: true, Linear: true, Rising: true, Delta: make([]uint32, Max)}

// Describe returns values, one for each thread of a block, as a Value. They are 64 bits wide if wide and
// 32 otherwise. Pat is nil if they are too far apart for a pattern.
func Describe(values []uint64, wide bool) Value {
	// Values on both sides of zero are close together only when read as signed.
	mask, sign := uint64(math.MaxUint32), uint64(1)<<31
	if wide {
		mask, sign = math.MaxUint64, 1<<63
	}
	base, top, lo, hi := mask, uint64(0), mask, uint64(0)
	for _, v := range values {
		base, top = min(base, v), max(top, v)
		lo, hi = min(lo, v^sign), max(hi, v^sign)
	}
	span := top - base
	if hi-lo < span {
		base, span = lo^sign, hi-lo
	}
	switch {
	case span == 0:
		return Uniform(base)
	case span > math.MaxUint32:
		return Value{}
	}
	p := &Pattern{Span: uint32(span), Rows: true, Linear: true, Rising: true, Strict: true, Threads: len(values)}
	p.Delta = make([]uint32, (len(values)+Warp-1)/Warp*Warp)
	p.Step = uint32(values[1] - values[0])
	for t := range p.Delta {
		delta := uint32(values[min(t, len(values)-1)] - base)
		p.Delta[t] = delta
		p.Bits |= delta
		p.Hash = Mix(p.Hash, uint64(delta)+1)
		p.Odd[t/Warp] |= delta & 1 << (t % Warp)
		p.Rising = p.Rising && (t == 0 || delta >= p.Delta[t-1])
		p.Strict = p.Strict && (t == 0 || t >= len(values) || delta > p.Delta[t-1])
		if t > 0 && uint64(delta) != uint64(p.Delta[t-1])+uint64(p.Step) {
			p.Rows = p.Rows && t%Row == 0
			p.Linear = p.Linear && t >= len(values)
		}
	}
	return Value{base, p}
}
