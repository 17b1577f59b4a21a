package finding

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// unwritten matches what compilers add to a name: ABI tags, and nvcc's namespace for what is static in a file.
var unwritten = regexp.MustCompile(`\[abi:[^\]]*\]|\b_INTERNAL_\w+::`)

// Demangle returns a C++ symbol as its source spells it, less what the options leave out, and any other name unchanged.
func Demangle(name string, options ...demangle.Option) string {
	// The length limit is a power of two: 1024 characters.
	return unwritten.ReplaceAllString(demangle.Filter(name, append(options, demangle.NoRust, demangle.MaxLength(10))...), "")
}

// VariableName is Demangle for a variable. It leaves out the function that a static one is mangled with, which may be longer
// than Demangle's limit.
func VariableName(symbol string) string {
	tree, _ := demangle.ToAST(symbol) // nil for a name that is not mangled
	local, ok := tree.(*demangle.Qualified)
	if !ok || !local.LocalName {
		return Demangle(symbol)
	}
	name := Demangle(demangle.ASTToString(local.Name, demangle.MaxLength(10)))
	return name[strings.LastIndex(name, ":")+1:]
}

// maxName is the longest function name that is printed whole. Those in CUB and libcu++ run to many hundreds.
const maxName = 160

// Brief leaves the template arguments and the parameters out of a long name.
func Brief(name string) string {
	if len(name) <= maxName {
		return name
	}
	var short strings.Builder
	depth := 0
	for _, token := range nameToken.FindAllString(name, -1) {
		switch {
		case token == "<" || token == "(":
			if depth++; depth == 1 {
				short.WriteString(map[string]string{"<": "<...>", "(": "(...)"}[token])
			}
		case (token == ">" || token == ")") && depth > 0:
			depth--
		case depth == 0:
			short.WriteString(token)
		}
	}
	return short.String()
}

// nameToken takes a name apart, so that a bracket stands alone only if it opens or closes a list.
var nameToken = regexp.MustCompile(`\(anonymous namespace\)|operator(\(\)|[-<>=]+)|\w+|.`)
