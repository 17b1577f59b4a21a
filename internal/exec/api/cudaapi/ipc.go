package cudaapi

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// An ipcHandle is the 64 bytes that name an allocation or an event to another process.
type ipcHandle struct {
	allocs.Handle
	_ [7]uint64
}

func toIPC(h allocs.Handle, err error) (ipcHandle, error) { return ipcHandle{Handle: h}, err }

func importMemory(c *api.Call, context api.Current, addr api.Out[uint64], pool allocs.Pool, h ipcHandle) error {
	r, err := context.Import(c.Site, h.Handle, pool)
	if err != nil {
		return err
	}
	return addr.Set(r.Base)
}

// The values of CUmemAllocationHandleType.
const (
	shareFile    = 1
	shareWindows = 2 | 4 // which it refuses
	shareFabric  = 8
)

// exportShareable stores a handle in the form that the program asks for: a file descriptor, or 64 bytes.
// allowed has the forms that the memory was made for.
func exportShareable(c *api.Call, result uint64, form, allowed uint32, flags uint64, export func() allocs.Handle) error {
	if form&allowed == 0 || flags != 0 {
		return errcode.Errorf(errcode.InvalidValue, "the memory was not made to be shared by that type of handle, or the flags are not zero")
	}
	switch form {
	case shareFile:
		fd, err := c.NewFile(uint64(export()))
		if err != nil {
			return err
		}
		return StoreNumber(c, result, fd)
	case shareFabric:
		c.Write(result, api.BytesOf([]ipcHandle{{Handle: export()}}))
		return nil
	}
	return errcode.InvalidValue
}

// importShareable is exportShareable's opposite. A descriptor is passed in place of the pointer.
func importShareable(c *api.Call, shareable uint64, form uint32) (allocs.Handle, error) {
	switch form {
	case shareFile:
		token, err := c.FileToken(int32(shareable))
		return allocs.Handle(token), err
	case shareFabric:
		h, err := api.Ptr[ipcHandle](shareable).Load(c)
		return h.Handle, err
	}
	return 0, errcode.InvalidValue
}

func init() {
	for name, pooled := range map[string]bool{"IpcGetMemHandle": false, "MemPoolExportPointer": true} {
		define(inBoth(name), func(c *api.Call, context api.Current, result api.Out[ipcHandle], addr uint64) error {
			if info, _ := c.Host.Pointer(addr); pooled != (info.Pool != nil) || pooled && info.Pool.HandleTypes == 0 {
				return errcode.InvalidValue
			}
			return result.From(toIPC(context.Export(addr)))
		})
	}
	define(inBoth("IpcOpenMemHandle")+" cuIpcOpenMemHandle_v2", func(c *api.Call, context api.Current, addr api.Out[uint64], h ipcHandle, flags uint32) error {
		const lazyPeerAccess = 1
		if flags != lazyPeerAccess {
			return c.Misuse(errcode.InvalidValue, "the flags must be cudaIpcMemLazyEnablePeerAccess, and are %d", flags)
		}
		return importMemory(c, context, addr, nil, h)
	})
	define(inBoth("MemPoolImportPointer"), func(c *api.Call, context api.Current, addr api.Out[uint64], pool *mempool.Pool, h api.In[ipcHandle]) error {
		return importMemory(c, context, addr, pool, h.Value)
	})
	define(inBoth("IpcCloseMemHandle"), func(c *api.Call, context api.Current, addr uint64) error {
		return context.Free(c.Site, addr, cuda.CloseImport)
	})
	define(inBoth("IpcGetEventHandle"), func(_ *api.Call, result api.Out[ipcHandle], e *cuda.Event) error {
		return result.From(toIPC(e.Export()))
	})
	define(inBoth("IpcOpenEventHandle"), func(c *api.Call, context api.Current, result api.Out[*cuda.Event], h ipcHandle) error {
		return result.From(context.ImportEvent(c.Site, h.Handle))
	})

	define("cuMemExportToShareableHandle", func(c *api.Call, result uint64, m *vmm.Physical, form uint32, flags uint64) error {
		allowed := form // a multicast object has no such properties
		if properties, ok := m.Tag.(physicalProperties); ok {
			allowed = properties.forms
		}
		return exportShareable(c, result, form, allowed, flags, m.Export)
	})
	define("cuMemImportFromShareableHandle", func(c *api.Call, result api.Out[*vmm.Physical], shareable uint64, form uint32) error {
		h, err := importShareable(c, shareable, form)
		if err != nil {
			return err
		}
		return result.From(virtual(c).Import(h))
	})
	define(inBoth("MemPoolExportToShareableHandle"), func(c *api.Call, result uint64, pool *mempool.Pool, form, flags uint32) error {
		return exportShareable(c, result, form, pool.HandleTypes, uint64(flags), pool.Export)
	})
	define(inBoth("MemPoolImportFromShareableHandle"), func(c *api.Call, result api.Out[*mempool.Pool], shareable uint64, form, flags uint32) error {
		h, err := importShareable(c, shareable, form)
		if err := cmp.Or(err, noFlags(flags)); err != nil {
			return err
		}
		return result.From(c.Host.Pools().Import(h))
	})
}
