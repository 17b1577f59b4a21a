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
