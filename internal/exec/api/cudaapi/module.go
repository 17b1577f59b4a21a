package cudaapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/frontend/load"
	"github.com/ptxemu/ptxemu/internal/frontend/syntax"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// The options of the driver's compiler and linker that ask for something back, or change what a kernel computes or needs.
const (
	jitMaxRegisters = 0
	jitWallTime     = 2
	jitInfoLog      = 3
	jitInfoLogSize  = 4
	jitErrorLog     = 5
	jitErrorLogSize = 6
	jitOptimisation = 7
	jitDebugInfo    = 11
	lastJITOption   = 40 // with room for those of later versions
)

// jitOptions are the parallel arrays of options and their values.
type jitOptions struct {
	count  uint32
	keys   api.Ptr[uint32]
	values api.Ptr[uint64]
}

// A jitLog is the program's buffer for messages, and the value of the option that gives its size.
type jitLog struct {
	text   api.Ptr[byte]
	size   uint32
	sizeAt api.Ptr[uint64]
}

// open empties the logs that the options ask for, and returns the one for errors.
func (o jitOptions) open(c *api.Call) (jitLog, error) {
	keys, keysErr := o.keys.LoadAll(c, uint64(o.count))
	values, valuesErr := o.values.LoadAll(c, uint64(o.count))
	if err := cmp.Or(keysErr, valuesErr); err != nil {
		return jitLog{}, err
	}
	if len(keys) > 0 && slices.Max(keys) > lastJITOption {
		return jitLog{}, errcode.InvalidValue
	}
	var logs [2]jitLog
	for i, key := range keys {
		switch at := o.values + api.Ptr[uint64](8*i); key {
		case jitWallTime:
			at.Store(c, 0)
		case jitInfoLog, jitErrorLog:
			logs[(key-jitInfoLog)/2].text = api.Ptr[byte](values[i])
		case jitInfoLogSize, jitErrorLogSize:
			log := &logs[(key-jitInfoLogSize)/2]
			log.size, log.sizeAt = uint32(values[i]), at
		}
	}
	for _, log := range logs {
		log.write(c, "")
	}
	return logs[1], nil
}

// jitSettings are the values of options, by key.
type jitSettings map[uint32]uint32

// settings returns the options' values, and the given defaults for the others.
func (o jitOptions) settings(c *api.Call, defaults jitSettings) (jitSettings, error) {
	keys, keysErr := o.keys.LoadAll(c, uint64(o.count))
	values, valuesErr := o.values.LoadAll(c, uint64(o.count))
	if err := cmp.Or(keysErr, valuesErr); err != nil {
		return nil, err
	}
	settings := jitSettings{}
	maps.Copy(settings, defaults)
	for i, key := range keys {
		settings[key] = uint32(values[i])
	}
	return settings, nil
}

// apply gives the options to those of a module's functions that the driver would compile.
func (s jitSettings) apply(m *ir.Module) {
	level, given := s[jitOptimisation]
	options := ir.Options{MaxRegisters: int(s[jitMaxRegisters]), Unoptimised: given && level == 0 || s[jitDebugInfo] != 0}
	for _, f := range m.Funcs {
		if !f.Compiled {
			f.Options = f.Options.With(options)
		}
	}
}

// apply gives the options to a module, unless reading it failed.
func (o jitOptions) apply(c *api.Call, m *ir.Module, err error) (*ir.Module, error) {
	settings, settingsErr := o.settings(c, nil)
	if err := cmp.Or(err, settingsErr); err != nil {
		return nil, err
	}
	settings.apply(m)
	return m, nil
}

func (l jitLog) write(c *api.Call, text string) {
	if l.text != 0 && l.size > 0 {
		text = text[:min(len(text), int(l.size)-1)]
		l.text.Store(c, append([]byte(text), 0)...)
		l.sizeAt.Store(c, uint64(len(text)))
	}
}

// report writes err to the log, and returns it.
func (l jitLog) report(c *api.Call, err error) error {
	if err != nil {
		l.write(c, err.Error())
	}
	return err
}

// moduleLoader returns a function that loads a module into the context, unless reading it failed.
func moduleLoader(c *api.Call, context api.Current, result api.Out[*cuda.Module]) func(*ir.Module, error) error {
	return func(source *ir.Module, err error) error {
		if err != nil {
			return err
		}
		return result.From(loadModule(c, context.Context, source))
	}
}

func init() {
	define("cuModuleLoad", func(c *api.Call, context api.Current, result api.Out[*cuda.Module], path string) error {
		return moduleLoader(c, context, result)(readFile(c, path))
	})
	define("cuModuleLoadData cuModuleLoadFatBinary", func(c *api.Call, context api.Current, result api.Out[*cuda.Module], image uint64) error {
		return moduleLoader(c, context, result)(readImage(c, imageName(c), image))
	})
	define("cuModuleLoadDataEx", func(c *api.Call, context api.Current, result api.Out[*cuda.Module], image uint64, count uint32, keys api.Ptr[uint32], values api.Ptr[uint64]) error {
		log, err := jitOptions{count, keys, values}.open(c)
		if err != nil {
			return err
		}
		source, err := readImage(c, imageName(c), image)
		return log.report(c, moduleLoader(c, context, result)(jitOptions{count, keys, values}.apply(c, source, err)))
	})
	define("cuModuleUnload", func(c *api.Call, m *cuda.Module) error {
		if _, ofLibrary := c.Settings.Load(libraryOf{m}); ofLibrary {
			return c.Misuse(errcode.NotPermitted, "the module is a library's; unload that with cuLibraryUnload")
		}
		c.Forget(m)
		for _, f := range m.Functions() {
			c.Forget(f)
		}
		return m.Unload()
	})
	define("cuModuleGetFunction", func(c *api.Call, result api.Out[*cuda.Function], m *cuda.Module, name string) error {
		return result.From(moduleFunction(c, m, name))
	})
	define("cuModuleGetGlobal_v2", func(c *api.Call, addr, size api.Ptr[uint64], m *cuda.Module, name string) error {
		return storeVariable(c, addr, size, m, name)
	})
	define("cuModuleGetFunctionCount", func(_ *api.Call, count api.Out[uint32], m *cuda.Module) error {
		return count.Set(uint32(len(entryNames(m.IR))))
	})
	define("cuModuleEnumerateFunctions", func(c *api.Call, result api.Out[*cuda.Function], most uint32, m *cuda.Module) (err error) {
		names := entryNames(m.IR)
		functions := make([]*cuda.Function, min(len(names), int(most)))
		for i := 0; i < len(functions) && err == nil; i++ {
			functions[i], err = moduleFunction(c, m, names[i])
		}
		if err != nil {
			return err
		}
		return result.Set(functions...)
	})
	define("cuModuleGetLoadingMode", func(_ *api.Call, mode api.Out[uint32]) error {
		const lazy = 2
		return mode.Set(lazy)
	})
	defineLinker()
}

// A linker is a CUlinkState.
type linker struct {
	mu       sync.Mutex
	log      jitLog
	settings jitSettings
	modules  []*ir.Module
}

// Values of CUjitInputType.
const inputPTX, lastInput = 1, 5

// add reads one input. Its own bytes say what kind it is, but PTX must be said to be PTX.
func (l *linker) add(c *api.Call, kind uint32, name string, data []byte, options jitOptions) error {
	settings, err := options.settings(c, l.settings)
	switch {
	case err != nil:
		return err
	case kind > lastInput:
		return errcode.InvalidValue
	case kind != inputPTX && ptxStart.Match(data):
		return c.Misuse(errcode.InvalidImage, "%s is PTX, and is given to the linker as another kind of input", name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	modules, err := codeLoader(c).Load(name, data)
	if err != nil {
		return l.log.report(c, unreadable(c, err, data))
	}
	for _, m := range modules {
		if err := lower.CheckVersion(m); err != nil {
			return l.log.report(c, cannotRun(c, err))
		}
		settings.apply(m)
	}
	l.modules = append(l.modules, modules...)
	return nil
}

func (l *linker) complete(c *api.Call, image api.Out[uint64], size api.Ptr[uint64]) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.modules) == 0 {
		return l.log.report(c, &errcode.Error{Code: errcode.InvalidValue, Cause: errors.New("there is nothing to link")})
	}
	linked, err := syntax.Link(c.Site.Name, l.modules...)
	if err == nil {
		err = lower.Validate(linked, c.Host.Card())
	}
	if err != nil {
		return l.log.report(c, &errcode.Error{Code: errcode.Unknown, Cause: unreadable(c, err, nil)})
	}
	data := load.Bundle(l.modules)
	addr, err := c.CopyToProgram(data)
	size.Store(c, uint64(len(data)))
	return image.From(addr, err)
}

func defineLinker() {
	define("cuLinkCreate cuLinkCreate_v2", func(c *api.Call, _ api.Current, count uint32, keys api.Ptr[uint32], values api.Ptr[uint64], result api.Out[*linker]) error {
		log, err := jitOptions{count, keys, values}.open(c)
		if err != nil {
			return err
		}
		settings, err := jitOptions{count, keys, values}.settings(c, nil)
		return result.From(&linker{log: log, settings: settings}, err)
	})
	define("cuLinkAddData cuLinkAddData_v2", func(c *api.Call, l *linker, kind uint32, at, size, nameAt uint64,
		count uint32, keys api.Ptr[uint32], values api.Ptr[uint64],
	) (err error) {
		var name []byte
		if nameAt != 0 {
			name, err = c.ReadString(nameAt, api.MaxString)
		}
		if err != nil {
			return err
		}
		if size == 0 {
			return errcode.InvalidValue
		}
		if size > load.MaxSize {
			return c.Unsupported(fmt.Sprintf("linking an input of %d bytes", size))
		}
		data := make([]byte, size)
		if err := c.Read(at, data); err != nil {
			return err
		}
		if len(name) == 0 {
			name = []byte(imageName(c))
		}
		return l.add(c, kind, string(name), data, jitOptions{count, keys, values})
	})
	define("cuLinkAddFile cuLinkAddFile_v2", func(c *api.Call, l *linker, kind uint32, path string, count uint32, keys api.Ptr[uint32], values api.Ptr[uint64]) error {
		data, err := readBytes(c, path)
		switch {
		case err != nil:
			return l.log.report(c, err)
		case filepath.Base(path) == "libcudadevrt.a":
			return nil // it has only machine code; a kernel that calls into it is refused by name
		}
		return l.add(c, kind, path, data, jitOptions{count, keys, values})
	})
	define("cuLinkComplete", func(c *api.Call, l *linker, image api.Out[uint64], size api.Ptr[uint64]) error {
		return l.complete(c, image, size)
	})
	define("cuLinkDestroy", func(c *api.Call, l *linker) error {
		c.Forget(l)
		return nil
	})
}
