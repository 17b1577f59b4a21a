package api

import (
	"errors"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// unreportedCodes are answers rather than failures. compute-sanitizer's manual leaves out the first three too.
var unreportedCodes = []errcode.Code{errcode.NotReady, errcode.PeerAccessAlreadyEnabled, errcode.PeerAccessNotEnabled, errcode.Success, errcode.Unloading}

// reportAPIError makes a failed call a finding if the user asked for every one. A call that has a finding already
// gets no second one, and nor does one that only repeats its context's sticky error.
func (c *Call) reportAPIError(err error) {
	code := cuda.CodeOf(err)
	if c.System.APIErrors() != cuda.ReportAllAPIErrors || slices.Contains(unreportedCodes, code) {
		return
	}
	if _, isCUDA := errors.AsType[errcode.Code](err); !isCUDA && code == errcode.Unknown { // another library's own status
		return
	}
	if _, reported := errors.AsType[*finding.Finding](err); reported {
		return
	}
	if current := c.Current(); current != nil && cuda.CodeOf(current.Err()) == code {
		return
	}
	_, name := c.Entry.Library.family.Status(c.Entry, err)
	c.Host.BlameFailedCall(c.Site, &finding.Finding{Kind: finding.APIMisuse, Message: "the call fails with " + name + ": " + err.Error()})
}
