package cuda

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda/conditional"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// NewCondition returns the handle of a new condition, which takes its initial value again at each launch if resets is set.
func (g *Graph) NewCondition(initial uint32, resets bool) uint64 {
	defer g.lock()()
	handle := g.sys.newID()
	g.conditions = append(g.conditions, g.sys.conditions.Add(handle, initial, resets))
	return handle
}

// Conditions returns how many conditions were made for the graph, and how many of those no node uses.
func (g *Graph) Conditions() (all, unused int) {
	defer g.lock()()
	for _, c := range g.conditions {
		if !c.Used {
			unused++
		}
	}
	return len(g.conditions), unused
}

// useCondition gives a condition to a node of g. It must have been made for g, or for a graph that g lies within.
func (g *Graph) useCondition(c *conditional.Condition) error {
	for !slices.Contains(g.conditions, c) && g.Parent != nil {
		g = g.Parent.Graph
	}
	if !slices.Contains(g.conditions, c) || c.Used {
		return errcode.Errorf(errcode.InvalidValue, "the conditional handle is of another graph, or another node has it")
	}
	c.Used = true
	return nil
}

// A Conditional is a graph's work that runs one of its bodies, or none, as its condition says.
type Conditional struct {
	Bodies []*Graph

	Kind      conditional.Kind
	condition *conditional.Condition
}

// NewConditional returns work with empty bodies, for the caller to fill.
func (s *System) NewConditional(condition uint64, kind conditional.Kind, bodies int) (*Conditional, error) {
	w := &Conditional{Kind: kind, condition: s.conditions.Find(condition)}
	if w.condition == nil {
		return nil, errcode.Errorf(errcode.InvalidValue, "the handle names no condition")
	}
	if !kind.Allows(bodies) {
		return nil, errcode.Errorf(errcode.InvalidValue, "a conditional node of type %d cannot have %d bodies", kind, bodies)
	}
	for range bodies {
		w.Bodies = append(w.Bodies, s.NewGraph())
	}
	return w, nil
}

func (*Conditional) check(*Context, Call) error { return nil }

func (w *Conditional) clone() *Conditional {
	clone := &Conditional{Kind: w.Kind, condition: w.condition}
	for _, body := range w.Bodies {
		clone.Bodies = append(clone.Bodies, body.clone())
	}
	return clone
}

// A branch is a Conditional under way. It queues a body only once the condition is known, and holds back
// the op that ends the node until that body has run.
type branch struct {
	*Conditional
	stream *Stream
	end    *op
}

func (b *branch) run(o *op) error {
	defer o.ctx.lock()()
	i := b.Kind.Choose(b.condition)
	if i >= uint32(len(b.Bodies)) {
		return nil
	}
	ends := b.stream.scheduleNodes(b.Bodies[i].shape.Sorted(), []*op{o})
	if b.Kind == conditional.While {
		ends = b.decide(ends)
	}
	b.end.follow(ends)
	return nil
}

// decide queues a look at the condition after the given ops, and returns it.
func (b *branch) decide(after []*op) []*op {
	c := b.end.ctx
	return []*op{c.sys.enqueue(&op{ctx: c, work: b}, after)}
}

// conditionResets are the conditions that a launch of a graph begins by resetting.
type conditionResets []*conditional.Condition

// resetsOf returns those of a graph and of the graphs within it.
func resetsOf(g *Graph) (r conditionResets) {
	for n := range g.all {
		if w, ok := n.work.(*Conditional); ok && w.condition.Resets() {
			r = append(r, w.condition)
		}
	}
	return r
}

func (r conditionResets) run(*op) error { //nolint:unparam // the signature is that of all work
	for _, c := range r {
		c.Reset()
	}
	return nil
}
