package devrt

import (
	"encoding/binary"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Copy is Depth layers of Height rows of Width bytes. If it Fills, it is a memset and has no Src.
type Copy struct {
	Dst, Src             Place
	Width, Height, Depth uint64
	Fills                bool
	Value                byte
}

// A Place is one end of a copy. Pitch is the distance in bytes between rows, and Rows that in rows between layers.
type Place struct{ Addr, Pitch, Rows uint64 }

// The values of cudaMemcpyKind that a kernel may give.
const deviceToDevice, copyDefault = 3, 4

func (c call) copy(cp Copy, kind, stream uint64) errcode.Code {
	if kind := uint32(kind); kind != deviceToDevice && kind != copyDefault {
		return c.refuse(errcode.InvalidDirection, "the cudaMemcpyKind is %d; a kernel can copy only from device to device", kind)
	}
	return c.transfer(cp, stream, errcode.InvalidPitch)
}

func (c call) fill(cp Copy, value, stream uint64) errcode.Code {
	cp.Src = cp.Dst
	cp.Fills = true
	cp.Value = byte(value)
	return c.transfer(cp, stream, errcode.InvalidValue)
}

func (c call) transfer(cp Copy, stream uint64, badPitch errcode.Code) errcode.Code {
	if cp.Width == 0 || cp.Height == 0 || cp.Depth == 0 {
		return errcode.Success
	}
	if pitch := min(cp.Dst.Pitch, cp.Src.Pitch); (cp.Height > 1 || cp.Depth > 1) && pitch < cp.Width {
		return c.refuse(badPitch, "rows of %s do not fit in a pitch of %d", memory.Bytes(cp.Width), pitch)
	}
	if where := c.ownMemory(cp.Dst.Addr); where != "" {
		_ = c.reportOwnMemory("the destination", where)
		return errcode.InvalidValue
	}
	if where := c.ownMemory(cp.Src.Addr); where != "" {
		_ = c.reportOwnMemory("the source", where)
		return errcode.InvalidValue
	}
	w := c.newWork()
	w.Copy = &cp
	if status := c.host.Check(w); status != errcode.Success {
		return status
	}
	return c.submit(w, stream)
}

// A copyEnd is one end of a cudaMemcpy3DParms.
type copyEnd struct {
	Array                      uint64
	X, Y, Z                    uint64
	Addr, Pitch, Width, Height uint64
}

func (e copyEnd) place() Place {
	return Place{Addr: e.Addr + (e.Z*e.Height+e.Y)*e.Pitch + e.X, Pitch: e.Pitch, Rows: e.Height}
}

func copy3D(c call, args []uint64) errcode.Code {
	var p struct {
		Src, Dst             copyEnd
		Width, Height, Depth uint64
		Kind                 uint32
	}
	const align = 8
	if args[0] == 0 {
		return c.refuse(errcode.InvalidValue, "the pointer to its parameters is null")
	}
	data := c.CheckAccess(c.thread, ir.Generic, args[0], uint64(binary.Size(p)), align, lower.Mode{})
	if _, err := binary.Decode(data, binary.LittleEndian, &p); err != nil { // the access has been reported
		return errcode.InvalidValue
	}
	if p.Src.Array != 0 || p.Dst.Array != 0 {
		return c.refuse(errcode.InvalidValue, "a kernel cannot copy to or from a CUDA array")
	}
	return c.copy(Copy{Dst: p.Dst.place(), Src: p.Src.place(), Width: p.Width, Height: p.Height, Depth: p.Depth}, uint64(p.Kind), args[1])
}

func init() {
	define("cudaMemcpyAsync", 5, func(c call, args []uint64) errcode.Code {
		dst, src, size, kind, stream := args[0], args[1], args[2], args[3], args[4]
		return c.copy(Copy{Dst: Place{Addr: dst}, Src: Place{Addr: src}, Width: size, Height: 1, Depth: 1}, kind, stream)
	})
	define("cudaMemcpy2DAsync", 8, func(c call, args []uint64) errcode.Code {
		dst, src := Place{Addr: args[0], Pitch: args[1]}, Place{Addr: args[2], Pitch: args[3]}
		width, height, kind, stream := args[4], args[5], args[6], args[7]
		return c.copy(Copy{Dst: dst, Src: src, Width: width, Height: height, Depth: 1}, kind, stream)
	})
	define("cudaMemcpy3DAsync", 2, copy3D)
	define("cudaMemsetAsync", 4, func(c call, args []uint64) errcode.Code {
		dst, value, size, stream := args[0], args[1], args[2], args[3]
		return c.fill(Copy{Dst: Place{Addr: dst}, Width: size, Height: 1, Depth: 1}, value, stream)
	})
	define("cudaMemset2DAsync", 6, func(c call, args []uint64) errcode.Code {
		value, width, height, stream := args[2], args[3], args[4], args[5]
		return c.fill(Copy{Dst: Place{Addr: args[0], Pitch: args[1]}, Width: width, Height: height, Depth: 1}, value, stream)
	})
	define("cudaMemset3DAsync", 9, func(c call, args []uint64) errcode.Code {
		pitched, value, extent, stream := args[:4], args[4], args[5:8], args[8]
		dst := Place{Addr: pitched[0], Pitch: pitched[1], Rows: pitched[3]}
		return c.fill(Copy{Dst: dst, Width: extent[0], Height: extent[1], Depth: extent[2]}, value, stream)
	})
}
