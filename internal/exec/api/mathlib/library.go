// Package mathlib is what the stand-ins for NVIDIA's math libraries share: registration and statuses, the stream of a
// handle, and operands, which turn a vector or a matrix into the exact bytes that a call may touch.
//
// A handler checks its arguments, refusing bad ones with Invalid, and submits Work. That runs later, in stream order,
// and gets at device memory only through Load and Store.
package mathlib

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/shim"
)

// A Status is a library's own result code. A handler returns a bare one for a failure that is no bug of the caller's.
type Status uint32

func (s Status) Error() string { return "status " + strconv.Itoa(int(s)) }

// Statuses are a library's result codes. Zero is success.
type Statuses struct {
	Names map[Status]string

	// What the errors of packages api and cuda become.
	BadHandle, InvalidValue, NotSupported, AllocFailed, ExecutionFailed Status
}

// A Library describes one of NVIDIA's.
type Library struct {
	Name string // "cuBLAS"

	// Soname12 and Soname13 are its sonames in CUDA 12 and 13, which may be the same. Each is its symbols' version too.
	// If they differ, Call.Entry.Library.Major tells them apart.
	Soname12, Soname13 string

	// Functions lists all that either version exports, as in api.Library. Those with no handler are refused by name.
	Functions string

	Statuses

	*api.Family // set by Register
}

var libraries []*Library

// Libraries returns those that have been registered.
func Libraries() []*Library { return libraries }

// Register adds a library to those that programs are given. A replacement that the user preloads wins over it.
func Register(l *Library) *Library {
	family := &api.Family{Status: l.status}
	add := func(major int, soname string, aliases ...string) {
		family.Libraries = append(family.Libraries, &api.Library{
			Library:   shim.Library{Soname: soname, Aliases: aliases, SymbolVersion: soname, Replaceable: true},
			Major:     major,
			Functions: l.Functions,
			Traits:    "neutral",
		})
	}
	add(13, l.Soname13, l.Soname13[:strings.LastIndex(l.Soname13, ".")])
	if l.Soname12 != l.Soname13 {
		add(12, l.Soname12)
	}
	l.Family = api.Register(family)
	libraries = append(libraries, l)
	return l
}

// errExecution marks an error as coming from the work or its stream, whatever its errcode.Code.
var errExecution = errors.New("the work failed")

func (s *Statuses) status(_ *api.Entry, err error) (uint64, string) {
	status, own := errors.AsType[Status](err)
	switch code := cuda.CodeOf(err); {
	case own || err == nil:
	case errors.Is(err, errExecution):
		status = s.ExecutionFailed
	case code == errcode.InvalidHandle || code == errcode.NotInitialized || code == errcode.NoDevice:
		status = s.BadHandle
	case code == errcode.InvalidValue:
		status = s.InvalidValue
	case code == errcode.NotSupported:
		status = s.NotSupported
	case code == errcode.OutOfMemory:
		status = s.AllocFailed
	default:
		status = s.ExecutionFailed
	}
	return uint64(status), s.Names[status]
}

// Invalid refuses a call whose arguments cannot be right, with an api-misuse finding and the status that the real
// library returns. The text names the argument: "lda is 4, but A has 8 rows".
func Invalid(c *api.Call, status Status, format string, args ...any) error {
	return fmt.Errorf("%w: %w", status, c.Misuse(errcode.InvalidValue, format, args...))
}

// DefineProperty defines a function such as cublasGetProperty, given the major, minor and patch level in CUDA 12 and 13.
func (l *Library) DefineProperty(name string, version12, version13 [3]int32) {
	l.Define(name, func(c *api.Call, property uint32, value api.Out[int32]) error {
		version := version13
		if c.Entry.Library.Major == 12 {
			version = version12
		}
		if property >= uint32(len(version)) {
			return Invalid(c, l.InvalidValue, "%d is no libraryPropertyType", property)
		}
		return value.Set(version[property])
	})
}
