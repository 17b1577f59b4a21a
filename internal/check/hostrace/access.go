package hostrace

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// An Access is a load or a store of the host's, or a system call's use of a buffer.
type Access struct {
	Addr, Size uint64
	Certain    uint64 // how many of the first bytes it is known to use; only these are checked
	Writes     bool

	// Spins, if set, reports whether the access is the read of a loop that waits for its value to change.
	Spins func() bool
}

// A Verdict is what comes of an Access.
type Verdict struct {
	// Race, if not nil, lacks only the host's own position.
	Race *finding.Finding

	// Signals says that the access writes a word which running work may be polling.
	Signals bool

	// Follows, if not nil, is the operations that the host has seen finish by spinning on what they wrote.
	Follows check.Clock

	// ClearFrom and ClearTo bound the bytes round the access, in its page, at which another like it needs no check.
	ClearFrom, ClearTo uint64
}

// Check judges an access that the host is about to make. After a race it goes on as if the missing wait had been made.
func (c *Checker) Check(a Access) (v Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acquireRaised()
	var conflicts []conflict
	for p := range c.pagesIn(a.Addr, a.Certain) {
		from, to := max(a.Addr, p.addr)-p.addr, min(a.Addr+a.Certain-p.addr, c.pageSize)
		for _, u := range p.uses {
			if first := u.bytes.first(from, to); first < to && u.concerns(a) {
				conflicts = append(conflicts, conflict{u.source, p.addr + first})
			}
		}
	}
	if n := len(conflicts); n > 0 && !conflicts[n-1].isSignal() && a.Spins != nil && a.Spins() {
		v.Follows = c.notePolled(conflicts[n-1].source)
	}
	for _, k := range conflicts {
		if k.isSignal() {
			v.Signals = v.Signals || a.Writes && (k.op.running || k.op.kernel == "")
			if k.writes {
				c.acquire(k.source)
			}
		}
	}
	for _, k := range slices.Backward(conflicts) {
		if k.pending() && !k.isSignal() {
			v.Race = k.describe(a)
			c.forgive(k.op)
			break
		}
	}
	v.ClearFrom, v.ClearTo = c.clearRound(a)
	return v
}

// concerns reports whether the access would conflict with the source's, on the same bytes.
func (s *source) concerns(a Access) bool { return (a.Writes || s.writes) && s.pending() }

func (c *Checker) clearRound(a Access) (from, to uint64) {
	base := a.Addr &^ (c.pageSize - 1)
	to = c.pageSize
	if p := c.pages[base]; p != nil {
		for _, u := range p.uses {
			if u.concerns(a) {
				from = max(from, u.bytes.endBefore(a.Addr-base))
				to = u.bytes.first(a.Addr-base, to)
			}
		}
	}
	return base + from, base + to
}

// forgive acts as a wait for the stream of an operation that was not waited for, so that one missing wait makes one report.
func (c *Checker) forgive(late *operation) {
	clock := late.clock
	for _, ch := range c.chains {
		for _, op := range ch.operations {
			if op.Stream == late.Stream && op.Device == late.Device {
				clock = clock.Join(op.clock)
			}
		}
	}
	c.wait(clock)
}

// A conflict is a source that has touched a byte of a host access.
type conflict struct {
	*source
	addr uint64
}

func (op *operation) title() string {
	if op.kernel != "" {
		return demangle.Name(op.kernel) + " in " + op.Stream
	}
	return op.Name + " in " + op.Stream
}

func (k conflict) describe(a Access) *finding.Finding {
	access, other := finding.Access{Operation: "read", Address: a.Addr, Size: a.Size}, "a read"
	if a.Writes {
		access.Operation = "write"
	}
	if k.writes {
		other = "a write"
	}
	op, object := k.op, k.region.Object()
	party, locations, submitted := op.title(), op.Trace.Locations(finding.RoleCaller), "submitted"
	if op.kernel != "" {
		locations, submitted = k.trace(), "launched"
	}
	if len(locations) > 0 {
		locations[0].Role = finding.RoleOther
	}
	f := object.Finding(finding.Race, access, fmt.Sprintf("the host's %s of %s races with %s by %s", access.Operation, object.Title(), other, party))
	f.Locations = append(locations, f.Locations...)
	text := "nothing makes the host wait for " + party
	if at := op.Trace.Locations(finding.RoleLaunched); len(at) > 0 {
		text += fmt.Sprintf(", %s at %s", submitted, at[0].Short())
	}
	if k.addr != a.Addr {
		text += fmt.Sprintf("; they first meet at byte %d", k.addr-object.Base)
	}
	f.Details = append(f.Details, text)
	f.Notes = []string{k.advice()}
	return f
}

func (k conflict) advice() string {
	const wait = "wait first, with cudaStreamSynchronize, cudaEventSynchronize or cudaDeviceSynchronize"
	switch op := k.op; {
	case op.kernel == "":
		return "the call only queues the work, which uses the memory later; " + wait
	case k.writes && k.phase < op.readsAcquired:
		return "the kernel raises a flag after the write, but no fence publishes the write to the host; put __threadfence_system() between the two"
	case op.readsAcquired > 0:
		return "the kernel's access comes after the flag that it raises; raise the flag last, or " + wait
	}
	return "a launch returns before the kernel has run; " + wait
}
