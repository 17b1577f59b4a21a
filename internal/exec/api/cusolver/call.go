package cusolver

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/mathlib"
	"github.com/ptxemu/ptxemu/internal/numerics/lapack"
)

// A call is one call of a routine, or of its _bufferSize function. Its methods that check an argument note what is
// wrong and go on, so that a planner reads straight through.
type call struct {
	*api.Call
	entry  *Entry
	params []string
	args   []reflect.Value
	query  bool

	dataType mathlib.DataType
	batch    int64 // 1 if the routine is not batched
	oneInfo  bool  // the batch shares one info

	reads, writes []mathlib.Operand
	afterwards    func() // if set, the call waits for its work, and this then stores the results in host memory

	invalid, why string         // the first parameter that is wrong
	refusal      mathlib.Status // the status for that
}

// A computation does one member of a batch, and returns its info.
type computation func(member) int

// A member is a run of the work, at one matrix of the batch.
type member struct {
	*mathlib.Run
	index int64
}

// An array is an operand that each member of the batch has.
type array struct {
	mathlib.Operand // of the first member, unless there are pointers

	pointers   *mathlib.Operand // to each member
	strideName string           // empty if the routine is not batched
	stride     int64
}

func (c *call) has(param string) bool { return slices.Contains(c.params, param) }

// value returns an integer or an address. That of a parameter which the function lacks is zero.
func (c *call) value(param string) int64 {
	i := slices.Index(c.params, param)
	switch {
	case i < 0:
		return 0
	case c.args[i].CanInt():
		return c.args[i].Int()
	}
	return int64(c.args[i].Uint())
}

// require notes that a parameter is wrong, unless ok. The text follows "PARAM is VALUE, but".
func (c *call) require(ok bool, param, format string, args ...any) {
	if !ok && c.has(param) && (c.invalid == "" || slices.Index(c.params, param) < slices.Index(c.params, c.invalid)) {
		c.invalid = param
		c.why = fmt.Sprintf("%s is %v, but %s", param, c.args[slices.Index(c.params, param)], fmt.Sprintf(format, args...))
	}
}

func (c *call) between(param string, lowest, highest int64) int64 {
	n := c.value(param)
	if highest == math.MaxInt64 {
		c.require(n >= lowest, param, "must be at least %d", lowest)
	} else {
		c.require(n >= lowest && n <= highest, param, "must be from %d to %d", lowest, highest)
	}
	return n
}

func (c *call) size(param string) int64 { return c.between(param, 0, math.MaxInt64) }

// flag returns an enumeration of two values: true is upper, right, unit or "with vectors".
func (c *call) flag(param string) bool { return c.between(param, 0, 1) == 1 }

// batched gives an operand its place in the batch. dense is its stride if the routine has no parameter for that.
func (c *call) batched(o mathlib.Operand, dense int64) array {
	a := array{Operand: o}
	switch name := o.Name; {
	case c.has(name + "array"):
		a.pointers = new(mathlib.Array(name+"array", uint64(c.value(name+"array")), mathlib.R64U, c.batch))
	case c.has("stride" + name):
		a.strideName = "stride" + name
		a.stride = c.value(a.strideName)
	case c.has("batchSize"):
		a.strideName = "stride"
		a.stride = dense
	}
	return a
}

func (c *call) matrix(param string, rows, columns int64) array {
	ldName := "ld" + strings.ToLower(param)
	ld := c.value(ldName)
	c.require(ld >= max(rows, 1), ldName, "%s has %d rows, and it must be at least 1", param, rows)
	return c.batched(mathlib.Matrix(param, uint64(c.value(param)), c.dataType, rows, columns, ldName, ld), ld*columns)
}

func (c *call) vector(param string, t mathlib.DataType, n int64) array {
	return c.batched(mathlib.Array(param, uint64(c.value(param)), t, max(n, 0)), n)
}

// indexType is that of pivots.
func (c *call) indexType() mathlib.DataType {
	if c.entry.Generic {
		return mathlib.R64I
	}
	return mathlib.R32I
}

func (a array) triangle(upper, diagonal bool) array {
	a.Operand = a.Triangle(!upper, diagonal)
	return a
}

// hermitian returns what is read of the triangle of a symmetric or Hermitian matrix: all but the imaginary parts of its diagonal.
func (a array) hermitian() array {
	if a.Type.Complex() {
		a.RealRow = func(column int64) int64 { return column }
	}
	return a
}

// columns returns the first n columns of a matrix.
func (a array) columns(n int) array {
	a.Dims = []mathlib.Dim{a.Dims[0], {Count: int64(n), Stride: a.Dims[1].Stride}}
	return a
}

// in declares that the routine reads an array, and out that it writes it.
func (c *call) in(a array) array  { return c.declare(&c.reads, a) }
func (c *call) out(a array) array { return c.declare(&c.writes, a) }

func (c *call) declare(list *[]mathlib.Operand, a array) array {
	if a.pointers != nil {
		c.reads = append(c.reads, *a.pointers)
	} else if c.batch > 0 {
		*list = append(*list, member{}.of(a), member{index: c.batch - 1}.of(a))
	}
	return a
}

func (m member) of(a array) mathlib.Operand {
	switch {
	case a.pointers != nil:
		pointer := mathlib.Array(a.pointers.Name, a.pointers.Addr, mathlib.R64U, 1)
		return a.MemberAt(m.index, mathlib.Load[uint64](m.Run, pointer.MemberAt(m.index, pointer.Addr+uint64(m.index*pointer.Type.Size())))[0])
	case a.strideName != "":
		return a.Member(m.index, a.strideName, a.stride)
	}
	return a.Operand
}

func load[T lapack.Scalar](m member, a array) lapack.Matrix[T] {
	return lapack.Matrix[T]{Rows: int(a.Dims[0].Count), Cols: int(a.Dims[1].Count), Data: loadVector[T](m, a)}
}

func loadVector[T mathlib.Element](m member, a array) []T { return mathlib.Load[T](m.Run, m.of(a)) }

func store[T mathlib.Element](m member, a array, values []T) { mathlib.Store(m.Run, m.of(a), values) }

// adjointIf moves a Hermitian matrix, or its factor, between the upper triangle and the lower, which lapack works in.
func adjointIf[T lapack.Scalar](upper bool, a lapack.Matrix[T]) lapack.Matrix[T] {
	if upper {
		return a.Adjoint()
	}
	return a
}

// checkTypes finds the data type of a generic call, which every array must agree with.
func (c *call) checkTypes() {
	c.dataType = mathlib.DataType(c.value("typeA"))
	if !slices.Contains(Types, c.dataType) {
		c.require(false, "typeA", "must be a real or complex type of 32 or 64 bits")
		c.dataType = mathlib.R64F
	}
	for _, param := range []string{"computeType", "typeB", "typeTau", "typeU", "typeV", "typeVT", "typeW", "typeS"} {
		want := c.dataType
		if param == "typeW" || param == "typeS" {
			want = want.Real()
		}
		c.require(c.value(param) == int64(want), param, "must be %v, as A is %v", want, c.dataType)
	}
}

// workspace returns the device memory that the routine asks for. Nothing is computed in it, but it is written, so
// that one which is too small, freed or shared is found. It has an element for each column.
func (c *call) workspace() mathlib.Operand {
	addr, n := uint64(c.value("work")), max(c.value("n"), 1)
	if c.has("m") {
		n = max(min(n, c.value("m")), 1)
	}
	if c.entry.Generic {
		return mathlib.Array("its workspace", addr, mathlib.R8U, n*c.dataType.Size())
	}
	return mathlib.Array("its workspace", addr, c.dataType, n)
}

func (c *call) answerQuery() error {
	size := c.workspace().Len()
	switch {
	case c.value("lwork") == 0:
		return mathlib.Invalid(c.Call, invalidValue, "the pointer for its result is null")
	case c.entry.Generic:
		api.Ptr[int64](c.value("lwork")).Store(c.Call, size)
		api.Ptr[int64](c.value("hostBytes")).Store(c.Call, 0)
	default:
		api.Ptr[int32](c.value("lwork")).Store(c.Call, int32(size))
	}
	return nil
}

func (c *call) serve(h *handle) error {
	if _, err := api.Handle[settings](c.value("params")).Optional(c.Call); err != nil {
		return err
	}
	c.dataType = c.entry.Type
	if c.entry.Generic {
		c.checkTypes()
	}
	c.batch = 1
	if c.has("batchSize") {
		c.batch = c.size("batchSize")
	}
	if c.query { // NVIDIA's checks few of a query's arguments, and the call itself shows what is wrong with them
		return c.answerQuery()
	}
	c.refusal = invalidValue
	compute := c.entry.plan[api.Bool[int32](c.dataType.Complex())](c)
	if c.invalid != "" {
		return c.refuse(h)
	}
	work := c.workspace() // whatever lwork says, as in NVIDIA's library
	if !c.has("work") || c.batch == 0 || c.value("n") == 0 || c.has("m") && c.value("m") == 0 {
		work = mathlib.Array(work.Name, 0, work.Type, 0)
	}
	info := c.info(c.batch)
	batch := c.batch
	err := h.Submit(c.Call, mathlib.Work{Reads: c.reads, Writes: append(c.writes, work, info), Wait: c.afterwards != nil, Run: func(r *mathlib.Run) {
		r.StoreBytes(work, mathlib.NewBuffer(work.Len()*work.Type.Size()))
		var infos []int32
		for i := range batch {
			infos = append(infos, int32(compute(member{r, i})))
		}
		mathlib.Store(r, info, infos[:info.Len()])
	}})
	if err == nil && c.afterwards != nil {
		c.afterwards()
	}
	return err
}

// info returns where the status of each of n members goes.
func (c *call) info(n int64) mathlib.Operand {
	if c.oneInfo {
		n = min(n, 1)
	}
	if !c.has("info") {
		n = 0
	}
	return mathlib.Array("info", uint64(c.value("info")), mathlib.R32I, n)
}

// refuse reports the invalid parameter. As in LAPACK, info is set to minus its position.
func (c *call) refuse(h *handle) error {
	err := mathlib.Invalid(c.Call, c.refusal, "%s", c.why)
	before := slices.Clone(c.params[:slices.Index(c.params, c.invalid)])
	if !strings.HasPrefix(c.entry.Routine, "Xsyev") && c.entry.Routine != "Xtrtri" { // the others count as the legacy API does
		before = slices.DeleteFunc(before, func(param string) bool {
			return c.entry.Generic && (param == "params" || strings.HasPrefix(param, "type"))
		})
	}
	if info := c.info(1); info.Addr != 0 {
		position := int32(len(before) + 1)
		_ = h.Submit(c.Call, mathlib.Work{Run: func(r *mathlib.Run) { mathlib.Store(r, info, []int32{-position}) }}) // err says more
	}
	return err
}
