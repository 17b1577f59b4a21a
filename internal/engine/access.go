package engine

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/localmem"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// An Access is what some threads do to one object in one instruction, once it has been found in bounds.
// Thread t touches Size bytes of Backing from Base + Offsets[t].
type Access struct {
	lower.Mode
	Size    uint64
	Threads *lanes.Set
	Base    uint64
	Offsets []uint32       // meaningful for Threads alone
	Pattern *lanes.Pattern // if Offsets are its deltas; then those of the other threads are in bounds too

	Space   ir.Space // Global (constants too), Shared, Local or Param
	Backing *memory.Backing
	Region  *memory.Region // in the Global space
	Owner   *Block         // in the Shared space
	Object  *memory.Object // of tensor memory, which has no Space, and is shown only to the methods that end in Shadow

	Channels int // of the texel, if the instruction is a texture lookup or a surface store

	Completion CompletionMechanism
	Mbarrier   int // if that is OnMbarrier, as in Sync.ID
}

// An Extent is the bounds of an object, in the addresses that an instruction uses.
type Extent struct {
	Base, Size uint64
	Offset     uint64 // of Base in the backing store
	local      *localmem.Object
}

// Holds reports whether the n bytes at addr are inside the object.
func (e *Extent) Holds(addr, n uint64) bool { return addr-e.Base < e.Size && n <= e.Size-(addr-e.Base) }

// A CompletionMechanism says how an access completes, if not with its instruction.
type CompletionMechanism uint8

// The completion mechanisms.
const (
	Direct      CompletionMechanism = iota
	InGroup                         // with the thread's cp.async group, or by the mbarrier that a Track names
	InBulkGroup                     // with the thread's bulk group
	OnMbarrier                      // with the current phase of the access's Mbarrier
	OfMbarrier                      // at once: it is an mbarrier operation's access to the object itself
	InWarpgroup                     // with the thread's wgmma-group
	OnCommit                        // by the mbarrier of every later Track of the thread's with this Completion: tcgen05.commit
)

func isConstant(r *memory.Region) bool { return r.Kind == alloctable.Constant }

// locate finds the object that addr came from, if the block may use it, and notes it in b.access.
// addr itself may yet lie outside it.
func (b *Block) locate(space ir.Space, addr uint64, kind lower.AccessKind, e *Extent) bool {
	a, inner := &b.access, addr
	if space == ir.Generic {
		space, inner = lower.Resolve(addr)
	}
	switch space {
	case ir.Shared:
		inner = b.unpaired(inner)
		index, owner := b.sharedIndex(inner), b
		if inner>>lower.RankShift != 0 {
			owner = b.SharedOwner(inner)
			if owner == nil || owner.Live.Count == 0 {
				return false
			}
		}
		if index >= len(b.run.shared) {
			return false
		}
		o := &b.run.shared[index]
		owner.usedReserved = owner.usedReserved || index == lower.ReservedIndex
		*e = Extent{Base: addr - inner&lower.SharedOffsetMask + o.Offset, Size: o.Size, Offset: o.Offset}
		a.Space = ir.Shared
		a.Backing = owner.Shared
		a.Region = nil
		a.Owner = owner
	case ir.Local:
		l := b.locals.At(inner)
		if l == nil || uint64(l.ID) != inner/localmem.WindowBytes || kind == lower.Atomic || l.Param > 0 && kind != lower.Read {
			return false
		}
		*e = Extent{Base: addr - inner + l.Base, Size: l.Size, Offset: l.Offset, local: l}
		a.Space = ir.Local
		a.Backing = l.Backing
		a.Region = nil
		a.Owner = nil
		if l.Param > 0 {
			a.Space = ir.Param
		}
	default:
		r := b.context.Space.Find(addr)
		if r == nil || !r.Allows(b.context, addr, 1, kind != lower.Read) {
			return false
		}
		*e = Extent{Base: r.Base, Size: r.Size, Offset: r.Offset}
		if bounds := b.Launch.Bounds; bounds != nil {
			base, size, ok := bounds.Clip(r, addr, kind != lower.Write)
			if !ok {
				return false
			}
			*e = Extent{Base: base, Size: size, Offset: r.Offset + base - r.Base}
		}
		a.Space = ir.Global
		a.Backing = r.Backing
		a.Region = r
		a.Owner = nil
	}
	return true
}

// find is locate for thread t's size bytes at addr. It returns their offset in the backing store, if all are in bounds.
func (b *Block) find(t int, space ir.Space, addr, size uint64, kind lower.AccessKind) (offset uint64, ok bool) {
	var e Extent
	ok = b.locate(space, addr, kind, &e)
	if l := e.local; l != nil {
		ok = l.Threads.Has(t)
		e.Size = l.SizeIn(t)
		e.Offset += uint64(t) * l.Stride
	} else if ok && b.run.fused > 1 && b.access.Space == ir.Shared {
		e.Offset += uint64(t/b.shape.Count()) * b.run.sharedStride()
	}
	return e.Offset + addr - e.Base, ok && e.Holds(addr, size)
}

// Within reports whether the n bytes at addr are inside r and, if the program has divided r up, inside one sub-allocation.
func (b Dispatch) Within(r *memory.Region, addr, n uint64) bool {
	e, ok := Extent{Base: r.Base, Size: r.Size}, true
	if bounds := b.Launch.Bounds; bounds != nil {
		e.Base, e.Size, ok = bounds.Clip(r, addr, false)
	}
	return ok && e.Holds(addr, n)
}

// CheckAccess checks thread t's access to size bytes at addr, which must be a multiple of align, and returns them.
// If the access is bad, it reports that, fails the thread and returns nil. Observers see a good one.
func (b Dispatch) CheckAccess(t int, space ir.Space, addr, size, align uint64, mode lower.Mode) []byte {
	if size == 0 || b.failed.Count > 0 && b.failed.Has(t) {
		return nil
	}
	b.accesses++
	offset, ok := b.find(t, space, addr, size, mode.Kind)
	if !ok || addr&(align-1) != 0 || b.Launch.Bounds != nil && b.overrunFrom(addr) != nil {
		b.badAccess(t, space, addr, size, align, mode.Kind)
		return nil
	}
	return b.finishAccess(t, offset, size, mode)
}

// RegionAt returns the region that a global address came from, or nil. It may have been freed, or not hold the address.
func (b Dispatch) RegionAt(addr uint64) *memory.Region { return b.context.Space.Find(addr) }

// AccessRegion is CheckAccess for bytes that the caller has found good, in a region that need not be mapped.
func (b Dispatch) AccessRegion(t int, r *memory.Region, addr, size uint64, mode lower.Mode) []byte {
	a := &b.access
	a.Space = ir.Global
	a.Backing = r.Backing
	a.Region = r
	a.Owner = nil
	b.accesses++
	return b.finishAccess(t, addr-r.Base+r.Offset, size, mode)
}

// finishAccess announces thread t's access at an offset in the object that b.access has, and returns its bytes.
func (b Dispatch) finishAccess(t int, offset, size uint64, mode lower.Mode) []byte {
	a := &b.access
	bytes := a.Backing.Bytes(offset, size)
	if len(b.onAccess) > 0 {
		b.single = lanes.One(t)
		a.Mode = mode
		a.Size = size
		a.Threads = &b.single
		a.Base = offset
		a.Offsets = lanes.Flat.Delta
		a.Pattern = lanes.Flat
		b.announce()
	}
	return bytes
}

func (b *Block) announce() {
	for _, o := range b.onAccess {
		o.Access(b, &b.access)
	}
}

// CheckAll checks the accesses of some of the active threads at a site. If all are good and go to one object, it
// returns where the Offsets of LastAccess count from. Otherwise it returns nil, and has reported nothing.
func (b Dispatch) CheckAll(site *lower.Site, threads *lanes.Set) unsafe.Pointer {
	active := b.Active
	b.Active = threads
	mem := b.core.CheckAll(site)
	b.Active = active
	return mem
}

// CheckLane is CheckAccess for thread t's access at a site.
func (b Dispatch) CheckLane(site *lower.Site, t int) []byte {
	return b.CheckAccess(t, site.Space, site.Effective(b.Get(site.Base, t)), site.Size, site.Size, site.Mode)
}

// EachAccess calls f with the memory of every active thread's access at a site. mem is what CheckAll returned.
// If that is nil each access is checked by itself, and a bad one gets bytes of poison to read or to overwrite.
func (b Dispatch) EachAccess(site *lower.Site, mem unsafe.Pointer, f func(t int, p unsafe.Pointer)) {
	offsets := b.access.Offsets
	for t := range b.Active.All() {
		if mem != nil {
			f(t, unsafe.Add(mem, offsets[t]))
		} else if bytes := b.CheckLane(site, t); bytes != nil {
			f(t, unsafe.Pointer(&bytes[0]))
		} else {
			for i := range b.poison {
				b.poison[i] = memory.Poison * 0x0101010101010101
			}
			f(t, unsafe.Pointer(&b.poison))
		}
	}
}

// SetCompletion marks the accesses that follow, until the next call. An instruction ends with Direct.
func (b Dispatch) SetCompletion(how CompletionMechanism, mbarrier int) {
	b.access.Completion, b.access.Mbarrier = how, mbarrier
}

// SetChannels says how many channels the texels have that are accessed next.
func (b Dispatch) SetChannels(n uint8) { b.access.Channels = int(n) }

// LastAccess returns the last good access. Unless accesses are observed or the site is Described, only where
// it lies is filled in.
func (b Dispatch) LastAccess() *Access { return &b.access }

// Transfers reports whether anything wants to hear of a Transfer.
func (b Dispatch) Transfers() bool { return len(b.onTransfer) > 0 }

// Transfer tells the observers what the bytes of to now hold.
func (b Dispatch) Transfer(to, from *Access) {
	for _, o := range b.onTransfer {
		o.Transfer(b.Block, to, from)
	}
}

// Freeing tells the observers that thread t is about to free r, which came from malloc.
func (b Dispatch) Freeing(t int, r *memory.Region) {
	if len(b.onFree) == 0 || r.Size == 0 {
		return
	}
	b.single = lanes.One(t)
	b.access = Access{
		Mode: lower.Mode{Kind: lower.Free}, Size: r.Size, Threads: &b.single, Base: r.Offset, Offsets: lanes.Flat.Delta, Pattern: lanes.Flat,
		Space: ir.Global, Backing: r.Backing, Region: r,
	}
	for _, o := range b.onFree {
		o.Free(b.Block, &b.access)
	}
}

// Private reports whether nothing but this goroutine can be using the memory of the last access, so that an
// atomic on it needs no lock.
func (b Dispatch) Private() bool {
	r := b.access.Region
	return b.access.Space != ir.Global || b.run.private && !b.Launch.Beside && r != nil && (r.Kind == alloctable.Device || r.Kind == alloctable.Global)
}

// invalidateCaches starts a new CacheEpoch.
func (b *Block) invalidateCaches() {
	b.lastEpoch++
	b.cacheEpoch = b.lastEpoch
}
