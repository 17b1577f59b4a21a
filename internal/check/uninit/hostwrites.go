package uninit

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// The host writes pinned and managed memory unseen, with instructions and system calls of its own. So such memory starts with
// a random pattern, and whenever the device is about to read bytes that count as undefined, the words that no longer hold
// the pattern are marked as written. A write that leaves a word as it was is rare, and the rules here allow for it.

const (
	// MaxPoisoned is how much of one allocation is given the pattern, which takes real memory. The rest counts as written.
	MaxPoisoned = 256 << 20

	hostWord = 4    // the unit that is compared
	scanSize = 4096 // bytes that are compared together

	// patternPeriod is a prime number of words, so that the fields of an array of structs meet every part of the pattern.
	patternPeriod = 4093 * hostWord

	// largeAllocation is the size from which random data may hold a word of the pattern by chance.
	largeAllocation = 64 << 10

	lowestInPattern, valuesInPattern = 0xa0, 0x40
)

// pattern has a period, and then enough of the next for a scan. None of its bytes is text, a small number or a mask.
var pattern = sync.OnceValue(func() []byte {
	random := rand.New(rand.NewPCG(1, 1))
	period := make([]byte, patternPeriod)
	for i := range period {
		period[i] = byte(lowestInPattern + random.IntN(valuesInPattern))
	}
	return append(period, period[:scanSize]...)
})

// hostWrites is the part of a shadow that finds the host's writes.
type hostWrites struct {
	backing *memory.Backing

	mu     sync.RWMutex
	copied map[uint64][]byte // by offset: what a scan expects where undefined bytes were copied to
}

// Poison makes a fresh allocation that the host can write undefined, if the init check is on.
func (c *Checker) Poison(r *memory.Region) {
	if !c.unwritten {
		return
	}
	poisoned := min(r.Backing.Size(), MaxPoisoned)
	for rest := r.Backing.Bytes(0, poisoned); len(rest) > 0; {
		rest = rest[copy(rest, pattern()[:patternPeriod]):]
	}
	s := newShadow(r.Backing.Size(), all)
	s.markUndefined(0, poisoned, byteTaint{})
	s.host = &hostWrites{backing: r.Backing}
	r.Backing.Shadow(shadowKey).Store(s)
}

// hostMayWrite reports whether the host may have written some of the bytes that count as undefined.
func (s *shadow) hostMayWrite() bool { return !s.allDefined() && s.host != nil }

// findsHostWrites reports whether a backing store's undefined bytes become defined once they differ from what a scan expects.
func (c *Checker) findsHostWrites(backing *memory.Backing) bool {
	s := c.shadowOf(backing)
	return s != nil && s.host != nil
}

// findHostWritesFor is findHostWrites for the bytes of an access.
func (tr *tracker) findHostWritesFor(s *shadow, a *engine.Access) {
	if !s.hostMayWrite() || tr.isDefined(s, a) {
		return
	}
	var from, to uint64 // the bytes that were scanned last
	for t := range a.Threads.All() {
		at := position(a, t)
		if s.defined(at, a.Size) {
			continue
		}
		if at < from || at+a.Size > to {
			from, to = s.scan(at, a.Size)
		}
		s.allowLastByte(at + a.Size - 1)
	}
}

// findHostWrites marks as defined those of the n bytes at that the host has written.
func (s *shadow) findHostWrites(at, n uint64) {
	if s.hostMayWrite() && n > 0 {
		s.scan(at, n)
		s.allowLastByte(at + n - 1)
	}
}

// allowLastByte defines the last byte of a read if it starts a word and follows no unwritten byte. One byte is too few to compare.
func (s *shadow) allowLastByte(at uint64) {
	if at%hostWord == 0 && (at == 0 || s.defined(at-1, 1)) {
		s.define(at, 1)
	}
}

// scan compares at least the n bytes at with what they held, and returns the range that it has covered.
func (s *shadow) scan(at, n uint64) (from, to uint64) {
	s.host.mu.RLock()
	defer s.host.mu.RUnlock()
	from = at - at%scanSize
	for to = from; to < at+n; to += scanSize {
		if size := min(scanSize, s.size-to); !s.defined(to, size) {
			s.compare(to, s.host.backing.Bytes(to, size), s.host.expected(to)[:size])
		}
	}
	return from, to
}

func (h *hostWrites) expected(start uint64) []byte {
	if copied := h.copied[start]; copied != nil {
		return copied
	}
	return pattern()[start%patternPeriod:][:scanSize]
}

// expect has later scans take the bytes at for unwritten while they hold data.
func (h *hostWrites) expect(at uint64, data []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.copied == nil {
		h.copied = map[uint64][]byte{}
	}
	for len(data) > 0 {
		start := at - at%scanSize
		if h.copied[start] == nil {
			h.copied[start] = slices.Clone(h.expected(start))
		}
		n := copy(h.copied[start][at-start:scanSize], data)
		at, data = at+uint64(n), data[n:]
	}
}

// expectCopy keeps undefined the data that thread t copies to an offset in its part of an access, if the host can write there.
// That takes whole words that look like the pattern, since others may be what the host writes there next.
func (tr *tracker) expectCopy(a *engine.Access, t int, offset uint64, data []byte) {
	if tr.findsHostWrites(a.Backing) && len(data) >= hostWord && !slices.ContainsFunc(data, func(b byte) bool { return b-lowestInPattern >= valuesInPattern }) {
		tr.shadowOf(a.Backing).host.expect(position(a, t)+offset, data)
	}
}

// compare is scan for the bytes at start. A set of a word's bytes is a mask of four bits.
func (s *shadow) compare(start uint64, now, expected []byte) {
	if bytes.Equal(now, expected) && len(now) > 1 {
		return
	}
	const whole = 1<<hostWord - 1
	var room [scanSize / hostWord]uint16
	unchanged := room[:0] // their offsets
	var narrowWrites, narrowBytes, fresh int
	run := 0 // where the written words before this one start
	for i := 0; i < len(now); i += hostWord {
		at, size := start+uint64(i), min(hostWord, len(now)-i)
		undefined := int(^s.word(at)>>(at%wordSize)) & (1<<size - 1)
		changed := 0
		for j := range size {
			if now[i+j] != expected[i+j] {
				changed |= 1 << j
			}
		}
		switch {
		case changed&undefined == 0 && bits.OnesCount(uint(undefined)) > 1:
			unchanged = append(unchanged, uint16(i))
			fresh += s.mark(start+uint64(run), uint64(i-run))
			run = i + size
		case undefined == whole && (bits.OnesCount(uint(changed)) == 1 || changed == 0b0011 || changed == 0b1100):
			narrowWrites++
			narrowBytes |= changed
		}
	}
	fresh += s.mark(start+uint64(run), uint64(len(now)-run))

	for _, offset := range unchanged {
		at := start + uint64(offset)
		size := min(hostWord, s.size-at)
		if len(unchanged) == 1 && s.size > largeAllocation && at > 0 && at+size < s.size {
			fresh += s.mark(at, size)
		}
		// Where the host writes single bytes or halves, as the fields of structs, some of those equal the pattern.
		for j := range size {
			if narrowWrites > 1 && narrowBytes>>j&1 != 0 {
				fresh += s.mark(at+j, 1)
			}
		}
	}
	s.countDefined(fresh)
}

// overwriteShared is overwrite for memory that the host can write. Of the source's undefined bytes, only the pattern stays
// so, since any other value may be what the host writes there next.
func (c *Checker) overwriteShared(t check.Touch, source *shadow) {
	s := c.shadowOf(t.Dst.Region.Backing)
	if s == nil || s.host == nil || !source.hostMayWrite() {
		c.overwrite(t, nil)
		return
	}
	for from, size := range source.holes(t.Src.Offset(), t.Size) {
		s.host.expect(t.Dst.Offset()+from-t.Src.Offset(), source.host.backing.Bytes(from, size))
	}
	c.overwrite(t, source)
}
