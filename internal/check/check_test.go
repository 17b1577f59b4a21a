package check_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
)

func TestParse(t *testing.T) {
	for list, want := range map[string][]string{"leak, init": {"memory", "sync", "init", "leak"}, "memory,race": {"memory", "race"}} {
		if set, err := check.Parse(list); err != nil || !slices.Equal(set.Names(), want) {
			t.Errorf("%s gives %v, %v", list, set.Names(), err)
		}
	}
	if _, err := check.Parse("all,races"); err == nil {
		t.Error("an unknown check was accepted")
	}
}

// Clocks must say exactly which operations of a random graph can be reached from which.
func TestClocksMatchReachability(t *testing.T) {
	const n = 300
	random := rand.New(rand.NewPCG(1, 2))
	var (
		chains  check.Chains
		stamps  [n]check.Stamp
		clocks  [n]check.Clock
		follows [n][n]bool
	)
	for i := range n {
		var after check.Clock
		for range random.IntN(min(i+1, 4)) {
			earlier := i - 1 - random.IntN(min(i, 20))
			after = after.Join(clocks[earlier])
			for j, reached := range follows[earlier] {
				follows[i][j] = follows[i][j] || reached
			}
		}
		stamps[i], clocks[i] = chains.Next(after)
		follows[i][i] = true
	}
	for i := range n {
		for j := range n {
			if got := clocks[i].Covers(stamps[j]); got != follows[i][j] {
				t.Fatalf("operation %d follows %d: %v, want %v", i, j, got, follows[i][j])
			}
		}
	}
}
