package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/flags"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// mayBeFlag reports whether the probe's memory may have a flag, of this launch or this cluster.
func (b *block) mayBeFlag(p *probe) bool {
	return p.shadow.hasFlags.Load() && (!b.cluster.flags.IsEmpty() || !p.log.shared() && !b.launch.flags.IsEmpty())
}

// flagSlot returns the table and the key under which the flag at offset keeps its clock for a scope.
func (b *block) flagSlot(s *shadow, offset uint64, scope lower.Scope) (*flags.Table, flags.Key) {
	switch scope {
	case lower.BlockScope:
		return &b.cluster.flags, flags.Key{Memory: s.serial, Offset: offset, Rank: b.Rank}
	case lower.ClusterScope:
		return &b.cluster.flags, flags.Key{Memory: s.serial, Offset: offset, Rank: flags.WholeScope}
	}
	if !b.launch.facts.releasesToDevice { // nothing is carried so far, and the cluster alone counts the sequences
		return b.flagSlot(s, offset, b.cluster.sharedScope())
	}
	return b.launch.flags, flags.Key{Memory: s.serial, Offset: offset, Rank: flags.WholeScope}
}

// widestSlot is flagSlot for the scope of all the threads that can reach the probe's memory.
func (b *block) widestSlot(p *probe, offset uint64) (*flags.Table, flags.Key) {
	if p.log.shared() {
		return b.flagSlot(p.shadow, offset, b.cluster.sharedScope())
	}
	return b.flagSlot(p.shadow, offset, lower.DeviceScope)
}

// endReleaseSequence notes that a store has replaced the flag at offset, so that its readers acquire nothing from earlier writes.
func (b *block) endReleaseSequence(p *probe, offset uint64) {
	for word := offset; word < offset+p.access.Size; word += wordSize {
		table, key := b.widestSlot(p, word)
		if flag := table.Find(key); flag != nil {
			*flag = flags.Clock{Sequence: flag.Sequence + 1}
		}
	}
}

// carried returns what the flag at offset carries to each of some scopes.
func (b *block) carried(p *probe, within []lower.Scope, offset uint64) (clocks vclock.ByScope) {
	for word := offset; word < offset+p.access.Size; word += wordSize {
		widestTable, widestKey := b.widestSlot(p, word)
		widest := widestTable.Find(widestKey)
		if widest == nil {
			continue
		}
		for _, scope := range within {
			table, key := b.flagSlot(p.shadow, word, scope)
			if flag := table.Find(key); flag != nil && flag.Sequence == widest.Sequence {
				clocks[scope] = clocks[scope].Join(flag.Whole())
			}
		}
	}
	return clocks
}

// A receipt spares working out again what a thread gets from a flag, as whole blocks poll one.
type receipt struct {
	valid         bool
	offset        uint64
	carried       vclock.ByScope
	before, after *vclock.Set // the clocks of the last thread to read it
}

// receive gives thread t what has been released to the flag at offset, which write set, and reports whether any of that is new.
func (b *block) receive(p *probe, within []lower.Scope, write access, offset uint64, t int, last *receipt) bool {
	acquire := sites.Acquires(p.site.Mode.Order)
	if acquire && len(b.lastRelaxedRead) > 0 {
		b.acquireRelaxedRead(within, place{p.shadow, offset, t})
	}
	if !last.valid || last.offset != offset {
		*last = receipt{valid: true, offset: offset, carried: b.carried(p, within, offset)}
		if p.mayHear() && write.isSignal(p.floor) {
			b.worker.now = max(b.worker.now, write.at) // the host's writes move no clock
			if heard := p.hear(b.actor.op, p.shadow, offset, p.access.Size, write); p.site.Scope == lower.DeviceScope {
				last.carried[lower.DeviceScope] = last.carried[lower.DeviceScope].Join(heard)
			}
		}
	}
	carried := &last.carried
	if *carried == (vclock.ByScope{}) {
		return false
	}
	b.stopListing()
	b.clocked = true
	if !acquire && !p.site.Unordered {
		b.lastRelaxedRead.join(place{p.shadow, offset, t}, *carried)
	}
	before := b.clocksOf(t).Clocks
	if last.after == nil || last.before != before {
		c := before.Value()
		for _, scope := range within {
			if acquire {
				c.HappensBefore = c.HappensBefore.Join(carried[scope])
				continue
			}
			c.FenceAcquire[scope] = c.FenceAcquire[scope].Join(carried[scope])
			if p.site.Unordered {
				c.Unfenced = c.Unfenced.Join(carried[scope])
			}
		}
		last.before, last.after = before, before.With(c)
	}
	if last.after != before {
		b.thread(t).Clocks = last.after
	}
	return last.after != before
}

// acquireRelaxedRead completes the acquire pattern of a relaxed read that the same thread follows with an acquire of the same flag.
func (b *block) acquireRelaxedRead(within []lower.Scope, reader place) {
	read, ok := b.lastRelaxedRead[reader]
	if !ok {
		return
	}
	b.stopListing()
	th := b.thread(reader.party)
	for _, scope := range within {
		th.Thread = th.Acquiring(read[scope])
	}
}

// patternClocks hold the first half of a release or acquire pattern that is made of two accesses to one flag.
// The party is the thread.
type patternClocks map[place]vclock.ByScope

func (m *patternClocks) join(key place, more vclock.ByScope) {
	if *m == nil {
		*m = patternClocks{}
	}
	clocks := (*m)[key]
	for scope, c := range more {
		clocks[scope] = clocks[scope].Join(c)
	}
	(*m)[key] = clocks
}

// publish adds what thread t releases to the flag at offset, and reports whether there is anything. That is all that
// happens before the write, if it is a release; or else before the thread's last release fence, or last release to this flag.
func (b *block) publish(p *probe, within []lower.Scope, offset uint64, t int) (some bool) {
	c, me := b.clocksOf(t).Clocks.Value(), b.actor.key|vclock.Key(t)
	writer := place{p.shadow, offset, t}
	var released vclock.ByScope
	isRelease := sites.Releases(p.site.Mode.Order)
	if isRelease {
		all := c.Known().Join(b.barrierClock(t / lanes.Warp).Join(vclock.Uniform(me, 0, b.now)))
		for _, scope := range within {
			released[scope] = all
		}
		b.lastRelease.join(writer, released)
	} else {
		released = b.lastRelease[writer]
	}
	for _, scope := range within {
		more := flags.Clock{Vector: c.FenceRelease[scope].Join(released[scope]), Writer: me}
		if b.perThread && !isRelease {
			more.Until = b.threads[t].fencedAt[scope]
		}
		if more.Vector == nil && more.Until == 0 {
			break
		}
		for word := offset; word < offset+p.access.Size; word += wordSize {
			b.addToFlag(p, word, scope, more)
		}
		some = true
		if scope == lower.DeviceScope {
			b.actor.op.NoteRelease(isRelease && p.site.Mode.Scope == lower.SystemScope)
		}
	}
	return some
}

func (b *block) addToFlag(p *probe, word uint64, scope lower.Scope, more flags.Clock) {
	if !p.shadow.hasFlags.Load() {
		p.shadow.hasFlags.Store(true)
	}
	b.cluster.sharedFlags = b.cluster.sharedFlags || p.log.shared()
	widestTable, widestKey := b.widestSlot(p, word)
	table, key := b.flagSlot(p.shadow, word, scope)
	widest, flag := widestTable.Add(widestKey), table.Add(key)
	if flag.Sequence == widest.Sequence {
		more.Vector = flag.Whole().Join(more.Vector)
	}
	more.Sequence = widest.Sequence
	*flag = more
}
