package ptxflow

import (
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A use is an instruction that reads a register, or that names a variable if reg is negative.
type use struct{ inst, reg int }

// An object is a variable, or the part of one from start on. Compilers merge a function's local variables into one depot,
// which is cut again at each offset whose address is taken.
type object struct {
	start int64
	uses  []use // by which it is reached
}

// objectAt returns the object at an offset in a variable, or nil if the function does not use the variable.
func (d *dataflow) objectAt(v *ir.Var, offset int64) *object {
	if d.objects == nil {
		d.findObjects()
	}
	objects := d.objects[v]
	if len(objects) == 0 {
		return nil
	}
	return &objects[objectIndex(objects, offset)]
}

func objectIndex(objects []object, offset int64) int {
	after, _ := slices.BinarySearchFunc(objects, offset+1, func(o object, offset int64) int { return int(o.start - offset) })
	return max(after-1, 0)
}

func (d *dataflow) findObjects() {
	d.objects = map[*ir.Var][]object{}
	for i := range d.insts {
		for _, o := range d.insts[i].Args {
			if v := variableIn(&o); v != nil {
				if d.objects[v] == nil {
					d.objects[v] = make([]object, 1)
				}
				d.objects[v][0].uses = append(d.objects[v][0].uses, use{i, -1})
			}
		}
	}
	for v, whole := range d.objects {
		if strings.HasPrefix(v.Name, "__local_depot") {
			d.objects[v] = d.cutDepot(whole[0].uses)
		}
	}
}

// variableIn returns the variable that an operand names, or nil.
func variableIn(o *ir.Operand) *ir.Var {
	if o.Kind == ir.AddressOp {
		return o.Elems[0].Var
	}
	return o.Var
}

// cutDepot returns the objects of a depot that some instructions name.
func (d *dataflow) cutDepot(uses []use) []object {
	offsets, starts := map[use]int64{}, []int64{0}
	var all []use
	for copies := map[int]bool{}; len(uses) > 0; uses = uses[1:] {
		u := uses[0]
		switch in := &d.insts[u.inst]; {
		case (in.Op == "mov" || in.Op == "cvta") && in.Args[0].Kind == ir.RegOp && !copies[u.inst]:
			copies[u.inst] = true
			for _, reader := range d.readers[in.Args[0].Reg] {
				uses = append(uses, use{reader, in.Args[0].Reg})
			}
			continue
		case in.Op == "st" && !slices.Contains(registersOf(&in.Args[1]), u.reg):
			continue
		case in.Op == "ld":
			offsets[u] = in.Args[1].Offset
		case in.Op == "add" && in.Args[2].Kind == ir.IntOp:
			offsets[u] = int64(in.Args[2].Bits)
			starts = append(starts, offsets[u])
		}
		all = append(all, u)
	}
	slices.Sort(starts)
	var objects []object
	for _, start := range slices.Compact(starts) {
		objects = append(objects, object{start: start})
	}
	for _, u := range all {
		reached := objects
		if offset, known := offsets[u]; known {
			reached = objects[objectIndex(objects, offset):][:1]
		}
		for i := range reached {
			reached[i].uses = append(reached[i].uses, u)
		}
	}
	return objects
}
