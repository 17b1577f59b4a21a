// Package randkernel makes whole PTX kernels at random, for differential testing of the engine's paths against
// each other and against a GPU.
//
// Every kernel ends, is free of races and has one result. Generate's name their rounding, so that ptxas cannot
// contract them, and GenerateUnrounded's do not. No NaN's bits, no address and no value from an absent lane reaches the output. A seed gives the
// same kernel with any Go version, and any change to what it gives makes the recording in testdata stale.
package randkernel

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// Name is the name of every kernel.
const Name = "random"

// A Kernel is a module with one launch of its kernel.
type Kernel struct {
	PTX         string
	Grid, Block [3]int
	Shared      int    // bytes of dynamic shared memory
	Input       []byte // a buffer that the kernel only reads
	Output      []byte // the initial contents of the buffer that it leaves its results in
	scalars     []byte
}

// Args returns the bytes of each parameter, given the addresses of the two buffers.
func (k *Kernel) Args(input, output uint64) [][]byte {
	le := binary.LittleEndian
	return [][]byte{le.AppendUint64(nil, input), le.AppendUint64(nil, output), k.scalars}
}

// Options say what kind of kernel to make.
type Options struct {
	// Faults plants bad accesses. The result is then defined for the emulator only: do not run it on a GPU.
	Faults bool

	// Fusable makes a row of small blocks that call no function, so that the engine can fuse them.
	Fusable bool

	// Independent is Fusable for threads that share no memory and never synchronise, which every check lets it fuse.
	Independent bool

	// Heap gives each thread a small allocation of its own.
	Heap bool
}

// A generator holds what the functions of one module share.
type generator struct {
	*rng
	Options
	Kernel
	*function // the one being written

	declarations strings.Builder
	declared     map[string]bool
	callees      []string
	labels       int

	arrays       []threadArray
	sharedCellOp string // the atomic operation on the block's counters in shared memory, if it has any
}

// Generate returns the kernel for a seed.
func Generate(seed uint64, options Options) *Kernel {
	g := &generator{rng: newRNG(seed), Options: options, declared: map[string]bool{}}
	g.shape()
	g.Input = g.data(max(tableBytes, 2*maxAccess*g.threads()))
	g.scalars = g.data(scalarBytes)
	g.Output = g.cellContents()

	var text strings.Builder
	for range when(!g.Fusable && !g.Independent, pick(g.rng, 0, 0, 0, 1, 1, 2)) {
		text.WriteString(g.callee())
	}
	text.WriteString(g.entry())
	g.PTX = ".version 8.0\n.target sm_90\n.address_size 64\n" + g.declarations.String() + text.String()
	return &g.Kernel
}

// shape chooses the launch's size: mostly small, so that thousands run in a second.
func (g *generator) shape() {
	switch g.below(10) {
	case 0, 1, 2:
		g.Block = [3]int{pick(g.rng, 32, 64, 64, 96, 128, 256), 1, 1}
	case 3, 4:
		g.Block = [3]int{g.between(1, 140), 1, 1}
	case 5:
		g.Block = [3]int{pick(g.rng, 4, 8, 16, 32), pick(g.rng, 2, 4, 8), 1}
	case 6, 7:
		g.Block = [3]int{g.between(1, 20), g.between(2, 9), 1}
	case 8:
		g.Block = [3]int{g.between(1, 8), g.between(1, 5), g.between(2, 4)}
	default:
		g.Block = pick(g.rng, [3]int{8, 4, 2}, [3]int{4, 4, 4}, [3]int{33, 3, 1}, [3]int{300, 1, 1}, [3]int{512, 1, 1})
	}
	g.Grid = pick(g.rng, [3]int{1, 1, 1}, [3]int{2, 1, 1}, [3]int{2, 1, 1}, [3]int{3, 1, 1}, [3]int{5, 1, 1},
		[3]int{2, 2, 1}, [3]int{1, 3, 1}, [3]int{2, 1, 2})
	if g.Fusable || g.Independent {
		g.Block = pick(g.rng, [3]int{32, 1, 1}, [3]int{64, 1, 1}, [3]int{16, 4, 1}, [3]int{96, 1, 1}, [3]int{8, 2, 2})
		g.Grid[0] = g.between(2, 12)
	}
}

func (g *generator) blockThreads() int { return g.Block[0] * g.Block[1] * g.Block[2] }
func (g *generator) threads() int      { return g.blockThreads() * g.Grid[0] * g.Grid[1] * g.Grid[2] }

// data returns n bytes, a multiple of 4, that are interesting both as integers and as floats.
func (g *generator) data(n int) []byte {
	data := make([]byte, 0, n)
	for len(data) < n {
		word := uint32(g.integer(32))
		if g.chance(50) {
			word = math.Float32bits(float32(g.real()))
		}
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return data
}

// declare adds a module-level declaration, unless there is one of that name, and returns the name.
func (g *generator) declare(name string, text func() string) string {
	if !g.declared[name] {
		g.declared[name] = true
		g.declarations.WriteString(text() + ";\n")
	}
	return name
}

// entry writes the kernel. A thread that has exited takes part in no barrier, so threads may exit only before
// they have touched memory that others see, or after their last communication.
func (g *generator) entry() string {
	g.function = &function{}
	g.in, g.out = g.bufferParam("in"), g.bufferParam("out")
	g.tid = g.linear("tid", "ntid", g.Block)
	g.blockID = g.linear("ctaid", "nctaid", g.Grid)
	g.gid = g.temp(b32, "mad.lo.s32", g.blockID, g.blockThreads(), g.tid)
	g.add(variable{name: g.gid, class: b32, fixed: true, read: true})
	g.uniforms = []string{g.blockID, g.temp(b32, "ld.param.u32", "[s]")}
	g.startHashes()
	g.layOut()

	if !g.Independent {
		g.converged = true
		g.mask = "-1"
	}
	g.partialWarps = g.blockThreads()%32 != 0 || g.Faults
	if g.chance(20) {
		g.partialWarps = true
		g.emit("@%s ret", g.temp(pred, "setp.ge.s32", g.gid, g.between(g.threads()/2, g.threads())))
	}
	g.sharing = true
	g.statements(g.between(8, 14))
	g.readSharedCells()
	g.sharing = false
	if g.chance(40) {
		g.mayExit = true
		g.partialWarps = true
	}
	g.statements(g.between(3, 6))
	g.closeScope(0)
	g.finish()
	return g.text(fmt.Sprintf(".visible .entry %s(.param .u64 in, .param .u64 out, .param .align 16 .b8 s[%d])\n.maxntid 512",
		Name, scalarBytes))
}

func (g *generator) bufferParam(name string) string {
	return g.temp(b64, "cvta.to.global.u64", g.temp(b64, "ld.param.u64", "["+name+"]"))
}

// linear computes a position's index in an extent, x varying fastest.
func (g *generator) linear(position, extent string, size [3]int) string {
	index := ""
	for axis := 2; axis >= 0; axis-- {
		if index == "" && axis > 0 && size[axis] == 1 {
			continue
		}
		suffix := "." + "xyz"[axis:axis+1]
		here := g.temp(b32, "mov.u32", "%"+position+suffix)
		if index != "" {
			here = g.temp(b32, "mad.lo.s32", index, g.temp(b32, "mov.u32", "%"+extent+suffix), here)
		}
		index = here
	}
	return index
}
