// Package watch catches a program's own accesses to pinned, managed and registered memory, for check/hostrace to judge.
//
// The pages that hold bytes which unwaited work has touched are protected. The stand-in library asks about each fault, and
// about each system call that is given such a page, and every answer carries the changes of protection that are due.
// shim/c/watch.c is the other end.
package watch

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/ptxemu/ptxemu/internal/check/hostrace"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Program is what a Watch needs of the process.
type Program interface {
	io.ReaderAt

	// CallsCUDA reports whether an address has been in the stack of one of the process's calls.
	CallsCUDA(returnAddr uint64) bool

	// Resident reports whether a page may be in the process's page tables.
	Resident(page uint64) bool

	// Unsteppable says why the process cannot be taken through a fault or a system call on a protected page, or returns "".
	Unsteppable() string

	// PrepareToProtect has the process's memory read, written and described as if the pages of some registered memory were
	// not protected, for as long as the region lives. It reports whether that can be done, and whether the pages are read-only anyway.
	PrepareToProtect(r *memory.Region, give wire.Giver) (ok, readOnly bool)
}

// A Watch is the state of one process's pages. It is safe for concurrent use.
type Watch struct {
	host       *cuda.Process
	program    Program
	incomplete func(error)

	mu        sync.Mutex
	stale     bool // the library has yet to hear of some change
	race      *finding.Finding
	guards    guards
	snapshots map[uint64][]byte // of the gaps that work only reads, by page
	evicted   map[uint64]breach // the gaps that it writes, by page, with what to report if the host touches them
	reported  map[string]bool   // the causes of the breaches so far
	steps     uint64
	lastStep  uint64 // its address
	decoder   decoder
}

// New returns a watch, or nil if the process's accesses are not to be checked. incomplete is told of those that cannot be.
func New(host *cuda.Process, program Program, incomplete func(error)) *Watch {
	checker := host.HostRaces()
	if checker == nil {
		return nil
	}
	return &Watch{
		host: host, program: program, incomplete: incomplete, guards: newGuards(checker), decoder: nativeDecoder(),
		snapshots: map[uint64][]byte{}, evicted: map[uint64]breach{}, reported: map[string]bool{},
	}
}

// Registered prepares to watch memory that a thread has just registered. w may be nil.
func (w *Watch) Registered(r *memory.Region, onStack func() bool, give wire.Giver) {
	if w == nil {
		return
	}
	p := placement{onStack: onStack()}
	p.protectable, p.readOnly = w.program.PrepareToProtect(r, give)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.guards.place(r, p)
}

// Active reports whether the process has memory to watch. w may be nil.
func (w *Watch) Active() bool { return w != nil && w.host.SharesMemory() }

// Update brings the process's protections up to date, through a thread that is about to run the program's code.
// With settle, it first lets the work that has been submitted run. w may be nil.
func (w *Watch) Update(give wire.Giver, settle bool) error {
	if w == nil {
		return nil
	}
	if settle {
		w.host.Settle()
	}
	order, due := w.updateOrder()
	if !due {
		return nil
	}
	_, err := give(order)
	return err
}

func (w *Watch) updateOrder() (order wire.Order, due bool) {
	checker := w.host.HostRaces()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh(checker)
	g := &w.guards
	if g.stackInUse == "" && w.host.HasCallbacks() { // before any runs, since only a lone thread can change such pages
		g.spareStack("uses callbacks")
		w.stale = w.stale || len(g.edges) > 0
	}
	if w.stale && !g.begun {
		g.begun = true
		g.restrict(w.program.Unsteppable())
	}
	order.Op = wire.UpdateWatch
	if g.wholePagesOnly != "" {
		order.Words[0] = 1
	}
	return order, w.stale
}

// refresh takes the checker's changes, where the library is not waiting to hear of them.
func (w *Watch) refresh(checker *hostrace.Checker) {
	if w.takeChanges(checker) {
		w.stale = true
		w.guards.forgetReprieves()
	}
}

// takeChanges reports whether any is of a page that is or was wanted.
func (w *Watch) takeChanges(checker *hostrace.Checker) bool {
	changes := checker.Changes()
	for _, c := range changes {
		delete(w.snapshots, c.Page)
	}
	return w.guards.want(changes)
}

// CheckRead judges a read that a call makes for the program. w may be nil.
func (w *Watch) CheckRead(site cuda.Call, addr, size uint64) {
	if !w.Active() {
		return
	}
	if race := w.host.HostRaces().Check(hostrace.Access{Addr: addr, Size: size, Certain: size}).Race; race != nil {
		w.host.BlameHostRace(site, race)
	}
}

// Serve answers a wire.Watch request. site is where the thread is, if the request has its stack.
func (w *Watch) Serve(request wire.WatchRequest, site cuda.Call) wire.Order {
	if request.Event == wire.WatchSignalled {
		w.host.SettleAfterSignal()
	}
	checker := w.host.HostRaces()
	w.mu.Lock()
	defer w.mu.Unlock()
	g := &w.guards
	if request.Flags&(wire.WatchThreaded|wire.WatchForked) != 0 {
		checker.AssumeSignalsSeen()
	}
	if request.Flags&wire.WatchAsyncIO != 0 {
		g.restrict("has begun asynchronous input or output")
	}
	if request.Flags&wire.WatchNotPreloaded != 0 {
		g.restrict("was started without ptxemu's LD_PRELOAD")
	}
	if request.Flags&wire.WatchThreaded != 0 {
		g.spareStack("has a second thread")
	}
	if request.Flags&wire.WatchNeedsStack != 0 {
		g.spareStack("handles signals, or its system calls cannot be caught")
	}
	g.spareSignalStack(request.SignalStack)
	w.steps += request.Steps

	var reply wire.WatchReply
	switch request.Event {
	case wire.WatchFault:
		reply = w.fault(checker, request)
	case wire.WatchBuffer:
		w.race = checker.Check(hostrace.Access{Addr: request.Addr, Size: request.Size, Certain: request.Size, Writes: request.Writes()}).Race
	case wire.WatchStack:
		if w.race != nil {
			w.host.BlameHostRace(site, w.race)
		}
		w.race = nil
	}
	if w.race != nil {
		reply.Flags |= wire.WatchWantsStack
	}

	// Taking a stack reads the loader's and Python's objects on the heap.
	g.hold(request.Holds, w.race != nil)
	w.plan(checker)
	changes, more := g.take(wire.MaxProtections)
	if more {
		reply.Flags |= wire.WatchHasMore
	}
	w.stale = more
	reply.Protection = g.protectionAt(request.Addr)
	reply.Steps = stepsPerRequest
	reply.Bounds = g.bounds

	order := wire.Order{Op: wire.Return}
	order.Payload, _ = binary.Append(nil, binary.NativeEndian, reply) // the sizes of both are fixed
	order.Payload, _ = binary.Append(order.Payload, binary.NativeEndian, changes)
	return order
}

func (w *Watch) fault(checker *hostrace.Checker, request wire.WatchRequest) (reply wire.WatchReply) {
	g := &w.guards
	if !g.forbids(request.Addr, request.Writes()) {
		return reply
	}
	reply.Flags = wire.WatchGuarded
	var code [maxInstruction]byte
	_, _ = w.program.ReadAt(code[:], int64(request.PC)) // what is missing is beyond the instruction
	in := w.decoder(code)
	inLibc := request.Flags&wire.WatchInLibc != 0

	a := hostrace.Access{Addr: request.Addr, Size: in.size, Certain: in.size, Writes: request.Writes()}
	overReads := inLibc && !a.Writes // as memcmp does
	if overReads || g.mayStraddle(a.Addr) || in.mustAlign && a.Addr%a.Size != 0 {
		a.Certain = 1
	}
	if !a.Writes {
		search := spinSearch{code: w.program, decoder: nativeDataflow(), callsCUDA: w.program.CallsCUDA}
		a.Spins = func() bool { return search.spinsAt(request.PC) }
	}
	v := hostrace.Verdict{ClearFrom: g.pageOf(a.Addr), ClearTo: g.pageOf(a.Addr) + g.pageSize}
	if request.Flags&wire.WatchCheckedLater == 0 || g.wholePagesOnly != "" {
		v = checker.Check(a)
	}
	if v.Follows != nil {
		w.host.OrderAfter(v.Follows)
	}
	w.race = v.Race
	reply.ClearFrom, reply.ClearTo = v.ClearFrom, v.ClearTo
	shared := request.Flags&(wire.WatchThreaded|wire.WatchForked) != 0
	switch {
	case g.wholePagesOnly != "":
		g.reprieve(a.Addr, untilNextChange, g.wholePagesOnly)
	case v.Race != nil:
	case in.atomic && inLibc && shared: // the kernel must be able to read its word
		g.reprieve(a.Addr, forGood, "it shares a page with a lock; give it pages of its own")
	case request.Flags&wire.WatchCannotStep != 0:
		g.reprieve(a.Addr, untilNextChange, "it shares a page with an atomic variable; give it pages of its own")
	case v.Signals:
		reply.Flags |= wire.WatchSignals
	case w.steps >= w.maxSteps(g.pageOf(a.Addr)):
		g.reprieve(a.Addr, untilNextChange, tooManySteps)
	case a.Writes || a.Addr != w.lastStep: // or else it is polling
		w.steps++
	}
	w.lastStep = a.Addr
	return reply
}

// maxSteps limits the accesses to the other bytes of protected pages, each of which takes microseconds. A page is given up sooner if
// a snapshot can check it, or if its other bytes are in constant use, as a stack's are.
func (w *Watch) maxSteps(page uint64) uint64 {
	if g := &w.guards; g.applied[page] == hostrace.GuardWrites || g.holdsFrames(page) {
		return 1 << 18
	}
	return 1 << 20
}

// stepsPerRequest is how many of them the library may let through by itself.
const stepsPerRequest = 1 << 12

const tooManySteps = "the host made too many accesses to other bytes of such pages; align the buffers to pages"
