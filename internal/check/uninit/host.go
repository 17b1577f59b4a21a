package uninit

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Touching follows a copy, a memset, a library call's read or an allocation in stream order.
func (c *Checker) Touching(op *check.Operation, t check.Touch) []*finding.Finding {
	if !c.unwritten || t.Size == 0 {
		return nil
	}
	if t.Staging != nil {
		staging := &memory.Region{Kind: alloctable.Device, Size: t.Staging.Size(), Backing: t.Staging}
		t.Src.Region, t.Dst.Region = cmp.Or(t.Src.Region, staging), cmp.Or(t.Dst.Region, staging)
	}
	var source *shadow
	if t.Action == check.Copy && t.Src.Region != nil {
		source = c.shadowOf(t.Src.Region.Backing)
		source.findHostWrites(t.Src.Offset(), t.Size)
	}
	r := t.Dst.Region
	switch {
	case t.Action == check.Free:
	case t.Consumed:
		if !source.allDefined() {
			return consume(op, t, source)
		}
	case r == nil || r.HostVisible():
		if r != nil && t.Action != check.Allocate {
			c.overwriteShared(t, source)
		}
		betweenShared := r != nil && t.Src.Region.HostVisible()
		if !source.allDefined() && !betweenShared && t.Src.Region.Kind != alloctable.Pinned {
			return warn(op, t, source)
		}
	case t.Action == check.Allocate:
		if t.Size == r.Backing.Size() { // a graph allocates the same bytes each time that it runs
			r.Backing.Shadow(shadowKey).Store(newShadow(t.Size, none))
		}
	default:
		c.overwrite(t, source)
	}
	return nil
}

// Forget makes size bytes of device memory count as never written.
func (c *Checker) Forget(addr, size uint64) {
	if r := c.space.Find(addr); r != nil && !r.Freed() && !r.HostVisible() && r.Holds(addr, size) && c.shadowOf(r.Backing) != nil {
		c.shadowOf(r.Backing).markUndefined(addr-r.Base+r.Offset, size, byteTaint{})
	}
}

// overwrite gives the touched bytes the definedness of their source, which may be nil.
func (c *Checker) overwrite(t check.Touch, source *shadow) {
	backing, at := t.Dst.Region.Backing, t.Dst.Offset()
	undefinedRanges := func(func(undefinedRange) bool) {}
	if !source.allDefined() {
		undefinedRanges = source.undefinedRanges(t.Src.Offset(), t.Size)
		if t.Src.Region.Backing == backing { // they may overlap
			undefinedRanges = slices.Values(slices.Collect(undefinedRanges))
		}
	}
	switch s := c.shadowOf(backing); {
	case s.allDefined():
	case t.Size == s.size:
		s.defineAll()
	default:
		s.define(at, t.Size)
	}
	var unwritten *origin
	for f := range undefinedRanges {
		if f.origin == nil {
			if unwritten == nil {
				unwritten = &origin{owner: source.owner, object: t.Src.Region.Object()}
			}
			f.origin = unwritten
		}
		s := attach(backing, all)
		c.taintBytes(s, at+f.at-t.Src.Offset(), f.size, f.byteTaint)
		s.storeSizes.Or(source.storeSizes.Load())
	}
}

// maxPadding is the longest hole that is taken for padding if it recurs. Rows are padded to 512 bytes.
const maxPadding = 511

// minArray is the fewest bytes that are taken for an array, and not for one struct.
const minArray = 128

// unfilled returns the first of the holes that look like whole elements, among the n bytes at, and their total size.
// A hole is something less if it is narrower than the stores that kernels made, or if it is short and recurs, as
// the padding and the unset members in an array of structs do.
func (s *shadow) unfilled(at, n uint64) (first undefinedRange, total uint64) {
	var seen [maxPadding + 1]int
	for _, size := range s.holes(at, n) {
		if size <= maxPadding {
			seen[size]++
		}
	}
	element := uint64(1) << bits.Len64(s.storeSizes.Load()>>1)
	for start, size := range s.holes(at, n) {
		if size < min(element, n) || size <= maxPadding && (seen[size] > 1 || s.holdsFields(start, size)) {
			continue
		}
		f := undefinedRange{at: start, size: size, byteTaint: s.rangeAt(start, 1).byteTaint}
		if o := f.origin; o != nil {
			// A struct may be copied in pieces of any size, so a short hole that was copied counts only in an array of words.
			const wordBytes, shortHole = 4, 8
			inWordArray := element >= wordBytes && n >= minArray && !isPrivate(o.object)
			reported := o.use != nil || o.owner.firstUse.Load() != nil
			if reported || size < min(shortHole, n) && !inWordArray {
				continue
			}
		}
		if total == 0 {
			first = f
		}
		total += size
	}
	return first, total
}

// holdsFields reports whether any of the n bytes at is partly defined.
func (s *shadow) holdsFields(at, n uint64) bool {
	for f := range s.undefinedRanges(at, n) {
		if f.bits != 0xff {
			return true
		}
	}
	return false
}

// describeCopiedResult returns the finding for a copy to the host of a result that a kernel computed from an undefined value,
// and stored as if for another block.
func describeCopiedResult(op *check.Operation, t check.Touch, result undefinedRange) *finding.Finding {
	o := result.origin
	f := t.Src.Region.Object().About(finding.Uninitialized, fmt.Sprintf("%s: the copy to the host includes a result that depends on an uninitialized value", op.Name))
	f.Locations = slices.Concat(callOf(op), o.trace.Locations(finding.RoleLoaded), f.Locations)
	if !o.absent {
		f.Details = append(f.Details, "the value came from "+o.object.Title())
	}
	return f
}

func callOf(op *check.Operation) []finding.Location {
	call := op.Trace.Locations(finding.RoleCaller)
	if len(call) > 0 {
		call[0].Role = finding.RoleAccess
	}
	return call
}

// consume returns the finding for a library call that computes with the touched bytes, if any are undefined.
func consume(op *check.Operation, t check.Touch, s *shadow) []*finding.Finding {
	var first undefinedRange
	var total uint64
	for r := range s.undefinedRanges(t.Src.Offset(), t.Size) {
		if r.origin != nil && r.origin.use != nil {
			continue
		}
		if total == 0 {
			first = r
		}
		total += r.size
	}
	if total == 0 {
		return nil
	}
	region := t.Src.Region
	object := region.Object()
	f := object.About(finding.Uninitialized, fmt.Sprintf("%s: an operand includes %s of %s that nothing wrote", op.Name, memory.Bytes(total), object.Title()))
	narrowTo(f, first.at-region.Offset, first.size)
	f.Locations = append(callOf(op), f.Locations...)
	f.Count = 1
	f.Notes = []string{advice(object)}
	owner := s.owner
	if o := first.origin; o != nil {
		owner = o.owner
		if !o.absent {
			f.Details[0] += ", except with undefined values from " + o.object.Title()
		}
	}
	cause := cmp.Or(owner.firstUse.Load(), owner.lostWrite())
	finding.Attribute(f, cause)
	if cause == nil {
		owner.setFirstUse(f)
	}
	return []*finding.Finding{f}
}

// warn returns the warning for a copy to the host, if it holds whole elements that were never written.
func warn(op *check.Operation, t check.Touch, s *shadow) []*finding.Finding {
	var findings []*finding.Finding
	seen := map[*originObject]bool{}
	for f := range s.undefinedRanges(t.Src.Offset(), t.Size) {
		if !f.computed || f.origin.use != nil || seen[f.origin.owner] {
			continue
		}
		owner := f.origin.owner
		seen[owner] = true
		result := describeCopiedResult(op, t, f)
		finding.Attribute(result, cmp.Or(owner.firstUse.Load(), owner.lostWrite(), f.origin.killed))
		owner.setFirstUse(result)
		findings = append(findings, result)
	}
	if len(findings) > 0 {
		return findings
	}
	first, total := s.unfilled(t.Src.Offset(), t.Size)
	if total == 0 {
		return nil
	}
	r := t.Src.Region
	f := r.Object().About(finding.Uninitialized, fmt.Sprintf("%s: the copy to the host includes %s that nothing wrote", op.Name, memory.Bytes(total)))
	narrowTo(f, first.at-r.Offset, first.size)
	if first.origin != nil {
		f.Details[0] += fmt.Sprintf(", except with a copy of unwritten bytes of %s", first.origin.object.Title())
	}
	f.Locations = append(callOf(op), f.Locations...)
	f.Warning = true
	f.Notes = []string{"this is harmless if the host ignores those bytes; if it does not, part of the output was left unfilled"}
	finding.Attribute(f, cmp.Or(s.owner.firstUse.Load(), s.owner.lost.Load(), s.owner.diverted.Load()))
	return []*finding.Finding{f}
}
