package graphapi

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/graphs"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi"
)

func beginCapture(c *api.Call, s *cuda.Stream, g *cuda.Graph, after []cuda.Edge, mode cuda.CaptureMode) error {
	if mode > cuda.CaptureRelaxed {
		return errcode.InvalidValue
	}
	return s.BeginCapture(c.Site, mode, g, after)
}

// captureDependencies is the key, among a process's settings, of the program's copy of a stream's capture dependencies.
type captureDependencies struct{ stream *cuda.Stream }

func captureInfo(c *api.Call, s *cuda.Stream, status api.Out[uint32], id api.Ptr[uint64], graph api.Ptr[*cuda.Graph], nodes, data, count api.Ptr[uint64]) error {
	if nodes == 0 && data != 0 {
		return errcode.InvalidValue
	}
	info, err := s.Capture()
	if err != nil || info.Status != cuda.Capturing {
		return status.From(uint32(info.Status), err)
	}
	id.Store(c, info.ID)
	graph.Store(c, info.Graph)
	n := len(info.Dependencies)
	count.Store(c, uint64(n))
	if nodes != 0 {
		earlier, described := ends(info.Dependencies, true)
		if data == 0 && hasData(described) {
			return errcode.LossyQuery
		}
		// The nodes are followed by their edges' data.
		addr, err := cudaapi.ResultBuffer(c, captureDependencies{s}, n*(api.HandleSize+len(edgeData{})))
		if err != nil {
			return err
		}
		api.Ptr[*cuda.Node](addr).Store(c, earlier...)
		api.Ptr[edgeData](addr+uint64(api.HandleSize*n)).Store(c, described...)
		nodes.Store(c, addr)
		data.Store(c, addr+uint64(api.HandleSize*n))
	}
	return status.Set(uint32(info.Status))
}

// loadDependencies returns the edges that will lead to captured work. They are checked as if that were a kernel.
func loadDependencies(c *api.Call, list api.Ptr[*cuda.Node], dataAt api.Ptr[edgeData], count uint64) ([]cuda.Edge, error) {
	nodes, nodesErr := list.LoadAll(c, count)
	data, dataErr := loadEdgeData(c, dataAt, count)
	if err := cmp.Or(nodesErr, dataErr); err != nil {
		return nil, err
	}
	edges := make([]cuda.Edge, count)
	for i, n := range nodes {
		edges[i].From = n
		if data != nil {
			edges[i].Data = data[i]
		}
		if err := graphs.CheckEdge(n.Work(), &cuda.Launch{}, edges[i].Data); err != nil {
			return nil, err
		}
	}
	return edges, nil
}

func updateCaptureDependencies(c *api.Call, s *cuda.Stream, list api.Ptr[*cuda.Node], data api.Ptr[edgeData], count uint64, replace uint32) error {
	edges, err := loadDependencies(c, list, data, count)
	if err != nil {
		return err
	}
	if replace > 1 {
		return errcode.InvalidValue
	}
	return s.SetCaptureDependencies(edges, replace != 0)
}

func init() {
	define("cuStreamBeginCapture", func(c *api.Call, s *cuda.Stream) error { return beginCapture(c, s, nil, nil, cuda.CaptureGlobal) })
	define("cudaStreamBeginCapture cuStreamBeginCapture_v2", func(c *api.Call, s *cuda.Stream, mode cuda.CaptureMode) error {
		return beginCapture(c, s, nil, nil, mode)
	})
	define(inBoth("StreamBeginCaptureToGraph"), func(c *api.Call, s *cuda.Stream, g *cuda.Graph, list api.Ptr[*cuda.Node], data api.Ptr[edgeData], count uint64, mode cuda.CaptureMode) error {
		after, err := loadDependencies(c, list, data, count)
		if err != nil {
			return err
		}
		return beginCapture(c, s, g, after, mode)
	})
	define(inBoth("StreamEndCapture"), func(c *api.Call, s *cuda.Stream, result api.Ptr[*cuda.Graph]) error {
		g, err := s.EndCapture(c.Site)
		c.Settings.Delete(captureDependencies{s})
		result.Store(c, g)
		return err
	})
	define(inBoth("ThreadExchangeStreamCaptureMode"), func(c *api.Call, at api.Ptr[cuda.CaptureMode]) error {
		mode, err := at.Load(c)
		if err == nil {
			at.Store(c, c.CaptureMode)
			c.CaptureMode = mode // even one that does not exist
		}
		return err
	})

	define(inBoth("StreamIsCapturing"), func(c *api.Call, s *cuda.Stream, status api.Out[uint32]) error {
		return captureInfo(c, s, status, 0, 0, 0, 0, 0)
	})
	define(withoutEdgeData("StreamGetCaptureInfo"), func(c *api.Call, s *cuda.Stream, status api.Out[uint32], id api.Ptr[uint64]) error {
		return captureInfo(c, s, status, id, 0, 0, 0, 0)
	})
	define(inBoth("StreamGetCaptureInfo_v2"), func(c *api.Call, s *cuda.Stream, status api.Out[uint32], id api.Ptr[uint64], g api.Ptr[*cuda.Graph], nodes, count api.Ptr[uint64]) error {
		return captureInfo(c, s, status, id, g, nodes, 0, count)
	})
	define("cudaStreamGetCaptureInfo@13 "+inBoth("StreamGetCaptureInfo_v3"), captureInfo)
	define(withEdgeData("StreamUpdateCaptureDependencies"), updateCaptureDependencies)
	define(withoutEdgeData("StreamUpdateCaptureDependencies"), func(c *api.Call, s *cuda.Stream, list api.Ptr[*cuda.Node], count uint64, replace uint32) error {
		return updateCaptureDependencies(c, s, list, 0, count, replace)
	})
}
