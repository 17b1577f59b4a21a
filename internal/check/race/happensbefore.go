package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/diagnosis"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// This file is the core of the check: PTX's definition of a data race, with no exemption.

// An access is one thread's part of a record.
type access struct {
	*record // nil for no access
	thread  int
	id      shadowmem.ID // archivedID if the record is in an archive
}

// A cell is the accesses of one class that a layer remembers for a byte: the latest, and the farthest that is not ordered before it.
type cell [2]access

// A candidate is a data race by the formal model, between an earlier access and one that is being made.
type candidate struct {
	*probe
	thread       int    // that makes the later access
	offset, size uint64 // the bytes that the two share
	earlier      access
	cell         cell            // in which earlier was found
	known        diagnosis.Cause // if that needs no diagnosis
}

func (a *actor) distance(t int, other *actor, theirs int) vclock.Distance {
	switch {
	case other.op != a.op:
		return vclock.OtherOperation
	case other.cluster() != a.cluster():
		return vclock.SameLaunch
	case other != a:
		return vclock.SameCluster
	case theirs/lanes.Warp != t/lanes.Warp:
		if n := a.op.Shape.Count(); theirs/n != t/n { // fused blocks
			return vclock.SameLaunch
		}
		return vclock.SameBlock
	case theirs != t:
		return vclock.SameWarp
	}
	return vclock.SameThread
}

func (p *probe) distanceTo(earlier access, t int) vclock.Distance {
	return p.actor.distance(t, earlier.actor, earlier.thread)
}

// examine reports the races of thread t's access to size bytes at offset, which lie in the probe's page.
func (p *probe) examine(t int, offset, size uint64) {
	if b := p.block; b != nil && b.listedPolls { // what its threads have observed may excuse the candidates
		b.stopListing()
	}
	shift := p.own.Shift
	for _, plane := range p.planes {
		shift = min(shift, plane.shift)
	}
	for a := p.archive; a != nil; a = a.older {
		shift = min(shift, a.narrowest)
	}
	p.shownIn = nil
	step := uint64(1) << shift
	for end := offset + size; offset < end; {
		if p.block != nil && p.access.Kind == lower.Free { // its advice depends on the farthest of the threads that used the memory
			p.shownIn = nil
		}
		next := min(offset&^(step-1)+step, end)
		p.examineBytes(t, offset, next-offset)
		offset = next
	}
}

// examineBytes is examine for bytes that all have the same history.
func (p *probe) examineBytes(t int, offset, size uint64) {
	for c := range sites.Classes {
		if !p.conflicting.Has(c) {
			continue
		}
		if l := &p.page.Layers[c]; l.Newest >= p.floor && p.examineCell(p.log.cell(l, offset), t, offset, size) {
			return
		}
		for a := p.archive; a != nil; a = a.older {
			if p.examineCell(a.cell(c, offset), t, offset, size) {
				return
			}
		}
		if c == sites.PlainRead && p.shadow.WarpReads != nil {
			for _, l := range p.shadow.WarpReads[offset>>shadowmem.PageBits] {
				if l != nil && l.Newest >= p.floor {
					p.examineCell(p.log.cell(l, offset), t, offset, size)
				}
			}
		}
	}
}

// examineCell takes the farther access first, so that a report names the race which needs the widest barrier.
// It reports whether thread t's access is harmless, whatever else has touched the bytes.
func (p *probe) examineCell(c cell, t int, offset, size uint64) (harmless bool) {
	first := 0
	if min(c[0].id, c[1].id) >= p.floor && p.distanceTo(c[1], t) > p.distanceTo(c[0], t) {
		first = 1
	}
	for i := range c {
		earlier := c[i^first]
		if earlier.id < p.floor || p.isListed(earlier) || p.happensBefore(earlier, t) ||
			p.morallyStrong(earlier, t) && !p.volatileData(earlier, t, offset) || p.observedBefore(earlier, t, offset) || p.orderedByHost(earlier) {
			continue
		}
		p.candidate = candidate{probe: p, thread: t, offset: offset, size: size, earlier: earlier, cell: c}
		if p.candidate.judge() {
			return true
		}
	}
	return false
}

// happensBefore reports whether an earlier access precedes thread t's in base causality order.
func (p *probe) happensBefore(earlier access, t int) bool {
	switch op := earlier.actor.op; {
	case earlier.id < p.floor:
		return true
	case op != p.actor.op:
		return p.operationsBefore(t).Covers(op.Stamp) || followsInParent(p.actor.op, earlier) || p.followsByFlags(earlier, t)
	case earlier.async != nil:
		if p.beside && earlier.actor != p.actor { // its own worker may be changing it
			return false
		}
		if p.block != nil && earlier.completed(func(k vclock.Key, at vclock.Epoch) bool { return p.follows(t, k, at) }) {
			return true
		}
	case p.follows(t, earlier.actor.key|vclock.Key(earlier.thread), earlier.at):
		return !p.heldUnacquired(earlier, t)
	}
	return p.needsNoRelease(earlier, t)
}

// follows reports whether what thread k of the launch did at the given epoch happens before thread t's access.
func (p *probe) follows(t int, k vclock.Key, at vclock.Epoch) bool {
	b := p.block
	if differ := k ^ (p.actor.key | vclock.Key(t)); differ>>vclock.BlockBits == 0 {
		if at < p.lastBarrier || differ == 0 || p.warpBarriers != nil && differ>>vclock.WarpBits == 0 && at < p.warpBarriers[t/lanes.Warp] {
			return true
		}
	}
	if b == nil {
		return false
	}
	c := b.clocksOf(t).Clocks
	if c == nil {
		return false
	}
	if last := &p.lastLookUp; last.clock != c.HappensBefore || last.key != k {
		last.clock, last.key, last.until = c.HappensBefore, k, c.HappensBefore.Until(k, 0)
	}
	return at < p.lastLookUp.until
}

// completed reports whether known holds of some thread and epoch at which the access was complete.
func (a access) completed(known func(vclock.Key, vclock.Epoch) bool) bool {
	if a.async != nil {
		return a.async.CompletedFor(a.thread, a.actor.key, known)
	}
	return known(a.actor.key|vclock.Key(a.thread), a.at)
}

// covers reports whether a vector clock includes an earlier access.
func (p *probe) covers(c *vclock.Vector, earlier access) bool {
	return c != nil && earlier.actor.key != 0 && earlier.completed(func(k vclock.Key, at vclock.Epoch) bool { return at < c.Until(k, 0) })
}

// morallyStrong reports whether an earlier access and thread t's are both strong, each with a scope that includes the other's thread.
func (p *probe) morallyStrong(earlier access, t int) bool {
	mine, theirs := p.site, earlier.site
	if !mine.Class.Strong() || !theirs.Class.Strong() {
		return false
	}
	switch d := p.distanceTo(earlier, t); {
	case d <= vclock.SameWarp:
		return !p.plainInWarp(theirs)
	case d == vclock.SameBlock:
		return true
	case d == vclock.SameCluster:
		return min(mine.Scope, theirs.Scope) >= lower.ClusterScope
	case earlier.actor.op.Device != p.actor.op.Device:
		return min(mine.Mode.Scope, theirs.Mode.Scope) == lower.SystemScope
	}
	return min(mine.Scope, theirs.Scope) >= lower.DeviceScope
}

// plainInWarp reports whether these accesses and those of a site count as plain between lanes of one warp.
// Volatile shared memory is how code from before Volta relied on lanes running in step.
func (p *probe) plainInWarp(other *sites.Site) bool {
	return p.log.shared() && (p.site.Mode.Order == lower.Volatile || other.Mode.Order == lower.Volatile)
}

// observedBefore reports whether earlier is a strong write that a strong read has observed, before thread t's access.
// Causality order includes that without any fence: a thread may reset a flag that it has seen set.
func (p *probe) observedBefore(earlier access, t int, offset uint64) bool {
	if earlier.site.Class != sites.StrongWrite || !p.maySignal(earlier, t) {
		return false
	}
	polled := func(a access) bool { return a.site.Polls && a.at >= earlier.at }
	return p.remembers(sites.StrongWrite, offset, polled) || p.remembers(sites.StrongRead, offset, polled)
}

// maySignal reports whether a chain of barriers and strong accesses, with or without fences, may lead from an earlier access
// to thread t: the access was followed by a strong write, and t follows a strong read of a write that came after it.
func (p *probe) maySignal(earlier access, t int) bool {
	until := min(p.observed(t, earlier.actor.op), earlier.actor.signalledUntil(earlier.thread))
	return earlier.completed(func(_ vclock.Key, at vclock.Epoch) bool { return at <= until })
}

// remembers reports whether match holds of any access of a class that the shadow has for the byte at offset.
func (p *probe) remembers(c sites.Class, offset uint64, match func(access) bool) bool {
	for a := range p.shadow.accesses(p.log, c, offset) {
		if match(a) {
			return true
		}
	}
	return false
}

// orderedByHost reports whether the host may have passed on, by a flag, that the operation which made an earlier access is over.
func (p *probe) orderedByHost(earlier access) bool {
	op, other := p.actor.op, earlier.actor.op
	if op == other || !op.PollsHost {
		return false
	}
	p.timeline.OrderAfterHostWaits(op)
	return op.Before().Covers(other.Stamp)
}
