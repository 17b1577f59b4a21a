// Package hostend checks the ends of a copy that lie in the program's own memory, and keeps a bad copy from doing harm.
package hostend

import (
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Checker knows the objects in the program's own memory, as one call sees them. It is used under the System's lock.
type Checker interface {
	// CheckHost returns the finding for an access that leaves its object or outlives it. Otherwise it returns the
	// object, if that can come to an end. later says that a graph will make the access, by when a vector may have grown.
	CheckHost(a finding.Access, later bool) (Object, *finding.Finding)
}

// An Object is a heap block or a stack variable that a copy uses.
type Object interface {
	// Keep says that a graph now refers to the object.
	Keep()

	// Recheck returns the finding for an access that a later call makes, if the object's life has ended.
	Recheck(by Checker, a finding.Access) *finding.Finding
}

// An End is an end of a copy in the program's own memory. After a finding the copy goes ahead, as on a GPU, but it
// writes nothing outside the object: the program would otherwise crash somewhere else.
type End struct {
	memcopy.Memory
	access finding.Access
	object Object
	limit  atomic.Pointer[finding.Memory] // after a finding, the bytes that may still be written
}

// Check returns the end that makes an access, or nil if there is nothing to watch, and the finding for a bad access.
// A finding with no end means that the copy cannot go ahead. by may be nil.
func Check(by Checker, host memcopy.Memory, a finding.Access, later bool) (*End, *finding.Finding) {
	if by == nil {
		return nil, nil
	}
	object, f := by.CheckHost(a, later)
	if object == nil && f == nil {
		return nil, nil
	}
	e := &End{Memory: host, access: a, object: object}
	if f == nil {
		return e, nil
	}
	last := a.Address + a.Size - 1
	if _, err := host.ReadAt(make([]byte, 1), int64(last)); err != nil || last < a.Address { // a GPU's driver would crash
		return nil, f
	}
	e.confine(f)
	return e, f
}

// Keep says that a graph now refers to the end. e may be nil.
func (e *End) Keep() {
	if e != nil && e.object != nil {
		e.object.Keep()
	}
}

// Recheck returns the finding for a launch of that graph, if the end's memory has gone.
// added is where the copy was put in the graph. e may be nil.
func (e *End) Recheck(by Checker, added memory.Trace) *finding.Finding {
	if e == nil || e.object == nil {
		return nil
	}
	f := e.object.Recheck(by, e.access)
	if f == nil {
		e.limit.Store(nil) // a function may be called again
		return nil
	}
	if at := added.Locations(finding.RoleOther); len(at) > 0 {
		f.Locations = append(at[:1:1], f.Locations...)
		f.Details = append(f.Details, "the copy was put in the graph at "+at[0].Short()+"; a graph keeps the address, not the bytes")
	}
	e.confine(f)
	return f
}

func (e *End) confine(f *finding.Finding) {
	var writable finding.Memory
	if f.Kind == finding.OutOfBounds {
		writable = *f.Memory
	}
	e.limit.Store(&writable)
}

// Guard returns the endpoint, confined if there has been a finding. e may be nil.
func (e *End) Guard(at memcopy.Endpoint) memcopy.Endpoint {
	if e != nil && at.Host != nil && e.limit.Load() != nil {
		at.Host = e
	}
	return at
}

// ReadAt never fails: that the bytes are missing has been reported.
func (e *End) ReadAt(b []byte, addr int64) (int, error) {
	n, _ := e.Memory.ReadAt(b, addr)
	clear(b[max(n, 0):])
	return len(b), nil
}

// WriteAt drops what lies outside the limit.
func (e *End) WriteAt(b []byte, addr int64) (int, error) {
	limit := e.limit.Load()
	start, end := max(addr, int64(limit.Address)), min(addr+int64(len(b)), int64(limit.Address+limit.Size))
	if start < end {
		if _, err := e.Memory.WriteAt(b[start-addr:end-addr], start); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}
