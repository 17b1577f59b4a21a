package interp

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/algebra"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// An aluOp computes one result from up to three sources: once if they are uniform, on their bases or from
// a memo if they have patterns, and otherwise lane by lane.
type aluOp struct {
	d        lower.Operand
	s        [3]lower.Operand // those that the form lacks repeat the first
	eval     func(a, b, c uint64) uint64
	kernel   vec.Kernel
	portable vec.Kernel     // for the Portable path
	mask     uint64         // of the result
	from     algebra.Bounds // of the first source
	sources  int
	widens   bool
	loose    bool // nothing can tell one NaN in the result from another
	algebra  algebra.Kind
	memo     int32
}

func (f *function) newALU(form *isa.Form, dst *lower.Operand, src ...*lower.Operand) *aluOp {
	op := &aluOp{
		d: *dst, eval: form.Eval, kernel: vec.Native.Arithmetic[form.Name], portable: vec.Portable.Arithmetic[form.Name],
		mask: form.Dst[0].Mask(), algebra: algebra.Of(form, f.indexes[dst.ID]), memo: int32(f.memos),
		from: algebra.BoundsOf(form.Src[0]), sources: len(src), widens: form.Dst[0].Size() > form.Src[0].Size(),
	}
	f.memos++
	op.s = [3]lower.Operand{*src[0], *src[0], *src[0]}
	for i, o := range src {
		op.s[i] = *o
	}
	if op.algebra == algebra.Logic {
		op.kernel = logicKernel(form.Eval)
		op.portable = op.kernel
	}
	return op
}

func (op *aluOp) run(b *core) {
	x, y, z := b.reg(&op.s[0]), b.reg(&op.s[1]), b.reg(&op.s[2])
	if x.Pat != nil && y.Pat != nil && z.Pat != nil {
		v := lanes.Value{Pat: lanes.Flat}
		if x.Pat == v.Pat && y.Pat == v.Pat && z.Pat == v.Pat {
			v.Base = op.eval(x.Base, y.Base, z.Base)
		} else {
			v = op.withPatterns(b, x.Value, y.Value, z.Value)
		}
		if v.Pat != nil {
			b.assign(&op.d, v)
			return
		}
	}
	op.vector(b, x, y, z)
}

func (op *aluOp) vector(b *core, x, y, z *reg) {
	kernel := op.kernel
	if !b.native {
		kernel = op.portable
	}
	switch {
	case op.algebra == algebra.Move, op.algebra == algebra.Select && z.Pat == lanes.Flat && z.Base != 0:
		b.move(b.reg(&op.d), x, b.Active, b.MustKeep(&op.d))
		return
	case op.algebra == algebra.Select && z.Pat == lanes.Flat:
		b.move(b.reg(&op.d), y, b.Active, b.MustKeep(&op.d))
		return
	case kernel == nil || b.plain:
		op.eachLane(b, x, y, z)
		return
	}
	var flags uint64
	px, py, pz := x.data, y.data, z.data
	if x.Pat != nil {
		px, flags = b.input(x, vec.ScalarA)
	}
	if y.Pat != nil && op.sources > 1 {
		var flag uint64
		py, flag = b.input(y, vec.ScalarB)
		flags |= flag
	} else if op.sources == 1 {
		py = px
	}
	if z.Pat != nil && op.sources > 2 {
		var flag uint64
		pz, flag = b.input(z, vec.ScalarC)
		flags |= flag
	}
	out := b.reg(&op.d)
	if out.data == nil || b.MayKeep(&op.d) {
		if _, keep := b.out(&op.d); keep {
			flags |= vec.Keep
		}
	}
	out.Pat = nil
	kernel(out.data, px, py, pz, b.Active, flags)
}

// A reader gives any register's lanes as 64-bit values without a branch.
type reader struct {
	p      unsafe.Pointer
	stride int
	mask   uint64
}

func (r *reader) at(t int) uint64 { return *(*uint64)(unsafe.Add(r.p, t*r.stride)) & r.mask }

// reader returns r's lanes. A predicate is spread over the nth scratch register.
func (b *core) reader(r *reg, n int) reader {
	switch {
	case r.Pat == lanes.Flat:
		return reader{unsafe.Pointer(&r.Base), 0, ^uint64(0)}
	case r.class == lower.PredClass:
		for len(b.scratch) <= n {
			b.scratch = append(b.scratch, b.allocateLanes(b.warps*lanes.Warp*4))
		}
		for t := range b.Active.All() {
			*vec.At[uint32](b.scratch[n], t) = uint32(r.get(t))
		}
		return reader{b.scratch[n], 4, 1}
	case r.Pat != nil && !r.filled:
		b.fill(r)
	}
	if r.class == lower.WideClass {
		return reader{r.data, 8, ^uint64(0)}
	}
	return reader{r.data, 4, 1<<32 - 1}
}

func (op *aluOp) eachLane(b *core, x, y, z *reg) {
	rx, ry, rz := b.reader(x, 0), b.reader(y, 1), b.reader(z, 2)
	out, _ := b.out(&op.d)
	eval, set := op.eval, b.Active
	for w := set.Lo; w < set.Hi; w++ {
		var results [lanes.Warp]uint64
		first := w * lanes.Warp
		for word := set.Words[w]; word != 0; word &= word - 1 {
			i := bits.TrailingZeros32(word) % lanes.Warp
			results[i] = eval(rx.at(first+i), ry.at(first+i), rz.at(first+i))
		}
		out.putWarp(w, set.Words[w], &results)
	}
}

// putWarp sets the given lanes of warp w in a register that has no pattern.
func (r *reg) putWarp(w int, word uint32, values *[lanes.Warp]uint64) {
	switch r.class {
	case lower.WordClass:
		putLanes(vec.At[[lanes.Warp]uint32](r.data, w), word, values)
	case lower.WideClass:
		putLanes(vec.At[[lanes.Warp]uint64](r.data, w), word, values)
	default:
		var ones uint32
		for i := range lanes.Bits(word) {
			ones |= uint32(values[i]&1) << i
		}
		r.words()[w] = r.words()[w]&^word | ones
	}
}

func putLanes[T vec.Word](out *[lanes.Warp]T, word uint32, values *[lanes.Warp]uint64) {
	if word == ^uint32(0) {
		for i, v := range values {
			out[i] = T(v)
		}
		return
	}
	for i := range lanes.Bits(word) {
		out[i] = T(values[i])
	}
}

// logicKernel applies a function of two predicates a warp at a time, from its truth table.
func logicKernel(eval func(a, b, c uint64) uint64) vec.Kernel {
	when := func(a, b uint64) uint32 { return -uint32(eval(a, b, a)) }
	neither, first, second, both := when(0, 0), when(1, 0), when(0, 1), when(1, 1)
	return func(d, a, b, _ unsafe.Pointer, set *lanes.Set, _ uint64) {
		out, xs, ys := (*lanes.Words)(d), (*lanes.Words)(a), (*lanes.Words)(b)
		for w := set.Lo; w < set.Hi; w++ {
			x, y := xs[w], ys[w]
			result := ^x&^y&neither | x&^y&first | y&^x&second | x&y&both
			out[w] ^= (out[w] ^ result) & set.Words[w]
		}
	}
}

// A generalOp computes a form with several results or more than three sources.
type generalOp struct{ *lower.Inst }

func (op generalOp) run(b *core) {
	form, dst, src := op.Form, op.Dst, op.Src
	b.values = slices.Grow(b.values[:0], len(dst)+len(src))
	results, sources := b.values[:len(dst)], b.values[len(dst):len(dst)+len(src)]
	uniform := true
	for i, o := range src {
		sources[i] = b.reg(o).Base
		uniform = uniform && b.reg(o).Pat == lanes.Flat
	}
	if uniform {
		form.EvalN(results, sources)
		for i, o := range dst {
			b.assign(o, lanes.Uniform(results[i]))
		}
		return
	}
	readers := make([]reader, 0, 8)
	for i, o := range src {
		readers = append(readers, b.reader(b.reg(o), i))
	}
	for _, o := range dst {
		b.out(o)
	}
	for t := range b.Active.All() {
		for i := range readers {
			sources[i] = readers[i].at(t)
		}
		form.EvalN(results, sources)
		for i, o := range dst {
			b.reg(o).put(t, results[i])
		}
	}
}
