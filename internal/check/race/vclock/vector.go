// Package vclock has the race check's logical time: epochs, vector clocks over the threads of a launch, and the
// clocks that PTX's memory model needs for each thread.
package vclock

import "math/bits"

// An Epoch is a time on a worker's logical clock, which ticks at each act of synchronisation. All the threads of a cluster draw
// from the one counter, so a single epoch can mark a barrier for a whole block. Workers' clocks are kept in step as Lamport's
// are, by the strong accesses to global memory. It says nothing of what a GPU would do first.
type Epoch uint64

// A Key names a thread of a launch: a serial number for its block, then its index there. An mbarrier has a
// serial number too, and stands for the asynchronous copies that complete on it.
type Key uint64

// The widths of the ranges of keys that a warp and a block have.
const (
	WarpBits  = 5
	BlockBits = 10
)

// A Vector gives, for each thread, the epoch before which its accesses are included. The nil clock includes nothing.
//
// It is a persistent binary trie, so synchronisation among a million threads copies one path of it, and
// a join skips whatever the two clocks share. One node can give the epoch for a whole warp or block.
type Vector struct {
	first  Key // the node spans 1<<bits keys from here
	bits   uint8
	floor  Epoch // the least epoch of any of them
	newest Epoch // the latest floor in the subtree
	halves [2]*Vector
}

// Uniform returns the clock that has one epoch for the aligned range of 1<<bits threads round k.
func Uniform(k Key, bits uint8, until Epoch) *Vector {
	if until == 0 {
		return nil
	}
	return &Vector{first: k >> bits << bits, bits: bits, floor: until, newest: until}
}

// Until returns the latest epoch that c has for any of the 1<<bits threads round k.
func (c *Vector) Until(k Key, bits uint8) (known Epoch) {
	for c != nil && (c.first^k)>>max(c.bits, bits) == 0 {
		if c.bits <= bits {
			return max(known, c.newest)
		}
		known, c = max(known, c.floor), c.halves[k>>(c.bits-1)&1]
	}
	return known
}

// Join returns the greater of the two epochs for each thread. It is one of the two clocks if that includes the other.
func (c *Vector) Join(d *Vector) *Vector {
	switch {
	case c == d || d == nil:
		return c
	case c == nil:
		return d
	case c.bits < d.bits:
		c, d = d, c
	}
	if differ := c.first ^ d.first; differ>>c.bits != 0 {
		width := uint8(bits.Len64(uint64(differ)))
		parent := &Vector{first: c.first >> width << width, bits: width, newest: max(c.newest, d.newest)}
		side := c.first >> (width - 1) & 1
		parent.halves[side], parent.halves[1-side] = c, d
		return parent
	}
	if d.newest <= c.floor {
		return c
	}
	joined := *c
	joined.newest = max(c.newest, d.newest)
	if c.bits > d.bits {
		half := &joined.halves[d.first>>(c.bits-1)&1]
		*half = (*half).Join(d)
	} else {
		joined.floor = max(c.floor, d.floor)
		for i, half := range c.halves {
			joined.halves[i] = half.beyond(joined.floor).Join(d.halves[i].beyond(joined.floor))
		}
	}
	switch {
	case joined.sameEpochs(c):
		return c
	case d.bits == c.bits && joined.sameEpochs(d):
		return d
	}
	return new(joined)
}

// sameEpochs compares two nodes that span the same keys.
func (c *Vector) sameEpochs(d *Vector) bool {
	return c.floor == d.floor && c.newest == d.newest && c.halves[0] == d.halves[0] && c.halves[1] == d.halves[1]
}

// beyond returns c, or nil if it has no epoch past floor.
func (c *Vector) beyond(floor Epoch) *Vector {
	if c == nil || c.newest <= floor {
		return nil
	}
	return c
}
