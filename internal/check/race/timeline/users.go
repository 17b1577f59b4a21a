package timeline

import (
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race/sites"
)

// Users is what a shadow of global memory knows of the operations that have used it. Most operations follow all that have
// used their memory, whatever else runs beside them, and so need compare their accesses only with their own.
type Users struct {
	Op       *Operation     // the latest
	Admitted sites.TraitSet // of its accesses so far
	ReadOnly bool           // it is a launch that is not expected to write here
	Present  sites.ClassSet // those that it may have left here

	// The classes of which all earlier accesses happen before op, and before its threads that are early.
	Ordered, OrderedEarly sites.ClassSet

	Ever             sites.ClassSet
	writers, readers check.Clock // cover all that there have been
}

// Admits reports whether the shadow is ready for an operation's accesses of some kind.
func (u *Users) Admits(op *Operation, traits sites.TraitSet) bool {
	return u.Op == op && traits&^u.Admitted == 0
}

// Begin makes op the latest user.
func (u *Users) Begin(op *Operation) {
	u.Op, u.Admitted, u.Present = op, 0, 0
	if op.Interrupted { // it may have been here before
		u.Present = u.Ever
	}
	u.Ordered, u.OrderedEarly = u.orderedBefore(op.Begun), u.orderedBefore(op.Before())
}

// Add notes accesses of the latest user's.
func (u *Users) Add(class sites.Class, traits sites.TraitSet) {
	clock := &u.readers
	if class.Writes() {
		clock = &u.writers
	}
	*clock = u.Op.Begun.Join(*clock)
	u.Admitted |= traits
	u.Present |= 1 << class
	u.Ever |= 1 << class
}

// Classes returns those of the latest user's accesses so far.
func (u *Users) Classes() sites.ClassSet { return sites.ClassSet(u.Admitted) & sites.AllClasses }

// orderedBefore returns the classes of which a clock covers every access so far.
func (u *Users) orderedBefore(clock check.Clock) (ordered sites.ClassSet) {
	if clock.CoversAll(u.writers) {
		ordered |= sites.WriteClasses
	}
	if clock.CoversAll(u.readers) {
		ordered |= sites.AllClasses &^ sites.WriteClasses
	}
	return ordered
}
