package engine

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/engine/globals"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/contract"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Module is a PTX module loaded into a context. It is safe for concurrent use.
// Its variables get memory, and its kernels are lowered, when first needed.
type Module struct {
	IR *ir.Module

	// KeepRegisters gives every register a slot of its own, so that a debugger can show it after its
	// last use. Set it before the first call of Kernel.
	KeepRegisters bool

	// MarkUnset has observers told of registers that nothing has written. Set it before the first call of Kernel.
	MarkUnset bool

	context *memory.Context
	device  *Device
	grids   atomic.Uint64 // launches so far
	tagged  atomic.Bool   // a kernel has tagged a pointer to a local, so a wild one that looks tagged probably is

	mu      sync.Mutex
	kernels map[string]*Kernel
	globals *globals.Table
}

// Load returns m as a module of ctx, on a device. managed, if not nil, maps __managed__ variables in place of Space.Map.
func Load(m *ir.Module, device *Device, ctx *memory.Context, managed func(*memory.Region) error) (*Module, error) {
	if m.AddressSize != 64 {
		return nil, ir.Errorf(ir.Pos{File: m.Name, Line: 1, Column: 1},
			"32-bit addressing is not supported, here or by a GPU's driver: the module needs .address_size 64")
	}
	return &Module{IR: m, device: device, context: ctx, kernels: map[string]*Kernel{}, globals: globals.New(ctx, managed)}, nil
}

// Unload frees the module's variables.
func (m *Module) Unload() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.globals.Free()
}

// Model returns the card that the module is loaded for.
func (m *Module) Model() *arch.Model { return m.device.Model }

// Context returns the context that the module is loaded into.
func (m *Module) Context() *memory.Context { return m.context }

// Placed returns the variables that have been given memory so far.
func (m *Module) Placed() map[*ir.Var]*memory.Region {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.globals.Placed()
}

// Variable returns the region of the global or constant variable called name, or nil if there is none.
func (m *Module) Variable(name string) *memory.Region {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range m.IR.Vars {
		if v.Name == name && (v.Space == ir.Global || v.Space == ir.Const) {
			r, _ := m.globals.Variable(v) // one that cannot be given memory is as good as absent
			return r
		}
	}
	return nil
}

// Kernel returns the kernel called name, lowered.
func (m *Module) Kernel(name string) (*Kernel, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if k := m.kernels[name]; k != nil {
		return k, nil
	}
	f := m.IR.Func(name)
	if f == nil || !f.Kernel || f.Body == nil {
		return nil, m.noKernel(name)
	}
	p, err := lower.Kernel(m.IR, f, lower.Options{
		Model: m.device.Model, Dialect: arch.DialectOf(m.IR.Version, m.IR.Target),
		KeepRegisters: m.KeepRegisters, MarkUnset: m.MarkUnset, Pass: contract.Pass{},
	})
	if err != nil {
		return nil, err
	}
	k, err := m.bind(p)
	if err != nil {
		return nil, err
	}
	m.kernels[name] = k
	return k, nil
}

func (m *Module) noKernel(name string) error {
	var names []string
	for _, f := range m.IR.Funcs {
		if f.Kernel && f.Body != nil {
			names = append(names, f.Name)
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("%s has no kernels", m.IR.Name)
	}
	return fmt.Errorf("%s has no kernel %s; it has %s", m.IR.Name, name, strings.Join(names, ", "))
}

// Addressed returns the functions that have been given code addresses so far, by address.
func (m *Module) Addressed() map[uint64]*ir.Func {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.globals.Addressed()
}
