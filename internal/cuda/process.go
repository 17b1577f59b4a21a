package cuda

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/deadlock"
	"github.com/ptxemu/ptxemu/internal/cuda/device"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/cuda/suballoc"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Hooks connect a Process to the program that it stands for. Each may be nil, and only CanAct may call
// into the System.
type Hooks struct {
	// Memory is the program's own memory, by address.
	Memory Memory

	// Describe says what the program has at an address: "heap", "stack", "static" or just "memory",
	// or "" if nothing is mapped there. It must be set if Memory is.
	Describe func(addr uint64) string

	// Share returns zeroed bytes for managed or pinned memory that the program sees at addr, which starts
	// a page and has its pages to itself. release, if not nil, is called when they are freed.
	Share func(addr, size uint64) (bytes []byte, release func(), err error)

	// SeesAccesses says that the host's own accesses are checked: the front end has them judged by HostRaces, and managed
	// and pinned memory are undefined until they are written.
	SeesAccesses bool

	// CanAct reports whether the program has a thread, besides those that wait for work, that could yet write memory
	// or submit work. Without it, the program is taken to have one thread.
	CanAct func(Stall) bool

	// Command is the program's command line, with no test.
	Command *finding.Encounter

	// Registered returns the device code that the program has made known so far, for the choice of its card.
	Registered func() []arch.Code

	// Output takes what kernels print, and Asserts the text of their failed assertions.
	Output, Asserts io.Writer
}

// A Process is one program's use of a System. Its pointers mean nothing in another.
type Process struct {
	sys    *System
	hooks  Hooks
	life   context.Context
	cancel context.CancelCauseFunc

	observers []check.Observer // the system's, and the watch's checker
	watch     *hostWatch       // nil unless the host's accesses are checked

	cards   *device.Choice
	allocs  *allocs.Table
	pools   *mempool.Pools
	virtual *vmm.Process

	contexts  []*Context
	primaries map[*Device]*Context
	captures  []*capture           // that have not ended
	reclaimed []*allocs.Allocation // freed by a reset and not by the program; kept only for the leak check
	heaps     suballoc.Heaps
	stale     staleRanges

	awaited   []*op // one for each host thread that is waiting for work
	launches  int   // that have started and not finished
	callbacks int   // likewise
	progress  deadlock.Progress
	syncs     uint64 // how often the host has waited for work, which is when pools give memory back

	hasCallbacks atomic.Bool

	recent   findingList // see Recover
	failures []string

	ended, killed, muted bool
}

// Why a process's work is stopped.
var (
	errEnded       = errors.New("the process has ended") // which is no failure: its work was done first
	errKilled      = errors.New("its process was killed")
	errExitedFirst = errors.New("the process exited while its work was waiting for it")
)

// killedGrace is how long the work of a killed process may go on, since its findings may explain a crash.
const killedGrace = 2 * time.Second

// NewProcess returns a process with no contexts yet.
func (s *System) NewProcess(hooks Hooks) *Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Process{sys: s, hooks: hooks, primaries: map[*Device]*Context{}}
	p.cards = &device.Choice{
		Named: s.options.Card, Memory: s.options.Memory, Devices: len(s.devices), Registered: hooks.Registered, Chosen: s.log.AddCardChoice,
	}
	owner := s.Space.NewContext(int(s.newID()))
	owner.HostMemory = hooks.Describe
	p.allocs = s.allocs.NewTable(owner, p.cards, allocs.Host{
		Memory: hooks.Memory, Share: hooks.Share, Began: p.poison, Ended: func(r *memory.Region) { p.watch.forget(r) },
	})
	p.pools = mempool.NewPools(p.allocs, func() uint64 { return p.syncs }, p.drain)
	p.virtual = s.reservations.NewProcess(p.allocs, s.devices, p.drain)
	p.observe()
	p.life, p.cancel = context.WithCancelCause(s.life)
	return p
}

// poison makes new managed or pinned memory undefined, if the host's writes to it will be seen.
func (p *Process) poison(r *memory.Region) {
	if p.hooks.SeesAccesses && p.sys.defined != nil {
		p.sys.defined.Poison(r)
	}
}

// Card is device.Choice.Card. The System's lock may be held or not.
func (p *Process) Card(loading ...arch.Code) *arch.Model { return p.cards.Card(loading...) }

// View returns the device as the process sees it.
func (p *Process) View(d *Device) device.View { return p.cards.View(d) }

// System returns the system that the process uses.
func (p *Process) System() *System { return p.sys }

// Blame logs a finding that a front end made itself about one of the process's calls.
func (p *Process) Blame(call Call, f *finding.Finding) {
	defer p.lock()()
	p.blame(call, f)
}

// BlameFailedCall is Blame for a finding that makes the call fail.
func (p *Process) BlameFailedCall(call Call, f *finding.Finding) {
	defer p.lock()()
	p.blameFailedCall(call, f)
}

// refuse fails a call with a finding.
func (p *Process) refuse(call Call, code errcode.Code, f *finding.Finding) error {
	p.blameFailedCall(call, f)
	return code.Because(f)
}

func (p *Process) blameFailedCall(call Call, f *finding.Finding) {
	if p.sys.options.APIErrors == ReportNoAPIErrors && call.operand == nil { // on a GPU, a bad operand is a kernel's fault
		call.blame(f)
	} else {
		p.blame(call, f)
	}
}

func (p *Process) blame(call Call, f *finding.Finding) {
	call.blame(f)
	if !p.muted {
		p.sys.report(note{p, f})
	}
}

// Mute drops the findings of all that the process does from now on. It is for when a call of the program's could
// not be emulated, since what the program then does with missing results is not its own fault.
func (p *Process) Mute() {
	defer p.lock()()
	p.muted = true
}

// End waits for the process's work, reports what it leaked if that check is on, and frees all that it held.
func (p *Process) End() {
	s := p.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.ended {
		return
	}
	p.ended = true
	p.drain()
	if s.options.Checks.Has(check.Leak) && !p.muted {
		p.reportLeaks(nil)
	}
	for _, c := range slices.Clone(p.contexts) {
		c.destroy(Call{})
	}
	for a := range p.allocs.All() {
		p.allocs.Release(a, nil)
	}
	p.virtual.End()
	p.cancel(errEnded)
	if len(s.queue.ready) > 0 {
		p.await(s.enqueue(&op{}, nil)) // its findings may be queued behind another process's work
	}
}

// Killed says that the process crashed or was killed, and so had no chance to free its memory. Work that is not done
// within killedGrace is stopped, and fails the run. End must still be called, and may be under way.
func (p *Process) Killed() {
	defer p.lock()()
	p.killed = true
	timer := time.AfterFunc(killedGrace, func() { p.cancel(errKilled) })
	context.AfterFunc(p.life, func() { timer.Stop() })
}

// Abort is Killed and End.
func (p *Process) Abort() {
	p.Killed()
	p.End()
}

func (p *Process) lock() (unlock func()) {
	p.sys.mu.Lock()
	return p.sys.mu.Unlock
}

// drain waits for the work submitted so far to all of the process's contexts.
func (p *Process) drain() {
	for _, c := range slices.Clone(p.contexts) {
		c.drain()
	}
}
