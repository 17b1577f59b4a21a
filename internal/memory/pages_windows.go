package memory

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapPages returns zero pages outside Go's heap. Windows counts them against its commit limit, but
// gives them memory only when they are touched.
func mapPages(size uint64) (data []byte, release func(), err error) {
	addr, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: mapping %d bytes: %w", ErrExhausted, size, err)
	}
	data = unsafe.Slice((*byte)(unsafe.Add(nil, addr)), size)
	return data, func() { _ = windows.VirtualFree(addr, 0, windows.MEM_RELEASE) }, nil
}
