package cuda_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

type title string

func (t title) String() string { return string(t) }

func bytesAt(addr, size uint64) cuda.Operand {
	return cuda.Operand{Addr: addr, Size: size, Title: title("x")}
}

// addTo is a library of one function, written as another package would: y += x, for up to 8 bytes.
func addTo(y, x cuda.Operand) *cuda.Task {
	return &cuda.Task{Reads: []cuda.Operand{x, y}, Writes: []cuda.Operand{y}, Run: func(r *cuda.TaskRun) error {
		var sum, term [8]byte
		if err := errors.Join(r.Read(x, func() []byte { return term[:] }), r.Read(y, func() []byte { return sum[:] })); err != nil {
			return err
		}
		for i := range sum {
			sum[i] += term[i]
		}
		return r.Write(y, sum[:])
	}}
}

// column returns the given column of a 2 x 2 matrix of bytes.
func column(matrix, i uint64) cuda.Operand {
	v := bytesAt(matrix+i, 3)
	v.Runs = slices.Values([]cuda.Run{{Size: 1}, {Offset: 2, Index: 1, Size: 1}})
	return v
}

func (r *rig) upload(data ...byte) uint64 {
	addr := r.alloc(alloctable.Device, uint64(len(data)))
	r.ok(r.ctx.Write(anyCall, addr, data))
	return addr
}

const taskChecks = check.Default | check.Init | check.Race

func TestTaskRunsInStreamOrderAndInGraphs(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: taskChecks})
	y, x, s := r.word(), r.upload(2, 0, 0, 0), r.newStream(false)
	r.ok(s.BeginCapture(anyCall, cuda.CaptureGlobal, nil, nil))
	r.submit(s, r.launch("step", y, 1), addTo(bytesAt(y, 4), bytesAt(x, 4)))
	graph := must(must(s.EndCapture(anyCall)).Instantiate(0))
	r.wantWord(y, 0)
	r.submit(s, graph, graph)
	r.wantWord(y, 33)
	r.wantFindings()
}

func TestTaskTouchesOnlyItsRows(t *testing.T) {
	r := newRig(t, cuda.Options{Checks: taskChecks})
	y, x := r.upload(1, 2, 3, 4), r.upload(10, 20, 30, 40)
	r.submit(r.newStream(true), addTo(column(y, 0), column(x, 1)))
	r.submit(r.newStream(true), addTo(column(y, 1), column(x, 0)))
	r.ok(r.ctx.Synchronize(anyCall))
	r.wantBytes(y, []byte{21, 12, 43, 34})
	r.wantFindings()
}

func TestTaskIsChecked(t *testing.T) {
	word := func(addr uint64) cuda.Operand { return bytesAt(addr, 4) }
	for want, mistake := range map[finding.Kind]func(r *rig, y uint64){
		finding.Uninitialized: func(r *rig, y uint64) { r.submit(r.stream, addTo(word(y), word(r.alloc(alloctable.Device, 4)))) },
		finding.OutOfBounds: func(r *rig, y uint64) {
			r.code(r.stream.Submit(anyCall, addTo(word(y), word(r.word()+1))), errcode.InvalidValue)
		},
		finding.HostPointer: func(r *rig, y uint64) {
			r.code(r.stream.Submit(anyCall, addTo(word(y), word(programBase))), errcode.InvalidValue)
		},
		finding.UseAfterFree: func(r *rig, y uint64) {
			x, g := r.word(), r.sys.NewGraph()
			must(g.Add(r.ctx, anyCall, addTo(word(y), word(x)), nil))
			r.ok(r.ctx.Free(anyCall, x, cuda.FreeDevice))
			r.submit(r.stream, must(g.Instantiate(0)))
		},
		finding.Race: func(r *rig, y uint64) {
			x := r.upload(1, 1, 1, 1)
			r.submit(r.newStream(true), addTo(word(y), word(x)))
			r.submit(r.newStream(true), r.launch("step", x, 1))
		},
		finding.NullPointer: func(r *rig, _ uint64) { // through a pointer that is itself in device memory
			pointers := bytesAt(r.upload(make([]byte, 8)...), 8)
			r.submit(r.stream, &cuda.Task{Reads: []cuda.Operand{pointers}, Run: func(run *cuda.TaskRun) error {
				data := make([]byte, 8)
				buffer := func() []byte { return data }
				return errors.Join(run.Read(pointers, buffer), run.Read(word(binary.LittleEndian.Uint64(data)), buffer))
			}})
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			r := newRig(t, cuda.Options{Checks: taskChecks})
			mistake(r, r.word())
			if f := r.wantFindings(want)[0]; f.Warning {
				t.Errorf("%v is only a warning", f)
			}
			r.ok(r.sys.Err())
		})
	}
}

func TestTaskThatCannotBeEmulatedFailsTheRun(t *testing.T) {
	r := newRig(t, cuda.Options{})
	r.submit(r.stream, &cuda.Task{Run: func(*cuda.TaskRun) error { return errors.ErrUnsupported }})
	r.wantFindings()
	if !errors.Is(r.sys.Err(), errors.ErrUnsupported) {
		t.Errorf("the system's error is %v", r.sys.Err())
	}
}
