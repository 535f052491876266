package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// target is what a path is to reach. It never changes.
type target struct {
	// seq is the engine's count of commits at this one.
	seq int
	// snapshot is nil where Git could not be used since the start. The path then
	// handles drift from its stored state, and neither applies nor prunes.
	snapshot *source.Snapshot
	// configuration is the snapshot's, or nil.
	configuration *config.Config
	settings      config.Path
	request       render.Request
	// unlisted says that the configuration no longer has the path, and dropped that no pin keeps it either.
	unlisted, dropped bool
	// unselected says that the configuration still has the path, for other clusters.
	unselected bool
	// pin is the earlier commit that the path is rendered from, or "".
	pin string
	// fetched is when the commit was first seen.
	fetched time.Time
}

// pinnedAt returns the target with another pin, or with none for "".
func (t target) pinnedAt(revision string) *target {
	if t.pin, t.dropped = revision, t.unlisted && revision == ""; t.unlisted {
		t.settings.DependsOn = nil // They may be gone too.
	}
	return &t
}

// applied is the commit that the path's objects come from.
func (t *target) applied() string { return cmp.Or(t.pin, t.revision()) }

func (t *target) revision() string { return t.snapshot.Revision() }

// sync hands a commit to every path and returns at once. The same snapshot again costs nothing.
func (e *Engine) sync(ctx context.Context, snapshot *source.Snapshot) {
	e.mu.Lock()
	known := e.head == snapshot && e.cluster.ConfigError == ""
	if e.cluster.FetchError != "" {
		e.cluster.FetchError = ""
		e.Logger.Info("the repository can be read again")
		e.notify()
	}
	e.mu.Unlock()
	if known {
		return
	}
	configuration, err := e.configurationOf(ctx, snapshot)
	if err != nil {
		e.reject(snapshot.Revision(), err)
		return
	}
	e.Logger.Info("syncing", zap.String("revision", snapshot.Revision()), zap.Int("paths", len(configuration.Paths)))
	e.update(func() {
		for p, t := range e.targets(snapshot, configuration) {
			p.retarget(t.pinnedAt(p.pin()))
		}
	})
}

// targets makes the snapshot the head, and says what that means for each path. It needs mu.
func (e *Engine) targets(snapshot *source.Snapshot, configuration *config.Config) map[*path]*target {
	e.head = snapshot
	e.seq++
	e.cluster.Revision, e.cluster.ConfigError, e.cluster.Notes = snapshot.Revision(), "", slices.Concat(configuration.Notes, e.cluster.BranchNotes())
	notPlain := e.advanceLayout(snapshot, configuration)
	targets := map[*path]*target{}
	for _, settings := range configuration.Paths {
		p := e.paths[settings.Path]
		if p == nil {
			p = e.addPath(settings.Path)
		}
		request := RequestFor(configuration, e.ConfigFile, settings)
		request.NotPlain = notPlain[settings.Path]
		targets[p] = &target{seq: e.seq, snapshot: snapshot, configuration: configuration, settings: settings, request: request, fetched: time.Now()}
	}
	for _, p := range e.paths {
		if settings := p.settings; targets[p] == nil {
			if p.target != nil && p.target.settings.Observes() {
				settings = p.target.settings // The path may not have got to them yet.
			}
			elsewhere, isElsewhere := configuration.Elsewhere[p.name]
			if settings.Observes() || elsewhere.Prune == config.PruneNever {
				settings.Prune = config.PruneNever // For what it applied before it stopped doing so.
			}
			targets[p] = &target{
				seq: e.seq, snapshot: snapshot, configuration: configuration, settings: settings, request: RequestFor(configuration, e.ConfigFile, p.settings),
				unlisted: true, dropped: true, unselected: isElsewhere,
			}
		}
	}
	return targets
}

// RequestFor says how to render a path. A plain folder leaves out what it holds
// and does not own: the configuration file, and other paths.
func RequestFor(configuration *config.Config, file string, settings config.Path) render.Request {
	request := render.Request{Path: settings.Path, Type: string(settings.Type), Skip: []string{config.DefaultFile}, Namespace: settings.Namespace}
	chart := settings.Helm
	request.Helm = render.Helm{
		ReleaseName: chart.ReleaseName, Chart: chart.Chart, Repo: chart.Repo, Version: chart.Version, ValuesFiles: chart.ValuesFiles, Values: chart.Values,
		Generation: chart.Generation, CertificateGeneration: chart.CertificateGeneration,
	}
	if account := settings.ServiceAccount; account.Name != "" {
		request.Confinement = sops.Confinement{Account: userOf(settings), Namespaces: []string{account.Namespace}}
		// Every path has the default one, so that says nothing of a team.
		if settings.Namespace != metav1.NamespaceDefault {
			request.Confinement.Namespaces = append(request.Confinement.Namespaces, settings.Namespace)
		}
	}
	if file != "" {
		request.Skip = append(request.Skip, CleanPath(file))
	}
	for _, other := range configuration.Folders {
		if other != settings.Path && Contains(settings.Path, other) {
			request.Skip = append(request.Skip, other)
		}
	}
	return request
}

// AmongOthers tells the request of a confined path whose the other folders are. That is no
// part of a target's request, or each new path would have all confined ones rendered again.
func AmongOthers(request render.Request, configuration *config.Config) render.Request {
	if request.Confinement.Account == "" || configuration == nil {
		return request
	}
	accounts := make(map[string]string, len(configuration.Folders))
	for _, folder := range configuration.Folders {
		accounts[folder] = userOf(configuration.Elsewhere[folder])
	}
	for _, settings := range configuration.Paths {
		accounts[settings.Path] = userOf(settings)
	}
	request.Confinement.Accounts = accounts
	return request
}

// Contains reports whether name is the folder or lies in it.
func Contains(folder, name string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// reject fails a commit as a whole. The last good one stays in force.
func (e *Engine) reject(revision string, cause error) {
	e.update(func() {
		if e.cluster.Revision != revision || e.cluster.ConfigError != cause.Error() {
			e.Record(audit.Entry{Type: audit.Sync, Revision: revision, Reason: status.ConfigInvalid, Message: "the commit deploys nothing: " + cause.Error(), Failed: true})
			e.events.Record(e.configMapReference(e.instance.Name("status")), corev1.EventTypeWarning, "ConfigInvalid", cause.Error())
		}
		e.cluster.Revision, e.cluster.ConfigError, e.cluster.FetchError = revision, cause.Error(), ""
		e.fallBack()
	})
}

// unreachable notes that Git cannot be read. Drift is still handled.
func (e *Engine) unreachable(cause error) {
	e.update(func() {
		if e.cluster.FetchError == "" {
			e.events.Record(e.configMapReference(e.instance.Name("status")), corev1.EventTypeWarning, "FetchFailed", cause.Error())
		}
		e.cluster.FetchError = cause.Error()
		e.fallBack()
	})
}

// fallBack starts the paths that have no commit from their stored settings. It needs mu.
func (e *Engine) fallBack() {
	for _, p := range e.paths {
		if p.target == nil {
			p.retarget(&target{settings: p.settings})
		}
	}
}

// Polled ends the grace period of `revertAfter: poll`.
func (e *Engine) Polled() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.polls++
	for _, p := range e.paths {
		if p.settings.RevertAfter.Poll {
			p.recheck(func(obj *object) bool { return obj.drift != nil })
		}
	}
}

// Settle waits until nothing more will happen without a new commit or someone's help.
func (e *Engine) Settle(ctx context.Context) error {
	if err := e.stateWatch.Wait(ctx); ctx.Err() != nil {
		return err
	}
	return e.await(ctx, func() bool {
		if e.cluster.ConfigError != "" {
			return true
		}
		for _, p := range e.paths {
			if !p.isSettled() {
				return false
			}
		}
		return !slices.ContainsFunc(e.stateWatch.Items(), isPendingRequest)
	})
}

// isSettled needs mu.
func (p *path) isSettled() bool {
	if p.concluded != p.target || p.busy || len(p.wake) > 0 || p.outcome.ready.Status == metav1.ConditionUnknown || p.outcome.hopeful {
		return false
	}
	for _, obj := range p.objects {
		if obj.isWatched() && !obj.checked {
			return false
		}
	}
	return true
}
