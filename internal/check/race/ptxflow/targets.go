package ptxflow

import (
	"encoding/binary"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Targets says where the pointers come from by which a kernel may write global memory.
type Targets struct {
	Params    []int // offsets in its parameters
	Variables bool  // of the module
	Anywhere  bool  // some come from memory or a call, or are not understood
}

// TargetsOf returns the targets of a kernel whose parameters are laid out as given.
func TargetsOf(kernel *ir.Func, body *ir.Body, params []lower.Param) Targets {
	trace := pointerTrace{dataflow: newDataflow(body), kernel: kernel, params: params, seenFrom: map[int]int{}, found: map[int]bool{}}
	for i := range body.Insts {
		trace.from = i + 1
		switch in := &body.Insts[i]; {
		case trace.Anywhere:
		case in.Op == "call":
			trace.Anywhere = MayRun(body.Insts[i:i+1], callMayWrite)
		case !mayWriteGlobal(in):
		case in.Op == "st" || in.Op == "red" || in.Op == "wmma":
			trace.Anywhere = !trace.follow(&in.Args[0].Elems[0]) || trace.Anywhere
		case in.Op == "atom":
			trace.Anywhere = !trace.follow(&in.Args[1].Elems[0]) || trace.Anywhere
		default:
			trace.Anywhere = true
		}
	}
	return trace.Targets
}

// mayWriteGlobal reports whether an instruction may write global memory, other than by a call.
func mayWriteGlobal(in *ir.Inst) bool {
	switch in.Op {
	case "st", "atom", "red", "wmma":
		return !HasMod(in, "shared", "shared::cta", "shared::cluster", "local", "param", "param::func") && (in.Op != "wmma" || HasMod(in, "store"))
	case "cp": // the first state space is the destination's
		to := slices.IndexFunc(in.Mods, func(mod string) bool {
			return mod == "global" || mod == "shared" || mod == "shared::cta" || mod == "shared::cluster"
		})
		return to >= 0 && in.Mods[to] == "global"
	case "sust", "sured", "tensormap", "multimem", "discard":
		return true
	}
	return false
}

// callMayWrite is mayWriteGlobal for a call and what it runs. Of the functions that the driver supplies, only two write nothing.
func callMayWrite(in *ir.Inst) bool {
	return mayWriteGlobal(in) || isIndirectCall(in) || in.Op == "call" && slices.ContainsFunc(in.Args, func(o ir.Operand) bool {
		return o.Kind == ir.FuncOp && o.Func.Body == nil && o.Func.Name != "vprintf" && o.Func.Name != "__assertfail"
	})
}

// A pointerTrace follows addresses back to the pointers in them, on any path.
type pointerTrace struct {
	*dataflow
	Targets
	kernel *ir.Func
	params []lower.Param

	from     int          // one more than the index of the instruction whose address is being followed
	seenFrom map[int]int  // by register, from when it was last followed
	found    map[int]bool // by register, whether it may hold a pointer
}

// follow adds the pointers that an operand may hold, and reports whether there is any.
func (p *pointerTrace) follow(o *ir.Operand) bool {
	switch o.Kind {
	case ir.VarOp:
		p.Variables = p.Variables || o.Var.Space == ir.Global
		return true
	case ir.RegOp:
		if !p.found[o.Reg] && p.seenFrom[o.Reg] != p.from {
			p.seenFrom[o.Reg] = p.from
			for _, i := range p.writers[o.Reg] {
				p.found[o.Reg] = p.followResult(&p.insts[i]) || p.found[o.Reg]
			}
		}
		return p.found[o.Reg]
	}
	return false
}

func (p *pointerTrace) followResult(in *ir.Inst) (found bool) {
	var sources []ir.Operand
	switch {
	case in.Op == "cvta" && !HasMod(in, "global"):
		return true
	case in.Op == "mad":
		sources = in.Args[3:]
	case slices.Contains([]string{"mul", "shl", "shr", "cvt", "div", "rem", "neg", "not"}, in.Op) || !HasMod(in, "u64", "s64", "b64"):
		return false // it is an index
	case slices.Contains([]string{"mov", "cvta", "add", "sub", "selp", "and", "or", "xor", "min", "max"}, in.Op) && in.Args[1].Kind != ir.VectorOp:
		sources = in.Args[1:]
	case in.Op == "ld" && HasMod(in, "param", "param::entry"):
		return p.addParam(in)
	default:
		p.Anywhere = true
	}
	for i := range sources {
		found = p.follow(&sources[i]) || found
	}
	return found
}

// addParam adds the words that a load of a parameter may read.
func (p *pointerTrace) addParam(load *ir.Inst) bool {
	const pointerSize = 8
	address := &load.Args[1]
	i := slices.Index(p.kernel.Params, p.variableOf(address))
	if i < 0 {
		p.Anywhere = true
		return false
	}
	from, to := p.params[i].Offset, p.params[i].Offset+p.params[i].Size
	if address.Elems[0].Kind == ir.VarOp {
		from += int(address.Offset + address.Elems[0].Offset)
		to = min(to, from+pointerSize*len(resultsOf(load)))
	}
	for offset := max(from, 0); offset+pointerSize <= to; offset += pointerSize {
		if !slices.Contains(p.Params, offset) {
			p.Params = append(p.Params, offset)
		}
	}
	return true
}

// variableOf returns the variable that an address lies in, or the parameter that it came from, or nil if neither is known.
func (d *dataflow) variableOf(address *ir.Operand) *ir.Var {
	o := &address.Elems[0]
	for depth := 0; o.Kind == ir.RegOp && len(d.writers[o.Reg]) > 0 && depth < maxPointerDepth; depth++ {
		switch in := &d.insts[d.writers[o.Reg][0]]; {
		case in.Op == "ld" && HasMod(in, "param"):
			o = &in.Args[1].Elems[0]
		case in.Op == "mad":
			o = &in.Args[3]
		case in.Op == "mov", in.Op == "add", in.Op == "cvta", in.Op == "cvt":
			o = &in.Args[1]
		default:
			return nil
		}
	}
	return o.Var
}

// maxPointerDepth is how many instructions back an address is followed to its variable.
const maxPointerDepth = 12

// MayInclude reports whether a launch with the given parameters may write a region.
func (t *Targets) MayInclude(r *memory.Region, params []byte) bool {
	if t.Anywhere || t.Variables && r.Kind == alloctable.Global {
		return true
	}
	slack := max(r.Size, minSlack)
	return slices.ContainsFunc(t.Params, func(offset int) bool {
		return binary.LittleEndian.Uint64(params[offset:])-(r.Base-slack) <= r.Size+2*slack
	})
}

// minSlack is how far outside the smallest region a pointer for it may start, as one for an array indexed from 1 does.
const minSlack = 64 << 10
