package engine

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A scheduler is the state of a block's threads.
type scheduler struct {
	group     *group // that is running
	groups    []*group
	turn      uint64    // counts the times that a group has been chosen to run
	guarded   lanes.Set // what Active points to under a guard
	failed    lanes.Set // to be killed after this instruction
	hadKill   bool      // some thread has been killed
	diverged  bool      // a divergent barrier has been reported
	unsettled bool      // a waiting thread may now be able to go on
	barriers  *[BarrierIDs]barrier
}

// A group is threads that are at the same instruction of the same activation.
type group struct {
	lanes.Set
	frame *Frame
	pc    int
	state state
	fork  fork
}

// A fork is the state of the block just before a group branched ahead of the running one. If that one catches up
// and nothing else has happened, they merge and go on from this state, with no look at the other groups.
type fork struct {
	turn        uint64
	limit, held int
}

type state uint8

const (
	ready   state = iota
	resting       // it spins, and runs again once everything else has had a turn
	waiting       // at the barrier or warp operation at pc
)

func (g *group) inst() *lower.Inst { return g.frame.Func.Insts[g.pc] }

func (b *Block) addGroup(f *Frame, pc int) *group {
	n := len(b.groups)
	if n < cap(b.groups) && b.groups[:n+1][n] != nil {
		b.groups = b.groups[:n+1] // a dropped group waits there, empty
	} else {
		b.groups = append(b.groups, new(group))
	}
	g := b.groups[n]
	g.frame = f
	g.pc = pc
	g.state = ready
	g.fork.turn = 0
	return g
}

// before reports whether g is earlier in the program than other, counting a callee as part of its call.
func (g *group) before(other *group) bool {
	f, pc, otherFrame, otherPC := g.frame, g.pc, other.frame, other.pc
	for f != otherFrame {
		if f.depth >= otherFrame.depth {
			f, pc = f.Parent, f.call
		} else {
			otherFrame, otherPC = otherFrame.Parent, otherFrame.call
		}
	}
	return pc < otherPC || pc == otherPC && g.frame.depth < other.frame.depth
}

// joins reports whether other would become part of g on reaching the same instruction.
// Under a random schedule, warps stay apart.
func (b *Block) joins(g, other *group) bool {
	return other.state == ready && other.frame == g.frame && (b.random == nil || other.Lo == g.Lo)
}

// schedule chooses the group to run, and reports whether there is one.
func (b *Block) schedule() bool {
	g := b.group
	if g != nil && b.rejoin() {
		return true
	}
	b.turn++
	if g != nil {
		g.pc = b.pc
		if b.failed.Count > 0 {
			b.exit(&b.failed)
			b.failed = lanes.Set{}
		}
	}
	if b.run.halted.Load() {
		return false
	}
	// Registers that share slots hold their values only as long as no other group runs.
	if g != nil && g.Count > 0 && g.state == ready && !g.frame.Func.Starts[g.pc] {
		b.limit = g.pc + 1
		return true
	}
	if b.yielding {
		b.group = nil
		b.yielding = false
		b.yielded = true
		return false
	}
	if b.unsettled {
		b.settle()
	}
	b.group = b.earliest()
	if b.group == nil && b.passWholeBlocks() {
		b.group = b.earliest()
	}
	if b.group == nil {
		return false
	}
	b.activate(b.group)
	return true
}

// rejoin merges the last group into the running one if it is that simple, and reports whether it was.
func (b *Block) rejoin() bool {
	n := len(b.groups) - 1
	last := b.groups[n]
	if last.fork.turn != b.turn || last.pc != b.pc || b.limit != b.pc || len(b.held) != last.fork.held+1 ||
		b.unsettled || b.failed.Count > 0 || b.random != nil || b.group.Count == 0 {
		return false
	}
	b.group.Union(&last.Set)
	last.Set = lanes.Set{}
	b.groups = b.groups[:n]
	b.held = b.held[:last.fork.held]
	b.limit = last.fork.limit
	return true
}

// earliest returns the ready group that should run next, and drops the empty ones.
func (b *Block) earliest() (best *group) {
	warp := -1
	if b.shuffling() {
		warp = b.randomWarp()
	}
	kept := 0
	for i, g := range b.groups {
		if g.Count == 0 {
			continue
		}
		if i != kept {
			b.groups[kept], b.groups[i] = g, b.groups[kept]
		}
		kept++
		if g.state == ready && (warp < 0 || g.Lo == warp) && (best == nil || g.before(best)) {
			best = g
		}
	}
	b.groups = b.groups[:kept]
	return best
}

// shuffling reports whether warps take turns at random. A livelock detector needs them to repeat themselves.
func (b *Block) shuffling() bool { return b.random != nil && b.livelock == nil }

func (b *Block) randomWarp() int {
	warp, seen := -1, 0
	for _, g := range b.groups {
		if g.state == ready && g.Count > 0 {
			seen++
			if b.random.IntN(seen) == 0 {
				warp = g.Lo
			}
		}
	}
	return warp
}

// activate merges into g the groups that are where it is, and runs it as far as the next one.
func (b *Block) activate(g *group) {
	f := g.frame
	b.pc = g.pc
	b.limit = len(f.Func.Insts)
	b.regs = f.regs
	b.held = b.held[:0]
	if f.primed != b.run.grid {
		f.primed = b.run.grid
		b.Active = &b.everyone
		b.core.Prime(b.control())
	}
	b.Active = &g.Set
	for _, other := range b.groups {
		switch {
		case other == g || other.frame != f:
		case other.pc == g.pc && b.joins(g, other):
			g.Union(&other.Set)
			other.Set = lanes.Set{}
		default:
			b.noteIdle(other)
		}
	}
	for _, child := range f.children {
		b.held = append(b.held, f.Func.Live[child.call+1])
	}
	if b.shuffling() { // yield after a few basic blocks
		for stop, n := g.pc+1, b.random.IntN(4); stop < b.limit; stop++ {
			if f.Func.Starts[stop] {
				n--
				if n < 0 {
					b.limit = stop
				}
			}
		}
	}
}

// noteIdle keeps the registers of a group in the running frame that is not running, and stops where they would merge.
func (b *Block) noteIdle(other *group) {
	b.held = append(b.held, other.frame.Func.Live[other.pc])
	if other.state == ready && other.pc >= b.pc && other.pc < b.limit && b.joins(b.group, other) {
		b.limit = other.pc
	}
}

// detach sends the running group's threads whose bit in words, xor flip, is set to pc, as a group of their own.
func (b *Block) detach(words *lanes.Words, flip uint32, pc int) *group {
	g := b.addGroup(b.group.frame, pc)
	b.group.Split(&g.Set, words, flip)
	return g
}

// hold leaves some of the active threads at the current instruction.
func (b *Block) hold(threads *lanes.Set, s state) {
	b.held = append(b.held, b.group.frame.Func.Live[b.pc-1])
	b.detach(&threads.Words, 0, b.pc-1).state = s
	b.unsettled, b.limit = b.unsettled || s == waiting, 0
}

// release lets waiting threads go on, from step instructions after the one that they wait at.
func (b *Block) release(threads *lanes.Set, step int) {
	for _, g := range b.groups {
		some, all := g.Test(&threads.Words, 0)
		switch {
		case !some:
		case all:
			g.pc, g.state = g.pc+step, ready
		default:
			g.Split(&b.addGroup(g.frame, g.pc+step).Set, &threads.Words, 0)
		}
	}
}

// settle completes the barriers and warp operations that all their threads have now reached or exited.
func (b *Block) settle() {
	b.unsettled = false
	if slices.ContainsFunc(b.groups, func(g *group) bool { return g.state == waiting }) {
		b.settleWarps()
		b.settleBarriers()
	}
}

// exit ends some of the running group's threads.
func (b *Block) exit(threads *lanes.Set) {
	if len(b.onSync) > 0 {
		b.announceSync(Sync{Kind: Exit, Threads: threads})
	}
	b.Live.Drop(threads)
	for f := b.group.frame; f != nil; {
		f = b.leaveFrame(f, threads)
	}
	b.group.Drop(threads)
	b.unsettled = len(b.groups) > 1
	b.moved = true
}

// divert is detach for threads that go to a later instruction, where others may be already.
func (b *Block) divert(words *lanes.Words, flip uint32, pc int) {
	g := b.detach(words, flip, pc)
	last := len(b.groups) - 1
	for _, other := range b.groups[:last] {
		if other.pc == pc && other != b.group && other.Count > 0 && b.joins(g, other) {
			other.Union(&g.Set)
			g.Set, b.groups = lanes.Set{}, b.groups[:last]
			return
		}
	}
	g.fork = fork{b.turn, b.limit, len(b.held)}
	b.noteIdle(g)
}
