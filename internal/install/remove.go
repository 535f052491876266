package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

const stopPoll = 250 * time.Millisecond

// Removal says how to uninstall.
type Removal struct {
	// Cluster is the name that the user gave, if any. It narrows nothing, and is only checked.
	Cluster string
	// Timeout bounds the wait for the daemon to stop.
	Timeout     time.Duration
	DeleteState bool
}

// Removed is what Remove did.
type Removed struct {
	Objects int
	// StateKept says that the namespace still holds state.
	StateKept bool
	// Bindings are cluster-wide ones that others made for the daemon's account.
	Bindings []resource.ID
	// Blocked says, for each member of a hub that may still deny edits, why.
	Blocked []error
}

// Remove stops every daemon of the namespace, and only then deletes the admission webhooks,
// which a running one would restore, and the rest. It never deletes a workload or the
// namespace, and can be repeated after a failure.
func (s Site) Remove(ctx context.Context, removal Removal) (result Removed, _ error) {
	if err := s.checkScope(ctx, removal); err != nil {
		return result, err
	}
	s, err := s.withScope(ctx)
	if err != nil {
		return result, err
	}
	installed, err := s.installed(ctx)
	if err != nil {
		return result, err
	}
	if result.Objects, err = s.stop(ctx, removal.Timeout); err != nil {
		return result, err
	}
	registered, err := s.webhooks(ctx)
	if err != nil {
		return result, err
	}
	state, err := s.state(ctx)
	if err != nil {
		return result, err
	}
	if result.Blocked, err = s.unblockMembers(ctx, state); err != nil {
		return result, err
	}
	if !removal.DeleteState {
		result.StateKept, state = len(state) > 0, nil
	}
	deleted, err := s.delete(ctx, slices.Concat(registered, installed, state))
	if result.Objects += deleted; err != nil {
		return result, err
	}
	others, err := s.bindings(ctx)
	for _, binding := range others {
		result.Bindings = append(result.Bindings, binding.id())
	}
	return result, err
}

// checkScope stops someone who means one cluster of a hub from removing all of them.
func (s Site) checkScope(ctx context.Context, removal Removal) error {
	if removal.Cluster == "" {
		return nil
	}
	installed, err := s.installedCluster(ctx)
	if err != nil {
		return err
	}
	if installed != "" && installed != removal.Cluster {
		return fmt.Errorf("the daemon in namespace %s calls its own cluster %q, and is removed for all that it serves; "+
			"leave out --cluster if you mean that", s.Namespace, installed)
	}
	state, err := s.state(ctx)
	named := resource.Instance{Namespace: s.Namespace, Cluster: removal.Cluster}.Label()
	if removal.DeleteState &&
		slices.ContainsFunc(state, func(object liveObject) bool { return object.GetLabels()[resource.StateLabel] != named }) {
		return fmt.Errorf("namespace %s holds the state of other clusters than %q, and --delete-state deletes all; "+
			"leave out --cluster if you mean that", s.Namespace, removal.Cluster)
	}
	return err
}

// stop deletes the Deployments until nothing runs, since a daemon that manages itself brings its own back.
func (s Site) stop(ctx context.Context, timeout time.Duration) (deleted int, err error) {
	deadline, announced := time.Now().Add(timeout), ""
	err = wait.PollUntilContextCancel(ctx, stopPoll, true, func(ctx context.Context) (stopped bool, _ error) {
		daemons, err := s.list(ctx, deployments, s.Namespace, selector)
		if err != nil {
			return false, err
		}
		count, err := s.delete(ctx, daemons)
		if deleted += count; err != nil {
			return false, err
		}
		stillRunning, err := s.running(ctx)
		switch {
		case err != nil || stillRunning == "":
			return len(daemons) == 0, err
		case time.Now().After(deadline):
			return false, fmt.Errorf("the daemon has not stopped after %s: %s; "+
				"stop it, and run this again to remove the webhook and the rights", timeout, stillRunning)
		case stillRunning != announced:
			announced = stillRunning
			s.reportf("waiting: %s", stillRunning)
		}
		return false, nil
	})
	return deleted, err
}

// running names a sign of a daemon, or returns "". A lease also shows one outside the cluster.
func (s Site) running(ctx context.Context) (string, error) {
	for _, kind := range []kube.Kind{replicaSets, pods} {
		objects, err := s.list(ctx, kind, s.Namespace, podSelector)
		if err != nil {
			return "", err
		}
		if len(objects) > 0 {
			return objects[0].id().String() + " still exists", nil
		}
	}
	store, err := state.NewStore(s.Client.Config(), resource.Instance{Namespace: s.Namespace})
	if err != nil {
		return "", err
	}
	holders, err := store.Holders(ctx)
	for _, lease := range slices.Sorted(maps.Keys(holders)) {
		if strings.HasPrefix(lease, name+"-") {
			return fmt.Sprintf("%s holds Lease %s/%s", holders[lease], s.Namespace, lease), nil
		}
	}
	return "", err
}

// webhooks returns the configurations that the namespace's daemons registered, under any cluster name.
func (s Site) webhooks(ctx context.Context) ([]liveObject, error) {
	all, err := s.list(ctx, webhooks, "", resource.StateLabel)
	return slices.DeleteFunc(all, func(configuration liveObject) bool {
		return !slices.ContainsFunc(configuration.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.Kind == resource.Namespace.Kind && owner.Name == s.Namespace
		})
	}), s.unlessOutOfScope(err)
}

// state returns that of every cluster in the namespace.
func (s Site) state(ctx context.Context) (state []liveObject, _ error) {
	for _, kind := range []kube.Kind{configMaps, secrets, leases} {
		objects, err := s.list(ctx, kind, s.Namespace, resource.StateLabel)
		if err != nil {
			return nil, err
		}
		state = append(state, objects...)
	}
	return state, nil
}
