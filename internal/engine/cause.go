package engine

import (
	"slices"
	"sync"

	"github.com/ptxemu/ptxemu/internal/engine/findinglog"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/effects"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// This file gathers the evidence by which the triage stage tells a bug's consequences from other bugs.

// A Kill is a place where a finding ended threads early.
type Kill struct {
	Cause *finding.Finding

	// Writes returns the writes that those threads might have gone on to make.
	Writes func() []effects.Access
}

// kills holds a launch's kills, one for each instruction and finding.
type kills struct {
	mu     sync.Mutex
	list   []*Kill
	bySite map[killSite]*Kill
}

type killSite struct {
	inst  *lower.Inst
	entry *findinglog.Entry
}

func (r *kills) all() []*Kill {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.list)
}

// blockCauses is the bugs that have upset one block.
type blockCauses struct {
	kills    []*Kill
	byThread map[int]*Kill

	divergence *finding.Finding         // the latest divergent barrier that followed from no other
	outOfStep  map[int]*finding.Finding // that of each of the fused blocks whose threads have not all met at one barrier since
}

func (b *Block) causes() *blockCauses { return Attached[blockCauses](b, (*blockCauses)(nil)) }

// Stack returns an instruction of the frame's function, followed by the calls that led to the frame.
func (f *Frame) Stack(in *lower.Inst) []effects.Point {
	stack := []effects.Point{{Body: f.Func.Body, Inst: in.Source}}
	for ; f.Parent != nil && len(stack) <= maxFrames; f = f.Parent {
		stack = append(stack, effects.Point{Body: f.Parent.Func.Body, Inst: f.Call().Source})
	}
	return stack
}

// WritesFrom returns a function for the writes that may be made from an instruction of the frame on, in it
// and in its callers. They are worked out when first asked for.
func (f *Frame) WritesFrom(in *lower.Inst) func() []effects.Access {
	stack := f.Stack(in)
	return sync.OnceValue(func() (writes []effects.Access) {
		for _, p := range stack {
			writes = append(writes, p.Writes()...)
		}
		// A call in progress is accounted for by its instructions, and a write through a bad pointer of
		// unknown origin is no evidence about any object.
		return slices.DeleteFunc(writes, func(a effects.Access) bool { return len(a.Bases) == 0 && slices.Contains(stack, a.Point) })
	})
}

// noteKill records that e ends thread t at the current instruction.
func (b *Block) noteKill(t int, e *findinglog.Entry) {
	b.run.log.Lock()
	cause := e.Finding
	b.run.log.Unlock()

	site := killSite{b.Inst(), e}
	launch := &b.run.kills
	launch.mu.Lock()
	r := launch.bySite[site]
	if r == nil && len(launch.list) < MaxFindings {
		if launch.bySite == nil {
			launch.bySite = map[killSite]*Kill{}
		}
		r = &Kill{Cause: cause, Writes: b.Frame().WritesFrom(b.Inst())}
		launch.bySite[site] = r
		launch.list = append(launch.list, r)
	}
	launch.mu.Unlock()
	if r == nil {
		return
	}

	c := b.causes()
	if c.byThread == nil {
		c.byThread = map[int]*Kill{}
	}
	c.byThread[t] = r
	if !slices.Contains(c.kills, r) {
		c.kills = append(c.kills, r)
	}
}

// KilledBy returns the finding that killed thread t, or nil.
func (b *Block) KilledBy(t int) *finding.Finding {
	if !b.hadKill {
		return nil
	}
	if r := b.causes().byThread[t]; r != nil {
		return r.Cause
	}
	return nil
}

// ClusterKills returns where threads of the block's cluster have been killed.
func (b *Block) ClusterKills() []*Kill {
	var all []*Kill
	for _, member := range b.Cluster {
		if member.hadKill {
			all = append(all, member.causes().kills...)
		}
	}
	return all
}

// LaunchKills returns where threads of the launch have been killed so far.
func (b *Block) LaunchKills() []*Kill {
	if !b.run.faulted() {
		return nil
	}
	return b.run.kills.all()
}

// KilledInCluster returns the first finding that killed a thread of the block's cluster, or nil.
func (b *Block) KilledInCluster() *finding.Finding {
	if kills := b.ClusterKills(); len(kills) > 0 {
		return kills[0].Cause
	}
	return nil
}

// Divergence returns the finding for the block's threads having waited at different barriers, or nil.
func (b *Block) Divergence() *finding.Finding {
	if !b.diverged {
		return nil
	}
	return b.causes().divergence
}

// Position returns the frame and the instruction that thread t is at. They are nil if it has exited.
func (b *Block) Position(t int) (*Frame, *lower.Inst) {
	for _, g := range b.groups {
		switch {
		case !g.Has(t):
		case g == b.group && g.state == ready && b.pc > 0:
			return g.frame, b.Inst()
		default:
			return g.frame, g.inst()
		}
	}
	return nil, nil
}

// threadIndex is the inverse of Thread. It reports false for a thread of another block.
func (b *Block) threadIndex(thread finding.Thread) (int, bool) {
	x, y, z := thread.Thread[0], thread.Thread[1], thread.Thread[2]
	block := b.indexOf(thread) - b.Index
	return block*b.shape.Count() + x + b.shape[0]*(y+b.shape[1]*z), block >= 0 && block < b.blocks
}

// Following returns f, attributed to cause if there is one.
func Following(cause, f *finding.Finding) *finding.Finding {
	if cause != nil {
		finding.Attribute(f, cause)
	}
	return f
}

// explain returns the finding that thread t's new one follows from, if an observer knows of one.
func (b *Block) explain(t int, kind finding.Kind) *finding.Finding {
	if b.Launch.Explain == nil {
		return nil
	}
	return b.Launch.Explain(b, t, kind)
}

// attributeRepeat records the cause of thread t's bad access, which may have been counted in e without a finding of its own.
func (b *Block) attributeRepeat(t int, e *findinglog.Entry) {
	if b.Launch.Explain == nil {
		return
	}
	l := &b.run.log
	l.Lock()
	kind := e.Kind
	attributed := len(finding.Causes(e.Finding)) > 0
	l.Unlock()
	if !attributed || kind == finding.Sync { // those always go through record
		return
	}
	cause := b.explain(t, kind)
	l.Lock()
	defer l.Unlock()
	finding.Attribute(e.Finding, cause)
}

// hangCause returns the finding that killed a thread which the block's threads may be waiting for, or nil.
// Threads that spin must poll something that the killed one might have written.
func (b *Block) hangCause() *finding.Finding {
	var polls []effects.Access
	for _, member := range b.Cluster {
		for _, g := range member.groups {
			switch {
			case g.Count == 0:
			case g.state != waiting:
				for _, p := range g.frame.Stack(g.inst()) {
					polls = append(polls, p.Polls()...)
				}
			case !g.ignoresExited() && b.KilledInCluster() != nil:
				return b.KilledInCluster()
			}
		}
	}
	for _, r := range b.LaunchKills() {
		inCluster := slices.Contains(b.ClusterKills(), r)
		for _, write := range r.Writes() {
			write.Shared = write.Shared && inCluster
			if slices.ContainsFunc(polls, write.MayAlias) {
				return r.Cause
			}
		}
	}
	return nil
}

// ignoresExited reports whether the group waits at something that does not wait for threads which have gone.
func (g *group) ignoresExited() bool {
	if op, ok := g.inst().Attr.(*lower.Barrier); ok {
		return op.Count == nil
	}
	return g.waitingAt() != nil
}

// waitsForKilled reports whether some of the worker's threads may be waiting for a thread that was killed.
func (w *worker) waitsForKilled() bool {
	return w.run.faulted() && slices.ContainsFunc(w.resident, func(cluster []*Block) bool { return cluster[0].hangCause() != nil })
}

// KilledInWarps returns the finding that killed a thread of the warps in [lo, hi), or nil.
func (b *Block) KilledInWarps(lo, hi int) *finding.Finding {
	for t := lo * lanes.Warp; t < hi*lanes.Warp; t++ {
		if cause := b.KilledBy(t); cause != nil {
			return cause
		}
	}
	return nil
}

// SyncFindingAt returns the launch's finding for the misuse of a barrier or a warp operation at in, or nil.
func (b *Block) SyncFindingAt(in *lower.Inst) *finding.Finding {
	return b.run.log.SyncFindingAt(in.Source)
}

// noteInst records that a finding of e's was made at the instruction that thread t is at.
func (b *Block) noteInst(e *findinglog.Entry, t int) {
	if _, in := b.Position(t); in != nil && !slices.Contains(e.Insts, in.Source) {
		e.Insts = append(e.Insts, in.Source)
	}
}
