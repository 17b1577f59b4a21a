package hostmem

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
)

// The layout of the tables in the stand-in's heap.c.
const (
	leafShift, addressBits = 28, 48
	maxHuge, maxMappings   = 1024, 256
	recordSize, tinySize   = 32, 2
	stateOffset            = 24 // in a record

	recordingOffset       = 0
	shadowOffsetOffset    = 8
	mappingsWatchedOffset = 16
	mappingsOffset        = 24
	hugeUsedOffset        = mappingsOffset + 16*maxMappings
	hugeOffset            = hugeUsedOffset + 8
	leavesOffset          = hugeOffset + recordSize*maxHuge

	stateMask, oddHalf, sizeShift = 3, 16, 8 // of a tiny block's entry
)

// The states of a block. Any higher one is the return address of the call that freed it.
const (
	unused = iota
	live
	watched
	freed
)

// A table lists, by the granule that each starts in, the blocks whose chunks are under 1<<limitShift bytes.
type table struct {
	granuleShift, limitShift uint
	entrySize                uint64
}

// tables are in the order in which a leaf has them.
var tables = []table{{5, 8, tinySize}, {8, 14, recordSize}, {14, 20, recordSize}, {20, 26, recordSize}}

// chunkHeader is how far before a block, and past its end, the memory is glibc's own.
const chunkHeader = 8

// A block is an entry of the tables.
type block struct {
	base, size  uint64
	allocatedAt uint64 // a return address, or zero
	state       uint64

	entry uint64 // where it is listed
	tiny  bool
}

func (b block) live() bool { return b.state == live || b.state == watched }

// distance returns how far outside the block an address is. It is zero just past the end.
func (b block) distance(addr uint64) uint64 {
	if addr < b.base {
		return b.base - addr
	}
	return addr - (b.base + b.size)
}

// nearer reports whether an address between two blocks is b's. Halfway, an access runs into the later one.
func (b block) nearer(other block, addr uint64) bool {
	return cmp.Or(cmp.Compare(b.distance(addr), other.distance(addr)), cmp.Compare(other.base, b.base)) < 0
}

func (b block) freedAt() uint64 {
	if b.state > freed {
		return b.state
	}
	return 0
}

// heap reads the tables.
type heap struct {
	program  Program
	addr     uint64            // of struct ptxemu_heap
	leaves   map[uint64]uint64 // addresses, by index; a leaf never moves, but a missing one may be added
	windows  []window          // reused, as are the next three
	parts    [][]byte
	addrs    []uint64
	buffer   []byte
	hugeUsed uint64 // as last seen
}

// A window is consecutive entries of one table.
type window struct {
	table
	first uint64 // the address of the first entry's granule
}

// find returns the live block that addr is in or beside, or else a freed one that it is in.
func (h *heap) find(addr uint64) (block, bool) {
	var beside, dead block
	for _, b := range h.near(addr) {
		switch inside := addr-b.base < b.size; {
		case b.live() && inside:
			return b, true
		case b.live() && addr-(b.base-chunkHeader) < b.size+2*chunkHeader && (beside.state == unused || b.nearer(beside, addr)):
			beside = b
		case !b.live() && inside && (b.base > dead.base || b.base == dead.base && b.size > dead.size):
			dead = b
		}
	}
	if beside.state != unused {
		return beside, true
	}
	return dead, dead.state != unused && h.unreused(addr)
}

// near returns the blocks that start close enough to addr to hold it, in one read if it can.
func (h *heap) near(addr uint64) (blocks []block) {
	if addr>>addressBits != 0 {
		return nil
	}
	maps.DeleteFunc(h.leaves, func(_, leaf uint64) bool { return leaf == 0 })
	h.windows, h.parts, h.addrs, h.buffer = h.windows[:0], h.parts[:0], h.addrs[:0], h.buffer[:0]
	var offset uint64 // of the table in a leaf
	for _, t := range tables {
		h.addWindows(t, offset, addr-min(addr, 1<<t.limitShift), addr+chunkHeader)
		offset += t.entrySize << (leafShift - t.granuleShift)
	}
	recording, huge := h.add(h.addr+recordingOffset, 8), h.add(h.addr+hugeUsedOffset, 8+h.hugeUsed*recordSize)
	if h.program.Gather(h.parts, h.addrs) != nil || word(recording, 0) == 0 {
		return nil
	}
	if used := min(word(huge, 0), maxHuge); used > h.hugeUsed {
		h.hugeUsed = used
		return h.near(addr)
	}
	for i, w := range h.windows {
		blocks = w.appendBlocks(blocks, h.parts[i], h.addrs[i])
	}
	return window{table: table{entrySize: recordSize}}.appendBlocks(blocks, huge[8:], h.addr+hugeOffset)
}

// addWindows plans to read a table's entries for the addresses from first to last, which may span two leaves.
func (h *heap) addWindows(t table, offset, first, last uint64) {
	const inLeaf = 1<<leafShift - 1
	for first &^= 1<<t.granuleShift - 1; first <= last; first = first | inLeaf + 1 {
		if leaf := h.leaf(first >> leafShift); leaf != 0 {
			count := (min(last, first|inLeaf)-first)>>t.granuleShift + 1
			h.windows = append(h.windows, window{t, first})
			h.add(leaf+offset+(first&inLeaf)>>t.granuleShift*t.entrySize, count*t.entrySize)
		}
	}
}

// add plans a read, and returns the bytes that it will fill.
func (h *heap) add(addr, size uint64) []byte {
	start := len(h.buffer)
	h.buffer = slices.Grow(h.buffer, int(size))[:start+int(size)]
	h.parts = append(h.parts, h.buffer[start:])
	h.addrs = append(h.addrs, addr)
	return h.buffer[start:]
}

// leaf returns the address of a leaf, or zero if no block has started in its range.
func (h *heap) leaf(index uint64) uint64 {
	if leaf, known := h.leaves[index]; known {
		return leaf
	}
	var pointer [8]byte
	_, _ = h.program.ReadAt(pointer[:], int64(h.addr+leavesOffset+8*index)) // zero if the process has gone
	h.leaves[index] = word(pointer[:], 0)
	return h.leaves[index]
}

// appendBlocks decodes the window's entries, which were read at addr.
func (w window) appendBlocks(blocks []block, entries []byte, addr uint64) []block {
	for i := uint64(0); i < uint64(len(entries))/w.entrySize; i++ {
		entry := entries[i*w.entrySize:]
		b := block{entry: addr + i*w.entrySize, tiny: w.entrySize == tinySize}
		if b.tiny {
			bits := uint64(binary.NativeEndian.Uint16(entry))
			b.base, b.size, b.state = w.first+i<<w.granuleShift+bits&oddHalf, bits>>sizeShift, bits&stateMask
		} else {
			b.base, b.size, b.allocatedAt, b.state = word(entry, 0), word(entry, 1), word(entry, 2), word(entry, 3)
		}
		if b.state != unused {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// unreused reports whether an address that was freed is still glibc's, or nobody's. Pages that glibc gave back may
// since have been mapped for anything.
func (h *heap) unreused(addr uint64) bool {
	if name, mapped := h.program.Mapping(addr); !mapped || name != "" {
		return !mapped || name == "[heap]"
	}
	// The heap of a thread's arena is aligned to its largest size, and starts with glibc's heap_info.
	const arenaHeap, page = 64 << 20, 4096
	const arena, previous, size, accessible = 0, 1, 2, 3
	info := make([]byte, 32)
	if _, err := h.program.ReadAt(info, int64(addr&^(arenaHeap-1))); err != nil {
		return false
	}
	inHeader := word(info, arena) % arenaHeap
	return 0 < inHeader && inHeader < page && word(info, previous)%arenaHeap == 0 && word(info, accessible)%page == 0 &&
		0 < word(info, size) && word(info, size) <= word(info, accessible) && addr%arenaHeap < word(info, accessible) && word(info, accessible) <= arenaHeap
}

// watch makes the stand-in tell of a live block's release.
func (h *heap) watch(b block) {
	if b.tiny {
		entry := binary.NativeEndian.AppendUint16(nil, uint16(b.size<<sizeShift|b.base&oddHalf|watched))
		_, _ = h.program.WriteAt(entry, int64(b.entry)) // a process that has gone releases nothing
	} else {
		store(h.program, b.entry+stateOffset, watched)
	}
}
