package graphs

import (
	"reflect"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// An UpdateResult says how an update went, numbered as in both APIs.
type UpdateResult uint32

// The results of an update.
const (
	Updated            UpdateResult = 0
	UpdateFailed       UpdateResult = 1
	TopologyChanged    UpdateResult = 2
	NodeTypeChanged    UpdateResult = 3
	ParametersChanged  UpdateResult = 5
	UpdateNotSupported UpdateResult = 6
	FunctionChanged    UpdateResult = 7
	AttributesChanged  UpdateResult = 8
)

// An Outcome is the result of an update, with the node of the new graph that it failed at, if there is one.
type Outcome struct {
	Result     UpdateResult
	Node, From *cuda.Node // From is the other end of the edge that differs
}

// A Prioritised is the Tag of a launch that has a priority.
type Prioritised interface{ Priority() int32 }

// An update pairs the nodes of a new graph with those of an instantiated one.
type update struct {
	flags   uint64
	partner map[*cuda.Node]*cuda.Node // each way
	paired  []*cuda.Node              // of the new graph
}

// Update takes the work for x's later runs from a graph of the same shape. If it fails, it changes nothing.
func Update(call cuda.Call, x *cuda.GraphExec, g *cuda.Graph) (Outcome, error) {
	outcome, err := updateGraph(call, x.Flags, x.Graph(), g)
	if err == nil {
		x.Source.Instances.Add(-1)
		x.Source = g
		g.Instances.Add(1)
	}
	return outcome, err
}

func updateGraph(call cuda.Call, flags uint64, old, g *cuda.Graph) (Outcome, error) {
	u := &update{flags: flags, partner: map[*cuda.Node]*cuda.Node{}}
	if outcome := u.pairGraphs(old, g); outcome.Result != Updated {
		return outcome, errcode.GraphUpdateFailure
	}
	if n, err := g.Admit(call); err != nil {
		return Outcome{Result: UpdateFailed, Node: n}, err
	}
	for _, n := range u.paired {
		u.partner[n].Take(n)
	}
	return Outcome{}, nil
}

// sinks returns the nodes that no other waits for, in the order added.
func sinks(g *cuda.Graph) []*cuda.Node {
	awaited := map[*cuda.Node]bool{}
	for _, e := range g.Edges() {
		awaited[e.From] = true
	}
	return slices.DeleteFunc(g.Nodes(), func(n *cuda.Node) bool { return awaited[n] })
}

// pairGraphs pairs the sinks in order, and then the dependencies of each pair in order.
func (u *update) pairGraphs(old, g *cuda.Graph) Outcome {
	count := len(g.Nodes())
	if len(old.Nodes()) != count {
		return Outcome{Result: TopologyChanged}
	}
	oldSinks, todo := sinks(old), sinks(g)
	for i, n := range todo {
		if i >= len(oldSinks) {
			return Outcome{Result: TopologyChanged, Node: n}
		}
		u.pair(oldSinks[i], n)
	}
	for i := 0; i < len(todo); i++ {
		n := todo[i]
		oldEdges, edges := u.partner[n].Dependencies(), n.Dependencies()
		if len(oldEdges) != len(edges) {
			return Outcome{Result: TopologyChanged, Node: n}
		}
		for j, e := range edges {
			was := oldEdges[j]
			if u.partner[e.From] == nil && u.partner[was.From] == nil {
				u.pair(was.From, e.From)
				todo = append(todo, e.From)
			}
			if u.partner[e.From] != was.From || e.Data != was.Data {
				return Outcome{TopologyChanged, n, e.From}
			}
		}
	}
	if len(todo) < count { // the rest are in a cycle
		return Outcome{Result: TopologyChanged}
	}
	for _, n := range todo {
		if outcome := u.compare(u.partner[n], n); outcome.Result != Updated {
			return outcome
		}
	}
	return Outcome{}
}

func (u *update) pair(old, n *cuda.Node) {
	u.partner[old] = n
	u.partner[n] = old
	u.paired = append(u.paired, n)
}

// compare checks a pair of nodes, and pairs the graphs within them.
func (u *update) compare(old, n *cuda.Node) Outcome {
	if result := change(u.flags, old.Work(), n.Work()); result != Updated {
		return Outcome{Result: result, Node: n}
	}
	for i, child := range cuda.Subgraphs(n.Work()) {
		if outcome := u.pairGraphs(cuda.Subgraphs(old.Work())[i], child); outcome.Result != Updated {
			return outcome
		}
	}
	return Outcome{}
}

// change says whether a node of an instantiated graph can go from one piece of work to another.
func change(flags uint64, old, work cuda.Work) UpdateResult {
	if reflect.TypeOf(old) != reflect.TypeOf(work) {
		return NodeTypeChanged
	}
	switch w := work.(type) {
	case *cuda.Launch:
		was := old.(*cuda.Launch)
		if was.Function.Module.Context() != w.Function.Module.Context() {
			return FunctionChanged
		}
		if was.Cooperative != w.Cooperative || flags&UseNodePriority != 0 && priority(was) != priority(w) {
			return AttributesChanged
		}
	case *cuda.Copy:
		was := old.(*cuda.Copy)
		same := was.Dst == w.Dst && was.Src == w.Src && was.Extent == w.Extent
		if !same && (!linear(was.Extent) || !linear(w.Extent) || was.Dst.Side != w.Dst.Side || was.Src.Side != w.Src.Side) {
			return ParametersChanged
		}
	case *cuda.Memset:
		was := old.(*cuda.Memset)
		same := was.Extent == w.Extent && was.Dst.Pitch == w.Dst.Pitch && len(was.Pattern) == len(w.Pattern)
		if !same && (!linear(was.Extent) || !linear(w.Extent)) {
			return ParametersChanged
		}
	case *cuda.Batch:
		if len(old.(*cuda.Batch).Steps) != len(w.Steps) {
			return ParametersChanged
		}
	case *cuda.Conditional:
		if was := old.(*cuda.Conditional); was.Kind != w.Kind || len(was.Bodies) != len(w.Bodies) {
			return UpdateNotSupported
		}
	}
	return Updated
}

func linear(e cuda.Extent) bool { return e == cuda.Linear(e.Width) }

func priority(l *cuda.Launch) int32 {
	if tag, ok := l.Tag.(Prioritised); ok {
		return tag.Priority()
	}
	return 0
}

// SetWork replaces the work of one node in x's later runs. original is the node of the graph that x was made from.
func SetWork(x *cuda.GraphExec, call cuda.Call, original *cuda.Node, work cuda.Work) error {
	n, err := x.Graph().Find(original)
	if err != nil {
		return err
	}
	if change(x.Flags, n.Work(), work) != Updated || isMemoryNode(n) || is[*cuda.Conditional](n) {
		return errcode.Errorf(errcode.InvalidValue, "a node of an instantiated graph cannot be changed so")
	}
	if child, ok := work.(*cuda.Graph); ok {
		_, err := updateGraph(call, x.Flags, n.Work().(*cuda.Graph), child)
		return err
	}
	if err := CheckNode(n.Graph, work); err != nil {
		return err
	}
	return n.SetWork(call, work)
}

// Switchable returns x's copy of a node that can be disabled: a kernel, a copy or a memset.
func Switchable(x *cuda.GraphExec, original *cuda.Node) (*cuda.Node, error) {
	switch original.Work().(type) {
	case *cuda.Launch, *cuda.Task, *cuda.Copy, *cuda.Memset:
		return x.Graph().Find(original)
	}
	return nil, errcode.Errorf(errcode.InvalidValue, "only a kernel, a copy or a memset can be disabled")
}
