package race_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda"
)

const litmusBlocks, litmusThreads, maxHops = 4, 96, 4

// litmusTids are the threads of each block that a litmus test may use: three lanes of one warp, and two other warps.
var litmusTids = []int{0, 1, 2, 32, 64}

// A litmus is a random kernel in which a word of data is passed along a chain of threads. Each hop is a barrier, a flag
// or an mbarrier, often with a wrong order or scope. The kernel logs which writes each wait saw, and from that log the
// model in oracle_model_test.go decides whether the run had a race.
type litmus struct {
	*rand.Rand
	threads []threadID
	code    map[threadID][]string // the text of each op
	ops     execution
	flags   []*flagWord
	waits   []flagWait
	ids     int // the named barriers and mbarriers used so far
	setup   string
}

// A flagWord counts the writes to it, so a value tells which write was read. It is used only within one scope.
type flagWord struct {
	offset int
	home   threadID
	scope  scope
	writes []*op
	atomic []bool // of each write
}

type flagWait struct {
	*op
	flag *flagWord
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (l *litmus) often() bool { return l.IntN(4) > 0 }

func (l *litmus) emit(o op, format string, args ...any) *op {
	l.ops[o.thread] = append(l.ops[o.thread], &o)
	l.code[o.thread] = append(l.code[o.thread], fmt.Sprintf(format, args...))
	return &o
}

// near returns the threads for which keep holds.
func (l *litmus) near(keep func(threadID) bool) []threadID {
	return slices.DeleteFunc(slices.Clone(l.threads), func(t threadID) bool { return !keep(t) })
}

func (l *litmus) fence(t threadID, oneWay string) {
	order, s := oneOf(l.Rand, "sc", "acq_rel", oneWay, oneWay, "acquire", "release"), oneOf(l.Rand, cta, cluster, gpu, gpu)
	l.emit(op{thread: t, scope: s, strong: true, fence: true, acquire: order != "release", release: order != "acquire"}, "fence.%s.%s;", order, s)
}

// before returns the order for t's next write, which is release, or relaxed and often after a fence.
func (l *litmus) before(t threadID) string {
	order := oneOf(l.Rand, "release", "relaxed")
	if order == "relaxed" && l.often() {
		l.fence(t, "release")
	}
	return order
}

// acquiring has t make a read, which is acquire, or relaxed and often followed by a fence.
func (l *litmus) acquiring(t threadID, read func(order string)) {
	order := oneOf(l.Rand, "acquire", "relaxed")
	read(order)
	if order == "relaxed" && l.often() {
		l.fence(t, "acquire")
	}
}

func (l *litmus) flagOp(t threadID, f *flagWord, order string) op {
	return op{
		thread: t, location: fmt.Sprint("flag", f.offset), strong: true, scope: max(f.scope, oneOf(l.Rand, cta, gpu)),
		acquire: order == "acquire" || order == "acq_rel", release: order == "release" || order == "acq_rel",
	}
}

// wait has t poll a flag until all the writes so far have been made, and log the values that it saw as a bit mask.
func (l *litmus) wait(t threadID, f *flagWord, order string) {
	o, n := l.flagOp(t, f, order), len(l.waits)
	o.reads = true
	l.waits = append(l.waits, flagWait{l.emit(o, "mov.u32 seen, 0; poll%d: ld.%s.%s.u32 x, [flag+%d]; shl.b32 y, 1, x; or.b32 seen, seen, y; "+
		"setp.lt.u32 p, x, %d; @p bra poll%[1]d; st.u32 [log+%[6]d], seen;", n, order, o.scope, f.offset, len(f.writes), 4*n), f})
}

func (l *litmus) write(t threadID, f *flagWord, order string) {
	if n := len(f.writes); n > 0 && f.writes[n-1].thread != t {
		l.wait(t, f, "relaxed")
	}
	kind := oneOf(l.Rand, "st", "red", "atom")
	if kind == "atom" && l.IntN(2) == 0 {
		order = map[string]string{"release": "acq_rel", "relaxed": "acquire"}[order]
	}
	o := l.flagOp(t, f, order)
	o.writes, o.reads = true, kind == "atom"
	if o.reads {
		o.observes = f.observed(len(f.writes))
	}
	text := map[string]string{
		"st":   fmt.Sprintf("st.%s.%s.u32 [flag+%d], %d;", order, o.scope, f.offset, len(f.writes)+1),
		"red":  fmt.Sprintf("red.%s.%s.add.u32 [flag+%d], 1;", order, o.scope, f.offset),
		"atom": fmt.Sprintf("atom.%s.%s.add.u32 x, [flag+%d], 1; st.u32 [own], x;", order, o.scope, f.offset),
	}[kind]
	f.writes = append(f.writes, l.emit(o, "%s", text))
	f.atomic = append(f.atomic, kind != "st")
}

// observed returns the writes that a read of the given value observes: the one that made it, and back through atomics.
func (f *flagWord) observed(value int) []*op {
	first := max(value-1, 0)
	for first > 0 && f.atomic[first] {
		first--
	}
	return slices.Clone(f.writes[first:value])
}

func (l *litmus) hopByFlag(from, to threadID) {
	inScope := func(f *flagWord, t threadID) bool { return commonScope(f.home, t) <= f.scope }
	i := slices.IndexFunc(l.flags, func(f *flagWord) bool { return inScope(f, from) && inScope(f, to) && l.IntN(2) == 0 })
	if i < 0 {
		i = len(l.flags)
		l.flags = append(l.flags, &flagWord{offset: 4 * i, home: from, scope: max(commonScope(from, to), oneOf(l.Rand, cta, gpu))})
	}
	f := l.flags[i]
	l.write(from, f, l.before(from))
	if l.IntN(4) == 0 {
		l.wait(to, f, "relaxed")
	}
	if l.IntN(3) == 0 { // another write continues the release sequence, or ends it
		l.write(oneOf(l.Rand, l.near(func(t threadID) bool { return inScope(f, t) })...), f, "relaxed")
	}
	l.acquiring(to, func(order string) { l.wait(to, f, order) })
}

// barrier has some threads meet. Those for which text gives an arrive instruction do not wait.
func (l *litmus) barrier(threads []threadID, text func(threadID) string) {
	var arrivals []*op
	for _, t := range threads {
		arrivals = append(arrivals, l.emit(op{thread: t}, "%s", text(t)))
	}
	for _, t := range threads {
		if !strings.Contains(text(t), "arrive") {
			l.emit(op{thread: t, waitsFor: arrivals}, "")
		}
	}
}

func (l *litmus) hopByBarrier(from, to threadID) {
	warp := func(t threadID) int { return t.tid / 32 }
	block := l.near(func(t threadID) bool { return t.block == from.block })
	switch {
	case l.IntN(4) == 0:
		l.barrier(block, func(threadID) string { return "barrier.sync 0;" })
	case warp(from) == warp(to):
		l.barrier([]threadID{from, to}, func(threadID) string { return fmt.Sprintf("bar.warp.sync %d;", 1<<from.tid|1<<to.tid) })
	default:
		l.ids++
		passing := oneOf(l.Rand, -1, warp(from), warp(from), warp(to))
		l.barrier(slices.DeleteFunc(block, func(t threadID) bool { return warp(t) != warp(from) && warp(t) != warp(to) }), func(t threadID) string {
			if warp(t) == passing {
				return fmt.Sprintf("barrier.arrive %d, 64;", l.ids)
			}
			return fmt.Sprintf("barrier.sync %d, 64;", l.ids)
		})
	}
}

// hopByCluster models a relaxed arrival as a strong write of cluster scope, and the wait as an acquire.
func (l *litmus) hopByCluster(from threadID) {
	l.ids++
	name, threads := fmt.Sprint("cluster barrier", l.ids), l.near(func(t threadID) bool { return commonScope(t, from) <= cluster })
	var arrivals []*op
	for _, t := range threads {
		order := l.before(t)
		o := op{thread: t, location: name, scope: cluster, strong: true, writes: true, release: order == "release"}
		arrivals = append(arrivals, l.emit(o, "barrier.cluster.arrive.%s;", order))
	}
	for _, t := range threads {
		l.emit(op{thread: t, location: name, scope: cluster, strong: true, reads: true, acquire: true, observes: arrivals}, "barrier.cluster.wait;")
	}
}

func (l *litmus) hopByMbarrier(from, to threadID) {
	l.ids++
	id, name := l.ids, fmt.Sprint(mbarrierName, l.ids)
	var arrivals []*op
	wait := oneOf(l.Rand, cta, cluster, cluster)
	for _, t := range l.near(func(t threadID) bool { return t == from || commonScope(t, to) <= cluster && l.IntN(3) == 0 }) {
		order := l.before(t)
		o := op{thread: t, location: name, scope: oneOf(l.Rand, cta, cluster, cluster), strong: true, writes: true, release: order == "release"}
		arrivals = append(arrivals, l.emit(o, "mov.u32 x, mbarriers; mapa.shared::cluster.u32 x, x, %d; mbarrier.arrive.%s.%s.shared::cluster.b64 _, [x+%d];",
			to.block%blocksPerCluster, order, o.scope, 8*id))
	}
	l.setup += fmt.Sprintf("@p mbarrier.init.shared.b64 [mbarriers+%d], %d;\n", 8*id, len(arrivals))
	l.acquiring(to, func(order string) {
		o := op{thread: to, location: name, scope: wait, strong: true, reads: true, acquire: order == "acquire"}
		o.observes = slices.DeleteFunc(arrivals, func(arrival *op) bool { return !morallyStrong(arrival, &o) })
		l.emit(o, "phase%d: mbarrier.try_wait.parity.%s.%s.shared.b64 p, [mbarriers+%d], 0; @!p bra phase%[1]d;", id, order, wait, 8*id)
	})
}

// access puts a weak access to the data at the given place in t's program, or now and then at another.
func (l *litmus) access(t threadID, at int, address string, writes bool) {
	if l.IntN(6) == 0 {
		at = l.IntN(len(l.ops[t]) + 1)
	}
	if at < len(l.ops[t]) && l.code[t][at] == "" { // between a barrier's two halves
		at++
	}
	text := fmt.Sprintf("ld.u32 x, [%s]; st.u32 [own], x;", address)
	if writes {
		text = fmt.Sprintf("st.u32 [%s], id;", address)
	}
	l.ops[t] = slices.Insert(l.ops[t], at, &op{thread: t, location: "data", reads: !writes, writes: writes})
	l.code[t] = slices.Insert(l.code[t], at, text)
}

func newLitmus(seed uint64) *litmus {
	l := &litmus{Rand: rand.New(rand.NewPCG(seed, 1)), code: map[threadID][]string{}, ops: execution{}}
	blocks := oneOf(l.Rand, 1, 2, litmusBlocks)
	for len(l.threads) < 4 {
		if t := (threadID{l.IntN(blocks), oneOf(l.Rand, litmusTids...)}); !slices.Contains(l.threads, t) {
			l.threads = append(l.threads, t)
		}
	}
	first := l.threads[0]
	from := first
	for range 1 + l.IntN(maxHops) {
		to := oneOf(l.Rand, l.near(func(t threadID) bool { return t != from })...)
		if l.IntN(5) == 0 {
			l.fence(from, "release")
		}
		switch s, choice := commonScope(from, to), l.IntN(6); {
		case s == cta && choice < 3:
			l.hopByBarrier(from, to)
		case s <= cluster && choice == 3:
			l.hopByMbarrier(from, to)
		case s <= cluster && choice == 4:
			l.hopByCluster(from)
		default:
			l.hopByFlag(from, to)
		}
		if l.IntN(5) == 0 {
			l.fence(to, "acquire")
		}
		from = to
	}
	address := "data"
	if blocks == 1 {
		address = oneOf(l.Rand, "data", "word")
	}
	firstWrites := l.often()
	l.access(first, 0, address, firstWrites)
	l.access(from, len(l.ops[from]), address, !firstWrites || l.IntN(2) == 0)
	if l.IntN(4) == 0 {
		t := oneOf(l.Rand, l.threads...)
		l.access(t, l.IntN(len(l.ops[t])+1), address, false)
	}
	return l
}

// text returns the kernel. Its threads stay until the block's last has finished, since the model has no exits.
func (l *litmus) text() string {
	var text strings.Builder
	fmt.Fprintf(&text, `.version 8.7
.target sm_90
.address_size 64
.entry test(.param .u64 first, .param .u64 second, .param .u64 third) .reqnctapercluster %d {
.reg .u64 data, log, flag, own, state; .reg .u32 id, x, y, seen; .reg .pred p;
.shared .align 8 .b64 mbarriers[%d]; .shared .u32 word;
ld.param.u64 data, [first]; ld.param.u64 log, [second]; ld.param.u64 flag, [third];
mov.u32 x, %%tid.x; mov.u32 y, %%ctaid.x; mad.lo.u32 id, y, %d, x; mad.wide.u32 own, id, 4, data; add.u64 own, own, 4;
setp.eq.u32 p, x, 0;
%sbarrier.cluster.arrive; barrier.cluster.wait;
`, blocksPerCluster, maxHops+1, litmusThreads, l.setup)
	for i, t := range l.threads {
		fmt.Fprintf(&text, "setp.eq.u32 p, id, %d; @p bra thread%d;\n", t.block*litmusThreads+t.tid, i)
	}
	text.WriteString("ret;\n")
	for i, t := range l.threads {
		fmt.Fprintf(&text, "thread%d: // %v\n\t%s\n\tbarrier.sync 15; ret;\n", i, t, strings.Join(l.code[t], "\n\t"))
	}
	return text.String() + "}"
}

// isRacy gives the model's verdict on the run whose waits logged the given masks.
func (l *litmus) isRacy(log []byte) bool {
	for i, w := range l.waits {
		w.observes = nil
		for value := range len(w.flag.writes) + 1 {
			if binary.LittleEndian.Uint32(log[4*i:])>>value&1 != 0 {
				w.observes = append(w.observes, w.flag.observed(value)...)
			}
		}
	}
	return l.ops.hasDataRace()
}

// The strict check must give the model's verdict, and the default one must report no race that the model does not have.
func TestAgreesWithTheMemoryModel(t *testing.T) {
	verdicts := map[bool]int{}
	for n := range uint64(*kernels) * 10 {
		l := newLitmus(n)
		module := parse(l.text())
		for _, checks := range []check.Set{check.Race | check.Strict, check.Race} {
			r := newRig(t, module, checks, schedules[n%2])
			r.submit(r.DefaultStream(), r.kernel("test", litmusBlocks, litmusThreads))
			log := make([]byte, 4*len(l.waits)+4)
			r.ok(r.Read(cuda.Call{}, log, r.b))
			racy, findings := l.isRacy(log), r.run()
			verdicts[racy]++
			if racy && checks.Has(check.Strict) && !hasRace(findings) || !racy && len(findings) > 0 {
				t.Errorf("kernel %d under %v: the model says that racy is %v, but got %v in\n%s", n, checks.Names(), racy, findings, l.text())
			}
		}
	}
	if min(verdicts[true], verdicts[false])*4 < max(verdicts[true], verdicts[false]) {
		t.Errorf("%d racy and %d clean runs are too uneven to test both verdicts", verdicts[true], verdicts[false])
	}
}
