package devrt

import (
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Completion is the end of submitted work, and of all that it submits in turn. Only the Host looks inside.
type Completion any

// Work is a launch, a copy or a memset that a kernel submits.
type Work struct {
	Launch *Launch
	Copy   *Copy

	Call   string       // "cudaMemcpyAsync"
	Trace  memory.Trace // where it was submitted, and then where its ancestors were
	Stream string       // in a sentence

	After []Completion
	Tail  bool // it also waits for the grid that submitted it

	// Submission says what, of the grids that are still running, happens before it. It may be nil.
	Submission *engine.Submission

	lineage lineage
	held    uint64 // as in Grid
}

// A Grid is the runtime's state for one run of a kernel. Such a kernel runs on one core, so it needs no lock.
type Grid struct {
	host     Host
	settings Settings
	lineage  lineage
	origin   *engine.Submission // of the work that it is

	// held is how many launches are certain to be pending while it runs: its own, and its ancestors'.
	held uint64

	lastErrors map[finding.Thread]errcode.Code
	implicit   map[[3]int]*position // each block's default stream
	streams    map[uint64]*position
	events     map[uint64]*position
	buffers    map[uint64]*parameterBuffer

	submitted    []Completion
	tails        []*Work
	tailLaunches uint64
	launchers    map[finding.Thread]struct{} // the threads that have launched, up to one over the limit
}

// NewGrid returns the state for a launch that the host made at a place or, if from is not nil, that a kernel made.
func NewGrid(host Host, from *Work, at memory.Trace) *Grid {
	g := &Grid{
		host: host, settings: host.Settings(), lineage: lineage{host: at},
		lastErrors: map[finding.Thread]errcode.Code{}, implicit: map[[3]int]*position{}, streams: map[uint64]*position{},
		events: map[uint64]*position{}, buffers: map[uint64]*parameterBuffer{}, launchers: map[finding.Thread]struct{}{},
	}
	if from != nil {
		g.lineage = from.lineage
		g.origin = from.Submission
		g.held = from.held
	}
	return g
}

// End is called when the kernel's threads have ended. It submits the tail launches, and returns all that the grid's
// completion waits for.
func (g *Grid) End() []Completion {
	for _, buffer := range g.buffers {
		buffer.free(nil)
	}
	ends := g.submitted
	for _, w := range g.tails {
		w.After = ends
		ends = []Completion{g.host.Submit(w)}
	}
	return ends
}

// A position is the end of a stream, or where an event was recorded.
type position struct {
	after      []Completion
	submission *engine.Submission
}

// The streams that need no creating.
const (
	nullStream = iota
	legacyStream
	perThreadStream
	tailLaunchStream
	fireAndForgetStream
)

// Handles are never used again, so one that is stale or another grid's is known. None is a host's handle or an address.
const firstHandle, handleStep = 0xD5 << 48, 16

var handlesMade atomic.Uint64

func newHandle() uint64 { return firstHandle + handleStep*handlesMade.Add(1) }

// lookUp returns a stream or an event of this grid's.
func (c call) lookUp(table map[uint64]*position, handle uint64, noun string) (*position, errcode.Code) {
	switch {
	case table[handle] != nil:
		return table[handle], errcode.Success
	case handle <= fireAndForgetStream:
		return nil, c.refuse(errcode.InvalidValue, "%#x is no %s that it can take", handle, noun)
	case handle-firstHandle <= handleStep*handlesMade.Load():
		return nil, c.refuse(errcode.InvalidHandle, "the %s was destroyed, or belongs to another grid; only the grid that creates one may use it", noun)
	}
	return nil, c.refuse(errcode.InvalidHandle, "%#x is no %s that this grid created; the host's cannot be used in a kernel", handle, noun)
}

// stream returns a stream that keeps its work in order as the grid runs.
func (c call) stream(handle uint64) (*position, errcode.Code) {
	if handle > perThreadStream {
		return c.lookUp(c.streams, handle, "stream")
	}
	block := c.Thread(c.thread).Block
	if c.implicit[block] == nil {
		c.implicit[block] = new(position)
	}
	return c.implicit[block], errcode.Success
}

// advance moves a stream past this call, which follows the thread's accesses so far and perhaps an event.
func (c call) advance(stream *position, event *engine.Submission) {
	if !c.ObservesSync() {
		return
	}
	stream.submission = &engine.Submission{After: [2]*engine.Submission{stream.submission, event}}
	c.Synced(engine.Sync{Kind: engine.Submit, Threads: new(lanes.One(c.thread)), Submission: stream.submission})
}

// newWork returns work that is submitted at this call.
func (c call) newWork() *Work {
	w := &Work{Call: c.name, lineage: c.lineage.child(c.place()), held: c.held + 1}
	w.Trace = w.lineage.trace
	return w
}

// submit puts work in a stream.
func (c call) submit(w *Work, handle uint64) errcode.Code {
	stream := new(position)
	switch handle {
	case tailLaunchStream:
		w.Stream = "the tail launch stream"
		w.Tail = true
		w.Submission = c.origin
		w.held = max(c.held, 1) // it takes the place of this grid
		c.tails = append(c.tails, w)
		return errcode.Success
	case fireAndForgetStream:
		w.Stream = "the fire-and-forget stream"
	default:
		var status errcode.Code
		if stream, status = c.stream(handle); status != errcode.Success {
			return status
		}
		w.Stream = "a stream of its parent's"
		if handle <= perThreadStream {
			w.Stream = "the default stream of its parent's block"
		}
	}
	c.advance(stream, nil)
	w.After = stream.after
	w.Submission = stream.submission
	done := c.host.Submit(w)
	stream.after = []Completion{done}
	c.submitted = append(c.submitted, done)
	return errcode.Success
}

// The flags of streams and events.
const (
	streamNonBlocking                     = 1
	eventBlockingSync, eventDisableTiming = 1, 2
)

func (c call) create(table map[uint64]*position, result uint64) errcode.Code {
	handle := newHandle()
	table[handle] = new(position)
	return storeValue(c, result, handle)
}

func (c call) destroy(table map[uint64]*position, handle uint64, noun string) errcode.Code {
	_, status := c.lookUp(table, handle, noun)
	delete(table, handle)
	return status
}

func (c call) streamAndEvent(streamHandle, eventHandle uint64) (stream, event *position, status errcode.Code) {
	if streamHandle == tailLaunchStream || streamHandle == fireAndForgetStream {
		return nil, nil, c.refuse(errcode.InvalidValue, "the tail launch and fire-and-forget streams cannot be used with events")
	}
	if stream, status = c.stream(streamHandle); status == errcode.Success {
		event, status = c.lookUp(c.events, eventHandle, "event")
	}
	return stream, event, status
}

func recordEvent(c call, args []uint64) errcode.Code {
	stream, event, status := c.streamAndEvent(args[1], args[0])
	if status == errcode.Success {
		c.advance(stream, nil)
		*event = *stream
	}
	return status
}

func waitForEvent(c call, args []uint64) errcode.Code {
	stream, event, status := c.streamAndEvent(args[0], args[1])
	if status == errcode.Success {
		c.advance(stream, event.submission)
		for _, done := range event.after {
			if !slices.Contains(stream.after, done) {
				stream.after = append(slices.Clip(stream.after), done)
			}
		}
	}
	return status
}

func init() {
	define("cudaStreamCreateWithFlags", 2, func(c call, args []uint64) errcode.Code {
		if flags := uint32(args[1]); flags > streamNonBlocking {
			return c.refuse(errcode.InvalidValue, "the flags are %#x; a kernel's stream takes cudaStreamNonBlocking", flags)
		}
		return c.create(c.streams, args[0])
	})
	define("cudaEventCreateWithFlags", 2, func(c call, args []uint64) errcode.Code {
		if flags := uint32(args[1]); flags&^eventBlockingSync != eventDisableTiming {
			return c.refuse(errcode.InvalidValue, "the flags are %#x; a kernel's event takes cudaEventDisableTiming", flags)
		}
		return c.create(c.events, args[0])
	})
	define("cudaStreamDestroy", 1, func(c call, args []uint64) errcode.Code { return c.destroy(c.streams, args[0], "stream") })
	define("cudaEventDestroy", 1, func(c call, args []uint64) errcode.Code { return c.destroy(c.events, args[0], "event") })
	define("cudaEventRecord", 2, recordEvent)
	define("cudaEventRecordWithFlags", 3, recordEvent)
	define("cudaStreamWaitEvent", 3, waitForEvent)
}
