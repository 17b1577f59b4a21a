package api

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/shim"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A param says how one of a handler's parameters is passed and decoded. Its size is zero if the C function lacks it.
type param struct {
	shim.Param
	kind   reflect.Type
	decode func(c *Call, raw []byte, into reflect.Value) error
}

// A Decoder is a parameter type that sets itself from one word.
type Decoder interface {
	Decode(c *Call, word uint64) error
}

// An implicit is a Decoder that some C functions have no argument for. It then decodes a zero.
type implicit interface {
	AbsentFrom(e *Entry) bool
}

// Word returns the first 8 bytes of raw as a number, or zero if it is empty.
func Word(raw []byte) uint64 {
	if len(raw) == 0 {
		return 0
	}
	return binary.NativeEndian.Uint64(raw)
}

// wordParams holds the parameters for each string given to DefineWords, which many functions share.
var wordParams = map[string][]param{}

func (h handler) paramsOf(e *Entry) (params []param) {
	if h.words == "" {
		params = make([]param, 0, h.run.Type().NumIn()-1)
		for i := 1; i < h.run.Type().NumIn(); i++ {
			params = append(params, newParam(h.run.Type().In(i), e))
		}
		return params
	}
	if wordParams[h.words] == nil {
		kinds := map[rune]reflect.Type{'i': reflect.TypeFor[int32](), 'l': reflect.TypeFor[uint64]()}
		for _, letter := range h.words {
			params = append(params, valueParam(kinds[letter]))
		}
		wordParams[h.words] = params
	}
	return wordParams[h.words]
}

// asWords returns decoded arguments as a handler from DefineWords takes them.
func asWords(args []reflect.Value) reflect.Value {
	words := make([]int64, len(args))
	for i, arg := range args {
		if arg.CanInt() {
			words[i] = arg.Int()
		} else {
			words[i] = int64(arg.Uint())
		}
	}
	return reflect.ValueOf(words)
}

func newParam(kind reflect.Type, e *Entry) param {
	p := param{Param: shim.Param{Size: 8}, kind: kind}
	switch {
	case reflect.PointerTo(kind).Implements(reflect.TypeFor[Decoder]()):
		if maybe, ok := reflect.Zero(kind).Interface().(implicit); ok && maybe.AbsentFrom(e) {
			p.Size = 0
		}
		p.decode = func(c *Call, raw []byte, into reflect.Value) error {
			return into.Addr().Interface().(Decoder).Decode(c, Word(raw))
		}
	case kind.Kind() == reflect.String:
		p.decode = func(c *Call, raw []byte, into reflect.Value) error {
			text, err := c.ReadString(Word(raw), MaxString)
			into.SetString(string(text))
			return err
		}
	case kind.Kind() == reflect.Pointer:
		p.decode = func(c *Call, raw []byte, into reflect.Value) error {
			object, err := c.resolve(kind, Word(raw))
			if err == nil {
				into.Set(reflect.ValueOf(object))
			}
			return err
		}
	case kind.Kind() == reflect.Int || kind.Kind() == reflect.Uint || kind.Kind() == reflect.Bool:
		panic("api: " + e.symbol + " has a parameter of type " + kind.String() + ", which says nothing of its size in C")
	default:
		return valueParam(kind)
	}
	return p
}

// valueParam returns the parameter for plain data that is passed by value.
func valueParam(kind reflect.Type) param {
	return param{
		Param: shim.Param{Size: int(kind.Size()), Float: kind.Kind() == reflect.Float32 || kind.Kind() == reflect.Float64},
		kind:  kind,
		decode: func(_ *Call, raw []byte, into reflect.Value) error {
			copy(unsafe.Slice((*byte)(into.Addr().UnsafePointer()), kind.Size()), raw)
			return nil
		},
	}
}

// A Ptr is the address of one or more Ts in the program, or null. T is a Go pointer, which the program knows by its
// handle, or plain data laid out as in C.
type Ptr[T any] uint64

// Limits on the arrays and strings that arguments point to, whose sizes may be garbage.
const (
	MaxArrayBytes = 64 << 20
	MaxString     = 1 << 20
)

// BytesOf returns the memory that holds values.
func BytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(reflect.TypeFor[T]().Size()))
}

func isHandle[T any]() bool { return reflect.TypeFor[T]().Kind() == reflect.Pointer }

// Load returns the value that p points to.
func (p Ptr[T]) Load(c *Call) (value T, err error) {
	values, err := p.LoadAll(c, 1)
	if err != nil {
		return value, err
	}
	return values[0], nil
}

// LoadAll returns the array of n values that p points to.
func (p Ptr[T]) LoadAll(c *Call, n uint64) ([]T, error) {
	if n > MaxArrayBytes/uint64(reflect.TypeFor[T]().Size()) {
		return nil, c.Misuse(errcode.InvalidValue, "%d is too many elements for an array argument", n)
	}
	values := make([]T, n)
	if !isHandle[T]() {
		return values, c.Read(uint64(p), BytesOf(values))
	}
	numbers, err := Ptr[uint64](p).LoadAll(c, n)
	for i := 0; i < len(numbers) && err == nil; i++ {
		var object any
		object, err = c.resolve(reflect.TypeFor[T](), numbers[i])
		if err == nil {
			values[i] = object.(T)
		}
	}
	return values, err
}

// Store writes values where p points, unless it is null. A failure becomes the status of the call.
func (p Ptr[T]) Store(c *Call, values ...T) {
	switch {
	case p == 0:
	case isHandle[T]():
		numbers := make([]uint64, len(values))
		for i, object := range values {
			if !reflect.ValueOf(object).IsNil() {
				numbers[i] = c.handles.number(object)
			}
		}
		Ptr[uint64](p).Store(c, numbers...)
	default:
		c.Write(uint64(p), BytesOf(values))
		if c.trace != nil {
			c.trace.results[uint64(p)] = formatResult(values)
		}
	}
}

// An In is a pointer parameter that may not be null, with the value that it points to.
type In[T any] struct{ Value T }

// Decode reads the value.
func (p *In[T]) Decode(c *Call, addr uint64) (err error) {
	p.Value, err = Ptr[T](addr).Load(c)
	return err
}

// An Out is a pointer parameter that may not be null, for a result.
type Out[T any] struct {
	call *Call
	to   Ptr[T]
}

// Decode checks the pointer.
func (p *Out[T]) Decode(c *Call, addr uint64) error {
	if addr == 0 {
		return c.Misuse(errcode.InvalidValue, "the pointer for its result is null")
	}
	if addr >= memory.Lowest && addr < memory.Highest { // refused before the call has made anything to leak
		if _, err := c.Program.ReadAt(make([]byte, 1), int64(addr)); err != nil {
			return c.badArgument(err, "write", addr, int(reflect.TypeFor[T]().Size()))
		}
	}
	*p = Out[T]{c, Ptr[T](addr)}
	return nil
}

// Address returns where the result goes.
func (p Out[T]) Address() uint64 { return uint64(p.to) }

// Set stores the result, and returns the status of the call so far.
func (p Out[T]) Set(values ...T) error {
	p.to.Store(p.call, values...)
	return p.call.Failure
}

// From stores the result of a function, unless that failed: return p.From(f()).
func (p Out[T]) From(value T, err error) error {
	if err != nil {
		return err
	}
	return p.Set(value)
}

// OrZero is From for a result that is cleared when the function fails.
func (p Out[T]) OrZero(value T, err error) error {
	if err != nil {
		value = *new(T)
	}
	return cmp.Or(err, p.Set(value))
}

// StoreString stores text in a buffer of the given size, cut short if need be.
func StoreString(to Out[byte], size int32, text string) error {
	if size <= 0 {
		return errcode.InvalidValue
	}
	return to.Set(append([]byte(text[:min(len(text), int(size)-1)]), 0)...)
}

// Read fills b from the program's memory, on behalf of an argument.
func (c *Call) Read(addr uint64, b []byte) error {
	c.CheckRead(addr, len(b))
	if _, err := c.Program.ReadAt(b, int64(addr)); err != nil && len(b) > 0 {
		return c.badArgument(err, "read", addr, len(b))
	}
	return nil
}

// Write is Read's opposite. A failure becomes the status of the call.
func (c *Call) Write(addr uint64, b []byte) {
	if _, err := c.Program.WriteAt(b, int64(addr)); err != nil && c.Failure == nil {
		c.Failure = c.badArgument(err, "write", addr, len(b))
	}
}

// ReadString returns the C string at addr, which is shorter than limit.
func (c *Call) ReadString(addr uint64, limit int) ([]byte, error) {
	var text []byte
	for size := 256; len(text) < limit; size = min(2*size, 1<<20) {
		// The string may end just before memory that cannot be read, so a short read is no error yet.
		chunk := make([]byte, size)
		n, err := c.Program.ReadAt(chunk, int64(addr)+int64(len(text)))
		if before, _, ended := bytes.Cut(chunk[:n], []byte{0}); ended {
			return append(text, before...), nil
		}
		text = append(text, chunk[:n]...)
		if n < size {
			return nil, c.badArgument(err, "read", addr+uint64(len(text)), 1)
		}
	}
	return nil, c.Misuse(errcode.InvalidValue, "a string argument is longer than %d bytes", limit)
}

// Bool returns a condition as C has it.
func Bool[T int32 | uint32 | uint64](condition bool) T {
	if condition {
		return 1
	}
	return 0
}
