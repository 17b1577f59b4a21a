package engine

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// idleRoundsBeforeCheck is how many rounds without a block finishing make a worker look for an endless spin.
const idleRoundsBeforeCheck = 256

// idleness is a worker's record of rounds in which no block finished.
type idleness struct {
	idle     int               // rounds since a block finished
	nextLook int               // the value of idle from which the next look is counted
	workers  int               // that the launch had at the last of those rounds
	waiting  bool              // counted in stalls.Waiting
	stuck    bool              // counted in stalls.Stuck
	livelock *livelockDetector // nil unless it is looking
}

// wake notes that one of the worker's clusters has finished.
func (w *worker) wake() {
	if s := &w.run.stalls; w.waiting {
		s.Lock()
		s.Waiting--
		if w.stuck {
			s.Stuck--
			s.Disturb()
		}
		s.Unlock()
	}
	w.stopLivelockDetector()
	w.idleness = idleness{}
}

// waitsForWorker notes that w is waiting, and reports whether it should leave it to another worker, which is not, to
// release its blocks. Were it to start more, a slow neighbour would make it hold the registers of a whole GPU's.
func (w *worker) waitsForWorker() bool {
	s := &w.run.stalls
	s.Lock()
	defer s.Unlock()
	if !w.waiting {
		w.waiting = true
		s.Waiting++
		w.run.waited.Store(true)
	}
	if s.Workers < w.workers { // one that has just left may have released w's blocks since they last looked
		w.nextLook = w.idle
	}
	w.workers = s.Workers
	return s.Waiting < s.Workers && !w.stuck
}

// stall deals with a round in which none of the worker's clusters finished.
func (w *worker) stall() {
	r := w.run
	// A GPU starts no more blocks than it holds, so a wait for one beyond those is a real deadlock.
	room := max(r.config.Capacity()/r.cluster.Count(), 1) - len(w.resident)
	w.idle++
	patient := w.waitsForWorker()
	if !patient && room > 0 && w.admit() {
		for n := min(room-1, len(w.resident)/4); n > 0 && w.admit(); {
			n--
		}
		return
	}
	for _, cluster := range w.resident { // whatever runs meanwhile may free memory
		for _, b := range cluster {
			b.invalidateCaches()
		}
	}
	if !r.oneWorker {
		runtime.Gosched()
	}
	if w.livelock != nil {
		w.endDetectorRound()
		return
	}
	if patient || w.idle < w.nextLook+idleRoundsBeforeCheck {
		return
	}
	w.nextLook = w.idle
	s := &r.stalls
	s.Lock()
	defer s.Unlock()
	if !w.stuck {
		w.stuck = true
		s.Stuck++
	}
	switch {
	case s.Stuck < s.Workers:
	case w.Launch.Stalled != nil && w.Launch.Stalled():
		s.Disturb()
	default:
		w.startLivelockDetector(s.Epoch)
	}
}

// groupLocations returns where the block's groups are, those that wait first, and describes them in details.
// Of fused blocks, it takes the first that has not finished.
func (b *Block) groupLocations(role finding.Role, details *[]string) (locations []finding.Location) {
	type spot struct {
		*lower.Inst
		state
	}
	counts := map[spot]int{}
	var firsts []*group
	for _, whole := range b.groups {
		if whole.Count == 0 {
			continue
		}
		g := *whole
		g.Set = b.partIn(b.Live.Lowest()/b.shape.Count(), &whole.Set)
		if g.Count > 0 && counts[spot{g.inst(), g.state}] == 0 {
			firsts = append(firsts, &g)
		}
		counts[spot{g.inst(), g.state}] += g.Count
	}
	slices.SortStableFunc(firsts, func(g, other *group) int { return int(other.state) - int(g.state) })
	for _, g := range firsts {
		place := b.place(g.frame, g.pc, g.Lowest(), role)
		locations = append(locations, place...)
		role = finding.RoleOther
		if details != nil {
			*details = append(*details, b.describeWait(g, counts[spot{g.inst(), g.state}], place))
		}
	}
	return locations
}

func (b *Block) describeWait(g *group, count int, place []finding.Location) string {
	outermost := place[0]
	for _, at := range place[1:] {
		if at.Role != finding.RoleInlined {
			break
		}
		outermost = at
	}
	text := fmt.Sprintf("%d of the %d threads of block %v ", count, b.shape.Count(), Dim3(b.Thread(g.Lowest()).Block))
	if g.state != waiting {
		return text + "spin at " + outermost.Short()
	}
	text += fmt.Sprintf("wait in %s at %s", g.inst().Source.Name(), outermost.Short())
	if op := g.waitingAt(); op != nil && op.Members != nil {
		mask := uint32(g.frame.regs.Get(op.Members, g.Lowest()))
		text += fmt.Sprintf(" for lanes %#08x", mask&b.Live.Words[g.Lo]&^g.Words[g.Lo])
	}
	return text
}

// deadlock ends the launch because the block's threads all wait for one another.
func (b *Block) deadlock() {
	f := &finding.Finding{Kind: finding.Deadlock, Message: "threads wait for one another for ever"}
	b.hang(b.groupLocations(finding.RoleAccess, &f.Details), f)
}

// hang ends a launch that cannot finish.
func (b *Block) hang(place []finding.Location, f *finding.Finding) {
	e := b.record(place, Following(b.hangCause(), f))
	b.run.log.RaiseIfFirst(e, int(LaunchFailure)) // a GPU would have stopped at an earlier fault
	b.run.halt(errQuiet)
}
