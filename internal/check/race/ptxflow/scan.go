// Package ptxflow answers the race check's questions about a function's PTX: where a loaded value can go, where a pointer
// comes from, and what lies between two instructions. The answers go by the order of instructions, never by how the text is laid out.
package ptxflow

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// IndexOf returns where an instruction is in a body.
func IndexOf(body *ir.Body, in *ir.Inst) int {
	i, _ := slices.BinarySearchFunc(body.Insts, in.Pos, func(other ir.Inst, at ir.Pos) int {
		return cmp.Or(cmp.Compare(other.Pos.Line, at.Line), cmp.Compare(other.Pos.Column, at.Column))
	})
	return i
}

// HasMod reports whether an instruction has any of some modifiers.
func HasMod(in *ir.Inst, mods ...string) bool {
	return slices.ContainsFunc(in.Mods, func(mod string) bool { return slices.Contains(mods, mod) })
}

// IsBlockBarrier reports whether an instruction is a barrier of more than a warp.
func IsBlockBarrier(in *ir.Inst) bool {
	return in.Op == "barrier" || in.Op == "bar" && !HasMod(in, "warp")
}

// OrdersBlocks reports whether an instruction can be part of synchronisation between blocks.
func OrdersBlocks(in *ir.Inst) bool {
	return in.Op == "fence" || in.Op == "membar" || in.Op == "mbarrier" || HasMod(in, "acquire", "release", "acq_rel") ||
		in.Op == "barrier" && HasMod(in, "cluster")
}

// UsesAsyncProxy reports whether an instruction is of a family that reaches memory by the async proxy.
func UsesAsyncProxy(in *ir.Inst) bool {
	return HasMod(in, "bulk") || in.Op == "wgmma" || in.Op == "tcgen05"
}

// isIndirectCall reports whether an instruction calls what may be any function.
func isIndirectCall(in *ir.Inst) bool {
	return in.Op == "call" && !slices.ContainsFunc(in.Args, func(o ir.Operand) bool { return o.Kind == ir.FuncOp })
}

// MayUseAsyncProxy is UsesAsyncProxy, or else whether an instruction may call any function.
func MayUseAsyncProxy(in *ir.Inst) bool { return UsesAsyncProxy(in) || isIndirectCall(in) }

// MayReleaseToDevice reports whether an instruction may be, or call, a fence or a release of at least device scope.
func MayReleaseToDevice(in *ir.Inst) bool {
	switch in.Op {
	case "fence", "membar":
		return HasMod(in, "gpu", "sys", "gl") && !HasMod(in, "proxy")
	case "st", "atom", "red":
		return HasMod(in, "release", "acq_rel") && !HasMod(in, "cta", "cluster")
	}
	return isIndirectCall(in)
}

// IsVolatileStore reports whether an instruction is one.
func IsVolatileStore(in *ir.Inst) bool { return in.Op == "st" && HasMod(in, "volatile") }

// IsVolatileLoad reports whether an instruction is one.
func IsVolatileLoad(in *ir.Inst) bool { return in.Op == "ld" && HasMod(in, "volatile") }

// MayOrderNarrowly reports whether an instruction may have, or call one that has, a scope of less than the device.
func MayOrderNarrowly(in *ir.Inst) bool {
	return HasMod(in, "cta", "cluster", "mbarrier") || in.Op == "mbarrier" || isIndirectCall(in)
}

// MayRun reports whether match holds of one of some instructions, or of any in a function that they call directly or not.
func MayRun(insts []ir.Inst, match func(*ir.Inst) bool) bool {
	seen := map[*ir.Func]bool{}
	for lists := [][]ir.Inst{insts}; len(lists) > 0; lists = lists[1:] {
		for i := range lists[0] {
			in := &lists[0][i]
			if match(in) {
				return true
			}
			for _, o := range in.Args {
				if o.Kind != ir.FuncOp || seen[o.Func] || o.Func.Body == nil {
					continue
				}
				seen[o.Func] = true
				if body, err := o.Func.Body(); err == nil {
					lists = append(lists, body.Insts)
				}
			}
		}
	}
	return false
}

// maxUpdateLength is how many instructions may lie between the load and the store of an update.
const maxUpdateLength = 256

// UpdateOf returns the index of the store of the update that an instruction belongs to, or -1. An update is a load, and a
// store to the same address of something computed from it, as in *p += x.
func UpdateOf(body *ir.Body, in *ir.Inst) int {
	at := IndexOf(body, in)
	switch in.Op {
	case "st":
		if updatedLoad(body, at) >= 0 {
			return at
		}
	case "ld":
		for i := at + 1; i < min(at+maxUpdateLength, len(body.Insts)); i++ {
			if body.Insts[i].Op == "st" && updatedLoad(body, i) == at {
				return i
			}
		}
	}
	return -1
}

// updatedLoad returns the index of the load with which a store makes an update, or -1.
func updatedLoad(body *ir.Body, store int) int {
	st := &body.Insts[store]
	feeds := map[int]bool{} // the registers that the stored value comes from
	need := func(o *ir.Operand) {
		for _, reg := range registersOf(o) {
			feeds[reg] = true
		}
	}
	need(&st.Args[1])
	for i := store - 1; i >= max(store-maxUpdateLength, 0) && !IsBlockBarrier(&body.Insts[i]); i-- {
		in := &body.Insts[i]
		switch {
		case !slices.ContainsFunc(resultsOf(in), func(reg int) bool { return feeds[reg] }):
		case in.Op != "ld":
			for j := range in.Args[1:] {
				need(&in.Args[1+j])
			}
		case sameValue(body, i, &in.Args[1], store, &st.Args[0], maxAddressDepth):
			return i
		}
	}
	return -1
}

func registersOf(o *ir.Operand) (regs []int) {
	if o.Kind == ir.RegOp {
		return []int{o.Reg}
	}
	for i := range o.Elems {
		regs = append(regs, registersOf(&o.Elems[i])...)
	}
	return regs
}

// resultsOf returns the registers that an instruction writes.
func resultsOf(in *ir.Inst) []int {
	if len(in.Args) < 2 || in.Args[0].Kind == ir.AddressOp {
		return nil
	}
	return registersOf(&in.Args[0])
}

// maxAddressDepth is how many instructions back two addresses are compared. Under -G, a[i] = a[i] + x computes a[i] twice.
const maxAddressDepth = 6

// sameValue reports whether operand a of instruction i and operand b of instruction j are computed in the same way.
func sameValue(body *ir.Body, i int, a *ir.Operand, j int, b *ir.Operand, depth int) bool {
	sameList := func(i int, a []ir.Operand, j int, b []ir.Operand, depth int) bool {
		same := len(a) == len(b)
		for k := 0; same && k < len(a); k++ {
			same = sameValue(body, i, &a[k], j, &b[k], depth)
		}
		return same
	}
	switch {
	case a.Kind != b.Kind || a.Offset != b.Offset:
		return false
	case a.Kind == ir.AddressOp:
		return sameList(i, a.Elems, j, b.Elems, depth)
	case a.Kind != ir.RegOp:
		return a.Var == b.Var && a.Bits == b.Bits && a.Name == b.Name && len(a.Elems)+len(b.Elems) == 0
	}
	i, j = lastWriter(body, i, a.Reg), lastWriter(body, j, b.Reg)
	if i == j || min(i, j) < 0 || depth == 0 {
		return i == j && a.Reg == b.Reg
	}
	x, y := &body.Insts[i], &body.Insts[j]
	return x.Op == y.Op && slices.Equal(x.Mods, y.Mods) && sameList(i, x.Args[1:], j, y.Args[1:], depth-1)
}

// lastWriter returns the index of the last instruction before the given one that writes a register, or -1.
func lastWriter(body *ir.Body, before, reg int) int {
	i := before - 1
	for i >= 0 && !slices.Contains(resultsOf(&body.Insts[i]), reg) {
		i--
	}
	return i
}
