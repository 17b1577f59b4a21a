package api

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// A round trip costs several times what a small launch does. So when a launch succeeds, the library is given a
// template of it, and sends repeats that differ only in the kernel's arguments without waiting for an answer: these
// are asynchronous launches. Any call that could make one fail drops every template, so the success that the library
// returns for them is true.

// asyncLaunches holds a process's calls back until the asynchronous launches sent before them have been submitted.
type asyncLaunches struct {
	mu      sync.Mutex
	changed sync.Cond
	handled uint64

	// lateError is the code of one that failed, as it can if another thread races with it. The next call reports it.
	lateError atomic.Int32
}

func (p *asyncLaunches) advance(handled uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handled = handled
	p.changed.Broadcast()
}

func (p *asyncLaunches) await(count uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.handled < count {
		p.changed.Wait()
	}
}

// KernelArgs is the address of an array of pointers, one to each of a kernel's arguments.
type KernelArgs Ptr[uint64]

// AllowRepeats lets the thread repeat asynchronously the launch that it has just made, if its arguments are few enough.
func (c *Call) AllowRepeats(f *cuda.Function) {
	if c.googleTest != nil { // a repeat could not ask which test it is in
		return
	}
	if c.watch.Active() { // the pages that it uses must be protected before the thread goes on
		return
	}
	pointers := slices.IndexFunc(c.Entry.params, func(p param) bool { return p.kind == reflect.TypeFor[KernelArgs]() })
	if !c.Entry.launches || c.AsyncParams != nil || c.Current() == nil || f.ParamBytes > wire.MaxAsyncParamBytes || len(f.Params) > wire.MaxAsyncParams {
		return
	}
	c.template = &wire.LaunchTemplate{
		ArgsWord: uint16(wordsOf(c.Entry.params[:pointers])), Size: uint16((f.ParamBytes + 7) &^ 7), Count: uint32(len(f.Params)),
		Token: [2]uint64{c.ID, c.handles.number(c.Current())},
	}
	for i, p := range f.Params {
		c.template.Params[i] = [2]uint16{uint16(p.Offset), uint16(p.Size)}
	}
}

func wordsOf(params []param) (words int) {
	for _, p := range params {
		words += p.Words()
	}
	return words
}

// serveAsyncLaunches submits asynchronous launches until the process has gone.
func (p *Process) serveAsyncLaunches(conn *wire.Conn) error {
	defer p.asyncLaunches.advance(math.MaxUint64)
	for count := uint64(1); ; count++ {
		request, err := conn.Receive()
		if err == nil {
			err = p.submit(request)
		}
		if err != nil {
			return err
		}
		p.asyncLaunches.advance(count)
	}
}

// submit submits an asynchronous launch: its call's arguments, the template's token, and then the kernel's parameter block.
func (p *Process) submit(request wire.Request) error {
	const tokenSize = 16 // the thread's ID and the context's handle
	e := entryFor(request)
	if e == nil || !e.launches || len(request.Args) < 8*wordsOf(e.params)+tokenSize {
		return errors.New("a call that is no launch was sent as an asynchronous one")
	}
	token := request.Args[8*wordsOf(e.params):]
	t := &thread{Process: p, ID: binary.NativeEndian.Uint64(token)}
	object, _ := p.handles.lookup(binary.NativeEndian.Uint64(token[8:]))
	if context, ok := object.(*cuda.Context); ok {
		t.SetCurrent(context)
	}
	c := t.newCall(request, e)
	c.AsyncParams = token[tokenSize:]
	if _, status := c.run(request.Args); status != errcode.Success {
		p.asyncLaunches.lateError.Store(int32(status))
	}
	return nil
}
