package engine

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// An Observer observes one launch. Embed NopObserver for the methods that are not wanted.
type Observer interface {
	// Serial reports whether the launch must run on one goroutine.
	Serial() bool

	// AllowsHelpers is asked before more goroutines join a launch that is not serial, and then by each of those before it
	// claims more blocks. While it says no, the first goroutine alone goes on.
	AllowsHelpers() bool

	// AllowsFusing reports whether one Block may stand for several.
	AllowsFusing(f Fusion) bool

	// Start is called as each block starts, on the goroutine that will run it. It may call b.Observe.
	Start(b *Block)

	// AbsentLane is called when a shuffle has read a lane that did not take part, before the Collective event.
	// So a checker of undefined values need not observe a block until then.
	AbsentLane(b *Block)
}

// Events is a set of the kinds of event. One that nothing has asked for costs nothing.
type Events uint16

// The events, each named after the methods of BlockObserver that receive it.
const (
	AccessEvents Events = 1 << iota
	TransferEvents
	SyncEvents
	StepEvents  // Before and After
	GuardEvents // these need StepEvents too
	CollectiveEvents
	CopyEvents
	OpenEvents
	FreeEvents
	FoundEvents
	EndEvents
	ShadowEvents // Unset, and the four methods that end in Shadow
)

// A BlockObserver receives the events of a block that it has asked for with Block.Observe. Each event covers all the
// threads that take part at once, and its arguments are good only until it returns. Embed NopObserver for the
// methods that are not wanted.
type BlockObserver interface {
	// Access is called for each good access, just before it is made.
	Access(b *Block, a *Access)

	// Transfer says what becomes of the bytes that an access writes, if its Completion is not Direct. It needs
	// AccessEvents too. Each thread's bytes of to are copied from its bytes of from, or combined with them if
	// to is Atomic. from is nil for a fill, and for a value from registers.
	Transfer(b *Block, to, from *Access)

	// Sync is called for whatever orders memory between threads, other than accesses.
	Sync(b *Block, s *Sync)

	// Before and After are called for each instruction that some thread runs. Active has the guard applied, except
	// for a branch or an exit. After a call, a return or a wait, Active and Frame may have changed.
	Before(b *Block, in *lower.Inst)
	After(b *Block, in *lower.Inst)

	// Guard is called for each guard, before it is applied to Active.
	Guard(b *Block, in *lower.Inst)

	// Collective is called for each warp operation that has a member mask, once its results are written.
	Collective(m *WarpCollective)

	// Copy is called for each argument and result that passes between frames.
	Copy(b *Block, to, from Register, threads *lanes.Set)

	// Open says that a local object's lifetime has begun: stride bytes of backing for each of threads.
	Open(b *Block, backing *memory.Backing, stride uint64, threads *lanes.Set)

	// Free says that a thread is about to free memory from malloc. The access is to all of it.
	Free(b *Block, a *Access)

	// Found is called for each new finding, as its instruction is run.
	Found(b *Block, f *finding.Finding)

	// End says that the block's whole cluster has finished.
	End(b *Block)

	// Unset says that nothing has written these registers in the active threads. It needs Module.MarkUnset.
	Unset(b *Block, registers []*lower.Operand)

	// An instruction that MovesFragments asks which bytes are undefined in what it reads, and says which are
	// in what it writes. This needs AccessEvents too.
	//
	// undefined has a byte for each byte of the warp's register, or of the access, thread after thread.
	// A method that returns an origin gets it cleared, and marks what is undefined; if nothing is, it returns nil.
	// One that takes a buffer ignores undefined if the buffer's Origin is nil.
	RegisterShadow(b *Block, o *lower.Operand, warp int, undefined []byte) FragmentOrigin
	MemoryShadow(b *Block, a *Access, undefined []byte) FragmentOrigin
	SetRegisterShadow(b *Block, o *lower.Operand, warp int, undefined []byte, c *FragmentBuffer)
	SetMemoryShadow(b *Block, a *Access, undefined []byte, c *FragmentBuffer)
}

// A SyncKind is a kind of synchronisation.
type SyncKind uint8

// The kinds of synchronisation.
const (
	BarrierArrive  SyncKind = iota // Threads arrive at barrier ID
	BarrierRelease                 // barrier ID is complete, and Threads waited for it
	WarpBarrier                    // the Threads of each warp have met at bar.warp.sync, with the mask Members
	Fence                          // Threads run a fence of the given Mode
	ProxyFence                     // Threads run the current instruction, a fence.proxy
	GridWait                       // Threads run griddepcontrol.wait
	GridTrigger                    // Threads run griddepcontrol.launch_dependents
	Submit                         // Threads add to a stream of the device runtime's
	Exit                           // Threads exit, or are killed

	Commit        // Threads close a group of their accesses that have the given Completion
	WaitGroups    // their groups with that Completion are complete but for the last ID; if Mode.Kind is Read, only their reads are
	Track         // their accesses so far that complete InGroup also complete with the current phase of mbarrier ID
	MbarrierInit  // mbarrier ID starts afresh. An ID is the owner's rank << RankShift | the offset in its memory
	MbarrierJoin  // Threads arrive at the current phase of mbarrier ID, with the given Mode
	MbarrierPhase // the current phase of mbarrier ID is complete, by the doing of Threads
	MbarrierPass  // Threads see, with the given Mode, that the last phase of mbarrier ID is complete
	ClusterJoin   // Threads arrive at phase ID of the cluster's barrier, with the given Mode
	ClusterPass   // Threads have waited for phase ID of the cluster's barrier
)

// A Sync is one act of synchronisation.
type Sync struct {
	Kind       SyncKind
	Mode       lower.Mode
	ID         int
	Completion CompletionMechanism
	Threads    *lanes.Set

	// Counted says that a barrier waits for a number of threads, and not for all of the block that have yet to exit.
	Counted bool

	// Members is the mask of a WarpBarrier, which may name lanes that have exited. It is zero where the barrier is only
	// a matrix instruction, whose lanes act as one on a GPU but are promised no order.
	Members uint32

	Submission *Submission // of a Submit
}

// A Submission is a point in a stream that a kernel adds work to.
type Submission struct {
	After [2]*Submission // the stream's last, and that of an event which it waits for; either may be nil
	Order any            // what happens before it, as the race check keeps that
}

// subscriptions has a block's observers for each kind of event.
type subscriptions struct {
	onAccess, onTransfer, onSync, onStep, onGuard, onCollective []BlockObserver
	onCopy, onOpenLocal, onFree, onFinding, onEnd, onShadow     []BlockObserver

	observed bool // some list is not empty
}

// lists returns the lists in the order of the bits of Events.
func (s *subscriptions) lists() [12]*[]BlockObserver {
	return [...]*[]BlockObserver{
		&s.onAccess, &s.onTransfer, &s.onSync, &s.onStep, &s.onGuard, &s.onCollective,
		&s.onCopy, &s.onOpenLocal, &s.onFree, &s.onFinding, &s.onEnd, &s.onShadow,
	}
}

// Worker returns the number of the goroutine that runs the block. Those of a launch count from zero.
func (b *Block) Worker() int { return b.number }

// Observe sends o these events of the block, from now until it ends.
func (b *Block) Observe(o BlockObserver, events Events) {
	for i, list := range b.lists() {
		if events&(1<<i) != 0 {
			*list = append(*list, o)
		}
	}
	b.observed = true
	b.limit = 0 // so that the scheduler chooses again between Core.Run and runObserved
}

// Unobserve undoes Observe, from the next instruction on.
func (b *Block) Unobserve(o BlockObserver, events Events) {
	for i, list := range b.lists() {
		if events&(1<<i) != 0 { // the list may be in use
			*list = slices.DeleteFunc(slices.Clone(*list), func(other BlockObserver) bool { return other == o })
		}
	}
	b.limit = 0
}

func (b *Block) startObservers() {
	if b.observed {
		for _, list := range b.lists() {
			*list = (*list)[:0]
		}
		b.observed = false
	}
	for _, o := range b.Launch.Observers {
		o.Start(b)
	}
}

func (b *Block) announceSync(s Sync) {
	for _, o := range b.onSync {
		b.sync = s
		o.Sync(b, &b.sync)
	}
}

func (b Dispatch) announceUnset(in *lower.Inst) {
	for _, o := range b.onShadow {
		o.Unset(b.Block, in.Attr.(*lower.Unset).Registers)
	}
}

// runObserved is Core.Run with each instruction announced.
func (b *Block) runObserved() {
	for insts := b.group.frame.Func.Insts; b.pc < b.limit; {
		in := insts[b.pc]
		b.pc++
		if in.Guard != nil {
			for _, o := range b.onGuard {
				o.Guard(b, in)
			}
			if !in.Op.Has(lower.OwnGuard) && !b.control().Narrow(b.guard(in)) {
				continue
			}
		}
		onStep := b.onStep
		for _, o := range onStep {
			o.Before(b, in)
		}
		b.core.Step(b.control())
		for _, o := range onStep {
			o.After(b, in)
		}
		b.control().Widen()
	}
}
