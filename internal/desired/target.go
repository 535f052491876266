// Package desired says what a commit wants of one path in one cluster: its objects, their order and its hooks.
// Nothing in it changes once it is made, and it knows nothing of what was applied.
package desired

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Target is what a path is to reach.
type Target struct {
	// Seq counts the commits that the process has taken on, up to this one. It is zero for a pin that makes do with the cache.
	Seq int
	// Snapshot and Configuration are nil where Git could not be used since the start. The
	// path then handles drift from its stored state, and neither applies nor prunes.
	Snapshot      *source.Snapshot
	Configuration *config.Config
	Settings      config.Path
	Request       render.Request
	// Unlisted says that the configuration no longer has the path, and Dropped that no pin keeps it either.
	Unlisted, Dropped bool
	// Unselected says that the configuration still has the path, for other clusters.
	Unselected bool
	// Pin is the earlier commit that the path is rendered from, or "".
	Pin string
	// Newest is the target before AsOf gave it the pinned commit's settings, or nil if that has not happened.
	Newest *Target
	// Fetched is when the commit was first seen.
	Fetched time.Time
}

// PinnedAt returns the target with another pin, or with none for "".
func (t Target) PinnedAt(revision string) *Target {
	if t.Newest != nil {
		t = *t.Newest
	}
	t.Pin, t.Dropped = revision, t.Unlisted && revision == ""
	return &t
}

// AsOf returns a pinned target with all that shapes the render taken from the pinned commit's configuration.
// Rights and guards stay those of the newest commit, and so does whatever the configuration has no entry for.
func (t *Target) AsOf(pinned *config.Config, file string) *Target {
	as := *t
	as.Newest = t
	if settings, found := pinned.Find(t.Settings.Path); t.Settings.IsChild() && found && isNarrowed(settings, t.Settings) {
		// Its variables and values were read with the account that it had then.
		as.Settings.Expansion = &config.Expansion{Error: t.Settings.Path + ": the pinned commit gives it other rights; choose a later one"}
	} else if found {
		as.Settings = t.Settings.RenderedAs(settings)
	} else if t.Settings.IsChild() {
		as.Settings.Expansion = &config.Expansion{Error: t.Settings.Path + ": the pinned commit does not declare this path; choose another"}
	}
	as.Request = RequestFor(pinned, file, as.Settings)
	as.Request.Confinement = confinementOf(cmp.Or(t.Configuration, pinned), t.Settings)
	// A folder that is a path of its own at either commit is not this one's to apply.
	as.Request.Skip = slices.Compact(slices.Sorted(slices.Values(slices.Concat(as.Request.Skip, t.Request.Skip))))
	return &as
}

// isNarrowed reports whether the path may have had rights before that it lacks now.
func isNarrowed(before, now config.Path) bool { return now.User() != "" && now.User() != before.User() }

// Revision is the newest commit, or "" if there is none.
func (t *Target) Revision() string { return t.Snapshot.Revision() }

// Applied is the commit that the path's objects come from.
func (t *Target) Applied() string { return cmp.Or(t.Pin, t.Revision()) }

// RendersLike reports whether the same files would give the same declaration for both targets.
// A chart also depends on the account that it looks things up with.
func (t *Target) RendersLike(other *Target, charted bool) bool {
	a, b := t.Settings, other.Settings
	return (a.Drift == config.DriftBlock) == (b.Drift == config.DriftBlock) && a.Substitute == b.Substitute &&
		a.Expand == b.Expand && a.Expansion.RendersLike(b.Expansion) && slices.Equal(a.Found().Revisions, b.Found().Revisions) &&
		a.Observes() == b.Observes() && (!charted || a.ServiceAccount == b.ServiceAccount) &&
		reflect.DeepEqual(a.Terraform, b.Terraform) && reflect.DeepEqual(t.Request, other.Request) && t.Pin == other.Pin
}

// RequestFor says how to render a path. A plain folder leaves out what it holds
// and does not own: the configuration file, and other paths.
func RequestFor(configuration *config.Config, file string, settings config.Path) render.Request {
	chart := settings.Helm
	request := render.Request{
		Path: settings.Path, Type: string(settings.Type), Skip: []string{config.DefaultFile}, Namespace: settings.Namespace,
		Helm: render.Helm{
			ReleaseName: chart.ReleaseName, Chart: chart.Chart, Repo: chart.Repo, Version: chart.Version,
			ValuesFiles: chart.ValuesFiles, Values: chart.Values,
			Generation: chart.Generation, CertificateGeneration: chart.CertificateGeneration,
		},
	}
	request.Recipe, request.Confinement = settings.Found().Recipe, confinementOf(configuration, settings)
	if file != "" {
		request.Skip = append(request.Skip, config.CleanPath(file))
	}
	request.Skip = append(request.Skip, configuration.FoldersBelow(settings.Path)...)
	return request
}

func confinementOf(configuration *config.Config, settings config.Path) (confinement sops.Confinement) {
	if settings.IsChild() {
		confinement.Parents = map[string]string{}
		name := settings.Path
		for _, ancestor := range slices.Backward(settings.Ancestors) {
			confinement.Parents[name], name = ancestor, ancestor
		}
	}
	if settings.User() == "" {
		return confinement
	}
	confinement.Account, confinement.Namespaces = settings.User(), []string{settings.ServiceAccount.Namespace}
	// A team writes the namespace of a child itself, so only that of the root says what is the team's.
	if settings.IsChild() {
		settings, _ = configuration.Find(settings.Root())
	}
	// Every path has the default one, so that says nothing of a team.
	if settings.User() == confinement.Account && settings.Namespace != metav1.NamespaceDefault {
		confinement.Namespaces = append(confinement.Namespaces, settings.Namespace)
	}
	return confinement
}

// AmongOthers tells the request of a confined path whose the other folders are. That is no
// part of a target's request, or each new path would have all confined ones rendered again.
func AmongOthers(request render.Request, configuration *config.Config) render.Request {
	if request.Confinement.Account == "" || configuration == nil {
		return request
	}
	accounts := make(map[string]string, len(configuration.Folders))
	for _, folder := range configuration.Folders {
		accounts[folder] = configuration.Elsewhere[folder].User()
	}
	parents := map[string]string{}
	for _, settings := range configuration.Paths {
		if accounts[settings.Path] = settings.User(); settings.IsChild() {
			parents[settings.Path] = settings.Parent
		}
	}
	if maps.Copy(parents, request.Confinement.Parents); len(parents) > 0 {
		request.Confinement.Parents = parents
	}
	request.Confinement.Accounts = accounts
	return request
}
