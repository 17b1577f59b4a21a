package jit

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/lower"
)

type vector = *x86.Node

func and(a, b vector) vector     { return x86.Do(x86.VPAND, a, b) }
func or(a, b vector) vector      { return x86.Do(x86.VPOR, a, b) }
func xor(a, b vector) vector     { return x86.Do(x86.VPXOR, a, b) }
func add32(a, b vector) vector   { return x86.Do(x86.VPADDD, a, b) }
func add64(a, b vector) vector   { return x86.Do(x86.VPADDQ, a, b) }
func sub64(a, b vector) vector   { return x86.Do(x86.VPSUBQ, a, b) }
func shl(a vector, n int) vector { return shifted(x86.VPSLLD, a, n) }
func shr(a vector, n int) vector { return shifted(x86.VPSRLD, a, n) }
func allOnes() vector            { return x86.Splat32(math.MaxUint32) }

func shifted(op *x86.Op, a vector, n int) vector {
	if n == 0 {
		return a
	}
	return x86.Do(op, a, x86.Imm(n))
}

// above compares unsigned 64-bit lanes.
func above(a, b vector) vector {
	return x86.Do(x86.VPCMPGTQ, xor(a, x86.Splat64(1<<63)), xor(b, x86.Splat64(1<<63)))
}

// splat returns a constant in every lane of a register of the given class.
func splat(class lower.Class, x uint64) vector {
	switch class {
	case lower.WideClass:
		return x86.Splat64(x)
	case lower.PredClass:
		return x86.Splat32(-uint32(x & 1))
	}
	return x86.Splat32(uint32(x))
}

func sumOp(class lower.Class) *x86.Op {
	if class == lower.WideClass {
		return x86.VPADDQ
	}
	return x86.VPADDD
}

func vectorsIn(class lower.Class) int {
	if class == lower.WideClass {
		return 2
	}
	return 1
}

func bitsOf(class lower.Class) uint64 {
	if class == lower.WideClass {
		return math.MaxUint64
	}
	return math.MaxUint32
}

// A value is what a register holds at some point of a region.
type value struct {
	class lower.Class

	// If there is a pattern, the value is base + addend + the pattern's delta. The prologue computes base, in every
	// lane of a vector. It is nil in a constant.
	pattern   *lanes.Pattern
	base      vector
	addend    uint64
	now       uint64      // base + addend, as the region is compiled
	invariant *x86.Memory // where base lies, if it changes only from launch to launch
	sum       vector      // base + addend

	rows     []recipe.Row // the lanes; those of a pattern are made when first needed
	loose    []recipe.Row // the same before NaNs were made canonical, or nil
	computed bool         // the lanes are best computed in the program's order, and not when first used
	indexed  *indexed     // another form of 64-bit lanes, or nil
	mask     *mask        // of a predicate that has been a guard
}

// An indexed is a 64-bit base plus a multiple of a 32-bit index. As an address, it can be checked in 32 bits.
type indexed struct {
	base   vector
	index  *value
	signed bool
	scale  uint64
}

func constant(class lower.Class, v lanes.Value) *value {
	return &value{class: class, pattern: v.Pat, addend: v.Base, now: v.Base}
}

// concrete returns a value that has a pattern as it is now.
func (v *value) concrete() lanes.Value { return lanes.Value{Base: v.now, Pat: v.pattern} }

// with returns v's base plus another pattern and a constant.
func (v *value) with(offset lanes.Value) *value {
	bits := bitsOf(v.class)
	return &value{class: v.class, pattern: offset.Pat, base: v.base, addend: (v.addend + offset.Base) & bits, now: (v.now + offset.Base) & bits}
}

// scalar returns base + addend.
func (v *value) scalar() vector {
	switch {
	case v.sum != nil:
	case v.base == nil:
		v.sum = splat(v.class, v.addend)
	case v.addend == 0:
		v.sum = v.base
	default:
		v.sum = x86.Do(sumOp(v.class), v.base, splat(v.class, v.addend))
	}
	return v.sum
}

// scalar64 is scalar in 64-bit lanes.
func (v *value) scalar64() vector {
	switch {
	case v.base == nil:
		return x86.Splat64(v.addend)
	case v.class == lower.WideClass:
		return v.scalar()
	}
	return and(v.scalar(), x86.Splat64(math.MaxUint32))
}

// uniformRow returns the row that has v's base in every lane.
func (v *value) uniformRow() recipe.Row {
	return slices.Repeat(recipe.Row{v.scalar()}, vectorsIn(v.class))
}

func (v *value) looseLanes(r int) recipe.Row {
	if v.loose == nil {
		return v.rows[r]
	}
	return v.loose[r]
}

// eachRow returns f of each row of the main loop.
func eachRow[T any](b *builder, f func(r int) T) []T {
	rows := make([]T, b.rows)
	for r := range rows {
		rows[r] = f(r)
	}
	return rows
}

// lanes returns v's rows.
func (b *builder) lanes(v *value) []recipe.Row {
	if v.rows == nil {
		v.rows = eachRow(b, func(r int) recipe.Row {
			if v.pattern == lanes.Flat {
				return v.uniformRow()
			}
			return v.expand(b.deltas(v.pattern, r))
		})
	}
	return v.rows
}

// expand returns one row of a value that has a pattern.
func (v *value) expand(deltas vector) recipe.Row {
	switch {
	case v.class == lower.PredClass:
		return recipe.Row{x86.Do(x86.VPCMPGTD, deltas, x86.Splat32(0))}
	case v.class == lower.WideClass:
		wide := recipe.Widen(x86.VPMOVZXDQ, deltas)
		return recipe.Row{add64(wide[0], v.scalar()), add64(wide[1], v.scalar())}
	case v.base == nil && v.addend == 0:
		return recipe.Row{deltas}
	}
	return recipe.Row{add32(deltas, v.scalar())}
}

// patternRows is how the code reads a pattern.
type patternRows struct {
	table  x86.Memory
	first  [rowsPerWarp]*x86.Pointer // the delta of each row's first lane
	stride int                       // from one of those to the next, if an operand can step so far

	regular bool // in every row, the other lanes lie at offsets from that
	offsets [lanes.Row]int

	packed vector // the deltas of a Packed row
}

func (p *patternRows) deltas(r int) x86.Memory { return p.table.Rows(x86.VectorBytes, r) }

// row returns where a row's first lane lies, if the pattern's offsets count from m.
func (p *patternRows) row(m x86.Memory, r int) x86.Memory {
	if p.stride != 0 {
		return m.Rows(p.stride, r)
	}
	m.Index = p.first[r]
	return m
}

// deltas returns those of a row of the main loop.
func (b *builder) deltas(pattern *lanes.Pattern, r int) vector {
	p := b.rowsOf(pattern)
	if !b.Packed {
		return x86.Load(p.deltas(r))
	}
	if p.packed == nil {
		p.packed = b.gatherRow(p.table, lower.WordClass)[0]
	}
	return p.packed
}

func (b *builder) rowsOf(pattern *lanes.Pattern) *patternRows {
	if p := b.patterns[pattern]; p != nil {
		return p
	}
	p := &patternRows{table: x86.At(&pattern.Delta[0]), regular: !b.Packed || pattern == lanes.Flat}
	for r := range p.first {
		if pattern != lanes.Flat {
			p.first[r] = x86.IndexAt(p.deltas(r))
		}
	}
	for t, delta := range pattern.Delta[:b.Warps*lanes.Warp] {
		offset := int(delta) - int(pattern.Delta[t-t%lanes.Row])
		if t < lanes.Row {
			p.offsets[t] = offset
		}
		p.regular = p.regular && p.offsets[t%lanes.Row] == offset
	}
	if pattern.Linear && p.regular && slices.Contains([]uint32{1, 4, 8, 16}, pattern.Step) {
		p.stride = int(pattern.Step) * lanes.Row
	}
	b.patterns[pattern] = p
	return p
}

// consecutive reports whether the lanes of every row lie size bytes apart.
func (p *patternRows) consecutive(size int) bool {
	for lane, offset := range p.offsets {
		if offset != lane*size {
			return false
		}
	}
	return p.regular
}

// fillsLines reports whether the lanes of every row rise by steps of no more than a cache line.
func (p *patternRows) fillsLines() bool {
	const line = 64
	return p.regular && slices.IsSorted(p.offsets[:]) && p.offsets[1] > 0 && p.offsets[lanes.Row-1] < lanes.Row*line
}

// Where the fields of a lanes.Value lie.
const (
	baseField    = int(unsafe.Offsetof(lanes.Value{}.Base))
	patternField = int(unsafe.Offsetof(lanes.Value{}.Pat))
)

func addressOf(p *lanes.Pattern) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

// register returns where the interpreter keeps a slot.
func (b *builder) register(slot Slot) x86.Memory {
	if slot < 0 {
		return x86.At(b.addressRegisters[slot])
	}
	return x86.Registers.Plus(int(slot) * b.Layout.Size)
}

// read returns an operand's value on the current path.
func (b *builder) read(o *lower.Operand) *value {
	slot := Slot(o.Slot)
	if bound, ok := b.path.written[slot]; ok {
		return bound.value
	}
	if b.inputs[slot] == nil && b.isFixed(o) {
		if now := b.Register(slot); now.Pat != nil {
			b.inputs[slot] = constant(o.Class, now)
		}
	}
	return b.input(slot, o.Class)
}

// input returns the value that a register has as the region starts.
func (b *builder) input(slot Slot, class lower.Class) *value {
	if v := b.inputs[slot]; v != nil {
		return v
	}
	now, at, v := b.Register(slot), b.register(slot), &value{class: class}
	b.inputs[slot] = v
	if b.AsLanes[slot] {
		b.region.Fill = append(b.region.Fill, slot)
		now.Pat = nil
	} else {
		b.region.Shapes[slot] = now.Pat
		b.require(at.Plus(patternField), addressOf(now.Pat))
	}
	if now.Pat == nil {
		v.rows = b.storedIn(slot).read(b, class)
		return v
	}
	v.pattern, v.now = now.Pat, now.Base
	switch {
	case class == lower.WideClass:
		v.base = x86.DoWith(x86.VPBROADCASTQ, at.Plus(baseField))
	case class == lower.WordClass:
		v.base = x86.DoWith(x86.VPBROADCASTD, at.Plus(baseField))
	case now.Pat == lanes.Flat:
		v.base = x86.Do(x86.VPCMPGTD, x86.DoWith(x86.VPBROADCASTD, at.Plus(baseField)), x86.Splat32(0))
	}
	if b.invariant[slot] && v.base != nil {
		v.invariant = new(at.Plus(baseField))
	}
	return v
}

// storedLanes is the array of a register's lanes.
type storedLanes struct {
	array x86.Memory
	rows  []recipe.Row // as they were when the region started, if it reads them
}

func (b *builder) storedIn(slot Slot) *storedLanes {
	if b.stored[slot] == nil {
		b.stored[slot] = &storedLanes{array: x86.Through(b.register(slot).Plus(b.Layout.Data))}
	}
	return b.stored[slot]
}

func (s *storedLanes) read(b *builder, class lower.Class) []recipe.Row {
	switch {
	case s.rows != nil:
	case b.Packed:
		s.rows = []recipe.Row{b.gatherRow(s.array, class)}
	default:
		s.rows = eachRow(b, func(r int) recipe.Row { return loadRow(s.array, class, r) })
	}
	return s.rows
}

// loadRow reads a row of an array of lanes, in which a predicate has a bit for each.
func loadRow(array x86.Memory, class lower.Class, r int) recipe.Row {
	if class == lower.PredClass {
		bits := x86.Constant([x86.Lanes]uint32{1, 2, 4, 8, 16, 32, 64, 128})
		return recipe.Row{x86.Do(x86.VPCMPEQD, and(x86.DoWith(x86.VPBROADCASTB, array.Rows(1, r)), bits), bits)}
	}
	row := make(recipe.Row, vectorsIn(class))
	for i := range row {
		row[i] = x86.Load(array.Rows(len(row)*x86.VectorBytes, r).Plus(i * x86.VectorBytes))
	}
	return row
}

// storeRow undoes loadRow. old is what loadRow gave for the same place, or nil.
func storeRow(array x86.Memory, class lower.Class, r int, row, old recipe.Row) (stores []vector) {
	for i, v := range row {
		store := x86.StoreSigns(array.Rows(1, r), v)
		if class != lower.PredClass {
			store = x86.Store(array.Rows(len(row)*x86.VectorBytes, r).Plus(i*x86.VectorBytes), x86.VectorBytes, v)
		}
		if old != nil {
			store.Overwriting(old[i])
		}
		stores = append(stores, store)
	}
	return stores
}

// newArray returns room in the frame for the lanes of a register. The arrays do not lie a power of two apart.
func (b *builder) newArray(class lower.Class) x86.Memory {
	return b.program.Reserve((b.Warps*rowsPerWarp*vectorsIn(class) + 2) * x86.VectorBytes)
}
