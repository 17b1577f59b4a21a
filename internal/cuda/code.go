package cuda

import (
	"errors"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// CodeOf returns the code that CUDA would return for any error of this package or of those below it.
func CodeOf(err error) errcode.Code {
	if err == nil {
		return errcode.Success
	}
	if code, ok := errors.AsType[errcode.Code](err); ok {
		return code
	}
	if _, ok := errors.AsType[*ir.Unsupported](err); ok {
		return errcode.NotSupported
	}
	if _, ok := errors.AsType[lower.VersionError](err); ok {
		return errcode.UnsupportedPTXVersion
	}
	if _, ok := errors.AsType[*ir.Error](err); ok {
		return errcode.InvalidPTX
	}
	if errors.Is(err, memory.ErrExhausted) {
		return errcode.OutOfMemory
	}
	return errcode.Unknown
}
