package atomics

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/hostmem"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// PTX ISA, "Parallel Synchronization and Communication Instructions: atom", "red" and "membar/fence".
func init() {
	lower.DefineSet("RESTRICT", "sync_restrict::shared::cta", "sync_restrict::shared::cluster")
	const needs = "; .SCOPE: sm_60; .relaxed|acquire|release|acq_rel: sm_70 ptx6.0" + lower.MemoryNeeds
	lower.Define("atom", decodeAtomic,
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.and|or|xor{.L2::cache_hint}.b32|b64 d, [a], b{, policy}"+needs,
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.add{.L2::cache_hint}.u32|s32|u64|f32|f64 d, [a], b{, policy}; .f64: sm_60"+needs,
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.inc|dec{.L2::cache_hint}.u32 d, [a], b{, policy}"+needs,
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.min|max{.L2::cache_hint}.u32|s32|u64|s64 d, [a], b{, policy}"+needs,
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.add.noftz{.L2::cache_hint}.f16|f16x2|bf16|bf16x2 d, [a], b{, policy}; .f16x2: sm_60 ptx6.2; .f16: sm_70 ptx6.3; .bf16|bf16x2: sm_90 ptx7.8"+needs,
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global}.add{.L2::cache_hint}.v2|v4.f32 d, [a], b{, policy}; sm_90 ptx8.1",
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global}.add|min|max.noftz{.L2::cache_hint}.v2|v4|v8.f16|bf16 d, [a], b{, policy}; sm_90 ptx8.1",
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global}.add|min|max.noftz{.L2::cache_hint}.v2|v4.f16x2|bf16x2 d, [a], b{, policy}; sm_90 ptx8.1",
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.exch{.L2::cache_hint}.b32|b64|b128 d, [a], b{, policy}"+needs+"; .b128: sm_90 ptx8.3",
		"atom{.relaxed|acquire|release|acq_rel}{.SCOPE}{.global|SHARED}.cas.b16|b32|b64|b128 d, [a], b, c; .b16: sm_70 ptx6.3"+needs+"; .b128: sm_90 ptx8.3")
	lower.Define("red", decodeAtomic,
		"red{.relaxed|release}{.SCOPE}{.global|SHARED}.and|or|xor{.L2::cache_hint}.b32|b64 [a], b{, policy}"+needs,
		"red{.relaxed|release}{.SCOPE}{.global|SHARED}.add{.L2::cache_hint}.u32|s32|u64|f32|f64 [a], b{, policy}; .f64: sm_60"+needs,
		"red{.relaxed|release}{.SCOPE}{.global|SHARED}.inc|dec{.L2::cache_hint}.u32 [a], b{, policy}"+needs,
		"red{.relaxed|release}{.SCOPE}{.global|SHARED}.min|max{.L2::cache_hint}.u32|s32|u64|s64 [a], b{, policy}"+needs,
		"red{.relaxed|release}{.SCOPE}{.global|SHARED}.add.noftz{.L2::cache_hint}.f16|f16x2|bf16|bf16x2 [a], b{, policy}; .f16x2: sm_60 ptx6.2; .f16: sm_70 ptx6.3; .bf16|bf16x2: sm_90 ptx7.8"+needs,
		"red{.relaxed|release}{.SCOPE}{.global}.add{.L2::cache_hint}.v2|v4.f32 [a], b{, policy}; sm_90 ptx8.1",
		"red{.relaxed|release}{.SCOPE}{.global}.add|min|max.noftz{.L2::cache_hint}.v2|v4|v8.f16|bf16 [a], b{, policy}; sm_90 ptx8.1",
		"red{.relaxed|release}{.SCOPE}{.global}.add|min|max.noftz{.L2::cache_hint}.v2|v4.f16x2|bf16x2 [a], b{, policy}; sm_90 ptx8.1")
	lower.Define("fence", decodeFence,
		"fence{.sc|acq_rel|acquire|release}.SCOPE; sm_70 ptx6.0; .cluster: sm_90 ptx7.8; .acquire|release: sm_90 ptx8.6",
		"fence.mbarrier_init.release.cluster; sm_90 ptx8.0",
		"fence.acquire.sync_restrict::shared::cluster.cluster; sm_90 ptx8.6",
		"fence.release.sync_restrict::shared::cta.cluster; sm_90 ptx8.6")
	lower.Define("membar", decodeFence, "membar.cta|gl|sys")
	lower.Define("fence.proxy", decodeProxyFence,
		"fence.proxy.alias{.RESTRICT}; sm_70 ptx7.5",
		"fence.proxy.async{.global|SHARED}{.RESTRICT}; sm_90 ptx8.0",
		"fence.proxy.tensormap::generic{.global|SHARED}.release{.RESTRICT}.SCOPE; sm_90 ptx8.3",
		"fence.proxy.tensormap::generic{.global|SHARED}.acquire{.RESTRICT}.SCOPE [a], 128; sm_90 ptx8.3",
		"fence.proxy.async::generic{.global|SHARED}.acquire.sync_restrict::shared::cluster.cluster; sm_90 ptx8.6",
		"fence.proxy.async::generic{.global|SHARED}.release.sync_restrict::shared::cta.cluster; sm_90 ptx8.6")
	lower.Define("membar.proxy", decodeProxyFence, "membar.proxy.alias; sm_60 ptx7.5")
}

// An atomicOp is an atom or a red.
type atomicOp struct {
	site           *lower.Site
	element        int // bytes
	global, shared *Combiner
	adds           bool // of 32-bit integers
	addsFloats     bool
	word           wordOp
	swaps          bool // a 128-bit exchange, which compares first if c is there
	dst, b, c      []*lower.Operand
}

func decodeAtomic(d *lower.Decoder) {
	op := &atomicOp{}
	mode := d.Mode(lower.Mode{Kind: lower.Atomic, Order: lower.Relaxed, Scope: lower.DeviceScope}, "relaxed", "acquire", "release", "acq_rel")
	space := d.Space(ir.Global, ir.Shared)
	name := d.Need("and", "or", "xor", "add", "inc", "dec", "min", "max", "exch", "cas")
	d.Has("noftz")
	d.CacheHints()
	n := d.VectorLength()
	t := d.Type(ir.B16, ir.B32, ir.B64, ir.B128, ir.U32, ir.U64, ir.S32, ir.S64, ir.F16, ir.BF16, ir.F16x2, ir.BF16x2, ir.F32, ir.F64)
	size := uint64(n * t.Size())
	op.element = min(t.Size(), 8)
	op.adds = name == "add" && n == 1 && (t == ir.U32 || t == ir.S32)
	if n == 1 && t.Integer() && t.Size() == 4 {
		op.word = wordOpNamed(name, t)
	}
	op.swaps = t == ir.B128 && (name == "exch" || name == "cas")
	op.addsFloats = name == "add" && n == 1 && t == ir.F32
	if size > maxAtomicBytes || n > 1 && t.Integer() || t == ir.B128 && !op.swaps {
		d.Refuse("")
	}
	if !op.swaps {
		op.global = NewCombiner(d, name, t, true)
		op.shared = NewCombiner(d, name, t, false)
	}
	least := 2
	if d.Inst.Op == "atom" {
		least++
	}
	if name == "cas" {
		least++
	}
	args := d.Args(least, least+1)
	if d.Inst.Op == "atom" {
		op.dst = d.DstWords(&args[0], n, t)
		args = args[1:]
	}
	op.site = d.Site(&args[0], space, size, mode)
	op.b = d.SrcWords(&args[1], n, t)
	if name == "cas" {
		op.c = d.SrcWords(&args[2], n, t)
	}
	d.Emit(lower.OpAtomic, op)
}

func (op *atomicOp) Run(b engine.Dispatch) {
	mem := b.CheckAll(op.site, b.Active)
	unused := len(op.dst) == 0 || len(op.dst) == 1 && op.dst[0].Dead
	switch {
	case mem == nil || len(op.b) > 1:
		op.general(b, mem, unused)
	case op.adds && unused:
		op.accumulate(b, mem)
	case op.addsFloats && unused && b.Private():
		op.accumulateFloats(b, mem)
	case op.adds && b.LastAccess().Pattern == lanes.Flat:
		op.addToCounter(b, mem)
	case op.word != notWordOp:
		op.updateWords(b, mem, unused)
	default:
		op.combine(b, mem, unused)
	}
}

func (op *atomicOp) combiner(b engine.Dispatch) *Combiner {
	if b.LastAccess().Space == ir.Shared {
		return op.shared
	}
	return op.global
}

func (op *atomicOp) general(b engine.Dispatch, mem unsafe.Pointer, unused bool) {
	var seen uint64
	b.EachAccess(op.site, mem, func(t int, p unsafe.Pointer) {
		addr := b.Addr(&op.site.Address, t)
		if op.swaps {
			seen += engine.Seen(addr, op.swap(b, t, p))
			return
		}
		for i, operand := range op.b {
			var c uint64
			if op.c != nil {
				c = b.Get(op.c[i], t)
			}
			old := op.combiner(b).Update(unsafe.Add(p, i*op.element), op.element, b.Private(), b.Get(operand, t), c)
			seen += engine.Seen(addr+uint64(i), old)
			if !unused {
				b.Set(op.dst[i], t, old)
			}
		}
	})
	if !unused {
		b.Polled(seen)
	}
}

// combine is the general case for one element, once the accesses are known to be good.
func (op *atomicOp) combine(b engine.Dispatch, mem unsafe.Pointer, unused bool) {
	a, private, combine := b.LastAccess(), b.Private(), op.combiner(b)
	first, second := op.operands(b)
	seen, origin := uint64(0), op.origin(b)
	width := max(op.element, 4) // of a lane
	var out unsafe.Pointer
	if !unused {
		out = b.Overwrite(op.dst[0])
	}
	for _, t := range b.ActiveThreads() {
		x, y := hostmem.ReadWord(unsafe.Add(first, int(t)*width), width), hostmem.ReadWord(unsafe.Add(second, int(t)*width), width)
		old := combine.Update(unsafe.Add(mem, a.Offsets[t]), op.element, private, x, y)
		if !unused {
			hostmem.WriteWord(unsafe.Add(out, int(t)*width), width, old)
			seen += engine.Seen(origin+uint64(a.Offsets[t]), old)
		}
	}
	if !unused {
		b.Polled(seen)
	}
}

// origin returns the address that the offsets of good accesses count from. Call it before the results are written.
func (op *atomicOp) origin(b engine.Dispatch) uint64 {
	t := b.Active.Lowest()
	return b.Addr(&op.site.Address, t) - uint64(b.LastAccess().Offsets[t])
}

// operands returns the lanes of b and c. If there is no c, it gives b twice.
func (op *atomicOp) operands(b engine.Dispatch) (first, second unsafe.Pointer) {
	first = b.Lanes(op.b[0])
	if op.c == nil {
		return first, first
	}
	return first, b.Lanes(op.c[0])
}

// accumulate adds integers whose old values nobody wants.
func (op *atomicOp) accumulate(b engine.Dispatch, mem unsafe.Pointer) {
	values, offsets, threads := b.Lanes(op.b[0]), unsafe.Pointer(&b.LastAccess().Offsets[0]), b.ActiveThreads()
	switch {
	case b.LastAccess().Pattern == lanes.Flat:
		var sum uint32
		for _, t := range threads {
			sum += *vec.At[uint32](values, int(t))
		}
		atomic.AddUint32((*uint32)(mem), sum)
	case b.Private() && b.Active.Dense():
		for row, end := b.Active.Lo*lanes.Warp/4, b.Active.Hi*lanes.Warp/4; row < end; row++ { // loads first, as in scatter
			first, second, by := *vec.At[uint64](offsets, 2*row), *vec.At[uint64](offsets, 2*row+1), vec.At[[4]uint32](values, row)
			*(*uint32)(unsafe.Add(mem, uint32(first))) += by[0]
			*(*uint32)(unsafe.Add(mem, first>>32)) += by[1]
			*(*uint32)(unsafe.Add(mem, uint32(second))) += by[2]
			*(*uint32)(unsafe.Add(mem, second>>32)) += by[3]
		}
	case b.Private():
		for _, t := range threads {
			*(*uint32)(unsafe.Add(mem, *vec.At[uint32](offsets, int(t)))) += *vec.At[uint32](values, int(t))
		}
	default:
		for _, t := range threads {
			atomic.AddUint32((*uint32)(unsafe.Add(mem, *vec.At[uint32](offsets, int(t)))), *vec.At[uint32](values, int(t)))
		}
	}
}

// accumulateFloats is accumulate for floats in private memory.
func (op *atomicOp) accumulateFloats(b engine.Dispatch, mem unsafe.Pointer) {
	const ordinary = 27 << 23 // a sum this large is the same whether or not subnormal values are flushed
	values, offsets := b.Lanes(op.b[0]), unsafe.Pointer(&b.LastAccess().Offsets[0])
	for _, t := range b.ActiveThreads() {
		cell, value := (*uint32)(unsafe.Add(mem, *vec.At[uint32](offsets, int(t)))), *vec.At[uint32](values, int(t))
		sum := math.Float32bits(math.Float32frombits(*cell) + math.Float32frombits(value))
		if sum&math.MaxInt32-ordinary >= 0xFF<<23-ordinary {
			sum = uint32(op.combiner(b).apply(uint64(*cell), uint64(value), 0))
		}
		*cell = sum
	}
}

// addToCounter adds all the threads' integers to one counter at once, and gives each what it would have found there.
func (op *atomicOp) addToCounter(b engine.Dispatch, mem unsafe.Pointer) {
	values, threads := b.Lanes(op.b[0]), b.ActiveThreads()
	var sum uint32
	for _, t := range threads {
		sum += *vec.At[uint32](values, int(t))
	}
	old := atomic.AddUint32((*uint32)(mem), sum) - sum
	seen, addr := uint64(0), b.Addr(&op.site.Address, int(threads[0]))
	out := b.Overwrite(op.dst[0])
	for _, t := range threads {
		seen += engine.Seen(addr, uint64(old))
		old, *vec.At[uint32](out, int(t)) = old+*vec.At[uint32](values, int(t)), old
	}
	b.Polled(seen)
}

func (op *atomicOp) swap(b engine.Dispatch, t int, p unsafe.Pointer) uint64 {
	pair := func(o []*lower.Operand) [2]uint64 { return [2]uint64{b.Get(o[0], t), b.Get(o[1], t)} }
	lock, cell := hostmem.WideLock(p), (*[2]uint64)(p)
	lock.Lock()
	old := *cell
	if op.c == nil || old == pair(op.b) {
		*cell = pair(op.b)
		if op.c != nil {
			*cell = pair(op.c)
		}
	}
	lock.Unlock()
	for i, dst := range op.dst {
		b.Set(dst, t, old[i])
	}
	return engine.Mix(old[0], old[1])
}

func decodeFence(d *lower.Decoder) {
	mode := lower.Mode{Order: lower.AcquireRelease}
	if d.Inst.Op == "membar" {
		mode.Order = lower.Sequential
	}
	if d.Has("gl") {
		mode.Scope = lower.DeviceScope
	}
	mode = d.Mode(mode, "sc", "acq_rel", "acquire", "release")
	d.OneOf("mbarrier_init", "sync_restrict::shared::cluster", "sync_restrict::shared::cta")
	d.Args(0, 0)
	d.Emit(lower.OpFence, fenceOp{mode})
}

type fenceOp struct{ mode lower.Mode }

func (op fenceOp) Run(b engine.Dispatch) { b.Fence(op.mode) }

// Every proxy sees memory alike here.
func decodeProxyFence(d *lower.Decoder) {
	d.Need("alias", "async", "async::generic", "tensormap::generic")
	d.Space(ir.Global, ir.Shared)
	d.Mode(lower.Mode{}, "acquire", "release")
	d.OneOf("sync_restrict::shared::cluster", "sync_restrict::shared::cta")
	d.Args(0, 2)
	d.Emit(lower.OpProxyFence, nil)
}

// maxAtomicBytes is the most that one atom or red changes.
const maxAtomicBytes = 16
