package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/diagnosis"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A conflict is a race, with all that its report needs.
type conflict struct {
	*Checker
	mine, other access    // the later and the earlier
	records     [2]record // copies of theirs, since a log moves its own
	distance    vclock.Distance
	cause       diagnosis.Cause
	object      memory.Object
	access      finding.Access
	shadow      *shadow // of a kernel's access, and
	start       uint64  // where the object starts in it

	block    *block    // that made the later access, or else
	transfer *transfer // the host's operation
}

// report reports the candidate as a race, and returns its bug. A racy kernel may have millions, so those
// that add nothing to their finding but a count and some bytes are not described.
func (c *candidate) report() *bug {
	if c.block == nil {
		return c.conflict().report()
	}
	start := c.access.Base + uint64(c.access.Offsets[c.thread])
	pair := c.pair()
	b := c.block.launch.bySite[pair]
	if b == nil {
		b = c.block.launch.hiddenLike(pair, start, c.distanceTo(c.earlier, c.thread))
	}
	if b == nil || b.shadow != c.shadow || b.finding.Count <= maxDescribed || !b.standsAlone && b.lastActor != c.actor ||
		c.distanceTo(c.earlier, c.thread) > max(b.distance, b.widest) {
		return c.conflict().report()
	}
	b.finding.Count++
	if m, first := b.finding.Memory, int64(start-b.start); first >= 0 && uint64(first) < m.Size {
		m.First, m.Last = min(m.First, first), max(m.Last, first+int64(c.access.Size)-1)
	}
	return b
}

// An access counts only for its first race that is shown. The others would take that one's place if it were suppressed, so its
// finding lists them.

// isListed reports whether the access being examined is known to race at an earlier one's site.
func (p *probe) isListed(earlier access) bool {
	return p.shownIn != nil && slices.Contains(p.listed, earlier.site)
}

// list lists the candidate in the finding of its access's first race.
func (c *candidate) list() {
	c.listed = append(c.listed, c.earlier.site)
	if b, pair := c.shownIn, c.pair(); !b.listed[pair] {
		b.list(pair, c.conflict().describe())
	}
}

// maxDescribed is how many races of one bug are described, to find the threads that its finding lists.
const maxDescribed = 16 * finding.MaxThreads

// conflict returns all that a report of the candidate needs, in a form that outlasts its instruction.
func (c *candidate) conflict() *conflict {
	race := &conflict{
		Checker: c.Checker, block: c.block, transfer: c.transfer,
		records:  [2]record{*c.log.record(c.first), *c.earlier.record},
		distance: c.distanceTo(c.earlier, c.thread),
	}
	c.actor.pinned, c.earlier.actor.pinned = true, true
	race.mine = access{record: &race.records[0], thread: c.thread}
	race.other = access{record: &race.records[1], thread: c.earlier.thread}
	race.access.Operation = c.site.Verb
	if c.transfer != nil {
		race.object = c.transfer.span.Region.Object()
		race.access.Address, race.access.Size = c.transfer.span.Addr, c.transfer.Size
		return race
	}
	if b := c.block.launch.bySite[c.pair()]; b == nil || !b.standsAlone {
		race.cause = c.diagnose()
	}
	object, offset := c.block.Describe(c.access, c.thread)
	race.object = object
	race.access.Address, race.access.Size = object.Base+offset, c.access.Size
	race.shadow = c.shadow
	race.start = c.access.Base + uint64(c.access.Offsets[c.thread]) - offset
	return race
}

func (c *conflict) description() *diagnosis.Race {
	return &diagnosis.Race{
		Mine: c.mine.party(), Other: c.other.party(), Distance: c.distance, Cause: c.cause, Object: c.object, Access: c.access,
		PartialSync: c.block != nil && c.block.cluster.partialSync,
	}
}

func (a access) party() diagnosis.Party {
	p := diagnosis.Party{Site: a.site, Op: a.actor.op, Async: a.async != nil, Fenced: a.actor.fenced()}
	if a.site.Function != nil {
		p.Thread = a.position()
	}
	return p
}

func (a access) position() finding.Thread { return a.actor.position(a.thread) }

// describe returns the race's finding, with all that a suppression may match.
func (c *conflict) describe() *finding.Finding {
	described := c.description()
	f := described.Finding()
	f.Locations = append(described.Mine.Locate(finding.RoleAccess), f.Locations...)
	if c.block != nil {
		f.Symbol, f.Count, f.Threads = c.mine.actor.op.Name, 1, []finding.Thread{c.mine.position()}
		f.Locations = append(f.Locations, c.block.Launch.Launched.Locations(finding.RoleLaunched)...)
	}
	return f
}
