package cuda

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/device"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A GraphAlloc allocates memory each time its graph runs, always at the same address.
type GraphAlloc struct {
	Addr, Size uint64
	Device     *Device
	Tag        any // for whoever made it

	access    *allocs.Owner
	owner     *Graph
	added     memory.Trace
	freedBy   []*Graph
	allocated bool // once the work that has been submitted has run
}

// graphAlloc returns the allocation of a graph that holds addr, whether or not that exists now, or nil.
func (s *System) graphAlloc(addr uint64) *GraphAlloc {
	_, by := s.reservations.Find(addr)
	g, _ := by.Graph.(*GraphAlloc)
	return g
}

func (s *System) graphMemory(addr uint64) bool { return s.graphAlloc(addr) != nil }

// region returns a region for the allocation, which is not mapped.
func (g *GraphAlloc) region() *memory.Region {
	return &memory.Region{Base: g.Addr, Size: g.Size, Owner: g.access.Context, Kind: alloctable.Device, Allocated: g.added}
}

// checkBounds checks an access to the allocation, whether or not that exists now.
func (g *GraphAlloc) checkBounds(c *Context, call Call, a finding.Access) error {
	r := g.region()
	if r.Holds(a.Address, a.Size) {
		return nil
	}
	return c.refuse(call, errcode.InvalidValue, r.Object().OutOfBounds(a))
}

// freeIn gives the allocation a free node in a graph. It may have one in its own graph, or else one in each of any others.
func (g *GraphAlloc) freeIn(graph *Graph, c *Context, call Call) error {
	if slices.Contains(g.freedBy, graph) || slices.Contains(g.freedBy, g.owner) || graph == g.owner && len(g.freedBy) > 0 {
		return c.misuse(call, errcode.InvalidValue, "a graph has a node that frees the allocation at %#x already", g.Addr)
	}
	g.freedBy = append(g.freedBy, graph)
	return nil
}

func notAllocated(g *GraphAlloc) *finding.Finding {
	return &finding.Finding{Kind: finding.InvalidFree,
		Message: fmt.Sprintf("the graph allocation at %#x was freed already, or its graph has not been launched", g.Addr)}
}

// AutoFreeOnLaunch is the flag of a GraphExec whose runs each free what the last one left allocated.
const AutoFreeOnLaunch = 1

// claimMemory notes what a run of x that is being submitted allocates and frees, unless that cannot be done.
func (x *GraphExec) claimMemory(c *Context, call Call) error {
	made, frees := x.graph.memoryNodes(nil, nil)
	for _, a := range made {
		if a.allocated && x.Flags&AutoFreeOnLaunch == 0 {
			return c.misuse(call, errcode.InvalidValue, "the graph's last run left its allocation at %#x unfreed; "+
				"free it, or instantiate with cudaGraphInstantiateFlagAutoFreeOnLaunch", a.Addr)
		}
	}
	own := make(map[*GraphAlloc]bool, len(made))
	for _, a := range made {
		own[a] = true
	}
	for _, a := range frees {
		if !a.allocated && !own[a] {
			return c.refuse(call, errcode.InvalidValue, notAllocated(a))
		}
	}
	for _, a := range made {
		a.allocated = true
		c.process.pools.ForGraphs(a.Device).Reserve(a.Size) // now, so that what the program is told does not depend on timing
	}
	for _, a := range frees {
		a.allocated = false
	}
	return nil
}

// memoryNodes appends what the graph and its children allocate, and what they free.
func (g *Graph) memoryNodes(made, frees []*GraphAlloc) (_, _ []*GraphAlloc) {
	for _, n := range g.shape.Nodes() {
		switch w := n.work.(type) {
		case *GraphAlloc:
			made = append(made, w)
		case *GraphFree:
			frees = append(frees, g.sys.graphAlloc(w.Addr))
		case *Graph:
			made, frees = w.memoryNodes(made, frees)
		}
	}
	return made, frees
}

// NewGraphAlloc chooses the address for a graph's allocation on a device, which the others may use as far as peers says.
func (p *Process) NewGraphAlloc(d *Device, size uint64, peers device.Access) (*GraphAlloc, error) {
	defer p.lock()()
	return p.newGraphAlloc(d, size, peers)
}

func (p *Process) newGraphAlloc(d *Device, size uint64, peers device.Access) (*GraphAlloc, error) {
	g := &GraphAlloc{Size: size, Device: d, access: p.allocs.NewOwner("its node's accessDescs, or cudaMemPoolSetAccess before the capture")}
	for peer, protection := range peers {
		g.access.Grant(peer, protection)
	}
	g.access.Grant(d, memory.ReadWrite)
	addr, err := p.sys.reservations.Reserve(size, 0, vmm.Reserver{Process: p.virtual, Graph: g})
	g.Addr = addr
	return g, err
}

func (*GraphAlloc) check(*Context, Call) error { return nil }

func (g *GraphAlloc) run(o *op) error {
	c := o.ctx
	unlock := c.lock()
	if a := c.process.allocs.At(g.Addr); a != nil {
		c.process.allocs.Free(a, o.Trace) // what the graph's last run left, as under cudaGraphInstantiateFlagAutoFreeOnLaunch
	}
	a, err := c.allocateFrom(c.process.pools.ForGraphs(g.Device), o.call(), g.region())
	if err != nil {
		c.fail(fmt.Errorf("a graph's allocation failed as the graph ran: %w", err))
	}
	unlock()
	if err != nil {
		return err
	}
	return (&lifeEvent{a, check.Allocate}).run(o)
}

// A GraphFree frees the memory of a GraphAlloc.
type GraphFree struct{ Addr uint64 }

func (g *GraphFree) check(c *Context, call Call) error {
	if a := c.sys.graphAlloc(g.Addr); a == nil || a.Addr != g.Addr {
		return c.misuse(call, errcode.InvalidValue, "a graph can free only the start of what a graph allocated")
	}
	return nil
}

func (g *GraphFree) run(o *op) error {
	unlock := o.ctx.lock()
	a, err := o.ctx.freeable(o.call(), g.Addr, FreeDevice)
	unlock()
	if err != nil {
		return err
	}
	return (&lifeEvent{a, check.Free}).run(o)
}
