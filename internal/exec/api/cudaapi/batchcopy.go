package cudaapi

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// A batchOperand is cudaMemcpy3DOperand.
type batchOperand struct {
	kind uint32
	// A pointer has an address, a row length, a layer height and a hint. An array has a handle and an offset.
	words [4]uint64
}

// The kinds of operand.
const pointerOperand, arrayOperand = 1, 2

func (o batchOperand) end(extent cuda.Extent) copyEnd {
	if o.kind != pointerOperand {
		return copyEnd{array: api.Handle[arrays.Array](o.words[0]), x: o.words[1], y: o.words[2], z: o.words[3]}
	}
	return copyEnd{linear: pitchedPtr{addr: o.words[0], pitch: cmp.Or(o.words[1], extent.Width), height: cmp.Or(o.words[2], extent.Height)}}
}

// A batchCopy is cudaMemcpy3DBatchOp.
type batchCopy struct {
	src, dst batchOperand
	extent   cuda.Extent
	order    accessOrder
	flags    uint32
}

// Work returns the work that the parameters describe.
func (b batchCopy) Work(c *api.Call) (*cuda.Copy, error) {
	for _, o := range []batchOperand{b.src, b.dst} {
		if rowLength, layerHeight := o.words[1], o.words[2]; o.kind != arrayOperand &&
			(o.kind != pointerOperand || rowLength != 0 && rowLength < b.extent.Width || layerHeight != 0 && layerHeight < b.extent.Height) {
			return nil, c.Misuse(errcode.InvalidValue, "an operand is of no known type, or its rows or layers are smaller than the copy's")
		}
	}
	p := Copy3D{src: b.src.end(b.extent), dst: b.dst.end(b.extent), extent: b.extent, kind: copyDefault}
	// Opposite an array, a pointer's rows are measured in its texels.
	if a, err := cmp.Or(p.src.array, p.dst.array).Optional(c); err != nil {
		return nil, err
	} else if a != nil {
		p.src.linear.pitch *= a.Format.Size()
		p.dst.linear.pitch *= a.Format.Size()
	}
	return p.Work(c)
}

// An accessOrder is cudaMemcpySrcAccessOrder: when a copy may read its source.
type accessOrder uint32

const (
	inStreamOrder accessOrder = 1 + iota
	duringCall
	atAnyTime
)

// copyAttributes is cudaMemcpyAttributes.
type copyAttributes struct {
	order    accessOrder
	src, dst location // hints
	flags    uint32
}

// preferOverlap is the one flag of a batched copy. It is a hint.
const preferOverlap = 1

// submit submits a copy of a batch, unless making it failed.
func (a copyAttributes) submit(c *api.Call, s *cuda.Stream) func(*cuda.Copy, error) error {
	return func(cp *cuda.Copy, err error) error {
		switch {
		case err != nil:
			return err
		case a.order < inStreamOrder || a.order > atAnyTime || a.flags > preferOverlap || max(uint32(a.src.kind), uint32(a.dst.kind)) > lastLocation:
			return c.Misuse(errcode.InvalidValue, "a copy has no valid srcAccessOrder, or has flags or a location that do not exist")
		case cp.Empty():
			return c.Misuse(errcode.InvalidValue, "a copy of a batch cannot be empty")
		}
		cp.SourceAtCall = a.order == duringCall
		cp.SourceInOrder = a.order == inStreamOrder
		return s.Submit(c.Site, cp)
	}
}

// submitBatch calls submit for each of a batch's copies. CUDA 12 is told the index of one that fails.
func submitBatch(c *api.Call, s *cuda.Stream, count uint64, failed api.Ptr[uint64], submit func(i uint64) error) error {
	if s == s.Context().DefaultStream() || count == 0 {
		return c.Misuse(errcode.InvalidValue, "a batch cannot be empty, nor go in the legacy default stream")
	}
	if isCaptured(s) {
		return c.Misuse(errcode.CaptureUnsupported, "a batch of copies cannot be captured")
	}
	for i := range count {
		if err := submit(i); err != nil {
			failed.Store(c, i)
			return err
		}
	}
	return nil
}

func linearBatch(c *api.Call, dsts, srcs, sizes api.Ptr[uint64], count uint64, list api.Ptr[copyAttributes], firsts api.Ptr[uint64], kinds uint64, failed api.Ptr[uint64], s *cuda.Stream) error {
	dst, dstErr := dsts.LoadAll(c, count)
	src, srcErr := srcs.LoadAll(c, count)
	size, sizeErr := sizes.LoadAll(c, count)
	attributes, listErr := list.LoadAll(c, kinds)
	first, firstErr := firsts.LoadAll(c, kinds)
	if err := cmp.Or(dstErr, srcErr, sizeErr, listErr, firstErr); err != nil {
		return err
	}
	if kinds == 0 || first[0] != 0 || first[kinds-1] >= count || !slices.IsSorted(first) || len(slices.Compact(slices.Clone(first))) < len(first) {
		return c.Misuse(errcode.InvalidValue, "the indices of a batch's attributes must start at zero, rise, and be those of its copies")
	}
	return submitBatch(c, s, count, failed, func(i uint64) error {
		next, _ := slices.BinarySearch(first, i+1)
		return attributes[next-1].submit(c, s)(LinearCopy(c, dst[i], src[i], size[i], copyDefault))
	})
}

func boxBatch(c *api.Call, count uint64, list api.Ptr[batchCopy], failed api.Ptr[uint64], flags uint64, s *cuda.Stream) error {
	copies, err := list.LoadAll(c, count)
	if err := cmp.Or(err, noFlags(flags)); err != nil {
		return err
	}
	return submitBatch(c, s, count, failed, func(i uint64) error { return copies[i].submit(c, s) })
}

func (b batchCopy) submit(c *api.Call, s *cuda.Stream) error {
	return copyAttributes{order: b.order, flags: b.flags}.submit(c, s)(b.Work(c))
}

func init() {
	define("cudaMemcpyBatchAsync@12 cuMemcpyBatchAsync", linearBatch)
	define("cudaMemcpyBatchAsync@13 cuMemcpyBatchAsync_v2", func(c *api.Call, dsts, srcs, sizes api.Ptr[uint64], count uint64, list api.Ptr[copyAttributes], firsts api.Ptr[uint64], kinds uint64, s *cuda.Stream) error {
		return linearBatch(c, dsts, srcs, sizes, count, list, firsts, kinds, 0, s)
	})
	define("cudaMemcpy3DBatchAsync@12 cuMemcpy3DBatchAsync", boxBatch)
	define("cudaMemcpy3DBatchAsync@13 cuMemcpy3DBatchAsync_v2", func(c *api.Call, count uint64, list api.Ptr[batchCopy], flags uint64, s *cuda.Stream) error {
		return boxBatch(c, count, list, 0, flags, s)
	})
	define(inBoth("MemcpyWithAttributesAsync"), func(c *api.Call, dst, src, size uint64, a api.In[copyAttributes], s *cuda.Stream) error {
		return a.Value.submit(c, s)(LinearCopy(c, dst, src, size, copyDefault))
	})
	define(inBoth("Memcpy3DWithAttributesAsync"), func(c *api.Call, box api.In[batchCopy], _ uint64, s *cuda.Stream) error {
		return box.Value.submit(c, s)
	})
}
