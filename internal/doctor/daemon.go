package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// checkTime bounds each of the daemon's checks.
const checkTime = 20 * time.Second

const gitStep = "check --repo and its ref, the daemon's token or SSH key, and the network from its pod"

// Daemon is what the daemon checks of one cluster. Its checks change nothing.
type Daemon struct {
	Cluster *installation.Cluster
	// Forge is nil where nothing is reported.
	Forge *forge.Target
	Poll  time.Duration
	// Pulse is that of the daemon's own cluster, and Webhook says that it has a secret for deliveries.
	Pulse   status.Pulse
	Webhook bool
	// ProbeAdmission has the API server call the admission webhook. It is nil where there is none.
	ProbeAdmission func(context.Context) error
}

// Examine runs the checks side by side. With local, it leaves out what a hub's clusters share.
func (d Daemon) Examine(ctx context.Context, local bool) []status.Check {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	steps := []func(context.Context) status.Check{d.rights, d.git, d.webhook, d.forge, d.admission, d.keys}
	if local {
		steps = []func(context.Context) status.Check{d.rights, d.admission, d.keys}
	}
	checks := make([]status.Check, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { checks[i] = step(ctx) })
	}
	running.Wait()
	return checks
}

func (d Daemon) git(ctx context.Context) status.Check {
	tip, err := d.Cluster.Remote.Fetch(ctx)
	if revision, unsigned := unsignedIn(err); unsigned {
		return gitPart.ok("%s can be read, and is at %s", d.Cluster.Remote.URL(), status.Abbreviate(revision))
	} else if err != nil {
		return gitPart.failed(err.Error(), gitStep)
	}
	return gitPart.ok("%s can be read, and is at %s; it is polled every %s",
		d.Cluster.Remote.URL(), status.Abbreviate(tip.Revision()), d.Poll)
}

func (d Daemon) webhook(context.Context) status.Check {
	switch {
	case !d.Webhook && d.Pulse.Refused == nil:
		return webhookPart.ends(status.Unused, "HOLDFAST_WEBHOOK_SECRET is not set, so a commit waits up to "+d.Poll.String(), "")
	case d.Pulse.Delivery == nil && d.Pulse.Refused == nil:
		return webhookPart.ends(status.Warning, "no delivery has arrived yet, so a commit may wait up to "+d.Poll.String(),
			"point the repository's webhook at the daemon's /webhook, and send a test delivery")
	}
	return deliveries(d.Pulse, time.Now())
}

// deliveries judges a pulse that has one at least.
func deliveries(pulse status.Pulse, now time.Time) status.Check {
	taken, refused := pulse.Delivery, pulse.Refused
	if refused == nil || taken != nil && taken.Time.After(refused.Time) {
		return webhookPart.ok("the last delivery was %s, and got %d (%s)", status.Ago(taken.Time, now), taken.Code, taken.Message)
	}
	message := fmt.Sprintf("the last delivery, %s, was refused with %d (%s)", status.Ago(refused.Time, now), refused.Code, refused.Message)
	if taken != nil {
		message += "; the last good one was " + status.Ago(taken.Time, now)
	}
	switch refused.Code {
	case http.StatusNotFound:
		return webhookPart.failed(message, "give the daemon the webhook's secret as HOLDFAST_WEBHOOK_SECRET, and send a test delivery")
	case http.StatusUnauthorized:
		return webhookPart.failed(message, "give the repository's webhook the secret in HOLDFAST_WEBHOOK_SECRET, and send a test delivery")
	}
	return webhookPart.failed(message, "correct the repository's webhook as the answer says, and send a test delivery")
}

func (d Daemon) forge(ctx context.Context) status.Check {
	if d.Forge == nil {
		return forgePart.ends(status.Unused, "the daemon has no access to GitHub, GitLab or Gitea, so it reports nothing there", "")
	}
	client, err := d.Forge.Open(nil)
	if err != nil {
		return forgePart.failed(err.Error(), "correct the daemon's flags for the forge")
	}
	host := client.Host()
	lacking, err := client.Lacks(ctx)
	if err != nil {
		return forgePart.failed(err.Error(),
			fmt.Sprintf("check that the daemon reaches %s, and that its credentials, such as %s, are valid", host.Name, host.TokenVariable))
	} else if len(lacking) == 0 {
		return forgePart.ok("%s allows all that Holdfast does in %s", host.Name, d.Forge.Repo)
	}
	var names, steps []string
	for _, permission := range lacking {
		if names = append(names, string(permission)); !slices.Contains(steps, host.Grant(permission)) {
			steps = append(steps, host.Grant(permission))
		}
	}
	check := forgePart.failed(fmt.Sprintf("in %s, %s does not allow: %s", d.Forge.Repo, host.Name, strings.Join(names, ", ")),
		"change the daemon's token or App: "+strings.Join(steps, "; "))
	if slices.Equal(lacking, []forge.Permission{forge.Contents}) {
		check.Result, check.Message = status.Warning, check.Message+", which only `accept` and `rollback --pr` need"
	}
	return check
}

func (d Daemon) admission(ctx context.Context) status.Check {
	v := d.Cluster.View()
	var blocking []string
	for p := range v.Paths() {
		if p.Settings.Drift == config.DriftBlock && !p.Observed {
			blocking = append(blocking, p.Name)
		}
	}
	problem := v.Admission.Problem
	switch {
	case v.Cluster.Member && problem != "":
		return admissionPart.failed(problem, "let the hub's account in the member write ValidatingAdmissionPolicies and their bindings")
	case v.Cluster.Member && len(blocking) > 0:
		return admissionPart.ok("the member's admission policy is in force")
	case (v.Cluster.Member || d.ProbeAdmission == nil) && len(blocking) == 0:
		return admissionPart.ends(status.Unused, "no path has `drift: block`", "")
	case d.ProbeAdmission == nil:
		return admissionPart.failed("admission is not set up, so block acts as revert in "+some(blocking),
			"run the daemon with --admission-listen, or give those paths `drift: revert`")
	case problem == "" && len(v.Guarded().Kinds) == 0:
		return admissionPart.ends(status.Unused, "the daemon listens, and no path needs the webhook", "")
	case problem == "":
		if err := d.ProbeAdmission(ctx); err != nil {
			problem = err.Error()
		}
	}
	if problem != "" {
		return admissionPart.failed(problem,
			"let the daemon write ValidatingWebhookConfigurations, and the API server reach --admission-listen")
	}
	return admissionPart.ok("the API server reaches the webhook")
}

func (d Daemon) keys(ctx context.Context) status.Check {
	if fault, found := keyFault(d.Cluster.View().Status()); found {
		return fault
	}
	id := resource.ID{Kind: resource.Secret.Kind, Namespace: d.Cluster.Store.Instance.Namespace, Name: d.Cluster.Store.KeyName()}
	if _, key, err := d.home().Find(ctx, "v1", id); err != nil {
		return keysPart.failed(err.Error(), "let the daemon read and write Secrets in its own namespace")
	} else if key == nil {
		return keysPart.failed(id.String()+", which seals sensitive values in the state, is missing",
			"let the daemon create Secrets in its own namespace, and it restores this one")
	}
	return keysPart.ok("the state's key is in place, and no path fails for want of a key")
}
