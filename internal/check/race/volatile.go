package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// volatileData reports whether an earlier access and thread t's, which are both strong, are to data that is only volatile.
func (p *probe) volatileData(earlier access, t int, offset uint64) bool {
	switch mine, theirs := p.site, earlier.site; {
	case !mine.IsVolatileStore() && !theirs.IsVolatileStore():
		return false
	case mine.Class.Writes() && theirs.Class.Writes():
		return !p.isPolled(offset)
	case mine.Signal == sites.Ranked && !earlier.actor.hasFenced(), theirs.Signal == sites.Ranked && !p.actor.hasFenced():
		return true // or else it may be a count of what the writer has published
	}
	return p.site.MayBeData() && p.isHandedOver(earlier, t, offset)
}

// mayReadData reports whether the probe's strong reads may race with a volatile store.
func (p *probe) mayReadData() bool {
	return p.site.Signal == sites.Ranked || p.site.Signal == sites.Tested && p.block.awaited > 0
}

// isHandedOver reports whether thread t reads a write after waiting for a later one, which may be the writer's next flag.
func (p *probe) isHandedOver(write access, t int, offset uint64) bool {
	awaited := func(a access) bool { return a.id >= p.floor && a.site.Signal == sites.Awaited }
	return write.actor.op == p.actor.op && write.id == p.lastWrite(offset).id &&
		write.at < min(p.block.awaited, p.block.clocksOf(t).Observed, write.actor.signalledUntil(write.thread)) &&
		!p.remembers(sites.StrongRead, offset, awaited)
}

// noteAwaited notes the writes that some threads read as they wait. A compare-and-swap or an exchange waits only if it
// is of a lock, whose values are 0 and 1: others fill tables.
func (b *block) noteAwaited(p *probe, a *engine.Access) {
	for t := range a.Threads.All() {
		if src := p.site.Inst.Src; p.site.Swaps && b.Get(src[len(src)-1], t) > 1 {
			continue
		}
		if write := p.lastWrite(a.Base + uint64(a.Offsets[t])); write.id >= p.floor && write.site.Class.Strong() {
			b.awaited = max(b.awaited, write.at)
		}
	}
}

// isPolled reports whether the probe's site or another has read the word at offset as a signal.
func (p *probe) isPolled(offset uint64) bool {
	l := p.block.launch
	l.judging.Lock()
	defer l.judging.Unlock()
	polled := func(a access) bool { return a.id >= p.floor && l.sites.IsSignal(a.site) }
	return l.sites.IsSignal(p.site) || p.remembers(sites.StrongRead, offset, polled) || p.remembers(sites.StrongWrite, offset, polled)
}

// inStep reports whether two lanes are in the volatile steps of a reduction in shared memory, s[t] += s[t+k], with no branch between
// and their whole warp there. Nothing then parts the lanes.
func (c *candidate) inStep() bool {
	mine, theirs := c.site, c.earlier.site
	if !c.log.shared() || c.distanceTo(c.earlier, c.thread) != vclock.SameWarp || mine.Mode.Order != lower.Volatile ||
		theirs.Mode.Order != lower.Volatile || mine.Caller != theirs.Caller || mine.Function != theirs.Function {
		return false
	}
	isStep := func(store, load *sites.Site) bool {
		return store.Class.Writes() && store.IsUpdate() && !load.Class.Writes()
	}
	if !c.eitherWay(isStep) {
		return false
	}
	w, body := c.thread>>vclock.WarpBits, mine.Function.Body
	from, to := ptxflow.IndexOf(body, theirs.Inst.Source), ptxflow.IndexOf(body, mine.Inst.Source)
	return c.block.Active.Words[w] == c.block.Live.Words[w] && from < to && c.flows.IsStraight(body, from, to)
}
