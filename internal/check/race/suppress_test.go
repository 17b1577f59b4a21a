package race_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report/finding"
	"github.com/ptxemu/ptxemu/internal/report/suppress"
)

// Each program has races that make one report. The rule hides the first, and the second remains unless it is empty.
func TestASuppressedRaceHidesNoOther(t *testing.T) {
	inline := func(code string) program { return kernelOf(preamble+code+"}", "test", 1, 64) }
	apart := func(submit func(streams)) program {
		return program{readFile("flags.ptx"), func(r *rig) {
			submit(streams{r, must(r.NewStream(cuda.StreamOptions{})), must(r.NewStream(cuda.StreamOptions{}))})
		}}
	}
	firstLine := strings.Count(preamble, "\n") + 1
	for name, test := range map[string]struct {
		program
		rule, remains string
	}{
		"one race":   {inline("st.global.u32 [a], t;"), fmt.Sprint("line = ", firstLine), ""},
		"one object": {inline("st.global.u32 [a], t;\nst.global.u32 [a+64], t;"), fmt.Sprint("line = ", firstLine), "write of a"},
		"one access": {
			inline("setp.eq.u32 p, t, 0; @p st.global.u32 [a], 7;\n@p ld.global.u32 x, [a];\nsetp.eq.u32 p, t, 32; @p st.global.u32 [a], 8;"),
			fmt.Sprint("line = ", firstLine), "races with a read",
		},
		"two objects of two operations": {
			apart(func(s streams) { s.both(copyOf(s.a, s.b, 256), s.launch("use")) }), `message = "* of a races*"`, "write of b",
		},
		"the other way round": {
			apart(func(s streams) {
				s.both(s.launch("fill"), s.launch("use"))
				s.submit(s.one, s.launch("fill"))
			}), `kernel = "use"`, "write of a",
		},
		"a later use": {
			apart(func(s streams) {
				s.both(s.launch("fill"), s.launch("use"))
				s.submit(s.two, copyOf(s.flag, s.a, 256))
			}), `kernel = "use"`, "256-byte read of a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(rules string) []*finding.Finding {
				path := filepath.Join(t.TempDir(), "rules.toml")
				var set suppress.Set
				r := startRig(t, parse(test.ptx), cuda.Options{Checks: check.Race, Engine: engine.Options{Suppress: set.Hides}})
				r.ok(os.WriteFile(path, []byte(rules), 0o600))
				r.ok(set.ReadFile(path))
				test.submit(r)
				return r.run()
			}
			all := run("version = 1")
			if len(all) != 1 {
				t.Fatalf("got %v, want one report", all)
			}
			rest := run("version = 1\n[[suppress]]\n" + test.rule)
			if len(rest) != min(len(test.remains), 1) || !strings.Contains(fmt.Sprint(rest), test.remains) {
				t.Errorf("got %v, want %q", rest, test.remains)
			}
			var written strings.Builder
			if err := new(suppress.Set).Write(&written, all); err != nil {
				t.Fatal(err)
			}
			if rest := run(written.String()); len(rest) > 0 {
				t.Errorf("%v remains with the rules\n%s", rest, &written)
			}
		})
	}
}
