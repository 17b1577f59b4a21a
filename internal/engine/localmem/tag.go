package localmem

import "github.com/ptxemu/ptxemu/internal/lower"

// A tagged pointer is a generic one to a local variable whose upper half is replaced: by a byte that no address has, and then its Owner.
const (
	tagMark, markShift = 0xa5, 56
	ownerShift         = 32
	ownerMask          = 1<<(markShift-ownerShift) - 1
	threadsInBlock     = 1 << 10
)

// An Owner is the index of a thread in its block, under some bits of a hash of that block and its launch.
type Owner uint32

// OwnerOf returns the Owner for a thread of the block with the given hash.
func OwnerOf(block uint64, thread int) Owner {
	return Owner((block>>ownerShift*threadsInBlock + uint64(thread)) & ownerMask)
}

// Thread returns the thread's index in its block.
func (o Owner) Thread() int { return int(o % threadsInBlock) }

// SameBlock reports whether two owners are, as far as their hashes say, of one block of one launch.
func (o Owner) SameBlock(other Owner) bool { return o/threadsInBlock == other/threadsInBlock }

// Tag returns a generic pointer to one of o's locals with its tag, if it can have one.
func (o Owner) Tag(pointer uint64) uint64 {
	if uint32(pointer) == 0 {
		return pointer
	}
	return tagMark<<markShift | uint64(o)<<ownerShift | uint64(uint32(pointer))
}

// IsTagged reports whether a value looks like a tagged pointer. The upper half alone does not: it is met
// while a pointer is put together from pieces, and does not say what it replaced.
func IsTagged(value uint64) bool { return value>>markShift == tagMark && uint32(value) != 0 }

// Untag is the reverse of Tag.
func Untag(tagged uint64) (Owner, uint64) {
	return Owner(tagged >> ownerShift & ownerMask), lower.LocalWindow + uint64(uint32(tagged-lower.LocalWindow))
}
