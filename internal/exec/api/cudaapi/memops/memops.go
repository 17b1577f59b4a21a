// Package memops implements the driver's stream memory operations, which write a word or wait for one in stream order.
package memops

import (
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi"
)

// An operation is CUstreamBatchMemOpParams.
type operation struct {
	kind         uint32
	barrierScope uint32
	addr, value  uint64
	flags        uint32
	_            [2]uint64
}

// The values of CUstreamBatchMemOpType.
const (
	wait32 = 1 + iota
	write32
	flushRemoteWrites
	wait64
	write64
	memoryBarrier
)

const (
	flushFlag        = 1 << 30 // the one flag of a wait besides its condition
	lastBarrierScope = 1
	maxOperations    = 255 // in a batch
)

// work returns the work of one operation.
func (v operation) work(c *api.Call) (cuda.Work, error) {
	size := uint64(4)
	if v.kind >= wait64 {
		size = 8
	}
	waits, writes := v.kind == wait32 || v.kind == wait64, v.kind == write32 || v.kind == write64
	switch {
	case v.kind == flushRemoteWrites, waits && v.flags&flushFlag != 0:
		return nil, errcode.Errorf(errcode.NotSupported, "no card that is emulated can flush remote writes")
	case waits && v.flags <= uint32(cuda.WaitNor):
		return &cuda.WaitValue{Addr: v.addr, Size: size, Value: v.value, Condition: cuda.Condition(v.flags)}, nil
	case writes && v.flags == 0:
		return cuda.WriteValue(v.addr, v.value, size), nil
	case v.kind == memoryBarrier && v.barrierScope <= lastBarrierScope:
		return cuda.Empty{}, nil
	case waits, writes, v.kind == memoryBarrier:
		return nil, errcode.Errorf(errcode.InvalidValue, "the operation cannot have those flags")
	}
	return nil, c.Misuse(errcode.InvalidValue, "%d is no CUstreamBatchMemOpType", v.kind)
}

// newBatch returns the work of some operations, which are its Tag.
func newBatch(c *api.Call, operations ...operation) (*cuda.Batch, error) {
	batch := &cuda.Batch{Tag: operations}
	for _, v := range operations {
		step, err := v.work(c)
		if err != nil {
			return nil, err
		}
		batch.Steps = append(batch.Steps, step)
	}
	return batch, nil
}

func loadBatch(c *api.Call, count uint32, list api.Ptr[operation], flags uint32) (*cuda.Batch, error) {
	if count > maxOperations || flags != 0 {
		return nil, c.Misuse(errcode.InvalidValue, "a batch can have at most %d operations, and no flags", maxOperations)
	}
	operations, err := list.LoadAll(c, uint64(count))
	if err != nil {
		return nil, err
	}
	return newBatch(c, operations...)
}

// NodeParams is CUDA_BATCH_MEM_OP_NODE_PARAMS.
type NodeParams struct {
	context api.Handle[cuda.Context]
	count   uint32
	list    api.Ptr[operation]
	flags   uint32
}

// Work returns the work that the parameters describe.
func (p NodeParams) Work(c *api.Call) (*cuda.Batch, error) {
	if p.context == 0 {
		return nil, c.Misuse(errcode.InvalidValue, "the node's parameters name no context")
	}
	return loadBatch(c, p.count, p.list, p.flags)
}

// Describe returns a node's parameters. Its operations are copied to memory that is kept for the node.
func Describe(c *api.Call, n *cuda.Node, batch *cuda.Batch) (NodeParams, error) {
	operations := batch.Tag.([]operation)
	list, err := cudaapi.StoreResult(c, cudaapi.NodeArguments{Node: n}, operations)
	return NodeParams{context: api.HandleOf(c, n.Context()), count: uint32(len(operations)), list: list}, err
}

func init() {
	for name, kind := range map[string]uint32{
		"cuStreamWaitValue32": wait32, "cuStreamWaitValue64": wait64, "cuStreamWriteValue32": write32, "cuStreamWriteValue64": write64,
	} {
		cudaapi.Family.Define(name+" "+name+"_v2", func(c *api.Call, s *cuda.Stream, addr, value uint64, flags uint32) error {
			batch, err := newBatch(c, operation{kind: kind, addr: addr, value: value, flags: flags})
			if err != nil {
				return err
			}
			return s.Submit(c.Site, batch)
		})
	}
	cudaapi.Family.Define("cuStreamBatchMemOp cuStreamBatchMemOp_v2", func(c *api.Call, s *cuda.Stream, count uint32, list api.Ptr[operation], flags uint32) error {
		batch, err := loadBatch(c, count, list, flags)
		if err != nil {
			return err
		}
		return s.Submit(c.Site, batch)
	})
}
