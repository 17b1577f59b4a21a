// Package api serves the calls that programs make to the stand-in libraries. It decodes arguments, keeps handles and
// each thread's current context, and calls a handler. The handlers are in the packages below it, one for each of
// NVIDIA's APIs, which add themselves with Register.
//
// An entry point is one Go function, given to Family.Define. Its signature is the C function's, and from it come both
// the stub in the library and the decoding of its arguments. Every other function that a library lists exists too,
// and is refused by name.
package api

import (
	"iter"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/ptxemu/ptxemu/internal/exec/shim"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// A Family is a set of libraries that share their handlers and their status type, such as the versions of cuBLAS.
type Family struct {
	Libraries []*Library

	// Status returns the status for a handler's error, which may be nil, and the status's name. Errors from
	// decoding the arguments and from package cuda have an errcode.Code, which it translates.
	Status func(e *Entry, err error) (status uint64, name string)

	// Admit, if set, may refuse a call before its arguments are looked at.
	Admit func(*Call) error

	handlers map[string]handler
	tables   []func() // see DefineWhenNeeded
	complete sync.Once
}

// A Library is one soname of a family.
type Library struct {
	shim.Library // all but its stubs, which are generated

	// Major is the version that a name such as "cudaMemAdvise@12" selects the library by.
	Major int

	// ExplicitContext says that calls fail on a thread with no current context, as the driver's do. Otherwise they
	// take the first device's primary context.
	ExplicitContext bool

	// SetsLastError says that a failure is what cudaGetLastError next returns.
	SetsLastError bool

	// Functions lists all that the library exports, one function to a line. One with no handler is refused by name.
	// Lines that start with # are comments. These words may follow the name:
	//
	//	ptds, ptsz  it also has a spelling with this suffix, for the per-thread default stream
	//	vN, vN=V    it has a later revision, name_vN, which cuGetProcAddress gives from CUDA version V on
	//	since=V     cuGetProcAddress gives it from CUDA version V on
	//	waits       it may wait for kernels, so what they printed comes out before it returns
	//	async       it ends in a stream, which the blocking function that shares its handler lacks
	//	launch      it launches a kernel, and repeats of it may be sent without waiting for an answer
	//	neutral     its success cannot make such a repeat fail
	//	no-init     it does not initialise CUDA: it needs no visible device, and the process may still fork
	//	starts      it may come before cuInit, where the driver's other functions fail
	//	unsafe      a stream capture's mode may forbid it, whatever its arguments
	//	sticky      it fails once its context has faulted, though it submits and waits for nothing
	//	local       the library's C source defines it, and reaches the handler as ask_name
	//	internal    it is ptxemu's own, so it is not traced
	//	command=C   the program C on the PATH passes it argc and argv
	Functions string

	// Traits are words that every line of Functions has.
	Traits string

	family  *Family
	entries func() []*Entry // made when first needed, since a program calls few of the libraries
}

// libraries are those of every family, in the order that requests number them.
var libraries []*Library

// Register adds a family to those that programs are given. It is called while packages are initialised.
func Register(f *Family) *Family {
	f.handlers = map[string]handler{}
	for _, l := range f.Libraries {
		first := wire.FirstEntry + len(libraries)*numbersPerLibrary
		l.family, l.entries = f, sync.OnceValue(func() []*Entry { return l.entriesFrom(first) })
		libraries = append(libraries, l)
	}
	return f
}

// A handler implements one or more entry points.
type handler struct {
	run      reflect.Value
	deferred bool
	words    string // see DefineWords
}

// Define makes run the implementation of the entry points in names, which spaces separate. Each gets its spelling for
// the per-thread default stream too. A name that ends in @ and a number is for the library of that Major alone.
//
// run takes a *Call and then the C function's parameters:
//
//   - an integer or a float, by value; a bare pointer is a uint64
//   - a struct by value, laid out as in C, with no floats in it
//   - a string, for a C string that may not be null
//   - In[T], Out[T] or Ptr[T], for a pointer to T
//   - a Go pointer, for a handle that stands for it
//     (a *memory.Region is a symbol of the runtime's)
//   - a Device, for a device's ordinal
//   - any other type whose pointer is a Decoder
//
// It may leave out parameters at the end. It may also take a Current, which the C function does not have.
//
// It returns an error, which becomes the status, or (uint64, error) if the C function returns something else.
func (f *Family) Define(names string, run any) { f.define(names, handler{run: reflect.ValueOf(run)}) }

// DefineDeferred is Define for the calls that a program makes before main. They reach ptxemu only when the
// process first uses CUDA, so that it may fork until then. The C function returns its first argument.
func (f *Family) DefineDeferred(names string, run any) {
	f.define(names, handler{run: reflect.ValueOf(run), deferred: true})
}

// DefineWords is Define for functions that are made from a table. words has a letter for each parameter: i for a 32-bit
// integer, which run gets sign-extended, and l for a 64-bit one or a pointer.
func (f *Family) DefineWords(names, words string, run func(c *Call, args []int64) error) {
	f.define(names, handler{run: reflect.ValueOf(run), words: words})
}

// DefineWhenNeeded puts off a large table's definitions until a program calls the family, as most never do.
func (f *Family) DefineWhenNeeded(define func()) { f.tables = append(f.tables, define) }

func (f *Family) allHandlers() map[string]handler {
	f.complete.Do(func() {
		for _, define := range f.tables {
			define()
		}
	})
	return f.handlers
}

// Implemented returns the names of the family's functions that have handlers, in no order.
func (f *Family) Implemented() iter.Seq[string] { return maps.Keys(f.allHandlers()) }

func (f *Family) define(names string, h handler) {
	for name := range strings.FieldsSeq(names) {
		if _, taken := f.handlers[name]; taken {
			panic("api: " + name + " is defined twice")
		}
		f.handlers[name] = h
	}
}
