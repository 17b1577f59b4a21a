package contract

import "github.com/ptxemu/ptxemu/internal/lower"

// This file counts instructions as ptxas does, in deciding what to unroll and what to rematerialise.

const integerDivisionCost = 20

// cost is how many instructions ptxas has for the node.
func (n *node) cost() int {
	in := n.inst
	switch {
	case in == nil && n.needed && n.chosen != nil && !n.chosen.startsSpan():
		return 1 // a select
	case in == nil || n.copies || in.Op == lower.OpBranch && !n.guarded || !n.needed && in.Op != lower.OpKernelParam:
		return 0
	}
	cost := 1
	switch format, ok := formatOf(in); {
	case in.Site != nil && in.Site.Offset != 0, ok && format.isPacked():
		cost = 2
	case n.isModifier():
		cost = 0
	case isApproximate(in):
		cost = approximateCost(in)
	case in.Mnemonic() == "div" || in.Mnemonic() == "rem":
		cost = integerDivisionCost
	}
	if n.guarded && branchesOnGuard(in) {
		cost++
	}
	return cost
}

// isModifier reports whether the node only changes a scalar's sign, which its readers can do for themselves.
func (n *node) isModifier() bool {
	if n.inst == nil {
		return false
	}
	format, ok := formatOf(n.inst)
	return ok && !format.ftz && !format.isPacked() && (n.inst.Mnemonic() == "neg" || n.inst.Mnemonic() == "abs")
}

// approximateCost counts the instructions that bring an operand into the special function unit's range, too.
func approximateCost(in *lower.Inst) int {
	switch name := in.Mnemonic(); {
	case hasModifier(in, "full") && hasModifier(in, "ftz"):
		return 8
	case hasModifier(in, "full"):
		return 12
	case name == "div" && !scalesDivisor(in):
		return 2
	case name == "sin" || name == "cos" || name == "tanh" || !scalesDivisor(in):
		return 1
	case name == "div" || name == "rcp":
		return 7
	}
	return 6
}
