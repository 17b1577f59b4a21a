package lower

import (
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// nvcc and clang merge a function's local variables into one array, the depot, and keep its address in %SPL and, as a
// generic one, in %SP. They take a variable's address by adding its offset to one of those, and reach its inside from
// the sum. So each such offset starts a variable, and the depot can be cut there into objects with bounds of their own.

const depotPrefix = "__local_depot"

// A depot is how a function's depot is cut. The zero value cuts nothing.
type depot struct {
	regs   []ir.Reg
	starts []int64
	parts  []*ir.Var
}

// cutDepot leaves the depot whole if the code uses it in any way but the compilers'.
func cutDepot(body *ir.Body) depot {
	at := slices.IndexFunc(body.Vars, func(v *ir.Var) bool { return v.Space == ir.Local && strings.HasPrefix(v.Name, depotPrefix) })
	if at < 0 {
		return depot{}
	}
	whole, p := body.Vars[at], depot{regs: body.Regs, starts: []int64{0}}
	var usesWhole func(o ir.Operand) bool
	usesWhole = func(o ir.Operand) bool {
		return p.isBase(&o) || o.Var == whole || slices.ContainsFunc(o.Elems, usesWhole)
	}
	for i := range body.Insts {
		in := &body.Insts[i]
		switch {
		case p.takesAddress(in) && in.Args[2].Bits < uint64(whole.Size):
			p.starts = append(p.starts, int64(in.Args[2].Bits))
		case p.setsBase(in, whole):
		case slices.ContainsFunc(in.Args, func(o ir.Operand) bool { return !p.isSlot(&o) && usesWhole(o) }):
			return depot{}
		}
	}
	slices.Sort(p.starts)
	p.starts = slices.Compact(p.starts)
	if len(p.starts) == 1 {
		return depot{}
	}
	for i, end := range slices.Concat(p.starts[1:], []int64{whole.Size}) {
		part := *whole
		part.Size = end - p.starts[i]
		p.parts = append(p.parts, &part)
	}
	return p
}

func (p *depot) isReg(o *ir.Operand, name string) bool {
	return o.Kind == ir.RegOp && o.Offset == 0 && p.regs[o.Reg].Name == name
}

func (p *depot) isBase(o *ir.Operand) bool { return p.isReg(o, "%SP") || p.isReg(o, "%SPL") }

// isSlot matches "[%SP+offset]".
func (p *depot) isSlot(o *ir.Operand) bool {
	return o.Kind == ir.AddressOp && len(o.Elems) == 1 && p.isBase(&o.Elems[0])
}

// takesAddress matches "add.u64 d, %SP, offset". Arithmetic on pointers is add.s64.
func (p *depot) takesAddress(in *ir.Inst) bool {
	return len(in.Args) == 3 && p.isBase(&in.Args[1]) && !p.isBase(&in.Args[0]) && in.Args[2].Kind == ir.IntOp && in.Name() == "add.u64"
}

// setsBase matches "mov %SPL, depot" and "cvta.local %SP, %SPL".
func (p *depot) setsBase(in *ir.Inst, whole *ir.Var) bool {
	return len(in.Args) == 2 && (in.Op == "mov" && p.isReg(&in.Args[0], "%SPL") && in.Args[1].Var == whole && in.Args[1].Offset == 0 ||
		p.isReg(&in.Args[0], "%SP") && p.isReg(&in.Args[1], "%SPL") && in.Name() == "cvta.local.u64")
}

// place returns the part that an offset in the depot falls in, and the offset in that.
func (p *depot) place(offset int64) (*ir.Var, int64) {
	next, _ := slices.BinarySearch(p.starts, offset+1)
	i := max(next-1, 0)
	return p.parts[i], offset - p.starts[i]
}

// start returns v's offset in the depot, if it is a part.
func (p *depot) start(v *ir.Var) (offset uint64, ok bool) {
	if i := slices.Index(p.parts, v); i >= 0 {
		return uint64(p.starts[i]), true
	}
	return 0, false
}

// rewrite returns an instruction like in that names the parts in place of the depot.
func (p *depot) rewrite(in *ir.Inst) *ir.Inst {
	if p.parts == nil {
		return in
	}
	out := *in
	if p.takesAddress(in) {
		out.Op, out.Mods = "mov", []string{"u64"}
		if p.isReg(&in.Args[1], "%SP") {
			out.Op, out.Mods = "cvta", []string{"local", "u64"}
		}
		part, offset := p.place(int64(in.Args[2].Bits))
		out.Args = []ir.Operand{in.Args[0], {Kind: ir.VarOp, Var: part, Offset: offset}}
		return &out
	}
	out.Args = slices.Clone(in.Args)
	for i := range out.Args {
		switch o := &out.Args[i]; {
		case p.isSlot(o):
			part, offset := p.place(o.Offset)
			o.Elems, o.Offset = []ir.Operand{{Kind: ir.VarOp, Var: part}}, offset
		case i > 0 && o.Kind == ir.VarOp && p.isReg(&in.Args[0], "%SPL"):
			o.Var = p.parts[0]
		}
	}
	return &out
}
