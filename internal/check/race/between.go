package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
)

// Kernels that run at once hand data over by flags as blocks do. No two launches share a key, so a vector clock may pass
// from one to another.

// A publisher is a launch whose flags another operation may yet read.
type publisher struct {
	op    *timeline.Operation
	flags *flagTable
}

// Launches that have ended keep their flags up to these limits. The whole of one that has not is taken to be released.
const maxPublishers, maxPublishedLines = 64, 1 << 12

// addPublisher notes a launch that may release to flags, and forgets those that the host has waited for.
func (l *launch) addPublisher(op *check.Operation) {
	if len(l.publishers) > 0 && len(l.global.running) == 1 {
		awaited := op.Awaited()
		l.dropPublishers(func(p publisher) bool { return awaited.Covers(p.op.Stamp) })
	}
	if l.facts.releasesToDevice {
		l.op.HasFlags = true
		l.publishers = append(l.publishers, publisher{l.op, l.flags})
	}
}

// trimPublishers keeps the latest that the limits allow.
func (c *Checker) trimPublishers() {
	count, lines := len(c.publishers), 0
	for _, p := range c.publishers {
		lines += len(p.flags.lines)
	}
	c.dropPublishers(func(p publisher) bool {
		drop := p.op.Ended && (p.flags.isEmpty() || count > maxPublishers || lines > maxPublishedLines)
		if drop {
			count, lines = count-1, lines-len(p.flags.lines)
		}
		return drop
	})
}

func (c *Checker) dropPublishers(drop func(publisher) bool) {
	c.publishers = slices.DeleteFunc(c.publishers, func(p publisher) bool {
		p.op.HasFlags = !drop(p)
		return !p.op.HasFlags
	})
}

// mayHear reports whether the probe's strong reads may be of a flag of another operation's that is not ordered before them.
func (p *probe) mayHear() bool {
	return p.shadow.Global && p.shadow.Ordered&p.shadow.OrderedEarly&sites.WriteClasses == 0
}

// hear notes that an operation reads the size bytes at offset, which last wrote. It returns what others have released to them.
func (c *Checker) hear(op *timeline.Operation, s *shadow, offset, size uint64, last access) (all *vclock.Vector) {
	if last.record == nil {
		return nil
	}
	if writer := last.actor.op; writer != op {
		c.timeline.OrderAfterFlag(op, writer, nil, last.at)
	}
	continues := !last.site.IsStore() // a release sequence
	for write := range s.accesses(&c.global, sites.StrongWrite, offset) {
		if continues && write.actor.op != op {
			c.timeline.OrderAfterFlag(op, write.actor.op, nil, write.at)
		}
	}
	for _, p := range c.publishers {
		if p.op == op || p.op != last.actor.op && !continues || !p.op.ReleasesTo(op) || op.Before().Covers(p.op.Stamp) {
			continue
		}
		for word := offset; word < offset+size; word += wordSize {
			if flag := p.flags.find(place{s, word, wholeScope}); flag != nil && flag.whole() != nil {
				all = all.Join(flag.whole())
				c.timeline.OrderAfterFlag(op, p.op, flag.whole(), last.at)
			}
		}
	}
	return all
}

// followsByFlags reports whether flags order an access of another operation before thread t's.
func (p *probe) followsByFlags(earlier access, t int) bool {
	op := p.actor.op
	if p.isInParts(op.Inherited, earlier) {
		return true
	}
	if p.block == nil || len(op.Messages) == 0 {
		return false
	}
	known := p.block.clocksOf(t)
	return p.covers(known.Clocks.Value().HappensBefore, earlier) || slices.ContainsFunc(op.Messages, func(m timeline.Message) bool {
		return known.Observed >= m.At && (m.Clock.Covers(earlier.actor.op.Stamp) || p.isInParts(m.Parts, earlier))
	})
}

// isInParts reports whether an access was released to one of some parts' flags, or may be the write of one.
func (p *probe) isInParts(parts []timeline.Part, earlier access) bool {
	return slices.ContainsFunc(parts, func(part timeline.Part) bool {
		return p.covers(part.Released, earlier) || part.Stamp == earlier.actor.op.Stamp && earlier.site.Class == sites.StrongWrite &&
			(earlier.at == part.Observed || part.Released != nil && earlier.at < part.Observed)
	})
}

// observed returns the epoch of the latest strong write that thread t follows a read of, in its launch or an earlier one.
func (p *probe) observed(t int, writer *timeline.Operation) (latest vclock.Epoch) {
	if p.block != nil {
		latest = p.block.clocksOf(t).Observed
	}
	for _, part := range p.actor.op.Inherited {
		if part.Stamp == writer.Stamp {
			latest = max(latest, part.Observed)
		}
	}
	return latest
}
