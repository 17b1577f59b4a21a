package race

import (
	"bytes"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A transfer is an operation other than a launch: a copy, a memset, or a stream's allocation or free.
type transfer struct {
	source *check.Operation
	actor  *actor
	sites  [2]sites.Site // of its reads and its writes
	last   [2]lastRecord

	check.Touch            // the one being checked, and
	span        check.Span // which end of it
	findings    []*finding.Finding
	bugs
}

// maxHostFlag is the widest write of the host's that a kernel may poll for.
const maxHostFlag = 8

var verbs = map[check.Action]string{check.Copy: "write", check.Write: "write", check.Allocate: "allocation", check.Free: "free"}

// Touching implements [check.Observer].
func (c *Checker) Touching(op *check.Operation, touch check.Touch) []*finding.Finding {
	x := c.host
	if x == nil || x.source != op {
		c.endTransfer()
		x = &transfer{source: op, actor: &actor{op: c.begin(op, op.Name), pinned: true}}
		x.sites = [2]sites.Site{{Class: sites.PlainRead, Verb: "read"}, {Class: sites.PlainWrite, Verb: verbs[touch.Action]}}
		if touch.Action == check.Copy || touch.Action == check.Write {
			x.sites[1].Mode.Kind = lower.Write
			x.sites[1].HostFlag = touch.Size <= maxHostFlag && c.allowed.Has(exempt.HostFlag)
		} else {
			x.sites[1].Mode.Kind = lower.Free // an allocation too: neither stores a value
		}
		x.actor.op.NoteRelease(true)
		c.host = x
	}
	x.Touch = touch
	x.findings = nil
	if touch.Action == check.Await {
		c.await(x.actor.op, touch.Src)
		return nil
	}
	w := c.takeWorker()
	defer c.returnWorker(w)
	w.catchUp()
	for i, span := range []check.Span{touch.Src, touch.Dst} {
		if span.Region == nil || touch.Size == 0 {
			continue
		}
		s, l, p := &x.sites[i], &c.global, &w.probe
		p.log, p.shadow, p.transfer = l, c.shadowOf(span.Region.Backing), x
		traits := sites.TraitsOf(s)
		if s.Class == sites.PlainRead {
			traits |= sites.RecordedRead
		}
		if !p.shadow.Admits(x.actor.op, traits) {
			w.admit(p.shadow, span.Region, x.actor, s, traits)
		}
		last := &x.last[i]
		if last.actor == nil || last.numbering != l.numbering {
			first := w.addGlobal(w.newRecord(s, x.actor, w.tick()))
			*last = lastRecord{actor: x.actor, numbering: l.numbering, first: first}
		}
		x.span = span
		p.prepareToCheck(last.first, 0)
		p.checkRange(0, span.Offset(), touch.Size)
	}
	return x.findings
}

// endTransfer is called once another operation runs.
func (c *Checker) endTransfer() {
	if c.host != nil {
		c.end(c.host.actor.op)
		c.host = nil
	}
}

// await orders a stream after whatever wrote the value that it has waited for.
func (c *Checker) await(o *timeline.Operation, flag check.Span) {
	if flag.Region == nil {
		return
	}
	w := c.takeWorker()
	defer c.returnWorker(w)
	p := &w.probe
	p.log, p.shadow, p.beside = &c.global, c.shadowOf(flag.Region.Backing), false
	last := p.lastWrite(flag.Offset())
	if last.record != nil && !last.site.Class.Strong() { // it carries no clock, so it stands for all of its operation
		c.timeline.OrderAfter(o, last.actor.op.Clock)
	}
	c.hear(o, p.shadow, flag.Offset(), wordSize, last)
}

// rewrites reports whether the size bytes at offset in the destination's backing store are known to stay as they are.
func (x *transfer) rewrites(offset, size uint64) bool {
	held, skipped := x.Dst.Region.Backing.Bytes(offset, size), offset-x.Dst.Offset()
	if x.Src.Region != nil {
		return bytes.Equal(held, x.Src.Region.Bytes(x.Src.Addr+skipped, size))
	}
	for i, b := range held {
		if len(x.Pattern) == 0 || b != x.Pattern[(skipped+uint64(i))%uint64(len(x.Pattern))] {
			return false
		}
	}
	return true
}
