package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

func TestSpinLockWithinWarps(t *testing.T) {
	trial{blocks: 3, threads: 70, body: `
	L:	atom.global.acquire.gpu.cas.b32 r0, [out], 0, 1;
		setp.ne.u32 p0, r0, 0;
		@p0 bra L;
		ld.global.u32 r1, [out+4];
		add.u32 r1, r1, 1;
		st.global.u32 [out+4], r1;
		st.global.release.gpu.u32 [out], 0;`}.gives(t, first(0, 210))
}

// Each block waits for the one after it, which has not started.
func TestBlocksWaitForLaterOnes(t *testing.T) {
	trial{blocks: 40, threads: 32, words: 40, body: `
		mad.wide.u32 d0, blk, 4, out;
		mov.u32 r0, 0;
		setp.eq.u32 p0, blk, 39;
		@p0 bra DONE;
	L:	ld.volatile.global.u32 r0, [d0+4];
		setp.eq.u32 p1, r0, 0;
		@p1 bra L;
	DONE:	add.u32 r0, r0, 1;
		st.volatile.global.u32 [d0], r0;`}.gives(t, func(i int) int { return 40 - i })
}

const gridBarrier = `
	bar.sync 0;
	setp.ne.u32 p0, t, 0;
	@p0 bra MET;
	red.global.release.gpu.add.u32 [out], 1;
	mov.u32 r1, %nctaid.x;
L:	ld.global.acquire.gpu.u32 r0, [out];
	setp.lt.u32 p1, r0, r1;
	@p1 bra L;
MET:	bar.sync 0;`

func TestGridBarrier(t *testing.T) {
	trial{blocks: 264, threads: 1024, body: gridBarrier, launch: engine.Launch{Cooperative: true}}.gives(t, first(264))
}

func TestGridBarrierThatABlockLeaves(t *testing.T) {
	trial{blocks: 3, threads: 32, body: "mov.u32 r1, %ctaid.x; setp.eq.u32 p0, r1, 2; @p0 exit;" + gridBarrier, launch: engine.Launch{Cooperative: true}}.
		finds(t, finding.Deadlock, engine.LaunchFailure, "3 blocks, 1 exited")
}

func TestGridBarrierBeyondWhatFits(t *testing.T) {
	c := trial{blocks: 500, threads: 32, body: gridBarrier, launch: engine.Launch{Shared: 120 << 10, Options: engine.Options{Jobs: 1}}}
	_, result, err := c.run(t.Context())
	if err != nil || len(result.Findings) != 1 || !strings.Contains(strings.Join(result.Findings[0].Notes, ""), "only 132 blocks") {
		t.Errorf("got %v, %v", result.Findings, err)
	}
}

func TestEndlessSpins(t *testing.T) {
	trial{name: "counting its attempts", blocks: 3, threads: 40, body: `
		mov.u32 r1, 0;
	L:	add.u32 r1, r1, 1;
		ld.volatile.global.u32 r0, [out];
		setp.eq.u32 p0, r0, 0;
		@p0 bra L;
		st.global.u32 [mine], r1;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "spin for ever")
	trial{name: "backing off by the clock", threads: 2, body: `
		mov.u64 d0, %globaltimer;
	L:	mov.u64 d1, %globaltimer;
		sub.u64 d1, d1, d0;
		setp.gt.u64 p1, d1, 4000;
		@p1 nanosleep.u32 100;
		atom.global.or.b32 r0, [out], 0;
		setp.eq.u32 p0, r0, 0;
		@p0 bra L;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "spin for ever")
	trial{name: "keeping the time in a callee's frame", before: `.func (.reg .b64 now) tell() {
		.local .b64 slot;
		.reg .b64 p;
		mov.u64 now, %globaltimer;
		cvta.local.u64 p, slot;
		st.u64 [p], now;
		ld.u64 now, [p];
	}`, body: `
	L:	call (d1), tell;
		setp.gt.u64 p1, d1, 4000;
		@p1 nanosleep.u32 100;
		ld.volatile.global.u32 r0, [out];
		setp.eq.u32 p0, r0, 0;
		@p0 bra L;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "spin for ever")
	trial{name: "with frames that pass from block to block", blocks: 12, threads: 32, before: `.func note() {
		.local .b32 slot;
		.reg .b64 p;
		cvta.local.u64 p, slot;
		st.u32 [p], 1;
	}
	.func other() {
		.local .b32 slot;
		st.local.u32 [slot], 1;
	}`, body: `
		mov.u32 r1, blk;
	SKEW:	call other;
		setp.ne.u32 p0, r1, 0;
		sub.u32 r1, r1, 1;
		@p0 bra SKEW;
		bar.sync 0;
	L:	call note;
		call other;
		ld.volatile.global.u32 r0, [out];
		setp.eq.u32 p0, r0, 0;
		@p0 bra L;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "spin for ever")
	trial{name: "polling many words", words: 16, body: "L: mov.u32 r1, 0;" +
		strings.Repeat("add.u64 mine, mine, 4; ld.volatile.global.u32 r0, [mine]; or.b32 r1, r1, r0;", 15) + `
		mov.u64 mine, out;
		setp.eq.u32 p0, r1, 0;
		@p0 bra L;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "spin for ever")
	trial{name: "with no memory", body: `L: bra L;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "loop for ever")
}

func TestSpinsThatEnd(t *testing.T) {
	trial{name: "after many attempts", body: `
		mov.u32 r1, 0;
	L:	add.u32 r1, r1, 1;
		ld.volatile.global.u32 r0, [out];
		setp.lt.u32 p1, r1, 20000;
		setp.eq.and.u32 p0, r0, 0, p1;
		@p0 bra L;
		st.global.u32 [out], r1;`}.gives(t, first(20000))
	trial{name: "after ten seconds", body: `
		mov.u64 d0, %globaltimer;
	L:	ld.volatile.global.u32 r0, [out];
		mov.u64 d1, %globaltimer;
		sub.u64 d1, d1, d0;
		setp.lt.u64 p1, d1, 10000000000;
		setp.eq.and.u32 p0, r0, 0, p1;
		@p0 bra L;
		st.global.u32 [out], 1;`}.gives(t, first(1))
}

func TestSpinEndedFromOutside(t *testing.T) {
	l, out, err := trial{body: `L: ld.volatile.global.u32 r0, [out]; setp.eq.u32 p0, r0, 0; @p0 bra L;`}.load()
	if err != nil {
		t.Fatal(err)
	}
	calls := 0
	l.Stalled = func() bool {
		calls++
		if calls == 5 {
			out.Bytes(out.Base, 1)[0] = 1
		}
		return true
	}
	if result, err := l.Run(t.Context()); err != nil || len(result.Findings) > 0 || calls != 5 {
		t.Errorf("got %v, %v after %d calls", result.Findings, err, calls)
	}
}

func TestInterruptSaysWhere(t *testing.T) {
	cause := errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	c := trial{body: "L: ld.volatile.global.u32 r0, [out]; bra L;"}
	c.launch.Stalled = func() bool { cancel(cause); return true }
	var stopped *engine.Interrupted
	if _, _, err := c.run(ctx); !errors.As(err, &stopped) || !errors.Is(err, cause) || stopped.Where[0].Line != 13 {
		t.Errorf("got %v", err)
	}
}

func TestLanesMeetAtDifferentShuffles(t *testing.T) {
	trial{threads: 64, body: `
		and.b32 r0, t, 1;
		setp.eq.u32 p0, r0, 0;
		@p0 bra EVEN;
		add.u32 r1, t, 100;
		shfl.sync.bfly.b32 r2, r1, 1, 31, -1;
		st.global.u32 [mine], r2;
		exit;
	EVEN:	shfl.sync.bfly.b32 r3, t, 1, 31, -1;
		st.global.u32 [mine], r3;`}.gives(t, func(i int) int { return i ^ 1 + 100*(1-i%2) })
}

func TestThreadsReconvergeAfterAColdBlock(t *testing.T) {
	c := trial{threads: 32, body: `
		setp.lt.u32 p0, t, 5;
		@p0 bra COLD;
	JOIN:	activemask.b32 r0;
		st.global.u32 [mine], r0;
		exit;
	COLD:	membar.cta;
		bra JOIN;`}
	c.gives(t, func(int) int { return -1 })
}

func TestNamedBarriers(t *testing.T) {
	trial{name: "producer and consumer", threads: 96, before: ".shared .b32 s;", body: `
		shr.u32 r0, t, 5;
		setp.eq.u32 p0, r0, 0;
		setp.eq.u32 p1, r0, 2;
		@p1 st.shared.u32 [s], 7;
		@p1 bar.arrive 3, 64;
		@!p0 exit;
		bar.sync 3, 64;
		ld.shared.u32 r1, [s];
		st.global.u32 [mine], r1;`}.gives(t, func(i int) int { return 7 * int(bit(i < 32)) })
	trial{name: "warps with roles at a named barrier", threads: 64, before: `.shared .u32 s;`, body: `
		setp.lt.u32 p0, t, 32;
		@!p0 st.shared.u32 [s], 7;
		@p0 bar.sync 15;
		@p0 ld.shared.u32 r1, [s];
		@p0 st.global.u32 [mine], r1;
		@!p0 bar.sync 15;`}.gives(t, func(i int) int { return 7 * int(bit(i < 32)) })
	trial{name: "a count that leaves out those that exited", threads: 100, body: `
		setp.ge.u32 p0, t, 70;
		@p0 exit;
		setp.lt.u32 p1, t, 9;
		bar.red.popc.u32 r0, 0, !p1;
		st.global.u32 [mine], r0;`}.gives(t, func(i int) int { return 61 * int(bit(i < 70)) })
}

func TestBarriersInLoops(t *testing.T) {
	const (
		wait    = `.func wait() { bar.sync 0; }`
		warp    = `shr.u32 r1, t, 5;`
		again   = `add.u32 r0, r0, 1; setp.lt.u32 p1, r0, 3; @p1 bra L;`
		counted = `st.global.u32 [mine], r0;`
	)
	for name, loop := range map[string]string{ // r1 is the same in every thread, or is not
		"skipped": `L: setp.eq.u32 p0, r0, r1; @p0 bar.sync 0;` + again,
		"called":  `L: setp.eq.u32 p0, r0, r1; @p0 call wait;` + again,
		"nested":  `L: mov.u32 r2, r1; M: bar.sync 0; add.u32 r2, r2, 1; setp.lt.u32 p0, r2, 2; @p0 bra M;` + again,
	} {
		with := func(r1 string) trial {
			return trial{name: name, threads: 64, before: wait, body: "mov.u32 r0, 0;" + r1 + loop + counted}
		}
		with(`mov.u32 r1, blk;`).gives(t, func(int) int { return 3 })
		with(warp).finds(t, finding.Sync, engine.NoFault, "on different trips round a loop")
		fused := with(`and.b32 r1, blk, 1;`)
		fused.blocks = 256
		fused.gives(t, func(int) int { return 3 })
	}
	for name, loop := range map[string]string{
		"an inner loop with the same first instruction": `mov.u32 r2, 0;
			L: add.u32 r2, r2, 1; setp.le.u32 p0, r2, r1; @p0 bra L; mov.u32 r2, 0; bar.sync 0;` + again,
		"on the first of a varying number of trips": `L: mov.u32 r2, 0;
			M: setp.eq.u32 p0, r2, 0; @p0 bar.sync 0; add.u32 r2, r2, 1; setp.le.u32 p0, r2, r1; @p0 bra M;` + again,
		"each warp polls until it has work": `mov.u32 r2, 0; L: ld.volatile.global.u32 r3, [mine]; add.u32 r2, r2, 1; setp.le.u32 p0, r2, r1; @p0 bra T;
			bar.sync 0; add.u32 r0, r0, 1; T: setp.lt.u32 p1, r0, 3; @p1 bra L;`,
		"skipped by threads that then exit": `L: setp.eq.u32 p0, r1, 0; @p0 bar.sync 0;` + again,
	} {
		trial{name: name, threads: 64, body: "mov.u32 r0, 0;" + warp + loop + counted}.gives(t, func(int) int { return 3 })
	}
}

func TestMisusedBarriers(t *testing.T) {
	trial{name: "divergent", threads: 64, body: `
		setp.lt.u32 p0, t, 32;
		@p0 bar.sync 0;
		@!p0 bar.sync 0;`}.finds(t, finding.Sync, engine.NoFault, "different barriers")
	trial{name: "a warp parted at a named barrier", threads: 64, body: `
		setp.lt.u32 p0, t, 40;
		@p0 bar.sync 15;
		@!p0 bar.sync 15;`}.finds(t, finding.Sync, engine.NoFault, "different barriers")
	trial{name: "two calls", threads: 64, before: `.func wait() { bar.sync 0; }`, body: `
		setp.lt.u32 p0, t, 32;
		@p0 call wait;
		@!p0 call wait;`}.finds(t, finding.Sync, engine.NoFault, "different barriers")
	trial{name: "two numbers", threads: 64, body: `shr.u32 r0, t, 5; bar.sync r0;`}.
		finds(t, finding.Deadlock, engine.LaunchFailure, "64 of the 64 threads")
	trial{name: "not in its own mask", threads: 32, body: `vote.sync.any.pred p0, p1, 0xffff;`}.
		finds(t, finding.Sync, engine.NoFault, "lanes 0xffff0000 are missing")
	trial{name: "masks of the lanes before", threads: 64, body: `
		mov.u32 r1, %lanemask_lt;
		vote.sync.ballot.b32 r0, p1, r1;
		bar.sync 0;`}.finds(t, finding.Sync, engine.NoFault, "not in its own mask")
	trial{name: "the other half's mask", threads: 32, body: `
		setp.ge.u32 p0, t, 16;
		@p0 bar.warp.sync 0xffff;
		bar.sync 0;`}.finds(t, finding.Sync, engine.NoFault, "lanes 0xffff0000 are missing")
	trial{name: "shuffle against barrier", threads: 32, body: `
		setp.lt.u32 p0, t, 16;
		@p0 shfl.sync.idx.b32 r0, t, 0, 31, -1;
		bar.sync 0;`}.finds(t, finding.Deadlock, engine.LaunchFailure, "for lanes 0xffff0000")
}

func TestAKilledThreadIsNotWaitedFor(t *testing.T) {
	trial{threads: 64, body: `
		st.global.u32 [mine+4], 0;
		bar.sync 0;
		setp.eq.u32 p0, t, 63;
		@p0 st.volatile.global.u32 [out], 1;
	L:	ld.volatile.global.u32 r0, [out];
		setp.eq.u32 p1, r0, 0;
		@p1 bra L;`}.finds(t, finding.OutOfBounds, engine.IllegalAddress, "just past the end of out")
}

func TestThreadsTakeTicketsFromOneCounter(t *testing.T) {
	trial{blocks: 3, threads: 70, words: 2 + 2*210, body: `
		atom.global.add.u32 r0, [out], 2;
		mad.wide.u32 d0, r0, 4, out;
		red.global.add.u32 [d0+8], 1;`}.gives(t, func(i int) int { return []int{2 * 210, 1}[min(i, 1)] * (1 - i%2) })
}
