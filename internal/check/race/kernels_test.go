package race_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A sample is a kernel of testdata, whose PTX is compiled as in /testdata/ptx/build.sh, and for volatile_debug.ptx with -G
// and without the .section blocks. The comment above it gives its blocks and threads, and one of these verdicts:
//
//	clean       it has no race
//	tight       it has none, but has one without any one of its barriers, fences and waits
//	lenient     it has one only for the strict check
//	race: TEXT  it has one, between the lines marked RACE, whose report says TEXT
//	races: N    it has so many
type sample struct {
	name, verdict, text string
	blocks, threads     int
	file, ptx           string
	module              *ir.Module
	source              []string
}

var header = regexp.MustCompile(`// (\d+)x(\d+) (\w+)(?:: (.*))?\n\w*KERNEL\((\w+)`)

var allSamples = sync.OnceValue(func() (samples []sample) {
	for _, build := range []string{"barriers", "flags", "async", "volatile", "volatile_debug"} {
		file := strings.TrimSuffix(build, "_debug")
		source, ptx := readFile(file+".cu"), readFile(build+".ptx")
		module := parse(ptx)
		for _, m := range header.FindAllStringSubmatch(source, -1) {
			samples = append(samples, sample{
				name: m[5], verdict: m[3], text: m[4], blocks: must(strconv.Atoi(m[1])), threads: must(strconv.Atoi(m[2])),
				file: file + ".cu", ptx: ptx, module: module, source: strings.Split(source, "\n"),
			})
		}
	}
	return samples
})

func forSamples(t *testing.T, verdicts []string, test func(*testing.T, sample)) {
	for _, s := range allSamples() {
		if slices.Contains(verdicts, s.verdict) {
			t.Run(s.name, func(t *testing.T) { test(t, s) })
		}
	}
}

func (s sample) run(t *testing.T, checks check.Set, seed uint64) []*finding.Finding {
	r := newRig(t, s.module, checks, seed)
	return r.run(r.kernel(s.name, s.blocks, s.threads))
}

func TestCorrectKernels(t *testing.T) {
	forSamples(t, []string{"clean", "tight", "lenient"}, func(t *testing.T, s sample) {
		for _, seed := range schedules {
			if findings := s.run(t, check.Race|check.Sync, seed); len(findings) > 0 {
				t.Fatalf("seed %d: %v %v", seed, findings, findings[0].Notes)
			}
		}
	})
}

func TestStrict(t *testing.T) {
	forSamples(t, []string{"clean", "lenient"}, func(t *testing.T, s sample) {
		if findings := s.run(t, check.Race|check.Strict, 0); hasRace(findings) != (s.verdict == "lenient") {
			t.Errorf("a %s kernel gives %v", s.verdict, findings)
		}
	})
}

func TestRacyKernels(t *testing.T) {
	forSamples(t, []string{"race"}, func(t *testing.T, s sample) {
		for _, seed := range schedules {
			findings := s.run(t, check.Race|check.Sync, seed)
			if len(findings) != 1 || !hasRace(findings) {
				t.Fatalf("seed %d: got %v, want one race", seed, findings)
			}
			f := findings[0]
			if text := fmt.Sprint(f.Message, f.Notes); seed == 0 && !strings.Contains(text, s.text) {
				t.Errorf("%q does not say %q", text, s.text)
			}
			other := slices.IndexFunc(f.Locations, func(l finding.Location) bool { return l.Role == finding.RoleOther })
			for _, side := range [][]finding.Location{f.Locations[:other], f.Locations[other:]} {
				marked := slices.ContainsFunc(side, func(l finding.Location) bool {
					return l.File == s.file && strings.Contains(s.source[l.Line-1], "RACE")
				})
				if side[0].Thread == nil || !marked && seed == 0 {
					t.Errorf("seed %d: %+v has no thread, or no marked line", seed, side)
				}
			}
		}
	})
}

func TestSeparateBugsAreReportedApart(t *testing.T) {
	forSamples(t, []string{"races"}, func(t *testing.T, s sample) {
		if findings := s.run(t, check.Race, 0); strconv.Itoa(len(findings)) != s.text {
			t.Errorf("got %v, want %s", findings, s.text)
		}
	})
}

var synchronisation = regexp.MustCompile(`(bar\.sync|bar\.warp\.sync|membar|fence|cp\.async\.wait_group)\b[^;]*;`)

func TestEveryRemovalIsReported(t *testing.T) {
	forSamples(t, []string{"tight"}, func(t *testing.T, s sample) {
		start := strings.Index(s.ptx, ".visible .entry "+s.name+"(")
		entry := s.ptx[start:][:strings.Index(s.ptx[start:], "ret;\n\n}")] + "ret;\n}\n"
		const preamble = ".version 8.0\n.target sm_90\n.address_size 64\n"
		entry = regexp.MustCompile(`\t\.loc.*\n`).ReplaceAllString(entry, "")
		places := synchronisation.FindAllStringIndex(entry, -1)
		if len(places) == 0 {
			t.Fatal("nothing to remove")
		}
		for i, at := range places {
			s.module = parse(preamble + entry[:at[0]] + entry[at[1]:])
			for _, seed := range schedules {
				if findings := s.run(t, check.Race, seed); !hasRace(findings) {
					t.Errorf("seed %d: removing number %d, %s, gives %v", seed, i+1, entry[at[0]:at[1]], findings)
				}
			}
		}
	})
}
