// Package isa says what each register-to-register PTX instruction computes, once, for one lane.
//
// The same table binds an instruction for the engine, and lists every accepted form for the hardware
// conformance suite and the documentation. Results are those of an sm_90 GPU bit for bit, on any host,
// except for the forms marked approximate.
package isa

import "github.com/ptxemu/ptxemu/internal/ir"

// A Form is an opcode with one choice of modifiers and types.
//
// Values travel as bit patterns. A source holds nothing above its type's width, and neither may a
// result; a predicate is 0 or 1. Evaluation is pure and total: it gives a result for any bits, since the
// engine also applies it to lanes that are switched off.
type Form struct {
	// Name is the spelling in the manual's order, as compilers write it: "fma.rn.ftz.f32", "setp.lt.s32",
	// "cvt.rn.f32.s32". The engine finds its vector paths by it, so a form that computes anything else
	// (another operand count, a video selector, a lop3 table) has a longer name.
	Name string

	// Dst and Src are the types of the results and the sources.
	Dst, Src []ir.Type

	// CarryIn and CarryOut make the carry flag the last source or result, typed as a predicate.
	// It is counted in Src or Dst but has no operand.
	CarryIn, CarryOut bool

	// Eval computes a form with one result and at most three sources; unused arguments are arbitrary.
	Eval func(a, b, c uint64) uint64

	// EvalN computes any other form.
	EvalN func(dst, src []uint64)
}

// A Binding is an instruction matched to its form, with one operand for each result and source other than
// the carry flag. "p|q" and "{a, b}" are flattened. A result may be a Sink. A predicate source may be
// Negated, which the engine applies; negations and selectors of video operands are part of the form.
type Binding struct {
	Form     *Form
	Dst, Src []ir.Operand
}
