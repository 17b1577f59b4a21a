// Package race finds data races: accesses to the same bytes, at least one of them a write, of which neither happens
// before the other by PTX's memory model. So a race is found whichever access ran first.
//
// It is a vector-clock detector in the manner of FastTrack. Happens-before is kept in three forms, cheapest first:
//
//   - between launches and copies, by the host's clocks ([timeline]);
//   - within a block, by the [vclock.Epoch] of its last barrier (barrier.go);
//   - between particular threads, by a [vclock.Vector] (releaseacquire.go).
//
// Each byte's [shadow] names its latest accesses by [shadowmem.ID], and an [accessLog] says what those stand for. A [probe]
// compares each new access with them. A pair that the model leaves unordered is a [candidate], which is reported unless
// one of the exemptions in [exempt] excuses it. docs/internals/checkers.md has the whole design.
package race

import (
	"sync"
	"sync/atomic"
	"weak"

	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/flags"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Checker watches all the operations of one system.
type Checker struct {
	// Suppress, if set, says which findings are hidden. A race that it hides shares a finding with none that it shows.
	Suppress func(*finding.Finding) bool

	allowed        exempt.Set
	exempted       [exempt.Count]uint64 // how often each exemption was used
	sharedCapacity int                  // of each log of shared memory

	now       vclock.Epoch // as of the last operation to end
	idle      []*worker
	caches    map[cacheKey]*launchCache
	lastCache *launchCache // of the launch that ended last, unless another has begun
	kernels   map[*engine.Kernel]*kernelFacts

	keys       atomic.Uint64 // the last that has been taken
	publishers flags.Publishers
	timeline   timeline.Order
	host       *transfer // the running operation, if it is no launch

	// judging is held to make a site, to ask about PTX, and to judge or report a candidate.
	judging       sync.Mutex
	flows         ptxflow.Cache
	reportedPairs map[[2]timeline.Label]*finding.Finding
	overtakenAt   map[*ir.Inst]overtaking // for an access of a parent, the first of a descendant to race with it

	_               [64]byte
	lastGlobalWrite atomic.Uint64 // the epoch of the last strong write to global memory
	_               [64]byte
	global          accessLog // of global memory
}

// New returns a checker. A strict one allows no exemption, and so holds programs to the formal model.
func New(strict bool) *Checker {
	c := &Checker{
		sharedCapacity: maxRecords, reportedPairs: map[[2]timeline.Label]*finding.Finding{}, overtakenAt: map[*ir.Inst]overtaking{},
		caches: map[cacheKey]*launchCache{}, kernels: map[*engine.Kernel]*kernelFacts{},
	}
	if !strict {
		c.allowed = exempt.All
	}
	c.global.init(vclock.InGlobal, maxRecords)
	return c
}

// shadowKey finds this check's shadow of each backing store.
var shadowKey = memory.NewShadowKey()

// shadowOf returns the shadow of global memory, which lives as long as its backing store.
func (c *Checker) shadowOf(backing *memory.Backing) *shadow {
	s, ok := backing.Shadow(shadowKey).Load().(*shadow)
	if !ok {
		s = newShadow(backing.Size(), true)
		backing.Shadow(shadowKey).Store(s)
		c.global.shadows = append(c.global.shadows, weak.Make(s))
	}
	return s
}
