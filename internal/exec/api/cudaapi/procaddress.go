package cudaapi

import (
	"cmp"
	"sync"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/vendors"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// The flags of a search for an entry point, and its outcomes.
const (
	searchPerThread = 2
	searchFlags     = 3

	entryFound    = 0
	entryNotFound = 1
	entryTooNew   = 2
)

// newestHeaders is the latest version of CUDA whose entry points all exist here.
const newestHeaders = 13020

var driverFunctionsByName = sync.OnceValue(func() map[string]*api.Function {
	byName := map[string]*api.Function{}
	for _, f := range driver.ParseFunctions() {
		byName[f.Name] = f
	}
	return byName
})

// spelling returns the driver's symbol for a function, as the headers of a version of CUDA would choose it.
func spelling(name string, version int, perThread bool) (symbol string, ok bool) {
	f, ok := driverFunctionsByName()[name]
	if !ok {
		return "", false
	}
	return f.Spelling(version, perThread), true
}

func findEntryPoint(c *api.Call, name string, result api.Out[uint64], version int32, flags uint64, status api.Ptr[int32]) (err error) {
	if flags > searchFlags || version > newestHeaders {
		return errcode.InvalidValue
	}
	var addr uint64
	outcome := int32(entryNotFound)
	switch symbol, ok := spelling(name, int(version), flags == searchPerThread || flags == 0 && c.Entry.PerThread); {
	case ok && symbol == "":
		outcome = entryTooNew
	case ok:
		outcome = entryFound
		addr, err = c.Symbol(driver.Soname, symbol)
	}
	status.Store(c, outcome)
	return result.From(addr, err)
}

// stop refuses the call and, if there is a reason, fails the run and ends the process.
func stop(c *api.Call, reason error) error {
	if reason != nil {
		c.Fail(reason)
		_, _ = c.Give(wire.Order{Op: wire.Stop}) // which is never answered
	}
	return errcode.NotSupported
}

func init() {
	define("cuGetProcAddress_v2 cudaGetDriverEntryPointByVersion", findEntryPoint)
	define("cudaGetDriverEntryPoint", func(c *api.Call, name string, result api.Out[uint64], flags uint64, status api.Ptr[int32]) error {
		return findEntryPoint(c, name, result, runtimeVersions[runtimeMajor(c.Entry)], flags, status)
	})
	define("cuGetProcAddress", func(c *api.Call, name string, result api.Out[uint64], version int32, flags uint64) error {
		if symbol, _ := spelling(name, int(version), false); symbol == "" {
			return cmp.Or[error](result.Set(0), errcode.NotFound)
		}
		return findEntryPoint(c, name, result, version, flags, 0)
	})

	// NVIDIA's own libraries reach the driver through undocumented tables, and cannot start without them.
	// The process is stopped there, since all that it would go on to print is about a broken driver.
	define("cuGetExportTable cudaGetExportTable", func(c *api.Call) error {
		return stop(c, vendors.Explain(c.Program.Objects(c.Frames)))
	})
	// A static runtime's entry points that the stand-in lacks are redirected here.
	define("ptxemuRefuse", func(c *api.Call, name string) error { return c.Unsupported(name) })
	// A call that the library has answered by itself is passed on only to be traced.
	define("ptxemuTrace", func(c *api.Call, name string, status int32) error {
		_, answer := cudaStatus(c.Entry, errcode.Code(status))
		c.TraceLocalCall(name, answer)
		return nil
	})
	define("cudnnCreate", func(c *api.Call) error {
		return stop(c, vendors.Refuse("the program", "lib"+c.Entry.Name))
	})

	const unrecognised = "unrecognized error code"
	define("cudaGetErrorName", func(c *api.Call, code int32) (uint64, error) {
		return c.CString(cmp.Or(errcode.Code(code).RuntimeName(), unrecognised))
	})
	define("cudaGetErrorString", func(c *api.Call, code int32) (uint64, error) { return c.CString(errcode.Code(code).Error()) })
	for name, text := range map[string]func(errcode.Code) string{"cuGetErrorName": errcode.Code.DriverName, "cuGetErrorString": errcode.Code.Error} {
		define(name, func(c *api.Call, code int32, result api.Out[uint64]) error {
			if errcode.Code(code).DriverName() == "" {
				return cmp.Or[error](result.Set(0), errcode.InvalidValue)
			}
			return result.From(c.CString(text(errcode.Code(code))))
		})
	}
}
