package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/finding"
	"github.com/ptxemu/ptxemu/internal/ir"
	"github.com/ptxemu/ptxemu/internal/lanes"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Where a bad pointer came from is worked out only once it is used: the code says which parameters and loads
// could have supplied it, and the value in each says which did.

// A pointerLoad is the last thing that a 64-bit load read.
type pointerLoad struct {
	op      *loadOp
	region  *memory.Region
	base    uint64 // in the region's store
	pattern *lanes.Pattern
}

func (b *Block) notePointerLoad(op *loadOp, known bool) {
	if a := &b.access; known && a.Region != nil {
		b.loads[int(op.base.Slot+op.data[0].Slot)%len(b.loads)] = pointerLoad{op, a.Region, a.Base, a.Pattern}
	}
}

// An origin is a place that may have held the pointer.
type origin struct {
	distance uint64 // from its value to the bad address
	detail   string
	loaded   []finding.Location
}

// A tracer follows a pointer back through one thread's code.
type tracer struct {
	*Block
	thread int
	addr   uint64
	seen   map[Register]bool
	best   origin
}

// maxIndex is how far from a pointer an access through it is looked for.
const maxIndex = 1 << 32

// traceOrigin adds to f where the pointer behind thread t's access at addr came from.
func (b *Block) traceOrigin(t int, addr uint64, f *finding.Finding) {
	address := b.Inst().Address
	if address == nil {
		return
	}
	tr := &tracer{Block: b, thread: t, addr: addr, seen: map[Register]bool{}, best: origin{distance: maxIndex}}
	tr.follow(b.group.frame, address.Base)
	if named := f.Memory != nil && f.Memory.Argument > 0; tr.best.detail != "" && (!named || tr.best.loaded != nil) {
		f.Details = append(f.Details, tr.best.detail)
		f.Locations = append(f.Locations, tr.best.loaded...)
	}
}

func (tr *tracer) follow(f *Frame, o *Operand) {
	if o.id < 0 || o.class != wideClass {
		return
	}
	for seen := range tr.seen {
		if seen.Frame == f && seen.id == o.id {
			return
		}
	}
	if tr.seen[Register{f, o}] = true; len(tr.seen) > 256 {
		return
	}
	same := func(other *Operand) bool { return other.id == o.id }
	for i, cells := range f.Func.params {
		if j := slices.IndexFunc(cells, same); j >= 0 {
			tr.follow(f.Parent, f.caller().args[i][j])
		}
	}
	for _, in := range f.Func.Insts {
		element := slices.IndexFunc(in.Dst, same)
		if element < 0 {
			continue
		}
		switch op := in.Op.(type) {
		case *paramOp:
			tr.considerParam(op.param, op.offset)
		case *loadOp:
			tr.considerLoad(f, in, op, element)
		case *aluOp:
			for _, src := range in.Src {
				tr.follow(f, src)
			}
		}
	}
}

// nearer reports whether value is a better candidate than any so far, and if so notes how good.
func (tr *tracer) nearer(value uint64) bool {
	distance := min(tr.addr-value, value-tr.addr)
	if distance >= tr.best.distance {
		return false
	}
	tr.best = origin{distance: distance}
	return true
}

func (tr *tracer) considerParam(index, offset int) {
	k := tr.Launch.Kernel
	switch {
	case !tr.nearer(binary.LittleEndian.Uint64(tr.params[k.Params[index].Offset+offset:])):
	case k.Func.Params[index].Array:
		tr.best.detail = fmt.Sprintf("the pointer was read from offset %d of argument %d", offset, index+1)
	default:
		tr.best.detail = fmt.Sprintf("the pointer is argument %d", index+1)
	}
}

func (tr *tracer) considerLoad(f *Frame, in *Inst, op *loadOp, element int) {
	at := slices.IndexFunc(tr.loads[:], func(l pointerLoad) bool { return l.op == op })
	if at >= 0 && !tr.loads[at].region.Freed() {
		tr.considerMemory(f, in, tr.loads[at], element)
		return
	}
	if op.Space != ir.Local && op.Space != ir.Generic {
		return
	}
	// Code built for debugging keeps pointers in its frames, and copies struct arguments there.
	for i, p := range tr.Launch.Kernel.Params {
		for offset := 0; offset+8 <= p.Size; offset += 8 {
			if binary.LittleEndian.Uint64(tr.params[p.Offset+offset:]) >= maxIndex {
				tr.considerParam(i, offset)
			}
		}
	}
}

func (tr *tracer) considerMemory(f *Frame, in *Inst, l pointerLoad, element int) {
	r := l.region
	first, last := uint64(0), min(r.Size, 16<<20)
	if l.pattern != nil {
		first = l.base - r.Offset + uint64(l.pattern.Delta[tr.thread]) + 8*uint64(element)
		last = first + 8
	}
	found := -1
	for offset, bytes := 0, r.Bytes(r.Base+first, last-first); offset+8 <= len(bytes); offset += 8 {
		// A search cannot tell one small number, or null pointer, from another.
		if value := binary.LittleEndian.Uint64(bytes[offset:]); (l.pattern != nil || value >= maxIndex) && tr.nearer(value) {
			found = int(first) + offset
		}
	}
	if found < 0 {
		return
	}
	o := tr.DescribeRegion(r)
	where := o.Title()
	if o.Argument > 0 {
		if where = fmt.Sprintf("argument %d", o.Argument); o.Name != "" {
			where += " (" + o.Name + ")"
		}
	}
	tr.best.detail = fmt.Sprintf("the pointer was read from offset %d of %s", found, where)
	tr.best.loaded = f.Func.Locate(in, finding.RoleLoaded)
}
