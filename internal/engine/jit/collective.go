package jit

import (
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A shuffle is the attributes of that instruction.
type shuffle interface {
	// Source returns the lane that a lane reads, and whether the one that it asks for is in range.
	Source(lane int, b, c uint64) (uint8, bool)

	// TilesFor returns the member mask of each lane under which it does the same as for a whole warp, or nil.
	TilesFor(b, c uint64) *[lanes.Warp]uint32
}

// collective compiles a warp operation whose lanes are all active, and all name each other or else their tiles.
func (b *builder) collective(in *lower.Inst) bool {
	const wholeWarp = math.MaxUint32
	if !b.Whole || b.path.mask != nil {
		return false
	}
	if in.Op == lower.OpActiveMask {
		b.write(in.Dst[0], constant(lower.WordClass, lanes.Uniform(wholeWarp)), nil)
		return true
	}
	members := b.read(in.Members)
	tiles := b.tilesOf(in, members)
	if tiles == nil && (!isUniform(members) || members.now != wholeWarp || !b.pin(members, wholeWarp)) {
		return false
	}
	var combine func(*lower.Inst) []*value
	switch {
	case in.Op == lower.OpWarpBarrier:
		return !b.Observed
	case in.Op == lower.OpShuffle:
		combine = b.shuffle
	case in.Op == lower.OpVote:
		combine = b.vote
	case in.Op == lower.OpMatch && has(in, "any"):
		combine = b.match
	case in.Op == lower.OpRedux && !has(in, "f32"):
		combine = b.reduce
	default:
		return false
	}
	if b.rows != rowsPerWarp {
		b.again = newBuilder(b.Request, rowsPerWarp, b.stop)
		return false
	}
	if tiles != nil {
		b.requireTiles(in, tiles)
	}
	b.endRows()
	b.worth++
	for i, result := range combine(in) {
		b.write(in.Dst[i], result, nil)
	}
	return true
}

// tilesOf returns the member masks that a shuffle may be taken to have, if they vary by lane. Otherwise it returns nil.
func (b *builder) tilesOf(in *lower.Inst, members *value) *[lanes.Warp]uint32 {
	if in.Op != lower.OpShuffle || isUniform(members) || b.Caution[b.pc] != Speculate {
		return nil
	}
	choice, clamp := b.read(in.Src[1]), b.read(in.Src[2])
	if !isKnown(choice) || !isKnown(clamp) {
		return nil
	}
	return in.Attr.(shuffle).TilesFor(choice.now, clamp.now)
}

func isKnown(v *value) bool { return isUniform(v) && isConstant(v) }

// requireTiles tests each lane's member mask in the main loop.
func (b *builder) requireTiles(in *lower.Inst, tiles *[lanes.Warp]uint32) {
	for r, masks := range b.warpOf(in.Members) {
		wrong := xor(masks, x86.Constant([x86.Lanes]uint32(tiles[r*lanes.Row:])))
		if test := x86.FailIfAny(wrong, wrong, b.failure()); wrong.Varies() {
			b.step(r, test)
		} else {
			b.program.Prologue.Add(test)
		}
	}
	b.checksLanes = true
}

func has(in *lower.Inst, modifier string) bool { return slices.Contains(in.Source.Mods, modifier) }

// warpOf returns an operand's four rows of 32-bit lanes.
func (b *builder) warpOf(o *lower.Operand) []vector {
	rows := b.lanes(b.read(o))
	return eachRow(b, func(r int) vector { return rows[r][0] })
}

func (b *builder) newValue(class lower.Class, f func(r int) vector) *value {
	return &value{class: class, computed: true, rows: eachRow(b, func(r int) recipe.Row { return recipe.Row{f(r)} })}
}

func (b *builder) shuffle(in *lower.Inst) []*value {
	data, choice, clamp := b.warpOf(in.Src[0]), b.read(in.Src[1]), b.read(in.Src[2])
	if !isKnown(choice) || !isKnown(clamp) {
		return b.shuffleByLane(in, data)
	}
	var from, valid [rowsPerWarp][x86.Lanes]uint32
	for lane := range lanes.Warp {
		source, ok := in.Attr.(shuffle).Source(lane, choice.now, clamp.now)
		from[lane/lanes.Row][lane%lanes.Row] = uint32(source)
		if ok {
			valid[lane/lanes.Row][lane%lanes.Row] = math.MaxUint32
		}
	}
	return []*value{
		b.newValue(lower.WordClass, func(r int) vector { return pickKnown(data, from[r]) }),
		b.newValue(lower.PredClass, func(r int) vector { return x86.Constant(valid[r]) }),
	}
}

// pickKnown returns the given lanes of a warp.
func pickKnown(data []vector, from [x86.Lanes]uint32) (out vector) {
	var readers, places [rowsPerWarp]int // for each row, the lanes that read it and those of it that are read
	inPlace, overlap := true, false
	for lane, source := range from {
		readers[source/lanes.Row] |= 1 << lane
		places[source/lanes.Row] |= 1 << (source % lanes.Row)
		inPlace = inPlace && int(source%lanes.Row) == lane
	}
	taken := 0
	for _, some := range places {
		overlap = overlap || taken&some != 0
		taken |= some
	}
	permute := func(v vector) vector { return x86.Do(x86.VPERMD, x86.Constant(from), v) }
	for r, row := range data {
		switch {
		case places[r] == 0:
		case overlap:
			out = blendWords(out, permute(row), readers[r])
		default:
			out = blendWords(out, row, places[r])
		}
	}
	if overlap || inPlace {
		return out
	}
	return permute(out)
}

// shuffleByLane follows PTX ISA, "shfl.sync", for operands that are not known.
func (b *builder) shuffleByLane(in *lower.Inst, data []vector) []*value {
	choices, clamps := b.warpOf(in.Src[1]), b.warpOf(in.Src[2])
	inWarp := func(v vector) vector { return and(v, x86.Splat32(lanes.Warp-1)) }
	var invalid [rowsPerWarp]vector
	values := b.newValue(lower.WordClass, func(r int) vector {
		lane := add32(x86.Ramp(1), x86.Splat32(uint32(r*lanes.Row)))
		delta, segment := inWarp(choices[r]), inWarp(shr(clamps[r], 8))
		inSegment := func(v vector) vector { return or(and(lane, segment), x86.Do(x86.VPANDN, segment, v)) }
		bound, from := inSegment(inWarp(clamps[r])), inSegment(delta)
		switch {
		case has(in, "up"):
			from = x86.Do(x86.VPSUBD, lane, delta)
		case has(in, "down"):
			from = add32(lane, delta)
		case has(in, "bfly"):
			from = xor(lane, delta)
		}
		invalid[r] = x86.Do(x86.VPCMPGTD, from, bound)
		if has(in, "up") {
			invalid[r] = x86.Do(x86.VPCMPGTD, bound, from)
		}
		from = x86.Do(x86.VBLENDVPS, from, lane, invalid[r])
		odd, upper := shl(from, 28), shl(from, 27) // the two bits of the row's number, as signs
		pair := func(first int) vector {
			return x86.Do(x86.VBLENDVPS, x86.Do(x86.VPERMD, from, data[first]), x86.Do(x86.VPERMD, from, data[first+1]), odd)
		}
		return x86.Do(x86.VBLENDVPS, pair(0), pair(2), upper)
	})
	return []*value{values, b.newValue(lower.PredClass, func(r int) vector { return xor(invalid[r], allOnes()) })}
}

func (b *builder) vote(in *lower.Inst) []*value {
	p := b.warpOf(in.Src[0])
	packed := x86.Do(x86.VPACKSSWB, x86.Do(x86.VPACKSSDW, p[0], p[1]), x86.Do(x86.VPACKSSDW, p[2], p[3]))
	result := x86.ByteSigns(x86.Do(x86.VPERMD, x86.Constant([x86.Lanes]uint32{0, 4, 1, 5, 2, 6, 3, 7}), packed))
	all, none := x86.Do(x86.VPCMPEQD, result, allOnes()), x86.Do(x86.VPCMPEQD, result, x86.Splat32(0))
	switch {
	case has(in, "all"):
		result = all
	case has(in, "any"):
		result = xor(none, allOnes())
	case has(in, "uni"):
		result = or(all, none)
	}
	return []*value{b.newValue(in.Dst[0].Class, func(int) vector { return result })}
}

// match compares each lane with every lane in turn, from the highest, and shifts the answers in.
func (b *builder) match(in *lower.Inst) []*value {
	rows := b.lanes(b.read(in.Src[0]))
	halves := [][]vector{b.warpOf(in.Src[0])}
	if in.Src[0].Class == lower.WideClass {
		halves = nil
		for which := range uint8(2) {
			halves = append(halves, eachRow(b, func(r int) vector { return recipe.Halves(rows[r], which) }))
		}
	}
	var peers [rowsPerWarp]vector
	for _, half := range halves {
		saved := eachRow(b, func(r int) x86.Memory { return x86.Saved(half[r]) })
		equal := eachRow(b, func(int) vector { return x86.Splat32(0) })
		for lane := lanes.Warp - 1; lane >= 0; lane-- {
			other := x86.DoWith(x86.VPBROADCASTD, saved[lane/lanes.Row].Plus(lane%lanes.Row*4))
			for r, sofar := range equal {
				equal[r] = x86.Do(x86.VPSUBD, add32(sofar, sofar), x86.Do(x86.VPCMPEQD, half[r], other))
			}
			b.step(0, slices.Clone(equal)...)
		}
		for r, v := range equal {
			if peers[r] != nil {
				v = and(v, peers[r])
			}
			peers[r] = v
		}
	}
	return []*value{b.newValue(lower.WordClass, func(r int) vector { return peers[r] })}
}

func (b *builder) reduce(in *lower.Inst) []*value {
	var combine *recipe.Recipe
	for _, operation := range []string{"add", "min", "max", "and", "or", "xor"} {
		for _, t := range []string{"u32", "s32", "b32"} {
			if has(in, operation) && has(in, t) {
				combine = recipe.For(operation + "." + t)
			}
		}
	}
	with := func(x, y vector) vector { return combine.Compute(recipe.Row{x}, recipe.Row{y}, recipe.Row{x})[0] }
	rows := b.warpOf(in.Src[0])
	total := with(with(rows[0], rows[1]), with(rows[2], rows[3]))
	for distance := uint32(1); distance < x86.Lanes; distance *= 2 {
		total = with(total, x86.Do(x86.VPERMD, xor(x86.Ramp(1), x86.Splat32(distance)), total))
	}
	return []*value{b.newValue(lower.WordClass, func(int) vector { return total })}
}
