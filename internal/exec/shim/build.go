package shim

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed c prebuilt
var embedded embed.FS

// Sources is the complete C source of the libraries, by file name.
type Sources map[string][]byte

// Generate returns the source of the libraries that export the given stubs.
func Generate(stubs []Stub) Sources {
	sources := Sources{}
	files, _ := embedded.ReadDir("c") // embedded files cannot fail to be read
	for _, file := range files {
		sources[file.Name()], _ = embedded.ReadFile("c/" + file.Name())
	}
	for _, library := range []Library{Driver, Runtime12, Runtime13} {
		sources[string(library)+".c"] = generate(library, stubs)
	}
	return sources
}

// Name returns the name of the folder for the libraries built from s. It changes whenever s does.
func (s Sources) Name(arch string) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s)) {
		hash.Write(append([]byte(name), s[name]...))
	}
	return fmt.Sprintf("standin-%s-%x", arch, hash.Sum(nil)[:12])
}

// Build compiles the libraries into dir, with $CC or else cc.
func (s Sources) Build(dir string) error {
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return fmt.Errorf("the first run of exec needs a C compiler: install gcc or clang, or set CC: %w", err)
	}
	work, err := os.MkdirTemp("", "ptxemu-cc-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	for name, text := range s {
		if err := os.WriteFile(filepath.Join(work, name), text, 0o600); err != nil {
			return err
		}
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	// Without optimisation the build is several times quicker, and each entry point keeps the frame that core.c counts on.
	compile := func(library Library, args ...string) error {
		common := []string{"-shared", "-fPIC", "-O0", "-w", "-pipe", "-Wl,-z,nodelete", "-Wl,-soname," + string(library),
			"-o", filepath.Join(dir, string(library))}
		cmd := exec.Command(compiler[0], slices.Concat(compiler[1:], common, args)...)
		cmd.Dir = work
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s with %s: %w\n%s", library, compiler[0], err, bytes.TrimSpace(said))
		}
		return nil
	}
	if err := compile(core, "core.c", "-pthread", "-ldl"); err != nil {
		return err
	}
	var group sync.WaitGroup
	var errs [3]error
	for i, library := range []Library{Driver, Runtime12, Runtime13} {
		args := []string{string(library) + ".c", filepath.Join(dir, string(core)), "-Wl,-rpath,$ORIGIN"}
		if library == Driver {
			args = append(args, "nvtx.c")
		} else {
			// Programs ask for the runtime's symbols under a version that is named after the library.
			script := string(library) + ".map"
			errs[i] = os.WriteFile(filepath.Join(work, script), fmt.Appendf(nil, "%s { global: *; };\n", library), 0o600)
			args = append(args, "runtime.c", "-Wl,--version-script="+script)
		}
		group.Go(func() { errs[i] = cmp.Or(errs[i], compile(library, args...)) })
	}
	group.Wait()
	return cmp.Or(errs[:]...)
}

// provide fills the empty folder dir with the libraries called name.
func (s Sources) provide(dir, name string) error {
	if _, err := fs.Stat(embedded, "prebuilt/"+name); errors.Is(err, fs.ErrNotExist) {
		return s.Build(dir)
	}
	prebuilt, err := fs.Sub(embedded, "prebuilt/"+name)
	if err != nil {
		return err
	}
	return os.CopyFS(dir, prebuilt)
}
