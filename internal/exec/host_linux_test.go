package exec_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/report/finding"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

const hostRaces = "testdata/host_races.cu"

// scenarioKinds gives the findings that are not races, by the first word of a scenario's name.
var scenarioKinds = map[string]finding.Kind{"set": finding.Uninitialized, "unset": finding.Uninitialized}

// Each scenario is clean, and with its mistake draws one finding that names the marked line.
func TestTheHostsOwnAccesses(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile(hostRaces)
	if err != nil {
		t.Fatal(err)
	}
	program := cudaProgram(t, nvcc(t), hostRaces, "-lcuda", "-w")
	lines := strings.Split(string(source), "\n")
	for _, match := range regexp.MustCompile(`(?m)^(AMD64_)?SCENARIO\((\w+)\)`).FindAllStringSubmatch(string(source), -1) {
		name := match[2]
		if match[1] != "" && runtime.GOARCH != "amd64" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{"--check", "race,init", "--devices", "2", program, name}
			if o := run(t, args...).expect(t, 0); len(o.Findings)+len(o.Warnings) > 0 {
				t.Errorf("the correct program draws a report:\n%s", o.stderr)
			}
			firstWord, _, _ := strings.Cut(name, "_")
			kind := cmp.Or(scenarioKinds[firstWord], finding.Race)
			o := run(t, append(args, "wrong")...).expect(t, 1)
			line := 1 + slices.IndexFunc(lines, func(text string) bool { return strings.HasSuffix(text, "// "+name) })
			if !slices.ContainsFunc(o.only(t, kind).Locations, func(at finding.Location) bool { return at.Line == line }) || o.stdout != "" {
				t.Errorf("want a report of line %d, and no output:\n%s%s", line, o.stdout, o.stderr)
			}
		})
	}
}

// Under the race check work runs before each call returns, which would hide a launch that did not wait.
func TestAGraphsLaunchIsDoneWithPageableMemory(t *testing.T) {
	t.Parallel()
	program := cudaProgram(t, nvcc(t), hostRaces, "-lcuda", "-w")
	for _, name := range []string{"graph_of_pageable_memory", "graph_uploads_behind_a_poll"} {
		run(t, program, name).expect(t, 0)
	}
}

func TestAccessesThatCannotBeWatchedMakeTheRunIncomplete(t *testing.T) {
	t.Parallel()
	program := cudaProgram(t, nvcc(t), hostRaces, "-lcuda", "-w")
	for name, why := range map[string]string{
		"stack_beside_a_thread":            "the frames of a stack",
		"stack_beside_a_callback":          "the frames of a stack",
		"stack_beside_a_handler":           "the frames of a stack",
		"stack_beside_a_signal_mask":       "the frames of a stack",
		"result_beside_a_lock":             "shares a page with a lock",
		"result_beside_asynchronous_input": "has begun asynchronous input",
	} {
		run(t, "--check", "race", program, name).expect(t, 2, "could not watch the host's use of", "host_races.cu:", why)
		run(t, "--check", "race", program, name, "blocking").expect(t, 0)
		run(t, program, name).expect(t, 0)
	}
}

// Only pages that the work has used whole are protected in these processes.
func TestTheHostsAccessesUnderOtherTools(t *testing.T) {
	t.Parallel()
	for variable, command := range map[string][]string{"VALGRIND": {"valgrind", "-q"}, "STRACE": {"strace", "-o", os.DevNull}} {
		t.Run(command[0], func(t *testing.T) {
			t.Parallel()
			tool, program := testenv.Tool(t, variable, command[0]), cudaProgram(t, nvcc(t), hostRaces, "-lcuda", "-w")
			under := func(args ...string) outcome {
				return run(t, slices.Concat([]string{"--check", "race", tool}, command[1:], []string{program}, args)...)
			}
			under("early_read").expect(t, 0)
			under("early_read", "wrong").expect(t, 1, "REQUIRE(h[5] == 7)")
			under("pitched").expect(t, 2, "used only a part of a page")
		})
	}
}

func TestTheHostsAccessesInGo(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "CC", "cc")
	program := testenv.Produce(t, "go", "build", "-C", "testdata/gohost", "-o", filepath.Join(scratch, "gohost"))
	run(t, "--check", "race", program, "right").expect(t, 0)
	_ = run(t, "--check", "race", program, "early_read").expect(t, 1, "the host's read of").only(t, finding.Race)
	_ = run(t, "--check", "race", program, "refill").expect(t, 1, "found by its value").only(t, finding.Race)
	run(t, "--check", "race", program, "partial").expect(t, 0)
	run(t, "--check", "race", program, "partial_early_read").expect(t, 2, "is written in Go")
	run(t, "--check", "race", program, "partial_last_read").expect(t, 2, "is written in Go")
}

func TestSingleStepping(t *testing.T) {
	t.Parallel()
	sources := []string{"-w", "-rdynamic", "testdata/step.c"}
	for _, name := range strings.Fields("watch step signals syscalls dispatch stackpages wrappers strings locks interpose") {
		sources = append(sources, "shim/c/"+name+".c")
	}
	check := func(t *testing.T, command ...string) {
		t.Helper()
		said, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		if want := "10 after 5 reads and 10 writes\n123456789abcdef\ncopied through both pages\n10\n"; err != nil || string(said) != want {
			t.Errorf("%v: the program printed %q, want %q", err, said, want)
		}
	}
	t.Run("native", func(t *testing.T) { check(t, testenv.Compile(t, testenv.Tool(t, "CC", "cc"), sources...)) })
	t.Run("arm64", func(t *testing.T) {
		cc, qemu := testenv.Tool(t, "ARM64_CC", "aarch64-linux-gnu-gcc"), testenv.Tool(t, "ARM64_QEMU", "qemu-aarch64")
		program := testenv.Compile(t, cc, sources...)
		for _, cpu := range []string{"cortex-a57", "neoverse-n1"} { // with exclusive accesses, and with atomic instructions
			check(t, qemu, "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu", program)
		}
	})
}
