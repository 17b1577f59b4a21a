// Package hostrace finds races between a program's host code and its device work, on pinned, managed and registered memory.
//
// A [Checker] keeps the bytes that each operation has touched until the host has waited for it. It says which pages
// hold such bytes, and judges the host's accesses to those pages, which package exec/watch catches. Work runs as early as
// it can, so a host access is only ever compared with earlier work. docs/internals/host.md has the whole design.
package hostrace

import (
	"slices"
	"sync"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Checker observes the operations of one process. It is safe for concurrent use.
type Checker struct {
	pageSize uint64

	mu      sync.Mutex
	waited  check.Clock // what happens before the host's accesses
	pages   map[uint64]*page
	changed []*page
	chains  []chain

	fresh []check.Stamp // see FirstQuery: the latest of each chain

	lastTransfer *operation
	running      map[*check.Operation]*launch

	signalsSeen bool      // see AssumeSignalsSeen
	raised      []*source // the writes that may be signals, and have been made since those were last acquired
}

// New returns a checker for a host with pages of the given size.
func New(pageSize uint64) *Checker {
	return &Checker{pageSize: pageSize, pages: map[uint64]*page{}, running: map[*check.Operation]*launch{}}
}

// An operation is a launch, a copy or a memset.
type operation struct {
	*check.Operation
	kernel string      // as its module spells it; empty unless it is a launch
	clock  check.Clock // as it was at the start

	pages   map[*page]int // how many uses it has in each
	sources map[sourceKey]*source
	queued  bool // it is in its chain
	retired bool // the host has waited for it
	signals
}

func newOperation(op *check.Operation) *operation {
	return &operation{Operation: op, clock: op.Clock}
}

// A chain holds the operations of one of the clock's chains that the host has yet to wait for, oldest first.
type chain struct {
	operations []*operation
	compactAt  int
}

func (c *Checker) enqueue(op *operation) {
	for len(c.chains) <= op.Stamp.Chain {
		c.chains = append(c.chains, chain{})
	}
	ch := &c.chains[op.Stamp.Chain]
	if len(ch.operations) >= ch.compactAt {
		ch.operations = slices.DeleteFunc(ch.operations, func(old *operation) bool {
			old.queued = len(old.pages) > 0
			return !old.queued
		})
		ch.compactAt = 2*len(ch.operations) + 1
	}
	op.queued = true
	c.fresh = append(slices.DeleteFunc(c.fresh, func(s check.Stamp) bool { return s.Chain == op.Stamp.Chain }), op.Stamp)
	ch.operations = append(ch.operations, op)
}

// Waited says that the operations in clock happen before all that the host does from now on.
func (c *Checker) Waited(clock check.Clock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wait(clock)
}

func (c *Checker) wait(clock check.Clock) {
	if !c.waited.CoversAll(clock) {
		c.fresh = c.fresh[:0]
	}
	c.waited = c.waited.Join(clock)
	for i := range c.chains {
		ch := &c.chains[i]
		for len(ch.operations) > 0 && c.waited.Covers(ch.operations[0].Stamp) {
			ch.operations[0].retired = true
			c.reviewPages(ch.operations[0])
			ch.operations[0] = nil
			ch.operations = ch.operations[1:]
		}
	}
}

// FirstQuery reports whether clock has an operation that has used the host's memory, and that the host has neither asked about
// nor followed with a wait for anything.
func (c *Checker) FirstQuery(clock check.Clock) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.fresh)
	c.fresh = slices.DeleteFunc(c.fresh, clock.Covers)
	return len(c.fresh) < before
}

func (c *Checker) reviewPages(op *operation) {
	for p := range op.pages {
		c.markChanged(p)
	}
}

// Forget drops what is known of a region that is being freed.
func (c *Checker) Forget(r *memory.Region) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := range c.pagesIn(r.Base, r.Size) {
		p.drop(func(u *use) bool { return u.region == r })
		c.markChanged(p)
	}
}

// Touching implements [check.Observer].
func (c *Checker) Touching(op *check.Operation, t check.Touch) []*finding.Finding {
	reads := t.Src.Region.HostVisible()
	writes := t.Dst.Region.HostVisible() && (t.Action == check.Copy || t.Action == check.Write)
	if !reads && !writes {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastTransfer == nil || c.lastTransfer.Operation != op {
		c.lastTransfer = newOperation(op)
	}
	if reads {
		key := sourceKey{region: t.Src.Region}
		if t.Action == check.Await {
			key.strength = systemScope
		}
		c.record(c.lastTransfer.source(key, nil), t.Src.Addr, t.Size)
	}
	if writes {
		c.record(c.lastTransfer.source(sourceKey{region: t.Dst.Region, writes: true}, nil), t.Dst.Addr, t.Size)
	}
	return nil
}
