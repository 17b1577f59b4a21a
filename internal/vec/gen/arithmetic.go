package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func not(a vector) vector { return do(VPXOR, a, splat64(math.MaxUint64)) }

func unary(f func(a vector) vector) recipe {
	return lanewise(func(a, _, _ vector) vector { return f(a) })
}

// then applies f to each vector that first computes.
func then(first recipe, f func(vector) vector) recipe {
	return func(a, b, c row) row {
		out := first(a, b, c)
		return unary(f)(out, out, out)
	}
}

// plus adds the third source to what first computes.
func plus(add any, first recipe) recipe {
	return func(a, b, c row) row { return binary(add)(first(a, b, c), c, c) }
}

func low16(a vector) vector { return do(VPAND, a, splat32(0xFFFF)) }

// signed extends the low bits of 32-bit lanes.
func signed(a vector, bits int) vector { return do(VPSRAD, do(VPSLLD, a, U8(32-bits)), U8(32-bits)) }

func integers() {
	kernel("move32; cvt.{u,s}32.{u,s}32; cvt.{u,s}32.u{8,16}; cvt.{u,s}16.u8", "w=w", unary(func(a vector) vector { return a }))
	kernel("move64; cvt.{u,s}64.{u,s}64", "d=d", unary(func(a vector) vector { return a }))
	for name, op := range ordered(map[string]any{"and": VPAND, "or": VPOR, "xor": VPXOR}) {
		kernel(name+".b{32,16}", "w=ww", binary(op))
		kernel(name+".b64", "d=dd", binary(op))
	}
	kernel("not.b32", "w=w", unary(not))
	kernel("not.b64", "d=d", unary(not))
	kernel("selp.{b32,u32,s32,f32,b16,u16,s16}", "w=wwp", lanewise(func(a, b, p vector) vector { return do(VBLENDVPS, b, a, p) }))
	kernel("selp.{b,u,s,f}64", "d=ddp", func(a, b, p row) row {
		return lanewise(func(a, b, p vector) vector { return do(VBLENDVPD, b, a, p) })(a, b, widen(VPMOVSXDQ, p[0]))
	})

	kernel("add.{s,u}32", "w=ww", binary(VPADDD))
	kernel("sub.{s,u}32", "w=ww", binary(VPSUBD))
	kernel("add.{s,u}16", "w=ww", binary(VPADDW))
	kernel("sub.{s,u}16", "w=ww", binary(VPSUBW))
	kernel("add.{s,u}64", "d=dd", binary(VPADDQ))
	kernel("sub.{s,u}64", "d=dd", binary(VPSUBQ))
	kernel("neg.s32", "w=w", unary(func(a vector) vector { return do(VPSUBD, splat32(0), a) }))
	kernel("neg.s64", "d=d", unary(func(a vector) vector { return do(VPSUBQ, splat32(0), a) }))
	kernel("abs.s32", "w=w", unary(func(a vector) vector { return do(VPABSD, a) }))
	kernel("min.s32", "w=ww", binary(VPMINSD))
	kernel("max.s32", "w=ww", binary(VPMAXSD))
	kernel("min.u{32,16}", "w=ww", binary(VPMINUD))
	kernel("max.u{32,16}", "w=ww", binary(VPMAXUD))
	for name, greater := range ordered(map[string]func(a, b vector) vector{
		"s64": func(a, b vector) vector { return do(VPCMPGTQ, a, b) },
		"u64": func(a, b vector) vector {
			return do(VPCMPGTQ, do(VPXOR, a, splat64(1<<63)), do(VPXOR, b, splat64(1<<63)))
		},
	}) {
		kernel("min."+name, "d=dd", lanewise(func(a, b, _ vector) vector { return do(VBLENDVPD, a, b, greater(a, b)) }))
		kernel("max."+name, "d=dd", lanewise(func(a, b, _ vector) vector { return do(VBLENDVPD, b, a, greater(a, b)) }))
	}
	products()
	quotients()
	bitFields()
}

func products() {
	kernel("mul.lo.{s,u}32; mul.wide.u16", "w=ww", binary(VPMULLD))
	kernel("mul.lo.{s,u}16", "w=ww", binary(VPMULLW))
	kernel("mul.wide.s16", "w=ww", binary(VPMADDWD)) // the upper halves are zero
	kernel("mad.lo.{s,u}32; mad.wide.u16", "w=www", plus(VPADDD, binary(VPMULLD)))
	for sign, multiply := range ordered(map[string]any{"s": VPMULDQ, "u": VPMULUDQ}) {
		wide := func(a, b, c row) row { return binary(multiply)(widen(VPMOVZXDQ, a[0]), widen(VPMOVZXDQ, b[0]), c) }
		kernel("mul.wide."+sign+"32", "d=ww", wide)
		kernel("mad.wide."+sign+"32", "d=wwd", plus(VPADDQ, wide))
		kernel("mul.hi."+sign+"32", "w=ww", lanewise(func(a, b, _ vector) vector {
			odd := do(multiply, do(VPSRLQ, a, U8(32)), do(VPSRLQ, b, U8(32)))
			return do(VPBLENDD, do(VPSRLQ, do(multiply, a, b), U8(32)), odd, U8(0xAA))
		}))
	}
	long := lanewise(func(a, b, _ vector) vector {
		cross := do(VPADDQ, do(VPMULUDQ, do(VPSRLQ, a, U8(32)), b), do(VPMULUDQ, a, do(VPSRLQ, b, U8(32))))
		return do(VPADDQ, do(VPMULUDQ, a, b), do(VPSLLQ, cross, U8(32)))
	})
	kernel("mul.lo.{s,u}64", "d=dd", long)
	kernel("mad.lo.{s,u}64", "d=ddd", plus(VPADDQ, long))
}

// narrowed converts two vectors of 64-bit lanes with an instruction that halves each, and joins the results.
func narrowed(instruction any, r row) vector {
	low, high := YMM(), XMM()
	emit(instruction, r[0], low.AsX())
	emit(instruction, r[1], high)
	return do(VINSERTI128, low, high, U8(1))
}

// quotients divide through float64, which holds every 32-bit quotient exactly. Dividing by zero gives all ones.
func quotients() {
	bias := func() vector { return splat64(math.Float64bits(1 << 31)) }
	flip := func(a vector) vector { return do(VPXOR, a, splat32(1<<31)) }
	unsigned := func(a vector) row {
		r := widen(VCVTDQ2PD, flip(a))
		return binary(VADDPD)(r, row{bias()}, r)
	}
	for sign, divide := range ordered(map[string]func(a, b vector) vector{
		"s": func(a, b vector) vector {
			return narrowed(VCVTTPD2DQY, binary(VDIVPD)(widen(VCVTDQ2PD, a), widen(VCVTDQ2PD, b), row{a}))
		},
		"u": func(a, b vector) vector {
			whole := then(binary(VDIVPD), func(q vector) vector { return do(VSUBPD, do(VROUNDPD, q, U8(11)), bias()) })
			return flip(narrowed(VCVTTPD2DQY, whole(unsigned(a), unsigned(b), row{a})))
		},
	}) {
		zero := func(result, b vector) vector { return do(VPOR, result, do(VPCMPEQD, b, splat32(0))) }
		kernel("div."+sign+"32", "w=ww", lanewise(func(a, b, _ vector) vector { return zero(divide(a, b), b) }))
		kernel("rem."+sign+"32", "w=ww", lanewise(func(a, b, _ vector) vector {
			return zero(do(VPSUBD, a, do(VPMULLD, divide(a, b), b)), b)
		}))
	}
}

func bitFields() {
	kernel("shl.b32", "w=ww", binary(VPSLLVD))
	kernel("shl.b16", "w=ww", then(binary(VPSLLVD), low16))
	kernel("shr.{u,b}{32,16}", "w=ww", binary(VPSRLVD))
	kernel("shr.s32", "w=ww", binary(VPSRAVD))
	long := func(f func(a, n, _ vector) vector) recipe {
		return func(a, n, _ row) row { return lanewise(f)(a, widen(VPMOVZXDQ, n[0]), a) }
	}
	kernel("shl.b64", "d=dw", long(func(a, n, _ vector) vector { return do(VPSLLVQ, a, n) }))
	kernel("shr.{u,b}64", "d=dw", long(func(a, n, _ vector) vector { return do(VPSRLVQ, a, n) }))
	kernel("shr.s64", "d=dw", long(func(a, n, _ vector) vector {
		negative := do(VPCMPGTQ, splat32(0), a)
		return do(VPXOR, do(VPSRLVQ, do(VPXOR, a, negative), n), negative)
	}))
	funnel := func(low, high, right vector) vector {
		return do(VPOR, do(VPSRLVD, low, right), do(VPSLLVD, high, do(VPSUBD, splat32(32), right)))
	}
	kernel("shf.r.wrap.b32", "w=www", lanewise(func(a, b, n vector) vector { return funnel(a, b, do(VPAND, n, splat32(31))) }))
	kernel("shf.l.wrap.b32", "w=www", lanewise(func(a, b, n vector) vector {
		return funnel(a, b, do(VPSUBD, splat32(32), do(VPAND, n, splat32(31))))
	}))
	kernel("bfe.u32", "w=www", lanewise(func(a, start, length vector) vector {
		beyond := do(VPSLLVD, splat64(math.MaxUint64), do(VPAND, length, splat32(0xFF)))
		return do(VPANDN, beyond, do(VPSRLVD, a, do(VPAND, start, splat32(0xFF))))
	}))

	kernel("popc.b32", "w=w", unary(func(a vector) vector {
		fold := func(a vector, shift uint8, mask uint32) vector {
			return do(VPADDD, do(VPAND, a, splat32(mask)), do(VPAND, do(VPSRLD, a, U8(shift)), splat32(mask)))
		}
		bytes := fold(fold(fold(a, 1, 0x55555555), 2, 0x33333333), 4, 0x0F0F0F0F)
		return do(VPSRLD, do(VPMULLD, bytes, splat32(0x01010101)), U8(24))
	}))
	kernel("clz.b32", "w=w", unary(func(a vector) vector {
		// The exponent of a as a float, once the bit that could round it up is cleared.
		exponent := do(VPSRLD, do(VCVTDQ2PS, do(VPANDN, do(VPSRLD, a, U8(8)), a)), U8(23))
		return do(VPMINSD, do(VPSUBUSW, splat32(127+31), exponent), splat32(32))
	}))

	kernel("unpack.b32.b64 b32 at 4", "w=d", func(a, _, _ row) row { return row{halves(a, 1)} })
	kernel("unpack.b16.b32 b16 at 2", "w=w", unary(func(a vector) vector { return do(VPSRLD, a, U8(16)) }))
	kernel("pack.b32.b16 b16 at 2", "w=ww", lanewise(func(a, b, _ vector) vector { return do(VPOR, a, do(VPSLLD, b, U8(16))) }))
	kernel("pack.b64.b32 b32 at 4", "d=ww", func(a, b, c row) row {
		return lanewise(func(a, b, _ vector) vector { return do(VPOR, a, do(VPSLLQ, b, U8(32))) })(
			widen(VPMOVZXDQ, a[0]), widen(VPMOVZXDQ, b[0]), c)
	})
}

// The predicates of VCMPPS and VCMPPD, by PTX's names.
var floatTests = map[string]uint8{
	"eq": 0, "lt": 1, "le": 2, "nan": 3, "neu": 4, "geu": 5, "gtu": 6, "num": 7,
	"equ": 8, "ltu": 9, "leu": 10, "ne": 12, "ge": 13, "gt": 14,
}

func isNaN(a vector) vector { return do(VCMPPS, a, a, U8(floatTests["nan"])) }

// canonical replaces each 32-bit NaN with the one that a GPU gives.
func canonical(a vector) vector { return do(VBLENDVPS, a, splat32(0x7FFFFFFF), isNaN(a)) }

func floats() {
	single := func(forms, shape string, compute recipe) { kernel(forms, shape, then(compute, canonical)) }
	fused := func(instruction any) recipe {
		return lanewise(func(a, b, c vector) vector {
			emit(instruction, a, b, c)
			return c
		})
	}
	single("add{,.rn}{,.ftz}.f32; add.rz.f32", "w=ww", binary(VADDPS))
	single("sub{,.rn}{,.ftz}.f32", "w=ww", binary(VSUBPS))
	single("mul{,.rn}{,.ftz}.f32", "w=ww", binary(VMULPS))
	single("{fma,mad}.rn{,.ftz}.f32; fma.{rm,rz}.f32", "w=www", fused(VFMADD231PS))
	kernel("add{,.rn}.f32 loose", "w=ww", binary(VADDPS))
	kernel("sub{,.rn}.f32 loose", "w=ww", binary(VSUBPS))
	kernel("mul{,.rn}.f32 loose", "w=ww", binary(VMULPS))
	kernel("fma.rn.f32 loose", "w=www", fused(VFMADD231PS))
	kernel("neg.f32 loose", "w=w", unary(func(a vector) vector { return do(VPXOR, a, splat32(1<<31)) }))
	single("div.rn{,.ftz}.f32", "w=ww", binary(VDIVPS))
	single("rcp.rn{,.ftz}.f32", "w=w", unary(func(a vector) vector { return do(VDIVPS, splat32(math.Float32bits(1)), a) }))
	single("sqrt.rn{,.ftz}.f32", "w=w", unary(func(a vector) vector { return do(VSQRTPS, a) }))
	single("neg.f32", "w=w", unary(func(a vector) vector { return do(VPXOR, a, splat32(1<<31)) }))
	single("abs.f32", "w=w", unary(func(a vector) vector { return do(VPAND, a, splat32(1<<31-1)) }))

	// A NaN yields to the other operand, and of two zeros the negative is the less.
	extreme := func(pick, zeros any) recipe {
		return lanewise(func(a, b, _ vector) vector {
			a = do(VBLENDVPS, a, b, isNaN(a))
			b = do(VBLENDVPS, b, a, isNaN(b))
			return do(zeros, do(pick, a, b), do(pick, b, a))
		})
	}
	single("min.f32", "w=ww", extreme(VMINPS, VPOR))
	single("max.f32", "w=ww", extreme(VMAXPS, VPAND))
	kernel("cvt.sat.f32.f32", "w=w", unary(func(a vector) vector {
		return do(VMINPS, do(VMAXPS, a, splat32(0)), splat32(math.Float32bits(1)))
	}))
	kernel("copysign.f32", "w=ww", lanewise(func(a, b, _ vector) vector {
		return do(VPOR, do(VPAND, a, splat32(1<<31)), do(VPANDN, splat32(1<<31), b))
	}))
	for name, mode := range ordered(map[string]uint8{"rni": 8, "rmi": 9, "rpi": 10, "rzi": 11}) {
		single("cvt."+name+".f32.f32", "w=w", unary(func(a vector) vector { return do(VROUNDPS, a, U8(mode)) }))
	}

	// A 64-bit NaN keeps its payload, so the order of operands decides which survives.
	kernel("add{,.rn,.rm,.rp}.f64", "d=dd", lanewise(func(a, b, _ vector) vector { return do(VADDPD, b, a) }))
	kernel("sub{,.rn}.f64", "d=dd", lanewise(func(a, b, _ vector) vector { return prefer(b, do(VSUBPD, a, b)) }))
	kernel("mul{,.rn,.rm,.rp}.f64", "d=dd", lanewise(func(a, b, _ vector) vector { return do(VMULPD, b, a) }))
	kernel("{fma,mad}.rn.f64", "d=ddd", lanewise(func(a, b, c vector) vector {
		out := do(VMOVDQU, c)
		VFMADD231PD(a, b, out)
		return prefer(b, prefer(c, out))
	}))
	kernel("neg.f64", "d=d", unary(func(a vector) vector { return prefer(a, do(VPXOR, a, splat64(1<<63))) }))
	kernel("abs.f64", "d=d", unary(func(a vector) vector { return prefer(a, do(VPANDN, splat64(1<<63), a)) }))
	kernel("rcp.rn.f64", "d=d", unary(func(a vector) vector { return do(VDIVPD, splat64(math.Float64bits(1)), a) }))
	kernel("div.rn.f64", "d=dd", binary(VDIVPD))
	kernel("sqrt.rn.f64", "d=d", unary(func(a vector) vector { return do(VSQRTPD, a) }))
}

// prefer returns the 64-bit operand, made quiet, where it is a NaN, and result elsewhere.
func prefer(operand, result vector) vector {
	return do(VBLENDVPD, result, do(VPOR, operand, splat64(1<<51)), do(VCMPPD, operand, operand, U8(floatTests["nan"])))
}

func comparisons() {
	for name, test := range ordered(floatTests) {
		kernel("setp."+name+"{,.ftz}.f32", "p=ww", lanewise(func(a, b, _ vector) vector { return do(VCMPPS, a, b, U8(test)) }))
		kernel("setp."+name+".f64", "p=dd", lanewise(func(a, b, _ vector) vector { return do(VCMPPD, a, b, U8(test)) }))
	}
	for _, size := range []struct {
		shape, all, signed, unsigned string
		equal, greater               any
		sign                         uint64
	}{
		{"p=ww", "{s,u,b}{32,16}", "s32", "u{32,16}", VPCMPEQD, VPCMPGTD, 1<<63 | 1<<31},
		{"p=dd", "{s,u,b}64", "s64", "u64", VPCMPEQQ, VPCMPGTQ, 1 << 63},
	} {
		kernel("setp.eq."+size.all, size.shape, binary(size.equal))
		kernel("setp.ne."+size.all, size.shape, then(binary(size.equal), not))
		for _, types := range []string{size.signed, size.unsigned} {
			greater := lanewise(func(a, b, _ vector) vector {
				if types == size.unsigned {
					a, b = do(VPXOR, a, splat64(size.sign)), do(VPXOR, b, splat64(size.sign))
				}
				return do(size.greater, a, b)
			})
			less := func(a, b, c row) row { return greater(b, a, c) }
			kernel("setp.gt."+types, size.shape, greater)
			kernel("setp.lt."+types, size.shape, less)
			kernel("setp.le."+types, size.shape, then(greater, not))
			kernel("setp.ge."+types, size.shape, then(less, not))
		}
	}
}

func conversions() {
	kernel("cvt.{u,s}64.s32", "d=w", func(a, _, _ row) row { return widen(VPMOVSXDQ, a[0]) })
	kernel("cvt.{u,s}64.u{32,16,8}", "d=w", func(a, _, _ row) row { return widen(VPMOVZXDQ, a[0]) })
	kernel("cvt.{u,s}32.{u,s}64", "w=d", func(a, _, _ row) row { return row{halves(a, 0)} })
	kernel("cvt.{u,s}16.{u,s}32", "w=w", unary(low16))
	kernel("cvt.{u,s}8.{u,s}{32,16}", "w=w", unary(func(a vector) vector { return do(VPAND, a, splat32(0xFF)) }))
	kernel("cvt.{u,s}32.s16", "w=w", unary(func(a vector) vector { return signed(a, 16) }))
	kernel("cvt.{u,s}32.s8", "w=w", unary(func(a vector) vector { return signed(a, 8) }))

	kernel("cvt.rn.f32.{s32,u16,u8}", "w=w", unary(func(a vector) vector { return do(VCVTDQ2PS, a) }))
	kernel("cvt.rn.f32.u32", "w=w", unary(func(a vector) vector {
		out := do(VCVTDQ2PS, low16(a))
		VFMADD231PS(do(VCVTDQ2PS, do(VPSRLD, a, U8(16))), splat32(math.Float32bits(1<<16)), out)
		return out
	}))
	for name, convert := range ordered(map[string]any{"rzi": VCVTTPS2DQ, "rni": VCVTPS2DQ}) {
		// x86 gives the least integer for all that is out of range; a GPU saturates, and gives zero for a NaN.
		kernel("cvt."+name+".s32.f32", "w=w", unary(func(a vector) vector {
			large := do(VCMPPS, a, splat32(math.Float32bits(1<<31)), U8(floatTests["ge"]))
			return do(VPANDN, isNaN(a), do(VPXOR, do(convert, a), large))
		}))
	}
	kernel("cvt.rzi.u32.f32", "w=w", unary(func(a vector) vector {
		a = do(VMAXPS, a, splat32(0))
		low, high := do(VCVTTPS2DQ, a), do(VCVTTPS2DQ, do(VSUBPS, a, splat32(math.Float32bits(1<<31))))
		return do(VPOR, low, do(VPAND, do(VPOR, high, do(VPSRAD, high, U8(31))), do(VPSRAD, low, U8(31))))
	}))
	kernel("cvt.rn.f64.s32", "d=w", func(a, _, _ row) row { return widen(VCVTDQ2PD, a[0]) })
	kernel("cvt.f64.f32", "d=w", func(a, _, _ row) row { return widen(VCVTPS2PD, a[0]) })
	kernel("cvt.rn.f32.f64", "w=d", func(a, _, _ row) row { return row{narrowed(VCVTPD2PSY, a)} })
	kernel("cvt.f32.f16", "w=w", unary(func(a vector) vector {
		return canonical(do(VCVTPH2PS, do(VPERMQ, do(VPACKUSDW, a, a), U8(0x08)).AsX()))
	}))
	kernel("cvt.rn.f16.f32", "w=w", unary(func(a vector) vector {
		packed := XMM()
		VCVTPS2PH(U8(0), canonical(a), packed)
		return do(VPMOVZXWD, packed)
	}))
}
