package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
)

// Kernels that run at once hand data over by flags as blocks do. No two launches share a key, so a vector clock may pass
// from one to another.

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
	for writer, table := range c.publishers.All {
		if writer == op || writer != last.actor.op && !continues || !writer.ReleasesTo(op) || op.Before().Covers(writer.Stamp) {
			continue
		}
		if released := table.Carried(s.serial, offset, size); released != nil {
			all = all.Join(released)
			c.timeline.OrderAfterFlag(op, writer, released, last.at)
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
