package race_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// expectRace checks that the findings are one race whose notes say want, or none if that is empty.
func expectRace(t *testing.T, findings []*finding.Finding, want string) {
	t.Helper()
	if want == "" && len(findings) > 0 ||
		want != "" && (len(findings) != 1 || !hasRace(findings) || !strings.Contains(fmt.Sprint(findings[0].Notes), want)) {
		t.Errorf("got %v, want %q", findings, want)
	}
}

const missingWait = "cudaGridDependencySynchronize"

// A kernel whose name starts with + is launched with programmatic stream serialization.
func TestEarlyStarts(t *testing.T) {
	module := parse(readFile("flags.ptx"))
	for chain, want := range map[string]string{
		"fill +wait_and_use":                                     "",
		"fill +use":                                              missingWait,
		"use +fill":                                              missingWait,
		"use +wait_and_fill":                                     "",
		"fill +load_and_wait":                                    missingWait,
		"fill wait_and_trigger +load_and_wait":                   "",
		"fill +wait_and_trigger +load_and_wait":                  "",
		"fill +trigger_and_wait +load_and_wait":                  missingWait,
		"fill +trigger_and_wait +trigger_and_wait +use":          missingWait,
		"fill +trigger_and_wait +wait_and_use":                   "",
		"fill +trigger_and_wait use":                             "",
		"fill +one_waits_for_all":                                "",
		"fill +one_waits_alone":                                  missingWait,
		"fill +first_block_waits":                                missingWait,
		"+fill +wait_and_use +wait_and_fill +wait_and_use +fill": missingWait,
	} {
		for _, captured := range []bool{false, true} {
			t.Run(fmt.Sprint(chain, " ", captured), func(t *testing.T) {
				r := newRig(t, module, check.Race, 0)
				s := must(r.NewStream(cuda.StreamOptions{}))
				if captured {
					r.ok(s.BeginCapture(cuda.Call{}, cuda.CaptureGlobal, nil, nil))
				}
				for name := range strings.FieldsSeq(chain) {
					name, early := strings.CutPrefix(name, "+")
					l := r.kernel(name, 2, 64)
					l.Programmatic = early
					r.submit(s, l)
				}
				if captured {
					r.submit(s, must(must(s.EndCapture(cuda.Call{})).Instantiate(0)))
				}
				expectRace(t, r.run(), want)
			})
		}
	}
}

func TestOnlyAKernelIsOverlapped(t *testing.T) {
	module := parse(readFile("flags.ptx"))
	for name, before := range map[string]func(*rig){
		"a memset": func(r *rig) { r.submit(r.DefaultStream(), memset(r.a, 256, 0)) },
		"a kernel that the host has waited for": func(r *rig) {
			r.submit(r.DefaultStream(), r.kernel("fill", 1, 64))
			r.ok(r.DefaultStream().Synchronize(cuda.Call{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, module, check.Race, 0)
			before(r)
			use := r.kernel("use", 1, 64)
			use.Programmatic = true
			expectRace(t, r.run(use), "")
		})
	}
}

func TestEventsOfALaunch(t *testing.T) {
	const missingEvent = "record an event after the first"
	module := parse(readFile("flags.ptx"))
	programmatic, started := cuda.Record{Port: check.AtTrigger, Programmatic: true}, cuda.Record{Port: check.AtStart}
	for _, test := range []struct {
		record          cuda.Record
		dependent, want string
	}{
		{programmatic, "use", missingWait},
		{programmatic, "wait_and_use", ""},
		{programmatic, "copy", missingEvent},
		{programmatic, "memset wait_and_use", ""},
		{programmatic, "memset use", missingWait},
		{programmatic, "wait_and_use copy", ""},
		{programmatic, "host", missingEvent},
		{started, "wait_and_use", missingEvent},
		{started, "copy", missingEvent},
		{started, "memset", ""},
		{cuda.Record{}, "copy", ""},
		{cuda.Record{}, "host", ""},
	} {
		t.Run(fmt.Sprint(test.record.Port, " ", test.dependent), func(t *testing.T) {
			r, apart := newRig(t, module, check.Race, 0), cuda.StreamOptions{NonBlocking: true}
			r.ok(r.Synchronize(cuda.Call{}))
			one, two := must(r.NewStream(apart)), must(r.NewStream(apart))
			e := must(r.NewEvent(cuda.EventOptions{NoTiming: true}))
			test.record.Event = e
			r.submit(one, memset(r.flag, 4, 1), r.kernel("fill", 1, 64), &test.record)
			r.submit(two, &cuda.Wait{Event: e})
			for name := range strings.FieldsSeq(test.dependent) {
				switch name {
				case "copy":
					r.submit(two, copyOf(r.b, r.a, 256))
				case "memset":
					r.submit(two, memset(r.flag, 4, 2))
				case "host":
					r.ok(e.Synchronize(cuda.Call{}))
					r.submit(r.DefaultStream(), r.kernel("use", 1, 64))
				default:
					r.submit(two, r.kernel(name, 1, 64))
				}
			}
			expectRace(t, r.run(), test.want)
		})
	}
}

func TestScopeBetweenDevices(t *testing.T) {
	module := parse(readFile("flags.ptx"))
	for _, test := range []struct{ first, second, want string }{
		{"count", "count", "system scope"},
		{"count_for_all", "count", "system scope"},
		{"count_for_all", "count_for_all", ""},
		{"fill_and_raise", "await_and_use", "system scope"},
		{"fill_and_raise_for_all", "await_and_use", ""},
	} {
		t.Run(test.first+" "+test.second, func(t *testing.T) {
			r := startRig(t, module, cuda.Options{Checks: check.Race, Devices: 2})
			peer := *r
			peer.Context = r.process.Primary(r.sys.Devices()[1])
			peer.module = must(peer.Load(module))
			r.ok(peer.EnablePeer(r.Context))
			r.ok(r.DefaultStream().Synchronize(cuda.Call{}))
			r.submit(peer.DefaultStream(), peer.kernel(test.first, 1, 64))
			expectRace(t, r.run(r.kernel(test.second, 1, 64)), test.want)
		})
	}
}
