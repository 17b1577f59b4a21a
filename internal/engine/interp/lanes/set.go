// Package lanes describes the threads of one block: sets of them, and how a value varies across them.
package lanes

import (
	"iter"
	"math/bits"
	"unsafe"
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

// Pairs returns the words two to an element, which halves the length of loops over them.
// Every platform that ptxemu builds for is little-endian, and allows loads that are not aligned.
func (w *Words) Pairs() *[MaxWarps / 2]uint64 { return (*[MaxWarps / 2]uint64)(unsafe.Pointer(w)) }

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

// Highest returns the highest thread of a set that is not empty.
func (s *Set) Highest() int { return s.Hi*Warp - 1 - bits.LeadingZeros32(s.Words[s.Hi-1]) }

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
	s.Lo = min(s.Lo, w)
	s.Hi = max(s.Hi, w+1)
}

// Add adds thread t.
func (s *Set) Add(t int) { s.AddWord(t/Warp, 1<<(t%Warp)) }

// Union adds the threads of other.
func (s *Set) Union(other *Set) {
	if s.Count == 0 {
		*s = *other
		return
	}
	if other.Count == 0 {
		return
	}
	ours, theirs, count := s.Pairs(), other.Pairs(), s.Count
	for i, end := other.PairRange(); i < end; i++ {
		count += bits.OnesCount64(theirs[i%pairs] &^ ours[i%pairs])
		ours[i%pairs] |= theirs[i%pairs]
	}
	s.Lo = min(s.Lo, other.Lo)
	s.Hi = max(s.Hi, other.Hi)
	s.Count = count
}

const pairs = MaxWarps / 2

// PairRange returns the range of Pairs outside which the set is empty.
func (s *Set) PairRange() (first, end uint) { return uint(s.Lo) / 2, uint(s.Hi+1) / 2 }

// Remove takes out the threads of other.
func (s *Set) Remove(other *Set) { s.Keep(&other.Words, ^uint32(0)) }

// Drop is Remove for a subset.
func (s *Set) Drop(subset *Set) {
	if subset.Count == s.Count {
		*s = Set{}
	} else {
		s.Remove(subset)
	}
}

// Keep takes out the threads whose bit in words is clear, or set if flip is all ones.
func (s *Set) Keep(words *Words, flip uint32) {
	ours, theirs, count := s.Pairs(), words.Pairs(), 0
	for i, end := s.PairRange(); i < end; i++ {
		ours[i%pairs] &= theirs[i%pairs] ^ uint64(int32(flip))
		count += bits.OnesCount64(ours[i%pairs])
	}
	s.Count = count
	s.trim()
}

// Split moves the threads that Keep would keep into the empty set to.
func (s *Set) Split(to *Set, words *Words, flip uint32) {
	ours, theirs, moved, count := s.Pairs(), words.Pairs(), to.Pairs(), 0
	for i, end := s.PairRange(); i < end; i++ {
		pair := ours[i%pairs] & (theirs[i%pairs] ^ uint64(int32(flip)))
		ours[i%pairs], moved[i%pairs] = ours[i%pairs]&^pair, pair
		count += bits.OnesCount64(pair)
	}
	to.Lo, to.Hi, to.Count, s.Count = s.Lo, s.Hi, count, s.Count-count
	to.trim()
	s.trim()
}

func (s *Set) trim() {
	if s.Count == 0 {
		s.Lo, s.Hi = 0, 0
		return
	}
	lo, last := uint(s.Lo), uint(s.Hi-1)
	for s.Words[lo%MaxWarps] == 0 {
		lo++
	}
	for s.Words[last%MaxWarps] == 0 {
		last--
	}
	s.Lo, s.Hi = int(lo), int(last+1)
}

// Test reports whether Keep would keep any of the threads, and whether it would keep them all.
func (s *Set) Test(words *Words, flip uint32) (some, all bool) {
	var in, out uint64
	ours, theirs := s.Pairs(), words.Pairs()
	for i, end := s.PairRange(); i < end; i++ {
		pair := theirs[i%pairs] ^ uint64(int32(flip))
		in |= ours[i%pairs] & pair
		out |= ours[i%pairs] &^ pair
	}
	return in != 0, out == 0
}

// Within reports whether every thread of s is in other.
func (s *Set) Within(other *Set) bool {
	_, all := s.Test(&other.Words, 0)
	return all
}

// Rows returns how many rows of lanes have a thread of the set.
func (s *Set) Rows() (n int) {
	const low, high = 0x7F7F7F7F7F7F7F7F, 0x8080808080808080
	all := s.Pairs()
	for i, end := s.PairRange(); i < end; i++ {
		pair := all[i%pairs]
		n += bits.OnesCount64((pair&low + low | pair) & high)
	}
	return n
}

// Dense reports whether the set is every lane of the warps from Lo to Hi.
func (s *Set) Dense() bool { return s.Count == (s.Hi-s.Lo)*Warp }

// WholeWarps reports whether the set has every lane of each warp that it has any of.
func (s *Set) WholeWarps() bool {
	if s.Count%Warp != 0 {
		return false
	}
	for _, word := range s.Words[s.Lo:s.Hi] {
		if word+1 > 1 {
			return false
		}
	}
	return true
}

// Warps yields those that have a thread of the set.
func (s *Set) Warps() iter.Seq[int] {
	return func(yield func(int) bool) {
		for w := s.Lo; w < s.Hi; w++ {
			if s.Words[w] != 0 && !yield(w) {
				return
			}
		}
	}
}
