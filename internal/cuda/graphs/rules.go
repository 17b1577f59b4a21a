// Package graphs has the driver's rules for what may be done with a graph: which can be copied, edited and
// instantiated, and how an instantiated one may be updated. They were recorded on an H200.
package graphs

import (
	"errors"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// find returns the first node that matches, in g or in the graphs within it, or nil.
func find(g *cuda.Graph, matches func(*cuda.Node) bool) *cuda.Node {
	for _, n := range g.Nodes() {
		if matches(n) {
			return n
		}
		for _, child := range cuda.Subgraphs(n.Work()) {
			if found := find(child, matches); found != nil {
				return found
			}
		}
	}
	return nil
}

func is[W cuda.Work](n *cuda.Node) bool {
	_, ok := n.Work().(W)
	return ok
}

func isMemoryNode(n *cuda.Node) bool { return is[*cuda.GraphAlloc](n) || is[*cuda.GraphFree](n) }

func hasConditions(g *cuda.Graph) bool {
	all, _ := g.Conditions()
	return all > 0 || find(g, is[*cuda.Conditional]) != nil
}

// unique reports whether the graph owns something that no copy of it could: memory, or a condition.
func unique(g *cuda.Graph) bool { return hasConditions(g) || find(g, isMemoryNode) != nil }

// Clone returns a copy of a graph, if there can be one.
func Clone(g *cuda.Graph) (*cuda.Graph, error) {
	if unique(g) || g.Parent != nil && is[*cuda.Conditional](g.Parent) {
		return nil, errcode.Errorf(errcode.NotSupported, "a graph with memory or conditional nodes, or the body of one, cannot be copied")
	}
	return g.Clone(), nil
}

// Child returns the graph that a child node holds for g: g itself if it is moved into the parent, and else a copy.
func Child(parent, g *cuda.Graph, move bool) (*cuda.Graph, error) {
	within := g == parent || find(g, func(n *cuda.Node) bool { return slices.Contains(cuda.Subgraphs(n.Work()), parent) }) != nil
	switch {
	case g.Parent != nil || move && hasConditions(g):
		return nil, errcode.Errorf(errcode.NotSupported, "a graph that is within another, or has conditional nodes, cannot become a child")
	case move && within:
		return nil, errcode.Errorf(errcode.InvalidValue, "a graph cannot be moved into itself")
	case move:
		return g, nil
	}
	return Clone(g)
}

// CheckRemoval says why no node or edge can be taken out of a graph.
func CheckRemoval(g *cuda.Graph) error {
	if find(g, isMemoryNode) != nil {
		return errcode.Errorf(errcode.NotSupported, "nothing can be removed from a graph with memory nodes")
	}
	return nil
}

// CheckNode says why work, which a stream would take, cannot be a node of g.
func CheckNode(g *cuda.Graph, work cuda.Work) error {
	switch w := work.(type) {
	case *cuda.Copy:
		return checkExtent(w.Extent)
	case *cuda.Memset:
		return checkExtent(w.Extent)
	case *cuda.GraphAlloc, *cuda.GraphFree:
		if g.Parent != nil && is[*cuda.Graph](g.Parent) {
			return errcode.Errorf(errcode.NotSupported, "a memory node cannot be added to a child graph")
		}
	}
	return nil
}

func checkExtent(e cuda.Extent) error {
	if e.Empty() {
		return errcode.Errorf(errcode.InvalidValue, "a node cannot copy or set no bytes")
	}
	return nil
}

// CheckEdge says why an edge between two nodes' work cannot have some data.
func CheckEdge(from, to cuda.Work, data cuda.EdgeData) error {
	_, fromKernel := from.(*cuda.Launch)
	_, toKernel := to.(*cuda.Launch)
	switch {
	case data.Port != check.AtEnd && !fromKernel:
		return errcode.Errorf(errcode.InvalidValue, "only a kernel node has ports")
	case data.Programmatic && (!toKernel || data.Port == check.AtEnd), !data.Programmatic && data.Port == check.AtTrigger:
		return errcode.Errorf(errcode.InvalidValue, "a programmatic edge goes from a kernel's port to a kernel, and only it can use the programmatic port")
	}
	return nil
}

// Connect adds edges to a graph: all of them, or none.
func Connect(g *cuda.Graph, edges []cuda.Edge) error {
	for i, e := range edges {
		err := CheckEdge(e.From.Work(), e.To.Work(), e.Data)
		if err == nil {
			err = g.Connect(e)
		}
		if err != nil {
			return errors.Join(err, disconnect(g, edges[:i]))
		}
	}
	return nil
}

// Disconnect removes edges from a graph.
func Disconnect(g *cuda.Graph, edges []cuda.Edge) error {
	if err := CheckRemoval(g); err != nil {
		return err
	}
	return disconnect(g, edges)
}

func disconnect(g *cuda.Graph, edges []cuda.Edge) error {
	for _, e := range edges {
		if err := g.Disconnect(e); err != nil {
			return err
		}
	}
	return nil
}

// The flags of an instantiation, besides cuda.AutoFreeOnLaunch.
const (
	Upload          = 2
	DeviceLaunch    = 4
	UseNodePriority = 8
)

// An InstantiateResult says how an instantiation went, numbered as in both APIs.
type InstantiateResult uint32

// The results of an instantiation.
const (
	Instantiated      InstantiateResult = 0
	InstantiateFailed InstantiateResult = 1
	InvalidStructure  InstantiateResult = 2
	NodeNotSupported  InstantiateResult = 3
	ConditionUnused   InstantiateResult = 5
)

// Instantiate returns g in a form that a stream can run, or else says why not and, if it can, at which node.
func Instantiate(call cuda.Call, g *cuda.Graph, flags uint64) (*cuda.GraphExec, InstantiateResult, *cuda.Node, error) {
	const deviceAutoFree = DeviceLaunch | cuda.AutoFreeOnLaunch
	fromDevice := flags&DeviceLaunch != 0
	switch {
	case flags&^(deviceAutoFree|UseNodePriority) != 0 || flags&deviceAutoFree == deviceAutoFree:
		return nil, InstantiateFailed, nil, errcode.Errorf(errcode.InvalidValue, "a graph cannot be instantiated with the flags %#x", flags)
	case g.Parent != nil:
		return nil, InstantiateFailed, nil, errcode.Errorf(errcode.NotSupported, "the graph is within another")
	case g.Instances.Load() > 0 && unique(g):
		return nil, InstantiateFailed, nil, errcode.Errorf(errcode.NotSupported, "a graph with memory or conditional nodes can have only one instance at a time")
	case fromDevice && len(g.Nodes()) == 0:
		return nil, InvalidStructure, nil, errcode.Errorf(errcode.InvalidValue, "a graph that the device launches cannot be empty")
	case hasUnusedCondition(g):
		return nil, ConditionUnused, nil, errcode.Errorf(errcode.InvalidValue, "the graph has a conditional handle that no node uses")
	}
	unfit := func(n *cuda.Node) bool {
		if fromDevice {
			return !runsOnDevice(n)
		}
		return inBody(n) && !runsOnDevice(n) && !is[cuda.Empty](n) && !is[*cuda.Conditional](n)
	}
	if n := find(g, unfit); n != nil {
		return nil, NodeNotSupported, n, errcode.Errorf(errcode.InvalidValue, "a conditional node's body, or a graph that the device launches, has a node that needs the host")
	}
	if _, err := g.Admit(call); err != nil {
		return nil, InstantiateFailed, nil, err
	}
	x, err := g.Instantiate(flags)
	if err != nil {
		return nil, InvalidStructure, g.Cycle(), err
	}
	return x, Instantiated, nil, nil
}

func hasUnusedCondition(g *cuda.Graph) bool {
	unused := func(g *cuda.Graph) bool {
		_, count := g.Conditions()
		return count > 0
	}
	return unused(g) || find(g, func(n *cuda.Node) bool { return slices.ContainsFunc(cuda.Subgraphs(n.Work()), unused) }) != nil
}

// inBody reports whether a node lies within a conditional one.
func inBody(n *cuda.Node) bool {
	parent := n.Graph.Parent
	return parent != nil && (is[*cuda.Conditional](parent) || inBody(parent))
}

// runsOnDevice reports whether the device can start a node with no help from the host.
func runsOnDevice(n *cuda.Node) bool {
	switch w := n.Work().(type) {
	case *cuda.Launch, *cuda.Task, *cuda.Memset, *cuda.Graph:
		return true
	case *cuda.Copy:
		p := n.Context().Process()
		return !p.Pageable(w.Dst.Addr) && !p.Pageable(w.Src.Addr)
	}
	return false
}
