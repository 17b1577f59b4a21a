package watch

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check/hostrace"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// maxRuns is how many places there may be at which the protection changes from one page to the next. Each takes one of the
// process's mappings, of which Linux allows 65,530 by default.
const maxRuns = 1 << 14

// guards works out which pages are protected: those that the checker wants, less those that must be open.
type guards struct {
	checker  *hostrace.Checker
	pageSize uint64
	begun    bool // the library has been asked to protect pages

	// wholePagesOnly, if set, says why the only pages to be protected are those that no correct program touches.
	wholePagesOnly string

	// stackInUse, if set, says why the pages that frames lie on cannot be protected.
	stackInUse string

	wanted    map[uint64]wish
	edges     map[uint64]struct{} // the wanted pages that registered memory shares with the program's other objects
	reprieves map[uint64]reprieve
	holds     []wire.Range // the buffers of the system calls that are under way
	holdEdges bool
	bounds    [2]wire.Range // of the wanted pages: registered memory, and the rest

	placements map[*memory.Region]placement

	applied map[uint64]hostrace.Guard
	dirty   map[uint64]struct{}
	due     []wire.Protection
	runs    int
}

type wish struct {
	guard  hostrace.Guard
	region *memory.Region
}

// A placement is what is known of the pages of some registered memory.
type placement struct{ protectable, readOnly, onStack bool }

// A reprieve keeps a page open although the checker wants it.
type reprieve struct {
	until term
	why   string
}

type term uint8

const (
	untilNextChange term = iota + 1
	forGood
)

func newGuards(checker *hostrace.Checker) guards {
	return guards{
		checker: checker, pageSize: uint64(os.Getpagesize()),
		wanted: map[uint64]wish{}, edges: map[uint64]struct{}{}, reprieves: map[uint64]reprieve{},
		placements: map[*memory.Region]placement{}, applied: map[uint64]hostrace.Guard{}, dirty: map[uint64]struct{}{},
	}
}

func (g *guards) pageOf(addr uint64) uint64 { return addr &^ (g.pageSize - 1) }

// mallocHeader is the most that malloc keeps before a block that has pages of its own.
const mallocHeader = 16

// want takes the checker's changes, and reports whether any is of a page that is or was wanted.
func (g *guards) want(changes []hostrace.Change) (some bool) {
	for _, c := range changes {
		r := c.Region
		_, known := g.wanted[c.Page]
		if c.Guard == hostrace.GuardNothing || g.placements[r].readOnly {
			if known {
				delete(g.wanted, c.Page)
				delete(g.edges, c.Page)
				g.dirty[c.Page] = struct{}{}
				some = true
			}
			continue
		}
		some = true
		g.wanted[c.Page] = wish{c.Guard, r}
		g.dirty[c.Page] = struct{}{}
		bounds := &g.bounds[wire.AllocatedBounds]
		if r.Kind == alloctable.Registered {
			bounds = &g.bounds[wire.RegisteredBounds]
			if g.isEdge(c.Page, r) {
				g.edges[c.Page] = struct{}{}
			}
		}
		if bounds.To == 0 || c.Page < bounds.From {
			bounds.From = c.Page
		}
		bounds.To = max(bounds.To, c.Page+g.pageSize)
	}
	return some
}

func (g *guards) isEdge(page uint64, r *memory.Region) bool {
	slack := uint64(mallocHeader)
	if g.placements[r].onStack {
		slack = 0
	}
	return r.Base > page+slack || r.Base+r.Size < page+g.pageSize
}

func (g *guards) place(r *memory.Region, p placement) {
	if n := len(g.placements); n&(n-1) == 0 {
		maps.DeleteFunc(g.placements, func(r *memory.Region, _ placement) bool { return r.Freed() })
	}
	g.placements[r] = p
}

// restrict sets wholePagesOnly, unless what it is told of the process is "".
func (g *guards) restrict(process string) {
	if process != "" && g.wholePagesOnly == "" {
		g.wholePagesOnly = "the work used only a part of a page, and the process " + process
		g.review(wire.Range{To: math.MaxUint64})
	}
}

// spareStack sets stackInUse.
func (g *guards) spareStack(process string) {
	if g.stackInUse == "" {
		g.stackInUse = "it shares a page with the frames of a stack, and the process " + process + "; use cudaMallocHost"
		maps.Copy(g.dirty, g.edges)
	}
}

// holdsFrames reports whether a wanted page is one that registered memory shares with the frames of a stack.
func (g *guards) holdsFrames(page uint64) bool {
	_, edge := g.edges[page]
	return edge && g.placements[g.wanted[page].region].onStack
}

// spareSignalStack keeps open the pages that a thread's signal stack may share with registered memory.
func (g *guards) spareSignalStack(stack wire.Range) {
	for _, end := range [...]uint64{stack.From, stack.To} {
		if end != g.pageOf(end) && g.reprieves[g.pageOf(end)].until != forGood {
			g.reprieve(end, forGood, "it shares a page with a signal stack; give it pages of its own")
		}
	}
}

// hold keeps open the pages of some ranges and, if asked, all the edges, in place of those of the last call.
func (g *guards) hold(holds []wire.Range, edges bool) {
	edges = edges || slices.Contains(holds, wire.Edges)
	if edges != g.holdEdges {
		g.holdEdges = edges
		maps.Copy(g.dirty, g.edges)
	}
	for _, r := range slices.Concat(g.holds, holds) {
		if slices.Contains(g.holds, r) != slices.Contains(holds, r) {
			g.review(r)
		}
	}
	g.holds = holds
}

func (g *guards) review(r wire.Range) {
	first := g.pageOf(r.From)
	if (r.To-first)/g.pageSize > uint64(len(g.wanted)) {
		for page := range g.wanted {
			if first <= page && page < r.To {
				g.dirty[page] = struct{}{}
			}
		}
		return
	}
	for page := first; page < r.To; page += g.pageSize {
		g.dirty[page] = struct{}{}
	}
}

func (g *guards) reprieve(addr uint64, until term, why string) {
	page := g.pageOf(addr)
	if until > g.reprieves[page].until {
		g.reprieves[page] = reprieve{until, why}
		g.dirty[page] = struct{}{}
	}
}

func (g *guards) forgetReprieves() {
	for page, r := range g.reprieves {
		if r.until == untilNextChange {
			delete(g.reprieves, page)
			g.dirty[page] = struct{}{}
		}
	}
}

// whyOpen says why a wanted page cannot be protected, or returns "".
func (g *guards) whyOpen(page uint64) string {
	r := g.wanted[page].region
	switch {
	case r.Kind == alloctable.Registered && !g.placements[r].protectable:
		return "the pages of its mapping cannot be protected; use cudaMallocHost"
	case g.stackInUse != "" && g.holdsFrames(page):
		return g.stackInUse
	case g.wholePagesOnly != "" && !g.checker.Footprint(page).Whole:
		return g.wholePagesOnly
	}
	return g.reprieves[page].why
}

// held reports whether a system call that is under way needs a page.
func (g *guards) held(page uint64) bool {
	_, edge := g.edges[page]
	return edge && g.holdEdges || slices.ContainsFunc(g.holds, func(r wire.Range) bool { return r.From < page+g.pageSize && page < r.To })
}

// runsAt returns how many of a page's two neighbours differ from the given guard.
func (g *guards) runsAt(page uint64, guard hostrace.Guard) (runs int) {
	for _, neighbour := range [...]uint64{page - g.pageSize, page + g.pageSize} {
		if g.applied[neighbour] != guard {
			runs++
		}
	}
	return runs
}

var tooManyRuns = fmt.Sprintf("over %d ranges of pages had to be protected at once", maxRuns)

// plan makes the changes of the dirty pages due, and returns those of them that are gaps.
func (g *guards) plan() (gaps []gap) {
	for _, page := range slices.Sorted(maps.Keys(g.dirty)) {
		before, guard := g.applied[page], g.wanted[page].guard
		if guard != hostrace.GuardNothing {
			switch why := g.whyOpen(page); {
			case why != "":
				gaps = append(gaps, gap{page, why})
				guard = hostrace.GuardNothing
			case g.held(page):
				guard = hostrace.GuardNothing
			case g.runs >= maxRuns && g.runsAt(page, guard) > g.runsAt(page, before):
				gaps = append(gaps, gap{page, tooManyRuns})
				guard = before
			}
		}
		if guard == before {
			continue
		}
		g.runs += g.runsAt(page, guard) - g.runsAt(page, before)
		g.applied[page] = guard
		allows := allowed[guard]
		if guard == hostrace.GuardNothing {
			delete(g.applied, page)
		} else if g.holdsFrames(page) {
			allows |= wire.OnStack
		}
		if last := len(g.due) - 1; last >= 0 && g.due[last].To == page && g.due[last].Allows == allows {
			g.due[last].To += g.pageSize
		} else {
			g.due = append(g.due, wire.Protection{Range: wire.Range{From: page, To: page + g.pageSize}, Allows: allows})
		}
	}
	if len(g.dirty) > 0 {
		g.dirty = map[uint64]struct{}{} // clearing it would keep its size
	}
	return gaps
}

// evict has a wanted page taken out of the page tables, so that its next use shows, and reports whether that can be done.
// A page of registered memory may be private, and would lose its bytes.
func (g *guards) evict(page uint64) bool {
	r := g.wanted[page].region
	if r == nil || r.Kind == alloctable.Registered {
		return false
	}
	g.due = append(g.due, wire.Protection{Range: wire.Range{From: page, To: page + g.pageSize}, Allows: wire.Evict})
	return true
}

// take returns some of the changes of protection that are due, and whether there are more.
func (g *guards) take(most int) (changes []wire.Protection, more bool) {
	n := min(most, len(g.due))
	changes, g.due = g.due[:n], g.due[n:]
	if len(g.wanted) == 0 && len(g.due) == 0 {
		g.bounds = [2]wire.Range{}
	}
	return changes, len(g.due) > 0
}

var allowed = [...]uint64{
	hostrace.GuardNothing: wire.AllowsReads | wire.AllowsWrites,
	hostrace.GuardWrites:  wire.AllowsReads,
	hostrace.GuardAll:     0,
}

func (g *guards) protectionAt(addr uint64) uint64 { return allowed[g.applied[g.pageOf(addr)]] }

// forbids reports whether a guard is why an access faults.
func (g *guards) forbids(addr uint64, writes bool) bool {
	guard := g.applied[g.pageOf(addr)]
	return guard == hostrace.GuardAll || guard == hostrace.GuardWrites && writes
}

// mayStraddle reports whether a fault at addr may be that of an access which starts in the page before.
func (g *guards) mayStraddle(addr uint64) bool {
	r := g.wanted[addr].region
	return addr == g.pageOf(addr) && (r == nil || r.Base != addr || r.Kind == alloctable.Registered)
}
