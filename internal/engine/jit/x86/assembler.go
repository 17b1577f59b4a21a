package x86

import (
	byteorder "encoding/binary"
	"math/bits"
)

// A general is a general register, by its number in an instruction.
type general uint8

// Generated code leaves the stack pointer and the frame pointer alone.
const (
	rax general = iota // for use within one node
	rcx                // the current row's offset in an array of vectors
	rdx
	rbx // the current row
	rsp
	_
	rsi // Registers
	rdi // Frame
	r8
	r9
	r10
	r11
	r12 // Threads
	r13 // the loop's own
	r14
	r15 // likewise

	noIndex = rsp // which is how an instruction says that it has none
)

// An operand is a register, a place in memory or a constant of the pool: what ModRM.rm can name.
type operand struct {
	kind   operandKind
	base   general // or the register
	index  general
	scale  int
	offset int
}

type operandKind uint8

const (
	inRegister operandKind = iota
	inMemory
	inPool
)

func register[T general | int](r T) operand { return operand{base: general(r)} }

func at(base general, offset int) operand {
	return operand{kind: inMemory, base: base, index: noIndex, scale: 1, offset: offset}
}

func (o operand) indexed(index general, scale int) operand {
	o.index, o.scale = index, scale
	return o
}

// An assembler encodes instructions. Constants go in a pool, which follows them.
type assembler struct {
	code      []byte
	pool      [][Lanes]uint32
	poolIndex map[[Lanes]uint32]int
	poolUses  []poolUse
}

// A poolUse is a displacement that counts from the end of its instruction to the pool.
type poolUse struct{ at, end int }

func (a *assembler) bytes(b ...byte) { a.code = append(a.code, b...) }

func (a *assembler) word(x int) { a.code = byteorder.LittleEndian.AppendUint32(a.code, uint32(x)) }

func (a *assembler) constant(words [Lanes]uint32) operand {
	i, ok := a.poolIndex[words]
	if !ok {
		i = len(a.pool)
		a.poolIndex[words] = i
		a.pool = append(a.pool, words)
	}
	return operand{kind: inPool, offset: i * VectorBytes}
}

// modRM emits the bytes that name an instruction's operands, and any immediate.
func (a *assembler) modRM(reg int, o operand, immediate ...byte) {
	const (
		byteOffset, wordOffset, direct = 1 << 6, 2 << 6, 3 << 6
		withIndex, relative            = 4, 5
	)
	field := byte(reg&7) << 3
	switch o.kind {
	case inRegister:
		a.bytes(direct | field | byte(o.base&7))
	case inPool:
		a.bytes(field | relative)
		a.poolUses = append(a.poolUses, poolUse{at: len(a.code), end: len(a.code) + 4 + len(immediate)})
		a.word(o.offset)
	default:
		small := o.offset == int(int8(o.offset))
		if small {
			field |= byteOffset
		} else {
			field |= wordOffset
		}
		if o.index == noIndex && o.base&7 != withIndex {
			a.bytes(field | byte(o.base&7))
		} else {
			a.bytes(field|withIndex, byte(bits.TrailingZeros(uint(o.scale)))<<6|byte(o.index&7)<<3|byte(o.base&7))
		}
		if small {
			a.bytes(byte(o.offset))
		} else {
			a.word(o.offset)
		}
	}
	a.bytes(immediate...)
}

// upperBits returns the R, X and B bits of a prefix.
func upperBits(reg int, o operand) byte {
	return byte(reg>>3)<<2 | byte(o.index>>3)<<1 | byte(o.base>>3)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (a *assembler) vexPrefix(e encoding, upper byte, second int) {
	last := byte(^second&15)<<3 | bit(!e.short)<<2 | e.prefix
	if upper&3 == 0 && !e.wide && e.escape == m0F {
		a.bytes(0xC5, ^upper<<5&0x80|last, e.opcode)
		return
	}
	a.bytes(0xC4, ^upper<<5|e.escape, bit(e.wide)<<7|last, e.opcode)
}

// vex emits a vector instruction. second is the register in VEX.vvvv, or zero if it has none.
func (a *assembler) vex(e encoding, reg, second int, o operand, immediate ...byte) {
	a.vexPrefix(e, upperBits(reg, o), second)
	a.modRM(reg, o, immediate...)
}

// A scalarOp is an instruction on general registers. Some take the place of a register for an extension of the opcode.
type scalarOp struct {
	opcode    string
	extension general
}

var (
	load               = scalarOp{opcode: "\x8B"}
	store              = scalarOp{opcode: "\x89"}
	storeByte          = scalarOp{opcode: "\x88"}
	loadByte           = scalarOp{opcode: "\x0F\xB6"}
	loadShort          = scalarOp{opcode: "\x0F\xB7"}
	loadAddress        = scalarOp{opcode: "\x8D"}
	addTo              = scalarOp{opcode: "\x01"}
	andWith            = scalarOp{opcode: "\x23"}
	orWith             = scalarOp{opcode: "\x0B"}
	compareWith        = scalarOp{opcode: "\x3B"}
	lowestBit          = scalarOp{opcode: "\x0F\xBC"}
	populationCount    = scalarOp{opcode: "\x0F\xB8"}
	multiplyByByte     = scalarOp{opcode: "\x6B"}
	storeByteImmediate = scalarOp{"\xC6", 0}
	addByte            = scalarOp{"\x83", 0}
	andByte            = scalarOp{"\x83", 4}
	xorByte            = scalarOp{"\x83", 6}
	compareByte        = scalarOp{"\x83", 7}
	prefetch           = scalarOp{"\x0F\x18", 1}
)

// The prefixes that come before REX.
const shortOperands, repeat = 0x66, 0xF3

// scalar emits an instruction on 64 bits if wide, and otherwise on 32.
func (a *assembler) scalar(op scalarOp, wide bool, r general, o operand, immediate ...byte) {
	const rex = 0x40
	reg := int(r | op.extension)
	if flags := bit(wide)<<3 | upperBits(reg, o); flags != 0 {
		a.bytes(rex | flags)
	}
	a.code = append(a.code, op.opcode...)
	a.modRM(reg, o, immediate...)
}

func (a *assembler) loadImmediate(r general, value uint64) {
	const rex, rexWide, opcode = 0x40, 0x48, 0xB8
	if value>>32 == 0 {
		a.bytes(rex|byte(r>>3), opcode|byte(r&7))
		a.word(int(value))
		return
	}
	a.bytes(rexWide|byte(r>>3), opcode|byte(r&7))
	a.code = byteorder.LittleEndian.AppendUint64(a.code, value)
}

// A condition is the opcode of a jump.
type condition string

const (
	always    condition = "\xE9"
	ifZero    condition = "\x0F\x84"
	ifNotZero condition = "\x0F\x85"
	ifLess    condition = "\x0F\x8C"
)

// jump emits a jump, and returns it for aim.
func (a *assembler) jump(c condition) (end int) {
	a.code = append(a.code, c...)
	a.word(0)
	return len(a.code)
}

func (a *assembler) aim(jump, target int) {
	byteorder.LittleEndian.PutUint32(a.code[jump-4:], uint32(target-jump))
}

// land makes jumps go to the next instruction.
func (a *assembler) land(jumps ...int) {
	for _, jump := range jumps {
		a.aim(jump, len(a.code))
	}
}

// finish appends the pool, and returns the code.
func (a *assembler) finish() []byte {
	a.code = append(a.code, make([]byte, -len(a.code)&(VectorBytes-1))...)
	for _, use := range a.poolUses {
		offset := byteorder.LittleEndian.Uint32(a.code[use.at:])
		byteorder.LittleEndian.PutUint32(a.code[use.at:], offset+uint32(len(a.code)-use.end))
	}
	for _, words := range a.pool {
		for _, word := range words {
			a.word(int(word))
		}
	}
	return a.code
}
