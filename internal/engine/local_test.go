package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// depotOf declares a depot of n variables of 8 bytes, and sets the first word of each to its index.
func depotOf(n int) string {
	var code strings.Builder
	fmt.Fprintf(&code, `.local .align 8 .b8 __local_depot0[%d]; .reg .b64 %%SP, %%SPL, v;
		mov.u64 %%SPL, __local_depot0; cvta.local.u64 %%SP, %%SPL;`, 8*n)
	for i := range n {
		fmt.Fprintf(&code, "add.u64 v, %%SP, %d; st.u32 [v], %d;", 8*i, i)
	}
	return code.String()
}

func TestEachOfManyLocalsHasBounds(t *testing.T) {
	read := func(offset int) trial {
		return trial{threads: 32, body: depotOf(100) + fmt.Sprintf("add.u64 v, %%SP, 400; ld.u32 r0, [v+%d]; st.global.u32 [mine], r0;", offset)}
	}
	read(0).gives(t, func(int) int { return 50 })
	read(8).finds(t, finding.OutOfBounds, engine.IllegalAddress, "just past the end of a local variable")
	read(-4).finds(t, finding.OutOfBounds, engine.IllegalAddress, "before the start of a local variable")
}

// The calls are too many for each variable of each to have a window.
func TestEachLocalOfARecursiveFunctionHasBounds(t *testing.T) {
	read := func(offset int) trial {
		return trial{threads: 2, launch: engine.Launch{StackLimit: 1 << 16}, body: "call (r0), sum, (1000); st.global.u32 [mine], r0;",
			before: `.func (.reg .b32 total) sum(.reg .b32 n) { .reg .pred p; .reg .b32 x;` + depotOf(5) + fmt.Sprintf(`
				mov.u32 total, 0; setp.eq.u32 p, n, 0; @p ret;
				sub.u32 x, n, 1; call (total), sum, (x);
				add.u64 v, %%SP, 24; ld.u32 x, [v+%d]; add.u32 total, total, x; }`, offset)}
	}
	read(0).gives(t, func(int) int { return 3000 })
	read(8).finds(t, finding.OutOfBounds, engine.IllegalAddress, "just past the end of a local variable of sum")
}

func TestAPointerToAnotherThreadsLocal(t *testing.T) {
	const before = `.shared .align 8 .b8 slots[512]; .global .u64 slot;
		.func put(.reg .b64 at, .reg .b64 p) { st.u64 [at], p; }`
	const own = `.local .u32 l; st.local.u32 [l], t; cvta.local.u64 d0, l; cvta.shared.u64 d1, slots; mad.wide.u32 d2, t, 8, d1;`
	const fetch = `bar.sync 0; mad.wide.u32 d2, r1, 8, d1; ld.u64 d3, [d2];`
	const use = `ld.u32 r0, [d3]; setp.eq.u64 p0, d3, d0; @p0 st.global.u32 [mine], r0;`
	for name, pass := range map[string]string{
		"stored":        `st.u64 [d2], d0;` + fetch,
		"by a function": `call put, (d2, d0);` + fetch,
		"exchanged":     `atom.exch.b64 d3, [d2], d0;` + fetch,
		"read in halves": `st.u64 [d2], d0; bar.sync 0; mad.wide.u32 d2, r1, 8, d1; ld.u32 r2, [d2]; ld.u32 r3, [d2+4];
			cvt.u64.u32 d2, r2; cvt.u64.u32 d3, r3; shl.b64 d3, d3, 32; or.b64 d3, d3, d2;`,
		"shuffled": `mov.b64 {r2, r3}, d0; shfl.sync.idx.b32 r2, r2, r1, 31, -1; shfl.sync.idx.b32 r3, r3, r1, 31, -1; mov.b64 d3, {r2, r3};`,
	} {
		from := func(thread string) trial {
			return trial{name: name, threads: 32, before: before, body: own + "mov.u32 r1, " + thread + ";" + pass + use}
		}
		from("t").gives(t, func(i int) int { return i })
		from("5").finds(t, finding.WildPointer, engine.IllegalAddress, "the pointer came from thread (5,0,0)")
	}
	trial{name: "another block's", blocks: 2, before: before, body: own + `setp.eq.u32 p1, blk, 0; @p1 st.volatile.global.u64 [slot], d0;
		L: ld.volatile.global.u64 d3, [slot]; setp.eq.u64 p1, d3, 0; @p1 bra L;` + use}.
		finds(t, finding.UseAfterReturn, engine.IllegalAddress, "of another block or launch")
	trial{name: "a number near the addresses of locals", threads: 32, before: before, body: own + `add.u64 d0, d0, 4096; st.u64 [d2], d0; mov.u32 r1, 5;` +
		fetch + `sub.u64 d3, d3, d0; shr.u64 d3, d3, 32; st.global.u32 [mine], d3;`}.gives(t, first())
	trial{name: "a parameter is every thread's", threads: 32, before: before, body: own + `cvta.param.u64 d0, buffer; st.u64 [d2], d0; mov.u32 r1, 5;` +
		fetch + `ld.u64 d3, [d3]; mad.wide.u32 d3, t, 4, d3; st.u32 [d3], 7;`}.gives(t, func(int) int { return 7 })
}
