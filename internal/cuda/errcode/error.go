package errcode

import "fmt"

// The codes that the emulator returns, besides those of engine.Fault.
const (
	Success                  Code = 0
	InvalidValue             Code = 1
	OutOfMemory              Code = 2
	NotInitialized           Code = 3
	Unloading                Code = 4
	InvalidConfiguration     Code = 9
	InvalidPitch             Code = 12
	InvalidSymbol            Code = 13
	InvalidChannels          Code = 20
	InvalidDirection         Code = 21
	InvalidFilter            Code = 26
	InvalidNorm              Code = 27
	PendingCountExceeded     Code = 69
	InvalidDeviceFunction    Code = 98
	NoDevice                 Code = 100
	InvalidDevice            Code = 101
	InvalidImage             Code = 200
	InvalidContext           Code = 201
	MapFailed                Code = 205
	NoBinaryForGPU           Code = 209
	UnsupportedLimit         Code = 215
	PeerAccessUnsupported    Code = 217
	InvalidPTX               Code = 218
	UnsupportedPTXVersion    Code = 222
	FileNotFound             Code = 301
	OperatingSystem          Code = 304
	InvalidHandle            Code = 400
	IllegalState             Code = 401
	LossyQuery               Code = 402
	NotFound                 Code = 500
	NotReady                 Code = 600
	LaunchOutOfResources     Code = 701
	LaunchTimeout            Code = 702
	PeerAccessAlreadyEnabled Code = 704
	PeerAccessNotEnabled     Code = 705
	ContextDestroyed         Code = 709
	AlreadyRegistered        Code = 712
	NotRegistered            Code = 713
	LaunchFailure            Code = 719
	CooperativeTooLarge      Code = 720
	NotPermitted             Code = 800
	NotSupported             Code = 801
	CaptureUnsupported       Code = 900
	CaptureInvalidated       Code = 901
	CaptureMerge             Code = 902
	CaptureUnmatched         Code = 903
	CaptureUnjoined          Code = 904
	CaptureIsolation         Code = 905
	CaptureImplicit          Code = 906
	CapturedEvent            Code = 907
	CaptureWrongThread       Code = 908
	GraphUpdateFailure       Code = 910
	InvalidClusterSize       Code = 912
	Unknown                  Code = 999
)

// An Error is a failed call: the code that CUDA returns for it, and why. When the failure is a bug
// in the program, the cause is a *finding.Finding.
type Error struct {
	Code  Code
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }

// Unwrap returns the code and the cause.
func (e *Error) Unwrap() []error { return []error{e.Code, e.Cause} }

// Errorf returns the error of a failed call that is no finding.
func Errorf(code Code, format string, args ...any) error {
	return code.Because(fmt.Errorf(format, args...))
}

// Because returns the error of a call that fails with the code, or nil if cause is.
func (c Code) Because(cause error) error {
	if cause == nil {
		return nil
	}
	return &Error{c, cause}
}
