package ptx_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/ptxemu/ptxemu/ptx"
)

func Example() {
	module, err := ptx.Parse("fill.ptx", []byte(`
.version 9.0
.target sm_90
.address_size 64

.visible .entry _Z4fillPff(.param .u64 out, .param .f32 value) .maxntid 256
{
	.reg .f32 %f1;
	.shared .align 4 .b8 tile[1024];
	ld.param.f32 %f1, [value];
	st.shared.f32 [tile], %f1;
	ret;
}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(module.Name(), "is PTX", module.Version(), "for", module.Target())
	for _, kernel := range module.Kernels() {
		shared, err := kernel.SharedBytes()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(kernel.Demangled, "has", shared, "shared bytes and at most", kernel.MaxThreads, "threads")
		for _, p := range kernel.Params {
			fmt.Println(" ", p.Name, p.Type, p.Size)
		}
	}
	// Output:
	// fill.ptx is PTX 9.0 for sm_90
	// fill(float*, float) has 1024 shared bytes and at most [256 1 1] threads
	//   out u64 8
	//   value f32 4
}

func ExampleError() {
	_, err := ptx.Parse("table.ptx", []byte(".version 9.0\n.target sm_90\n.global .u32 table[2] = {1, 2, 3};"))
	if mistake, ok := errors.AsType[*ptx.Error](err); ok {
		fmt.Println("line", mistake.Line)
		fmt.Println(mistake)
	}
	// Output:
	// line 3
	// table.ptx:3:32: the initialiser has more values than table holds
}
