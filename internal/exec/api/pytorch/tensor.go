package pytorch

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// A tensor is the elements of a strided tensor on the device, and where the program has them packed.
type tensor struct {
	addr, packed uint64
	width        uint64      // of a contiguous run, in bytes
	dimensions   []dimension // of the runs, innermost first
}

// A dimension is count things that lie stride bytes apart.
type dimension struct{ count, stride uint64 }

// loadTensors reads a list of tensors. Each is the words addr, packed, width and the number of its dimensions,
// and then those.
func loadTensors(c *api.Call, list api.Ptr[uint64], length uint64) (tensors []tensor, err error) {
	const headerWords, dimensionWords = 4, 2
	words, err := list.LoadAll(c, length)
	for err == nil && len(words) > 0 {
		if len(words) < headerWords || words[3] > uint64(len(words)-headerWords)/dimensionWords {
			return nil, errcode.InvalidValue
		}
		t := tensor{addr: words[0], packed: words[1], width: words[2], dimensions: make([]dimension, words[3])}
		words = words[headerWords:]
		for i := range t.dimensions {
			t.dimensions[i] = dimension{count: words[0], stride: words[1]}
			words = words[dimensionWords:]
		}
		factors := []uint64{t.width}
		for _, d := range t.dimensions {
			factors = append(factors, d.count)
		}
		err = checkArray(c, t.packed, factors...)
		tensors = append(tensors, t)
	}
	return tensors, err
}

// maxArrayBytes is far more than any card's memory.
const maxArrayBytes = 1 << 40

// checkArray checks, before room is made for a copy, that the program has an array whose size is the factors' product.
func checkArray(c *api.Call, addr uint64, factors ...uint64) error {
	size := uint64(1)
	for _, factor := range factors {
		if factor == 0 || factor > maxArrayBytes/size {
			return errcode.InvalidValue
		}
		size *= factor
	}
	const smallArrayBytes = 1 << 16 // room for these costs less than asking
	if size <= smallArrayBytes {
		return nil
	}
	return cmp.Or(c.Read(addr, make([]byte, 1)), c.Read(addr+size-1, make([]byte, 1)))
}

// size returns the bytes of the packed elements.
func (t tensor) size() uint64 {
	size := t.width
	for _, d := range t.dimensions {
		size *= d.count
	}
	return size
}

// span returns the distance from the first byte to just past the last.
func (t tensor) span() uint64 {
	span := t.width
	for _, d := range t.dimensions {
		span += (d.count - 1) * d.stride
	}
	return span
}

// String describes the tensor in a finding.
func (t tensor) String() string { return "a tensor" }

func (t tensor) operand() cuda.Operand {
	v := cuda.Operand{Addr: t.addr, Size: t.span(), Title: t}
	if len(t.dimensions) > 0 {
		v.Runs = func(yield func(cuda.Run) bool) { eachRun(&cuda.Run{Size: t.width}, t.dimensions, yield) }
	}
	return v
}

// eachRun yields the runs from next on, in the order in which they are packed, and advances its Index.
func eachRun(next *cuda.Run, dimensions []dimension, yield func(cuda.Run) bool) bool {
	if len(dimensions) == 0 {
		more := yield(*next)
		next.Index += next.Size
		return more
	}
	inner, outermost := dimensions[:len(dimensions)-1], dimensions[len(dimensions)-1]
	start := next.Offset
	for i := range outermost.count {
		next.Offset = start + i*outermost.stride
		if !eachRun(next, inner, yield) {
			return false
		}
	}
	return true
}
