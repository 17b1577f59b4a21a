package jit

import (
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// store compiles a store. It gets a loop of its own after the main one, so that as in the interpreter every thread
// makes one access before any makes the next. The observers may read memory between the two.
func (b *builder) store(in *lower.Inst, guard *mask) bool {
	if b.Observed {
		return false
	}
	a, ok := b.access(in, guard)
	if !ok {
		return false
	}
	attr := in.Attr.(*lower.Transfer)
	var data []recipe.Row
	for _, src := range attr.Data {
		data = append(data, b.carry(src.Class, b.lanes(b.read(src))))
	}
	var threads, offsets vector
	if a.mask != nil {
		threads = b.carryVectors(b.threadsIn(a.mask))
	} else if b.masked() {
		threads = activeRow(0)
	}
	if a.pattern == nil || b.Packed && a.pattern != lanes.Flat {
		offsets = b.carryVectors(eachRow(b, func(r int) vector { return b.offsetsOf(a, r) }))
	} else {
		offsets = x86.Load(b.rowsOf(a.pattern).deltas(0))
	}
	body := b.loop(1)
	b.scatter(body, a, pack(data, attr.Element), offsets, threads)
	b.stores = append(b.stores, body)
	b.storedSpaces = append(b.storedSpaces, in.Site.Space)
	return true
}

// addsToShared reports whether in adds integers to shared memory, which no other core can see, and ignores the old values.
func addsToShared(in *lower.Inst) bool {
	return in.Op == lower.OpAtomic && in.Site.Space == ir.Shared && has(in, "add") && (has(in, "u32") || has(in, "s32")) &&
		!slices.ContainsFunc(in.Dst, func(o *lower.Operand) bool { return !o.Dead })
}

// accumulate compiles such an atomic as it would a store. The lanes that take no part add zero.
func (b *builder) accumulate(in *lower.Inst, guard *mask) bool {
	if b.Observed {
		return false
	}
	a, ok := b.access(in, guard)
	if !ok {
		return false
	}
	addends, threads := b.lanes(b.read(in.Src[1])), b.threadsIn(a.mask)
	addend := b.carryVectors(eachRow(b, func(r int) vector {
		x := addends[r][0]
		if threads != nil {
			x = and(x, threads[r])
		}
		if b.Packed {
			x = and(x, unpadded())
		}
		return x
	}))
	body, saved := b.loop(1), x86.Saved(addend)
	at := a.lanesAt(b.carryVectors(eachRow(b, func(r int) vector { return b.offsetsOf(a, r) })))
	if a.mask != nil {
		body.Add(x86.SkipRowUnless(addend))
	}
	for lane := range lanes.Row {
		body.Add(x86.AddWord(at(lane), saved.Plus(4*lane)))
	}
	b.stores = append(b.stores, body)
	b.storedSpaces = append(b.storedSpaces, ir.Shared)
	return true
}

// carry returns some lanes of the main loop as a later loop sees them.
func (b *builder) carry(class lower.Class, rows []recipe.Row) recipe.Row {
	if len(rows) == 1 && !rows[0][0].Varies() && !rows[0][len(rows[0])-1].Varies() {
		return rows[0]
	}
	array := b.newArray(class)
	for r, row := range rows {
		b.step(r, storeRow(array, class, r, row, nil)...)
	}
	return loadRow(array, class, 0)
}

func (b *builder) carryVectors(rows []vector) vector {
	return b.carry(lower.WordClass, eachRow(b, func(r int) recipe.Row { return recipe.Row{rows[r]} }))[0]
}

// pack joins the elements of a store.
func pack(data []recipe.Row, element int) *payload {
	p := &payload{}
	for i, row := range data {
		x := row[0]
		if len(row) == 2 {
			x = recipe.Halves(row, 0)
		}
		if element < 4 && len(data) > 1 {
			x = and(x, x86.Splat32(1<<(8*element)-1))
		}
		switch at := i * element; {
		case element == 8 && len(data) == 1:
			p.pairs = row
		case element == 8:
			p.words = append(p.words, x, recipe.Halves(row, 1))
		case at%4 == 0:
			p.words = append(p.words, x)
		default:
			p.words[at/4] = or(p.words[at/4], shl(x, 8*(at%4)))
		}
	}
	return p
}

// arrange returns a payload as it would lie in memory if the lanes were consecutive, and where each lane's bytes are.
func (p *payload) arrange(size int) (image []vector, at func(lane int) x86.Memory) {
	saved := func(vectors []vector) (places []x86.Memory) {
		for _, v := range vectors {
			places = append(places, x86.Saved(v))
		}
		return places
	}
	switch size {
	case 8:
		if p.pairs == nil {
			p.pairs = interleave(p.words[0], p.words[1])
		}
		places := saved(p.pairs)
		return p.pairs, func(lane int) x86.Memory { return places[lane/4].Plus(lane % 4 * size) }
	case 16:
		quads := transpose(p.words)
		places := saved(quads)
		image = []vector{lowerHalves(quads[0], quads[1]), lowerHalves(quads[2], quads[3]), upperHalves(quads[0], quads[1]), upperHalves(quads[2], quads[3])}
		return image, func(lane int) x86.Memory { return places[lane%4].Plus(lane / 4 * size) }
	}
	words := x86.Saved(p.words[0])
	return []vector{narrow(p.words[0], size)}, func(lane int) x86.Memory { return words.Plus(4 * lane) }
}

// narrow packs the low 1, 2 or 4 bytes of each lane together.
func narrow(words vector, size int) vector {
	var bytes, order [x86.Lanes]uint32
	switch size {
	case 1:
		bytes, order = [x86.Lanes]uint32{0: 0x0C080400, 4: 0x0C080400}, [x86.Lanes]uint32{0, 4}
	case 2:
		bytes, order = [x86.Lanes]uint32{0: 0x05040100, 1: 0x0D0C0908, 4: 0x05040100, 5: 0x0D0C0908}, [x86.Lanes]uint32{0, 1, 4, 5}
	default:
		return words
	}
	return x86.Do(x86.VPERMD, x86.Constant(order), x86.Do(x86.VPSHUFB, words, x86.Constant(bytes)))
}

// rewrite stores some words by loading and storing the one or two vectors that they lie in, and reports whether it could.
// No other core may be using the words in between.
func rewrite(body *x86.Body, row x86.Memory, offsets [lanes.Row]int, words, threads vector) bool {
	sorted := slices.Compact(slices.Sorted(slices.Values(offsets[:])))
	first, last := sorted[0], sorted[len(sorted)-1]+4-x86.VectorBytes
	if len(sorted) < lanes.Row || last-first > x86.VectorBytes {
		return false
	}
	var blends, stores []vector
	for _, start := range slices.Compact([]int{first, last}) {
		var from, stored [x86.Lanes]uint32
		for lane, offset := range offsets {
			if word := (offset - start) / 4; offset >= start && word < x86.Lanes {
				from[word], stored[word] = uint32(lane), math.MaxUint32
			}
		}
		moved, chosen := words, threads
		if from != *x86.Ramp(1).Words || slices.Contains(stored[:], 0) {
			moved = x86.Do(x86.VPERMD, x86.Constant(from), words)
			chosen = and(x86.Do(x86.VPERMD, x86.Constant(from), threads), x86.Constant(stored))
		}
		blended := x86.Do(x86.VBLENDVPS, x86.Load(row.Plus(start)), moved, chosen)
		blends, stores = append(blends, blended), append(stores, x86.Store(row.Plus(start), x86.VectorBytes, blended))
	}
	body.Add(slices.Concat(blends, stores)...) // the vectors may overlap, and a load of part of a store would wait for it
	return true
}

// scatter fills in the loop of a store. threads is nil if every lane takes part.
func (b *builder) scatter(body *x86.Body, a access, data *payload, offsets, threads vector) {
	to := a.memory.Plus(a.displacement)
	image, source := data.arrange(a.size)
	var p *patternRows
	if a.pattern != nil {
		p = b.rowsOf(a.pattern)
	}
	regular := p != nil && p.regular
	consecutive := regular && p.consecutive(a.size)
	row := to
	if regular {
		row = p.row(to, 0)
	}
	if regular && p.fillsLines() {
		body.Add(b.prefetch(a, 0)...)
	}
	switch {
	case threads == nil && consecutive:
		for i, part := range image {
			body.Add(x86.Store(row.Plus(i*x86.VectorBytes), min(a.size*lanes.Row, x86.VectorBytes), part))
		}
		return
	case threads != nil && regular && a.size == 4 && a.space == ir.Shared && rewrite(body, row, p.offsets, image[0], threads):
		return
	case threads == nil && regular:
		for lane, offset := range p.offsets {
			body.Add(x86.Copy(row.Plus(offset), source(lane), a.size))
		}
		return
	}

	whole := offsets
	if threads != nil {
		whole = x86.Do(x86.VBLENDVPS, x86.Splat32(maxOffset+1), offsets, threads)
	}
	if a.mask != nil {
		body.Add(x86.SkipRowUnless(threads))
	}
	if (consecutive || !regular) && !b.Packed {
		body.Add(x86.StoreIfConsecutive(to, whole, a.size, image))
	}
	if threads == nil {
		at := a.lanesAt(offsets)
		for lane := range lanes.Row {
			body.Add(x86.Copy(at(lane), source(lane), a.size))
		}
		return
	}
	// Inactive lanes write to a sink, which takes no branch.
	start, sink := add64(a.pointer, x86.Splat64(uint64(a.displacement))), x86.DoWith(x86.VPBROADCASTQ, x86.Frame.Plus(sinkField))
	wide := recipe.Widen(x86.VPMOVZXDQ, offsets)
	pointers := blend(threads, recipe.Row{add64(wide[0], start), add64(wide[1], start)}, recipe.Row{sink, sink})
	for lane := range lanes.Row {
		body.Add(x86.Copy(x86.Through(x86.Saved(pointers[lane/4]).Plus(lane%4*8)), source(lane), a.size))
	}
}
