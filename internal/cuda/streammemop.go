package cuda

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// WriteValue returns the work of storing a value of 4 or 8 bytes.
func WriteValue(addr, value, size uint64) *Memset {
	return &Memset{Dst: Place{Addr: addr}, Extent: Linear(size), Pattern: binary.LittleEndian.AppendUint64(nil, value)[:size], polled: true}
}

// A Batch is writes of values and waits for them, one after another. In a graph it is one node.
type Batch struct {
	Steps []Work
	Tag   any // for whoever submitted it
}

func (b *Batch) check(c *Context, call Call) error {
	for _, step := range b.Steps {
		if err := step.check(c, call); err != nil {
			return err
		}
	}
	return nil
}

// A Condition is what a WaitValue waits for, numbered as in the driver API.
type Condition uint8

// The conditions on the word in memory and the value.
const (
	WaitAtLeast Condition = iota // their difference, as a signed number, is not negative
	WaitEqual
	WaitAnd // they share a set bit
	WaitNor // they share a clear bit
)

// A WaitValue holds a stream until the word of Size bytes, 4 or 8, at Addr meets a condition.
type WaitValue struct {
	Addr, Size, Value uint64
	Condition         Condition
}

func (w *WaitValue) resolve(c *Context, call Call, running bool) (memcopy.Endpoint, error) {
	return c.resolve(call, Place{Addr: w.Addr, Side: DeviceSide}, Linear(w.Size), "read", running)
}

func (w *WaitValue) check(c *Context, call Call) error {
	if w.Condition > WaitNor || w.Addr%w.Size != 0 {
		return c.misuse(call, errcode.InvalidValue, "the condition is unknown, or the address is no multiple of %d", w.Size)
	}
	_, err := w.resolve(c, call, false)
	return err
}

func (w *WaitValue) met(word uint64) bool {
	unused := 64 - 8*w.Size
	word, value := word<<unused, w.Value<<unused
	switch w.Condition {
	case WaitEqual:
		return word == value
	case WaitAnd:
		return word&value != 0
	case WaitNor:
		return ^(word|value)>>unused != 0
	}
	return int64(word-value) >= 0
}

func (w *WaitValue) run(o *op) error {
	c, call := o.ctx, o.call()
	defer c.lock()()
	for mayChange := true; mayChange; {
		if cause := context.Cause(c.life); cause != nil {
			c.fail(cause)
			return nil
		}
		at, err := w.resolve(c, call, true)
		if err != nil {
			return err
		}
		var word [8]byte
		if err := at.Read(word[:w.Size], w.Addr); err != nil {
			return c.explain(call, err)
		}
		if w.met(binary.LittleEndian.Uint64(word[:])) {
			c.sys.unlocked(func() {
				o.touch(check.Touch{Action: check.Await, Src: check.Span{Region: at.Region, Addr: w.Addr}, Size: w.Size})
			})
			if at.Region == nil || at.Region.HostVisible() { // the host may have written the value; the race check knows of other writers
				o.Clock = o.Clock.Join(c.sys.queue.host)
			}
			return nil
		}
		c.process.watch.notePoll(o, check.Span{Region: at.Region, Addr: w.Addr}, w.Size)
		c.sys.unlocked(func() { mayChange = c.sys.stall(o, true) })
	}
	f := &finding.Finding{Kind: finding.Deadlock, Message: fmt.Sprintf("%s waits for a value that nothing is left to write", o.Stream)}
	call.blame(f)
	var standing, shown []*finding.Finding
	if !o.muted {
		standing, shown = c.sys.log.Triage([]*finding.Finding{f})
	}
	c.keep(standing...)
	c.setFault(errcode.LaunchFailure, shown)
	return nil
}
