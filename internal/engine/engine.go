package engine

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// An Engine executes lowered code. It owns the register files, and must itself run the opcodes for which Implement
// returns nil. Scheduling, barriers, calls, the verdict on a bad access and all events stay with this package.
type Engine interface {
	// Compile prepares a kernel. It is called once for each, and must not call the kernel's methods.
	Compile(k *Kernel) Code
}

// Code is a kernel as an Engine has prepared it. It is safe for concurrent use.
type Code interface {
	// Fusion says whether neighbouring blocks can run as one Block.
	Fusion() Fusion

	// NewCore returns the state for one goroutine, whose Blocks have so many threads from blocks of the given shape.
	NewCore(shape Dim3, threads int) Core
}

// A Core runs one kernel's blocks on one goroutine, launch after launch.
type Core interface {
	// Begin is called as each launch starts. End is called as it ends, and reports whether the core is worth keeping.
	Begin(l *Launch)
	End() (keep bool)

	// NewRegisters returns a register file for activations of fn, with its constants in place.
	NewRegisters(fn *lower.Function) Registers

	// Prime runs the Invariant instructions of the running frame. It is called once for each launch and register file.
	Prime(b Control)

	// Run runs the active group for as long as b.Runnable.
	Run(b Control)

	// Step runs the instruction at b.PC alone, for observers of each one. Active has its guard applied,
	// unless the opcode has its OwnGuard.
	Step(b Control)

	// CheckAll does the work of Dispatch.CheckAll, for the active threads of the block being run.
	CheckAll(site *lower.Site) unsafe.Pointer
}

// Registers is the register file of one activation: a value in each slot for every thread of a block.
//
// A register's lanes are an array of uint32 or uint64 over whole warps, or for a predicate a lanes.Words, as its
// Class says. Where keep is false, the values of the threads that are not named may be lost.
type Registers interface {
	Get(o *lower.Operand, t int) uint64
	Set(o *lower.Operand, t int, value uint64)

	// GetWarp and SetWarp are Get and Set for the lanes of one warp that are in mask.
	GetWarp(o *lower.Operand, warp int, mask uint32, values *[lanes.Warp]uint64)
	SetWarp(o *lower.Operand, warp int, mask uint32, values *[lanes.Warp]uint64)

	// Uniform returns o's value if it is known to be the same in every thread.
	Uniform(o *lower.Operand) (uint64, bool)
	SetUniform(o *lower.Operand, value uint64, threads *lanes.Set, keep bool)

	// Lanes returns o's lanes for reading, and Edit for writing.
	Lanes(o *lower.Operand) unsafe.Pointer
	Edit(o *lower.Operand, keep bool) unsafe.Pointer

	// Copy sets o to src, which is of the same class in another file of the same Core.
	Copy(o *lower.Operand, from Registers, src *lower.Operand, threads *lanes.Set, keep bool)

	// LoadedFrom returns the address at which thread t last loaded 64-bit integers at a site, if that is known.
	// A report of a bad pointer uses it to say where the pointer was read.
	LoadedFrom(site *lower.Site, t int) (uint64, bool)
}

// A Device is an emulated card. Its modules share its clock.
type Device struct {
	Model  *arch.Model
	Engine Engine

	printing sync.Mutex
	clock    atomic.Uint64 // in nanoseconds: the latest that any finished launch has read
}

// advanceClock moves the clock on to now, unless another launch has taken it further.
func (d *Device) advanceClock(now uint64) {
	for was := d.clock.Load(); was < now && !d.clock.CompareAndSwap(was, now); {
		was = d.clock.Load()
	}
}
