// Package algebra says how each form's arithmetic treats a base plus a pattern.
package algebra

import (
	"strings"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
)

// A Kind is what is known of a form's arithmetic, so that its result's pattern is known whatever its sources' bases are.
type Kind uint8

// The kinds.
const (
	None    Kind = iota
	Move         // d = a
	Select       // d = c ? a : b
	Logic        // of predicates alone
	Add          // linear in a and b
	Sub          // likewise
	Scale        // linear in a, for a fixed b: shl, neg
	Product      // linear in a or in b, for the other fixed
	Mad          // likewise, and in c
	Resize       // a, cut or extended
	And
	Shift // a right shift
	Order // a comparison for less or greater
	Equal
	Float // the result leads to no index, so a pattern would be made only to be expanded again
)

// Of returns the kind of a form, whose result may or may not lead to an address.
func Of(form *isa.Form, indexes bool) Kind {
	parts := strings.Split(form.Name, ".")
	integers := func(t ir.Type) bool { return t.Integer() && t.Size() >= 2 }
	switch name := strings.Join(parts[:len(parts)-1], "."); {
	case name == "mov":
		return Move
	case name == "selp":
		return Select
	case form.Dst[0].Float() && !indexes:
		return Float
	case form.CarryIn || strings.Contains(form.Name, " "):
		return None
	case parts[len(parts)-1] == "pred" && len(form.Src) <= 2 && form.Src[0] == ir.Pred:
		return Logic
	case !integers(ir.TypeNamed(parts[len(parts)-1])):
		return None
	case parts[0] == "setp" && len(parts) == 3 && (parts[1] == "eq" || parts[1] == "ne"):
		return Equal
	case parts[0] == "setp" && len(parts) == 3:
		return Order
	case form.Dst[0].Size() < 4 || !form.Dst[0].Integer():
		return None
	case parts[0] == "cvt" && len(parts) == 3:
		return Resize
	default:
		return map[string]Kind{
			"add": Add, "sub": Sub, "shl": Scale, "neg": Scale, "and": And, "shr": Shift,
			"mul.lo": Product, "mul.wide": Product, "mad.lo": Mad, "mad.wide": Mad,
		}[name]
	}
}

// Bounds says where a type's values wrap round.
type Bounds struct{ Mask, Sign uint64 }

// BoundsOf returns the bounds of an integer type.
func BoundsOf(t ir.Type) Bounds {
	if t.Signed() {
		return Bounds{t.Mask(), t.Mask()/2 + 1}
	}
	return Bounds{t.Mask(), 0}
}

// Ordered reports whether v's lanes run from its base up to its base plus its span without wrapping.
func (s Bounds) Ordered(v lanes.Value) bool { return uint64(v.Pat.Span) <= s.Mask-(v.Base^s.Sign) }

// Extends reports whether a wider copy of v is still its base plus its pattern.
func (s Bounds) Extends(v lanes.Value) bool {
	return s.Ordered(v) && s.Ordered(lanes.Value{Pat: v.Pat})
}

// Last returns the value of v's greatest delta.
func (s Bounds) Last(v lanes.Value) uint64 { return (v.Base + uint64(v.Pat.Span)) & s.Mask }
