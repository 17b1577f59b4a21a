package api

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/hostmem"
	"github.com/ptxemu/ptxemu/internal/exec/symbols"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A thread is one host thread of the program. Only the goroutine that serves it uses it.
type thread struct {
	*Process
	conn          *wire.Conn
	ID            uint64 // from 1 in each process
	runsCallbacks bool
	hostThread    *hostmem.Thread
	returnedAt    time.Time // from its last call, if the host is watched

	CaptureMode   cuda.CaptureMode // its own
	DefaultDevice *cuda.Device     // from cudaSetValidDevices, or nil

	visible  *visibility          // the process's, once this thread has needed it
	contexts []*cuda.Context      // the stack; the last is current
	states   map[reflect.Type]any // see ThreadState

	// What GoogleTest last said: its one instance, its running test, and that test's name.
	unitTest uint64
	testInfo uint64
	test     *finding.Encounter
}

// A Call is one call of an entry point.
type Call struct {
	*thread
	Entry   *Entry
	Site    cuda.Call // its name and stack, for findings
	Frames  []byte    // valid until the thread is given an order
	Failure error     // of a write to the program

	AsyncParams []byte               // the parameter block that came with an asynchronous launch
	googleTest  *symbols.GoogleTest  // nil unless the call is made in one of its tests
	trace       *trace               // nil unless calls are traced
	template    *wire.LaunchTemplate // for repeating this launch asynchronously
}

// serve answers the thread's calls until it answers an order instead.
func (t *thread) serve() (answer uint64, err error) {
	for {
		request, err := t.conn.Receive()
		if err != nil {
			return 0, err
		}
		if request.Entry == wire.Answer {
			return request.Word(0), nil
		}
		timed := t.watch != nil && request.Entry != wire.Watch // which all threads send on one connection
		if timed {
			t.Host.NoteCall(time.Since(t.returnedAt))
		}
		reply, err := t.dispatch(request)
		if timed {
			t.Host.NoteReturn()
			t.returnedAt = time.Now()
		}
		if err == nil && !request.OneWay {
			err = t.conn.Send(reply)
		}
		if err != nil {
			return 0, err
		}
	}
}

// Give has the program's thread carry out an order, serving any calls that it makes meanwhile.
func (t *thread) Give(order wire.Order) (uint64, error) {
	if err := t.conn.Send(order); err != nil {
		return 0, err
	}
	return t.serve()
}

// Invoke calls a function of the program's on this thread.
func (t *thread) Invoke(function uint64, args ...uint64) (uint64, error) {
	return t.Give(invocation(function, args))
}

func (t *thread) newCall(request wire.Request, e *Entry) *Call {
	c := &Call{thread: t, Entry: e, Frames: request.Frames}
	c.Site.Trace, c.Site.ByFramework, c.googleTest = t.Program.Trace(request.Frames)
	c.Site.By = t.running.Load()
	c.Site.Caller = cuda.CaptureOwner{Thread: t.ID, Mode: t.CaptureMode}
	c.Site.Host = t.hostChecker(request)
	if c.googleTest != nil && t.test != nil { // the best that is known, for a call that cannot ask
		c.Site.By = t.test
	}
	if e != nil {
		c.Site.Name = strings.Replace(strings.TrimLeft(e.Name, "_"), "_v2", "", 1) // as programs spell it
	}
	return c
}

func (t *thread) dispatch(request wire.Request) (reply wire.Order, err error) {
	c := t.newCall(request, entryFor(request))
	if !t.runsCallbacks { // the launches may be waiting for the callback
		t.asyncLaunches.await(request.After)
	}
	switch {
	case request.Entry == wire.Fault:
		c.segmentationFault(request.Word(0), request.Word(1) != 0)
		return reply, nil
	case request.Entry == wire.Release:
		c.released(request)
		return reply, nil
	case request.Entry == wire.Watch && t.watch != nil:
		return t.watch.Serve(request.WatchRequest(), c.Site), nil
	case request.Entry == wire.Exit:
		t.gone.Store(true)
		t.Host.End()
		return reply, errors.Join(t.watch.Update(t.Give, false), t.output.flush(t.Give))
	case c.Entry == nil:
		return reply, fmt.Errorf("there is no entry point %d", request.Entry)
	}
	c.checkSinceLastCall()
	result, status := c.run(request.Args)
	if c.Entry.deferred {
		return reply, nil
	}
	if err := t.watch.Update(t.Give, !t.runsCallbacks); err != nil { // first, or it would open pages that have been unmapped
		return reply, err
	}
	if err := t.Program.Remap(t.Give); err != nil {
		return reply, err
	}
	if err := t.Program.TellValgrind(t.Give); err != nil {
		return reply, err
	}
	if c.Entry.waits {
		err = t.output.flush(t.Give)
	}
	return c.reply(result, status), err
}

func (c *Call) reply(result uint64, status errcode.Code) wire.Order {
	reply := wire.Order{Op: wire.Return, Words: [7]uint64{result}}
	if status == errcode.NotReady { // an answer, not an error
		status = errcode.Success
	}
	status = cmp.Or(status, errcode.Code(c.asyncLaunches.lateError.Swap(0)))
	if c.Entry.Library.SetsLastError {
		reply.Words[wire.LastErrorWord] = uint64(status)
	}
	if current := c.Current(); current != nil {
		reply.Words[wire.DeviceWord] = uint64(c.OrdinalOf(current.Device) + 1)
	}
	if !c.Entry.noInit && c.started.Load() {
		reply.Words[wire.InitialisedWord] = 1
	}
	if status != errcode.Success || !c.Entry.neutral {
		reply.Words[wire.DropTemplatesWord] = 1
	} else if c.template != nil {
		reply.Payload, _ = binary.Append(nil, binary.NativeEndian, c.template) // its size is fixed
	}
	return reply
}

// run returns the C function's result, and its status. For most, they are the same.
func (c *Call) run(raw []byte) (result uint64, status errcode.Code) {
	defer func() {
		if cause := recover(); cause != nil {
			c.Server.Fail(fmt.Errorf("a bug in ptxemu's %s: %v\n%s", c.Entry.symbol, cause, debug.Stack()))
			status = errcode.Unknown
			result, _ = c.Entry.Library.family.Status(c.Entry, status)
		}
	}()
	c.startTrace(raw)
	results, err := c.handle(raw)
	if err == nil {
		err, _ = results[len(results)-1].Interface().(error)
	}
	if unsupported, ok := errors.AsType[*ir.Unsupported](err); ok {
		c.Fail(unsupported)
	}
	err = cmp.Or(err, c.Failure)
	status = cuda.CodeOf(err)
	c.reportAPIError(err)
	if err != nil && c.Current() != nil {
		c.Current().NoteFailedCall(c.Site)
	}
	if c.Entry.run.IsValid() && c.Entry.run.Type().NumOut() == 2 { // the C function returns no status
		if len(results) == 2 {
			result = results[0].Uint()
		}
		c.endTrace(formatWord(result))
		return result, status
	}
	result, name := c.Entry.Library.family.Status(c.Entry, err)
	c.endTrace(name)
	return result, status
}

func (c *Call) handle(raw []byte) ([]reflect.Value, error) {
	e := c.Entry
	raw = slices.Clone(raw) // decoding may give an order, whose answer reuses the request's buffer
	switch {
	case !e.run.IsValid():
		return nil, c.Unsupported(e.symbol)
	case c.gone.Load() && e.run.Type().NumOut() == 1:
		return nil, errcode.Unloading
	case e.noInit || e.deferred:
	case e.Library.ExplicitContext && !e.starts && !c.started.Load() && !c.Forked:
		return nil, errcode.Errorf(errcode.NotInitialized, "cuInit has not been called") // which programs ask in order to find out
	default:
		c.started.Store(true)
		if c.visible == nil || c.googleTest != nil { // the orders that follow reuse the request's buffer
			c.Frames = slices.Clone(c.Frames)
		}
		if c.googleTest != nil && c.conn != nil {
			c.askGoogleTest()
		}
		if err := c.initialise(); err != nil {
			return nil, err
		}
	}
	if admit := e.Library.family.Admit; admit != nil {
		if err := admit(c); err != nil {
			return nil, err
		}
	}
	args := append(make([]reflect.Value, 0, 1+len(e.params)), reflect.ValueOf(c))
	for _, p := range e.params {
		size := min(8*p.Words(), len(raw))
		arg := reflect.New(p.kind).Elem()
		if err := p.decode(c, raw[:size], arg); err != nil {
			return nil, err
		}
		args = append(args, arg)
		if c.trace != nil {
			c.trace.args = args[1:]
		}
		raw = raw[size:]
	}
	if e.words != "" {
		args = []reflect.Value{args[0], asWords(args[1:])}
	}
	return e.run.Call(args), nil
}

// Fail makes the run exit 2, and stops the process's findings, which may now be the emulator's doing.
func (c *Call) Fail(err error) {
	c.Host.Mute()
	c.Host.NoteFailure(err)
	c.Server.Fail(err)
}

// Recover is cuda.Process.Recover, and also forgets the error of a launch that was not waited for.
func (c *Call) Recover() cuda.Period {
	c.asyncLaunches.lateError.Store(0)
	return c.Host.Recover()
}

// Unsupported refuses the call for something that ptxemu does not do, and makes the run fail.
func (c *Call) Unsupported(what string) error {
	where := ""
	if at := c.Site.Trace.Locations(finding.RoleAccess); len(at) > 0 {
		where = " (called at " + at[0].Short() + ")"
	}
	c.Fail(fmt.Errorf("%s is not supported%s", what, where))
	return errcode.NotSupported
}

// Misuse refuses the call with a finding: its arguments cannot be right.
func (c *Call) Misuse(code errcode.Code, format string, args ...any) error {
	return c.Refuse(code, &finding.Finding{Kind: finding.APIMisuse, Message: fmt.Sprintf(format, args...)})
}

// Refuse fails the call with a finding, unless an earlier failure may be why the program has bad arguments.
func (c *Call) Refuse(code errcode.Code, f *finding.Finding) error {
	if current := c.Current(); current != nil && current.Err() != nil {
		return current.Err()
	}
	c.Host.BlameFailedCall(c.Site, f)
	return &errcode.Error{Code: code, Cause: f}
}

// Symbol returns the address that a symbol of a stand-in library has in the program, or zero.
func (t *thread) Symbol(soname, name string) (uint64, error) {
	return t.Give(wire.Order{Op: wire.Lookup, Payload: []byte(soname + "\x00" + name)})
}

// Print writes text to the program's standard output.
func (t *thread) Print(text string) error { return printTo(t.Give, stdout, []byte(text)) }

// CopyToProgram returns the address of a copy of data in the program, which may free it.
func (c *Call) CopyToProgram(data []byte) (uint64, error) {
	addr, err := c.Give(wire.Order{Op: wire.Allocate, Words: [7]uint64{uint64(len(data))}})
	if err != nil || addr == 0 {
		return 0, errcode.OutOfMemory
	}
	c.Write(addr, data)
	return addr, c.Failure
}

// CString returns the address of text in the program, where it stays for good.
func (c *Call) CString(text string) (uint64, error) {
	if addr, ok := c.strings.Load(text); ok {
		return addr.(uint64), nil
	}
	addr, err := c.CopyToProgram(slices.Concat([]byte(text), []byte{0}))
	if err == nil {
		c.strings.Store(text, addr)
	}
	return addr, err
}

// NewFile gives the program a file descriptor that stands for token, a number below 2^40, in any process.
func (c *Call) NewFile(token uint64) (int32, error) {
	name, err := c.CString("ptxemu")
	if err != nil {
		return 0, err
	}
	return c.Program.NewFile(token, name, c.Give)
}

// FileToken returns the token of a descriptor from NewFile.
func (c *Call) FileToken(fd int32) (uint64, error) {
	token, err := c.Program.FileToken(fd, c.Give)
	if err != nil {
		return 0, errcode.InvalidValue
	}
	return token, nil
}
