package graphapi

import (
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/conditional"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// conditionalParams is cudaConditionalNodeParams, and the start of CUDA_CONDITIONAL_NODE_PARAMS.
type conditionalParams struct {
	condition uint64
	kind      conditional.Kind
	size      uint32
	bodies    api.Ptr[*cuda.Graph]
}

// conditionalWork makes the bodies of a conditional node, and gives the program their handles.
func conditionalWork(c *api.Call, at api.Ptr[conditionalParams]) (*cuda.Conditional, error) {
	params, err := at.Load(c)
	if err != nil {
		return nil, err
	}
	work, err := c.System.NewConditional(params.condition, params.kind, int(params.size))
	if err != nil {
		return nil, err
	}
	addr, err := c.CopyToProgram(make([]byte, 8*params.size))
	if err == nil {
		params.bodies = api.Ptr[*cuda.Graph](addr)
		params.bodies.Store(c, work.Bodies...)
		at.Store(c, params)
	}
	return work, err
}

func createCondition(_ *api.Call, result api.Out[uint64], g *cuda.Graph, initial, flags uint32) error {
	const assignDefault = 1
	if flags > assignDefault {
		return errcode.InvalidValue
	}
	return result.Set(g.NewCondition(initial, flags == assignDefault))
}

func init() {
	define("cudaGraphConditionalHandleCreate", createCondition)
	define("cuGraphConditionalHandleCreate cudaGraphConditionalHandleCreate_v2", func(c *api.Call, result api.Out[uint64], g *cuda.Graph, _ *cuda.Context, initial, flags uint32) error {
		return createCondition(c, result, g, initial, flags)
	})
}
