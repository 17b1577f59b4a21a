package cuda_test

import (
	"errors"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

func TestStalledWorkLetsOtherStreamsRun(t *testing.T) {
	r := newRig(t, cuda.Options{})
	word, s, u := r.word(), r.newStream(true), r.newStream(true)
	r.submit(s, r.launch("relay", word, 1), &cuda.WaitValue{Addr: word, Size: 4, Value: 3}, r.launch("relay", word, 3))
	r.code(s.Query(anyCall), errcode.NotReady)
	r.submit(u, cuda.WriteValue(word, 1, 4), r.launch("relay", word, 2))
	r.wantWord(word, 4)
	r.wantFindings()
}

func TestWaitingForNothingIsADeadlock(t *testing.T) {
	for name, submit := range map[string]func(*rig){
		"kernel": func(r *rig) { r.submit(r.stream, r.launch("relay", r.word(), 1)) },
		"stream": func(r *rig) { r.submit(r.stream, &cuda.WaitValue{Addr: r.word(), Size: 4, Value: 1}) },
		"pinned": func(r *rig) { r.submit(r.stream, r.launch("relay", r.alloc(alloctable.Pinned, 4), 1)) },
		"three streams": func(r *rig) {
			word := r.word()
			for range 3 {
				r.submit(r.newStream(true), r.launch("relay", word, 1))
			}
		},
		"host polls": func(r *rig) {
			r.submit(r.stream, r.launch("relay", r.word(), 1))
			for errors.Is(r.stream.Query(anyCall), errcode.NotReady) {
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cuda.Options{})
			submit(r)
			r.code(r.ctx.Synchronize(anyCall), errcode.LaunchFailure)
			r.wantFindings(finding.Deadlock)
		})
	}
}

func TestKernelsThatReleaseEachOtherAreNoDeadlock(t *testing.T) {
	r := newRig(t, cuda.Options{})
	word := r.word()
	r.submit(r.newStream(true), r.launch("rally", word, 0))
	r.submit(r.newStream(true), r.launch("rally", word, 1))
	r.wantWord(word, 0)
	r.submit(r.newStream(true), r.launch("relay", word, 1))
	r.submit(r.newStream(true), r.launch("slow", word, 8<<20))
	r.wantWord(word, 2)
	r.wantFindings()
}

// The thread sets the flag and ends, so the answer that nothing can act comes with the flag already set.
func TestThreadThatActsLastIsNoDeadlock(t *testing.T) {
	var flag []byte
	asked := 0
	r := joinWith(t, cuda.New(t.Context(), cuda.Options{}), func(cuda.Stall) bool {
		asked++
		if asked == 3 {
			flag[0] = 1
		}
		return asked < 3
	})
	region := must(r.ctx.Alloc(anyCall, cuda.Request{Kind: alloctable.Pinned, Size: 4}))
	flag = region.Bytes(region.Base, 4)
	r.submit(r.stream, r.launch("relay", region.Base, 1))
	r.wantWord(region.Base, 2)
	r.wantFindings()
}

func TestWorkThatWaitsForAnEndedProcessIsUnfinished(t *testing.T) {
	for name, end := range map[string]func(*cuda.Process){"exit": (*cuda.Process).End, "kill": (*cuda.Process).Abort} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cuda.Options{})
			r.submit(r.stream, r.launch("relay", r.alloc(alloctable.Pinned, 4), 1))
			end(r.process)
			r.wantFindings()
			if stopped, ok := errors.AsType[*engine.Interrupted](r.sys.Err()); !ok || len(stopped.Where) == 0 {
				t.Errorf("the system's error is %v", r.sys.Err())
			}
		})
	}
}

func TestExitFinishesASlowKernel(t *testing.T) {
	r := newRig(t, cuda.Options{})
	r.submit(r.stream, r.launch("slow", r.alloc(alloctable.Pinned, 4)+4, 1<<20))
	r.wantFindings(finding.OutOfBounds)
}
