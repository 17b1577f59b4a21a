package x86

// An Op is an AVX2 instruction on 256-bit vectors.
type Op struct {
	Name string // as Go's assembler spells it

	// HalfSource says that its last source is the lower half of a vector, and HalfResult that it makes only that.
	HalfSource, HalfResult bool

	encoding
	format      format
	extension   byte // of the opcode, for a shift
	float       bool // MXCSR affects it
	commutative bool
}

// An encoding is the fields of a VEX instruction that do not depend on its operands.
type encoding struct {
	prefix, escape, opcode byte
	wide                   bool // VEX.W
	short                  bool // 128 bits: VEX.L is clear
}

// The prefixes and opcode maps, as VEX numbers them.
const (
	noPrefix, p66, pF3, pF2 = 0, 1, 2, 3
	m0F, m0F38, m0F3A       = 1, 2, 3
)

// A format says where an instruction's operands go. In all but the last two, the last source may be in memory.
type format uint8

const (
	unary      format = iota // one source
	binary                   // two sources
	blend                    // two sources, and then a selector in a register
	accumulate               // two factors, and then an addend that the result replaces
	shift                    // one source, with the result's register in VEX.vvvv
	extract                  // one source, with the result's register in ModRM.rm
)

func op(name string, f format, prefix, escape, opcode byte, traits ...func(*Op)) *Op {
	o := &Op{Name: name, format: f, encoding: encoding{prefix: prefix, escape: escape, opcode: opcode}}
	for _, trait := range traits {
		trait(o)
	}
	return o
}

func shiftOp(name string, opcode, extension byte) *Op {
	o := op(name, shift, p66, m0F, opcode)
	o.extension = extension
	return o
}

func wide(o *Op)       { o.wide = true }
func float(o *Op)      { o.float = true }
func commutes(o *Op)   { o.commutative = true }
func halfSource(o *Op) { o.HalfSource = true }
func halfResult(o *Op) { o.HalfResult = true }

// The instructions. Floating-point sums and products do not count as commutative, since of two NaNs the first survives.
var (
	VPAND       = op("VPAND", binary, p66, m0F, 0xDB, commutes)
	VPANDN      = op("VPANDN", binary, p66, m0F, 0xDF)
	VPOR        = op("VPOR", binary, p66, m0F, 0xEB, commutes)
	VPXOR       = op("VPXOR", binary, p66, m0F, 0xEF, commutes)
	VPADDB      = op("VPADDB", binary, p66, m0F, 0xFC, commutes)
	VPADDW      = op("VPADDW", binary, p66, m0F, 0xFD, commutes)
	VPADDD      = op("VPADDD", binary, p66, m0F, 0xFE, commutes)
	VPADDQ      = op("VPADDQ", binary, p66, m0F, 0xD4, commutes)
	VPSUBW      = op("VPSUBW", binary, p66, m0F, 0xF9)
	VPSUBD      = op("VPSUBD", binary, p66, m0F, 0xFA)
	VPSUBQ      = op("VPSUBQ", binary, p66, m0F, 0xFB)
	VPSUBUSW    = op("VPSUBUSW", binary, p66, m0F, 0xD9)
	VPMINSW     = op("VPMINSW", binary, p66, m0F, 0xEA, commutes)
	VPMAXSW     = op("VPMAXSW", binary, p66, m0F, 0xEE, commutes)
	VPMULLW     = op("VPMULLW", binary, p66, m0F, 0xD5, commutes)
	VPMULHUW    = op("VPMULHUW", binary, p66, m0F, 0xE4, commutes)
	VPMADDWD    = op("VPMADDWD", binary, p66, m0F, 0xF5, commutes)
	VPMULUDQ    = op("VPMULUDQ", binary, p66, m0F, 0xF4, commutes)
	VPCMPEQB    = op("VPCMPEQB", binary, p66, m0F, 0x74, commutes)
	VPCMPEQD    = op("VPCMPEQD", binary, p66, m0F, 0x76, commutes)
	VPCMPGTB    = op("VPCMPGTB", binary, p66, m0F, 0x64)
	VPCMPGTD    = op("VPCMPGTD", binary, p66, m0F, 0x66)
	VPACKSSWB   = op("VPACKSSWB", binary, p66, m0F, 0x63)
	VPACKSSDW   = op("VPACKSSDW", binary, p66, m0F, 0x6B)
	VPUNPCKLDQ  = op("VPUNPCKLDQ", binary, p66, m0F, 0x62)
	VPUNPCKHDQ  = op("VPUNPCKHDQ", binary, p66, m0F, 0x6A)
	VPUNPCKLQDQ = op("VPUNPCKLQDQ", binary, p66, m0F, 0x6C)
	VPUNPCKHQDQ = op("VPUNPCKHQDQ", binary, p66, m0F, 0x6D)

	VPSHUFB   = op("VPSHUFB", binary, p66, m0F38, 0x00)
	VPMINSD   = op("VPMINSD", binary, p66, m0F38, 0x39, commutes)
	VPMAXSD   = op("VPMAXSD", binary, p66, m0F38, 0x3D, commutes)
	VPMINUD   = op("VPMINUD", binary, p66, m0F38, 0x3B, commutes)
	VPMAXUD   = op("VPMAXUD", binary, p66, m0F38, 0x3F, commutes)
	VPMULLD   = op("VPMULLD", binary, p66, m0F38, 0x40, commutes)
	VPMULDQ   = op("VPMULDQ", binary, p66, m0F38, 0x28, commutes)
	VPCMPEQQ  = op("VPCMPEQQ", binary, p66, m0F38, 0x29, commutes)
	VPCMPGTQ  = op("VPCMPGTQ", binary, p66, m0F38, 0x37)
	VPACKUSDW = op("VPACKUSDW", binary, p66, m0F38, 0x2B)
	VPERMD    = op("VPERMD", binary, p66, m0F38, 0x36)
	VPSRLVD   = op("VPSRLVD", binary, p66, m0F38, 0x45)
	VPSRAVD   = op("VPSRAVD", binary, p66, m0F38, 0x46)
	VPSLLVD   = op("VPSLLVD", binary, p66, m0F38, 0x47)
	VPSRLVQ   = op("VPSRLVQ", binary, p66, m0F38, 0x45, wide)
	VPSLLVQ   = op("VPSLLVQ", binary, p66, m0F38, 0x47, wide)

	VPABSD         = op("VPABSD", unary, p66, m0F38, 0x1E)
	VPMOVSXDQ      = op("VPMOVSXDQ", unary, p66, m0F38, 0x25, halfSource)
	VPMOVZXDQ      = op("VPMOVZXDQ", unary, p66, m0F38, 0x35, halfSource)
	VPMOVZXWD      = op("VPMOVZXWD", unary, p66, m0F38, 0x33, halfSource)
	VPMOVZXBD      = op("VPMOVZXBD", unary, p66, m0F38, 0x31, halfSource)
	VCVTPH2PS      = op("VCVTPH2PS", unary, p66, m0F38, 0x13, halfSource)
	VPBROADCASTB   = op("VPBROADCASTB", unary, p66, m0F38, 0x78, halfSource)
	VPBROADCASTW   = op("VPBROADCASTW", unary, p66, m0F38, 0x79, halfSource)
	VPBROADCASTD   = op("VPBROADCASTD", unary, p66, m0F38, 0x58, halfSource)
	VPBROADCASTQ   = op("VPBROADCASTQ", unary, p66, m0F38, 0x59, halfSource)
	VBROADCASTI128 = op("VBROADCASTI128", unary, p66, m0F38, 0x5A)

	VPERMQ       = op("VPERMQ", unary, p66, m0F3A, 0x00, wide)
	VPBLENDD     = op("VPBLENDD", binary, p66, m0F3A, 0x02)
	VPERM2I128   = op("VPERM2I128", binary, p66, m0F3A, 0x46)
	VINSERTI128  = op("VINSERTI128", binary, p66, m0F3A, 0x38, halfSource)
	VEXTRACTI128 = op("VEXTRACTI128", extract, p66, m0F3A, 0x39, halfResult)
	VSHUFPS      = op("VSHUFPS", binary, noPrefix, m0F, 0xC6)
	VBLENDVPS    = op("VBLENDVPS", blend, p66, m0F3A, 0x4A)
	VBLENDVPD    = op("VBLENDVPD", blend, p66, m0F3A, 0x4B)

	VPSLLW = shiftOp("VPSLLW", 0x71, 6)
	VPSRLW = shiftOp("VPSRLW", 0x71, 2)
	VPSRAW = shiftOp("VPSRAW", 0x71, 4)
	VPSLLD = shiftOp("VPSLLD", 0x72, 6)
	VPSRLD = shiftOp("VPSRLD", 0x72, 2)
	VPSRAD = shiftOp("VPSRAD", 0x72, 4)
	VPSLLQ = shiftOp("VPSLLQ", 0x73, 6)
	VPSRLQ = shiftOp("VPSRLQ", 0x73, 2)

	VADDPS      = op("VADDPS", binary, noPrefix, m0F, 0x58, float)
	VMULPS      = op("VMULPS", binary, noPrefix, m0F, 0x59, float)
	VSUBPS      = op("VSUBPS", binary, noPrefix, m0F, 0x5C, float)
	VMINPS      = op("VMINPS", binary, noPrefix, m0F, 0x5D, float)
	VDIVPS      = op("VDIVPS", binary, noPrefix, m0F, 0x5E, float)
	VMAXPS      = op("VMAXPS", binary, noPrefix, m0F, 0x5F, float)
	VCMPPS      = op("VCMPPS", binary, noPrefix, m0F, 0xC2, float)
	VSQRTPS     = op("VSQRTPS", unary, noPrefix, m0F, 0x51, float)
	VROUNDPS    = op("VROUNDPS", unary, p66, m0F3A, 0x08, float)
	VFMADD231PS = op("VFMADD231PS", accumulate, p66, m0F38, 0xB8, float, commutes)

	VADDPD      = op("VADDPD", binary, p66, m0F, 0x58, float)
	VMULPD      = op("VMULPD", binary, p66, m0F, 0x59, float)
	VSUBPD      = op("VSUBPD", binary, p66, m0F, 0x5C, float)
	VMINPD      = op("VMINPD", binary, p66, m0F, 0x5D, float)
	VDIVPD      = op("VDIVPD", binary, p66, m0F, 0x5E, float)
	VMAXPD      = op("VMAXPD", binary, p66, m0F, 0x5F, float)
	VCMPPD      = op("VCMPPD", binary, p66, m0F, 0xC2, float)
	VSQRTPD     = op("VSQRTPD", unary, p66, m0F, 0x51, float)
	VROUNDPD    = op("VROUNDPD", unary, p66, m0F3A, 0x09, float)
	VFMADD231PD = op("VFMADD231PD", accumulate, p66, m0F38, 0xB8, float, commutes, wide)

	VCVTDQ2PS   = op("VCVTDQ2PS", unary, noPrefix, m0F, 0x5B, float)
	VCVTPS2DQ   = op("VCVTPS2DQ", unary, p66, m0F, 0x5B, float)
	VCVTTPS2DQ  = op("VCVTTPS2DQ", unary, pF3, m0F, 0x5B, float)
	VCVTDQ2PD   = op("VCVTDQ2PD", unary, pF3, m0F, 0xE6, float, halfSource)
	VCVTPS2PD   = op("VCVTPS2PD", unary, noPrefix, m0F, 0x5A, float, halfSource)
	VCVTPD2DQY  = op("VCVTPD2DQY", unary, pF2, m0F, 0xE6, float, halfResult)
	VCVTTPD2DQY = op("VCVTTPD2DQY", unary, p66, m0F, 0xE6, float, halfResult)
	VCVTPD2PSY  = op("VCVTPD2PSY", unary, p66, m0F, 0x5A, float, halfResult)
	VCVTPS2PH   = op("VCVTPS2PH", extract, p66, m0F3A, 0x1D, float, halfResult)
)

// The instructions that only this package emits.
var (
	loadVector   = encoding{prefix: pF3, escape: m0F, opcode: 0x6F}              // VMOVDQU
	storeVector  = encoding{prefix: pF3, escape: m0F, opcode: 0x7F}              // VMOVDQU
	loadHalf     = encoding{prefix: pF3, escape: m0F, opcode: 0x6F, short: true} // VMOVDQU
	storeHalf    = encoding{prefix: pF3, escape: m0F, opcode: 0x7F, short: true} // VMOVDQU
	storeQuarter = encoding{prefix: p66, escape: m0F, opcode: 0xD6, short: true} // VMOVQ
	fromGeneral  = encoding{prefix: p66, escape: m0F, opcode: 0x6E, short: true} // VMOVD
	toGeneral    = encoding{prefix: p66, escape: m0F, opcode: 0x7E, short: true} // VMOVD
	laneSigns    = encoding{escape: m0F, opcode: 0x50}                           // VMOVMSKPS
	byteSigns    = encoding{prefix: p66, escape: m0F, opcode: 0xD7}              // VPMOVMSKB
	testBits     = encoding{prefix: p66, escape: m0F38, opcode: 0x17}            // VPTEST
	loadControl  = encoding{escape: m0F, opcode: 0xAE, short: true}              // VLDMXCSR, with extension 2
	zeroUpper    = encoding{escape: m0F, opcode: 0x77, short: true}              // VZEROUPPER
)
