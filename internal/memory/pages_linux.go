package memory

import "golang.org/x/sys/unix"

// preferHugePages asks for fewer and larger pages under bytes that are all about to be used, which makes
// both filling them and every later access quicker.
func preferHugePages(p []byte) { _ = unix.Madvise(p, unix.MADV_HUGEPAGE) }
