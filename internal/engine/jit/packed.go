package jit

import (
	"sync"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// When a few long loops keep a block going, most rows have a thread or two. The code for a Packed group is given a list
// of its threads, gathers their registers into full rows, and scatters the results. The last thread is repeated to
// fill the last row, where it does the same work again.

// masked reports whether some lanes of the rows that the code runs for are inactive.
func (c Conditions) masked() bool { return !c.Whole && !c.Packed }

// loop returns a body that runs for the group, so many rows at a time.
func (c Conditions) loop(rows int) *x86.Body {
	body := &x86.Body{Rows: rows, Sparse: !c.Dense && !c.Packed}
	if c.Packed {
		body.Packed = new(x86.Frame.Plus(int(unsafe.Offsetof(Header{}.Rows))))
	}
	return body
}

// packingCost estimates what packing would add to each row.
func (b *builder) packingCost() int {
	moves := 1 + len(b.patterns) + len(b.region.Written)
	for _, s := range b.stored {
		if s.rows != nil {
			moves++
		}
	}
	return moves * x86.GatherCost
}

func listedLanes(array x86.Memory, size int) func(lane int) x86.Memory {
	return func(lane int) x86.Memory {
		array.Index = x86.ListedThread(lane, size)
		return array
	}
}

// gatherRow is loadRow for the threads of a packed row.
func (b *builder) gatherRow(array x86.Memory, class lower.Class) recipe.Row {
	if b.listed == nil {
		b.listed = x86.ListedThreads()
	}
	switch class {
	case lower.WideClass:
		return fetchPairs(listedLanes(array, 8))
	case lower.PredClass:
		words := x86.Gather(array, shl(shr(b.listed, 5), 2), 4, false)
		toSign := x86.Do(x86.VPANDN, b.listed, x86.Splat32(lanes.Warp-1))
		return recipe.Row{shifted(x86.VPSRAD, x86.Do(x86.VPSLLVD, words, toSign), 31)}
	}
	return recipe.Row{x86.Gather(array, shl(b.listed, 2), 4, false)}
}

// unpack writes a register in the group's threads alone, by way of the frame.
func (b *builder) unpack(copies *x86.Body, slot Slot, bound binding) {
	class, to := bound.class, b.storedIn(slot).array
	if class == lower.PredClass {
		class = lower.WordClass
	}
	packed, size := b.newArray(class), 4*vectorsIn(class)
	*bound.steps[0] = append(*bound.steps[0], storeRow(packed, class, 0, b.lanes(bound.value)[0], nil)...)
	if bound.class != lower.PredClass {
		at := listedLanes(to, size)
		for lane := range lanes.Row {
			copies.Add(x86.Copy(at(lane), packed.Rows(size*lanes.Row, 0).Plus(size*lane), size))
		}
		return
	}
	threads := x86.ListedThreads()
	bit := x86.Do(x86.VPSLLVD, x86.Splat32(1), and(threads, x86.Splat32(7)))
	bytes, others, set := x86.Saved(shr(threads, 3)), x86.Saved(xor(bit, allOnes())), x86.Saved(and(bit, loadRow(packed, class, 0)[0]))
	for lane := range lanes.Row {
		to.Index = x86.IndexAt(bytes.Plus(4 * lane))
		copies.Add(x86.UpdateByte(to, others.Plus(4*lane), set.Plus(4*lane)))
	}
}

var positions = sync.OnceValue(func() *[lanes.Max]uint32 {
	all := new([lanes.Max]uint32)
	for i := range all {
		all[i] = uint32(i)
	}
	return all
})

// unpadded returns the lanes of a packed row that repeat no other.
func unpadded() vector {
	threads := x86.DoWith(x86.VPBROADCASTD, x86.Frame.Plus(int(unsafe.Offsetof(Header{}.Threads))))
	return x86.Do(x86.VPCMPGTD, threads, loadRow(x86.At(positions()), lower.WordClass, 0)[0])
}
