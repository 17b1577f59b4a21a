// Package version says which ptxemu this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in a release archive.
var release string

// String returns the release, or else the module version that the go command stamped on the binary.
func String() string {
	stamped := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return cmp.Or(release, stamped, "(devel)")
}
