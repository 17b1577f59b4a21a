package runtime_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/runtime"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	device := must(runtime.NewDevice(runtime.Options{}))
	defer func() { _ = device.Close() }()
	ctx := device.NewContext()
	saxpy := must(must(ctx.LoadFile("testdata/kernels.ptx")).Kernel("saxpy"))

	x := must(runtime.Upload(ctx, []float32{1, 2, 3}))
	y := must(runtime.Upload(ctx, []float32{10, 20, 30}))
	fmt.Println(saxpy.Launch(runtime.Linear(1, 32), 3, 2.0, x, y))
	fmt.Println(y.Read())
	// Output:
	// <nil>
	// [12 24 36] <nil>
}

// A slice has bounds of its own, so running past it is found although the buffer goes on.
func ExampleBuffer_Slice() {
	device := must(runtime.NewDevice(runtime.Options{}))
	defer func() { _ = device.Close() }()
	ctx := device.NewContext()
	saxpy := must(must(ctx.LoadFile("testdata/kernels.ptx")).Kernel("saxpy"))

	pool := must(runtime.Upload(ctx, make([]float32, 100), runtime.AllocOptions{Name: "pool"}))
	x, y := must(pool.Slice(0, 10)), must(pool.Slice(10, 30))
	err := saxpy.Launch(runtime.Linear(1, 32), 11, 2.0, x, y)

	var f *runtime.Finding
	if errors.As(err, &f) {
		fmt.Println(f.Kind, f.Locations[0].Short())
		fmt.Println(f.Message)
	}
	// Output:
	// out-of-bounds kernels.cu:7
	// 4-byte read just past the end of pool[0:10]
}

// The program reads and writes a managed or pinned buffer in place.
func ExampleBuffer_Host() {
	device := must(runtime.NewDevice(runtime.Options{}))
	defer func() { _ = device.Close() }()
	ctx := device.NewContext()
	saxpy := must(must(ctx.LoadFile("testdata/kernels.ptx")).Kernel("saxpy"))

	x := must(runtime.Alloc[float32](ctx, 2, runtime.AllocOptions{Kind: alloctable.Managed}))
	copy(x.Host(), []float32{1, 2})
	fmt.Println(saxpy.Launch(runtime.Linear(1, 2), 2, 4.0, x, x), x.Host())
	// Output: <nil> [5 10]
}
