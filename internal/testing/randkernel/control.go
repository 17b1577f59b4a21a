package randkernel

import (
	"fmt"
	"slices"
	"strings"
)

const maxDepth = 3

// statements emits n statements of the kinds that keep the kernel well defined at this point.
func (g *generator) statements(n int) {
	nests, writes := g.depth < maxDepth, !g.reading
	kinds := []weighted[func()]{
		{44, g.compute},
		{10, g.indexChain},
		{2, g.wideArithmetic},
		{7, g.loadTable},
		{when(writes, 10), g.useOwnMemory},
		{when(writes && g.isKernel(), 3), g.accumulate},
		{when(g.reading, 40), g.loadFromPeer},
		{when(nests, 8-2*g.depth), g.branch},
		{when(nests, 2), g.uniformBranch},
		{when(nests, 1), g.switchBranch},
		{when(nests, 5-g.depth), g.loop},
		{when(len(g.jumpTargets) > 0, 10), g.jumpOut},
		{when(g.mayExit, 8), g.earlyExit},
		{when(writes && len(g.callees) > 0, 5), g.call},
		{when(g.mask != "", 5), g.warpOperation},
		{when(g.converged, 1), g.barrier},
		{when(g.converged && g.sharing && writes && nests, 4), g.exchange},
		{when(g.Faults, 5), g.badAccess},
	}
	for range n {
		pickWeighted(g.rng, kinds)()
	}
}

// nested emits a scope of its own, in which the convergence is as given.
func (g *generator) nested(inner convergence, body func()) {
	outer, variables := g.convergence, len(g.variables)
	g.convergence = inner
	g.depth++
	body()
	g.closeScope(variables)
	g.convergence = outer
}

func (g *generator) someStatements() { g.statements(g.between(1, 4)) }

// diverged returns the convergence of code that only some threads run: those in mask, if that is not "".
func (f convergence) diverged(mask string) convergence {
	f.converged = false
	f.mask = mask
	return f
}

func (g *generator) newLabel() string {
	g.labels++
	return fmt.Sprint("L", g.labels)
}

func (f *function) place(label string) { f.code = append(f.code, label+":") }

// branch emits an if, in one of the layouts that compilers use.
func (g *generator) branch() {
	p := g.condition()
	taken, other := g.diverged(""), g.diverged("")
	if g.mask != "" && g.chance(30) {
		taken.mask = g.temp(b32, "vote.sync.ballot.b32", p, g.mask)
		other.mask = g.temp(b32, "vote.sync.ballot.b32", "!"+p, g.mask)
	}
	switch g.below(6) {
	case 0, 1:
		g.ifElse("bra", p, taken, other)
	case 2:
		g.coldBlock(p, taken)
	case 3: // a register that is defined only in the threads that will read it
		var partial string
		g.ifThen(p, taken, func() { partial = g.temp(b32, "add.s32", g.value(b32), g.operand(b32)) })
		g.nested(g.convergence, g.compute)
		g.ifThen(p, taken, func() {
			g.keep(b32, partial)
			g.someStatements()
		})
	default:
		g.ifThen(p, taken, g.someStatements)
	}
}

func (g *generator) ifThen(p string, inner convergence, body func()) {
	end := g.newLabel()
	g.emit("@!%s bra %s", p, end)
	if inner.mask == "" { // as for "a && b"
		inner.jumpTargets = append(slices.Clip(inner.jumpTargets), end)
	}
	g.nested(inner, body)
	g.place(end)
}

// ifElse emits two arms, each of which gives the first value to one new variable.
func (g *generator) ifElse(bra, p string, taken, other convergence) {
	second, end := g.newLabel(), g.newLabel()
	c := pick(g.rng, b32, b32, b64, f32)
	merged := g.register(c)
	arm := func() {
		g.statements(g.between(0, 3))
		g.instruction("mov."+c.String(), merged, g.operand(c))
	}
	g.emit("@!%s %s %s", p, bra, second)
	g.nested(taken, arm)
	g.emit("bra.uni %s", end)
	g.place(second)
	g.nested(other, arm)
	g.place(end)
	g.keep(c, merged)
}

// coldBlock emits an if whose body lies after the place where the threads join again.
func (g *generator) coldBlock(p string, inner convergence) {
	start, back := g.newLabel(), g.newLabel()
	g.emit("@%s bra %s", p, start)
	g.place(back)
	hot := g.code
	g.code = nil
	g.place(start)
	g.nested(inner, g.someStatements)
	g.emit("bra %s", back)
	g.cold = append(g.cold, g.code...)
	g.code = hot
}

// uniform returns a register that holds less than n, a power of two, and the same throughout the block.
func (g *generator) uniform(n int) string {
	return g.temp(b32, "and.b32", pick(g.rng, g.uniforms...), n-1)
}

func (g *generator) uniformBranch() {
	g.ifElse(g.choose("bra{,.uni}"), g.temp(pred, "setp.eq.s32", g.uniform(2), 0), g.convergence, g.convergence)
}

// switchBranch emits a jump table, some of whose cases fall through.
func (g *generator) switchBranch() {
	table, end := g.newLabel(), g.newLabel()
	cases := []string{g.newLabel(), g.newLabel(), g.newLabel()}
	index := g.bounded(4)
	g.place(table)
	g.emit(".branchtargets %s, %s", strings.Join(cases, ", "), end)
	g.instruction("brx.idx", index, table)
	for _, label := range cases {
		g.place(label)
		g.nested(g.diverged(""), func() { g.statements(1) })
		if g.chance(70) {
			g.emit("bra %s", end)
		}
	}
	g.place(end)
}

// loop emits a loop of at most five iterations: the same number for the whole block, or each thread's own.
func (g *generator) loop() {
	head, next, end := g.newLabel(), g.newLabel(), g.newLabel()
	inner := g.convergence
	counter := g.register(b32)
	var first, limit any = 0, nil
	step, reballot := 1, false
	switch kind := g.below(6); {
	case kind < 2:
		limit = pick[any](g.rng, 2, 3, g.uniform(4))
		if g.converged {
			inner.uniforms = append(slices.Clip(inner.uniforms), counter)
		}
	case kind < 3 && g.isKernel(): // a block-stride loop
		first, step = g.tid, g.blockThreads()
		limit = g.between(1, 3*step)
		inner = g.diverged("")
	case kind < 4 && g.mask != "": // a ballot at each test keeps the mask of the lanes still looping
		limit = g.bounded(4)
		inner = g.diverged(g.temp(b32, "mov.b32", g.mask))
		reballot = true
	default:
		first = pick(g.rng, 0, -2)
		limit = g.bounded(4)
		inner = g.diverged("")
	}
	if inner.mask == "" && !inner.converged {
		inner.jumpTargets = append(slices.Clip(inner.jumpTargets), next, end)
	}

	test := func() string {
		again := g.temp(pred, "setp.lt.s32", counter, limit)
		if reballot {
			g.instruction("vote.sync.ballot.b32", inner.mask, again, inner.mask)
		}
		return again
	}
	testFirst := g.chance(40)
	g.instruction("mov.b32", counter, first)
	g.place(head)
	if g.chance(50) {
		g.emit(`.pragma "nounroll"`)
	}
	if testFirst {
		g.emit("@!%s bra %s", test(), end)
	}
	g.nested(inner, func() {
		g.add(variable{name: counter, class: b32, fixed: true, read: true})
		g.statements(g.between(2, 5))
	})
	g.place(next)
	g.instruction("add.s32", counter, counter, step)
	if testFirst {
		g.emit("bra %s", head)
	} else {
		g.emit("@%s bra %s", test(), head)
	}
	g.place(end)
	if g.chance(30) {
		g.keep(b32, counter)
	}
}

// jumpOut emits a break, a continue or a goto out of any depth.
func (g *generator) jumpOut() { g.emit("@%s bra %s", g.condition(), pick(g.rng, g.jumpTargets...)) }

// earlyExit makes some threads return early.
func (g *generator) earlyExit() {
	stay := g.newLabel()
	g.emit("@%s bra %s", g.condition(), stay)
	g.finish()
	g.place(stay)
}

// finish stores the hashes and returns.
func (g *generator) finish() {
	if !g.isKernel() {
		g.instruction("st.param.b64", "[result]", g.hash64)
		g.instruction("st.param.b32", "[result+8]", g.hash32)
		g.emit("ret")
		return
	}
	both := g.temp(b64, "mad.wide.u32", g.hash32, hashMultiplier, g.hash64)
	g.instruction("st.global.b64", g.slot(g.arrays[0], g.tid), both)
	g.emit("%s", g.choose("{ret,ret,exit}"))
}

// when returns n if the condition holds, and otherwise zero.
func when(condition bool, n int) int {
	if condition {
		return n
	}
	return 0
}
