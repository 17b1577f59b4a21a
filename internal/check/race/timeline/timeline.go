// Package timeline orders launches and copies for the race check: by the host's clocks, by flags in memory, by
// programmatic dependent launch, and by the launches that kernels make.
package timeline

import (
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

// Begin starts an operation.
func (t *Order) Begin(op *check.Operation, name string) *Operation {
	o := &Operation{Label: Label{name, op.Stream}, Trace: op.Trace, Stamp: op.Stamp, Clock: op.Clock, Device: op.Device, Advice: op.Advice, awaited: op.Awaited}
	past := t.pastOf(op.Clock)
	o.Clock, o.parts = past.Clock.Join(t.flaggedToHost), past.Parts
	o.FromDevice = op.FromDevice
	o.inherit(op.Submission)
	o.Begun, o.Inherited = o.Clock, o.parts
	if op.Early != nil {
		o.StartsEarly = true
		o.early = t.pastOf(op.Early.Clock).Clock.Join(t.flaggedToHost)
	}
	t.operations++
	o.Serial = t.operations
	o.FollowedAll = o.Clock.CoversAll(t.Started)
	t.Started = op.Clock.Join(t.Started)
	return o
}
