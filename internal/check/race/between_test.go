package race_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
)

// Each program lists the work of its streams, which are submitted in that order and in the opposite one. name*2 has two blocks.
func TestFlagsBetweenKernels(t *testing.T) {
	module := parse(readFile("flags.ptx"))
	for program, races := range map[string]bool{
		"fill_and_raise | await_and_use":                                        false,
		"raise_and_fill | await_and_use":                                        true,
		"first_block_raises*2 | await_and_use":                                  false,
		"first_block_raises*2 | await_and_use*2":                                true,
		"fill_and_raise | one_awaits_alone":                                     true,
		"fill raise_flag | await_and_use":                                       false,
		"fill raise_flag | one_awaits_alone":                                    true,
		"fill_and_count*2 | await_two_and_use*2":                                false,
		"fill_and_count*2 | await_two_and_use*2 clear":                          false,
		"fill_and_count | fill_second_half_and_count | await_two_and_use*2":     false,
		"fill_and_raise | await_flag use fill clear":                            false,
		"raise_and_fill | await_flag use":                                       true,
		"first_block_raises*2 | await_flag use*2":                               true,
		"fill_and_raise | wait_value use clear":                                 false,
		"raise_and_fill | wait_value use":                                       true,
		"use_and_raise | await_flag fill":                                       false,
		"use raise_flag use | await_flag fill":                                  true,
		"fill_and_raise_for_relay | relay | await_and_use":                      false,
		"fill_and_raise_for_relay | relay | await_flag use":                     false,
		"fill_and_raise_for_relay fill_second_half_and_count | await_and_use*2": false,
	} {
		for _, reversed := range []bool{false, true} {
			t.Run(fmt.Sprint(program, " ", reversed), func(t *testing.T) {
				r := newRig(t, module, check.Race, 0)
				r.ok(r.Synchronize(cuda.Call{}))
				lists := strings.Split(program, "|")
				if reversed {
					slices.Reverse(lists)
				}
				for _, list := range lists {
					s := must(r.NewStream(cuda.StreamOptions{}))
					for name := range strings.FieldsSeq(list) {
						switch name, blocks, _ := strings.Cut(name, "*"); name {
						case "clear":
							r.submit(s, memset(r.flag, 64, 0))
						case "wait_value":
							r.submit(s, &cuda.WaitValue{Addr: r.flag, Size: 4, Value: 1})
						default:
							r.submit(s, r.kernel(name, max(must(strconv.Atoi("0"+blocks)), 1), 64))
						}
					}
				}
				if findings := r.run(); hasRace(findings) != races {
					t.Errorf("got %v", findings)
				}
			})
		}
	}
}

func TestAKernelWhoseFlagsAreForgottenRaisesNoAlarm(t *testing.T) {
	r := newRig(t, parse(readFile("flags.ptx")), check.Race, 0)
	s := streams{r, must(r.NewStream(cuda.StreamOptions{})), must(r.NewStream(cuda.StreamOptions{}))}
	r.submit(s.one, s.launch("fill_and_raise"))
	r.a, r.flag = r.a+1024, r.flag+1024
	for range 100 {
		r.submit(s.one, s.launch("fill_and_raise"))
	}
	r.a, r.flag = r.a-1024, r.flag-1024
	r.submit(s.two, s.launch("await_and_use"))
	expectRace(t, r.run(), "")
}
