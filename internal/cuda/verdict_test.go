package cuda_test

import (
	"slices"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

func TestSummaryCountsAllocationsAndCopies(t *testing.T) {
	r := newRig(t, cuda.Options{})
	a, b := r.alloc(alloctable.Device, 4), must(r.stream.Alloc(anyCall, nil, 4))
	r.submit(r.stream, zero(a, 4), copyOf(b, a, 4), copyOf(a, b, 4))
	if s := r.sys.Summary(); s.Allocations != 2 || s.Copies != 3 {
		t.Errorf("%d allocations and %d copies, want 2 and 3", s.Allocations, s.Copies)
	}
}

func TestUnselectedLaunchRunsUnreported(t *testing.T) {
	var asked []string
	r := newRig(t, cuda.Options{SelectLaunch: func(symbol string) bool {
		asked = append(asked, symbol)
		return len(asked) == 3
	}})
	word := r.word()
	r.submit(r.stream, r.launch("step", 0, 1), r.launch("relay", word, 0))
	r.wantWord(word, 1)
	r.submit(r.stream, r.launch("step", word+4, 1))
	r.wantFindings(finding.OutOfBounds)
	if !slices.Equal(asked, []string{"step", "relay", "step"}) {
		t.Errorf("asked about %q", asked)
	}
}

func TestFailedCallsCanBeLeftUnreported(t *testing.T) {
	r := newRig(t, cuda.Options{APIErrors: cuda.ReportNoAPIErrors})
	r.code(r.stream.Submit(anyCall, zero(r.word(), 8)), errcode.InvalidValue)
	r.wantFindings()
}

func TestHiddenFaultThatStopsLaterWorkIsUnchecked(t *testing.T) {
	hidings := map[string]cuda.Options{
		"suppressed": {Engine: engine.Options{Suppress: func(*finding.Finding) bool { return true }}},
		"excluded":   {SelectLaunch: func(string) bool { return false }},
		"reported":   {},
	}
	for hiding, options := range hidings {
		for _, later := range []string{"nothing", "queued", "refused"} {
			r := newRig(t, options)
			word, gate := r.word(), make(chan struct{})
			r.submit(r.stream, &cuda.Callback{Func: func(error) { <-gate }}, r.launch("relay", word, 1))
			if later == "queued" {
				r.submit(r.stream, r.launch("step", word, 1))
			}
			close(gate)
			r.code(r.ctx.Synchronize(anyCall), errcode.LaunchFailure)
			if later == "refused" {
				r.code(r.stream.Submit(anyCall, r.launch("step", word, 1)), errcode.LaunchFailure)
			}
			lost, reported := later != "nothing", hiding == "reported"
			unchecked, skipped := len(r.sys.Summary().Unchecked) > 0, len(r.sys.Skipped()) > 0
			if unchecked != (lost && !reported) || skipped != (lost && reported) {
				t.Errorf("a %s deadlock, then %s: unchecked is %v, and skipped %v", hiding, later, unchecked, skipped)
			}
		}
	}
}

func TestLaterKernelsRunAfterAHiddenTrap(t *testing.T) {
	r := newRig(t, cuda.Options{SelectLaunch: func(symbol string) bool { return symbol != "fail" }})
	word := r.word()
	r.submit(r.stream, r.launch("fail", word, 0), r.launch("step", word+4, 1))
	r.wantFindings(finding.OutOfBounds)
}

func TestResetDoesNotHideALeak(t *testing.T) {
	for name, reset := range map[string]func(*rig, *cuda.Context){
		"reset":   func(_ *rig, c *cuda.Context) { c.Reset(anyCall) },
		"destroy": func(r *rig, c *cuda.Context) { r.ok(c.Destroy(anyCall)) },
		"release": func(r *rig, c *cuda.Context) { c.Retain(); r.ok(c.Release(anyCall)) },
		"crash":   func(r *rig, c *cuda.Context) { c.Reset(anyCall); r.process.Killed() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cuda.Options{Checks: check.Leak})
			c := r.process.NewContext(r.ctx.Device)
			must(c.Alloc(anyCall, cuda.Request{Kind: alloctable.Device, Size: 4}))
			reset(r, c)
			r.wantFindings(finding.Leak)
		})
	}
}

func TestFreeAfterAResetIsOneFinding(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.Leak})
	word, pooled := r.word(), must(r.stream.Alloc(anyCall, nil, 4))
	r.ctx.Reset(anyCall)
	r.ok(r.ctx.Free(anyCall, pooled, cuda.FreeDevice)) // a pool's memory outlives the reset
	r.code(r.ctx.Free(anyCall, word, cuda.FreeDevice), errcode.InvalidValue)
	r.wantFindings(finding.InvalidFree)
}

func TestFreeThatAFaultRefusesIsNoLeak(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.Leak, Devices: 2})
	other := r.process.Primary(r.sys.Devices()[1])
	alloc := func(size uint64) uint64 {
		return must(other.Alloc(anyCall, cuda.Request{Kind: alloctable.Device, Size: size})).Base
	}
	freed, freedAsync := alloc(4), alloc(8)
	alloc(16)
	r.submit(r.stream, r.launch("step", freed, 1))
	r.code(r.ctx.Free(anyCall, freed, cuda.FreeDevice), errcode.Code(engine.IllegalAddress))
	r.code(r.stream.Free(anyCall, freedAsync), errcode.Code(engine.IllegalAddress))
	if leak := r.wantFindings(finding.ForeignContext, finding.Leak)[1]; leak.Count != 1 || leak.Memory.Size != 16 {
		t.Errorf("the leak is %v", leak)
	}
}
