package memory

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Trace gives the source positions of a call, innermost first. It is asked only when a finding
// needs them, so it may be slow. The caller sets their Role.
type Trace func() []finding.Location

// Locations returns the trace's positions in the given role, but for outer frames that have their own. A nil trace has none.
func (t Trace) Locations(role finding.Role) []finding.Location {
	if t == nil {
		return nil
	}
	locations := append([]finding.Location(nil), t()...)
	for i := range locations {
		if i == 0 || locations[i].Role == "" {
			locations[i].Role = role
		}
	}
	return locations
}

// A Context owns regions, and sees only its own and those shared with it.
type Context struct {
	Space   *Space
	ID      uint64
	Process int // contexts of one process see each other's Portable regions

	// HostMemory, if set, says what the host has at an address: "heap", "stack", "static" or just
	// "memory", or "" if nothing is mapped there.
	HostMemory func(addr uint64) string

	// GrantedBy, if set, is what opens the context's regions to a device, for a context that only owns memory.
	GrantedBy string

	peers  sync.Map // from *Context to Protection
	packed directoryOwner
}

// SetPeer opens or closes other's memory to c.
func (c *Context) SetPeer(other *Context, open bool) {
	if open {
		c.SetAccess(other, ReadWrite)
	} else {
		c.SetAccess(other, NoAccess)
	}
}

// SetAccess limits what code in c may do to other's memory.
func (c *Context) SetAccess(other *Context, p Protection) {
	if p == NoAccess {
		c.peers.Delete(other)
	} else {
		c.peers.Store(other, p)
	}
}

// access returns what code in c may do to r, whatever r's own protection.
func (c *Context) access(r *Region) Protection {
	if r.Owner == c || r.Portable && r.Owner.Process == c.Process {
		return ReadWrite
	}
	if p, peer := c.peers.Load(r.Owner); peer {
		return p.(Protection)
	}
	return NoAccess
}

// Sees reports whether code in c may use r.
func (c *Context) Sees(r *Region) bool { return c.access(r) != NoAccess }

// A Protection limits what device code may do to a region.
type Protection uint32

// The protections, from weakest to strongest.
const (
	ReadWrite Protection = iota
	ReadOnly
	NoAccess
	freed
)

// A Region is a range of addresses over part of a backing store: an allocation, a module variable, or another
// view of one (a sub-slice, an IPC or virtual memory mapping) with bounds of its own.
// Its exported fields do not change once it is mapped.
type Region struct {
	Base, Size uint64
	protection atomic.Uint32
	Owner      *Context
	Backing    *Backing
	Offset     uint64 // of Base in Backing

	Kind      alloctable.Kind
	Portable  bool
	Name      string // what the user calls it, if known
	Allocated Trace
	Multicast *MulticastMapping // nil unless it maps a multicast object
	Tag       any               // for the use of the package that mapped it

	freedAt atomic.Pointer[Trace]
}

// HostVisible reports whether the host reads and writes r directly, where no checker sees it. r may be nil.
func (r *Region) HostVisible() bool {
	return r != nil && (r.Kind == alloctable.Managed || r.Kind == alloctable.Pinned || r.Kind == alloctable.Registered)
}

// Protect sets a live region's protection.
func (r *Region) Protect(p Protection) { r.protection.Store(uint32(p)) }

// Protection returns a live region's protection.
func (r *Region) Protection() Protection { return Protection(r.protection.Load()) }

// Freed reports whether the region has been freed.
func (r *Region) Freed() bool { return r.Protection() == freed }

// Holds reports whether all n bytes at addr are inside r.
func (r *Region) Holds(addr, n uint64) bool {
	offset := addr - r.Base
	return offset < r.Size && n <= r.Size-offset
}

// Allows reports whether device code in c may read, or write, the n bytes at addr.
func (r *Region) Allows(c *Context, addr, n uint64, write bool) bool {
	p := r.Protection()
	if r.Owner != c {
		p = max(p, c.access(r))
	}
	return r.Holds(addr, n) && (p == ReadWrite || p == ReadOnly && !write)
}

// Bytes returns the n bytes at addr, which r must hold.
func (r *Region) Bytes(addr, n uint64) []byte { return r.Backing.Bytes(addr-r.Base+r.Offset, n) }

// Object describes the region for a report.
func (r *Region) Object() Object {
	o := Object{Name: r.Name, Kind: string(r.Kind), Base: r.Base, Size: r.Size, Allocated: r.Allocated}
	if at := r.freedAt.Load(); at != nil {
		o.Freed = *at
	}
	return o
}

func (r *Region) String() string {
	return fmt.Sprintf("%d bytes of %s memory at %#x", r.Size, r.Kind, r.Base)
}
