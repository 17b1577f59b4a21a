package cublas

import (
	"strings"

	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
)

// A Routine is a family of entry points that differ in their types and in the width of their integers.
type Routine struct {
	// Name is what follows "cublas" and a prefix. It has the manual's spelling, but for any "_v2".
	Name string

	// Prefixes, which spaces separate, are keys of prefixTypes. A routine that is given its types has "-".
	Prefixes string

	// Params names the parameters after the handle. KindOf says what each is.
	Params string

	real, complex func(*call) // which of them is chosen by the type of the first operand
	traits        traits
}

// traits say how a routine differs from the others that share its functions.
type traits uint16

const (
	only32     traits = 1 << iota // it has no _64 form
	hermitian                     // it conjugates where its twin only transposes
	realAlpha                     // alpha is real even if the operands are complex
	realBeta                      // so is beta
	oneProduct                    // it is syrkx or herkx, and not syr2k or her2k
	smallest                      // it is amin, and not amax
)

// prefixTypes gives the types of a routine's inputs, its scalars and its output.
var prefixTypes = map[string][3]mathlib.DataType{
	"S": {r32, r32, r32}, "D": {r64, r64, r64}, "C": {c32, c32, c32}, "Z": {c64, c64, c64}, "H": {r16, r16, r16},
	"Is": {r32, r32, r32}, "Id": {r64, r64, r64}, "Ic": {c32, c32, c32}, "Iz": {c64, c64, c64},
	"Sc": {c32, c32, c32}, "Dz": {c64, c64, c64}, "Cs": {c32, r32, c32}, "Zd": {c64, r64, c64},
	"HSH": {r16, r32, r16}, "HSS": {r16, r32, r32}, "TST": {b16, r32, b16}, "TSS": {b16, r32, r32},
}

// Short names for the tables.
const (
	r16, b16, r32, r64 = mathlib.R16F, mathlib.R16BF, mathlib.R32F, mathlib.R64F
	c32, c64           = mathlib.C32F, mathlib.C64F
	i8, ci8, i32       = mathlib.R8I, mathlib.C8I, mathlib.R32I
	e4m3, e5m2         = mathlib.R8E4M3, mathlib.R8E5M2
)

// Prefixes and parameters that several routines have.
const (
	all, reals, complexes = "S D C Z", "S D", "C Z"

	xy      = "n x incx y incy"
	xyEx    = "n x xType incx y yType incy"
	toY     = " x incx beta y incy"
	tri     = "uplo trans diag n "
	product = "transa transb m n k alpha "
	plain   = product + "A lda B ldb beta C ldc"
	typed   = product + "A Atype lda B Btype ldb beta C Ctype ldc"
	strided = product + "A lda strideA B ldb strideB beta C ldc strideC batchCount"
	rankK   = "uplo trans n k alpha A lda beta C ldc"
	rankKEx = "uplo trans n k alpha A Atype lda beta C Ctype ldc"
	rank2K  = "uplo trans n k alpha A lda B ldb beta C ldc"
	trsmAB  = "side uplo trans diag m n alpha A lda B ldb"
)

type (
	re = float64
	co = complex128
)

// Routines lists every entry point that computes, but for the grouped products and cuBLASLt's.
var Routines = []Routine{
	{"amax_v2", "Is Id Ic Iz", "n x incx result", amax[re], amax[co], 0},
	{"amin_v2", "Is Id Ic Iz", "n x incx result", amax[re], amax[co], smallest},
	{"IamaxEx", "-", "n x xType incx result", amax[re], amax[co], 0},
	{"IaminEx", "-", "n x xType incx result", amax[re], amax[co], smallest},
	{"asum_v2", "S D Sc Dz", "n x incx result", asum[re], asum[co], 0},
	{"AsumEx", "-", "n x xType incx result resultType executionType", asum[re], asum[co], 0},
	{"nrm2_v2", "S D Sc Dz", "n x incx result", nrm2[re], nrm2[co], 0},
	{"Nrm2Ex", "-", "n x xType incx result resultType executionType", nrm2[re], nrm2[co], 0},
	{"axpy_v2", all, "n alpha x incx y incy", axpy[re], axpy[co], 0},
	{"AxpyEx", "-", "n alpha alphaType x xType incx y yType incy executionType", axpy[re], axpy[co], 0},
	{"scal_v2", "S D C Z Cs Zd", "n alpha x incx", scal[re], scal[co], 0},
	{"ScalEx", "-", "n alpha alphaType x xType incx executionType", scal[re], scal[co], 0},
	{"copy_v2", all, xy, copyVector, copyVector, 0},
	{"CopyEx", "-", xyEx, copyVector, copyVector, 0},
	{"swap_v2", all, xy, swap, swap, 0},
	{"SwapEx", "-", xyEx, swap, swap, 0},
	{"dot_v2", reals, xy + " result", dot[re], nil, 0},
	{"dotu_v2", complexes, xy + " result", nil, dot[co], 0},
	{"dotc_v2", complexes, xy + " result", nil, dot[co], hermitian},
	{"DotEx", "-", xyEx + " result resultType executionType", dot[re], dot[co], 0},
	{"DotcEx", "-", xyEx + " result resultType executionType", dot[re], dot[co], hermitian},
	{"rot_v2", "S D C Z Cs Zd", xy + " c s", rot[re], rot[co], 0},
	{"RotEx", "-", xyEx + " c s csType executionType", rot[re], rot[co], 0},
	{"rotg_v2", all, "a b c s", rotg, complexRotg, only32},
	{"rotm_v2", reals, xy + " param", rotm, nil, 0},
	{"RotmEx", "-", xyEx + " param paramType executionType", rotm, rotm, 0},
	{"rotmg_v2", reals, "d1 d2 x1 y1 param", rotmg, nil, only32},

	{"gemv_v2", all, "trans m n alpha A lda" + toY, gemv[re], gemv[co], 0},
	{"gemvBatched", "S D C Z HSH HSS TST TSS", "trans m n alpha A lda" + toY + " batchCount", gemv[re], gemv[co], 0},
	{"gemvStridedBatched", "S D C Z HSH HSS TST TSS", "trans m n alpha A lda strideA x incx stridex beta y incy stridey batchCount", gemv[re], gemv[co], 0},
	{"gbmv_v2", all, "trans m n kl ku alpha A lda" + toY, gemv[re], gemv[co], 0},
	{"symv_v2", all, "uplo n alpha A lda" + toY, symv[re], symv[co], 0},
	{"sbmv_v2", reals, "uplo n k alpha A lda" + toY, symv[re], nil, 0},
	{"spmv_v2", reals, "uplo n alpha AP" + toY, symv[re], nil, 0},
	{"hemv_v2", complexes, "uplo n alpha A lda" + toY, nil, symv[co], hermitian},
	{"hbmv_v2", complexes, "uplo n k alpha A lda" + toY, nil, symv[co], hermitian},
	{"hpmv_v2", complexes, "uplo n alpha AP" + toY, nil, symv[co], hermitian},
	{"trmv_v2", all, tri + "A lda x incx", trmv[re], trmv[co], 0},
	{"tbmv_v2", all, tri + "k A lda x incx", trmv[re], trmv[co], 0},
	{"tpmv_v2", all, tri + "AP x incx", trmv[re], trmv[co], 0},
	{"trsv_v2", all, tri + "A lda x incx", trsv[re], trsv[co], 0},
	{"tbsv_v2", all, tri + "k A lda x incx", trsv[re], trsv[co], 0},
	{"tpsv_v2", all, tri + "AP x incx", trsv[re], trsv[co], 0},
	{"ger_v2", reals, "m n alpha x incx y incy A lda", ger[re], nil, 0},
	{"geru_v2", complexes, "m n alpha x incx y incy A lda", nil, ger[co], 0},
	{"gerc_v2", complexes, "m n alpha x incx y incy A lda", nil, ger[co], hermitian},
	{"syr_v2", all, "uplo n alpha x incx A lda", syr[re], syr[co], 0},
	{"spr_v2", reals, "uplo n alpha x incx AP", syr[re], nil, 0},
	{"her_v2", complexes, "uplo n alpha x incx A lda", nil, syr[co], hermitian | realAlpha},
	{"hpr_v2", complexes, "uplo n alpha x incx AP", nil, syr[co], hermitian | realAlpha},
	{"syr2_v2", all, "uplo n alpha x incx y incy A lda", syr[re], syr[co], 0},
	{"spr2_v2", reals, "uplo n alpha x incx y incy AP", syr[re], nil, 0},
	{"her2_v2", complexes, "uplo n alpha x incx y incy A lda", nil, syr[co], hermitian},
	{"hpr2_v2", complexes, "uplo n alpha x incx y incy AP", nil, syr[co], hermitian},

	{"gemm_v2", all, plain, gemm[re], gemm[co], 0},
	{"gemm", "H", plain, gemm[re], nil, 0},
	{"gemm3m", complexes, plain, nil, gemm[co], 0},
	{"gemmEx", "S C", typed, gemm[re], gemm[co], 0},
	{"gemm3mEx", "C", typed, gemm[re], gemm[co], 0},
	{"GemmEx", "-", typed + " computeType algo", gemm[re], gemm[co], 0},
	{"gemmBatched", "S D C Z H", plain + " batchCount", gemm[re], gemm[co], 0},
	{"gemm3mBatched", "C", plain + " batchCount", nil, gemm[co], 0},
	{"GemmBatchedEx", "-", typed + " batchCount computeType algo", gemm[re], gemm[co], 0},
	{"gemmStridedBatched", "S D C Z H", strided, gemm[re], gemm[co], 0},
	{"gemm3mStridedBatched", "C", strided, nil, gemm[co], 0},
	{"GemmStridedBatchedEx", "-", product + "A Atype lda strideA B Btype ldb strideB beta C Ctype ldc strideC batchCount computeType algo", gemm[re], gemm[co], 0},
	{"symm_v2", all, "side uplo m n alpha A lda B ldb beta C ldc", symm[re], symm[co], 0},
	{"hemm_v2", complexes, "side uplo m n alpha A lda B ldb beta C ldc", nil, symm[co], hermitian},
	{"syrk_v2", all, rankK, syrk[re], syrk[co], 0},
	{"syrkEx", "C", rankKEx, syrk[re], syrk[co], 0},
	{"syrk3mEx", "C", rankKEx, syrk[re], syrk[co], 0},
	{"herk_v2", complexes, rankK, nil, syrk[co], hermitian | realAlpha | realBeta},
	{"herkEx", "C", rankKEx, syrk[re], syrk[co], hermitian | realAlpha | realBeta},
	{"herk3mEx", "C", rankKEx, syrk[re], syrk[co], hermitian | realAlpha | realBeta},
	{"syr2k_v2", all, rank2K, syrk[re], syrk[co], 0},
	{"her2k_v2", complexes, rank2K, nil, syrk[co], hermitian | realBeta},
	{"syrkx", all, rank2K, syrk[re], syrk[co], oneProduct},
	{"herkx", complexes, rank2K, nil, syrk[co], hermitian | realBeta | oneProduct},
	{"trmm_v2", all, trsmAB + " C ldc", trmm[re], trmm[co], 0},
	{"trsm_v2", all, trsmAB, trsm[re], trsm[co], 0},
	{"trsmBatched", all, trsmAB + " batchCount", trsm[re], trsm[co], 0},

	{"geam", all, "transa transb m n alpha A lda beta B ldb C ldc", geam[re], geam[co], 0},
	{"dgmm", all, "side m n A lda x incx C ldc", dgmm[re], dgmm[co], 0},
	{"tpttr", all, "uplo n AP A lda", tpttr, tpttr, only32},
	{"trttp", all, "uplo n A lda AP", trttp, trttp, only32},
	{"getrfBatched", all, "n A lda P info batchCount", getrf[re], getrf[co], only32},
	{"getrsBatched", all, "trans n nrhs A lda P B ldb info batchCount", getrs[re], getrs[co], only32},
	{"getriBatched", all, "n A lda P C ldc info batchCount", getri[re], getri[co], only32},
	{"matinvBatched", all, "n A lda C ldc info batchCount", matinv[re], matinv[co], only32},
	{"geqrfBatched", all, "m n A lda Tau info batchCount", geqrf[re], geqrf[co], only32},
	{"gelsBatched", all, "trans m n nrhs A lda C ldc info devInfoArray batchCount", gels[re], gels[co], only32},
}

// A Kind is how a parameter is passed.
type Kind uint8

// The kinds.
const (
	Pointer Kind = iota
	Integer      // of 64 bits in a _64 form, and otherwise of 32
	Stride       // of 64 bits
	Enum
)

// KindOf returns the kind of one of a routine's parameters.
func KindOf(param string) Kind {
	switch param {
	case "m", "n", "k", "kl", "ku", "nrhs", "lda", "ldb", "ldc", "incx", "incy", "batchCount":
		return Integer
	case "strideA", "strideB", "strideC", "stridex", "stridey":
		return Stride
	case "trans", "transa", "transb", "uplo", "diag", "side", "algo":
		return Enum
	}
	if strings.HasSuffix(param, "ype") {
		return Enum
	}
	return Pointer
}

// An Entry is one entry point of a routine.
type Entry struct {
	*Routine
	Symbol string
	Wide   bool // it is a _64 form

	// The types that its prefix gives it. Parameters such as Atype override them.
	Input, Scalar, Output mathlib.DataType
}

// Entries returns the routine's entry points.
func (r *Routine) Entries() (entries []Entry) {
	for prefix := range strings.FieldsSeq(r.Prefixes) {
		types := prefixTypes[prefix]
		e := Entry{Routine: r, Symbol: "cublas" + strings.TrimPrefix(prefix, "-") + r.Name, Input: types[0], Scalar: types[1], Output: types[2]}
		entries = append(entries, e)
		if r.traits&only32 == 0 {
			e.Symbol += "_64"
			e.Wide = true
			entries = append(entries, e)
		}
	}
	return entries
}

// RealScalar reports whether the scalar with the given name is real even when the others are complex.
func (r *Routine) RealScalar(name string) bool {
	return name == "alpha" && r.traits&realAlpha != 0 || name == "beta" && r.traits&realBeta != 0 || name == "c"
}

// words returns the parameters, after a handle, as DefineWords takes them.
func words(params []string, wide bool) string {
	letters := []byte{'l'}
	for _, param := range params {
		if kind := KindOf(param); kind == Enum || kind == Integer && !wide {
			letters = append(letters, 'i')
		} else {
			letters = append(letters, 'l')
		}
	}
	return string(letters)
}

func init() { lib.DefineWhenNeeded(defineRoutines) }

func defineRoutines() {
	for i := range Routines {
		params := strings.Fields(Routines[i].Params)
		wordsIf := map[bool]string{false: words(params, false), true: words(params, true)}
		for _, e := range Routines[i].Entries() {
			lib.DefineWords(e.Symbol, wordsIf[e.Wide], func(c *api.Call, args []int64) error {
				routine, err := newCall(c, e, params, args)
				if err != nil {
					return err
				}
				return routine.dispatch()
			})
		}
	}
}
