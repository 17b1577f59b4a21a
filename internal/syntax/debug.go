package syntax

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/ptxemu/ptxemu/internal/ir"
)

// stringSection holds the names of inlined functions. It is the only debug section that is ever read.
const stringSection = ".debug_str"

// A debugInfo is what a module's .loc directives refer to.
type debugInfo struct {
	text     string
	files    map[number]string
	sections []lexer.Token // the blocks of stringSection
	labels   func() map[string]scanner
	names    sync.Map // from stringRef to string
}

// A stringRef is an offset from a label in stringSection, or from the section's start.
type stringRef struct {
	label  string
	offset number
}

func newDebugInfo(text string) *debugInfo {
	d := &debugInfo{text: text, files: map[number]string{}}
	d.labels = sync.OnceValue(d.findLabels)
	return d
}

func (d *debugInfo) addSection(s *section) {
	if s.Name == stringSection {
		d.sections = append(d.sections, s.Contents)
	}
}

func (d *debugInfo) addFile(f *file) {
	path := unquote(f.Path[len(f.Path)-1])
	if directory := unquote(f.Path[0]); len(f.Path) > 1 && directory != "" && !absolutePath.MatchString(path) {
		path = directory + "/" + path
	}
	d.files[f.Index] = path
}

// addFilesAt adds the .file directives at the given offsets, to which it moves s on.
func (d *debugInfo) addFilesAt(s *scanner, offsets []int) {
	for _, offset := range offsets {
		s.advance(offset)
		directive := scanAt(d.text[:s.stringEnd(offset+strings.IndexByte(d.text[offset:], '"'))], s.pos())
		d.addFile(parse(fileGrammar(), &batchLexer{scanner: directive}, participle.AllowTrailing(true)))
	}
}

var (
	absolutePath = regexp.MustCompile(`^([A-Za-z]:)?[/\\]`)
	// Compilers escape backslashes, quotes and bytes beyond ASCII. Any other backslash is a Windows separator.
	escape = regexp.MustCompile(`\\([\\"]|[23][0-7][0-7])`)
)

func unquote(quoted string) string {
	return escape.ReplaceAllStringFunc(quoted[1:len(quoted)-1], func(escaped string) string {
		c, _, _, _ := strconv.UnquoteChar(escaped, '"')
		return string([]byte{byte(c)})
	})
}

// findLabels returns a scanner for what follows each label, without reading the bytes between them.
func (d *debugInfo) findLabels() map[string]scanner {
	labels := map[string]scanner{}
	for i, block := range d.sections {
		s := scanBlock(d.text, block)
		if i == 0 {
			labels[stringSection] = *s
		}
		for {
			before, _, found := strings.Cut(s.text[s.offset:], ":")
			if !found {
				break
			}
			_, name := trailingName(before)
			s.advance(s.offset + len(before) + 1)
			labels[name] = *s
		}
	}
	return labels
}

// name returns the string at ref, or "" if there is none: a kernel can run without it.
func (d *debugInfo) name(ref stringRef) string {
	if name, ok := d.names.Load(ref); ok {
		return name.(string)
	}
	s, ok := d.labels()[ref.label]
	if !ok {
		return ""
	}
	const longest = 1 << 16
	var name []byte
	for t, skip := s.next(), ref.offset; !t.EOF() && len(name) < longest; t = s.next() {
		if t.Type != numberToken {
			continue
		}
		if skip--; skip >= 0 {
			continue
		}
		c := byte(literal(&t).bits)
		if c == 0 {
			break
		}
		name = append(name, c)
	}
	d.names.Store(ref, string(name))
	return string(name)
}

// A locator follows the .loc directives of one function.
type locator struct {
	debug   *debugInfo
	current *ir.Loc
	// latest has the last location at each place. That is the one an inlined_at means,
	// and how it leads on to the rest of its chain.
	latest map[place]*ir.Loc
}

func (l *locator) add(directive *loc) {
	at := l.newLoc(directive.At)
	if directive.InlinedAt != nil {
		at.Function = l.debug.name(stringRef{directive.Function, directive.Offset})
		if at.InlinedAt = l.latest[*directive.InlinedAt]; at.InlinedAt == nil {
			at.InlinedAt = l.newLoc(*directive.InlinedAt)
		}
	}
	l.latest[directive.At] = at
	// Line 0 marks code that the compiler moved or merged. The line before it is the best guess there is.
	if at.Line != 0 {
		l.current = at
	}
}

func (l *locator) newLoc(p place) *ir.Loc {
	return &ir.Loc{File: l.debug.files[p.file], Line: int(p.line), Column: int(p.column)}
}
