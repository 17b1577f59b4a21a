package cudaapi

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// KernelParams is cudaKernelNodeParams, and the first version of CUDA_KERNEL_NODE_PARAMS.
type KernelParams struct {
	function    api.Handle[cuda.Function]
	grid, block dim3
	shared      uint32
	args, extra api.Ptr[uint64]
}

// Work returns the work that the parameters describe.
func (p KernelParams) Work(c *api.Call) (*cuda.Launch, error) {
	return p.workIn(c, nil)
}

// workIn returns the launch, in a context if one is given and the parameters name a kernel.
func (p KernelParams) workIn(c *api.Call, context *cuda.Context) (*cuda.Launch, error) {
	f, err := functionIn(c, uint64(p.function), context)
	if err != nil {
		return nil, err
	}
	l := &cuda.Launch{Function: f, Grid: p.grid.engine(), Block: p.block.engine(), Shared: int(min(p.shared, math.MaxInt32))}
	l.Params, err = readParams(c, f, p.args, p.extra)
	if errors.Is(err, errcode.LaunchOutOfResources) { // which only a launch gives for a buffer that is too long
		err = errcode.InvalidValue.Because(err)
	}
	return l, err
}

// DriverKernelParams is CUDA_KERNEL_NODE_PARAMS, which may name a kernel in place of a function.
type DriverKernelParams struct {
	KernelParams
	kernel  api.Handle[cuda.Function]
	context api.Handle[cuda.Context]
}

// Work returns the work that the parameters describe.
func (p DriverKernelParams) Work(c *api.Call) (*cuda.Launch, error) {
	p.function = cmp.Or(p.function, p.kernel)
	context, err := p.context.Optional(c)
	if err != nil {
		return nil, err
	}
	return p.workIn(c, context)
}

func dim3Of(d engine.Dim3) dim3 { return dim3{uint32(d[0]), uint32(d[1]), uint32(d[2])} }

// NodeArguments is the key, among a process's settings, of the program's copy of the arrays in a node's parameters.
type NodeArguments struct{ Node *cuda.Node }

// ResultBuffer returns size bytes in the program for a query's result. The next query with the same key reuses them.
func ResultBuffer(c *api.Call, key any, size int) (addr uint64, err error) {
	type buffer struct {
		addr uint64
		size int
	}
	stored, _ := c.Settings.Load(key)
	if r, ok := stored.(buffer); ok && r.size >= size {
		return r.addr, nil
	}
	addr, err = c.CopyToProgram(make([]byte, size+1))
	if err == nil {
		c.Settings.Store(key, buffer{addr, size})
	}
	return addr, err
}

// StoreResult copies values to a ResultBuffer. It returns null if there are none.
func StoreResult[T any](c *api.Call, key any, values []T) (api.Ptr[T], error) {
	if len(values) == 0 {
		return 0, nil
	}
	addr, err := ResultBuffer(c, key, len(api.BytesOf(values)))
	api.Ptr[T](addr).Store(c, values...)
	return api.Ptr[T](addr), err
}

// DescribeLaunch returns a kernel node's parameters. Its arguments are copied to memory that is kept for the node.
func DescribeLaunch(c *api.Call, n *cuda.Node, l *cuda.Launch) (p KernelParams, err error) {
	f := l.Function
	pointers := make([]uint64, len(f.Params))
	const align = 64 // more than any parameter needs
	addr, err := ResultBuffer(c, NodeArguments{n}, 8*len(pointers)+align+len(l.Params))
	if err != nil {
		return p, err
	}
	block := (addr + uint64(8*len(pointers)) + align) &^ (align - 1)
	for i, param := range f.Params {
		pointers[i] = block + uint64(param.Offset)
	}
	api.Ptr[uint64](addr).Store(c, pointers...)
	api.Ptr[byte](block).Store(c, l.Params...)

	p = KernelParams{grid: dim3Of(l.Grid), block: dim3Of(l.Block), shared: uint32(l.Shared)}
	if len(pointers) > 0 {
		p.args = api.Ptr[uint64](addr)
	}
	if runtimeMajor(c.Entry) != 0 {
		p.function = api.Handle[cuda.Function](hostAddress(c, f.Func.Name))
	}
	if p.function == 0 {
		p.function = api.HandleOf(c, f)
	}
	return p, nil
}

// DescribeDriverLaunch is DescribeLaunch for the driver's second version of the parameters.
func DescribeDriverLaunch(c *api.Call, n *cuda.Node, l *cuda.Launch) (DriverKernelParams, error) {
	p, err := DescribeLaunch(c, n, l)
	var k api.Handle[kernel]
	if origin := kernelOf(c, l.Function); origin != nil {
		k = api.HandleOf(c, origin)
	}
	return DriverKernelParams{KernelParams: p, kernel: api.Handle[cuda.Function](k), context: api.HandleOf(c, l.Function.Module.Context())}, err
}

// hostAddress returns the address of the host function that stands for a kernel that has been used, or zero.
func hostAddress(c *api.Call, name string) uint64 {
	r := registryOf(c)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, addr := range slices.Sorted(maps.Keys(r.symbols)) {
		if r.symbols[addr].name == name {
			return addr
		}
	}
	return 0
}
