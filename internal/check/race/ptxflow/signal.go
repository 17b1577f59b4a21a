package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A Place is an instruction in a function.
type Place struct {
	Func *ir.Func
	Body *ir.Body
	Inst *ir.Inst
}

// A Role is what a thread does with the value of a load or an atomic. Where the value cannot be followed, it may do anything.
type Role struct {
	Signal bool // it tests the value, other than to update it
	Orders bool // some test is for more or less
	Ranks  bool // all are, and against variables
	Uses   bool // it stores the value, or something computed from it, or makes an address of it
	Spins  bool // a test decides whether the value is read again
	Swaps  bool // a test decides whether an exchange or a compare-and-swap runs
}

// RoleOf returns the role of a load or an atomic. calls are those that led there, the innermost first.
func (c *Cache) RoleOf(load Place, calls []Place) Role {
	d, at := c.dataflowOf(load.Body), IndexOf(load.Body, load.Inst)
	if (UpdateOf(load.Body, load.Inst) >= 0 || d.keepsExtreme(load.Body, at)) && !d.spinsOn(at) {
		return Role{Uses: true}
	}
	return c.traceValue(append([]Place{load}, calls...))
}

// spinsOn reports whether a load's value decides whether it is run again.
func (d *dataflow) spinsOn(load int) bool {
	return slices.ContainsFunc(closure(d.readersOf(load), d.readersOf), func(i int) bool {
		return d.insts[i].Op == "bra" && slices.Contains(d.regionOf(i), load)
	})
}

// keepsExtreme reports whether a load is compared with a value that is then stored over it: if (*p < x) *p = x.
func (d *dataflow) keepsExtreme(body *ir.Body, load int) bool {
	loaded := resultsOf(&d.insts[load])
	for _, i := range d.readersOf(load) {
		if d.insts[i].Op != "setp" || HasMod(&d.insts[i], "eq", "ne", "equ", "neu") {
			continue
		}
		for _, other := range d.insts[i].Args[1:3] {
			if other.Kind != ir.RegOp || slices.Contains(loaded, other.Reg) {
				continue
			}
			for j := i + 1; j < min(i+maxUpdateLength, len(d.insts)); j++ {
				if st := &d.insts[j]; st.Op == "st" && sameValue(body, load, &d.insts[load].Args[1], j, &st.Args[0], maxAddressDepth) &&
					sameValue(body, i, &other, j, &st.Args[1], maxAddressDepth) { // nvcc may compute it again
					return true
				}
			}
		}
	}
	return false
}
