package program

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// self returns the test's own process, and a way to give it orders.
func self(t *testing.T) (*Process, wire.Giver) {
	t.Helper()
	mem, err := os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	fd, err := unix.MemfdCreate("test", 0)
	if err != nil {
		t.Fatal(err)
	}
	p := New(os.Getpid(), mem, os.NewFile(uintptr(fd), "shared"), uint64(fd), NewObjects())
	t.Cleanup(p.Close)
	return p, func(o wire.Order) (uint64, error) {
		w := *(*[7]uintptr)(unsafe.Pointer(&o.Words))
		result, _, errno := unix.Syscall6(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
		if errno != 0 {
			return -uint64(errno), nil
		}
		return uint64(result), nil
	}
}

func TestMemoryWithAndWithoutTheSystemCall(t *testing.T) {
	size := os.Getpagesize()
	for _, refused := range []bool{false, true} {
		p, _ := self(t)
		p.slow.Store(refused)
		start, err := unix.MmapPtr(-1, 0, nil, uintptr(2*size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil || unix.MunmapPtr(unsafe.Add(start, size), uintptr(size)) != nil {
			t.Fatal("cannot map a page with none after it", err)
		}
		page, end := unsafe.Slice((*byte)(start), size), uint64(uintptr(start))+uint64(size)
		if n, err := p.WriteAt([]byte("abcdef"), int64(end-4)); n > 4 || err == nil || !bytes.HasSuffix(page, []byte("abcd")) {
			t.Errorf("refused %v: a write off the end of a page gave %d, %v", refused, n, err)
		}
		parts := [][]byte{make([]byte, 1), make([]byte, 2)}
		if err := p.Gather(parts, []uint64{end - 1, end - 4}); err != nil || string(bytes.Join(parts, nil)) != "dab" {
			t.Errorf("refused %v: gathered %q, %v", refused, parts, err)
		}
		if p.Gather(parts, []uint64{end - 4, end - 1}) == nil {
			t.Errorf("refused %v: gathered from beyond the page", refused)
		}
	}
}

func TestFilesCarryTokens(t *testing.T) {
	p, give := self(t)
	name, err := unix.Mmap(-1, 0, 1, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	fd, err := p.NewFile(12345, uint64(uintptr(unsafe.Pointer(&name[0]))), give)
	if err != nil {
		t.Fatal(err)
	}
	if token, err := p.FileToken(fd, give); token != 12345 || err != nil {
		t.Errorf("the token is %d, %v", token, err)
	}
	if _, err := p.FileToken(-1, give); err == nil {
		t.Error("a bad descriptor has a token")
	}
}
