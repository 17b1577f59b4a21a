package interp

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// An instruction's threads may go to a few different objects, as when a pointer is chosen from several. The compiler does that
// to a small local array. They are then taken an object at a time, and not one by one.

const (
	leastByObject = 32 // threads that are worth dividing
	maxObjects    = 16 // that they are divided among
)

// eachObject calls access for some of the active threads at a time, with what checkAll says of them.
func (op *memoryOp) eachObject(b *core, access func(mem unsafe.Pointer)) {
	rest, some := &b.byObject[0], &b.byObject[1]
	*rest = *b.Active
	for tries := 0; tries < maxObjects && rest.Count >= leastByObject && !b.plain; tries++ {
		if !op.inFirstObject(b, rest, some) || some.Count == b.Active.Count {
			break
		}
		b.Only(some, func() { access(op.checkAll(b)) })
		rest.Drop(some)
		if some.Count*maxObjects*4 < rest.Count { // each thread probably has its own
			break
		}
	}
	if rest.Count > 0 {
		b.Only(rest, func() { access(nil) })
	}
}

// inFirstObject sets some to those of threads whose address is in the same object as the lowest's, and reports whether that has one.
func (op *memoryOp) inFirstObject(b *core, threads, some *lanes.Set) bool {
	var e engine.Extent
	addresses := b.reader(b.reg(op.Base), 0)
	if !b.Locate((*lower.Site)(op), (addresses.at(threads.Lowest())+op.Offset)&op.Mask, &e) {
		return false
	}
	*some = lanes.Set{}
	for w := range threads.Warps() {
		var inside uint32
		for lane := range lanes.Bits(threads.Words[w]) {
			var bit uint32
			if (addresses.at(w*lanes.Warp+lane)+op.Offset)&op.Mask-e.Base < e.Size {
				bit = 1
			}
			inside |= bit << lane
		}
		some.AddWord(w, inside)
	}
	return true
}
