package sites

import "github.com/ptxemu/ptxemu/internal/lower"

// A Class is a kind of access. Each has its own layer of shadow, since none can replace another: an atomic
// that follows a plain write does not race with other atomics, while the write may.
type Class uint8

// The classes. A conflict with an earlier one is the better to report.
const (
	PlainWrite Class = iota
	StrongWrite
	PlainRead
	StrongRead
	Classes
)

func (c Class) Writes() bool { return c <= StrongWrite }
func (c Class) Strong() bool { return c&1 != 0 }

// A ClassSet has a bit for each class.
type ClassSet uint8

// Sets of classes.
const (
	WriteClasses ClassSet = 1<<PlainWrite | 1<<StrongWrite
	AllClasses   ClassSet = 1<<Classes - 1
)

func (s ClassSet) Has(c Class) bool { return s>>c&1 != 0 }

// A TraitSet says what some accesses to global memory are, as far as their shadow must be prepared for them. Its low bits are a ClassSet.
type TraitSet uint16

// The traits.
const (
	RecordedRead TraitSet = 1 << (Classes + iota) // a plain read that does not go to the backlog
	EarlyAccess                                   // by a thread that may overlap a kernel which its launch depends on
	VolatileStore
	rankedLoad
	NarrowerThanDevice
	narrowerThanSystem
)

// TraitsOf returns the traits that all of a site's accesses have.
func TraitsOf(s *Site) TraitSet {
	traits := TraitSet(1) << s.Class
	if s.IsVolatileStore() {
		traits |= VolatileStore
	}
	if s.Signal == Ranked {
		traits |= rankedLoad
	}
	if s.Class.Strong() && s.Mode.Scope < lower.DeviceScope {
		traits |= NarrowerThanDevice
	}
	if s.Class.Strong() && s.Mode.Scope < lower.SystemScope {
		traits |= narrowerThanSystem
	}
	return traits
}
