package cuda

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/funcattr"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Module is PTX loaded into a context, with variables of its own.
type Module struct {
	IR *ir.Module

	ctx       *Context
	loaded    *engine.Module
	managed   atomic.Int64 // how many of its __managed__ variables have been given memory
	functions map[*engine.Kernel]*Function
	unloaded  bool

	errorTexts map[string]*memory.Region // that its kernels have asked for
}

// Load loads a module. Its kernels are not looked at until they are asked for.
func (c *Context) Load(source *ir.Module) (*Module, error) {
	if err := c.Err(); err != nil {
		defer c.lock()()
		c.skip((*Module)(nil))
		return nil, err
	}
	card, err := c.process.cards.For(source)
	if err != nil {
		return nil, err
	}
	m := &Module{IR: source, ctx: c, functions: map[*engine.Kernel]*Function{}, errorTexts: map[string]*memory.Region{}}
	m.loaded, err = engine.Load(source, c.Device.As(card), c.mem, func(r *memory.Region) error {
		m.managed.Add(1)
		c.process.allocs.HostVisible.Add(1)
		r.Kind = alloctable.Managed
		return c.process.allocs.MapShared(r)
	})
	if err != nil {
		return nil, err
	}
	m.loaded.KeepRegisters = c.sys.options.KeepRegisters
	m.loaded.MarkUnset = c.sys.options.Checks.Has(check.Init)
	defer c.lock()()
	c.modules[m] = struct{}{}
	return m, nil
}

// Context returns the module's context.
func (m *Module) Context() *Context { return m.ctx }

// Unload waits for the context's work and frees the module's variables.
func (m *Module) Unload() error {
	defer m.ctx.lock()()
	m.ctx.drain()
	if m.unloaded {
		return errcode.Errorf(errcode.InvalidHandle, "the module was unloaded already")
	}
	m.unload()
	return m.ctx.sticky
}

func (m *Module) unload() {
	m.unloaded = true
	m.loaded.Unload()
	for _, r := range m.errorTexts {
		m.ctx.sys.Space.Free(r, nil)
	}
	m.ctx.process.allocs.HostVisible.Add(-m.managed.Load())
	delete(m.ctx.modules, m)
}

// Unloaded reports whether the module has been unloaded, by itself or by a reset of its context.
func (m *Module) Unloaded() bool {
	defer m.ctx.lock()()
	return m.unloaded
}

// Variable returns a __device__, __constant__ or __managed__ variable.
func (m *Module) Variable(name string) (*memory.Region, error) {
	r := m.loaded.Variable(name)
	if r == nil {
		return nil, errcode.Errorf(errcode.NotFound, "%s has no variable %s", m.IR.Name, name)
	}
	return r, nil
}

// A Function is a kernel of a loaded module.
type Function struct {
	*engine.Kernel
	*funcattr.Attributes
	Module *Module

	started bool // it has been launched, or instantiated in a graph
}

// Function returns a kernel, ready to launch. The error for one that cannot be emulated is an *ir.Unsupported.
func (m *Module) Function(name string) (*Function, error) {
	k, err := m.loaded.Kernel(name)
	if err != nil {
		if CodeOf(err) == errcode.Unknown {
			err = errcode.NotFound.Because(err)
		}
		return nil, err
	}
	defer m.ctx.lock()()
	if m.functions[k] == nil {
		m.functions[k] = &Function{Kernel: k, Module: m, Attributes: funcattr.New(k)}
		m.functions[k].ContextCache = &m.ctx.CacheConfig
	}
	return m.functions[k], nil
}

// Functions returns the kernels that have been asked for, in no particular order.
func (m *Module) Functions() []*Function {
	defer m.ctx.lock()()
	return slices.Collect(maps.Values(m.functions))
}

func (f *Function) title() string { return demangle.Name(f.Func.Name) }

// Validate unloads the module and returns the reason, if a driver would have refused it for a mistake in any function.
func (m *Module) Validate() error {
	err := lower.Validate(m.IR, m.loaded.Model())
	if err != nil {
		defer m.ctx.lock()()
		m.unload()
	}
	return err
}
