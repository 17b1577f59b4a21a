package shim

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Install links the libraries into dir, a private folder that lasts for one run, building them first if no
// earlier run has. It returns environ with the settings that make a program load them.
//
// The libraries look for a socket called "socket" in dir.
func (s Sources) Install(dir string, environ []string) ([]string, error) {
	if strings.ContainsAny(dir, ": ") {
		return nil, fmt.Errorf("the loader cannot preload from %q: set TMPDIR to a folder with no space or colon in its name", dir)
	}
	built, err := s.cached(dir)
	if err != nil {
		return nil, err
	}
	links := map[string]Library{"libcuda.so": Driver, "libcudart.so": Runtime13}
	var preload []string
	for _, library := range []Library{core, Runtime13, Runtime12, Driver} {
		links[string(library)] = library
		preload = append(preload, filepath.Join(dir, string(library)))
	}
	for name, library := range links {
		if err := os.Symlink(filepath.Join(built, string(library)), filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	// Either of the first two is nearly enough, so a test runner may replace one. Preloading wins over a program's
	// RPATH, and the search path serves dlopen("libcuda.so"). AddressSanitizer objects to being loaded second.
	environ = prepend(environ, "LD_PRELOAD", strings.Join(preload, ":"))
	environ = prepend(environ, "LD_LIBRARY_PATH", dir)
	environ = append(environ, "NVTX_INJECTION64_PATH="+filepath.Join(dir, string(Driver)))
	return prepend(environ, "ASAN_OPTIONS", "verify_asan_link_order=0"), nil
}

// prepend puts value at the front of a colon-separated variable. The last setting in an environment wins.
func prepend(environ []string, name, value string) []string {
	setting := name + "=" + value
	for _, old := range environ {
		if rest, ok := strings.CutPrefix(old, name+"="); ok && rest != "" {
			setting = name + "=" + value + ":" + rest
		}
	}
	return append(environ[:len(environ):len(environ)], setting)
}

// cached returns a folder that holds the libraries, in the first cache that this user alone can write to.
func (s Sources) cached(lastResort string) (string, error) {
	name := s.Name(runtime.GOARCH)
	caches := []string{filepath.Join(os.TempDir(), fmt.Sprintf("ptxemu-cache-%d", os.Geteuid())), lastResort}
	if home, err := os.UserCacheDir(); err == nil {
		caches = append([]string{filepath.Join(home, "ptxemu")}, caches...)
	}
	for _, cache := range caches {
		cache, err := filepath.Abs(cache)
		if err != nil || os.MkdirAll(cache, 0o700) != nil || !trusted(cache) {
			continue
		}
		built := filepath.Join(cache, name)
		if _, err := os.Stat(built); err == nil {
			return built, nil
		}
		if partial, err := os.MkdirTemp(cache, "partial-"); err == nil {
			return built, s.publish(partial, built)
		}
	}
	return "", fmt.Errorf("no folder can hold the stand-in libraries; tried %s", strings.Join(caches, ", "))
}

// publish builds in partial and renames it, so that another run sees all of the libraries or none.
func (s Sources) publish(partial, built string) error {
	defer func() { _ = os.RemoveAll(partial) }()
	if err := s.provide(partial, filepath.Base(built)); err != nil {
		return err
	}
	if err := os.Rename(partial, built); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

// trusted reports whether dir is a real folder that nobody else can change, and that code may be loaded from.
func trusted(dir string) bool {
	var file unix.Stat_t
	var mount unix.Statfs_t
	return unix.Lstat(dir, &file) == nil && file.Mode&unix.S_IFMT == unix.S_IFDIR &&
		int(file.Uid) == os.Geteuid() && file.Mode&0o022 == 0 &&
		unix.Statfs(dir, &mount) == nil && mount.Flags&unix.ST_NOEXEC == 0
}
