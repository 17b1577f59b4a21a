// Package cuda is CUDA's host semantics: devices, contexts, memory, streams, events and graphs, with the
// checks on the calls that use them. The Go API and the run, compare and exec commands are its front ends.
// Another library queues work of its own as a Task.
//
// Work is asynchronous, but runs one operation at a time in the order submitted, so a run is repeatable.
// Only an operation that is waiting, for the host or for another stream, lets a later one go first.
//
// Everything here is safe for concurrent use. One mutex, the System's, guards all of it, and is not held
// while an operation runs. Unexported methods expect it to be held, unless they say otherwise.
package cuda

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/uninit"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/conditional"
	"github.com/ptxemu/ptxemu/internal/cuda/deadlock"
	"github.com/ptxemu/ptxemu/internal/cuda/device"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/operand"
	"github.com/ptxemu/ptxemu/internal/cuda/runlog"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Options configure a System. The zero value is one card with the default checks.
type Options struct {
	Checks check.Set // zero means check.Default

	// Engine says how to run launches. Its SkipSync follows from Checks, and its Suppress applies to
	// every finding, not only to the engine's.
	Engine engine.Options

	KeepRegisters bool // for a debugger, as in engine.Module

	Card    *arch.Model   // of every device; nil leaves it to each process: see Process.Card
	Timeout time.Duration // for each launch; zero means none
	Devices int           // zero means one
	Memory  uint64        // of each device; zero means the card's

	// SelectLaunch, if set, is asked once for each launch, in the order submitted, whether its findings are reported.
	// One that is not selected still runs, as if each of its findings were suppressed. symbol is the kernel's name in
	// PTX. Calls do not overlap. It may not call into the System.
	SelectLaunch func(symbol string) bool

	// APIErrors says which failed calls are findings.
	APIErrors APIErrors

	// Observers watch every operation, after the checkers that Checks asks for.
	Observers []check.Observer

	// OnFinding is called with a copy of each finding or warning when it is first made, unless it is suppressed.
	// Calls do not overlap. It may not call into the System.
	OnFinding func(*finding.Finding)

	// OnFailure is called when submitted work cannot be done: it is unsupported, ran out of time or was
	// interrupted. It may not call into the System.
	OnFailure func(error)
}

// APIErrors is a choice of the failed calls that are findings.
type APIErrors uint8

// The choices.
const (
	ReportMisuse       APIErrors = iota // calls that no correct program makes, but not probes such as a huge allocation
	ReportAllAPIErrors                  // every failed call; the front reports those that are no misuse
	ReportNoAPIErrors                   // none
)

// A Device is one emulated GPU.
type Device = device.Device

// MaxDevices is the most devices that a System can have.
const MaxDevices = 64

// A System is a machine's worth of emulated GPUs, with one address space and one log of findings.
type System struct {
	Space *memory.Space

	options   Options
	life      context.Context
	devices   []*Device
	observers []check.Observer
	defined   *uninit.Checker // among observers, or nil
	log       *runlog.Log

	conditions conditional.Table // which kernels use without the lock

	mu           sync.Mutex
	queue        queue
	failure      error
	skipped      []string // see Skipped
	serial       uint64   // the last identifier given to anything
	reservations *vmm.Reservations
	allocs       *allocs.System
}

// New returns a System. When ctx ends, running work is interrupted and no more is run.
func New(ctx context.Context, options Options) *System {
	options.Checks = cmp.Or(options.Checks, check.Default) | check.Memory
	options.Engine.SkipSync = !options.Checks.Has(check.Sync)
	space := memory.NewSpace()
	s := &System{
		Space:        space,
		options:      options,
		life:         ctx,
		log:          runlog.New(options.Engine.Suppress),
		reservations: vmm.NewReservations(space),
		queue:        queue{stalled: map[*op]deadlock.Record{}},
	}
	s.allocs = &allocs.System{Locker: &s.mu, Space: space, Log: s.log, NewID: s.newID, Exports: map[allocs.Handle]any{}}
	s.observers = slices.Concat(s.checkers(), options.Observers)
	for ordinal := range min(max(options.Devices, 1), MaxDevices) {
		s.devices = append(s.devices, device.New(ordinal))
	}
	return s
}

// APIErrors returns which failed calls are findings.
func (s *System) APIErrors() APIErrors { return s.options.APIErrors }

// Devices returns the cards, in order.
func (s *System) Devices() []*Device { return s.devices }

// Device returns the card with the given ordinal.
func (s *System) Device(ordinal int) (*Device, error) {
	if ordinal < 0 || ordinal >= len(s.devices) {
		return nil, errcode.Errorf(errcode.InvalidDevice, "there is no device %d", ordinal)
	}
	return s.devices[ordinal], nil
}

// Err returns why submitted work first could not be done, or nil. A bug in the program is no such reason.
func (s *System) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// Skipped says what reported faults have kept from running. Where the fault was not reported, that is in
// Summary.Unchecked instead.
func (s *System) Skipped() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.skipped)
}

// Activity returns a number that changes whenever work is submitted or finishes, and whether any is unfinished.
func (s *System) Activity() (events uint64, busy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.events, s.queue.working() || len(s.queue.stalled) > 0
}

// A Summary is what a System has checked and found.
type Summary = runlog.Summary

// Summary returns what has been checked and found so far.
func (s *System) Summary() Summary {
	summary := s.log.Summary()
	summary.Checks = s.options.Checks
	return summary
}

// report logs a finding of the host's after those of the work submitted before it, so that the log's
// order does not depend on how far that work has got.
func (s *System) report(n note) {
	if s.queue.working() {
		s.enqueue(&op{work: n}, nil)
	} else {
		n.perform()
	}
}

// A note is the work of logging a finding.
type note struct {
	process *Process
	finding *finding.Finding
}

func (n note) perform() {
	if n.process.sys.log.Add(n.finding) {
		n.process.noteFindings(n.finding)
	}
}

func (s *System) newID() uint64 {
	s.serial++
	return s.serial
}

// A Call is the call in the program that something is done for.
type Call struct {
	Name  string       // "cudaMemcpy"
	Trace memory.Trace // may be nil

	// By is the command and the test that made the call, or nil where there is no program.
	By *finding.Encounter

	// ByFramework says that a garbage-collected framework made the call, so what it allocates is never the user's leak.
	ByFramework bool

	// Host checks the program's own memory, or is nil. It serves only until the call returns.
	Host HostChecker

	// Caller is the host thread, with its own mode of capture.
	Caller CaptureOwner

	inGraph  bool         // the work goes in a graph
	forLater bool         // and that has yet to be instantiated
	child    *child       // set if a kernel makes the call
	operand  *operand.Use // set while a task's operand is checked
	advice   string       // as in check.Operation
}

// blame makes f a finding about the call.
func (c Call) blame(f *finding.Finding) {
	frames := c.Trace.Locations(finding.RoleCaller)
	if len(frames) > 0 {
		frames[0].Role = finding.RoleAccess
	}
	f.Locations = append(frames, f.Locations...)
	f.Count = 1
	finding.ListEncounter(f, c.By)
	if c.operand != nil {
		c.operand.Reword(f)
	} else if c.Name != "" {
		f.Message = c.Name + ": " + f.Message
	}
}
