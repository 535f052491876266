// Package lookup finds, in the stored state, the clusters, paths and objects that a command line names. It only reads.
package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fleet"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Query is the state that a command's flags lead to.
type Query struct {
	Config *rest.Config
	Store  *state.Store
	// Named says that one cluster was asked for, and not all in the namespace.
	Named bool
	// Namespaced says that the command line has -n, and Usual is the namespace that would count without it.
	Namespaced bool
	Usual      string
}

// Cluster is the stored state of one. It is not safe for concurrent use.
type Cluster struct {
	Store *state.Store
	// Status has no name before the first sync.
	Status status.Cluster
	// Writer is known after ReadWriter.
	Writer state.Writer

	query    Query
	listings state.Listings
	live     *live
}

// AbsentError says that the flags name state which does not exist, and are most likely mistaken.
type AbsentError struct{ error }

// Clusters returns the cluster that is named, or else every one in the namespace, by name. There is at least one.
func (q Query) Clusters(ctx context.Context) (clusters []*Cluster, err error) {
	if !q.Named {
		stored, err := q.Store.ReadFleet(ctx)
		for _, cluster := range stored {
			clusters = append(clusters, &Cluster{Store: q.Store.Of(cluster.Cluster), Status: cluster, query: q})
		}
		if err != nil || len(clusters) > 0 {
			return clusters, q.explained(err)
		}
	}
	one, err := q.Cluster(ctx)
	return []*Cluster{one}, err
}

// Cluster returns the store's own cluster.
func (q Query) Cluster(ctx context.Context) (*Cluster, error) {
	c := &Cluster{Store: q.Store, query: q}
	if err := c.Refresh(ctx); err != nil || c.Status.Cluster != "" || !q.Named && !q.Namespaced {
		return c, q.explained(err)
	}
	return c, q.checkAbsence(ctx)
}

// explained tells of the slip to one who may not even look for state in the object's namespace.
func (q Query) explained(err error) error {
	if apierrors.IsForbidden(err) && q.Namespaced && q.Store.Instance.Namespace != q.Usual {
		return fmt.Errorf("%w\n%s", err, NamespaceHint)
	}
	return err
}

// NamespaceHint is for those who take -n as kubectl does.
const NamespaceHint = "-n means Holdfast's own namespace, not the object's"

// checkAbsence tells a slip from a cluster that has yet to be synced. What may not be read tells nothing.
func (q Query) checkAbsence(ctx context.Context) error {
	instance := q.Store.Instance
	holder, _ := q.Store.Holder(ctx)
	if scanned, _ := q.Store.ReadScanned(ctx); holder != "" || scanned.Cluster != "" {
		return nil
	}
	names := q.Names(ctx)
	if q.Named && len(names) > 0 && !slices.Contains(names, instance.Cluster) {
		return AbsentError{fmt.Errorf("there is no cluster %q in namespace %s; the nearest is %q",
			instance.Cluster, instance.Namespace, config.Nearest(instance.Cluster, names))}
	} else if !q.Namespaced || len(names) > 0 {
		return nil
	}
	deployers, err := q.Store.Deployers(ctx, metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		deployers, _ = q.Store.Deployers(ctx, q.Usual)
	}
	if len(deployers) == 0 {
		return nil
	} else if slices.Contains(deployers, q.Usual) {
		return AbsentError{q.slip("leave it out")}
	}
	return AbsentError{q.slip("use " + shell.Join("-n", deployers[0]))}
}

func (q Query) slip(remedy string) error {
	return fmt.Errorf("namespace %s has no state of Holdfast: %s; %s, and name an object as deploy/web or deploy/%[1]s/web",
		q.Store.Instance.Namespace, NamespaceHint, remedy)
}

// Names lists the clusters of the namespace, with the members that a hub has yet to reach.
func (q Query) Names(ctx context.Context) (names []string) {
	clusters, _ := q.Store.ReadFleet(ctx) // Whoever needs more than a hint meets the error.
	for _, cluster := range clusters {
		names = append(names, cluster.Cluster)
	}
	if home, err := q.connect(); err == nil {
		members, _ := fleet.List(ctx, home.Client, resource.Instance{Namespace: q.Store.Instance.Namespace})
		for _, member := range members {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (q Query) connect() (installation.Options, error) {
	return installation.Connect(q.Config, q.Store.Instance, zap.NewNop())
}

// Name is the cluster's, also before the first sync.
func (c *Cluster) Name() string { return c.Store.Instance.Cluster }

// Refresh reads the status again.
func (c *Cluster) Refresh(ctx context.Context) error {
	stored, err := c.Store.ReadStatus(ctx)
	if err == nil {
		c.Status = stored
	}
	return err
}

// UseScans takes what scans have found, where there is no status.
func (c *Cluster) UseScans(ctx context.Context) (err error) {
	if c.Status.Cluster == "" {
		c.Status, err = c.Store.ReadScanned(ctx)
	}
	return err
}

// ReadWriter reads the lease. If nobody holds it, the status no longer claims that drift is watched.
func (c *Cluster) ReadWriter(ctx context.Context) (err error) {
	if c.Writer, err = c.Store.Writer(ctx); err != nil || c.Writer.Holder != "" {
		return err
	}
	c.Status.Paths = slices.Clone(c.Status.Paths)
	for i := range c.Status.Paths {
		path := &c.Status.Paths[i]
		if j := slices.IndexFunc(path.Conditions, isSynced); j >= 0 && path.Drift != config.DriftOff {
			path.Conditions = slices.Clone(path.Conditions)
			path.Conditions[j] = status.Condition{
				Type: status.Synced, Status: metav1.ConditionFalse, Reason: status.NotRunning,
				Message: "no daemon is running, so drift is not watched",
			}
		}
	}
	return nil
}

func isSynced(condition status.Condition) bool { return condition.Type == status.Synced }

// IsAway reports whether the cluster has left its hub or cannot be reached, or is what a hub under an earlier selector has left behind.
func (c *Cluster) IsAway(ctx context.Context) bool {
	if !c.Status.Idle {
		return c.Status.Left || c.Status.Unreachable != ""
	}
	holder, err := c.Store.Holder(ctx)
	return err == nil && holder == ""
}

// Elsewhere returns an error that names the other clusters which do have the path or object, or nil.
func (c *Cluster) Elsewhere(ctx context.Context, text string) error {
	all := c.query
	all.Named = false
	clusters, err := all.Clusters(ctx)
	if err != nil || len(clusters) == 1 && clusters[0].Name() == c.Name() {
		return nil // It is only a hint.
	}
	matches, _ := Find(ctx, clusters, text)
	var names []string
	what := "path"
	for _, match := range matches {
		if names = append(names, match.Cluster.Name()); match.IsObject() {
			what = "object"
		}
	}
	if len(names) == 0 || slices.Contains(names, c.Name()) {
		return nil
	}
	return fmt.Errorf("cluster %s has no %s %q; add --cluster with one of %s", c.Name(), what, text, strings.Join(names, ", "))
}
