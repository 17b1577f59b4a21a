package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/findinglog"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/localmem"
	"github.com/ptxemu/ptxemu/internal/engine/origin"
	"github.com/ptxemu/ptxemu/internal/engine/sharedmem"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// badAccess reports thread t's access, which CheckAccess has refused.
func (b *Block) badAccess(t int, space ir.Space, addr, size, align uint64, kind lower.AccessKind) {
	given, generic := addr, lower.Window(space) == 0
	if space == ir.Generic {
		space, addr = lower.Resolve(addr)
	}
	if space == ir.Shared {
		addr = b.unpaired(addr)
	}
	if owner := b.SharedOwner(addr); space == ir.Shared && owner != nil && owner.Live.Count == 0 && owner.hadKill {
		b.killThread(t) // that block ended early for a bug that is reported already
		return
	}
	site := findinglog.FaultSite{Inst: b.Inst(), Misaligned: addr&(align-1) != 0, Near: addr>>lower.TagShift<<8 | uint64(space)}
	if f := b.group.frame; f.Parent != nil {
		site.Call = f.Parent.Func.Insts[f.call]
	}
	if lower.Window(space) == 0 {
		site.Region = b.context.Space.Nearest(addr)
		if site.Region != nil {
			site.Near = 0
			site.Inside = site.Region.Holds(addr, size)
		}
	}
	e := b.run.log.Repeat(site, b.Index+t/b.shape.Count(), b.Thread(t), addr, size)
	if e == nil {
		var f *finding.Finding
		if a := (finding.Access{Operation: kind.String(), Address: addr, Size: size}); generic && (b.hostInWindow(given) || b.globalInWindow(t, given)) {
			a.Address = given
			f = b.context.Diagnose(a, b.DescribeRegion, b.pointerUse(t).Candidates()...)
		} else {
			f = b.diagnose(t, space, a, align)
		}
		if f.Kind == finding.OutOfBounds && site.Misaligned {
			noteMisalignment(f, addr, align)
		}
		if f.Kind != finding.Misaligned && f.Kind != finding.OutOfBounds {
			b.pointerUse(t).Explain(addr+lower.Window(space), f)
		}
		e = b.record(b.Here(t, finding.RoleAccess), f)
		b.run.log.Remember(site, e)
	}
	if site.Misaligned {
		b.raiseFault(t, MisalignedAddress, e)
	} else {
		b.raiseFault(t, IllegalAddress, e)
	}
}

// noteMisalignment adds to an out-of-bounds finding that the address is misaligned too, which is the fault that a GPU
// raises. If the access starts inside its object, that is the finding's kind.
func noteMisalignment(f *finding.Finding, addr, align uint64) {
	if m := f.Memory; m != nil && uint64(m.First) < m.Size {
		f.Kind = finding.Misaligned
	}
	f.Message += fmt.Sprintf(", and is %s off a multiple of %d", memory.Bytes(addr%align), align)
	f.Notes = append(f.Notes, "a GPU faults on any misaligned access: a pointer cast to a wider type must be a multiple of that type's size")
}

// hostInWindow reports whether an address that looks like one of shared or local memory is the host's. Go puts its heap anywhere.
func (b *Block) hostInWindow(addr uint64) bool {
	space, _ := lower.Resolve(addr)
	return space != ir.Global && b.context.HostMemory != nil && b.context.HostMemory(addr) != ""
}

// globalInWindow reports whether a wild offset took thread t's pointer to global memory into the range round a window.
func (b *Block) globalInWindow(t int, addr uint64) bool {
	if space, inner := lower.Resolve(addr); space == ir.Global || inner>>32 == 0 {
		return false
	}
	pointers := b.pointerUse(t).Candidates()
	origin := b.context.Space.Origin(addr, pointers...)
	return origin != nil && slices.ContainsFunc(pointers, func(p uint64) bool { return origin.Holds(p, 1) })
}

// smallOverrun is how far past an allocation a GPU probably sees nothing: it checks only that the 2 MiB page is mapped.
const smallOverrun = 64 << 10

func (b *Block) diagnose(t int, space ir.Space, a finding.Access, align uint64) *finding.Finding {
	switch space {
	case ir.Shared:
		return b.diagnoseShared(a, align)
	case ir.Local:
		return b.diagnoseLocal(t, a, align)
	}
	if localmem.IsTagged(a.Address) && b.Launch.Kernel.Module.tagged.Load() {
		return b.diagnoseEscaped(t, a)
	}
	if other, inner := lower.Resolve(a.Address); other != ir.Global {
		// nvcc takes a pointer that an earlier launch left in memory for a global one.
		if local := a; other == ir.Local {
			local.Address = inner
			if f := b.diagnoseLocal(t, local, align); f.Kind == finding.UseAfterReturn {
				return f
			}
		}
		return &finding.Finding{Kind: finding.WildPointer, Access: &a, Message: fmt.Sprintf("%s of global memory through a pointer to %s memory", a, other)}
	}
	r := b.context.Space.Find(a.Address)
	if r != nil && r.Allows(b.context, a.Address, a.Size, a.Operation != lower.Read.String()) {
		if f := b.diagnosePool(a); f != nil {
			return f
		}
		return b.describeGlobal(r, a.Address).Misaligned(a, align)
	}
	f := b.context.Diagnose(a, b.DescribeRegion, b.pointerUse(t).Candidates()...)
	if m := f.Memory; a.Address%align == 0 && f.Kind == finding.OutOfBounds && m.First >= 0 && uint64(m.First)-min(m.Size, uint64(m.First)) < smallOverrun {
		f.Notes = append(f.Notes, "a GPU would probably not fault here; `ptxemu compare` shows what yours does")
	}
	if m, in := f.Memory, b.Inst().Source; f.Kind == finding.OutOfBounds && a.Size == 4 && uint64(m.First) < m.Size &&
		(slices.Contains(in.Mods, "cas") || in.Op == "ld" && (slices.Contains(in.Mods, "relaxed") || slices.Contains(in.Mods, "acquire"))) {
		f.Notes = append(f.Notes, "an atomic on a byte or a half loads and swaps the whole word that holds it; round the size up to a multiple of 4")
	}
	return f
}

// diagnosePool returns the finding for an access that its allocation allows and a pool in that does not, or nil.
func (b *Block) diagnosePool(a finding.Access) *finding.Finding {
	if b.Launch.Bounds == nil {
		return nil
	}
	if left := b.overrunFrom(a.Address); left != nil {
		return b.withArgument(left.Object()).OutOfBounds(a)
	}
	return b.Launch.Bounds.Check(a, b.withArgument)
}

// DescribeRegion describes r for a report, with the kernel argument that points into it.
func (b *Block) DescribeRegion(r *memory.Region) memory.Object { return b.withArgument(r.Object()) }

// describeGlobal is DescribeRegion, or describes the sub-allocation of r that holds addr if the program has divided r up.
func (b *Block) describeGlobal(r *memory.Region, addr uint64) memory.Object {
	if sub, ok := b.Launch.Bounds.SubAllocation(addr); ok {
		return b.withArgument(sub)
	}
	return b.DescribeRegion(r)
}

func (b *Block) withArgument(o memory.Object) memory.Object {
	for i, p := range b.Launch.Kernel.Params {
		if p.Size == 8 && binary.LittleEndian.Uint64(b.params[p.Offset:])-o.Base < max(o.Size, 1) {
			o.Argument = i + 1
			o.Parameter = b.Launch.Kernel.Func.Params[i].SourceName()
			break
		}
	}
	return o
}

// Describe describes, for a report, the object that thread t's part of a lies in, and returns the offset in it.
func (b *Block) Describe(a *Access, t int) (o memory.Object, offset uint64) {
	at := a.Base + uint64(a.Offsets[t])
	if a.Object != nil {
		return *a.Object, at
	}
	switch a.Space {
	case ir.Global:
		addr := a.Region.Base + at - a.Region.Offset
		o = b.describeGlobal(a.Region, addr)
		return o, addr - o.Base
	case ir.Shared:
		addr := b.SharedAt(at)
		o = b.run.shared.Describe(b.sharedIndex(addr))
		return o, addr - o.Base
	}
	l := b.locals.Holding(a.Backing, at)
	return l.Describe(l.ID, t), at - l.Offset - uint64(t)*l.Stride
}

func (b *Block) diagnoseShared(a finding.Access, align uint64) *finding.Finding {
	k := b.Launch.Kernel
	view := sharedmem.View{Layout: b.run.shared, HasDynamic: k.Shared.Dynamic, Capacity: uint64(k.Model().SharedPerMultiprocessor)}
	if b.run.explicit {
		view.ClusterSize = len(b.Cluster)
	}
	var owner *sharedmem.Owner
	if in := b.SharedOwner(a.Address); in != nil {
		owner = &sharedmem.Owner{ID: in.ID, Exited: in.Live.Count == 0}
	}
	return view.Diagnose(a, align, owner)
}

func (b *Block) diagnoseLocal(t int, a finding.Access, align uint64) *finding.Finding {
	var inScope []*localmem.Object
	for f := b.group.frame; f != nil; f = f.Parent {
		inScope = append(inScope, f.locals...)
	}
	return b.locals.Diagnose(t, a, align, inScope)
}

// pointerUse returns thread t's access at the current instruction, for tracing where its pointer came from.
func (b *Block) pointerUse(t int) *origin.Use {
	u := &origin.Use{Kernel: b.Launch.Kernel.Program, Params: b.params, Address: b.Inst().Address}
	var frames []*Frame
	for f := b.group.frame; f != nil; f = f.Parent {
		activation := lower.Activation{Func: f.Func}
		if f.Parent != nil {
			activation.Call = f.caller()
		}
		frames = append(frames, f)
		u.Stack = append(u.Stack, activation)
	}
	u.LoadedFrom = func(depth int, load *lower.Inst) (uint64, bool) { return frames[depth].regs.LoadedFrom(load.Site, t) }
	u.Peek = func(space ir.Space, addr uint64) (pointer uint64, in memory.Object, offset uint64, ok bool) {
		var e Extent
		if !b.locate(space, addr, lower.Read, &e) || !e.Holds(addr, 8) {
			return 0, in, 0, false
		}
		a := &b.access
		a.Base, a.Offsets = e.Offset+addr-e.Base, lanes.Flat.Delta
		in, offset = b.Describe(a, t)
		return binary.LittleEndian.Uint64(a.Backing.Bytes(a.Base, 8)), in, offset, true
	}
	return u
}
