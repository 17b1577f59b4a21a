package randkernel

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/isa/softfloat"
)

// An unroundedGenerator writes a kernel of floating-point arithmetic in one type, which mostly names no rounding. Its
// result depends on which products ptxas contracts, and so on where its basic blocks end.
type unroundedGenerator struct {
	*generator
	typ   ir.Type
	class class
	flush string // ".ftz" if most instructions have it

	choices string // a register of random bits, each of which decides one branch
	nextBit int
}

// Each thread has so many numbers to load, each in a slot of its own, after its word of choices.
const (
	unroundedInputs = 16
	inputSlot       = 8
	inputStride     = (1 + unroundedInputs) * inputSlot
	hashBytes       = 8
)

// GenerateUnrounded returns the kernel of unrounded products and sums for a seed.
func GenerateUnrounded(seed uint64) *Kernel {
	g := &unroundedGenerator{generator: &generator{rng: newRNG(seed), function: &function{}}}
	g.Grid, g.Block = [3]int{1, 1, 1}, [3]int{64, 1, 1}
	g.typ = pick(g.rng, ir.F32, ir.F32, ir.F32, ir.F32, ir.F64, ir.F64, ir.F16, ir.F16x2, ir.BF16, ir.BF16x2)
	g.class = map[ir.Type]class{ir.F32: f32, ir.F64: f64, ir.F16: b16, ir.BF16: b16, ir.F16x2: b32, ir.BF16x2: b32}[g.typ]
	if g.canFlush() && g.chance(25) {
		g.flush = ".ftz"
	}
	for range g.threads() {
		g.Input = binary.LittleEndian.AppendUint64(g.Input, g.source64())
		for range unroundedInputs {
			g.Input = binary.LittleEndian.AppendUint64(g.Input, g.number())
		}
	}
	g.scalars, g.Output = g.data(scalarBytes), make([]byte, hashBytes*g.threads())
	g.PTX = ".version 8.0\n.target sm_90\n.address_size 64\n" + g.square() + g.kernel()
	return &g.Kernel
}

func (g *unroundedGenerator) source64() uint64 { return g.rng.source.Uint64() }

func (g *unroundedGenerator) canFlush() bool {
	return g.typ == ir.F32 || g.typ == ir.F16 || g.typ == ir.F16x2
}

func (g *unroundedGenerator) hasHalves() bool { return g.class == b16 || g.class == b32 }

// encode returns the bits of a value of the kernel's type, each of whose elements comes from next.
func (g *unroundedGenerator) encode(next func() float64) uint64 {
	format := isa.Format(g.typ)
	bits := format.Round(next(), softfloat.NearestEven)
	if g.class == b32 {
		bits |= format.Round(next(), softfloat.NearestEven) << 16
	}
	return bits
}

// number returns a value near enough to one that sums cancel, and that long products do not overflow.
func (g *unroundedGenerator) number() uint64 {
	return g.encode(func() float64 { return pick(g.rng, 1.0, -1) * (0.5 + math.Ldexp(float64(g.source64()>>11), -53)) })
}

// square returns a device function for the kernel to call.
func (g *unroundedGenerator) square() string {
	return fmt.Sprintf(".func (.reg .%[1]s y) square(.reg .%[1]s x)\n{\n\tmul.%s y, x, x;\n\tret;\n}\n", g.class, g.typ)
}

func (g *unroundedGenerator) kernel() string {
	g.tid = g.temp(b32, "mov.u32", "%tid.x")
	g.in = g.temp(b64, "mad.wide.u32", g.tid, inputStride, g.bufferParam("in"))
	g.out = g.temp(b64, "mad.wide.u32", g.tid, hashBytes, g.bufferParam("out"))
	g.choices = g.temp(b64, "ld.global.b64", "["+g.in+"]")
	g.startHashes()
	g.converged = true
	for range 2 {
		g.add(variable{name: g.choice(), class: pred, fixed: true, read: true})
	}
	for range 4 {
		g.load()
	}
	g.block(g.between(12, 30))
	g.closeScope(0)
	g.storeHashes()
	return g.text(fmt.Sprintf(".visible .entry %s(.param .u64 in, .param .u64 out, .param .align 16 .b8 s[%d])", Name, scalarBytes))
}

func (g *unroundedGenerator) storeHashes() {
	g.instruction("st.global.b64", "["+g.out+"]", g.temp(b64, "mad.wide.u32", g.hash32, hashMultiplier, g.hash64))
	g.emit("ret")
}

// choice returns a predicate that ptxas can tell nothing about.
func (g *unroundedGenerator) choice() string {
	g.nextBit = (g.nextBit + 1) % 64
	return g.temp(pred, "setp.ne.b64", g.temp(b64, "and.b64", g.choices, uint64(1)<<g.nextBit), 0)
}

func (g *unroundedGenerator) block(statements int) {
	nests := g.depth < 2
	kinds := []weighted[func()]{
		{30, g.expression},
		{14, func() { g.assign(g.class, g.opcode("mul"), g.value(g.class), g.term()) }},
		{24, func() { g.assign(g.class, g.opcode(g.choose("{add,sub}")), g.value(g.class), g.term()) }},
		{6, g.unary},
		{8, g.load},
		{4, g.otherUse},
		{when(g.typ == ir.F32, 5), g.quotient},
		{4, g.interruption},
		{when(nests, 5), g.conditional},
		{when(nests, 2), g.repeat},
	}
	for range statements {
		pickWeighted(g.rng, kinds)()
	}
}

func (g *unroundedGenerator) load() {
	g.assign(g.class, "ld.global."+g.class.String(), fmt.Sprintf("[%s+%d]", g.in, inputSlot*g.between(1, unroundedInputs)))
}

// opcode returns an arithmetic instruction's name, at times with modifiers that keep it from being contracted.
func (g *unroundedGenerator) opcode(op string) string {
	if g.chance(5) {
		op += ".rn"
	}
	if g.canFlush() && g.chance(3) {
		op += g.choose("{,.ftz}{,.sat}")
	} else {
		op += g.flush
	}
	return op + "." + g.typ.String()
}

// term returns a variable or, at times, a constant.
func (g *unroundedGenerator) term() string {
	if g.chance(85) {
		return g.value(g.class)
	}
	bits := g.number()
	if g.chance(30) {
		round := pick(g.rng, 1, -1, 2, 0.5, -3)
		bits = g.encode(func() float64 { return round })
	}
	switch g.class {
	case f32:
		return fmt.Sprintf("0f%08X", bits)
	case f64:
		return fmt.Sprintf("0d%016X", bits)
	}
	return g.temp(g.class, "mov."+g.class.String(), bits)
}

// expression emits a tree of products and sums, such as a*b - c*d.
func (g *unroundedGenerator) expression() {
	var operand func(depth int) string
	operand = func(depth int) string {
		switch n := g.below(10); {
		case n < 6:
			product := g.temp(g.class, g.opcode("mul"), g.value(g.class), g.term())
			if g.chance(20) {
				g.add(variable{name: product, class: g.class, read: true})
			}
			return product
		case n < 8 && depth < 2:
			return g.temp(g.class, g.opcode(g.choose("{add,sub}")), operand(depth+1), operand(depth+1))
		}
		return g.value(g.class)
	}
	g.assign(g.class, g.opcode(g.choose("{add,sub}")), operand(0), operand(0))
}

func (g *unroundedGenerator) unary() {
	op := g.choose("{neg,neg,abs}") + g.flush + "." + g.typ.String()
	if g.chance(30) {
		op = "mov." + g.class.String()
	}
	g.assign(g.class, op, g.value(g.class))
}

// otherUse emits an instruction that needs its sources rounded.
func (g *unroundedGenerator) otherUse() {
	a, b := g.value(g.class), g.value(g.class)
	switch g.below(3) {
	case 0:
		g.assign(g.class, "fma.rn"+g.flush+"."+g.typ.String(), a, b, g.value(g.class))
	case 1:
		g.assign(g.class, "max."+g.typ.String(), a, b)
	default:
		g.assign(g.class, "selp."+g.class.String(), a, b, g.value(pred))
	}
}

// quotient emits an approximate division, which ends in a product.
func (g *unroundedGenerator) quotient() {
	op := g.choose("{div.approx,div.full,rcp.approx}") + g.flush + ".f32"
	if strings.HasPrefix(op, "rcp") {
		g.assign(f32, op, g.value(f32))
	} else {
		g.assign(f32, op, g.value(f32), g.term())
	}
}

// interruption emits something else, which may or may not end a basic block of ptxas's.
func (g *unroundedGenerator) interruption() {
	switch n := g.below(7); {
	case n == 0 && g.converged:
		g.emit("bar.sync 0")
	case n == 1 && g.converged:
		g.fold(b32, g.temp(b32, "shfl.sync.bfly.b32", g.hash32, 1, 31, -1))
	case n == 2 && !g.hasHalves():
		g.assign(g.class, "div.rn."+g.typ.String(), g.value(g.class), g.value(g.class))
	case n == 3:
		result := g.register(g.class)
		g.emit("call (%s), square, (%s)", result, g.value(g.class))
		g.keep(g.class, result)
	case n == 4:
		g.emit("membar.cta")
	case n == 5:
		g.fold(b32, g.temp(b32, g.choose("{div,rem}.{s,u}32"), g.hash32, 7))
	default:
		next := g.newLabel()
		g.emit("bra %s", next)
		g.place(next)
	}
}

func (g *unroundedGenerator) conditional() {
	p, inner, end := g.choice(), g.diverged(""), g.newLabel()
	body := func() {
		g.expression()
		g.block(g.between(0, 3))
	}
	if g.chance(60) {
		g.ifThen(p, inner, body)
		return
	}
	second := g.newLabel()
	g.emit("@%s bra %s", p, second)
	g.nested(inner, body)
	g.emit("bra.uni %s", end)
	g.place(second)
	g.nested(inner, body)
	g.place(end)
}

// repeat emits a loop that ptxas must leave as it is: unrolling would bring products and sums together.
func (g *unroundedGenerator) repeat() {
	head, left := g.newLabel(), g.temp(b32, "and.b32", g.temp(b32, "cvt.u32.u64", g.choices), 3)
	g.place(head)
	g.emit(`.pragma "nounroll"`)
	g.nested(g.diverged(""), func() {
		g.expression()
		g.block(g.between(1, 4))
	})
	g.instruction("sub.s32", left, left, 1)
	g.emit("@%s bra %s", g.temp(pred, "setp.gt.s32", left, 0), head)
}
