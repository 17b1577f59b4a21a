package api

import (
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// Current returns the thread's current context, or nil.
func (t *thread) Current() *cuda.Context {
	if len(t.contexts) == 0 {
		return nil
	}
	return t.contexts[len(t.contexts)-1]
}

// PushContext makes a context current, over the one that was.
func (t *thread) PushContext(context *cuda.Context) { t.contexts = append(t.contexts, context) }

// SetCurrent replaces the top of the thread's stack of contexts. nil pops it.
func (t *thread) SetCurrent(context *cuda.Context) {
	t.contexts = t.contexts[:max(len(t.contexts)-1, 0)]
	if context != nil {
		t.contexts = append(t.contexts, context)
	}
}

// Context returns the context that the call works in. Unless its library needs an explicit one, that
// defaults to the first device's primary context.
func (c *Call) Context() (*cuda.Context, error) {
	switch {
	case c.Forked:
		c.Server.Note("a process called CUDA after being forked from one that had used it; as on a GPU, its calls fail")
		return nil, errcode.NotInitialized
	case c.runsCallbacks:
		return nil, c.refuseInCallback()
	case c.Current() != nil && c.Current().Active():
	case c.Current() != nil && c.Entry.Library.ExplicitContext:
		return nil, errcode.Errorf(errcode.ContextDestroyed, "the primary context has been reset or released, and not retained since")
	case c.Current() != nil:
		c.Primary(c.Current().Device)
	case c.Entry.Library.ExplicitContext:
		return nil, errcode.InvalidContext
	default:
		first, err := c.defaultDevice()
		if err != nil {
			return nil, err
		}
		c.SetCurrent(c.Primary(first))
	}
	return c.Current(), nil
}

func (c *Call) refuseInCallback() error {
	return c.Misuse(errcode.NotPermitted, "a callback may not call CUDA")
}

// IdleContext returns the context that Context would, but does not make it current or active.
func (c *Call) IdleContext() (*cuda.Context, error) {
	switch {
	case c.Forked, c.runsCallbacks, c.Current() == nil && c.Entry.Library.ExplicitContext:
		return c.Context() // for its error
	case c.Current() != nil:
		return c.Current(), nil
	}
	d, err := c.defaultDevice()
	if err != nil {
		return nil, err
	}
	return c.Host.Primary(d), nil
}

// defaultDevice returns the device of a thread that has no current context.
func (c *Call) defaultDevice() (*cuda.Device, error) {
	if c.DefaultDevice != nil {
		return c.DefaultDevice, nil
	}
	return c.DeviceAt(0)
}

// Primary returns a device's primary context, which the runtime retains for good.
func (p *Process) Primary(device *cuda.Device) *cuda.Context {
	context := p.Host.Primary(device)
	if _, again := p.retained.LoadOrStore(context, nil); !again {
		context.Retain()
	}
	context.Activate()
	return context
}

// A Current is a parameter that the C function does not have: the context that the call works in.
type Current struct{ *cuda.Context }

// AbsentFrom is true of every function.
func (Current) AbsentFrom(*Entry) bool { return true }

// Decode finds the context.
func (p *Current) Decode(c *Call, _ uint64) (err error) {
	p.Context, err = c.Context()
	return err
}
