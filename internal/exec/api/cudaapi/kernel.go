package cudaapi

import (
	"sync"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/funcattr"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// A kernel is a function of a library, in no particular context.
type kernel struct {
	library *library
	name    string

	mu         sync.Mutex
	attributes map[*cuda.Device]map[funcattr.ID]int    // that have been set for all of a device's contexts
	functions  map[*cuda.Function]map[funcattr.ID]bool // with the attributes that have been set for each alone, which win
}

// libraryOf is the key, among a process's settings, of the library that a module was loaded from.
type libraryOf struct{ *cuda.Module }

// kernelOf returns the kernel that a function was loaded from, or nil if it is a plain module's.
func kernelOf(c *api.Call, f *cuda.Function) *kernel {
	if l, ok := c.Settings.Load(libraryOf{f.Module}); ok {
		return l.(*library).kernel(f.Func.Name)
	}
	return nil
}

// functionIn returns the kernel as loaded in a context.
func (k *kernel) functionIn(c *api.Call, context *cuda.Context) (*cuda.Function, error) {
	m, err := k.library.moduleIn(c, context)
	if err != nil {
		return nil, err
	}
	f, err := m.Function(k.name)
	if err != nil {
		return nil, cannotRun(c, err) // the program has the kernel, so even its absence from the PTX is a gap of ptxemu's
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.adopt(f)
	return f, nil
}

// adopt gives a function the kernel's attributes, the first time that it is met. The kernel's lock is held.
func (k *kernel) adopt(f *cuda.Function) {
	if k.functions[f] != nil {
		return
	}
	if k.functions == nil {
		k.functions = map[*cuda.Function]map[funcattr.ID]bool{}
		k.attributes = map[*cuda.Device]map[funcattr.ID]int{}
	}
	k.functions[f] = map[funcattr.ID]bool{}
	for id, value := range k.attributes[f.Module.Context().Device] {
		_ = f.SetAttribute(id, value) // it has been checked
	}
}

// functionOn returns the kernel as loaded in the current context if that is of the device, and else in its primary one.
func (k *kernel) functionOn(c *api.Call, d api.Device) (*cuda.Function, error) {
	context := c.Current()
	if context == nil || context.Device != d.Device {
		context = c.Host.Primary(d.Device)
	}
	return k.functionIn(c, context)
}

// attributesOn returns a copy of the kernel's attributes on a device.
func (k *kernel) attributesOn(c *api.Call, d api.Device) (*funcattr.Attributes, error) {
	f, err := k.functionOn(c, d)
	if err != nil {
		return nil, err
	}
	all := funcattr.New(f.Kernel)
	k.mu.Lock()
	defer k.mu.Unlock()
	for id, value := range k.attributes[d.Device] {
		_ = all.SetAttribute(id, value) // it has been checked
	}
	return all, nil
}

func setKernelAttribute(c *api.Call, k *kernel, attribute, value int32, d api.Device) error {
	id := funcattr.ID(attribute)
	all, err := k.attributesOn(c, d)
	if err == nil {
		err = all.SetAttribute(id, int(value))
	}
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.attributes[d.Device] == nil {
		k.attributes[d.Device] = map[funcattr.ID]int{}
	}
	k.attributes[d.Device][id] = int(value)
	for f, own := range k.functions {
		if f.Module.Context().Device == d.Device && !own[id] {
			_ = f.SetAttribute(id, int(value)) // it has been checked
		}
	}
	return nil
}

func setFunctionAttribute(c *api.Call, f *cuda.Function, id funcattr.ID, value int) error {
	k := kernelOf(c, f)
	if k == nil {
		return f.SetAttribute(id, value)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.adopt(f)
	err := f.SetAttribute(id, value)
	if err == nil {
		k.functions[f][id] = true
	}
	return err
}

// A loadedFunction is a parameter for a function, for which the driver does not take a kernel.
type loadedFunction struct{ *cuda.Function }

func (p *loadedFunction) Decode(c *api.Call, n uint64) (err error) {
	if object, _ := c.ObjectOf(n); runtimeMajor(c.Entry) == 0 {
		if _, isKernel := object.(*kernel); isKernel {
			return c.Misuse(errcode.InvalidHandle, "a CUkernel is given for a CUfunction; call cuKernelGetFunction first")
		}
	}
	p.Function, err = functionIn(c, n, nil)
	return err
}

// functionIn takes a function's handle, or anything that names a kernel. That is loaded in a context, or in the call's if it is nil.
func functionIn(c *api.Call, n uint64, context *cuda.Context) (*cuda.Function, error) {
	object, _ := c.ObjectOf(n)
	if f, ok := object.(*cuda.Function); ok {
		return f, nil
	}
	k, err := resolveKernel(c, n)
	if err == nil && context == nil {
		context, err = c.Context()
	}
	if err != nil {
		return nil, err
	}
	return k.functionIn(c, context)
}

func init() {
	api.ResolveWith(func(c *api.Call, n uint64) (*cuda.Function, error) { return functionIn(c, n, nil) })
	define("cuKernelGetAttribute", func(c *api.Call, value api.Out[int32], attribute int32, k *kernel, d api.Device) error {
		all, err := k.attributesOn(c, d)
		if err != nil {
			return err
		}
		return value.From(toCInt(all.Attribute(funcattr.ID(attribute))))
	})
	define("cudaKernelSetAttributeForDevice", setKernelAttribute)
	define("cuKernelSetAttribute", func(c *api.Call, attribute, value int32, k *kernel, d api.Device) error {
		return setKernelAttribute(c, k, attribute, value, d)
	})
}
