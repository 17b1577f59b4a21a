// Package progress draws a bar on a terminal while a long launch runs.
package progress

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	patience = time.Second // a launch that ends sooner draws nothing
	interval = 100 * time.Millisecond
)

// Watch shows on w how many of a kernel's blocks are done, until stop is called, which clears the bar.
func Watch(w io.Writer, kernel string, blocks int, done *atomic.Int64) (stop func()) {
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		select {
		case <-stopped:
			return
		case <-time.After(patience):
		}
		bar := progressbar.NewOptions(blocks, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(kernel),
			progressbar.OptionShowCount(), progressbar.OptionSetWidth(25), progressbar.OptionSetRenderBlankState(true))
		// A bar that cannot be drawn is no reason to stop a launch.
		for {
			_ = bar.Set64(done.Load())
			select {
			case <-stopped:
				_ = bar.Clear()
				return
			case <-time.After(interval):
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}
