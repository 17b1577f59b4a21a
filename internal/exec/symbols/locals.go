package symbols

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
)

// A Register is what a local variable's address is counted from.
type Register uint8

// The registers.
const (
	NoRegister Register = iota
	CFA                 // the canonical frame address: the caller's stack pointer
	StackPointer
	FramePointer
)

// A Local is a variable or a parameter with a fixed place in its function's frame.
type Local struct {
	Name   string
	From   Register
	Offset int64
	Size   uint64 // zero if it is not known

	IsVector bool // its type is a std::vector
	Line     int  // of its declaration

	scope [][2]uint64 // the code in which it exists
}

// Locals is what debug information says of a function's frame at one call.
type Locals struct {
	Variables []Local

	// SharesSlots says that the compiler may have put an unnamed temporary where a variable is.
	SharesSlots bool

	// Optimised says that it may also have left variables out of date.
	Optimised bool

	// Inlined says that the call is made by a function that was inlined.
	Inlined bool

	// ConstantArguments holds those of the call's arguments that the compiler recorded as constants.
	ConstantArguments []uint64

	pc uint64
}

// InScope reports whether one of the function's variables exists at the call.
func (l *Locals) InScope(v *Local) bool { return covers(v.scope, l.pc) }

func covers(ranges [][2]uint64, pc uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] })
}

// Locals describes the frame of the function that holds an offset in the file. It is nil without debug information.
func (o *Object) Locals(offset uint64) *Locals {
	debug := o.debug()
	if debug == nil {
		return nil
	}
	pc := o.address(offset)
	reader := debug.Reader()
	root, err := reader.SeekPC(pc)
	if err != nil {
		return nil
	}
	function := o.functionEntry(debug, root, pc)
	if function == nil {
		return nil
	}
	producer, _ := root.Val(dwarf.AttrProducer).(string)
	r := localsReader{debug: debug, entries: reader, machine: o.elf().Machine, Locals: &Locals{pc: pc, Optimised: optimised(producer, function)}}
	r.SharesSlots = r.Optimised || !strings.Contains(producer, "clang") && strings.Contains(producer, " -fstack-protector")
	r.frameBase = r.register(function.Val(dwarf.AttrFrameBase))
	reader.Seek(function.Offset)
	if function, err = reader.Next(); function == nil || err != nil {
		return nil
	}
	r.readScope(function, nil)
	return r.Locals
}

var optimisingOption = regexp.MustCompile(` -O([^0]|$)`)

// optimised goes by the options that gcc records, or by the list of calls that clang makes only when it optimises.
func optimised(producer string, function *dwarf.Entry) bool {
	const attrGNUAllCallSites dwarf.Attr = 0x2117
	if strings.Contains(producer, "clang") {
		return function.Val(dwarf.AttrCallAllCalls) != nil || function.Val(attrGNUAllCallSites) != nil
	}
	return !strings.HasPrefix(producer, "GNU C") || !strings.Contains(producer, " -g") || optimisingOption.MatchString(producer)
}

// A functionIndex lists the functions of a unit that have code.
type functionIndex struct {
	entries []*dwarf.Entry
	ranges  [][][2]uint64
	nested  bool // it has those inside namespaces, types and other functions too
}

// functionEntry returns the entry of the function that holds pc. Most are at a unit's top level, which is quick to read.
func (o *Object) functionEntry(debug *dwarf.Data, root *dwarf.Entry, pc uint64) *dwarf.Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		index := o.indexes[root.Offset]
		if index != nil {
			if i := slices.IndexFunc(index.ranges, func(r [][2]uint64) bool { return covers(r, pc) }); i >= 0 {
				return index.entries[i]
			}
			if index.nested {
				return nil
			}
		}
		o.indexes[root.Offset] = indexFunctions(debug, root, index != nil)
	}
}

func indexFunctions(debug *dwarf.Data, root *dwarf.Entry, nested bool) *functionIndex {
	index, reader := &functionIndex{nested: nested}, debug.Reader()
	reader.Seek(root.Offset)
	_, _ = reader.Next() // the root, which has been read before
	for {
		entry, err := reader.Next()
		if entry == nil || err != nil || entry.Tag == dwarf.TagCompileUnit {
			return index
		}
		if entry.Tag == dwarf.TagSubprogram && entry.Val(dwarf.AttrFrameBase) != nil {
			// The linker leaves a discarded function at address zero.
			if ranges, _ := debug.Ranges(entry); len(ranges) > 0 && ranges[0][0] != 0 {
				index.entries = append(index.entries, entry)
				index.ranges = append(index.ranges, ranges)
			}
		}
		if !nested {
			reader.SkipChildren()
		}
	}
}

type localsReader struct {
	*Locals
	debug     *dwarf.Data
	entries   *dwarf.Reader
	machine   elf.Machine
	frameBase Register
}

// readScope reads the children of a function, a block or an inlined call. outer is the code of the scope around it.
func (r *localsReader) readScope(scope *dwarf.Entry, outer [][2]uint64) {
	code, _ := r.debug.Ranges(scope)
	if scope.Tag == dwarf.TagInlinedSubroutine && covers(code, r.pc) {
		r.Inlined = true
	}
	if len(code) == 0 {
		code = outer
	}
	for scope.Children {
		entry, err := r.entries.Next()
		if entry == nil || err != nil || entry.Tag == 0 {
			return
		}
		switch entry.Tag {
		case dwarf.TagLexDwarfBlock, dwarf.TagInlinedSubroutine, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock:
			r.readScope(entry, code)
			continue
		case dwarf.TagCallSite, tagGNUCallSite:
			r.readCallSite(entry)
			continue
		case dwarf.TagVariable, dwarf.TagFormalParameter:
			if from, offset := r.location(entry.Val(dwarf.AttrLocation)); from != NoRegister {
				name, _ := r.inherited(entry, dwarf.AttrName).(string)
				line, _ := r.inherited(entry, dwarf.AttrDeclLine).(int64)
				kind := r.inherited(entry, dwarf.AttrType)
				r.Variables = append(r.Variables, Local{
					Name: name, From: from, Offset: offset, Size: r.sizeOf(kind, 0), IsVector: r.isVector(kind), Line: int(line), scope: code,
				})
			}
		}
		r.entries.SkipChildren()
	}
}

// DWARF's operations.
const (
	opReg0         = 0x50
	opBreg0        = 0x70
	opFbreg        = 0x91
	opCallFrameCFA = 0x9c
)

// dwarfRegisters gives each machine's numbers.
var dwarfRegisters = map[elf.Machine]map[byte]Register{
	elf.EM_X86_64:  {6: FramePointer, 7: StackPointer},
	elf.EM_AARCH64: {29: FramePointer, 31: StackPointer},
}

// register decodes a frame base.
func (r *localsReader) register(value any) Register {
	switch expression, _ := value.([]byte); {
	case len(expression) != 1:
		return NoRegister
	case expression[0] == opCallFrameCFA:
		return CFA
	default:
		return dwarfRegisters[r.machine][expression[0]-opReg0]
	}
}

// location decodes an expression that is only a register plus an offset.
func (r *localsReader) location(value any) (Register, int64) {
	expression, _ := value.([]byte)
	if len(expression) < 2 {
		return NoRegister, 0
	}
	const bitsPerByte, wordBits = 7, 64 // of LEB128
	digits, length := binary.Uvarint(expression[1:])
	unused := wordBits - bitsPerByte*length
	if length != len(expression)-1 || unused < 0 {
		return NoRegister, 0
	}
	offset := int64(digits) << unused >> unused
	if expression[0] == opFbreg {
		return r.frameBase, offset
	}
	return dwarfRegisters[r.machine][expression[0]-opBreg0], offset
}

// entryAt returns the entry that an attribute's value refers to, or nil, and a reader of what follows it.
func (r *localsReader) entryAt(reference any) (*dwarf.Entry, *dwarf.Reader) {
	offset, ok := reference.(dwarf.Offset)
	if !ok {
		return nil, nil
	}
	reader := r.debug.Reader()
	reader.Seek(offset)
	entry, _ := reader.Next()
	return entry, reader
}

// maxReferences bounds a chain of entries, which in a damaged file may be a cycle.
const maxReferences = 32

// inherited returns an attribute of a variable, or of the one that it is an inlined copy of.
func (r *localsReader) inherited(entry *dwarf.Entry, attr dwarf.Attr) any {
	for i := 0; entry != nil && i < maxReferences; i++ {
		if value := entry.Val(attr); value != nil {
			return value
		}
		entry, _ = r.entryAt(entry.Val(dwarf.AttrAbstractOrigin))
	}
	return nil
}

// sizeOf returns the size of a type, or zero. dwarf.Data.Type would read all the types that it leads to.
func (r *localsReader) sizeOf(reference any, depth int) uint64 {
	entry, children := r.entryAt(reference)
	if entry == nil || depth == maxReferences {
		return 0
	}
	if size, ok := entry.Val(dwarf.AttrByteSize).(int64); ok {
		return uint64(size)
	}
	switch entry.Tag {
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return uint64(children.AddressSize())
	case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType, dwarf.TagAtomicType:
		return r.sizeOf(entry.Val(dwarf.AttrType), depth+1)
	case dwarf.TagArrayType:
		if entry.Children {
			return elements(children) * r.sizeOf(entry.Val(dwarf.AttrType), depth+1)
		}
	}
	return 0
}

func (r *localsReader) isVector(reference any) bool {
	entry, _ := r.entryAt(reference)
	for i := 0; entry != nil && i < maxReferences; i++ {
		if entry.Tag != dwarf.TagTypedef && entry.Tag != dwarf.TagConstType {
			name, _ := entry.Val(dwarf.AttrName).(string)
			return strings.HasPrefix(name, "vector<")
		}
		entry, _ = r.entryAt(entry.Val(dwarf.AttrType))
	}
	return false
}

// elements returns the product of an array's dimensions, or zero if one is not constant.
func elements(dimensions *dwarf.Reader) uint64 {
	for product := int64(1); ; {
		entry, err := dimensions.Next()
		if entry == nil || err != nil {
			return 0
		}
		if entry.Tag == 0 {
			return uint64(product)
		}
		count, _ := entry.Val(dwarf.AttrCount).(int64)
		if last, ok := entry.Val(dwarf.AttrUpperBound).(int64); ok {
			count = last + 1
		}
		product *= count
	}
}
