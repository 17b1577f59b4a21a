package compare_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/compare"
)

const cases = "../testdata/compare/"

func TestResultHoldsTheReport(t *testing.T) {
	result, err := compare.Run(t.Context(), compare.Launch{File: cases + "one_byte.toml"}, compare.Options{Recording: cases + "one_byte.json"})
	if err != nil {
		t.Fatal(err)
	}
	if result.Verdict != compare.Silent || !strings.HasPrefix(result.Card, "NVIDIA") || result.Err() == nil {
		t.Fatalf("got %+v", result)
	}
	for _, want := range []string{"error[out-of-bounds]", "text[length] = 0;", "1 byte overwritten, at offset 32"} {
		if !strings.Contains(result.Err().Error(), want) {
			t.Errorf("no %q in\n%s", want, result.Err())
		}
	}
}

func TestTolerance(t *testing.T) {
	options := compare.Options{Recording: cases + "contraction.json", Absolute: 1e-6}
	result, err := compare.Run(t.Context(), compare.Launch{File: cases + "contraction.toml"}, options)
	if err != nil || result.Err() != nil {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestNoVerdict(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	run := func(name string, options compare.Options) error {
		_, err := compare.Run(t.Context(), compare.Launch{File: cases + name}, options)
		return err
	}
	if err := run("far.toml", compare.Options{Recording: cases + "one_byte.json"}); !errors.Is(err, compare.ErrStale) {
		t.Errorf("another launch's recording: %v", err)
	}
	record := compare.Options{Recording: filepath.Join(t.TempDir(), "new.json"), Record: true}
	if err := run("clean.toml", record); !errors.Is(err, compare.ErrNoGPU) {
		t.Errorf("recording with no device: %v", err)
	}
	if err := run("deadlock.toml", compare.Options{}); err == nil || !strings.Contains(err.Error(), "not sent to the GPU") {
		t.Errorf("a deadlock: %v", err)
	}
}
