// Package engine runs launches.
package engine

import (
	"context"

	"github.com/ptxemu/ptxemu/internal/ir"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Module is a PTX module loaded into a context.
type Module struct{ IR *ir.Module }

// A Param is where one parameter lies in a launch's parameter block.
type Param struct{ Offset, Size int }

// A Kernel is an entry point, lowered.
type Kernel struct {
	Func                                           *ir.Func
	Params                                         []Param
	ParamBytes, SharedBytes, LocalBytes, Registers int
}

// A Heap serves malloc in kernels.
type Heap struct{}

// An Observer watches a launch.
type Observer interface{}

var errNoEngine = &ir.Unsupported{What: "running kernels"}

// NewHeap returns a heap of limit bytes.
func NewHeap(*memory.Context, uint64) *Heap { return &Heap{} }

// Load maps and initialises the module's variables.
func Load(m *ir.Module, _ *memory.Context, _ func(*memory.Region) error) (*Module, error) {
	return &Module{m}, nil
}

// Variable returns a module variable's region, or nil.
func (m *Module) Variable(string) *memory.Region { return nil }

// Kernel lowers a kernel.
func (m *Module) Kernel(string) (*Kernel, error) { return nil, errNoEngine }

// Unload frees the module's variables.
func (m *Module) Unload() {}

// ResidentBlocks returns how many blocks one multiprocessor holds.
func (k *Kernel) ResidentBlocks(threads, shared int) int { return 1 }

// Validate says why a GPU would refuse the launch.
func (l *Launch) Validate() error { return nil }

// Run runs the launch.
func (l *Launch) Run(context.Context) (Result, error) { return Result{}, errNoEngine }

func (e *Interrupted) Error() string { return e.Cause.Error() }
