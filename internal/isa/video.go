package isa

import (
	"math"
	"strings"
)

// PTX ISA, "Video Instructions".
func init() {
	scalar := func(line string) {
		define(line+" d.SEL, a{.SEL}, b{.SEL}, c", scalarVideo)
		define(line+".add|min|max d, a{.SEL}, b{.SEL}, c", scalarVideo)
		define(line+" d, a{.SEL}, b{.SEL}", scalarVideo)
	}
	for _, op := range []string{"vadd", "vsub", "vabsdiff", "vmin", "vmax"} {
		scalar(op + ".I32.I32.I32{.sat}")
	}
	scalar("vshl.I32.I32.u32{.sat}.clamp|wrap")
	scalar("vshr.I32.I32.u32{.sat}.clamp|wrap")
	scalar("vset.I32.I32.CMP")
	define("vmad.I32.I32.I32{.sat}{.shr7|shr15} d, {-}a{.SEL}, {-}b{.SEL}, {-}c", videoMultiplyAdd)
	define("vmad.I32.I32.I32.po{.sat}{.shr7|shr15} d, a{.SEL}, b{.SEL}, c", videoMultiplyAdd)

	for _, op := range []string{"vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"} {
		define(op+"2.I32.I32.I32{.sat|add} d{.MASK2}, a{.SEL2}, b{.SEL2}, c", simdVideo)
		define(op+"4.I32.I32.I32{.sat|add} d{.MASK4}, a{.SEL4}, b{.SEL4}, c", simdVideo)
	}
	define("vset2.I32.I32.CMP{.add} d{.MASK2}, a{.SEL2}, b{.SEL2}, c", simdVideo)
	define("vset4.I32.I32.CMP{.add} d{.MASK4}, a{.SEL4}, b{.SEL4}, c", simdVideo)
}

// videoSigns says which of d, a and b are signed. A comparison names no type for d, which is unsigned.
func videoSigns(s *spec) (d, a, b bool) {
	n := len(s.types)
	return n == 3 && s.types[0].Signed(), s.types[n-2].Signed(), s.types[n-1].Signed()
}

// videoOperation is the primary operation, on values wide enough not to overflow.
func videoOperation(s *spec) func(a, b int64) int64 {
	n, r := countOf(s), pick(s, relations)
	switch strings.TrimRight(s.opcode(), "24") {
	case "vadd":
		return func(a, b int64) int64 { return a + b }
	case "vsub":
		return func(a, b int64) int64 { return a - b }
	case "vavrg":
		return func(a, b int64) int64 { return (a + b + int64(bit(a+b >= 0))) >> 1 }
	case "vabsdiff":
		return func(a, b int64) int64 { return max(a-b, b-a) }
	case "vmin":
		return func(a, b int64) int64 { return min(a, b) }
	case "vmax":
		return func(a, b int64) int64 { return max(a, b) }
	case "vshl":
		return func(a, b int64) int64 { return a << n.of(uint64(b)) }
	case "vshr":
		return func(a, b int64) int64 { return a >> n.of(uint64(b)) }
	default:
		return func(a, b int64) int64 { return int64(holds(r, a, b)) }
	}
}

// A part is a byte, a half or the whole of a word.
type part struct {
	integer
	position uint64
}

func partOf(selector string, signed bool) part {
	if selector == "" {
		return part{newInteger(32, signed), 0}
	}
	width := uint(8)
	if selector[0] == 'h' {
		width = 16
	}
	return part{newInteger(width, signed), uint64(selector[1]-'0') * uint64(width)}
}

func (p part) read(word uint64) int64 { return p.value(word >> p.position) }

// merge replaces this part of word with the low bits of x.
func (p part) merge(x int64, word uint64) uint64 {
	return word&^(p.mask<<p.position) | uint64(x)&p.mask<<p.position
}

// Since Volta the scalar video instructions are sequences that ptxas expands, and when values overflow
// these depart from the manual's pseudo-code. What follows is what the GPU computes.

func scalarVideo(s *spec) eval {
	signedD, signedA, signedB := videoSigns(s)
	pd, pa, pb := partOf(s.args[0].selector, signedD), partOf(s.args[1].selector, signedA), partOf(s.args[2].selector, signedB)
	primary, saturate, secondary := videoOperation(s), videoSaturation(s, pd), videoSecondary(s, pd)
	return func(a, b, c uint64) uint64 {
		return secondary(saturate(primary(pa.read(a), pb.read(b))), c) & math.MaxUint32
	}
}

func (s *spec) videoShift() bool { return s.opcode() == "vshl" || s.opcode() == "vshr" }

func videoSaturation(s *spec, d part) func(x int64) int64 {
	word, intermediate := integerOf(s.to()), newInteger(34, true)
	switch {
	case !s.has("sat"):
		return func(x int64) int64 { return x }
	case s.videoShift(): // to a word, even before a merge
		return func(x int64) int64 { return word.limit(intermediate.value(uint64(x))) }
	case d.mask != word.mask: // a negative value counts as too large
		return func(x int64) int64 { return int64(min(uint64(x), d.max())) }
	case d.sign == 0: // and here a large one is left to wrap
		return func(x int64) int64 { return max(x, 0) }
	}
	return d.limit
}

// videoSecondary combines the result so far with c.
func videoSecondary(s *spec, d part) func(x int64, c uint64) uint64 {
	op := s.opcode()
	switch {
	case s.has("add"):
		return func(x int64, c uint64) uint64 { return uint64(x) + c }
	case s.args[0].selector == "h1": // takes the upper half of x, not the lower
		return func(x int64, c uint64) uint64 { return d.merge(x>>16, c) }
	case !s.has("min") && !s.has("max"):
		return d.merge
	}
	// The first type gives the sign of the comparison, even for vset.
	word, wide := integerOf(s.to()), newInteger(64, s.to().Signed())
	narrow, least := s.has("sat") && s.videoShift() || op == "vadd" || op == "vsub", s.has("min")
	return func(x int64, c uint64) uint64 {
		if narrow {
			x = int64(int32(x))
		}
		if wide.rank(uint64(x)) < wide.rank(word.extend(c)) == least {
			return uint64(x)
		}
		return c
	}
}

// videoMultiplyAdd reads each source as a signed word, whatever its type.
func videoMultiplyAdd(s *spec) eval {
	_, signedA, signedB := videoSigns(s)
	negateProduct, negateC := s.args[1].negated != s.args[2].negated, s.args[3].negated
	if negateProduct && negateC {
		return nil
	}
	pa, pb := partOf(s.args[1].selector, signedA), partOf(s.args[2].selector, signedB)
	result := newInteger(32, signedA || signedB || negateProduct || negateC)
	scale, sat := pick(s, map[string]uint{"shr7": 7, "shr15": 15}), s.has("sat")
	productSign, cSign, one := 1-2*int64(bit(negateProduct)), 1-2*int64(bit(negateC)), int64(bit(s.has("po")))
	return func(a, b, c uint64) uint64 {
		sum := productSign*int64(int32(pa.read(a)))*int64(int32(pb.read(b))) + cSign*s32.value(c) + one
		if result.sign == 0 {
			sum = int64(uint64(sum) >> scale)
		} else {
			sum >>= scale
		}
		if sat {
			return result.clamp(sum)
		}
		return uint64(sum) & result.mask
	}
}

func simdVideo(s *spec) eval {
	selectors := [3]string{"h10", "h10", "h32"}
	if strings.HasSuffix(s.opcode(), "4") {
		selectors = [3]string{"b3210", "b3210", "b7654"}
	}
	for i := range selectors {
		if given := s.args[i].selector; given != "" {
			selectors[i] = given
		}
	}
	// A source selector names a part of b:a for each lane, the last lane first.
	signedD, signedA, signedB := videoSigns(s)
	var lanes [][3]part
	kind := selectors[0][:1]
	for _, digit := range selectors[0][1:] {
		at := len(selectors[1]) - 1 - int(digit-'0')
		lanes = append(lanes, [3]part{
			partOf(kind+string(digit), signedD),
			partOf(kind+selectors[1][at:at+1], signedA),
			partOf(kind+selectors[2][at:at+1], signedB),
		})
	}
	primary, sat, sum := videoOperation(s), s.has("sat"), s.has("add")
	return func(a, b, c uint64) uint64 {
		for _, lane := range lanes {
			x := primary(lane[1].read(b<<32|a), lane[2].read(b<<32|a))
			switch {
			case sum:
				c += uint64(x)
			case sat:
				c = lane[0].merge(lane[0].limit(x), c)
			default:
				c = lane[0].merge(x, c)
			}
		}
		return c & math.MaxUint32
	}
}
