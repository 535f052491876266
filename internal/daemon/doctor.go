package daemon

import (
	"context"

	"github.com/holdfast-gitops/holdfast/internal/doctor"
	"github.com/holdfast-gitops/holdfast/internal/engine"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// examine makes the checks of `holdfast doctor` that need the daemon's rights and credentials.
func (c *cluster) examine(ctx context.Context, e *engine.Engine, request state.Request) *state.Answer {
	d := doctor.Daemon{Cluster: e.Cluster, Forge: c.Forge, Poll: c.Poll, Pulse: c.Engine.Store.Pulse(), Webhook: len(c.WebhookSecret()) > 0}
	if c.admission != nil {
		d.ProbeAdmission = c.admission.Probe
	}
	return &state.Answer{Checks: d.Examine(ctx, request.Local)}
}
