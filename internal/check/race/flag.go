package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A flag is any word that a strong write has released something to. It carries a vector clock for each scope, from the
// writes of its release sequence: the last store, and the atomics since. Each word of a wide access is a flag of its own.

// A flagClock is what a flag carries to one scope.
type flagClock struct {
	clock *vclock.Vector

	// It also carries the accesses of the last writer before this epoch, which most flags never need as a clock.
	writer vclock.Key
	until  vclock.Epoch

	// sequence numbers the flag's release sequences. The clock for the widest scope has the current number, and one
	// for a narrower scope that has another is out of date: a store cannot reach those of other clusters to clear them.
	sequence int
}

func (f *flagClock) whole() *vclock.Vector { return f.clock.Join(vclock.Uniform(f.writer, 0, f.until)) }

// A flagTable has flagClocks by word. The party is a block's rank for block scope, and otherwise wholeScope.
// A kernel whose data is volatile makes a flag of every word that it writes after a fence, so neighbours are kept together.
type flagTable struct {
	lines   map[place]*flagLine
	lastKey place
	last    *flagLine // may be nil
}

type flagLine [16]flagClock

// lineOf returns the key of a flag's line, and its index there. Flags of under a word that start at different bytes of it stay apart.
func lineOf(key place) (place, uint64) {
	index := key.offset / wordSize % uint64(len(flagLine{}))
	key.offset -= index * wordSize
	return key, index
}

// find returns a flag, or nil if nothing has been released near it.
func (t *flagTable) find(key place) *flagClock {
	key, index := lineOf(key)
	if key != t.lastKey {
		t.lastKey, t.last = key, t.lines[key]
	}
	if t.last == nil {
		return nil
	}
	return &t.last[index]
}

// add returns a flag, which it makes if need be.
func (t *flagTable) add(key place) *flagClock {
	if t.find(key) == nil {
		if t.lines == nil {
			t.lines = map[place]*flagLine{}
		}
		t.last = new(flagLine)
		t.lines[t.lastKey] = t.last
	}
	return t.find(key)
}

func (t *flagTable) isEmpty() bool { return len(t.lines) == 0 }

func (t *flagTable) clear() {
	clear(t.lines)
	t.last = nil
}

const wholeScope = -1

// mayBeFlag reports whether the probe's memory may have a flag, of this launch or this cluster.
func (b *block) mayBeFlag(p *probe) bool {
	return p.shadow.hasFlags.Load() && (!b.cluster.flags.isEmpty() || !p.log.shared() && !b.launch.flags.isEmpty())
}

// flagSlot returns the table and the key under which the flag at offset keeps its clock for a scope.
func (b *block) flagSlot(s *shadow, offset uint64, scope lower.Scope) (*flagTable, place) {
	switch scope {
	case lower.BlockScope:
		return &b.cluster.flags, place{s, offset, b.Rank}
	case lower.ClusterScope:
		return &b.cluster.flags, place{s, offset, wholeScope}
	}
	if !b.launch.facts.releasesToDevice { // nothing is carried so far, and the cluster alone counts the sequences
		return b.flagSlot(s, offset, b.cluster.sharedScope())
	}
	return b.launch.flags, place{s, offset, wholeScope}
}

// widestSlot is flagSlot for the scope of all the threads that can reach the probe's memory.
func (b *block) widestSlot(p *probe, offset uint64) (*flagTable, place) {
	if p.log.shared() {
		return b.flagSlot(p.shadow, offset, b.cluster.sharedScope())
	}
	return b.flagSlot(p.shadow, offset, lower.DeviceScope)
}

// endReleaseSequence notes that a store has replaced the flag at offset, so that its readers acquire nothing from earlier writes.
func (b *block) endReleaseSequence(p *probe, offset uint64) {
	for word := offset; word < offset+p.access.Size; word += wordSize {
		table, key := b.widestSlot(p, word)
		if flag := table.find(key); flag != nil {
			*flag = flagClock{sequence: flag.sequence + 1}
		}
	}
}

// carried returns what the flag at offset carries to each of some scopes.
func (b *block) carried(p *probe, within []lower.Scope, offset uint64) (clocks vclock.ByScope) {
	for word := offset; word < offset+p.access.Size; word += wordSize {
		widestTable, widestKey := b.widestSlot(p, word)
		widest := widestTable.find(widestKey)
		if widest == nil {
			continue
		}
		for _, scope := range within {
			table, key := b.flagSlot(p.shadow, word, scope)
			if flag := table.find(key); flag != nil && flag.sequence == widest.sequence {
				clocks[scope] = clocks[scope].Join(flag.whole())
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
		more := flagClock{clock: c.FenceRelease[scope].Join(released[scope]), writer: me}
		if b.perThread && !isRelease {
			more.until = b.threads[t].fencedAt[scope]
		}
		if more.clock == nil && more.until == 0 {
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

func (b *block) addToFlag(p *probe, word uint64, scope lower.Scope, more flagClock) {
	if !p.shadow.hasFlags.Load() {
		p.shadow.hasFlags.Store(true)
	}
	b.cluster.sharedFlags = b.cluster.sharedFlags || p.log.shared()
	widestTable, widestKey := b.widestSlot(p, word)
	table, key := b.flagSlot(p.shadow, word, scope)
	widest, flag := widestTable.add(widestKey), table.add(key)
	if flag.sequence == widest.sequence {
		more.clock = flag.whole().Join(more.clock)
	}
	more.sequence = widest.sequence
	*flag = more
}
