// Package warp defines the instructions that the lanes in a member mask do together.
package warp

import (
	"fmt"
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// PTX ISA, "shfl.sync", "vote.sync", "match.sync", "redux.sync", "elect.sync" and "bar.warp.sync".
func init() {
	lower.Define("shfl", decodeShuffle,
		"shfl{.sync}.up|down|bfly|idx.b32 d{|p}, a, b, c{, membermask}; .sync: ptx6.0")
	lower.Define("vote", decodeVote,
		"vote{.sync}.all|any|uni.pred d, {!}a{, membermask}; .sync: ptx6.0",
		"vote{.sync}.ballot.b32 d, {!}a{, membermask}; .sync: ptx6.0")
	lower.Define("match", decodeMatch,
		"match.any.sync.b32|b64 d, a, membermask; sm_70 ptx6.0",
		"match.all.sync.b32|b64 d{|p}, a, membermask; sm_70 ptx6.0")
	lower.Define("redux", decodeRedux,
		"redux.sync.add|min|max.u32|s32 d, a, membermask; sm_80 ptx7.0",
		"redux.sync.and|or|xor.b32 d, a, membermask; sm_80 ptx7.0",
		"redux.sync.min|max{.abs}{.NaN}.f32 d, a, membermask; sm_100f ptx8.6")
	lower.Define("elect.sync", decodeElect, "elect.sync d|p, membermask; sm_90 ptx8.0")
	lower.Define("bar.warp", decodeWarpBarrier, "bar.warp.sync membermask; ptx6.0")
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

type voteMode uint8

const (
	voteAll voteMode = iota
	voteAny
	voteUniform
	voteBallot
)

var voteModes = map[string]voteMode{"all": voteAll, "any": voteAny, "uni": voteUniform, "ballot": voteBallot}

type voteOp struct {
	mode      voteMode
	dst, vote *lower.Operand
}

func decodeVote(d *lower.Decoder) {
	n := 2 + int(bit(d.Has("sync")))
	op := &voteOp{mode: voteModes[d.Need("all", "any", "uni", "ballot")]}
	t := d.Type(ir.Pred, ir.B32)
	if (op.mode == voteBallot) != (t == ir.B32) {
		d.Refuse("")
	}
	args := d.Args(n, n)
	op.dst = d.Dst(&args[0], t)
	op.vote = d.Src(&args[1], ir.Pred)
	d.EmitCollective(lower.OpVote, op, args[2:])
}

// result returns the outcome of a vote, given the lanes whose predicate is true and all that take part.
func (op *voteOp) result(trues, all uint32) uint64 {
	switch op.mode {
	case voteAll:
		return bit(trues == all)
	case voteAny:
		return bit(trues != 0)
	case voteUniform:
		return bit(trues == 0 || trues == all)
	}
	return uint64(trues)
}

func (op *voteOp) Combine(_ engine.Dispatch, m *engine.WarpCollective) {
	m.Broadcast(0, op.result(m.Ballot(0), m.Lanes))
}

func (op *voteOp) RunWhole(b engine.Dispatch) bool {
	trues := (*lanes.Words)(b.Lanes(op.vote))
	out := b.Overwrite(op.dst)
	for w := range b.Active.Warps() {
		result := uint32(op.result(trues[w], engine.AllLanes))
		if op.mode != voteBallot {
			(*lanes.Words)(out)[w] = -result
			continue
		}
		warp := vec.At[[lanes.Warp]uint32](out, w)
		for lane := range warp {
			warp[lane] = result
		}
	}
	return true
}

type (
	matchOp struct{ all bool }
	reduxOp struct {
		form  *isa.Form
		mask  uint64 // the bits of a source that count: .abs drops the sign
		float bool
	}
	electOp struct{}
)

func decodeMatch(d *lower.Decoder) {
	d.Need("sync")
	all, t := d.Need("any", "all") == "all", d.Type(ir.B32, ir.B64)
	args := d.Args(3, 3)
	mask, same := d.Pair(&args[0])
	d.Dst(mask, ir.B32)
	d.Dst(same, ir.Pred)
	d.Src(&args[1], t)
	d.EmitCollective(lower.OpMatch, matchOp{all}, args[2:])
}

func (op matchOp) Combine(_ engine.Dispatch, m *engine.WarpCollective) {
	values := m.Read(0)
	var peers [lanes.Warp]uint64
	for rest := m.Lanes; rest != 0; {
		value, alike := values[bits.TrailingZeros32(rest)], uint32(0)
		for lane := range lanes.Bits(rest) {
			alike |= uint32(bit(values[lane] == value)) << lane
		}
		for lane := range lanes.Bits(alike) {
			peers[lane] = uint64(alike)
		}
		rest &^= alike
	}
	if !op.all {
		m.Write(0, &peers)
		return
	}
	agree := bit(peers[bits.TrailingZeros32(m.Lanes)] == uint64(m.Lanes))
	m.Broadcast(0, agree*uint64(m.Lanes))
	m.Broadcast(1, agree)
}

func decodeRedux(d *lower.Decoder) {
	d.Need("sync")
	name, t := d.Need("add", "min", "max", "and", "or", "xor"), d.Type(ir.U32, ir.S32, ir.B32, ir.F32)
	if d.Has("NaN") {
		name += ".NaN"
	}
	op := reduxOp{form: d.Form(fmt.Sprintf("%s.%s", name, t)), mask: t.Mask(), float: t == ir.F32}
	if d.Has("abs") {
		op.mask >>= 1
	}
	args := d.Args(3, 3)
	d.Dst(&args[0], t)
	d.Src(&args[1], t)
	d.EmitCollective(lower.OpRedux, op, args[2:])
}

func (op reduxOp) Combine(_ engine.Dispatch, m *engine.WarpCollective) {
	values := m.Read(0)
	total := values[bits.TrailingZeros32(m.Lanes)] & op.mask
	if op.float { // so that a lone NaN is made canonical too
		total = op.form.Eval(total, total, 0)
	}
	for lane := range lanes.Bits(m.Lanes & (m.Lanes - 1)) {
		total = op.form.Eval(total, values[lane]&op.mask, 0)
	}
	m.Broadcast(0, total)
}

func decodeElect(d *lower.Decoder) {
	args := d.Args(2, 2)
	id, leads := d.Pair(&args[0])
	d.Dst(id, ir.B32)
	d.Dst(leads, ir.Pred)
	d.EmitCollective(lower.OpElect, electOp{}, args[1:])
}

func (electOp) Combine(_ engine.Dispatch, m *engine.WarpCollective) {
	var leads [lanes.Warp]uint64
	leader := bits.TrailingZeros32(m.Lanes)
	leads[leader] = 1
	m.Broadcast(0, uint64(leader))
	m.Write(1, &leads)
}

type warpBarrierOp struct{}

func decodeWarpBarrier(d *lower.Decoder) {
	d.Need("sync")
	d.EmitCollective(lower.OpWarpBarrier, warpBarrierOp{}, d.Args(1, 1))
}

func (warpBarrierOp) Combine(_ engine.Dispatch, m *engine.WarpCollective) { m.Synced() }

func (warpBarrierOp) RunWhole(b engine.Dispatch) bool {
	b.Synced(engine.Sync{Kind: engine.WarpBarrier, Threads: b.Active, Members: engine.AllLanes})
	return true
}
