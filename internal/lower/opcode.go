package lower

// An Opcode says what kind of work an instruction does. Its attributes say the rest.
type Opcode uint8

// The opcodes. A comment gives the type of Inst.Attr, where this package declares it.
const (
	OpNop          Opcode = iota
	OpCompute             // Inst.Form of the sources
	OpSpecial             // Special: reads a special register
	OpKernelParam         // KernelParam
	OpLocalAddress        // LocalAddress
	OpIsSpace             // ir.Space
	OpActiveMask
	OpUnset  // *Unset
	OpEscape // looks at the registers of the next instruction

	OpLoad  // *Transfer
	OpStore // *Transfer
	OpAtomic
	OpFence
	OpProxyFence
	OpGridWait
	OpGridTrigger
	OpAlloca // Alloca
	OpStackSave
	OpStackRestore

	OpBranch
	OpIndexedBranch
	OpExit
	OpTrap
	OpCall // *Call
	OpReturn
	OpSleep
	OpBarrier          // *Barrier
	OpWarpgroupBarrier // *Barrier

	OpShuffle
	OpVote
	OpMatch
	OpRedux
	OpElect
	OpWarpBarrier

	OpPrintf
	OpAssertFail
	OpMalloc
	OpFree
	OpSetCondition
	OpRuntimeCall // of any other function of the device runtime

	OpAsyncCopy
	OpBulkCopy
	OpTensorCopy
	OpAsyncStore
	OpAsyncGroup
	OpMbarrier
	OpPendingCount
	OpClusterArrive
	OpClusterWait
	OpClusterAddress
	OpTensorMapReplace
	OpTensorMapPublish
	OpBulkStore
	OpTryCancel
	OpQueryCancel
	OpMultimem

	OpMatrixLoad
	OpMatrixStore
	OpMatrixTranspose
	OpMMA
	OpWGMMA
	OpWGMMASync

	OpTmemAlloc // or a dealloc, or giving up the permit
	OpTmemAwait // free columns, or the peer block
	OpTmemLoad
	OpTmemStore
	OpTmemCopy // or a shift
	OpTmemMMA
	OpTmemWait
	OpTmemFence

	OpTexture
	OpTextureQuery
	OpSurfaceLoad
	OpSurfaceStore
	OpSurfaceReduce

	opcodeCount
)

// Effects is a set of things that an instruction may do besides writing its results.
type Effects uint16

// The effects.
const (
	ReadsMemory  Effects = 1 << iota
	WritesMemory         // or frees it

	// Waits means that threads may be left at the instruction, or just after it, while others run.
	Waits
	// Terminates means that it never falls through, except where its guard is false.
	Terminates
	// OwnGuard means that it is run for the threads whose guard is false too, and applies the guard itself.
	OwnGuard
	// Collective means that the lanes in Inst.Members wait for each other, and do it together.
	Collective
	// Aligned means that a warp does it once all its lanes that have not exited are there: PTX's .sync.aligned.
	Aligned
	// MovesFragments means that its data passes between lanes as matrix fragments, and that it reports
	// to the checkers itself which bytes are undefined.
	MovesFragments
	// ReadsState means that its one result is something that the block knows, and that it has no sources.
	ReadsState

	AccessesMemory = ReadsMemory | WritesMemory
	collective     = Waits | Collective
	aligned        = Waits | Aligned
)

// opcodes has a row for each opcode. Without a mnemonic, an instruction goes by that of its source.
var opcodes = [opcodeCount]struct {
	effects  Effects
	mnemonic string
}{
	OpNop:          {},
	OpCompute:      {},
	OpSpecial:      {ReadsState, "value"},
	OpKernelParam:  {ReadsState, "value"},
	OpLocalAddress: {ReadsState, "value"},
	OpIsSpace:      {},
	OpActiveMask:   {0, "activemask"},
	OpUnset:        {0, "unset"},
	OpEscape:       {0, "escape"},

	OpLoad:         {effects: ReadsMemory},
	OpStore:        {WritesMemory, "st"},
	OpAtomic:       {effects: AccessesMemory},
	OpFence:        {},
	OpProxyFence:   {},
	OpGridWait:     {},
	OpGridTrigger:  {},
	OpAlloca:       {},
	OpStackSave:    {},
	OpStackRestore: {},

	OpBranch:           {Terminates | OwnGuard, "bra"},
	OpIndexedBranch:    {effects: Terminates | Waits},
	OpExit:             {Terminates | OwnGuard, "exit"},
	OpTrap:             {effects: Terminates},
	OpCall:             {effects: Waits},
	OpReturn:           {effects: Terminates | Waits},
	OpSleep:            {},
	OpBarrier:          {effects: Waits},
	OpWarpgroupBarrier: {effects: Waits},

	OpShuffle:     {effects: collective},
	OpVote:        {effects: collective},
	OpMatch:       {effects: collective},
	OpRedux:       {effects: collective},
	OpElect:       {effects: collective},
	OpWarpBarrier: {effects: collective},

	OpPrintf:       {ReadsMemory, "vprintf"},
	OpAssertFail:   {ReadsMemory, "__assertfail"},
	OpMalloc:       {0, "malloc"},
	OpFree:         {WritesMemory, "free"},
	OpSetCondition: {0, "cudaGraphSetConditional"},
	OpRuntimeCall:  {effects: AccessesMemory},

	OpAsyncCopy:        {effects: AccessesMemory},
	OpBulkCopy:         {effects: AccessesMemory},
	OpTensorCopy:       {effects: AccessesMemory},
	OpAsyncStore:       {effects: AccessesMemory},
	OpAsyncGroup:       {effects: WritesMemory},
	OpMbarrier:         {effects: AccessesMemory},
	OpPendingCount:     {},
	OpClusterArrive:    {},
	OpClusterWait:      {effects: Waits},
	OpClusterAddress:   {},
	OpTensorMapReplace: {effects: WritesMemory},
	OpTensorMapPublish: {effects: aligned | AccessesMemory},
	OpBulkStore:        {effects: WritesMemory},
	OpTryCancel:        {effects: AccessesMemory},
	OpQueryCancel:      {},
	OpMultimem:         {effects: AccessesMemory},

	OpMatrixLoad:      {effects: aligned | MovesFragments | ReadsMemory},
	OpMatrixStore:     {effects: aligned | MovesFragments | WritesMemory},
	OpMatrixTranspose: {effects: aligned | MovesFragments},
	OpMMA:             {effects: aligned | MovesFragments},
	OpWGMMA:           {effects: aligned | MovesFragments | ReadsMemory},
	OpWGMMASync:       {effects: aligned},

	OpTmemAlloc: {effects: aligned | WritesMemory},
	OpTmemAwait: {effects: Waits},
	OpTmemLoad:  {effects: aligned | MovesFragments | ReadsMemory},
	OpTmemStore: {effects: aligned | MovesFragments | WritesMemory},
	OpTmemCopy:  {effects: MovesFragments | AccessesMemory},
	OpTmemMMA:   {effects: MovesFragments | AccessesMemory},
	OpTmemWait:  {effects: aligned},
	OpTmemFence: {},

	OpTexture:       {effects: ReadsMemory},
	OpTextureQuery:  {},
	OpSurfaceLoad:   {effects: ReadsMemory},
	OpSurfaceStore:  {effects: WritesMemory},
	OpSurfaceReduce: {effects: AccessesMemory},
}

// Has reports whether the opcode has any of the effects.
func (op Opcode) Has(e Effects) bool { return opcodes[op].effects&e != 0 }

// Waits reports whether the opcode has that effect.
func (op Opcode) Waits() bool { return op.Has(Waits) }
