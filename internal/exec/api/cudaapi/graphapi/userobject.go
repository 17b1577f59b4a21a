package graphapi

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi"
)

// A userObject is something of the program's that is destroyed when nothing refers to it any more.
type userObject struct {
	destroy    *cuda.Callback
	references atomic.Int64
}

// owners holds the references that graphs and instantiated graphs have to user objects.
type owners struct {
	mu         sync.Mutex
	references map[any]map[*userObject]int64
}

// adjust changes how many references owner has to o.
func (w *owners) adjust(owner any, o *userObject, change int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.references == nil {
		w.references = map[any]map[*userObject]int64{}
	}
	if w.references[owner] == nil {
		w.references[owner] = map[*userObject]int64{}
	}
	w.references[owner][o] += change
}

func (w *owners) drop(owner any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.references, owner)
}

func (w *owners) of(owner any) map[*userObject]int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.references[owner])
}

// shareUserObjects gives clone, a copy or an instantiation of a graph, a reference to each object that the graph, or one within it, has one to.
func shareUserObjects(c *api.Call, clone any, g *cuda.Graph) {
	for o, count := range api.ProcessState[owners](c).of(g) {
		if count > 0 {
			o.references.Add(1)
			api.ProcessState[owners](c).adjust(clone, o, 1)
		}
	}
	for _, n := range g.Nodes() {
		for _, child := range cuda.Subgraphs(n.Work()) {
			shareUserObjects(c, clone, child)
		}
	}
}

// replaceUserObjects makes x refer to the objects of the graph that it has been updated from, and to no others.
func replaceUserObjects(c *api.Call, x *cuda.GraphExec, g *cuda.Graph) {
	old := api.ProcessState[owners](c).of(x)
	api.ProcessState[owners](c).drop(x)
	shareUserObjects(c, x, g)
	for o, count := range old {
		releaseObject(c, o, count, x)
	}
}

// releaseUserObjects gives up an owner's references. What that destroys is destroyed after the runs of x, if that is not nil.
func releaseUserObjects(c *api.Call, owner any, x *cuda.GraphExec) {
	for o, count := range api.ProcessState[owners](c).of(owner) {
		releaseObject(c, o, count, x)
	}
	api.ProcessState[owners](c).drop(owner)
}

func releaseObject(c *api.Call, o *userObject, count int64, x *cuda.GraphExec) {
	if x != nil {
		// A no-op that waits for x's runs. The destructor is queued after it, whoever releases the last reference.
		cudaapi.AnyContext(c).Afterwards(x, &cuda.Callback{Func: func(error) {}})
	}
	left := o.references.Add(-count)
	if left <= 0 && left+count > 0 {
		c.Forget(o)
		cudaapi.AnyContext(c).Afterwards(nil, o.destroy)
	}
}

// A referenceCount is a parameter for a number of references.
type referenceCount int32

func (p *referenceCount) Decode(_ *api.Call, n uint64) error {
	*p = referenceCount(n)
	if *p <= 0 {
		return errcode.InvalidValue
	}
	return nil
}

func init() {
	define(inBoth("UserObjectCreate"), func(c *api.Call, result api.Out[*userObject], data, destructor uint64, references, flags uint32) error {
		const noDestructorSync = 1
		destroy, err := cudaapi.HostFunction(c, destructor, data)
		if err != nil || references == 0 || flags != noDestructorSync {
			return errcode.InvalidValue
		}
		destroy.Always = true
		o := &userObject{destroy: destroy}
		o.references.Store(int64(references))
		return result.Set(o)
	})
	define(inBoth("UserObjectRetain"), func(_ *api.Call, o *userObject, count referenceCount) error {
		o.references.Add(int64(count))
		return nil
	})
	define(inBoth("UserObjectRelease"), func(c *api.Call, o *userObject, count referenceCount) error {
		releaseObject(c, o, int64(count), nil)
		return nil
	})
	define(inBoth("GraphRetainUserObject"), func(c *api.Call, g *cuda.Graph, o *userObject, count referenceCount, move uint32) error {
		if move > 1 {
			return errcode.InvalidValue
		}
		if move == 0 {
			o.references.Add(int64(count))
		}
		api.ProcessState[owners](c).adjust(g, o, int64(count))
		return nil
	})
	define(inBoth("GraphReleaseUserObject"), func(c *api.Call, g *cuda.Graph, o *userObject, count referenceCount) error {
		held := min(int64(count), api.ProcessState[owners](c).of(g)[o]) // the driver ignores any more
		api.ProcessState[owners](c).adjust(g, o, -held)
		releaseObject(c, o, held, nil)
		return nil
	})
}
