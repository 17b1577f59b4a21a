package api

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// handles is a process's table of the objects that it knows by number. The runtime and the driver share it,
// as they share their handles. A number is never used twice, so a stale one is always recognised.
type handles struct {
	mu      sync.RWMutex
	count   uint64
	objects map[uint64]any
	numbers map[any]uint64
}

// Handles look like pointers, but are far from anything that a process maps. They are positive as signed integers,
// which CuPy relies on.
const (
	firstHandle = 0xC0DA << 44
	handleStep  = 16
)

// HandleSize is the size of a handle in the program, in bytes.
const HandleSize = 8

func (h *handles) number(object any) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.objects == nil {
		h.objects = map[uint64]any{}
		h.numbers = map[any]uint64{}
	}
	n, known := h.numbers[object]
	if !known {
		n = firstHandle + h.count*handleStep
		h.count++
		h.objects[n] = object
		h.numbers[object] = n
	}
	return n
}

// lookup returns the object with a number, or else whether the number was once in use.
func (h *handles) lookup(n uint64) (object any, stale bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.objects[n], n%handleStep == 0 && (n-firstHandle)/handleStep < h.count
}

// ObjectOf returns the object with a handle, whatever its type, or else whether the handle is stale.
func (c *Call) ObjectOf(handle uint64) (object any, stale bool) { return c.handles.lookup(handle) }

// Serial returns a small positive number that is an object's for as long as it has its handle.
func (c *Call) Serial(object any) uint32 {
	return uint32((c.handles.number(object)-firstHandle)/handleStep) + 1
}

// Forget makes an object's handle stale.
func (c *Call) Forget(object any) {
	h := &c.handles
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.objects, h.numbers[object])
	delete(h.numbers, object)
}

// A Handle is the number of a *T in a C struct. Parameters need none: they take the *T itself.
type Handle[T any] uint64

// HandleOf returns an object's handle, making one if it has none. That of nil is zero.
func HandleOf[T any](c *Call, object *T) Handle[T] {
	if object == nil {
		return 0
	}
	return Handle[T](c.handles.number(object))
}

// Get returns the object.
func (h Handle[T]) Get(c *Call) (*T, error) {
	object, err := c.resolve(reflect.TypeFor[*T](), uint64(h))
	if err != nil {
		return nil, err
	}
	return object.(*T), nil
}

// Optional is Get for a handle that may be null.
func (h Handle[T]) Optional(c *Call) (*T, error) {
	if h == 0 {
		return nil, nil
	}
	return h.Get(c)
}

// resolvers serve the kinds of handle that have values with meanings of their own, such as stream 0.
var resolvers = map[reflect.Type]func(*Call, uint64) (any, error){}

// ResolveWith makes resolve the way to find a *T. It may fall back on LookUp.
func ResolveWith[T any](resolve func(*Call, uint64) (*T, error)) {
	resolvers[reflect.TypeFor[*T]()] = func(c *Call, n uint64) (any, error) { return resolve(c, n) }
}

// nullCodes holds the error for a null handle, of the kinds whose error is not InvalidHandle.
var nullCodes = map[reflect.Type]errcode.Code{}

// NullIsInvalidValue makes InvalidValue the error for a null *T.
func NullIsInvalidValue[T any]() { nullCodes[reflect.TypeFor[*T]()] = errcode.InvalidValue }

// LookUp returns the *T in the table of handles.
func LookUp[T any](c *Call, n uint64) (*T, error) {
	object, err := c.lookUpKind(reflect.TypeFor[*T](), n)
	if err != nil {
		return nil, err
	}
	return object.(*T), nil
}

func (c *Call) resolve(kind reflect.Type, n uint64) (any, error) {
	if resolve := resolvers[kind]; resolve != nil {
		return resolve(c, n)
	}
	return c.lookUpKind(kind, n)
}

func (c *Call) lookUpKind(kind reflect.Type, n uint64) (any, error) {
	object, stale := c.handles.lookup(n)
	noun := strings.ToLower(kind.Elem().Name())
	switch {
	case reflect.TypeOf(object) == kind:
		return object, nil
	case n == 0:
		// Wrappers commonly destroy a null handle, and ignore the answer.
		return nil, cmp.Or(nullCodes[kind], errcode.InvalidHandle)
	case object == nil && stale:
		return nil, c.Misuse(errcode.InvalidHandle, "its %s has been destroyed", noun)
	}
	return nil, c.Misuse(errcode.InvalidHandle, "%#x is no %s of this process", n, noun)
}
