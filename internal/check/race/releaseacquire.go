package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A syncHistory is when a block last ran strong writes and fences. It outlives the block, in its actor.
type syncHistory struct {
	block  vclock.Epoch                 // all its accesses until then were ordered before a strong write
	warps  [lanes.MaxWarps]vclock.Epoch // each warp's last strong write
	fences [vclock.Scopes]vclock.Epoch  // its last fence or release of at least each scope

	holds       map[int]*hold                 // by thread, under the strict check
	proxyFences [vclock.Spaces][]vclock.Epoch // its last fence.proxy.async for each, and the last before each strong write
}

func (a *actor) history() *syncHistory {
	if a.syncs == nil {
		a.syncs = new(syncHistory)
	}
	return a.syncs
}

// fenced reports whether the block has run a fence or a release that reaches the whole device.
func (a *actor) fenced() bool { return a.syncs != nil && a.syncs.fences[lower.DeviceScope] > 0 }

// hasFenced reports whether the block has run a fence or a release of any scope.
func (a *actor) hasFenced() bool { return a.syncs != nil && a.syncs.fences[lower.BlockScope] > 0 }

// signalledUntil returns the epoch until which thread t's accesses may be followed by a strong write.
func (a *actor) signalledUntil(t int) vclock.Epoch {
	if a.syncs == nil {
		return 0
	}
	return max(a.syncs.warps[t/lanes.Warp], a.syncs.block)
}

// noteStrongWrite notes a strong write by some threads.
func (b *block) noteStrongWrite(threads *lanes.Set) {
	h := b.actor.history()
	if b.lastBarrier > 0 {
		h.block = max(h.block, b.lastBarrier-1)
	}
	for w := threads.Lo; w < threads.Hi; w++ {
		if threads.Words[w] != 0 {
			h.warps[w] = b.now
		}
	}
	if !b.clocked {
		return
	}
	// The threads also speak for those of the cluster that they have synchronised with in other ways.
	var last *vclock.Set
	for t := range threads.All() {
		if c := b.clocksOf(t).Clocks; c != last && c != nil {
			last = c
			for _, other := range b.cluster.blocks {
				if until := max(c.HappensBefore.Until(other.actor.key, vclock.BlockBits), c.Unreleased.Until(other.actor.key, vclock.BlockBits)); until > 0 {
					h := other.actor.history()
					h.block = max(h.block, until-1)
				}
			}
		}
	}
}

// within returns the scopes that differ in this launch, up to the given one.
func (c *cluster) within(scope lower.Scope) []lower.Scope {
	n := len(c.scopes)
	for c.scopes[n-1] > scope {
		n--
	}
	return c.scopes[:n]
}

// sharedScope returns the narrowest scope that includes the whole cluster.
func (c *cluster) sharedScope() lower.Scope { return c.scopes[len(c.scopes)-2] }

// fence ends the acquire patterns that the threads' strong reads began, and begins release patterns.
func (b *block) fence(mode lower.Mode, threads *lanes.Set) {
	within := b.cluster.within(mode.Scope)
	b.clocked = true
	if mode.Scope == lower.SystemScope {
		b.actor.op.FencedForHost = true
	}
	var before, after *vclock.Set
	warp := -1
	for t := range threads.All() {
		th, w := b.thread(t), t/lanes.Warp
		if th.Clocks != before || warp < 0 || w != warp && max(b.lastWarpBarrier[w], b.lastWarpBarrier[warp]) > b.lastBarrier {
			before = th.Clocks
			warp = w
			c := before.Value()
			if sites.Acquires(mode.Order) {
				for _, s := range within {
					c.HappensBefore = c.HappensBefore.Join(c.FenceAcquire[s])
					c.FenceAcquire[s] = nil
				}
			}
			if sites.Releases(mode.Order) {
				known := c.Known().Join(b.barrierClock(w))
				for _, s := range within {
					c.FenceRelease[s] = c.FenceRelease[s].Join(known)
				}
			}
			after = before.With(c)
		}
		th.Clocks = after
		if held := b.actor.holdOf(t); held != nil && sites.Acquires(mode.Order) {
			held.acquire(mode.Scope, b.now)
		}
		if sites.Releases(mode.Order) {
			for _, s := range within {
				th.fencedAt[s], b.actor.history().fences[s] = b.now, b.now
			}
		}
	}
}

// releaseAcquire checks strong accesses, and passes on the order that they carry. Lanes take turns, as in the engine.
func (b *block) releaseAcquire(p *probe, a *engine.Access) {
	s := p.site
	within := b.cluster.within(s.Scope)
	if a.Space == ir.Shared {
		within = b.cluster.within(min(s.Scope, lower.ClusterScope))
	} else if b.launch.facts.onlyDeviceScope {
		within = within[len(within)-1:]
	}
	writes := s.Class.Writes()
	if s.Polls && !writes && a.Space == ir.Global && a.Region.HostVisible() && !b.actor.op.PollsHost {
		if p.beside {
			p.refused = true
			return
		}
		b.actor.op.PollsHost = true
	}
	hears := s.Polls && p.mayHear()
	if p.beside && (hears || s.Polls && p.shadow.archives != nil) {
		p.refused = true
		return
	}
	if s.Compares && !b.allowed(exempt.FlagWithoutAcquire) && (!b.launch.parallel || a.Space == ir.Shared) {
		b.noteLocks(p, a)
	}
	if s.Signal == sites.Awaited {
		b.noteAwaited(p, a)
	}
	if writes {
		b.noteStrongWrite(a.Threads)
		b.tick()
		b.noteFlagForHost(a)
	}
	if writes && sites.Releases(a.Order) {
		for _, scope := range b.cluster.within(within[len(within)-1]) {
			b.actor.history().fences[scope] = b.now
		}
	}
	publishes := writes && (sites.Releases(a.Order) || b.mayPublish())
	stores := a.Kind == lower.Write && b.mayBeFlag(p)
	if s.Polls && b.launch.parallel && a.Space == ir.Global {
		b.notePoll(a.Threads)
	}
	switch {
	case publishes || stores || hears || s.Polls && b.mayBeFlag(p):
	case !s.Polls || p.beside:
		p.checkThreads(a)
		return
	case writes && !p.mayHold.Has(sites.PlainWrite) && p.shadow.archives == nil:
		b.checkPolls(p, a)
		if a.Space == ir.Global {
			b.yieldToSpinners(p, a, false)
		}
		return
	}
	var last receipt
	var learnt bool
	for t := range a.Threads.All() {
		offset := a.Base + uint64(a.Offsets[t])
		write := p.lastWrite(offset)
		p.checkRange(t, offset, a.Size)
		if p.refused {
			return
		}
		if stores || b.mayBeFlag(p) && (write.overwrites(a.Size) || b.isOtherClustersStore(write)) {
			b.endReleaseSequence(p, offset)
		}
		if s.Polls {
			b.observe(p, write, t)
			if (hears || b.mayBeFlag(p)) && b.receive(p, within, write, offset, t, &last) {
				learnt = true
			}
		}
		if publishes && b.publish(p, within, offset, t) {
			last = receipt{}
		}
	}
	if s.Polls && a.Space == ir.Global {
		b.yieldToSpinners(p, a, learnt)
	}
}

// mayPublish reports whether a strong write that is no release itself may yet release something.
func (b *block) mayPublish() bool { return b.clocked || b.lastRelease != nil }

// checkPolls is releaseAcquire for atomics on words that are no flags, and that hold no plain write worth a look.
func (b *block) checkPolls(p *probe, a *engine.Access) {
	broadcast := a.Pattern == lanes.Flat && p.conflicting == 0
	p.polling = true
	p.checkThreads(a)
	threads := p.threads.Of(a.Threads)
	if broadcast { // each of the others follows the first
		for _, t := range threads[1:] {
			p.previous[t] = p.first | shadowmem.ID(threads[0])
		}
	}
	if !p.floorHolds || p.log.shared() {
		for _, t := range threads {
			if id := p.previous[t]; id >= p.floor {
				b.observe(p, p.log.access(id), int(t))
			}
		}
		return
	}
	b.thread(0)
	b.uneven = ^uint32(0)
	for _, t := range threads { // this is observe for atomics of the launch's own, with no branch to wait for a record
		id := p.previous[t]
		if id < p.floor {
			id = 0
		}
		th := &b.threads[t]
		th.Observed = max(th.Observed, p.log.record(id).at)
	}
}

// notePoll notes strong reads of global memory in a parallel launch. Other workers may write in between the check and the reads, so once
// these are over, they are taken to have observed every strong write so far.
func (b *block) notePoll(threads *lanes.Set) {
	b.worker.polled.block, b.worker.polled.threads = b, *threads
}

func (w *worker) finishPoll() {
	w.polled.block.acquire(&w.polled.threads, vclock.Thread{Observed: w.catchUp()})
	w.polled.block = nil
}

// isOtherClustersStore reports whether a write has ended a release sequence of which only the block's own cluster knows.
func (b *block) isOtherClustersStore(write access) bool {
	return !b.launch.facts.releasesToDevice && write.id >= b.worker.probe.floor && write.site.IsStore() &&
		write.actor.op == b.actor.op && write.actor.cluster() != b.actor.cluster()
}

// overwrites reports whether a is a plain write of the whole of a flag of the given size.
func (a access) overwrites(size uint64) bool {
	return a.record != nil && a.site.Class == sites.PlainWrite && a.site.Size >= size
}

// yieldToSpinners lets the blocks that spin on a word see it, before one that has passed can add to it again. They would otherwise
// acquire that one's arrival at the next grid barrier too, which hides every race in between.
func (b *block) yieldToSpinners(p *probe, a *engine.Access, learnt bool) {
	t, l := a.Threads.Lowest(), b.launch
	if l.parallel {
		return
	}
	// A block that gave way after changing the word might hold a lock.
	if a.Kind == lower.Atomic && (!p.site.Adds || b.Get(p.site.Inst.Src[1], t) != 0) {
		return
	}
	word := place{shadow: p.shadow, offset: a.Base + uint64(a.Offsets[t])}
	if b.Spinning() {
		if l.spunOn == nil {
			l.spunOn = map[place]bool{}
		}
		l.spunOn[word] = true
	}
	if learnt && l.spunOn[word] {
		b.Yield()
	}
}

// noteFlagForHost notes a strong write that the host may be polling. Its own loads are not seen, so whatever starts later is
// taken to follow.
func (b *block) noteFlagForHost(a *engine.Access) {
	op := b.actor.op
	if a.Region != nil && a.Region.HostVisible() && (op.FencedForHost || sites.Releases(a.Order) && a.Scope == lower.SystemScope) {
		b.launch.timeline.NoteFlagForHost(op)
	}
}

// observe notes that thread t has read the value of a write.
func (b *block) observe(p *probe, write access, t int) {
	if !write.isSignal(p.floor) || p.plainInWarp(write.site) && p.distanceTo(write, t) <= vclock.SameWarp {
		return
	}
	if write.at > b.clocksOf(t).Observed {
		b.thread(t).Observed = write.at
	}
}

// isSignal reports whether a is a write from floor on that a strong read may poll for.
func (a access) isSignal(floor shadowmem.ID) bool {
	return a.id >= floor && (a.site.Class.Strong() || a.site.HostFlag)
}
