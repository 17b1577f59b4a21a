package hostrace

import (
	"fmt"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Footprint is what unwaited work has done to one page.
type Footprint struct {
	Data    Guard // the guard that the bytes need, leaving signals aside
	Signals bool

	// Whole says that every access which Data forbids is a race, so that no correct program meets that guard.
	Whole bool

	example *source // one that needs Data
}

// Footprint returns that of the page at addr.
func (c *Checker) Footprint(addr uint64) (f Footprint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acquireRaised()
	p := c.pages[addr]
	if p == nil {
		return f
	}
	for _, u := range p.uses {
		switch {
		case !u.pending():
		case u.isSignal():
			f.Signals = true
		case u.guard() > f.Data:
			f.Data, f.example = u.guard(), u.source
		}
	}
	if f.example == nil || f.Signals {
		return f
	}
	rest := byteSet{to: c.pageSize}
	if r := f.example.region; r.Kind != alloctable.Registered { // an allocation shares its pages with nothing
		rest = byteSet{from: max(r.Base, addr) - addr, to: min(r.Base+r.Size-addr, c.pageSize)}
	}
	for _, u := range p.uses {
		if u.pending() && u.guard() == f.Data {
			rest.subtract(u.bytes, c.pageSize)
		}
	}
	f.Whole = rest.empty()
	return f
}

// Describe names the memory and the work of a footprint that has data.
func (f Footprint) Describe() string {
	s := f.example
	text := fmt.Sprintf("%s while %s was not waited for", s.region.Object().Title(), s.op.title())
	if at := s.op.Trace.Locations(finding.RoleLaunched); len(at) > 0 {
		text += " (" + at[0].Short() + ")"
	}
	return text
}
