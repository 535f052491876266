package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/internal/ask"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
)

const objectHelp = "An object such as deploy/web, or deploy/NAMESPACE/web, may stand for its path."

// pathRequest is what the commands share that ask the daemon to act on a path.
type pathRequest struct {
	ask.Asker
	cluster clusterFlags
}

// bind makes act the command's work, with the path looked up.
func (r *pathRequest) bind(command *cobra.Command, act func(context.Context) error) *cobra.Command {
	r.cluster.register(command.Flags())
	command.Flags().DurationVar(&r.Timeout, "timeout", 2*time.Minute, "how long to wait for the daemon")
	takesObject := command.Args != nil
	if !takesObject {
		command.Args = cobra.ExactArgs(1)
	}
	command.Long = cmp.Or(command.Long, command.Short+".") + "\n" + objectHelp
	command.ValidArgsFunction = r.cluster.completeTargets
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		ctx := command.Context()
		if len(args) > 1 && !strings.Contains(args[1], "/") {
			return usage("name the object as KIND/NAME, such as Deployment/web")
		}
		matches, err := r.open(ctx, args[:1])
		if err != nil {
			return err
		}
		if r.Match = matches[0]; len(args) > 1 {
			r.Only = r.ObjectIn(ctx, args[1])
			r.Match = lookup.Match{Cluster: r.Cluster, Path: r.Path}
		} else if takesObject && r.IsObject() {
			r.Only = r.Object.Spelling()
		}
		return act(ctx)
	}
	return command
}

// open finds the cluster's state, and each path that is named, once.
func (r *pathRequest) open(ctx context.Context, names []string) (matches []lookup.Match, err error) {
	r.cluster.assumeOnly(ctx)
	query, err := r.cluster.query()
	if err != nil {
		return nil, err
	}
	if r.Cluster, err = query.Cluster(ctx); err != nil {
		return nil, err
	}
	for _, name := range names {
		found, err := lookup.Find(ctx, []*lookup.Cluster{r.Cluster}, name)
		if err != nil {
			return nil, cmp.Or(r.Cluster.Elsewhere(ctx, name), err)
		} else if found[0].IsObject() {
			stderr.Linef("%s", found[0])
		}
		if !slices.ContainsFunc(matches, func(m lookup.Match) bool { return m.Path.Path == found[0].Path.Path }) {
			matches = append(matches, found[0])
		}
	}
	if err := r.meet(ctx); err != nil {
		return nil, err
	}
	return matches, nil
}

// meet says which cluster is acted on, and finds out who asks and whether a daemon can answer.
func (r *pathRequest) meet(ctx context.Context) error {
	r.Out, r.cluster.Cluster = stdout, r.Cluster.Name()
	r.cluster.announce()
	return r.Meet(ctx)
}
