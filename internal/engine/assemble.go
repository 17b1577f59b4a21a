package engine

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/flow"
	"github.com/ptxemu/ptxemu/internal/lanes"
)

// A stretch is instructions that a group of threads, once started on, runs to the end without giving way.
type stretch struct {
	insts []*Inst
	next  int // the stretch that it falls into, or -1
}

func (s *stretch) last() *Inst { return s.insts[len(s.insts)-1] }

// assemble turns the decoded instructions into the function's code.
func (d *Decoder) assemble() {
	stretches := arrange(split(d.insts))
	live := d.assignSlots(stretches)

	fn, starts := d.fn, make([]int, len(stretches))
	for i, s := range stretches {
		starts[i] = len(fn.Insts)
		fn.Insts = append(fn.Insts, s.insts...)
	}
	fn.live, fn.starts = make([]flow.Bits, len(fn.Insts)), make([]bool, len(fn.Insts))
	for i, start := range starts {
		fn.live[start], fn.starts[start] = live[i], true
	}
	for _, in := range fn.Insts {
		for _, target := range in.targets {
			*target = starts[*target]
		}
		if linker, ok := in.Op.(interface{ link(*Inst) }); ok {
			linker.link(in)
		}
		if in.Guard != nil && !in.ownGuard {
			fn.code = append(fn.code, guardedOp{in})
		} else {
			fn.code = append(fn.code, in.Op)
		}
	}
}

// split cuts insts into stretches, and makes their targets the indices of stretches.
func split(insts []*Inst) []stretch {
	starts := make([]bool, len(insts)+1)
	starts[0], starts[len(insts)] = true, true
	for i, in := range insts {
		for _, target := range in.targets {
			starts[*target] = true
		}
		starts[i] = starts[i] || in.Waits
		starts[i+1] = starts[i+1] || in.Waits || in.stops
	}
	var stretches []stretch
	index := make([]int, len(insts))
	for i, end := 0, 1; i < len(insts); i, end = end, end+1 {
		for !starts[end] {
			end++
		}
		index[i] = len(stretches)
		s := stretch{insts[i:end:end], len(stretches) + 1}
		if s.last().stops && s.last().Guard == nil {
			s.next = -1
		}
		stretches = append(stretches, s)
	}
	for _, in := range insts {
		for _, target := range in.targets {
			*target = index[*target]
		}
	}
	return stretches
}

func successors(stretches []stretch) [][]int {
	all := make([][]int, len(stretches))
	for i := range stretches {
		for _, edge := range stretches[i].edges() {
			all[i] = append(all[i], *edge)
		}
	}
	return all
}

// edges returns where the stretch's successors are recorded, the one that it falls into last.
func (s *stretch) edges() []*int {
	if s.next < 0 {
		return s.last().targets
	}
	return append(slices.Clone(s.last().targets), &s.next)
}

// arrange puts the stretches in the order that makes threads reconverge, so that each falls into the next.
func arrange(stretches []stretch) []stretch {
	jump := func(after, to int) int {
		stretches = append(stretches, stretch{[]*Inst{newBranch(stretches[after].last().Source, to)}, -1})
		return len(stretches) - 1
	}
	order, loops := flow.Order(successors(stretches))

	// Threads that went round a loop from its middle would run ahead of those still in it.
	// So a loop has one way back, at its very end.
	latches := map[int][]int{}
	for _, loop := range loops {
		header, last := order[loop.First], order[loop.Last]
		var back []*int
		for _, s := range order[loop.First : loop.Last+1] {
			back = append(back, slices.DeleteFunc(slices.Clone(stretches[s].edges()), func(e *int) bool { return *e != header })...)
		}
		if len(back) == 1 && len(latches[last]) == 0 && slices.Contains(stretches[last].last().targets, back[0]) {
			continue
		}
		for _, edge := range back {
			*edge = len(stretches)
		}
		latches[last] = append(latches[last], jump(last, header))
	}
	var sequence []int
	for _, s := range order {
		sequence = append(append(sequence, s), latches[s]...)
	}

	var final []int
	for i, s := range sequence {
		final = append(final, s)
		if next := stretches[s].next; next >= 0 && (i+1 == len(sequence) || sequence[i+1] != next) {
			bridge := jump(s, next)
			stretches[s].next, final = bridge, append(final, bridge)
		}
	}
	position, arranged := make([]int, len(stretches)), make([]stretch, len(final))
	for i, s := range final {
		position[s], arranged[i] = i, stretches[s]
	}
	for i := range arranged {
		for _, edge := range arranged[i].edges() {
			*edge = position[*edge]
		}
	}
	return arranged
}

// visit calls f for each register that the instruction reads, and then for each that it writes.
// A guarded result counts as read too, since some threads keep its old value.
func (in *Inst) visit(f func(o *Operand, written bool)) {
	for _, o := range in.Src {
		f(o, false)
	}
	if in.Guard != nil {
		f(in.Guard, false)
		for _, o := range in.Dst {
			f(o, false)
		}
	}
	for _, o := range in.Dst {
		f(o, true)
	}
}

// A usage is how one virtual register is used.
type usage struct {
	uses, defs []int // the stretches that read it before writing it, and that write it
	last       *Inst
	read, own  bool // own: it has a slot to itself
	slot       int32
}

// assignSlots gives every operand its slot, and returns the slots live at the start of each stretch.
//
// Most registers live within one stretch, where no other group of threads can need them, and share a few
// slots that stay in the cache. The rest have one each. Packing those too would have a write by one group
// merge with an unrelated value that a waiting group holds, and so lose its pattern.
func (d *Decoder) assignSlots(stretches []stretch) []flow.Bits {
	fn, usages := d.fn, d.usages(stretches)
	var uses, defs [][]int
	fn.slotOf = map[int]int32{}
	for id := range usages {
		if u := &usages[id]; u.own {
			u.slot = fn.addSlot(classOf(d.regs[id]), 0)
			fn.slotOf[id] = u.slot
			uses, defs = append(uses, u.uses), append(defs, u.defs)
		}
	}
	live := flow.Live(successors(stretches), uses, defs)
	for id, u := range usages {
		if u.own && live[0].Has(int(u.slot)) {
			fn.unset = append(fn.unset, d.register(id))
			fn.unset[len(fn.unset)-1].Slot = u.slot
		}
	}
	for _, o := range slices.Concat(slices.Concat(fn.params...), slices.Concat(fn.results...)) {
		o.Slot = usages[o.id].slot
	}
	pool := slotPool{fn: fn, constants: map[Operand]int32{}, held: map[int]bool{}}
	for _, s := range stretches {
		for _, in := range s.insts {
			pool.assign(in, usages)
		}
	}
	return live
}

func (d *Decoder) usages(stretches []stretch) []usage {
	usages := make([]usage, len(d.regs))
	for i, s := range stretches {
		here := func(list []int) bool { return len(list) > 0 && list[len(list)-1] == i }
		for _, in := range s.insts {
			in.visit(func(o *Operand, written bool) {
				if o.id < 0 {
					return
				}
				u := &usages[o.id]
				u.last, u.read = in, u.read || !written
				switch {
				case written && !here(u.defs):
					u.defs = append(u.defs, i)
				case !written && !here(u.defs) && !here(u.uses):
					u.uses = append(u.uses, i)
				}
				u.own = u.own || in.Waits || len(u.uses) > 0 || len(u.defs) > 1
			})
		}
	}
	for _, o := range slices.Concat(slices.Concat(d.fn.params...), slices.Concat(d.fn.results...)) {
		usages[o.id].own = true
	}
	if d.kernel.Module.KeepRegisters {
		for id := range d.fn.Body.Regs {
			usages[id].own, usages[id].read = true, true
		}
	}
	return usages
}

func (f *Function) addSlot(c class, value uint64) int32 {
	f.slots = append(f.slots, reg{Value: lanes.Uniform(value), class: c})
	return int32(len(f.slots) - 1)
}

// A slotPool hands out the slots of constants, and of registers that live within one stretch.
type slotPool struct {
	fn        *Function
	constants map[Operand]int32
	free      [classes][]int32
	held      map[int]bool
}

func (p *slotPool) assign(in *Inst, usages []usage) {
	release := func(o *Operand, _ bool) {
		if p.held[o.id] && usages[o.id].last == in {
			delete(p.held, o.id)
			p.free[o.class] = append(p.free[o.class], usages[o.id].slot)
		}
	}
	released := false
	in.visit(func(o *Operand, written bool) {
		if o.id < 0 {
			key := Operand{class: o.class, value: o.value}
			if _, ok := p.constants[key]; !ok {
				p.constants[key] = p.fn.addSlot(o.class, o.value)
			}
			o.Slot = p.constants[key]
			return
		}
		u := &usages[o.id]
		if !u.own && !p.held[o.id] {
			// A pure instruction can work in place, which keeps fewer registers in the cache.
			if in.Form != nil && !released {
				released = true
				for _, src := range in.Src {
					if !slices.ContainsFunc(in.Dst, func(dst *Operand) bool { return dst.id == src.id }) {
						release(src, false)
					}
				}
			}
			p.held[o.id], u.slot = true, p.take(o.class)
		}
		o.Slot = u.slot
		if written {
			o.Dead = !u.read
		}
	})
	in.visit(release)
}

func (p *slotPool) take(c class) int32 {
	n := len(p.free[c])
	if n == 0 {
		return p.fn.addSlot(c, 0)
	}
	slot := p.free[c][n-1]
	p.free[c] = p.free[c][:n-1]
	return slot
}
