package contract_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/arch"
	_ "github.com/ptxemu/ptxemu/internal/engine/ops/atomics" // for membar
	"github.com/ptxemu/ptxemu/internal/frontend/syntax"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/contract"
)

// fusedSums returns the results of the sums in some statements that become an fma. In them T is the type, a to f hold
// numbers from memory, K a parameter, and P a predicate. "use x" stores x, and "repeat L" ends a counted loop.
func fusedSums(t *testing.T, typ, statements string) string {
	bits := map[string]string{"f64": "b64", "f16": "b16"}[typ]
	if bits == "" {
		bits = "b32"
	}
	text := `.version 8.5
		.target sm_90
		.address_size 64
		.global .u32 ticks;
		.func tick() { st.volatile.global.u32 [ticks], 1; }
		.visible .entry k(.param .u64 A, .param .B KK) { .reg .B a, b, c, d, e, f, p, q, r, s, K; .reg .b64 M;
		.reg .b32 N, J; .reg .pred P, R; ld.param.u64 M, [A]; ld.param.B K, [KK]; ld.u32 N, [M+64]; setp.eq.u32 P, N, 1;`
	for i, name := range "abcdef" {
		text += fmt.Sprintf("ld.B %c, [M+%d];", name, 8*i)
	}
	text += strings.NewReplacer("use ", "st.volatile.B [M], ", "repeat ", "add.s32 N, N, -1; setp.gt.s32 R, N, 0; @R bra ").Replace(statements)
	text = strings.NewReplacer(".T ", "."+typ+" ", ".B ", "."+bits+" ").Replace(text) + "; }"
	m, err := syntax.Parse("test.ptx", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	program, err := lower.Kernel(m, m.Func("k"), lower.Options{Model: arch.SM90, Pass: contract.Pass{}})
	if err != nil {
		t.Fatal(err)
	}
	var fused []string
	for _, in := range program.Entry.Insts {
		if in.Mnemonic() == "fma" && in.Source.Op != "fma" {
			fused = append(fused, regexp.MustCompile(`(\w+),`).FindStringSubmatch(in.Source.Text)[1])
		}
	}
	slices.Sort(fused)
	return strings.Join(fused, " ")
}

// The answers are read from the machine code of ptxas 13.0 for sm_90.
func TestWhichSumsAreFused(t *testing.T) {
	const (
		product  = "mul.T p, a, b;"
		flushed  = "mul.ftz.T p, a, b; neg.ftz.T q, p;"
		sum      = "add.T s, p, c; use s"
		loop     = `L: .pragma "nounroll";`
		twoUses  = product + "sub.T r, c, p; mul.T q, d, e; add.T s, q, p; use r; use s"
		carried  = "ld.volatile.B d, [M]; add.T s, a, d; mul.T a, s, b;"
		constant = "mov.b32 J, 5;"
	)
	for _, c := range []struct{ name, typ, statements, want string }{
		{"one use goes first", "f32", twoUses, "s"},
		{"packed sums go in order", "f16x2", twoUses, "r s"},
		{"a dead use in another block", "f32", product + sum + "; @P ret; mul.T q, p, p; mul.T r, q, d", "s"},
		{"a branch round dead code", "f64", product + "@P bra X; add.T q, d, e; X:" + sum, "s"},
		{"a branch round live code", "f64", product + "@P bra X; add.T d, d, e; X: use d;" + sum, ""},
		{"an empty loop", "f16", product + loop + "repeat L;" + sum, "s"},
		{"a constant branch", "f32", product + constant + "setp.eq.u32 R, J, 1; @R bra X; use d; X:" + sum, "s"},
		{"a constant select", "f32", "mul.T q, a, b; setp.eq.u32 R, 1, 1; selp.B p, q, d, R;" + sum, "s"},
		{"a signed remainder", "f32", product + "rem.s32 J, N, 7; use J;" + sum, ""},
		{"that of a constant", "f32", product + constant + "rem.s32 J, J, 7; use J;" + sum, "s"},
		{"a dead division", "f32", product + sum + "; div.rn.T q, p, e", ""},
		{"no fma is folded", "f32", "fma.rn.T q, 3.0, 5.0, 7.0; mul.T p, a, q; @P ret;" + sum, ""},
		{"an invariant sum", "f32", product + loop + sum + "; repeat L", "s"},
		{"one of halves", "f16", product + loop + sum + "; repeat L", ""},
		{"one beside a call", "f32", product + loop + "div.rn.T d, d, e; use d;" + sum + "; repeat L", ""},
		{"a flushed product", "f32", flushed + "add.ftz.T s, q, c; use s; use q", "s"},
		{"one that is subtracted", "f32", flushed + "sub.ftz.T s, c, q; use s", ""},
		{"a flushed half", "f16", flushed + "add.ftz.T s, q, c; use s", ""},
		{"a rounded negation", "f32", "mul.T q, a, b; mul.rn.T p, q, -1.0;" + sum, ""},
		{"x - 2x", "f32", "mul.T r, a, b; mul.T q, r, 2.0; sub.T p, r, q;" + sum, "s"},
		{"equal products", "f64", product + "mul.T q, b, a; add.T s, p, q; use s", ""},
		{"a splat of a parameter", "f16x2", ".reg .b16 h; ld.param.b16 h, [KK]; mov.B q, {h, h}; mul.T p, q, a; @P ret;" + sum, "s"},
		{"an unrolled loop", "f32", "L:" + carried + "repeat L; use a", "s"},
		{"a product before one that is unrolled in full", "f32", product + "mov.b32 N, 3; L: sub.T s, p, c; mov.B c, s; repeat L; use s", "s"},
		{"one that may not be", "f32", loop + carried + "repeat L; use a", ""},
		{"one that is too large", "f32", "L:" + carried + strings.Repeat("fma.rn.T e, e, e, d;", 48) + "repeat L; use a; use e", ""},
	} {
		if got := fusedSums(t, c.typ, c.statements); got != c.want {
			t.Errorf("%s: fused %q, want %q", c.name, got, c.want)
		}
	}
}

// The answers are read from the machine code of ptxas 13.0 for sm_90. A call ends a basic block there.
func TestRematerialisedSumsAreFused(t *testing.T) {
	const (
		call     = "call tick;"
		twoCalls = call + "use f;" + call
		sum      = "mul.T p, a, a; sub.T s, p, a; use p;"
		far      = call + sum + twoCalls
		step     = "fma.rn.T s, s, a, a;"
		reload   = "@P bra X; ld.volatile.B a, [M]; X: use a;"
		loop     = `L: .pragma "nounroll"; use d; repeat L;`
	)
	for _, c := range []struct{ name, typ, statements, want string }{
		{"a far use", "f32", far + "use s", "s"},
		{"one in the next block", "f32", call + sum + call + "use s", ""},
		{"a near one too", "f64", call + sum + "use s;" + twoCalls + "use s", ""},
		{"two branches away", "f16", call + sum + "@P bra X; use d; X: @!P bra Y; use e; Y: use s", "s"},
		{"only a loop away", "f32", call + sum + loop + "use s", ""},
		{"a factor that stays in its block", "f32", sum + twoCalls + "use s", ""},
		{"one that leaves it", "f32", sum + call + "use a;" + call + "use s", "s"},
		{"one that is a phi", "f32", call + reload + sum + twoCalls + "use s", ""},
		{"one that goes into a phi", "f32", sum + reload + twoCalls + "use s", ""},
		{"a long-lived factor", "f32", strings.Repeat("fma.rn.T f, f, f, f;", 20) + sum + twoCalls + "use s", "s"},
		{"a fence before its phi", "f32", sum + "membar.cta; use f;" + reload + "use s", "s"},
		{"a call before it", "f32", sum + call + "use f;" + reload + "use s", ""},
		{"three squarings", "f32", call + sum + strings.Repeat("mul.rn.T s, s, s;", 3) + twoCalls + "use s", "s"},
		{"four, as each reads twice", "f32", call + sum + strings.Repeat("mul.rn.T s, s, s;", 4) + twoCalls + "use s", ""},
		{"a live product", "f32", far + "use s; use p", ""},
		{"one in a function with a loop", "f32", far + "use s; use p;" + loop + "ret", "s"},
		{"nine instructions", "f32", call + sum + strings.Repeat(step, 7) + twoCalls + "use s", "s"},
		{"ten", "f32", call + sum + strings.Repeat(step, 8) + twoCalls + "use s", ""},
		{"three packed ones", "f16x2", call + sum + step + twoCalls + "use s", "s"},
		{"four", "f16x2", call + sum + step + step + twoCalls + "use s", ""},
		{"a shared copy", "f32", call + sum + "max.T q, p, b;" + twoCalls + "use s; use q", ""},
		{"the original loses a use", "f32", call + "mul.T p, a, a; add.T s, p, c; use s; max.T q, p, b;" + twoCalls + "use q", "s"},
		{"a packed one does not", "f16x2", call + "mul.T p, a, a; add.T s, p, c; use s; max.T q, p, b;" + twoCalls + "use q", ""},
	} {
		if got := fusedSums(t, c.typ, c.statements); got != c.want {
			t.Errorf("%s: fused %q, want %q", c.name, got, c.want)
		}
	}
}
