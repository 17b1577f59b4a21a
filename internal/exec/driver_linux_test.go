package exec_test

import (
	"strings"
	"testing"
)

func TestDriverGraphsPoolsAndIPC(t *testing.T) {
	for version, compiler := range map[string]func(testing.TB) string{"13": nvcc, "12": nvcc12} {
		for _, scenario := range []string{"contexts", "modules", "copies", "graphs", "capture", "conditionals", "pools", "sharing"} {
			t.Run(version+"/"+scenario, func(t *testing.T) {
				program := cudaProgram(t, compiler(t), "testdata/driver.cu", "-lcuda")
				want := "done\n"
				if scenario == "sharing" {
					want = strings.Repeat(want, 2)
				}
				if o := run(t, "--check", "all", program, scenario).expect(t, 0); o.stdout != want {
					t.Errorf("the program printed:\n%s", o.stdout)
				}
			})
		}
	}
}
