package tex

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// PTX ISA, "Surface Instructions".
func init() {
	lower.Define("suld.b", decodeLoad, "suld.b.1d|2d|3d|a1d|a2d{.ca|cg|cs|cv}{.v2|v4}.b8|b16|b32|b64{.trap|clamp|zero} d, [a, b]")
	lower.Define("sust.b", decodeStore, "sust.b.1d|2d|3d|a1d|a2d{.wb|cg|cs|wt}{.v2|v4}.b8|b16|b32|b64{.trap|clamp|zero} [a, b], c")
	lower.Define("sust.p", decodeFormattedStore, "sust.p.1d|2d|3d|a1d|a2d{.wb|cg|cs|wt}{.v2|v4}.b32{.trap|clamp|zero} [a, b], c")
	lower.Define("sured", decodeReduction,
		"sured.b|p.add|min|max|and|or.1d|2d|3d.u32|s32|b32|u64|s64|b64{.trap|clamp|zero} [a, b], c")
}

// A surfaceOp is the part that the surface instructions share: finding each thread's bytes.
type surfaceOp struct {
	target
	mode    lower.Mode
	outside string // "clamp", "zero", or else it traps
	size    int64  // 0 for that of a texel
	scaled  bool   // x counts in those sizes, and not in bytes
}

func newSurfaceOp(d *lower.Decoder, mode lower.Mode) *surfaceOp {
	g := target{surface: true, geometry: geometries[d.Need("1d", "2d", "3d", "a1d", "a2d")]}
	return &surfaceOp{target: g, mode: mode, outside: d.OneOf("trap", "clamp", "zero")}
}

// each calls f for each active thread, with nil if the thread has no bytes to use.
func (op *surfaceOp) each(b engine.Dispatch, f func(t int, o *texture.Object, data []byte)) {
	var last found
	for t := range b.Active.All() {
		var data []byte
		o := op.object(b, t, &last)
		if o != nil {
			b.SetChannels(o.Format.Channels)
			data = op.reach(b, t, o)
		}
		f(t, o, data)
	}
}

func (op *surfaceOp) reach(b engine.Dispatch, t int, o *texture.Object) []byte {
	m, at, size, texel := &o.Levels[0], op.integers(b, t), op.size, int64(o.Format.Size())
	if size == 0 {
		size = texel
	}
	if op.scaled {
		at[0] *= size
	}
	fail := func(fault engine.Fault, kind finding.Kind, what, note string) []byte {
		f := o.About(kind, fmt.Sprintf("%d-byte %s at byte %d of row %d, slice %d, %s", size, op.mode.Kind, at[0], at[1], at[2], what))
		f.Notes = []string{note}
		b.Fail(t, fault, f)
		return nil
	}
	if at[0]%size != 0 {
		return fail(engine.MisalignedAddress, finding.Misaligned, "is misaligned in its surface", "a surface's x coordinate counts bytes, not elements")
	}
	nearest := at
	for i, last := range [3]int64{(m.Width*texel/size - 1) * size, m.Height - 1, m.Slices - 1} {
		nearest[i] = min(max(at[i], 0), last)
	}
	switch {
	case nearest[0] >= 0 && (nearest == at || op.outside == "clamp"):
		return b.CheckAccess(t, ir.Global, m.Row(nearest[1], nearest[2])+uint64(nearest[0]), uint64(size), 1, op.mode)
	case op.outside == "clamp" || op.outside == "zero":
		return nil
	}
	return fail(engine.IllegalAddress, finding.OutOfBounds, "is outside its surface", "if that is meant, use cudaBoundaryModeClamp or cudaBoundaryModeZero")
}

// vector consumes the modifiers of a load's or a store's data.
func (op *surfaceOp) vector(d *lower.Decoder, types ...ir.Type) (n int, t ir.Type) {
	d.OneOf("ca", "cg", "cs", "cv", "wb", "wt")
	n = map[string]int{"": 1, "v2": 2, "v4": 4}[d.OneOf("v2", "v4")]
	t = d.Type(types...)
	op.size = int64(n * t.Size())
	return n, t
}

func load(data []byte) uint64 {
	var word [8]byte
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

func store(data []byte, value uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], value)
	copy(data, word[:])
}

func decodeLoad(d *lower.Decoder) {
	op := newSurfaceOp(d, lower.Mode{Kind: lower.Read})
	n, element := op.vector(d, ir.B8, ir.B16, ir.B32, ir.B64)
	args := d.Args(2, 2)
	op.decode(d, &args[1], ir.S32)
	d.Emit(lower.OpSurfaceLoad, &loadOp{op, d.Dsts(&args[0], n, element)})
}

type loadOp struct {
	*surfaceOp
	results []*lower.Operand
}

func (op *loadOp) Run(b engine.Dispatch) {
	size := int(op.size) / len(op.results)
	op.each(b, func(t int, _ *texture.Object, data []byte) {
		for i, dst := range op.results {
			var value uint64
			if data != nil {
				value = load(data[i*size:][:size])
			}
			b.Set(dst, t, value)
		}
	})
}

func decodeStore(d *lower.Decoder) {
	op := newSurfaceOp(d, lower.Mode{Kind: lower.Write})
	n, element := op.vector(d, ir.B8, ir.B16, ir.B32, ir.B64)
	args := d.Args(2, 2)
	op.decode(d, &args[0], ir.S32)
	d.Emit(lower.OpSurfaceStore, &storeOp{op, d.Srcs(&args[1], n, element)})
}

type storeOp struct {
	*surfaceOp
	values []*lower.Operand
}

func (op *storeOp) Run(b engine.Dispatch) {
	size := int(op.size) / len(op.values)
	op.each(b, func(t int, _ *texture.Object, data []byte) {
		for i := range len(data) / size {
			store(data[i*size:][:size], b.Get(op.values[i], t))
		}
	})
}

func decodeFormattedStore(d *lower.Decoder) {
	op := newSurfaceOp(d, lower.Mode{Kind: lower.Write})
	n, element := op.vector(d, ir.B32)
	op.size, op.scaled = 0, true
	args := d.Args(2, 2)
	op.decode(d, &args[0], ir.S32)
	d.Emit(lower.OpSurfaceStore, &formattedStoreOp{op, d.Srcs(&args[1], n, element)})
}

type formattedStoreOp storeOp

func (op *formattedStoreOp) Run(b engine.Dispatch) {
	op.each(b, func(t int, o *texture.Object, data []byte) {
		var texel texture.Texel
		for i, value := range op.values {
			texel[i] = uint32(b.Get(value, t))
		}
		if data != nil {
			o.Format.Pack(data, texel)
		}
	})
}

// reducing makes reductions atomic. A surface's rows need not be aligned for the processor's own atomics.
var reducing sync.Mutex

var reductions = map[string]func(a, b uint64) uint64{
	"add": func(a, b uint64) uint64 { return a + b },
	"min": func(a, b uint64) uint64 { return min(a, b) },
	"max": func(a, b uint64) uint64 { return max(a, b) },
	"and": func(a, b uint64) uint64 { return a & b },
	"or":  func(a, b uint64) uint64 { return a | b },
}

func decodeReduction(d *lower.Decoder) {
	op := newSurfaceOp(d, lower.Mode{Kind: lower.Atomic, Order: lower.Relaxed, Scope: lower.DeviceScope})
	op.scaled = d.Need("b", "p") == "p"
	name := d.Need("add", "min", "max", "and", "or")
	kind := d.Type(ir.U32, ir.S32, ir.B32, ir.U64, ir.S64, ir.B64)
	op.size = int64(kind.Size())
	args := d.Args(2, 2)
	op.decode(d, &args[0], ir.S32)
	d.Emit(lower.OpSurfaceReduce, &reduceOp{surfaceOp: op, name: name, signed: kind.Signed(), value: d.Src(&args[1], kind)})
}

type reduceOp struct {
	*surfaceOp
	name   string // a key of reductions
	signed bool
	value  *lower.Operand
}

func (op *reduceOp) Run(b engine.Dispatch) {
	reduce := reductions[op.name]
	orders := op.name == "min" || op.name == "max"
	op.each(b, func(t int, o *texture.Object, data []byte) {
		if data == nil {
			return
		}
		var sign uint64 // flipping it puts signed numbers in unsigned order
		if orders && (op.signed || op.scaled && o.Format.Number == texture.Signed) {
			sign = 1 << (8*op.size - 1)
		}
		reducing.Lock()
		defer reducing.Unlock()
		store(data, reduce(load(data)^sign, b.Get(op.value, t)^sign)^sign)
	})
}
