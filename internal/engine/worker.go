package engine

import (
	"math/rand/v2"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A worker runs blocks on one goroutine. It outlives the launch, and keeps its Core and its frames for the next
// with the same block shape.
type worker struct {
	Launch  *Launch
	Threads int // in a Block

	run      *run
	number   int // among the launch's workers
	core     Core
	context  *memory.Context
	plain    bool       // the launch takes the Plain path
	random   *rand.Rand // nil unless the schedule is random
	shape    Dim3
	warps    int
	everyone lanes.Set

	params                []byte // with eight spare bytes
	paramBacking          *memory.Backing
	clock                 uint64
	lastEpoch, firstEpoch uint64 // the last CacheEpoch given to a block, and the first in this launch
	accesses              uint64

	entryFrames framePool
	frames      map[*lower.Function]*framePool
	spreads     map[spacing]*lanes.Pattern

	clusterQueue
	idleness
	scratch
}

// A clusterQueue is the clusters that one worker has taken on.
type clusterQueue struct {
	first, end int        // those claimed but not started
	resident   [][]*Block // those started but not finished, oldest first
	spares     [][]*Block // finished, and ready to be used again
	finished   int64      // blocks not yet counted in the run
	yielded    bool       // the running cluster has yielded
}

// scratch is space for one instruction, which saves allocating it.
type scratch struct {
	access     Access
	sync       Sync
	collective WarpCollective
	window     Window
	single     lanes.Set
	list       lanes.List
	offsets    []uint32
	poison     Payload
}

func (r *run) newWorker() *worker {
	l := r.launch
	w := &worker{
		Threads: l.Block.Count() * r.fused, shape: l.Block, context: l.Kernel.Module.context,
		frames: map[*lower.Function]*framePool{}, spreads: map[spacing]*lanes.Pattern{},
		params: memory.Aligned(l.Kernel.ParamBytes + 8),
	}
	w.core = l.Kernel.code.NewCore(w.shape, w.Threads)
	w.everyone = lanes.First(w.Threads)
	w.warps = w.everyone.Hi
	w.offsets = make([]uint32, w.warps*lanes.Warp)
	w.paramBacking = memory.Wrap(w.params, nil)
	w.paramBacking.Defined = true
	return w
}

// acquireWorker returns a worker that is ready for this launch: an idle one of the kernel's, if that fits.
func (r *run) acquireWorker() *worker {
	l := r.launch
	w := l.Kernel.idle.take(l.Block, l.Block.Count()*r.fused)
	if w == nil {
		w = r.newWorker()
	}
	w.Launch, w.run = l, r
	w.plain = l.Path == Plain
	w.random = nil
	if l.Random {
		w.random = rand.New(rand.NewPCG(r.grid, l.Seed))
	}
	w.firstEpoch = w.lastEpoch + 1
	copy(w.params, l.Params[:l.Kernel.ParamBytes])
	w.clock = l.Kernel.Module.device.clock.Load()
	w.accesses = 0
	w.first, w.end = 0, 0
	w.idleness = idleness{}
	w.core.Begin(l)
	return w
}

// work runs clusters until there are none left, one at a time for as long as each can finish by itself.
func (r *run) work(number int) {
	w := r.acquireWorker()
	w.number = number
	for !r.halted.Load() && (len(w.resident) > 0 || w.admit()) {
		before := len(w.resident)
		if before > 1 {
			w.resident = slices.DeleteFunc(w.resident, w.advance)
		} else if w.advance(w.resident[0]) {
			w.resident = w.resident[:0]
		}
		r.spawnWorkers()
		if len(w.resident) == before {
			w.stall()
		} else if w.idle > 0 {
			w.wake()
		}
	}
	w.count()
	r.stalls.Leave(w.stuck)
	r.mu.Lock()
	r.accesses += w.accesses
	if len(w.resident) > 0 {
		r.where = append(r.where, w.resident[0][0].groupLocations(finding.RoleAccess, nil)...)
	}
	r.mu.Unlock()
	r.launch.Kernel.Module.device.advanceClock(w.clock)
	if w.core.End() && !r.halted.Load() && len(w.spares) <= maxSpares {
		w.Launch = nil
		w.run = nil
		w.access = Access{}
		w.collective = WarpCollective{}
		w.window = Window{}
		r.launch.Kernel.idle.put(w, r.jobs)
	}
}

// maxSpares is how many clusters' worth of registers are worth keeping for another launch.
const maxSpares = 64

func (w *worker) count() {
	w.run.done.Add(w.finished)
	if w.Launch.Done != nil {
		w.Launch.Done.Add(w.finished)
	}
	w.finished = 0
}

// admit starts another cluster, and reports whether there was one.
func (w *worker) admit() bool {
	r := w.run
	if w.first == w.end {
		w.count()
		if w.number > 0 && !r.allowsHelpers() {
			return false
		}
		w.first, w.end = r.claim()
		if w.first == w.end {
			return false
		}
	}
	var cluster []*Block
	if n := len(w.spares); n > 0 {
		cluster, w.spares = w.spares[n-1], w.spares[:n-1]
	}
	if len(cluster) != r.blocks {
		cluster = make([]*Block, r.blocks)
		for rank := range cluster {
			cluster[rank] = &Block{worker: w, Cluster: cluster, Rank: rank}
		}
	}
	x, y, z := r.position(w.first)
	w.first++
	if r.blocks == 1 {
		cluster[0].start(x*r.fused, y, z)
	} else {
		for rank, b := range cluster {
			within := r.cluster.At(rank)
			b.start(x*r.cluster[0]+within[0], y*r.cluster[1]+within[1], z*r.cluster[2]+within[2])
		}
	}
	w.resident = append(w.resident, cluster)
	return true
}

// maxRounds is how long a cluster whose threads take turns keeps the core to itself.
const maxRounds = 4096

// advance runs a cluster for as long as it gets anywhere, and reports whether it has finished.
func (w *worker) advance(cluster []*Block) bool {
	idle := w.idle // which grows when threads use up a whole time slice
	w.yielded = false
	for range maxRounds {
		var live, moved bool
		for _, b := range cluster {
			b.moved = false
			b.advance()
			if b.Live.Count > 0 && !w.run.halted.Load() && !w.yielded && !b.rests() {
				b.deadlock()
			}
			live, moved = live || b.Live.Count > 0, moved || b.moved
		}
		if !live {
			w.finish(cluster)
			return true
		}
		if !moved || w.yielded || w.idle > idle || w.livelock != nil || w.run.halted.Load() {
			break
		}
	}
	return false
}

func (w *worker) finish(cluster []*Block) {
	for _, b := range cluster {
		for _, o := range b.onEnd {
			o.End(b)
		}
		if b.barriers != nil {
			for id := range b.barriers {
				b.barriers[id].arrived = 0
			}
		}
	}
	w.finished += int64(len(cluster) * cluster[0].blocks)
	w.spares = append(w.spares, cluster)
	if w.Launch.Done != nil && w.finished >= 8 {
		w.count()
	}
}
