package pytorch

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// An operator is computed by the program, between a step that reads its inputs and one that writes its outputs.
// Each step is a task in the operator's stream. But an operator in a graph is one task, which calls the program back,
// and the steps that the callback asks for are part of that task.

// inReplay is what the callback gives for a stream.
const inReplay = 1<<64 - 1

// replay holds the task that is calling the process back, if one is.
type replay struct{ running atomic.Pointer[cuda.TaskRun] }

type streamHandle = api.Handle[cuda.Stream]

// A stepKind says whether a step is waited for, and whether it is the operator's last.
type stepKind int

const (
	reading stepKind = iota
	smallWrite
	largeWrite
)

// writing returns the kind of a step that writes size bytes, which are held in memory until it runs.
func writing(size int) stepKind {
	const maxQueued = 1 << 20
	if size > maxQueued {
		return largeWrite
	}
	return smallWrite
}

// step does a step of the named operator.
func step(c *api.Call, name string, handle streamHandle, kind stepKind, run func(*cuda.TaskRun) error) error {
	if handle == inReplay {
		running := api.ProcessState[replay](c).running.Load()
		if running == nil {
			return errcode.IllegalState
		}
		return run(running)
	}
	stream, err := handle.Get(c)
	if err != nil {
		return err
	}
	c.Site.Name = name
	task := &cuda.Task{Run: run, Preliminary: kind == reading}
	if kind == smallWrite {
		return stream.Submit(c.Site, task)
	}
	return stream.RunTask(c.Site, task)
}

// readTensors copies tensors to the program. If ifWritten is set and any has an element that nothing wrote,
// it reads none, and returns NotReady.
func readTensors(c *api.Call, name string, stream streamHandle, list api.Ptr[uint64], length uint64, ifWritten int32) error {
	tensors, err := loadTensors(c, list, length)
	if err != nil {
		return err
	}
	var contents [][]byte
	err = step(c, name, stream, reading, func(r *cuda.TaskRun) error {
		if ifWritten != 0 && slices.ContainsFunc(tensors, func(t tensor) bool { return !r.Written(t.addr, t.span()) }) {
			return nil
		}
		for _, t := range tensors {
			var packed []byte
			buffer := func() []byte {
				packed = make([]byte, t.size())
				return packed
			}
			if err := r.Read(t.operand(), buffer); err != nil {
				return err
			}
			contents = append(contents, packed)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(contents) < len(tensors) {
		return errcode.NotReady
	}
	for i, t := range tensors {
		c.Write(t.packed, contents[i])
	}
	return nil
}

func writeTensors(c *api.Call, name string, stream streamHandle, list api.Ptr[uint64], length uint64) error {
	tensors, err := loadTensors(c, list, length)
	if err != nil {
		return err
	}
	contents := make([][]byte, len(tensors))
	total := 0
	for i, t := range tensors {
		contents[i] = make([]byte, t.size())
		total += len(contents[i])
		if err := c.Read(t.packed, contents[i]); err != nil {
			return err
		}
	}
	return step(c, name, stream, writing(total), func(r *cuda.TaskRun) error {
		for i, t := range tensors {
			if err := r.Write(t.operand(), contents[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// moveElements gives each of count elements, whose addresses are at to, the value at the matching address at from.
// Where that is zero, the value is the matching one at constants.
func moveElements(c *api.Call, name string, stream streamHandle, to, from, constants, count, size uint64) error {
	const addressBytes = 8
	if err := cmp.Or(checkArray(c, to, count, addressBytes), checkArray(c, constants, count, size)); err != nil {
		return err
	}
	targets, sources, values := make([]uint64, count), make([]uint64, count), make([]byte, count*size)
	for addr, data := range map[uint64][]byte{to: api.BytesOf(targets), from: api.BytesOf(sources), constants: values} {
		if err := c.Read(addr, data); err != nil {
			return err
		}
	}
	var moves, fills []cuda.Move // a fill's Src is an offset in values
	for i, target := range targets {
		switch source := sources[i]; source {
		case target:
		case 0:
			fills = extend(fills, cuda.Move{Dst: target, Src: uint64(i) * size, Size: size})
		default:
			moves = extend(moves, cuda.Move{Dst: target, Src: source, Size: size})
		}
	}
	return step(c, name, stream, writing(len(values)), func(r *cuda.TaskRun) error {
		if err := r.Move(moves, tensor{}); err != nil {
			return err
		}
		for _, fill := range fills {
			if err := r.Write(tensor{addr: fill.Dst, width: fill.Size}.operand(), values[fill.Src:][:fill.Size]); err != nil {
				return err
			}
		}
		return nil
	})
}

// extend adds m to the list, as part of the last move if it continues that.
func extend(moves []cuda.Move, m cuda.Move) []cuda.Move {
	if len(moves) > 0 {
		if last := &moves[len(moves)-1]; last.Dst+last.Size == m.Dst && last.Src+last.Size == m.Src {
			last.Size += m.Size
			return moves
		}
	}
	return append(moves, m)
}

// captureOperator adds a node to the graph that the stream is being captured into. It calls function(argument).
func captureOperator(c *api.Call, name string, stream *cuda.Stream, function, argument uint64) error {
	process, state := c.Process, api.ProcessState[replay](c)
	c.Site.Name = name
	return stream.Submit(c.Site, &cuda.Task{Run: func(r *cuda.TaskRun) error {
		state.running.Store(r)
		defer state.running.Store(nil)
		process.CallBack(function, argument)
		return nil
	}})
}

func init() {
	family.Define("ptxemuReadTensors", readTensors)
	family.Define("ptxemuWriteTensors", writeTensors)
	family.Define("ptxemuMoveElements", moveElements)
	family.Define("ptxemuCaptureOperator", captureOperator)
	// The callbacks need Python's lock, which a thread might hold while it waits for them. So a replay is waited for at once.
	family.Define("ptxemuAwaitReplay", func(c *api.Call, stream *cuda.Stream) error {
		return stream.RunTask(c.Site, &cuda.Task{Run: func(*cuda.TaskRun) error { return nil }, Preliminary: true})
	})
}
