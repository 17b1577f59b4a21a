package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/randkernel"
)

var notInTheSuite = []string{
	"tex", "tld4", "txq", "suld.b", "sust.b", "sust.p", "sured", "suq", // recorded through a whole program, in internal/exec
	"trap", "brkpt", // they end the launch, and leave nothing to record
	"setmaxnreg", "istypep", // not recorded
}

// The forms of package isa have a case each by construction. This holds the other instructions to having one.
func TestEveryDefinedInstructionIsRecorded(t *testing.T) {
	var texts []string
	for _, family := range Families {
		for _, c := range family.Cases() {
			texts = append(texts, c.PTX)
		}
	}
	for seed := range uint64(50) {
		texts = append(texts, randkernel.Generate(seed, randkernel.Options{}).PTX)
	}
	used := map[string]bool{}
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || r == ';' || r == '{' }) {
			opcode, modifiers, _ := strings.Cut(word, ".")
			first, _, _ := strings.Cut(modifiers, ".")
			used[opcode], used[opcode+"."+first] = true, true
		}
	}
	for _, d := range engine.Definitions() {
		if excused := slices.Contains(notInTheSuite, d.Name); used[d.Name] == excused {
			t.Errorf("%s: in a recorded kernel: %v; listed as in none: %v", d.Name, used[d.Name], excused)
		}
	}
}
