package memory

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// A kernel that walks a linked structure goes to another small allocation with every load, and is as slow as the
// cache misses that it takes to find each. So small allocations are packed side by side, and listed in a table
// that says in one word, for each slot, all that a load needs to know.

const (
	slabLimit = 1 << 10 // the largest allocation that is packed
	grain     = 16

	// The fields of a word of the table, from the lowest: the size, the place in grains, and then the key.
	sizeBits   = 11
	chunkBits  = 10
	withinBits = 18 // of a place in its chunk
	keyShift   = sizeBits + chunkBits + withinBits
	ownerBits  = 12
)

type slabs struct {
	table  [cacheSize]atomic.Uint64
	chunks [1 << chunkBits][]byte

	mu     sync.Mutex
	filled int // chunks
	used   int // bytes of the last
	vacant [slabLimit/grain + 1][]uint64
}

// number returns the number of addr's slot among all the device's, and addr's offset from the slot's middle.
// The number's low bits are its place in the table. Outside the device's range, its high bits match no key.
func number(addr uint64) (slot, offset uint64) {
	z := &zones[addr>>zoneShift%uint64(len(zones))]
	return addr>>(z.shift%64) + z.skew, addr&z.mask - z.half
}

var zones = func() (all [16]struct{ shift, skew, mask, half uint64 }) {
	next := uint64(cacheSize) // so that no key is zero
	for i := range all {
		z, start := &all[i], uint64(i)<<zoneShift
		z.shift, z.skew = uint64(slotShift(start)), 1<<62
		if z.mask, z.half = 1<<z.shift-1, 1<<z.shift/2; start >= Lowest && start < Highest {
			z.skew, next = next-start>>z.shift, next+1<<(zoneShift-z.shift)
		}
	}
	return all
}()

// key tells apart the slots that share a word of the table, and their owners.
func key(slot, owner uint64) uint64 { return slot/cacheSize<<ownerBits | owner }

// pack gives r, if it is small and has a slot to itself, a store of poison that the table lists.
func (s *slabs) pack(r *Region) {
	slot, offset := number(r.Base)
	if r.Size == 0 || r.Size > slabLimit || offset != 0 || r.Base < Lowest || r.Base >= Highest || r.Owner.ID>>ownerBits != 0 {
		return
	}
	grains := int(r.Size+grain-1) / grain
	place, ok := s.take(grains)
	if !ok {
		return
	}
	r.Store = Wrap(unsafe.Slice((*byte)(s.at(place)), r.Size), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.vacant[grains] = append(s.vacant[grains], place)
	})
	Fill(r.Store.data, Poison)
	s.table[slot%cacheSize].Store(key(slot, r.Owner.ID)<<keyShift | place<<sizeBits | r.Size)
}

func (s *slabs) take(grains int) (place uint64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.vacant[grains]); n > 0 {
		place, s.vacant[grains] = s.vacant[grains][n-1], s.vacant[grains][:n-1]
		return place, true
	}
	if s.filled == 0 || s.used+grains*grain > len(s.chunks[s.filled-1]) {
		if s.filled == len(s.chunks) {
			return 0, false
		}
		if s.filled == 0 {
			s.chunks[0] = Aligned(64 << 10) // most programs need no more
		} else {
			s.chunks[s.filled] = onHugePages(grain << withinBits)
		}
		s.filled, s.used = s.filled+1, 0
	}
	place = uint64(s.filled-1)<<withinBits | uint64(s.used/grain)
	s.used += grains * grain
	return place, true
}

func (s *slabs) at(place uint64) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(s.chunks[place>>withinBits%(1<<chunkBits)])), place%(1<<withinBits)*grain)
}

// unlist makes every access to r take the full check.
func (s *slabs) unlist(r *Region) {
	slot, _ := number(r.Base)
	if word := &s.table[slot%cacheSize]; word.Load()>>keyShift == key(slot, r.Owner.ID) {
		word.Store(0)
	}
}

// Scattered sets to where the size bytes at each address are, if all are aligned and lie in small live allocations
// of c's own. Otherwise it reports false.
func (c *Context) Scattered(addresses []uint64, size uint64, to []unsafe.Pointer) bool {
	s, owner := &c.Space.slabs, c.ID
	var batch [64]struct{ slot, offset, word uint64 }
	for first := 0; first < len(addresses); first += len(batch) {
		n := min(len(batch), len(addresses)-first)
		var all uint64
		for i, addr := range addresses[first : first+n] {
			batch[i%len(batch)].slot, batch[i%len(batch)].offset = number(addr)
			all |= addr
		}
		if all&(size-1) != 0 || all>>47 != 0 {
			return false
		}
		for i := range batch[:n] { // a loop so short that its cache misses overlap
			batch[i].word = s.table[batch[i].slot%cacheSize].Load()
		}
		for i, b := range batch[:n] {
			if b.word>>keyShift != key(b.slot, owner) || b.offset >= slabLimit || b.offset+size > b.word%(1<<sizeBits) {
				return false
			}
			to[first+i] = unsafe.Add(s.at(b.word>>sizeBits), b.offset)
		}
	}
	return owner>>ownerBits == 0
}

// onHugePages returns size zero bytes, a multiple of the huge page size, that take few entries of the CPU's TLB.
func onHugePages(size int) []byte {
	bytes := Aligned(size + hugePageSize)
	skip := int(-uintptr(unsafe.Pointer(&bytes[0])) % hugePageSize)
	preferHugePages(bytes[skip : skip+size])
	return bytes[skip : skip+size]
}
