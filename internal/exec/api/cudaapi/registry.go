package cudaapi

import (
	"maps"
	"path/filepath"
	"sync"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A registry holds what nvcc's start-up code has told the runtime: which host addresses stand for which kernels
// and variables. It notes only addresses, since a library may be unloaded before its registration arrives, and most
// of what is registered is never used.
type registry struct {
	mu      sync.Mutex
	fatbins map[uint64]*fatbinary
	symbols map[uint64]*registered
}

// A fatbinary is a registered library.
type fatbinary struct {
	*library
	managedNames map[api.Ptr[uint64]]uint64 // the address of each __managed__ variable's name
}

// A registered is a kernel or a variable.
type registered struct {
	owner    *fatbinary
	nameAt   uint64
	name     string
	variable bool
}

func registryOf(c *api.Call) *registry { return api.ProcessState[registry](c) }

func (r *registry) add(c *api.Call, handle, addr, name uint64) *fatbinary {
	owner := r.fatbins[handle]
	if owner != nil {
		r.symbols[addr] = &registered{owner: owner, nameAt: name, variable: c.Entry.Name != "__cudaRegisterFunction"}
	}
	return owner
}

func (r *registry) isVariable(addr uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.symbols[addr]
	return s != nil && s.variable
}

// registeredSymbol returns the library and the device's name for a host address, if it is registered.
func registeredSymbol(c *api.Call, addr uint64) (l *library, name string, ok bool) {
	r := registryOf(c)
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.symbols[addr]
	if s == nil {
		return nil, "", false
	}
	if s.name == "" {
		text, _ := c.ReadString(s.nameAt, api.MaxString) // which reports its own failure; no symbol has the empty name
		s.name = string(text)
	}
	return s.owner.library, s.name, true
}

// load reads the fatbin whose wrapper is at addr. The library's lock is held.
func (f *fatbinary) load(c *api.Call, addr uint64) (*ir.Module, error) {
	for pointer, nameAt := range f.managedNames {
		name, err := c.ReadString(nameAt, api.MaxString)
		if err != nil {
			return nil, err
		}
		f.managed[string(name)] = pointer
	}
	return readImage(c, filepath.Base(c.Program.ObjectAt(addr))+".ptx", addr)
}

func init() {
	locked := func(c *api.Call, change func(*registry)) error {
		r := registryOf(c)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.fatbins == nil {
			r.fatbins = map[uint64]*fatbinary{}
			r.symbols = map[uint64]*registered{}
		}
		change(r)
		return nil
	}
	// The library returns a deferred call's first argument, so a fatbin's handle is its wrapper's address.
	defineDeferred("__cudaRegisterFatBinary", func(c *api.Call, addr uint64) error {
		f := &fatbinary{managedNames: map[api.Ptr[uint64]]uint64{}}
		f.library = newLibrary(func(c *api.Call) (*ir.Module, error) { return f.load(c, addr) })
		program := c.Program
		c.Code.Add(addr, func() []arch.Code { return codeToRun(program, addr) })
		return locked(c, func(r *registry) { r.fatbins[addr] = f })
	})
	defineDeferred("__cudaRegisterFatBinaryEnd", func(*api.Call, uint64) error { return nil })
	defineDeferred("__cudaUnregisterFatBinary", func(c *api.Call, handle uint64) error {
		c.Code.Remove(handle)
		return locked(c, func(r *registry) {
			maps.DeleteFunc(r.symbols, func(_ uint64, s *registered) bool { return s.owner == r.fatbins[handle] })
			delete(r.fatbins, handle)
		})
	})
	defineDeferred("__cudaRegisterFunction __cudaRegisterVar", func(c *api.Call, handle, addr, _, name uint64) error {
		return locked(c, func(r *registry) { r.add(c, handle, addr, name) })
	})
	defineDeferred("__cudaRegisterManagedVar", func(c *api.Call, handle, addr, _, name uint64) error {
		return locked(c, func(r *registry) {
			if owner := r.add(c, handle, addr, name); owner != nil {
				owner.managedNames[api.Ptr[uint64](addr)] = name
			}
		})
	})
	// Host code calls this before it first touches a __managed__ variable.
	define("__cudaInitModule", func(c *api.Call, handle uint64) (uint64, error) {
		var f *fatbinary
		_ = locked(c, func(r *registry) { f = r.fatbins[handle] })
		if f == nil {
			return 0, errcode.InvalidHandle
		}
		if _, err := f.module(c); err != nil {
			return 0, err
		}
		return 1, nil
	})

	api.ResolveWith(resolveKernel)
	api.ResolveWith(resolveVariable)
	define("__cudaGetKernel cudaGetKernel", func(_ *api.Call, result api.Out[*kernel], k *kernel) error { return result.Set(k) })
	define("cudaGetFuncBySymbol cuKernelGetFunction", func(_ *api.Call, result api.Out[*cuda.Function], f *cuda.Function) error {
		return result.Set(f)
	})
	define("cudaGetSymbolAddress", func(_ *api.Call, addr api.Out[uint64], symbol *memory.Region) error { return addr.Set(symbol.Base) })
	define("cudaGetSymbolSize", func(_ *api.Call, size api.Out[uint64], symbol *memory.Region) error { return size.Set(symbol.Size) })
}

// resolveKernel takes a kernel's handle, or the address of the host function that stands for it.
func resolveKernel(c *api.Call, n uint64) (*kernel, error) {
	if l, name, ok := registeredSymbol(c, n); ok {
		if registryOf(c).isVariable(n) {
			return nil, c.Misuse(errcode.InvalidHandle, "%s is a variable, not a kernel", name)
		}
		return l.kernel(name), refuseLibtorch(c, n, name)
	}
	k, err := api.LookUp[kernel](c, n)
	if err != nil && runtimeMajor(c.Entry) != 0 && (n == 0 || c.Entry.Name == "cudaGetKernel" || c.Entry.Name == "cudaGetFuncBySymbol") {
		err = &errcode.Error{Code: errcode.InvalidDeviceFunction, Cause: err}
	}
	return k, err
}

// resolveVariable takes the host's address for a __device__, __constant__ or __managed__ variable.
func resolveVariable(c *api.Call, addr uint64) (*memory.Region, error) {
	l, name, ok := registeredSymbol(c, addr)
	if !ok {
		// The host's address for a managed variable is the variable itself.
		if info, ok := c.Host.Pointer(addr); ok && info.Region.Base == addr && info.Region.Name != "" && info.Region.Kind == alloctable.Managed {
			return info.Region, nil
		}
		return nil, c.Misuse(errcode.InvalidSymbol, "%#x is no __device__ or __constant__ variable; "+
			"pass the variable itself, not its address or its name in quotes", addr)
	}
	m, err := l.module(c)
	if err != nil {
		return nil, err
	}
	r, err := m.Variable(name)
	if err != nil {
		return nil, errcode.InvalidSymbol
	}
	return r, nil
}
