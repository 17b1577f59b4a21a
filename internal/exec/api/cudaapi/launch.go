package cudaapi

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

type dim3 [3]uint32

func (d dim3) engine() engine.Dim3 { return engine.Dim3{int(d[0]), int(d[1]), int(d[2])} }

// A launchConfig is cudaLaunchConfig_t. CUlaunchConfig differs only in having 32 bits of shared, and padding.
type launchConfig struct {
	grid, block    dim3
	shared         uint64
	stream         api.Handle[cuda.Stream]
	attributes     api.Ptr[launchAttribute]
	attributeCount uint32
}

type launchAttribute struct {
	id, _ uint32
	value attributeValue
}

// launch returns the launch that the configuration describes, without its parameters, and the events to record
// after it. all has the attributes that it starts with.
func (config launchConfig) launch(c *api.Call, f *cuda.Function, all attributeSet) (*cuda.Launch, []*cuda.Record, error) {
	// The runtime too passes on only 32 bits of the shared memory's size.
	l := &cuda.Launch{Function: f, Grid: config.grid.engine(), Block: config.block.engine(), Shared: int(min(uint32(config.shared), math.MaxInt32))}
	attributes, err := config.attributes.LoadAll(c, uint64(config.attributeCount))
	var events []*cuda.Record
	for i := 0; i < len(attributes) && err == nil; i++ {
		switch id, v := attributes[i].id, attributes[i].value; {
		case id == attributeProgrammatic:
			l.Programmatic = v[0] != 0
		case id == attributeProgrammaticEvent, id == attributeCompletionEvent:
			var record *cuda.Record
			record, err = launchEvent(c, id, v)
			events = append(events, record)
		case id == attributeDeviceUpdatable && v[0] != 0, id > attributeNVLinkScheduling && id <= newestAttribute:
			err = c.Unsupported(fmt.Sprintf("launch attribute %d", id))
		default:
			all, err = all.with(c, launchAttributeIDs, id, v)
		}
	}
	setAttributes(l, all)
	if err == nil && all[attributePreferredCluster][0] != 0 && l.Cluster.Count() == 0 && f.RequiredCluster().Count() == 0 {
		err = c.Misuse(errcode.InvalidClusterSize, "a launch with a preferred size of cluster must have a regular one too")
	}
	return l, events, err
}

// launchEvent returns the record of an event that a launch's attribute asks for.
func launchEvent(c *api.Call, id uint32, v attributeValue) (*cuda.Record, error) {
	e, err := api.Handle[cuda.Event](v.word(0)).Get(c)
	if err != nil {
		return nil, err
	}
	if !e.NoTiming || e.Interprocess {
		return nil, c.Misuse(errcode.NotSupported, "a launch's event must have timing disabled, and not be an interprocess one")
	}
	record := &cuda.Record{Event: e, External: v[2] == externalEvent}
	record.Port, record.Programmatic = check.AtTrigger, id == attributeProgrammaticEvent
	if triggerAtBlockStart := v[3]; id == attributeCompletionEvent || triggerAtBlockStart != 0 {
		record.Port = check.AtStart
	}
	return record, atMost(v[2], externalEvent)
}

// checkInternal refuses a launch that has an external event.
func checkInternal(c *api.Call, s *cuda.Stream, events []*cuda.Record) error {
	if !slices.ContainsFunc(events, func(r *cuda.Record) bool { return r.External }) {
		return nil
	}
	code := errcode.NotSupported
	if !isCaptured(s) {
		code = errcode.IllegalState
	}
	return c.Misuse(code, "a launch's event cannot be an external one")
}

// The keys of a launch's extra options.
const (
	extraEnd = iota
	extraBuffer
	extraSize
)

// readParams returns a kernel's parameter block, from pointers to its arguments or from the driver's extra options.
func readParams(c *api.Call, f *cuda.Function, args, extra api.Ptr[uint64]) ([]byte, error) {
	params := make([]byte, f.ParamBytes)
	switch {
	case len(f.Params) == 0 && extra == 0 || c.AsyncParams != nil:
		copy(params, c.AsyncParams)
		return params, nil
	case args != 0 && extra != 0:
		return nil, c.Misuse(errcode.InvalidValue, "the arguments are given both as pointers and as a buffer")
	case extra != 0:
		return params, readPacked(c, params, extra)
	}
	addrs, err := args.LoadAll(c, uint64(len(f.Params)))
	if err != nil {
		return nil, err
	}
	parts := make([][]byte, len(addrs))
	for i, p := range f.Params {
		parts[i] = params[p.Offset : p.Offset+p.Size]
		c.CheckRead(addrs[i], len(parts[i]))
	}
	if c.Program.Gather(parts, addrs) != nil {
		for i, part := range parts { // to say which it was
			if err := c.Read(addrs[i], part); err != nil {
				return nil, err
			}
		}
	}
	return params, nil
}

func readPacked(c *api.Call, params []byte, extra api.Ptr[uint64]) error {
	var options [extraSize + 1]uint64
	for ; ; extra += 16 {
		key, err := extra.Load(c)
		if err == nil && key > extraSize {
			err = c.Misuse(errcode.InvalidValue, "%#x is no key of a launch's extra options", key)
		}
		if err == nil && key != extraEnd {
			options[key], err = (extra + 8).Load(c)
		}
		if err != nil {
			return err
		}
		if key == extraEnd {
			break
		}
	}
	if options[extraSize] == 0 && len(params) == 0 {
		return nil
	}
	size, err := api.Ptr[uint64](options[extraSize]).Load(c)
	if err != nil {
		return err
	}
	mismatch := fmt.Sprintf("the kernel has %d bytes of parameters, and is given %d", len(params), size)
	switch {
	case size > uint64(len(params)):
		return c.Misuse(errcode.LaunchOutOfResources, "%s; leave out any padding at the end", mismatch)
	case size == 0 && len(params) > 0:
		return c.Misuse(errcode.InvalidValue, "%s", mismatch)
	case size < uint64(len(params)): // a GPU launches it all the same
		c.Host.Blame(c.Site, &finding.Finding{Kind: finding.APIMisuse, Message: mismatch})
	}
	return c.Read(options[extraBuffer], params[:size])
}

func launchKernel(c *api.Call, function uint64, config launchConfig, args api.KernelArgs, extra api.Ptr[uint64], cooperative bool) error {
	stream, err := config.stream.Get(c)
	if err != nil {
		return err
	}
	var context *cuda.Context
	if runtimeMajor(c.Entry) == 0 || c.Current().Device == stream.Context().Device { // the runtime keeps to its device
		context = stream.Context()
	}
	f, err := functionIn(c, function, context)
	if err != nil {
		return err
	}
	attributes := attributesOfStream(c, stream)
	if cooperative {
		attributes, _ = attributes.with(c, launchAttributeIDs, attributeCooperative, attributeValue{1}) // which is valid
	}
	l, events, err := config.launch(c, f, attributes)
	if err == nil {
		err = checkInternal(c, stream, events)
	}
	if err != nil {
		return err
	}
	l.Params, err = readParams(c, f, api.Ptr[uint64](args), extra)
	if err != nil {
		return err
	}
	misfit := runtimeMajor(c.Entry) == 12 && !config.fits()
	if misfit && isCaptured(stream) { // the driver is not asked, so the capture survives
		return c.Misuse(errcode.InvalidConfiguration, "%v", l.Validate())
	}
	err = stream.Submit(c.Site, l)
	if misfit && errors.Is(err, errcode.InvalidValue) {
		return errcode.InvalidConfiguration
	}
	if extra == 0 {
		c.AllowRepeats(f)
	}
	for i := 0; i < len(events) && err == nil; i++ {
		err = stream.Submit(c.Site, events[i])
	}
	return err
}

// fits reports whether any kernel could have such a grid and block. CUDA 12 has an error of its own for when not.
func (config launchConfig) fits() bool {
	grid, block := config.grid.engine(), config.block.engine()
	return min(grid[0], grid[1], grid[2], block[0], block[1], block[2]) > 0 &&
		grid[0] <= math.MaxInt32 && max(grid[1], grid[2]) <= math.MaxUint16 &&
		max(block[0], block[1], block.Count()) <= arch.MaxThreadsPerBlock && block[2] <= 64
}

func init() {
	for names, cooperative := range map[string]bool{"cudaLaunchKernel __cudaLaunchKernel": false, "cudaLaunchCooperativeKernel": true} {
		define(names, func(c *api.Call, f uint64, grid, block dim3, args api.KernelArgs, shared uint64, stream api.Handle[cuda.Stream]) error {
			return launchKernel(c, f, launchConfig{grid: grid, block: block, shared: shared, stream: stream}, args, 0, cooperative)
		})
	}
	for name, cooperative := range map[string]bool{"cuLaunchKernel": false, "cuLaunchCooperativeKernel": true} {
		define(name, func(c *api.Call, f uint64, gx, gy, gz, bx, by, bz, shared uint32, stream api.Handle[cuda.Stream], args api.KernelArgs, extra api.Ptr[uint64]) error {
			if cooperative {
				extra = 0 // it has no such parameter
			}
			config := launchConfig{grid: dim3{gx, gy, gz}, block: dim3{bx, by, bz}, shared: uint64(shared), stream: stream}
			return launchKernel(c, f, config, args, extra, cooperative)
		})
	}
	define("cudaLaunchKernelExC", func(c *api.Call, config api.In[launchConfig], f uint64, args api.KernelArgs) error {
		return launchKernel(c, f, config.Value, args, 0, false)
	})
	define("cuLaunchKernelEx", func(c *api.Call, config api.In[launchConfig], f uint64, args api.KernelArgs, extra api.Ptr[uint64]) error {
		return launchKernel(c, f, config.Value, args, extra, false)
	})
}
