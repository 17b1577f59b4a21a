// Package diagnosis words the report of a race, with advice for the synchronisation that it lacks.
package diagnosis

// A Cause is the synchronisation that a race lacks.
type Cause uint8

// The causes.
const (
	NoBarrier  Cause = iota // of the kind that the distance calls for
	OneStore                // lanes store different values in one instruction
	Lockstep                // lanes of a warp rely on volatile
	NoAtomic                // both accesses belong to updates, such as *p += x
	NoWait                  // for an asynchronous copy
	NoGridWait              // in a kernel that starts early
	NoProxyFence
	StaleCache    // of ld.global.nc or a texture
	NoSystemScope // between devices
	NarrowScope   // of two strong accesses
	NoFence       // before a flag
	NarrowFence
	NarrowArrival // at another block's mbarrier
	StrayFence    // there is one, but not between the write and the flag
	NoAcquire
	LockNotAcquired // by the earlier of two holders
)
