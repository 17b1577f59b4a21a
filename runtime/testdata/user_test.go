package user

import (
	"testing"

	"github.com/ptxemu/ptxemu/runtime"
	"github.com/ptxemu/ptxemu/runtime/runtimetest"
)

func TestSaxpy(t *testing.T) {
	gpu := runtimetest.Load(t, "kernels.ptx")
	x := runtimetest.Upload(gpu, "x", []float32{1, 2, 3})
	y := runtimetest.Upload(gpu, "y", []float32{10, 20, 30})
	gpu.Launch("saxpy", runtime.Linear(1, 32), 3, 2.0, x, y)
	runtimetest.Want(gpu, y, []float32{12, 24, 36})
}

func TestOverrun(t *testing.T) {
	gpu := runtimetest.Load(t, "kernels.ptx")
	x := runtimetest.Upload(gpu, "x", []float32{1, 2, 3})
	gpu.Launch("saxpy", runtime.Linear(1, 32), 4, 2.0, x, x)
}

func TestWrongResult(t *testing.T) {
	gpu := runtimetest.Load(t, "kernels.ptx")
	runtimetest.Want(gpu, runtimetest.Upload(gpu, "x", []float32{1}), []float32{2})
}
