package compare

import (
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/retry"
)

// recheck spaces out the plans and scans that fail. The first pause is short, since a runner or a server may only be starting.
var recheck = retry.Backoff{First: 10 * time.Second, Last: 5 * time.Minute}

// Reschedule notes a scheduled scan. One that could not read everything leaves the path unknown, and is repeated ahead of the schedule.
func (c *Comparer) Reschedule(ps *installation.Pass, started time.Time, found managed.Findings) {
	settings, now := ps.Target.Settings, time.Now()
	next, failed := settings.NextScan(now), managed.FailedScan{}
	// A failed plan or render shows, and is repeated, without the schedule.
	if len(found.Unknown) == 0 || settings.Type == config.TypeTerraform || ps.Path().RenderErr != nil {
		c.failedScans = 0
	} else {
		c.failedScans++
		if retryAt := now.Add(recheck.After(c.failedScans)).UTC().Truncate(time.Second); retryAt.Before(next) {
			next = retryAt
		}
		failed = managed.FailedScan{Unknown: found.Unknown, RetryAt: next}
	}
	ps.EditPath(ps.Name, func(p *managed.Path) {
		p.LastScan, p.NextScan, p.FailedScan = started.UTC().Truncate(time.Second), next, failed
	})
}
