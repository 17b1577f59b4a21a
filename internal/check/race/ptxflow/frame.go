package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A frame is a function as one chain of calls reaches it.
type frame struct {
	*dataflow
	function *ir.Func
	caller   *frame // nil for a kernel, or if it is not known
	call     int    // in the caller
	depth    int
	callees  map[int]*frame // by call
}

// maxCallDepth is how deep calls are followed.
const maxCallDepth = 32

// calleeOf returns the function that a call names, and its arguments. The function is nil if the call is indirect.
func calleeOf(call *ir.Inst) (*ir.Func, []ir.Operand) {
	at := slices.IndexFunc(call.Args, func(o ir.Operand) bool { return o.Kind == ir.FuncOp })
	switch {
	case at < 0:
		return nil, nil
	case at+1 == len(call.Args):
		return call.Args[at].Func, nil
	}
	return call.Args[at].Func, call.Args[at+1].Elems
}

// enter returns the frame of the function that one of f's instructions calls, or nil if that cannot be followed.
func (c *Cache) enter(f *frame, call int) *frame {
	if known := f.callees[call]; known != nil {
		return known
	}
	callee, _ := calleeOf(&f.insts[call])
	if callee == nil || callee.Body == nil || f.depth == maxCallDepth {
		return nil
	}
	body, err := callee.Body()
	if err != nil {
		return nil
	}
	return c.newFrame(f, call, callee, body)
}

func (c *Cache) newFrame(caller *frame, call int, function *ir.Func, body *ir.Body) *frame {
	f := &frame{dataflow: c.dataflowOf(body), function: function, caller: caller, call: call, callees: map[int]*frame{}}
	if caller != nil {
		f.depth, caller.callees[call] = caller.depth+1, f
	}
	return f
}

// A location is where an address points: at an offset in a variable that a frame names, or somewhere after that.
// A kernel's parameter stands for the memory that it points to.
type location struct {
	frame    *frame
	variable *ir.Var // nil if it is not known
	offset   int64
}

// maxLocateSteps is how many instructions back an address is followed.
const maxLocateSteps = 64

// locate follows an address back to its variable, through the parameters of calls. It takes at most so many steps.
func (f *frame) locate(o *ir.Operand, steps *int) (at location) {
	switch *steps--; {
	case o.Kind == ir.AddressOp:
		at = f.locate(&o.Elems[0], steps)
	case o.Kind == ir.VarOp:
		at = location{frame: f, variable: o.Var}
	case o.Kind == ir.RegOp && *steps > 0 && len(f.writers[o.Reg]) > 0:
		at = f.locateResult(&f.insts[f.writers[o.Reg][0]], steps)
	}
	at.offset += o.Offset
	return at
}

func (f *frame) locateResult(in *ir.Inst, steps *int) location {
	switch in.Op {
	case "mov", "cvta", "cvt":
		return f.locate(&in.Args[1], steps)
	case "mad":
		return f.locate(&in.Args[3], steps)
	case "add":
		at := f.locate(&in.Args[1], steps)
		if in.Args[2].Kind == ir.IntOp {
			at.offset += int64(in.Args[2].Bits)
		} else if at.variable == nil {
			at = f.locate(&in.Args[2], steps)
		}
		return at
	case "ld":
		if HasMod(in, "param") && HasMod(in, "u64", "b64", "s64") {
			return f.locateArgument(&in.Args[1], steps)
		}
	}
	return location{}
}

// locateArgument is locate for the pointer that a parameter holds at the given address.
func (f *frame) locateArgument(address *ir.Operand, steps *int) location {
	param := f.locate(address, steps)
	n := slices.Index(f.function.Params, param.variable)
	switch {
	case n >= 0 && f.function.Kernel:
		return param
	case n < 0 || f.caller == nil:
		return location{}
	}
	_, arguments := calleeOf(&f.caller.insts[f.call])
	for i := f.call - 1; n < len(arguments) && i >= 0 && f.caller.insts[i].Op != "call"; i-- {
		if in := &f.caller.insts[i]; in.Op == "st" && HasMod(in, "param") {
			if to := f.caller.locate(&in.Args[0], new(maxLocateSteps)); to.variable == arguments[n].Var && to.offset == param.offset {
				return f.caller.locate(&in.Args[1], steps)
			}
		}
	}
	return location{}
}

// repeats reports whether an instruction lies in a loop.
func (d *dataflow) repeats(i int) bool {
	next := func(i int) []int { return successors(d.insts, i) }
	return slices.Contains(closure(next(i), next), i)
}

// isConstant reports whether an operand is a constant, or a copy of one.
func (d *dataflow) isConstant(o *ir.Operand) bool {
	for range maxLocateSteps {
		if o.Kind != ir.RegOp || len(d.writers[o.Reg]) != 1 {
			break
		}
		in := &d.insts[d.writers[o.Reg][0]]
		if in.Op != "mov" && in.Op != "cvt" {
			break
		}
		o = &in.Args[1]
	}
	return o.Kind == ir.IntOp || o.Kind == ir.F32Op || o.Kind == ir.F64Op
}
