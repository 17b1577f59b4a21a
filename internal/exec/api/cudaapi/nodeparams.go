package cudaapi

import (
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// The C structs that describe a graph node's work, most of which calls on streams take too.
// Each struct's Work method makes the work, and a Describe function reads the parameters back from it.

// A HostCall is cudaHostNodeParams and CUDA_HOST_NODE_PARAMS.
type HostCall struct{ function, data uint64 }

// Work returns the work that the parameters describe.
func (h HostCall) Work(c *api.Call) (*cuda.Callback, error) {
	return HostFunction(c, h.function, h.data)
}

// AllocParams is cudaMemAllocNodeParams and CUDA_MEM_ALLOC_NODE_PARAMS.
type AllocParams struct {
	properties poolProperties
	grants     api.Ptr[accessDesc]
	grantCount uint64
	size, addr uint64
}

// AllocWork chooses the address of an allocation node, and tells the program.
func AllocWork(c *api.Call, at api.Ptr[AllocParams]) (*cuda.GraphAlloc, error) {
	params, err := at.Load(c)
	if err != nil {
		return nil, err
	}
	d, err := params.properties.device(c)
	switch {
	case err != nil || params.size == 0:
		return nil, errcode.InvalidValue
	case d == nil || params.properties.forms != 0:
		return nil, errcode.Errorf(errcode.NotSupported, "a graph's memory can be neither the host's nor shared")
	}
	grants, err := params.grants.LoadAll(c, params.grantCount)
	if err != nil {
		return nil, err
	}
	peers, err := accessOf(grants, func(where location, protection memory.Protection) (*cuda.Device, error) {
		if protection != memory.ReadWrite {
			return nil, errcode.Errorf(errcode.NotSupported, "a graph's memory can only be opened to reading and writing")
		}
		return where.device(c)
	})
	if err != nil {
		return nil, err
	}
	work, err := c.Host.NewGraphAlloc(d, params.size, peers)
	if err == nil {
		work.Tag = grants
		params.addr = work.Addr
		at.Store(c, params)
	}
	return work, err
}

// DescribeHostCall returns a host node's parameters.
func DescribeHostCall(_ *api.Call, _ *cuda.Node, cb *cuda.Callback) (HostCall, error) {
	params, _ := cb.Tag.(HostCall)
	return params, nil
}

// DescribeAlloc returns an allocation node's parameters.
func DescribeAlloc(c *api.Call, n *cuda.Node, a *cuda.GraphAlloc) (AllocParams, error) {
	head := allocationHead{kind: allocationPinned, location: locationOf(c.OrdinalOf(a.Device))}
	grants, _ := a.Tag.([]accessDesc)
	list, err := StoreResult(c, NodeArguments{n}, grants)
	return AllocParams{poolProperties{allocationHead: head}, list, uint64(len(grants)), a.Size, a.Addr}, err
}

// DescribeMemset returns a memset node's parameters.
func DescribeMemset(_ *api.Call, _ *cuda.Node, m *cuda.Memset) (ElementMemset, error) {
	if given, ok := m.Tag.(ElementMemset); ok {
		return given, nil
	}
	var value [8]byte
	size := copy(value[:], m.Pattern)
	return ElementMemset{
		dst: m.Dst.Addr, pitch: m.Dst.Pitch, value: uint32(api.Word(value[:])), size: uint32(size),
		width: m.Width / uint64(size), height: m.Height,
	}, nil
}

// givenShape returns the pitch and the height of one end of a copy, or zero for each that the copy has no need of.
func givenShape(p cuda.Place, e cuda.Extent) (pitch, rows uint64) {
	return p.Pitch * api.Bool[uint64](e.Height > 1 || e.Depth > 1), p.Rows * api.Bool[uint64](e.Depth > 1)
}

// DescribeCopy returns the parameters that the copy was made from. If it had none of this form, its offsets are folded into its pointers.
func DescribeCopy(_ *api.Call, _ *cuda.Node, cp *cuda.Copy) (Copy3D, error) {
	if given, ok := cp.Tag.(Copy3D); ok {
		given.src.linear.width, given.dst.linear.width = 0, 0 // which the driver is not told
		return given, nil
	}
	end := func(p cuda.Place) copyEnd {
		pitch, rows := givenShape(p, cp.Extent)
		return copyEnd{linear: pitchedPtr{addr: p.Addr, pitch: pitch, height: rows}}
	}
	params := Copy3D{src: end(cp.Src), dst: end(cp.Dst), extent: cp.Extent, kind: copyDefault}
	for kind, sides := range copySides {
		if sides.src == cp.Src.Side && sides.dst == cp.Dst.Side {
			params.kind = kind
		}
	}
	return params, nil
}

// DescribeDriverCopy is DescribeCopy for the driver.
func DescribeDriverCopy(_ *api.Call, _ *cuda.Node, cp *cuda.Copy) (DriverCopy3D, error) {
	if given, ok := cp.Tag.(DriverCopy3D); ok {
		return given, nil
	}
	end := func(p cuda.Place) driverEnd {
		kinds := [...]uint32{cuda.EitherSide: memoryUnified, cuda.HostSide: memoryHost, cuda.DeviceSide: memoryDevice}
		e := driverEnd{kind: kinds[p.Side], onDevice: p.Addr}
		if p.Side == cuda.HostSide {
			e.onHost, e.onDevice = p.Addr, 0
		}
		e.pitch, e.rows = givenShape(p, cp.Extent)
		return e
	}
	return DriverCopy3D{src: end(cp.Src), dst: end(cp.Dst), extent: cp.Extent}, nil
}
