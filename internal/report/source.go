package report

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Sources holds lines of source text, by file as a location names it and then by line number.
type Sources map[string]map[int]string

const (
	contextLines  = 3 // quoted on each side of a location
	maxSourceSize = 64 << 20
	maxLineLength = 400
)

// Quote fills Sources from the files that can be found: where a location says, or else in one of dirs.
func (r *Report) Quote(dirs ...string) {
	files := map[string][]string{}
	for _, f := range slices.Concat(r.Findings, r.Warnings) {
		for _, at := range f.Locations {
			if at.File == at.PTXFile {
				continue // the instruction is quoted already
			}
			lines, read := files[at.File]
			if !read {
				lines = readSource(at.File, dirs)
				files[at.File] = lines
			}
			if at.Line < 1 || at.Line > len(lines) {
				continue
			}
			for n := max(at.Line-contextLines, 1); n <= min(at.Line+contextLines, len(lines)); n++ {
				r.quote(at.File, n, lines[n-1])
			}
		}
	}
}

func (r *Report) quote(file string, line int, text string) {
	if r.Sources == nil {
		r.Sources = Sources{}
	}
	if r.Sources[file] == nil {
		r.Sources[file] = map[int]string{}
	}
	if len(text) > maxLineLength {
		text = strings.ToValidUTF8(text[:maxLineLength], "") + "..."
	}
	r.Sources[file][line] = strings.TrimRight(text, " \t\r\n")
}

// readSource returns the lines of the named file, whose path may be that of another machine or system.
func readSource(name string, dirs []string) []string {
	name = slashed(name)
	var candidates []string
	if path.IsAbs(name) {
		candidates = append(candidates, name)
	}
	for _, dir := range dirs {
		candidates = append(candidates, filepath.Join(dir, name), filepath.Join(dir, path.Base(name)))
	}
	for _, file := range append(candidates, name) {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxSourceSize {
			continue
		}
		data, err := os.ReadFile(file)
		if err == nil {
			data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		}
		if err == nil {
			return slices.Collect(strings.Lines(string(data)))
		}
	}
	return nil
}

func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }
