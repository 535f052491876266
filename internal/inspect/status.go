// Package inspect answers `holdfast status`, `why` and `history`. It only reads, so the viewer's role is enough for it.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/table"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

// Inspector is what the commands work with.
type Inspector struct {
	Query lookup.Query
	// Context and Server are what the kubeconfig leads to, and Flags lead a command that is offered to the same place.
	Context, Server string
	Flags           []string
	JSON            bool
	// Out gets results, and Remarks all else.
	Out, Remarks *terminal.Writer
}

func (in Inspector) tables() table.Printer { return table.Printer{Out: in.Out} }

// StatusOptions say what the status covers, and for how long.
type StatusOptions struct {
	// Target is a path, a folder or an object. It is empty for all.
	Target string
	// Wait ends once Revision, or else the newest commit, has a result.
	Wait     bool
	Revision string
	// Watch prints each change. Without Wait, it goes on until the context ends.
	Watch bool
	// Timeout bounds both, unless it is zero.
	Timeout time.Duration

	tracker *lookup.Tracker
}

// snapshot is the state at one time.
type snapshot struct {
	clusters  []*lookup.Cluster
	selection lookup.Selection
	// objects are those of the one path that was named, in each cluster.
	objects []lookup.Object
	// unread says, to a watch, why the rest is missing or not to be trusted.
	unread error
}

func (s snapshot) statuses() (selected []status.Cluster) {
	for _, c := range s.clusters {
		one := s.selection.Of(c.Status)
		one.Layout, one.History = nil, nil // They are for Holdfast's own use.
		one.Source.Repo = one.Source.URL()
		selected = append(selected, one)
	}
	return selected
}

// Status prints the status. With Wait, the error says that the commit is not live and healthy.
func (in Inspector) Status(ctx context.Context, o StatusOptions) error {
	if o.tracker = (&lookup.Tracker{Text: o.Target}); o.Watch {
		return in.watch(ctx, o)
	}
	var outcome error
	s, err := in.read(ctx, o)
	if o.Wait && (err == nil || mayYetAppear(err)) {
		s, outcome, err = in.follow(ctx, o, func(*snapshot) {})
	}
	if err != nil {
		return err
	}
	if unlisted := s.complete(ctx); ctx.Err() == nil && unlisted != nil {
		in.Remarks.Linef("note: the objects cannot be listed: %s", unlisted)
	}
	return errors.Join(outcome, in.print(s))
}

// read leaves out the lease and the objects. If only the target is unknown, the snapshot has all paths.
func (in Inspector) read(ctx context.Context, o StatusOptions) (s snapshot, err error) {
	if s.clusters, err = in.Query.Clusters(ctx); err != nil {
		return snapshot{}, err
	}
	if !o.Wait {
		if err := s.clusters[0].UseScans(ctx); err != nil {
			return snapshot{}, err
		}
	}
	if o.Target != "" {
		s.selection, err = o.tracker.Select(ctx, s.clusters)
	}
	return s, err
}

// complete adds the leases and the objects.
func (s *snapshot) complete(ctx context.Context) error {
	for _, c := range s.clusters {
		// Without it, the header says that it is not known when Git was fetched.
		if err := c.ReadWriter(ctx); !apierrors.IsForbidden(err) {
			s.unread = cmp.Or(s.unread, err)
		}
	}
	var problems []error
	for _, match := range s.selection.Matches {
		objects, err := match.Objects(ctx)
		s.objects, problems = append(s.objects, objects...), append(problems, err)
	}
	return errors.Join(problems...)
}

// mayYetAppear is true if the commit that is waited for may bring the path, or a daemon that is starting the cluster.
func mayYetAppear(err error) bool {
	return errors.As(err, new(lookup.UnknownError)) || errors.As(err, new(lookup.AbsentError))
}

const (
	pollPeriod = 250 * time.Millisecond
	// startTime is how long a cluster that does not exist is waited for.
	startTime = 5 * time.Second
)

// follow shows each reading to see, until the wait or the watch is over. It returns the last, and how the wait ended. The error says
// why there is nothing to show.
func (in Inspector) follow(ctx context.Context, o StatusOptions, see func(*snapshot)) (last snapshot, outcome, err error) {
	if o.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	started, arrival := time.Now(), status.OnItsWay
	outcome = wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (bool, error) {
		s, unread := in.read(ctx, o)
		switch {
		case errors.As(unread, new(lookup.AbsentError)):
			err = unread
			return time.Since(started) > startTime, nil
		case errors.As(unread, new(lookup.AmbiguousError)):
			err = unread
			return true, nil
		case unread != nil && !errors.As(unread, new(lookup.UnknownError)): // The daemon outlasts an outage, and so does this.
			if ctx.Err() == nil {
				see(&snapshot{unread: unread})
			}
			if last.clusters == nil {
				err = cmp.Or(err, unread)
			}
			return false, nil
		}
		if last, err = s, unread; err == nil {
			see(&s)
		} else {
			see(&snapshot{unread: err})
		}
		// A target that is unknown is reported once all paths have settled.
		arrival = s.selection.Arrival(ctx, s.clusters, strings.ToLower(o.Revision))
		return o.Wait && arrival != status.OnItsWay, nil
	})
	if errors.Is(outcome, context.DeadlineExceeded) {
		outcome = fmt.Errorf("no result after %s; check that the daemon runs, "+
			"and that the commit is a recent one of its ref, or raise --timeout", o.Timeout)
	} else if outcome == nil && arrival != status.Arrived {
		outcome = errors.New("not all paths are ready with that commit")
	}
	return last, outcome, err
}

// clusterJSON is the status of one cluster, and what the lease tells.
type clusterJSON struct {
	status.Cluster
	Fetched time.Time `json:"fetched,omitzero"`
}

// headJSON is a cluster of a fleet.
type headJSON struct {
	clusterJSON
	// Paths hides the cluster's own.
	Paths []status.Path `json:"paths,omitempty"`
}

func (in Inspector) printJSON(s snapshot) error {
	statuses := s.statuses()
	if len(statuses) == 1 {
		return table.JSON(in.Out, struct {
			clusterJSON
			Objects []lookup.Object `json:"objects,omitempty"`
		}{clusterJSON{statuses[0], s.clusters[0].Writer.Fetched}, s.objects})
	}
	fleet := struct {
		Clusters []headJSON      `json:"clusters"`
		Paths    []status.Path   `json:"paths"`
		Objects  []lookup.Object `json:"objects,omitempty"`
	}{Paths: []status.Path{}, Objects: s.objects}
	for i, cluster := range statuses {
		fleet.Clusters = append(fleet.Clusters, headJSON{clusterJSON: clusterJSON{cluster, s.clusters[i].Writer.Fetched}})
		fleet.Paths = slices.Concat(fleet.Paths, cluster.Paths)
	}
	return table.JSON(in.Out, fleet)
}
