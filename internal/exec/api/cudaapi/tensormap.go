package cudaapi

import (
	"cmp"
	"math"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/isa/tensormap"
)

func init() {
	define("cuTensorMapEncodeTiled", func(c *api.Call, _ api.Current, result api.Out[tensormap.Map], element, rank uint32, address uint64,
		dims, strides api.Ptr[uint64], box, steps api.Ptr[uint32], interleave, swizzle, promotion, fill uint32,
	) error {
		m, err := newTensorMap(c, tensorArgs{
			element: element, rank: rank, address: address, dims: dims, strides: strides, steps: steps,
			interleave: interleave, swizzle: swizzle, promotion: promotion, fill: fill,
		})
		if err != nil {
			return err
		}
		sizes, err := box.LoadAll(c, uint64(rank))
		if err != nil {
			return err
		}
		return encodeTensorMap(c, result, m, sizes...)
	})
	define("cuTensorMapEncodeIm2col", func(c *api.Call, _ api.Current, result api.Out[tensormap.Map], element, rank uint32, address uint64,
		dims, strides api.Ptr[uint64], lower, upper api.Ptr[int32], channels, pixels uint32, steps api.Ptr[uint32], interleave, swizzle, promotion, fill uint32,
	) error {
		m, err := newTensorMap(c, tensorArgs{
			element: element, rank: rank, address: address, dims: dims, strides: strides, steps: steps,
			interleave: interleave, swizzle: swizzle, promotion: promotion, fill: fill,
		})
		if err != nil {
			return err
		}
		m.Mode = tensormap.Im2col
		spatial := max(rank, 2) - 2 // all but the channels and the batch
		if err := readCorner(c, m.Lower[:spatial], lower); err != nil {
			return err
		}
		if err := readCorner(c, m.Upper[:spatial], upper); err != nil {
			return err
		}
		return encodeTensorMap(c, result, m, channels, pixels)
	})
	define("cuTensorMapEncodeIm2colWide", func(c *api.Call, _ api.Current, result api.Out[tensormap.Map], element, rank uint32, address uint64,
		dims, strides api.Ptr[uint64], lower, upper int32, channels, pixels uint32, steps api.Ptr[uint32], interleave, mode, swizzle, promotion, fill uint32,
	) error {
		m, err := newTensorMap(c, tensorArgs{
			element: element, rank: rank, address: address, dims: dims, strides: strides, steps: steps,
			interleave: interleave, swizzle: swizzle, promotion: promotion, fill: fill,
		})
		switch card := c.Host.Card(); {
		case err != nil:
			return err
		case !card.HasPackedTensorMaps():
			return c.Misuse(errcode.NotSupported, "an %s card has no im2col::w modes, which came with sm_100", card)
		case mode > 1:
			return c.Misuse(errcode.InvalidValue, "%d is no CUtensorMapIm2ColWideMode", mode)
		}
		m.Mode = tensormap.Im2colW + tensormap.Mode(mode)
		if m.Mode == tensormap.Im2colW128 {
			pixels = tensormap.WidePixels
		}
		if err := cmp.Or(setCorner(c, m.Lower[:], lower), setCorner(c, m.Upper[:], upper)); err != nil {
			return err
		}
		return encodeTensorMap(c, result, m, channels, pixels)
	})
	define("cuTensorMapReplaceAddress", func(c *api.Call, _ api.Current, at api.Ptr[tensormap.Map], address uint64) error {
		m, err := at.Load(c)
		if err != nil {
			return err
		}
		if address == 0 {
			return c.Misuse(errcode.InvalidValue, "the new address is null")
		}
		m.Address = address
		if err := checkTensorMap(c, &m); err != nil {
			return err
		}
		at.Store(c, m)
		return nil
	})
}

// tensorArgs is the arguments that all kinds of tensor map take.
type tensorArgs struct {
	element, rank                        uint32
	address                              uint64
	dims, strides                        api.Ptr[uint64]
	steps                                api.Ptr[uint32]
	interleave, swizzle, promotion, fill uint32
}

// newTensorMap returns a map with all but its box. Values too large for their fields saturate, and so stay invalid.
func newTensorMap(c *api.Call, a tensorArgs) (*tensormap.Map, error) {
	const promotions = 4
	switch card := c.Host.Card(); {
	case !card.HasTensorMaps():
		return nil, c.Misuse(errcode.NotSupported, "an %s card has no tensor maps, which came with sm_90", card)
	case a.rank < 1 || a.rank > tensormap.MaxRank:
		return nil, c.Misuse(errcode.InvalidValue, "the tensor's rank is %d, and must be from 1 to %d", a.rank, tensormap.MaxRank)
	case a.promotion >= promotions:
		return nil, c.Misuse(errcode.InvalidValue, "%d is no CUtensorMapL2promotion", a.promotion)
	}
	saturate := func(value uint32) uint8 { return uint8(min(value, math.MaxUint8)) }
	m := &tensormap.Map{
		Address: a.address, Rank: saturate(a.rank), Type: tensormap.Type(saturate(a.element)),
		Interleave: saturate(a.interleave), Swizzle: saturate(a.swizzle), Fill: saturate(a.fill),
	}
	if atomicity := int(m.Swizzle) - tensormap.Swizzle128; atomicity > 0 { // the driver numbers these as further swizzles
		m.Swizzle, m.Atomicity = tensormap.Swizzle128, tensormap.Atomicity(atomicity)
	}
	if err := c.Read(uint64(a.dims), api.BytesOf(m.Dims[:a.rank])); err != nil {
		return nil, err
	}
	if err := c.Read(uint64(a.strides), api.BytesOf(m.Strides[:a.rank-1])); err != nil {
		return nil, err
	}
	steps, err := a.steps.LoadAll(c, uint64(a.rank))
	for i, step := range steps {
		m.Steps[i] = saturate(step)
	}
	return m, err
}

func readCorner(c *api.Call, corner []int16, from api.Ptr[int32]) error {
	values, err := from.LoadAll(c, uint64(len(corner)))
	if err != nil {
		return err
	}
	return setCorner(c, corner, values...)
}

func setCorner(c *api.Call, corner []int16, values ...int32) error {
	for i, value := range values {
		corner[i] = int16(value)
		if int32(corner[i]) != value {
			return c.Misuse(errcode.InvalidValue, "a corner of the box is %d, which does not fit in 16 bits", value)
		}
	}
	return nil
}

func encodeTensorMap(c *api.Call, result api.Out[tensormap.Map], m *tensormap.Map, box ...uint32) error {
	for i, size := range box {
		m.Box[i] = uint16(min(size, math.MaxUint16))
	}
	return result.From(*m, checkTensorMap(c, m))
}

func checkTensorMap(c *api.Call, m *tensormap.Map) error {
	if err := m.Check(c.Host.Card()); err != nil {
		return c.Misuse(errcode.InvalidValue, "the tensor map is invalid: %v", err)
	}
	return nil
}
