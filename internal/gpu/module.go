package gpu

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// A Module is PTX that the driver has compiled into a context.
type Module struct {
	context *Context
	handle  uintptr
}

// Load compiles PTX. Its error holds what the driver's compiler had to say.
func (c *Context) Load(ptx string) (*Module, error) {
	const errorLog, errorLogSize = 5, 6 // values of CUjit_option
	var (
		m       = &Module{context: c}
		text    = append([]byte(ptx), 0)
		log     = make([]byte, 4096)
		options = [...]uint32{errorLog, errorLogSize}
		values  = struct {
			log  *byte
			size uintptr
		}{&log[0], uintptr(len(log) - 1)}
	)
	err := c.call("cuModuleLoadDataEx", uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(&text[0])),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if err != nil {
		if said := strings.TrimSpace(cString(&log[0])); said != "" {
			err = fmt.Errorf("%w\n%s", err, said)
		}
		return nil, err
	}
	return m, nil
}

// Unload frees the module's code and variables.
func (m *Module) Unload() error { return m.context.call("cuModuleUnload", m.handle) }

// A Launch is one run of a kernel over a grid.
type Launch struct {
	Kernel      string
	Grid, Block [3]int
	Cluster     [3]int // zero: what the kernel requires, or no clusters
	Shared      int    // bytes of dynamic shared memory
	Cooperative bool
	Args        [][]byte // the bytes of each parameter
}

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	grid, block [3]uint32
	shared      uint32
	stream      uintptr
	attributes  *launchAttribute
	count       uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	id    uint32
	_     uint32
	value [3]uint32
	_     [52]byte
}

// Values of CUlaunchAttributeID and CUfunction_attribute.
const (
	launchCooperative        = 2
	launchCluster            = 4
	functionMaxDynamicShared = 8
)

// Launch starts a kernel, and does not wait for it.
func (m *Module) Launch(l Launch) error {
	var (
		c        = m.context
		name     = append([]byte(l.Kernel), 0)
		function uintptr
	)
	err := c.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&function)), m.handle, uintptr(unsafe.Pointer(&name[0])))
	if err != nil {
		return err
	}
	if l.Shared > 0 { // more than 48 KiB in all must be asked for
		if err := c.call("cuFuncSetAttribute", function, functionMaxDynamicShared, uintptr(l.Shared)); err != nil {
			return err
		}
	}

	var attributes []launchAttribute
	if l.Cooperative {
		attributes = append(attributes, launchAttribute{id: launchCooperative, value: [3]uint32{1}})
	}
	if l.Cluster != [3]int{} {
		attributes = append(attributes, launchAttribute{id: launchCluster, value: extent(l.Cluster)})
	}
	config := launchConfig{
		grid: extent(l.Grid), block: extent(l.Block), shared: uint32(l.Shared),
		attributes: unsafe.SliceData(attributes), count: uint32(len(attributes)),
	}

	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := make([]*byte, len(l.Args))
	for i, arg := range l.Args {
		args[i] = unsafe.SliceData(arg)
		pinner.Pin(args[i])
	}
	return c.call("cuLaunchKernelEx", uintptr(unsafe.Pointer(&config)), function, uintptr(unsafe.Pointer(unsafe.SliceData(args))), 0)
}

func extent(d [3]int) [3]uint32 { return [3]uint32{uint32(d[0]), uint32(d[1]), uint32(d[2])} }
