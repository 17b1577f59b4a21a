package race

import (
	"slices"
	"weak"
)

// A stamp names one thread's access: the index of a record in a ledger, then the thread. Zero is no access.
type stamp uint32

const threadMask = 1<<blockBits - 1

func (s stamp) thread() int { return int(s & threadMask) }

// A record is what the accesses of one block at one instruction share, between two acts of synchronisation.
type record struct {
	site   *site
	actor  *actor
	at     moment
	flight *flight // if they complete later than their instruction
	serial uint32  // orders the records of all ledgers, and may wrap
	agreed bool    // one of them wrote what an unordered write had
}

const (
	// minRecords is the fewest records that are worth a pass over the shadows.
	minRecords = 1 << 8

	// maxRecords is what a stamp can name. A ledger that needs most of them forgets everything.
	maxRecords = 1<<(32-blockBits) - 1

	// cellsPerRecord spreads the cost of a pass over the shadows among the records made since the last.
	cellsPerRecord = 64

	// What it costs such a pass, in cells, to reach a shadow, a page and an array of stamps.
	shadowCost, pageCost, arrayCost = 64, 16, 8
)

const sheetSize = 32

type sheet [sheetSize]record

// A ledger holds the records that some shadows refer to: those of global memory, or of one cluster's shared
// memory. Later records have greater stamps, so most accesses are found to be ordered by one comparison.
type ledger struct {
	sheets  []*sheet // of records, which one array would copy as it grew
	count   int      // of records
	shadows []weak.Pointer[shadow]
	limit   int // of records, before those that nothing refers to are dropped
	edition int // changes when stamps do

	renumbered []stamp // room for compact to work in

	// The floor holds for the operation floorOf. In shared memory, that is nil and it holds for all.
	// The other marks hold for the block sinceOf, and whole says that it has no stamps below them.
	marks
	floorOf *operation
	sinceOf *actor
	whole   bool
}

func (l *ledger) reset() {
	l.sheets, l.count, l.limit = []*sheet{new(sheet)}, 1, minRecords
	l.floor = l.next()
}

func (l *ledger) next() stamp { return stamp(l.count) << blockBits }

func (l *ledger) record(s stamp) *record { return l.at(uint(s >> blockBits)) }

func (l *ledger) at(i uint) *record { return &l.sheets[i/sheetSize][i%sheetSize] }

// add returns the stamp of the new record's first thread. It may renumber all others.
func (l *ledger) add(r record) stamp {
	if l.count >= l.limit {
		l.compact()
	}
	s, entered := l.next(), &r.actor.inGlobal
	if l.floorOf == nil {
		entered = &r.actor.inShared
	}
	if l.count == len(l.sheets)*sheetSize {
		l.sheets = append(l.sheets, new(sheet))
	}
	*l.record(s) = r
	l.count++
	switch {
	case r.flight != nil:
		l.sinceOf = nil
	case r.actor != l.sinceOf:
		l.since, l.fresh, l.sinceOf, l.whole = s, s, r.actor, !*entered
	}
	*entered = true
	return s
}

// compact drops the records that no shadow refers to, and keeps the others in order.
func (l *ledger) compact() {
	var shadows []*shadow
	l.shadows = slices.DeleteFunc(l.shadows, func(p weak.Pointer[shadow]) bool {
		s := p.Value()
		if s != nil {
			shadows = append(shadows, s)
		}
		return s == nil
	})
	// A record's entry is first whether it is used, and then its new stamp.
	l.renumbered = append(l.renumbered[:0], make([]stamp, l.count)...)
	renumbered, cells, live := l.renumbered, 0, 0
	for _, s := range shadows {
		cells += shadowCost + int(s.size>>pageBits) + s.pages*pageCost
		for stamps := range s.stamps {
			cells += arrayCost + len(stamps)
			for _, s := range stamps {
				renumbered[s>>blockBits] = 1
			}
		}
	}
	if renumbered[0] = 0; l.floorOf == nil {
		clear(renumbered[:l.floor>>blockBits])
	}
	for _, used := range renumbered {
		live += int(used)
	}
	if l.count == maxRecords && live > maxRecords*3/4 {
		clear(renumbered)
	}

	kept := 1
	for i, used := range renumbered {
		if used != 0 {
			*l.at(uint(kept)), renumbered[i] = *l.at(uint(i)), stamp(kept)<<blockBits
			kept++
		}
	}
	for _, mark := range []*stamp{&l.floor, &l.since, &l.fresh} {
		if *mark > 0 {
			*mark = slices.Max(renumbered[:*mark>>blockBits]) + 1<<blockBits
		}
	}
	for _, s := range shadows {
		for stamps := range s.stamps {
			for i, s := range stamps {
				if stamps[i] = renumbered[s>>blockBits]; stamps[i] != 0 {
					stamps[i] |= s & threadMask
				}
			}
		}
		s.renumbered()
	}
	for i := kept; i < l.count; i++ {
		*l.at(uint(i)) = record{}
	}
	l.count, l.limit = kept, min(kept+max(kept/2, minRecords, cells/cellsPerRecord), maxRecords)
	if needed := l.limit/sheetSize + 1; len(l.sheets) > 2*needed {
		l.sheets = slices.Clone(l.sheets[:needed])
	}
	l.edition++
}
