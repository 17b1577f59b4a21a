package engine

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// AllLanes is the member mask that names a whole warp.
const AllLanes = 1<<lanes.Warp - 1

// A WarpCollective is the lanes of one warp that do a warp operation together. They may be at different
// instructions of the same kind, so operands are named by their index in each one's Src or Dst.
type WarpCollective struct {
	*Block
	Warp  int
	Lanes uint32
	Parts []Participants

	// From, for a shuffle, is the lane whose value each lane received. That lane may be absent.
	From *[lanes.Warp]uint8

	sources [lanes.Warp]uint8  // what From points to
	values  [lanes.Warp]uint64 // on their way to or from registers
}

// Participants are those of a collective's lanes that are at one instruction.
type Participants struct {
	Lanes uint32
	Frame *Frame
	Inst  *lower.Inst
}

// Read returns source i of every lane. Those of absent lanes are zero.
func (m *WarpCollective) Read(i int) [lanes.Warp]uint64 {
	m.values = [lanes.Warp]uint64{}
	for _, p := range m.Parts {
		p.Frame.regs.GetWarp(p.Inst.Src[i], m.Warp, p.Lanes, &m.values)
	}
	return m.values
}

// Ballot returns the lanes in which source i, a predicate, is true.
func (m *WarpCollective) Ballot(i int) (mask uint32) {
	for _, p := range m.Parts {
		mask |= (*lanes.Words)(p.Frame.regs.Lanes(p.Inst.Src[i]))[m.Warp] & p.Lanes
	}
	return mask
}

// Write sets result i of every lane.
func (m *WarpCollective) Write(i int, values *[lanes.Warp]uint64) {
	m.values = *values
	for _, p := range m.Parts {
		if dst := p.Inst.Dst[i]; !dst.Dead {
			p.Frame.regs.SetWarp(dst, m.Warp, p.Lanes, &m.values)
		}
	}
}

// Broadcast sets result i of every lane to the same value.
func (m *WarpCollective) Broadcast(i int, value uint64) {
	var values [lanes.Warp]uint64
	for lane := range values {
		values[lane] = value
	}
	m.Write(i, &values)
}

// Shuffled records the lane whose value each lane has received, and whether any of those was absent.
func (m *WarpCollective) Shuffled(from *[lanes.Warp]uint8, absent bool) {
	m.sources = *from
	m.From = &m.sources
	if absent {
		for _, o := range m.Launch.Observers {
			o.AbsentLane(m.Block)
		}
	}
}

// An alignedOp runs an AlignedOp for the warps that are all there, and holds the others back.
type alignedOp struct{ AlignedOp }

func (op alignedOp) Run(b Dispatch) {
	var late lanes.Set
	for w := b.Active.Lo; w < b.Active.Hi; w++ {
		switch here := b.Active.Words[w]; {
		case here != b.Live.Words[w]:
			late.AddWord(w, here)
		case here != 0:
			op.RunWarp(b, w)
		}
	}
	if late.Count > 0 {
		b.hold(&late, waiting)
	}
}

// A collectiveOp runs a CollectiveOp for the lanes whose members are all there, and holds the others back.
type collectiveOp struct {
	members *lower.Operand
	whole   WholeWarpOp // or nil
	tiled   TiledOp     // or nil
}

func (op *collectiveOp) Run(b Dispatch) {
	if op.whole != nil && !b.plain && len(b.onCollective) == 0 && b.Active.WholeWarps() && op.isWhole(b) && op.whole.RunWhole(b) {
		return
	}
	var late lanes.Set
	for w := b.Active.Lo; w < b.Active.Hi; w++ {
		late.AddWord(w, op.runInWarp(b, w, b.Active.Words[w]))
	}
	if late.Count > 0 {
		b.hold(&late, waiting)
	}
}

// isWhole reports whether the member masks of the active warps allow the fast path.
func (op *collectiveOp) isWhole(b Dispatch) bool {
	if mask, uniform := b.Uniform(op.members); uniform || op.tiled == nil {
		return uniform && mask == AllLanes
	}
	tiles := op.tiled.Tiles(b)
	if tiles == nil {
		return false
	}
	masks := unsafe.Slice((*[lanes.Warp]uint32)(b.Lanes(op.members)), b.Active.Hi)
	for w := range b.Active.Warps() {
		if masks[w] != *tiles {
			return false
		}
	}
	return true
}

// withMask returns those of some lanes of warp w whose member mask is mask.
func withMask(regs Registers, members *lower.Operand, w int, some, mask uint32) (same uint32) {
	if value, uniform := regs.Uniform(members); uniform {
		return some * uint32(bit(uint32(value) == mask))
	}
	masks := (*[lanes.Warp]uint32)(unsafe.Add(regs.Lanes(members), w*lanes.Warp*4))
	for lane := range lanes.Bits(some) {
		same |= uint32(bit(masks[lane] == mask)) << lane
	}
	return same
}

// runCollective runs an instruction for the lanes in b.collective.Parts.
func (b *Block) runCollective(in *lower.Inst, w int, party uint32) {
	m := &b.collective
	m.Block = b
	m.Warp, m.Lanes = w, party
	m.From = nil
	in.Attr.(CollectiveOp).Combine(Dispatch{b}, m)
	for _, o := range b.onCollective {
		o.Collective(m)
	}
}

// waitingAt returns the Collective or Aligned instruction that g waits at, or nil.
func (g *group) waitingAt() *lower.Inst {
	if g.state != waiting || g.Count == 0 || !g.inst().Op.Has(lower.Collective|lower.Aligned) {
		return nil
	}
	return g.inst()
}

// sameKind reports whether lanes at two Collective instructions can take part in one operation.
func sameKind(a, b *lower.Inst) bool {
	return a.Op == b.Op && slices.Equal(a.Source.Mods, b.Source.Mods)
}

// runInWarp runs the collectives whose lanes are all active, and returns the lanes that must wait for others.
func (op *collectiveOp) runInWarp(b Dispatch, w int, here uint32) (late uint32) {
	selfExcluded := false
	run := func(party uint32) {
		b.collective.Parts = append(b.collective.Parts[:0], Participants{party, b.group.frame, b.Inst()})
		b.runCollective(b.Inst(), w, party)
	}
	for here != 0 {
		mask := uint32(b.Get(op.members, w*lanes.Warp+bits.TrailingZeros32(here)))
		party := withMask(b.regs, op.members, w, here, mask)
		here &^= party
		if party&^mask != 0 {
			b.reportNotInMask(w, party&^mask, mask)
			selfExcluded = selfExcluded || party&mask == 0
		}
		if mask&b.Live.Words[w]&^party != 0 {
			late |= party
		} else {
			run(party)
		}
	}
	// Some lanes have a mask that names none of them. The result is undefined, and waiting would only add a deadlock to that report.
	if selfExcluded && late != 0 {
		run(late)
		return 0
	}
	return late
}

func (b *Block) reportNotInMask(w int, who, mask uint32) {
	if b.Launch.SkipSync {
		return
	}
	lane := bits.TrailingZeros32(who)
	var threads []finding.Thread
	for other := range lanes.Bits(who) {
		threads = append(threads, b.Thread(w*lanes.Warp+other))
	}
	b.Report(w*lanes.Warp+lane, &finding.Finding{
		Kind: finding.Sync, Count: len(threads), Threads: threads,
		Message: fmt.Sprintf("lane %d takes part in %s, but is not in its own mask", lane, b.Inst().Source.Name()),
		Details: []string{fmt.Sprintf("the mask is %#08x, and lanes %#08x are missing from it", mask, who)},
		Notes:   []string{"the mask must name every lane that makes the call; a whole warp is 0xffffffff"},
	})
}

// settleWarps runs the collectives whose lanes are now all waiting.
func (b *Block) settleWarps() {
	for _, g := range b.groups {
		for w, hi := g.Lo, g.Hi; w < hi; w++ {
			for rest := g.Words[w]; rest != 0 && g.waitingAt() != nil; {
				rest &^= b.gather(g, w, bits.TrailingZeros32(rest))
			}
		}
	}
}

// gather finds the lanes that wait to take part with one of g's, releases them if they are complete, and returns them.
func (b *Block) gather(g *group, w, lane int) (party uint32) {
	op, mask := g.waitingAt(), ^uint32(0)
	if op.Members != nil {
		mask = uint32(g.frame.regs.Get(op.Members, w*lanes.Warp+lane))
	}
	parts := b.collective.Parts[:0]
	for _, other := range b.groups {
		theirs, some := other.waitingAt(), other.Words[w]
		switch {
		case theirs == nil || !sameKind(theirs, op) || op.Members == nil && (theirs != op || other.frame != g.frame):
			continue
		case op.Members != nil:
			some = withMask(other.frame.regs, theirs.Members, w, some, mask)
		}
		if some != 0 {
			party |= some
			parts = append(parts, Participants{some, other.frame, other.inst()})
		}
	}
	b.collective.Parts = parts
	if mask&b.Live.Words[w]&^party != 0 {
		return party
	}
	threads := lanes.InWarp(w, party)
	if op.Members == nil {
		b.release(&threads, 0) // they merge, and run the instruction again as one
	} else {
		b.runCollective(op, w, party)
		b.release(&threads, 1)
	}
	return party
}
