package hostmem

import (
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// AddressSanitizer keeps a byte of shadow for each granule of memory: zero if all of it may be used, the number of its first bytes
// that may, or a code for why none may. It does not see a copy's accesses, which are ptxemu's, so they are judged by that shadow here.

const (
	shadowGranule = 8

	shadowFreed, shadowReturned, shadowOutOfScope = 0xfd, 0xf5, 0xf8

	shadowChunk = 1 << 16 // how much shadow is read at a time
	maxShadowed = 4 << 30 // how much of one access is judged, since unmapped memory has a shadow of zeros
)

// checkShadow returns the finding for an access to bytes that AddressSanitizer has poisoned.
func (p *Process) checkShadow(a finding.Access) *finding.Finding {
	at, code, found := p.firstPoisoned(a.Address, a.Address+min(a.Size, maxShadowed))
	if !found {
		return nil
	}
	usable := at - a.Address
	kind, what := finding.OutOfBounds, "starts outside any object"
	switch {
	case usable > 0:
		what = "runs " + memory.Bytes(a.Size-usable) + " past the end of an object"
	case code == shadowFreed:
		kind, what = finding.UseAfterFree, "is of a block that was freed"
	case code == shadowReturned, code == shadowOutOfScope:
		kind, what = finding.UseAfterReturn, "is of a local variable that has ended"
	}
	return &finding.Finding{
		Kind: kind, Count: 1, Access: &a, Memory: &finding.Memory{Kind: "host", Address: a.Address, Size: usable, Last: int64(a.Size - 1)},
		Message: fmt.Sprintf("%s of host memory %s", a, what),
		Details: []string{fmt.Sprintf("AddressSanitizer has poisoned the byte at %#x", at)},
	}
}

// firstPoisoned returns the first such byte from start up to end, and its shadow.
func (p *Process) firstPoisoned(start, end uint64) (at uint64, code byte, found bool) {
	offset := p.shadowOffset()
	if offset == 0 {
		return 0, 0, false
	}
	for at = start &^ (shadowGranule - 1); at < end; at += shadowChunk * shadowGranule {
		shadow := make([]byte, min(shadowChunk, (end-at+shadowGranule-1)/shadowGranule))
		if _, err := p.program.ReadAt(shadow, int64(offset+at/shadowGranule)); err != nil {
			break
		}
		if i := slices.IndexFunc(shadow, func(b byte) bool { return b != 0 }); i >= 0 {
			at += uint64(i) * shadowGranule
			if shadow[i] < shadowGranule {
				at += uint64(shadow[i])
			}
			return max(at, start), shadow[i], at < end
		}
	}
	return 0, 0, false
}

// shadowOffset returns where the shadow of address zero is, or zero in a process that has none.
func (p *Process) shadowOffset() uint64 {
	if p.shadow == nil {
		p.shadow = make([]byte, 8)
		_, _ = p.program.ReadAt(p.shadow, int64(p.heap.addr+shadowOffsetOffset)) // zero if the process has gone
	}
	return word(p.shadow, 0)
}
