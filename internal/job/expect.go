package job

import (
	"fmt"
	"math"

	"github.com/ptxemu/ptxemu/internal/array"
)

// An Expect is what a buffer must hold after the last launch.
type Expect struct {
	Buffer string
	Want   array.Array // of the buffer's type and size
	Tolerance
}

// A Tolerance lets an element differ from the one wanted by Absolute + Relative*|want|.
// The zero Tolerance asks for the same bits, except that any NaN matches any other.
type Tolerance struct{ Absolute, Relative float64 }

// Accepts reports whether got may stand for want, both being elements of type t.
func (tol Tolerance) Accepts(t array.Type, got, want uint64) bool {
	g, w := t.Value(got), t.Value(want)
	if got == want || math.IsNaN(g) && math.IsNaN(w) {
		return true
	}
	return tol != Tolerance{} && !math.IsInf(w, 0) && math.Abs(g-w) <= tol.Absolute+tol.Relative*math.Abs(w)
}

// Check returns an error that shows the first differences, if data is not what was expected.
func (e Expect) Check(data []byte) error {
	const shown = 3
	t, got := e.Want.Type, array.Array{Type: e.Want.Type, Data: data}
	differing, examples := 0, ""
	for i := range e.Want.Len() {
		if g, w := got.At(i), e.Want.At(i); !e.Accepts(t, g, w) {
			if differing++; differing <= shown {
				examples += fmt.Sprintf("\n  %s%s is %s, expected %s", e.Buffer, e.Want.Index(i), t.Format(g), t.Format(w))
			}
		}
	}
	if differing == 0 {
		return nil
	}
	return fmt.Errorf("%s is not as expected in %d of %d elements%s", e.Buffer, differing, e.Want.Len(), examples)
}
