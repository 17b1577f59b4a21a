package race

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/finding"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A side is one of the two accesses of a race.
type side struct {
	record
	thread int
}

// A conflict is a race, with all that its report needs.
type conflict struct {
	*Checker
	mine, other side
	distance    distance
	cause       cause
	object      memory.Object
	access      finding.Access

	block *block    // that made the later access, or else
	copy  *transfer // the host's operation
}

// conflict describes the race between the access s and thread t's.
func (p *probe) conflict(s stamp, t int) *conflict {
	c := &conflict{
		Checker: p.Checker, block: p.block, copy: p.copy,
		mine: side{*p.ledger.record(p.first), t}, other: side{*p.ledger.record(s), s.thread()},
	}
	c.distance = p.actor.distance(t, c.other.actor, c.other.thread)
	if p.block != nil && p.block.launch.bySite[[2]*site{c.mine.site, c.other.site}] == nil {
		c.cause = p.diagnose(c, s)
	}
	if c.access.Operation = p.site.verb; p.copy != nil {
		c.object = p.copy.span.Region.Object()
		c.access.Address, c.access.Size = p.copy.span.Addr, p.copy.Size
		return c
	}
	object, offset := p.block.Describe(p.access, t)
	c.object, c.access.Address, c.access.Size = object, object.Base+offset, p.access.Size
	return c
}

// A cause is the synchronisation that a race lacks.
type cause uint8

// The causes.
const (
	noBarrier   cause = iota // of the kind that the distance calls for
	oneStore                 // lanes store different values in one instruction
	inStep                   // lanes of a warp rely on volatile
	noWait                   // for an asynchronous copy
	narrowScope              // of two strong accesses
	noFence                  // before a flag
	narrowFence
	strayFence // there is one, but not between the write and the flag
	noAcquire
)

func (p *probe) diagnose(c *conflict, s stamp) cause {
	mine, other, t := c.mine.site, c.other.site, c.mine.thread
	strong := mine.class.strong() && other.class.strong()
	switch {
	case c.distance == otherOperation && !strong:
		return noBarrier
	case c.other.flight != nil && !c.other.done(s.thread(), func(k key, at moment) bool {
		return k>>blockBits == c.other.actor.key>>blockBits || p.waitedByAnyone(k, at)
	}):
		return noWait
	case strong && c.distance > sameBlock:
		return narrowScope
	case c.distance == sameWarp && mine == other && mine.class == plainWrite:
		return oneStore
	case c.distance == sameWarp && p.plainInWarp(other):
		return inStep
	case c.distance == sameWarp || !other.class.writes() || !p.heardOf(s, t):
		return noBarrier
	}
	glimpsed := p.block.knowledge(t).clocks.value().glimpsed
	fences := c.other.actor.history().fences
	switch needed := engine.Scope(c.distance - sameBlock); {
	case slices.ContainsFunc(glimpsed[:], func(g *clock) bool { return p.covers(g, s) }):
		return noAcquire
	case fences[needed] > c.other.at:
		return strayFence
	case fences[engine.BlockScope] > c.other.at:
		return narrowFence
	}
	return noFence
}

// waitedByAnyone reports whether some thread of the block has waited for the mbarrier k since the given moment.
func (p *probe) waitedByAnyone(k key, at moment) bool {
	for t := range p.block.Threads {
		if at < p.block.knowledge(t).clocks.value().seen.until(k, 0) {
			return true
		}
	}
	return false
}

// bugs sorts one operation's races by the mistake behind them.
type bugs struct {
	list   []*bug
	bySite map[[2]*site]*bug
}

// A bug is races that one piece of synchronisation would cure.
type bug struct {
	*conflict // the first
	finding   *finding.Finding
	widest    distance // of the later ones
}

// explains reports whether c is another race of the bug.
func (b *bug) explains(c *conflict) bool {
	switch {
	case b.distance == otherOperation || c.distance == otherOperation:
		return b.distance == c.distance && b.other.actor.op.label == c.other.actor.op.label
	case b.cause == narrowScope && c.cause >= noFence: // the flag's scope fails the data too
		return true
	case max(b.distance, sameBlock) != max(c.distance, sameBlock):
		return b.other.site == c.other.site && b.mine.site == c.mine.site
	case b.object.Base == c.object.Base:
		return true
	case b.cause >= noFence:
		return c.cause == b.cause
	}
	// A barrier just before the first race's later access would part these two as well.
	return c.distance <= sameCluster && c.mine.actor == b.mine.actor && c.object.Kind == b.object.Kind &&
		int32(c.other.serial-b.mine.serial) < 0
}

func (c *conflict) report() {
	var all *bugs
	if c.block != nil {
		all = &c.block.launch.bugs
	} else {
		all = &c.copy.bugs
	}
	pair := [2]*site{c.mine.site, c.other.site}
	b := all.bySite[pair]
	if b == nil {
		if i := slices.IndexFunc(all.list, func(b *bug) bool { return b.explains(c) }); i >= 0 {
			b = all.list[i]
		} else {
			b = c.newBug()
			all.list = append(all.list, b)
		}
		if all.bySite == nil {
			all.bySite = map[[2]*site]*bug{}
		}
		all.bySite[pair], all.bySite[[2]*site{pair[1], pair[0]}] = b, b
		if b.conflict == c {
			return
		}
	}
	b.repeat(c)
}

func (c *conflict) newBug() *bug {
	b := &bug{conflict: c, finding: c.describe()}
	if c.distance == otherOperation {
		// In a loop, the same two operations meet again the other way round.
		mine, theirs := c.mine.actor.op.label, c.other.actor.op.label
		if mine != theirs && c.crossed[[2]label{theirs, mine}] {
			return b
		}
		c.crossed[[2]label{mine, theirs}] = true
	}
	if here := c.mine.locate(finding.RoleAccess); c.block != nil {
		c.block.ReportAt(here, b.finding)
	} else {
		b.finding.Locations = append(here, b.finding.Locations...)
		c.copy.findings = append(c.copy.findings, b.finding)
	}
	return b
}

// repeat counts another race in the bug's finding, which is still the launch's own.
func (b *bug) repeat(c *conflict) {
	if c.block == nil {
		return
	}
	first := int64(c.access.Address - c.object.Base)
	b.finding.Merge(&finding.Finding{
		Count: 1, Threads: []finding.Thread{c.mine.position()},
		Memory: &finding.Memory{Address: c.object.Base, First: first, Last: first + int64(c.access.Size) - 1},
	})
	if c.distance > b.widest && c.distance > b.distance && c.distance < otherOperation && b.cause <= inStep {
		b.widest = c.distance
		b.finding.Notes = []string{"it also races with " + parties[c.distance] + ": " + barriers[c.distance]}
	}
}

func (s side) position() finding.Thread {
	return finding.Thread{Block: s.actor.id, Thread: s.actor.op.shape.At(s.thread)}
}

func (s side) locate(role finding.Role) []finding.Location {
	if s.site.function != nil {
		locations := s.site.locate(role)
		locations[0].Thread = new(s.position())
		return locations
	}
	locations := s.actor.op.trace.Locations(finding.RoleCaller)
	if len(locations) > 0 {
		locations[0].Role = role
	}
	return locations
}

var parties = [...]string{
	sameThread: "the same thread", sameWarp: "another lane of the warp", sameBlock: "another warp",
	sameCluster: "another block of the cluster", sameLaunch: "another block",
}

// noun names the access in a sentence.
func (s side) noun() string {
	switch verb := s.site.verb; {
	case s.flight != nil:
		return "an asynchronous " + verb
	case s.site.mode.Order == engine.Volatile:
		return "a volatile " + verb
	case verb[0] == 'a':
		return "an " + verb
	default:
		return "a " + verb
	}
}

// title names the side's operation in a sentence.
func (s side) title() string {
	op := s.actor.op
	if s.site.function != nil {
		return finding.Demangle(op.name) + " in " + op.stream
	}
	return op.name + " in " + op.stream
}

func (c *conflict) describe() *finding.Finding {
	party := c.other.title()
	if c.distance != otherOperation {
		party = parties[c.distance]
	}
	f := c.object.Finding(finding.Race, c.access,
		fmt.Sprintf("%s of %s races with %s by %s", c.access, c.object.Title(), c.other.noun(), party))
	f.Locations = append(c.other.locate(finding.RoleOther), f.Locations...)
	if c.distance == otherOperation {
		text := fmt.Sprintf("nothing makes %s wait for %s", c.mine.title(), party)
		if at := c.other.actor.op.trace.Locations(finding.RoleLaunched); len(at) > 0 && c.other.site.function != nil {
			text += ", launched at " + at[0].Short()
		}
		f.Details = append(f.Details, text)
	}
	if c.copy != nil {
		f.Message = c.mine.actor.op.name + ": " + f.Message
	}
	f.Notes = []string{c.advice()}
	return f
}

var cures = [...]string{
	oneStore: "the lanes store different values, and which one stays is undefined; use an atomic, or let one lane store",
	inStep:   "lanes of a warp do not run in step, and volatile does not make them; put __syncwarp() between the two accesses",
	noWait: "nothing waits for the asynchronous operation, and a barrier does not complete it; " +
		"wait for its group or its mbarrier first, and then synchronise with any other thread that uses the memory",
	narrowScope: "the scope of one of the two does not include the other thread; use device scope, as atomicAdd does and atomicAdd_block does not",
	noFence:     "a flag or counter is handed over after the write, but no fence publishes it; put __threadfence() between the write and the flag",
	narrowFence: "the fence or release after the write has too narrow a scope to reach the other thread; use __threadfence(), or device scope",
	strayFence: "the writer's block has a fence, but the hand-over does not carry the write; the write, a barrier if another thread " +
		"sets the flag, the fence and the flag must come in that order, with a scope on both sides that includes both threads",
	noAcquire: "the write was published, but this thread has not acquired it; put __threadfence() after reading the flag, or read it with acquire order",
}

var barriers = [...]string{
	sameWarp:       "__syncwarp() is missing between the two accesses; votes and shuffles order no memory",
	sameBlock:      "__syncthreads() is missing between the two accesses",
	sameCluster:    "cluster.sync() is missing between the two accesses; __syncthreads() orders only one block",
	sameLaunch:     "blocks run in no order, and __syncthreads() orders only one; use atomics, a second launch or a grid barrier",
	otherOperation: "record an event after the first and make the other stream wait for it, or put both in one stream",
}

func (c *conflict) advice() string {
	if c.cause == noBarrier {
		return barriers[c.distance]
	}
	return cures[c.cause]
}
