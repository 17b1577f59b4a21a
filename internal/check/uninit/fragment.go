package uninit

import (
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// The matrix instructions work out for themselves which elements of their results are undefined. They are given
// the undefined bits of each byte, and one taint to stand for the origin of them all.

// fragmentOrigin returns v as the origin of a matrix fragment.
func fragmentOrigin(v taint) engine.FragmentOrigin {
	if v.bits == 0 {
		return nil
	}
	v.size, v.terms = 0, 0 // where one byte came from says nothing of the rest
	return v
}

// Join implements [engine.FragmentOrigin].
func (v taint) Join(other engine.FragmentOrigin) engine.FragmentOrigin {
	second, _ := other.(taint)
	return v.join(second)
}

// fragmentTaint returns the taint behind a matrix fragment's undefined bytes, and whether it has any.
func fragmentTaint(c *engine.FragmentBuffer) (taint, bool) {
	v, ok := c.Origin.(taint)
	v.computed = v.computed || c.Computed
	return v, ok
}

// RegisterShadow marks the undefined bytes of one warp's register.
func (tr *tracker) RegisterShadow(b *engine.Block, o *lower.Operand, warp int, undefined []byte) engine.FragmentOrigin {
	if !tr.followsRegisters {
		return nil
	}
	var worst taint
	f, size := tr.registers.file(b.Frame()), len(undefined)/lanes.Warp
	for lane := range lanes.Bits(f.inWarp(o, warp)) {
		v := f.get(o, warp*lanes.Warp+lane)
		for i := range size {
			undefined[lane*size+i] = byte(v.bits >> (8 * i))
		}
		worst = worst.join(v)
	}
	return fragmentOrigin(worst)
}

// SetRegisterShadow taints one warp's register.
func (tr *tracker) SetRegisterShadow(b *engine.Block, o *lower.Operand, warp int, undefined []byte, c *engine.FragmentBuffer) {
	v, tainted := fragmentTaint(c)
	if !tainted && !tr.followsRegisters {
		return
	}
	f, size := tr.followRegisters(b).file(b.Frame()), len(undefined)/lanes.Warp
	if f.inWarp(o, warp) != 0 {
		threads := lanes.InWarp(warp, 1<<lanes.Warp-1)
		f.clean(o, &threads)
	}
	for lane := 0; tainted && lane < lanes.Warp; lane++ {
		v.bits = 0
		for i, mark := range undefined[lane*size:][:size] {
			if mark != 0 {
				v.bits |= 0xff << (8 * i)
			}
		}
		f.set(o, warp*lanes.Warp+lane, v)
	}
}

// MemoryShadow marks the undefined bytes that an access reads.
func (tr *tracker) MemoryShadow(b *engine.Block, a *engine.Access, undefined []byte) engine.FragmentOrigin {
	s := tr.shadowOf(a.Backing)
	if tr.isDefined(s, a) {
		return nil
	}
	var worst taint
	r := reader{tracker: tr, block: b, access: a, shadow: s}
	for t := range a.Threads.All() {
		at := position(a, t)
		for f := range s.undefinedRanges(at, a.Size) {
			memory.Fill(undefined[f.at-at:][:f.size], f.bits)
			worst = worst.join(r.taint(t, f))
		}
		undefined = undefined[a.Size:]
	}
	return fragmentOrigin(worst)
}

// SetMemoryShadow taints the bytes that an access writes.
func (tr *tracker) SetMemoryShadow(b *engine.Block, a *engine.Access, undefined []byte, c *engine.FragmentBuffer) {
	tr.defineAccess(tr.shadowOf(a.Backing), a)
	v, tainted := fragmentTaint(c)
	if !tainted {
		return
	}
	for t := range a.Threads.All() {
		for i, mark := range undefined[:a.Size] {
			if mark != 0 && !tr.storeTaint(b, a, t, uint64(i), 1, v.with(0xff)) {
				break
			}
		}
		undefined = undefined[a.Size:]
	}
}
