// Package errcode names and describes the error codes of CUDA's runtime and driver.
package errcode

import (
	_ "embed" // for the table of codes
	"strconv"
	"strings"
	"sync"
)

// A Code is a CUDA error code, which the runtime and the driver number alike. It is an error itself, and errors.Is finds it in an *Error.
type Code int

//go:embed codes.tsv
var codesText string

// codes holds the columns of codes.tsv after the first, by the code in that.
var codes = sync.OnceValue(func() map[Code][]string {
	rows := map[Code][]string{}
	for line := range strings.Lines(codesText) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if code, err := strconv.Atoi(fields[0]); err == nil {
			rows[Code(code)] = fields[1:]
		}
	}
	return rows
})

func (c Code) column(i int) string {
	if row := codes()[c]; row != nil && row[i] != "-" {
		return row[i]
	}
	return ""
}

// RuntimeName returns what the runtime API calls the code, or "" if it has no such code.
func (c Code) RuntimeName() string { return c.column(0) }

// DriverName returns what the driver API calls the code, or "" if it has no such code.
func (c Code) DriverName() string { return c.column(1) }

// Error returns the code's description, as cudaGetErrorString does.
func (c Code) Error() string {
	for _, text := range []string{c.column(2), c.RuntimeName(), c.DriverName()} {
		if text != "" {
			return text
		}
	}
	return Unrecognized
}

// Unrecognized is the name and the description of a code that does not exist.
const Unrecognized = "unrecognized error code"
