// Package shim builds the C libraries that stand in for libcudart and libcuda inside a program.
//
// The libraries hold no CUDA logic. Their entry points are generated from a table of signatures, and each
// forwards its arguments to ptxemu; the C compiler takes care of the platform's calling convention.
package shim

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// A Library is the soname of one of the libraries that the stand-in replaces.
type Library string

// The libraries.
const (
	Driver    Library = "libcuda.so.1"
	Runtime12 Library = "libcudart.so.12"
	Runtime13 Library = "libcudart.so.13"

	core Library = "libptxemu.so"
)

// A Param is as much of a parameter's type as decides how it is passed.
type Param struct {
	Size  int // a struct passed by value must hold no floating-point field
	Float bool
}

// Words returns how many words the argument takes in a request.
func (p Param) Words() int { return (p.Size + 7) / 8 }

func (p Param) cType() string {
	switch {
	case p.Float && p.Size == 4:
		return "float"
	case p.Float:
		return "double"
	case p.Size <= 4:
		return "unsigned"
	case p.Size <= 8:
		return "word"
	}
	return fmt.Sprintf("struct { int v[%d]; }", p.Size/4)
}

// A Stub is one exported function. Its position in the table, after wire.FirstEntry, is its number in a request.
type Stub struct {
	Library  Library
	Name     string
	Params   []Param
	Deferred bool // sent only when the process first uses CUDA; it returns its first argument
}

// Local reports whether the library answers a function by itself, at least sometimes. If it cannot, it calls the
// function's stub, whose name has the prefix "ask_".
func Local(name string) bool {
	switch name {
	case "cudaGetDevice", "cudaGetLastError", "cudaPeekAtLastError", "cudaCreateChannelDesc",
		"__cudaPushCallConfiguration", "__cudaPopCallConfiguration":
		return true
	}
	return false
}

// generate returns the C source of a library's entry points.
func generate(library Library, stubs []Stub) []byte {
	var out bytes.Buffer
	out.WriteString("#include \"shim.h\"\n")
	for i, stub := range stubs {
		if stub.Library == library {
			stub.define(&out, wire.FirstEntry+i)
		}
	}
	return out.Bytes()
}

func (s Stub) define(out *bytes.Buffer, entry int) {
	name, send := s.Name, "ptxemu_call"
	if Local(name) || strings.HasPrefix(name, "nvtx") { // NVTX is handed its functions by nvtx.c
		name = `__attribute__((visibility("hidden"))) ask_` + name
	}
	if s.Deferred {
		send = "ptxemu_defer"
	}
	if len(s.Params) == 0 {
		fmt.Fprintf(out, "result %s(void) { return %s(%d, 0, 0); }\n", name, send, entry)
		return
	}
	var params, fields, values []string
	for i, p := range s.Params {
		params = append(params, fmt.Sprintf("%s a%d", p.cType(), i))
		fields = append(fields, fmt.Sprintf("__typeof__(a%d) a%[1]d;", i))
		values = append(values, fmt.Sprintf("a%d", i))
		if max(p.Size, 4)%8 != 0 { // zeros, so that equal calls have equal bytes
			fields, values = append(fields, fmt.Sprintf("int pad%d;", i)), append(values, "0")
		}
	}
	fmt.Fprintf(out, "result %s(%s) { struct { %s } args = {%s}; return %s(%d, &args, sizeof args); }\n",
		name, strings.Join(params, ", "), strings.Join(fields, " "), strings.Join(values, ", "), send, entry)
}
