package cuda_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/funcattr"
	"github.com/ptxemu/ptxemu/internal/cuda/runlog"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/syntax"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// step multiplies the word at p by ten and adds k, so that the word spells the order of the launches.
// relay waits for the word at p to be k, and then adds one.
// rally waits for that word to be k and flips its lowest bit, a hundred times. slow counts to k, and sets it to 1.
const kernels = `
.version 8.0
.target sm_90
.address_size 64
.entry step(.param .u64 p, .param .u32 k) {
	.reg .u64 a; .reg .u32 v, d;
	ld.param.u64 a, [p]; ld.param.u32 d, [k];
	ld.u32 v, [a]; mad.lo.u32 v, v, 10, d; st.u32 [a], v;
}
.entry relay(.param .u64 p, .param .u32 k) {
	.reg .u64 a; .reg .u32 v, d; .reg .pred early;
	ld.param.u64 a, [p]; ld.param.u32 d, [k];
AGAIN:
	ld.volatile.u32 v, [a]; setp.ne.u32 early, v, d; @early bra AGAIN;
	add.u32 v, v, 1; st.volatile.u32 [a], v;
}
.entry rally(.param .u64 p, .param .u32 k) {
	.reg .u64 a; .reg .u32 v, d, n; .reg .pred again;
	ld.param.u64 a, [p]; ld.param.u32 d, [k]; mov.u32 n, 0;
AGAIN:
	ld.volatile.u32 v, [a]; setp.ne.u32 again, v, d; @again bra AGAIN;
	xor.b32 v, v, 1; st.volatile.u32 [a], v;
	add.u32 n, n, 1; setp.lt.u32 again, n, 100; @again bra AGAIN;
}
.entry slow(.param .u64 p, .param .u32 k) {
	.reg .u64 a; .reg .u32 n, d; .reg .pred again;
	ld.param.u64 a, [p]; ld.param.u32 d, [k]; mov.u32 n, 0;
AGAIN:
	add.u32 n, n, 1; setp.lt.u32 again, n, d; @again bra AGAIN;
	st.volatile.u32 [a], 1;
}
.entry fail(.param .u64 p, .param .u32 k) { trap; }`

// programBase is the address of a rig's host memory.
const programBase = 0x7000_0000_0000

// program is a process's own memory.
type program struct{ data cuda.Bytes }

func (p program) has(addr uint64) bool { return addr-programBase < uint64(len(p.data)) }

func (p program) ReadAt(b []byte, addr int64) (int, error) { return p.use(p.data.ReadAt, b, addr) }

func (p program) WriteAt(b []byte, addr int64) (int, error) { return p.use(p.data.WriteAt, b, addr) }

func (p program) use(f func([]byte, int64) (int, error), b []byte, addr int64) (int, error) {
	if !p.has(uint64(addr)) {
		return 0, errors.New("not mapped")
	}
	return f(b, addr-programBase)
}

// A rig is a process with one context and the kernels loaded. Its methods stop the test if a call fails.
type rig struct {
	testing.TB
	sys     *cuda.System
	process *cuda.Process
	ctx     *cuda.Context
	stream  *cuda.Stream
	module  *cuda.Module
	memory  cuda.Bytes
}

var anyCall cuda.Call

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t testing.TB, options cuda.Options) *rig {
	return join(t, cuda.New(context.Background(), options))
}

func join(t testing.TB, sys *cuda.System) *rig { return joinWith(t, sys, nil) }

// joinWith is join for a program with other threads.
func joinWith(t testing.TB, sys *cuda.System, canAct func(cuda.Stall) bool) *rig {
	p := program{make(cuda.Bytes, 1<<20)}
	r := &rig{TB: t, sys: sys, memory: p.data}
	r.process = sys.NewProcess(cuda.Hooks{Memory: p, CanAct: canAct, Describe: func(addr uint64) string {
		if p.has(addr) {
			return "heap"
		}
		return ""
	}})
	t.Cleanup(r.process.End)
	r.ctx = r.process.Primary(sys.Devices()[0])
	r.stream = r.ctx.DefaultStream()
	r.module = must(r.ctx.Load(must(syntax.Parse("kernels.ptx", []byte(kernels)))))
	return r
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) code(err error, want errcode.Code) {
	r.Helper()
	if got := cuda.CodeOf(err); got != want {
		r.Errorf("got %s (%v), want %s", got.RuntimeName(), err, want.RuntimeName())
	}
}

func (r *rig) alloc(kind alloctable.Kind, size uint64) uint64 {
	return must(r.ctx.Alloc(anyCall, cuda.Request{Kind: kind, Size: size})).Base
}

// word returns the address of a device word that holds zero.
func (r *rig) word() uint64 {
	addr := r.alloc(alloctable.Device, 4)
	r.ok(r.ctx.Write(anyCall, addr, make([]byte, 4)))
	return addr
}

func (r *rig) wantWord(addr uint64, want uint32) {
	r.Helper()
	r.ok(r.ctx.Synchronize(anyCall))
	r.wantBytes(addr, binary.LittleEndian.AppendUint32(nil, want))
}

func (r *rig) wantBytes(addr uint64, want []byte) {
	r.Helper()
	got := make([]byte, len(want))
	r.ok(r.ctx.Read(anyCall, got, addr))
	if !bytes.Equal(got, want) {
		r.Errorf("memory holds %v, want %v", got, want)
	}
}

func (r *rig) launch(kernel string, addr uint64, k uint32) *cuda.Launch {
	one := engine.Dim3{1, 1, 1}
	params := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, addr), k)
	return &cuda.Launch{Function: must(r.module.Function(kernel)), Grid: one, Block: one, Params: params}
}

func (r *rig) submit(s *cuda.Stream, work ...cuda.Work) {
	r.Helper()
	for _, w := range work {
		r.ok(s.Submit(anyCall, w))
	}
}

func (r *rig) newStream(nonBlocking bool) *cuda.Stream {
	return must(r.ctx.NewStream(cuda.StreamOptions{NonBlocking: nonBlocking}))
}

func (r *rig) newEvent() *cuda.Event { return must(r.ctx.NewEvent(cuda.EventOptions{})) }

// wantFindings ends the process, and compares the log with the kinds given.
func (r *rig) wantFindings(kinds ...finding.Kind) []*finding.Finding {
	r.Helper()
	r.process.End()
	got := r.sys.Summary().Findings
	if !slices.EqualFunc(got, kinds, func(f *finding.Finding, kind finding.Kind) bool { return f.Kind == kind }) {
		r.Fatalf("found %v, want %v", got, kinds)
	}
	return got
}

func copyOf(dst, src, n uint64) *cuda.Copy {
	return &cuda.Copy{Dst: cuda.Place{Addr: dst}, Src: cuda.Place{Addr: src}, Extent: cuda.Linear(n), Blocking: true}
}

func zero(addr, n uint64) *cuda.Memset {
	return &cuda.Memset{Dst: cuda.Place{Addr: addr}, Extent: cuda.Linear(n), Pattern: []byte{0}}
}

func atLine(line int) cuda.Call {
	return cuda.Call{Trace: func() []finding.Location { return []finding.Location{{File: "main.cu", Line: line}} }}
}

// The sequence is the one recorded on an H200.
func TestStickyError(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.All})
	word := r.word()
	r.submit(r.stream, r.launch("step", word+4, 1), r.launch("step", 0, 1))
	const illegalAddress = errcode.Code(engine.IllegalAddress)
	r.code(r.ctx.Err(), errcode.Success)
	r.code(r.ctx.Synchronize(anyCall), illegalAddress)
	_, err := r.ctx.Alloc(anyCall, cuda.Request{Kind: alloctable.Device, Size: 1})
	r.code(err, illegalAddress)
	r.code(r.stream.Submit(anyCall, zero(word, 4)), illegalAddress)
	r.code(r.ctx.Free(anyCall, word, cuda.FreeDevice), illegalAddress)
	r.wantFindings(finding.OutOfBounds)
}

func TestResetClearsTheErrorAndFreesAll(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: check.All})
	word, stream := r.word(), r.newStream(false)
	r.submit(r.stream, r.launch("step", 0, 1))
	r.ctx.Reset(anyCall)
	r.ok(r.ctx.Synchronize(anyCall))
	if free, total := r.process.View(r.ctx.Device).Memory(); free != total || !r.module.Unloaded() {
		t.Errorf("%d of %d bytes are free; module unloaded: %v", free, total, r.module.Unloaded())
	}
	r.code(r.stream.Submit(anyCall, zero(word, 4)), errcode.InvalidValue)
	r.code(stream.Synchronize(anyCall), errcode.InvalidHandle)
	r.wantFindings(finding.NullPointer, finding.UseAfterFree, finding.APIMisuse)
}

func TestRefusedLaunchesDoNotStick(t *testing.T) {
	r := newRig(t, cuda.Options{})
	word := r.word()
	for _, test := range []struct {
		change func(*cuda.Launch)
		want   errcode.Code
	}{
		{func(l *cuda.Launch) { l.Block[0] = 1025 }, errcode.InvalidValue},
		{func(l *cuda.Launch) { l.Grid[1] = 0 }, errcode.InvalidValue},
		{func(l *cuda.Launch) { l.Shared = arch.DefaultSharedBytes + 1 }, errcode.InvalidValue},
		{func(l *cuda.Launch) { l.Grid[0], l.Cooperative = 100000, true }, errcode.CooperativeTooLarge},
		{func(l *cuda.Launch) { l.Grid[0], l.Cluster = 3, engine.Dim3{2, 1, 1} }, errcode.InvalidClusterSize},
		{func(l *cuda.Launch) { l.Grid[0], l.Cluster = 16, engine.Dim3{16, 1, 1} }, errcode.InvalidClusterSize},
	} {
		l := r.launch("step", word, 9)
		test.change(l)
		r.code(r.stream.Submit(anyCall, l), test.want)
	}
	l := r.launch("step", word, 1)
	l.Shared = arch.DefaultSharedBytes + 1
	r.ok(l.Function.SetAttribute(funcattr.MaxDynamicShared, l.Shared))
	r.submit(r.stream, l)
	r.wantWord(word, 1)
}

func TestLogMergesByPlaceAndIsBounded(t *testing.T) {
	r := newRig(t, cuda.Options{Engine: engine.Options{Suppress: func(f *finding.Finding) bool { return f.Locations[0].Line == 0 }}})
	for line := range runlog.MaxFindings + 3 {
		for range 2 {
			r.code(r.ctx.Free(atLine(line), programBase, cuda.FreeDevice), errcode.InvalidValue)
		}
	}
	s := r.sys.Summary()
	if len(s.Findings) != runlog.MaxFindings || s.Findings[0].Count != 2 || len(s.Suppressed) != 1 || s.Dropped != 4 {
		t.Errorf("%d kept, the first counted %d times, %d suppressed, %d dropped",
			len(s.Findings), s.Findings[0].Count, len(s.Suppressed), s.Dropped)
	}
}

func TestInterruptionIsAFailureAndNoFinding(t *testing.T) {
	life, interrupt := context.WithCancel(t.Context())
	r := join(t, cuda.New(life, cuda.Options{}))
	r.submit(r.stream, r.launch("relay", r.alloc(alloctable.Pinned, 4), 1))
	interrupt()
	r.code(r.ctx.Synchronize(anyCall), errcode.LaunchTimeout)
	if err := r.sys.Err(); !errors.Is(err, context.Canceled) {
		t.Errorf("the system's error is %v", err)
	}
	r.wantFindings()
}

func TestCodes(t *testing.T) {
	c := errcode.OutOfMemory
	if got := [...]string{c.RuntimeName(), c.DriverName(), c.Error()}; got != [...]string{"cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"} {
		t.Errorf("code 2 is %q", got)
	}
}

func BenchmarkSmallLaunch(b *testing.B) {
	r := newRig(b, cuda.Options{})
	l := r.launch("step", r.word(), 1)
	for b.Loop() {
		r.submit(r.stream, l)
	}
	r.ok(r.ctx.Synchronize(anyCall))
}

func BenchmarkAllocFree(b *testing.B) {
	r := newRig(b, cuda.Options{})
	for b.Loop() {
		r.ok(r.ctx.Free(anyCall, r.alloc(alloctable.Device, 256), cuda.FreeDevice))
	}
}
