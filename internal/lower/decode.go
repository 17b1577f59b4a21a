package lower

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
)

// A Decoder lowers a function, one instruction at a time. Its methods do not return if the instruction
// is wrong or unsupported.
type Decoder struct {
	Inst *ir.Inst

	program *Program
	fn      *Function
	request func(*ir.Func) *Function // queues a callee for lowering

	regs      []ir.Type         // the virtual registers: the body's, then those that lowering adds
	uppers    map[int]int       // the high half of each 128-bit register
	cells     map[*ir.Var][]int // the registers that hold each parameter variable
	homes     map[*ir.Var]int   // the index in fn.Locals of each variable with an address
	insts     []*Inst
	carryFlag int // its register plus one, once there is one

	mods     []string // not yet consumed
	src, dst []*Operand
	address  *Address
	site     *Site
	later    []func() // helpers that follow the instruction
}

// Emit adds the instruction, which reads and writes the operands decoded so far.
func (d *Decoder) Emit(op Opcode, attr any) *Inst {
	in := d.add(&Inst{Op: op, Attr: attr, Src: d.src, Dst: d.dst, Address: d.address, Site: d.site})
	d.src, d.dst = nil, nil
	d.address, d.site = nil, nil
	d.emitDeferred()
	return in
}

// emitDeferred emits the helpers that follow an instruction.
func (d *Decoder) emitDeferred() {
	later := d.later
	d.later = nil
	for _, emit := range later {
		emit()
	}
}

// failure carries an error out of a decode function.
type failure struct{ err error }

// Failf reports that the instruction is not valid PTX.
func (d *Decoder) Failf(format string, args ...any) {
	panic(failure{ir.Errorf(d.Inst.Pos, "%s: %s", d.Inst.Name(), fmt.Sprintf(format, args...))})
}

// Refuse reports that the instruction cannot be emulated. why may be empty.
func (d *Decoder) Refuse(why string) {
	panic(failure{&ir.Unsupported{Pos: d.Inst.Pos, What: d.Inst.Name(), Why: why}})
}

func (d *Decoder) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Has consumes the modifier, and reports whether it was there.
func (d *Decoder) Has(mod string) bool { return d.OneOf(mod) != "" }

// OneOf consumes and returns the instruction's first modifier that is one of these, or "".
func (d *Decoder) OneOf(mods ...string) string {
	for i, mod := range d.mods {
		if slices.Contains(mods, mod) {
			d.mods = slices.Delete(d.mods, i, i+1)
			return mod
		}
	}
	return ""
}

// Need is OneOf for a modifier that must be there.
func (d *Decoder) Need(mods ...string) string {
	mod := d.OneOf(mods...)
	if mod == "" {
		d.Refuse("")
	}
	return mod
}

// Type consumes the instruction's next type, which must be one of these.
func (d *Decoder) Type(allowed ...ir.Type) ir.Type {
	for _, mod := range d.mods {
		if t := ir.TypeNamed(mod); slices.Contains(allowed, t) {
			d.Has(mod)
			return t
		}
	}
	d.Refuse("")
	return ir.NoType
}

// Args returns the operands, of which there must be from least to most. Call it once the modifiers
// are consumed, so that an unknown one is refused before it is mistaken for an error in the operands.
func (d *Decoder) Args(least, most int) []ir.Operand {
	if len(d.mods) > 0 {
		d.Refuse("unknown or misplaced modifier ." + d.mods[0])
	}
	if n := len(d.Inst.Args); n < least || n > most {
		if least == most {
			d.Failf("takes %d operands, not %d", least, n)
		}
		d.Failf("takes %d to %d operands, not %d", least, most, n)
	}
	return d.Inst.Args
}

func (d *Decoder) add(in *Inst) *Inst {
	in.Source = d.Inst
	d.insts = append(d.insts, in)
	return in
}

// lowerFunction fills in fn from its source.
func (k *Program) lowerFunction(fn *Function, request func(*ir.Func) *Function) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	fn.Body, err = fn.Source.Body()
	if err != nil {
		return err
	}
	fn.depot = cutDepot(fn.Body)
	d := &Decoder{
		program: k, fn: fn, request: request,
		uppers: map[int]int{}, cells: map[*ir.Var][]int{}, homes: map[*ir.Var]int{},
	}
	for _, r := range fn.Body.Regs {
		d.regs = append(d.regs, r.Type)
	}
	d.Inst = &ir.Inst{Op: "func", Text: fn.Source.Name, Pos: fn.Source.Pos}
	d.prologue()

	// starts[i] is the first instruction made from the text's ith. Control that reaches the end returns.
	starts := make([]int, len(fn.Body.Insts)+1)
	for i := range fn.Body.Insts {
		starts[i] = len(d.insts)
		d.decode(&fn.Body.Insts[i], i)
	}
	starts[len(fn.Body.Insts)] = len(d.insts)
	d.decode(&ir.Inst{Op: "ret", Text: "}", Pos: d.Inst.Pos, Loc: d.Inst.Loc}, len(fn.Body.Insts))
	for _, in := range d.insts {
		for i, target := range in.Targets {
			in.Targets[i] = starts[target]
		}
	}
	d.assemble()
	return nil
}

func (d *Decoder) decode(written *ir.Inst, index int) {
	in := d.fn.depot.rewrite(written)
	d.Inst = in
	d.mods = append(d.mods[:0], in.Mods...)
	d.checkWithdrawn()
	start := len(d.insts)
	def, defined := definitions[in.Op]
	if len(in.Mods) > 0 {
		if longer, ok := definitions[in.Op+"."+in.Mods[0]]; ok {
			def = longer
			defined = true
			d.mods = d.mods[1:]
		}
	}
	switch {
	case defined:
		def.decode(d)
		d.Args(0, len(in.Args))
		d.checkSyntax(def)
	case isa.Defines(in.Op):
		decodeForm(d)
	default:
		d.Refuse("")
	}
	if in.Guard != nil {
		d.applyGuard(start, index+1)
	}
	for _, made := range d.insts[start:] {
		made.Source = written
	}
	if len(d.insts) > start {
		d.insts[start].First = true
	}
}

// applyGuard makes the instructions from start on conditional. Where threads may wait in them, the others
// jump past instead, so that waiting needs to know nothing of guards.
func (d *Decoder) applyGuard(start, next int) {
	guard := d.Inst.Guard
	if guard.Kind != ir.RegOp || d.regs[guard.Reg] != ir.Pred {
		d.Failf("its guard is not a predicate register")
	}
	made := d.insts[start:]
	if slices.ContainsFunc(made, func(in *Inst) bool { return in.Op.Waits() }) {
		skip := newBranch(d.Inst, next)
		skip.Guard = d.register(guard.Reg)
		skip.Negated = !guard.Negated
		d.insts = slices.Insert(d.insts, start, skip)
		return
	}
	for _, in := range made {
		// A helper that only prepares an operand is harmless to run for every thread.
		prepares := (in.Form != nil || in.Op.Has(ReadsState)) && len(in.Dst) == 1 && in.Dst[0].temporary
		if !prepares {
			in.Guard = d.register(guard.Reg)
			in.Negated = guard.Negated
		}
	}
}
