package cuda

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda/conditional"
	"github.com/ptxemu/ptxemu/internal/cuda/dag"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Graph is work with dependencies, to be run many times. As Work, it is a child of another graph.
type Graph struct {
	ID uint64

	// Parent is the node that holds the graph as its child or body, or nil.
	Parent *Node

	// Instances counts the GraphExecs made from it that have not been destroyed.
	Instances atomic.Int32

	sys        *System
	shape      dag.Graph[*Node, EdgeData]
	conditions []*conditional.Condition // whose handles were made for it
	capturing  bool
}

// A Node is one piece of a graph's work.
type Node struct {
	Graph *Graph

	step
	original *Node // what it was cloned from

	instantiated bool
	disabled     bool // only if instantiated
}

// A step is a node's work, with the context that runs it and the call that added it.
type step struct {
	ctx  *Context
	call Call
	work Work

	layout *memory.Layout // of the program's heaps at that call: an allocator reserves a graph's memory even once freed
}

// NewGraph returns an empty graph.
func (s *System) NewGraph() *Graph {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newGraph()
}

func (s *System) newGraph() *Graph { return &Graph{ID: s.newID(), sys: s} }

func (g *Graph) lock() (unlock func()) {
	g.sys.mu.Lock()
	return g.sys.mu.Unlock
}

func (*Graph) check(*Context, Call) error { return nil }

// Cycle returns a node that is in a cycle or waits for one, in the graph or in one within it, or nil.
func (g *Graph) Cycle() *Node {
	defer g.lock()()
	for n := range g.all {
		for _, sub := range Subgraphs(n.work) {
			if stuck, ok := sub.shape.Stuck(); ok {
				return stuck
			}
		}
	}
	stuck, _ := g.shape.Stuck()
	return stuck
}

// all yields the nodes of the graph and of the graphs within it.
func (g *Graph) all(yield func(*Node) bool) {
	for _, n := range g.shape.Nodes() {
		if !yield(n) {
			return
		}
		for _, child := range Subgraphs(n.work) {
			for inner := range child.all {
				if !yield(inner) {
					return
				}
			}
		}
	}
}

// Subgraphs returns the graphs that a node's work holds.
func Subgraphs(w Work) []*Graph {
	switch w := w.(type) {
	case *Graph:
		return []*Graph{w}
	case *Conditional:
		return w.Bodies
	}
	return nil
}

// newStep checks work for a graph. A launch runs in its kernel's context, and a record in its event's.
func newStep(c *Context, call Call, w Work) (step, error) {
	switch work := w.(type) {
	case *Launch:
		c = work.Function.Module.ctx
	case *Record:
		c = work.Event.ctx
	}
	call.inGraph = true
	err := w.check(c, call)
	keepHostObjects(w)
	return step{ctx: c, call: call, work: w, layout: c.process.heaps.Layout()}, err
}

// Add adds a node that runs work in context c after the given nodes.
func (g *Graph) Add(c *Context, call Call, w Work, after []*Node) (*Node, error) {
	defer g.lock()()
	for i, n := range after {
		if n.Graph != g || slices.Contains(after[:i], n) {
			return nil, errcode.Errorf(errcode.InvalidValue, "a dependency is of another graph, or is listed twice")
		}
	}
	call.forLater = true
	s, err := newStep(c, call, w)
	if err == nil {
		err = g.adopt(c, call, w)
	}
	if err != nil {
		return nil, err
	}
	return g.add(s, after), nil
}

func (g *Graph) add(s step, after []*Node) *Node {
	n := &Node{Graph: g, step: s}
	g.shape.Add(n, after)
	n.embed()
	return n
}

func (n *Node) embed() {
	for _, child := range Subgraphs(n.work) {
		child.Parent = n
	}
}

// adopt ties work that is being added to what it uses: an allocation or a condition.
func (g *Graph) adopt(c *Context, call Call, w Work) error {
	switch w := w.(type) {
	case *GraphAlloc:
		w.owner, w.added = g, call.Trace
	case *GraphFree:
		return c.sys.graphAlloc(w.Addr).freeIn(g, c, call)
	case *Conditional:
		return g.useCondition(w.condition)
	}
	return nil
}

// Dependencies returns the edges that lead to the node.
func (n *Node) Dependencies() []Edge {
	defer n.Graph.lock()()
	return slices.Clone(n.Graph.shape.Into(n))
}

// Dependents returns the edges that lead from the node, in the order added.
func (n *Node) Dependents() []Edge {
	defer n.Graph.lock()()
	return n.Graph.shape.OutOf(n)
}

// Context returns the context that the node's work runs in.
func (n *Node) Context() *Context {
	defer n.Graph.lock()()
	return n.ctx
}

// Nodes returns the nodes in the order added.
func (g *Graph) Nodes() []*Node {
	defer g.lock()()
	return slices.Clone(g.shape.Nodes())
}

// Roots returns the nodes that wait for no other, the latest to become one first.
func (g *Graph) Roots() []*Node {
	defer g.lock()()
	return g.shape.Roots()
}

// An Edge makes To wait for From.
type Edge = dag.Edge[*Node, EdgeData]

// Edges returns every dependency.
func (g *Graph) Edges() []Edge {
	defer g.lock()()
	return g.shape.Edges()
}

// Connect adds an edge.
func (g *Graph) Connect(e Edge) error {
	defer g.lock()()
	if !g.shape.Connect(e) {
		return errcode.Errorf(errcode.InvalidValue, "the edge exists already, or does not join two nodes of the graph")
	}
	return nil
}

// Disconnect removes an edge.
func (g *Graph) Disconnect(e Edge) error {
	defer g.lock()()
	if !g.shape.Disconnect(e.From, e.To) {
		return errcode.Errorf(errcode.InvalidValue, "the graph has no such edge")
	}
	return nil
}

// Clone returns a copy of the graph.
func (g *Graph) Clone() *Graph {
	defer g.lock()()
	return g.clone()
}

func (g *Graph) clone() *Graph {
	clone := g.sys.newGraph()
	clone.shape = g.shape.Clone(func(n *Node) *Node {
		s := n.step
		switch w := s.work.(type) {
		case *Graph:
			s.work = w.clone()
		case *Conditional:
			s.work = w.clone()
		}
		copied := &Node{Graph: clone, step: s, original: n}
		copied.embed()
		return copied
	})
	return clone
}

// Find returns the node of a clone that is the copy of the given one.
func (g *Graph) Find(original *Node) (*Node, error) {
	defer g.lock()()
	for n := range g.all {
		if n.original == original {
			return n, nil
		}
	}
	return nil, errcode.Errorf(errcode.InvalidValue, "the node is not one of those that were copied")
}

// Work returns what the node does.
func (n *Node) Work() Work {
	defer n.Graph.lock()()
	return n.work
}

// SetWork replaces the node's work by work of the same type.
func (n *Node) SetWork(call Call, w Work) error {
	defer n.Graph.lock()()
	call.forLater = !n.instantiated
	if !sameType(n.work, w) {
		return errcode.Errorf(errcode.InvalidValue, "the node is of another type")
	}
	s, err := newStep(n.ctx, call, w)
	if err == nil {
		n.step = s
		n.embed()
	}
	return err
}

func sameType(a, b Work) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }

// Remove takes the node and its edges out of its graph.
func (n *Node) Remove() error {
	g := n.Graph
	defer g.lock()()
	if g.capturing {
		return errcode.Errorf(errcode.IllegalState, "the node's graph is being captured")
	}
	if w, ok := n.work.(*Conditional); ok {
		w.condition.Used = false
	}
	g.shape.Remove(n)
	return nil
}

// A GraphExec is a graph as it was when instantiated. As Work, it runs once, after its earlier runs.
type GraphExec struct {
	Flags  uint64 // as in both APIs
	Source *Graph // what it was made from, or last updated from

	graph *Graph
	nodes []*Node // sorted
	last  *op
}

// Admit makes the checks that a GPU leaves until a graph is instantiated: that kernels have enough registers, and that
// memsets still have their memory. It returns the node that fails.
func (g *Graph) Admit(call Call) (*Node, error) {
	defer g.lock()()
	for n := range g.all {
		var err error
		switch w := n.work.(type) {
		case *Launch:
			err = w.admit(n.ctx, call, errcode.LaunchOutOfResources.Because(w.describe().Validate()))
		case *Memset:
			err = w.check(n.ctx, call)
		}
		if err != nil {
			return n, err
		}
	}
	return nil, nil
}

// Instantiate returns the graph in a form that a stream can run.
func (g *Graph) Instantiate(flags uint64) (*GraphExec, error) {
	if g.Cycle() != nil {
		return nil, errcode.Errorf(errcode.InvalidValue, "the graph has a cycle")
	}
	defer g.lock()()
	clone := g.clone()
	for n := range clone.all {
		n.instantiated = true
	}
	g.Instances.Add(1)
	return &GraphExec{Flags: flags, Source: g, graph: clone, nodes: clone.shape.Sorted()}, nil
}

func (x *GraphExec) check(c *Context, call Call) error { //nolint:unparam // the signature is that of all work
	x.graph.recheckHostObjects(c, call)
	return nil
}

// Afterwards calls a function of the host's once the runs of x submitted so far have ended, or at once if x is nil.
// No stream waits for it.
func (c *Context) Afterwards(x *GraphExec, cb *Callback) {
	defer c.lock()()
	c.process.hasCallbacks.Store(true)
	after := []*op{c.retiredNonBlocking, nil}
	if x != nil {
		after[1] = x.last
	}
	c.retiredNonBlocking = c.sys.enqueue(&op{ctx: c, work: cb}, after)
}

// scheduleNodes queues sorted nodes after the given ops, and returns what ends them all.
func (s *Stream) scheduleNodes(nodes []*Node, after []*op) []*op {
	ops := make(map[*Node]*op, len(nodes))
	ends := slices.Clone(after)
	for _, n := range nodes {
		first := slices.Clip(after)
		edges := n.Graph.shape.Into(n)
		if len(edges) > 0 {
			first = nil
		}
		for _, e := range edges {
			first = append(first, n.ctx.atPort(ops[e.From], e.Data))
		}
		w := n.work
		if n.disabled {
			w = Empty{}
		}
		if cp, ok := w.(*Copy); ok && s.launching != nil && !cp.Empty() {
			ops[n] = s.scheduleGraphCopy(n, cp, first)
		} else {
			ops[n] = s.schedule(n.ctx, n.call, w, n.layout, first)
		}
		ends = append(ends, ops[n])
	}
	return ends
}

// Graph returns x's own copy of its source. Its nodes' work may be changed, but not its shape.
func (x *GraphExec) Graph() *Graph { return x.graph }

// SetEnabled says whether later runs of an instantiated graph do the node's work.
func (n *Node) SetEnabled(enabled bool) {
	defer n.Graph.lock()()
	n.disabled = !enabled
}

// Enabled returns what SetEnabled last said.
func (n *Node) Enabled() bool {
	defer n.Graph.lock()()
	return !n.disabled
}

// Take gives the node the work of another of the same type. The graphs within it stay as they are.
func (n *Node) Take(other *Node) {
	defer n.Graph.lock()()
	switch w := n.work.(type) {
	case *Graph:
	case *Conditional:
		w.condition = other.work.(*Conditional).condition
	default:
		n.step = other.step
	}
}
