// Package devrt is the device runtime: the functions of libcudadevrt, by which kernels launch kernels and queue copies.
// It follows CUDA's second model of dynamic parallelism, in which no kernel waits for its children.
// docs/internals/device-runtime.md has the design.
package devrt

import (
	"fmt"
	"strings"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/funcattr"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Host is the context that a grid runs in.
type Host interface {
	// Kernel returns a kernel of the grid's module.
	Kernel(name string) (Kernel, error)

	// Validate says why a GPU would refuse a launch.
	Validate(l *Launch) error

	// Check reports, and gives the status for, a copy or memset that leaves its memory.
	Check(w *Work) errcode.Code

	// Submit queues work that has passed, and returns what later work can wait for.
	Submit(w *Work) Completion

	// Lose says that a launch will not run because of a finding.
	Lose(l *Launch, cause *finding.Finding)

	// Limit returns a cudaLimit's value.
	Limit(limit uint32) (uint64, errcode.Code)

	// ErrorText returns the device address of a status's name or description.
	ErrorText(s errcode.Code, name bool) uint64

	// Settings returns what stays the same while a grid runs.
	Settings() Settings
}

// Settings are a context's, as kernels can ask for them.
type Settings struct {
	Device, Devices int
	CacheConfig     uint32
	PendingLaunches uint64 // cudaLimitDevRuntimePendingLaunchCount
	ReportsErrors   bool   // calls that are refused are findings
}

// A Kernel is a function that can be launched.
type Kernel struct {
	*engine.Kernel
	*funcattr.Attributes
}

// A call is one thread's call of a function of the runtime.
type call struct {
	*Grid
	engine.Dispatch
	name   string
	thread int
}

// A function is the attributes of the instruction that a call is lowered to. Its arguments are in cells of 8 bytes.
type function struct {
	name string
	run  func(c call, args []uint64) uint64
}

func (f *function) Call(b engine.Dispatch, t int, args []uint64) uint64 {
	g, ok := b.Launch.DeviceRuntime.(*Grid)
	if !ok {
		b.Unsupported("the function "+f.name, "the device runtime needs a CUDA context")
		return 0
	}
	return f.run(call{g, b, f.name, t}, args)
}

// defineValue defines a function under the names that nvcc and other compilers give it.
func defineValue(name string, cells int, run func(c call, args []uint64) uint64) {
	f := &function{name, run}
	for _, symbol := range []string{name, "__cudaCDP2" + strings.TrimPrefix(name, "cuda")} {
		lower.DefineRuntimeCall(symbol, cells, f)
		lower.DefineRuntimeCall(symbol+"_ptsz", cells, f)
	}
}

// define defines a function that returns a status. One that fails becomes the thread's last error.
func define(name string, cells int, run func(c call, args []uint64) errcode.Code) {
	defineValue(name, cells, func(c call, args []uint64) uint64 { return uint64(c.remember(run(c, args))) })
}

func (c call) remember(s errcode.Code) errcode.Code {
	if s != errcode.Success {
		c.lastErrors[c.Thread(c.thread)] = s
	}
	return s
}

// refuse fails a call that no correct program makes.
func (c call) refuse(s errcode.Code, format string, args ...any) errcode.Code {
	_ = c.misuse(fmt.Sprintf(format, args...), "the call does nothing, and only its status or cudaGetLastError in this thread says so")
	return s
}

// misuse reports a call that fails, and returns the finding.
func (c call) misuse(message, note string) *finding.Finding {
	f := &finding.Finding{Kind: finding.APIMisuse, Message: c.name + ": " + message, Notes: []string{note}}
	if c.settings.ReportsErrors {
		c.Report(c.thread, f)
	}
	return f
}

// store writes a result through a pointer, as the thread itself would.
func (c call) store(addr uint64, data []byte, align uint64) errcode.Code {
	if addr == 0 {
		return c.refuse(errcode.InvalidValue, "the pointer for its result is null")
	}
	to := c.CheckAccess(c.thread, ir.Generic, addr, uint64(len(data)), align, lower.Mode{Kind: lower.Write})
	if to == nil {
		return errcode.InvalidValue
	}
	copy(to, data)
	return errcode.Success
}

// ownMemory describes the local or shared memory that a generic address points into, or returns "".
func (c call) ownMemory(addr uint64) string {
	if _, ok := c.LocalObjectAt(c.thread, addr); ok {
		return "the thread's local memory"
	}
	if space, _ := lower.Resolve(addr); space == ir.Shared && c.Peek(c.thread, addr, 1) != nil {
		return "the block's shared memory"
	}
	return ""
}

// reportOwnMemory reports a pointer that means nothing outside its thread or block. A GPU takes it without an error.
func (c call) reportOwnMemory(what, where string) *finding.Finding {
	f := &finding.Finding{
		Kind: finding.APIMisuse, Message: fmt.Sprintf("%s: %s points into %s", c.name, what, where),
		Notes: []string{"a child grid cannot reach its parent's local or shared memory; pass the value, or put it in global memory, as malloc does"},
	}
	c.Report(c.thread, f)
	return f
}

// place returns the call's one position in the user's code, with its thread. The runtime's header wraps every function.
func (c call) place() memory.Trace {
	trace := c.Trace(c.thread)
	return func() []finding.Location {
		stack := trace()
		at, _ := (&finding.Finding{Locations: stack}).Place()
		return []finding.Location{{File: at.File, Line: at.Line, Column: at.Column, Function: at.Function, Thread: stack[0].Thread}}
	}
}

// maxParents is how many launches from the device a report names, nearest first, before the host's.
const maxParents = 8

// A lineage is where a grid and its ancestors were launched.
type lineage struct {
	parents []memory.Trace
	host    memory.Trace
}

// child returns the lineage of work that is submitted at a place in this grid.
func (l lineage) child(at memory.Trace) lineage {
	return lineage{append([]memory.Trace{at}, l.parents[:min(len(l.parents), maxParents-1)]...), l.host}
}

func (l lineage) trace() (locations []finding.Location) {
	for _, parent := range l.parents {
		locations = append(locations, parent()...)
	}
	return append(locations, l.host.Locations(finding.RoleLaunched)...)
}
