// Package hostmem checks the bounds and lifetime of a program's ordinary memory, where CUDA reads or writes it.
//
// It knows three kinds of object: glibc's heap blocks, which the stand-in library lists; the frames and variables of the
// calling thread's stack; and the variables in symbol tables. Any other address passes, unless the program has
// AddressSanitizer and that has poisoned it.
// docs/internals/host-memory.md has the design.
package hostmem

import (
	"encoding/binary"
	"hash/maphash"
	"sync"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/exec/symbols"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Program is the way into one process.
type Program interface {
	cuda.Memory
	Gather(parts [][]byte, addrs []uint64) error
	Trace(frames []byte) (trace memory.Trace, byFramework bool, inTest *symbols.GoogleTest)
	GlobalAt(addr uint64) (symbols.Global, bool)
	FrameAt(returnAddress uint64) (symbols.Frame, bool)
	Mapping(addr uint64) (name string, mapped bool)
}

// A Process is what is known of one process's memory. It is safe for concurrent use, and never calls into package cuda.
type Process struct {
	program Program

	mu       sync.Mutex
	heap     heap
	locals   map[uint64]*symbols.Locals // by return address
	names    map[uint64][]string        // likewise: the identifiers in the source of the call
	watched  map[uint64]*watch          // by the address of the heap block
	hot      []hotObject
	copies   map[uint64]int  // of the heap blocks that are not hot yet
	mappings []*registration // registered memory that is in no heap block
	shadow   []byte          // see shadowOffset
}

// New returns the checker of a process.
func New(program Program) *Process {
	return &Process{
		program: program, heap: heap{program: program, leaves: map[uint64]uint64{}},
		locals: map[uint64]*symbols.Locals{}, names: map[uint64][]string{}, watched: map[uint64]*watch{}, copies: map[uint64]int{},
	}
}

// A Thread is one thread of a process. Only the goroutine that serves it uses it.
type Thread struct {
	process    *Process
	low, high  uint64 // its stack; zero until one has been read
	stacks     map[stackKey]*stack
	registered []registeredLocal
}

// A stackKey tells stacks apart as the stand-in does: by where they start, and by their return addresses.
type stackKey struct {
	record uint64 // the address of the stand-in's struct ptxemu_stack
	frames uint64 // a hash
}

var seed = maphash.MakeSeed()

// NewThread returns a thread that has made no call yet.
func (p *Process) NewThread() *Thread { return &Thread{process: p, stacks: map[stackKey]*stack{}} }

// A Caller is a thread during one call. It implements cuda.HostChecker.
type Caller struct {
	*Thread
	stackKey
}

// InCall returns the thread in the call whose request has the given Stack and Frames.
func (t *Thread) InCall(record uint64, frames []byte) *Caller {
	return &Caller{t, stackKey{record, maphash.Bytes(seed, frames)}}
}

// introduced reports whether it is known where the thread's stack and the heap's tables are.
func (c *Caller) introduced() bool { return c.high != 0 || c.readStack() != nil }

// deadFrameReach is how far below the stack pointer an address can count as the stack's. With no limit on the stack's size,
// its bounds take in whatever is mapped later.
const deadFrameReach = 64 << 20

// OnStack reports whether an address is on the calling thread's stack.
func (c *Caller) OnStack(addr uint64) bool {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	return c.introduced() && c.onStack(addr)
}

func (c *Caller) onStack(addr uint64) bool {
	return max(c.low, c.record-min(c.record, deadFrameReach)) <= addr && addr < c.high
}

// CheckHost implements cuda.HostChecker.
func (c *Caller) CheckHost(a finding.Access, later bool) (cuda.HostObject, *finding.Finding) {
	p := c.process
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.introduced() {
		return nil, nil
	}
	object, f := c.checkObject(a, later)
	if f == nil {
		f = p.checkShadow(a)
	}
	if f != nil {
		return nil, f
	}
	return object, nil
}

func (c *Caller) checkObject(a finding.Access, later bool) (cuda.HostObject, *finding.Finding) {
	p := c.process
	if c.onStack(a.Address) {
		// A thread's stack may itself be a heap block or a global, but its frames say more.
		return c.checkStack(a)
	}
	if o, found := p.findHot(a); found && o.block != nil {
		return o.block, nil
	} else if found {
		return nil, nil
	}
	if b, found := p.heap.find(a.Address); found {
		object, f := p.checkBlock(b, a)
		if f == nil && !later {
			f = c.checkVector(b, a)
		}
		return object, f
	}
	switch g, found := p.program.GlobalAt(a.Address); {
	case found && holds(g.Address, g.Size, a):
		p.addHot(hotObject{base: g.Address, size: g.Size})
	case found:
		return nil, memory.Object{Name: g.SourceName(), Kind: "host static", Base: g.Address, Size: g.Size}.OutOfBounds(a)
	}
	return nil, nil
}

func holds(base, size uint64, a finding.Access) bool {
	return a.Address-base < size && a.Size <= size-(a.Address-base)
}

// trace returns the position of the call that a return address follows, or nil for zero.
func (p *Process) trace(returnAddress uint64) memory.Trace {
	if returnAddress == 0 {
		return nil
	}
	trace, _, _ := p.program.Trace(binary.NativeEndian.AppendUint64(nil, returnAddress))
	return func() []finding.Location {
		// Without a line it is likely to be operator new, or the inside of a framework.
		if at := trace(); len(at) > 0 && at[0].Line > 0 {
			return at
		}
		return nil
	}
}

func word(b []byte, i int) uint64 { return binary.NativeEndian.Uint64(b[8*i:]) }

// store writes words of the stand-in's tables. A process that has gone needs none.
func store(program Program, addr uint64, words ...uint64) {
	data, _ := binary.Append(nil, binary.NativeEndian, words)
	_, _ = program.WriteAt(data, int64(addr))
}
