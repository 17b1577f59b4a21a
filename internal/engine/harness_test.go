package engine_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/check/triage"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/devheap"
	"github.com/ptxemu/ptxemu/internal/engine/interp"
	_ "github.com/ptxemu/ptxemu/internal/engine/ops"
	"github.com/ptxemu/ptxemu/internal/frontend/syntax"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A trial is a kernel body with a zeroed buffer of words at out. It finds its thread index in t, its block index
// in blk and the address of out[t] in mine, and has p0..p3, r0..r9 and d0..d3 to work with.
type trial struct {
	name, before, body string
	blocks, threads    int
	words              int
	launch             engine.Launch
}

const trialSource = `.version 8.5
.target sm_90
.address_size 64
%s
.entry k(.param .u64 buffer) {
	.reg .pred p<4>;
	.reg .b32 t, blk, r<10>;
	.reg .b64 out, mine, d<4>;
	mov.u32 t, %%tid.x;
	mov.u32 blk, %%ctaid.x;
	ld.param.u64 out, [buffer];
	mad.wide.u32 mine, t, 4, out;
	%s
}`

func (c trial) load() (*engine.Launch, *memory.Region, error) {
	m, err := syntax.Parse("trial.ptx", fmt.Appendf(nil, trialSource, c.before, c.body))
	if err != nil {
		return nil, nil, err
	}
	owner, l := memory.NewSpace().NewContext(0), c.launch
	module, err := engine.Load(m, interp.NewDevice(arch.SM90), owner, nil)
	if err != nil {
		return nil, nil, err
	}
	l.Kernel, err = module.Kernel("k")
	if err != nil {
		return nil, nil, err
	}
	size := 4 * max(c.words, c.threads, 1)
	out := &memory.Region{Size: uint64(size), Owner: owner, Kind: alloctable.Device, Name: "out", Backing: memory.Wrap(memory.Aligned(size), nil)}
	err = owner.Space.Map(out)
	l.Grid, l.Block = engine.Dim3{max(c.blocks, 1), 1, 1}, engine.Dim3{max(c.threads, 1), 1, 1}
	l.Params, l.Heap = binary.LittleEndian.AppendUint64(nil, out.Base), devheap.New(owner, 1024)
	return &l, out, err
}

func (c trial) run(ctx context.Context) ([]uint32, engine.Result, error) {
	l, out, err := c.load()
	if err != nil {
		return nil, engine.Result{}, err
	}
	result, err := l.Run(ctx)
	words := make([]uint32, out.Size/4)
	_, _ = binary.Decode(out.Bytes(out.Base, out.Size), binary.LittleEndian, words)
	return words, result, err
}

// everyWay runs check on each path, number of cores and kind of schedule.
func (c trial) everyWay(t *testing.T, check func(t *testing.T, out []uint32, result engine.Result)) {
	t.Helper()
	for _, o := range []engine.Options{{Jobs: 1}, {Jobs: 3}, {Jobs: 1, Path: engine.Portable}, {Jobs: 1, Path: engine.Eager}, {Jobs: 1, Path: engine.Plain}, {Random: true, Seed: 1}} {
		t.Run(fmt.Sprintf("%s/jobs=%d,path=%d", c.name, o.Jobs, o.Path), func(t *testing.T) {
			o.KeepGoing = c.launch.KeepGoing
			c.launch.Options = o
			out, result, err := c.run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			check(t, out, result)
		})
	}
}

// gives requires a clean run that leaves want(i) in out[i].
func (c trial) gives(t *testing.T, want func(i int) int) {
	t.Helper()
	c.everyWay(t, func(t *testing.T, out []uint32, result engine.Result) {
		if len(result.Findings) > 0 {
			t.Fatal(result.Findings[0], result.Findings[0].Details)
		}
		for i, got := range out {
			if got != uint32(want(i)) {
				t.Fatalf("out[%d] is %d, want %d", i, got, want(i))
			}
		}
	})
}

// finds requires exactly one finding, whose message or details hold text.
func (c trial) finds(t *testing.T, kind finding.Kind, fault engine.Fault, text string) {
	t.Helper()
	c.everyWay(t, func(t *testing.T, _ []uint32, result engine.Result) {
		result.Findings = triage.Unfolded(result.Findings)
		if len(result.Findings) != 1 {
			t.Fatalf("got %v, want one finding", result.Findings)
		}
		f := result.Findings[0]
		said := strings.Join(slices.Concat([]string{f.Message}, f.Details, f.Notes), "\n")
		if f.Kind != kind || result.Fault != fault || !strings.Contains(said, text) {
			t.Errorf("got %s with fault %d:\n%s\nwant %s with fault %d and %q", f.Kind, result.Fault, said, kind, fault, text)
		}
	})
}

// first returns a function that is values[i] for the first few i, and then zero.
func first(values ...int) func(int) int {
	return func(i int) int { return append(values, make([]int, i+1)...)[i] }
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
