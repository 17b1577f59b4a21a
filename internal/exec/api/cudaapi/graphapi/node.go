package graphapi

import (
	"reflect"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/graphs"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi/memops"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// The values of cudaGraphNodeType and CUgraphNodeType.
const (
	nodeKernel = iota
	nodeCopy
	nodeMemset
	nodeHost
	nodeGraph
	nodeEmpty
	nodeWait
	nodeRecord
	_
	_
	nodeAlloc
	nodeFree
	nodeBatch
	nodeConditional
)

var nodeTypeNames = []string{
	"kernel", "memcpy", "memset", "host", "child graph", "empty", "event wait", "event record",
	"semaphore signal", "semaphore wait", "allocation", "free", "memory operation", "conditional",
}

func typeOfNode(n *cuda.Node) uint32 {
	switch n.Work().(type) {
	case *cuda.Launch, *cuda.Task: // a library's work is a kernel on a GPU
		return nodeKernel
	case *cuda.Copy:
		return nodeCopy
	case *cuda.Memset:
		return nodeMemset
	case *cuda.Callback:
		return nodeHost
	case *cuda.Graph:
		return nodeGraph
	case *cuda.Wait:
		return nodeWait
	case *cuda.Record:
		return nodeRecord
	case *cuda.GraphAlloc:
		return nodeAlloc
	case *cuda.GraphFree:
		return nodeFree
	case *cuda.Batch:
		return nodeBatch
	case *cuda.Conditional:
		return nodeConditional
	}
	return nodeEmpty
}

// The three things that can be done with a node's work, each a function of its own in CUDA for every kind of work.

func addNode(c *api.Call, result api.Out[*cuda.Node], g *cuda.Graph, list api.Ptr[*cuda.Node], count uint64, work cuda.Work) error {
	return addNodeWithEdges(c, result, g, list, 0, count, work)
}

func addNodeWithEdges(c *api.Call, result api.Out[*cuda.Node], g *cuda.Graph, list api.Ptr[*cuda.Node], dataAt api.Ptr[edgeData], count uint64, work cuda.Work) error {
	after, err := list.LoadAll(c, count)
	if err != nil {
		return err
	}
	data, err := loadEdgeData(c, dataAt, count)
	if err != nil {
		return err
	}
	context, err := c.Context()
	if err != nil {
		context = cudaapi.AnyContext(c)
	}
	for i := range data {
		if err := graphs.CheckEdge(after[i].Work(), work, data[i]); err != nil {
			return err
		}
	}
	work, err = workFor(c, g, work)
	if err != nil {
		return err
	}
	n, err := g.Add(context, c.Site, work, after)
	if err == nil {
		n.SetEdgeData(data)
	}
	return result.From(n, err)
}

// A movedGraph is the work of a child node that takes a graph itself, and not a copy.
type movedGraph struct{ *cuda.Graph }

// workFor returns what a node of g holds for the work that a program describes.
func workFor(c *api.Call, g *cuda.Graph, work cuda.Work) (cuda.Work, error) {
	switch w := work.(type) {
	case movedGraph:
		return graphs.Child(g, w.Graph, true)
	case *cuda.Graph:
		child, err := graphs.Child(g, w, false)
		if err == nil {
			shareUserObjects(c, child, w)
		}
		return child, err
	}
	return work, graphs.CheckNode(g, work)
}

func setNode(c *api.Call, n *cuda.Node, work cuda.Work) error {
	switch work.(type) {
	case *cuda.GraphAlloc, *cuda.GraphFree, *cuda.Conditional:
		return errcode.Errorf(errcode.NotSupported, "the parameters of a memory or conditional node cannot be changed")
	}
	work, err := workFor(c, n.Graph, cudaapi.WithAttributes(n, work))
	if err != nil {
		return err
	}
	return n.SetWork(c.Site, work)
}

func setExecNode(c *api.Call, x *cuda.GraphExec, n *cuda.Node, work cuda.Work) error {
	return graphs.SetWork(x, c.Site, n, cudaapi.WithAttributes(n, work))
}

// composeHandler makes a handler of two functions. describe turns a C function's last parameters into a node's work, and
// use takes its first parameters and that work.
func composeHandler(use, describe any) any {
	u, d := reflect.ValueOf(use), reflect.ValueOf(describe)
	own := u.Type().NumIn() - 1
	params := slices.Concat(slices.Collect(u.Type().Ins())[:own], slices.Collect(d.Type().Ins())[1:])
	return reflect.MakeFunc(reflect.FuncOf(params, []reflect.Type{reflect.TypeFor[error]()}, false), func(args []reflect.Value) []reflect.Value {
		made := d.Call(slices.Concat(args[:1], args[own:]))
		if !made[1].IsNil() {
			return made[1:]
		}
		return u.Call(append(args[:own], made[0]))
	}).Interface()
}

// defineNode defines the functions that add a node, set its work and set its work in an instantiated graph.
// describe takes a *call and the parameters that those end in, and returns the work and an error.
func defineNode(add, set, setExec string, describe any) {
	define(add, composeHandler(addNode, describe))
	define(set, composeHandler(setNode, describe))
	define(setExec, composeHandler(setExecNode, describe))
}

// defineNodeParams is defineNode for the functions that follow the usual pattern, for each prefix.
func defineNodeParams(kind, suffix string, describe any, prefixes ...string) {
	for _, p := range prefixes {
		defineNode(p+"GraphAdd"+kind+"Node"+suffix, p+"Graph"+kind+"NodeSetParams"+suffix, p+"GraphExec"+kind+"NodeSetParams"+suffix, describe)
	}
}

// defineGetter defines a function that describes a node whose work is a W.
func defineGetter[W cuda.Work, T any](names string, describe func(*api.Call, *cuda.Node, W) (T, error)) {
	define(names, func(c *api.Call, n *cuda.Node, result api.Out[T]) error {
		work, ok := n.Work().(W)
		if !ok {
			return errcode.InvalidValue
		}
		return result.From(describe(c, n, work))
	})
}

// A nodeEvent is a parameter for the event of a node.
type nodeEvent struct{ *cuda.Event }

func (p *nodeEvent) Decode(c *api.Call, n uint64) (err error) {
	if n == 0 {
		return errcode.InvalidValue
	}
	p.Event, err = api.LookUp[cuda.Event](c, n)
	return err
}

// A workParams is a C struct that describes work.
type workParams[W cuda.Work] interface{ Work(*api.Call) (W, error) }

func workAt[P workParams[W], W cuda.Work](c *api.Call, at api.Ptr[P]) (work W, err error) {
	params, err := at.Load(c)
	if err != nil {
		return work, err
	}
	return params.Work(c)
}

// Offsets in cudaGraphNodeParams and CUgraphNodeParams.
const (
	nodeUnionOffset  = 16
	copyParamsOffset = 16 // in the union
	nodeParamsSize   = 256
)

// genericNodeWork makes the work of a cudaGraphNodeParams or a CUgraphNodeParams.
func genericNodeWork(c *api.Call, at uint64) (cuda.Work, error) {
	words, err := api.Ptr[[nodeParamsSize / 8]uint64](at).Load(c)
	if err != nil {
		return nil, err
	}
	kind := uint32(words[0])
	union := words[nodeUnionOffset/8 : len(words)-1]
	first := union[0]
	if words[0] != uint64(kind) || words[1] != 0 || words[len(words)-1] != 0 || kind == nodeEmpty && slices.Max(union) != 0 {
		return nil, c.Misuse(errcode.InvalidValue, "the reserved bytes of the node's parameters are not zero")
	}
	driver := c.Entry.Library.Major == 0
	at += nodeUnionOffset
	switch {
	case kind == nodeKernel && driver:
		return workAt(c, api.Ptr[cudaapi.DriverKernelParams](at))
	case kind == nodeKernel:
		return workAt(c, api.Ptr[cudaapi.KernelParams](at))
	case kind == nodeCopy && driver:
		return workAt(c, api.Ptr[cudaapi.DriverCopy3D](at+copyParamsOffset))
	case kind == nodeCopy:
		return workAt(c, api.Ptr[cudaapi.Copy3D](at+copyParamsOffset))
	case kind == nodeMemset:
		return workAt(c, api.Ptr[cudaapi.ElementMemset](at))
	case kind == nodeHost:
		return workAt(c, api.Ptr[cudaapi.HostCall](at))
	case kind == nodeGraph:
		child, err := api.LookUp[cuda.Graph](c, first)
		if ownership := uint32(union[1]); ownership != 0 {
			return movedGraph{child}, err
		}
		return child, err
	case kind == nodeEmpty:
		return cuda.Empty{}, nil
	case kind == nodeWait:
		e, err := api.LookUp[cuda.Event](c, first)
		return &cuda.Wait{Event: e}, err
	case kind == nodeRecord:
		e, err := api.LookUp[cuda.Event](c, first)
		return &cuda.Record{Event: e}, err
	case kind == nodeAlloc:
		return cudaapi.AllocWork(c, api.Ptr[cudaapi.AllocParams](at))
	case kind == nodeFree:
		return &cuda.GraphFree{Addr: first}, nil
	case kind == nodeBatch && driver:
		return workAt(c, api.Ptr[memops.NodeParams](at))
	case kind == nodeConditional:
		return conditionalWork(c, api.Ptr[conditionalParams](at))
	case kind < uint32(len(nodeTypeNames)):
		return nil, c.Unsupported("a graph's " + nodeTypeNames[kind] + " node")
	}
	return nil, errcode.InvalidValue
}

func init() {
	define(inBoth("GraphNodeGetType"), func(c *api.Call, n *cuda.Node, result api.Out[uint32]) error {
		kind, major := typeOfNode(n), c.Entry.Library.Major
		if kind == nodeBatch && major != 0 || kind == nodeConditional && major == 12 {
			return errcode.Errorf(errcode.Unknown, "the runtime has no answer for a %s node", nodeTypeNames[kind])
		}
		return result.Set(kind)
	})
	defineNode(withoutEdgeData("GraphAddNode"), inBoth("GraphNodeSetParams"), inBoth("GraphExecNodeSetParams"), genericNodeWork)
	define(withEdgeData("GraphAddNode"), composeHandler(addNodeWithEdges, genericNodeWork))
	define(inBoth("GraphNodeGetParams"), describeNode)
	define(inBoth("GraphAddEmptyNode"), composeHandler(addNode, func(*api.Call) (cuda.Empty, error) { return cuda.Empty{}, nil }))

	defineNodeParams("Kernel", "", workAt[cudaapi.KernelParams], "cuda", "cu")
	defineNodeParams("Kernel", "_v2", workAt[cudaapi.DriverKernelParams], "cu")
	defineGetter(inBoth("GraphKernelNodeGetParams"), cudaapi.DescribeLaunch)
	defineGetter("cuGraphKernelNodeGetParams_v2", cudaapi.DescribeDriverLaunch)

	defineNodeParams("Host", "", workAt[cudaapi.HostCall], "cuda", "cu")
	defineGetter(inBoth("GraphHostNodeGetParams"), cudaapi.DescribeHostCall)
	defineNode(inBoth("GraphAddChildGraphNode"), "", inBoth("GraphExecChildGraphNodeSetParams"),
		func(_ *api.Call, g *cuda.Graph) (*cuda.Graph, error) { return g, nil })
	defineGetter(inBoth("GraphChildGraphNodeGetGraph"), func(_ *api.Call, _ *cuda.Node, g *cuda.Graph) (*cuda.Graph, error) { return g, nil })

	for kind, describe := range map[string]any{
		"Record": func(_ *api.Call, e nodeEvent) (*cuda.Record, error) { return &cuda.Record{Event: e.Event}, nil },
		"Wait":   func(_ *api.Call, e nodeEvent) (*cuda.Wait, error) { return &cuda.Wait{Event: e.Event}, nil },
	} {
		defineNode(inBoth("GraphAddEvent"+kind+"Node"), inBoth("GraphEvent"+kind+"NodeSetEvent"), inBoth("GraphExecEvent"+kind+"NodeSetEvent"), describe)
	}
	defineGetter(inBoth("GraphEventRecordNodeGetEvent"), func(_ *api.Call, _ *cuda.Node, r *cuda.Record) (*cuda.Event, error) { return r.Event, nil })
	defineGetter(inBoth("GraphEventWaitNodeGetEvent"), func(_ *api.Call, _ *cuda.Node, w *cuda.Wait) (*cuda.Event, error) { return w.Event, nil })

	define(inBoth("GraphAddMemAllocNode"), composeHandler(addNode, cudaapi.AllocWork))
	defineGetter(inBoth("GraphMemAllocNodeGetParams"), cudaapi.DescribeAlloc)
	define(inBoth("GraphAddMemFreeNode"), composeHandler(addNode, func(_ *api.Call, addr uint64) (*cuda.GraphFree, error) {
		return &cuda.GraphFree{Addr: addr}, nil
	}))
	defineGetter(inBoth("GraphMemFreeNodeGetParams"), func(_ *api.Call, _ *cuda.Node, f *cuda.GraphFree) (uint64, error) { return f.Addr, nil })
	defineNodeParams("BatchMemOp", "", workAt[memops.NodeParams], "cu")
	defineGetter("cuGraphBatchMemOpNodeGetParams", memops.Describe)
	defineCopyNodes()
}

// defineCopyNodes defines the nodes that copy and set memory. The driver's functions end in a context, which changes nothing.
func defineCopyNodes() {
	defineNodeParams("Memset", "", workAt[cudaapi.ElementMemset], "cuda", "cu")
	defineGetter(inBoth("GraphMemsetNodeGetParams"), cudaapi.DescribeMemset)

	defineNodeParams("Memcpy", "", workAt[cudaapi.Copy3D], "cuda")
	defineNodeParams("Memcpy", "", workAt[cudaapi.DriverCopy3D], "cu")
	defineNodeParams("Memcpy", "1D", cudaapi.LinearCopy, "cuda")
	defineNodeParams("Memcpy", "ToSymbol", func(c *api.Call, dst *memory.Region, src, size, offset uint64, kind cudaapi.CopyKind) (*cuda.Copy, error) {
		return cudaapi.SymbolCopy(c, true, dst, src, size, offset, kind)
	}, "cuda")
	defineNodeParams("Memcpy", "FromSymbol", func(c *api.Call, dst uint64, src *memory.Region, size, offset uint64, kind cudaapi.CopyKind) (*cuda.Copy, error) {
		return cudaapi.SymbolCopy(c, false, src, dst, size, offset, kind)
	}, "cuda")

	defineGetter("cudaGraphMemcpyNodeGetParams", cudaapi.DescribeCopy)
	defineGetter("cuGraphMemcpyNodeGetParams", cudaapi.DescribeDriverCopy)
}
