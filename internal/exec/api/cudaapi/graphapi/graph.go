package graphapi

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/graphs"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
)

// An edgeData is cudaGraphEdgeData.
type edgeData [8]byte

// The fields of an edgeData that can be other than zero.
const edgeFromPort, edgeType = 0, 2

func describeEdge(e cuda.Edge) edgeData {
	return edgeData{edgeFromPort: byte(e.Data.Port), edgeType: byte(api.Bool[uint32](e.Data.Programmatic))}
}

// loadEdgeData returns the data of so many edges, which is the default for a null pointer.
func loadEdgeData(c *api.Call, at api.Ptr[edgeData], count uint64) ([]cuda.EdgeData, error) {
	if at == 0 {
		return nil, nil
	}
	given, err := at.LoadAll(c, count)
	var all []cuda.EdgeData
	for _, data := range given {
		if check.Port(data[edgeFromPort]) >= check.Ports || data != (edgeData{edgeFromPort: data[edgeFromPort], edgeType: data[edgeType] & 1}) {
			return nil, errcode.InvalidValue
		}
		all = append(all, cuda.EdgeData{Port: check.Port(data[edgeFromPort]), Programmatic: data[edgeType] != 0})
	}
	return all, err
}

// withoutEdgeData returns the spellings of a graph function that have no parameter for edge data.
func withoutEdgeData(name string) string { return "cuda" + name + "@12 cu" + name }

// withEdgeData returns those that have one.
func withEdgeData(name string) string {
	return "cuda" + name + "@13 cuda" + name + "_v2 cu" + name + "_v2"
}

// storeList answers a query for a list: the program asks for its length with a null array, or else says how
// much room it has. It returns how many values there are room for.
func storeList[T any](c *api.Call, to api.Ptr[T], countAt api.Ptr[uint64], values []T) (int, error) {
	if to == 0 {
		return 0, cudaapi.StoreNumber(c, uint64(countAt), uint64(len(values)))
	}
	room, err := countAt.Load(c)
	if err != nil {
		return 0, err
	}
	if room == 0 {
		return 0, errcode.InvalidValue
	}
	if room > api.MaxArrayBytes/api.HandleSize {
		return 0, c.Misuse(errcode.InvalidValue, "the array is said to have room for %d elements", room)
	}
	padded := make([]T, room)
	n := copy(padded, values)
	to.Store(c, padded...)
	countAt.Store(c, uint64(n))
	return n, nil
}

// ends returns the nodes that some edges lead from, or else to, with their data.
func ends(edges []cuda.Edge, from bool) (nodes []*cuda.Node, data []edgeData) {
	for _, e := range edges {
		if from {
			nodes = append(nodes, e.From)
		} else {
			nodes = append(nodes, e.To)
		}
		data = append(data, describeEdge(e))
	}
	return nodes, data
}

func hasData(described []edgeData) bool {
	return slices.ContainsFunc(described, func(d edgeData) bool { return d != edgeData{} })
}

func storeEdges(c *api.Call, g *cuda.Graph, from, to api.Ptr[*cuda.Node], data api.Ptr[edgeData], count api.Ptr[uint64]) error {
	edges := g.Edges()
	sources, described := ends(edges, true)
	targets, _ := ends(edges, false)
	if (from == 0) != (to == 0) {
		return errcode.InvalidValue
	}
	if to != 0 {
		room, err := count.Load(c)
		if err != nil {
			return err
		}
		if _, err := storeList(c, to, count, targets); err != nil {
			return err
		}
		count.Store(c, room)
	}
	return storeEnds(c, from, data, count, sources, described)
}

// storeEnds is storeList for one end of each of some edges, with their data. That may not be left out unless it is the default.
func storeEnds(c *api.Call, to api.Ptr[*cuda.Node], data api.Ptr[edgeData], count api.Ptr[uint64], nodes []*cuda.Node, described []edgeData) error {
	if to == 0 && data != 0 {
		return errcode.InvalidValue
	}
	n, err := storeList(c, to, count, nodes)
	if data == 0 && hasData(described[:n]) {
		return errcode.LossyQuery
	}
	data.Store(c, described[:n]...)
	return err
}

// forgetGraph makes the handles of a graph and of all that is in it stale.
func forgetGraph(c *api.Call, g *cuda.Graph) {
	c.Forget(g)
	for _, n := range g.Nodes() {
		forgetNode(c, n)
	}
	releaseUserObjects(c, g, nil)
}

func forgetNode(c *api.Call, n *cuda.Node) {
	c.Forget(n)
	c.Settings.Delete(cudaapi.NodeArguments{Node: n})
	for _, child := range cuda.Subgraphs(n.Work()) {
		forgetGraph(c, child)
	}
}

func init() {
	define(inBoth("GraphCreate"), func(c *api.Call, result api.Out[*cuda.Graph], flags uint32) error {
		if flags != 0 {
			return errcode.InvalidValue
		}
		return result.Set(c.System.NewGraph())
	})
	define(inBoth("GraphDestroy"), func(c *api.Call, g *cuda.Graph) error {
		if g.Parent != nil {
			return c.Misuse(errcode.InvalidValue, "the graph is within another, which owns it")
		}
		forgetGraph(c, g)
		return nil
	})
	define(inBoth("GraphDestroyNode"), func(c *api.Call, n *cuda.Node) error {
		err := graphs.CheckRemoval(n.Graph)
		if err == nil {
			err = n.Remove()
		}
		if err == nil {
			forgetNode(c, n)
		}
		return err
	})
	define(inBoth("GraphClone"), func(c *api.Call, result api.Out[*cuda.Graph], g *cuda.Graph) error {
		clone, err := graphs.Clone(g)
		if err == nil {
			shareUserObjects(c, clone, g)
		}
		return result.From(clone, err)
	})
	define(inBoth("GraphNodeFindInClone"), func(_ *api.Call, result api.Out[*cuda.Node], original *cuda.Node, clone *cuda.Graph) error {
		return result.From(clone.Find(original))
	})
	define(inBoth("GraphGetNodes"), func(c *api.Call, g *cuda.Graph, nodes api.Ptr[*cuda.Node], count api.Ptr[uint64]) error {
		_, err := storeList(c, nodes, count, g.Nodes())
		return err
	})
	define(inBoth("GraphGetRootNodes"), func(c *api.Call, g *cuda.Graph, nodes api.Ptr[*cuda.Node], count api.Ptr[uint64]) error {
		_, err := storeList(c, nodes, count, g.Roots())
		return err
	})
	define(inBoth("GraphDebugDotPrint"), func(c *api.Call, g *cuda.Graph, path string) error {
		return errcode.OperatingSystem.Because(os.WriteFile(c.Program.Path(path), dotText(c, g), 0o666))
	})
	defineEdges()
	defineGraphIDs()
	defineGraphExecs()
}

// dotText returns a graph in the language of Graphviz.
func dotText(c *api.Call, g *cuda.Graph) []byte {
	text := bytes.NewBufferString("digraph dot {\n")
	for _, n := range g.Nodes() {
		label := nodeTypeNames[typeOfNode(n)]
		if l, ok := n.Work().(*cuda.Launch); ok {
			label = demangle.Name(l.Function.Func.Name)
		}
		fmt.Fprintf(text, "\t%d [label=%q];\n", c.Serial(n), label)
	}
	for _, e := range g.Edges() {
		fmt.Fprintf(text, "\t%d -> %d;\n", c.Serial(e.From), c.Serial(e.To))
	}
	text.WriteString("}\n")
	return text.Bytes()
}

// defineGraphIDs defines the numbers by which tools know graphs and nodes. A node's is its name in dotText.
func defineGraphIDs() {
	define(inBoth("GraphGetId"), func(c *api.Call, g *cuda.Graph, id api.Out[uint32]) error { return id.Set(c.Serial(g)) })
	define(inBoth("GraphExecGetId"), func(c *api.Call, x *cuda.GraphExec, id api.Out[uint32]) error { return id.Set(c.Serial(x)) })
	define(inBoth("GraphNodeGetContainingGraph"), func(_ *api.Call, n *cuda.Node, g api.Out[*cuda.Graph]) error { return g.Set(n.Graph) })
	define(inBoth("GraphNodeGetLocalId"), func(c *api.Call, n *cuda.Node, id api.Out[uint32]) error { return id.Set(c.Serial(n)) })
	define(inBoth("GraphNodeGetToolsId"), func(c *api.Call, n *cuda.Node, id api.Out[uint64]) error {
		return id.Set(uint64(c.Serial(n.Graph))<<32 | uint64(c.Serial(n)))
	})
}

func defineEdges() {
	define(withEdgeData("GraphGetEdges"), storeEdges)
	define(withoutEdgeData("GraphGetEdges"), func(c *api.Call, g *cuda.Graph, from, to api.Ptr[*cuda.Node], count api.Ptr[uint64]) error {
		return storeEdges(c, g, from, to, 0, count)
	})
	for name, earlier := range map[string]bool{"GraphNodeGetDependencies": true, "GraphNodeGetDependentNodes": false} {
		list := func(c *api.Call, n *cuda.Node, nodes api.Ptr[*cuda.Node], data api.Ptr[edgeData], count api.Ptr[uint64]) error {
			edges := n.Dependents
			if earlier {
				edges = n.Dependencies
			}
			others, described := ends(edges(), earlier)
			return storeEnds(c, nodes, data, count, others, described)
		}
		define(withEdgeData(name), list)
		define(withoutEdgeData(name), func(c *api.Call, n *cuda.Node, nodes api.Ptr[*cuda.Node], count api.Ptr[uint64]) error {
			return list(c, n, nodes, 0, count)
		})
	}
	for name, change := range map[string]func(*cuda.Graph, []cuda.Edge) error{
		"GraphAddDependencies": graphs.Connect, "GraphRemoveDependencies": graphs.Disconnect,
	} {
		each := func(c *api.Call, g *cuda.Graph, fromAt, toAt api.Ptr[*cuda.Node], dataAt api.Ptr[edgeData], count uint64) error {
			from, fromErr := fromAt.LoadAll(c, count)
			to, toErr := toAt.LoadAll(c, count)
			data, dataErr := loadEdgeData(c, dataAt, count)
			if err := cmp.Or(fromErr, toErr, dataErr); err != nil {
				return err
			}
			edges := make([]cuda.Edge, count)
			for i := range edges {
				edges[i] = cuda.Edge{From: from[i], To: to[i]}
				if data != nil {
					edges[i].Data = data[i]
				}
			}
			return change(g, edges)
		}
		define(withEdgeData(name), each)
		define(withoutEdgeData(name), func(c *api.Call, g *cuda.Graph, from, to api.Ptr[*cuda.Node], count uint64) error {
			return each(c, g, from, to, 0, count)
		})
	}
}

// instantiateParams is cudaGraphInstantiateParams and CUDA_GRAPH_INSTANTIATE_PARAMS.
type instantiateParams struct {
	flags, _  uint64 // and a stream to upload in
	errorNode api.Handle[cuda.Node]
	result    graphs.InstantiateResult
}

// updateInfo is cudaGraphExecUpdateResultInfo and CUgraphExecUpdateResultInfo.
type updateInfo struct {
	result                   graphs.UpdateResult
	errorNode, errorFromNode api.Handle[cuda.Node]
}

// instantiate instantiates a graph, and fills in how that went.
func (p *instantiateParams) instantiate(c *api.Call, result api.Out[*cuda.GraphExec], g *cuda.Graph, flags uint64) error {
	if _, err := c.Context(); err != nil {
		return err
	}
	x, how, at, err := graphs.Instantiate(c.Site, g, flags)
	p.result = how
	p.errorNode = api.HandleOf(c, at)
	if err == nil {
		shareUserObjects(c, x, g)
	}
	return result.From(x, err)
}

func instantiate(c *api.Call, result api.Out[*cuda.GraphExec], g *cuda.Graph, flags uint64) error {
	return new(instantiateParams).instantiate(c, result, g, flags)
}

func updateExec(c *api.Call, x *cuda.GraphExec, g *cuda.Graph) (updateInfo, error) {
	o, err := graphs.Update(c.Site, x, g)
	if err == nil {
		replaceUserObjects(c, x, g)
	}
	return updateInfo{o.Result, api.HandleOf(c, o.Node), api.HandleOf(c, o.From)}, err
}

func defineGraphExecs() {
	define("cudaGraphInstantiate "+inBoth("GraphInstantiateWithFlags"), instantiate)
	define("cuGraphInstantiate cuGraphInstantiate_v2", func(c *api.Call, result api.Out[*cuda.GraphExec], g *cuda.Graph) error {
		return instantiate(c, result, g, 0)
	})
	define(inBoth("GraphInstantiateWithParams"), func(c *api.Call, result api.Out[*cuda.GraphExec], g *cuda.Graph, at api.Ptr[instantiateParams]) error {
		params, err := at.Load(c)
		if err == nil {
			err = params.instantiate(c, result, g, params.flags&^graphs.Upload) // there is nowhere to upload it to
			at.Store(c, params)
		}
		return err
	})
	define(inBoth("GraphExecDestroy"), func(c *api.Call, x *cuda.GraphExec) error {
		c.Forget(x)
		x.Source.Instances.Add(-1)
		releaseUserObjects(c, x, x)
		return nil
	})
	define(inBoth("GraphExecGetFlags"), func(_ *api.Call, x *cuda.GraphExec, flags api.Out[uint64]) error {
		return flags.Set(x.Flags &^ graphs.UseNodePriority)
	})
	define(inBoth("GraphLaunch"), func(c *api.Call, x *cuda.GraphExec, s *cuda.Stream) error { return s.Submit(c.Site, x) })
	define(inBoth("GraphUpload"), func(c *api.Call, _ *cuda.GraphExec, s *cuda.Stream) error { return s.Uncaptured(c.Site) })
	define("cudaGraphExecUpdate cuGraphExecUpdate_v2", func(c *api.Call, x *cuda.GraphExec, g *cuda.Graph, result api.Ptr[updateInfo]) error {
		info, err := updateExec(c, x, g)
		result.Store(c, info)
		return err
	})
	define("cuGraphExecUpdate", func(c *api.Call, x *cuda.GraphExec, g *cuda.Graph, node api.Ptr[api.Handle[cuda.Node]], result api.Ptr[graphs.UpdateResult]) error {
		info, err := updateExec(c, x, g)
		node.Store(c, info.errorNode)
		result.Store(c, info.result)
		return err
	})
	define(inBoth("GraphNodeSetEnabled"), func(_ *api.Call, x *cuda.GraphExec, n *cuda.Node, enabled uint32) error {
		n, err := graphs.Switchable(x, n)
		if err == nil {
			n.SetEnabled(enabled != 0)
		}
		return err
	})
	define(inBoth("GraphNodeGetEnabled"), func(_ *api.Call, x *cuda.GraphExec, n *cuda.Node, result api.Out[uint32]) error {
		n, err := graphs.Switchable(x, n)
		if err != nil {
			return err
		}
		return result.Set(api.Bool[uint32](n.Enabled()))
	})
}
