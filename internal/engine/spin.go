package engine

import (
	"math/bits"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// spinState is what a block knows of its threads' loops and polls.
type spinState struct {
	ticks, slices int        // backward branches left until the next pause, and pauses until the next rest
	stale         int        // polls that saw nothing new since the last rest
	moved         bool       // something has happened that other threads may be waiting for
	yielding      bool       // the cluster's turn is to end
	polls         [61]uint64 // hashes of what polls have seen lately
	toss          uint64     // random bits, which choose among those
	pace          uint64     // how fast the clock runs
}

// Threads that wait in a loop must yield to those that they wait for. A group rests at a backward branch
// once a poll has repeated its answer, or else after a long time slice.
const (
	ticksPerPause  = 1 << 8
	pausesPerSlice = 1 << 10
	detectorTicks  = 16 // the slice while a livelock detector looks for an endless spin
)

// Mix adds x to a hash.
func Mix(hash, x uint64) uint64 { return lanes.Mix(hash, x) }

// Seen is one thread's part of what a load or an atomic gives Polled, which is their sum. That decides when threads yield, so it must not
// depend on whether the addresses have a pattern, or the engines would run a racy program differently.
func Seen(addr, value uint64) uint64 { return lanes.Mix(bits.RotateLeft64(addr, 32), value) }

// Polled notes a hash of what the current instruction has read, and from where. If it keeps seeing the same,
// its threads yield at their next backward branch.
func (b Dispatch) Polled(seen uint64) {
	seen = Mix(Mix(seen, uint64(b.pc)<<32|uint64(b.Active.Lowest())), uint64(b.Index)+b.run.grid<<32)
	b.pace = 0
	// Each has two places, and takes either at random, so that the polls of one loop do not keep displacing each other.
	places := [2]*uint64{&b.polls[seen%uint64(len(b.polls))], &b.polls[seen>>32%uint64(len(b.polls))]}
	if *places[0] == seen || *places[1] == seen {
		b.stale++
		return
	}
	b.toss = Mix(b.toss, 1)
	*places[b.toss>>63] = seen
	b.moved = true
}

// Progressed notes a change that resting threads of the cluster may be waiting for.
func (b Dispatch) Progressed() { b.moved = true }

// Spinning reports whether a poll has repeated its answer since the block last rested.
func (b *Block) Spinning() bool { return b.stale > 0 }

// Yield ends the cluster's turn as soon as it can, if another is waiting for one.
func (b *Block) Yield() {
	if len(b.resident) > 1 {
		b.yielding, b.limit = true, 0
	}
}

// tick counts a backward branch or a call.
func (b *Block) tick() {
	b.ticks--
	if b.ticks <= 0 || b.stale > 1 {
		b.pause()
	}
}

func (b *Block) pause() {
	b.run.spawnWorkers()
	b.ticks = ticksPerPause
	if b.livelock != nil {
		b.ticks, b.slices = detectorTicks, 0
	}
	b.slices--
	if b.slices <= 0 || b.stale > 1 {
		if b.slices == 0 {
			b.idle += idleRoundsBeforeCheck // a whole slice counts for many short rounds
		}
		b.group.state = resting
		b.stale = 0
		b.slices = pausesPerSlice
		b.limit = 0
	}
	if b.run.halted.Load() {
		b.limit = 0
	}
}

func (b *Block) rests() bool {
	return slices.ContainsFunc(b.groups, func(g *group) bool { return g.state == resting && g.Count > 0 })
}
