package isa

import (
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"slices"
)

// specs gives every choice of the rule's modifiers, each with a sample of what its operands can add.
func (r *rule) specs() iter.Seq[*spec] {
	r.parse()
	choices := [][]string{nil}
	for _, sl := range r.slots {
		var longer [][]string
		for _, mods := range choices {
			if sl.optional {
				longer = append(longer, mods)
			}
			for _, mod := range sl.choices {
				longer = append(longer, append(slices.Clip(mods), mod))
			}
		}
		choices = longer
	}
	return func(yield func(*spec) bool) {
		for _, mods := range choices {
			// The seed depends on nothing but the name, so that a change elsewhere leaves the sample alone.
			seed := uint64(crc32.ChecksumIEEE([]byte(r.newSpec(mods).name())))
			random := rand.NewPCG(seed, seed)
			for n := range r.samples() {
				if !yield(r.sample(mods, n, random)) {
					return
				}
			}
		}
	}
}

// samples is how many choices of operands to list for each choice of modifiers.
func (r *rule) samples() int {
	for _, o := range r.operands {
		switch {
		case o.negatable:
			return 12
		case o.selector.choices != nil:
			return 4
		case o.limit == 256 && r.results == 1:
			return 256
		case o.limit > 0:
			return 48
		}
	}
	return 1
}

// sample makes the nth choice of operands. The first is as plain as the rule allows.
func (r *rule) sample(mods []string, n int, random *rand.PCG) *spec {
	s := r.newSpec(mods)
	for i, o := range r.operands {
		a, selectors := &s.args[i], o.selector.choices
		if len(selectors) > 0 && (!o.selector.optional || n > 0 && random.Uint64()%4 > 0) {
			a.selector = selectors[random.Uint64()%uint64(len(selectors))]
		}
		a.negated = o.negatable && n > 0 && random.Uint64()%3 == 0
		if o.limit == uint64(r.samples()) {
			a.constant = uint64(n)
		} else if o.limit > 0 {
			a.constant = random.Uint64() % o.limit
		}
	}
	return s
}
