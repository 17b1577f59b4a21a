package uninit

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A launch observes one launch. It adds its reports to the result at the end, in an order that does not depend on
// which core ran which block.
type launch struct {
	engine.NopObserver
	*Checker
	*engine.Launch
	arguments *shadow // of the parameters, if a kernel wrote them

	mu          sync.Mutex
	reports     map[useSite]*pendingReport
	usedObjects map[*originObject]bool
	exempt      map[*lower.Inst]bool
	launchEvidence
}

// AllowsFusing implements [engine.Observer]. What shared memory is unwritten is kept block by block.
func (l *launch) AllowsFusing(f engine.Fusion) bool { return !f.Cooperates || !l.unwritten }

// A useSite is what the uses in one report have in common.
type useSite struct {
	inst, call *lower.Inst // the use, and the call of its function
	kind, name string      // of the object
	argument   int
}

// A pendingReport is the uses at one site, worded as the first in the lowest block.
type pendingReport struct {
	*finding.Finding
	block, serial int

	used *origin // of the values once they have been reported

	// objects holds each object whose values were used, with the bug that kept it from being written, or nil.
	objects   map[*originObject]*finding.Finding
	undecided int // blocks that have yet to say whether a divergent barrier was that bug
}

// exemptLoads stops judging what some loads bring in, because that is the old value for a cas on part of a word.
// The loop round such a cas compares whole words, and is right whatever the rest of them holds.
func (l *launch) exemptLoads(loads ...*lower.Inst) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.exempt == nil {
		l.exempt = map[*lower.Inst]bool{}
	}
	for _, load := range loads {
		l.exempt[load] = true
	}
}

func (l *launch) isExempt(o *origin) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exempt[o.inst]
}

// report records that thread t uses an undefined value in the current instruction. It returns the origin that the
// value has from now on, which is nil if the value is exempt.
func (tr *tracker) report(b *engine.Block, t int, v taint, why use) *origin {
	if !v.reported() && tr.isExempt(v.origin) {
		return nil
	}
	return tr.reportAny(b, t, v, why)
}

// reportAny is report with no exemptions.
func (tr *tracker) reportAny(b *engine.Block, t int, v taint, why use) *origin {
	if v.reported() {
		return v.origin
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	used := tr.reportObject(b, t, v, why)
	for _, other := range v.origin.others {
		if !tr.exempt[other.inst] {
			tr.reportObject(b, t, taint{bits: v.bits, origin: other}, why)
		}
	}
	return used
}

// reportObject records a use of one of the objects that a value came from.
func (tr *tracker) reportObject(b *engine.Block, t int, v taint, why use) *origin {
	r := tr.count(b, t, v, why)
	if cause := tr.missingBecause(b, v.origin); cause == nil && isShared(v.origin.object) {
		tr.awaitEnd(r, v.origin)
	} else {
		tr.attribute(r, v.origin.owner, cause)
	}
	return r.used
}

// count adds a use to the report for its site.
func (l *launch) count(b *engine.Block, t int, v taint, why use) *pendingReport {
	object := v.origin.object
	site := useSite{inst: b.Inst(), kind: object.Kind, name: object.Name, argument: object.Argument}
	if object.Kind == registerKind { // one variable may have been in several
		site.name = ""
	}
	if frame := b.Frame(); frame.Parent != nil {
		site.call = frame.Call()
	}
	r := l.reports[site]
	switch {
	case r == nil:
		if l.reports == nil {
			l.reports = map[useSite]*pendingReport{}
			l.usedObjects = map[*originObject]bool{}
		}
		r = &pendingReport{Finding: describe(b, t, v, why), block: b.Index, serial: len(l.reports)}
		r.objects = map[*originObject]*finding.Finding{}
		used := *v.origin
		used.use = r.Finding
		used.others, used.othersHash = nil, 0
		r.used = &used
		l.reports[site] = r
	case r.block <= b.Index:
		r.Count++
		r.Threads = finding.ListThread(r.Threads, b.Thread(t))
	default:
		first := describe(b, t, v, why)
		finding.MergeCounts(first, r.Finding)
		r.Finding = first
		r.block = b.Index
		r.serial = len(l.reports)
	}
	return r
}

// attribute records the bug that kept an object from being written, or nil, for one of r's uses.
func (l *launch) attribute(r *pendingReport, object *originObject, cause *finding.Finding) {
	if _, known := r.objects[object]; !known || cause == nil {
		r.objects[object] = cause
	}
	if cause != nil || l.usedObjects[object] {
		return
	}
	l.usedObjects[object] = true
	if l.Preview != nil && object.firstUse.Load() == nil && len(r.objects) == 1 && !l.suppresses(r.Finding) {
		l.Preview(r.Finding)
	}
}

func (l *launch) suppresses(f *finding.Finding) bool { return l.Suppress != nil && l.Suppress(f) }

// finish adds the reports to the result. An object that was not written is one bug, so its other uses follow from
// the first that is reported.
func (l *launch) finish(result *engine.Result) {
	reports := slices.SortedFunc(maps.Values(l.reports), func(a, b *pendingReport) int {
		return cmp.Or(a.block-b.block, a.serial-b.serial)
	})
	var findings []*finding.Finding
	for _, r := range reports {
		suppressed := l.suppresses(r.Finding)
		if len(r.objects) == 0 && r.undecided > 0 { // the launch was cut short
			r.objects[r.used.owner] = nil
		}
		for object, cause := range r.objects {
			if cause == nil {
				cause = object.firstUse.Load()
			}
			finding.Attribute(r.Finding, cause)
			if cause == nil && !suppressed {
				object.setFirstUse(r.Finding)
			}
		}
		findings = append(findings, r.Finding)
	}
	result.Findings = append(findings, result.Findings...)
	if l.unwritten {
		l.blameLostWrites(result)
	}
	if l.overflowed.Swap(false) {
		result.Unchecked = append(result.Unchecked, tooManyOrigins)
	}
}
