package jit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
)

// A generator writes kernels that are aimed at what the compiler assumes. Unlike those of package randkernel they are
// not correct programs: their threads race, so the result shows in what order the accesses were made.
type generator struct {
	*rand.Rand
	text   strings.Builder
	labels int
	faults bool // some accesses may be out of bounds or misaligned
}

const (
	memoryBytes = 1 << 14 // of each buffer and of the shared array
	resultBytes = 128     // for each thread
	registers   = 4       // of each kind
)

const kernelSource = `.version 8.5
.target sm_90
.address_size 64
.entry k(.param .u64 inParam, .param .u64 outParam, .param .u64 resultsParam, .param .u32 nParam) {
	.shared .align 16 .b8 tile[%d];
	.local .align 16 .b8 stack[256];
	.reg .pred p<4>, q, again<4>;
	.reg .b16 h<4>;
	.reg .b32 i<4>, v<4>, tid, x, y, lane, block, gid, n, a, trip<4>;
	.reg .b64 w<4>, in, out, results, at;
	ld.param.u64 in, [inParam];
	ld.param.u64 out, [outParam];
	ld.param.u64 results, [resultsParam];
	ld.param.u32 n, [nParam];
	mov.u32 x, %%tid.x;
	mov.u32 y, %%tid.y;
	mov.u32 lane, %%laneid;
	mov.u32 block, %%ctaid.x;
	mad.lo.u32 tid, y, %d, x;
	mad.lo.u32 gid, block, %d, tid;
%s
	mad.wide.u32 at, gid, %d, results;
	st.global.v4.b32 [at], {i0, i1, i2, i3};
	st.global.v4.b32 [at+16], {v0, v1, v2, v3};
	st.global.v2.b64 [at+32], {w0, w1};
	st.global.v2.b64 [at+48], {w2, w3};
	st.global.v4.b16 [at+64], {h0, h1, h2, h3};
	@p0 st.global.u8 [at+72], 1;
	@p1 st.global.u8 [at+73], 1;
}`

func (g *generator) kernel(block [3]int) string {
	for r := range registers {
		g.line("mad.lo.u32 v%d, gid, %d, n", r, g.Uint32())
		g.line("mov.u32 i%d, %s", r, pick(g, "tid", "gid", "block", "n"))
		g.line("mul.wide.u32 w%d, v%[1]d, v%[1]d", r)
		g.line("cvt.u16.u32 h%d, v%[1]d", r)
		g.line("setp.lt.u32 p%d, gid, %d", r, g.IntN(400))
		g.line("mov.u32 trip%d, 0", r)
	}
	if g.chance(70) { // or the init check has undefined values to follow
		g.line("mov.u32 a, tile; mad.lo.u32 a, tid, 16, a; FILL: st.shared.v4.b32 [a], {v0, v1, v2, v3}")
		g.line("add.u32 a, a, %d; mov.u32 i0, tile; add.u32 i0, i0, %d; setp.lt.u32 q, a, i0; @q bra FILL", 16*block[0]*block[1], memoryBytes)
		g.line("mov.u32 i0, tid; bar.sync 0")
	}
	g.statements(4+g.IntN(16), 0, true)
	return fmt.Sprintf(kernelSource, memoryBytes, block[0], block[0]*block[1], &g.text, resultBytes)
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) line(format string, args ...any) {
	fmt.Fprintf(&g.text, "\t"+format+";\n", args...)
}

func (g *generator) register(kind string) string { return fmt.Sprint(kind, g.IntN(registers)) }

func (g *generator) label() string {
	g.labels++
	return fmt.Sprint("L", g.labels)
}

func (g *generator) guard() string {
	if g.chance(80) {
		return ""
	}
	return pick(g, "@", "@!") + g.register("p") + " "
}

// index returns an operand that is likely to have a pattern.
func (g *generator) index() string {
	return pick(g, "tid", "x", "y", "lane", "gid", "block", "n", "trip0", "trip1", g.register("i"), g.register("i"), g.constant())
}

func (g *generator) constant() string {
	return fmt.Sprint(pick(g, 0, 1, 2, 3, 4, 7, 8, 31, 32, 100, -1, -3, -64, 1<<31-40))
}

// statements writes n statements. Whole warps run them if together.
func (g *generator) statements(n, depth int, together bool) {
	for range n {
		switch choice := g.IntN(100); {
		case choice < 18:
			g.indexArithmetic()
		case choice < 38:
			g.arithmetic()
		case choice < 46:
			g.comparison()
		case choice < 74:
			g.access()
		case choice < 82 && together:
			g.collective()
		case choice < 83:
			g.line("setp.gt.s32 q, gid, %d; @q exit", 100+g.IntN(600))
		case depth == registers-1:
		case choice < 86 && together:
			g.branchByWarp(depth)
		case choice < 93:
			g.branch(depth)
		default:
			g.loop(depth, together)
		}
	}
}

func (g *generator) indexArithmetic() {
	d := g.guard() + "%s " + g.register("i") + ", %s"
	switch g.IntN(8) {
	case 0:
		g.line(d+", %s, %s", "mad.lo.s32", g.index(), g.index(), g.index())
	case 1:
		g.line(d+", %s, %s", "selp.b32", g.index(), g.index(), g.register("p"))
	case 2:
		g.line(d+", %d", pick(g, "shl.b32", "shr.u32", "shr.s32"), g.index(), g.IntN(7))
	case 3:
		w := g.register("w")
		g.line("%s %s, %s, %s", pick(g, "mul.wide.s32", "mul.wide.u32"), w, g.index(), g.index())
		g.line("%s %s, %[2]s, %s", pick(g, "add.s64", "sub.s64", "mul.lo.s64"), w, pick(g, g.register("w"), g.constant()))
		g.line(d, "cvt.u32.u64", w)
	default:
		g.line(d+", %s", pick(g, "add.s32", "add.s32", "sub.s32", "mul.lo.s32", "and.b32", "xor.b32", "min.s32", "div.u32", "shl.b32"), g.index(), g.index())
	}
}

var forms = sync.OnceValue(func() (all []*isa.Form) {
	for _, opcode := range isa.Opcodes() {
		for form := range isa.Forms(opcode) {
			if recipe.For(form.Name) != nil && !strings.Contains(form.Name, " ") {
				all = append(all, form)
			}
		}
	}
	return all
})

func (g *generator) holding(t ir.Type) string {
	switch {
	case t == ir.Pred:
		return g.register("p")
	case t.Size() == 4:
		return g.register(pick(g, "v", "v", "v", "i"))
	}
	return g.register(map[int]string{1: "h", 2: "h", 8: "w"}[t.Size()])
}

func (g *generator) arithmetic() {
	if g.chance(8) {
		g.line("lop3.b32 %s, %s, %s, %s, %d", g.register("v"), g.register("v"), g.register("v"), g.index(), g.IntN(256))
		return
	}
	if g.chance(8) {
		g.line("prmt.b32 %s, %s, %s, %d", g.register("v"), g.register("v"), g.register("v"), g.IntN(1<<16)&pick(g, 0x7777, 0xFFFF))
		return
	}
	if g.chance(10) {
		h, v, w := g.register("h"), g.register("v"), g.register("w")
		g.line(pick(g, "mov.b32 "+v+", {h1, "+h+"}", "mov.b32 {h0, h2}, "+v, "mov.b64 "+w+", {h3, h2, h0, "+h+"}", "mov.b64 {h1, h0, h3, h2}, "+w,
			fmt.Sprintf("bfi.b32 v0, %s, v1, %d, %d", v, g.IntN(32), g.IntN(32)), fmt.Sprintf("bfi.b64 w0, %s, w1, %d, %d", w, g.IntN(64), g.IntN(64))))
		return
	}
	form := pick(g, forms()...)
	for strings.HasPrefix(form.Name, "setp") && g.chance(80) { // which has most of the forms
		form = pick(g, forms()...)
	}
	var operands []string
	for _, t := range slices.Concat(form.Dst, form.Src) {
		operands = append(operands, g.holding(t))
	}
	g.line("%s%s %s", g.guard(), form.Name, strings.Join(operands, ", "))
}

func (g *generator) comparison() {
	g.line("setp.%s.%s %s, %s, %s", pick(g, "lt", "ge", "le", "gt", "eq", "ne"), pick(g, "s32", "u32"), g.register("p"),
		pick(g, g.index(), g.index(), g.register("v")), g.index())
}

// access writes some accesses of one size that share an address.
func (g *generator) access() {
	t := pick(g, ir.U8, ir.S8, ir.U16, ir.S16, ir.U32, ir.U32, ir.U32, ir.S32, ir.F32, ir.U64, ir.F64)
	elements := min(pick(g, 1, 1, 1, 2, 4), 16/t.Size())
	size, space, guard := elements*t.Size(), pick(g, ".global", ".global", ".shared", ".shared", ""), g.guard()
	stride, halo := size*pick(g, 1, 1, 1, 2, 3), g.chance(10)
	index := pick(g, "tid", "tid", "x", "y", "lane", "gid", "block", "trip0", g.register("i"), g.register("v"))
	switch {
	case halo: // inactive lanes are outside the object
		g.line("add.s32 a, tid, -2; setp.ge.s32 q, a, 0; min.s32 a, a, 250")
		guard = "@q "
	case g.faults && g.chance(15):
		g.line("mov.u32 a, %s", index)
		stride += pick(g, 0, 0, 64, 1)
	case g.chance(30):
		g.line("%s a, %s, %d; and.b32 a, a, 255", pick(g, "shr.u32", "xor.b32", "mul.lo.u32"), index, 1+g.IntN(3))
	case index[0] == 'i' || index[0] == 'v' || index == "gid" || stride > 16:
		g.line("and.b32 a, %s, %d", index, pick(g, 255, 127, 7))
	default:
		g.line("add.u32 a, %s, trip1", index)
	}
	address, buffer := "at", pick(g, "in", "out", "out")
	switch {
	case !halo && g.chance(15):
		space = pick(g, ".local", "")
		g.line("and.b32 a, a, %d; %s at, stack; mad.wide.u32 at, a, %d, at", pick(g, 0, 1, 3), map[string]string{"": "cvta.local.u64", ".local": "mov.u64"}[space], size)
		buffer = "stack"
	case space == ".shared":
		address = "a"
		g.line("mul.lo.s32 a, a, %d; mov.u32 i3, tile; add.u32 a, a, i3; mov.u32 i3, lane", stride)
	case space == "" && g.chance(50):
		g.line("cvta.shared.u64 at, tile; mad.wide.s32 at, a, %d, at", stride)
	case g.chance(30):
		g.line("cvt.s64.s32 at, a; mul.lo.s64 at, at, %d; add.s64 at, %s, at", stride, buffer)
	default:
		g.line("mul.wide.s32 at, a, %d; add.s64 at, at, %s", stride, buffer)
	}
	kind := map[int]string{1: pick(g, "h", "v"), 2: pick(g, "h", "v"), 4: "v", 8: "w"}[t.Size()]
	if t.Integer() && g.chance(10) {
		kind = "w"
	}
	if size == 4 && elements == 1 && g.chance(20) {
		for _, i := range pick(g, []int{0, 1, 2, 3}, []int{0, 3, 1, 2}) {
			g.line("%sld%s.u32 v%d, [%s+%d]", guard, space, i, address, 4*i)
		}
	}
	for range 1 + g.IntN(3) {
		data, vector := g.register(kind), ""
		if elements > 1 {
			data, vector = "{"+kind+strings.Join([]string{"3", "1", "0", "2"}[:elements], ", "+kind)+"}", fmt.Sprint(".v", elements)
		}
		place := fmt.Sprintf("[%s+%d]", address, size*pick(g, 0, 0, 1, 2, 9))
		switch choice := g.IntN(10); {
		case choice < 5:
			g.line("%sld%s%s.%s %s, %s", guard, space, vector, t, data, place)
		case choice < 8 && size == 4 && space == ".shared":
			g.line("%sred.shared.add.u32 %s, %s", guard, place, g.register("v"))
		case choice < 9 || size != 4 || buffer == "stack":
			g.line("%sst%s%s.%s %s, %s", guard, space, vector, t, place, data)
		default:
			g.line("%satom%s.%s %s, %s, %s", guard, space, pick(g, "add.u32", "exch.b32", "max.s32"), g.register("v"), place, g.register("v"))
		}
	}
}

func (g *generator) collective() {
	d, a := g.register("v"), g.register("v")
	switch g.IntN(8) {
	case 0:
		g.line(pick(g, "bar.sync 0", "bar.warp.sync -1"))
	case 1:
		g.line("vote.sync.ballot.b32 %s, %s%s, -1", d, pick(g, "", "!"), g.register("p"))
	case 2:
		g.line("vote.sync.%s.pred %s, %s, -1", pick(g, "all", "any", "uni"), g.register("p"), g.register("p"))
	case 3:
		g.line("and.b32 a, %s, 5; and.b64 at, %s, 0x100000003; match.any.sync.%s, -1", a, g.register("w"), pick(g, "b32 "+d+", a", "b64 "+d+", at"))
	case 4:
		g.line("redux.sync.%s %s, %s, -1", pick(g, "add.s32", "min.u32", "max.s32", "xor.b32"), d, a)
	case 5: // in tiles of eight lanes, which the control word may or may not match
		g.line("mov.u32 a, %%laneid; and.b32 a, a, 24; shl.b32 a, 255, a; shfl.sync.%s.b32 %s|%s, %s, %d, %s, a",
			pick(g, "up", "down", "bfly", "idx"), d, g.register("p"), a, g.IntN(10), pick(g, "0x181F", "0x181F", "0x1800", "0x101F"))
	default:
		g.line("shfl.sync.%s.b32 %s|%s, %s, %s, %s, -1", pick(g, "up", "down", "bfly", "idx"), d, g.register("p"), a,
			pick(g, fmt.Sprint(g.IntN(32)), fmt.Sprint(1<<g.IntN(5)), g.index(), g.register("v")), pick(g, "31", "31", "0", "0x181F", "0x1000", g.register("v")))
	}
}

func (g *generator) branch(depth int) {
	other, end := g.label(), g.label()
	if g.chance(60) {
		g.comparison()
	}
	g.line("%s%s bra %s", pick(g, "@", "@!"), g.register("p"), other)
	g.statements(1+g.IntN(3), depth+1, false)
	if g.chance(50) {
		fmt.Fprintf(&g.text, "%s:\n", other)
		return
	}
	fmt.Fprintf(&g.text, "\tbra %s;\n%s:\n", end, other)
	g.statements(1+g.IntN(2), depth+1, false)
	fmt.Fprintf(&g.text, "%s:\n", end)
}

// branchByWarp keeps warps whole, so they may still work together, and leaves gaps between them.
func (g *generator) branchByWarp(depth int) {
	end := g.label()
	g.line("and.b32 a, %s; setp.eq.u32 q, a, 0; @q bra %s", pick(g, "tid, 32", "tid, 96", "block, 1", "gid, 64"), end)
	g.statements(1+g.IntN(4), depth+1, true)
	fmt.Fprintf(&g.text, "%s:\n", end)
}

func (g *generator) loop(depth int, together bool) {
	top, even := g.label(), g.chance(50)
	if even {
		g.line("mov.u32 trip%d, 0", depth)
	} else {
		g.line("and.b32 trip%d, %s, 7", depth, pick(g, "tid", g.register("v")))
	}
	fmt.Fprintf(&g.text, "%s:\n", top)
	g.statements(1+g.IntN(6), depth+1, together && even)
	trips := 2 + g.IntN(max(6>>depth, 1)) // few in inner loops, since the fuzzer allows an input ten seconds
	g.line("add.u32 trip%d, trip%[1]d, 1; setp.lt.u32 again%[1]d, trip%[1]d, %d; @again%[1]d bra %[3]s", depth, trips, top)
}
