// Package api implements CUDA's runtime and driver entry points for programs that run under the stand-in library.
// It translates; what the calls mean is in package host.
//
// An entry point is one Go function, given to define. Its signature is the C function's, and from it come both the
// stub in the library and the decoding of its arguments. Every other function in functions.txt exists too, and
// says that it is unsupported.
package api

import (
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ptxemu/ptxemu/internal/exec/shim"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// A handler implements one or more entry points.
type handler struct {
	run      reflect.Value
	deferred bool
}

var handlers = map[string]handler{}

// define makes run the implementation of the entry points in names, which spaces separate. Each gets its spelling for
// the per-thread default stream too. A name that ends in @12 or @13 is for that version of the runtime alone.
//
// run takes a *call and then the C function's parameters:
//
//   - an integer or a float, by value; a bare pointer is a uint64
//   - a struct by value, laid out as in C, with no floats in it
//   - a string, for a C string that may not be null
//   - in[T], out[T] or ptr[T], for a pointer to T
//   - a Go pointer, for a handle that stands for it
//     (a *memory.Region is a symbol of the runtime's)
//   - a device, for a device's ordinal
//   - last, a queue, where a function and its Async twin share one handler
//
// It may leave out parameters at the end. It may also take a current, which the C function does not have.
//
// It returns an error, which becomes the status, or (uint64, error) if the C function returns something else.
func define(names string, run any) { register(names, handler{run: reflect.ValueOf(run)}) }

// defineDeferred is define for the calls that a program makes before main. They reach ptxemu only when the
// process first uses CUDA, so that it may fork until then. The C function returns its first argument.
func defineDeferred(names string, run any) {
	register(names, handler{run: reflect.ValueOf(run), deferred: true})
}

func register(names string, h handler) {
	for name := range strings.FieldsSeq(names) {
		if _, taken := handlers[name]; taken {
			panic("api: " + name + " is defined twice")
		}
		handlers[name] = h
	}
}

//go:embed functions.txt
var functionList string

// A function is a line of functions.txt.
type function struct {
	revisions []revision // oldest first
	perThread string     // "_ptds", "_ptsz" or ""
}

type revision struct {
	name  string
	since int // the CUDA version from which cuGetProcAddress gives it
}

var functions = sync.OnceValues(func() (names []string, byName map[string]function) {
	byName = map[string]function{}
	for line := range strings.Lines(functionList) {
		words := strings.Fields(line)
		if strings.HasPrefix(line, "#") {
			continue
		}
		f := function{revisions: []revision{{name: words[0]}}}
		for _, word := range words[1:] {
			if suffix, version, _ := strings.Cut(word, "="); suffix[0] == 'v' {
				since, _ := strconv.Atoi(version) // the runtime's revisions have none
				f.revisions = append(f.revisions, revision{words[0] + "_" + suffix, since})
			} else {
				f.perThread = "_" + suffix
			}
		}
		names, byName[words[0]] = append(names, words[0]), f
	}
	return names, byName
})

// An entry is one symbol of one library.
type entry struct {
	handler
	symbol    string
	name      string // as the manual spells it
	library   shim.Library
	perThread bool // stream 0 is the calling thread's default stream
	params    []param

	// synchronises says that the call may wait for kernels, so that what they printed comes out before it returns.
	synchronises bool
	harmless     bool // to recipes
	initialises  bool // so that a child forked afterwards cannot use CUDA
}

// entries returns every symbol, in the order that requests number them.
var entries = sync.OnceValue(func() (all []*entry) {
	names, byName := functions()
	for _, name := range names {
		f, libraries := byName[name], []shim.Library{shim.Driver}
		if isRuntime(name) {
			libraries = []shim.Library{shim.Runtime12, shim.Runtime13}
		}
		for _, library := range libraries {
			for _, r := range f.revisions {
				e := newEntry(name, r.name, library)
				all = append(all, e)
				if f.perThread != "" {
					twin := *e
					twin.symbol, twin.perThread = e.symbol+f.perThread, true
					all = append(all, &twin)
				}
			}
		}
	}
	return slices.Clip(all)
})

var synchronising = []string{"Synchronize", "Query", "Memcpy", "Free", "Reset", "Exit", "Unload", "CtxDestroy", "CtxRelease"}

func newEntry(name, symbol string, library shim.Library) *entry {
	e := &entry{symbol: symbol, name: name, library: library}
	e.synchronises = !e.async() && mentions(name, synchronising)
	e.initialises = !mentions(name, []string{"GetVersion", "GetError", "GetProcAddress", "nvtx"})
	e.harmless = mentions(name, harmless)
	h, ok := handlers[fmt.Sprintf("%s@%d", symbol, e.runtime())]
	if !ok {
		h, ok = handlers[symbol]
	}
	if ok {
		e.handler = h
		for i := 1; i < h.run.Type().NumIn(); i++ {
			e.params = append(e.params, newParam(h.run.Type().In(i), e))
		}
	}
	return e
}

// entryFor returns the entry that a request calls, or nil.
func entryFor(request wire.Request) *entry {
	if index := uint64(request.Entry) - wire.FirstEntry; index < uint64(len(entries())) {
		return entries()[index]
	}
	return nil
}

func isRuntime(name string) bool { return strings.HasPrefix(strings.TrimLeft(name, "_"), "cuda") }

func (e *entry) async() bool { return strings.HasSuffix(e.name, "Async") }

// runtime returns the major version of the runtime that the entry belongs to, or 0 for the driver.
func (e *entry) runtime() int {
	switch e.library {
	case shim.Runtime12:
		return 12
	case shim.Runtime13:
		return 13
	}
	return 0
}

// Stubs returns what the stand-in libraries must export.
func Stubs() []shim.Stub {
	stubs := make([]shim.Stub, len(entries()))
	for i, e := range entries() {
		stubs[i] = shim.Stub{Library: e.library, Name: e.symbol, Deferred: e.deferred}
		for _, p := range e.params {
			if p.Size > 0 {
				stubs[i].Params = append(stubs[i].Params, p.Param)
			}
		}
	}
	return stubs
}
