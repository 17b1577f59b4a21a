package runtime

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Finding is one bug: what happened, where, and to whose memory. Package emu names its kinds and parts.
type Finding = finding.Finding

// ErrOutOfMemory is in the error for an allocation that the device has no room for. That is no finding.
var ErrOutOfMemory error = errcode.OutOfMemory

// Options configure a Device. The zero value is ready to use.
type Options struct {
	// Checks is a comma-separated list of memory, sync, init, race and leak, or "all".
	// strict-race is race without its allowances for common practice.
	// They are added to the default, "memory,sync", unless the list names memory.
	Checks string

	// GPU names the card: sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_103 or sm_120. The default is sm_90 or, if that cannot
	// run the first module to be loaded, the oldest card that can.
	GPU string

	Jobs      int           // cores that a launch may use; zero means all, and one makes runs repeatable
	KeepGoing bool          // a bad access is reported and dropped, and leaves no sticky error
	Timeout   time.Duration // for each launch, which then fails with context.DeadlineExceeded; zero means none
	Memory    uint64        // bytes of device memory; zero means the card's

	// Seed, unless zero, runs blocks and warps in a random order that is drawn from it.
	Seed uint64

	// Output takes what kernels print. The default is standard output.
	Output io.Writer
}

// A Device is an emulated GPU. It keeps a log of what its contexts find.
type Device struct {
	sys     *cuda.System
	process *cuda.Process
	shared  *sharedMemory

	mu       sync.Mutex
	contexts map[*Context]struct{}
}

// NewDevice returns a device. It fails only if the options are not valid.
func NewDevice(options Options) (*Device, error) {
	checks, err := check.Parse(cmp.Or(options.Checks, "memory,sync"))
	if err != nil {
		return nil, err
	}
	card, err := arch.NamedOrNil(options.GPU)
	if err != nil {
		return nil, err
	}
	if options.Output == nil {
		options.Output = os.Stdout
	}
	d := &Device{shared: newSharedMemory(), contexts: map[*Context]struct{}{}}
	d.sys = cuda.New(context.Background(), cuda.Options{
		Card: card, Checks: checks, Timeout: options.Timeout, Memory: options.Memory,
		Engine: engine.Options{Jobs: options.Jobs, KeepGoing: options.KeepGoing, Random: options.Seed != 0, Seed: options.Seed},
	})
	d.process = d.sys.NewProcess(cuda.Hooks{Describe: describeGoMemory, Share: d.shared.allocate, CanAct: canAct, Output: options.Output})
	return d, nil
}

// Close closes the contexts that are still open, and returns what that returns.
func (d *Device) Close() error {
	d.mu.Lock()
	open := slices.SortedFunc(maps.Keys(d.contexts), func(a, b *Context) int { return cmp.Compare(a.host.ID, b.host.ID) })
	d.mu.Unlock()
	var errs []error
	for _, c := range open {
		errs = append(errs, c.Close())
	}
	d.process.End()
	return errors.Join(errs...)
}

// GPU returns the name of the card, such as "sm_90". If Options named none and no module has been loaded, asking
// settles on the default.
func (d *Device) GPU() string { return d.process.Card().String() }

// Findings returns all that has been found so far, warnings included, in the order met. Repeats at one
// place are merged and counted.
func (d *Device) Findings() []*Finding { return d.sys.Summary().Findings }

// Report returns the findings so far as the ptxemu command prints them, and a last line that says what
// has been checked.
func (d *Device) Report() string {
	summary := d.sys.Summary()
	rep := report.New(summary.Checks.Names())
	summary.AddTo(rep)
	if err := d.sys.Err(); err != nil {
		rep.Errors = append(rep.Errors, err.Error())
	}
	rep.Quote(".")
	var text strings.Builder
	_ = rep.WriteText(&text, report.Style{}) // a Builder does not fail
	return text.String()
}

// A Context owns buffers, modules and streams. A kernel that uses another context's buffer is a finding.
type Context struct {
	device *Device
	host   *cuda.Context
}

// NewContext returns a context that holds nothing yet.
func (d *Device) NewContext() *Context {
	c := &Context{d, d.process.NewContext(d.sys.Devices()[0])}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.contexts[c] = struct{}{}
	return c
}

// Device returns the context's device.
func (c *Context) Device() *Device { return c.device }

// Synchronize waits for all the context's streams.
func (c *Context) Synchronize() error { return c.outcome(c.host.Synchronize(call("Synchronize"))) }

// Close waits for the context's work and frees all that it holds. It returns the findings that no call has
// returned yet: those of unfinished work, and leaks if that check is on. Closing it again does nothing.
func (c *Context) Close() error {
	d := c.device
	d.mu.Lock()
	_, open := d.contexts[c]
	delete(d.contexts, c)
	d.mu.Unlock()
	if !open {
		return nil
	}
	known := c.host.Err() != nil
	c.host.ReportLeaks()
	var sticky error
	if !known {
		sticky = c.host.Err()
	}
	return errors.Join(c.outcome(sticky), c.host.Destroy(call("Close")))
}

// outcome returns the error of a call that has waited for work: that work's findings, each once, the reasons why
// any of it went unchecked, and err.
func (c *Context) outcome(err error) error {
	var errs []error
	cause, _ := errors.AsType[*Finding](err)
	for _, f := range c.host.TakeFindings() {
		if f.Warning {
			continue
		}
		if cause != nil && f.Error() == cause.Error() {
			cause, err = nil, nil // the sticky error says no more than this finding
		}
		errs = append(errs, f)
	}
	for _, reason := range c.host.TakeUnchecked() {
		errs = append(errs, errors.New(reason))
	}
	if len(errs) == 0 {
		return err
	}
	return errors.Join(append(errs, err)...)
}
