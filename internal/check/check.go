// Package check names the checks, and defines what an optional checker is told about the host's operations.
// The checkers themselves are its subpackages.
package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Set is a choice of checks.
type Set uint8

// The checks. Memory is made whether or not a set holds it.
const (
	Memory Set = 1 << iota
	Sync
	Init
	Race
	Leak

	// Strict makes Race hold programs to the formal memory model.
	Strict

	Default = Memory | Sync
	All     = Memory | Sync | Init | Race | Leak
)

var names = []string{"memory", "sync", "init", "race", "leak", "strict-race"}

// Parse returns the checks in a comma-separated list of their names, or "all".
func Parse(list string) (Set, error) {
	var named Set
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		switch i := slices.Index(names, name); {
		case i >= 0:
			named |= 1 << i
		case name == "all":
			named |= All
		default:
			return 0, fmt.Errorf("unknown check %q; the checks are %s and all", name, strings.Join(names, ", "))
		}
	}
	set := named
	if !named.Has(Memory) { // naming the optional checks adds them to the default ones
		set |= Default
	}
	if set.Has(Strict) {
		set |= Race
	}
	return set, nil
}

// Has reports whether s holds the check.
func (s Set) Has(check Set) bool { return s&check != 0 }

// Names returns the names of the checks in s.
func (s Set) Names() []string {
	var list []string
	for i, name := range names {
		if s.Has(1 << i) {
			list = append(list, name)
		}
	}
	return list
}

// An Observer observes the operations of every stream. Its methods are called from one goroutine at a time,
// in the order in which the operations run. Another operation may run while a launch is stalled.
type Observer interface {
	// Launching is called just before a launch runs, and may add to its Observers. If finished is not nil,
	// it is called when the launch has ended, however it ended, and may add to the result's findings.
	Launching(op *Operation, l *engine.Launch) (finished func(*engine.Result))

	// Touching is called just before an operation other than a launch touches memory: once for each row
	// of a pitched copy. It returns any findings.
	Touching(op *Operation, t Touch) []*finding.Finding
}

// An Operation is a launch, a copy, a memset or a stream-ordered allocation or free.
type Operation struct {
	Name   string       // of the call that submitted it: "cudaMemcpyAsync"
	Trace  memory.Trace // where that call was made; may be nil
	Stream string       // in a sentence: "the default stream", "stream 2"; empty for a free in no stream
	Device int          // its ordinal

	Excluded bool // a launch that the kernel filters leave out of the report

	// FromDevice says that a kernel submitted it. Clock then leaves out the grids that it descends from, unless it waits for
	// their end, and Submission, which may be nil, has what of them comes first.
	FromDevice bool
	Submission *engine.Submission
	Arguments  *memory.Backing // of a launch by a kernel: the parameter buffer that it filled, if any

	// Advice, if set, is the cure for a race with an operation whose call seems to wait, and does not.
	Advice string

	Stamp Stamp
	Clock Clock // covers this operation and all that are ordered before it

	// Early, if set, says that a launch may start before all that Clock covers has ended: programmatic dependent launch.
	// Until a thread has run griddepcontrol.wait, it follows only what Early's clock covers.
	Early *Operation
	// Reached is what has ended by the time that a launch reaches each port. The race check fills it in.
	Reached *[Ports]Clock

	// Awaited returns the operations that the host has waited for by now.
	Awaited func() Clock
}

// An Action is what an operation does to memory.
type Action uint8

// The actions.
const (
	Copy     Action = iota // reads Src and writes Dst
	Write                  // writes known bytes to Dst: a memset, or a stream's write of a value
	Allocate               // begins Dst's life in stream order; its contents are undefined
	Free                   // ends Dst's life in stream order
	Await                  // has waited for Src to hold some value
)

// A Touch is an action on Size contiguous bytes.
type Touch struct {
	Action   Action
	Dst, Src Span
	Size     uint64
	Pattern  []byte // what a Write repeats
	Consumed bool   // a Copy's source is computed with, as by a library call, so it must have been written

	// Staging, if set, holds the end of a Copy that has no Region, at the offset Addr. Undefined bytes stay so on their way through it.
	Staging *memory.Backing
}

// A Span is where touched bytes start. Without a Region, they are the host's own, which no kernel reaches.
type Span struct {
	Region *memory.Region
	Addr   uint64
}

// Offset returns where the bytes start in the region's backing store.
func (s Span) Offset() uint64 { return s.Addr - s.Region.Base + s.Region.Offset }

// GCPercent is how far the heap should grow between collections under these checks. The race check's shadows are
// most of the heap and hold no pointers, so collecting often is cheap, and Go's default would double their cost.
func (s Set) GCPercent() int {
	if s.Has(Race) {
		return 30
	}
	return 100
}
