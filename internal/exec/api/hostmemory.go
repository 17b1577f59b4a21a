package api

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/hostmem"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// hostChecker returns the checker of the program's own memory for a request, or nil if that came with no stack.
func (t *thread) hostChecker(request wire.Request) cuda.HostChecker {
	if request.Stack == 0 {
		return nil
	}
	if t.hostThread == nil {
		t.hostThread = t.hostMemory.NewThread()
	}
	return t.hostThread.InCall(request.Stack, request.Frames)
}

// CheckHost refuses a call that would itself read or write past the end of a host object, or use one that has gone.
// Copies need not ask, since a stream checks them.
func (c *Call) CheckHost(operation string, addr, size uint64) error {
	if c.Site.Host == nil || size == 0 {
		return nil
	}
	_, f := c.Site.Host.CheckHost(finding.Access{Operation: operation, Address: addr, Size: size}, false)
	if f == nil {
		return nil
	}
	c.Host.Blame(c.Site, f)
	return &errcode.Error{Code: errcode.InvalidValue, Cause: f}
}

// WatchRegistered makes it a finding to release the memory that the call has registered at addr, until it is unregistered.
// It also lets the race check watch the host's accesses to it.
func (c *Call) WatchRegistered(addr uint64) {
	caller, ok := c.Site.Host.(*hostmem.Caller)
	if info, found := c.Host.Pointer(addr); ok && found {
		caller.Registered(info.Region, c.Site.Trace)
		c.watch.Registered(info.Region, func() bool { return caller.OnStack(addr) || c.Program.Describe(addr) == "stack" }, c.Give)
	}
}

// finalizers are the functions in which a process destroys its globals. What they release, no later work can use.
var finalizers = []string{"exit", "Py_FinalizeEx"}

// released answers a wire.Release.
func (c *Call) released(request wire.Request) {
	c.blameRelease(c.hostMemory.Released(request.Word(0), request.Word(1), request.Word(2), c.Site.Trace))
}

// blameRelease reports f, unless it is nil.
func (c *Call) blameRelease(f *finding.Finding) {
	if f != nil && !slices.ContainsFunc(c.Program.Functions(c.Frames), func(name string) bool { return slices.Contains(finalizers, name) }) {
		c.Host.Blame(c.Site, f)
	}
}

// checkSinceLastCall judges what the program has done that shows only when it next makes a call.
func (c *Call) checkSinceLastCall() {
	if caller, ok := c.Site.Host.(*hostmem.Caller); ok {
		c.blameRelease(caller.Returned())
	}
	c.watch.CheckSnapshots(c.Site)
}

// CheckRead checks, for races, the call's own read of an argument that the program passed by address.
func (c *Call) CheckRead(addr uint64, size int) { c.watch.CheckRead(c.Site, addr, uint64(size)) }
