package finding

import "github.com/ianlancetaylor/demangle"

// Demangle returns a C++ symbol as its source spells it, and any other name unchanged.
func Demangle(name string) string {
	// The length limit is a power of two: 1024 characters.
	return demangle.Filter(name, demangle.NoRust, demangle.MaxLength(10))
}
