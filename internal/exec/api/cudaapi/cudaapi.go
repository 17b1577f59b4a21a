// Package cudaapi implements the entry points of CUDA's runtime and driver. It translates; what the calls mean is in
// package cuda. runtime.txt and driver.txt list every function, and those with no handler are refused by name.
package cudaapi

import (
	"cmp"
	_ "embed" // for the lists of functions and the C sources

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/shim"
)

var (
	//go:embed runtime.txt
	runtimeFunctions string
	//go:embed driver.txt
	driverFunctions string
	//go:embed c/runtime.c
	runtimeSource string
	//go:embed c/driver.c
	driverSource string
)

// Family is the runtime and the driver, whose functions often differ only in their names.
var Family = api.Register(&api.Family{
	Libraries: []*api.Library{
		runtimeLibrary(13, "libcudart.so.13", "libcudart.so"),
		runtimeLibrary(12, "libcudart.so.12"),
		driver,
	},
	Status: cudaStatus,
	Admit:  admit,
})

var driver = &api.Library{
	Library:         shim.Library{Soname: "libcuda.so.1", Aliases: []string{"libcuda.so"}, Source: driverSource},
	ExplicitContext: true,
	Functions:       driverFunctions,
}

func runtimeLibrary(major int, soname string, aliases ...string) *api.Library {
	return &api.Library{
		Library:       shim.Library{Soname: soname, Aliases: aliases, SymbolVersion: soname, Source: runtimeSource},
		Major:         major,
		SetsLastError: true,
		Functions:     runtimeFunctions,
	}
}

// admit applies the words unsafe and sticky of the lists of functions.
func admit(c *api.Call) error {
	if current := c.Current(); c.Entry.Sticky && current != nil && current.Err() != nil {
		return current.Err()
	}
	if c.Entry.Unsafe {
		return c.Host.CheckUnsafeCall(c.Site)
	}
	return nil
}

func init() {
	api.NullIsInvalidValue[mempool.Pool]()
	api.NullIsInvalidValue[vmm.Physical]()
}

// noFlags refuses the flags of a function that has none yet.
func noFlags[T uint32 | uint64](flags T) error {
	if flags != 0 {
		return errcode.Errorf(errcode.InvalidValue, "the flags must be zero, and are %#x", flags)
	}
	return nil
}

func cudaStatus(e *api.Entry, err error) (uint64, string) {
	code := cuda.CodeOf(err)
	if runtimeMajor(e) == 0 {
		if code.DriverName() == "" { // the runtime has finer codes for some bad arguments
			code = errcode.InvalidValue
		}
		return uint64(code), code.DriverName()
	}
	return uint64(code), cmp.Or(code.RuntimeName(), code.DriverName())
}

// runtimeMajor returns the major version of the runtime that the entry belongs to, or 0 for the driver.
func runtimeMajor(e *api.Entry) int { return e.Library.Major }

func define(names string, run any)         { Family.Define(names, run) }
func defineDeferred(names string, run any) { Family.DefineDeferred(names, run) }

// inBoth returns the names of a function that the runtime and the driver spell alike but for the prefix.
func inBoth(name string) string { return "cuda" + name + " cu" + name }
