package warp

import (
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

type shuffleMode uint8

const (
	up shuffleMode = iota
	down
	butterfly
	index
	shuffleModeCount
)

var shuffleModes = map[string]shuffleMode{"up": up, "down": down, "bfly": butterfly, "idx": index}

// source returns the lane that lane reads, and whether the one that it asks for is in range. c packs the
// clamp value with, in its second byte, the mask that divides the warp into segments.
func (mode shuffleMode) source(lane int, b, c uint64) (uint8, bool) {
	delta, segment := int(b%lanes.Warp), int(c>>8%lanes.Warp)
	lowest := lane & segment
	bound := lowest | int(c%lanes.Warp)&^segment
	var from int
	switch mode {
	case up:
		from = lane - delta
	case down:
		from = lane + delta
	case butterfly:
		from = lane ^ delta
	default:
		from = lowest | delta&^segment
	}
	if mode == up && from < bound || mode != up && from > bound {
		return uint8(lane), false
	}
	return uint8(from), true
}

type shuffleOp struct {
	mode          shuffleMode
	a, b, c, d, p *lower.Operand
}

func decodeShuffle(d *lower.Decoder) {
	n := 4 + int(bit(d.Has("sync")))
	name, t := d.Need("up", "down", "bfly", "idx"), d.Type(ir.B32)
	args := d.Args(n, n)
	value, valid := d.Pair(&args[0])
	d.EmitCollective(lower.OpShuffle, &shuffleOp{
		mode: shuffleModes[name],
		a:    d.Src(&args[1], t), b: d.Src(&args[2], t), c: d.Src(&args[3], t), d: d.Dst(value, t), p: d.Dst(valid, ir.Pred),
	}, args[4:])
}

// Source is shuffleMode.source, for the compiler.
func (op *shuffleOp) Source(lane int, b, c uint64) (uint8, bool) { return op.mode.source(lane, b, c) }

func (op *shuffleOp) Combine(_ engine.Dispatch, m *engine.WarpCollective) {
	a, b, c := m.Read(0), m.Read(1), m.Read(2)
	var values, valid [lanes.Warp]uint64
	var sources [lanes.Warp]uint8
	var absent bool
	for lane := range lanes.Bits(m.Lanes) {
		from, ok := op.mode.source(lane, b[lane], c[lane])
		values[lane] = a[from]
		valid[lane] = bit(ok)
		sources[lane] = from
		absent = absent || m.Lanes>>from&1 == 0
	}
	m.Write(0, &values)
	m.Write(1, &valid)
	m.Shuffled(&sources, absent)
}

// A shufflePlan is a shuffle worked out for operands that all lanes share. It never changes.
type shufflePlan struct {
	clamp uint64
	order vec.Permutation
	valid uint32
	fits  bool                // the vector kernel can do it
	tiles *[lanes.Warp]uint32 // the lanes of each one's segment, unless some lane reads from another
}

// plans has the last plan for each mode, distance and segment mask.
var plans [shuffleModeCount][lanes.Warp][lanes.Warp]atomic.Pointer[shufflePlan]

func (mode shuffleMode) plan(b, c uint64) *shufflePlan {
	cached := &plans[mode][b%lanes.Warp][c>>8%lanes.Warp]
	if plan := cached.Load(); plan != nil && plan.clamp == c%lanes.Warp {
		return plan
	}
	plan := &shufflePlan{clamp: c % lanes.Warp}
	var from [lanes.Warp]uint8
	for lane := range from {
		var ok bool
		from[lane], ok = mode.source(lane, b, c)
		plan.valid |= uint32(bit(ok)) << lane
	}
	plan.fits = plan.order.Set(&from)
	plan.tiles = tilesOf(&from, int(c>>8%lanes.Warp))
	cached.Store(plan)
	return plan
}

func tilesOf(from *[lanes.Warp]uint8, segment int) *[lanes.Warp]uint32 {
	var tiles [lanes.Warp]uint32
	for lane, source := range from {
		for other := range lanes.Warp {
			tiles[lane] |= uint32(bit(other&segment == lane&segment)) << other
		}
		if tiles[lane]>>source&1 == 0 {
			return nil
		}
	}
	return &tiles
}

// TilesFor is Tiles for the compiler, which knows the operands.
func (op *shuffleOp) TilesFor(b, c uint64) *[lanes.Warp]uint32 { return op.mode.plan(b, c).tiles }

func (op *shuffleOp) Tiles(b engine.Dispatch) *[lanes.Warp]uint32 {
	delta, sameDelta := b.Uniform(op.b)
	clamp, sameClamp := b.Uniform(op.c)
	if !sameDelta || !sameClamp {
		return nil
	}
	return op.TilesFor(delta, clamp)
}

func (op *shuffleOp) RunWhole(b engine.Dispatch) bool {
	delta, sameDelta := b.Uniform(op.b)
	clamp, sameClamp := b.Uniform(op.c)
	if !sameDelta || !sameClamp {
		return false
	}
	plan := op.mode.plan(delta, clamp)
	if !plan.fits {
		return false
	}
	routines := vec.Portable
	if b.Launch.Path.Native() {
		routines = vec.Native
	}
	in := b.Lanes(op.a)
	if out := b.Overwrite(op.d); b.Active.Dense() {
		routines.Permute(out, in, &plan.order, b.Active.Lo, b.Active.Hi)
	} else {
		for w := range b.Active.Warps() {
			routines.Permute(out, in, &plan.order, w, w+1)
		}
	}
	if !op.p.Dead {
		valid := (*lanes.Words)(b.Overwrite(op.p))
		for w := range b.Active.Warps() {
			valid[w] = plan.valid
		}
	}
	return true
}
