package randkernel

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Sizes in bytes.
const (
	maxAccess   = 16
	tableBytes  = 64 // of a constant or global table, and the least input
	frameBytes  = 32
	scalarBytes = 16
)

// An address is size bytes, aligned to their size, that the code at hand may use.
type address struct {
	space    string // with its dot; "" is generic
	register string // or a symbol
	offset   int
	size     int
	narrow   bool // the register has 32 bits
}

func (a address) String() string {
	if a.offset == 0 {
		return "[" + a.register + "]"
	}
	return fmt.Sprintf("[%s+%d]", a.register, a.offset)
}

// A threadArray is an array with one slot for each thread. Only its owner writes a slot, and others read it only
// between the barriers of an exchange, so no access races.
type threadArray struct {
	symbol        string // in shared memory; "" for part of the output
	offset        int
	size, stride  int
	scale, rotate int // thread i of n owns slot (i*scale + rotate) % n
}

// layOut chooses the kernel's memory and gives it defined contents. The first array takes the hashes.
func (g *generator) layOut() {
	g.arrays = []threadArray{{offset: g.grow(8 * g.threads()), size: 8, stride: 8, scale: 1}}
	for range g.between(1, 2) {
		r := g.newThreadArray(g.threads())
		r.offset = g.grow(r.stride * g.threads())
		g.arrays = append(g.arrays, r)
	}
	tiles := when(!g.Independent, pick(g.rng, 0, 1, 1, 2))
	for i := range tiles {
		r := g.newThreadArray(g.blockThreads())
		r.symbol = fmt.Sprint("tile", i)
		g.declare(r.symbol, func() string {
			if i == 0 && g.chance(30) {
				g.Shared = r.stride * g.blockThreads()
				return ".extern .shared .align 16 .b8 tile0[]"
			}
			return fmt.Sprintf(".shared .align 16 .b8 %s[%d]", r.symbol, r.stride*g.blockThreads())
		})
		g.arrays = append(g.arrays, r)
		g.fill(g.slot(r, g.tid))
	}
	if g.chance(40) {
		g.makeFrame()
	}
	if g.Heap {
		g.allocate()
	}
	if g.chance(25) && !g.Independent {
		g.makeSharedCells()
	}
	if tiles > 0 || g.sharedCellOp != "" {
		g.synchronize()
	}
}

// grow adds n bytes to the output and returns their offset.
func (g *generator) grow(n int) int {
	offset := len(g.Output)
	g.Output = append(g.Output, g.data((n+maxAccess-1)&-maxAccess)...)
	return offset
}

func (g *generator) newThreadArray(slots int) threadArray {
	r := threadArray{size: pick(g.rng, 1, 2, 4, 4, 4, 4, 8, 8, 16), scale: 1}
	r.stride = r.size * pick(g.rng, 1, 1, 1, 1, 2, 3)
	switch g.below(6) {
	case 0: // backwards
		r.scale, r.rotate = -1, slots-1
	case 1: // scattered, by a prime that is more than any block or grid
		r.scale, r.rotate = 7919, g.below(slots)
	}
	return r
}

// slot returns the part of an array that belongs to a thread of this block.
func (g *generator) slot(r threadArray, tid string) address {
	index, slots := tid, g.blockThreads()
	if r.symbol == "" {
		index, slots = g.gid, g.threads()
		if tid != g.tid {
			index = g.temp(b32, "mad.lo.s32", g.blockID, g.blockThreads(), tid)
		}
	}
	if r.scale != 1 {
		index = g.temp(b32, "mad.lo.s32", index, r.scale, r.rotate)
	}
	if r.scale > 1 {
		index = g.temp(b32, "rem.u32", index, slots)
	}
	a := address{space: ".global", register: g.out, offset: r.offset, size: r.size}
	if r.symbol != "" {
		a = g.symbol(".shared", r.symbol, r.size)
	}
	return g.indexed(a, index, r.stride)
}

// symbol returns the address of a variable's first bytes, in a register.
func (g *generator) symbol(space, name string, size int) address {
	if space == ".shared" && g.chance(70) {
		return address{space: space, register: g.temp(b32, "mov.u32", name), size: size, narrow: true}
	}
	return address{space: space, register: g.temp(b64, "mov.u64", name), size: size}
}

// indexed returns a moved by index times stride, in one of the ways that compilers write it.
func (g *generator) indexed(a address, index string, stride int) address {
	if a.narrow {
		a.register = g.temp(b32, "mad.lo.s32", index, stride, a.register)
		return a
	}
	var distance string
	switch g.below(8) {
	case 0:
		a.register = g.temp(b64, g.choose("mad.wide.{s,u}32"), index, stride, a.register)
		return a
	case 1:
		distance = g.temp(b64, "mul.lo.s64", g.temp(b64, g.choose("cvt.{s64.s32,u64.u32}"), index), stride)
	case 2: // through an index that is negative, or that crosses the sign bit, in some threads
		sign, bias := "s", -g.between(1, 100)
		if g.chance(50) {
			sign, bias = "u", bias+1<<31
		}
		distance = g.temp(b64, "mul.wide."+sign+"32", g.temp(b32, "add.s32", index, bias), stride)
		distance = g.temp(b64, "sub.s64", distance, bias*stride)
	default:
		distance = g.temp(b64, g.choose("mul.wide.{s,u}32"), index, stride)
	}
	a.register = g.temp(b64, "add.s64", a.register, distance)
	return a
}

// generic returns the same bytes by their generic address.
func (g *generator) generic(a address) address {
	if a.narrow {
		a.register, a.narrow = g.temp(b64, "cvt.u64.u32", a.register), false
	}
	if a.space != "" {
		a.register, a.space = g.temp(b64, "cvta"+a.space+".u64", a.register), ""
	}
	return a
}

// pointer returns a register with a's generic address.
func (g *generator) pointer(a address) string {
	a = g.generic(a)
	if a.offset != 0 {
		return g.temp(b64, "add.s64", a.register, a.offset)
	}
	return a.register
}

func (g *generator) makeFrame() {
	g.frame = "frame"
	g.locals = fmt.Sprintf("\t.local .align 16 .b8 frame[%d];\n", frameBytes)
	a := g.symbol(".local", g.frame, maxAccess)
	for ; a.offset < frameBytes; a.offset += maxAccess {
		g.fill(a)
	}
}

// allocate has each thread take frameBytes from the device's heap, which it keeps.
func (g *generator) allocate() {
	g.declare("malloc", func() string { return ".extern .func (.param .b64 p) malloc(.param .b64 size)" })
	g.heap = g.register(b64)
	g.emit("call (%s), malloc, (%d)", g.heap, frameBytes)
	for offset := 0; offset < frameBytes; offset += maxAccess {
		g.fill(address{register: g.heap, offset: offset, size: maxAccess})
	}
}

// fill defines every byte of a.
func (g *generator) fill(a address) {
	if a.size <= 4 {
		g.instruction(fmt.Sprintf("st%s.b%d", a.space, 8*a.size), a, g.value(b32))
		return
	}
	words := []string{g.value(b32)}
	for len(words) < a.size/4 {
		words = append(words, g.operand(b32))
	}
	g.instruction(fmt.Sprintf("st%s.v%d.b32", a.space, len(words)), a, vector(words...))
}

// ownMemory returns at least the given number of bytes, at most 8, that no other thread is using.
func (g *generator) ownMemory(least int) address {
	if g.heap != "" && g.chance(50) {
		size := max(least, pick(g.rng, 1, 4, 4, 8, 16))
		return g.indexed(address{space: ".global", register: g.heap, size: size}, g.bounded(frameBytes/size), size)
	}
	if g.frame != "" && g.chance(35) {
		size := max(least, pick(g.rng, 1, 2, 4, 4, 8, 16))
		a := g.symbol(".local", g.frame, size)
		if g.chance(30) {
			a.offset = size * g.below(frameBytes/size)
			return a
		}
		return g.indexed(a, g.bounded(frameBytes/size), size)
	}
	if !g.isKernel() {
		return g.callerMemory
	}
	r := pick(g.rng, g.arrays[1:]...)
	if r.size < least {
		r = g.arrays[0]
	}
	return g.slot(r, g.tid)
}

// useOwnMemory loads, stores or atomically changes memory that only this thread uses.
func (g *generator) useOwnMemory() {
	a := g.ownMemory(1)
	mayBeLocal := a.space == ".local" || a.space == ""
	if a.size >= 4 && g.chance(10) { // one access whose threads are in different spaces
		register := g.temp(b64, "selp.b64", g.pointer(a), g.pointer(g.ownMemory(4)), g.condition())
		a, mayBeLocal = address{register: register, size: 4}, true
	} else if g.chance(20) {
		a = g.generic(a)
	}
	switch n := g.below(10); {
	case n < 3:
		g.load(a, "")
	case n < 4 && a.size >= 4 && !mayBeLocal:
		g.atomic(a)
	default:
		g.store(a)
		if g.chance(40) {
			g.load(a, "")
		}
	}
}

// part chooses an aligned part of a, and a type and a vector length that cover it.
func (g *generator) part(a address) (part address, typ string, length int) {
	if a.size > 1 && g.chance(20) {
		a.size /= 2
		a.offset += a.size * g.below(2)
	}
	length = pick(g.rng, 1, 1, 1, 1, 2, 4)
	length = max(min(length, a.size), a.size/8)
	bits := 8 * a.size / length
	if bits >= 32 && g.chance(35) {
		return a, fmt.Sprint("f", bits), length
	}
	return a, fmt.Sprint(g.choose("{s,u}"), bits), length
}

func (g *generator) load(a address, qualifier string) {
	a, typ, length := g.part(a)
	c := classOf(typ)
	if length == 1 {
		if c < b64 && g.chance(50) { // extended to a wider register
			c = pick(g.rng, b32, b32, b64)
		}
		g.assign(c, "ld"+a.space+qualifier+"."+typ, a)
		return
	}
	elements := make([]string, length)
	for i := range elements {
		elements[i] = g.keep(c, g.register(c))
	}
	g.instruction(fmt.Sprintf("ld%s%s.v%d.%s", a.space, qualifier, length, typ), vector(elements...), a)
}

func (g *generator) store(a address) {
	a, typ, length := g.part(a)
	elements := make([]string, length)
	for i := range elements {
		elements[i] = g.withoutNaN(classOf(typ), g.value(classOf(typ)))
	}
	op, data := "st"+a.space, elements[0]
	if length > 1 {
		op, data = fmt.Sprint(op, ".v", length), vector(elements...)
	}
	if g.chance(20) {
		op = g.guard() + op
	}
	g.instruction(op+"."+typ, a, data)
}

// atomic changes memory that no other thread uses, so that any operation and its result are defined.
func (g *generator) atomic(a address) {
	c := b32
	if a.size >= 8 && g.chance(50) {
		c = b64
	}
	op := fmt.Sprint(g.choose("{add.u,min.s,max.u,and.b,or.b,xor.b,exch.b,cas.b}"), classes[c].bits)
	sources := []any{a, g.operand(c)}
	if strings.HasPrefix(op, "cas") {
		sources = append(sources, g.value(c))
	}
	g.assign(c, "atom"+a.space+"."+op, sources...)
}

// loadFromPeer reads another thread's slot: a neighbour's, the same one in every thread, or any.
func (g *generator) loadFromPeer() {
	var peer string
	switch n := g.blockThreads(); g.below(4) {
	case 0:
		peer = g.temp(b32, "sub.s32", n-1, g.tid)
	case 1:
		peer = g.temp(b32, "rem.u32", g.temp(b32, "add.s32", g.tid, g.between(1, 33)), n)
	case 2:
		peer = g.temp(b32, "rem.u32", pick(g.rng, g.uniforms...), n)
	default:
		peer = g.temp(b32, "rem.u32", g.value(b32), n)
	}
	g.load(g.slot(g.arrays[max(g.between(1, len(g.arrays)-1), g.below(len(g.arrays)))], peer), "")
}

// table returns the start of a module variable that has an initialiser and is never written.
func (g *generator) table(space string, size int) address {
	name := space[1:] + "_table"
	return g.symbol(space, g.declare(name, func() string {
		data, words := g.data(tableBytes), make([]string, tableBytes/4)
		for i := range words {
			words[i] = fmt.Sprint(binary.LittleEndian.Uint32(data[4*i:]))
		}
		return fmt.Sprintf("%s .align 16 .u32 %s[%d] = %s", space, name, len(words), vector(words...))
	}), size)
}

// loadTable reads memory that nothing writes: the parameters, a module variable or the input.
func (g *generator) loadTable() {
	size := pick(g.rng, 1, 2, 4, 4, 4, 4, 8, 8, 16)
	a := address{space: ".global", register: g.in, size: size}
	switch n := g.below(10); {
	case n < 3 || !g.isKernel():
		a = g.table(g.choose("{.const,.const,.global}"), size)
	case n < 4:
		g.load(address{space: ".param", register: "s", offset: size * g.below(scalarBytes/size), size: size}, "")
		return
	case n < 8: // contiguous or strided
		a.offset = size * g.below(2)
		g.load(g.indexed(a, pick(g.rng, g.gid, g.gid, g.tid), size*pick(g.rng, 1, 1, 1, 2)), g.choose("{,,.nc}"))
		return
	}
	if g.chance(30) {
		a = g.indexed(a, g.uniform(tableBytes/size), size)
	} else {
		a = g.indexed(a, g.bounded(tableBytes/size), size)
	}
	if g.chance(15) {
		a = g.generic(a)
	}
	g.load(a, "")
}
