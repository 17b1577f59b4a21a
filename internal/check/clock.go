package check

// A Stamp identifies an operation by its place in a chain of operations, each ordered after the last.
// The zero Stamp is before everything.
type Stamp struct {
	Chain int
	Tick  uint64
}

// A Clock is a vector clock: the operations that happen before some point, as the last tick of each chain.
// Streams, events, graph edges and the host's waits all feed it. A clock is never changed once made.
type Clock []uint64

// Covers reports whether the operation stamped s is in the set.
func (c Clock) Covers(s Stamp) bool {
	return s.Tick == 0 || s.Chain < len(c) && s.Tick <= c[s.Chain]
}

// CoversAll reports whether every operation in another set is in this one.
func (c Clock) CoversAll(other Clock) bool {
	for chain, tick := range other {
		if !c.Covers(Stamp{chain, tick}) {
			return false
		}
	}
	return true
}

// Join returns the union of two clocks.
func (c Clock) Join(other Clock) Clock {
	if len(c) < len(other) {
		c, other = other, c
	}
	joined, shared := c, true
	for chain, tick := range other {
		if tick > c[chain] {
			if shared {
				joined, shared = append(Clock(nil), c...), false
			}
			joined[chain] = tick
		}
	}
	return joined
}

// Chains stamps operations. An operation continues any chain whose end it follows, so clocks are only as
// long as the most operations that were ever unordered at once, however many streams come and go.
type Chains struct {
	ends      []uint64
	shortcuts int // that Limit has taken
}

// Next stamps an operation that follows those in after, and returns its clock.
func (c *Chains) Next(after Clock) (Stamp, Clock) {
	chain := 0
	for chain < len(c.ends) && !after.Covers(Stamp{chain, c.ends[chain]}) {
		chain++
	}
	if chain == len(c.ends) {
		c.ends = append(c.ends, 0)
	}
	c.ends[chain]++
	clock := make(Clock, max(len(after), chain+1))
	copy(clock, after)
	clock[chain] = c.ends[chain]
	return Stamp{chain, c.ends[chain]}, clock
}

// MaxChains bounds the clocks of work that kernels submit, of which there may be millions unordered at once.
const MaxChains = 4096

// Limit returns after, or a clock that also covers the end of an old chain, so that Next starts none beyond MaxChains.
// It takes the later half of the chains in turn, which leaves the host's streams and the operation's neighbours unordered.
// It reports whether the clock is after itself.
func (c *Chains) Limit(after Clock) (limited Clock, exact bool) {
	if len(c.ends) < MaxChains {
		return after, true
	}
	for chain, end := range c.ends {
		if after.Covers(Stamp{chain, end}) {
			return after, true
		}
	}
	chain := MaxChains/2 + c.shortcuts%(MaxChains/2)
	c.shortcuts++
	end := make(Clock, chain+1)
	end[chain] = c.ends[chain]
	return after.Join(end), false
}
