package race

import (
	"iter"
	"math/bits"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/check/race/backlog"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/lower"
)

const wordSize = 4

// A shadow remembers the latest accesses to each byte of a backing store.
type shadow struct {
	timeline.Users        // of global memory
	serial         uint64 // by which flags name it, and so do not keep it alive

	newest   [sites.Classes]shadowmem.ID // in shared memory, no less than any ID in the layers
	archives map[uint64]*archive         // by page, in global memory that was in use when the log filled

	// narrowScopes says that some strong access here had a scope that leaves out a thread which can reach the memory.
	narrowScopes bool

	// volatileStores says that a strong write here was a volatile store, which may race with other strong writes.
	volatileStores bool

	// rankedLoads says that a strong read here was a sites.Ranked one, which may race with a volatile store.
	rankedLoads bool

	// The devices that have made strong accesses here, a bit for each, and whether any of those had less than system scope.
	devices      uint64
	deviceScoped bool

	// hasFlags says that something has been released to a word here. Most strong accesses need no look at the flag tables.
	hasFlags atomic.Bool

	shadowmem.Pages
	backlogs  backlog.Store
	scattered atomic.Int64 // see countScattered
}

// noteStrong notes the kinds of strong access that keep others from being morally strong for certain.
func (s *shadow) noteStrong(at *sites.Site, shared bool, by *actor) {
	s.devices |= 1 << (by.op.Device % 64)
	s.deviceScoped = s.deviceScoped || at.Mode.Scope < lower.SystemScope
	s.narrowScopes = s.narrowScopes || !reachesAll(at, shared, by) || s.deviceScoped && bits.OnesCount64(s.devices) > 1
	s.volatileStores = s.volatileStores || at.IsVolatileStore()
	s.rankedLoads = s.rankedLoads || at.Signal == sites.Ranked
}

// reachesAll reports whether the scope of a site's strong accesses includes every thread that can reach the memory.
func reachesAll(s *sites.Site, shared bool, by *actor) bool {
	if shared {
		return s.Mode.Order != lower.Volatile && (s.Scope > lower.BlockScope || len(by.live.Cluster) == 1)
	}
	return s.Scope == lower.DeviceScope
}

// A place is a byte of memory as one warp, block, cluster or launch sees it.
type place struct {
	shadow *shadow
	offset uint64
	party  int // which warp, thread or block; each table says
}

// shadows counts those that have been made.
var shadows atomic.Uint64

func newShadow(size uint64, global bool) *shadow {
	s := &shadow{serial: shadows.Add(1)}
	s.Init(size, global)
	return s
}

// accesses yields the accesses of a class to the byte at offset, the latest first.
func (s *shadow) accesses(log *accessLog, c sites.Class, offset uint64) iter.Seq[access] {
	return func(yield func(access) bool) {
		both := func(c cell) bool {
			return (c[0].record == nil || yield(c[0])) && (c[1].record == nil || yield(c[1]))
		}
		if p := s.Peek(offset >> shadowmem.PageBits); p != nil && !both(log.cell(&p.Layers[c], offset)) {
			return
		}
		for a := s.archives[offset>>shadowmem.PageBits]; a != nil && both(a.cell(c, offset)); {
			a = a.older
		}
	}
}

// lastWrite returns the latest write, plain or strong, to the byte at offset.
func (p *probe) lastWrite(offset uint64) access {
	s := p.shadow
	if page := s.Peek(offset >> shadowmem.PageBits); page != nil {
		if p.beside {
			p.hold(page)
		}
		if id := max(page.Layers[sites.PlainWrite].LatestAt(offset), page.Layers[sites.StrongWrite].LatestAt(offset)); id != 0 {
			return p.log.access(id)
		}
	}
	for a := s.archives[offset>>shadowmem.PageBits]; a != nil; a = a.older {
		plain, strong := a.cell(sites.PlainWrite, offset)[0], a.cell(sites.StrongWrite, offset)[0]
		switch {
		case strong.record != nil && (plain.record == nil || strong.at >= plain.at):
			return strong
		case plain.record != nil:
			return plain
		}
	}
	return access{}
}
