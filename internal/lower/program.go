package lower

import (
	"slices"
	"sync"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Options say how to lower a kernel.
type Options struct {
	Model *arch.Model // the card, whose limits the kernel must keep to

	// Dialect refuses the instructions that its target or PTX version lacks. The zero value refuses none.
	Dialect arch.Dialect

	// KeepRegisters gives every register a slot of its own, so that a debugger can show it after its last use.
	KeepRegisters bool

	// MarkUnset adds an OpUnset wherever threads go on with a register that nothing has written.
	MarkUnset bool

	Pass Pass // may be nil
}

// A Pass rewrites each function before its registers have slots.
type Pass interface{ Rewrite(*Editor) }

// A Program is a kernel with everything that it calls, lowered. It is safe for concurrent use.
type Program struct {
	Func        *ir.Func
	Entry       *Function
	Params      []Param
	ParamBytes  int
	Shared      SharedLayout
	SharedBytes int // static
	LocalBytes  int // of the entry point's own frame, for each thread

	Shuffles bool // it may run a shuffle
	Frees    bool // it may call free, or the device runtime, which frees too
	UsesTmem bool // it may run a tcgen05 instruction

	CallsRuntime bool // it may call the device runtime, as to launch a kernel

	options          Options
	debug            bool // it was compiled with no optimisation
	hasLocalPointers bool // it may make a generic pointer to a local variable
	calleesSync      bool // a function that it calls may run an aligned barrier

	mu        sync.Mutex
	functions map[*ir.Func]*Function
}

// A Param is where one parameter lies in a launch's parameter block.
type Param struct{ Offset, Size int }

// A Function is a kernel's or device function's code. It is lowered for one kernel, since the addresses of
// shared variables differ from one to the next.
type Function struct {
	Source *ir.Func
	Body   *ir.Body
	Insts  []*Inst     // in the order that threads reconverge by, not the text's
	Starts []bool      // whether each instruction starts a basic block
	Live   []flow.Bits // for each that does, the slots that are live on entry

	Slots   []Slot
	Usages  []Usage      // by virtual register
	Unset   []*Operand   // registers that some path reads before it writes them
	Params  [][]*Operand // the cells of each parameter
	Results [][]*Operand

	Locals     []*ir.Var // the variables with addresses
	LocalBytes int
	Sites      int // how many there are

	Relocs  []Reloc
	Callees []*Function // those called directly

	slotOf map[int]int32 // by index in Body.Regs, for the registers that have a slot to themselves
	depot  depot

	tripCounters []tripCounter

	demangling sync.Once
	name       string
	located    sync.Map // what Locate gives, by *ir.Inst: a bug may be met millions of times
}

// A Reloc is an address that is known only in a context: that of a global or constant variable, or of a function.
type Reloc struct {
	Var  *ir.Var
	Func *ir.Func
}

// A Slot is a place in a function's register file, with the value that it starts with.
type Slot struct {
	Class Class
	Value uint64

	reloc int // as in Operand
	mask  uint64
}

// Relocate returns the slot's first value, given the address of each of its function's Relocs.
func (s Slot) Relocate(addresses []uint64) uint64 {
	if s.reloc == 0 {
		return s.Value
	}
	return (addresses[s.reloc-1] + s.Value) & s.mask
}

// Name returns the function's name as its source spells it.
func (f *Function) Name() string {
	f.demangling.Do(func() { f.name = demangle.Name(f.Source.Name) })
	return f.name
}

// What follows lets a tracer or a debugger look at a block without changing it.

// Register returns the register of the text that o is, if it is one.
func (f *Function) Register(o *Operand) (ir.Reg, bool) {
	if o.ID < 0 || o.ID >= len(f.Body.Regs) {
		return ir.Reg{}, false
	}
	return f.Body.Regs[o.ID], true
}

// Named returns the register with the given index in Body.Regs, if it has a slot to itself, as all do under
// Options.KeepRegisters.
func (f *Function) Named(index int) (*Operand, bool) {
	slot, ok := f.slotOf[index]
	t := f.Body.Regs[index].Type
	return &Operand{Slot: slot, Type: t, Class: ClassOf(t), ID: index}, ok
}

// Kernel lowers the kernel f of module m.
func Kernel(m *ir.Module, f *ir.Func, options Options) (*Program, error) {
	k := &Program{Func: f, options: options, functions: map[*ir.Func]*Function{}}
	for _, p := range k.kernelParams() {
		if p.Size > arch.MaxParamBytes || p.Align > arch.MaxParamBytes {
			return nil, ir.Errorf(p.Pos, "parameter %s is over the %d bytes that a kernel can take", p.Name, arch.MaxParamBytes)
		}
		offset := memory.RoundUp(k.ParamBytes, int(p.Align))
		k.Params = append(k.Params, Param{offset, int(p.Size)})
		k.ParamBytes = offset + int(p.Size)
	}
	if k.ParamBytes > arch.MaxParamBytes {
		return nil, ir.Errorf(f.Pos, "%s has %d bytes of parameters; the limit is %d", f.Name, k.ParamBytes, arch.MaxParamBytes)
	}
	funcs, vars, err := m.Reachable(f)
	if err != nil {
		return nil, err
	}
	k.Shuffles = hasInst(funcs, func(in ir.Inst) bool { return in.Op == "shfl" })
	k.UsesTmem = hasInst(funcs, func(in ir.Inst) bool { return in.Op == "tcgen05" })
	k.Shared.Paired = hasInst(funcs, func(in ir.Inst) bool { return slices.Contains(in.Mods, "cta_group::2") })
	k.debug = slices.Contains(m.Target, "debug")
	k.hasLocalPointers = hasInst(funcs, makesLocalPointer)
	k.calleesSync = hasInst(slices.DeleteFunc(slices.Clone(funcs), func(f *ir.Func) bool { return f.Kernel }), isAlignedBarrier)
	k.CallsRuntime = slices.ContainsFunc(funcs, isRuntimeCall)
	k.Frees = k.CallsRuntime || slices.ContainsFunc(funcs, func(f *ir.Func) bool { return f.Name == "free" })
	k.SharedBytes, err = k.Shared.place(sharedVariables(m, funcs, vars), vars, options.Model)
	if err != nil {
		return nil, err
	}
	k.Entry, err = k.Function(f)
	if err != nil {
		return nil, err
	}
	k.LocalBytes = k.Entry.LocalBytes
	return k, nil
}

// hasInst reports whether any instruction of the functions matches.
func hasInst(funcs []*ir.Func, matches func(ir.Inst) bool) bool {
	return slices.ContainsFunc(funcs, func(f *ir.Func) bool {
		if f.Body == nil {
			return false
		}
		body, err := f.Body()
		return err == nil && slices.ContainsFunc(body.Insts, matches)
	})
}

// Function returns f, lowered with whatever it calls directly. A function that is reached only through pointers
// is asked for when first called, so that a kernel is not refused for code that it never runs.
func (k *Program) Function(f *ir.Func) (*Function, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var added []*ir.Func
	request := func(f *ir.Func) *Function {
		if k.functions[f] == nil {
			k.functions[f] = &Function{Source: f}
			added = append(added, f)
		}
		return k.functions[f]
	}
	root := request(f)
	for i := 0; i < len(added); i++ {
		if err := k.lowerFunction(k.functions[added[i]], request); err != nil {
			for _, f := range added {
				delete(k.functions, f)
			}
			return nil, err
		}
	}
	return root, nil
}
