package engine

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/localmem"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Block is one block of a launch while it runs, or several that are fused. Threads are numbered within it,
// x varying fastest. All the blocks of a cluster run on one goroutine. Its exported fields are for reading only.
type Block struct {
	*worker

	// Active is the threads that run the current instruction.
	Active *lanes.Set
	// Live is the threads that have neither exited nor been killed.
	Live lanes.Set

	cursor

	ID      Dim3
	Index   int      // of ID in the grid
	Cluster []*Block // by rank, this one among them
	Rank    int
	Shared  *memory.Backing
	blocks  int // of the grid that it stands for: one, unless they are fused

	scheduler
	spinState
	blockMemory
	subscriptions

	attached map[any]any
}

// A cursor is where the running group is. It goes on while pc is below limit.
type cursor struct {
	pc, limit int // pc is already past the instruction being run
	regs      Registers
	held      []flow.Bits // the slots that the frame's other threads still need
	keepAll   bool        // every write must leave the inactive threads alone
}

// blockMemory is what a block knows of its own memory, besides the bytes of Shared.
type blockMemory struct {
	cacheEpoch   uint64 // see Control.CacheEpoch
	usedReserved bool   // the reserved shared memory has been accessed
	tagsEscapes  bool   // an escapeTagger observes it
	locals       localmem.Windows
}

// start makes b the block at (x, y, z), with every thread at the kernel's entry.
func (b *Block) start(x, y, z int) {
	l := b.Launch
	b.ID = Dim3{x, y, z}
	b.Index = x + l.Grid[0]*(y+l.Grid[1]*z)
	b.Live = b.everyone
	b.blocks = min(b.run.fused, l.Grid[0]-x)
	if b.blocks < b.run.fused {
		b.Live = lanes.First(b.blocks * b.shape.Count())
	}
	b.hadKill, b.diverged = false, false
	b.stale = 0
	b.pace = 0
	b.ticks = ticksPerPause
	b.slices = pausesPerSlice
	b.locals.Reset()
	b.tagsEscapes = false
	b.keepAll = b.plain
	if b.cacheEpoch < b.firstEpoch {
		b.invalidateCaches()
	}
	if b.attached != nil {
		clear(b.attached)
	}
	b.startShared()
	b.startObservers()

	root := b.newFrame(l.Kernel.Entry, nil, 0)
	b.enter(root, &b.Live)
	if b.random == nil {
		b.addGroup(root, 0).Set = b.Live
	} else {
		for w := range b.warps {
			b.addGroup(root, 0).AddWord(w, b.everyone.Words[w])
		}
	}
}

// advance runs the block until every thread has exited, waits or rests, or it yields.
func (b *Block) advance() {
	for _, g := range b.groups {
		if g.state == resting {
			g.state = ready
		}
	}
	for b.schedule() {
		if len(b.onStep) > 0 || b.plain {
			b.runObserved()
		} else {
			b.core.Run(b.control())
		}
	}
}

// Inst returns the instruction being run.
func (b *Block) Inst() *lower.Inst { return b.group.frame.Func.Insts[b.pc-1] }

// PC returns the index of the instruction being run.
func (b *Block) PC() int { return b.pc - 1 }

// Frame returns the activation that the active threads are in.
func (b *Block) Frame() *Frame { return b.group.frame }

// Abort ends the launch with err.
func (b *Block) Abort(err error) {
	b.run.halt(err)
	b.limit = 0
}

// Get returns o's value in thread t.
func (b *Block) Get(o *lower.Operand, t int) uint64 { return b.regs.Get(o, t) }

// Uniform returns o's value if it is known to be the same in every thread.
func (b *Block) Uniform(o *lower.Operand) (uint64, bool) { return b.regs.Uniform(o) }

// Lanes32 returns the lanes, for reading only, of an operand of up to 32 bits that is no predicate.
func (b *Block) Lanes32(o *lower.Operand) []uint32 { return b.words(o, b.regs.Lanes(o)) }

func (b *Block) words(o *lower.Operand, data unsafe.Pointer) []uint32 {
	if o.Class != lower.WordClass {
		panic("engine: a ." + o.Type.String() + " operand has no 32-bit lanes")
	}
	return unsafe.Slice((*uint32)(data), b.warps*lanes.Warp)
}

// Addr returns a's value in thread t.
func (b *Block) Addr(a *lower.Address, t int) uint64 { return (b.Get(a.Base, t) + a.Offset) & a.Mask }

// guard returns the threads in which in's guard holds, in the form that Control.Narrow takes.
func (b *Block) guard(in *lower.Inst) (words *lanes.Words, flip uint32) {
	return (*lanes.Words)(b.regs.Lanes(in.Guard)), -uint32(bit(in.Negated))
}
