package isa

import (
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/ir"
)

// A spec is a rule with its choices made. It is what a meaning is given.
type spec struct {
	*rule
	mods []string // in the rule's order
	args []arg    // one for each operand
}

// An arg is what an operand adds to a form.
type arg struct {
	selector string
	negated  bool
	constant uint64
}

func (s *spec) has(mod string) bool { return slices.Contains(s.mods, mod) }

// pick returns the entry for whichever of its keys s has as a modifier, or else the zero value.
func pick[T any](s *spec, options map[string]T) T {
	for _, mod := range s.mods {
		if option, ok := options[mod]; ok {
			return option
		}
	}
	var none T
	return none
}

// types returns the types among the modifiers, in order.
func (s *spec) types() []ir.Type {
	var types []ir.Type
	for _, mod := range s.mods {
		if t := ir.TypeNamed(mod); t != ir.NoType {
			types = append(types, t)
		}
	}
	return types
}

// to and from are the first and the last type named. Most instructions name only one.
func (s *spec) to() ir.Type { return s.types()[0] }

func (s *spec) from() ir.Type {
	types := s.types()
	return types[len(types)-1]
}

// matches gives a spec for each rule of opcode that takes the modifiers.
func matches(opcode string, mods []string) iter.Seq[*spec] {
	return func(yield func(*spec) bool) {
		for _, r := range table[opcode] {
			if ordered, ok := r.order(mods); ok && !yield(r.newSpec(ordered)) {
				return
			}
		}
	}
}

func (r *rule) newSpec(mods []string) *spec { return &spec{r, mods, make([]arg, len(r.operands))} }

// order puts mods into the rule's slots. As for ptxas, only the order of types matters.
func (r *rule) order(mods []string) ([]string, bool) {
	r.parse()
	if len(mods) > len(r.slots) {
		return nil, false
	}
	isType := func(mod string) bool { return ir.TypeNamed(mod) != ir.NoType }
	ordered := slices.Clone(mods)
	placed := 0
	for _, sl := range r.slots {
		rest := ordered[placed:]
		i := slices.IndexFunc(rest, func(mod string) bool { return slices.Contains(sl.choices, mod) })
		if i < 0 || i > 0 && isType(rest[i]) && slices.ContainsFunc(rest[:i], isType) {
			if !sl.optional {
				return nil, false
			}
			continue
		}
		mod := rest[i]
		copy(rest[1:], rest[:i])
		rest[0] = mod
		placed++
	}
	return ordered, placed == len(mods)
}

// bind fits an instruction's operands to the rule's. The form is nil if the meaning refuses the spec.
func (s *spec) bind(in *ir.Inst) (Binding, error) {
	given := in.Args
	if len(given) > 0 && given[0].Kind == ir.PairOp && s.results == 2 {
		given = slices.Concat(given[0].Elems, given[1:])
	}
	if len(given) != len(s.operands) || len(in.Args) != len(s.operands)-s.results+1 {
		return Binding{}, ir.Errorf(in.Pos, "%s takes the operands %s", in.Name(), s.operandText())
	}
	kept := make([]ir.Operand, 0, len(given))
	for i, o := range given {
		if problem := s.misfit(i, &o); problem != "" {
			return Binding{}, ir.Errorf(in.Pos, "operand %d of %s %s", max(i-s.results+2, 1), in.Name(), problem)
		}
		if s.operands[i].letter == "" {
			s.args[i].constant = o.Bits
			continue
		}
		s.args[i].selector, o.Selector = o.Selector, ""
		if s.operands[i].negatable {
			s.args[i].negated, o.Negated = o.Negated, false
		}
		kept = append(kept, o)
	}
	return Binding{Form: s.form(), Dst: kept[:s.results:s.results], Src: kept[s.results:]}, nil
}

// misfit says what keeps o from being operand i, if anything does.
func (s *spec) misfit(i int, o *ir.Operand) string {
	want, t := &s.operands[i], s.operandType(i)
	switch {
	case want.letter == "":
		if o.Kind != ir.IntOp || o.Bits >= want.limit {
			return fmt.Sprintf("must be a constant from 0 to %d", want.limit-1)
		}
	case o.Selector == "" && !want.selector.optional:
		return "needs a selector"
	case o.Selector != "" && !slices.Contains(want.selector.choices, o.Selector):
		return "cannot take the selector ." + o.Selector
	case o.Negated && !want.negatable && (t != ir.Pred || i < s.results):
		return "cannot be negated"
	case i < s.results:
		if o.Kind != ir.RegOp && o.Kind != ir.Sink {
			return "must be a register"
		}
	case o.Kind != ir.RegOp && o.Kind != ir.SpecialOp && o.Kind != ir.VarOp && o.Kind != ir.FuncOp:
		if _, ok := o.Constant(t); !ok {
			return "must be a register or a constant of type ." + t.String()
		}
	}
	return ""
}

func (s *spec) operandType(i int) ir.Type {
	switch typ := s.operands[i].typ; {
	case typ == "wide":
		return s.from() + 1 // types of one kind are declared in order of size
	case typ == "first", typ == "" && i < s.results:
		return s.to()
	case typ == "":
		return s.from()
	default:
		return ir.TypeNamed(typ)
	}
}

func (s *spec) operandText() string {
	var text strings.Builder
	for i, a := range s.args {
		switch {
		case i >= s.results:
			text.WriteString(", ")
		case i > 0:
			text.WriteString("|")
		}
		if a.negated {
			text.WriteString("-")
		}
		text.WriteString(s.operands[i].letter)
		if s.operands[i].letter == "" {
			fmt.Fprintf(&text, "%#x", a.constant)
		}
		if a.selector != "" {
			text.WriteString("." + a.selector)
		}
	}
	return text.String()
}

func (s *spec) name() string { return s.opcode() + "." + strings.Join(s.mods, ".") }

// form builds the form, or returns nil if the meaning refuses the spec.
func (s *spec) form() *Form {
	f := &Form{
		Name: s.name(), Operands: s.operandText(), Approximate: s.has("approx") || s.has("full"),
		CarryIn: s.carryIn(), CarryOut: s.has("cc"),
	}
	if s.eval != nil {
		f.Eval = s.eval(s)
	} else {
		f.EvalN = s.evalN(s)
	}
	if f.Eval == nil && f.EvalN == nil {
		return nil
	}
	if s.results > 1 || strings.ContainsAny(f.Operands, ".-0") {
		f.Name += " " + f.Operands
	}
	for i, o := range s.operands {
		if i < s.results {
			f.Dst = append(f.Dst, s.operandType(i))
		} else if o.letter != "" {
			f.Src = append(f.Src, s.operandType(i))
		}
	}
	if f.CarryOut {
		f.Dst = append(f.Dst, ir.Pred)
	}
	if f.CarryIn {
		f.Src = append(f.Src, ir.Pred)
	}
	return f
}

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
