package cuda

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// A capture turns the work submitted to some streams into a graph.
type capture struct {
	id      uint64
	graph   *Graph
	streams []*Stream // the first began it
	invalid bool
	ended   bool
	CaptureOwner
}

// A CaptureMode says whose unsafe calls, such as cudaMalloc, a capture forbids. It is numbered as in both APIs.
type CaptureMode uint32

// The modes.
const (
	CaptureGlobal CaptureMode = iota
	CaptureThreadLocal
	CaptureRelaxed
)

// A CaptureOwner is a host thread, with the mode of its capture or else its own.
type CaptureOwner struct {
	Thread uint64
	Mode   CaptureMode
}

// forbids reports whether the capture forbids a thread's unsafe calls.
func (cp *capture) forbids(caller CaptureOwner) bool {
	if cp.Thread == caller.Thread {
		return cp.Mode != CaptureRelaxed && caller.Mode != CaptureRelaxed
	}
	return cp.Mode == CaptureGlobal && caller.Mode == CaptureGlobal
}

// invalidate refuses a call that cannot be made during the capture, which then yields no graph.
// Only the first such call is a finding.
func (cp *capture) invalidate(call Call, code errcode.Code, format string, args ...any) error {
	if cp.invalid {
		return errcode.Errorf(code, format, args...)
	}
	cp.invalid = true
	return cp.streams[0].ctx.misuse(call, code, format, args...)
}

// CheckUnsafeCall refuses a call that a capture would not record, if the mode of one forbids that.
func (p *Process) CheckUnsafeCall(call Call) error {
	defer p.lock()()
	return p.checkUnsafeCall(call)
}

func (p *Process) checkUnsafeCall(call Call) (err error) {
	for _, cp := range p.captures {
		if cp.forbids(call.Caller) {
			err = cmp.Or(err, cp.invalidate(call, errcode.CaptureUnsupported, "%s is being captured, in a mode that forbids this call; "+
				"make it before the capture begins, or allocate with cudaMallocAsync", cp.streams[0].name))
		}
	}
	return err
}

// Usable returns the error, if any, of a call that only asks about the stream.
func (s *Stream) Usable(call Call) error {
	defer s.ctx.lock()()
	return s.usable(call)
}

// Uncaptured is Usable for a call that is refused on a stream which is being captured.
func (s *Stream) Uncaptured(call Call) error {
	defer s.ctx.lock()()
	if s.capture != nil {
		return s.refuseCapture(call)
	}
	return s.usable(call)
}

func (s *Stream) refuseCapture(call Call) error {
	return s.capture.invalidate(call, errcode.CaptureUnsupported, "%s is being captured, and this call cannot be", s.name)
}

// blockingCapture returns a stream that is being captured and is ordered with the default stream, or nil.
func (c *Context) blockingCapture() *Stream {
	for _, s := range c.streams {
		if s.capture != nil && !s.NonBlocking {
			return s
		}
	}
	return nil
}

// BeginCapture makes work submitted to the stream become nodes of g, after the given ones, until EndCapture.
// If g is nil, it is a new graph.
func (s *Stream) BeginCapture(call Call, mode CaptureMode, g *Graph, after []Edge) error {
	c := s.ctx
	defer c.lock()()
	switch err := s.usable(call); {
	case err != nil:
		return err
	case s == c.legacy:
		return c.misuse(call, errcode.CaptureUnsupported, "the default stream cannot be captured")
	case s.capture != nil:
		return c.misuse(call, errcode.IllegalState, "%s is being captured already", s.name)
	case g == nil:
		g = c.sys.newGraph()
	case g.capturing:
		return c.misuse(call, errcode.IllegalState, "another stream is being captured into the graph")
	}
	s.capture = &capture{id: c.sys.newID(), graph: g, streams: []*Stream{s}, CaptureOwner: CaptureOwner{call.Caller.Thread, mode}}
	g.capturing = true
	c.process.captures = append(c.process.captures, s.capture)
	err := s.setTail(after, true)
	if err != nil {
		s.capture.end()
	}
	return err
}

func (cp *capture) end() {
	cp.ended = true
	cp.graph.capturing = false
	for _, member := range cp.streams {
		member.capture, member.tail = nil, nil
	}
	p := cp.streams[0].ctx.process
	p.captures = slices.DeleteFunc(p.captures, func(other *capture) bool { return other == cp })
}

// abandonCapture ends the capture, if any, that a destroyed stream began.
func (s *Stream) abandonCapture() {
	if s.capture != nil && s.capture.streams[0] == s {
		s.capture.end()
	}
}

// EndCapture ends the capture that the stream began, and returns its graph.
func (s *Stream) EndCapture(call Call) (*Graph, error) {
	c := s.ctx
	defer c.lock()()
	cp := s.capture
	switch {
	case cp == nil:
		return nil, errcode.Errorf(errcode.IllegalState, "%s is not being captured", s.name)
	case cp.streams[0] != s:
		return nil, cp.invalidate(call, errcode.CaptureUnmatched, "the capture was begun in %s, not in %s", cp.streams[0].name, s.name)
	}
	defer cp.end()
	switch {
	case cp.Mode != CaptureRelaxed && cp.Thread != call.Caller.Thread:
		return nil, cp.invalidate(call, errcode.CaptureWrongThread, "another thread began the capture, and not in the relaxed mode")
	case cp.invalid:
		return nil, errcode.CaptureInvalidated
	}
	err := cp.checkJoined(call)
	if err != nil {
		return nil, err
	}
	return cp.graph, nil
}

// checkJoined checks that the stream that began the capture waits for all the work of those that joined it.
func (cp *capture) checkJoined(call Call) error {
	var last []*Node
	for _, e := range cp.streams[0].tail {
		last = append(last, e.From)
	}
	joined := cp.graph.shape.Upstream(last)
	for _, member := range cp.streams[1:] {
		if slices.ContainsFunc(member.tail, func(e Edge) bool { return !joined[e.From] }) {
			return cp.invalidate(call, errcode.CaptureUnjoined, "the capture ends with work in %s that %s does not wait for",
				member.name, cp.streams[0].name)
		}
	}
	return nil
}

// intercept takes checked work that belongs to a capture, and reports whether it did.
func (s *Stream) intercept(call Call, w Work) (bool, error) {
	cp := s.capture
	wait, isWait := w.(*Wait)
	record, isRecord := w.(*Record)
	switch {
	case cp == nil && (isWait && wait.External || isRecord && record.External):
		return true, s.ctx.misuse(call, errcode.IllegalState, "an event can be external only to a capture, and %s is not being captured", s.name)
	case cp != nil && cp.invalid:
		return true, errcode.CaptureInvalidated
	case isWait && !wait.External && (cp != nil || wait.Event.capture != nil):
		return true, s.join(call, wait.Event)
	case cp == nil:
		return false, nil
	}
	switch work := w.(type) {
	case *Record:
		if !work.External {
			work.Event.capture, work.Event.tail = cp, s.tail
			if work.Port != check.AtEnd { // the tail is the launch that the event belongs to
				work.Event.tail = []Edge{{From: s.tail[0].From, Data: EdgeData{work.Port, work.Programmatic}}}
			}
			return true, nil
		}
	case *GraphExec:
		return true, s.refuseCapture(call)
	}
	if err := cp.graph.adopt(s.ctx, call, w); err != nil {
		return true, err
	}
	keepHostObjects(w)
	n := cp.graph.add(step{ctx: s.ctx, call: call, work: w, layout: s.ctx.process.heaps.Layout()}, nil)
	for _, e := range s.tail {
		cp.graph.shape.Connect(Edge{From: e.From, To: n, Data: capturedEdge(e, w)})
	}
	s.tail = []Edge{{From: n}}
	return true, nil
}

// join makes the stream wait for an event, when either is part of a capture.
func (s *Stream) join(call Call, e *Event) error {
	switch cp := e.capture; {
	case cp == nil && e.at == nil:
		return nil
	case cp == nil:
		return s.capture.invalidate(call, errcode.CaptureIsolation, "%s is being captured, and waits for an event from outside the capture", s.name)
	case cp.ended && s.capture != nil:
		return s.capture.invalidate(call, errcode.InvalidValue, "the event was recorded in a capture that has ended")
	case cp.ended:
		return s.ctx.misuse(call, errcode.InvalidValue, "the event was recorded in a capture that has ended")
	case cp.invalid:
		return errcode.Errorf(errcode.InvalidValue, "the event was recorded in a capture that has been invalidated")
	case s == s.ctx.legacy:
		return cp.invalidate(call, errcode.CaptureImplicit, "the default stream cannot join a capture")
	case s.capture == nil:
		s.capture = cp
		cp.streams = append(cp.streams, s)
	case s.capture != cp:
		cp.invalid = true
		return s.capture.invalidate(call, errcode.CaptureMerge, "%s waits for an event of another capture", s.name)
	}
	return s.setTail(e.tail, false)
}

// setTail adds to, or replaces, what the next captured work depends on. Of two edges from one node, the one that waits longer stays.
func (s *Stream) setTail(edges []Edge, replace bool) error {
	var tail []Edge
	if !replace {
		tail = slices.Clone(s.tail)
	}
	for _, e := range edges {
		if e.From.Graph != s.capture.graph {
			return errcode.Errorf(errcode.InvalidValue, "a dependency is of another graph")
		}
		if i := slices.IndexFunc(tail, func(old Edge) bool { return old.From == e.From }); i < 0 {
			tail = append(tail, e)
		} else if e.Data.Port < tail[i].Data.Port {
			tail[i] = e
		}
	}
	s.tail = tail
	return nil
}

// SetCaptureDependencies adds to, or replaces, the edges that will lead to the stream's next captured work.
func (s *Stream) SetCaptureDependencies(edges []Edge, replace bool) error {
	defer s.ctx.lock()()
	if s.capture == nil {
		return errcode.Errorf(errcode.IllegalState, "%s is not being captured", s.name)
	}
	if s.capture.invalid {
		return errcode.CaptureInvalidated
	}
	return s.setTail(edges, replace)
}

// A CaptureStatus says whether a stream is being captured, numbered as in both APIs.
type CaptureStatus int

// The states of capture.
const (
	NotCapturing CaptureStatus = iota
	Capturing
	CaptureBroken
)

// CaptureInfo describes the capture that a stream is part of.
type CaptureInfo struct {
	Status       CaptureStatus
	ID           uint64
	Graph        *Graph
	Dependencies []Edge // which lead to no node yet
}

// Capture describes the stream's capture.
func (s *Stream) Capture() (CaptureInfo, error) {
	c := s.ctx
	defer c.lock()()
	switch cp := s.capture; {
	case s == c.legacy && c.blockingCapture() != nil:
		return CaptureInfo{}, errcode.CaptureImplicit
	case cp == nil:
		return CaptureInfo{}, c.sticky
	case cp.invalid:
		return CaptureInfo{Status: CaptureBroken, ID: cp.id}, nil
	default:
		return CaptureInfo{Status: Capturing, ID: cp.id, Graph: cp.graph, Dependencies: s.tail}, nil
	}
}
