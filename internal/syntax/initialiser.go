package syntax

import (
	"math/bits"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/ptxemu/ptxemu/internal/ir"
)

// An initialiser gives variables their first contents. PTX ISA, "Initializers".
type initialiser struct {
	text   string
	lookup func(name string) (ir.Operand, bool)
	total  int64 // the bytes given so far
}

func (z *initialiser) initialise(v *ir.Var, dimensions shape, d *declarator) {
	switch {
	case !d.initialised():
	case v.Type == ir.TexRef || v.Type == ir.SamplerRef || v.Type == ir.SurfRef:
		// Its properties matter only to the instructions that name it, which decide whether they can run.
	case d.Value != nil && len(dimensions) > 0:
		fail(d.Value.token.Pos, "the initialiser of %s needs braces", v.Name)
	case d.Value != nil:
		z.store(v, 0, d.Value)
	default:
		if len(dimensions) == 0 {
			dimensions = shape{1}
		}
		v.Size = max(v.Size, z.list(v, dimensions, 0, newStream(scanBlock(z.text, d.List))))
	}
}

// list stores the values between a pair of braces from offset on, and returns the size of what they cover.
func (z *initialiser) list(v *ir.Var, dimensions shape, offset int64, in tokens) int64 {
	stride := int64(v.Type.Size())
	for _, length := range dimensions[1:] {
		stride *= length
	}
	expect(in, "{")
	var count int64
	for more := in.Peek().Value != "}"; more; more = accept(in, ",") {
		if count == dimensions[0] && count > 0 || (count+1)*stride > maxVariableSize {
			fail(in.Peek().Pos, "the initialiser has more values than %s holds", v.Name)
		}
		if len(dimensions) > 1 {
			z.list(v, dimensions[1:], offset+count*stride, in)
		} else {
			value := parseExpr(in, 0)
			z.store(v, offset+count*stride, &value)
		}
		count++
	}
	expect(in, "}")
	return count * stride
}

func (z *initialiser) store(v *ir.Var, offset int64, e *expr) {
	pos, size := e.token.Pos, v.Type.Size()
	mask := ^uint64(0)
	if e.form == applyExpr && e.token.Type == numberToken {
		mask = literal(&e.token).integer(pos)
		if shift := bits.TrailingZeros64(mask); shift%8 != 0 || mask>>shift != 0xff {
			fail(pos, "the mask %s does not select one whole byte", e.token.Value)
		}
		e, size = &e.args[0], 1
	}
	shift := bits.TrailingZeros64(mask)
	if !e.isConstant() {
		reloc := z.address(e)
		reloc.Offset, reloc.Size, reloc.Shift = offset, min(size, 8), shift
		v.Relocs = append(v.Relocs, reloc)
		return
	}
	c := e.constant()
	if c.kind == ir.IntOp && (v.Type == ir.F32 || v.Type == ir.F64) {
		c = double(c.float())
	}
	operand := c.operand()
	value, ok := operand.Constant(v.Type)
	if !ok {
		fail(pos, "a floating-point number cannot initialise %s, which is .%s", v.Name, v.Type)
	}
	if mask != ^uint64(0) {
		value = c.bits & mask >> shift
	}
	z.grow(v, offset+int64(size), pos)
	for i := range int64(size) {
		v.Init[offset+i] = byte(value >> (8 * i))
	}
}

func (z *initialiser) grow(v *ir.Var, size int64, pos lexer.Position) {
	more := size - int64(len(v.Init))
	if z.total += more; z.total > maxInitialised {
		fail(pos, "the initialisers come to more than %d MiB, the limit", maxInitialised>>20)
	}
	v.Init = append(v.Init, make([]byte, more)...)
}

// address evaluates a symbol with any generic() and offsets.
func (z *initialiser) address(e *expr) ir.Reloc {
	switch {
	case e.isOffset():
		reloc := z.address(&e.args[0])
		reloc.Addend += e.offset()
		return reloc
	case e.form == applyExpr && e.token.Type == wordToken:
		reloc := z.address(&e.args[0])
		reloc.Generic = true
		return reloc
	case e.form == parenExpr && len(e.args) == 1:
		return z.address(&e.args[0])
	case e.token.Type != wordToken:
		fail(e.token.Pos, "unexpected %s (expected a constant or an address)", describe(&e.token))
	}
	symbol, ok := z.lookup(e.token.Value)
	switch {
	case !ok:
		undeclared(&e.token)
	case symbol.Kind == ir.FuncOp && e.form == leafExpr:
		return ir.Reloc{Func: symbol.Func}
	case symbol.Kind != ir.VarOp || symbol.Var.Space != ir.Global && symbol.Var.Space != ir.Const:
		fail(e.token.Pos, "%s cannot be in an initialiser: only functions and .global and .const variables can", e.token.Value)
	case e.form == indexExpr:
		return ir.Reloc{Var: symbol.Var, Addend: e.args[0].integer() * int64(symbol.Var.Type.Size())}
	}
	return ir.Reloc{Var: symbol.Var}
}
