package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/lanes"
)

// A backlog holds regular reads of memory that nothing was writing, one entry for all of an instruction's
// threads. Most are never needed: a barrier makes them moot, or the next launch repeats them.
// They go into the layers only when a write that may race with them comes.
type backlog struct {
	reads      []bulkRead
	newestRead stamp
	repeated   int // how many of reads the launch that made newestRead has repeated
}

// A bulkRead is plain reads by consecutive threads.
type bulkRead struct {
	first   stamp
	settled moment // of the block, at the time
	footprint
}

type footprint struct {
	pattern     *lanes.Pattern
	base        uint64
	size, count uint16
	from        uint16
}

// The backlog is held to an entry for so many bytes, within bounds.
const (
	bytesPerRead       = 64
	minReads, maxReads = 1 << 8, 1 << 20
)

func (b *backlog) renumbered() {
	b.reads = slices.DeleteFunc(b.reads, func(r bulkRead) bool { return r.first == 0 })
	b.newestRead, b.repeated = 0, min(b.repeated, len(b.reads))
	for _, r := range b.reads {
		b.newestRead = max(b.newestRead, r.first)
	}
}

// postpone puts a's plain reads in the backlog if it can.
func (p *probe) postpone(a *engine.Access) bool {
	s, b, threads := p.shadow, p.block, a.Threads
	if a.Pattern == nil || threads.Count < lanes.Row || a.Size > pageSize || a.Route != engine.Direct ||
		max(s.newest[plainWrite], s.newest[strongWrite]) >= p.floor || !b.onlyBarriers() {
		return false
	}
	from := threads.Lowest()
	if threads.Highest()-from+1 != threads.Count {
		return false
	}
	if len(s.reads) >= int(min(max(s.size/bytesPerRead, minReads), maxReads)) && s.repeated == len(s.reads) {
		p.catchUp()
	}
	if s.newestRead < p.floor {
		if s.repeated = 0; p.ledger.floorOf == nil {
			s.reads = s.reads[:0]
		}
	}
	read := bulkRead{p.first | stamp(from), b.settled, footprint{a.Pattern, a.Base, uint16(a.Size), uint16(threads.Count), uint16(from)}}
	if s.repeated < len(s.reads) && s.reads[s.repeated].footprint != read.footprint {
		p.catchUpFrom(s.repeated)
	}
	if s.repeated == len(s.reads) {
		s.reads = append(s.reads, read)
	}
	s.reads[s.repeated], s.newestRead = read, max(s.newestRead, read.first)
	s.repeated++
	return true
}

// catchUp moves the whole backlog into the layers.
func (p *probe) catchUp() {
	p.catchUpFrom(0)
	p.shadow.newestRead, p.shadow.repeated = 0, 0
}

func (p *probe) catchUpFrom(n int) {
	s := p.shadow
	for _, read := range s.reads[n:] {
		r := p.ledger.record(read.first)
		past := probe{Checker: p.Checker, ledger: p.ledger, shadow: s, replay: true}
		past.aim(read.first&^threadMask, r, read.settled)
		for t := int(read.from); t < int(read.from+read.count); t++ {
			past.touch(t, read.base+uint64(read.pattern.Delta[t]), uint64(read.size))
		}
	}
	s.reads = s.reads[:n]
}
