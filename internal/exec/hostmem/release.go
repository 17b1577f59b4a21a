package hostmem

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A watch is a heap block that a graph or a registration refers to. The stand-in tells of its release, with a whole stack.
type watch struct {
	memory.Object
	released      bool
	registrations []*registration
}

// A registration is memory that was registered with CUDA.
type registration struct {
	region *memory.Region // which is freed when it is unregistered
	at     memory.Trace
}

func (r *registration) ended() bool { return r.region.Freed() }

func (p *Process) object(b block) memory.Object {
	return memory.Object{Kind: "host heap", Base: b.base, Size: b.size, Allocated: p.trace(b.allocatedAt), Freed: p.trace(b.freedAt())}
}

func (p *Process) checkBlock(b block, a finding.Access) (cuda.HostObject, *finding.Finding) {
	switch {
	case !b.live():
		return nil, p.object(b).UseAfterFree(a)
	case !holds(b.base, b.size, a):
		return nil, p.object(b).OutOfBounds(a)
	}
	o := &heapObject{process: p, block: b}
	p.countCopy(o)
	return o, nil
}

func (p *Process) watch(b block) *watch {
	if p.watched[b.base] == nil || b.state != watched {
		p.watched[b.base] = &watch{Object: p.object(b)}
		p.heap.watch(b)
	}
	return p.watched[b.base]
}

// A heapObject is the block at one end of a copy.
type heapObject struct {
	process *Process
	block   block
	watch   *watch
}

func (o *heapObject) Keep() {
	p := o.process
	p.mu.Lock()
	defer p.mu.Unlock()
	if b, found := p.heap.find(o.block.base); found && b.live() && o.watch == nil { // the copy's other end may be watching it by now
		o.watch = p.watch(b)
	}
}

func (o *heapObject) Recheck(_ cuda.HostChecker, a finding.Access) *finding.Finding {
	o.process.mu.Lock()
	defer o.process.mu.Unlock()
	if o.watch == nil || !o.watch.released {
		return nil
	}
	return o.watch.UseAfterFree(a)
}

// Registered starts to watch for the release of memory that a call has just registered.
func (c *Caller) Registered(region *memory.Region, at memory.Trace) {
	p := c.process
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.introduced() {
		return
	}
	r := &registration{region, at}
	middle := region.Base + region.Size/2
	if c.onStack(middle) {
		c.registerLocal(r, middle)
		return
	}
	if b, found := p.heap.find(middle); found && b.live() && meant(b, region) {
		w := p.watch(b)
		w.registrations = append(slices.DeleteFunc(w.registrations, (*registration).ended), r)
		return
	}
	p.mappings = append(slices.DeleteFunc(p.mappings, (*registration).ended), r)
	p.listMappings()
}

// A registeredLocal is registered memory on a thread's stack.
type registeredLocal struct {
	*registration
	object *stackObject
}

func (c *Caller) registerLocal(r *registration, addr uint64) {
	// Memory that has been rounded out to whole pages may take in other frames, so it is not known which one was meant.
	if s := c.readStack(); s != nil && s.depthOf(addr) >= 0 {
		o := &stackObject{thread: c.Thread, frames: s.frames[s.depthOf(addr):]}
		if whole := o.frameObject(); holds(whole.Base, whole.Size, finding.Access{Address: r.region.Base, Size: r.region.Size}) {
			c.registered = append(c.registered, registeredLocal{r, o})
		}
	}
}

// Returned returns a finding, once, if a function of the thread's has returned while memory in its frame is still registered.
func (c *Caller) Returned() *finding.Finding {
	if len(c.registered) == 0 {
		return nil
	}
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	c.registered = slices.DeleteFunc(c.registered, registeredLocal.ended)
	now := c.readStack()
	for i, local := range c.registered {
		if now != nil && local.object.ending(now) != "" {
			c.registered = slices.Delete(c.registered, i, i+1)
			return local.lost(local.object.object(), "has ended")
		}
	}
	return nil
}

// meant reports whether a registration is of a block. Programs round a buffer out to whole pages, and its neighbours
// in those may be freed.
func meant(b block, r *memory.Region) bool {
	inside := min(b.base+b.size, r.Base+r.Size) - max(b.base, r.Base)
	return inside <= r.Size && inside > r.Size/2
}

// listMappings tells the stand-in which ranges to watch. Its last entry spans all that have no room.
func (p *Process) listMappings() {
	var ranges []uint64
	for i, r := range p.mappings {
		start, end := r.region.Base, r.region.Base+r.region.Size
		if i < maxMappings {
			ranges = append(ranges, start, end)
			continue
		}
		last := ranges[len(ranges)-2:]
		last[0] = min(last[0], start)
		last[1] = max(last[1], end)
	}
	store(p.program, p.heap.addr+mappingsOffset, ranges...)
	store(p.program, p.heap.addr+mappingsWatchedOffset, uint64(len(ranges)/2))
}

// The ways to release memory, as heap.c numbers them.
const (
	byFree = iota
	byRealloc
	byMunmap
	byMremap
	byShrinking // realloc has cut a block short where it is
)

var releaseVerbs = map[uint64]string{byFree: "freed", byRealloc: "moved by realloc", byMunmap: "unmapped", byMremap: "moved or cut short by mremap"}

// Released takes the words of a wire.Release. It returns the finding if the memory is still registered.
func (p *Process) Released(start, size, how uint64, at memory.Trace) *finding.Finding {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lost []*registration
	var object memory.Object
	p.dropHot(start)
	if how == byMunmap || how == byMremap {
		lost = p.unmap(start, size)
	} else if w := p.watched[start]; w != nil && how != byShrinking {
		delete(p.watched, start)
		object, lost = w.Object, w.registrations
		w.released = true
		w.Freed = at
	}
	lost = slices.DeleteFunc(lost, (*registration).ended)
	if len(lost) == 0 {
		return nil
	}
	r := lost[0]
	if object.Kind == "" {
		object = memory.Object{Kind: "host", Base: r.region.Base, Size: r.region.Size}
	}
	return r.lost(object, "is "+releaseVerbs[how])
}

func (r *registration) lost(object memory.Object, how string) *finding.Finding {
	f := object.About(finding.APIMisuse, fmt.Sprintf("%s %s while it is registered with CUDA", object.Title(), how))
	if where := r.at.Locations(finding.RoleOther); len(where) > 0 {
		f.Locations = append(f.Locations, where[0])
		f.Details = append(f.Details, "it was registered at "+where[0].Short())
	}
	f.Notes = []string{"call cudaHostUnregister first: a GPU goes on using the old pages, and whatever gets these addresses next cannot be registered"}
	return f
}

// unmap stops watching the registrations that overlap a range, and returns them.
func (p *Process) unmap(start, size uint64) (lost []*registration) {
	p.mappings = slices.DeleteFunc(p.mappings, func(r *registration) bool {
		overlaps := start < r.region.Base+r.region.Size && r.region.Base < start+size
		if overlaps {
			lost = append(lost, r)
		}
		return overlaps || r.ended()
	})
	p.listMappings()
	return lost
}
