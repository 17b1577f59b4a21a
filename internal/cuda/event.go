package cuda

import (
	"cmp"
	"time"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// An Event marks a point in a stream, for the host or another stream to wait for.
type Event struct {
	EventOptions

	ctx      *Context
	export   allocs.Handle
	imported bool
	*mark
}

// A mark is an event's latest record, which an event imported by another process shares.
type mark struct {
	at *op

	// After a record in a stream that is being captured, the event stands for nodes of that capture.
	capture *capture
	tail    []Edge
}

// EventOptions configure an event.
type EventOptions struct {
	NoTiming     bool
	Interprocess bool
}

// NewEvent returns an event that counts as reached until it is first recorded.
func (c *Context) NewEvent(options EventOptions) (*Event, error) {
	defer c.lock()()
	if options.Interprocess && !options.NoTiming {
		return nil, errcode.Errorf(errcode.InvalidValue, "an interprocess event cannot keep time")
	}
	return &Event{EventOptions: options, ctx: c, mark: &mark{}}, c.sticky
}

// A Record moves an event to the point of the stream where it is submitted.
type Record struct {
	Event    *Event
	External bool // when captured, be a node of the graph and not just an edge

	// Port, just after a launch, is how far that kernel has got when another that waits for the event may start.
	Port         check.Port
	Programmatic bool // as in EdgeData
}

func (r *Record) check(c *Context, call Call) error {
	switch e := r.Event; {
	case e.ctx == c || e.Interprocess:
	case e.ctx.Device != c.Device:
		return c.misuse(call, errcode.InvalidHandle, "an event of device %d is recorded in a stream of device %d",
			e.ctx.Device.Ordinal, c.Device.Ordinal)
	default:
		return c.misuse(call, errcode.InvalidHandle, "an event is recorded in a stream of another context")
	}
	return nil
}

// A Wait holds a stream until an event's latest record is reached.
type Wait struct {
	Event    *Event
	External bool // as in Record
}

func (*Wait) check(*Context, Call) error { return nil }

// Synchronize waits until the event is reached.
func (e *Event) Synchronize(call Call) error {
	defer e.ctx.lock()()
	return e.await(call, e.ctx.wait)
}

// Query is Synchronize that returns NotReady instead of waiting.
func (e *Event) Query(call Call) error {
	defer e.ctx.lock()()
	return e.await(call, e.ctx.query)
}

func (e *Event) await(call Call, how func(*op) error) error {
	if cp := e.capture; cp != nil && !cp.ended {
		return cp.invalidate(call, errcode.CapturedEvent, "the host waits for an event that was recorded during stream capture")
	}
	if err := cmp.Or(e.checkUncaptured(call), e.ctx.process.checkUnsafeCall(call)); err != nil {
		return err
	}
	return how(e.at)
}

// checkUncaptured refuses the host's use of an event that stands for nodes of a graph.
func (e *Event) checkUncaptured(call Call) error {
	switch {
	case e.capture == nil:
		return nil
	case e.capture.ended:
		return e.ctx.misuse(call, errcode.InvalidValue, "the event was last recorded in a capture, which has ended")
	}
	return e.ctx.misuse(call, errcode.CapturedEvent, "the event was recorded during stream capture")
}

// RecordEvent moves an event to the end of all the work that has been submitted to the context.
func (c *Context) RecordEvent(call Call, e *Event) error {
	defer c.lock()()
	if err := cmp.Or(c.checkNoCapture(call), (&Record{Event: e}).check(c, call)); err != nil {
		return err
	}
	e.at = c.sys.enqueue(&op{ctx: c}, c.allEnds())
	e.capture = nil
	return c.sticky
}

// WaitEvent makes all later work of the context wait for an event.
func (c *Context) WaitEvent(call Call, e *Event) error {
	defer c.lock()()
	if err := cmp.Or(c.checkNoCapture(call), e.checkUncaptured(call)); err != nil {
		return err
	}
	c.barrier = c.sys.enqueue(&op{ctx: c}, []*op{c.barrier, e.at})
	return c.sticky
}

// Since returns the time from start to e, or NotReady unless both have been reached.
func (e *Event) Since(call Call, start *Event) (time.Duration, error) {
	defer e.ctx.lock()()
	if start.ctx != e.ctx {
		return 0, e.ctx.misuse(call, errcode.InvalidHandle, "the two events are of different contexts")
	}
	for _, event := range []*Event{start, e} {
		if event.NoTiming {
			return 0, e.ctx.misuse(call, errcode.InvalidHandle, "the event was created with timing disabled")
		}
		if event.at == nil && event.capture == nil {
			return 0, errcode.Errorf(errcode.InvalidHandle, "the event has not been recorded")
		}
		if err := event.checkUncaptured(call); err != nil {
			return 0, err
		}
	}
	for _, event := range []*Event{e, start} {
		if err := e.ctx.query(event.at); err != nil {
			return 0, err
		}
	}
	return e.at.doneAt.Sub(start.at.doneAt), nil
}
