package uninit

import (
	"iter"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A register is the taints of one slot of a frame.
type register struct {
	lanes.Set         // the threads in which it is tainted
	taints    []taint // by thread, and meaningful for those alone
	slot      int32
	unread    bool // in some thread it may be unset, and yet to be read
}

// A registerFile is the registers of one frame, by slot. One that has never been tainted is nil.
type registerFile struct {
	slots []*register
	used  []*register
	spare *[]*register
}

// dirty reports whether any of the operands is tainted in any thread.
func (f *registerFile) dirty(operands []*lower.Operand) bool {
	for _, o := range operands {
		if r := f.slots[o.Slot]; r != nil && r.Count > 0 {
			return true
		}
	}
	return false
}

func (f *registerFile) get(o *lower.Operand, t int) taint {
	if r := f.slots[o.Slot]; r != nil && r.Has(t) {
		return r.taints[t]
	}
	return taint{}
}

// register returns o's register, which it makes if need be.
func (f *registerFile) register(o *lower.Operand) *register {
	r := f.slots[o.Slot]
	if r == nil {
		if spare := *f.spare; len(spare) > 0 {
			r, *f.spare = spare[len(spare)-1], spare[:len(spare)-1]
		} else {
			r = new(register)
		}
		r.slot = o.Slot
		f.slots[o.Slot], f.used = r, append(f.used, r)
	}
	return r
}

// set taints o in thread t. It does nothing if v is defined: clean does that for many threads at once.
func (f *registerFile) set(o *lower.Operand, t int, v taint) {
	if v.bits == 0 {
		return
	}
	r := f.register(o)
	r.grow(t/lanes.Warp + 1)
	r.Add(t)
	r.taints[t] = v
}

// grow makes room for the taints of so many warps.
func (r *register) grow(warps int) {
	if missing := warps*lanes.Warp - len(r.taints); missing > 0 {
		r.taints = append(r.taints, make([]taint, missing)...)
	}
}

// clean makes o defined in the given threads.
func (f *registerFile) clean(o *lower.Operand, threads *lanes.Set) {
	if r := f.slots[o.Slot]; r != nil && r.Count > 0 {
		r.Remove(threads)
	}
}

// tainted yields those of the threads in which o is tainted, with their taints.
func (f *registerFile) tainted(o *lower.Operand, threads *lanes.Set) iter.Seq2[int, taint] {
	return func(yield func(int, taint) bool) {
		r := f.slots[o.Slot]
		if r == nil {
			return
		}
		for w := max(r.Lo, threads.Lo); w < min(r.Hi, threads.Hi); w++ {
			for lane := range lanes.Bits(r.Words[w] & threads.Words[w]) {
				if t := w*lanes.Warp + lane; !yield(t, r.taints[t]) {
					return
				}
			}
		}
	}
}

// inWarp returns the lanes of warp w in which o is tainted.
func (f *registerFile) inWarp(o *lower.Operand, w int) uint32 {
	if r := f.slots[o.Slot]; r != nil {
		return r.Words[w]
	}
	return 0
}

// registerFiles holds the file of each of a block's frames.
type registerFiles struct {
	byFrame map[*engine.Frame]*registerFile
	frame   *engine.Frame // the last asked for
	last    *registerFile
	spare   []*register
}

func (fs *registerFiles) file(frame *engine.Frame) *registerFile {
	if frame != fs.frame {
		fs.switchTo(frame)
	}
	return fs.last
}

func (fs *registerFiles) switchTo(frame *engine.Frame) {
	fs.frame, fs.last = frame, fs.byFrame[frame]
	if fs.last != nil {
		return
	}
	if fs.byFrame == nil {
		fs.byFrame = map[*engine.Frame]*registerFile{}
	}
	fs.last = &registerFile{slots: make([]*register, len(frame.Func.Slots)), spare: &fs.spare}
	fs.byFrame[frame] = fs.last
}

// reset forgets every frame, and keeps their registers for reuse.
func (fs *registerFiles) reset() {
	for _, f := range fs.byFrame {
		for _, r := range f.used {
			r.Set, r.unread = lanes.Set{}, false
		}
		fs.spare = append(fs.spare, f.used...)
	}
	clear(fs.byFrame)
	fs.frame, fs.last = nil, nil
}
