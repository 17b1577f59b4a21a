package cudaapi

import (
	"encoding/binary"
	"math"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// Before CUDA 4 a launch was set up by several calls, in state that belongs to the function.

// A legacyLaunch is that state. It is kept among a process's settings, under a legacyLaunchKey.
type legacyLaunch struct {
	block  dim3
	shared uint32
	params [4096]byte
}

type legacyLaunchKey struct{ *cuda.Function }

func legacyLaunchOf(c *api.Call, f *cuda.Function) *legacyLaunch {
	p, _ := c.Settings.LoadOrStore(legacyLaunchKey{f}, &legacyLaunch{})
	return p.(*legacyLaunch)
}

// legacyParam returns the bytes of a function's parameters that a call sets.
func legacyParam(c *api.Call, f *cuda.Function, offset, size uint32) ([]byte, error) {
	params := legacyLaunchOf(c, f).params[:]
	if uint64(offset)+uint64(size) > uint64(len(params)) {
		return nil, c.Misuse(errcode.InvalidValue, "%d bytes at offset %d do not fit in a kernel's parameters", size, offset)
	}
	return params[offset : offset+size], nil
}

func init() {
	define("cuFuncSetBlockShape", func(c *api.Call, f *cuda.Function, x, y, z uint32) error {
		if !(launchConfig{grid: dim3{1, 1, 1}, block: dim3{x, y, z}}).fits() {
			return c.Misuse(errcode.InvalidValue, "a block cannot be (%d,%d,%d)", x, y, z)
		}
		legacyLaunchOf(c, f).block = dim3{x, y, z}
		return nil
	})
	define("cuFuncSetSharedSize", func(c *api.Call, f *cuda.Function, size uint32) error {
		legacyLaunchOf(c, f).shared = size
		return nil
	})
	define("cuParamSetSize", func(c *api.Call, f *cuda.Function, size uint32) error {
		_, err := legacyParam(c, f, 0, size) // the kernel knows its own
		return err
	})
	define("cuParamSetv", func(c *api.Call, f *cuda.Function, offset uint32, addr uint64, size uint32) error {
		param, err := legacyParam(c, f, offset, size)
		if err != nil {
			return err
		}
		return c.Read(addr, param)
	})
	setWord := func(c *api.Call, f *cuda.Function, offset, value uint32) error {
		param, err := legacyParam(c, f, offset, 4)
		if err == nil {
			binary.NativeEndian.PutUint32(param, value)
		}
		return err
	}
	define("cuParamSeti", setWord)
	define("cuParamSetf", func(c *api.Call, f *cuda.Function, offset uint32, value float32) error {
		return setWord(c, f, offset, math.Float32bits(value))
	})
	launch := func(c *api.Call, f *cuda.Function, width, height uint32, q queue) error {
		p := legacyLaunchOf(c, f)
		l := &cuda.Launch{
			Function: f, Grid: dim3{width, height, 1}.engine(), Block: p.block.engine(), Shared: int(p.shared), Params: make([]byte, f.ParamBytes),
		}
		copy(l.Params, p.params[:])
		return q.Submit(c.Site, l)
	}
	define("cuLaunchGrid cuLaunchGridAsync", launch)
	define("cuLaunch", func(c *api.Call, f *cuda.Function, q queue) error { return launch(c, f, 1, 1, q) })
}
