package api

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/symbols"
	"github.com/ptxemu/ptxemu/internal/exec/wire"
	"github.com/ptxemu/ptxemu/internal/memory"
)

var entries = sync.OnceValue(func() (all []*Entry) {
	for _, l := range libraries {
		all = append(all, l.entries()...)
	}
	return all
})

func TestEveryEntryHasItsOwnShortNumber(t *testing.T) {
	for _, e := range entries() {
		if e.number > math.MaxUint16 || entryFor(wire.Request{Entry: uint32(e.number)}) != e {
			t.Fatalf("%s of %s has the number %d", e.symbol, e.Library.Soname, e.number)
		}
	}
}

func TestEveryHandlerIsForAFunction(t *testing.T) {
	known := map[string]bool{}
	for _, e := range entries() {
		known[e.symbol] = true
		if size := 8 * wordsOf(e.params); size > wire.MaxArgs-wire.MaxAsyncParamBytes {
			t.Errorf("%s has %d bytes of arguments", e.symbol, size)
		}
	}
	for _, l := range libraries {
		for name := range l.family.Implemented() {
			if symbol, _, _ := strings.Cut(name, "@"); !known[symbol] {
				t.Errorf("no library lists %s", name)
			}
		}
	}
}

func TestPrintedTextIsBounded(t *testing.T) {
	p := printer{&Process{Server: NewServer(nil)}, stdout}
	line := make([]byte, maxOutput/4)
	for range 6 {
		_, _ = p.Write(line)
	}
	if _, notes := p.Server.Remarks(); len(p.output.text[stdout]) != maxOutput || len(notes) != 1 || !strings.Contains(notes[0], "64 MiB") {
		t.Errorf("%d bytes are held, with the notes %q", len(p.output.text[stdout]), notes)
	}
}

// fakeProgram is a process with a little memory at fakeBase.
type fakeProgram struct{ memory cuda.Bytes }

const fakeBase = 1 << 24

func (p fakeProgram) at(addr int64) []byte {
	return p.memory[min(uint64(addr-fakeBase), uint64(len(p.memory))):]
}

func (p fakeProgram) ReadAt(b []byte, addr int64) (int, error) {
	return cuda.Bytes(p.at(addr)).ReadAt(b, 0)
}

func (p fakeProgram) WriteAt(b []byte, addr int64) (int, error) {
	return cuda.Bytes(p.at(addr)).WriteAt(b, 0)
}

func (p fakeProgram) Describe(addr uint64) string {
	if len(p.at(int64(addr))) == 0 {
		return ""
	}
	return "heap"
}

func (fakeProgram) Share(_, size uint64) ([]byte, func(), error) {
	if size > 1<<20 {
		return nil, nil, memory.ErrExhausted
	}
	return memory.Aligned(int(size)), nil, nil
}

func (fakeProgram) Gather([][]byte, []uint64) error                         { return errors.ErrUnsupported }
func (fakeProgram) ObjectAt(uint64) string                                  { return "program" }
func (fakeProgram) Path(string) string                                      { return "" }
func (fakeProgram) Trace([]byte) (memory.Trace, bool, *symbols.GoogleTest)  { return nil, false, nil }
func (fakeProgram) Command() []string                                       { return []string{"fake"} }
func (fakeProgram) Objects([]byte) []string                                 { return nil }
func (fakeProgram) Functions([]byte) []string                               { return nil }
func (fakeProgram) GlobalAt(uint64) (symbols.Global, bool)                  { return symbols.Global{}, false }
func (fakeProgram) FrameAt(uint64) (symbols.Frame, bool)                    { return symbols.Frame{}, false }
func (fakeProgram) Mapping(uint64) (string, bool)                           { return "", false }
func (fakeProgram) Unsteppable() string                                     { return "is fake" }
func (fakeProgram) PrepareToProtect(*memory.Region, wire.Giver) (_, _ bool) { return false, false }
func (fakeProgram) Resident(uint64) bool                                    { return true }
func (fakeProgram) CallsCUDA(uint64) bool                                   { return false }
func (fakeProgram) Remap(wire.Giver) error                                  { return nil }
func (fakeProgram) TellValgrind(wire.Giver) error                           { return nil }
func (fakeProgram) NewFile(uint64, uint64, wire.Giver) (int32, error)       { return 3, nil }
func (fakeProgram) FileToken(fd int32, _ wire.Giver) (uint64, error)        { return uint64(fd), nil }
func (fakeProgram) Quit(bool) bool                                          { return true }
func (fakeProgram) Forked() bool                                            { return false }
func (fakeProgram) Disconnect()                                             {}

// script is a thread that sends the given packets, and answers a look-up with null and any other order with an
// address in its memory.
type script struct {
	packets [][]byte
	results []uint64
}

func packet(entry int, words ...uint64) []byte {
	b, _ := binary.Append(nil, binary.NativeEndian, append([]uint64{uint64(entry) | uint64(8*len(words))<<32, 0, 0}, words...))
	return b
}

func (s *script) Read(b []byte) (int, error) {
	if len(s.packets) == 0 {
		return 0, io.EOF
	}
	n := copy(b, s.packets[0])
	s.packets = s.packets[1:]
	return n, nil
}

func (s *script) Write(b []byte) (int, error) {
	switch wire.Op(Word(b)) {
	case wire.Return:
		s.results = append(s.results, Word(b[8:]))
	case wire.Lookup:
		s.packets = slices.Insert(s.packets, 0, packet(wire.Answer, 0))
	default:
		s.packets = slices.Insert(s.packets, 0, packet(wire.Answer, fakeBase+2048))
	}
	return len(b), nil
}

// play serves a thread's packets in a fresh process, and returns the results of its calls and the run's failures.
func play(t *testing.T, contents []byte, packets ...[]byte) (results []uint64, failures []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	server, program := NewServer(cuda.New(ctx, cuda.Options{Memory: 1 << 24, Devices: 2})), fakeProgram{make([]byte, 4096)}
	copy(program.memory, contents)
	p := server.newProcess(wire.NewConn(&script{}), program, false)
	close(p.answers)
	_ = p.serveAsyncLaunches(wire.NewConn(&script{packets: packets[len(packets)-1:]})) // each loop ends in an error, if only that of having ended
	s := &script{packets: packets}
	_ = server.ServeThread(wire.NewConn(s), server.admit(p), false)
	p.Host.End()
	failures, _ = server.Remarks()
	return s.results, failures
}

func number(symbol string) int {
	return entries()[slices.IndexFunc(entries(), func(e *Entry) bool { return e.symbol == symbol })].number
}

func TestFunctionsWithoutHandlersAreRefusedByName(t *testing.T) {
	missing := slices.DeleteFunc(slices.Clone(entries()), func(e *Entry) bool {
		return e.run.IsValid() || e.local || e.Library.Major == 12
	})
	for batch := range slices.Chunk(missing, maxRemarks) {
		var packets [][]byte
		for _, e := range batch {
			packets = append(packets, packet(e.number))
		}
		results, failures := play(t, nil, packets...)
		for i, e := range batch {
			refusal, _ := e.Library.family.Status(e, errcode.NotSupported)
			if results[i] != refusal || failures[i] != e.symbol+" is not supported" {
				t.Errorf("%s returns %d, and fails the run with %q", e.symbol, results[i], failures[i])
			}
		}
	}
}

// setUp gives a fuzzed process a context, a stream, an event and some memory to aim at.
var setUp = []struct {
	symbol string
	args   []uint64
}{
	{"cudaStreamCreate", []uint64{fakeBase + 4000}},
	{"cudaEventCreate", []uint64{fakeBase + 4008}},
	{"cudaMalloc", []uint64{fakeBase + 4016, 1024}},
}

// likely are arguments that get past a handler's first checks more often than random words.
var likely = []uint64{0, 0, 1, 2, 3, 4, 64, 1024, fakeBase, fakeBase + 4000, fakeBase + 4016, firstHandle, firstHandle + handleStep,
	firstHandle + 2*handleStep, firstHandle + 3*handleStep, memory.Lowest + 1<<32, 1 << 31, 1 << 40, 1<<64 - 1}

// FuzzProtocol sends a packet as it is, and then calls made from a plan: each is an entry's number in two bytes,
// and a byte for each argument. No input may make a handler panic.
func FuzzProtocol(f *testing.F) {
	const callSize = 2 + 12
	var seeds []byte
	for i, e := range entries() {
		if e.run.IsValid() && !e.PerThread {
			for _, filler := range []string{"\x00", "\x08", "\x08\x02", "\x0b\x0c", "\x0f\x08\x06", "\x12\x11"} {
				seeds = append(binary.LittleEndian.AppendUint16(seeds, uint16(i)), strings.Repeat(filler, 12)[:12]...)
			}
		}
	}
	for plan := range slices.Chunk(seeds, 48*callSize) {
		f.Add(packet(wire.Fault, memory.Lowest+1<<32), plan, []byte{1, 0, 0, 0, 1})
	}
	f.Fuzz(func(t *testing.T, raw, plan, contents []byte) {
		var packets [][]byte
		for _, call := range setUp {
			packets = append(packets, packet(number(call.symbol), call.args...))
		}
		for call := range slices.Chunk(plan[:len(plan)/callSize*callSize], callSize) {
			var args []uint64
			for _, choice := range call[2:] {
				args = append(args, likely[int(choice)%len(likely)])
			}
			packets = append(packets, packet(entries()[int(binary.LittleEndian.Uint16(call))%len(entries())].number, args...))
		}
		_, failures := play(t, contents, append(packets, raw)...)
		for _, failure := range failures {
			if strings.HasPrefix(failure, "a bug") {
				t.Error(failure)
			}
		}
	})
}

func (fakeProgram) Allows(uint64, uint64, bool) bool { return true }
