package ptxflow

import (
	"testing"

	"github.com/ptxemu/ptxemu/internal/frontend/syntax"
)

func TestARunningMaximumIsNoSignal(t *testing.T) {
	for code, want := range map[string]bool{
		"setp.lt.s32 p, old, x; @p st.volatile.u32 [word], x;":                                   false,
		"add.s32 y, x, 1; setp.lt.s32 p, old, y; add.s32 z, x, 1; @p st.volatile.u32 [word], z;": false,
		"setp.lt.s32 p, old, x; @p st.volatile.u32 [word+4], x;":                                 true,
		"setp.lt.s32 p, old, x; @p st.volatile.u32 [word], 1;":                                   true,
	} {
		module, err := syntax.Parse("maximum.ptx", []byte(`.version 8.0
.target sm_90
.address_size 64
.entry k() {
	.reg .b64 word; .reg .b32 old, x, y, z; .reg .pred p;
	ld.volatile.u32 old, [word];`+code+"}"))
		if err != nil {
			t.Fatal(err)
		}
		k := module.Func("k")
		body, err := k.Body()
		if err != nil {
			t.Fatal(err)
		}
		if got := new(Cache).RoleOf(Place{k, body, &body.Insts[0]}, nil).Signal; got != want {
			t.Errorf("%s: the load is a signal: %t", code, got)
		}
	}
}
