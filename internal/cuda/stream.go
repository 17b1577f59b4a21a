package cuda

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Work is what a stream runs and a graph node holds: a *Launch, *Copy, *Memset, *Task, *Callback,
// *Batch, *WaitValue, *Record, *Wait, *GraphAlloc, *GraphFree, *Graph, *GraphExec or Empty. It is not changed once submitted.
type Work interface {
	// check says why the work cannot be submitted to c.
	check(c *Context, call Call) error
}

// Empty is work that does nothing.
type Empty struct{}

func (Empty) check(*Context, Call) error { return nil }

// A Stream runs work in order.
type Stream struct {
	ID uint64
	StreamOptions

	ctx       *Context
	name      string
	last      *op
	destroyed bool

	launching *graphLaunch // set while one is being scheduled

	capture *capture
	tail    []Edge // those that will lead to the next captured work
}

// StreamOptions configure a stream.
type StreamOptions struct {
	NonBlocking bool // not ordered with the default stream
	Priority    int  // at first; it changes nothing here
}

// The range of stream priorities.
const (
	LeastPriority    = 0
	GreatestPriority = -5
)

// DefaultStream returns the legacy default stream, which is ordered with every stream but the non-blocking ones.
func (c *Context) DefaultStream() *Stream { return c.legacy }

// ThreadStream returns a host thread's own default stream.
func (c *Context) ThreadStream(thread uint64) *Stream {
	defer c.lock()()
	if c.perThread[thread] == nil {
		c.perThread[thread] = c.newStream(StreamOptions{})
		c.perThread[thread].name = fmt.Sprintf("the default stream of host thread %d", len(c.perThread))
	}
	return c.perThread[thread]
}

// NewStream returns a stream.
func (c *Context) NewStream(options StreamOptions) (*Stream, error) {
	defer c.lock()()
	if c.sticky != nil {
		return nil, c.sticky
	}
	return c.newStream(options), nil
}

func (c *Context) newStream(options StreamOptions) *Stream {
	options.Priority = min(max(options.Priority, GreatestPriority), LeastPriority)
	c.streamsMade++
	s := &Stream{ID: c.sys.newID(), StreamOptions: options, ctx: c, name: fmt.Sprintf("stream %d", c.streamsMade)}
	c.streams = append(c.streams, s)
	return s
}

// Context returns the stream's context.
func (s *Stream) Context() *Context { return s.ctx }

// Destroy ends the stream's use. Work submitted to it still runs.
func (s *Stream) Destroy(call Call) error {
	c := s.ctx
	defer c.lock()()
	if s == c.legacy {
		return c.misuse(call, errcode.InvalidHandle, "the default stream cannot be destroyed")
	}
	if err := s.usable(call); err != nil {
		return err
	}
	s.destroyed = true
	s.abandonCapture()
	c.streams = slices.DeleteFunc(c.streams, func(other *Stream) bool { return other == s })
	retired := &c.retiredBlocking
	if s.NonBlocking {
		retired = &c.retiredNonBlocking
	}
	if s.last != nil {
		*retired = c.sys.enqueue(&op{ctx: c}, []*op{*retired, s.last})
	}
	return nil
}

func (s *Stream) usable(call Call) error {
	c := s.ctx
	switch {
	case c.sticky != nil:
		return c.sticky
	case s.destroyed:
		return c.misuse(call, errcode.InvalidHandle, "%s is used after it was destroyed", s.name)
	case s == c.legacy:
		if other := c.blockingCapture(); other != nil {
			return other.capture.invalidate(call, errcode.CaptureImplicit, "the default stream is used while %s is being captured", other.name)
		}
	}
	return nil
}

// Submit adds work to the stream, or to the graph that the stream is being captured into.
// It waits for the work only where CUDA does, which is for some copies and memsets.
func (s *Stream) Submit(call Call, w Work) error {
	defer s.ctx.lock()()
	return s.submit(call, w)
}

func (s *Stream) submit(call Call, w Work) error {
	c := s.ctx
	if c.pending >= maxPending {
		c.room = cmp.Or(c.room, &op{})
		c.process.await(c.room)
		_ = c.makeSticky() // usable returns it
	}
	if err := s.usable(call); err != nil {
		if c.sticky != nil {
			c.skip(w)
		}
		return err
	}
	call.inGraph = s.capture != nil
	call.forLater = call.inGraph
	if err := w.check(c, call); err != nil {
		c.sys.blameRefusal(w, err)
		if _, isLaunch := w.(*Launch); isLaunch && s.capture != nil {
			s.capture.invalid = true
		}
		return err
	}
	if captured, err := s.intercept(call, w); captured {
		return err
	}
	switch w := w.(type) {
	case *GraphExec:
		if err := w.claimMemory(c, call); err != nil {
			return err
		}
		return s.submitGraph(call, w)
	case *Copy:
		return s.submitCopy(call, w)
	case *Memset:
		return s.submitMemset(call, w)
	}
	s.append(call, w)
	return nil
}

// append schedules checked work at the stream's end.
func (s *Stream) append(call Call, w Work) *op {
	o := s.schedule(s.ctx, call, w, nil, s.endsFor(w))
	if r, ok := w.(*Record); !ok || r.Port == check.AtEnd { // a launch's own events are not work after it
		s.last = o
	}
	return o
}

// ends returns what the stream's next work waits for.
func (s *Stream) ends() []*op {
	c := s.ctx
	ends := append(make([]*op, 0, 4), s.last, c.barrier)
	switch {
	case s == c.legacy:
		ends = append(ends, c.retiredBlocking)
		for _, other := range c.streams {
			if !other.NonBlocking {
				ends = append(ends, other.last)
			}
		}
	case !s.NonBlocking:
		ends = append(ends, c.legacy.last)
	}
	return ends
}

// schedule queues work of context c, submitted through s, and returns the op that ends it.
// captured is the layout of the program's heaps when the work was put in a graph, if it was.
func (s *Stream) schedule(c *Context, call Call, w Work, captured *memory.Layout, after []*op) *op {
	o := &op{Operation: check.Operation{Name: call.Name, Trace: call.Trace, Stream: s.name, Device: c.Device.Ordinal, Advice: call.advice}, ctx: c, by: call.By, muted: c.process.muted}
	switch w := w.(type) {
	case *Copy, *Memset:
		c.sys.log.Copies.Add(1)
	case *Launch:
		selects := c.sys.options.SelectLaunch
		o.Excluded = selects != nil && !selects(w.Function.Func.Name)
		o.launch = true
	}
	switch w := w.(type) {
	case runner:
		o.work = w
		o.bounds = c.process.bounds(captured)
	case *Record:
		w.Event.at = o
		if w.Port != check.AtEnd {
			w.Event.at = c.atPort(s.last, EdgeData{Port: w.Port, Programmatic: w.Programmatic})
		}
		w.Event.capture = nil
	case *Wait:
		after = append(after, w.Event.at)
	case *Batch:
		for _, step := range w.Steps {
			after = []*op{s.schedule(c, call, step, captured, after)}
		}
	case *Graph:
		after = s.scheduleNodes(w.shape.Sorted(), after)
	case *Conditional:
		after = (&branch{Conditional: w.clone(), stream: s, end: o}).decide(after)
	case *GraphExec:
		after = append(after, w.last)
		if resets := resetsOf(w.graph); resets != nil {
			after = []*op{c.sys.enqueue(&op{ctx: c, work: resets}, after)}
		}
		after = s.scheduleNodes(w.nodes, after)
		w.last = o
	}
	return c.sys.enqueue(o, o.noteOverlap(after)).adopt(call, w)
}

// Synchronize waits for the stream's work, and returns the context's sticky error.
func (s *Stream) Synchronize(call Call) error { return s.await(call, s.ctx.wait) }

// Query is Synchronize that returns NotReady instead of waiting.
func (s *Stream) Query(call Call) error { return s.await(call, s.ctx.query) }

func (s *Stream) await(call Call, how func(*op) error) error {
	c := s.ctx
	defer c.lock()()
	if err := s.usable(call); err != nil {
		return err
	}
	if s.capture != nil {
		return s.capture.invalidate(call, errcode.CaptureUnsupported, "%s is waited for while it is being captured", s.name)
	}
	if err := c.process.checkUnsafeCall(call); err != nil {
		return err
	}
	ends := []*op{s.last}
	if s == c.legacy {
		ends = s.ends()
	}
	for _, o := range ends {
		if err := how(o); err != nil {
			return err
		}
	}
	return nil
}
