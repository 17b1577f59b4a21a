// Package cusolver stands in for cuSOLVER's dense routines, in the legacy and the generic API.
package cusolver

import (
	_ "embed"
	"sync"

	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
)

const (
	success         mathlib.Status = 0
	notInitialized  mathlib.Status = 1
	allocFailed     mathlib.Status = 2
	invalidValue    mathlib.Status = 3
	executionFailed mathlib.Status = 6
	internalError   mathlib.Status = 7
	notSupported    mathlib.Status = 9
)

//go:embed functions.txt
var functions string

var lib = mathlib.Register(&mathlib.Library{
	Name:      "cuSOLVER",
	Soname12:  "libcusolver.so.11",
	Soname13:  "libcusolver.so.12",
	Functions: functions,
	Statuses: mathlib.Statuses{
		Names: map[mathlib.Status]string{
			success:         "CUSOLVER_STATUS_SUCCESS",
			notInitialized:  "CUSOLVER_STATUS_NOT_INITIALIZED",
			allocFailed:     "CUSOLVER_STATUS_ALLOC_FAILED",
			invalidValue:    "CUSOLVER_STATUS_INVALID_VALUE",
			executionFailed: "CUSOLVER_STATUS_EXECUTION_FAILED",
			internalError:   "CUSOLVER_STATUS_INTERNAL_ERROR",
			notSupported:    "CUSOLVER_STATUS_NOT_SUPPORTED",
		},
		BadHandle:       notInitialized,
		InvalidValue:    invalidValue,
		NotSupported:    notSupported,
		AllocFailed:     allocFailed,
		ExecutionFailed: executionFailed,
	},
})

type handle struct {
	mathlib.Queue
	modes sync.Map // by name; they choose among NVIDIA's algorithms, and change nothing here
}

// settings is a cusolverDnParams_t, a syevjInfo_t or a gesvdjInfo_t. What they hold tunes NVIDIA's iterations.
// Ours always run to full precision and sort their results, which satisfies any setting.
type settings struct{ _ byte }

func defineMode(name string, lowest, highest int32, refusal mathlib.Status) {
	lib.Define("cusolverDnSet"+name, func(c *api.Call, h *handle, mode int32) error {
		if mode < lowest || mode > highest {
			return mathlib.Invalid(c, refusal, "%d is no %s", mode, name)
		}
		h.modes.Store(name, mode)
		return nil
	})
	lib.Define("cusolverDnGet"+name, func(_ *api.Call, h *handle, out api.Out[int32]) error {
		mode, _ := h.modes.LoadOrStore(name, lowest)
		return out.Set(mode.(int32))
	})
}

func forget[T any](c *api.Call, object *T) error {
	c.Forget(object)
	return nil
}

func init() {
	versions := map[int][3]int32{12: {11, 7, 5}, 13: {12, 0, 4}}
	lib.DefineProperty("cusolverGetProperty", versions[12], versions[13])
	lib.Define("cusolverGetVersion", func(c *api.Call, out api.Out[int32]) error {
		version := versions[c.Entry.Library.Major]
		return out.Set(version[0]*1000 + version[1]*100 + version[2])
	})
	lib.Define("cusolverDnCreate", func(_ *api.Call, _ api.Current, out api.Out[*handle]) error { return out.Set(&handle{}) })
	lib.Define("cusolverDnDestroy", forget[handle])
	lib.Define("cusolverDnSetStream", func(c *api.Call, h *handle, stream uint64) error { return h.SetStream(c, stream) })
	lib.Define("cusolverDnGetStream", func(_ *api.Call, h *handle, out api.Out[uint64]) error { return out.Set(h.Stream()) })
	defineMode("DeterministicMode", 1, 2, internalError)
	defineMode("MathMode", 1, 2, invalidValue)
	defineMode("EmulationStrategy", 0, 2, invalidValue)

	lib.Define("cusolverDnCreateParams cusolverDnCreateSyevjInfo cusolverDnCreateGesvdjInfo", func(_ *api.Call, out api.Out[*settings]) error {
		return out.Set(&settings{})
	})
	lib.Define("cusolverDnDestroyParams cusolverDnDestroySyevjInfo cusolverDnDestroyGesvdjInfo", forget[settings])
	lib.Define(`cusolverDnSetAdvOptions
		cusolverDnXsyevjSetTolerance cusolverDnXsyevjSetMaxSweeps cusolverDnXsyevjSetSortEig
		cusolverDnXgesvdjSetTolerance cusolverDnXgesvdjSetMaxSweeps cusolverDnXgesvdjSetSortEig`,
		func(*api.Call, *settings) error { return nil })

	// No Jacobi sweeps are made, and nothing is left off the diagonal.
	lib.Define("cusolverDnXsyevjGetSweeps cusolverDnXgesvdjGetSweeps", func(_ *api.Call, _ *handle, _ *settings, out api.Out[int32]) error {
		return out.Set(0)
	})
	lib.Define("cusolverDnXsyevjGetResidual cusolverDnXgesvdjGetResidual", func(_ *api.Call, _ *handle, _ *settings, out api.Out[float64]) error {
		return out.Set(0)
	})

	lib.DefineWhenNeeded(func() {
		for _, e := range Entries() {
			e.define()
		}
	})
}
