package timeline

import (
	"slices"
	"sort"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
)

// A thread that reads another operation's flag follows all that came before that operation, and what it released to the flag.
// The rest of its launch does not, but all later work does.

// A Part is some of the accesses of an operation: those that it had passed on by flags.
type Part struct {
	Stamp    check.Stamp
	Released *vclock.Vector
	Observed vclock.Epoch // of the latest write to those flags
}

// A Past is what happens before some point. It never changes.
type Past struct {
	Clock check.Clock
	Parts []Part // of operations that Clock does not cover
}

func (p Past) join(other Past) Past {
	joined := Past{Clock: p.Clock.Join(other.Clock)}
	for _, part := range slices.Concat(p.Parts, other.Parts) {
		i := slices.IndexFunc(joined.Parts, func(known Part) bool { return known.Stamp == part.Stamp })
		switch {
		case joined.Clock.Covers(part.Stamp):
		case i < 0:
			joined.Parts = append(joined.Parts, part)
		default:
			known := &joined.Parts[i]
			known.Released, known.Observed = known.Released.Join(part.Released), max(known.Observed, part.Observed)
		}
	}
	return joined
}

// roundedUp returns a clock that also covers the whole of each operation which has released a part.
func (p Past) roundedUp() check.Clock {
	clock := p.Clock
	for _, part := range p.Parts {
		if part.Released != nil {
			whole := make(check.Clock, part.Stamp.Chain+1)
			whole[part.Stamp.Chain] = part.Stamp.Tick
			clock = clock.Join(whole)
		}
	}
	return clock
}

// A Message is the past of an operation whose flag a launch has read. It holds for the threads that have observed a write since At.
type Message struct {
	Past
	At   vclock.Epoch
	from check.Stamp
}

// maxMessages is how many messages a launch keeps apart.
const maxMessages = 16

// A flagOrder is order that the host's clocks do not have: all that a chain of operations had gained, by the given tick,
// from reading flags in memory. Whatever follows that tick inherits it.
type flagOrder struct {
	tick uint64
	Past
}

// pastOf returns a clock with all that its operations have learnt by reading flags in memory.
func (t *Order) pastOf(clock check.Clock) Past {
	t.flagOrdersMu.Lock()
	defer t.flagOrdersMu.Unlock()
	all := Past{Clock: clock}
	for chain, orders := range t.flagOrders {
		covered := sort.Search(len(orders), func(i int) bool { return !clock.Covers(check.Stamp{Chain: chain, Tick: orders[i].tick}) })
		if covered > 0 {
			all = all.join(orders[covered-1].Past)
		}
	}
	return all
}

// WithFlags returns a clock with all the operations of which its own have learnt something by reading flags in memory.
// Any goroutine may call it.
func (t *Order) WithFlags(clock check.Clock) check.Clock { return t.pastOf(clock).roundedUp() }

// ReleasesTo reports whether o has released any of its writes as far as another operation.
func (o *Operation) ReleasesTo(other *Operation) bool {
	return o.releasedToAll || o.Released && o.Device == other.Device
}

// OrderAfterFlag notes that o has read a flag to which writer had released something, or nothing, by the given epoch.
func (t *Order) OrderAfterFlag(o, writer *Operation, released *vclock.Vector, at vclock.Epoch) {
	if o.Before().Covers(writer.Stamp) || released == nil && o.hasHeard(writer, at) {
		return
	}
	past := Past{writer.predecessors(), writer.parts}
	switch {
	case !writer.HasFlags && writer.ReleasesTo(o):
		past.Clock = writer.Clock
	case writer.StartsEarly && !writer.WaitedBeforeTrigger.Load() && !writer.ReleasesTo(o):
		past.Clock = writer.early
	}
	o.addMessage(Message{past, at, writer.Stamp})
	t.passOn(o, past.join(Past{Parts: []Part{{writer.Stamp, released, at}}}))
}

// hasHeard reports whether o has read flags that writer wrote no later and no earlier than an epoch.
func (o *Operation) hasHeard(writer *Operation, at vclock.Epoch) bool {
	return slices.ContainsFunc(o.Messages, func(m Message) bool { return m.from == writer.Stamp && m.At <= at }) &&
		slices.ContainsFunc(o.parts, func(part Part) bool { return part.Stamp == writer.Stamp && part.Observed >= at })
}

func (o *Operation) addMessage(m Message) {
	if i := slices.IndexFunc(o.Messages, func(known Message) bool { return known.from == m.from }); i >= 0 {
		o.Messages[i].Past, o.Messages[i].At = m.Past, min(o.Messages[i].At, m.At)
		return
	}
	if len(o.Messages) == maxMessages {
		o.Messages[1].Past, o.Messages[1].At = o.Messages[1].join(o.Messages[0].Past), min(o.Messages[0].At, o.Messages[1].At)
		o.Messages = o.Messages[1:]
	}
	o.Messages = append(o.Messages, m)
}

// OrderAfterHostWaits orders an operation that polls host memory after all that the host has waited for. The host's stores
// are not seen, so any flag may have said as much.
func (t *Order) OrderAfterHostWaits(o *Operation) {
	if o.PollsHost {
		t.OrderAfter(o, o.awaited())
	}
}

// OrderAfter orders all of o, and all that follows it, after some operations.
func (t *Order) OrderAfter(o *Operation, earlier check.Clock) {
	if o.StartsEarly {
		o.early = o.early.Join(earlier)
	}
	o.Begun = o.Begun.Join(earlier)
	if !o.Clock.CoversAll(earlier) {
		t.passOn(o, Past{Clock: earlier})
	}
}

// passOn orders all that follows o after more.
func (t *Order) passOn(o *Operation, more Past) {
	all := Past{o.Clock, o.parts}.join(more)
	o.Clock, o.parts = all.Clock, all.Parts
	t.flagOrdersMu.Lock()
	defer t.flagOrdersMu.Unlock()
	for len(t.flagOrders) <= o.Stamp.Chain {
		t.flagOrders = append(t.flagOrders, nil)
	}
	orders := t.flagOrders[o.Stamp.Chain]
	if n := len(orders); n > 0 && orders[n-1].tick == o.Stamp.Tick {
		orders = orders[:n-1]
	}
	t.flagOrders[o.Stamp.Chain] = append(orders, flagOrder{o.Stamp.Tick, all})
}

// NoteFlagForHost orders whatever begins later after o, which has raised a flag that the host may have seen.
func (t *Order) NoteFlagForHost(o *Operation) {
	t.flaggedToHost = t.flaggedToHost.Join(Past{o.Clock, o.parts}.roundedUp())
}
