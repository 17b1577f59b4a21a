package api

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ptxemu/ptxemu/internal/exec/shim"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
)

// A Function is a line of a library's Functions.
type Function struct {
	Name            string     // as the manual spells it
	revisions       []revision // oldest first
	perThreadSuffix string

	Async bool // it ends in a stream, which the blocking function that shares its handler lacks

	Unsafe, Sticky bool // see Library.Functions

	waits, launches, neutral, noInit, starts, local, internal bool
	command                                                   string
}

// firstVersion is the earliest version of CUDA that cuGetProcAddress knows.
const firstVersion = 2000

type revision struct {
	symbol string
	since  int // the CUDA version from which cuGetProcAddress gives it
}

// flag returns the field that a word sets, or nil.
func (f *Function) flag(word string) *bool {
	names := [...]string{"waits", "async", "launch", "neutral", "no-init", "local", "internal", "starts", "unsafe", "sticky"}
	fields := [...]*bool{&f.waits, &f.Async, &f.launches, &f.neutral, &f.noInit, &f.local, &f.internal, &f.starts, &f.Unsafe, &f.Sticky}
	if i := slices.Index(names[:], word); i >= 0 {
		return fields[i]
	}
	return nil
}

// declare applies one of the words that follow a function's name.
func (f *Function) declare(word string) {
	key, value, _ := strings.Cut(word, "=")
	switch flag := f.flag(word); {
	case flag != nil:
		*flag = true
	case word == "ptds" || word == "ptsz":
		f.perThreadSuffix = "_" + word
	case key == "since":
		f.revisions[0].since, _ = strconv.Atoi(value)
	case key == "command":
		f.command = value
	case strings.HasPrefix(key, "v"):
		since, _ := strconv.Atoi(value) // only the driver's revisions have one
		f.revisions = append(f.revisions, revision{f.Name + "_" + key, since})
	default:
		panic("api: " + f.Name + " is listed with the unknown word " + word)
	}
}

// ParseFunctions returns the functions that the library lists.
//
// Every run does this, and what follows, for hundreds of functions. So they are allocated together.
func (l *Library) ParseFunctions() []*Function {
	var common Function
	for word := range strings.FieldsSeq(l.Traits) {
		common.declare(word)
	}
	most := strings.Count(l.Functions, "\n") + 1
	functions, storage, firsts := make([]*Function, 0, most), make([]Function, most), make([]revision, most)
	for line := range strings.Lines(l.Functions) {
		name, words, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == "" || name[0] == '#' {
			continue
		}
		i := len(functions)
		f := &storage[i]
		*f = common
		f.Name = name
		f.revisions = append(firsts[i:i:i+1], revision{name, firstVersion})
		for word := range strings.FieldsSeq(words) {
			f.declare(word)
		}
		functions = append(functions, f)
	}
	return functions
}

// Spelling returns the function's symbol, as the headers of a version of CUDA would choose it, or "" if they lack it.
func (f *Function) Spelling(version int, perThread bool) (symbol string) {
	for _, r := range f.revisions {
		if r.since <= version {
			symbol = r.symbol
		}
	}
	if perThread && symbol != "" {
		symbol += f.perThreadSuffix
	}
	return symbol
}

// An Entry is one symbol of one library.
type Entry struct {
	*Function
	handler
	symbol    string
	number    int // in requests
	Library   *Library
	PerThread bool // stream 0 is the calling thread's default stream
	params    []param
}

// numbersPerLibrary is the most symbols that a library can have. A stub has room for a number of 16 bits.
const numbersPerLibrary = 1 << 11

// entriesFrom returns the library's symbols, numbered from first.
func (l *Library) entriesFrom(first int) []*Entry {
	functions, handlers := l.ParseFunctions(), l.family.allHandlers()
	all, storage := make([]*Entry, 0, len(functions)), make([]Entry, len(functions))
	major := "@" + strconv.Itoa(l.Major)
	var versioned []byte
	for i, f := range functions {
		for j, r := range f.revisions {
			e := &storage[i]
			if j > 0 {
				e = new(Entry)
			}
			*e = Entry{Function: f, symbol: r.symbol, Library: l}
			versioned = append(append(versioned[:0], r.symbol...), major...)
			h, defined := handlers[string(versioned)]
			if !defined {
				h, defined = handlers[r.symbol]
			}
			if defined {
				e.handler = h
				e.params = h.paramsOf(e)
			}
			all = append(all, e)
			if f.perThreadSuffix != "" {
				twin := *e
				twin.symbol += f.perThreadSuffix
				twin.PerThread = true
				all = append(all, &twin)
			}
		}
	}
	for i, e := range all {
		e.number = first + i
	}
	return all
}

// entryFor returns the entry that a request calls, or nil.
func entryFor(request wire.Request) *Entry {
	index := uint64(request.Entry) - wire.FirstEntry
	if index/numbersPerLibrary >= uint64(len(libraries)) {
		return nil
	}
	if entries := libraries[index/numbersPerLibrary].entries(); index%numbersPerLibrary < uint64(len(entries)) {
		return entries[index%numbersPerLibrary]
	}
	return nil
}

// Libraries returns the stand-in libraries.
func Libraries() (all []shim.Library) {
	for _, l := range libraries {
		library := l.Library
		library.Stubs = l.stubs
		all = append(all, library)
	}
	return all
}

// stubs returns all that the library must export.
func (l *Library) stubs() (all []shim.Stub) {
	for _, e := range l.entries() {
		all = append(all, shim.Stub{Name: e.symbol, Number: e.number, Params: e.cParams(), Deferred: e.deferred, Local: e.local, Command: e.command})
	}
	return all
}

// wholeWords are the C parameters of functions from DefineWords. Taking an int with the rest of its register or its
// stack slot leaves few signatures to compile.
var wholeWords = slices.Repeat([]shim.Param{{Size: 8}}, wire.MaxArgs/8)

func (e *Entry) cParams() []shim.Param {
	if e.words != "" {
		return wholeWords[:len(e.words)]
	}
	params := make([]shim.Param, 0, len(e.params))
	for _, p := range e.params {
		if p.Size > 0 {
			params = append(params, p.Param)
		}
	}
	return params
}
