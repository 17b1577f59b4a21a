package saxpy

import "testing"

func TestSaxpy(t *testing.T) {
	for _, n := range []int{1, 128, 1000} {
		x, y := make([]float32, n), make([]float32, n)
		for i := range n {
			x[i], y[i] = float32(i), 1
		}
		if err := Saxpy(2, x, y); err != nil {
			t.Fatal(err)
		}
		for i, got := range y {
			if want := float32(2*i + 1); got != want {
				t.Fatalf("of %d elements, y[%d] is %v, want %v", n, i, got, want)
			}
		}
	}
}
