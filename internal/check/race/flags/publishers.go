package flags

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
)

// Publishers are the launches whose flags another operation may yet read, oldest first.
type Publishers []publisher

type publisher struct {
	op    *timeline.Operation
	table *Table
	warps int // of which its clocks may have an entry for each
}

// Launches that have ended keep their flags up to so many launches, and so many warps and flags in all. The whole of one that
// has not is taken to be released. What the host has waited for cannot go first, since work submitted earlier may still read it.
const maxPublishers, maxSize = 64, 1 << 15

// Add adds a launch of so many warps that is about to run, with its table for device scope.
func (all *Publishers) Add(op *timeline.Operation, table *Table, warps int) {
	op.HasFlags = true
	*all = append(*all, publisher{op, table, warps})
}

// All yields each launch and its table.
func (all *Publishers) All(yield func(*timeline.Operation, *Table) bool) {
	for _, p := range *all {
		if !yield(p.op, p.table) {
			return
		}
	}
}

// Trim keeps the latest that the limits allow.
func (all *Publishers) Trim() {
	var count, size int
	for _, p := range slices.Backward(*all) {
		own := p.warps + len(p.table.lines)*len(line{})
		if p.op.Ended && (p.table.IsEmpty() || count >= maxPublishers || size+own > maxSize) {
			p.op.HasFlags = false
		} else {
			count, size = count+1, size+own
		}
	}
	*all = slices.DeleteFunc(*all, func(p publisher) bool { return !p.op.HasFlags })
}
