package sync

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/installation"
)

var errNoWriter = errors.New("no daemon is running, and no repository is named")

// askWriter has the daemon sync its own source, for as long as there is a daemon.
func askWriter(ctx context.Context, options installation.Options) (Plan, error) {
	asking, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = wait.PollUntilContextCancel(asking, time.Second, true, func(ctx context.Context) (bool, error) {
			if holder, err := options.Store.Holder(ctx); err == nil && holder == "" {
				stop(errNoWriter)
			}
			return false, nil
		})
	}()
	result, err := delegate(asking, options)
	if stop(nil); err != nil && errors.Is(context.Cause(asking), errNoWriter) {
		err = errNoWriter
	}
	<-ended
	return result, err
}
