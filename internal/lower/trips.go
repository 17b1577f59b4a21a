package lower

import (
	"iter"
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// Threads that skip a __syncthreads in a loop may meet the others there on a later trip. So the trips round such a loop are counted.
//
// A compiler may merge a loop with an inner one that starts it, whose trips differ from thread to thread with no harm. So
// they are counted where every path, with the barrier or without, has joined again for the loop's test. Debug code has
// no merged loops, and may have its test first, so there any work that the paths share will do.

// A tripCounter is a register that counts the trips round a loop.
type tripCounter struct {
	register *Operand
	barriers []*Inst // and calls that may lead to one
}

// TripCounters yields the registers that threads must agree on if they meet at a barrier, or in a call.
func (f *Function) TripCounters(in *Inst) iter.Seq[*Operand] {
	return func(yield func(*Operand) bool) {
		for _, c := range f.tripCounters {
			if slices.Contains(c.barriers, in) && !yield(c.register) {
				return
			}
		}
	}
}

func isAlignedBarrier(in ir.Inst) bool {
	return in.Op == "bar" && !slices.Contains(in.Mods, "warp") || in.Op == "barrier" && slices.Contains(in.Mods, "aligned")
}

// maySyncThreads reports whether an instruction may be a __syncthreads, or call one.
func (d *Decoder) maySyncThreads(in *Inst) bool {
	if in.Op != OpBarrier {
		return in.Op == OpCall && d.program.calleesSync
	}
	barrier := in.Attr.(*Barrier)
	id, known := barrier.ID.Constant()
	return barrier.Aligned && barrier.Count == nil && (id == 0 || !known)
}

// countTrips adds the counters to basic blocks that are arranged, so that each loop is a range with one way back.
func (d *Decoder) countTrips(blocks []basicBlock) []basicBlock {
	if !slices.ContainsFunc(blocks, func(s basicBlock) bool { return d.maySyncThreads(s.last()) }) {
		return blocks
	}
	blocks = withEntry(blocks)
	next := successors(blocks)
	previous := flow.Reverse(next)
	prepend := func(block int, form *isa.Form, dst *Operand, src ...*Operand) {
		in := &Inst{Source: blocks[block].insts[0].Source, Op: OpCompute, Form: form, Dst: []*Operand{dst}, Src: src}
		blocks[block].insts = slices.Insert(slices.Clip(blocks[block].insts), 0, in)
	}
	for last, targets := range next {
		for _, header := range targets {
			if header > last {
				continue
			}
			join, barriers := d.skippableBarriers(blocks, next, previous, flow.Loop{First: header, Last: last})
			if len(barriers) == 0 {
				continue
			}
			counter := d.register(d.newRegister(ir.U32))
			d.fn.tripCounters = append(d.fn.tripCounters, tripCounter{counter, barriers})
			prepend(join, d.Form("add.u32"), counter, d.register(counter.ID), Constant(1, ir.U32))
			for _, entry := range previous[header] {
				if entry < header {
					prepend(entry, MoveForm(ir.U32), d.register(counter.ID), Constant(0, ir.U32))
				}
			}
		}
	}
	if d.fn.tripCounters == nil {
		return blocks
	}
	return split(join(blocks))
}

// skippableBarriers returns the basic block in which a loop's trips are counted, and the barriers before it.
// There are none if each of them is run once on every trip.
func (d *Decoder) skippableBarriers(blocks []basicBlock, next, previous [][]int, loop flow.Loop) (join int, barriers []*Inst) {
	outside := func(block int) bool { return block < loop.First || block > loop.Last }
	var counted int // of the barriers, those before join
	var skippable, countedSkippable bool
	detourEnd := loop.First // those before this are skipped by some path, or repeated by an inner loop
	for i := loop.First; i <= loop.Last; i++ {
		if i > loop.First && slices.ContainsFunc(previous[i], outside) { // it has another way in
			return 0, nil
		}
		for _, from := range previous[i] {
			if from >= i && i > loop.First {
				detourEnd = max(detourEnd, from+1)
			}
		}
		in, once := blocks[i].last(), i >= detourEnd
		if once && len(barriers) == 0 && slices.ContainsFunc(blocks[i].insts, polls) { // a trip may be only another try
			return 0, nil
		}
		tests := in.Guard != nil && (in.Op == OpExit || slices.ContainsFunc(next[i], outside))
		switch {
		case d.maySyncThreads(in):
			barriers = append(barriers, in)
			skippable = skippable || !once || in.Op == OpCall
		case once && (tests || d.program.debug && slices.ContainsFunc(blocks[i].insts, computes)):
			join, counted, countedSkippable = i, len(barriers), skippable
		}
		for _, to := range next[i] {
			if !outside(to) {
				detourEnd = max(detourEnd, to)
			}
		}
	}
	if !countedSkippable {
		return 0, nil
	}
	return join, barriers[:counted]
}

func polls(in *Inst) bool {
	return in.Op == OpLoad && in.Site.Mode.Order != Weak || in.Op == OpAtomic && in.Source.Op == "atom"
}

func computes(in *Inst) bool { return in.Form != nil && in.Mnemonic() != "mov" }
