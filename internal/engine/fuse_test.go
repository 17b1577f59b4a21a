package engine_test

import (
	"testing"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// inRow is a trial of blocks that are small enough to be fused. Thread t's word of the tile is at r9, and its result goes to d0.
func inRow(name, body string) trial {
	return trial{name: name, blocks: 40, threads: 64, words: 40 * 64, before: ".shared .align 4 .u32 tile[64];", body: `
		mov.u32 r8, tile;
		mad.lo.u32 r9, t, 4, r8;
		mad.wide.u32 d0, blk, 256, mine;` + body}
}

func TestFusedBlocksHaveTheirOwnSharedMemory(t *testing.T) {
	inRow("a tree", `
		add.u32 r0, t, blk;
		st.shared.u32 [r9], r0;
		mov.u32 r1, 32;
	LEVEL:
		bar.sync 0;
		setp.ge.u32 p0, t, r1;
		@p0 bra IDLE;
		mad.lo.u32 r2, r1, 4, r9;
		ld.shared.u32 r2, [r2];
		add.u32 r0, r0, r2;
		st.shared.u32 [r9], r0;
	IDLE:
		shr.u32 r1, r1, 1;
		setp.gt.u32 p0, r1, 0;
		@p0 bra LEVEL;
		bar.sync 0;
		ld.shared.u32 r0, [tile];
		st.global.u32 [d0], r0;`).gives(t, func(i int) int { return 63*64/2 + i/64*64 })

	inRow("atomics through a generic pointer", `
		st.shared.u32 [r9], blk;
		bar.sync 0;
		cvta.shared.u64 d1, tile;
		and.b32 r0, t, 3;
		mad.wide.u32 d1, r0, 4, d1;
		red.add.u32 [d1], 1;
		bar.sync 0;
		ld.u32 r0, [d1];
		st.global.u32 [d0], r0;`).gives(t, func(i int) int { return i/64 + 16 })
}

func TestFusedBlocksMayBeAtDifferentBarriers(t *testing.T) {
	// Each trip passes the values one place along, and block n makes n%4 of them.
	inRow("", `
		and.b32 r1, blk, 3;
		add.u32 r2, t, 1;
		and.b32 r2, r2, 63;
		mad.lo.u32 r2, r2, 4, r8;
		mov.u32 r0, t;
	TRIP:
		setp.eq.u32 p0, r1, 0;
		@p0 bra DONE;
		st.shared.u32 [r9], r0;
		bar.sync 0;
		ld.shared.u32 r0, [r2];
		bar.sync 0;
		sub.u32 r1, r1, 1;
		bra TRIP;
	DONE:
		bar.sync 0;
		st.global.u32 [d0], r0;`).gives(t, func(i int) int { return (i + i/64%4) % 64 })
}

func TestFusingHidesNoBug(t *testing.T) {
	inRow("an overrun by one block", `
		setp.eq.u32 p0, blk, 37;
		selp.u32 r0, 4, 0, p0;
		add.u32 r9, r9, r0;
		st.shared.u32 [r9], t;`).finds(t, finding.OutOfBounds, engine.IllegalAddress, "tile")

	inRow("a divergent barrier in one block", `
		setp.eq.u32 p0, blk, 37;
		setp.ge.and.u32 p0, t, 32, p0;
		@p0 bra OTHER;
		bar.sync 0;
		exit;
	OTHER:
		bar.sync 0;`).finds(t, finding.Sync, 0, "different barriers")
}

func TestFusedBlocksMayPollOneAnother(t *testing.T) {
	// Each block waits for the last word of the one before, with a weak load.
	inRow("", `
		setp.ne.u32 p0, t, 0;
		setp.eq.or.u32 p0, blk, 0, p0;
		@p0 bra MEET;
	POLL:
		ld.global.cv.u32 r0, [d0+-4];
		setp.eq.u32 p0, r0, 0;
		@p0 bra POLL;
	MEET:
		bar.sync 0;
		st.global.u32 [d0], 1;`).gives(t, func(int) int { return 1 })
}

func TestFindingsNameTheFusedBlockAtFault(t *testing.T) {
	const lateWarp = `
		setp.eq.u32 p0, blk, 37;
		setp.ge.and.u32 p0, t, 32, p0;`
	for _, c := range []trial{
		inRow("different barriers", lateWarp+`
			@p0 bra OTHER;
			bar.sync 0;
			exit;
		OTHER:
			bar.sync 0;`),
		inRow("different trips", lateWarp+`
			mov.u32 r0, 0;
		TRIP:
			setp.eq.and.u32 p1, r0, 0, p0;
			@p1 bra SKIP;
			bar.sync 0;
		SKIP:
			add.u32 r0, r0, 1;
			setp.lt.u32 p1, r0, 3;
			@p1 bra TRIP;`),
		inRow("a deadlock", `
			setp.eq.u32 p0, blk, 37;
			setp.lt.and.u32 p0, t, 16, p0;
			@p0 bar.warp.sync -1;
			bar.sync 0;`),
	} {
		c.everyWay(t, func(t *testing.T, _ []uint32, result engine.Result) {
			if len(result.Findings) == 0 {
				t.Fatal("got no finding")
			}
			for _, at := range result.Findings[0].Locations {
				if at.Thread != nil && at.Thread.Block[0] != 37 {
					t.Errorf("got a thread of block %v, want block 37", at.Thread.Block)
				}
			}
		})
	}
}
