package jit

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// accesses is what a builder knows of the region's loads and stores.
type accesses struct {
	checks           []*check
	stores           []*x86.Body
	storedSpaces     []ir.Space
	counted          []*mask
	addressRegisters map[Slot]*lanes.Value
	checksLanes      bool // the main loop can fail
}

// A check proves, at once, the bounds of the accesses that differ only in a constant displacement.
type check struct {
	checkKey
	site      *lower.Site // of the first, whose inline cache has the object
	cache     Cache
	pattern   *lanes.Pattern // of the offsets, if they have one
	origin    uint64         // the first's addend and offset, from which displacements count
	low, high int            // the least and the greatest displacement

	lowVector, spanVector vector // the constants low, and the bytes from there to the end of the last access

	pointer vector     // the host address that the offsets count from
	memory  x86.Memory // what that points to
	offsets []vector   // of each row, if the address has no pattern; those of inactive lanes are in bounds

	fetched map[int][]*payload // by displacement, the rows that an earlier load has read

	ahead                *x86.Memory // where the next access will probably be, if that has been prefetched
	pointerAt, offsetsAt int         // in the frame, for observers
}

// A checkKey is what the accesses of one check have in common.
type checkKey struct {
	checked *lanes.Pattern
	base    vector // if there is a pattern
	address *value // if not
	threads *mask  // likewise

	space  ir.Space
	kind   lower.AccessKind
	size   int
	width  uint64
	object uint64
	local  int
}

// An access is a load or a store whose check has been added.
type access struct {
	*check
	displacement int
	mask         *mask
}

const (
	maxDisplacement = 1 << 24
	maxOffset       = math.MaxInt32 // a gather's offsets are signed
	maxAccessBytes  = 16
)

func mayAlias(a, b ir.Space) bool {
	return a == ir.Generic || b == ir.Generic || lower.Window(a) == lower.Window(b)
}

// access adds the check of an instruction's accesses, and reports whether it could.
func (b *builder) access(in *lower.Inst, guard *mask) (access, bool) {
	site, m := in.Site, b.both(b.path.mask, guard)
	if site.Mode.Order != lower.Weak && in.Op != lower.OpAtomic || site.Size > maxAccessBytes || site.Described ||
		b.Observed && (m != nil || b.parted >= 0) { // the interpreter must be able to catch up without a scheduler
		return access{}, false
	}
	cache := b.Cache(site)
	if !cache.Usable {
		b.doubts.Stale = true
		return access{}, false
	}
	cache = b.useCache(cache)
	address := b.read(site.Base)
	key := checkKey{address: address, threads: m, space: site.Space, kind: site.Mode.Kind, size: int(site.Size), width: site.Mask, object: *cache.Base, local: cache.Local}
	origin := cache.offsetOf(site)
	patterned := address.pattern != nil && b.Caution[b.pc] == Speculate && (!cache.private() || b.Sum(address.pattern, cache.Spread) != nil)
	switch {
	case site.Mask != bitsOf(address.class):
		return access{}, false
	case patterned && fits(site, cache, address.concrete()):
		key.checked, key.base, key.address, key.threads = address.pattern, address.base, nil, nil
		origin += address.addend
	case *cache.Size > maxOffset:
		return access{}, false
	case patterned:
		b.doubts.Instructions = append(b.doubts.Instructions, b.pc)
	}
	b.worth++
	b.count(m)
	for _, c := range b.checks {
		displacement := int(origin - c.origin)
		if address.class != lower.WideClass {
			displacement = int(int32(displacement))
		}
		if c.checkKey == key && -maxDisplacement < displacement && displacement < maxDisplacement && displacement%key.size == 0 {
			c.include(displacement)
			return access{c, displacement, m}, true
		}
	}
	c := &check{checkKey: key, site: site, cache: cache, pattern: key.checked, origin: origin, lowVector: x86.Provisional(), spanVector: x86.Provisional()}
	c.include(0)
	b.checks = append(b.checks, c)
	stale := xor(field(cache, cache.Epoch), x86.DoWith(x86.VPBROADCASTQ, x86.Frame.Plus(int(unsafe.Offsetof(Header{}.Epoch)))))
	if cache.Local < 0 {
		b.program.Prologue.Add(x86.FailIfAny(stale, stale, int(StaleCache)))
	}
	if cache.SpreadAt != nil {
		b.require(fieldAt(cache, cache.SpreadAt), addressOf(*cache.SpreadAt))
	}
	if c.checked != nil {
		b.checkPattern(c, address)
	} else {
		b.checkLanes(c, address)
	}
	switch {
	case !cache.private():
	case c.checked != nil:
		c.pattern = b.Sum(c.checked, cache.Spread)
	default:
		for r, offsets := range c.offsets {
			c.offsets[r] = add32(offsets, b.deltas(cache.Spread, r))
		}
	}
	c.memory = x86.Through(x86.Saved(c.pointer))
	return access{c, 0, m}, true
}

// useCache readies a cache for the code to read.
func (b *builder) useCache(cache Cache) Cache {
	cache.at = x86.At(cache.Epoch)
	if cache.Local >= 0 && !slices.Contains(b.region.Locals, cache.Local) {
		b.region.Locals = append(b.region.Locals, cache.Local)
	}
	return cache
}

// private reports whether threads have different copies of the object.
func (c Cache) private() bool { return c.Spread != lanes.Flat }

// offsetOf returns what a site adds to its register, to give an address in the same terms as Base.
func (c Cache) offsetOf(site *lower.Site) uint64 {
	if c.Local >= 0 && site.Space == ir.Generic {
		return site.Offset - lower.LocalWindow
	}
	return site.Offset
}

// fits reports whether the accesses of all threads, active or not, are aligned and inside the cached object.
func fits(site *lower.Site, cache Cache, address lanes.Value) bool {
	first, span := (address.Base+cache.offsetOf(site))&site.Mask, uint64(address.Pat.Span)
	start := first - *cache.Base
	return span < maxOffset && start < *cache.Size && span+site.Size <= *cache.Size-start && (first|uint64(address.Pat.Bits))&(site.Size-1) == 0
}

func (c *check) include(displacement int) {
	c.low, c.high = min(c.low, displacement), max(c.high, displacement)
	span := uint64(c.high - c.low + c.size)
	if c.checked != nil {
		span += uint64(c.checked.Span)
	}
	*c.lowVector.Words = *x86.Splat64(uint64(c.low)).Words
	*c.spanVector.Words = *x86.Splat64(span).Words
}

// field returns one of a cache's in every lane.
func field[T any](cache Cache, p *T) vector { return x86.DoWith(x86.VPBROADCASTQ, fieldAt(cache, p)) }

func fieldAt[T any](cache Cache, p *T) x86.Memory {
	return cache.at.Plus(int(uintptr(unsafe.Pointer(p)) - uintptr(unsafe.Pointer(cache.Epoch))))
}

// room returns the greatest offset in the object at which the accesses can start. It is negative if there is none.
func (c *check) room() vector { return sub64(field(c.cache, c.cache.Size), c.spanVector) }

// checkPattern tests in the prologue that the accesses of all threads, active or not, are good.
func (b *builder) checkPattern(c *check, address *value) {
	first := add64(address.scalar64(), add64(c.lowVector, x86.Splat64(c.cache.offsetOf(c.site))))
	if address.class != lower.WideClass {
		first = and(first, x86.Splat64(c.width))
	}
	start, room := sub64(first, field(c.cache, c.cache.Base)), c.room()
	outside := and(or(or(start, room), sub64(room, start)), x86.Splat64(1<<63))
	bad := or(outside, and(first, x86.Splat64(uint64(c.size-1))))
	b.program.Prologue.Add(x86.FailIfAny(bad, bad, b.failure()))
	c.pointer = sub64(add64(field(c.cache, c.cache.Memory), start), c.lowVector)
}

// checkLanes tests each active lane's accesses in the main loop.
func (b *builder) checkLanes(c *check, address *value) {
	base, room := field(c.cache, c.cache.Base), c.room()
	bad := or(and(room, x86.Splat64(^uint64(maxOffset))), and(base, x86.Splat64(uint64(c.size-1))))
	b.program.Prologue.Add(x86.FailIfAny(bad, bad, b.failure()))
	c.pointer = sub64(field(c.cache, c.cache.Memory), c.lowVector)

	toOffset := sub64(add64(c.lowVector, x86.Splat64(c.cache.offsetOf(c.site))), base)
	offsetsOf, limit, threads := b.offsets(address, toOffset), x86.Do(x86.VPBROADCASTD, room), b.threadsIn(c.threads)
	c.offsets = eachRow(b, func(r int) vector {
		offsets, bad := offsetsOf(r)
		bad = or(x86.Do(x86.VPSUBD, x86.Do(x86.VPMAXUD, offsets, limit), limit), bad)
		if c.size > 1 {
			bad = or(bad, and(offsets, x86.Splat32(uint32(c.size-1))))
		}
		test := x86.FailIfAny(bad, bad, b.failure())
		if threads != nil {
			test, offsets = x86.FailIfAny(bad, threads[r], b.failure()), and(offsets, threads[r])
		}
		if offsets.Varies() {
			b.step(r, test)
		} else { // the load will be in the prologue too
			b.program.Prologue.Add(test)
		}
		return offsets
	})
	b.checksLanes = true
}

// offsets returns a function that gives a row of addresses plus a 64-bit scalar. The sums have 32 bits, and are right
// where the second result is zero.
func (b *builder) offsets(address *value, plus vector) func(r int) (sums, wrong vector) {
	const reach = 30 // a base and a scaled index within 2^reach of zero have a sum that does not wrap
	a := address.indexed
	if address.pattern != nil {
		a = &indexed{base: address.scalar(), index: constant(lower.WordClass, deltasOf(address)), scale: 1}
	}
	switch {
	case address.class != lower.WideClass:
		rows, addend := b.lanes(address), x86.Do(x86.VPBROADCASTD, plus)
		return func(r int) (sums, wrong vector) { return add32(rows[r][0], addend), x86.Splat32(0) }
	case a == nil || a.base == nil || b.Caution[b.pc] != Speculate && address.pattern == nil:
		rows := b.lanes(address)
		return func(r int) (sums, wrong vector) {
			wide := recipe.Row{add64(rows[r][0], plus), add64(rows[r][1], plus)}
			return recipe.Halves(wide, 0), recipe.Halves(wide, 1)
		}
	}
	base := add64(a.base, plus)
	b.program.Prologue.Add(x86.FailIfAny(add64(base, x86.Splat64(1<<reach)), x86.Splat64(^uint64(2<<reach-1)), b.failure()))
	rows, addend, scaleBits := b.lanes(a.index), x86.Do(x86.VPBROADCASTD, base), bits.Len64(a.scale-1)
	return func(r int) (sums, wrong vector) {
		index := rows[r][0]
		scaled := shl(index, scaleBits)
		if a.scale != 1<<scaleBits {
			scaled = x86.Do(x86.VPMULLD, index, x86.Splat32(uint32(a.scale)))
		}
		if a.signed {
			index = x86.Do(x86.VPABSD, index)
		}
		return add32(scaled, addend), shr(index, reach-scaleBits)
	}
}

// count notes an access by the active threads of a mask.
func (b *builder) count(m *mask) {
	if m == nil {
		b.region.Accesses++
		return
	}
	if m.accesses == 0 {
		b.counted = append(b.counted, m)
	}
	m.accesses++
}

// prefetch returns statements that ask for what a row of regular accesses will need next time, if the instruction
// moves as far again. The CPU's own prefetcher does not follow a block's bursts.
func (b *builder) prefetch(a access, r int) (statements []vector) {
	const line, maxPrefetched = 64, 8 * 64
	if lower.Window(a.space) != 0 || a.displacement != 0 {
		return nil
	}
	if a.ahead == nil {
		next := sub64(add64(a.pointer, a.pointer), field(a.cache, a.cache.Last))
		b.program.Prologue.Add(next, x86.Store(fieldAt(a.cache, a.cache.Last), 8, a.pointer))
		a.ahead = new(x86.Through(x86.Saved(next)))
	}
	p := b.rowsOf(a.pattern)
	for at := 0; at <= p.offsets[lanes.Row-1] && at < maxPrefetched; at += line {
		statements = append(statements, x86.Prefetch(p.row(a.ahead.Plus(at), r)))
	}
	return statements
}

// announce has a load described to the observers.
func (b *builder) announce(a access) {
	if a.pointerAt == 0 {
		at := b.program.Reserve(x86.VectorBytes)
		a.pointerAt = at.Offset
		b.program.Prologue.Add(x86.Store(at, 8, a.pointer))
	}
	if a.pattern == nil && a.offsetsAt == 0 {
		array := b.newArray(lower.WordClass)
		a.offsetsAt = array.Offset
		for r, offsets := range a.offsets {
			b.step(r, storeRow(array, lower.WordClass, r, recipe.Row{offsets}, nil)...)
		}
	}
	b.region.Loads = append(b.region.Loads, Load{
		PC: b.pc, Cached: a.site, Local: a.cache.Local, PointerAt: a.pointerAt, Displacement: a.displacement, Pattern: a.pattern, OffsetsAt: a.offsetsAt,
	})
}
