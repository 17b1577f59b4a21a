package diagnosis

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Race is what is known of a race.
type Race struct {
	Mine, Other Party // the later and the earlier
	Distance    vclock.Distance
	Cause       Cause
	Object      memory.Object
	Access      finding.Access // the later
	PartialSync bool           // its cluster has used an mbarrier, or a barrier that only some of a block passed
}

// A Party is one of the two accesses of a race.
type Party struct {
	Site   *sites.Site
	Op     *timeline.Operation
	Thread finding.Thread // of a kernel's access
	Async  bool           // it completes later than its instruction
	Fenced bool           // its block has run a fence or a release that reaches the whole device
}

// Locate returns where the access was made.
func (a Party) Locate(role finding.Role) []finding.Location {
	if a.Site.Function != nil {
		locations := a.Site.Locate(role)
		locations[0].Thread = new(a.Thread)
		return locations
	}
	locations := a.Op.Trace.Locations(finding.RoleCaller)
	if len(locations) > 0 {
		locations[0].Role = role
	}
	return locations
}

var parties = [...]string{
	vclock.SameThread: "the same thread", vclock.SameWarp: "another lane of the warp", vclock.SameBlock: "another warp",
	vclock.SameCluster: "another block of the cluster", vclock.SameLaunch: "another block",
}

// noun names the access in a sentence.
func (a Party) noun() string {
	switch verb := a.Site.Verb; {
	case a.Async:
		return "an asynchronous " + verb
	case a.Site.Mode.Order == lower.Volatile:
		return "a volatile " + verb
	case verb[0] == 'a':
		return "an " + verb
	default:
		return "a " + verb
	}
}

// title names the operation of one of the parties in a sentence.
func (r *Race) title(a Party) string {
	if r.spansDevices() && a.Op.Stream != "" {
		return fmt.Sprintf("%s of device %d", a.operation(), a.Op.Device)
	}
	return a.operation()
}

func (r *Race) spansDevices() bool { return r.Mine.Op.Device != r.Other.Op.Device }

func (a Party) operation() string {
	op := a.Op
	switch {
	case a.Site.Function != nil:
		return demangle.Name(op.Name) + " in " + op.Stream
	case op.Stream == "":
		return op.Name
	}
	return op.Name + " in " + op.Stream
}

// Finding returns the race's finding, which lacks the later access's locations.
func (r *Race) Finding() *finding.Finding {
	by := r.title(r.Other)
	if r.Distance != vclock.OtherOperation {
		by = parties[r.Distance]
	}
	f := r.Object.Finding(finding.Race, r.Access,
		fmt.Sprintf("%s of %s races with %s by %s", r.Access, r.Object.Title(), r.Other.noun(), by))
	f.Locations = append(r.Other.Locate(finding.RoleOther), f.Locations...)
	if r.Distance == vclock.OtherOperation {
		text := fmt.Sprintf("nothing makes %s wait for %s", r.title(r.Mine), by)
		if at := r.Other.Op.Trace.Locations(finding.RoleLaunched); len(at) > 0 && r.Other.Site.Function != nil {
			text += ", launched at " + at[0].Short()
		}
		f.Details = append(f.Details, text)
	}
	if r.Mine.Site.Function == nil {
		f.Message = r.Mine.Op.Name + ": " + f.Message
	}
	f.Notes = []string{r.advice()}
	if r.Cause != Lockstep && r.Mine.Site.Mode.Order == lower.Volatile && r.Other.Site.Mode.Order == lower.Volatile {
		f.Notes = append(f.Notes, "volatile neither orders accesses nor makes an update atomic")
	}
	return f
}

// FartherNote returns the note for a race of a known bug that is between threads farther apart than its first.
func (r *Race) FartherNote() string {
	return "it also races with " + parties[r.Distance] + ": " + r.missingBarrier()
}

var fixes = [...]string{
	OneStore: "the lanes store different values, and which one stays is undefined; use an atomic, or let one lane store",
	Lockstep: "lanes of a warp do not run in step, and volatile does not make them; put __syncwarp() between the two accesses",
	NoWait: "nothing waits for the asynchronous operation, and a barrier does not complete it; " +
		"wait for its group or its mbarrier first, and then synchronise with any other thread that uses the memory. " +
		"If the access is meant to come first, a barrier is missing before the operation",
	NoGridWait: "programmatic dependent launch lets this kernel start before that one has ended; " +
		"call cudaGridDependencySynchronize() before this access, or launch the kernel in the ordinary way",
	NoProxyFence: "bulk copies, TMA, wgmma and tcgen05 go through the async proxy, which a barrier alone does not order after ordinary accesses; " +
		"put fence.proxy.async, for this state space, after the ordinary access and before the barrier",
	StaleCache: "ld.global.nc and textures read through a cache that need not see this launch's writes; " +
		"read it with an ordinary load, without __ldg or const __restrict__",
	NoSystemScope: "the two run on different devices, and device scope covers only one; " +
		"use __threadfence_system() and atomics of system scope, such as atomicAdd_system",
	NarrowScope: "the scope of one of the two does not include the other thread; use device scope, as atomicAdd does and atomicAdd_block does not",
	NoFence:     "a flag or counter is handed over after the write, but no fence publishes it; put __threadfence() between the write and the flag",
	NarrowFence: "the fence or release after the write has too narrow a scope to reach the other thread; use __threadfence(), or device scope",
	NarrowArrival: "the arrival at the other block's mbarrier releases only to its own block, which is the default scope; " +
		"use mbarrier.arrive.release.cluster, and wait with .acquire.cluster",
	StrayFence: "the writer's block has a fence, but the hand-over does not carry the write; the write, a barrier if another thread " +
		"sets the flag, the fence and the flag must come in that order, with a scope on both sides that includes both threads",
	LockNotAcquired: "the other thread took the same lock with no acquire that reaches this one, so the two race whenever it comes second; " +
		"put __threadfence() after taking the lock",
	NoAcquire: "the write was published, but this thread has not acquired it; put __threadfence() after reading the flag, or read it with acquire order",
}

var missingBarriers = [...]string{
	vclock.SameWarp:       "__syncwarp() is missing between the two accesses; votes and shuffles order no memory",
	vclock.SameBlock:      "__syncthreads() is missing between the two accesses",
	vclock.SameCluster:    "cluster.sync() is missing between the two accesses; __syncthreads() orders only one block",
	vclock.SameLaunch:     "blocks run in no order, and __syncthreads() orders only one; use atomics, a second launch or a grid barrier",
	vclock.OtherOperation: "record an event after the first and make the other stream wait for it, or put both in one stream",
}

func (r *Race) advice() string {
	switch mine, other := r.Mine.Op, r.Other.Op; {
	case r.Distance == vclock.OtherOperation && other.Advice != "":
		return other.Advice
	case mine.Advice != "" && mine.Stream == "":
		return mine.Advice
	case r.Cause == NoAtomic:
		return r.missingAtomic()
	case r.Cause != NoBarrier:
		return fixes[r.Cause]
	case r.Distance == vclock.OtherOperation && r.familyAdvice() != "":
		return r.familyAdvice()
	case r.spansDevices():
		return "each device has streams of its own, the default one too; record an event after the first, and make the other stream wait for it"
	case r.Distance == vclock.OtherOperation && r.Mine.Op.Stream == r.Other.Op.Stream:
		return "if they are nodes of a graph, no edge leads from the first to the second; add one, or an event between the streams that were captured"
	}
	return r.missingBarrier()
}

// missingBarrier says what would order the two accesses, in the terms of what the kernel already uses.
func (r *Race) missingBarrier() string {
	switch {
	case r.Distance == vclock.SameLaunch && r.Other.Fenced:
		return "the blocks hand over through a flag or counter, but not between these two accesses; a grid barrier or a flag is missing " +
			"or misplaced, or so is the __syncthreads() between an access and the thread that sets or reads the flag"
	case r.Distance == vclock.SameBlock && r.PartialSync:
		return missingBarriers[vclock.SameBlock] + ", unless an mbarrier or a named barrier is meant to order them; then arrive after the first, " +
			"from every thread or after __syncwarp(), and wait before the second"
	}
	return missingBarriers[r.Distance]
}

// missingAtomic is the advice for two updates. Those of two statements may instead be steps that lack a barrier between them.
func (r *Race) missingAtomic() string {
	const advice = "several threads read, change and write back the same bytes, so updates are lost; use an atomic, such as atomicAdd"
	mine, other := r.Mine.Site, r.Other.Site
	oneUpdate := mine.Function == other.Function &&
		ptxflow.UpdateOf(mine.Function.Body, mine.Inst.Source) == ptxflow.UpdateOf(other.Function.Body, other.Inst.Source)
	if oneUpdate || slices.Equal(mine.Lines(), other.Lines()) {
		return advice
	}
	return advice + ". If the two updates are meant to take turns: " + r.missingBarrier()
}

// familyAdvice is the cure for a race of work that kernels have submitted, or "" for any other.
func (r *Race) familyAdvice() string {
	mine, other := r.Mine.Op, r.Other.Op
	_, child := mine.OrderFrom(other)
	_, parent := other.OrderFrom(mine)
	switch {
	case child || parent:
		return "a child runs beside its parent, and follows only what the launching thread had done or synchronised with; " +
			"put __syncthreads() before the launch, and __threadfence() before a counter that blocks hand over through, " +
			"or launch into cudaStreamTailLaunch, which waits for the whole grid and its other children"
	case mine.FromDevice && other.FromDevice:
		return "a kernel's launches are in order only within one stream, and each block has a default stream of its own; " +
			"put both in one stream, join the streams with an event, or launch the later one into cudaStreamTailLaunch"
	}
	return ""
}
