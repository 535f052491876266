package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

type statusCommand struct {
	cluster  clusterFlags
	output   *output
	wait     bool
	revision string
	timeout  time.Duration
}

func newStatus() *cobra.Command {
	c := &statusCommand{}
	command := &cobra.Command{
		Use:   "status [PATH]",
		Short: "Show what the daemon stored",
		Long: `Show each path's commit, conditions, drift and held deletions. With --wait, first
wait until the commit, or a descendant, is live and healthy in all the paths. Exit with 1
if it has failed or is kept back.
Without --cluster, it covers every cluster whose state is in the namespace.`,
		Example: `  holdfast status
  holdfast status apps/web -o json
  git push && holdfast status --wait --revision "$(git rev-parse HEAD)"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	c.output = addOutput(flags, "text", "json")
	flags.BoolVar(&c.wait, "wait", false, "wait until the commit is live and healthy, has failed or is kept back")
	flags.StringVar(&c.revision, "revision", "", "with --wait, the commit to wait for (default: the newest that the daemon has seen)")
	flags.DurationVar(&c.timeout, "timeout", 10*time.Minute, "time limit of --wait")
	return command
}

func (c *statusCommand) run(ctx context.Context, args []string) error {
	if c.revision != "" && !c.wait {
		return usage("--revision needs --wait")
	}
	stores, clusters, err := c.read(ctx)
	if err != nil {
		return err
	}
	var waitErr error
	if c.wait {
		stores, clusters, waitErr = c.await(ctx, stores, clusters, args)
	}
	if clusters, err = selectPaths(clusters, args); err != nil {
		return err
	}
	for i, store := range stores {
		clusters[i].Layout, clusters[i].History = nil, nil // They are for Holdfast's own use.
		// The stored conditions were true of a running daemon.
		if holder, err := store.Holder(ctx); err == nil && holder == "" {
			markNotRunning(clusters[i].Paths)
		}
	}
	switch {
	case !c.output.isJSON():
		tables.Status(clusters, c.cluster.Namespace)
		return waitErr
	case len(clusters) == 1:
		return errors.Join(waitErr, printJSON(clusters[0]))
	}
	all := fleetStatus{Paths: []status.Path{}}
	for _, cluster := range clusters {
		all.Clusters, all.Paths = append(all.Clusters, clusterHead{Cluster: cluster}), append(all.Paths, cluster.Paths...)
	}
	return errors.Join(waitErr, printJSON(all))
}

// fleetStatus is the JSON of several clusters.
type fleetStatus struct {
	Clusters []clusterHead `json:"clusters"`
	Paths    []status.Path `json:"paths"`
}

type clusterHead struct {
	status.Cluster
	// Paths hides the cluster's own.
	Paths []status.Path `json:"paths,omitempty"`
}

func (c *statusCommand) read(ctx context.Context) (stores []*state.Store, clusters []status.Cluster, err error) {
	if stores, err = c.cluster.fleet(ctx); err != nil {
		return nil, nil, err
	}
	clusters = make([]status.Cluster, len(stores))
	for i, store := range stores {
		if clusters[i], err = store.ReadStatus(ctx); err == nil && clusters[i].Cluster == "" && !c.wait {
			clusters[i], err = store.ReadScanned(ctx)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return stores, clusters, nil
}

// await passes over the clusters of a fleet that cannot be reached, or have left it.
func (c *statusCommand) await(
	ctx context.Context, stores []*state.Store, clusters []status.Cluster, args []string,
) ([]*state.Store, []status.Cluster, error) {
	ready := false
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, c.timeout, true, func(ctx context.Context) (bool, error) {
		if currentStores, current, err := c.read(ctx); err == nil {
			stores, clusters = currentStores, current
		}
		selected, unknownPath := selectPaths(clusters, args)
		if unknownPath != nil {
			selected = clusters // Once they have settled, the caller reports it.
		}
		ready = true
		covered, unreachable := false, false
		for i, cluster := range selected {
			arrival := cluster.Arrival(strings.ToLower(c.revision))
			settled, failed := arrival != status.OnItsWay, arrival != status.Arrived
			if failed && len(clusters) > 1 && isAway(ctx, stores[i], cluster) {
				unreachable = unreachable || !cluster.Left && cluster.Member
				continue
			}
			if ready, covered = ready && !failed, covered || len(cluster.Paths) > 0; !settled {
				return false, nil
			}
		}
		ready = ready && (covered || !unreachable)
		return true, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no result after %s; check that the daemon runs, "+
			"and that the commit is a recent one of its ref, or raise --timeout",
			c.timeout)
	} else if err == nil && !ready {
		err = errors.New("not all paths are ready with that commit")
	}
	return stores, clusters, err
}

// isAway is also true for what a hub under an earlier selector has left behind.
func isAway(ctx context.Context, store *state.Store, cluster status.Cluster) bool {
	if !cluster.Idle {
		return cluster.Left || cluster.Unreachable != ""
	}
	holder, err := store.Holder(ctx)
	return err == nil && holder == ""
}

// selectPaths leaves each cluster the path that args names, or else those in the folder it names.
func selectPaths(clusters []status.Cluster, args []string) ([]status.Cluster, error) {
	if len(args) == 0 {
		return clusters, nil
	}
	clusters = slices.Clone(clusters)
	var missing error
	found := false
	for i, cluster := range clusters {
		path, err := findPath(cluster, args[0])
		clusters[i].Paths = withChildren(cluster.Paths, func(name string) bool {
			return err == nil && name == path.Path || err != nil && config.Contains(config.CleanPath(args[0]), name)
		})
		if found = found || len(clusters[i].Paths) > 0; len(cluster.Paths) > 0 {
			missing = err
		}
	}
	if found {
		return clusters, nil
	}
	return clusters, missing
}

// withChildren returns the paths that are selected, or that have an ancestor which is.
func withChildren(all []status.Path, isSelected func(name string) bool) []status.Path {
	parents := map[string]string{}
	for _, path := range all {
		parents[path.Path] = path.Parent
	}
	return slices.DeleteFunc(slices.Clone(all), func(path status.Path) bool {
		for name, depth := path.Path, 0; name != "" && depth < len(all); name, depth = parents[name], depth+1 {
			if isSelected(name) {
				return false
			}
		}
		return true
	})
}

func findPath(cluster status.Cluster, name string) (status.Path, error) {
	// A folder's own name may hold what cleaning would change.
	for _, spelling := range []string{strings.TrimPrefix(name, "./"), config.CleanPath(name)} {
		if i := slices.IndexFunc(cluster.Paths, func(path status.Path) bool { return path.Path == spelling }); i >= 0 {
			return cluster.Paths[i], nil
		}
	}
	return status.Path{}, fmt.Errorf("there is no path %q; `holdfast status` lists those that there are", name)
}

func markNotRunning(paths []status.Path) {
	for _, path := range paths {
		for i, condition := range path.Conditions {
			if condition.Type == status.Synced && path.Drift != config.DriftOff {
				path.Conditions[i] = status.Condition{
					Type: status.Synced, Status: metav1.ConditionFalse, Reason: status.NotRunning,
					Message: "no daemon is running, so drift is not watched",
				}
			}
		}
	}
}
