package compare_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ptxemu/ptxemu/compare"
)

// A test replays its recording, and sets Record from a flag to make a new one where there is a GPU.
func ExampleRun() {
	result, err := compare.Run(context.Background(), compare.Launch{
		File:   "../testdata/compare/cases.ptx",
		Kernel: "saxpy",
		Grid:   [3]int{4},
		Block:  [3]int{64},
		Args:   []string{"200", "2.5", "x=device:f32x200:random", "y=device:f32x200:iota"},
	}, compare.Options{Recording: "../testdata/compare/clean.json"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Err())
	// Output: equal <nil>
}
