// Package memstate builds a cluster's state in memory, so that decisions can be tested without an API server.
package memstate

import (
	"context"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// Instance is the installation of every state.
var Instance = resource.Instance{Namespace: "holdfast-system", Cluster: "default"}

// Declarer knows the kinds of all groups without a dot, and of Kubernetes' own.
var Declarer = desired.Declarer{Instance: Instance, Resolve: func(_ context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	if strings.Contains(gvk.Group, ".") && !strings.HasSuffix(gvk.Group, ".k8s.io") {
		return kube.Kind{}, kube.ErrUnknownKind
	}
	return kube.Kind{GroupVersionKind: gvk, Namespaced: !plan.IsContainer(resource.ID{Group: gvk.Group, Kind: gvk.Kind})}, nil
}}

// ConfigMap returns a manifest with one key, "value".
func ConfigMap(name, value string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {value: " + value + "}}"
}

// ID is that of such a ConfigMap in a path with the default settings.
func ID(name string) resource.ID {
	return resource.ID{Kind: resource.ConfigMap.Kind, Namespace: "default", Name: name}
}

// Rendered returns the manifests as a render would, each in a file of its object's name.
func Rendered(t testing.TB, manifests ...string) (result render.Result) {
	for _, manifest := range manifests {
		data, err := yaml.YAMLToJSON([]byte(manifest))
		require.NoError(t, err)
		content, err := resource.Decode(data)
		require.NoError(t, err)
		name := resource.Text(content, "metadata", "name")
		result.Objects = append(result.Objects, render.Object{
			APIVersion: resource.Text(content, "apiVersion"), Kind: resource.Text(content, "kind"),
			Namespace: resource.Text(content, "metadata", "namespace"), Name: name, File: name + ".yaml", JSON: data,
		})
	}
	return result
}

// State is moved on by the test, where a daemon's loops would.
type State struct {
	*managed.State
	t        testing.TB
	snapshot *source.Snapshot
}

// New returns a state without paths.
func New(t testing.TB) *State {
	dir := t.TempDir()
	repo, err := git.PlainInit(dir, false)
	require.NoError(t, err)
	tree, err := repo.Worktree()
	require.NoError(t, err)
	_, err = tree.Commit("Start", &git.CommitOptions{AllowEmptyCommits: true, Author: &object.Signature{Name: "test"}})
	require.NoError(t, err)
	remote, err := source.Open(source.Options{URL: dir})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, remote.Close()) })
	snapshot, err := remote.Fetch(t.Context())
	require.NoError(t, err)
	return &State{State: managed.New(managed.Setup{Instance: Instance, Secrets: &fields.KnownSecrets{}}, nil, nil), t: t,
		snapshot: snapshot}
}

// Path is that of the newest view.
func (s *State) Path(name string) *managed.Path { return s.View().Path(name) }

// Commit gives every path a new target. All commits have one revision.
func (s *State) Commit(paths ...config.Path) {
	s.Update(func(c *managed.Change) {
		for name, target := range c.Advance(s.snapshot, &config.Config{Paths: paths}, nil) {
			c.Retarget(name, target.PinnedAt(c.PinOf(name)))
		}
	})
}

// Render has the path's target declare the manifests.
func (s *State) Render(name string, manifests ...string) {
	s.Declare(name, Rendered(s.t, manifests...))
}

// Declare is Render for a result that the test has added to.
func (s *State) Declare(name string, rendered render.Result) {
	target := s.Path(name).Target
	declared, err := Declarer.Declare(s.t.Context(), target.Settings, rendered)
	require.NoError(s.t, err)
	s.Update(func(c *managed.Change) {
		p := c.Edit(name)
		p.Render, p.Known = managed.Render{Rendered: target, Declaration: declared}, target
		p.Settings, p.Observed = target.Settings, c.Observes(target)
		for obj := range p.Objects() {
			obj.Leaving = declared.Find(obj.ID) == nil
			c.Put(obj)
		}
	})
}

// Apply records what the path declares as applied, by a server that adds nothing, and makes the path ready.
func (s *State) Apply(name string) {
	s.Update(func(c *managed.Change) {
		p := c.Edit(name)
		revision := p.Target.Revision()
		for id, m := range p.Declaration.Objects {
			obj := c.Own(name, id)
			obj.Source, obj.Checked = m.Declared, true
			obj.Record = &plan.Record{
				ID: id, APIVersion: m.APIVersion, Path: name, File: m.File, Revision: revision,
				Digest: m.Digest, Declared: m.JSON, Baseline: m.JSON, Blocked: m.Blocked,
			}
			c.Put(obj)
		}
		p.Concluded, p.Due = p.Target, false
		p.Outcome = managed.Outcome{Ready: status.Succeeding(status.Applied, ""), Revision: revision, Attempted: revision, Available: true}
	})
}

// Deploy commits one path, renders it and applies it.
func (s *State) Deploy(settings config.Path, manifests ...string) {
	s.Commit(settings)
	s.Render(settings.Path, manifests...)
	s.Apply(settings.Path)
}

// Override makes these the only overrides of any path.
func (s *State) Override(name string, overrides ...status.Override) {
	s.Update(func(c *managed.Change) { c.SetOverrides(state.Overrides{name: overrides}) })
}
