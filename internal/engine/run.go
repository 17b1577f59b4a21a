package engine

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/engine/findinglog"
	"github.com/ptxemu/ptxemu/internal/engine/geometry"
	"github.com/ptxemu/ptxemu/internal/engine/livelock"
	"github.com/ptxemu/ptxemu/internal/engine/sharedmem"
	"github.com/ptxemu/ptxemu/internal/engine/spinpool"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A run is the state that the workers of one launch share.
type run struct {
	launch            *Launch
	config            geometry.Config
	cluster, clusters Dim3 // the shape of one, and of the grid in them
	blocks            int  // in a cluster
	fused             int  // blocks that run as one Block; clusters then counts those
	explicit          bool
	shared            sharedmem.Layout
	stackLimit        int
	grid              uint64
	workspace         uint64 // where a cooperative grid keeps its barrier
	order             []int  // under a random schedule, a shuffle of each batch of clusters

	// One worker starts alone, on the caller's goroutine, and calls in the others if the launch lasts.
	jobs      int
	started   time.Time
	oneWorker bool
	private   bool          // it has neither called in other workers nor let other launches in
	nextOffer time.Duration // since it started, when Underused is due to be called; zero for never
	halted    atomic.Bool
	killed    atomic.Bool // some thread has been
	waited    atomic.Bool // some worker's blocks have had to wait
	helpers   spinpool.Group

	_          [64]byte // what follows is written all the time
	next, done atomic.Int64
	fence      atomic.Uint32

	log    findinglog.Log
	kills  kills
	stalls livelock.Stalls

	mu       sync.Mutex
	err      error
	where    []finding.Location
	accesses uint64
}

// soloTime is how long a launch must last to be worth another core.
const soloTime = 10 * time.Microsecond

// offerInterval is how often a launch on one core offers the others to other launches.
const offerInterval = 100 * time.Microsecond

// errQuiet halts a launch whose findings already say why it cannot finish.
var errQuiet = errors.New("halted")

// Run runs the launch. The error is Validate's, an *Interrupted, or says what could not be emulated;
// the result holds whatever was found before it.
func (l *Launch) Run(ctx context.Context) (Result, error) {
	if err := l.Validate(); err != nil {
		return Result{}, err
	}
	r, space := l.newRun(), l.Kernel.Module.context.Space
	if l.Cooperative {
		workspace, err := l.newWorkspace()
		if err != nil {
			return Result{}, err
		}
		defer space.Free(workspace, nil)
		r.workspace = workspace.Base
	}
	space.Pin()
	defer space.Unpin()
	if ctx.Err() != nil {
		r.halted.Store(true)
	} else if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() { r.halted.Store(true) })()
	}
	r.stalls.Join()
	r.work(0)
	r.helpers.Wait()

	found := r.log.Summary()
	result := Result{
		Findings: found.Findings, Suppressed: found.Suppressed, Dropped: found.Dropped, Fault: Fault(found.Fault),
		Kills: r.kills.all(), Accesses: r.accesses,
	}
	switch done := int(r.done.Load()); {
	case errors.Is(r.err, errQuiet):
		return result, nil
	case r.err == nil && done < l.Grid.Count():
		return result, &Interrupted{context.Cause(ctx), l.Kernel.Func.Name, done, l.Grid.Count(), r.where}
	}
	return result, r.err
}

func (l *Launch) newRun() *run {
	r := &run{
		launch: l, config: l.config(), shared: slices.Clone(l.Kernel.Shared.Objects), grid: l.Kernel.Module.grids.Add(1),
		stackLimit: min(cmp.Or(l.StackLimit, arch.DefaultStackBytes), arch.MaxLocalBytes),
		jobs:       cmp.Or(l.Jobs, runtime.GOMAXPROCS(0)), oneWorker: true, private: true,
	}
	r.shared[lower.DynamicIndex].Size = uint64(l.Shared)
	r.cluster, r.explicit = r.config.ClusterShape()
	r.blocks = r.cluster.Count()
	for i := range r.clusters {
		r.clusters[i] = l.Grid[i] / r.cluster[i]
	}
	r.fused = r.fusedBlocks()
	r.clusters[0] = (r.clusters[0] + r.fused - 1) / r.fused
	serial := slices.ContainsFunc(l.Observers, Observer.Serial)
	if l.Underused != nil && r.clusters.Count() < r.jobs {
		r.nextOffer = offerInterval
	}
	r.jobs = min(r.jobs, r.clusters.Count())
	if serial || l.Random || l.Kernel.Frees { // no other core may be using memory as it is freed
		r.jobs = 1
	}
	if r.jobs > 1 || r.nextOffer > 0 {
		r.started = time.Now()
	}
	if l.Random {
		// Only clusters that a GPU would run at once change places, since a block may wait for an earlier one.
		batch := max(min(r.config.Capacity()/r.cluster.Count(), r.clusters.Count()), 1)
		r.order = rand.New(rand.NewPCG(l.Seed, r.grid)).Perm(batch)
	}
	return r
}

func (l *Launch) newWorkspace() (*memory.Region, error) {
	const size = 8 // its own size, and the barrier
	ctx := l.Kernel.Module.context
	backing := memory.Wrap(memory.Aligned(size), nil)
	backing.Defined = true
	workspace := &memory.Region{Size: size, Owner: ctx, Kind: alloctable.Global, Name: "the grid's barrier", Backing: backing}
	return workspace, ctx.Space.Map(workspace)
}

// halt stops every worker. The first error is the launch's.
func (r *run) halt(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
	r.halted.Store(true)
}

// spawnWorkers starts the other workers, if it is time. It is called between instructions.
func (r *run) spawnWorkers() {
	if !r.oneWorker || r.jobs < 2 && r.nextOffer == 0 {
		return
	}
	elapsed := time.Since(r.started)
	if r.jobs < 2 {
		if elapsed >= r.nextOffer {
			r.offerCores(elapsed)
		}
		return
	}
	if elapsed < soloTime || !r.allowsHelpers() {
		return
	}
	r.oneWorker, r.private = false, false
	if r.nextOffer > 0 {
		r.offerCores(elapsed)
	}
	for number := 1; number < r.jobs; number++ {
		r.stalls.Join()
		r.helpers.Start(func() { r.work(number) })
	}
}

func (r *run) offerCores(elapsed time.Duration) {
	r.nextOffer = elapsed + offerInterval
	if r.launch.Underused(r.private && !r.launch.Beside) {
		r.nextOffer, r.private = 0, false
	}
}

func (r *run) allowsHelpers() bool {
	return !slices.ContainsFunc(r.launch.Observers, func(o Observer) bool { return !o.AllowsHelpers() })
}

// claim returns a range of clusters for one worker. Ranges shrink towards the end, so that all finish together.
// Where blocks wait, it is mostly for those just before them, so the workers then take turns.
func (r *run) claim() (first, end int) {
	total, n := int64(r.clusters.Count()), int64(maxClaim)
	if r.waited.Load() {
		n = 1
	} else if r.jobs > 1 {
		n = max(min((total-r.next.Load())/int64(8*r.jobs), n), 1)
	}
	last := r.next.Add(n)
	return int(min(last-n, total)), int(min(last, total))
}

// position returns where the nth cluster to start lies in the grid of clusters.
func (r *run) position(n int) (x, y, z int) {
	if batch := len(r.order); batch > 0 && n-n%batch+batch <= r.clusters.Count() {
		n += r.order[n%batch] - n%batch
	}
	if r.clusters[0] > n {
		return n, 0, 0
	}
	row := n / r.clusters[0]
	return n - row*r.clusters[0], row % r.clusters[1], row / r.clusters[1]
}

// maxClaim is the most clusters that a worker takes at once.
const maxClaim = 64
