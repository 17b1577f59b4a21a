package race_test

import (
	"slices"
	"strings"
)

// This file is PTX's memory consistency model (PTX ISA, chapter 8), written from the manual's definitions as
// relations between the operations of one execution. It shares no code or method with the checker.

// A scope is the set of threads to which a strong operation or a fence applies.
type scope int

const (
	cta scope = iota
	cluster
	gpu
)

func (s scope) String() string { return [...]string{"cta", "cluster", "gpu"}[s] }

const blocksPerCluster = 2

// mbarrierName starts the location of an mbarrier, whose own operations never race.
const mbarrierName = "mbarrier"

type threadID struct{ block, tid int }

// commonScope returns the narrowest scope that includes both threads.
func commonScope(a, b threadID) scope {
	switch {
	case a.block == b.block:
		return cta
	case a.block/blocksPerCluster == b.block/blocksPerCluster:
		return cluster
	}
	return gpu
}

// An op is one operation of an execution.
type op struct {
	thread   threadID
	location string // empty for a fence or a barrier
	scope    scope

	reads, writes    bool // a reduction only writes, since its read forms no acquire pattern
	strong, fence    bool
	acquire, release bool

	observes []*op // the writes that precede it in observation order
	waitsFor []*op // the arrivals at a barrier that synchronise with it
}

// An execution is each thread's operations, in program order.
type execution map[threadID][]*op

func morallyStrong(a, b *op) bool {
	return a.thread == b.thread || a.strong && b.strong && min(a.scope, b.scope) >= commonScope(a.thread, b.thread)
}

// releaseHeads returns the first operation of each release pattern that includes the strong write w.
func (e execution) releaseHeads(w *op) (heads []*op) {
	program := e[w.thread]
	for _, x := range program[:slices.Index(program, w)+1] {
		if x.release && (x.fence || x.location == w.location) {
			heads = append(heads, x)
		}
	}
	return heads
}

// acquireTails returns the last operation of each acquire pattern that includes the strong read r.
func (e execution) acquireTails(r *op) (tails []*op) {
	program := e[r.thread]
	for _, y := range program[slices.Index(program, r):] {
		if y.acquire && (y.fence || y.location == r.location) {
			tails = append(tails, y)
		}
	}
	return tails
}

// successors returns the edges of program order and of "synchronizes with", whose closure is base causality order.
func (e execution) successors() map[*op][]*op {
	next := map[*op][]*op{}
	for _, program := range e {
		for i, o := range program {
			if i > 0 {
				next[program[i-1]] = append(next[program[i-1]], o)
			}
			for _, arrival := range o.waitsFor {
				next[arrival] = append(next[arrival], o)
			}
			for _, w := range o.observes {
				for _, head := range e.releaseHeads(w) {
					for _, tail := range e.acquireTails(o) {
						if morallyStrong(head, tail) {
							next[head] = append(next[head], tail)
						}
					}
				}
			}
		}
	}
	return next
}

// hasDataRace reports whether two operations conflict, are not morally strong and are not in causality order.
func (e execution) hasDataRace() bool {
	next := e.successors()
	precedes := func(a, b *op) bool {
		reached := []*op{a}
		for i := 0; i < len(reached); i++ {
			for _, o := range next[reached[i]] {
				if !slices.Contains(reached, o) {
					reached = append(reached, o)
				}
			}
		}
		return slices.Contains(reached, b)
	}
	var all []*op
	for _, program := range e {
		all = append(all, program...)
	}
	for i, a := range all {
		for _, b := range all[:i] {
			conflict := a.location != "" && !strings.HasPrefix(a.location, mbarrierName) && a.location == b.location && (a.writes || b.writes)
			if conflict && !morallyStrong(a, b) && !precedes(a, b) && !precedes(b, a) {
				return true
			}
		}
	}
	return false
}
