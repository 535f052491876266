package installation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/source"
)

// OwnCluster returns the name that is meant where none is given: that of the namespace's one
// installation for this cluster, or the default if that is among several or there is none.
func OwnCluster(ctx context.Context, store *state.Store) (string, error) {
	clusters, err := store.ReadFleet(ctx)
	if _, newer := errors.AsType[*state.NewerFormatError](err); newer || kube.IsTransient(err) {
		return "", err
	}
	// Any other error is one of rights or of damage, which the start deals with.
	var names []string
	for _, cluster := range clusters {
		if !cluster.Member && !cluster.Idle {
			names = append(names, cluster.Cluster)
		}
	}
	switch {
	case len(names) == 0, slices.Contains(names, resource.DefaultCluster):
		return resource.DefaultCluster, nil
	case len(names) == 1:
		return names[0], nil
	}
	return "", fmt.Errorf("namespace %s has the state of several installations; add --cluster with one of %s",
		store.Instance.Namespace, strings.Join(names, ", "))
}

// other is another one in the same cluster.
type other struct {
	status.Cluster
	namespace string
}

// CheckFirst refuses to start a new installation that would deploy a path which another one in the cluster
// deploys. It would know nothing of that one's suspensions and pins, and take new objects from it. It writes nothing.
// Once says that it is for a single sync, and not for a daemon.
func CheckFirst(ctx context.Context, options Options, once bool) error {
	if options.ReadOnly || options.Idle {
		return nil
	}
	// The start reports what is wrong with the status.
	if own, _ := options.Store.ReadStatus(ctx); len(own.Paths) > 0 || own.Layout != nil {
		return nil
	}
	others, err := otherInstallations(ctx, options, once)
	if err != nil || len(others) == 0 {
		return err
	}
	snapshot, err := options.Remote.Fetch(ctx)
	if err != nil {
		return err
	}
	configuration, _ := config.LoadFor(snapshot, options.ConfigFile, options.Identity()) // The sync reports it.
	for _, other := range others {
		if path := other.sharedPath(configuration); path != "" && other.hasOurRepository(ctx, options) {
			flags := shell.Join("--namespace", other.namespace, "--cluster", other.Cluster.Cluster)
			return fmt.Errorf("another installation already deploys %q from this repository; use that one with %s, "+
				"or pass --second-installation if there are to be two", path, flags)
		}
	}
	return nil
}

// otherInstallations lists those that may follow the same source, as far as the rights reach.
func otherInstallations(ctx context.Context, options Options, once bool) (others []other, err error) {
	own := options.Store.Instance
	scope := kube.Scope{Kind: kube.ConfigMaps, Selector: state.StatusSelector}
	items, err := options.Client.List(ctx, scope)
	if scope.Namespace = own.Namespace; apierrors.IsForbidden(err) {
		items, err = options.Client.List(ctx, scope)
	}
	if err != nil {
		return nil, fmt.Errorf("look for other installations: %w", err)
	}
	for _, item := range items {
		var configMap corev1.ConfigMap
		if json.Unmarshal(item.JSON(), &configMap) != nil {
			continue
		}
		stored, err := state.StatusIn(&configMap)
		found := other{stored, item.Namespace}
		isNear := found.namespace == own.Namespace || options.IsRepository(stored.Source.Repo)
		isOwn := found.namespace == own.Namespace && stored.Cluster == own.Cluster
		// A hub's member is another cluster, but a single sync beside its state is most likely meant for it.
		isHere := !stored.Member || once && found.namespace == own.Namespace
		if err == nil && isNear && isHere && !isOwn && len(stored.Paths) > 0 && !found.isToldApart(options.Remote, options.ConfigFile) {
			others = append(others, found)
		}
	}
	return others, nil
}

// isToldApart reports whether we were given another ref or configuration than it has. To leave one out says nothing.
func (i other) isToldApart(remote *source.Remote, configFile string) bool {
	otherRef := !slices.Contains([]string{"HEAD", i.Source.Ref, "refs/heads/" + i.Branch}, remote.Ref())
	return otherRef || configFile != "" && i.Layout != nil && config.FileName(configFile) != cmp.Or(i.Layout.File, config.DefaultFile)
}

// sharedPath returns one that both would apply, or "". Without a configuration, that may be any.
// With the cluster's variables, one folder can stand for different objects.
func (i other) sharedPath(ours *config.Config) string {
	for _, theirs := range i.Paths {
		isShared := func(p config.Path) bool {
			varies := p.Substitute || bytes.Contains(p.Helm.Values, []byte(config.VariableMark))
			return (p.Path == theirs.Path || p.Path == ".") && !p.Observes() && !varies
		}
		if !theirs.Observed && (ours == nil || slices.ContainsFunc(ours.Paths, isShared)) {
			return theirs.Path
		}
	}
	return ""
}

// hasOurRepository goes by its commit too, since one repository has many URLs.
func (i other) hasOurRepository(ctx context.Context, options Options) bool {
	if i.namespace == options.Store.Instance.Namespace && options.IsRepository(i.Source.Repo) {
		return true
	}
	_, err := options.Remote.At(ctx, i.Revision)
	return err == nil
}
