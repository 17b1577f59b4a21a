package cuda_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

func TestHostSideChecks(t *testing.T) {
	free := func(r *rig, addr uint64, how allocs.Freer) error { return r.ctx.Free(anyCall, addr, how) }
	sided := func(r *rig, cp *cuda.Copy, dst, src cuda.Side) error {
		cp.Dst.Side, cp.Src.Side = dst, src
		return r.stream.Submit(anyCall, cp)
	}
	for _, test := range []struct {
		call    func(r *rig, d uint64) error // d is 64 bytes of device memory
		code    errcode.Code
		kind    finding.Kind
		message string
	}{
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, copyOf(d, programBase, 65)) },
			errcode.InvalidValue, finding.OutOfBounds, "65-byte write runs 1 byte past the end"},
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, copyOf(programBase, d-4, 4)) },
			errcode.InvalidValue, finding.OutOfBounds, "4-byte read just before the start"},
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, copyOf(d, programBase+1<<20-8, 64)) },
			errcode.InvalidValue, finding.OutOfBounds, "of which only 8 are there"},
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, copyOf(0, d, 4)) },
			errcode.InvalidValue, finding.NullPointer, "null pointer"},
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, zero(d, 1<<64-1)) },
			errcode.InvalidValue, finding.OutOfBounds, "past the end"},
		{func(r *rig, _ uint64) error { return r.stream.Submit(anyCall, zero(programBase, 4)) },
			errcode.InvalidValue, finding.HostPointer, "the destination should be device memory, but is host heap memory"},
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, cuda.WriteValue(d+2, 0, 4)) },
			errcode.InvalidValue, finding.Misaligned, "2 bytes off a 4-byte boundary"},
		{func(r *rig, d uint64) error {
			return sided(r, copyOf(d, programBase, 4), cuda.HostSide, cuda.DeviceSide)
		},
			errcode.InvalidValue, finding.HostPointer, "the source should be device memory"},
		{func(r *rig, d uint64) error { return sided(r, copyOf(d, d+8, 4), cuda.DeviceSide, cuda.HostSide) },
			errcode.Success, finding.APIMisuse, "the source should be host memory"},
		{func(r *rig, d uint64) error { return r.stream.Submit(anyCall, copyOf(d, d+4, 16)) },
			errcode.Success, finding.APIMisuse, "overlap by 12 bytes"},
		{func(r *rig, d uint64) error {
			return r.stream.Submit(anyCall, &cuda.Memset{Dst: cuda.Place{Addr: d, Pitch: 4}, Extent: cuda.Extent{Width: 8, Height: 2, Depth: 1}})
		}, errcode.InvalidValue, finding.APIMisuse, "rows of 8 bytes do not fit in a pitch of 4"},
		{func(r *rig, d uint64) error { return free(r, d+8, cuda.FreeDevice) },
			errcode.InvalidValue, finding.InvalidFree, "the pointer is 8 bytes into"},
		{func(r *rig, d uint64) error {
			return errors.Join(free(r, d, cuda.FreeDevice), free(r, d, cuda.FreeDevice))
		},
			errcode.InvalidValue, finding.InvalidFree, "freed already"},
		{func(r *rig, d uint64) error { return errors.Join(r.stream.Free(anyCall, d), r.stream.Free(anyCall, d)) },
			errcode.InvalidValue, finding.InvalidFree, "freed already"},
		{func(r *rig, d uint64) error { return free(r, d, cuda.FreePinned) },
			errcode.InvalidValue, finding.InvalidFree, "must be released with cudaFree"},
		{func(r *rig, _ uint64) error { return free(r, r.alloc(alloctable.Pinned, 1), cuda.FreeDevice) },
			errcode.InvalidValue, finding.InvalidFree, "must be released with cudaFreeHost"},
		{func(r *rig, _ uint64) error { return free(r, programBase, cuda.FreeDevice) },
			errcode.InvalidValue, finding.InvalidFree, "host heap memory, which CUDA did not allocate"},
		{func(r *rig, _ uint64) error { return free(r, programBase, cuda.Unregister) },
			errcode.NotRegistered, finding.InvalidFree, "is not registered"},
		{func(r *rig, d uint64) error { return free(join(r, r.sys), d, cuda.FreeDevice) },
			errcode.InvalidValue, finding.InvalidFree, "belongs to another process"},
		{func(r *rig, d uint64) error { return join(r, r.sys).stream.Submit(anyCall, zero(d, 4)) },
			errcode.InvalidValue, finding.ForeignContext, "belongs to another process"},
	} {
		t.Run(test.message, func(t *testing.T) {
			r := newRig(t, cuda.Options{})
			r.code(test.call(r, r.alloc(alloctable.Device, 64)), test.code)
			r.ok(r.ctx.Synchronize(anyCall))
			if f := r.wantFindings(test.kind)[0]; !strings.Contains(f.Message, test.message) {
				t.Errorf("the message is %q", f.Message)
			}
		})
	}
}

// Pitched copies between every two kinds of memory are held to a loop over bytes.
func TestCopiesMatchAModel(t *testing.T) {
	const size = 4096
	r, random := newRig(t, cuda.Options{}), rand.New(rand.NewPCG(1, 2))
	r.ok(r.ctx.Register(anyCall, programBase+2*size+3, size, 0))
	bases := []uint64{
		programBase, programBase + size, programBase + 2*size + 3,
		r.alloc(alloctable.Device, size), r.alloc(alloctable.Pinned, size), r.alloc(alloctable.Managed, size),
	}
	model := make([][]byte, len(bases))
	for i, base := range bases {
		for range size {
			model[i] = append(model[i], byte(random.Uint32()))
		}
		r.ok(r.ctx.Write(anyCall, base, model[i]))
	}
	for range 300 {
		e := cuda.Extent{Width: random.Uint64N(12), Height: 1 + random.Uint64N(5), Depth: 1 + random.Uint64N(3)}
		place := func(i int) cuda.Place {
			return cuda.Place{Addr: bases[i] + random.Uint64N(64), Pitch: e.Width + random.Uint64N(2), Rows: e.Height + random.Uint64N(2)}
		}
		pair := random.Perm(len(bases))
		dst, src := place(pair[0]), place(pair[1])
		r.submit(r.stream, &cuda.Copy{Dst: dst, Src: src, Extent: e, Blocking: true})
		for i := range e.Width * e.Height * e.Depth {
			offset := func(p cuda.Place, base uint64) uint64 {
				return p.Addr - base + i%e.Width + (i/e.Width%e.Height+i/e.Width/e.Height*p.Rows)*p.Pitch
			}
			model[pair[0]][offset(dst, bases[pair[0]])] = model[pair[1]][offset(src, bases[pair[1]])]
		}
	}
	for i, base := range bases {
		r.wantBytes(base, model[i])
	}
	r.wantFindings()
}

func TestAsyncCopyIsDoneWithPageableMemoryAtOnce(t *testing.T) {
	r := newRig(t, cuda.Options{})
	word, gate := r.word(), make(chan struct{})
	r.memory[0] = 7
	cp := copyOf(word, programBase, 4)
	cp.Blocking = false
	r.submit(r.stream, &cuda.Callback{Func: func(error) { <-gate }}, cp)
	r.memory[0] = 8
	close(gate)
	r.wantWord(word, 7)
}

func TestRegisteredMemory(t *testing.T) {
	r := newRig(t, cuda.Options{})
	r.ok(r.ctx.Register(anyCall, programBase+4, 8, 0))
	r.code(r.ctx.Register(anyCall, programBase, 8, 0), errcode.AlreadyRegistered)
	for _, start := range []byte{1, 2} {
		r.memory[8] = start
		r.submit(r.stream, r.launch("step", programBase+8, 3))
		r.ok(r.ctx.Synchronize(anyCall))
		if want := start*10 + 3; r.memory[8] != want {
			t.Errorf("the program sees %d, want %d", r.memory[8], want)
		}
	}
	r.ok(r.ctx.Free(anyCall, programBase+4, cuda.Unregister))
	r.submit(r.stream, copyOf(r.word(), programBase+4, 4), r.launch("step", programBase+8, 3))
	r.wantFindings(finding.HostPointer)
}

func TestAccounting(t *testing.T) {
	r := newRig(t, cuda.Options{Memory: 4096})
	r.alloc(alloctable.Device, 1)
	for range 100 {
		r.ok(r.stream.Free(anyCall, must(r.stream.Alloc(anyCall, nil, 3000))))
	}
	_, err := r.ctx.Alloc(anyCall, cuda.Request{Kind: alloctable.Device, Size: 3585})
	r.code(err, errcode.OutOfMemory)
	pool, _, _ := r.process.Pools().Of(r.ctx.Device)
	free, _ := r.process.View(r.ctx.Device).Memory()
	if used, high := must(pool.Attribute(mempool.Used)), must(pool.Attribute(mempool.UsedHigh)); free != 3584 || used != 0 || high != 3000 {
		t.Errorf("%d bytes free; the pool uses %d and has used %d", free, used, high)
	}
	r.wantFindings()
}

func TestStreamOrderedFree(t *testing.T) {
	r := newRig(t, cuda.Options{})
	addr := must(r.stream.Alloc(anyCall, nil, 4))
	r.submit(r.stream, zero(addr, 4), r.launch("step", addr, 1))
	r.ok(r.stream.Free(anyCall, addr))
	r.submit(r.stream, r.launch("step", addr, 2))
	if f := r.wantFindings(finding.UseAfterFree)[0]; f.Count != 1 || r.sys.Summary().Launches != 2 {
		t.Errorf("%d bad accesses in %d launches", f.Count, r.sys.Summary().Launches)
	}
}

func TestLeaksAreGroupedByLine(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.Leak})
	for _, line := range []int{5, 6, 5} {
		must(r.ctx.Alloc(atLine(line), cuda.Request{Kind: alloctable.Device, Size: 100}))
	}
	r.ok(r.ctx.Free(anyCall, r.word(), cuda.FreeDevice))
	crashed := join(t, r.sys)
	crashed.word()
	crashed.process.Abort()
	leaks := r.wantFindings(finding.Leak, finding.Leak)
	if got, want := leaks[0].Error(), "leak: 200 bytes of device memory never freed, in 2 allocations at main.cu:5"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnInvalidFreeIsNotAlsoALeak(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.Leak})
	r.code(r.ctx.Free(anyCall, r.word(), cuda.FreePinned), errcode.InvalidValue)
	r.wantFindings(finding.InvalidFree)
}

func TestVirtualMemory(t *testing.T) {
	const page = vmm.Granularity
	r := newRig(t, cuda.Options{})
	base := must(r.process.Virtual(anyCall).Reserve(3*page, 0))
	physical := must(r.process.Virtual(anyCall).NewPhysical(r.ctx.Device, page))
	r.ok(r.process.Virtual(anyCall).Map(base, page, physical, 0))
	r.ok(r.process.Virtual(anyCall).Map(base+page, page, physical, 0))
	physical.Release()
	r.code(r.ctx.Write(atLine(1), base, []byte{1}), errcode.InvalidValue)
	r.ok(r.process.Virtual(anyCall).SetAccess(base, 2*page, r.ctx.Device, memory.ReadWrite))

	r.ok(r.ctx.Write(anyCall, base+page-2, []byte{1, 2, 3, 4}))
	r.wantBytes(base, []byte{3, 4})
	r.code(r.ctx.Write(atLine(2), base+2*page-2, bytes.Repeat([]byte{1}, 4)), errcode.InvalidValue)
	r.code(r.process.Virtual(atLine(3)).Unmap(base, page/2), errcode.InvalidValue)
	r.ok(r.process.Virtual(anyCall).Unmap(base, 2*page))
	r.ok(r.process.Virtual(anyCall).Unreserve(base, 3*page))
	if free, total := r.process.View(r.ctx.Device).Memory(); free != total {
		t.Errorf("%d bytes are still in use", total-free)
	}
	r.wantFindings(finding.WildPointer, finding.OutOfBounds, finding.InvalidFree)
}

func TestPeerAccess(t *testing.T) {
	r := newRig(t, cuda.Options{Devices: 2})
	other := r.process.Primary(r.sys.Devices()[1])
	word := must(other.Alloc(anyCall, cuda.Request{Kind: alloctable.Device, Size: 4})).Base
	r.submit(r.stream, copyOf(word, r.word(), 4))
	r.ok(r.ctx.EnablePeer(other))
	r.code(r.ctx.EnablePeer(other), errcode.PeerAccessAlreadyEnabled)
	r.submit(r.stream, r.launch("step", word, 1))
	r.wantWord(word, 1)
	r.ok(r.ctx.DisablePeer(other))
	r.submit(r.stream, r.launch("step", word, 2))
	r.wantFindings(finding.ForeignContext)
}

func TestMappingAccessIsByDevice(t *testing.T) {
	for protection, want := range map[memory.Protection][]finding.Kind{
		memory.ReadWrite: nil, memory.ReadOnly: {finding.ReadOnly}, memory.NoAccess: {finding.ForeignContext},
	} {
		r := newRig(t, cuda.Options{Devices: 2})
		other, virtual := r.process.Primary(r.sys.Devices()[1]), r.process.Virtual(anyCall)
		base := must(virtual.Reserve(vmm.Granularity, 0))
		r.ok(virtual.Map(base, vmm.Granularity, must(virtual.NewPhysical(other.Device, vmm.Granularity)), 0))
		r.ok(virtual.SetAccess(base, vmm.Granularity, other.Device, memory.ReadWrite))
		r.ok(virtual.SetAccess(base, vmm.Granularity, r.ctx.Device, protection))
		r.ok(r.ctx.EnablePeer(other)) // which does not cover a mapping
		r.submit(r.stream, r.launch("step", base, 1))
		r.wantFindings(want...)
	}
}

func TestGraphMemoryAccessIsByDevice(t *testing.T) {
	for protection, want := range map[memory.Protection][]finding.Kind{memory.ReadWrite: nil, memory.NoAccess: {finding.ForeignContext}} {
		r := newRig(t, cuda.Options{Devices: 2})
		pool := r.process.Pools().New(r.sys.Devices()[1], 0)
		pool.SetAccess(r.ctx.Device, protection)
		s := must(r.ctx.NewStream(cuda.StreamOptions{}))
		r.ok(s.BeginCapture(anyCall, cuda.CaptureGlobal, nil, nil))
		word := must(s.Alloc(anyCall, pool, 4))
		r.submit(s, r.launch("step", word, 1))
		pool.SetAccess(r.ctx.Device, memory.ReadWrite) // too late for what has been captured
		r.submit(s, must(must(s.EndCapture(anyCall)).Instantiate(0)))
		r.wantFindings(want...)
	}
}

func TestPoolAccessIsByDevice(t *testing.T) {
	r := newRig(t, cuda.Options{Devices: 2})
	other := r.process.Primary(r.sys.Devices()[1])
	pool := r.process.Pools().New(other.Device, 0)
	word := must(other.DefaultStream().Alloc(anyCall, pool, 4))
	r.ok(other.Synchronize(anyCall))
	r.submit(r.stream, copyOf(word, r.word(), 4))
	pool.SetAccess(r.ctx.Device, memory.ReadWrite)
	r.submit(r.stream, r.launch("step", word, 1))
	r.wantWord(word, 1)
	pool.SetAccess(r.ctx.Device, memory.NoAccess)
	r.ok(r.ctx.EnablePeer(other)) // which does not cover a pool
	r.submit(r.stream, r.launch("step", word, 2))
	r.wantFindings(finding.ForeignContext)
}

func TestIPC(t *testing.T) {
	owner := newRig(t, cuda.Options{})
	guest := join(t, owner.sys)
	word, event := owner.word(), must(owner.ctx.NewEvent(cuda.EventOptions{NoTiming: true, Interprocess: true}))
	shared := must(guest.ctx.Import(anyCall, must(owner.ctx.Export(word)), nil)).Base
	sharedEvent := must(guest.ctx.ImportEvent(anyCall, must(event.Export())))

	guest.submit(guest.stream, guest.launch("step", shared, 1), &cuda.Record{Event: sharedEvent})
	owner.submit(owner.stream, &cuda.Wait{Event: event}, owner.launch("step", word, 2))
	owner.wantWord(word, 12)
	owner.ok(owner.ctx.Free(anyCall, word, cuda.FreeDevice))
	guest.code(guest.stream.Submit(anyCall, zero(shared, 4)), errcode.InvalidValue)
	guest.ok(guest.ctx.Free(anyCall, shared, cuda.CloseImport))
	guest.wantFindings(finding.UseAfterFree)
}

func TestImportFromTheWrongPoolIsAProbe(t *testing.T) {
	owner := newRig(t, cuda.Options{})
	guest := join(t, owner.sys)
	right, wrong := owner.process.Pools().New(owner.ctx.Device, 0), owner.process.Pools().New(owner.ctx.Device, 0)
	h := must(owner.ctx.Export(must(owner.stream.Alloc(anyCall, right, 4))))
	for pool, want := range map[*mempool.Pool]errcode.Code{right: errcode.Success, wrong: errcode.InvalidValue} {
		_, err := guest.ctx.Import(anyCall, h, must(guest.process.Pools().Import(pool.Export())))
		guest.code(err, want)
	}
	guest.wantFindings()
}

func TestStalledKernelSeesRegisteredMemoryChange(t *testing.T) {
	r := newRig(t, cuda.Options{})
	r.ok(r.ctx.Register(anyCall, programBase, 8, 0))
	r.submit(r.newStream(true), r.launch("relay", programBase, 5))
	r.submit(r.newStream(true), &cuda.Callback{Func: func(error) { r.memory[0], r.memory[4] = 5, 9 }})
	r.ok(r.ctx.Synchronize(anyCall))
	r.wantBytes(programBase, []byte{6, 0, 0, 0, 9})
}
