package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// need is a kind in a namespace that an account must read, and perhaps write. An empty user is the daemon itself.
type need struct {
	user, namespace string
	kind            schema.GroupKind
	writes          bool
}

// home is the client of the cluster that has the state.
func (d Daemon) home() *kube.Client { return cmp.Or(d.Cluster.Home, d.Cluster.Client) }

func (d Daemon) rights(ctx context.Context) status.Check {
	a := rightsAudit{Daemon: d, isAdmin: map[string]bool{}}
	switch err := a.run(ctx); {
	case len(a.lacking) > 0:
		return rightsPart.failed(strings.Join(a.lacking, "; "), "grant that in a Role or ClusterRole that is bound to the account")
	case err != nil:
		return rightsPart.ends(status.Untold, err.Error(), "run this again")
	}
	return rightsPart.ok("the daemon may keep its state, and do what each path needs")
}

// enough is how many missing rights are named.
const enough = 5

type rightsAudit struct {
	Daemon
	isAdmin map[string]bool
	lacking []string
}

func (a *rightsAudit) run(ctx context.Context) error {
	for _, name := range []string{"configmaps", "secrets"} {
		own := need{namespace: a.Cluster.Store.Instance.Namespace}
		if err := a.ask(ctx, a.home(), own, kube.Kind{Resource: name}, "get", "list", "watch", "create", "update", "delete"); err != nil {
			return err
		}
	}
	kinds, _, err := a.Cluster.Client.AllKinds(ctx)
	for _, n := range needsOf(a.Cluster.View()) {
		// The path tells of a kind that the cluster lacks.
		i := slices.IndexFunc(kinds, func(kind kube.Kind) bool { return kind.GroupKind() == n.kind })
		if i >= 0 && err == nil && len(a.lacking) < enough {
			err = a.check(ctx, n, kinds[i])
		}
	}
	return err
}

// needsOf goes by what Git declares and by what is in the inventories, which may have to be deleted.
func needsOf(v *managed.View) []need {
	needs := map[need]bool{}
	for p := range v.Paths() {
		add := func(id resource.ID) {
			needs[need{user: p.Settings.User(), namespace: id.Namespace, kind: id.GroupKind(), writes: !p.Observed}] = true
		}
		for obj := range p.Objects() {
			add(obj.ID)
		}
		if declared := cmp.Or(p.Observation.Compared, p.Declaration); declared != nil {
			for id := range declared.Objects {
				add(id)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(needs), func(a, b need) int {
		return cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.kind.String(), b.kind.String()))
	})
}

// check settles all of an administrator's needs with one question.
func (a *rightsAudit) check(ctx context.Context, n need, kind kube.Kind) error {
	client, err := a.Cluster.Client.As(n.user)
	if _, asked := a.isAdmin[n.user]; err == nil && !asked {
		everything := kube.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "*"}, Resource: "*"}
		if a.isAdmin[n.user], err = client.May(ctx, "*", everything, resource.ID{}); n.user != "" && apierrors.IsForbidden(err) {
			a.lacking = append(a.lacking, "the daemon may not impersonate "+n.user)
			a.isAdmin[n.user] = true // Nothing more can be asked for it.
			return nil
		}
	}
	switch {
	case err != nil || a.isAdmin[n.user]:
		return err
	case n.writes:
		return a.ask(ctx, client, n, kind, "get", "list", "watch", "create", "patch", "delete")
	}
	return a.ask(ctx, client, n, kind, "get", "list", "watch")
}

func (a *rightsAudit) ask(ctx context.Context, client *kube.Client, n need, kind kube.Kind, verbs ...string) error {
	var denied []string
	for _, verb := range verbs {
		if allowed, err := client.May(ctx, verb, kind, resource.ID{Namespace: n.namespace}); err != nil {
			return err
		} else if !allowed {
			denied = append(denied, verb)
		}
	}
	text := fmt.Sprintf("%s may not %s %s", cmp.Or(n.user, "the daemon"), strings.Join(denied, ", "),
		schema.GroupResource{Group: kind.Group, Resource: kind.Resource})
	if n.namespace != "" {
		text += " in namespace " + n.namespace
	}
	if len(denied) > 0 {
		a.lacking = append(a.lacking, text)
	}
	return nil
}
