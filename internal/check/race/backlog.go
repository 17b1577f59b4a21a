package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/lanes"
)

// A backlog holds regular reads of memory that nothing was writing, one entry for all of an instruction's
// threads. Most are never needed: a barrier makes them moot, or the next launch repeats them.
// They go into the layers, in order, only before another kind of read or a write that may race with them.
type backlog struct {
	reads      []bulkRead
	recent     int // the reads from here on are an earlier launch's, which this one may go on to repeat
	newestRead stamp
}

// A bulkRead is the plain reads of one instruction.
type bulkRead struct {
	first   stamp
	settled moment // of the block, at the time
	shape   *shape
	base    uint64
}

// A backlog is held to an entry for so many bytes, within bounds.
const (
	bytesPerRead       = 64
	minReads, maxReads = 1 << 8, 1 << 20
)

// A shape is what an instruction's accesses are apart from where they start. Most recur in every block.
type shape struct {
	threads lanes.Set
	size    uint64
	pattern *lanes.Pattern // if the engine knew of one
	offsets []uint32       // its deltas, or else how far each thread is past the first
}

// A shapeCache gives the same shape for the same accesses, as long as there is room.
type shapeCache [1 << 10]*shape

// find returns the shape of a, where that starts, and whether it had been seen.
func (c *shapeCache) find(a *engine.Access) (s *shape, base uint64, seen bool) {
	threads, hash := a.Threads, a.Size
	for _, word := range threads.Words[threads.Lo:threads.Hi] {
		hash = hash*31 + uint64(word)
	}
	var least uint32
	if a.Pattern != nil {
		hash = engine.Mix(hash, uint64(a.Pattern.Span)<<32|uint64(a.Pattern.Bits))
	} else {
		least = a.Offsets[threads.Lowest()]
		hash = engine.Mix(hash, uint64(a.Offsets[threads.Highest()]-least))
	}
	slot := &c[engine.Mix(hash, uint64(threads.Lo))%uint64(len(c))]
	if s = *slot; s != nil && s.pattern == a.Pattern && s.size == a.Size && s.threads == *threads && (s.pattern != nil || s.fits(a.Offsets, least)) {
		return s, a.Base + uint64(least), true
	}
	s = &shape{*threads, a.Size, a.Pattern, a.Offsets}
	if a.Pattern == nil {
		s.offsets = make([]uint32, threads.Hi*lanes.Warp)
		for t := range threads.All() {
			if s.offsets[t] = a.Offsets[t] - least; a.Offsets[t] < least {
				return nil, 0, false
			}
		}
	}
	*slot = s
	return s, a.Base + uint64(least), false
}

func (s *shape) equals(other *shape) bool {
	return s == other || s.threads == other.threads && s.size == other.size && s.fits(other.offsets, 0)
}

func (s *shape) fits(offsets []uint32, least uint32) bool {
	var differ uint32
	for w := s.threads.Lo; w < s.threads.Hi; w++ {
		got, want := (*[lanes.Warp]uint32)(offsets[w*lanes.Warp:]), (*[lanes.Warp]uint32)(s.offsets[w*lanes.Warp:])
		word := s.threads.Words[w]
		if word == ^uint32(0) {
			for i := 0; i < lanes.Warp; i += 2 {
				differ |= (got[i] - want[i] - least) | (got[i+1] - want[i+1] - least)
			}
			continue
		}
		for lane := range lanes.Bits(word) {
			differ |= got[lane] - want[lane] - least
		}
	}
	return differ == 0
}

// A site stops postponing its reads when its new shapes outweigh its old ones by maxNovelty.
const novelty, maxNovelty = 4, 64

func (b *backlog) renumbered() {
	if b.newestRead = 0; slices.ContainsFunc(b.reads, func(r bulkRead) bool { return r.first == 0 }) {
		b.reads = slices.DeleteFunc(b.reads, func(r bulkRead) bool { return r.first == 0 })
		b.recent = len(b.reads)
	}
	for _, r := range b.reads {
		b.newestRead = max(b.newestRead, r.first)
	}
}

// postpone puts a's plain reads in the backlog if it can.
func (p *probe) postpone(a *engine.Access) bool {
	s, b := p.shadow, p.block
	if p.site.novelty > maxNovelty || a.Route != engine.Direct || p.rivals != 0 || !b.onlyBarriers() ||
		a.Threads.Count < lanes.Row && len(s.reads) == 0 {
		return false
	}
	shape, base, seen := p.shapes.find(a)
	if p.site.novelty--; !seen {
		p.site.novelty += novelty
	}
	if shape == nil {
		return false
	}
	read := bulkRead{p.first, b.settled, shape, base}
	if s.newestRead < p.floor {
		if p.replay(s.recent); p.ledger.floorOf == nil {
			s.reads = s.reads[:0]
		}
		s.recent = 0
	}
	if s.recent < len(s.reads) {
		if old := s.reads[s.recent]; old.base != base || old.first >= p.floor || !old.shape.equals(shape) {
			p.replay(s.recent)
		}
	}
	if s.recent >= int(min(max(s.size/bytesPerRead, minReads), maxReads)) {
		p.catchUp()
	}
	if s.recent == len(s.reads) {
		s.reads = append(s.reads, read)
	}
	s.reads[s.recent], s.newestRead = read, max(s.newestRead, read.first)
	s.recent++
	return true
}

// catchUp moves the whole backlog into the layers.
func (p *probe) catchUp() {
	if s := p.shadow; len(s.reads) > 0 {
		p.replay(s.recent)
		p.replay(0)
		s.newestRead, s.recent = 0, 0
	}
}

// replay moves the backlog from the given entry on into the layers.
func (p *probe) replay(from int) {
	s, l := p.shadow, p.ledger
	for _, read := range s.reads[from:] {
		if l.floorOf == nil && read.first < l.floor {
			continue
		}
		past := &p.past
		past.Checker, past.ledger, past.shadow = p.Checker, l, s
		past.aim(read.first, read.settled)
		shape := read.shape
		past.sweep(&engine.Access{Threads: &shape.threads, Base: read.base, Size: shape.size, Offsets: shape.offsets, Pattern: shape.pattern})
	}
	s.reads = s.reads[:from]
}
