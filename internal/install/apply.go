package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

// write is an object to apply, and what it replaces.
type write struct {
	object *unstructured.Unstructured
	kind   kube.Kind
	// live is nil for a new object.
	live *liveObject
	// promotes says that it is the binding of a read-only daemon that is told to apply, and so gets another role.
	promotes bool
}

// Apply makes the installation equal to the objects from Manifests, and so deletes those of
// a component that is no longer chosen. What it refuses, it refuses before the first write.
func (s Site) Apply(ctx context.Context, cluster string, objects []*unstructured.Unstructured) error {
	if installed, err := s.installedCluster(ctx); err != nil {
		return err
	} else if installed != "" && installed != cluster {
		return fmt.Errorf("the daemon in namespace %s calls its cluster %q, and under the name %q would refuse its own objects; "+
			"pass %s, or uninstall first",
			s.Namespace, installed, cluster, shell.Join("--cluster", installed))
	}
	s, err := s.withScope(ctx)
	if err != nil {
		return err
	}
	installed, err := s.installed(ctx)
	if err != nil {
		return err
	}
	leftovers := slices.Clone(installed)
	var writes []write
	for _, object := range objects {
		w := write{object: object}
		id := resource.IDOf(object)
		leftovers = slices.DeleteFunc(leftovers, func(live liveObject) bool { return live.id() == id })
		if w.kind, err = s.Client.Resolve(ctx, object.GroupVersionKind()); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		if w.live, err = s.get(ctx, w.kind, id); err != nil {
			return err
		}
		w.promotes = w.live != nil && w.kind.Kind == clusterBindings.Kind && isToldToApply(objects) &&
			strings.HasPrefix(resource.Text(w.live.Object, "roleRef", "name"), readerRole)
		if err := w.check(); err != nil {
			return fmt.Errorf("%s %w", id, err)
		}
		writes = append(writes, w)
	}
	if err := checkNoWider(installed, writes); err != nil {
		return err
	}
	for _, w := range writes {
		if err := s.write(ctx, w); err != nil {
			return err
		}
	}
	_, err = s.delete(ctx, leftovers)
	return err
}

func (w write) check() error {
	if w.live == nil {
		return nil
	}
	role, wanted := resource.Text(w.live.Object, "roleRef", "name"), resource.Text(w.object.Object, "roleRef", "name")
	switch kind := w.object.GetKind(); {
	case w.live.GetDeletionTimestamp() != nil:
		return errors.New("is being deleted; try again when it is gone")
	case !w.live.isOurs() && kind != resource.Namespace.Kind && kind != resource.ConfigMap.Kind:
		return fmt.Errorf("exists without the label %s, so it is someone else's; remove it, or choose another --namespace", selector)
	case role != wanted && strings.HasPrefix(role, readerRole) && !w.promotes:
		return fmt.Errorf("grants %s, and would grant %s; %s", role, wanted, stayReadOnly)
	case role != wanted && !w.promotes:
		return fmt.Errorf("grants %s, and would grant %s; "+
			"pass the same --component flags as before, or uninstall first, which keeps the state", role, wanted)
	}
	return nil
}

func (s Site) write(ctx context.Context, w write) error {
	id := resource.IDOf(w.object)
	if id.Kind == resource.Namespace.Kind && w.live != nil && !w.live.isOurs() {
		// Its Pod Security level would bind the pods of others.
		s.reportf("left %s as it is", id)
		return nil
	}
	if w.promotes {
		// A binding's role cannot be changed. The dry run keeps the old binding for a user who may not grant the new one.
		if _, err := s.Client.Apply(ctx, w.kind, id, w.object.Object, true); err != nil && !apierrors.IsInvalid(err) {
			return fmt.Errorf("apply %s: %w; run the command again to finish", id, err)
		} else if _, err := s.delete(ctx, []liveObject{*w.live}); err != nil {
			return err
		}
		w.live = nil
	}
	data, err := s.Client.Apply(ctx, w.kind, id, w.object.Object, false)
	if id.Kind == resource.Namespace.Kind && w.live != nil && apierrors.IsForbidden(err) {
		s.reportf("left %s as it is", id)
		return nil
	} else if err != nil {
		return fmt.Errorf("apply %s: %w; run the command again to finish", id, err)
	}
	applied, err := resource.Decode(data)
	switch {
	case err != nil:
		return err
	case w.live == nil:
		s.reportf("created %s", id)
	case resource.Version(applied) == w.live.GetResourceVersion():
		s.reportf("unchanged %s", id)
	default:
		s.reportf("updated %s", id)
		if isSettings(w.object) {
			s.reportSettings(resource.Map(w.live.Object, "data"), resource.Map(applied, "data"))
		}
	}
	return nil
}

// reportSettings quotes no earlier value but the selector, since one that was set by hand may be a secret.
func (s Site) reportSettings(before, after map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[key]; !kept {
			s.reportf("  %s is no longer set", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if before[key] != after[key] {
			s.reportf("  %s is now %s", key, after[key])
		}
	}
	if key := variable("cluster-selector"); before[key] != nil && after[key] != nil && before[key] != after[key] {
		s.reportf("  this replaces the selector %s; to run a second hub beside the first, use --shard", before[key])
	}
}
