package cudaapi

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A CopyKind is cudaMemcpyKind.
type CopyKind uint32

const (
	hostToHost CopyKind = iota
	hostToDevice
	deviceToHost
	deviceToDevice
	copyDefault
)

// copySides gives the source's and the destination's side for each kind that states them.
var copySides = map[CopyKind]struct{ src, dst cuda.Side }{
	hostToHost:     {cuda.HostSide, cuda.HostSide},
	hostToDevice:   {cuda.HostSide, cuda.DeviceSide},
	deviceToHost:   {cuda.DeviceSide, cuda.HostSide},
	deviceToDevice: {cuda.DeviceSide, cuda.DeviceSide},
}

// newCopy returns a copy with the sides that the kind gives its two ends.
func (kind CopyKind) newCopy(c *api.Call, dst, src cuda.Place, extent cuda.Extent) (*cuda.Copy, error) {
	if kind > copyDefault && !extent.Empty() {
		return nil, c.Misuse(errcode.InvalidDirection, "%d is no cudaMemcpyKind", kind)
	}
	if sides, stated := copySides[kind]; stated {
		src.Side, dst.Side = sides.src, sides.dst
	}
	return &cuda.Copy{Dst: dst, Src: src, Extent: extent}, nil
}

// LinearCopy is cudaMemcpy's work.
func LinearCopy(c *api.Call, dst, src, size uint64, kind CopyKind) (*cuda.Copy, error) {
	return kind.newCopy(c, cuda.Place{Addr: dst}, cuda.Place{Addr: src}, cuda.Linear(size))
}

// SymbolCopy is the work of copying between a variable and addr.
func SymbolCopy(c *api.Call, toSymbol bool, symbol *memory.Region, addr, size, offset uint64, kind CopyKind) (*cuda.Copy, error) {
	dst, src := addr, symbol.Base+offset
	operation := "read"
	if toSymbol {
		dst, src = src, dst
		operation = "write"
	}
	cp, err := LinearCopy(c, dst, src, size, kind)
	switch {
	case err != nil:
		return nil, err
	case size == 0:
	case !symbol.Holds(symbol.Base+offset, size):
		return nil, c.Refuse(errcode.InvalidValue, symbol.Object().OutOfBounds(finding.Access{Operation: operation, Address: symbol.Base + offset, Size: size}))
	case toSymbol && cp.Dst.Side == cuda.HostSide, !toSymbol && cp.Src.Side == cuda.HostSide:
		return nil, c.Misuse(errcode.InvalidDirection, "the cudaMemcpyKind says that %s is on the host", symbol.Object().Title())
	}
	return cp, nil
}

// submitCopy returns a function that submits a copy, unless making it failed: return q.submitCopy(c)(f()).
func (q queue) submitCopy(c *api.Call) func(*cuda.Copy, error) error {
	return func(cp *cuda.Copy, err error) error {
		if err != nil || cp.Empty() {
			return err
		}
		cp.Blocking = q.blocking
		return q.Submit(c.Site, cp)
	}
}

// submitPeerCopy is submitCopy for the functions that name two devices or contexts. They cannot be captured.
func (q queue) submitPeerCopy(c *api.Call) func(*cuda.Copy, error) error {
	return func(cp *cuda.Copy, err error) error {
		if err == nil && !cp.Empty() && !q.blocking {
			err = q.Uncaptured(c.Site)
		}
		return q.submitCopy(c)(cp, err)
	}
}

// within returns the end of a copy that starts at byte x of row y of layer z of some linear memory. A pitch or a
// height of zero is taken to be just what the copy needs.
func within(c *api.Call, p cuda.Place, x, y, z uint64, e cuda.Extent) (cuda.Place, error) {
	switch {
	case e.Empty():
		return p, nil
	case p.Pitch != 0 && (x > p.Pitch || e.Width > p.Pitch-x):
		return p, c.Misuse(errcode.InvalidValue, "rows of %s from offset %d do not fit in a pitch of %d", memory.Bytes(e.Width), x, p.Pitch)
	case p.Rows != 0 && (y > p.Rows || e.Height > p.Rows-y):
		return p, c.Misuse(errcode.InvalidValue, "%d rows from row %d do not fit in a height of %d", e.Height, y, p.Rows)
	}
	p.Pitch = cmp.Or(p.Pitch, x+e.Width)
	p.Rows = cmp.Or(p.Rows, y+e.Height)
	p.Addr += (z*p.Rows+y)*p.Pitch + x
	return p, nil
}

// checkPitch is the runtime's own check of one end of a copy in linear memory, which comes before the driver's.
func checkPitch(c *api.Call, pitch, rows uint64, e cuda.Extent) error {
	switch {
	case e.Empty():
	case (e.Height > 1 || e.Depth > 1) && pitch < e.Width:
		return c.Misuse(errcode.InvalidPitch, "rows of %s do not fit in a pitch of %d", memory.Bytes(e.Width), pitch)
	case e.Depth > 1 && rows < e.Height:
		return c.Misuse(errcode.InvalidPitch, "layers of %d rows do not fit in a height of %d", e.Height, rows)
	}
	return nil
}

// fill submits a memset.
func (q queue) fill(c *api.Call, dst cuda.Place, extent cuda.Extent, pattern ...byte) error {
	if extent.Empty() {
		return nil
	}
	return q.Submit(c.Site, &cuda.Memset{Dst: dst, Extent: extent, Pattern: pattern, Blocking: q.blocking})
}

// A pitchedPtr is cudaPitchedPtr.
type pitchedPtr struct{ addr, pitch, width, height uint64 }

// A copyEnd is one end of a 3-D copy, as the runtime's structs hold it.
type copyEnd struct {
	array   api.Handle[arrays.Array]
	x, y, z uint64
	linear  pitchedPtr
}

// locator returns the end's locator, and the size of a texel if it is an array, else 0. The width of the copy's
// extent, and the x of both its ends, are in texels if either end is an array.
func (e copyEnd) locator(c *api.Call, extent cuda.Extent) (find locator, unit uint64, err error) {
	a, err := e.array.Optional(c)
	l := e.linear
	switch {
	case err != nil:
		return nil, 0, err
	case a != nil && l.addr != 0:
		return nil, 0, c.Misuse(errcode.InvalidValue, "one end of the copy is given both an array and a pointer")
	case a != nil:
		unit = a.Format.Size()
		return inArray(c, a, e.x*unit, e.y, e.z), unit, nil
	}
	return func(bytes cuda.Extent) (cuda.Place, error) {
		texel := bytes.Width / extent.Width
		return within(c, cuda.Place{Addr: l.addr, Pitch: l.pitch, Rows: l.height}, e.x*texel, e.y, e.z, bytes)
	}, 0, checkPitch(c, l.pitch, l.height, extent)
}

// Copy3D is cudaMemcpy3DParms.
type Copy3D struct {
	src, dst copyEnd
	extent   cuda.Extent
	kind     CopyKind
}

// Work returns the work that the parameters describe.
func (p Copy3D) Work(c *api.Call) (*cuda.Copy, error) {
	if p.extent.Empty() {
		return &cuda.Copy{}, nil
	}
	dst, dstUnit, err := p.dst.locator(c, p.extent)
	if err != nil {
		return nil, err
	}
	src, srcUnit, err := p.src.locator(c, p.extent)
	kind := p.kind
	switch {
	case err != nil:
		return nil, err
	case dstUnit != 0 && srcUnit != 0 && dstUnit != srcUnit:
		return nil, c.Misuse(errcode.InvalidValue, "the arrays have texels of %d and %d bytes", dstUnit, srcUnit)
	case srcUnit != 0 && (kind == hostToHost || kind == hostToDevice):
		return nil, c.Misuse(errcode.InvalidValue, "the cudaMemcpyKind says that the source, a CUDA array, is on the host")
	case dstUnit != 0 && kind == hostToHost: // the runtime corrects what the kind says of an array that is written
		kind = hostToDevice
	case dstUnit != 0 && kind == deviceToHost:
		kind = deviceToDevice
	}
	bytes := p.extent
	bytes.Width *= max(dstUnit, srcUnit, 1)
	cp, err := kind.newArrayCopy(c, dst, src, bytes)
	if err == nil {
		cp.Tag = p
	}
	return cp, err
}

// copy3DPeer is cudaMemcpy3DPeerParms.
type copy3DPeer struct {
	src    copyEnd
	from   int32
	dst    copyEnd
	to     int32
	extent cuda.Extent
}

func checkDevices(c *api.Call, to, from int32) error {
	_, toErr := c.DeviceAt(to)
	_, fromErr := c.DeviceAt(from)
	return cmp.Or(toErr, fromErr)
}

func init() {
	define("cudaMemcpy cudaMemcpyAsync", func(c *api.Call, dst, src, size uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(LinearCopy(c, dst, src, size, kind))
	})
	define("cudaMemcpyPeer cudaMemcpyPeerAsync", func(c *api.Call, dst uint64, to int32, src uint64, from int32, size uint64, q queue) error {
		if err := checkDevices(c, to, from); err != nil && size > 0 {
			return err
		}
		return q.submitPeerCopy(c)(LinearCopy(c, dst, src, size, deviceToDevice))
	})
	define("cudaMemcpyToSymbol cudaMemcpyToSymbolAsync", func(c *api.Call, dst *memory.Region, src, size, offset uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(SymbolCopy(c, true, dst, src, size, offset, kind))
	})
	define("cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync", func(c *api.Call, dst uint64, src *memory.Region, size, offset uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(SymbolCopy(c, false, src, dst, size, offset, kind))
	})
	define("cudaMemcpy2D cudaMemcpy2DAsync", func(c *api.Call, dst, dstPitch, src, srcPitch, width, height uint64, kind CopyKind, q queue) error {
		extent := cuda.Extent{Width: width, Height: height, Depth: 1}
		return q.submitCopy(c)(kind.newArrayCopy(c, inLinearMemory(c, dst, dstPitch), inLinearMemory(c, src, srcPitch), extent))
	})
	define("cudaMemcpy3D cudaMemcpy3DAsync", func(c *api.Call, p api.In[Copy3D], q queue) error { return q.submitCopy(c)(p.Value.Work(c)) })
	define("cudaMemcpy3DPeer cudaMemcpy3DPeerAsync", func(c *api.Call, p api.In[copy3DPeer], q queue) error {
		if err := checkDevices(c, p.Value.to, p.Value.from); err != nil {
			return err
		}
		return q.submitPeerCopy(c)(Copy3D{src: p.Value.src, dst: p.Value.dst, extent: p.Value.extent, kind: deviceToDevice}.Work(c))
	})

	define("cudaMemset cudaMemsetAsync", func(c *api.Call, dst uint64, value uint8, size uint64, q queue) error {
		return q.fill(c, cuda.Place{Addr: dst}, cuda.Linear(size), value)
	})
	define("cudaMemset2D cudaMemset2DAsync", func(c *api.Call, dst, pitch uint64, value uint8, width, height uint64, q queue) error {
		return q.fill(c, cuda.Place{Addr: dst, Pitch: pitch}, cuda.Extent{Width: width, Height: height, Depth: 1}, value)
	})
	define("cudaMemset3D cudaMemset3DAsync", func(c *api.Call, dst pitchedPtr, value uint8, extent cuda.Extent, q queue) error {
		if extent.Height > max(dst.height, 1) && !extent.Empty() {
			return c.Misuse(errcode.InvalidValue, "layers of %d rows do not fit in a height of %d", extent.Height, dst.height)
		}
		return q.fill(c, cuda.Place{Addr: dst.addr, Pitch: dst.pitch, Rows: dst.height}, extent, value)
	})
}
