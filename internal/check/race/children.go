package race

import (
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// submit handles a call that adds to a stream of the kernel's.
func (b *block) submit(s *engine.Sync) {
	known := b.release(s.Threads).Clocks.Value()
	order := &timeline.ParentOrder{Parent: b.actor.op, Clock: known.Known()}
	for _, earlier := range s.Submission.After {
		if earlier != nil {
			order.Clock = order.Clock.Join(earlier.Order.(*timeline.ParentOrder).Clock)
		}
	}
	*s.Submission = engine.Submission{Order: order}
}

// followsInParent reports whether an access of another operation happens before o's submission, or an ancestor's.
func followsInParent(o *timeline.Operation, earlier access) bool {
	clock, _ := o.OrderFrom(earlier.actor.op)
	return clock != nil && earlier.completed(func(k vclock.Key, at vclock.Epoch) bool { return at < clock.Until(k, 0) })
}

// reportInFamily returns the finding of a descendant that has raced, at another instruction, with the same one of an ancestor's, or nil.
// What would order that before the launch would serve every descendant.
func (b *bug) reportInFamily() *finding.Finding {
	if _, descends := b.mine.actor.op.OrderFrom(b.other.actor.op); !descends || b.block == nil {
		return nil
	}
	mine, theirs := b.mine.site.Inst.Source, b.other.site.Inst.Source
	first, known := b.overtakenAt[theirs]
	if !known {
		b.overtakenAt[theirs] = overtaking{mine, b.finding}
	}
	if first.at == mine {
		return nil
	}
	return first.finding
}

// An overtaking is the race of a descendant's instruction with an ancestor.
type overtaking struct {
	at      *ir.Inst
	finding *finding.Finding
}
