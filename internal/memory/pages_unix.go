//go:build unix

package memory

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// mapPages returns zero pages outside Go's heap, so that they cost nothing until touched and go back
// to the system at once.
func mapPages(size uint64) (data []byte, release func(), err error) {
	data, err = unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: mapping %d bytes: %w", ErrExhausted, size, err)
	}
	return data, func() { _ = unix.Munmap(data) }, nil
}
