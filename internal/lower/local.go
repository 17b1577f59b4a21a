package lower

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// MaxLocalAlign is the greatest alignment of a local variable or an alloca.
const MaxLocalAlign = 1 << 18

// An Alloca is the attributes of an alloca, whose source is the size.
type Alloca struct{ Align uint64 }

// PTX ISA, "Stack Manipulation Instructions".
func init() {
	Define("alloca", decodeAlloca, "alloca.u32|u64 ptr, size{, align}; sm_52 ptx7.3")
	Define("stacksave", decodeStackSave, "stacksave.u32|u64 d; sm_52 ptx7.3")
	Define("stackrestore", decodeStackRestore, "stackrestore.u32|u64 a; sm_52 ptx7.3")
}

// addLocal gives v a place in local memory, and returns its index in the function's Locals.
func (d *Decoder) addLocal(v *ir.Var) int {
	index, ok := d.homes[v]
	if ok {
		return index
	}
	if d.kernelParam(v) < 0 {
		if v.Size > arch.MaxLocalBytes-int64(d.fn.LocalBytes) || v.Align > MaxLocalAlign {
			d.Failf("%s takes the function over the %d bytes of local memory that a thread can have", v.Name, arch.MaxLocalBytes)
		}
		d.fn.LocalBytes += int(v.Size)
	}
	d.homes[v] = len(d.fn.Locals)
	d.fn.Locals = append(d.fn.Locals, v)
	return d.homes[v]
}

// localAddress returns the address of a local variable or a parameter, to be used as a t.
func (d *Decoder) localAddress(v *ir.Var, t ir.Type) *Operand {
	if _, inMemory := d.homes[v]; v.Space == ir.Param && !inMemory && d.kernelParam(v) < 0 {
		d.Refuse("it takes the address of " + v.Name + ", which is an argument or a result of a call")
	}
	return d.emitValue(OpLocalAddress, LocalAddress{Index: d.addLocal(v)}, BitsType(max(t.Size(), 4)))
}

// A LocalAddress is the attributes of an instruction that gives the address of one of its function's Locals.
type LocalAddress struct{ Index int }

func decodeAlloca(d *Decoder) {
	t := d.Type(ir.U32, ir.U64)
	args := d.Args(2, 3)
	align := uint64(1)
	if len(args) == 3 {
		align = d.Immediate(&args[2])
	}
	if bits.OnesCount64(align) != 1 || align > MaxLocalAlign {
		d.Refuse(fmt.Sprintf("the alignment must be a power of two up to %d", MaxLocalAlign))
	}
	d.Dst(&args[0], t)
	d.Src(&args[1], t)
	d.Emit(OpAlloca, Alloca{Align: align})
}

func decodeStackSave(d *Decoder) {
	t := d.Type(ir.U32, ir.U64)
	d.Dst(&d.Args(1, 1)[0], t)
	d.Emit(OpStackSave, nil)
}

func decodeStackRestore(d *Decoder) {
	t := d.Type(ir.U32, ir.U64)
	d.Src(&d.Args(1, 1)[0], t)
	d.Emit(OpStackRestore, nil)
}

// DescribeLocal returns what reports call one of the function's Locals, and its offset in the depot if it was cut from that.
func (f *Function) DescribeLocal(v *ir.Var) (name string, offset uint64) {
	name = demangle.Variable(v.Name)
	offset, cut := f.depot.start(v)
	if cut {
		name = "a local variable of " + demangle.Brief(f.Name())
	} else if strings.HasPrefix(name, depotPrefix) {
		name = "the local frame of " + demangle.Brief(f.Name())
	}
	return name, offset
}

// IsDepotPart reports whether one of the function's Locals was cut from its depot.
func (f *Function) IsDepotPart(v *ir.Var) bool { return slices.Contains(f.depot.parts, v) }
