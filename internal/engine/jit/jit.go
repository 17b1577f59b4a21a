// Package jit compiles the regions that the interpreter keeps running to x86-64.
//
// A region is a path through a function, with any short branches off it turned into masks. Its code does for the
// whole group what the interpreter would, on the interpreter's own registers, and is specialised to the patterns that
// those have. So an index is a scalar base in the prologue, a block's accesses need one bounds check, and data stays
// in vector registers from one instruction to the next.
//
// A region runs wholly or not at all. It tests all that it has assumed, and every access, before it changes anything.
// If a test fails the interpreter runs the same instructions, and only the interpreter reports a bad access.
// docs/internals/compiler.md describes the design.
package jit

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/algebra"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// A Machine is the interpreter's state as a group is about to run the region.
type Machine interface {
	// Register returns a register's value, which has no pattern if it is held lane by lane.
	Register(slot Slot) lanes.Value

	// Cache returns the inline cache of a site.
	Cache(site *lower.Site) Cache

	// Local returns a Cache for one of the function's variables.
	Local(index int) Cache

	// IdleRows returns how many of a group's rows a forward branch leaves with no thread, on average.
	IdleRows(pc int) float64

	// Profile returns what is known of a pure instruction.
	Profile(pc int) Profile

	// Tabulate returns the result of a pure instruction, which has no pattern if its lanes are too far apart.
	Tabulate(pc int, sources [3]lanes.Value) lanes.Value

	// Sum returns the pattern whose deltas are those of two others added, or nil.
	Sum(x, y *lanes.Pattern) *lanes.Pattern

	// BlockIndex returns %ctaid along an axis.
	BlockIndex(axis int) lanes.Value
}

// A Slot is one of the function's, or the complement of a site's index. That stands for the register which
// keeps the addresses of the site's last load of pointers.
type Slot int32

// A Layout is where the fields of a register lie, and how large it is. It starts with a lanes.Value.
type Layout struct{ Data, Filled, Size int }

// A Cache points to the fields of an inline cache: the object that a site last went to.
type Cache struct {
	Usable bool // the site keeps to one object at a time, and its cache is up to date

	Epoch, Base, Size *uint64
	Memory            *unsafe.Pointer // at Base
	Last              *uint64         // for the compiled code's own use
	Addresses         *lanes.Value    // see Slot

	// If the object is one of the function's Locals, its index, or else -1. Base is then in the local space.
	Local int

	// Each thread's bytes lie Spread further on: a thread has its own local variables, and each of some fused blocks its
	// own shared ones. If that can change, it is kept at SpreadAt.
	Spread   *lanes.Pattern
	SpreadAt **lanes.Pattern

	at x86.Memory // of Epoch
}

// A Profile is what the interpreter knows of a pure instruction.
type Profile struct {
	Algebra  algebra.Kind
	Loose    bool // nothing can tell one NaN in its result from another
	Variants int  // how many different sources it has memoised a pattern for
}

// A Header is the start of the frame that a region's code is called with.
type Header struct {
	Epoch    uint64 // of the block's inline caches
	Block    [3]uint64
	Accesses uint64 // the code adds those made under a mask of its own

	Repeats uint64 // how often a region that Loops may start again; it counts down

	Threads, Rows uint64 // of a Packed group

	sink      uintptr // the address of discarded
	discarded [maxAccessBytes]byte
}

const headerBytes = 4 * x86.VectorBytes

// A Caution is how little may be assumed of an instruction, once assumptions about it have failed.
type Caution uint8

// The degrees of caution.
const (
	Speculate Caution = iota // what holds now is taken to hold again, subject to a test
	ByLane                   // nothing is assumed, and an access is checked lane by lane
	Interpret                // it is left out of regions
)

// Conditions are what a region is compiled for, besides the registers.
type Conditions struct {
	Whole    bool // the group is every lane of its warps
	Dense    bool // and those are consecutive
	Packed   bool // it is so thinly spread that its threads are best gathered into rows of their own
	Observed bool // accesses and synchronisation must be announced
}

// A Request says what to compile.
type Request struct {
	*Function
	Machine
	Conditions
	Layout Layout
	Warps  int

	Start, Limit int         // the first instruction, and one that the group may not reach
	Held         []flow.Bits // the slots that other threads of the frame still need
	Caution      []Caution   // by instruction

	// AsLanes holds the registers whose patterns change too often to specialise on. Unpinned says the same of the
	// values of invariant registers.
	AsLanes  map[Slot]bool
	Unpinned bool
}

// A Region is compiled code, with what its caller must do.
type Region struct {
	Conditions
	Last int // the latest instruction that it runs
	End  int // where the group goes on

	// Loops says that End is a branch to its start, which the code takes itself if all threads do. A failure is then
	// that of the last trip alone.
	Loops bool

	Fill    []Slot // those whose lanes must first be written out
	Locals  []int  // the variables whose Cache must first be brought up to date
	Written []Slot // those that must have room for lanes

	Keeps  bool      // it keeps inactive threads' values in some register
	Unkept flow.Bits // the slots in which it does not

	Accesses int    // by each thread of the group
	Loads    []Load // if there are any, the code returns for them to be announced, and must then be resumed

	Shapes     map[Slot]*lanes.Pattern // the pattern that it requires of each register, or nil for none
	Assembly   *x86.Assembly
	FrameBytes int

	// RowCost is how long it takes for each row, and PackingCost how much longer it would if the rows were Packed.
	RowCost, PackingCost int

	patterns []*lanes.Pattern // that the code puts in registers, where the collector must be able to find them
}

// A Load is one that a region has checked, and whose results it has yet to write.
type Load struct {
	PC     int
	Cached *lower.Site // the site whose inline cache has the object
	Local  int         // or the variable, as in Cache

	// The frame has, at PointerAt, a host address. The offsets count from Displacement bytes past that.
	PointerAt, Displacement int

	Pattern   *lanes.Pattern
	OffsetsAt int // in the frame, if there is no pattern
}

// A Failure is the result of a region's code that has changed nothing. Success is zero.
type Failure int

// The failures. Any other is of an assumption about one instruction.
const (
	OtherShape  Failure = 1 + iota // a register's pattern or pinned value is not the one compiled for
	Unallocated                    // one of Written has no room for lanes
	StaleCache

	firstAssumption
)

// Instruction returns the instruction whose assumption has failed, if that is the cause.
func (f Failure) Instruction() (pc int, ok bool) {
	return int(f - firstAssumption), f >= firstAssumption
}

// Doubts are the signs that the present state is not the usual one, so that another time may give a better region.
type Doubts struct {
	Stale        bool  // some site's inline cache is out of date
	Instructions []int // those of which the usual assumption does not hold now
}

// Compile returns the region that starts where the request says, or nil if it would not be worth running.
// The code is made only if accept returns true.
func Compile(r *Request, accept func(Doubts) bool) *Region {
	b := newBuilder(r, 1, r.Limit)
	for b.walk(); b.again != nil; b.walk() {
		b = b.again
	}
	if !accept(b.doubts) || b.worth < leastWorth {
		return nil
	}
	return b.finish()
}

// BlindToNaNs reports whether a pure instruction gives the same result for any NaN as for another.
func BlindToNaNs(in *lower.Inst) bool {
	return strings.HasSuffix(in.Form.Name, ".f32") && slices.Contains(blindToNaNs, in.Mnemonic())
}

var blindToNaNs = []string{"add", "sub", "mul", "fma", "neg", "abs", "setp"}
