package jit

import (
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/hostmem"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A payload is the bytes that a row of lanes loads or stores: either words or pairs.
type payload struct {
	words []vector   // the first 32 bits of each lane, then the next, and so on; bits past the access's size are arbitrary
	pairs recipe.Row // of an access of 8 bytes, as 64-bit lanes

	zeroExtended bool // those bits are zero after all
}

func (p *payload) word(i int) vector {
	if p.words == nil {
		p.words = []vector{recipe.Halves(p.pairs, 0), recipe.Halves(p.pairs, 1)}
	}
	return p.words[i]
}

// interleave joins two words of each lane into 64-bit lanes.
func interleave(low, high vector) recipe.Row {
	even, odd := x86.Do(x86.VPUNPCKLDQ, low, high), x86.Do(x86.VPUNPCKHDQ, low, high)
	return recipe.Row{lowerHalves(even, odd), upperHalves(even, odd)}
}

func lowerHalves(a, b vector) vector { return x86.Do(x86.VINSERTI128, a, b, x86.Imm(1)) }
func upperHalves(a, b vector) vector { return x86.Do(x86.VPERM2I128, a, b, x86.Imm(0x31)) }

// transpose takes each half of four vectors as a matrix of words.
func transpose(v []vector) (out []vector) {
	for _, unpack := range []*x86.Op{x86.VPUNPCKLDQ, x86.VPUNPCKHDQ} {
		first, second := x86.Do(unpack, v[0], v[1]), x86.Do(unpack, v[2], v[3])
		out = append(out, x86.Do(x86.VPUNPCKLQDQ, first, second), x86.Do(x86.VPUNPCKHQDQ, first, second))
	}
	return out
}

// load compiles a load. All of a region's loads come before its stores, so none may follow a store that it could see.
func (b *builder) load(in *lower.Inst, guard *mask) bool {
	attr := in.Attr.(*lower.Transfer)
	pointers := attr.Element == 8 && attr.Integer
	if slices.ContainsFunc(b.storedSpaces, func(space ir.Space) bool { return mayAlias(space, in.Site.Space) }) ||
		pointers && (guard != nil || b.path.mask != nil) {
		return false
	}
	a, ok := b.access(in, guard)
	if !ok {
		return false
	}
	address := b.read(in.Site.Base)
	if pointers {
		if b.addressRegisters == nil {
			b.addressRegisters = map[Slot]*lanes.Value{}
		}
		slot := ^Slot(in.Site.Index)
		b.addressRegisters[slot] = b.Cache(in.Site).Addresses
		b.bind(slot, false, address)
	}
	if b.Observed {
		b.announce(a)
	}
	payloads := b.fetchWithNeighbours(in, a)
	if payloads == nil {
		payloads = eachRow(b, func(r int) *payload { return b.fetch(a, attr.Element, r) })
	}
	for i, dst := range attr.Data {
		v := &value{class: dst.Class, rows: eachRow(b, func(r int) recipe.Row { return payloads[r].element(attr, i) })}
		if a.pattern == lanes.Flat {
			v = &value{class: dst.Class, pattern: lanes.Flat, base: v.rows[0][0], now: b.peek(in, address, i)}
		}
		b.write(dst, v, guard)
	}
	return true
}

// peek returns what a load from a uniform address, which is in bounds, would give now.
func (b *builder) peek(in *lower.Inst, address *value, i int) uint64 {
	attr, cache := in.Attr.(*lower.Transfer), b.Cache(in.Site)
	offset := (address.now+cache.offsetOf(in.Site))&in.Site.Mask - *cache.Base
	x := hostmem.ReadWord(unsafe.Add(*cache.Memory, int(offset)+i*attr.Element), attr.Element)
	if spare := 64 - 8*attr.Element; attr.Signed {
		return uint64(int64(x<<spare)>>spare) & attr.Data[i].Type.Mask()
	}
	return x
}

// element returns the ith element of a load, as it goes into its register.
func (p *payload) element(attr *lower.Transfer, i int) recipe.Row {
	switch {
	case attr.Element == 8 && p.pairs != nil:
		return p.pairs
	case attr.Element == 8:
		return interleave(p.word(2*i), p.word(2*i+1))
	}
	dst, at, spare := attr.Data[i], i*attr.Element, 32-8*attr.Element
	x, extend := shl(p.word(at/4), spare-8*(at%4)), x86.VPMOVZXDQ
	switch {
	case attr.Signed:
		x, extend = shifted(x86.VPSRAD, x, spare), x86.VPMOVSXDQ
	case p.zeroExtended && len(attr.Data) == 1:
		x = p.word(0)
	default:
		x = shr(x, spare)
	}
	switch {
	case dst.Class == lower.WideClass:
		return recipe.Widen(extend, x)
	case attr.Signed && dst.Type.Size() < 4:
		x = and(x, x86.Splat32(uint32(dst.Type.Mask())))
	}
	return recipe.Row{x}
}

// neighbourhood is how many instructions ahead a load looks for others that read the next words.
const neighbourhood = 48

// fetchWithNeighbours reads scattered words four at a time, if this load and later ones want four that are adjacent, as of
// a struct or in an unrolled loop. That takes less time than one gather. Otherwise it returns nil.
func (b *builder) fetchWithNeighbours(in *lower.Inst, a access) []*payload {
	const word, quad = 4, 16
	if a.size != word || a.pattern != nil && (a.pattern == lanes.Flat || a.pattern.Rows && a.pattern.Step <= word) {
		return nil
	}
	if fetched := a.fetched[a.displacement]; fetched != nil || in.Guard != nil {
		return fetched
	}
	wanted := 1 // a bit for each word
	for pc := b.pc + 1; pc < b.pc+neighbourhood && !b.Starts[pc] && !writes(b.Insts[pc-1], in.Site.Base); pc++ {
		if next := b.Insts[pc]; next.Op == lower.OpLoad && next.Guard == nil && next.Site.Base.Slot == in.Site.Base.Slot && next.Site.Size == word {
			if distance := next.Site.Offset - in.Site.Offset; distance < quad {
				wanted |= 1 << (distance / word)
			}
		}
		if b.Insts[pc].Op.Has(lower.Terminates) {
			break
		}
	}
	if wanted != 1<<(quad/word)-1 {
		return nil
	}
	a.include(a.displacement + quad - word)
	if a.fetched == nil {
		a.fetched = map[int][]*payload{}
	}
	for r := range b.rows {
		for i, v := range a.fetchQuadsAt(b.offsetsOf(a, r)).words {
			at := a.displacement + word*i
			a.fetched[at] = append(a.fetched[at][:r], &payload{words: []vector{v}})
		}
	}
	return a.fetched[a.displacement]
}

func writes(in *lower.Inst, o *lower.Operand) bool {
	return slices.ContainsFunc(in.Dst, func(dst *lower.Operand) bool { return dst.Slot == o.Slot })
}

func (b *builder) offsetsOf(a access, r int) vector {
	if a.pattern == nil {
		return a.offsets[r]
	}
	return b.deltas(a.pattern, r)
}

// fetch reads one row of a load.
func (b *builder) fetch(a access, element, r int) *payload {
	from := a.memory.Plus(a.displacement)
	if a.pattern == nil {
		return a.fetchScattered(a.offsets[r], !b.Packed)
	}
	p := b.rowsOf(a.pattern)
	if !p.regular {
		return a.fetchScattered(b.deltas(a.pattern, r), !b.Packed)
	}
	from = p.row(from, r)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(p.offsets[:]))))
	if p.fillsLines() {
		b.step(r, b.prefetch(a, r)...)
	}
	switch {
	case p.consecutive(a.size) && a.size < 4:
		return &payload{words: []vector{x86.DoWith([...]*x86.Op{1: x86.VPMOVZXBD, 2: x86.VPMOVZXWD}[a.size], from)}, zeroExtended: true}
	case p.consecutive(a.size) && a.size == 4:
		return &payload{words: []vector{x86.Load(from)}}
	case p.consecutive(a.size) && a.size == 8:
		return &payload{pairs: recipe.Row{x86.Load(from), x86.Load(from.Plus(x86.VectorBytes))}}
	case a.size == 8 && (element == 8 || distinct > 2):
		return &payload{pairs: recipe.Row{broadcasts(from, p.offsets[:4], 8), broadcasts(from, p.offsets[4:], 8)}}
	case a.size == 16 && (element == 8 || distinct > 2):
		return fetchQuads(func(lane int) x86.Memory { return from.Plus(p.offsets[lane]) })
	case distinct > 4:
		if words := shuffled(from, p.offsets, a.size); words != nil {
			return &payload{words: []vector{words}}
		}
		return a.fetchScattered(b.deltas(a.pattern, r), false)
	}
	out := &payload{}
	for at := 0; at < a.size; at += 4 {
		out.words = append(out.words, broadcasts(from.Plus(at), p.offsets[:], min(a.size, 4)))
	}
	return out
}

// broadcasts fills a vector with the elements at the given offsets from m, reading each different one once.
func broadcasts(m x86.Memory, offsets []int, size int) (out vector) {
	words := x86.Lanes / len(offsets)
	for i, offset := range offsets {
		if slices.Index(offsets, offset) < i {
			continue
		}
		chosen := 0
		for word := range x86.Lanes {
			if offsets[word/words] == offset {
				chosen |= 1 << word
			}
		}
		out = blendWords(out, x86.DoWith(x86.Broadcast(size), m.Plus(offset)), chosen)
	}
	return out
}

// blendWords returns old, which may be nil, with the chosen words from another vector.
func blendWords(old, from vector, chosen int) vector {
	if old == nil {
		return from
	}
	return x86.Do(x86.VPBLENDD, old, from, x86.Imm(chosen))
}

// shuffled returns the elements of up to 4 bytes at the given offsets from m, if each half of the row lies in a few
// windows of 16 bytes. It reads nothing before the first element or after the last.
func shuffled(m x86.Memory, offsets [lanes.Row]int, size int) (out vector) {
	const window, maxWindows, zeroes = x86.VectorBytes / 2, 3, 0x80808080
	lastStart := slices.Max(offsets[:]) + size - window
	if lastStart < slices.Min(offsets[:]) {
		return nil
	}
	var found [lanes.Row]bool
	for range maxWindows {
		var starts [2]int
		var control [x86.Lanes]uint32
		for lane, offset := range offsets {
			if lane%4 == 0 {
				starts[lane/4] = lastStart
			}
			if !found[lane] {
				starts[lane/4] = min(starts[lane/4], offset)
			}
		}
		for lane, offset := range offsets {
			control[lane] = zeroes
			if at := offset - starts[lane/4]; !found[lane] && at+size <= window {
				control[lane], found[lane] = uint32(at)*0x01010101+0x03020100, true
			}
		}
		bytes := x86.DoWith(x86.VBROADCASTI128, m.Plus(starts[0]))
		if starts[1] != starts[0] {
			bytes = x86.DoWith(x86.VINSERTI128, m.Plus(starts[1]), bytes, x86.Imm(1))
		}
		picked := x86.Do(x86.VPSHUFB, bytes, x86.Constant(control))
		if out != nil {
			picked = or(out, picked)
		}
		out = picked
		if !slices.Contains(found[:], false) {
			return out
		}
	}
	return nil
}

// fetchQuads reads 16 bytes for each lane.
func fetchQuads(at func(lane int) x86.Memory) *payload {
	quads := make([]vector, 4)
	for lane := range quads {
		quads[lane] = x86.DoWith(x86.VINSERTI128, at(lane+4), x86.DoWith(x86.VBROADCASTI128, at(lane)), x86.Imm(1))
	}
	return &payload{words: transpose(quads)}
}

// fetchScattered reads a row at any offsets.
func (a access) fetchScattered(offsets vector, maybeConsecutive bool) *payload {
	switch a.size {
	case 1, 2, 4:
		return &payload{words: []vector{x86.Gather(a.memory.Plus(a.displacement), offsets, a.size, maybeConsecutive)}}
	case 8:
		return &payload{pairs: fetchPairs(a.lanesAt(offsets))}
	}
	return a.fetchQuadsAt(offsets)
}

func (a access) fetchQuadsAt(offsets vector) *payload { return fetchQuads(a.lanesAt(offsets)) }

// lanesAt returns a function that gives the memory of each lane.
func (a access) lanesAt(offsets vector) func(lane int) x86.Memory {
	m, table := a.memory.Plus(a.displacement), x86.Saved(offsets)
	return func(lane int) x86.Memory {
		m.Index = x86.IndexAt(table.Plus(4 * lane))
		return m
	}
}

// fetchPairs reads 8 bytes for each lane.
func fetchPairs(at func(lane int) x86.Memory) recipe.Row {
	pairs := make(recipe.Row, 2)
	for lane := range lanes.Row {
		pairs[lane/4] = blendWords(pairs[lane/4], x86.DoWith(x86.VPBROADCASTQ, at(lane)), 3<<(2*(lane%4)))
	}
	return pairs
}
