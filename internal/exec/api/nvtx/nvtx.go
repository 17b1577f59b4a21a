// Package nvtx is the tool that NVTX hands a program's memory annotations to. Its structs are laid out as in
// nvToolsExtMem.h. Each entry point takes a domain first, which makes no difference here.
package nvtx

import (
	_ "embed" // for the C source

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/suballoc"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/shim"
)

//go:embed c/nvtx.c
var source string

var family = api.Register(&api.Family{
	Libraries: []*api.Library{{
		Library: shim.Library{Soname: "libptxemu-nvtx.so", PathVariable: "NVTX_INJECTION64_PATH", OnDemand: true, Source: source},
		Functions: `nvtxMemHeapRegister
			nvtxMemHeapReset
			nvtxMemHeapUnregister
			nvtxMemRegionsName
			nvtxMemRegionsRegister
			nvtxMemRegionsResize
			nvtxMemRegionsUnregister`,
		Traits: "neutral no-init local",
	}},
	Status: func(_ *api.Entry, err error) (uint64, string) { return 0, cuda.CodeOf(err).DriverName() }, // the functions have none
})

// The values of NVTX's enumerations that matter.
const (
	subAllocatorUsage  = 1 // a heap's usage
	virtualAddressType = 1 // a type of memory
	asciiMessage       = 1 // types of message
	wideMessage        = 2
)

type addressRange struct{ size, base uint64 }

type heapDesc struct {
	_           uint64
	usage, kind uint32
	_           uint64
	extent      api.Ptr[addressRange]
	_, nameKind uint32
	name        uint64
}

type regionName struct {
	_, kind   uint32
	sub, text uint64
}

// A batchHeader starts every batch. Its kind is a type of memory or of reference, depending on the batch.
type batchHeader struct{ _, kind uint32 }

// A stridedArray is count Ts that lie stride bytes apart.
type stridedArray[T any] struct{ count, stride, first uint64 }

// each calls f with every element and its index.
func (a stridedArray[T]) each(c *api.Call, f func(i uint64, element T) error) error {
	if a.count > api.MaxArrayBytes {
		return c.Misuse(errcode.InvalidValue, "%d is too many elements for a batch", a.count)
	}
	for i := range a.count {
		element, err := api.Ptr[T](a.first + i*a.stride).Load(c)
		if err == nil {
			err = f(i, element)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type batchOf[T any] struct {
	batchHeader
	stridedArray[T]
}

type registerBatch struct {
	batchHeader
	heap api.Handle[suballoc.Heap]
	stridedArray[addressRange]
	handles api.Ptr[uint64]
}

// readMessage returns a message. A registered string has none, since NVTX's core calls are left as no-ops.
func readMessage(c *api.Call, kind uint32, addr uint64) (string, error) {
	switch {
	case addr == 0:
	case kind == asciiMessage:
		text, err := c.ReadString(addr, api.MaxString)
		return string(text), err
	case kind == wideMessage:
		var text []rune
		for ; len(text) < api.MaxString; addr += 4 {
			char, err := api.Ptr[rune](addr).Load(c)
			if err != nil || char == 0 {
				return string(text), err
			}
			text = append(text, char)
		}
	}
	return "", nil
}

func registerHeap(c *api.Call, desc heapDesc) (*suballoc.Heap, error) {
	if desc.kind != virtualAddressType { // a CUDA array, which has no addresses
		return &suballoc.Heap{}, nil
	}
	extent, err := desc.extent.Load(c)
	if err != nil {
		return nil, err
	}
	name, err := readMessage(c, desc.nameKind, desc.name)
	if err != nil {
		return nil, err
	}
	return c.Host.Heaps(c.Site).RegisterHeap(extent.base, extent.size, name, desc.usage == subAllocatorUsage), nil
}

// heapOf returns the heap with a handle, or nil for the whole process. A handle that is not known here
// may be from before a fork, and stands for a heap that bounds nothing.
func heapOf(c *api.Call, h api.Handle[suballoc.Heap]) *suballoc.Heap {
	object, _ := c.ObjectOf(uint64(h))
	if heap, known := object.(*suballoc.Heap); known || h == 0 {
		return heap
	}
	return &suballoc.Heap{}
}

func init() {
	family.Define("nvtxMemHeapRegister", func(c *api.Call, _ uint64, desc api.In[heapDesc]) (uint64, error) {
		heap, err := registerHeap(c, desc.Value)
		return uint64(api.HandleOf(c, heap)), err
	})
	family.Define("nvtxMemHeapUnregister", func(c *api.Call, _ uint64, h api.Handle[suballoc.Heap]) error {
		if heap := heapOf(c, h); heap != nil {
			c.Host.Heaps(c.Site).UnregisterHeap(heap)
			c.Forget(heap)
		}
		return nil
	})
	family.Define("nvtxMemHeapReset", func(c *api.Call, _ uint64, h api.Handle[suballoc.Heap]) error {
		c.Host.Heaps(c.Site).ResetHeap(heapOf(c, h))
		return nil
	})
	// A sub-allocation's handle is its address, so the two ways to refer to it are one.
	family.Define("nvtxMemRegionsRegister", func(c *api.Call, _ uint64, desc api.In[registerBatch]) error {
		batch := desc.Value
		if batch.kind != virtualAddressType {
			return nil
		}
		heap := heapOf(c, batch.heap)
		return batch.each(c, func(i uint64, sub addressRange) error {
			c.Host.Heaps(c.Site).Register(heap, sub.base, sub.size)
			if batch.handles != 0 {
				(batch.handles + api.Ptr[uint64](8*i)).Store(c, sub.base)
			}
			return c.Failure
		})
	})
	family.Define("nvtxMemRegionsResize", func(c *api.Call, _ uint64, batch api.In[batchOf[addressRange]]) error {
		if batch.Value.kind != virtualAddressType {
			return nil
		}
		return batch.Value.each(c, func(_ uint64, sub addressRange) error {
			c.Host.Heaps(c.Site).Resize(sub.base, sub.size)
			return nil
		})
	})
	family.Define("nvtxMemRegionsUnregister", func(c *api.Call, _ uint64, batch api.In[batchOf[uint64]]) error {
		return batch.Value.each(c, func(_, sub uint64) error {
			c.Host.Heaps(c.Site).Unregister(sub)
			return nil
		})
	})
	family.Define("nvtxMemRegionsName", func(c *api.Call, _ uint64, batch api.In[batchOf[regionName]]) error {
		return batch.Value.each(c, func(_ uint64, name regionName) error {
			text, err := readMessage(c, name.kind, name.text)
			c.Host.Heaps(c.Site).Name(name.sub, text)
			return err
		})
	})
}
