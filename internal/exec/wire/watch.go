package wire

import "encoding/binary"

// The requests by which the library has the host's own accesses checked. One thread at a time makes them, on a connection
// that serves no other purpose. shim/c/watch.c declares the same layouts.

// WatchFile is in the run's folder if the host's accesses are to be checked. The library must know before it first connects.
const WatchFile = "watch"

// A WatchEvent is the reason for a Watch request.
type WatchEvent uint64

// The events.
const (
	WatchUpdate    WatchEvent = iota // only the changes of protection are wanted
	WatchFault                       // the instruction at PC has faulted at Addr
	WatchBuffer                      // a system call, or a string instruction, uses Size bytes at Addr
	WatchStack                       // the request's frames are those of the race that the last reply told of
	WatchSignalled                   // the thread has made the write that WatchSignals told of
)

// The flags of a WatchRequest.
const (
	WatchWrites       = 1 << iota
	WatchInLibc       // the instruction is libc's, but not in memcpy, memset or a mutex's wrapper
	WatchCannotStep   // it cannot be run alone
	WatchThreaded     // the program has created a thread, or run a callback
	WatchForked       // or a process
	WatchAsyncIO      // it has begun input or output whose end is not seen
	WatchNotPreloaded // its calls of libc do not come through the library
	WatchCheckedLater // the read is a string function's, which will tell of the bytes that it needed
	WatchNeedsStack   // the pages of its stack cannot be protected while frames lie on them
)

// A Range is the addresses from From up to To.
type Range struct{ From, To uint64 }

// Edges, as a hold, stands for every page that registered memory shares with other objects.
var Edges = Range{0, 1}

// A WatchRequest is the arguments of a Watch request.
type WatchRequest struct {
	Event          WatchEvent
	Flags          uint64
	Addr, Size, PC uint64
	Steps          uint64  // accesses that the library has let through by itself since its last request
	SignalStack    Range   // the thread's, if it has one
	Holds          []Range // the buffers of system calls that are under way, which must not be protected
}

// Writes reports whether the access is a write.
func (r WatchRequest) Writes() bool { return r.Flags&WatchWrites != 0 }

// WatchRequest decodes the arguments of a Watch request.
func (r Request) WatchRequest() WatchRequest {
	const fixedWords = 8
	w := WatchRequest{Event: WatchEvent(r.Word(0)), Flags: r.Word(1), Addr: r.Word(2), Size: r.Word(3), PC: r.Word(4), Steps: r.Word(5)}
	w.SignalStack = Range{r.Word(6), r.Word(7)}
	for i := fixedWords; i < len(r.Args)/8; i += 2 {
		w.Holds = append(w.Holds, Range{r.Word(i), r.Word(i + 1)})
	}
	return w
}

// The flags of a WatchReply.
const (
	WatchGuarded    = 1 << iota // the fault was on a page that ptxemu had protected
	WatchWantsStack             // the access is a race
	WatchSignals                // the write is one that work is polling for
	WatchHasMore                // more changes of protection are due
)

// The indices of WatchReply.Bounds.
const (
	RegisteredBounds = iota
	AllocatedBounds
)

// A WatchReply starts the payload of the answer to a Watch request. The changes of protection follow it.
type WatchReply struct {
	Flags      uint64
	Protection uint64 // of the page of Addr, once those are made

	// Until the next request, the library may let through Steps accesses of the same direction that lie between these.
	ClearFrom, ClearTo, Steps uint64

	Bounds [2]Range // no page outside these is protected, or waiting to be
}

// A Protection is a change to some pages.
type Protection struct {
	Range
	Allows uint64
}

// The bits of Protection.Allows, which are mprotect's.
const (
	AllowsReads = 1 << iota
	AllowsWrites
)

// Evict, as Protection.Allows, leaves the protection alone and takes the pages out of the page tables. They must be shared ones.
const Evict = 1 << 8

// OnStack is set in Protection.Allows for pages that frames lie on, which are to be protected only while the program's own code runs.
const OnStack = 1 << 9

// MaxProtections is how many changes one reply has room for.
var MaxProtections = (MaxPayload - binary.Size(WatchReply{})) / binary.Size(Protection{})
