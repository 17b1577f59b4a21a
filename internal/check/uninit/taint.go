package uninit

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A taint says which bits of one thread's value are undefined, and why. The zero taint is a defined value.
type taint struct {
	bits   uint64
	origin *origin

	// at is the offset in the origin's object of the bytes that were read, or the absent lane. It is known only
	// while size is not zero, since memory does not keep it.
	at   uint64
	size uint16

	computed bool // the bits are no mere copy of the origin's

	// termBytes is how many of the value's low bytes its terms speak for, once it has been widened. Zero is all.
	termBytes uint8

	// terms lets undefined integers cancel, as when a scan takes a lane's own input back out of its total.
	// Each new value gets a random number, and a sum or a difference gets that of its sources'. Zero is unknown.
	terms uint32

	// If width is not zero, the value lies in an interval of that width, which starts this far below what the register holds.
	below, width uint16
}

// join returns a taint with the bits of both, and the origin of whichever is worse, which also names the objects of the other.
func (v taint) join(other taint) taint {
	v.absorb(&other)
	return v
}

// absorb is join in place.
func (v *taint) absorb(other *taint) {
	if other.bits == 0 {
		return
	}
	bits, second := v.bits|other.bits, other.origin
	if v.bits == 0 {
		*v = *other
	} else if other.worseThan(v) {
		*v, second = *other, v.origin
	}
	if v.origin != second {
		v.origin = v.origin.including(second)
	}
	v.bits = bits
}

// worseThan orders the taints of undefined values. One that is yet to be reported is worst, then a computed one.
func (v *taint) worseThan(other *taint) bool {
	if v.reported() != other.reported() {
		return other.reported()
	}
	return v.computed && !other.computed
}

func (v *taint) reported() bool { return v.origin != nil && v.origin.use != nil }

// with returns the taint of a value made from v's that has the given bits undefined.
func (v taint) with(bits uint64) taint {
	v.bits, v.width = bits, 0
	return v
}

// spread returns the taint of a value computed from v's that has the given bits undefined, if any of v's are.
func (v taint) spread(bits uint64) taint {
	if v.bits != 0 {
		v.bits, v.computed, v.width = bits, true, 0
		v.terms, v.termBytes = 0, 0
	}
	return v
}

// resized returns v for a value of the given size whose lowest bytes are those of v's.
func (v taint) resized(kept, size int) taint {
	if v.termBytes == 0 || int(v.termBytes) > kept {
		v.termBytes = uint8(kept)
	}
	if int(v.termBytes) >= size {
		v.termBytes = 0
	}
	return v
}

// An origin is where undefined values came from. It never changes.
type origin struct {
	owner  *originObject
	object memory.Object // the memory that was not written, unless absent
	absent bool          // they came from a shuffle that read an absent lane

	// The load or the shuffle. There is none yet for bytes that only the host's copies have moved.
	inst  *lower.Inst
	trace memory.Trace

	firstByte uint64           // the offset in its backing store of the first unwritten byte that the load read
	killed    *finding.Finding // the bug that killed the absent lane, if one did

	// use is set once the values have been reported. They draw no further report, and are followed only to
	// explain the faults that they lead to.
	use *finding.Finding

	// others has an origin for each further object that the values were combined from. Their own others do not count.
	others     []*origin
	othersHash uint64 // of their owners, in any order
}

// maxObjects is the most objects that one value is traced to.
const maxObjects = 8

var ownerSeed = maphash.MakeSeed()

// including returns o with the objects of another origin among its own.
func (o *origin) including(other *origin) *origin {
	if o == nil || other == nil || other.use != nil {
		return o
	}
	o = o.includingOne(other)
	for _, further := range other.others {
		o = o.includingOne(further)
	}
	return o
}

func (o *origin) includingOne(other *origin) *origin {
	if other == unread || o.sameBug(other) || len(o.others) == maxObjects-1 || slices.ContainsFunc(o.others, other.sameBug) {
		return o
	}
	grown := *o
	grown.others = append(slices.Clip(o.others), other)
	grown.othersHash += maphash.Comparable(ownerSeed, other.owner)
	return &grown
}

// sameBug reports whether two origins of one value count as one object. A variable may have several registers,
// and a reduction has several shuffles.
func (o *origin) sameBug(other *origin) bool {
	return o.owner == other.owner || o.absent && other.absent || o.object.Kind == registerKind && other.object.Kind == registerKind
}

// An originKey is the same for two origins that would be reported alike.
type originKey struct {
	owner       *originObject
	inst        *lower.Inst
	killed, use *finding.Finding
	others      uint64
}

func (o *origin) key() originKey {
	return originKey{owner: o.owner, inst: o.inst, killed: o.killed, use: o.use, others: o.othersHash}
}

func (o *origin) same(other *origin) bool { return o.key() == other.key() }

// An originObject stands for one bug: an object that was not written, or a shuffle that read an absent lane.
type originObject struct {
	firstUse atomic.Pointer[finding.Finding] // the first report of its values

	// These are for global memory.
	lost     atomic.Pointer[finding.Finding] // a bug that kept a write from being made
	diverted atomic.Pointer[finding.Finding] // an undefined value that may have sent a kernel past its writes
	pool     *originObject                   // the allocation that it is a sub-allocation of
	parts    sync.Map                        // its own sub-allocations, by address
}

// part returns the sub-allocation that starts at base.
func (o *originObject) part(base uint64) *originObject {
	known, ok := o.parts.Load(base)
	if !ok {
		known, _ = o.parts.LoadOrStore(base, &originObject{pool: o})
	}
	part, _ := known.(*originObject)
	return part
}

func (o *originObject) setFirstUse(f *finding.Finding) {
	for ; o != nil; o = o.pool {
		o.firstUse.CompareAndSwap(nil, f)
	}
}

func (o *originObject) lostWrite() *finding.Finding {
	if o.pool != nil {
		return o.pool.lost.Load()
	}
	return o.lost.Load()
}

// bytesMask returns the bits of a value of n bytes, up to eight.
func bytesMask(n uint64) uint64 { return all >> (64 - 8*n) }
