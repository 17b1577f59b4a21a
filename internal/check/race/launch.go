package race

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/exempt"
	"github.com/ptxemu/ptxemu/internal/check/race/flags"
	"github.com/ptxemu/ptxemu/internal/check/race/inflight"
	"github.com/ptxemu/ptxemu/internal/check/race/interval"
	"github.com/ptxemu/ptxemu/internal/check/race/ptxflow"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
	"github.com/ptxemu/ptxemu/internal/check/race/timeline"
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/demangle"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A launch watches one run of a kernel.
type launch struct {
	engine.NopObserver
	*Checker
	*launchCache
	op     *timeline.Operation
	facts  *kernelFacts
	params []byte
	team

	flags  *flags.Table   // for device scope
	spunOn map[place]bool // the words that some block has spun on

	prerequisites vclock.Key  // stands for the kernels that it overlaps; no block has it
	overflowed    atomic.Bool // the log of some cluster's shared memory has

	bugs
	evidence
}

// A launchCache is what a launch builds as it goes, and leaves for the next that repeats it.
type launchCache struct {
	sites    *sites.Table
	byWorker []*slots
}

// A cacheKey is what two launches must share for one launchCache to serve both.
type cacheKey struct {
	timeline.Label
	kernel         *engine.Kernel
	block, cluster engine.Dim3
	shared         int
}

// maxCaches is how many launchCaches are kept, and maxSpares how many clusters each but the latest keeps for a worker.
const maxCaches, maxSpares = 64, 1

func (c *launchCache) trim() {
	for _, s := range c.byWorker {
		s.spares = slices.Delete(s.spares, min(len(s.spares), maxSpares), len(s.spares))
	}
}

// Launching implements [check.Observer].
func (c *Checker) Launching(op *check.Operation, run *engine.Launch) func(*engine.Result) {
	c.endTransfer()
	l := &launch{Checker: c, op: c.begin(op, run.Kernel.Func.Name), facts: c.factsOf(run.Kernel), params: run.Params, flags: new(flags.Table)}
	l.prerequisites = vclock.Key(c.keys.Add(1 << vclock.BlockBits))
	if l.facts.releasesToDevice {
		c.publishers.Add(l.op, l.flags, min(run.Grid.Count(), math.MaxInt32/lanes.Max)*((run.Block.Count()+lanes.Warp-1)/lanes.Warp))
	}
	key := cacheKey{Label: l.op.Label, kernel: run.Kernel, block: run.Block, cluster: run.Cluster, shared: run.Shared}
	l.launchCache = c.caches[key]
	delete(c.caches, key)
	if c.lastCache != nil && c.lastCache != l.launchCache {
		c.lastCache.trim()
	}
	c.lastCache = nil
	if l.launchCache == nil {
		l.launchCache = &launchCache{sites: sites.NewTable(c.allowed, &c.flows, run.Block, l.facts.Kernel)}
	}
	l.op.Kernel, l.op.Shape = run.Kernel, run.Block
	l.op.Clustered = run.Cluster.Count() > 1 || run.Kernel.Func.RequiredCluster != [3]int{}
	l.workers.Store(new([]*worker))
	l.began = time.Now()
	run.Observers = append(run.Observers, l)
	run.Stalled, run.Stuck = l.whileClosed(run.Stalled), l.whileClosed(run.Stuck)
	return func(result *engine.Result) {
		if l.overflowed.Load() {
			result.Unchecked = append(result.Unchecked, fmt.Sprintf(
				"the race check had to forget accesses to shared memory in %s: one cluster had more than %d instructions' accesses to remember at once",
				demangle.Name(l.op.Name), c.sharedCapacity*3/4))
		}
		for _, b := range l.list {
			if b.hidden {
				result.Suppressed = append(result.Suppressed, b.finding)
			}
		}
		l.finish()
		op.Reached = l.op.Reached()
		if len(c.caches) == maxCaches {
			clear(c.caches)
		}
		c.caches[key], c.lastCache = l.launchCache, l.launchCache
	}
}

func (l *launch) finish() {
	for _, w := range slices.Backward(*l.workers.Load()) {
		if w == nil {
			continue
		}
		w.pendingWrites = nil // of a launch that was cut short
		w.forget()
		l.returnWorker(w)
	}
	l.endTransfer()
	l.timeline.OrderAfterHostWaits(l.op)
	l.end(l.op)
	l.publishers.Trim()
	l.facts.ran = l.facts.ran || l.parallel || l.finished >= soloClusters
}

// kernelFacts are what the check knows of a kernel, whatever its launch.
type kernelFacts struct {
	sites.Kernel
	releasesToDevice bool // it has a fence or a release that can order one cluster after another
	onlyDeviceScope  bool // and none that is narrower, so a flag in global memory needs no clock for those scopes

	targets      ptxflow.Targets
	mispredicted bool // it has written memory that those leave out

	ran   bool        // it has, for long enough to show most races
	raced atomic.Bool // in some launch
}

// maxFacts is how many kernels' facts are kept.
const maxFacts = 1 << 10

func (c *Checker) factsOf(k *engine.Kernel) *kernelFacts {
	facts := c.kernels[k]
	if facts == nil {
		insts := k.Entry.Body.Insts
		facts = &kernelFacts{releasesToDevice: ptxflow.MayRun(insts, ptxflow.MayReleaseToDevice)}
		facts.UsesAsyncProxy = ptxflow.MayRun(insts, ptxflow.MayUseAsyncProxy)
		facts.UsesVolatile = ptxflow.MayRun(insts, ptxflow.IsVolatileStore) && ptxflow.MayRun(insts, ptxflow.IsVolatileLoad)
		facts.onlyDeviceScope = facts.releasesToDevice && !facts.UsesAsyncProxy && !ptxflow.MayRun(insts, ptxflow.MayOrderNarrowly)
		facts.targets = ptxflow.TargetsOf(k.Func, k.Entry.Body, k.Params)
		if len(c.kernels) == maxFacts {
			clear(c.kernels)
		}
		c.kernels[k] = facts
	}
	return facts
}

// AllowsFusing implements [engine.Observer]. It changes the order in which races are met, so a kernel is first run without it.
func (l *launch) AllowsFusing(f engine.Fusion) bool {
	return !f.Cooperates && l.facts.ran && !l.facts.raced.Load()
}

// CheckerOf returns the checker that watches a launch, or nil.
func CheckerOf(run *engine.Launch) *Checker {
	for _, o := range run.Observers {
		if l, ok := o.(*launch); ok {
			return l.Checker
		}
	}
	return nil
}

// An actor is a block, or the host in one operation, as records remember it.
type actor struct {
	op    *timeline.Operation
	key   vclock.Key
	syncs *syncHistory // nil until it runs a fence or a strong write
	live  *block       // nil once it has ended

	// There is an actor for every block, so its position is held no wider than a grid can be.
	x    uint32
	y, z uint16
	rank uint8

	pinned  bool  // something besides the global log refers to it
	records int32 // of that log's that do
}

func (a *actor) isUnused() bool { return a.records == 0 && a.live == nil && !a.pinned }

// newActor returns an actor that nothing refers to, with any contents.
func (w *worker) newActor() *actor {
	const batch = 64
	if len(w.actors) == 0 {
		l := &w.global
		l.mu.Lock()
		rest := max(len(l.actors)-batch, 0)
		w.actors = append(w.actors, l.actors[rest:]...)
		l.actors = l.actors[:rest]
		l.mu.Unlock()
	}
	n := len(w.actors)
	if n == 0 {
		return new(actor)
	}
	a := w.actors[n-1]
	w.actors = w.actors[:n-1]
	return a
}

// position returns where thread t is in the launch. An actor may be several blocks that the engine has fused.
func (a *actor) position(t int) finding.Thread {
	n := a.op.Shape.Count()
	return finding.Thread{Block: engine.Dim3{int(a.x) + t/n, int(a.y), int(a.z)}, Thread: a.op.Shape.At(t % n)}
}

// cluster returns the key of the first block of the actor's cluster.
func (a *actor) cluster() vclock.Key { return a.key - vclock.Key(a.rank)<<vclock.BlockBits }

// A cluster is the state that the blocks of one cluster share. It is used again for later ones.
type cluster struct {
	blocks []*block
	key    vclock.Key    // of the first
	log    *accessLog    // of their shared memory
	scopes []lower.Scope // those that differ in this launch, narrowest first

	partialSync bool // it has used an mbarrier, or a barrier that only some of a block passed
	sharedFlags bool // something has been released to a word of its shared memory

	flags         flags.Table                 // for block and cluster scope
	deferredRaces map[place]deferredWriteRace // by word
	mbarriers     map[int]*inflight.Mbarrier
	phases        map[phase]vclock.Thread // what has arrived at the cluster's barrier
}

// A block is the check's state for one block as it runs. It is used again for later ones.
type block struct {
	blockState
	observer observer
	shared   *shadow
	listed   interval.Log
	threads  []thread // if perThread

	// These are all zero unless usesArrays.
	lastWarpBarrier [lanes.MaxWarps]vclock.Epoch     // as LastBarrier, within each warp
	barriers        [engine.BarrierIDs]vclock.Thread // what has arrived at each
	arrived         lanes.Set                        // at the phase of the cluster's barrier
}

// blockState is the part of a block that each starts afresh.
type blockState struct {
	*engine.Block
	launch  *launch
	worker  *worker
	cluster *cluster
	actor   *actor
	own     [vclock.Spaces]ownRange

	now            vclock.Epoch // of the accesses that it makes
	lastBarrier    vclock.Epoch // all its accesses before this are ordered before all that it does next
	anyWarpBarrier vclock.Epoch // the latest of any warp's own
	awaited        vclock.Epoch // of the latest write that any of its threads has waited for; see noteAwaited

	common    vclock.Thread // of every thread, unless perThread
	uneven    uint32        // a bit for each warp whose threads may differ in theirs
	perThread bool
	clocked   bool // some thread has had a vector clock, or has run a fence

	listing, listedPolls bool // see listed.go
	waited, triggered    bool // all its threads have run griddepcontrol.wait, and any has run launch_dependents
	usesArrays           bool

	phase     int    // of the cluster's barrier
	undecided []*bug // those with races here that a divergent barrier may yet explain

	lastRelease, lastRelaxedRead patternClocks

	queues           map[engine.CompletionMechanism]*inflight.GroupQueue
	commits          map[int]*inflight.Mbarrier // by thread; see uncommitted
	lastCopy         *inflight.Op               // the writes of the last cp.async
	sameValueWriters [vclock.Spaces]map[place]sameValueWriters
}

// Start implements [engine.Observer]. The blocks of a cluster start one after another.
func (l *launch) Start(b *engine.Block) {
	w := l.workerOf(b)
	w.finishInstruction()
	w.joinArrivals()
	w.enter()
	if b.Rank == 0 {
		w.starting = w.newCluster(b)
		w.starting.key = w.newKeys(len(b.Cluster))
	}
	c := w.starting
	mine := c.blocks[b.Rank]
	if mine.usesArrays {
		clear(mine.lastWarpBarrier[:])
		clear(mine.barriers[:])
		mine.arrived = lanes.Set{}
	}
	mine.blockState = blockState{}
	mine.Block, mine.launch, mine.worker, mine.cluster, mine.now = b, l, w, c, w.tick()
	a := w.newActor()
	if a.syncs != nil {
		*a.syncs = syncHistory{}
	}
	*a = actor{
		op: l.op, key: c.key + vclock.Key(b.Rank)<<vclock.BlockBits, syncs: a.syncs, live: mine,
		x: uint32(b.ID[0]), y: uint16(b.ID[1]), z: uint16(b.ID[2]), rank: uint8(b.Rank),
	}
	mine.actor = a
	w.leave()
	mine.startListing()
	b.Observe(&mine.observer, engine.AccessEvents|engine.TransferEvents|engine.SyncEvents|engine.FreeEvents|engine.EndEvents)
}

func (w *worker) newCluster(b *engine.Block) *cluster {
	if n := len(w.spares); n > 0 {
		c := w.spares[n-1]
		w.spares = w.spares[:n-1]
		c.partialSync, c.sharedFlags = false, false
		c.deferredRaces, c.mbarriers, c.phases = nil, nil, nil
		c.flags.Clear()
		c.log.floor, c.log.start = c.log.next(), c.log.next()
		c.log.overflowed = false
		for _, other := range c.blocks {
			other.shared.narrowScopes, other.shared.volatileStores = false, false
		}
		return c
	}
	c := &cluster{log: new(accessLog), scopes: []lower.Scope{lower.BlockScope, lower.ClusterScope, lower.DeviceScope}}
	if len(b.Cluster) == 1 {
		c.scopes = slices.Delete(c.scopes, 1, 2)
	}
	c.log.init(vclock.InShared, w.sharedCapacity)
	for range b.Cluster {
		other := &block{shared: newShadow(b.Shared.Size(), false)}
		other.observer.b = other
		c.blocks = append(c.blocks, other)
		c.log.shadows = append(c.log.shadows, weak.Make(other.shared))
	}
	return c
}

// An observer passes the engine's events to a block. It is a type of its own because a block embeds *engine.Block.
type observer struct {
	engine.NopObserver
	b *block
}

func (o *observer) End(*engine.Block) {
	b, w, l := o.b, o.b.worker, o.b.launch
	w.finishInstruction()
	w.joinArrivals()
	w.enter()
	if len(b.undecided) > 0 || b.Faulted() {
		l.judging.Lock()
		defer l.judging.Unlock()
		b.attributeUndecided()
		b.noteKills()
	}
	b.actor.live = nil
	if b.actor.isUnused() {
		w.actors = append(w.actors, b.actor)
	}
	w.leave()
	if b.cluster.log.overflowed {
		l.overflowed.Store(true)
	}
	if b.Rank == 0 {
		w.spares = append(w.spares, b.cluster)
		if !l.parallel {
			l.finished++
		}
	}
}

func (o *observer) Sync(_ *engine.Block, s *engine.Sync) {
	b := o.b
	w := b.worker
	w.finishInstruction()
	if w.arrivals.block != nil && (s.Kind != engine.MbarrierJoin && s.Kind != engine.Track || !w.isArriving(b)) {
		w.joinArrivals()
	}
	if s.Kind == engine.Exit && len(b.Cluster) == 1 {
		return
	}
	b.tick()
	switch s.Kind {
	case engine.BarrierArrive:
		b.arrive(s)
	case engine.BarrierRelease:
		b.depart(s)
	case engine.WarpBarrier:
		b.warpBarrier(s)
	default:
		w.enter() // other workers may look at the block's syncHistory and its operations in flight
		b.sync(s)
		w.leave()
	}
}

func (b *block) sync(s *engine.Sync) {
	switch s.Kind {
	case engine.Fence:
		b.fence(s.Mode, s.Threads)
	case engine.ProxyFence:
		b.proxyFence(s.Threads)
	case engine.GridWait:
		b.waitForPrerequisites(s.Threads)
	case engine.Submit:
		b.submit(s)
	case engine.GridTrigger:
		b.triggered = true
	case engine.Exit, engine.ClusterJoin, engine.ClusterPass:
		b.stopListing()
		b.usesArrays = true
		b.syncCluster(s)
	case engine.Commit, engine.WaitGroups, engine.Track:
		b.syncCopies(s)
	case engine.MbarrierInit, engine.MbarrierJoin, engine.MbarrierPhase, engine.MbarrierPass:
		b.stopListing()
		b.syncMbarrier(s)
	}
}

func (b *block) allowed(id exempt.ID) bool { return b.launch.allowed.Has(id) }
