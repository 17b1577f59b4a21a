// Package nvml stands in for NVML and nvidia-smi, as far as build scripts and test suites use them to find a GPU.
// Like the real ones, they list every device whatever CUDA_VISIBLE_DEVICES says, and do not initialise CUDA.
package nvml

import (
	_ "embed" // for the list of functions
	"errors"
	"fmt"
	"sync"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/shim"
)

//go:embed functions.txt
var functions string

const soname = "libnvidia-ml.so.1"

var family = api.Register(&api.Family{
	Libraries: []*api.Library{{
		Library:   shim.Library{Soname: soname, Aliases: []string{"libnvidia-ml.so"}, Source: "int ptxemu_nvml_users;\n"},
		Functions: functions,
		Traits:    "neutral no-init",
	}},
	Status: func(_ *api.Entry, err error) (uint64, string) {
		s := statusOf(err)
		return uint64(s), s.Error()
	},
})

// The driver that the answers were recorded with, and the version of CUDA that the stand-in driver reports.
const (
	driverVersion = "580.178.04"
	cudaMajor     = 13
	cudaMinor     = 0
)

// A status is nvmlReturn_t.
type status uint32

const (
	success          status = 0
	uninitialised    status = 1
	invalidArgument  status = 2
	notSupported     status = 3
	notFound         status = 6
	insufficientSize status = 7
	functionNotFound status = 13
	unknownError     status = 999
)

// statusTexts are nvmlErrorString's answers, from 0.
var statusTexts = []string{
	"Success", "Uninitialized", "Invalid Argument", "Not Supported", "Insufficient Permissions", "Already Initialized",
	"Not Found", "Insufficient Size", "Insufficient External Power", "Driver Not Loaded", "Timeout",
	"Interrupt Request Issue", "NVML Shared Library Not Found", "Function Not Found", "Corrupted infoROM", "GPU is lost",
	"GPU requires reset", "GPU access blocked by the operating system", "Driver/library version mismatch",
	"In use by another client", "Insufficient Memory", "No data", "vGPU ECC not supported", "Insufficient Resources",
	"Invalid Frequency", "Argument version mismatch", "Requested functionality has been deprecated",
	"System is not in ready state", "No supported GPUs were found",
	"Resource not in correct state to perform requested operation", "Reset type is not supported for given device",
}

func (s status) Error() string {
	if int(s) < len(statusTexts) {
		return statusTexts[s]
	}
	return "Unknown Error"
}

func statusOf(err error) status {
	if s, ok := errors.AsType[status](err); ok {
		return s
	}
	switch cuda.CodeOf(err) {
	case errcode.Success:
		return success
	case errcode.InvalidValue:
		return invalidArgument
	case errcode.NotSupported:
		return notSupported
	}
	return unknownError
}

// users finds the process's count of nvmlInit calls less nvmlShutdown calls. The count is kept in the program's own
// memory, so that a forked child inherits it.
type users struct {
	mu    sync.Mutex
	count api.Ptr[int32]
}

// addUsers changes the count, unless that would leave it below least.
func addUsers(c *api.Call, change, least int32) error {
	u := api.ProcessState[users](c)
	u.mu.Lock()
	at := u.count
	u.mu.Unlock()
	if at == 0 { // found with no lock held, since it takes the dynamic loader's
		addr, err := c.Symbol(soname, "ptxemu_nvml_users")
		if err != nil || addr == 0 {
			return uninitialised
		}
		at = api.Ptr[int32](addr)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.count = at
	count, err := at.Load(c)
	if err != nil || count+change < least {
		return uninitialised
	}
	at.Store(c, count+change)
	return nil
}

// An initialised is a parameter that the C function does not have. It fails the call before nvmlInit.
type initialised struct{}

func (initialised) AbsentFrom(*api.Entry) bool { return true }

func (*initialised) Decode(c *api.Call, _ uint64) error { return addUsers(c, 0, 1) }

// storeText stores a C string in a buffer of the given size.
func storeText(to api.Out[byte], size uint32, text string) error {
	if uint64(len(text)) >= uint64(size) {
		return insufficientSize
	}
	return to.Set([]byte(text + "\x00")...)
}

func init() {
	family.Define("nvmlInit nvmlInit_v2 nvmlInitWithFlags", func(c *api.Call) error { return addUsers(c, 1, 0) })
	family.Define("nvmlShutdown", func(c *api.Call) error { return addUsers(c, -1, 0) })
	family.Define("nvmlErrorString", func(c *api.Call, s status) (uint64, error) { return c.CString(s.Error()) })

	family.Define("nvmlSystemGetDriverVersion", func(_ *api.Call, _ initialised, text api.Out[byte], size uint32) error {
		return storeText(text, size, driverVersion)
	})
	family.Define("nvmlSystemGetNVMLVersion", func(_ *api.Call, text api.Out[byte], size uint32) error {
		return storeText(text, size, fmt.Sprintf("%d.%s", cudaMajor, driverVersion))
	})
	family.Define("nvmlSystemGetCudaDriverVersion nvmlSystemGetCudaDriverVersion_v2", func(_ *api.Call, _ initialised, version api.Out[int32]) error {
		return version.Set(1000*cudaMajor + 10*cudaMinor)
	})
}
