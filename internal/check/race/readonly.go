package race

import (
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A launch that cannot write some memory cannot race with itself there, and to other operations all its reads are alike.
// So any one read of each byte stands for the rest. If the launch writes the memory after all, through a second mapping or a pointer
// that it has disguised, the write is compared with those.

// mayWrite reports whether the launch may write a region.
func (l *launch) mayWrite(r *memory.Region) bool {
	return l.facts.mispredicted || l.facts.targets.MayInclude(r, l.params)
}

// Memory gets a table once one launch has put some scattered reads in its layers, and one more for so many bytes.
// Regular reads count for much less, since the layers keep them in less room.
const (
	minScattered, bytesPerScattered = 64, 128
	regularPerScattered             = 64
)

// tabulate puts a's reads in the shadow's table, if it has one that fits them.
func (p *probe) tabulate(at *slot, a *engine.Access) bool {
	table := p.shadow.Table.Load()
	if table == nil || a.Size != 1<<table.Shift || !p.site.Aligned {
		return false
	}
	at.last[vclock.InGlobal].table = table
	table.Add(p.readers(a), a.Base, a.Offsets, p.first, p.floor)
	return true
}

// tabulateAgain is all of checkGlobal for reads that can share a record and a table with the last at their site, as in a loop.
func (b *block) tabulateAgain(at *slot, s *shadow, a *engine.Access) bool {
	last, op := &at.last[vclock.InGlobal], b.actor.op
	if last.table == nil || last.table != s.Table.Load() || last.at != b.now || last.actor != b.actor ||
		last.numbering != b.worker.global.numbering || op.StartsEarly || op.Interrupted {
		return false
	}
	last.table.Add(b.worker.probe.readers(a), a.Base, a.Offsets, last.first, max(op.First, lowestID))
	return true
}

// readers returns the threads of a, less some that read the same as others.
func (p *probe) readers(a *engine.Access) []uint16 {
	switch pattern := a.Pattern; {
	case pattern == lanes.Flat:
		return allThreads[a.Threads.Lowest():][:1]
	case pattern != nil && !pattern.Strict && pattern.Threads == a.Threads.Count:
		return p.threads.Of(pattern.Extremes())
	}
	return p.threads.Of(a.Threads)
}

// countScattered counts reads that have gone to the layers, and gives the shadow a table when they are enough.
func (p *probe) countScattered(at *slot, a *engine.Access) {
	s, n := p.shadow, a.Threads.Count
	if p.segmented {
		n = n/regularPerScattered + 1
	}
	at.scattered += int32(n)
	if at.scattered < minScattered || !at.Aligned || s.Table.Load() != nil {
		at.scattered %= minScattered
		return
	}
	if uint64(s.scattered.Add(int64(at.scattered))) > s.Size/bytesPerScattered {
		s.Table.CompareAndSwap(nil, &shadowmem.ReadTable{Shift: uint8(bits.TrailingZeros64(a.Size)), Ids: make([]shadowmem.ID, s.Size/a.Size)})
	}
	at.scattered = 0
}

// flushTable moves the table's reads into the layers, which may have later ones. No other worker may be using the shadow.
func (w *worker) flushTable(s *shadow) {
	table := s.Table.Swap(nil)
	if table == nil {
		return
	}
	p := &w.replayer
	p.log, p.shadow, p.first = &w.global, s, 0
	for i, id := range table.Ids {
		if id == 0 {
			continue
		}
		if first := id &^ shadowmem.ThreadMask; first != p.first {
			p.prepareToRecord(first, 0)
		}
		offset, op := uint64(i)<<table.Shift, p.actor.op
		superseded := func(offset uint64) bool {
			return p.remembers(sites.PlainRead, offset, func(read access) bool { return read.actor.op != op && read.actor.op.Clock.Covers(op.Stamp) })
		}
		for at := offset; at < offset+1<<table.Shift; at++ {
			if !superseded(at) {
				p.checkRange(id.Thread(), offset, 1<<table.Shift)
				break
			}
		}
	}
}
