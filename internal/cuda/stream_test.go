package cuda_test

import (
	"runtime"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/graphs"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// recorder keeps the operations that touch memory, by name.
type recorder map[string]check.Operation

func (recorder) Launching(*check.Operation, *engine.Launch) func(*engine.Result) { return nil }

func (r recorder) Touching(op *check.Operation, _ check.Touch) []*finding.Finding {
	r[op.Name] = *op
	return nil
}

func TestOrderThatObserversSee(t *testing.T) {
	// Each case submits a and b, to two blocking streams s and t or a non-blocking stream n.
	type streams struct{ s, t, n *cuda.Stream }
	type mark func(name string, s *cuda.Stream)
	for name, test := range map[string]struct {
		submit  func(*rig, streams, mark)
		ordered bool
	}{
		"one stream":  {func(_ *rig, x streams, m mark) { m("a", x.s); m("b", x.s) }, true},
		"two streams": {func(_ *rig, x streams, m mark) { m("a", x.s); m("b", x.t) }, false},
		"to default":  {func(r *rig, x streams, m mark) { m("a", x.s); m("b", r.stream) }, true},
		"via default": {func(r *rig, x streams, m mark) { m("a", x.s); m("-", r.stream); m("b", x.t) }, true},
		"per thread":  {func(r *rig, _ streams, m mark) { m("a", r.ctx.ThreadStream(1)); m("b", r.ctx.ThreadStream(2)) }, false},
		"unblocked":   {func(r *rig, x streams, m mark) { m("a", r.stream); m("b", x.n) }, false},
		"destroyed":   {func(r *rig, x streams, m mark) { m("a", x.s); r.ok(x.s.Destroy(anyCall)); m("b", r.stream) }, true},
		"host waits":  {func(r *rig, x streams, m mark) { m("a", x.n); r.ok(x.n.Synchronize(anyCall)); m("b", x.t) }, true},
		"wrong wait":  {func(r *rig, x streams, m mark) { m("a", x.n); r.ok(x.t.Synchronize(anyCall)); m("b", x.t) }, false},
		"event": {func(r *rig, x streams, m mark) {
			e := r.newEvent()
			m("a", x.s)
			r.submit(x.s, &cuda.Record{Event: e})
			r.submit(x.n, &cuda.Wait{Event: e})
			m("b", x.n)
		}, true},
		"early event": {func(r *rig, x streams, m mark) {
			e := r.newEvent()
			r.submit(x.s, &cuda.Record{Event: e})
			m("a", x.s)
			r.submit(x.n, &cuda.Wait{Event: e})
			m("b", x.n)
		}, false},
		"graph branches": {func(r *rig, x streams, _ mark) {
			g := r.sys.NewGraph()
			for _, name := range []string{"a", "b"} {
				must(g.Add(r.ctx, cuda.Call{Name: name}, zero(r.word(), 4), nil))
			}
			r.submit(x.s, must(g.Instantiate(0)))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			seen := recorder{}
			r := newRig(t, cuda.Options{Observers: []check.Observer{seen}})
			word := r.word()
			test.submit(r, streams{r.newStream(false), r.newStream(false), r.newStream(true)}, func(name string, s *cuda.Stream) {
				r.ok(s.Submit(cuda.Call{Name: name}, zero(word, 4)))
			})
			r.wantFindings()
			if got := seen["b"].Clock.Covers(seen["a"].Stamp); got != test.ordered {
				t.Errorf("b follows a: %v", got)
			}
		})
	}
}

func TestCallbackMayWaitForAnotherStream(t *testing.T) {
	r := newRig(t, cuda.Options{})
	word, s, e, gate := r.word(), r.newStream(true), r.newEvent(), make(chan struct{})
	r.submit(s, &cuda.Callback{Func: func(error) { <-gate }}, r.launch("step", word, 2), &cuda.Record{Event: e})
	r.submit(r.stream, r.launch("step", word, 1))
	r.ok(r.stream.Synchronize(anyCall))
	r.code(e.Query(anyCall), errcode.NotReady)
	close(gate)
	r.ok(e.Synchronize(anyCall))
	r.wantWord(word, 12)
}

func TestCapture(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.Leak})
	word, s, side, fork, joined := r.word(), r.newStream(false), r.newStream(false), r.newEvent(), r.newEvent()
	r.ok(s.BeginCapture(anyCall, cuda.CaptureGlobal, nil, nil))
	scratch := must(s.Alloc(anyCall, nil, 4))
	r.submit(s, copyOf(scratch, word, 4), &cuda.Record{Event: fork})
	r.submit(side, &cuda.Wait{Event: fork}, r.launch("step", scratch, 1), &cuda.Record{Event: joined})
	r.submit(s, &cuda.Wait{Event: joined}, copyOf(word, scratch, 4))
	r.ok(s.Free(anyCall, scratch))
	g := must(s.EndCapture(anyCall))
	r.wantWord(word, 0)

	x := must(g.Instantiate(0))
	kernel := g.Nodes()[2]
	r.submit(s, x)
	r.ok(graphs.SetWork(x, anyCall, kernel, r.launch("step", scratch, 2)))
	r.submit(side, x)
	must(graphs.Switchable(x, kernel)).SetEnabled(false)
	r.submit(s, x)
	must(graphs.Switchable(x, kernel)).SetEnabled(true)
	r.ok(kernel.SetWork(anyCall, r.launch("step", scratch, 3)))
	if outcome, _ := graphs.Update(anyCall, x, g); outcome.Result != graphs.Updated {
		t.Errorf("update gave %d", outcome.Result)
	}
	r.submit(s, x)
	r.wantWord(word, 123)

	r.ok(kernel.Remove())
	if outcome, _ := graphs.Update(anyCall, x, g); outcome.Result != graphs.TopologyChanged {
		t.Errorf("update with a node fewer gave %d", outcome.Result)
	}
	r.ok(r.ctx.Free(anyCall, word, cuda.FreeDevice))
	r.wantFindings()
}

func TestBrokenCaptureIsOneFinding(t *testing.T) {
	for want, mistake := range map[errcode.Code]func(*rig, *cuda.Stream) error{
		errcode.CaptureUnsupported: func(_ *rig, s *cuda.Stream) error { return s.Synchronize(anyCall) },
		errcode.CaptureImplicit:    func(r *rig, _ *cuda.Stream) error { return r.stream.Submit(anyCall, cuda.Empty{}) },
		errcode.CaptureIsolation: func(r *rig, s *cuda.Stream) error {
			e := r.newEvent()
			r.submit(r.newStream(true), &cuda.Record{Event: e})
			return s.Submit(anyCall, &cuda.Wait{Event: e})
		},
	} {
		r := newRig(t, cuda.Options{})
		s := r.newStream(false)
		r.ok(s.BeginCapture(anyCall, cuda.CaptureGlobal, nil, nil))
		r.code(mistake(r, s), want)
		r.code(s.Submit(anyCall, cuda.Empty{}), errcode.CaptureInvalidated)
		_, err := s.EndCapture(anyCall)
		r.code(err, errcode.CaptureInvalidated)
		r.ok(s.Synchronize(anyCall))
		r.wantFindings(finding.APIMisuse)
	}
}

func TestGraphRunsInDependencyOrder(t *testing.T) {
	r := newRig(t, cuda.Options{})
	word, g, child := r.word(), r.sys.NewGraph(), r.sys.NewGraph()
	must(child.Add(r.ctx, anyCall, r.launch("step", word, 2), nil))
	last := must(g.Add(r.ctx, anyCall, r.launch("step", word, 3), nil))
	first := must(g.Add(r.ctx, anyCall, r.launch("step", word, 1), nil))
	middle := must(g.Add(r.ctx, anyCall, child, []*cuda.Node{first}))
	r.ok(g.Connect(cuda.Edge{From: middle, To: last}))
	r.submit(r.stream, must(g.Clone().Instantiate(0)))
	r.wantWord(word, 123)

	r.ok(g.Connect(cuda.Edge{From: last, To: first}))
	_, err := g.Instantiate(0)
	r.code(err, errcode.InvalidValue)
}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestFreedAllocationsAreForgottenInTheEnd(t *testing.T) {
	r := newRig(t, cuda.Options{})
	heapAfter := func(rounds int) uint64 {
		for range rounds {
			r.ok(r.ctx.Free(anyCall, r.alloc(alloctable.Device, 64), cuda.FreeDevice))
		}
		return liveHeap()
	}
	if before, after := heapAfter(memory.KeptFrees), heapAfter(memory.KeptFrees); after > before+before/10 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
}

func TestMemoryStaysBounded(t *testing.T) {
	r := newRig(t, cuda.Options{Observers: []check.Observer{recorder{}}})
	word, e := r.word(), r.newEvent()
	heapAfter := func(rounds int) uint64 {
		for range rounds {
			s := r.newStream(false)
			r.submit(s, r.launch("step", word, 1), &cuda.Record{Event: e})
			r.ok(s.Destroy(anyCall))
			r.submit(r.stream, zero(word, 4))
		}
		r.ok(r.ctx.Synchronize(anyCall))
		return liveHeap()
	}
	if before, after := heapAfter(1000), heapAfter(20000); after > before+500_000 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
}
