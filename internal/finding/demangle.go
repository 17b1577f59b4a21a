package finding

import (
	"regexp"

	"github.com/ianlancetaylor/demangle"
)

// unwritten matches what compilers add to a name: ABI tags, and nvcc's namespace for what is static in a file.
var unwritten = regexp.MustCompile(`\[abi:[^\]]*\]|\b_INTERNAL_\w+::`)

// Demangle returns a C++ symbol as its source spells it, less what the options leave out, and any other name unchanged.
func Demangle(name string, options ...demangle.Option) string {
	// The length limit is a power of two: 1024 characters.
	return unwritten.ReplaceAllString(demangle.Filter(name, append(options, demangle.NoRust, demangle.MaxLength(10))...), "")
}
