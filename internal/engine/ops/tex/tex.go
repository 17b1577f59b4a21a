package tex

import (
	"fmt"
	"math"
	"strings"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa/softfloat"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// PTX ISA, "Texture Instructions".
func init() {
	lower.Define("tex", decodeTex,
		"tex{.base|level|grad}.1d|2d|3d|a1d|a2d|cube|acube.v4.u32|s32|f16|f32.s32|f32 d{|p}, [a, c]{, lod}{, dPdx, dPdy}{, e}",
		"tex{.base|level|grad}.1d|2d|3d|a1d|a2d|cube|acube.v2.f16x2.s32|f32 d{|p}, [a, c]{, lod}{, dPdx, dPdy}{, e}")
	lower.Define("tld4", decodeGather, "tld4.r|g|b|a.2d|a2d|cube|acube.v4.u32|s32|f32.f32 d{|p}, [a, c]{, e}")
}

// A lookup is a tex or a tld4.
type lookup struct {
	target
	result   ir.Type
	dst      []*lower.Operand
	resident *lower.Operand // nil unless asked for

	integer bool // the coordinates and the level are integers
	gather  bool
	channel int // to gather

	level          *lower.Operand
	dx, dy, offset []*lower.Operand
}

func decodeTex(d *lower.Decoder) {
	if d.OneOf("2dms", "a2dms") != "" {
		d.Refuse("multisample textures come only from graphics interfaces")
	}
	detail := d.OneOf("base", "level", "grad")
	op := &lookup{target: target{geometry: geometries[d.Need("1d", "2d", "3d", "a1d", "a2d", "cube", "acube")]}}
	if d.Need("v2", "v4") == "v2" {
		op.result = d.Type(ir.F16x2)
	} else {
		op.result = d.Type(ir.U32, ir.S32, ir.F16, ir.F32)
	}
	coordinate := d.Type(ir.S32, ir.F32)
	op.integer = coordinate == ir.S32
	if op.integer && op.shape == texture.Cube {
		d.Failf("a cubemap needs .f32 coordinates")
	}
	if op.integer && op.axes == 1 && !op.layered {
		op.shape = texture.Buffer
	}
	own := map[string]int{"level": 1, "grad": 2}[detail]
	args := d.Args(2+own, 4+own)
	op.decode(d, &args[1], coordinate)
	switch detail {
	case "level":
		op.level = d.Src(&args[2], coordinate)
	case "grad":
		op.dx = leading(d, &args[2], 0, op.axes, ir.F32)
		op.dy = leading(d, &args[3], 0, op.axes, ir.F32)
	}
	op.emit(d, &args[0], args[2+own:])
}

func decodeGather(d *lower.Decoder) {
	op := &lookup{gather: true, channel: strings.Index("rgba", d.Need("r", "g", "b", "a"))}
	op.geometry = geometries[d.Need("2d", "a2d", "cube", "acube")]
	d.Need("v4")
	op.result = d.Type(ir.U32, ir.S32, ir.F32)
	d.Type(ir.F32)
	args := d.Args(2, 4)
	op.decode(d, &args[1], ir.F32)
	op.emit(d, &args[0], args[2:])
}

// emit decodes the results and the optional operands.
func (op *lookup) emit(d *lower.Decoder, results *ir.Operand, optional []ir.Operand) {
	if len(optional) > 0 {
		if len(optional) > 1 || optional[0].Kind != ir.VectorOp {
			d.Refuse("depth comparison is not supported")
		}
		op.offset = leading(d, &optional[0], 0, op.axes, ir.S32)
	}
	values, resident := d.Pair(results)
	if op.result == ir.F16x2 {
		op.dst = d.Dsts(values, 2, op.result)
	} else {
		op.dst = d.Dsts(values, 4, op.result)
	}
	if resident.Kind != ir.Sink {
		op.resident = d.Dst(resident, ir.Pred)
	}
	d.Emit(lower.OpTexture, op)
}

func (op *lookup) halves() bool { return op.result == ir.F16 || op.result == ir.F16x2 }

// Run implements engine.Op.
func (op *lookup) Run(b engine.Dispatch) {
	var u texture.Unit
	var window *engine.Window
	threads := *b.Active
	if handle, uniform := b.Uniform(op.handle); uniform {
		if o, _ := objects(b).Use(handle, false); o != nil && o.Shape == op.shape {
			u.Bind(o)
			window = b.Window(o.Span())
		}
	}
	if window != nil && !window.Observed {
		u.Data = window.Bytes
		threads = op.sampleFast(b, &u)
	}
	if threads.Count > 0 {
		op.each(b, u, window, &threads)
	}
	if op.resident != nil {
		b.SetUniform(op.resident, 1)
	}
}

// sampleFast does the lookups that need no filtering, if this is a plain tex.2d, and returns the other threads.
func (op *lookup) sampleFast(b engine.Dispatch, u *texture.Unit) lanes.Set {
	if op.axes != 2 || op.layered || op.integer || op.gather || op.offset != nil || op.halves() {
		return *b.Active
	}
	xs, ys := b.Lanes32(op.at[0]), b.Lanes32(op.at[1])
	var out [4][]uint32
	for i, dst := range op.dst {
		if !dst.Dead {
			out[i] = b.Edit32(dst)
		}
	}
	return u.SampleFast(b.Active, xs, ys, &out)
}

// each does the threads' lookups one by one. u is bound if they are known to share a texture, and
// window may then hold its texels.
func (op *lookup) each(b engine.Dispatch, u texture.Unit, window *engine.Window, threads *lanes.Set) {
	var thread int
	var last found
	u.Read = func(addr, size uint64) []byte {
		return b.CheckAccess(thread, ir.Global, addr, size, 1, lower.Mode{Kind: lower.Read})
	}
	if window != nil && window.Observed {
		start, _ := u.Span()
		u.Read = func(addr, _ uint64) []byte {
			window.Note(thread, addr-start)
			return window.Bytes[addr-start:]
		}
		defer window.Close(b, u.Format.Size())
	}
	shared := u.Object != nil
	for t := range threads.All() {
		var texel texture.Texel
		thread = t
		if shared || op.bind(b, t, &u, &last) {
			b.SetChannels(u.Format.Channels)
			texel = op.look(b, t, &u)
		}
		if op.halves() {
			texel = op.narrow(texel)
		}
		for i, dst := range op.dst {
			if !dst.Dead {
				b.Set(dst, t, uint64(texel[i]))
			}
		}
	}
}

// bind points u at thread t's texture, or reports why it cannot.
func (op *lookup) bind(b engine.Dispatch, t int, u *texture.Unit, last *found) bool {
	o := op.object(b, t, last)
	switch {
	case o == nil:
		return false
	case o.Shape != op.shape:
		f := o.About(finding.APIMisuse, fmt.Sprintf("a %s lookup in a %s texture", op.shape, o.Shape))
		f.Notes = []string{"a GPU gives zeros; tex1Dfetch is for linear memory, and the other functions for arrays of their own shape"}
		b.Report(t, f)
		return false
	case o != u.Object:
		u.Bind(o)
	}
	return true
}

func (op *lookup) look(b engine.Dispatch, t int, u *texture.Unit) texture.Texel {
	var l texture.Lookup
	for i, o := range op.offset {
		l.Offset[i] = int32(b.Get(o, t)) << 28 >> 28
	}
	var level uint32
	if op.level != nil {
		level = uint32(b.Get(op.level, t))
	}
	if op.integer {
		at := op.integers(b, t)
		for i, offset := range l.Offset {
			at[i] += int64(offset)
		}
		return u.Fetch(at, level)
	}
	l.At = floats(b, t, op.at)
	if op.layered {
		l.Layer = uint32(b.Get(op.layer, t))
	}
	switch {
	case op.gather:
		return u.Gather(&l, op.channel)
	case op.dx == nil:
		return u.Sample(&l, math.Float32frombits(level))
	case u.Sampler.Anisotropy > 1:
		b.Unsupported("tex.grad", "anisotropic filtering is not supported")
	}
	return u.Sample(&l, u.Detail(&l, floats(b, t, op.dx), floats(b, t, op.dy)))
}

func floats(b engine.Dispatch, t int, operands []*lower.Operand) (values [3]float32) {
	for i, o := range operands {
		values[i] = math.Float32frombits(uint32(b.Get(o, t)))
	}
	return values
}

// narrow returns the registers of a result in half precision.
func (op *lookup) narrow(t texture.Texel) texture.Texel {
	for i, v := range t {
		t[i] = softfloat.F16.FromFloat32(math.Float32frombits(v))
	}
	if op.result == ir.F16x2 {
		return texture.Texel{t[0] | t[1]<<16, t[2] | t[3]<<16}
	}
	return t
}
