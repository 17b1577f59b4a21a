//go:build !linux

package exec

import (
	"context"
	"errors"
)

// Run fails, since programs can be run only on Linux.
func Run(context.Context, Command) (Outcome, error) {
	return Outcome{}, errors.New("exec works only on Linux; `ptxemu run` checks a kernel on any system")
}
