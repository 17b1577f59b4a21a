package cudaapi

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/frontend/cubin"
	"github.com/ptxemu/ptxemu/internal/frontend/fatbin"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/frontend/load"
)

// A library is device code that is loaded into each context when that first needs it: a CUlibrary, or a fatbin
// that the program registered.
type library struct {
	mu      sync.Mutex
	read    func(*api.Call) (*ir.Module, error) // nil once it has been called
	source  *ir.Module
	err     error
	modules map[*cuda.Context]*cuda.Module
	kernels map[string]*kernel
	managed map[string]api.Ptr[uint64] // where the host keeps the address of each __managed__ variable
}

func newLibrary(read func(*api.Call) (*ir.Module, error)) *library {
	return &library{
		read: read, modules: map[*cuda.Context]*cuda.Module{}, kernels: map[string]*kernel{}, managed: map[string]api.Ptr[uint64]{},
	}
}

// module returns the library as loaded in the call's context.
func (l *library) module(c *api.Call) (*cuda.Module, error) {
	context, err := c.Context()
	if err != nil {
		return nil, err
	}
	return l.moduleIn(c, context)
}

func (l *library) moduleIn(c *api.Call, context *cuda.Context) (*cuda.Module, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m := l.modules[context]; m != nil && !m.Unloaded() {
		return m, nil
	}
	if l.read != nil {
		l.source, l.err = l.read(c)
		l.read = nil
	}
	if l.err != nil {
		return nil, l.err
	}
	m, err := loadModule(c, context, l.source)
	if err != nil {
		return nil, err
	}
	if err := l.bindManaged(c, m); err != nil {
		return nil, err
	}
	l.modules[context] = m
	c.Settings.Store(libraryOf{m}, l)
	return m, nil
}

// bindManaged points the host at m's __managed__ variables, unless another context has them already.
func (l *library) bindManaged(c *api.Call, m *cuda.Module) error {
	for _, other := range l.modules {
		if len(l.managed) > 0 && !other.Unloaded() {
			return c.Unsupported("using a __managed__ variable's module in two contexts")
		}
	}
	for name, pointer := range l.managed {
		if r, err := m.Variable(name); err == nil { // the compiler drops one that no kernel uses
			pointer.Store(c, r.Base)
		}
	}
	return nil
}

func (l *library) kernel(name string) *kernel {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kernels[name] == nil {
		l.kernels[name] = &kernel{library: l, name: name}
	}
	return l.kernels[name]
}

// moduleFunction returns the kernel that the program asks a module for. There may be none of that name.
func moduleFunction(c *api.Call, m *cuda.Module, name string) (*cuda.Function, error) {
	if name == "" {
		return nil, errcode.InvalidValue
	}
	f, err := m.Function(name)
	if err != nil && slices.Contains(entryNames(m.IR), name) {
		err = cannotRun(c, err)
	}
	return f, err
}

// loadModule loads a module into a context.
func loadModule(c *api.Call, context *cuda.Context, source *ir.Module) (*cuda.Module, error) {
	m, err := context.Load(source)
	if err == nil {
		err = m.Validate()
	}
	if context.Err() == nil {
		err = cannotRun(c, err)
	}
	return m, err
}

// cannotRun returns err and, unless that is nil, fails the run: a GPU might have run the code that ptxemu could not
// read, link or lower, and the program may ignore the call's status.
func cannotRun(c *api.Call, err error) error {
	if err != nil {
		c.Fail(err)
	}
	return err
}

// entryNames returns the names of a module's kernels.
func entryNames(m *ir.Module) (names []string) {
	for _, f := range m.Funcs {
		if f.Kernel && f.Body != nil {
			names = append(names, f.Name)
		}
	}
	return names
}

// A wrapper is how a program refers to a fatbin: __fatBinC_Wrapper_t.
type wrapper struct {
	_, Version uint32 // after wrapperMagic
	Fatbin     uint64
	Objects    uint64 // of relocatable device code: the address of a list of the fatbins that were linked, up to a null
}

const (
	wrapperMagic  = 0x466243b1
	linkedVersion = 2
)

// readImage returns the module at an address in the program: PTX, a fatbin, or a fatbin's wrapper.
func readImage(c *api.Call, name string, addr uint64) (*ir.Module, error) {
	magic, err := api.Ptr[uint32](addr).Load(c)
	if err != nil {
		return nil, err
	}
	if magic == wrapperMagic {
		return readWrapped(c, name, addr)
	}
	data, err := readCode(c, addr)
	if err != nil {
		return nil, err
	}
	return parseModule(c, name, data)
}

// codeLoader returns what chooses the code that the emulated card would run.
func codeLoader(c *api.Call) load.Loader { return c.Host.Card }

// definition matches the start of a kernel or function in PTX.
var definition = regexp.MustCompile(`\.entry\s+[\w$%]|\.func\b`)

// ptxStart matches the text that the driver takes for PTX.
var ptxStart = regexp.MustCompile(`^(\s|//.*|/\*(?s:.*?)\*/)*\.version`)

// parseModule returns the module in a file's bytes.
func parseModule(c *api.Call, name string, data []byte) (*ir.Module, error) {
	if len(data) == 0 {
		return nil, errcode.Errorf(errcode.InvalidImage, "%s is empty", name)
	}
	m, err := codeLoader(c).Module(name, data)
	return m, unreadable(c, err, data)
}

// readWrapper returns the addresses of the fatbins that a wrapper refers to, and whether they are to be linked.
func readWrapper(program io.ReaderAt, at uint64) (addrs []uint64, linked bool, err error) {
	reader := func(addr uint64) io.Reader { return io.NewSectionReader(program, int64(addr), load.MaxSize) }
	var w wrapper
	if err := binary.Read(reader(at), binary.NativeEndian, &w); err != nil {
		return nil, false, err
	}
	linked = w.Version == linkedVersion
	for objects := reader(w.Objects); linked; {
		var addr uint64
		if err := binary.Read(objects, binary.NativeEndian, &addr); err != nil {
			return nil, false, err
		}
		if addr == 0 {
			break
		}
		addrs = append(addrs, addr)
	}
	if len(addrs) == 0 { // beside objects, the wrapper's own fatbin holds only machine code
		addrs = []uint64{w.Fatbin}
	}
	return addrs, linked, nil
}

// wrappedCode says what the fatbins of a wrapper were compiled for. What cannot be read is left out here, and is
// refused if the program uses it.
func wrappedCode(program api.Program, at uint64) (all []arch.Code) {
	addrs, _, _ := readWrapper(program, at)
	name := filepath.Base(program.ObjectAt(at))
	for _, addr := range addrs {
		if code, err := load.FatbinCode(name, program, int64(addr)); err == nil {
			all = append(all, code)
		}
	}
	return all
}

func readWrapped(c *api.Call, name string, at uint64) (*ir.Module, error) {
	addrs, linked, err := readWrapper(c.Program, at)
	if err != nil {
		return nil, c.Misuse(errcode.InvalidValue, "cannot read the fatbin's wrapper at %#x", at)
	}
	fatbins := make([][]byte, len(addrs))
	for i, addr := range addrs {
		fatbins[i], err = readCode(c, addr)
		if err != nil {
			return nil, err
		}
	}
	if linked {
		m, err := codeLoader(c).Linked(name, fatbins)
		if _, none := errors.AsType[*load.NoPTXError](err); none {
			return readOptimised(c, name, at, err)
		}
		return m, unreadable(c, err, nil)
	}
	return parseModule(c, name, fatbins[0])
}

// readOptimised returns the module of a program built with -dlto. Its objects have no PTX, but with -lineinfo the cubin
// that they were linked into has. Failing that, the error is noPTX.
func readOptimised(c *api.Call, name string, at uint64, noPTX error) (*ir.Module, error) {
	w, err := api.Ptr[wrapper](at).Load(c)
	if err != nil {
		return nil, err
	}
	data, err := readCode(c, w.Fatbin)
	if err != nil {
		return nil, err
	}
	m, err := codeLoader(c).Module(name, data)
	if _, none := errors.AsType[*load.NoPTXError](err); none {
		err = noPTX
	}
	return m, unreadable(c, err, nil)
}

// readCode returns the fatbin or the PTX at an address, whose size the program does not give.
func readCode(c *api.Call, addr uint64) ([]byte, error) {
	data := make([]byte, cubin.HeaderSize)
	n, _ := c.Program.ReadAt(data, int64(addr))
	switch {
	case cubin.Is(data[:n]):
		size := cubin.Size(data)
		if size > load.MaxSize {
			return nil, cannotRun(c, &errcode.Error{Code: errcode.InvalidImage, Cause: fmt.Errorf("a cubin of %d bytes is too large", size)})
		}
		data = make([]byte, size)
		return data, c.Read(addr, data)
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)): // the header is enough to refuse any other ELF file by
		return data, nil
	case !fatbin.Is(data):
		return c.ReadString(addr, load.MaxSize)
	}
	size, err := fatbin.Size(data[:n])
	if err != nil {
		return nil, cannotRun(c, &errcode.Error{Code: errcode.InvalidImage, Cause: err})
	}
	data = make([]byte, size)
	return data, c.Read(addr, data)
}

// unreadable gives the error from reading or linking device code its CUDA code, and fails the run. The exception is
// text that defines no kernel or function: programs load such text to test their handling of errors, and refusing it
// skips nothing. data is what was read, or nil if that is not one file.
func unreadable(c *api.Call, err error, data []byte) error {
	_, badPTX := errors.AsType[*ir.Error](err)
	switch {
	case err == nil:
	case badPTX && data != nil && utf8.Valid(data) && !definition.Match(data):
		c.Server.Note("%s refused the program's PTX: %v", c.Site.Name, err)
		if !ptxStart.Match(data) {
			return &errcode.Error{Code: errcode.InvalidImage, Cause: err}
		}
	case badPTX:
		c.Fail(err)
	default:
		c.Fail(errors.New(strings.Replace(err.Error(), ".ptx: ", ": ", 1))) // it is named for PTX that it turns out not to have
		return &errcode.Error{Code: errcode.NoBinaryForGPU, Cause: err}
	}
	return err
}

// readFile is readImage for a file.
func readFile(c *api.Call, path string) (*ir.Module, error) {
	data, err := readBytes(c, path)
	if err != nil {
		return nil, err
	}
	return parseModule(c, path, data)
}

// readBytes returns a file of device code that the program names.
func readBytes(c *api.Call, path string) ([]byte, error) {
	if path == "" {
		return nil, errcode.InvalidValue
	}
	data, err := load.Read(c.Program.Path(path))
	if err == nil {
		return data, nil
	}
	if info, statErr := os.Stat(c.Program.Path(path)); statErr == nil && info.Size() > load.MaxSize {
		c.Fail(err)
	}
	return nil, &errcode.Error{Code: errcode.FileNotFound, Cause: err}
}

// An imageCount is how many images a process has loaded from memory.
type imageCount struct{ atomic.Uint64 }

// imageName names code that the program loads from memory, for reports.
func imageName(c *api.Call) string {
	return fmt.Sprintf("module%d.ptx", api.ProcessState[imageCount](c).Add(1))
}

func init() {
	loaded := func(source *ir.Module, err error) (*library, error) {
		l := newLibrary(nil)
		l.source = source
		return l, err
	}
	// The options that follow choose among machine code, and tune a compiler that is not run.
	define("cudaLibraryLoadData cuLibraryLoadData", func(c *api.Call, result api.Out[*library], code uint64, keys api.Ptr[uint32], values api.Ptr[uint64], count uint32) error {
		source, err := readImage(c, imageName(c), code)
		return result.From(loaded(jitOptions{count, keys, values}.apply(c, source, err)))
	})
	define("cudaLibraryLoadFromFile cuLibraryLoadFromFile", func(c *api.Call, result api.Out[*library], path string, keys api.Ptr[uint32], values api.Ptr[uint64], count uint32) error {
		source, err := readFile(c, path)
		return result.From(loaded(jitOptions{count, keys, values}.apply(c, source, err)))
	})
	define("cudaLibraryUnload cuLibraryUnload", func(c *api.Call, l *library) (err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		c.Forget(l)
		for _, k := range l.kernels {
			c.Forget(k)
		}
		for _, m := range l.modules {
			c.Settings.Delete(libraryOf{m})
			if !m.Unloaded() {
				err = errors.Join(err, m.Unload())
			}
		}
		return err
	})
	define("cudaLibraryGetKernel cuLibraryGetKernel", func(_ *api.Call, result api.Out[*kernel], l *library, name string) error {
		if f := l.source.Func(name); f == nil || !f.Kernel {
			return errcode.NotFound
		}
		return result.Set(l.kernel(name))
	})
	define("cudaLibraryGetKernelCount cuLibraryGetKernelCount", func(_ *api.Call, count api.Out[uint32], l *library) error {
		return count.Set(uint32(len(entryNames(l.source))))
	})
	define("cudaLibraryEnumerateKernels cuLibraryEnumerateKernels", func(_ *api.Call, result api.Out[*kernel], most uint32, l *library) error {
		var kernels []*kernel
		for _, name := range entryNames(l.source) {
			kernels = append(kernels, l.kernel(name))
		}
		return result.Set(kernels[:min(len(kernels), int(most))]...)
	})
	define("cudaLibraryGetGlobal cuLibraryGetGlobal cudaLibraryGetManaged cuLibraryGetManaged",
		func(c *api.Call, addr, size api.Ptr[uint64], l *library, name string) error {
			m, err := l.module(c)
			if err != nil {
				return err
			}
			if r, _ := m.Variable(name); r != nil && r.Kind != alloctable.Managed && strings.HasSuffix(c.Entry.Name, "Managed") {
				return errcode.NotFound
			}
			return storeVariable(c, addr, size, m, name)
		})
	define("cuLibraryGetModule", func(c *api.Call, result api.Out[*cuda.Module], l *library) error { return result.From(l.module(c)) })
	define("cuKernelGetLibrary", func(_ *api.Call, result api.Out[*library], k *kernel) error { return result.Set(k.library) })
	define("cuKernelGetName", func(c *api.Call, name api.Out[uint64], k *kernel) error { return name.From(c.CString(k.name)) })
}

// storeVariable stores the address and the size of a module's variable.
func storeVariable(c *api.Call, addr, size api.Ptr[uint64], m *cuda.Module, name string) error {
	if name == "" || addr == 0 && size == 0 || slices.Contains(entryNames(m.IR), name) {
		return errcode.InvalidValue
	}
	r, err := m.Variable(name)
	if err == nil {
		addr.Store(c, r.Base)
		size.Store(c, r.Size)
	}
	return err
}
