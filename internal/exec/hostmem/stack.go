package hostmem

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/exec/symbols"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The words of the stand-in's struct ptxemu_stack.
const (
	maxFrames = 64

	countWord, lowWord, highWord, heapWord = 0, 1, 2, 3
	returnsWord                            = 4
	pointersWord                           = returnsWord + maxFrames
	framePointersWord                      = pointersWord + maxFrames
	functionsWord                          = framePointersWord + maxFrames
	stackWords                             = functionsWord + maxFrames
)

// A frame is one running function.
type frame struct {
	pc, function uint64 // where it will go on, and where its code starts
	sp, fp       uint64
	cfa          uint64 // its caller's stack pointer, where it ends
	returnsTo    uint64
}

// A stack is a thread's frames during one call, innermost first. It leaves out the last, whose end is unknown, and all
// that are not on the thread's own stack.
type stack struct {
	frames    []frame
	truncated bool

	vectorSearches int
}

// depthOf returns the index of the frame that holds an address, or -1.
func (s *stack) depthOf(addr uint64) int {
	return slices.IndexFunc(s.frames, func(f frame) bool { return f.sp <= addr && addr < f.cfa })
}

// readStack returns nil if the process has gone.
func (c *Caller) readStack() *stack {
	if s := c.stacks[c.stackKey]; s != nil {
		return s
	}
	words := make([]byte, 8*stackWords)
	if _, err := c.process.program.ReadAt(words, int64(c.record)); err != nil {
		return nil
	}
	c.low, c.high = word(words, lowWord), word(words, highWord)
	c.process.heap.addr = word(words, heapWord)
	count := int(min(word(words, countWord), maxFrames))
	if len(c.stacks) == maxRemembered {
		clear(c.stacks)
	}
	s := &stack{truncated: count == maxFrames}
	c.stacks[c.stackKey] = s
	for i := range count - 1 {
		f := frame{
			pc: word(words, returnsWord+i), function: word(words, functionsWord+i),
			sp: word(words, pointersWord+i), fp: word(words, framePointersWord+i),
			cfa: word(words, pointersWord+i+1), returnsTo: word(words, returnsWord+i+1),
		}
		if f.sp < c.low || f.cfa < f.sp || f.cfa > c.high { // a coroutine's stack, or a signal handler's
			s.truncated = true
			break
		}
		s.frames = append(s.frames, f)
	}
	return s
}

// threadStarter matches the libraries that call main and a thread's function.
var threadStarter = regexp.MustCompile(`/lib(c|pthread)[.-][^/]*$`)

// whole reports whether the stack goes back to its thread's start. A coroutine may run in an array of an outer frame,
// and the suspended frames below that are alive.
func (p *Process) whole(s *stack) bool {
	if s.truncated || len(s.frames) == 0 {
		return false
	}
	outermost, ok := p.program.FrameAt(s.frames[len(s.frames)-1].pc)
	return ok && threadStarter.MatchString(outermost.Object.Path)
}

const deadFrameNote = "a local variable ends with its function or block: make it static, or put it on the heap"

func (c *Caller) checkStack(a finding.Access) (cuda.HostObject, *finding.Finding) {
	p, s := c.process, c.readStack()
	if s == nil || len(s.frames) == 0 {
		return nil, nil
	}
	if a.Address < s.frames[0].sp && p.whole(s) {
		return nil, &finding.Finding{
			Kind: finding.UseAfterReturn, Access: &a, Notes: []string{deadFrameNote},
			Message: fmt.Sprintf("%s of host stack memory at %#x, in the frame of a function that has returned", a, a.Address),
		}
	}
	depth := s.depthOf(a.Address)
	if depth < 0 {
		return nil, nil
	}
	o := &stackObject{thread: c.Thread, frames: s.frames[depth:]}
	if f := o.checkVariable(a, depth == 0); f != nil {
		return nil, f
	}
	if whole := o.frameObject(); o.variable == nil && !holds(whole.Base, whole.Size, a) {
		return nil, o.named(whole).OutOfBounds(a)
	}
	return o, nil
}

// A stackObject is the frame at one end of a copy, and the variable in it if that is known.
type stackObject struct {
	thread   *Thread
	frames   []frame // its own, and its callers'
	variable *symbols.Local
}

func (f frame) addressOf(v *symbols.Local) uint64 {
	registers := [...]uint64{symbols.CFA: f.cfa, symbols.StackPointer: f.sp, symbols.FramePointer: f.fp}
	return registers[v.From] + uint64(v.Offset)
}

func (p *Process) localsAt(returnAddress uint64) *symbols.Locals {
	locals, known := p.locals[returnAddress]
	if !known {
		if call, ok := p.program.FrameAt(returnAddress); ok {
			locals = call.Object.Locals(call.Offset)
		}
		p.locals[returnAddress] = locals
	}
	return locals
}

// checkVariable finds the variable that the access starts in. direct says that its function made the call itself.
func (o *stackObject) checkVariable(a finding.Access, direct bool) *finding.Finding {
	f := o.frames[0]
	locals := o.thread.process.localsAt(f.pc)
	if locals == nil {
		return nil
	}
	var overrun *symbols.Local
	excused, reachesAnother := false, !holds(f.sp, f.cfa-f.sp, a)
	for i := range locals.Variables {
		v := &locals.Variables[i]
		base, inScope := f.addressOf(v), locals.InScope(v)
		switch {
		case holds(base, v.Size, a) && inScope:
			o.variable = v
			return nil
		case holds(base, v.Size, a):
			excused = excused || locals.SharesSlots // optimisation blurs scopes
		case v.Size == 0 && base <= a.Address:
			excused = excused || locals.SharesSlots // it may be of any size, and share the slot
		case base > a.Address:
			reachesAnother = reachesAnother || base-a.Address < a.Size
		case inScope && a.Address-base < v.Size && (overrun == nil || v.Size > overrun.Size):
			overrun = v
		}
	}
	// A larger temporary may share the variable's slot. But it overlaps no other slot, and nobody copies into one of their own.
	mayBeTemporary := locals.SharesSlots && !reachesAnother && (a.Operation != "write" || !direct || locals.Inlined)
	// Calls from two scopes may have been merged into one, but then their different sizes are not a constant.
	mayBeAnother := excused && !slices.Contains(locals.ConstantArguments, a.Size)
	if overrun == nil || mayBeAnother || (excused || mayBeTemporary) && !o.thread.process.namedAt(f.pc, overrun.Name) {
		return nil
	}
	o.variable = overrun
	return o.object().OutOfBounds(a)
}

// frameObject returns the part of the frame that may hold variables.
func (o *stackObject) frameObject() memory.Object {
	f := o.frames[0]
	size := f.cfa - f.sp
	if runtime.GOARCH == "amd64" {
		size -= min(size, 8) // the return address
	}
	return memory.Object{Kind: "host stack", Base: f.sp, Size: size}
}

// named gives the frame its function's name.
func (o *stackObject) named(whole memory.Object) memory.Object {
	whole.Name = "a function's frame"
	if name := o.thread.process.functionName(o.frames[0]); name != "" {
		whole.Name = "the frame of " + name
	}
	return whole
}

func (p *Process) functionName(f frame) string {
	call, ok := p.program.FrameAt(f.pc)
	if !ok {
		return ""
	}
	at := call.Object.Locate(call.Offset)
	return cloneSuffix.ReplaceAllString(at[len(at)-1].Function, "")
}

// cloneSuffix matches what gcc adds to the name of a part or a copy of a function, in C++ and in C.
var cloneSuffix = regexp.MustCompile(`( \[clone [^]]*\]|\.(cold|part|isra|constprop)[.\d]*)+$`)

// sameFunction reports whether two frames at one place may be of one function. A compiler may split off a function's cold
// code, which then differs from a tail call only by its name.
func (p *Process) sameFunction(a, b frame) bool {
	return a.function == b.function || a.returnsTo == b.returnsTo && p.functionName(a) == p.functionName(b)
}

func (o *stackObject) object() memory.Object {
	if v := o.variable; v != nil && v.Name != "" {
		return memory.Object{Name: v.Name, Kind: "host stack", Base: o.frames[0].addressOf(v), Size: v.Size}
	}
	return o.named(o.frameObject())
}

func (*stackObject) Keep() {}

// Recheck can judge only a call from the same thread.
func (o *stackObject) Recheck(by cuda.HostChecker, a finding.Access) *finding.Finding {
	p := o.thread.process
	p.mu.Lock()
	defer p.mu.Unlock()
	c, ok := by.(*Caller)
	if !ok || c.Thread != o.thread || c.readStack() == nil {
		return nil
	}
	how := o.ending(c.readStack())
	if how == "" {
		return nil
	}
	object := o.object()
	f := object.Finding(finding.UseAfterReturn, a, fmt.Sprintf("%s of %s after %s", a, object.Title(), how))
	f.Notes = []string{deadFrameNote}
	return f
}

// ending says how the object's life has ended, or returns "" unless the stack shows that it has.
func (o *stackObject) ending(now *stack) string {
	own := o.frames[0]
	// A new call of the function at the same depth has its variables where the old one had.
	i := slices.IndexFunc(now.frames, func(f frame) bool { return f.cfa == own.cfa && o.thread.process.sameFunction(f, own) })
	if i >= 0 {
		if f := now.frames[i]; o.variable != nil && f.function == own.function && o.outOfScope(f) {
			return "its block has ended"
		}
		return ""
	}
	// With an outer frame in common, these are one stack and not two coroutines'.
	for _, outer := range o.frames[1:] {
		if slices.ContainsFunc(now.frames, func(f frame) bool { return f.cfa == outer.cfa && f.returnsTo == outer.returnsTo }) {
			return "its function has returned"
		}
	}
	return ""
}

// outOfScope reports whether, at the frame's present call, no variable that exists is where the object's was.
func (o *stackObject) outOfScope(now frame) bool {
	locals := o.thread.process.localsAt(now.pc)
	if locals == nil || locals.InScope(o.variable) {
		return false
	}
	before := o.thread.process.localsAt(o.frames[0].pc)
	for i := range locals.Variables {
		switch v := &locals.Variables[i]; {
		case !locals.InScope(v):
		case v.Name == o.variable.Name && v.From == o.variable.From && v.Offset == o.variable.Offset:
			return false // the compiler has copied the block, as when it inlines a function twice
		case locals.Optimised && !before.InScope(v):
			return false // it may have merged the block's last calls with those of v's
		}
	}
	return true
}
