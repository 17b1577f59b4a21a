// Package timeline orders launches and copies for the race check: by the host's clocks, by flags in memory, by
// programmatic dependent launch, and by the launches that kernels make.
package timeline

import (
	"sort"
	"sync"

	"github.com/ptxemu/ptxemu/internal/check"
)

// An Order is what happens before what, among the operations of one system.
type Order struct {
	operations    uint32        // that have begun, which may wrap
	Started       check.Clock   // covers them
	flagOrders    [][]flagOrder // by chain, oldest first
	flagOrdersMu  sync.Mutex
	flaggedToHost check.Clock // operations that have raised a flag for the host, which may have seen it
}

// A flagOrder is order that the host's clocks do not have: all that a chain of operations had gained, by the given tick,
// from reading flags in memory. Whatever follows that tick inherits it.
type flagOrder struct {
	tick  uint64
	clock check.Clock
}

// Begin starts an operation.
func (t *Order) Begin(op *check.Operation, name string) *Operation {
	o := &Operation{Label: Label{name, op.Stream}, Trace: op.Trace, Stamp: op.Stamp, Clock: op.Clock, Device: op.Device, Advice: op.Advice, awaited: op.Awaited}
	o.Clock = t.WithFlags(op.Clock).Join(t.flaggedToHost)
	o.FromDevice = op.FromDevice
	o.inherit(op.Submission)
	if op.Early != nil {
		o.StartsEarly = true
		o.early = t.WithFlags(op.Early.Clock).Join(t.flaggedToHost)
	}
	t.operations++
	o.Serial = t.operations
	o.FollowedAll = o.Clock.CoversAll(t.Started)
	t.Started = op.Clock.Join(t.Started)
	return o
}

// WithFlags returns a clock with all that its operations have learnt by reading flags in memory. Any goroutine may call it.
func (t *Order) WithFlags(clock check.Clock) check.Clock {
	t.flagOrdersMu.Lock()
	defer t.flagOrdersMu.Unlock()
	all := clock
	for chain, orders := range t.flagOrders {
		covered := sort.Search(len(orders), func(i int) bool { return !clock.Covers(check.Stamp{Chain: chain, Tick: orders[i].tick}) })
		if covered > 0 {
			all = all.Join(orders[covered-1].clock)
		}
	}
	return all
}

// OrderAfterFlag notes that o has read a flag which writer set. Whatever happens before writer then happens before o.
// If writer has released any of its own writes as far as o, all of it is taken to as well.
func (t *Order) OrderAfterFlag(o, writer *Operation) {
	switch {
	case o.Before().Covers(writer.Stamp):
	case writer.releasedToAll || writer.Released && writer.Device == o.Device:
		t.OrderAfter(o, writer.Clock)
	case writer.StartsEarly && !writer.WaitedBeforeTrigger.Load():
		t.OrderAfter(o, writer.early)
	default:
		t.OrderAfter(o, writer.predecessors())
	}
}

// OrderAfterHostWaits orders an operation that polls host memory after all that the host has waited for. The host's stores
// are not seen, so any flag may have said as much.
func (t *Order) OrderAfterHostWaits(o *Operation) {
	if o.PollsHost {
		t.OrderAfter(o, o.awaited())
	}
}

// OrderAfter orders o, and all that follows it, after some operations.
func (t *Order) OrderAfter(o *Operation, earlier check.Clock) {
	if o.StartsEarly {
		o.early = o.early.Join(earlier)
	}
	if o.Clock.CoversAll(earlier) {
		return
	}
	t.flagOrdersMu.Lock()
	defer t.flagOrdersMu.Unlock()
	o.Clock = o.Clock.Join(earlier)
	for len(t.flagOrders) <= o.Stamp.Chain {
		t.flagOrders = append(t.flagOrders, nil)
	}
	orders := t.flagOrders[o.Stamp.Chain]
	if n := len(orders); n > 0 && orders[n-1].tick == o.Stamp.Tick {
		orders = orders[:n-1]
	}
	t.flagOrders[o.Stamp.Chain] = append(orders, flagOrder{o.Stamp.Tick, o.Clock})
}

// NoteFlagForHost orders whatever begins later after o, which has raised a flag that the host may have seen.
func (t *Order) NoteFlagForHost(o *Operation) { t.flaggedToHost = t.flaggedToHost.Join(o.Clock) }
