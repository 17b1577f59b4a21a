package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/diagnosis"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// bugs sorts one operation's races by the mistake behind them.
type bugs struct {
	list   []*bug
	bySite map[sitePair]*bug // those that are shown

	hidden     map[hiddenKey]*bug
	lastHidden map[sitePair]hiddenRace
}

// A hiddenKey is all of a race that a suppression can tell from another.
type hiddenKey struct {
	sitePair
	object   uint64
	distance vclock.Distance
}

type hiddenRace struct {
	*conflict
	bug *bug
}

// A sitePair is where two accesses were made. Launches of one kernel in one stream have the same sites.
type sitePair struct {
	one, other    *sites.Site
	twoOperations bool
}

func (c *candidate) pair() sitePair {
	return sitePair{c.site, c.earlier.site, c.earlier.actor.op != c.actor.op}
}

// A bug is races that one piece of synchronisation would cure.
type bug struct {
	*conflict // the first
	finding   *finding.Finding
	widest    vclock.Distance   // of the later ones
	listed    map[sitePair]bool // in the finding

	hidden      bool             // by a suppression
	follows     *finding.Finding // an earlier operation's, under which it is folded
	standsAlone bool             // one of its races follows from no other finding
	lastActor   *actor           // whose race was attributed last
}

// explains reports whether c is another race of the bug.
func (b *bug) explains(c *conflict) bool {
	switch {
	case b.distance == vclock.OtherOperation || c.distance == vclock.OtherOperation:
		return b.distance == c.distance && b.other.actor.op.Label == c.other.actor.op.Label
	case b.sameLines(c):
		return true
	case b.cause == diagnosis.NarrowScope && c.cause >= diagnosis.NoFence: // the flag's scope fails the data too
		return true
	case max(b.distance, vclock.SameBlock) != max(c.distance, vclock.SameBlock):
		return b.other.site == c.other.site && b.mine.site == c.mine.site
	case b.object.Base == c.object.Base:
		return true
	case b.cause >= diagnosis.NoFence:
		return c.cause == b.cause
	}
	if c.distance > vclock.SameCluster || c.object.Kind != b.object.Kind {
		return false
	}
	// A barrier just before the first race's later access would part these two as well: in this run, or in the source.
	return c.mine.actor == b.mine.actor && int32(c.other.serial-b.mine.serial) < 0 ||
		c.cause == b.cause && within(b.mine.site.Lines(), c.other.site.Lines(), c.mine.site.Lines())
}

// sameLines reports whether c is between the same two lines of source, as the copies in an unrolled loop are.
func (b *bug) sameLines(c *conflict) bool {
	same := func(x, y access) bool { return slices.Equal(x.site.Lines(), y.site.Lines()) }
	return same(b.mine, c.mine) && same(b.other, c.other) || same(b.mine, c.other) && same(b.other, c.mine)
}

// within reports whether a thread passes the start of one line on its way from a second to a third, round a loop if need be.
func within(line, from, to []int) bool {
	past, short := slices.Compare(line, from) > 0, slices.Compare(line, to) <= 0
	if slices.Compare(from, to) <= 0 {
		return past && short
	}
	return past || short
}

// report counts the race in its bug, and returns that.
func (c *conflict) report() *bug {
	var all *bugs
	if c.block != nil {
		all = &c.block.launch.bugs
		c.block.launch.facts.raced.Store(true)
	} else {
		all = &c.transfer.bugs
	}
	b := all.find(c)
	if b.conflict != c {
		b.repeat(c)
	}
	b.attribute(c)
	return b
}

// find returns the bug of a race, which it adds if need be. Each new pair of sites is put to the suppressions by itself, so that
// a hidden race takes no other with it, and is listed in its bug's finding, so that rules can be written for them all.
func (all *bugs) find(c *conflict) *bug {
	pair := sitePair{c.mine.site, c.other.site, c.distance == vclock.OtherOperation}
	if b := all.bySite[pair]; b != nil {
		return b
	}
	key := hiddenKey{pair, c.object.Base, c.distance}
	if b := all.hidden[key]; b != nil {
		all.lastHidden[pair] = hiddenRace{c, b}
		return b
	}
	if all.bySite == nil {
		all.bySite, all.hidden, all.lastHidden = map[sitePair]*bug{}, map[hiddenKey]*bug{}, map[sitePair]hiddenRace{}
	}
	f := c.describe()
	b := &bug{conflict: c, finding: f, hidden: c.Suppress != nil && c.Suppress(f), listed: map[sitePair]bool{pair: true}}
	if i := slices.IndexFunc(all.list, func(known *bug) bool { return known.hidden == b.hidden && known.explains(c) }); i >= 0 {
		b = all.list[i]
		b.list(pair, f)
	} else {
		all.list = append(all.list, b)
		b.log()
	}
	if b.hidden {
		all.hidden[key], all.lastHidden[pair] = b, hiddenRace{c, b}
	} else {
		all.bySite[pair], all.bySite[sitePair{pair.other, pair.one, pair.twoOperations}] = b, b
	}
	return b
}

// list adds the call stacks of another race to the bug's finding.
func (b *bug) list(pair sitePair, race *finding.Finding) {
	b.listed[pair] = true
	finding.Merge(b.finding, &finding.Finding{Locations: race.Locations})
}

// hiddenLike returns the bug of the last hidden race of some sites, if one at the given offset and distance reads the same.
func (all *bugs) hiddenLike(pair sitePair, offset uint64, d vclock.Distance) *bug {
	if last, ok := all.lastHidden[pair]; ok && last.shadow == last.bug.shadow && last.distance == d && offset-last.start < last.object.Size {
		return last.bug
	}
	return nil
}

// log gives a new bug's finding to its operation. A launch keeps those that are hidden until it ends.
func (b *bug) log() {
	if !b.hidden && b.distance == vclock.OtherOperation {
		b.follows = b.earlierReport()
	}
	switch f := b.finding; {
	case b.block == nil:
		b.transfer.findings = append(b.transfer.findings, f)
	case !b.hidden:
		launched := len(b.block.Launch.Launched.Locations(finding.RoleLaunched)) // which the engine adds
		place := f.Locations[:len(f.Locations)-launched]
		f.Locations = nil
		b.block.ReportAt(place, f)
	}
}

// earlierReport returns the finding of an earlier operation whose cure would serve for a race between two operations too, or nil.
func (b *bug) earlierReport() *finding.Finding {
	op, other := b.mine.actor.op, b.other.actor.op
	// In a loop, the same two operations meet again the other way round.
	if f := b.reportedPairs[[2]timeline.Label{other.Label, op.Label}]; f != nil && op.Label != other.Label {
		return f
	}
	if f := b.reportInFamily(); f != nil {
		return f
	}
	// The wait that an earlier operation lacks would serve those that follow it too.
	if first := &other.Overtaker; first.Object == b.object.Base && first.Label != op.Label && op.Clock.Covers(first.Stamp) {
		return first.Finding
	}
	b.reportedPairs[[2]timeline.Label{op.Label, other.Label}] = b.finding
	other.Overtaker = timeline.Overtaker{Label: op.Label, Stamp: op.Stamp, Object: b.object.Base, Finding: b.finding}
	return nil
}

// repeat counts another race in the bug's finding, which is still the launch's own.
func (b *bug) repeat(c *conflict) {
	if c.block == nil {
		return
	}
	first := int64(c.access.Address - c.object.Base)
	bytes := finding.Memory{Name: c.object.Name, Kind: c.object.Kind, Address: c.object.Base, First: first, Last: first + int64(c.access.Size) - 1}
	if c.object.Base != b.object.Base {
		finding.AddRacyBytes(b.finding, bytes)
	}
	finding.Merge(b.finding, &finding.Finding{Count: 1, Threads: []finding.Thread{c.mine.position()}, Memory: &bytes})
	if c.distance > b.widest && c.distance > b.distance && c.distance < vclock.OtherOperation && b.cause <= diagnosis.Lockstep {
		b.widest = c.distance
		b.finding.Notes = []string{c.description().FartherNote()}
	}
}
