package interp

import (
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/algebra"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

const (
	// fusedBytes is about how much of the first-level cache the registers of fused blocks may take.
	fusedBytes = 32 << 10

	leastFusedThreads = 512
	smallBlock        = 64  // threads, which gain more from fusing than their addresses do from patterns
	maxFusedLocal     = 256 // the most local memory for each thread with which fusing pays
)

// fusion is engine.Code.Fusion for the entry point fn.
func fusion(fn *function, hasShared bool) engine.Fusion {
	if slices.ContainsFunc(fn.Insts, forbidsFusing) {
		return engine.Fusion{}
	}
	cooperates := hasShared || slices.ContainsFunc(fn.Insts, func(in *lower.Inst) bool { return in.Op == lower.OpBarrier })
	how := variations(fn)
	f := engine.Fusion{Threads: fusedThreads(fn, how), LargestBlock: lanes.Max, Cooperates: cooperates}
	for _, in := range fn.Insts {
		if in.Address != nil && how[in.Address.Base.ID]&shapeless != 0 {
			f.LargestBlock = smallBlock
		}
	}
	return f
}

// A variation is the ways in which a register's value differs among the threads of fused blocks.
type variation uint8

const (
	byThread variation = 1 << iota
	byBlock
	byData

	// What is uniform in a block is not in fused blocks, and keeps a pattern only through linear arithmetic.
	shapeless
)

// variations returns that of each register, by its ID.
func variations(fn *function) map[int]variation {
	all := map[int]variation{}
	for changed := true; changed; {
		changed = false
		for pc, in := range fn.Insts {
			var how variation
			for _, src := range in.Src {
				how |= all[src.ID]
			}
			switch s, special := in.Attr.(lower.Special); {
			case special && s.Varies == lower.ByThread:
				how = byThread
			case special && s.Register == lower.CtaID && s.Axis == 0:
				how = byBlock
			case in.Address != nil && in.Site.Space == ir.Shared && how&byThread == 0:
				how |= shapeless
			case how&(byThread|byBlock) == byBlock && !keepsPatterns(fn.ops[pc]):
				how |= shapeless
			}
			if in.Address != nil || in.Form != nil && in.Form.Dst[0].Float() {
				how |= byData
			}
			for _, dst := range in.Dst {
				changed = changed || how&^all[dst.ID] != 0
				all[dst.ID] |= how
			}
		}
	}
	return all
}

func keepsPatterns(op operation) bool {
	alu, pure := op.(*aluOp)
	return pure && !slices.Contains([]algebra.Kind{algebra.None, algebra.Float, algebra.And, algebra.Shift}, alu.algebra)
}

// fusedThreads returns how many threads are best run at once, or zero if fusing would not pay.
func fusedThreads(fn *function, how map[int]variation) int {
	if fn.LocalBytes > maxFusedLocal {
		return 0
	}
	size := map[int32]int{}
	for _, in := range fn.Insts {
		for _, dst := range in.Dst {
			if how[dst.ID]&byData != 0 && dst.Class != lower.PredClass {
				size[dst.Slot] = max(dst.Type.Size(), 4)
			}
		}
	}
	bytes := 1
	for _, n := range size {
		bytes += n
	}
	return max(min(fusedBytes/bytes, lanes.Max), leastFusedThreads)
}

// forbidsFusing reports whether in could tell that other blocks run with its own, or may wait for one of them.
func forbidsFusing(in *lower.Inst) bool {
	switch in.Op {
	case lower.OpCompute, lower.OpKernelParam, lower.OpLocalAddress, lower.OpBranch, lower.OpExit, lower.OpStore, lower.OpActiveMask:
		return false
	case lower.OpSpecial:
		varies := in.Attr.(lower.Special).Varies
		return varies == lower.ByBlock || varies == lower.ByTime
	case lower.OpLoad:
		return in.Site.Space != ir.Shared && in.Site.Mode.Order != lower.Weak
	case lower.OpAtomic:
		return in.Site.Space != ir.Shared && slices.ContainsFunc(in.Dst, func(dst *lower.Operand) bool { return !dst.Dead })
	case lower.OpBarrier: // at __syncthreads, to wait for more threads does no harm
		bar := in.Attr.(*lower.Barrier)
		id, fixed := bar.ID.Constant()
		return !fixed || id != 0 || bar.Count != nil || bar.Dst != nil || bar.Arrive
	}
	return !in.Op.Has(lower.Collective)
}

// spreadAccess moves each thread's part of an access to its own block's copy of the object.
func (b *core) spreadAccess(a *engine.Access, s *inlineCache) {
	if a.Pattern != nil {
		if terms := [2]*lanes.Pattern{a.Pattern, s.spread}; terms != s.terms {
			s.terms, s.sum = terms, b.sum(a.Pattern, s.spread)
		}
		a.Pattern = s.sum
	}
	if a.Pattern != nil {
		a.Offsets = a.Pattern.Delta
		return
	}
	offsets, starts := unsafe.Pointer(&a.Offsets[0]), unsafe.Pointer(&s.spread.Delta[0])
	b.routines.Arithmetic["add.s32"](unsafe.Pointer(&b.offsets[0]), offsets, starts, offsets, b.Active, 0)
	a.Offsets = b.offsets
}
