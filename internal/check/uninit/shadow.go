package uninit

import (
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/memory"
)

// shadowKey finds this check's shadow of each backing store.
var shadowKey = memory.NewShadowKey()

const (
	pageSize = 32 << 10
	wordSize = 64 // the bytes that one word of a page stands for

	none, all = uint64(0), ^uint64(0)

	// maxByteTaints is how many different taints one shadow can hold.
	maxByteTaints = math.MaxUint16
)

// A shadow says which bytes of a backing store are defined. It takes a bit for each byte of the pages that have been
// written, and two further bytes for each of those that undefined values have been copied to.
// Different cores may use it at once, for different bytes.
type shadow struct {
	size    uint64
	pages   []atomic.Pointer[page]
	blank   atomic.Uint64 // the value of every word in a page that is not allocated: all or none
	missing atomic.Int64  // bytes that are not wholly defined

	mu      sync.Mutex // guards indices, and is held to add a byteTaint
	indices map[byteTaintKey]taintIndex
	taints  atomic.Pointer[[]byteTaint]

	tracker *tracker // of the block, for shared memory

	// These are for global memory.
	owner      *originObject
	storeSizes atomic.Uint64 // the sizes of the stores that kernels have made, or-ed together
	atomicMu   sync.Mutex    // is held while an atomic changes some bits of a byte
	host       *hostWrites   // nil unless the host can write the memory
}

type page struct {
	words  []uint64                     // a bit is set for each byte that is wholly defined
	taints atomic.Pointer[[]taintIndex] // for each of the others
}

// A taintIndex is the index of a byteTaint in its shadow plus one, or zero for a byte that was never written.
type taintIndex uint16

// A byteTaint is what is known of a byte that an undefined value was stored to.
type byteTaint struct {
	origin   *origin
	bits     uint8 // those that are undefined
	computed bool
}

// A byteTaintKey is the same for two taints that would be reported alike.
type byteTaintKey struct {
	origin   originKey
	bits     uint8
	computed bool
}

func (n byteTaint) key() byteTaintKey {
	return byteTaintKey{origin: n.origin.key(), bits: n.bits, computed: n.computed}
}

func newShadow(size, blank uint64) *shadow {
	s := &shadow{size: size, pages: make([]atomic.Pointer[page], (size+pageSize-1)/pageSize), owner: new(originObject)}
	s.blank.Store(blank)
	s.missing.Store(int64(size &^ blank))
	return s
}

// attach returns the backing store's shadow, first giving it one whose bytes are all or none defined if it lacks that.
func attach(backing *memory.Backing, blank uint64) *shadow {
	for {
		if s, ok := backing.Shadow(shadowKey).Load().(*shadow); ok {
			return s
		}
		backing.Shadow(shadowKey).CompareAndSwap(nil, newShadow(backing.Size(), blank))
	}
}

// allDefined reports whether every byte is defined, as it is without a shadow.
func (s *shadow) allDefined() bool { return s == nil || s.missing.Load() == 0 }

// span returns the bits, in the word of the byte at, of the bytes from there up to end.
func span(at, end uint64) uint64 { return all >> (wordSize - min(end-at, wordSize)) << (at % wordSize) }

func nextWord(at uint64) uint64 { return at | (wordSize - 1) + 1 }

func (s *shadow) word(at uint64) uint64 {
	if p := s.pages[at/pageSize].Load(); p != nil {
		return atomic.LoadUint64(&p.words[at%pageSize/wordSize])
	}
	return s.blank.Load()
}

// page returns the page of the byte at, for writing.
func (s *shadow) page(at uint64) *page {
	for slot := &s.pages[at/pageSize]; ; {
		if p := slot.Load(); p != nil {
			return p
		}
		words := (min(s.size-at/pageSize*pageSize, pageSize) + wordSize - 1) / wordSize
		slot.CompareAndSwap(nil, &page{words: slices.Repeat([]uint64{s.blank.Load()}, int(words))})
	}
}

// defined reports whether the n bytes at are all defined.
func (s *shadow) defined(at, n uint64) bool {
	for end := at + n; at < end; at = nextWord(at) {
		if span(at, end)&^s.word(at) != 0 {
			return false
		}
	}
	return true
}

// define marks the n bytes at as defined.
func (s *shadow) define(at, n uint64) { s.countDefined(s.mark(at, n)) }

// mark is define without the update of missing, which all cores contend for. It returns how many bytes became
// defined, and the caller passes the sum to countDefined.
func (s *shadow) mark(at, n uint64) (fresh int) {
	for end := at + n; at < end; at = nextWord(at) {
		if mask := span(at, end); mask&^s.word(at) != 0 {
			word := &s.page(at).words[at%pageSize/wordSize]
			fresh += bits.OnesCount64(mask &^ atomic.OrUint64(word, mask))
		}
	}
	return fresh
}

func (s *shadow) countDefined(bytes int) {
	if bytes != 0 {
		s.missing.Add(int64(-bytes))
	}
}

// defineAll marks every byte as defined, and gives up the pages.
func (s *shadow) defineAll() {
	s.blank.Store(all)
	for i := range s.pages {
		s.pages[i].Store(nil)
	}
	s.forgetTaints()
	s.missing.Store(0)
}

// markUnwritten marks every byte as never written, but for some whole words at the start. The memory must be one
// goroutine's own. The pages are kept for reuse.
func (s *shadow) markUnwritten(spared uint64) {
	if s.blank.Load() != none {
		s.blank.Store(none)
	}
	for i := range s.pages {
		if p := s.pages[i].Load(); p != nil {
			clear(p.words)
			if taints := p.taints.Load(); taints != nil {
				clear(*taints)
			}
		}
	}
	s.forgetTaints()
	for i, words := 0, s.page(0).words; uint64(i) < spared/wordSize; i++ {
		words[i] = all
	}
	s.missing.Store(int64(s.size - spared))
}

func (s *shadow) forgetTaints() {
	if s.taints.Load() == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taints.Store(nil)
	s.indices = nil
}

// tooManyOrigins is why a run is incomplete once a shadow has had no room for a byteTaint.
var tooManyOrigins = fmt.Sprintf("the init check lost track of some undefined values: one allocation was given them from more than %d different loads and objects", maxByteTaints)

// taintBytes is the shadow's markUndefined, and records whether that was past its limit.
func (c *Checker) taintBytes(s *shadow, at, n uint64, why byteTaint) {
	if !s.markUndefined(at, n, why) {
		c.overflowed.Store(true)
	}
}

// markUndefined marks the n bytes at as undefined for the reason in why. Without an origin, they were never written.
// If there is no room for the byteTaint, it marks them as defined and returns false.
func (s *shadow) markUndefined(at, n uint64, why byteTaint) bool {
	index, ok := s.index(why)
	if !ok {
		s.define(at, n)
		return false
	}
	lost := 0
	for end := at + n; at < end; at = nextWord(at) {
		p, first := s.page(at), at%pageSize
		if index != 0 && p.taints.Load() == nil {
			taints := make([]taintIndex, len(p.words)*wordSize)
			p.taints.CompareAndSwap(nil, &taints)
		}
		if taints := p.taints.Load(); taints != nil {
			for i := range min(end, nextWord(at)) - at {
				(*taints)[first+i] = index
			}
		}
		mask := span(at, end)
		lost += bits.OnesCount64(mask & atomic.AndUint64(&p.words[first/wordSize], ^mask))
	}
	s.countDefined(-lost)
	return true
}

// index returns what stands for a byteTaint in a page, and false if there is no room for another.
func (s *shadow) index(n byteTaint) (taintIndex, bool) {
	if n.origin == nil {
		return 0, true
	}
	// Most shadows have a few taints, which are found without the lock.
	const few = 8
	key := n.key()
	taints := s.known()
	for i, other := range taints[:min(len(taints), few)] {
		if other.bits == n.bits && other.key() == key {
			return taintIndex(i + 1), true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if index, ok := s.indices[key]; ok {
		return index, true
	}
	grown := append(s.known(), n) // no reader looks past the length that it loaded
	if len(grown) > maxByteTaints {
		return 0, false
	}
	if s.indices == nil {
		s.indices = map[byteTaintKey]taintIndex{}
	}
	s.indices[key] = taintIndex(len(grown))
	s.taints.Store(&grown)
	return taintIndex(len(grown)), true
}

func (s *shadow) known() []byteTaint {
	if taints := s.taints.Load(); taints != nil {
		return *taints
	}
	return nil
}

// rangeAt returns the undefinedRange that starts a hole of n bytes. It ends where the byteTaint changes, or with the page.
func (s *shadow) rangeAt(at, n uint64) undefinedRange {
	f := undefinedRange{at: at, size: min(n, pageSize-at%pageSize), byteTaint: byteTaint{bits: 0xff}}
	p := s.pages[at/pageSize].Load()
	if p == nil || p.taints.Load() == nil {
		return f
	}
	indices := (*p.taints.Load())[at%pageSize:][:f.size]
	first := indices[0]
	if change := slices.IndexFunc(indices, func(i taintIndex) bool { return i != first }); change >= 0 {
		f.size = uint64(change)
	}
	if taints := s.known(); 0 < first && int(first) <= len(taints) {
		f.byteTaint = taints[first-1]
	}
	return f
}

// seek returns the first byte from at that is defined, or that is not if flip is all ones, or else end.
func (s *shadow) seek(at, end, flip uint64) uint64 {
	for ; at < end; at = nextWord(at) {
		if found := (s.word(at) ^ flip) & span(at, end); found != 0 {
			return at&^(wordSize-1) + uint64(bits.TrailingZeros64(found))
		}
	}
	return end
}

// holes yields the start and the length of each run of bytes that are not wholly defined, among the n bytes at.
func (s *shadow) holes(at, n uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		end := at + n
		for start := s.seek(at, end, all); start < end; {
			stop := s.seek(start, end, none)
			if !yield(start, stop-start) {
				return
			}
			start = s.seek(stop, end, all)
		}
	}
}

// An undefinedRange is a run of bytes that share a byteTaint.
type undefinedRange struct {
	at, size uint64
	byteTaint
}

// undefinedRanges is holes, divided wherever the byteTaint changes.
func (s *shadow) undefinedRanges(at, n uint64) iter.Seq[undefinedRange] {
	return func(yield func(undefinedRange) bool) {
		for start, size := range s.holes(at, n) {
			for end := start + size; start < end; {
				f := s.rangeAt(start, end-start)
				if !yield(f) {
					return
				}
				start += f.size
			}
		}
	}
}
