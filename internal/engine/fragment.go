package engine

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A FragmentBuffer holds a matrix fragment: bytes that warps move as one, between memory and any of their lanes.
type FragmentBuffer struct {
	Bytes []byte

	// Origin, unless nil, says that some of the bytes are undefined. Undefined is then not zero at each of them.
	Origin    FragmentOrigin
	Undefined []byte
	Computed  bool // the bytes are no mere copy
}

// A FragmentOrigin is an observer's account of why bytes are undefined.
type FragmentOrigin interface {
	// Join returns the account of bytes that come from both.
	Join(other FragmentOrigin) FragmentOrigin
}

// Reset makes c size bytes long, all of them defined but of no particular value.
func (c *FragmentBuffer) Reset(b Dispatch, size int) {
	c.Bytes = slices.Grow(c.Bytes[:0], size)[:size]
	c.Origin = nil
	c.Computed = false
	if len(b.onShadow) > 0 {
		c.Undefined = slices.Grow(c.Undefined[:0], size)[:size]
		clear(c.Undefined)
	}
}

// NoteOrigin notes the origin of some undefined bytes, which may be nil.
func (c *FragmentBuffer) NoteOrigin(origin FragmentOrigin) {
	switch {
	case c.Origin == nil:
		c.Origin = origin
	case origin != nil:
		c.Origin = c.Origin.Join(origin)
	}
}

// warpBytes returns one warp's part of a register's lanes.
func warpBytes(data unsafe.Pointer, o *lower.Operand, warp int) []byte {
	size := lanes.Warp * max(o.Type.Size(), 4)
	return unsafe.Slice((*byte)(unsafe.Add(data, warp*size)), size)
}

// Pack fills c from the warps in [lo, hi): warp by warp, then register by register, then lane by lane.
// The registers have all 32 bits or all 64.
func (b Dispatch) Pack(c *FragmentBuffer, regs []*lower.Operand, lo, hi int) {
	c.Reset(b, (hi-lo)*len(regs)*lanes.Warp*regs[0].Type.Size())
	at := 0
	for w := lo; w < hi; w++ {
		for _, o := range regs {
			n := copy(c.Bytes[at:], warpBytes(b.regs.Lanes(o), o, w))
			for _, k := range b.onShadow {
				c.NoteOrigin(k.RegisterShadow(b.Block, o, w, c.Undefined[at:at+n]))
			}
			at += n
		}
	}
}

// Unpack is the reverse of Pack.
func (b Dispatch) Unpack(c *FragmentBuffer, regs []*lower.Operand, lo, hi int) {
	at, n := 0, lanes.Warp*regs[0].Type.Size()
	for w := lo; w < hi; w++ {
		for _, o := range regs {
			if !o.Dead {
				copy(warpBytes(b.regs.Edit(o, true), o, w), c.Bytes[at:])
				for _, k := range b.onShadow {
					k.SetRegisterShadow(b.Block, o, w, c.Undefined[at:at+n], c)
				}
			}
			at += n
		}
	}
}

// A MatrixAccess is an access to pieces of memory that are all of one size, and consecutive in a buffer.
type MatrixAccess struct {
	lower.Mode
	Space       ir.Space
	Size, Align uint64
}

// AccessMatrix reads or writes the pieces at addrs, for which c has room. The threads of the warps in [lo, hi) are taken
// to access one piece each in turn. A piece that is bad, or whose thread is gone, is read as poison or not written.
func (b Dispatch) AccessMatrix(h *MatrixAccess, c *FragmentBuffer, addrs []uint64, lo, hi int) {
	first, size := lo*lanes.Warp, int(h.Size)
	for done := 0; done < len(addrs); {
		batch := addrs[done:min(len(addrs), done+(hi-lo)*lanes.Warp)]
		mem := b.checkPieces(h, first, batch)
		if mem != nil {
			b.MoveShadow(&b.access, c, done*size)
		}
		for i, addr := range batch {
			var piece []byte
			switch at := (done + i) * size; {
			case mem != nil:
				piece = mem[b.offsets[first+i]:][:size]
			case b.Live.Has(first + i):
				piece = b.CheckAccess(first+i, h.Space, addr, h.Size, h.Align, h.Mode)
				if piece != nil {
					b.MoveShadow(&b.access, c, at)
				}
			}
			switch carried := c.Bytes[(done+i)*size:][:size]; {
			case h.Kind == lower.Write:
				copy(piece, carried)
			case piece == nil:
				memory.Fill(carried, memory.Poison)
			default:
				copy(carried, piece)
			}
		}
		done += len(batch)
	}
}

// FollowsUndefined reports whether any observer keeps the shadows that MoveShadow moves.
func (b Dispatch) FollowsUndefined() bool { return len(b.onShadow) > 0 }

// MoveShadow moves the shadow of an access to or from the buffer, from at.
func (b Dispatch) MoveShadow(a *Access, c *FragmentBuffer, at int) {
	for _, k := range b.onShadow {
		if undefined := c.Undefined[at:][:a.Threads.Count*int(a.Size)]; a.Kind == lower.Write {
			k.SetMemoryShadow(b.Block, a, undefined, c)
		} else {
			c.NoteOrigin(k.MemoryShadow(b.Block, a, undefined))
		}
	}
}

// checkPieces checks the accesses of consecutive threads at once. If they are good and close together in one
// object, it returns what b.offsets count from. Otherwise it returns nil, and has reported nothing.
func (b Dispatch) checkPieces(h *MatrixAccess, first int, addrs []uint64) []byte {
	const maxSpan = 1 << 20 // a lazy backing store fills all of it
	low, high, bits := addrs[0], addrs[0], uint64(0)
	for _, addr := range addrs {
		low = min(low, addr)
		high = max(high, addr)
		bits |= addr
	}
	b.single = lanes.Set{}
	for i := 0; i < len(addrs); i += lanes.Warp {
		b.single.AddWord((first+i)/lanes.Warp, 1<<min(len(addrs)-i, lanes.Warp)-1)
	}
	var e Extent
	span := high - low + h.Size
	if b.plain || high-low > maxSpan || bits&(h.Align-1) != 0 || b.failed.Count > 0 || !b.single.Within(&b.Live) ||
		!b.locate(h.Space, low, h.Kind, &e) || e.local != nil || !e.Holds(low, span) {
		return nil
	}
	for i, addr := range addrs {
		b.offsets[first+i] = uint32(addr - low)
	}
	a := &b.access
	a.Mode = h.Mode
	a.Size = h.Size
	a.Threads = &b.single
	a.Base = e.Offset + low - e.Base
	a.Offsets = b.offsets
	a.Pattern = nil
	b.accesses += uint64(len(addrs))
	b.announce()
	return a.Backing.Bytes(a.Base, span)
}

// WarpSynced tells the observers that the lanes of a warp act as one here, as if at bar.warp.sync.
func (b Dispatch) WarpSynced(warp int) {
	if len(b.onSync) > 0 {
		b.single = lanes.InWarp(warp, b.Live.Words[warp])
		b.announceSync(Sync{Kind: WarpBarrier, Threads: &b.single})
	}
}

// Synced tells the observers that the collective's lanes have met at bar.warp.sync.
func (m *WarpCollective) Synced() {
	if len(m.onSync) == 0 {
		return
	}
	part := m.Parts[0]
	members := part.Frame.regs.Get(part.Inst.Members, m.Warp*lanes.Warp+bits.TrailingZeros32(part.Lanes))
	m.single = lanes.InWarp(m.Warp, m.Lanes)
	m.announceSync(Sync{Kind: WarpBarrier, Threads: &m.single, Members: uint32(members)})
}
