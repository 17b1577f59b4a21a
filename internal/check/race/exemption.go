package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// excuses report whether an exemption applies to a candidate. One that has none here is a change to the model itself,
// which makes some accesses strong or some fences reach farther, and is applied where its ID is used.
var excuses = [exempt.Count]func(*candidate) bool{
	exempt.ReservedShared:     (*candidate).inReservedShared,
	exempt.HostFlag:           (*candidate).pollsHostFlag,
	exempt.SubwordAtomic:      (*candidate).besideSubwordAtomic,
	exempt.LoadBeforeCAS:      (*candidate).peeksBeforeSwap,
	exempt.ReadBeforeFlag:     (*candidate).readBeforeFlag,
	exempt.InitWithoutFence:   (*candidate).followsInit,
	exempt.FlagWithoutAcquire: (*candidate).releasedButNotAcquired,
	exempt.SameValueWrites:    (*candidate).writesSameValue,
	exempt.SameValueRead:      (*candidate).readsSameValue,
	exempt.ConvergedVolatile:  (*candidate).inStep,
	exempt.UnreadSharedWrites: (*candidate).deferUntilRead,
}

// judge reports the candidate as a race, unless an exemption excuses it. It returns whether the later access is harmless.
func (c *candidate) judge() (harmless bool) {
	c.judging.Lock()
	defer c.judging.Unlock()
	for id := range exempt.Count {
		if excuses[id] == nil || !c.allowed.Has(id) || !excuses[id](c) {
			continue
		}
		c.applied[id]++
		return id == exempt.SameValueWrites // whatever read the first write has been checked against that
	}
	if c.shownIn != nil {
		c.list()
	} else if b := c.report(); !b.hidden {
		c.shownIn, c.listed = b, append(c.listed[:0], c.earlier.site)
	}
	return false
}

// An Exempted says how often the check let something pass that strict-race would not.
type Exempted struct {
	Name, Reason string

	// Count is the pairs of accesses that were excused. For volatile-as-relaxed and first-guess-of-cas it is the accesses
	// that were taken as relaxed, and for fence-across-barrier the times that a barrier passed a fence or a flag on.
	// For spare-thread-loads it is the loads that were left out, and for matrix-syncs-warp, reload-without-proxy-fence
	// and mbarrier-of-block-scope the instructions that it applied to.
	Count uint64
}

// Exempted returns the exemptions that have been used, in a fixed order. No operation may be running.
func (c *Checker) Exempted() []Exempted {
	var used []Exempted
	for id, count := range c.exempted {
		if count > 0 {
			used = append(used, Exempted{Name: exempt.Table[id].Name, Reason: exempt.Table[id].Reason, Count: count})
		}
	}
	return used
}

func (c *candidate) inReservedShared() bool {
	return c.log.shared() && c.offset < uint64(c.block.Launch.Kernel.Model().ReservedSharedBytes)
}

// eitherWay reports whether holds is true of the two accesses' sites, in one order or the other.
func (c *candidate) eitherWay(holds func(one, other *sites.Site) bool) bool {
	return holds(c.site, c.earlier.site) || holds(c.earlier.site, c.site)
}

func (c *candidate) pollsHostFlag() bool {
	return c.eitherWay(func(write, poll *sites.Site) bool { return write.HostFlag && poll.Class == sites.StrongRead })
}

func (c *candidate) besideSubwordAtomic() bool {
	return c.eitherWay(func(atomic, neighbour *sites.Site) bool {
		loadsOrSwaps := atomic.Class == sites.StrongRead && atomic.Mode.Order != lower.Volatile || atomic.Compares
		narrow := neighbour.Size > 0 && neighbour.Size < wordSize && neighbour.Mode.Kind != lower.Free
		return loadsOrSwaps && atomic.Size == wordSize && narrow && !neighbour.Class.Strong()
	})
}

func (c *candidate) peeksBeforeSwap() bool {
	return c.eitherWay(func(load, swap *sites.Site) bool { return swap.Compares && load.IsPeek() })
}

func (c *candidate) readBeforeFlag() bool {
	return !c.earlier.site.Class.Writes() && c.maySignal(c.earlier, c.thread)
}

func (c *candidate) followsInit() bool {
	earlier := c.earlier.site
	return c.site.Mechanism == engine.OfMbarrier && earlier.Function != nil && earlier.Inst.Source.Op == "mbarrier" &&
		ptxflow.HasMod(earlier.Inst.Source, "init") && c.maySignal(c.earlier, c.thread)
}

func (c *candidate) releasedButNotAcquired() bool {
	if c.block == nil {
		return false
	}
	clocks := c.block.clocksOf(c.thread).Clocks
	return clocks != nil && c.covers(clocks.Unfenced, c.earlier) && !c.mayBeStale()
}

// mayBeStale reports whether the later access is a read that could be served from a cache line which was filled before
// the earlier write. That is the harm in reading released data without acquiring it.
func (c *candidate) mayBeStale() bool {
	write := c.earlier
	if c.site.Class != sites.PlainRead || c.site.Uncached || c.access.Space != ir.Global || write.actor == c.actor {
		return false
	}
	return c.remembers(sites.PlainRead, c.offset, func(read access) bool {
		return read.actor.op == c.actor.op && !read.site.Uncached && read.at <= write.at
	})
}
