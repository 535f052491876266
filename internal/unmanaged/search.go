package unmanaged

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lanes"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// manyNamespaces is the count above which one request for all namespaces is cheaper than one for each.
const manyNamespaces = 4

// search is what to read for one path.
type search struct {
	path       string
	settings   config.Path
	account    *kube.Client
	namespaces []string
}

func newSearch(v *managed.View, path string, settings config.Path, account *kube.Client) search {
	return search{path, settings, account, slices.DeleteFunc(v.Path(path).Namespaces(), v.IsHome)}
}

// catalogue holds the kinds to look through. It has some of them even with an error.
type catalogue struct {
	kinds []kube.Kind
	err   error
}

func discover(ctx context.Context, client *kube.Client) catalogue {
	kinds, failed, err := client.AllKinds(ctx)
	if len(failed) > 0 {
		err = fmt.Errorf("the API group %s does not answer", strings.Join(failed, ", "))
	}
	return catalogue{slices.DeleteFunc(kinds, func(kind kube.Kind) bool { return !kind.Namespaced || !IsCovered(kind.GroupKind()) }), err}
}

// scopes covers each kind in each namespace, or with wide in all at once.
func (s search) scopes(kinds []kube.Kind, wide bool) (scopes []kube.Scope) {
	namespaces := s.namespaces
	if wide && len(namespaces) > 0 {
		namespaces = []string{""}
	}
	for _, kind := range kinds {
		for _, namespace := range namespaces {
			scopes = append(scopes, kube.Scope{Kind: kind, Namespace: namespace, MetadataOnly: true})
		}
	}
	return scopes
}

// excuses is true for a kind that cannot be watched at all, or that lies beyond a confined path's rights.
func (s search) excuses(err error) bool {
	return apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && s.account.Impersonates()
}

func (s search) rules() drift.Rules { return drift.Rules{IgnoreManagers: s.settings.IgnoreManagers} }

// blindSpot gives nothing for nil.
func blindSpot(cause error) []status.Unknown {
	if cause == nil {
		return nil
	}
	return []status.Unknown{{Message: "cannot look for unmanaged objects: " + fields.MaskText(cause.Error())}}
}

// List looks once, whatever the path's setting.
func List(ctx context.Context, ps *installation.Pass) (found managed.Findings) {
	v := ps.View()
	s := newSearch(v, ps.Name, ps.Target.Settings, ps.Account)
	if len(s.namespaces) == 0 {
		return found
	}
	// The daemon may have heard that a person was behind an unknown writer.
	users := usersOf(v.Unmanaged[ps.Name])
	all := discover(ctx, ps.Account)
	scopes := s.scopes(all.kinds, false)
	lists, errs := make([][]*kube.Item, len(scopes)), make([]error, len(scopes))
	lanes.Each(ctx, ps.Lanes, scopes, func(i int, scope kube.Scope) { lists[i], errs[i] = ps.Account.ListMetadata(ctx, scope) })
	for i, scope := range scopes {
		if !s.excuses(errs[i]) {
			all.err = cmp.Or(all.err, errs[i])
		}
		for _, item := range lists[i] {
			id := item.ID(scope.Kind)
			origin := OriginOf(id, item.Object())
			if user := users[sighting{id, origin.Created.Unix()}]; origin.Counts(id, user, s.rules()) && !v.Knows(s.path, id) {
				found.Drifted = append(found.Drifted, origin.Drift(v, ps.Name, id, user))
			}
		}
	}
	found.Unknown = blindSpot(all.err)
	return found
}

// sighting tells an object from a later one of the same name, with what a stored status has.
type sighting struct {
	id      resource.ID
	created int64
}

func usersOf(found managed.Findings) map[sighting]string {
	users := map[sighting]string{}
	for _, drifted := range found.Drifted {
		users[sighting{drifted.ID, drifted.Time.Unix()}] = drifted.User
	}
	return users
}
