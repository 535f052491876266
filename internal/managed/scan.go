package managed

import (
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// FailedScan is what a scheduled scan could not read. It stands while the path's next scan is the one that repeats it.
type FailedScan struct {
	Unknown []status.Unknown
	RetryAt time.Time
}

// withFailedScan returns what the watches cannot see or, where they see all, what the scan could not.
func (p *Path) withFailedScan(unknown []status.Unknown) []status.Unknown {
	if len(unknown) > 0 || p.Settings.Drift == config.DriftOff || !p.FailedScan.RetryAt.Equal(p.NextScan) {
		return unknown
	}
	return slices.Clone(p.FailedScan.Unknown)
}
