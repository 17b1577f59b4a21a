package race

import (
	"math"
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/shapes"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// A probe checks the accesses of one instruction, or one copy, against a shadow, and records them there.
type probe struct {
	*worker
	log    *accessLog
	shadow *shadow

	site         *sites.Site
	actor        *actor
	first        shadowmem.ID                  // of thread 0
	lastBarrier  vclock.Epoch                  // the actor's accesses before this are ordered before these
	warpBarriers *[lanes.MaxWarps]vclock.Epoch // and likewise within each warp; may be nil

	// The watermarks divide the log's IDs as the actor sees them, so that most need no look at their records.
	floor shadowmem.ID // those below are ordered before these accesses
	ownRange

	mayHold      sites.ClassSet // of the accesses in the shadow that may be unordered with these
	conflicting  sites.ClassSet // those that these may race with
	floorHolds   bool           // all earlier operations' accesses are below the floor
	early        bool           // some of the threads may overlap a kernel that the launch depends on
	gapsAreExact bool           // a gap that is not zero means that there is no order
	subsumes     bool           // these accesses can replace any of their class that happen before them
	polling      bool           // previous is to be filled in

	beside    bool // other workers may be using the shadow, so pages must be locked
	tentative bool // some threads stand for the others; see checkExtremes
	refused   bool // the check cannot be finished in one of those ways

	readOnly  bool // these are reads of memory that the launch does not write; see readonly.go
	segmented bool // checkThreads has found these accesses regular

	block    *block // of a kernel's access, with
	access   *engine.Access
	transfer *transfer // or else of the host's; one that is replayed has neither

	// The page last touched. Unless index is noPage, seek has made the rest ready.
	page, held  *shadowmem.Page // the second if it is locked
	index       uint64
	own         *shadowmem.Layer
	planes      []plane  // those of the conflicting classes that hold anything above the floor
	sameWidth   bool     // their cells are as wide as own's, as the fast paths need
	archive     *archive // the page's newest, if its accesses may be unordered with these
	planeBuffer [2 * sites.Classes]plane

	lastLookUp struct { // in a vector clock; the copies that an mbarrier tracks all have its key
		clock *vclock.Vector
		key   vclock.Key
		until vclock.Epoch
	}
	lastOrdered orderedAccess
	shownIn     *bug          // that of the first race of the access being examined, once one is shown
	listed      []*sites.Site // those of its races so far
	candidate   candidate     // the one being judged, kept here to spare an allocation
	payloads    [2]engine.Payload
	splitter    shapes.Splitter
	threads     lanes.List
	extremes    engine.Access
	pair        lanes.Set               // see checkExtremes
	addresses   [2 * lanes.Max]uintptr  // see prefetch
	previous    [lanes.Max]shadowmem.ID // by thread, the latest access of the class before its own
}

// A plane is one of a layer's arrays of cells.
type plane struct {
	cells []shadowmem.ID
	shift uint8
}

const noPage = math.MaxUint64

// forget lets go of the memory that the probe has been to.
func (p *probe) forget() {
	p.shadow, p.block, p.access, p.transfer = nil, nil, nil, nil
	p.candidate, p.shownIn = candidate{}, nil
}

// prepareToRecord readies the probe to record, without checking, the accesses of the record that first belongs to.
func (p *probe) prepareToRecord(first shadowmem.ID, lastBarrier vclock.Epoch) {
	r, s := p.log.record(first), p.shadow
	p.site, p.actor, p.first = r.site, r.actor, first
	p.lastBarrier, p.warpBarriers = lastBarrier, nil
	p.index = noPage
	p.ownRange = ownRange{}
	p.conflicting = 0
	p.polling, p.refused, p.segmented = false, false, false
	p.lastOrdered.id = 0
	p.beside = s.Global && p.isBeside()
	if s.Global {
		p.findGlobalFloor()
	} else {
		p.findSharedFloor()
	}
	p.gapsAreExact = p.floorHolds && !r.actor.op.Clustered
	own := r.site.Class
	p.subsumes = !own.Strong() || !p.meetsNarrowScopes() && (own != sites.StrongWrite || !p.meetsVolatileStores() || r.site.IsVolatileStore())
}

// meetsNarrowScopes is the shadow's narrowScopes, for the accesses that may be unordered with the probe's.
func (p *probe) meetsNarrowScopes() bool {
	if s := p.shadow; s.Global && p.floorHolds {
		return s.Admitted&sites.NarrowerThanDevice != 0
	}
	return p.shadow.narrowScopes
}

// meetsVolatileStores is likewise the shadow's volatileStores.
func (p *probe) meetsVolatileStores() bool {
	if s := p.shadow; s.Global && p.floorHolds {
		return s.Admitted&sites.VolatileStore != 0
	}
	return p.shadow.volatileStores
}

func (p *probe) findGlobalFloor() {
	s, op := p.shadow, p.actor.op
	ordered := s.Ordered
	p.early = op.StartsEarly && p.block != nil && p.block.anyIsEarly(p.access.Threads)
	if p.early {
		ordered = s.OrderedEarly
	}
	p.mayHold = s.Present | s.Ever&^ordered
	p.floorHolds = ordered == sites.AllClasses && s.Op == op && !op.Ended && !op.Interrupted
	p.floor = lowestID
	if ordered == sites.AllClasses && s.Op == op && !op.Ended {
		p.floor = max(op.First, lowestID)
	}
}

func (p *probe) findSharedFloor() {
	s, own := p.shadow, p.site.Class
	p.early, p.floorHolds, p.floor = false, true, p.log.floor
	s.newest[own] = max(s.newest[own], p.first|shadowmem.ThreadMask)
	if own.Strong() {
		s.noteStrong(p.site, true, p.actor)
	}
	p.mayHold = 0
	for c, newest := range s.newest {
		if newest >= p.floor {
			p.mayHold |= 1 << c
		}
	}
}

// conflicts has the classes that each can race with, unless the two are morally strong.
var conflicts = [sites.Classes]sites.ClassSet{sites.PlainWrite: sites.AllClasses, sites.StrongWrite: sites.AllClasses, sites.PlainRead: sites.WriteClasses, sites.StrongRead: sites.WriteClasses}

// prepareToCheck is prepareToRecord for accesses that are being made now, and so are checked too.
func (p *probe) prepareToCheck(first shadowmem.ID, lastBarrier vclock.Epoch) {
	p.prepareToRecord(first, lastBarrier)
	if b := p.block; b != nil {
		p.ownRange, p.warpBarriers = b.own[p.log.space], &b.lastWarpBarrier
		p.gapsAreExact = p.gapsAreExact && b.onlyBarriers() && !p.keepsWarpReads()
	}
	own := p.site.Class % sites.Classes
	p.conflicting = conflicts[own] & p.mayHold
	if own.Strong() && !p.meetsNarrowScopes() {
		morallyStrong := sites.ClassSet(1<<sites.StrongWrite | 1<<sites.StrongRead)
		if (own == sites.StrongWrite || p.mayReadData()) && p.meetsVolatileStores() {
			morallyStrong &^= 1 << sites.StrongWrite
		}
		if p.shadow.rankedLoads && p.site.IsVolatileStore() {
			morallyStrong &^= 1 << sites.StrongRead
		}
		p.conflicting &^= morallyStrong
	}
}

// hold locks a page in place of any other.
func (p *probe) hold(page *shadowmem.Page) {
	if p.held != page {
		p.leavePage()
		page.Lock()
		p.held = page
	}
}

// leavePage unlocks the page that the probe holds, if any.
func (p *probe) leavePage() {
	if p.held != nil {
		p.held.Unlock()
		p.held = nil
		p.index = noPage
	}
}

// turnTo moves the probe to a page.
func (p *probe) turnTo(index uint64) {
	if p.compressor.IsDue() && p.shadow.Global {
		p.leavePage()
		p.compressor.Trim()
	}
	p.index = noPage
	p.page = p.shadow.Peek(index)
	if p.page == nil {
		p.page = p.shadow.AddPage(index)
	}
	if p.beside {
		p.hold(p.page)
	}
}

// seek moves the probe to the page that holds the size bytes at offset, and fits its cells to them.
func (p *probe) seek(offset, size uint64) {
	s, index := p.shadow, offset>>shadowmem.PageBits
	p.turnTo(index)
	p.index = index
	p.own = &p.page.Layers[p.site.Class]
	p.compressor.Open(p.page, p.own)
	if p.own.Latest == nil || (offset|size)&(1<<p.own.Shift-1) != 0 {
		edges := offset | size
		if offset+size == s.Size && p.transfer != nil {
			edges = offset // the backing store's last cell may be short
		}
		p.compressor.Fit(&s.Pages, p.page, p.own, edges, s.PageLength(index))
	}
	p.own.Newest = max(p.own.Newest, p.first|shadowmem.ThreadMask)
	if p.transfer != nil {
		p.compressor.Credit += int(size >> p.own.Shift)
	}
	p.planes = p.planeBuffer[:0]
	p.sameWidth = true
	for rest := p.conflicting; rest != 0; rest &= rest - 1 {
		if l := &p.page.Layers[bits.TrailingZeros8(uint8(rest))]; l.Newest >= p.floor {
			p.addPlanes(l)
		}
	}
	if s.WarpReads != nil && p.conflicting.Has(sites.PlainRead) {
		for _, l := range s.WarpReads[index] {
			if l != nil && l.Newest >= p.floor {
				p.addPlanes(l)
			}
		}
	}
	p.archive = nil
	if s.archives != nil && archivedID >= p.floor {
		p.archive = s.archives[index].mayRaceWith(p)
		p.sameWidth = p.sameWidth && p.archive == nil
	}
}

func (p *probe) addPlanes(l *shadowmem.Layer) {
	p.compressor.Open(p.page, l)
	p.sameWidth = p.sameWidth && l.Shift == p.own.Shift
	p.planes = append(p.planes, plane{l.Latest, l.Shift})
	if l.Farthest != nil {
		p.planes = append(p.planes, plane{l.Farthest, l.Shift})
	}
}

// mayRace reports whether any access to the page's bytes from first to last is unordered with thread t's.
func (p *probe) mayRace(t int, first, last uint64) bool {
	for _, plane := range p.planes {
		for _, id := range plane.cells[first>>plane.shift : last>>plane.shift+1] {
			if p.gap(id, shadowmem.ID(t)) != 0 && !p.isOrdered(id, t) {
				return true
			}
		}
	}
	return p.archive != nil
}

// An orderedAccess happens before those of any thread of a warp that has the same clocks.
type orderedAccess struct {
	id     shadowmem.ID
	warp   int
	clocks vclock.Thread
}

// isOrdered is HappensBefore, made quick for one wide access, such as a bulk copy, that many threads meet.
func (p *probe) isOrdered(id shadowmem.ID, t int) bool {
	if p.block == nil {
		return p.happensBefore(p.log.access(id), t)
	}
	key := orderedAccess{id, t / lanes.Warp, p.block.clocksOf(t)}
	if key == p.lastOrdered {
		return true
	}
	ordered := p.happensBefore(p.log.access(id), t)
	if ordered && id.Thread() != t {
		p.lastOrdered = key
	}
	return ordered
}

// minRun is the fewest bytes of one thread's that are worth treating as a run.
const minRun = 128

// checkRange checks and records thread t's access to size bytes at offset.
func (p *probe) checkRange(t int, offset, size uint64) {
	for room := shadowmem.PageSize - offset%shadowmem.PageSize; size > room; room = shadowmem.PageSize {
		p.checkRange(t, offset, room)
		offset, size = offset+room, size-room
	}
	if p.refused || size >= minRun && p.checkAsRun(t, offset, size) {
		return
	}
	if offset>>shadowmem.PageBits != p.index || (offset|size)&(1<<p.own.Shift-1) != 0 {
		p.seek(offset, size)
	}
	first, last := offset%shadowmem.PageSize, (offset+size-1)%shadowmem.PageSize
	if p.mayRace(t, first, last) {
		if p.beside || p.tentative {
			p.refused = true
			return
		}
		p.examine(t, offset, size)
	}
	l := p.own
	p.previous[t&shadowmem.ThreadMask] = l.Latest[first>>l.Shift]
	for i := first >> l.Shift; i <= last>>l.Shift; i++ {
		if p.gap(l.Latest[i], shadowmem.ID(t)) == 0 && p.subsumes {
			l.Latest[i] = p.first | shadowmem.ID(t)
		} else {
			p.displace(offset>>shadowmem.PageBits, i, t)
		}
	}
}

// checkAsRun is checkRun for one thread's access to many of the cells that a page has.
func (p *probe) checkAsRun(t int, offset, size uint64) bool {
	if !p.isSimple() {
		return false
	}
	p.turnTo(offset >> shadowmem.PageBits)
	l := &p.page.Layers[p.site.Class]
	return l.Used() && (offset|size)&(1<<l.Shift-1) == 0 && p.checkRun(offset, int(size>>l.Shift), l.Shift, p.first|shadowmem.ID(t), 0)
}

// displace records thread t's access in cell i of a page. Of the two earlier accesses there, it keeps the one that a later access
// is less likely to be ordered after.
func (p *probe) displace(page, i uint64, t int) {
	l := p.own
	old := l.Latest[i]
	l.Latest[i] = p.first | shadowmem.ID(t)
	far := p.remoteness(old, t)
	if far == vclock.SameThread {
		return
	}
	if l.Farthest == nil {
		l.Farthest = p.compressor.NewCells(&p.shadow.Pages, l.Shift, len(l.Latest))
		p.index = noPage // its planes are out of date
	}
	dropped, droppedFar := old, far
	if other := p.remoteness(l.Farthest[i], t); far > other {
		dropped, droppedFar = l.Farthest[i], other
		l.Farthest[i] = old
	}
	if droppedFar != vclock.SameThread && p.keepsWarpReads() {
		p.keepWarpRead(dropped, page, i)
	}
}

// remoteness says how much an earlier access is worth keeping beside thread t's. It is vclock.SameThread, the least, if whatever
// races with the earlier one will race with t's too.
func (p *probe) remoteness(id shadowmem.ID, t int) vclock.Distance {
	if id < p.floor {
		return vclock.SameThread
	}
	earlier := p.log.access(id)
	switch ordered := p.happensBefore(earlier, t); {
	case ordered && p.site.RacesWithAllThat(earlier.site):
		return vclock.SameThread
	case ordered || earlier.async != nil:
		return max(p.distanceTo(earlier, t), vclock.SameCluster)
	}
	return p.distanceTo(earlier, t)
}
