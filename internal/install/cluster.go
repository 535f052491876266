package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Site is the place of one installation: a namespace of a cluster.
type Site struct {
	Client    *kube.Client
	Namespace string
	// Progress gets a line for each change.
	Progress io.Writer
	// rolesOnly says that nothing cluster-wide is expected, so that rights in the namespace are enough.
	rolesOnly bool
}

// liveObject is an object as it was read.
type liveObject struct {
	*unstructured.Unstructured
	kind kube.Kind
}

func (o liveObject) id() resource.ID { return resource.IDOf(o.Unstructured) }

// isOurs tells an object of the manifests from someone else's of the same name.
func (o liveObject) isOurs() bool { return o.GetLabels()[nameLabel] == name }

func kindOf(group, kind, plural string) kube.Kind {
	k := kube.Kind{Resource: plural}
	k.Group, k.Version, k.Kind = group, "v1", kind
	return k
}

var (
	configMaps      = kindOf("", "ConfigMap", "configmaps")
	secrets         = kindOf("", "Secret", "secrets")
	pods            = kindOf("", "Pod", "pods")
	deployments     = kindOf("apps", "Deployment", "deployments")
	replicaSets     = kindOf("apps", "ReplicaSet", "replicasets")
	leases          = kindOf("coordination.k8s.io", "Lease", "leases")
	roles           = kindOf("rbac.authorization.k8s.io", "Role", "roles")
	clusterBindings = kindOf("rbac.authorization.k8s.io", "ClusterRoleBinding", "clusterrolebindings")
	webhooks        = kindOf("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
)

func (s Site) reportf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Progress, format+"\n", args...) // A closed pipe must not stop the work halfway.
}

// get returns nil for an object that does not exist.
func (s Site) get(ctx context.Context, kind kube.Kind, id resource.ID) (*liveObject, error) {
	data, err := s.Client.Get(ctx, kind, id)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", id, err)
	}
	if data == nil {
		return nil, nil
	}
	object := &liveObject{&unstructured.Unstructured{}, kind}
	return object, object.UnmarshalJSON(data)
}

func (s Site) list(ctx context.Context, kind kube.Kind, namespace, labels string) ([]liveObject, error) {
	items, err := s.Client.List(ctx, kube.Scope{Kind: kind, Namespace: namespace, Selector: labels})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	objects := make([]liveObject, len(items))
	for i, item := range items {
		objects[i] = liveObject{&unstructured.Unstructured{}, kind}
		if err := objects[i].UnmarshalJSON(item.JSON()); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// delete reports how many of the objects were still there.
func (s Site) delete(ctx context.Context, objects []liveObject) (deleted int, _ error) {
	for _, object := range objects {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			live, err := s.get(ctx, object.kind, object.id())
			if err != nil || live == nil || live.GetDeletionTimestamp() != nil {
				return err
			}
			if err = s.Client.Delete(ctx, object.kind, object.id(), live.Object); err == nil {
				deleted++
				s.reportf("deleted %s", object.id())
			}
			return err
		})
		if err != nil {
			return deleted, fmt.Errorf("delete %s: %w", object.id(), err)
		}
	}
	return deleted, nil
}

// installedCluster returns the name that the installed daemon has for its cluster, or "" if none is installed.
func (s Site) installedCluster(ctx context.Context) (string, error) {
	settings, err := s.get(ctx, configMaps, resource.ID{Kind: configMaps.Kind, Namespace: s.Namespace, Name: name})
	if err != nil || settings == nil {
		return "", err
	}
	return cmp.Or(resource.Text(settings.Object, "data", variable("cluster")), resource.DefaultCluster), nil
}

// withScope tells an installation with the component namespaced, or none, by the role that every other has.
func (s Site) withScope(ctx context.Context) (Site, error) {
	operator, err := s.get(ctx, roles, resource.ID{Group: roles.Group, Kind: roles.Kind, Namespace: s.Namespace, Name: name + "-operator"})
	s.rolesOnly = operator == nil
	return s, err
}

// unlessOutOfScope forgives a refused search for what the installation should not have. Any other
// installation must fail there, or it would lose its daemon and keep its rights and its webhook.
func (s Site) unlessOutOfScope(err error) error {
	if s.rolesOnly && apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// installed returns the live objects of the manifests, with any components, but for the namespace.
func (s Site) installed(ctx context.Context) ([]liveObject, error) {
	possible, err := build(s.Namespace, nil)
	if err != nil {
		return nil, err
	}
	for _, component := range Components() {
		more, err := build(s.Namespace, []string{component})
		if err != nil {
			return nil, err
		}
		possible = append(possible, more...)
	}
	var found []liveObject
	seen := map[resource.ID]bool{}
	for _, object := range append(possible, settingsFor(s.Namespace, nil)) {
		id := resource.IDOf(object)
		if seen[id] || id.Kind == resource.Namespace.Kind || id.Kind == clusterBindings.Kind {
			continue
		}
		seen[id] = true
		kind, err := s.Client.Resolve(ctx, object.GroupVersionKind())
		if errors.Is(err, kube.ErrUnknownKind) {
			continue
		} else if err != nil {
			return nil, err
		}
		if live, err := s.get(ctx, kind, id); s.unlessOutOfScope(err) != nil {
			return nil, err
		} else if live != nil {
			found = append(found, *live)
		}
	}
	shards, err := s.shards(ctx)
	if err != nil {
		return nil, err
	}
	bindings, err := s.bindings(ctx)
	return slices.DeleteFunc(slices.Concat(found, shards, bindings), func(object liveObject) bool { return !object.isOurs() }), err
}

// bindings returns the cluster-wide ones of the daemon's account. They are found by
// their subject, since an overlay may have moved the account and kept their names.
func (s Site) bindings(ctx context.Context) ([]liveObject, error) {
	all, err := s.list(ctx, clusterBindings, "", "")
	return slices.DeleteFunc(all, func(binding liveObject) bool {
		subjects, _ := binding.Object["subjects"].([]any)
		return !slices.ContainsFunc(subjects, func(item any) bool {
			subject, _ := item.(map[string]any)
			return subject["kind"] == "ServiceAccount" && subject["name"] == name && subject["namespace"] == s.Namespace
		})
	}), s.unlessOutOfScope(err)
}
