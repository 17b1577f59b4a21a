package engine

import (
	"math/bits"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/lanes"
	"github.com/ptxemu/ptxemu/internal/vec"
)

// These loops move one element for each thread of a set, at offsets that have been checked.
// They are as fast as AVX2's gather, which many CPUs run in microcode.

type (
	gatherFunc  func(reg, mem unsafe.Pointer, offsets *uint32, set *lanes.Set, mask uint64)
	scatterFunc func(reg, mem unsafe.Pointer, offsets *uint32, set *lanes.Set)
)

type element interface {
	uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32
}

func gatherFor(size int, signed bool, c class) gatherFunc {
	if c == wideClass {
		return gatherInto[uint64](size, signed)
	}
	return gatherInto[uint32](size, signed)
}

func gatherInto[R vec.Word](size int, signed bool) gatherFunc {
	if signed && size < 8 {
		return [...]gatherFunc{1: gather[int8, R], 2: gather[int16, R], 4: gather[int32, R]}[size]
	}
	return [...]gatherFunc{1: gather[uint8, R], 2: gather[uint16, R], 4: gather[uint32, R], 8: gather[uint64, R]}[size]
}

func gather[M element, R vec.Word](reg, mem unsafe.Pointer, offsets *uint32, set *lanes.Set, mask uint64) {
	for w := set.Lo; w < set.Hi; w++ {
		out, at := vec.At[[lanes.Warp]R](reg, w), vec.At[[lanes.Warp]uint32](unsafe.Pointer(offsets), w)
		word := set.Words[w%lanes.MaxWarps]
		if word == ^uint32(0) {
			for i := 0; i < lanes.Warp; i += 4 {
				out[i] = R(*(*M)(unsafe.Add(mem, at[i]))) & R(mask)
				out[i+1] = R(*(*M)(unsafe.Add(mem, at[i+1]))) & R(mask)
				out[i+2] = R(*(*M)(unsafe.Add(mem, at[i+2]))) & R(mask)
				out[i+3] = R(*(*M)(unsafe.Add(mem, at[i+3]))) & R(mask)
			}
			continue
		}
		for ; word != 0; word &= word - 1 {
			i := bits.TrailingZeros32(word) & (lanes.Warp - 1)
			out[i] = R(*(*M)(unsafe.Add(mem, at[i]))) & R(mask)
		}
	}
}

func scatterFor(size int, c class) scatterFunc {
	if c == wideClass {
		return scatterFrom[uint64](size)
	}
	return scatterFrom[uint32](size)
}

func scatterFrom[R vec.Word](size int) scatterFunc {
	return [...]scatterFunc{1: scatter[uint8, R], 2: scatter[uint16, R], 4: scatter[uint32, R], 8: scatter[uint64, R]}[size]
}

func scatter[M element, R vec.Word](reg, mem unsafe.Pointer, offsets *uint32, set *lanes.Set) {
	for w := set.Lo; w < set.Hi; w++ {
		in, at := vec.At[[lanes.Warp]R](reg, w), vec.At[[lanes.Warp]uint32](unsafe.Pointer(offsets), w)
		for word := set.Words[w%lanes.MaxWarps]; word != 0; word &= word - 1 {
			i := bits.TrailingZeros32(word) & (lanes.Warp - 1)
			*(*M)(unsafe.Add(mem, at[i])) = M(in[i])
		}
	}
}
