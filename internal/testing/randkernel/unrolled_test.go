package randkernel_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/job"
	"github.com/ptxemu/ptxemu/internal/testing/emulate"
)

// hornerKernel has each thread do r = (r + x[i]) * b in place of its own x[i], from r = b, and keep each sum.
const hornerKernel = `.version 8.0
.target sm_90
.address_size 64
.visible .entry horner(.param .u64 data, .param .f64 factor, .param .u32 trips) {
	.reg .f64 r, x, b; .reg .b64 at; .reg .b32 i, n; .reg .pred p;
	ld.param.u64 at, [data]; ld.param.f64 b, [factor]; ld.param.u32 n, [trips];
	mov.u32 i, %%tid.x; mad.wide.u32 at, i, 8, at; mov.f64 r, b; mov.u32 i, 0;
trip:
	ld.global.f64 x, [at]; add.f64 x, r, x; st.global.f64 [at], x;
	%s
}`

// The ends of its loop, given a bound: with the test last, and in the middle.
const (
	nextTrip   = "mul.f64 r, x, b; add.s64 at, at, 256;"
	testLast   = nextTrip + "add.s32 i, i, 1; setp.lt.u32 p, i, %s; @p bra trip;"
	testInside = "add.s32 i, i, 1; setp.eq.s32 p, i, %s; @p bra done;" + nextTrip + "bra trip; done: ret;"
)

// An F is a trip that the machine code of ptxas 13.0 runs with an fma.
func TestUnrolledLoopsFuseWithinGroupsOfTrips(t *testing.T) {
	const threads, factor = 32, 0.7
	group := func(trips int) string { return "-" + strings.Repeat("F", trips-1) }
	for _, c := range []struct{ end, bound, trips string }{
		{testLast, "n", "-"}, {testLast, "n", "-F"}, {testLast, "n", "-F-"}, {testLast, "n", "-FFF"}, {testLast, "n", "-FFF-"},
		{testLast, "n", "-FFF-FFF-F-"},
		{testLast, "7", group(7)},
		{testLast, "1000", group(8) + strings.Repeat(group(62), 16)},
		{testInside, "n", group(12)},
	} {
		rng, le := rand.New(rand.NewPCG(1, 2)), binary.LittleEndian
		var input, want []byte
		var sums [threads]float64
		for i, trip := range c.trips {
			for thread, previous := range sums {
				x := rng.Float64()
				switch {
				case i == 0:
					sums[thread] = factor + x
				case trip == 'F':
					sums[thread] = math.FMA(previous, factor, x)
				default:
					sums[thread] = float64(previous*factor) + x
				}
				input, want = le.AppendUint64(input, math.Float64bits(x)), le.AppendUint64(want, math.Float64bits(sums[thread]))
			}
		}
		j, err := emulate.NewJob(fmt.Sprintf(hornerKernel, fmt.Sprintf(c.end, c.bound)))
		if err != nil {
			t.Fatal(err)
		}
		j.Launches = []job.Launch{{Kernel: "horner", Grid: [3]int{1, 1, 1}, Block: [3]int{threads, 1, 1}, Args: []job.Arg{
			emulate.AddBuffer(j, "data", input),
			{Bytes: le.AppendUint64(nil, math.Float64bits(factor))},
			{Bytes: le.AppendUint32(nil, uint32(len(c.trips)))},
		}}}
		for _, path := range []engine.Path{engine.Plain, engine.Eager} {
			got, err := emulate.Run(j, check.All, engine.Options{Path: path})
			if err != nil || len(got.Findings) > 0 || !slices.Equal(got.Buffers["data"], want) {
				t.Errorf("%+v on path %d gives other sums; error %v, findings %v", c, path, err, got.Findings)
			}
		}
	}
}
