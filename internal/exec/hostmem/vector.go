package hostmem

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/exec/symbols"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A std::vector is three pointers: to its block, past its last element, and past the block. The caller's frames are searched for
// those, and debug information is read only if they show an access past the last element.

const (
	maxVectorSearch   = 16 << 10 // bytes of the stack
	maxVectorSearches = 16       // from one stack, so that a loop of copies does not pay for them
)

// checkVector returns the finding for an access to a live block that goes past the size of a local vector which owns it.
func (c *Caller) checkVector(b block, a finding.Access) *finding.Finding {
	s := c.readStack()
	if s == nil || len(s.frames) == 0 || s.vectorSearches == maxVectorSearches {
		return nil
	}
	s.vectorSearches++
	start := s.frames[0].sp
	words := make([]byte, min(s.frames[len(s.frames)-1].cfa-start, maxVectorSearch))
	if _, err := c.process.program.ReadAt(words, int64(start)); err != nil {
		return nil
	}
	for i := range len(words)/8 - 2 {
		begin, end, capacity := word(words, i), word(words, i+1), word(words, i+2)
		if begin != b.base || capacity != b.base+b.size || end < begin || end >= a.Address+a.Size {
			continue
		}
		if v := c.process.vectorAt(s, start+8*uint64(i)); v != nil {
			f := memory.Object{Name: v.Name, Kind: "host heap", Base: begin, Size: end - begin}.OutOfBounds(a)
			f.Memory.Size = b.size // all of which the copy may write, as on a GPU
			f.Notes = []string{fmt.Sprintf("the vector has room for %s, but only resize or the like makes elements of them", memory.Bytes(b.size))}
			return f
		}
	}
	return nil
}

// vectorAt returns the vector at an address, if that has been declared by now. An optimiser may keep a stale one in a frame.
func (p *Process) vectorAt(s *stack, addr uint64) *symbols.Local {
	f := s.frames[s.depthOf(addr)]
	locals := p.localsAt(f.pc)
	call, ok := p.program.FrameAt(f.pc)
	if locals == nil || locals.Optimised || !ok {
		return nil
	}
	at := call.Object.Locate(call.Offset)
	for i := range locals.Variables {
		if v := &locals.Variables[i]; v.IsVector && f.addressOf(v) == addr && locals.InScope(v) && v.Line < at[len(at)-1].Line {
			return v
		}
	}
	return nil
}
