package atomics

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A wordOp is one of the commonest atomics on 32-bit integers, which are written out to save a call for each thread.
type wordOp uint8

const (
	notWordOp wordOp = iota
	addWords
	swapEqualWords
	exchangeWords
	orWords
	leastSigned
	leastUnsigned
	greatestSigned
	greatestUnsigned
)

func wordOpNamed(name string, t ir.Type) wordOp {
	if t.Signed() && name != "add" {
		name += ".s"
	}
	return wordOps[name]
}

var wordOps = map[string]wordOp{
	"add": addWords, "cas": swapEqualWords, "exch": exchangeWords, "or": orWords,
	"min.s": leastSigned, "min": leastUnsigned, "max.s": greatestSigned, "max": greatestUnsigned,
}

// updateWords is combine for a wordOp.
func (op *atomicOp) updateWords(b engine.Dispatch, mem unsafe.Pointer, unused bool) {
	first, second := op.operands(b)
	origin := op.origin(b)
	var out unsafe.Pointer
	if !unused {
		out = b.Overwrite(op.dst[0])
	}
	if a := b.LastAccess(); a.Space == ir.Global && a.Pattern == nil {
		runtime.KeepAlive(touch(mem, a.Offsets, b.ActiveThreads()))
	}
	seen := op.word.update(mem, unsafe.Pointer(&b.LastAccess().Offsets[0]), first, second, out, origin, b.ActiveThreads(), b.Private())
	if !unused {
		b.Polled(seen)
	}
}

// touch loads each thread's word. A loop this short has many more cache misses under way at once than update can.
func touch(mem unsafe.Pointer, offsets []uint32, threads []uint16) (sum uint32) {
	for _, t := range threads {
		sum += atomic.LoadUint32((*uint32)(unsafe.Add(mem, offsets[t])))
	}
	return sum
}

// update applies op. If out is not nil, that gets the old values, and update returns what the threads have seen.
func (op wordOp) update(mem, offsets, first, second, out unsafe.Pointer, origin uint64, threads []uint16, private bool) (seen uint64) {
	for i := 0; i < len(threads); {
		t := int(threads[i])
		offset, x := *vec.At[uint32](offsets, t), *vec.At[uint32](first, t)
		cell := (*uint32)(unsafe.Add(mem, offset))
		old := atomic.LoadUint32(cell)
		switch op {
		case addWords:
			x += old
		case swapEqualWords:
			var equal uint32 // as a mask, since a branch could not be predicted
			if old == x {
				equal = ^uint32(0)
			}
			x = old ^ (old^*vec.At[uint32](second, t))&equal
		case orWords:
			x |= old
		case leastSigned:
			x = uint32(min(int32(old), int32(x)))
		case leastUnsigned:
			x = min(old, x)
		case greatestSigned:
			x = uint32(max(int32(old), int32(x)))
		case greatestUnsigned:
			x = max(old, x)
		}
		if private {
			*cell = x
		} else if x != old && !atomic.CompareAndSwapUint32(cell, old, x) { // one that changes nothing leaves the cache line shared
			continue
		}
		i++
		if out != nil {
			*vec.At[uint32](out, t) = old
			seen += engine.Seen(origin+uint64(offset), uint64(old))
		}
	}
	return seen
}
