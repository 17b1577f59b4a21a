// Package interp is the interpreter: the engine.Engine that runs a lowered program as it stands.
//
// One dispatch serves all the active threads of a block. A register is an array over those threads or, where it can
// be, a base plus a lanes.Pattern. Each instruction has a general operation, which is all that observers and the
// Plain path see, and the commonest have specialised ones too. Package vec has the vector kernels.
// Where a core keeps running the same instructions, it has package jit compile them.
package interp

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/engine/jit"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// Engine is the interpreter.
type Engine struct{}

// NewDevice returns a card of the given model whose kernels are interpreted.
func NewDevice(model *arch.Model) *engine.Device {
	return &engine.Device{Model: model, Engine: Engine{}}
}

// Compile implements engine.Engine.
func (Engine) Compile(k *engine.Kernel) engine.Code {
	c := &code{kernel: k, functions: map[*lower.Function]*function{}}
	c.fusion = fusion(c.function(k.Entry), len(k.Shared.Address) > 0)
	return c
}

// code is a kernel's functions, each compiled when it is first called.
type code struct {
	kernel *engine.Kernel
	fusion engine.Fusion

	mu        sync.Mutex
	functions map[*lower.Function]*function
}

func (c *code) function(fn *lower.Function) *function {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.functions[fn] == nil {
		c.functions[fn] = compile(fn)
	}
	return c.functions[fn]
}

func (c *code) Fusion() engine.Fusion { return c.fusion }

func (c *code) NewCore(shape engine.Dim3, threads int) engine.Core {
	w := &core{
		code: c, shape: shape, threads: threads, warps: lanes.First(threads).Hi,
		functions: map[*lower.Function]*functionState{},
		patterns:  map[any]lanes.Value{}, tabulated: map[uint64]*lanes.Pattern{}, sums: map[[2]*lanes.Pattern]*lanes.Pattern{},
	}
	w.offsets = unsafe.Slice((*uint32)(w.allocateLanes(w.warps*lanes.Warp*4)), w.warps*lanes.Warp)
	w.blockIndex = w.pattern("block", func(t int) uint64 { return uint64(t / shape.Count()) }).Pat
	for class := range lower.Classes {
		w.spare[class].class = class
	}
	return w
}

// A core is the interpreter's state on one goroutine. It keeps what it has learnt of the kernel's patterns from
// one launch to the next.
type core struct {
	engine.Control // of the block being run

	// These are of the running frame.
	file   *registerFile
	regs   unsafe.Pointer
	memos  []memo
	caches []inlineCache

	compiler

	routines *vec.Routines
	native   bool // the launch may use assembly
	plain    bool
	rowwise  bool // the last warp is whole, so rows can be moved

	code       *code
	shape      engine.Dim3
	threads    int
	warps      int
	blockIndex *lanes.Pattern // which of the fused blocks each thread is in
	functions  map[*lower.Function]*functionState
	arena      []uint64

	patterns     map[any]lanes.Value
	tabulated    map[uint64]*lanes.Pattern // by hash
	sums         map[[2]*lanes.Pattern]*lanes.Pattern
	patternBytes int

	// Scratch space for one instruction.
	list    lanes.List
	offsets []uint32
	values  []uint64
	scratch []unsafe.Pointer
	fields  [4]unsafe.Pointer
	spare   [lower.Classes]reg
	buffer  engine.Payload

	byObject [2]lanes.Set
}

// functionState is what a core keeps for one function from one activation to the next.
type functionState struct {
	*function
	fresh  []reg // a new register file
	memos  []memo
	caches []inlineCache

	// Once the function has run for long enough, the core takes a copy of its steps, and puts entries in that.
	current []step
	age     int           // steps run until then
	caution []jit.Caution // by instruction
	sampled map[int]*sampledBranch
	locals  []localCache
}

func (b *core) Begin(l *engine.Launch) {
	b.native = l.Path.Native()
	b.plain = l.Path == engine.Plain
	b.routines = vec.Portable
	if b.native {
		b.routines = vec.Native
	}
	b.beginCompiling(l)
	b.rowwise = b.threads%lanes.Warp == 0
}

func (b *core) End() bool { return b.patternBytes <= patternBudget }

func (b *core) NewRegisters(fn *lower.Function) engine.Registers {
	state := b.functions[fn]
	if state == nil {
		compiled := b.code.function(fn)
		state = &functionState{function: compiled, current: compiled.steps, memos: make([]memo, compiled.memos), caches: make([]inlineCache, fn.Sites)}
		addresses := b.code.kernel.Addresses(fn)
		for _, slot := range compiled.slots {
			state.fresh = append(state.fresh, reg{Value: lanes.Uniform(slot.Relocate(addresses)), class: slot.Class})
		}
		b.functions[fn] = state
	}
	return &registerFile{functionState: state, core: b, regs: slices.Clone(state.fresh)}
}

// enter turns the core to a block's running frame.
func (b *core) enter(block engine.Control) {
	if b.Control != block {
		b.Control = block
	}
	if f := block.Registers().(*registerFile); f != b.file {
		b.file = f
		b.regs = unsafe.Pointer(unsafe.SliceData(f.regs))
		b.memos, b.caches = f.memos, f.caches
	}
}

func (b *core) Prime(block engine.Control) {
	b.enter(block)
	for _, op := range b.file.invariants {
		op.run(b)
	}
}

func (b *core) Run(block engine.Control) {
	b.enter(block)
	f := b.file.functionState
	for ; f.caution == nil && block.Runnable(); f.age++ {
		if f.age >= b.policy.warm {
			b.addEntries(f)
			break
		}
		s := &f.steps[block.Next()]
		block.SetNext(s.next)
		s.op.run(b)
	}
	for steps := f.current; block.Runnable(); {
		s := &steps[block.Next()]
		block.SetNext(s.next)
		s.op.run(b)
	}
}

func (b *core) Step(block engine.Control) {
	b.enter(block)
	pc := block.PC()
	in := b.file.Insts[pc]
	if !in.Invariant || b.plain {
		b.file.ops[pc].run(b)
	}
	if b.plain { // keep patterns out of registers
		for _, dst := range in.Dst {
			b.flatten(b.reg(dst))
		}
	}
}

func (b *core) CheckAll(site *lower.Site) unsafe.Pointer { return (*memoryOp)(site).checkAll(b) }
