package cuda_test

import (
	"math"
	"testing"
	"time"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/syntax"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

var twoCores = cuda.Options{Engine: engine.Options{Jobs: 2}}

func TestIndependentLaunchesRunAtOnce(t *testing.T) {
	for name, other := range map[string]func(*rig) *rig{
		"two processes": func(r *rig) *rig { return join(r, r.sys) },
		"two streams":   func(r *rig) *rig { return r },
	} {
		t.Run(name, func(t *testing.T) {
			first := newRig(t, twoCores)
			rigs := []*rig{first, other(first)}
			words := []uint64{rigs[0].word(), rigs[1].word()}
			for i, r := range rigs {
				defer r.process.Abort()
				r.submit(r.newStream(true), r.launch("slow", words[i], math.MaxUint32))
			}
			for began := time.Now(); first.sys.Running() < 2; time.Sleep(time.Millisecond) {
				if time.Since(began) > time.Minute {
					t.Fatal("the launches only take turns")
				}
			}
		})
	}
}

func TestLaunchesThatShareAPointerKeepTheirOrder(t *testing.T) {
	r := newRig(t, twoCores)
	word := r.word()
	r.submit(r.newStream(true), r.launch("slow", word, 200_000))
	r.submit(r.newStream(true), r.launch("step", word, 2))
	r.wantWord(word, 12)
	r.wantFindings()
}

// The second launch reaches the word through another address than the first is given, so they run at once.
func TestLongLaunchBesideASpinningOneIsNoDeadlock(t *testing.T) {
	const before = `.version 8.0
.target sm_90
.address_size 64
.entry slow(.param .u64 p, .param .u32 k) {
	.reg .u64 a; .reg .u32 n, d; .reg .pred again;
	ld.param.u64 a, [p]; ld.param.u32 d, [k]; mov.u32 n, 0;
AGAIN:
	add.u32 n, n, 1; setp.lt.u32 again, n, d; @again bra AGAIN;
	st.volatile.u32 [a+-4], 1;
}`
	r := newRig(t, twoCores)
	words := r.upload(make([]byte, 8)...)
	r.submit(r.newStream(true), r.launch("relay", words, 1))
	r.module = must(r.ctx.Load(must(syntax.Parse("before.ptx", []byte(before)))))
	r.submit(r.newStream(true), r.launch("slow", words+4, 8<<20))
	r.wantWord(words, 2)
	r.wantFindings()
}

func TestLaunchesThatSpinAtOnceAreADeadlock(t *testing.T) {
	r := newRig(t, twoCores)
	for _, word := range []uint64{r.word(), r.word(), r.word()} {
		r.submit(r.newStream(true), r.launch("relay", word, 1))
	}
	r.code(r.ctx.Synchronize(anyCall), errcode.LaunchFailure)
	r.wantFindings(finding.Deadlock)
}
