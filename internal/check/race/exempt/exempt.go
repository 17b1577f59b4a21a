// Package exempt lists the ways in which the default race check is more lenient than PTX's memory model.
package exempt

// An ID is an index in Table.
type ID uint8

// The exemptions, in the order in which they are tried.
const (
	ReservedShared ID = iota
	HostFlag
	SubwordAtomic
	LoadBeforeCAS
	ReadBeforeFlag
	InitWithoutFence
	FlagWithoutAcquire
	SameValueWrites
	SameValueRead
	ConvergedVolatile
	UnreadSharedWrites
	VolatileAsRelaxed
	FirstGuessOfCAS
	FenceAcrossBarrier
	SpareThreadLoads
	MatrixSyncsWarp
	ReloadWithoutProxyFence
	CopyWithoutProxyFence
	MbarrierOfBlockScope
	Count
)

// An exemption is something that the formal model calls a race, but that real, working programs rely on.
type exemption struct {
	Name, Reason string
}

// Table is every way in which the default check is more lenient than the strict one. Each needs a program that
// requires it, and a row in TestExemptions, which holds that the bug beside it is still found.
var Table = [Count]exemption{
	ReservedShared: {
		Name:   "reserved-shared",
		Reason: "cooperative groups synchronises through the reserved start of shared memory in ways of its own",
	},
	HostFlag: {
		Name:   "host-flag",
		Reason: "a kernel polls a word that a copy or memset of up to 8 bytes writes from another stream",
	},
	SubwordAtomic: {
		Name:   "subword-atomic",
		Reason: "cuda::atomic_ref makes an atomic on a byte or a half from a load and a cas of the word, which keep the rest of it",
	},
	LoadBeforeCAS: {
		Name:   "load-before-cas",
		Reason: "hash tables look for a free slot with a plain load, and a stale answer only makes the cas fail",
	},
	ReadBeforeFlag: {
		Name:   "read-before-flag",
		Reason: "a read has its value before a flag is written, with no fence, as CUB's in-place algorithms assume",
	},
	InitWithoutFence: {
		Name:   "init-without-fence",
		Reason: "CUTLASS's two-block kernels use an mbarrier after a relaxed cluster barrier, with no fence after its mbarrier.init",
	},
	FlagWithoutAcquire: {
		Name:   "flag-without-acquire",
		Reason: "NVIDIA's samples read released data after a volatile load or a plain atomic, with no fence on the reader's side",
	},
	SameValueWrites: {
		Name:   "same-value-writes",
		Reason: "writers store the same value, as in found = 1, or CUTLASS's bulk copy from every lane",
	},
	SameValueRead: {
		Name:   "same-value-read",
		Reason: "a read follows one of several writers that all store the same value",
	},
	ConvergedVolatile: {
		Name:   "converged-volatile",
		Reason: "PyCUDA ends its reductions with volatile steps that a whole warp runs, with no branch at which its lanes could part",
	},
	UnreadSharedWrites: {
		Name:   "unread-shared-writes",
		Reason: "CUB and CUTLASS send unwanted values to a spare cell of shared memory; it is a race once something reads the cell",
	},
	VolatileAsRelaxed: {
		Name:   "volatile-as-relaxed",
		Reason: "a volatile word on whose value a reader branches is a flag, in older code and in CUB's look-back",
	},
	FirstGuessOfCAS: {
		Name:   "first-guess-of-cas",
		Reason: "NVIDIA's recipe for new atomics starts its cas loop with a plain load, and a stale guess only costs another try",
	},
	FenceAcrossBarrier: {
		Name:   "fence-across-barrier",
		Reason: "one thread runs the fence and another, across a barrier, writes or reads the flag, as in the last-block pattern",
	},
	SpareThreadLoads: {
		Name:   "spare-thread-loads",
		Reason: "Triton's spare threads load copies of a small tile, and no store of theirs can use the values",
	},
	MatrixSyncsWarp: {
		Name:   "matrix-syncs-warp",
		Reason: "a warp's lanes act as one in a matrix load or store, so code reads what wmma stored without __syncwarp",
	},
	ReloadWithoutProxyFence: {
		Name:   "reload-without-proxy-fence",
		Reason: "pipelines hand a tile back to TMA with an mbarrier alone, once ordinary accesses to it are over",
	},
	CopyWithoutProxyFence: {
		Name:   "copy-without-proxy-fence",
		Reason: "CUTLASS and Triton give wgmma the tiles that cp.async has filled, after a wait and a barrier alone",
	},
	MbarrierOfBlockScope: {
		Name:   "mbarrier-of-block-scope",
		Reason: "CUTLASS arrives at other blocks' mbarriers, and waits for their arrivals, with the default scope of one block",
	},
}

// A Set has a bit for each ID.
type Set uint32

// All is what the default check allows.
const All Set = 1<<Count - 1

func (s Set) Has(id ID) bool { return s>>id&1 != 0 }
