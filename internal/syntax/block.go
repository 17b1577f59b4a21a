package syntax

import "strings"

// A blockIndex holds the little that must be known of function bodies before any is parsed.
type blockIndex struct {
	// lastOperands has the names that end an instruction, as a function does in the mov that takes its address.
	lastOperands map[string]bool
	// files has the offsets of .file directives, which hold for the whole module wherever they stand.
	files []int
}

var isInert = func() (set [256]bool) {
	for c := range set {
		set[c] = !strings.ContainsRune(`{}/";`, rune(c))
	}
	return set
}()

// blockEnd returns the offset past the brace that closes the one at start.
// Nearly all of a module passes through here and nowhere else, so it makes no tokens.
func (s *scanner) blockEnd(start int) int {
	depth := 0
	for i, plain := start, start; i < len(s.text); i = s.span(i, &isInert) {
		passed := s.text[plain:i]
		switch s.text[i] {
		case '{':
			depth++
			i++
		case '}':
			i++
			if depth--; depth == 0 {
				return i
			}
		case ';':
			s.index.noteLastOperand(passed)
			i++
		case '/':
			s.index.noteLastOperand(passed)
			i = max(i+1, s.commentEnd(i))
		case '"':
			s.index.noteFile(passed, plain)
			i = s.stringEnd(i)
		}
		plain = i
	}
	s.failAt(start, `this "{" is never closed: is the file cut short?`)
	return 0
}

// trailingName splits text, less the space at its end, before the name that ends it.
func trailingName(text string) (before, name string) {
	end := len(text)
	for end > 0 && isSpace[text[end-1]] {
		end--
	}
	start := end
	for start > 0 && isNameByte[text[start-1]] {
		start--
	}
	if start > 0 && text[start-1] == '%' {
		start--
	}
	return text[:start], text[start:end]
}

func (x *blockIndex) noteLastOperand(statement string) {
	before, name := trailingName(statement)
	// Compilers write millions of registers and numbers here, and name no function as they do those.
	if x == nil || name == "" || isDigit[name[0]] || name[0] == '%' && isDigit[name[len(name)-1]] {
		return
	}
	if before = strings.TrimSpace(before); before == "" || strings.HasSuffix(before, ",") {
		x.lastOperands[name] = true
	}
}

// noteFile looks at the text, starting at offset, that comes before a string.
func (x *blockIndex) noteFile(text string, offset int) {
	if at := strings.LastIndex(text, ".file"); x != nil && at >= 0 {
		x.files = append(x.files, offset+at)
	}
}
