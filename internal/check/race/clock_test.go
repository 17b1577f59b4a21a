package race

import (
	"math/rand/v2"
	"testing"
)

func TestClocksAgreeWithArrays(t *testing.T) {
	const keys = 4 << blockBits
	type pair struct {
		*clock
		array [keys]moment
	}
	random, pool := rand.New(rand.NewPCG(1, 2)), make([]pair, 8)
	for round := range 1000 {
		p, other := &pool[random.IntN(len(pool))], pool[random.IntN(len(pool))]
		if random.IntN(3) > 0 {
			k, width, until := key(random.IntN(keys)), []uint8{0, 0, 0, warpBits, warpBits, blockBits}[random.IntN(6)], moment(round+random.IntN(300))
			other = pair{clock: span(k, width, until)}
			for i := range 1 << width {
				other.array[int(k>>width<<width)+i] = until
			}
		}
		p.clock = p.join(other.clock)
		var blocks [keys >> blockBits]moment
		for k := range key(keys) {
			p.array[k] = max(p.array[k], other.array[k])
			blocks[k>>blockBits] = max(blocks[k>>blockBits], p.array[k])
			if got := p.until(k, 0); got != p.array[k] {
				t.Fatalf("round %d: thread %d is known until %d, want %d", round, k, got, p.array[k])
			}
		}
		for i, want := range blocks {
			if got := p.until(key(i)<<blockBits, blockBits); got != want {
				t.Fatalf("round %d: block %d is known until %d, want %d", round, i, got, want)
			}
		}
	}
}
