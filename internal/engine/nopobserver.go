package engine

import (
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// NopObserver is an Observer and a BlockObserver that does nothing, for others to embed.
type NopObserver struct{}

// Serial implements Observer.
func (NopObserver) Serial() bool { return false }

// AllowsHelpers implements Observer.
func (NopObserver) AllowsHelpers() bool { return true }

// AllowsFusing implements Observer.
func (NopObserver) AllowsFusing(Fusion) bool { return false }

// Start implements Observer.
func (NopObserver) Start(*Block) {}

// AbsentLane implements Observer.
func (NopObserver) AbsentLane(*Block) {}

// Access implements BlockObserver.
func (NopObserver) Access(*Block, *Access) {}

// Transfer implements BlockObserver.
func (NopObserver) Transfer(_ *Block, _, _ *Access) {}

// Sync implements BlockObserver.
func (NopObserver) Sync(*Block, *Sync) {}

// Before implements BlockObserver.
func (NopObserver) Before(*Block, *lower.Inst) {}

// After implements BlockObserver.
func (NopObserver) After(*Block, *lower.Inst) {}

// Guard implements BlockObserver.
func (NopObserver) Guard(*Block, *lower.Inst) {}

// Collective implements BlockObserver.
func (NopObserver) Collective(*WarpCollective) {}

// Copy implements BlockObserver.
func (NopObserver) Copy(_ *Block, _, _ Register, _ *lanes.Set) {}

// Open implements BlockObserver.
func (NopObserver) Open(*Block, *memory.Backing, uint64, *lanes.Set) {}

// Free implements BlockObserver.
func (NopObserver) Free(*Block, *Access) {}

// Found implements BlockObserver.
func (NopObserver) Found(*Block, *finding.Finding) {}

// End implements BlockObserver.
func (NopObserver) End(*Block) {}

// Unset implements BlockObserver.
func (NopObserver) Unset(*Block, []*lower.Operand) {}

// RegisterShadow implements BlockObserver.
func (NopObserver) RegisterShadow(*Block, *lower.Operand, int, []byte) FragmentOrigin { return nil }

// MemoryShadow implements BlockObserver.
func (NopObserver) MemoryShadow(*Block, *Access, []byte) FragmentOrigin { return nil }

// SetRegisterShadow implements BlockObserver.
func (NopObserver) SetRegisterShadow(*Block, *lower.Operand, int, []byte, *FragmentBuffer) {}

// SetMemoryShadow implements BlockObserver.
func (NopObserver) SetMemoryShadow(*Block, *Access, []byte, *FragmentBuffer) {}
