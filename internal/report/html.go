package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/explain"
	"github.com/ptxemu/ptxemu/internal/finding"
)

//go:embed page.html
var page string

// WriteHTML writes the report as one page that needs no script and no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"all": r.all, "frames": r.frames, "level": level, "repeats": repeats, "spans": spans, "warps": warps,
		"demangle": func(symbol string) string { return finding.Demangle(symbol) },
		"place": func(f *finding.Finding) string {
			if at, ok := f.Place(); ok {
				return at.Short()
			}
			return ""
		},
		"topic": func(kind finding.Kind) explain.Topic {
			topic, _ := explain.Lookup(string(kind)) // a kind from a later ptxemu goes unexplained
			return topic
		},
	}).Parse(page)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

// A frame is a location with the source around it.
type frame struct {
	Lead, Position, Function, File, Machine string
	Open                                    bool
	Lines                                   []sourceLine
}

type sourceLine struct {
	Number int
	Text   string
	Hit    bool
}

func (r *Report) frames(f *finding.Finding) []frame {
	var frames []frame
	primary, _ := f.Place()
	for _, stack := range stacks(f.Locations) {
		for i, at := range stack {
			fr := frame{File: at.File, Machine: machineView(at), Open: i == 0 || at == primary}
			fr.Lead, fr.Position, fr.Function = place(stack, i)
			for offset := -contextLines; offset <= contextLines; offset++ {
				if text, ok := r.Sources[at.File].Lines[at.Line+offset]; ok {
					fr.Lines = append(fr.Lines, sourceLine{at.Line + offset, text, offset == 0})
				}
			}
			frames = append(frames, fr)
		}
	}
	return frames
}

// A span is a run of bytes in the picture of an object, all inside it or all outside, and all hit or all not.
type span struct {
	Bytes, Range string
	Inside, Hit  bool
	Width        int // grows as the logarithm of the length, so that one byte shows beside a gigabyte
}

func spans(m *finding.Memory) []span {
	edges := []int64{0, int64(m.Size), m.First, m.Last + 1}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	var all []span
	for i, start := range edges[:len(edges)-1] {
		length := uint64(edges[i+1] - start)
		s := span{
			Bytes: Count(length, "byte", "bytes"), Range: fmt.Sprintf("%d..%d", start, edges[i+1]-1),
			Inside: start >= 0 && start < int64(m.Size), Hit: m.First <= start && start <= m.Last,
			Width: 2 + int(math.Log2(float64(length))),
		}
		if length == 1 {
			s.Range = fmt.Sprint(start)
		}
		all = append(all, s)
	}
	return all
}

const warpSize = 32

// A warp is 32 neighbours along x in one block, and which of them hit a finding.
type warp struct {
	First finding.Thread
	Hit   [warpSize]bool
}

// LastX is the x index of the row's last thread.
func (w warp) LastX() int { return w.First.Thread[0] + warpSize - 1 }

func warps(threads []finding.Thread) []warp {
	var rows []warp
	for _, t := range threads {
		lane := t.Thread[0] & (warpSize - 1)
		t.Thread[0] -= lane
		i := slices.IndexFunc(rows, func(w warp) bool { return w.First == t })
		if i < 0 {
			i, rows = len(rows), append(rows, warp{First: t})
		}
		rows[i].Hit[lane] = true
	}
	return rows
}
