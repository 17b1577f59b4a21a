package exec_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/ptxemu/ptxemu/internal/report/finding"
)

func TestTexturesAndSurfacesAreTheGPUs(t *testing.T) {
	t.Parallel()
	recorded, err := txtar.ParseFile("testdata/texture.txtar")
	if err != nil {
		t.Fatal(err)
	}
	program := cudaProgram(t, nvcc(t), "testdata/texture.cu", "-w", "-lcuda")
	for _, group := range recorded.Files {
		dump := filepath.Join(t.TempDir(), "dump")
		o := run(t, program, group.Name, dump)
		if legal := !strings.Contains("mismatches formats mistakes", group.Name); legal != (o.status == 0) {
			t.Errorf("%s: exit status %d\n%s", group.Name, o.status, o.stderr)
		}
		want, got := strings.Split(string(group.Data), "\n"), strings.Split(o.stdout, "\n")
		for i, line := range want[:min(len(want), len(got))] {
			if label, values, approximate := strings.Cut(line, " about "); approximate {
				expectNear(t, dump, label, strings.Fields(values))
				got[i] = line
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-GPU +ptxemu):\n%s", group.Name, diff)
		}
	}
}

// expectNear compares the second channel of every eighth result in a dump with the GPU's, to two steps of a weight.
func expectNear(t *testing.T, dump, label string, values []string) {
	t.Helper()
	const labelSize, results, resultSize = 64, 1024, 16
	data, err := os.ReadFile(dump)
	_, data, found := bytes.Cut(data, []byte(label+strings.Repeat(" ", labelSize-len(label))))
	if err != nil || !found {
		t.Fatalf("%s is not in the dump: %v", label, err)
	}
	for i, text := range values {
		got := math.Float32frombits(binary.LittleEndian.Uint32(data[(results+8*i)*resultSize+4:]))
		if want, err := strconv.ParseFloat(text, 32); err != nil || !(math.Abs(256*float64(got)-want) <= 2) {
			t.Errorf("%s: result %d is %v/256, and %s/256 on the GPU", label, 8*i, 256*got, text)
		}
	}
}

func TestMistakesWithTexturesAreFindings(t *testing.T) {
	t.Parallel()
	program := cudaProgram(t, nvcc(t), "testdata/texture_bugs.cu")
	run(t, "--check", "all", program, "clean").expect(t, 0)
	for _, test := range []struct {
		name string
		kind finding.Kind
		said string
	}{
		{"destroyed", finding.UseAfterFree, "a texture object is used after it was destroyed"},
		{"destroyed twice", finding.InvalidFree, "destroyed at texture_bugs.cu:40"},
		{"freed", finding.UseAfterFree, "4-byte read of the CUDA array after it was freed"},
		{"null", finding.NullPointer, "the texture object is null"},
		{"wild", finding.WildPointer, "is no texture object of this context"},
		{"surface as texture", finding.APIMisuse, "a surface object is used as a texture"},
		{"wrong shape", finding.APIMisuse, "a linear memory lookup in a 1-D or 2-D texture"},
		{"short", finding.OutOfBounds, "4-byte read just past the end of"},
		{"trap", finding.OutOfBounds, "4-byte write at byte 32 of row 0, slice 0, is outside its surface"},
		{"misaligned", finding.Misaligned, "counts bytes, not elements"},
		{"race", finding.Race, "the CUDA array"},
		{"unwritten texel", finding.Uninitialized, "the CUDA array"},
		{"unwritten surface", finding.Uninitialized, "the CUDA array"},
		{"leak", finding.Leak, "64 bytes of device memory never freed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_ = run(t, "--check", "all", program, test.name).expect(t, 1, test.said).only(t, test.kind)
		})
	}
}

func TestEachChannelOfATexelIsFollowed(t *testing.T) {
	t.Parallel()
	program := cudaProgram(t, nvcc(t), "testdata/texture_channels.cu")
	for _, kernel := range []string{"look", "gather", "get"} {
		run(t, "--check", "init", program, kernel).expect(t, 0)
		_ = run(t, "--check", "init", program, kernel, "alpha").expect(t, 1, "in "+kernel, "in paint").only(t, finding.Uninitialized)
	}
}
