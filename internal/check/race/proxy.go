package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/diagnosis"
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/shadowmem"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// Happens-before is enough only between accesses that take the same way to memory. This file checks those that take
// another against the accesses that do happen before them. The rest are left to the ordinary check.

func (s *shadow) space() int {
	if s.Global {
		return vclock.InGlobal
	}
	return vclock.InShared
}

// proxyFence handles fence.proxy.async. What happens before it is ordered before the async proxy's accesses that happen after it.
func (b *block) proxyFence(threads *lanes.Set) {
	source := b.Inst().Source
	if !ptxflow.HasMod(source, "async", "async::generic") {
		return
	}
	known := b.release(threads).Clocks
	covered := [vclock.Spaces]bool{
		vclock.InGlobal: !ptxflow.HasMod(source, "shared", "shared::cta", "shared::cluster", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"),
		vclock.InShared: !ptxflow.HasMod(source, "global"),
	}
	var fenced vclock.Set
	for space, covers := range covered {
		if covers {
			fenced.ProxyFenced[space] = known.Known()
			b.actor.history().noteProxyFence(space, b.now)
		}
	}
	b.acquire(threads, vclock.Thread{Clocks: &fenced})
}

func (h *syncHistory) noteProxyFence(space int, at vclock.Epoch) {
	fences := h.proxyFences[space]
	if n := len(fences); n > 0 && fences[n-1] > slices.Max(h.warps[:]) {
		fences = fences[:n-1]
	}
	h.proxyFences[space] = append(fences, at)
}

// checkProxy checks an access that is not generic.
func (p *probe) checkProxy(a *engine.Access) {
	floor, last := p.floor, sites.StrongWrite
	if p.log.shared() {
		floor = p.log.start
	}
	switch {
	case p.site.Proxy == sites.NonCoherent && a.Space != ir.Global:
		return
	case a.Kind == lower.Read:
	case p.allowed.Has(exempt.ReloadWithoutProxyFence):
		p.applied[exempt.ReloadWithoutProxyFence]++
		return
	default:
		last = sites.StrongRead
	}
	for c := sites.PlainWrite; c <= last; c++ {
		if p.shadow.Global && !p.shadow.Present.Has(c) || !p.shadow.Global && p.shadow.newest[c] < floor {
			continue
		}
		for t := range a.Threads.All() {
			start := a.Base + uint64(a.Offsets[t])
			for offset, end := start, start+a.Size; offset < end; offset = offset&^(shadowmem.PageSize-1) + shadowmem.PageSize {
				if p.checkProxyInPage(c, floor, t, offset, min(end-offset, shadowmem.PageSize-offset%shadowmem.PageSize)) {
					break
				}
			}
		}
	}
}

// checkProxyInPage compares thread t's access to some bytes of one page with those of a class from floor on, and reports
// whether it has found a race.
func (p *probe) checkProxyInPage(c sites.Class, floor shadowmem.ID, t int, offset, size uint64) bool {
	if p.shadow.archives != nil && p.beside {
		p.refused = true
		return true
	}
	if p.shadow.archives != nil {
		for at := offset; at < offset+size; at++ {
			for earlier := range p.shadow.accesses(p.log, c, at) {
				if p.reportsUnfenced(earlier, t, at) {
					return true
				}
			}
		}
		return false
	}
	if p.shadow.Peek(offset>>shadowmem.PageBits) == nil {
		return false
	}
	p.turnTo(offset >> shadowmem.PageBits)
	l := &p.page.Layers[c]
	if l.Newest < floor {
		return false
	}
	var previous [2]shadowmem.ID
	for at := offset; at < offset+size; at = at>>l.Shift<<l.Shift + 1<<l.Shift {
		ids := l.Cell(at)
		for i, id := range ids {
			if id >= floor && id != previous[i] && p.reportsUnfenced(p.log.access(id), t, at) {
				return true
			}
		}
		previous = ids
	}
	return false
}

// reportsUnfenced reports a race if an earlier access happens before thread t's, but that one's proxy need not see it.
func (p *probe) reportsUnfenced(earlier access, t int, offset uint64) bool {
	clocks, missing := p.block.clocksOf(t).Clocks, diagnosis.StaleCache
	switch {
	case earlier.actor.op != p.actor.op:
		return false
	case p.beside:
		p.refused = true
		return true
	case p.site.Proxy == sites.NonCoherent:
	case earlier.site.Proxy == sites.AsyncProxy || earlier.site.Mechanism == engine.OfMbarrier || p.proxyFenced(earlier, p.block.clocksOf(t)):
		return false
	case earlier.async != nil && p.allowed.Has(exempt.CopyWithoutProxyFence):
		p.applied[exempt.CopyWithoutProxyFence]++
		return false
	default:
		missing = diagnosis.NoProxyFence
	}
	if !p.happensBefore(earlier, t) && (clocks == nil || !p.covers(clocks.Unfenced, earlier)) {
		return false
	}
	p.candidate = candidate{probe: p, thread: t, offset: offset, size: 1, earlier: earlier, known: missing}
	p.judging.Lock()
	defer p.judging.Unlock()
	return !p.candidate.report().hidden
}

// proxyFenced reports whether a proxy fence lies between an earlier access and a thread that knows so much.
// Flags carry no record of such fences, so where one may have passed on the order, any in the earlier one's block will do
// that came before the flag.
func (p *probe) proxyFenced(earlier access, known vclock.Thread) bool {
	space, clocks := p.log.space, known.Clocks
	if clocks != nil && p.covers(clocks.ProxyFenced[space], earlier) {
		return true
	}
	h := earlier.actor.syncs
	if h == nil || earlier.actor == p.actor && p.block.cluster.flags.IsEmpty() {
		return false
	}
	next, _ := slices.BinarySearch(h.proxyFences[space], earlier.at+1)
	return next < len(h.proxyFences[space]) && h.proxyFences[space][next] < known.Observed
}
