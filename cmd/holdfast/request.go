package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// pathRequest is what the commands share that ask the daemon to act on a path.
type pathRequest struct {
	cluster clusterFlags
	timeout time.Duration

	store *state.Store
	// path is the status before the request, and running says that a daemon can answer it.
	path    status.Path
	running bool
	// only is the KIND/NAME that follows the path, for the commands that take one.
	only string
	// user is who asks, and answer what the daemon said.
	user   string
	answer *state.Answer
}

// bind makes act the command's work, with the path looked up.
func (r *pathRequest) bind(command *cobra.Command, act func(context.Context) error) *cobra.Command {
	r.cluster.register(command.Flags())
	command.Flags().DurationVar(&r.timeout, "timeout", 2*time.Minute, "how long to wait for the daemon")
	if command.Args == nil {
		command.Args = cobra.ExactArgs(1)
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		ctx := command.Context()
		if r.only = strings.Join(args[1:], ""); len(args) > 1 && !strings.Contains(r.only, "/") {
			return usage("name the object as KIND/NAME, such as Deployment/web")
		}
		paths, err := r.open(ctx, args[:1])
		if err != nil {
			return err
		}
		r.path = paths[0]
		return act(ctx)
	}
	return command
}

// open finds the cluster's state, and returns the status of each named path.
func (r *pathRequest) open(ctx context.Context, names []string) (paths []status.Path, err error) {
	r.cluster.assumeOnly(ctx)
	if r.store, err = r.cluster.store(); err != nil {
		return nil, err
	}
	cluster, err := r.store.ReadStatus(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		path, err := findPath(cluster, name)
		if err != nil {
			return nil, cmp.Or(r.clustersWith(ctx, name), err)
		}
		paths = append(paths, path)
	}
	if err := r.meet(ctx); err != nil {
		return nil, err
	}
	return paths, nil
}

// meet says which cluster is acted on, and finds out who asks and whether a daemon can answer.
func (r *pathRequest) meet(ctx context.Context) error {
	r.cluster.announce()
	holder, err := r.store.Holder(ctx)
	r.running, r.user = holder != "", r.store.User(ctx)
	return err
}

// clustersWith returns an error that names the clusters which do have the path, or nil.
func (r *pathRequest) clustersWith(ctx context.Context, name string) error {
	clusters, _ := r.store.ReadFleet(ctx) // It is only a hint.
	var names []string
	for _, cluster := range clusters {
		if _, err := findPath(cluster, name); err == nil {
			names = append(names, cluster.Cluster)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("cluster %s has no path %q; add --cluster with one of %s", r.cluster.Cluster, name, strings.Join(names, ", "))
}

// ask returns the path's status after the daemon has acted. It is empty if the path is gone.
func (r *pathRequest) ask(ctx context.Context, request state.Request) (status.Path, error) {
	waiting, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var err error
	request.User = r.user
	if r.answer, err = r.store.Ask(waiting, request); errors.Is(err, context.DeadlineExceeded) {
		return status.Path{}, fmt.Errorf("the daemon has not answered within %s; see `holdfast status` and its log", r.timeout)
	} else if err != nil {
		return status.Path{}, err
	}
	cluster, err := r.store.ReadStatus(ctx)
	after, _ := findPath(cluster, r.path.Path)
	return after, err
}

var errNoDaemon = errors.New("no daemon is running; start one with `holdfast run`")

// refusals returns what the daemon's answer says it did not do.
func (r *pathRequest) refusals() error {
	switch {
	case r.answer == nil:
		return errors.New("the daemon does not know this request; upgrade it")
	case len(r.answer.Refusals) > 0:
		return errors.New("refused:\n  " + strings.Join(r.answer.Refusals, "\n  "))
	}
	return nil
}
