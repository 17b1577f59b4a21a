// Package lanes describes the threads of one block: sets of them, and how a value varies across them.
package lanes

import (
	"iter"
	"math/bits"
)

// The size of a warp, and the most that a block can hold.
const (
	Warp     = 32
	MaxWarps = 32
	Max      = Warp * MaxWarps
)

// Words has one bit for each thread and one word for each warp.
type Words [MaxWarps]uint32

// Has reports whether thread t's bit is set.
func (w *Words) Has(t int) bool { return w[t/Warp]>>(t%Warp)&1 != 0 }

// A Set is some of a block's threads, by linear index. The zero Set is empty.
// The vector kernels know its layout.
type Set struct {
	Words
	Lo, Hi int // the warps outside [Lo, Hi) are empty, and the first and last inside are not
	Count  int
}

// First returns the first n threads.
func First(n int) Set {
	var s Set
	for w := range n / Warp {
		s.Words[w] = ^uint32(0)
	}
	if n%Warp != 0 {
		s.Words[n/Warp] = 1<<(n%Warp) - 1
	}
	s.Hi, s.Count = (n+Warp-1)/Warp, n
	return s
}

// InWarp returns the given lanes of warp w.
func InWarp(w int, word uint32) Set {
	var s Set
	s.AddWord(w, word)
	return s
}

// One returns the set of thread t alone.
func One(t int) Set { return InWarp(t/Warp, 1<<(t%Warp)) }

// Lowest returns the lowest thread of a set that is not empty.
func (s *Set) Lowest() int { return s.Lo*Warp + bits.TrailingZeros32(s.Words[s.Lo]) }

// All yields the threads in order.
func (s *Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for w, hi := s.Lo, s.Hi; w < hi; w++ {
			for word := s.Words[w]; word != 0; word &= word - 1 {
				if !yield(w*Warp + bits.TrailingZeros32(word)) {
					return
				}
			}
		}
	}
}

// Bits yields the positions of the ones in word, lowest first.
func Bits(word uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; word != 0; word &= word - 1 {
			if !yield(bits.TrailingZeros32(word)) {
				return
			}
		}
	}
}

// AddWord adds some lanes of warp w.
func (s *Set) AddWord(w int, word uint32) {
	if word == 0 {
		return
	}
	if s.Count == 0 {
		s.Lo, s.Hi = w, w+1
	}
	s.Count += bits.OnesCount32(word &^ s.Words[w])
	s.Words[w] |= word
	s.Lo, s.Hi = min(s.Lo, w), max(s.Hi, w+1)
}

// Add adds thread t.
func (s *Set) Add(t int) { s.AddWord(t/Warp, 1<<(t%Warp)) }

// Union adds the threads of other.
func (s *Set) Union(other *Set) {
	if other.Count == 0 {
		return
	}
	if s.Count == 0 {
		s.Lo, s.Hi = other.Lo, other.Hi
	}
	for w := other.Lo; w < other.Hi; w++ {
		s.Count += bits.OnesCount32(other.Words[w] &^ s.Words[w])
		s.Words[w] |= other.Words[w]
	}
	s.Lo, s.Hi = min(s.Lo, other.Lo), max(s.Hi, other.Hi)
}

// Remove takes out the threads of other.
func (s *Set) Remove(other *Set) { s.Keep(&other.Words, ^uint32(0)) }

// Keep takes out the threads whose bit in words is clear, or set if flip is all ones.
func (s *Set) Keep(words *Words, flip uint32) {
	count := 0
	for w := s.Lo; w < s.Hi; w++ {
		word := s.Words[w%MaxWarps] & (words[w%MaxWarps] ^ flip)
		s.Words[w%MaxWarps] = word
		count += bits.OnesCount32(word)
	}
	if s.Count = count; count == 0 {
		s.Lo, s.Hi = 0, 0
		return
	}
	for s.Words[s.Lo] == 0 {
		s.Lo++
	}
	for s.Words[s.Hi-1] == 0 {
		s.Hi--
	}
}

// Test reports whether Keep would keep any of the threads, and whether it would keep them all.
func (s *Set) Test(words *Words, flip uint32) (some, all bool) {
	var in, out uint32
	for w := s.Lo; w < s.Hi; w++ {
		word := words[w%MaxWarps] ^ flip
		in |= s.Words[w%MaxWarps] & word
		out |= s.Words[w%MaxWarps] &^ word
	}
	return in != 0, out == 0
}

// Within reports whether every thread of s is in other.
func (s *Set) Within(other *Set) bool {
	_, all := s.Test(&other.Words, 0)
	return all
}

// Dense reports whether the set is every lane of the warps from Lo to Hi.
func (s *Set) Dense() bool { return s.Count == (s.Hi-s.Lo)*Warp }
