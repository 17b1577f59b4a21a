package engine

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The attributes of an instruction that is defined under engine/ops implement one of these four interfaces.
// They are shared by every core and context, so they keep no state of their own; see Attached.
type (
	// An Op does an instruction's work for the active threads of a block.
	Op interface{ Run(b Dispatch) }

	// A CollectiveOp is for a Collective opcode. Combine is called once all the lanes in a member mask are there.
	CollectiveOp interface {
		Combine(b Dispatch, m *WarpCollective)
	}

	// An AlignedOp is for an Aligned opcode. RunWarp is called for each warp once all its lanes that have not
	// exited are at the instruction, and active.
	AlignedOp interface{ RunWarp(b Dispatch, warp int) }

	// A BuiltinOp is a function that the driver supplies. It is called for one thread at a time.
	BuiltinOp interface {
		Call(b Dispatch, t int, args []uint64) uint64
	}
)

// A WholeWarpOp is a CollectiveOp with a fast path for whole warps whose lanes all name each other.
type WholeWarpOp interface {
	// RunWhole does the work for all the active warps, or does nothing and returns false.
	RunWhole(b Dispatch) bool
}

// A TiledOp is a WholeWarpOp whose fast path also serves warps that are divided into tiles, if no value passes between those.
type TiledOp interface {
	// Tiles returns the member mask that each lane must then have, or nil.
	Tiles(b Dispatch) *[lanes.Warp]uint32
}

// An Awaiter is an Op that threads repeat until something happens.
type Awaiter interface {
	// Awaited says, for a report of a deadlock, what thread t is waiting for. It may return "".
	Awaited(b Dispatch, t int) string
}

type opFunc func(b Dispatch)

func (f opFunc) Run(b Dispatch) { f(b) }

// Implement returns the implementation of an instruction that every Engine shares. It returns nil for the opcodes
// that each runs in its own way: OpCompute, those that ReadsState, OpLoad, OpStore, OpBranch and OpExit.
func Implement(in *lower.Inst) Op {
	switch attr := in.Attr.(type) {
	case Op:
		return attr
	case CollectiveOp:
		whole, _ := attr.(WholeWarpOp)
		tiled, _ := attr.(TiledOp)
		return &collectiveOp{members: in.Members, whole: whole, tiled: tiled}
	case AlignedOp:
		return alignedOp{attr}
	case BuiltinOp:
		return opFunc(func(b Dispatch) { b.callBuiltin(in, attr) })
	case *lower.Call:
		return (*callOp)(attr)
	}
	switch in.Op {
	case lower.OpNop:
		return opFunc(func(Dispatch) {})
	case lower.OpBarrier:
		return (*barrierOp)(in.Attr.(*lower.Barrier))
	case lower.OpWarpgroupBarrier:
		return opFunc(Dispatch.syncWarpgroups)
	case lower.OpReturn:
		return opFunc(Dispatch.ret)
	}
	if run := simpleOps[in.Op]; run != nil {
		return opFunc(func(b Dispatch) { run(b, in) })
	}
	return nil
}

var simpleOps = map[lower.Opcode]func(Dispatch, *lower.Inst){
	lower.OpIsSpace:       Dispatch.isSpace,
	lower.OpActiveMask:    Dispatch.activeMask,
	lower.OpUnset:         Dispatch.announceUnset,
	lower.OpEscape:        Dispatch.watchEscapes,
	lower.OpAlloca:        Dispatch.alloca,
	lower.OpStackSave:     Dispatch.stackSave,
	lower.OpStackRestore:  Dispatch.stackRestore,
	lower.OpIndexedBranch: Dispatch.indexedBranch,
	lower.OpTrap:          Dispatch.trap,
	lower.OpSleep:         Dispatch.sleep,
	lower.OpProxyFence:    announces(ProxyFence),
	lower.OpGridWait:      announces(GridWait),
	lower.OpGridTrigger:   announces(GridTrigger),
}

// announces returns an instruction that changes nothing here, but that the race check must hear of.
func announces(kind SyncKind) func(Dispatch, *lower.Inst) {
	return func(b Dispatch, _ *lower.Inst) { b.announceSync(Sync{Kind: kind, Threads: b.Active}) }
}

func (b Dispatch) isSpace(in *lower.Inst) {
	want := in.Attr.(ir.Space)
	for t := range b.Active.All() {
		space := b.spaceOf(b.Get(in.Src[0], t))
		b.Set(in.Dst[0], t, bit(space == want || want == ir.Global && space == ir.Param))
	}
}

// spaceOf is Resolve that also tells constants from globals, and kernel parameters from locals.
func (b *Block) spaceOf(generic uint64) ir.Space {
	space, addr := lower.Resolve(generic)
	switch space {
	case ir.Local:
		if l := b.locals.At(addr); l != nil && l.Param > 0 {
			return ir.Param
		}
	case ir.Global:
		if r := b.context.Space.Find(addr); r != nil && isConstant(r) {
			return ir.Const
		}
	}
	return space
}

func (b Dispatch) activeMask(in *lower.Inst) {
	if b.Active.Dense() {
		b.SetUniform(in.Dst[0], AllLanes)
		return
	}
	for t := range b.Active.All() {
		b.Set(in.Dst[0], t, uint64(b.Active.Words[t/lanes.Warp]))
	}
}

func (b Dispatch) indexedBranch(in *lower.Inst) {
	i := b.Single(in.Src[0])
	if i >= uint64(len(in.Targets)) {
		b.failAll(InvalidPC, &finding.Finding{
			Kind: finding.OutOfBounds, Message: fmt.Sprintf("jump through entry %d of a table of %d", i, len(in.Targets)),
		})
		return
	}
	b.pc, b.limit = in.Targets[i], 0
	b.tick()
}

func (b Dispatch) trap(in *lower.Inst) {
	b.failAll(LaunchFailure, &finding.Finding{Kind: finding.Trap, Message: "the kernel executed " + in.Source.Op})
}

func (b Dispatch) sleep(in *lower.Inst) {
	const longest = 1000 // nanoseconds, so that a time limit does not expire because emulation is slow
	b.clock += min(b.Get(in.Src[0], b.Active.Lowest()), longest)
}

func (b Dispatch) callBuiltin(in *lower.Inst, op BuiltinOp) {
	values := make([]uint64, len(in.Src))
	for t := range b.Active.All() {
		for i, arg := range in.Src {
			values[i] = b.Get(arg, t)
		}
		result := op.Call(b, t, values)
		for _, dst := range in.Dst {
			b.Set(dst, t, result&dst.Type.Mask())
		}
	}
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
