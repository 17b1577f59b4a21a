package host

import (
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/race"
)

// checkers returns the observers that make the optional checks.
func checkers(options Options) (observers []check.Observer) {
	if options.Checks.Has(check.Race) {
		observers = append(observers, race.New(options.Checks.Has(check.Strict)))
	}
	return observers
}
