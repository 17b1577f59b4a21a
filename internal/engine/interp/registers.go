package interp

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A reg is one slot of a register file: a value for every thread of the block.
type reg struct {
	lanes.Value                // if Pat is nil, data alone holds the values
	data        unsafe.Pointer // allocated when first needed
	filled      bool           // data holds Value too
	class       lower.Class
}

// reg returns the slot that o names in the running frame.
func (b *core) reg(o *lower.Operand) *reg {
	// Slots come from lowering, never from the program's values.
	return (*reg)(unsafe.Add(b.regs, uintptr(o.Slot)*unsafe.Sizeof(reg{})))
}

func (r *reg) get(t int) uint64 {
	switch {
	case r.Pat != nil && r.class == lower.WideClass:
		return r.Base + uint64(r.Pat.Delta[t])
	case r.Pat != nil:
		return uint64(uint32(r.Base) + r.Pat.Delta[t])
	case r.class == lower.WordClass:
		return uint64(*vec.At[uint32](r.data, t))
	case r.class == lower.WideClass:
		return *vec.At[uint64](r.data, t)
	}
	return uint64(r.words()[t/lanes.Warp] >> (t % lanes.Warp) & 1)
}

// put sets one lane of a register that has no pattern.
func (r *reg) put(t int, value uint64) {
	switch r.class {
	case lower.WordClass:
		*vec.At[uint32](r.data, t) = uint32(value)
	case lower.WideClass:
		*vec.At[uint64](r.data, t) = value
	default:
		word := &r.words()[t/lanes.Warp]
		*word = *word&^(1<<(t%lanes.Warp)) | uint32(value&1)<<(t%lanes.Warp)
	}
}

func (r *reg) words() *lanes.Words { return (*lanes.Words)(r.data) }

var constantWords = func() (words [2]lanes.Words) {
	words[1] = lanes.First(lanes.Max).Words
	return words
}()

// lanesOf returns r's lanes, for reading only.
func (w *core) lanesOf(r *reg) unsafe.Pointer {
	switch {
	case r.Pat == nil || r.filled:
	case r.class == lower.PredClass && r.Pat == lanes.Flat:
		return unsafe.Pointer(&constantWords[r.Base&1])
	case r.class == lower.PredClass:
		return unsafe.Pointer(&r.Pat.Odd)
	case r.class == lower.WordClass && r.Base == 0:
		return unsafe.Pointer(&r.Pat.Delta[0])
	default:
		w.fill(r)
	}
	return r.data
}

// fill writes out r's pattern lane by lane.
func (w *core) fill(r *reg) {
	w.allocate(r)
	switch r.class {
	case lower.WordClass:
		w.routines.Fill32(r.data, &r.Pat.Delta[0], r.Base, w.warps)
	case lower.WideClass:
		w.routines.Fill64(r.data, &r.Pat.Delta[0], r.Base, w.warps)
	default:
		*r.words() = *(*lanes.Words)(w.lanesOf(r))
	}
	r.filled = true
}

// flatten readies r for writes to some of its lanes.
func (w *core) flatten(r *reg) *reg {
	if r.Pat != nil && !r.filled {
		w.fill(r)
	}
	r.Pat = nil
	return r
}

func (w *core) allocate(r *reg) {
	if r.data == nil {
		r.data = w.allocateLanes([lower.Classes]int{w.warps * lanes.Warp * 4, w.warps * lanes.Warp * 8, int(unsafe.Sizeof(lanes.Words{}))}[r.class])
	}
}

// allocateLanes returns size bytes on a cache line of their own. The spare line after them lets a 32-bit lane be
// read as 64 bits, and keeps registers from lying a power of two apart.
func (w *core) allocateLanes(size int) unsafe.Pointer {
	const line = 64
	words := (size + line) / 8
	if len(w.arena) < words {
		w.arena = make([]uint64, 4<<10) // Go aligns an object of this size to its page
	}
	p := unsafe.Pointer(&w.arena[0])
	w.arena = w.arena[words:]
	return p
}

// out readies o for a write by the active threads. Take the lanes of any sources first.
func (b *core) out(o *lower.Operand) (r *reg, keep bool) {
	r = b.reg(o)
	if b.MustKeep(o) {
		return b.flatten(r), true
	}
	b.allocate(r)
	r.Pat = nil
	return r, false
}

// assign sets o to v in the active threads.
func (b *core) assign(o *lower.Operand, v lanes.Value) {
	r := b.reg(o)
	if b.MayKeep(o) && b.merges(o, r, v) {
		return
	}
	r.Value, r.filled = v, false
}

func (b *core) merges(o *lower.Operand, r *reg, v lanes.Value) bool {
	if r.Value == v {
		return true
	}
	if !b.MustKeep(o) {
		return false
	}
	spare := &b.spare[r.class]
	spare.Value, spare.filled = v, false
	b.move(r, spare, b.Active, true)
	return true
}

// move copies the lanes in set from one register to another of its class, and perhaps the others unless keep.
func (w *core) move(to, from *reg, set *lanes.Set, keep bool) {
	if from.Pat != nil && (!keep || to.Value == from.Value) {
		to.Value, to.filled = from.Value, false
		return
	}
	source, flags := w.input(from, vec.ScalarA)
	if keep {
		w.flatten(to)
		flags |= vec.Keep
	} else {
		w.allocate(to)
		to.Pat = nil
	}
	switch to.class {
	case lower.WordClass:
		w.routines.Move32(to.data, source, source, source, set, flags)
	case lower.WideClass:
		w.routines.Move64(to.data, source, source, source, set, flags)
	default:
		in, out := (*lanes.Words)(source), to.words()
		for i := set.Lo; i < set.Hi; i++ {
			out[i] ^= (out[i] ^ in[i]) & set.Words[i]
		}
	}
}

// input returns r as a vector kernel's source, with the flag if it is a scalar.
func (w *core) input(r *reg, scalar uint64) (unsafe.Pointer, uint64) {
	if r.Pat == lanes.Flat && r.class != lower.PredClass {
		return unsafe.Pointer(&r.Base), scalar
	}
	return w.lanesOf(r), 0
}

func (b *core) predicate(o *lower.Operand) *lanes.Words { return (*lanes.Words)(b.lanesOf(b.reg(o))) }

// A registerFile is the engine.Registers of one activation.
type registerFile struct {
	*functionState
	core *core
	regs []reg
}

func (f *registerFile) Get(o *lower.Operand, t int) uint64 { return f.regs[o.Slot].get(t) }

func (f *registerFile) Set(o *lower.Operand, t int, value uint64) {
	f.core.flatten(&f.regs[o.Slot]).put(t, value)
}

func (f *registerFile) GetWarp(o *lower.Operand, warp int, mask uint32, values *[lanes.Warp]uint64) {
	switch r := &f.regs[o.Slot]; {
	case mask == engine.AllLanes && r.Pat == lanes.Flat:
		value := r.get(0)
		for lane := range values {
			values[lane] = value
		}
	case mask == engine.AllLanes && r.Pat == nil && r.class == lower.WordClass:
		for lane, word := range vec.At[[lanes.Warp]uint32](r.data, warp) {
			values[lane] = uint64(word)
		}
	default:
		for lane := range lanes.Bits(mask) {
			values[lane] = r.get(warp*lanes.Warp + lane)
		}
	}
}

func (f *registerFile) SetWarp(o *lower.Operand, warp int, mask uint32, values *[lanes.Warp]uint64) {
	f.core.flatten(&f.regs[o.Slot]).putWarp(warp, mask, values)
}

func (f *registerFile) Uniform(o *lower.Operand) (uint64, bool) {
	r := &f.regs[o.Slot]
	return r.Base, r.Pat == lanes.Flat
}

func (f *registerFile) SetUniform(o *lower.Operand, value uint64, threads *lanes.Set, keep bool) {
	spare := &f.core.spare[o.Class]
	spare.set(value, lanes.Flat)
	f.core.move(&f.regs[o.Slot], spare, threads, keep)
}

func (f *registerFile) Lanes(o *lower.Operand) unsafe.Pointer { return f.core.lanesOf(&f.regs[o.Slot]) }

func (f *registerFile) Edit(o *lower.Operand, keep bool) unsafe.Pointer {
	r := &f.regs[o.Slot]
	if keep {
		return f.core.flatten(r).data
	}
	f.core.allocate(r)
	r.Pat = nil
	return r.data
}

func (f *registerFile) Copy(o *lower.Operand, from engine.Registers, src *lower.Operand, threads *lanes.Set, keep bool) {
	f.core.move(&f.regs[o.Slot], &from.(*registerFile).regs[src.Slot], threads, keep)
}

func (f *registerFile) LoadedFrom(site *lower.Site, t int) (uint64, bool) {
	kept := &f.caches[site.Index].addresses
	if kept.data == nil && kept.Pat == nil {
		return 0, false
	}
	return (kept.get(t) + site.Offset) & site.Mask, true
}
