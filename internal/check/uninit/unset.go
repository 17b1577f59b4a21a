package uninit

import (
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// registerKind is the Kind of the object that stands for a register which nothing has written.
const registerKind = "register"

// unread is the origin of such a register's value until an instruction reads it.
var unread = &origin{owner: new(originObject), object: memory.Object{Name: "a register", Kind: registerKind}}

// An unsetVariable stands for the registers that are first read on one line of source, or in one function that has no
// lines. PTX does not name the variable, and an array or an unrolled loop has many registers.
type unsetVariable struct {
	function *ir.Func
	file     string
	line     int
}

// Unset makes registers undefined.
func (tr *tracker) Unset(b *engine.Block, registers []*lower.Operand) {
	s := tr.followRegisters(b)
	f := s.file(b.Frame())
	for _, o := range registers {
		r, unset := f.register(o), taint{bits: o.Type.Mask(), origin: unread}
		r.grow(b.Active.Hi)
		r.Union(b.Active)
		r.unread = true
		for t := range b.Active.All() {
			r.taints[t] = unset
			r.taints[t].terms = s.propagator.newTerm()
		}
	}
}

// noteReads is noteRead for an instruction's sources. A mov does not count, since compilers put one wherever paths join.
func (s *registerTracker) noteReads(b *engine.Block, f *registerFile, in *lower.Inst) {
	for _, o := range in.Src {
		switch r := f.slots[o.Slot]; {
		case r == nil || !r.unread:
		case in.Form != nil && in.Mnemonic() == "mov":
			f.register(in.Dst[0]).unread = true
		default:
			s.firstRead(b, r, o)
		}
	}
}

// noteRead makes the current instruction the origin of o's value, where it is the first to read an unset register.
func (s *registerTracker) noteRead(b *engine.Block, f *registerFile, o *lower.Operand) {
	if r := f.slots[o.Slot]; r != nil && r.unread {
		s.firstRead(b, r, o)
	}
}

func (s *registerTracker) firstRead(b *engine.Block, r *register, o *lower.Operand) {
	var read *origin
	r.unread = false
	for t := range r.All() {
		switch {
		case r.taints[t].origin != unread:
		case !b.Active.Has(t):
			r.unread = true
		default:
			if read == nil {
				read = s.memory.unsetOrigin(b, o)
			}
			r.taints[t].origin = read
		}
	}
}

func (c *Checker) unsetOrigin(b *engine.Block, o *lower.Operand) *origin {
	frame, in := b.Frame(), b.Inst()
	key := unsetVariable{function: frame.Func.Source}
	if at := in.Source.Loc; at != nil {
		key.file, key.line = at.File, at.Line
	}
	object := unread.object
	if r, named := frame.Func.Register(o); named {
		object.Name = "register " + r.Name
	}
	return &origin{owner: c.objectFor(key), object: object, inst: in, trace: frame.Trace(in)}
}
