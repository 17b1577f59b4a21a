package uninit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/ptx"
	"github.com/ptxemu/ptxemu/runtime"
)

// kernels returns a module whose kernels k0, k1 and so on have the given bodies. In each, out, fresh and known point
// at the thread's own word of those buffers, t is its index in the grid, and tile is 256 bytes of shared memory.
func kernels(bodies ...string) *ptx.Module {
	text := ".version 8.5\n.target sm_90\n.address_size 64\n"
	text += `.func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; }
		.func put(.reg .b64 p) { st.u32 [p], 1; }`
	for i, body := range bodies {
		text += fmt.Sprintf(`.entry k%d(.param .u64 p0, .param .u64 p1, .param .u64 p2) {
			.reg .b64 out, fresh, known, w, at;
			.reg .b32 t, u, x, y, z;
			.reg .b16 lo, hi;
			.reg .pred p, q;
			.shared .align 16 .b8 tile[256];
			mov.u32 x, %%ctaid.x; mov.u32 y, %%ntid.x; mov.u32 t, %%tid.x; mad.lo.u32 t, x, y, t; mul.wide.u32 at, t, 4;
			ld.param.u64 out, [p0]; ld.param.u64 fresh, [p1]; ld.param.u64 known, [p2];
			add.u64 out, out, at; add.u64 fresh, fresh, at; add.u64 known, known, at;
			%s
		}`, i, strings.ReplaceAll(body, ";", ";\n"))
	}
	return must(ptx.Parse("rules.ptx", []byte(text)))
}

// TestUndefinedBits finds which bits of x are undefined, by branching on each in a launch of its own.
// u is wholly undefined, and y is 0x1234 with an undefined upper half.
func TestUndefinedBits(t *testing.T) {
	const q = "selp.b32 x, 1, 0, q;"
	const skip = "setp.ne.u32 p, u, 0; mov.b32 x, 0; @p bra L;"
	const wide = "ld.u64 w, [fresh+8]; mov.b64 {x, z}, w;"
	const frame = `.local .align 4 .b8 __local_depot0[4]; .reg .b64 %SP, %SPL, %r;
		mov.u64 %SPL, __local_depot0; cvta.local.u64 %SP, %SPL; st.u32 [%SP], 0;`
	for code, want := range map[string]uint32{
		"and.b32 x, u, 0x0ff0;":                                                            0x0ff0,
		"or.b32 x, u, 0xffff0ff0;":                                                         0xf00f,
		"xor.b32 x, y, 5;":                                                                 0xffff0000,
		"xor.b32 x, u, u;":                                                                 0,
		"add.u32 z, u, 7; mov.b32 x, u; sub.u32 x, z, x;":                                  0,
		"ld.u32 z, [fresh+4]; sub.u32 x, u, z;":                                            0xffffffff,
		"shr.u32 z, u, 8; sub.u32 x, u, z;":                                                0xffffffff,
		"setp.eq.u32 p, u, 0; mov.b32 x, 0; @p bra L; mov.b32 x, 1; L:":                    0xffffffff,
		"setp.eq.u32 p, u, 0; mov.b32 x, 0; @!p bra L; mov.b32 x, 1; L:":                   0xffffffff,
		"setp.eq.u32 p, u, 0; mov.b32 x, 0; @p bra L; mov.b32 y, 1; L:":                    0,
		skip + "call (x), twice, (t); L:":                                                  0xffffffff,
		skip + "call (y), twice, (t); L:":                                                  0,
		frame + skip + "st.u16 [%SP+2], 1; L: ld.u32 x, [%SP];":                            0xffff0000,
		frame + skip + "add.u64 %r, %SP, 0; st.u8 [%r+1], 1; L: ld.u32 x, [%SP];":          0xff00,
		frame + "add.u32 z, u, 7; st.u32 [%SP], z; ld.u32 z, [%SP]; sub.u32 x, z, u;":      0,
		wide + "mov.b64 at, {x, z}; sub.u64 w, w, at; cvt.u32.u64 x, w;":                   0,
		wide + "mov.b64 at, {z, x}; sub.u64 w, w, at; cvt.u32.u64 x, w;":                   0xffffffff,
		frame + "st.u32 [%SP], u; st.u8 [%SP], 0; ld.u32 z, [%SP]; sub.u32 x, z, u;":       0xffffffff,
		"cvt.u16.u32 lo, u; cvt.u32.u16 z, lo; sub.u32 x, u, z;":                           0xffff0000,
		wide + "sub.u32 x, x, z;":                                                          0xffffffff,
		"sub.u32 x, u, u;":                                                                 0,
		"lop3.b32 x, u, 0xff, 0, 0xc0;":                                                    0xff,
		"shl.b32 x, y, 4;":                                                                 0xfff00000,
		"shr.u32 x, y, 20;":                                                                0xfff,
		"shr.s32 x, y, 20;":                                                                0xffffffff,
		"shf.l.wrap.b32 x, y, y, 8;":                                                       0xff0000ff,
		"bfe.u32 x, y, 12, 8;":                                                             0xf0,
		"bfi.b32 x, 0, u, 4, 8;":                                                           0xfffff00f,
		"prmt.b32 x, y, 0, 0x0243;":                                                        0x00ff00ff,
		"brev.b32 x, y;":                                                                   0xffff,
		"mov.b32 {lo, hi}, y; mov.b32 x, {hi, lo};":                                        0xffff,
		"cvt.u64.u32 w, u; shr.u64 w, w, 24; cvt.u32.u64 x, w;":                            0xff,
		"ld.s8 x, [fresh];":                                                                0xffffffff,
		"ld.u8 x, [fresh];":                                                                0xff,
		"st.u8 [fresh+1], 0; ld.u32 x, [fresh];":                                           0xffff00ff,
		"and.b32 z, u, 0x18; st.u32 [out], z; ld.u32 x, [out];":                            0x18,
		"add.u32 x, y, 1;":                                                                 0xffff0000,
		"mul.lo.u32 x, u, 0;":                                                              0,
		"mul.lo.u32 x, u, 16;":                                                             0xfffffff0,
		"mul.f32 x, u, 0f00000000;":                                                        0xffffffff,
		"add.f16x2 x, y, y;":                                                               0xffff0000,
		"cvt.rn.f16x2.f32 x, 0f3f800000, u;":                                               0xffff,
		"dp4a.u32.u32 x, y, 0x0101, 0;":                                                    0,
		"add.cc.u32 z, u, 1; addc.u32 x, 0, 0;":                                            1,
		"setp.eq.u32 q, u, 77;" + q:                                                        1,
		"setp.eq.u32 q, y, 0x51234;" + q:                                                   1,
		"setp.eq.u32 q, y, 77;" + q:                                                        0,
		"setp.lt.u32 q, y, 77;" + q:                                                        0,
		"setp.lt.s32 q, y, 77;" + q:                                                        1,
		"setp.eq.u32 p, t, 9; setp.lt.and.u32 q, u, 5, p;" + q:                             0,
		"setp.eq.u32 p, t, 0; setp.lt.and.u32 q, u, 5, p;" + q:                             1,
		"setp.eq.u32 p, t, 0; setp.lt.u32 q, u, 5; or.pred q, p, q;" + q:                   0,
		"setp.eq.u32 p, t, 0; selp.b32 x, 1, u, p;":                                        0,
		"setp.eq.u32 p, t, 0; selp.b32 x, y, 1, p;":                                        0xffff0000,
		"setp.eq.u32 p, u, 0; selp.b32 x, 5, 6, p;":                                        3,
		"slct.b32.s32 x, 1, u, 0;":                                                         0,
		"setp.eq.u32 p, u, 0; mov.b32 x, 0; @p mov.b32 x, 1;":                              0xffffffff,
		"setp.eq.u32 p, u, 0; mov.b32 x, 0; @!p mov.b32 x, 1;":                             0xffffffff,
		"mov.b32 x, u; setp.eq.u32 p, t, 0; @p mov.b32 x, 1;":                              0,
		"shfl.sync.idx.b32 x, y, 0, 31, 1;":                                                0xffff0000,
		"setp.eq.u32 p, u, 0; vote.sync.ballot.b32 x, p, 1;":                               1,
		".reg .b32 v; mov.b32 x, v;":                                                       0xffffffff,
		".reg .b16 v; mov.b16 lo, 1; mov.b32 x, {lo, v};":                                  0xffff0000,
		".reg .b32 v; setp.eq.u32 p, t, 0; @p mov.b32 v, 1; mov.b32 x, v;":                 0,
		".reg .b32 v; setp.eq.u32 p, t, 0; @!p ld.u32 v, [known]; mov.b32 x, v;":           0xffffffff,
		".reg .b32 v; setp.eq.u32 p, t, 0; @p bra L; ld.u32 v, [known]; L: mov.b32 x, v;":  0xffffffff,
		".reg .b32 v; setp.eq.u32 p, t, 0; @!p bra L; ld.u32 v, [known]; L: mov.b32 x, v;": 0,
		".reg .b32 v; bar.sync 0; L: shl.b32 v, v, 4; add.u32 t, t, 1; setp.lt.u32 p, t, 3; @p bra L; mov.b32 x, v;": 0xfffff000,
		".reg .pred v; mov.b32 x, 0; @v mov.b32 x, 1;":                                                               0xffffffff,
		"mov.b32 x, 0; L: add.u32 x, x, 1; shr.u32 u, u, 1; setp.ne.u32 p, u, 0; @p bra L;":                          0xffffffff,
		skip + "mov.b32 x, 0; L:": 0,
		skip + "add.u32 x, x, 1; L: add.u32 x, x, 7; setp.lt.u32 q, x, 7;" + q: 0,
		skip + "add.u32 x, x, 1; L: add.u32 x, x, 7; setp.lt.u32 q, x, 8;" + q: 1,
		skip + "add.u32 x, x, 9; L: setp.eq.u32 q, x, 4;" + q:                  1,
		skip + "sub.u32 x, x, 1; L: setp.lt.u32 q, x, 4;" + q:                  1,
		skip + "sub.u32 x, x, 1; L: setp.lt.s32 q, x, 4;" + q:                  0,
		"atom.exch.b32 x, [fresh], 0;":                                         0xffffffff,
		"atom.exch.b32 z, [fresh], 0; atom.add.u32 x, [fresh], 1;":             0,
		"atom.and.b32 z, [fresh], 0; atom.add.u32 x, [fresh], 1;":              0,
	} {
		t.Run(code, func(t *testing.T) {
			module := kernels("ld.u32 u, [fresh]; and.b32 y, u, 0xffff0000; or.b32 y, y, 0x1234;" + code +
				"ld.u32 z, [known]; and.b32 x, x, z; setp.ne.u32 p, x, 0; @p exit;")
			var got uint32
			for bit := range 32 {
				b := newBench(t, module, runtime.Options{})
				b.do(b.known.Fill(1 << bit))
				b.launch("k0", 1, 1)
				if len(b.device.Findings()) > 0 {
					got |= 1 << bit
				}
			}
			if got != want {
				t.Errorf("bits %#x are undefined, want %#x", got, want)
			}
		})
	}
}

const (
	addOne  = "ld.u32 u, [fresh]; add.u32 x, u, 1; st.u32 [out], x;"
	fill    = "st.u32 [fresh], t;"
	copyOut = "ld.u32 u, [fresh]; st.u32 [out], u;"
)

func TestLaunches(t *testing.T) {
	for name, test := range map[string]struct {
		code, want string
		options    runtime.Options
	}{
		"a guard that lets no thread through":    {code: "ld.u32 u, [fresh]; setp.eq.u32 p, u, 0; @p st.u32 [out], 0;", want: "a branch"},
		"a result that is handed over":           {code: "ld.u32 u, [fresh]; add.u32 x, u, 1; st.relaxed.gpu.u32 [out], x;"},
		"and then used":                          {code: "ld.u32 u, [fresh]; add.u32 x, u, 1; st.cg.u32 [out], x; ld.u32 y, [out]; st.u32 [known], y;", want: "a result stored"},
		"a loop that goes on and on":             {code: "ld.u32 u, [fresh]; shr.u32 u, u, 15; setp.ne.u32 p, t, 0; @p exit; L: sub.u32 u, u, 1; setp.ne.u32 p, u, 0; @p bra L;", want: "a branch"},
		"a wild load in a select":                {code: "ld.u32 u, [fresh]; setp.eq.u32 p, u, 0; @p bra L; mul.wide.u32 w, u, 4; add.u64 w, w, known; ld.u32 x, [w]; L: mov.b32 x, 0;", want: "an address"},
		"a select that stores through a pointer": {code: "ld.u32 u, [fresh]; setp.eq.u32 p, u, 0; @p bra L; call put, (out); L: mov.b32 x, 0;", want: "a branch"},
		"an unset register":                      {code: "add.u32 z, z, t; st.u32 [out], z;", want: "kept in register z"},
		"a value that outlives a barrier":        {code: "ld.u32 u, [fresh]; bar.sync 0; add.u32 x, u, 1; st.u32 [out], x;", want: "a result stored"},
		"a register whose value has died":        {code: "ld.u32 u, [fresh]; st.u32 [fresh], u; bar.sync 0; add.u32 u, t, 1; bar.sync 0; st.u32 [out], u;"},
		"another value after that":               {code: "ld.u32 u, [fresh]; st.u32 [fresh], u; bar.sync 0;" + addOne, want: "a result stored"},
		"a member mask":                          {code: "ld.u32 u, [fresh]; or.b32 u, u, 0xdfffffff; bar.warp.sync u;", want: "an operand of bar"},
		"shared memory of the block before": {
			code: "setp.lt.u32 p, t, 32; @p st.shared.u32 [tile], 1; ld.shared.u32 u, [tile]; add.u32 x, u, 1; st.u32 [out], x;",
			want: "block (1,0,0)", options: runtime.Options{Jobs: 1},
		},
		"the bytes that were read": {code: "setp.ne.u32 p, t, 70; @p st.u32 [fresh], 0;" + addOne, want: "nothing had written bytes 280..283"},
		"reserved shared memory":   {code: "mov.u32 y, %reserved_smem_offset_1; ld.shared.u32 u, [y]; add.u32 x, u, 1; st.u32 [out], x;"},
		"a trap that it led to":    {code: "ld.u32 u, [fresh]; setp.ne.u32 p, u, 0; @p trap;", want: "a branch"},
		"a bad load":               {code: "ld.u32 u, [fresh+4096]; add.u32 x, u, 1; st.u32 [out], x;", want: "out-of-bounds", options: runtime.Options{KeepGoing: true}},
		"a dropped store":          {code: "st.u32 [fresh+1], 0;" + addOne, want: "misaligned", options: runtime.Options{KeepGoing: true}},
		"a killed writer": {
			code: "mov.u32 y, %tid.x; setp.eq.u32 p, y, 0; @p ld.u32 u, [0]; @p st.shared.u32 [tile], 1; bar.sync 0; ld.shared.u32 u, [tile]; add.u32 x, u, 1; st.u32 [out], x;",
			want: "null-pointer", options: runtime.Options{Jobs: 1},
		},
		"a race that it follows from": {
			code: "setp.eq.u32 p, t, 127; @p st.u32 [fresh-508], 1; setp.eq.u32 p, t, 0; @!p exit;" + addOne,
			want: "error[race]", options: runtime.Options{Checks: "init,race", Jobs: 1},
		},
		"a race that leads to a fault": {
			code: `setp.eq.u32 p, t, 0; ld.shared.u32 u, [tile]; @p st.shared.u32 [tile], 0;
				mul.wide.u32 w, u, 4; add.u64 w, w, known; @!p ld.u32 x, [w];`,
			want: "error[race]", options: runtime.Options{Checks: "init,race"},
		},
		"a reduction of memory": {
			code: "st.shared.v4.u32 [tile], {t, t, t, t}; setp.ne.u32 p, t, 0; @p exit; cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [fresh], [tile], 16;",
			want: "an atomic updates",
		},
		"a bulk store of a result": {
			code: "ld.u32 u, [fresh]; add.u32 u, u, 1; st.shared.u32 [tile], u; setp.ne.u32 p, t, 0; @p exit; cp.async.bulk.global.shared::cta.bulk_group [out], [tile], 16;",
			want: "a result stored to global memory depends on an uninitialized value from fresh",
		},
		"init without sync":     {code: "setp.ne.u32 p, t, 0; @p exit; shfl.sync.idx.b32 x, t, 1, 31, 1; st.u32 [out], x;", options: runtime.Options{Checks: "memory,init"}},
		"sync without init":     {code: addOne, options: runtime.Options{Checks: "sync"}},
		"an absent lane, named": {code: "setp.ne.u32 p, t, 0; @p exit; shfl.sync.idx.b32 x, t, 7, 31, 1; st.u32 [out], x;", want: "read lane 7"},
		"an absent lane in the block before": {
			code: `setp.ge.u32 p, t, 32; @p st.shared.u32 [tile], 1; and.b32 y, t, 31; setp.ne.u32 q, y, 0; @q exit;
				shfl.sync.idx.b32 x, t, 1, 31, 1; @!p st.shared.u32 [tile+4], x; @!p exit; ld.shared.u32 u, [tile+4]; st.u32 [out], u;`,
			options: runtime.Options{Checks: "sync", Jobs: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, kernels(test.code), test.options)
			b.launch("k0", 4, 32)
			b.expect(test.want)
		})
	}
}

func TestBarrierCounts(t *testing.T) {
	const split = "setp.lt.u32 p, t, 32; @p bar.arrive 1, 64;"
	for code, want := range map[string]string{
		"bar.sync 1, 96;":             "barrier 1 waits for 96 threads, in a block of 64",
		split + "@!p bar.sync 1, 32;": "barrier 1 is given a count of",
		split + "@!p bar.sync 1, 64; bar.sync 0; @p bar.sync 1, 32;": "",
	} {
		b := newBench(t, kernels(code), runtime.Options{})
		b.launch("k0", 1, 64)
		b.expect(want)
	}
}

func TestOneReportForOneAllocation(t *testing.T) {
	b := newBench(t, kernels(addOne, addOne), runtime.Options{})
	b.launch("k0", 32, 32)
	b.launch("k0", 32, 32)
	b.launch("k1", 32, 32)
	must(b.fresh.Read())
	if f := b.expect("block (0,0,0), thread (0,0,0)"); f.Count != 2*elements || f.Memory.Name != "fresh" {
		t.Errorf("%d uses of %s", f.Count, f.Memory.Name)
	}
}

func TestAReportForEachObjectThatAResultComesFrom(t *testing.T) {
	const (
		both     = "ld.u32 u, [fresh]; ld.shared.u32 y, [tile];"
		multiply = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {x, z}, {u}, {y}, {t, t};"
	)
	for code, want := range map[string][]string{
		"add.u32 x, u, y;": {"fresh", "tile"},
		"max.f32 x, y, u; st.shared.u32 [tile+4], x; ld.shared.u32 x, [tile+4];": {"fresh", "tile"},
		multiply: {"fresh", "tile"},
		"setp.lt.u32 p, t, 32; selp.b32 x, u, y, p; add.u32 x, x, 1;": {"fresh"},
		"and.b32 y, y, 0; add.u32 x, u, y;":                           {"fresh"},
	} {
		b := newBench(t, kernels(both+code+"st.u32 [out], x;"), runtime.Options{})
		b.launch("k0", 1, 32)
		var got []string
		for _, f := range b.device.Findings() {
			got = append(got, f.Memory.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: the reports name %q, want %q", code, got, want)
		}
	}
}

func TestOneReportWhicheverArgumentItIs(t *testing.T) {
	b := newBench(t, kernels("ld.u32 u, [fresh]; ld.u32 x, [known]; add.u32 x, x, u; st.u32 [out], x;"), runtime.Options{})
	b.fresh = must(runtime.Alloc[int32](b.context, elements, runtime.AllocOptions{}))
	b.launch("k0", 1, 32)
	b.fresh, b.known = b.known, b.fresh
	b.launch("k0", 1, 32)
	b.expect("argument 2")
}

func TestNeighbouringBytesFromManyCores(t *testing.T) {
	const scatter = "mov.u32 x, %ctaid.x; mov.u32 y, %tid.x; mad.lo.u32 x, y, 1024, x; cvt.u64.u32 w, x; sub.u64 w, w, at; add.u64 w, w, fresh; st.u8 [w], 1;"
	b := newBench(t, kernels(scatter, addOne), runtime.Options{Jobs: 4})
	b.launch("k0", 1024, 4)
	b.launch("k1", 32, 32)
	b.expect("")
}

func TestHostOperations(t *testing.T) {
	slice := func(buffer *runtime.Buffer[int32], lo, hi int) *runtime.Buffer[int32] {
		return must(buffer.Slice(lo, hi))
	}
	for name, test := range map[string]struct {
		prepare func(b *bench)
		want    string
	}{
		"a memset":          {func(b *bench) { b.do(b.fresh.Fill(0)) }, ""},
		"a short memset":    {func(b *bench) { b.do(slice(b.fresh, 0, elements-1).Fill(0)) }, "bytes 4092..4095"},
		"a copy":            {func(b *bench) { b.do(b.fresh.CopyFrom(b.known)) }, ""},
		"an earlier launch": {func(b *bench) { b.launch("k1", 32, 32) }, ""},
		"a copy of unwritten bytes": {func(b *bench) {
			b.do(b.fresh.Fill(0))
			b.do(slice(b.fresh, 8, 9).CopyFrom(slice(b.alloc("spare"), 3, 4)))
		}, "an uninitialized value from spare"},
		"managed memory": {func(b *bench) {
			b.fresh = must(runtime.Alloc[int32](b.context, elements, runtime.AllocOptions{Kind: alloctable.Managed}))
		}, ""},
		"a refused copy": {func(b *bench) {
			b.do(b.known.Free())
			b.do(b.fresh.CopyFrom(b.known))
		}, "use-after-free"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, kernels(addOne, fill), runtime.Options{})
			test.prepare(b)
			b.launch("k0", 32, 32)
			b.expect(test.want)
		})
	}
}

func TestCopiesToTheHost(t *testing.T) {
	for name, test := range map[string]struct{ code, want string }{
		"a full output":            {"st.u32 [out], t;", ""},
		"no output":                {"", "includes 4096 bytes that nothing wrote"},
		"an unfilled tail":         {"setp.lt.u32 p, t, 1000; @p st.u32 [out], t;", "nothing had written bytes 4000..4095"},
		"one element missed":       {"setp.ne.u32 p, t, 0; @p st.u32 [out], t;", "includes 4 bytes"},
		"one unset element copied": {"ld.u32 u, [fresh]; setp.eq.u32 p, t, 9; selp.b32 u, u, t, p; st.u32 [out], u;", "includes 4 bytes"},
		"a copy of nothing":        {copyOut, "unwritten bytes of fresh"},
		"padding in each element":  {"st.u16 [out], 0; st.u8 [out+2], 0;", ""},
		"padding in one element":   {"setp.eq.u32 p, t, 0; @p st.u8 [out], 0; @!p st.u32 [out], 0;", ""},
		"a bit field":              {"ld.u32 u, [out]; setp.eq.u32 p, t, 0; selp.b32 x, 0x01010101, -1, p; or.b32 u, u, x; st.u32 [out], u;", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, kernels(test.code), runtime.Options{})
			b.launch("k0", 32, 32)
			must(b.out.Read())
			if f := b.expect(test.want); test.want != "" && !f.Warning {
				t.Error("it is no mere warning")
			}
		})
	}
}

func TestAResultHandedOverAndCopiedToTheHost(t *testing.T) {
	b := newBench(t, kernels("ld.u32 u, [fresh]; add.u32 x, u, 1; st.volatile.u32 [out], x;"), runtime.Options{})
	b.launch("k0", 32, 32)
	_, _ = b.out.Read()
	if f := b.expect("includes a result that depends on an uninitialized value"); f.Warning {
		t.Error("it is only a warning")
	}
}
