package uninit

import (
	"cmp"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// What a pure instruction does to undefined bits is worked out by running it, so that there is no second table of
// instruction semantics to keep right. One that only moves bits is run on the masks of undefined bits. Any other is
// run with several trial values in place of those bits, and the result bits that vary are undefined. That can miss a
// dependence but cannot invent one: a product with zero, a comparison that the defined bits settle and the good half
// of a packed pair all come out defined.

// A class is how an instruction treats the bits of its data.
type class uint8

const (
	computes class = iota
	adds           // a wholly undefined term makes the whole result so
	picks          // the result is one of the data
	moves          // each bit of the result is one bit of the data, or a constant
	widens         // moves, to the low bits
	unpacks        // moves a part of a register out
	packs          // moves parts into a register
	shifts         // moves, but is arithmetic unless by whole bytes
	scales         // moves, if by a power of 256: compilers pack bytes so
	ands
	ors
)

// A propagation is what the propagator knows of a form.
type propagation struct {
	class       class
	data        int  // how many of the first sources are moved; the rest control how, as a shift count does
	elementBits uint // the bits of a result that are undefined together, or zero for each alone
	monotonic   bool
	salt        uint32 // xor-ed with the terms of a whole register to give those of this part
}

var (
	propagations = map[string]propagation{
		"mov": {class: picks, data: 1}, "selp": {class: picks, data: 2}, "slct": {class: picks, data: 2},
		"unpack": {class: unpacks, data: 1}, "bfe": {class: moves, data: 1},
		"pack": {class: packs, data: 2}, "prmt": {class: moves, data: 2}, "bfi": {class: moves, data: 2},
		"shl": {class: shifts, data: 1}, "shr": {class: shifts, data: 1}, "shf": {class: shifts, data: 2},
		"and": {class: ands, data: 2}, "or": {class: ors, data: 2},
	}
	resize = regexp.MustCompile(`^cvt\.([us]\d+\.[us]\d+|f32\.f32|f64\.f64)$`)
	sum    = regexp.MustCompile(`^(add|sub)\.[us]\d+$`)
)

func propagationOf(in *lower.Inst) propagation {
	name, result := in.Form.Name, in.Form.Dst[0]
	r, listed := propagations[in.Mnemonic()]
	switch {
	case listed:
		r.salt = uint32(engine.Mix(0, uint64(in.Part.Offset)))
		return r
	case resize.MatchString(name) && result.Size() < in.Form.Src[0].Size():
		return propagation{class: unpacks, data: 1} // the lowest part, whose salt is zero
	case resize.MatchString(name):
		return propagation{class: widens, data: 1}
	case sum.MatchString(name):
		return propagation{class: adds}
	case strings.HasPrefix(name, "mul.wide.u"):
		return propagation{class: scales, data: 1}
	case strings.HasSuffix(result.String(), "x2"):
		return propagation{elementBits: 4 * uint(result.Size())}
	case result.Float():
		return propagation{elementBits: 8 * uint(result.Size())}
	}
	return propagation{}
}

// The most operands that a form has.
const (
	maxSources = 6
	maxResults = 2
)

// A propagator works out the taints of a pure instruction's results, for one thread at a time.
type propagator struct {
	propagations map[*isa.Form]propagation

	in *lower.Inst
	propagation
	fills         [maxSources]int    // which of a trial's values each source takes, the same for the same register
	held          [maxSources]uint64 // by the sources' registers
	values, trial [maxSources]uint64
	sources       [maxSources]taint
	outcome       [maxResults]uint64
	pending       []threadTaints
	lastTry       tried
	terms         uint64 // the state of newTerm
}

// tried is what try was given and what it found, which the next thread often shares.
type tried struct {
	values, bits [maxSources]uint64
	varying      [maxResults]uint64
	unchanged    bool
}

type threadTaints struct {
	thread  int
	results [maxResults]taint
}

// apply sets the taints of in's results in the given threads.
func (s *propagator) apply(b *engine.Block, in *lower.Inst, f *registerFile, threads *lanes.Set) {
	if in != s.in {
		s.setInstruction(in)
	}
	s.pending = s.pending[:0] // a result may share its slot with a source
	for w := threads.Lo; w < threads.Hi; w++ {
		var tainted uint32
		for _, o := range in.Src {
			tainted |= f.inWarp(o, w)
		}
		for lane := range lanes.Bits(tainted & threads.Words[w]) {
			t := w*lanes.Warp + lane
			for i, o := range in.Src {
				if r := f.slots[o.Slot]; r != nil && r.Has(t) {
					s.sources[i] = r.taints[t]
				} else {
					s.sources[i] = taint{}
				}
				s.held[i] = b.Get(o, t)
				s.values[i] = s.held[i] &^ s.sources[i].bits
			}
			s.pending = append(s.pending, threadTaints{thread: t})
			s.solve(&s.pending[len(s.pending)-1].results)
		}
	}
	for i, dst := range in.Dst {
		r := f.register(dst)
		r.Remove(threads)
		r.grow(threads.Hi)
		for j := range s.pending {
			if p := &s.pending[j]; p.results[i].bits != 0 {
				r.Add(p.thread)
				r.taints[p.thread] = p.results[i]
			}
		}
	}
}

// solve taints the instruction's results, which start defined, given its sources' taints and the bits of them that are defined.
func (s *propagator) solve(results *[maxResults]taint) {
	first := &results[0]
	switch {
	case s.class == adds:
		*first = s.add()
	case s.moves():
		s.move(first)
		s.moveTerms(first)
	default:
		s.compute(results)
		first.terms = s.newTerm()
	}
	first.width = 0
	if s.monotonic && first.bits != 0 {
		s.bound(first)
	}
}

// bound adds to the taint of a monotonic instruction's result what the intervals of its sources say.
func (s *propagator) bound(result *taint) {
	var sources [3]interval
	for i := range s.in.Src {
		if sources[i] = intervalOf(s.held[i], s.sources[i]); !sources[i].bounded {
			return
		}
	}
	form := s.in.Form
	*result = result.within(resultInterval(s.in, sources), form.Eval(s.held[0], s.held[1], s.held[2]), form.Dst[0])
}

// newTerm returns a pseudo-random number, as SplitMix does.
func (s *propagator) newTerm() uint32 {
	s.terms += 0x9e3779b97f4a7c15
	return uint32((s.terms ^ s.terms>>32) * 0xd6e8feb86659fd93 >> 32)
}

// moveTerms gives a moved value its terms. They survive its being taken apart and put together again, as a shuffle of
// 64 bits does, and its being widened, as C does to a short before every sum.
func (s *propagator) moveTerms(v *taint) {
	from, to := s.in.Form.Src[0].Size(), s.in.Form.Dst[0].Size()
	low, high := &s.sources[0], &s.sources[1]
	switch {
	case s.class == picks:
	case s.class == widens:
		*v = v.resized(from, to)
	case s.class == unpacks && s.in.Part.Offset == 0:
		*v = v.resized(cmp.Or(s.in.Part.Size, to), to)
	case s.class == unpacks && v.terms != 0 && v.termBytes == 0:
		v.terms ^= s.salt
	case s.class == packs && low.terms == high.terms^s.salt && low.termBytes|high.termBytes == 0:
		v.terms = low.terms
	case s.class == ands && high.bits == 0 && (s.values[1] == math.MaxUint8 || s.values[1] == math.MaxUint16):
		*v = v.resized(bits.Len64(s.values[1])/8, to)
	default:
		v.terms, v.termBytes = s.newTerm(), 0
	}
}

// add returns the taint of an integer sum or difference, which is defined if its undefined terms cancel.
func (s *propagator) add() taint {
	a, b, mask := s.sources[0], s.sources[1], s.in.Form.Dst[0].Mask()
	terms := a.terms + b.terms
	if s.in.Mnemonic() == "sub" {
		terms = a.terms - b.terms
	}
	if a.bits != 0 && a.terms == 0 || b.bits != 0 && b.terms == 0 {
		terms = s.newTerm()
	}
	result := a.join(b).spread(mask)
	size := s.in.Form.Dst[0].Size()
	termBytes := min(cmp.Or(int(a.termBytes), size), cmp.Or(int(b.termBytes), size))
	switch {
	case terms == 0:
		return result.with(mask &^ bytesMask(uint64(termBytes)))
	case a.bits != mask && b.bits != mask:
		var results [maxResults]taint
		s.compute(&results)
		result = results[0]
	}
	result.terms = terms
	return result.resized(termBytes, size)
}

// compute finds the undefined bits of the results by trial.
func (s *propagator) compute(results *[maxResults]taint) {
	first, last, same := &results[0], &s.lastTry, true
	for i := range s.in.Src {
		first.absorb(&s.sources[i])
		same = same && last.values[i] == s.values[i] && last.bits[i] == s.sources[i].bits
		last.values[i], last.bits[i] = s.values[i], s.sources[i].bits
	}
	if !same {
		last.varying, last.unchanged = s.try()
	}
	if len(s.in.Dst) > 1 {
		results[1] = first.spread(last.varying[1])
	}
	// An addition to the top field of a word, for one, leaves the bits below it as they were.
	first.computed = first.computed || !last.unchanged
	first.bits, first.width, first.termBytes = last.varying[0], 0, 0
}

func (s *propagator) setInstruction(in *lower.Inst) {
	r, known := s.propagations[in.Form]
	if !known {
		r = propagationOf(in)
		r.monotonic = monotonic(in)
		if s.propagations == nil {
			s.propagations = map[*isa.Form]propagation{}
		}
		s.propagations[in.Form] = r
	}
	s.in, s.propagation, s.lastTry = in, r, tried{}
	for i, o := range in.Src {
		s.fills[i] = slices.IndexFunc(in.Src, func(other *lower.Operand) bool { return other.Slot == o.Slot }) % len(trialValues[0])
	}
}

// moves reports whether the instruction only moves its data, given the other sources.
func (s *propagator) moves() bool {
	if s.data == 0 || slices.ContainsFunc(s.sources[s.data:len(s.in.Src)], func(v taint) bool { return v.bits != 0 }) {
		return false
	}
	by := s.values[1]
	return s.class != scales || bits.OnesCount64(by) == 1 && bits.TrailingZeros64(by)%8 == 0
}

// move taints the result of an instruction that only moves bits.
func (s *propagator) move(result *taint) {
	for i := range s.data {
		v := &s.sources[i]
		bits, computed := v.bits, v.computed
		if bits == 0 {
			continue
		}
		switch other := 1 - i; s.class {
		case ands:
			v.bits &= s.values[other] | s.sources[other].bits
		case ors:
			v.bits &^= s.values[other]
		default:
			for j := range s.in.Src {
				s.trial[j] = s.values[j]
				if j < s.data {
					s.trial[j] = 0
				}
			}
			s.trial[i] = bits
			s.evaluate()
			v.bits = s.outcome[0]
		}
		v.computed = computed || v.bits&result.bits != 0 || s.class == shifts && s.values[s.data]%8 != 0
		result.absorb(v)
		v.bits, v.computed = bits, computed
	}
}

// evaluate applies the form to the trial values, and sets the outcome.
func (s *propagator) evaluate() {
	if form := s.in.Form; form.Eval != nil {
		s.outcome[0] = form.Eval(s.trial[0], s.trial[1], s.trial[2])
	} else {
		form.EvalN(s.outcome[:len(form.Dst)], s.trial[:len(form.Src)])
	}
}

// trialValues are what the undefined bits of the first three sources are tried as. At every width, large is
// large as an integer and as a float, negInt is far below zero as an integer, and negFloat is so as a float.
var trialValues = func() [][3]uint64 {
	const (
		everyByte               = all / 0xff
		large, negInt, negFloat = 0x7b * everyByte, 0x84 * everyByte, 0xfb * everyByte
	)
	return [][3]uint64{
		{all, all, all}, {large, negInt, none}, {negInt, large, all}, {none, all, none}, {all, none, all},
		{negFloat, large, none}, {large, negFloat, all}, {0x55 * everyByte, 0x33 * everyByte, 0x0f * everyByte}, {0x2a * everyByte, 0x46 * everyByte, negInt},
	}
}()

// try returns the bits of the results that vary with the undefined bits of the sources. It also reports whether
// the first result only repeats those bits.
func (s *propagator) try() (varying [maxResults]uint64, unchanged bool) {
	in := s.in
	s.trial = s.values
	s.evaluate()
	base, outcome := s.outcome, &s.outcome
	unchanged = s.elementBits == 0
	for n := range len(trialValues) + 1 {
		shared := s.values[0] | s.values[1] // the last trial makes two sources equal, if they can be
		fill := [3]uint64{shared, shared, all}
		if n < len(trialValues) {
			fill = trialValues[n]
		}
		var given uint64
		for i := range in.Src {
			s.trial[i] = s.values[i] | fill[s.fills[i]]&s.sources[i].bits
			given |= s.trial[i] & s.sources[i].bits
		}
		s.evaluate()
		settled := true
		unchanged = unchanged && outcome[0]^base[0] == given && base[0]&given == 0
		for i, t := range in.Form.Dst {
			varying[i] |= s.widenToElements(outcome[i] ^ base[i])
			settled = settled && varying[i] == t.Mask()
		}
		if settled {
			return varying, false
		}
	}
	return varying, unchanged
}

// widenToElements extends changed to whole elements.
func (s *propagator) widenToElements(changed uint64) uint64 {
	if s.elementBits == 0 {
		return changed
	}
	for element := all >> (64 - s.elementBits); element != 0; element <<= s.elementBits {
		if changed&element != 0 {
			changed |= element
		}
	}
	return changed
}
