package host

import "github.com/ptxemu/ptxemu/internal/check"

// checkers returns the observers that make the optional checks.
func checkers(Options) []check.Observer { return nil }
