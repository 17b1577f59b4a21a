package cudaapi

import (
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// The streams that have numbers instead of handles. Zero is one or the other, by the entry point's spelling.
const (
	legacyStream    = 1
	perThreadStream = 2
)

func resolveStream(c *api.Call, n uint64) (*cuda.Stream, error) {
	context, err := c.Context()
	switch {
	case n > perThreadStream && (err == nil || err == errcode.InvalidContext): //nolint:errorlint // context returns the bare code
		return api.LookUp[cuda.Stream](c, n)
	case err != nil:
		return nil, err
	case n == perThreadStream || n == 0 && c.Entry.PerThread:
		return context.ThreadStream(c.ID), nil
	}
	return context.DefaultStream(), nil
}

func isCaptured(s *cuda.Stream) bool {
	info, _ := s.Capture() // a stream that cannot say is refused when it is used
	return info.Status != cuda.NotCapturing
}

// A queue is the stream of a copy or a memset. It is the last parameter of an Async function, and absent from
// its blocking twin, which uses the default stream.
type queue struct {
	*cuda.Stream
	blocking bool
}

// AbsentFrom is true of a blocking function.
func (queue) AbsentFrom(e *api.Entry) bool { return !e.Async }

func (q *queue) Decode(c *api.Call, n uint64) (err error) {
	q.blocking = !c.Entry.Async
	q.Stream, err = resolveStream(c, n)
	return err
}

// HostFunction returns the work of calling function(data) in the program.
func HostFunction(c *api.Call, function, data uint64) (*cuda.Callback, error) {
	if function == 0 {
		return nil, c.Misuse(errcode.InvalidValue, "the function to call is null")
	}
	p := c.Process
	return &cuda.Callback{Func: func(error) { p.CallBack(function, data) }, Tag: HostCall{function, data}}, nil
}

// The flags of streams and events.
const (
	streamNonBlocking = 1
	eventNoTiming     = 2
	eventInterprocess = 4
	eventFlags        = 7
	externalEvent     = 1
)

func createStream(_ *api.Call, context api.Current, result api.Out[*cuda.Stream], flags uint32, priority int32) error {
	if flags > streamNonBlocking {
		return errcode.InvalidValue
	}
	return result.From(context.NewStream(cuda.StreamOptions{NonBlocking: flags != 0, Priority: int(priority)}))
}

func init() {
	api.ResolveWith(resolveStream)
	define("cudaStreamCreateWithPriority cuStreamCreateWithPriority", createStream)
	define("cudaStreamCreateWithFlags cuStreamCreate", func(c *api.Call, context api.Current, result api.Out[*cuda.Stream], flags uint32) error {
		return createStream(c, context, result, flags, 0)
	})
	define("cudaStreamCreate", func(c *api.Call, context api.Current, result api.Out[*cuda.Stream]) error {
		return createStream(c, context, result, 0, 0)
	})
	define("cudaStreamDestroy cuStreamDestroy cuStreamDestroy_v2", func(c *api.Call, n api.Handle[cuda.Stream]) error {
		if n <= perThreadStream {
			return errcode.InvalidHandle
		}
		s, err := n.Get(c)
		if err != nil {
			return err
		}
		c.Forget(s)
		c.Settings.Delete(streamAttributes{s})
		return s.Destroy(c.Site)
	})
	define("cudaStreamSynchronize cuStreamSynchronize", func(c *api.Call, s *cuda.Stream) error { return s.Synchronize(c.Site) })
	define("cudaStreamQuery cuStreamQuery", func(c *api.Call, s *cuda.Stream) error { return s.Query(c.Site) })
	define("cudaStreamWaitEvent cuStreamWaitEvent", func(c *api.Call, s *cuda.Stream, e *cuda.Event, flags uint32) error {
		if err := atMost(flags, externalEvent); err != nil {
			return err
		}
		return s.Submit(c.Site, &cuda.Wait{Event: e, External: flags == externalEvent})
	})
	// The second revision also says whether to spin or to block while the function waits for its turn.
	define(inBoth("LaunchHostFunc")+" "+inBoth("LaunchHostFunc_v2"), func(c *api.Call, s *cuda.Stream, function, data uint64) error {
		work, err := HostFunction(c, function, data)
		if err != nil {
			return err
		}
		return s.Submit(c.Site, work)
	})
	define("cudaStreamAddCallback cuStreamAddCallback", func(c *api.Call, n api.Handle[cuda.Stream], function, data uint64, flags uint32) error {
		s, err := n.Get(c)
		if err != nil {
			return err
		}
		if function == 0 || flags != 0 {
			return c.Misuse(errcode.InvalidValue, "the callback may not be null, and the flags must be zero")
		}
		if err := s.Uncaptured(c.Site); err != nil {
			return err
		}
		p := c.Process
		return s.Submit(c.Site, &cuda.Callback{Always: true, Func: func(fault error) {
			p.CallBack(function, uint64(n), uint64(cuda.CodeOf(fault)), data)
		}})
	})
	defineStreamQueries()
	defineEvents()
}

func defineStreamQueries() {
	define("cudaStreamGetFlags cuStreamGetFlags", func(c *api.Call, s *cuda.Stream, flags api.Out[uint32]) error {
		return flags.From(streamNonBlocking*api.Bool[uint32](s.NonBlocking), s.Uncaptured(c.Site))
	})
	define("cudaStreamGetPriority cuStreamGetPriority", func(c *api.Call, s *cuda.Stream, priority api.Out[int32]) error {
		return priority.From(attributesOfStream(c, s).Priority(), s.Usable(c.Site))
	})
	define("cudaStreamGetId cuStreamGetId", func(c *api.Call, s *cuda.Stream, id api.Out[uint64]) error {
		return id.From(s.ID, s.Uncaptured(c.Site))
	})
	define("cudaStreamGetDevice cuStreamGetDevice", func(c *api.Call, s *cuda.Stream, ordinal api.Out[int32]) error {
		return ordinal.From(c.OrdinalOf(s.Context().Device), s.Uncaptured(c.Site))
	})
}

func defineEvents() {
	create := func(_ *api.Call, context api.Current, result api.Out[*cuda.Event], flags uint32) error {
		if flags > eventFlags {
			return errcode.InvalidValue
		}
		return result.From(context.NewEvent(cuda.EventOptions{NoTiming: flags&eventNoTiming != 0, Interprocess: flags&eventInterprocess != 0}))
	}
	define("cudaEventCreateWithFlags cuEventCreate", create)
	define("cudaEventCreate", func(c *api.Call, context api.Current, result api.Out[*cuda.Event]) error {
		return create(c, context, result, 0)
	})
	define("cudaEventDestroy cuEventDestroy cuEventDestroy_v2", func(c *api.Call, e *cuda.Event) error {
		c.Forget(e)
		return nil
	})
	record := func(c *api.Call, e *cuda.Event, s *cuda.Stream, flags uint32) error {
		if err := atMost(flags, externalEvent); err != nil {
			return err
		}
		return s.Submit(c.Site, &cuda.Record{Event: e, External: flags == externalEvent})
	}
	define("cudaEventRecordWithFlags cuEventRecordWithFlags", record)
	define("cudaEventRecord cuEventRecord", func(c *api.Call, e *cuda.Event, s *cuda.Stream) error { return record(c, e, s, 0) })
	define("cudaEventSynchronize cuEventSynchronize", func(c *api.Call, e *cuda.Event) error { return e.Synchronize(c.Site) })
	define("cudaEventQuery cuEventQuery", func(c *api.Call, e *cuda.Event) error { return e.Query(c.Site) })
	define("cudaEventElapsedTime cudaEventElapsedTime_v2 cuEventElapsedTime cuEventElapsedTime_v2",
		func(c *api.Call, milliseconds api.Out[float32], start, end *cuda.Event) error {
			elapsed, err := end.Since(c.Site, start)
			return milliseconds.From(float32(elapsed.Seconds()*1000), err)
		})
}
