package isa

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A rule is one of the manual's syntax lines, and its meaning.
//
// In the line, ".a|b" is a choice, "{...}" is optional and a capitalised name is one of the sets below.
// The result has the first type named and sources have the last, unless an operand says otherwise:
// "b:u32", or "d:wide" for twice the width. An operand "#n" must be a constant below n, and is built into
// the form; "%n" is any constant, taken modulo n. "{-}a" may be negated, and "a{.SEL}" may have a selector.
type rule struct {
	syntax string
	eval   func(*spec) eval
	evalN  func(*spec) evalN

	once     sync.Once
	slots    []slot
	operands []operand
	results  int // how many of the operands are results
}

// A meaning gives one of these for a choice of modifiers, or nil if ptxas would refuse that choice.
type (
	eval  = func(a, b, c uint64) uint64
	evalN = func(dst, src []uint64)
)

// table holds the rules of each opcode. They are tried in order, and parsed when first tried.
var table = map[string][]*rule{}

func define(syntax string, meaning func(*spec) eval) { (&rule{syntax: syntax, eval: meaning}).add() }

// defineN is for forms with several results or more than three sources.
func defineN(syntax string, meaning func(*spec) evalN) { (&rule{syntax: syntax, evalN: meaning}).add() }

// always is the meaning of a line whose modifiers make no difference.
func always(f eval) func(*spec) eval { return func(*spec) eval { return f } }

func (r *rule) add() { table[r.opcode()] = append(table[r.opcode()], r) }

func (r *rule) opcode() string { return r.syntax[:strings.IndexAny(r.syntax, ".{")] }

var sets = map[string]string{
	"BITS":   "b16|b32|b64",
	"UINT":   "u16|u32|u64",
	"SINT":   "s16|s32|s64",
	"INT":    "u16|u32|u64|s16|s32|s64",
	"I32":    "u32|s32",
	"LONG":   "u32|s32|u64|s64",
	"ANYINT": "u8|u16|u32|u64|s8|s16|s32|s64",
	"ANY":    "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64",
	"HALF":   "f16|f16x2",
	"BRAIN":  "bf16|bf16x2",
	"FP8":    "e4m3x2|e5m2x2",
	"RND":    "rn|rz|rm|rp",
	"IRND":   "rni|rzi|rmi|rpi",
	"CMP":    "eq|ne|lt|le|gt|ge",
	"UCMP":   "eq|ne|lt|le|gt|ge|lo|ls|hi|hs",
	"FCMP":   "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan",
	"BOOL":   "and|or|xor",
	"SEL":    "b0|b1|b2|b3|h0|h1",
	"SEL2":   "h[0-3][0-3]",
	"SEL4":   "b[0-7][0-7][0-7][0-7]",
	"MASK2":  "h0|h1|h10",
	"MASK4":  "b0|b1|b10|b2|b20|b21|b210|b3|b30|b31|b310|b32|b320|b321|b3210",
}

// A slot is a place for one modifier or selector.
type slot struct {
	choices  []string
	optional bool
}

// An operand is one operand of a syntax line.
type operand struct {
	letter    string // empty for a constant
	limit     uint64 // of a constant
	wraps     bool
	typ       string
	negatable bool
	selector  slot
}

var (
	slotSyntax    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\{?)\.([\w|]+)`) })
	operandSyntax = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\{-\})?(?:([a-z])|[#%](\d+))(?::(\w+))?(\{?\.\w+)?`)
	})
)

func (r *rule) parse() {
	r.once.Do(func() {
		name, operands, _ := strings.Cut(r.syntax, " ")
		r.slots = parseSlots(name)
		results, _, _ := strings.Cut(operands, ",")
		r.results = 1 + strings.Count(results, "|")
		for _, m := range operandSyntax().FindAllStringSubmatch(operands, -1) {
			o := operand{negatable: m[1] != "", letter: m[2], typ: m[4], wraps: m[0][0] == '%', selector: slot{optional: true}}
			o.limit, _ = strconv.ParseUint(m[3], 10, 64) // zero for a register
			if m[5] != "" {
				o.selector = parseSlots(m[5])[0]
			}
			r.operands = append(r.operands, o)
		}
	})
}

func parseSlots(text string) []slot {
	var slots []slot
	for _, m := range slotSyntax().FindAllStringSubmatch(text, -1) {
		s := slot{optional: m[1] != ""}
		for name := range strings.SplitSeq(m[2], "|") {
			if set, ok := sets[name]; ok {
				name = set
			}
			for choice := range strings.SplitSeq(name, "|") {
				s.choices = append(s.choices, expandDigits(choice)...)
			}
		}
		slots = append(slots, s)
	}
	return slots
}

// expandDigits spells out every "[0-n]" in a pattern.
func expandDigits(pattern string) []string {
	before, after, found := strings.Cut(pattern, "[0-")
	if !found {
		return []string{pattern}
	}
	var all []string
	for digit := byte('0'); digit <= after[0]; digit++ {
		all = append(all, expandDigits(before+string(digit)+after[2:])...)
	}
	return all
}
