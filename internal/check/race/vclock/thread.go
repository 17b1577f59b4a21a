package vclock

import "github.com/ptxemu/ptxemu/internal/lower"

// Thread is what happens before a thread, beyond its block's barriers and its warp's. The zero value is nothing.
type Thread struct {
	Clocks   *Set
	Observed Epoch // of the latest strong write that it, or a thread that it follows, has read, with fences or without
}

// A Set is a thread's vector clocks. It never changes, so threads that have synchronised alike share one.
type Set struct {
	HappensBefore *Vector
	Unfenced      *Vector // released to a flag that the thread read by a volatile load or a plain atomic
	Unreleased    *Vector // before another block's arrival of block scope at an mbarrier that the thread has waited for

	FenceAcquire [Scopes]*Vector // what an acquire fence of each scope would add to HappensBefore
	FenceRelease [Scopes]*Vector // what a relaxed write would release to each scope, as of the last release fence

	ProxyFenced [Spaces]*Vector // what happens before it by way of a fence.proxy.async
}

// Scopes is the number of scopes within one device.
const Scopes = lower.DeviceScope + 1

// ByScope are a vector clock for each scope.
type ByScope = [Scopes]*Vector

// The state spaces in which threads can race.
const (
	InGlobal = iota
	InShared
	Spaces
)

// Join returns all that happens before either thread.
func (k Thread) Join(other Thread) Thread {
	return Thread{k.Clocks.Join(other.Clocks), max(k.Observed, other.Observed)}
}

// Acquiring returns k with c added to HappensBefore.
func (k Thread) Acquiring(c *Vector) Thread {
	changed := k.Clocks.Value()
	changed.HappensBefore = changed.HappensBefore.Join(c)
	return Thread{k.Clocks.With(changed), k.Observed}
}

// AwaitingFence returns k as a relaxed read receives it: nothing happens before the reader until it runs an acquire fence of a scope.
func (k Thread) AwaitingFence(scope lower.Scope) Thread {
	pending := Set{ProxyFenced: k.Clocks.Value().ProxyFenced}
	pending.FenceAcquire[scope] = k.Clocks.Value().HappensBefore
	pending.Unreleased = k.Clocks.Value().Unreleased
	return Thread{k.Clocks.With(pending), k.Observed}
}

// Value returns a copy of c, which may be nil.
func (c *Set) Value() Set {
	if c == nil {
		return Set{}
	}
	return *c
}

// With returns a set equal to changed, which is c itself if it can be.
func (c *Set) With(changed Set) *Set {
	if changed == c.Value() {
		return c
	}
	return new(changed)
}

// Join joins each of the clocks.
func (c *Set) Join(d *Set) *Set {
	switch {
	case c == d || d == nil:
		return c
	case c == nil:
		return d
	}
	joined := Set{HappensBefore: c.HappensBefore.Join(d.HappensBefore), Unfenced: c.Unfenced.Join(d.Unfenced), Unreleased: c.Unreleased.Join(d.Unreleased)}
	for s := range Scopes {
		joined.FenceAcquire[s], joined.FenceRelease[s] = c.FenceAcquire[s].Join(d.FenceAcquire[s]), c.FenceRelease[s].Join(d.FenceRelease[s])
	}
	for s := range Spaces {
		joined.ProxyFenced[s] = c.ProxyFenced[s].Join(d.ProxyFenced[s])
	}
	if joined == *d {
		return d
	}
	return c.With(joined)
}

// Known returns all that a release passes on: what happens before the thread, and what the exemptions take to.
func (c *Set) Known() *Vector { return c.HappensBefore.Join(c.Unfenced).Join(c.Unreleased) }

// HasFenceState reports whether a later fence or flag would make use of c.
func (c *Set) HasFenceState() bool {
	var none [Scopes]*Vector
	return c != nil && (c.FenceAcquire != none || c.FenceRelease != none)
}
