package watch

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check/hostrace"
	"github.com/ptxemu/ptxemu/internal/cuda"
)

// A gap is a page that has to stay open although unwaited work has used it. If the work only read it, the host's writes are
// found by comparing it with a snapshot. If the work wrote to it, nothing shows which bytes the host reads. So the run is incomplete,
// unless the page tables show that the host has left the whole page alone.
type gap struct {
	page uint64
	why  string // a clause
}

// A breach is a gap through which a race may have passed.
type breach struct{ what, why string }

// maxSnapshots is how many pages may be compared at each call.
const maxSnapshots = 1024

// plan works out the changes of protection that are due, and deals with the gaps that they leave.
func (w *Watch) plan(checker *hostrace.Checker) {
	g := &w.guards
	gaps := w.replan(checker)
	if slices.ContainsFunc(gaps, func(gap gap) bool { return checker.Footprint(gap.page).Signals }) {
		checker.AssumeSignalsSeen() // which may order the rest
		gaps = append(gaps, w.replan(checker)...)
	}
	for _, gap := range gaps {
		switch f := checker.Footprint(gap.page); {
		case f.Data <= g.applied[gap.page], f.Data == hostrace.GuardWrites && w.snapshot(gap.page):
		case g.evict(gap.page):
			w.evicted[gap.page] = breach{f.Describe(), gap.why}
		default:
			w.report(breach{f.Describe(), gap.why})
		}
	}
}

// replan is guards.plan with the checker's latest changes. It first judges the evicted pages that may cease to be gaps.
func (w *Watch) replan(checker *hostrace.Checker) []gap {
	w.takeChanges(checker)
	for page := range w.guards.dirty {
		if b, ok := w.evicted[page]; ok && w.program.Resident(page) {
			w.report(b)
		}
		delete(w.evicted, page)
	}
	return w.guards.plan()
}

// Close gives up on the evicted pages of a process that has gone, and its page tables with it. w may be nil.
func (w *Watch) Close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, page := range slices.Sorted(maps.Keys(w.evicted)) {
		w.report(w.evicted[page])
	}
}

func (w *Watch) report(b breach) {
	if !w.reported[b.why] {
		w.reported[b.why] = true
		w.incomplete(fmt.Errorf("the race check could not watch the host's use of %s, because %s", b.what, b.why))
	}
}

// snapshot keeps a page's bytes, unless it has them already, and reports whether it has.
func (w *Watch) snapshot(page uint64) bool {
	if w.snapshots[page] == nil && len(w.snapshots) < maxSnapshots {
		if data := w.read(page); data != nil {
			w.snapshots[page] = data
		}
	}
	return w.snapshots[page] != nil
}

// read returns a page's bytes, or nil if it has gone.
func (w *Watch) read(page uint64) []byte {
	data := make([]byte, w.guards.pageSize)
	if _, err := w.program.ReadAt(data, int64(page)); err != nil {
		return nil
	}
	return data
}

// CheckSnapshots judges what the host has written to open pages, at the start of a call, which may wait for the work. w may be nil.
func (w *Watch) CheckSnapshots(site cuda.Call) {
	if !w.Active() {
		return
	}
	checker := w.host.HostRaces()
	w.mu.Lock()
	defer w.mu.Unlock()
	changed := map[uint64][]byte{}
	for page, before := range w.snapshots {
		if now := w.read(page); now != nil && !bytes.Equal(now, before) {
			changed[page] = now
		}
	}
	if len(changed) == 0 {
		return
	}
	w.refresh(checker) // which drops the snapshots of pages that work has used meanwhile
	for _, page := range slices.Sorted(maps.Keys(changed)) {
		before := w.snapshots[page]
		if before == nil {
			continue
		}
		w.snapshots[page] = changed[page]
		for from, to := range differences(before, changed[page]) {
			if race := checker.Check(hostrace.Access{Addr: page + from, Size: to - from, Certain: to - from, Writes: true}).Race; race != nil {
				race.Details = append(race.Details, fmt.Sprintf("the write came before this call of %s, and was found by its value, since its page could not be watched", site.Name))
				w.host.BlameHostRace(site, race)
			}
		}
	}
}

// differences yields the start and the end of each run of bytes in which two slices of one length differ.
func differences(a, b []byte) iter.Seq2[uint64, uint64] {
	return func(yield func(from, to uint64) bool) {
		for to := 0; to < len(a); to++ {
			from := to
			for to < len(a) && a[to] != b[to] {
				to++
			}
			if from < to && !yield(uint64(from), uint64(to)) {
				return
			}
		}
	}
}
