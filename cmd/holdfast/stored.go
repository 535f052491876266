package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/forge"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/source"
	"github.com/holdfast-gitops/holdfast/sync"
)

const nameTheRepository = "name the repository with --repo or HOLDFAST_REPO"

// follower returns the cluster whose stored source stands in for --repo.
func (f *clusterFlags) follower(ctx context.Context) (*lookup.Cluster, error) {
	query, err := f.query()
	var stored *lookup.Cluster
	if err == nil {
		stored, err = query.Follower(ctx)
	}
	switch {
	case errors.As(err, new(lookup.AbsentError)):
		return nil, err
	case err != nil:
		return nil, usage("%s, since the stored state does not tell it: %w", nameTheRepository, err)
	case stored == nil:
		return nil, usage(nameTheRepository)
	}
	return stored, nil
}

// checkNames fails for a --cluster or a -n that is most likely a slip. With its labels, a cluster may be one that is yet to come.
func (f *clusterFlags) checkNames(ctx context.Context) error {
	query, err := f.query()
	if err != nil || f.labels != nil || !query.Named && !query.Namespaced {
		return err
	}
	if _, err := query.Clusters(ctx); errors.As(err, new(lookup.AbsentError)) {
		return err
	}
	return nil // The command meets any other error, if it needs the state.
}

// pathsOf replaces each object by its paths. All else stays, since Git may have paths that the state does not.
func (f *clusterFlags) pathsOf(ctx context.Context, args []string) (paths []string, err error) {
	if len(args) == 0 {
		return nil, nil
	}
	clusters, err := f.fleet(ctx)
	if err != nil {
		return args, nil // The command meets the error, if it needs the state.
	}
	for _, arg := range args {
		selection, err := lookup.Select(ctx, clusters, arg)
		if errors.As(err, new(lookup.AmbiguousError)) {
			return nil, err
		} else if len(selection.Matches) == 0 || !selection.Matches[0].IsObject() {
			paths = append(paths, arg)
			continue
		}
		for _, match := range selection.Matches {
			if !slices.Contains(paths, match.Path.Path) {
				stderr.Linef("%s", match)
				paths = append(paths, match.Path.Path)
			}
		}
	}
	return paths, nil
}

// authorizeStored is authorize for a URL from the state. Whoever can write that chooses the host, so a token goes there only if
// the user has named it too: by a remote of the work tree, by the token's own name, or by the API's address.
func (f *syncFlags) authorizeStored(remote *source.Options) error {
	if lookup.IsClonedAt(".", remote.URL) {
		return f.authorize(remote)
	}
	kind := forge.Kind(f.forge.kind)
	takesAnyHost := kind == forge.Gitea || kind == forge.GitLab && forge.ParseRemote(remote.URL).Host != "gitlab.com"
	if err := f.addKeys(remote); err != nil || takesAnyHost && f.forge.address == "" {
		return err
	}
	return f.forge.authorize(remote)
}

// openStored opens the repository that is named, or else the cluster's.
func (f *syncFlags) openStored(ctx context.Context, cluster *clusterFlags) (*source.Remote, error) {
	if f.remote.URL != "" {
		return f.open()
	}
	stored, err := cluster.follower(ctx)
	if err != nil {
		return nil, err
	}
	options := f.remote
	if options.URL = stored.Status.Source.URL(); options.Branch+options.Tag == "" {
		options.Branch, options.Tag = stored.Ref()
	}
	if err := f.authorizeStored(&options); err != nil {
		return nil, err
	}
	f.configFile = cmp.Or(f.configFile, stored.ConfigFile())
	stderr.Linef("Reading %s, which cluster %s follows", stored.Status.Source, stored.Name())
	remote, err := source.Open(f.withLimits(options))
	if err == nil {
		if s := stored.Status; s.Branch != "" && remote.Ref() == s.Source.Ref {
			remote.Resume(source.Position{Branch: s.Branch, Revision: s.Revision, Default: s.DefaultBranch})
		}
		if _, err = remote.Fetch(ctx); err == nil {
			return remote, nil
		}
		_ = remote.Close()
	}
	if options.TokenFunc != nil || !strings.HasPrefix(options.URL, "http") {
		return nil, err
	}
	return nil, fmt.Errorf("%w\nyour tokens go only to a host that you name; to use them, add %s", err, stored.SourceFlags())
}

// askDaemon is a sync without --repo. It never reads the repository, since what the state names is no reason to deploy with the
// user's rights.
func (c *syncCommand) askDaemon(ctx context.Context) error {
	if c.sync.remote.Branch+c.sync.remote.Tag != "" || c.sync.changeSource {
		return usage("%s, since --branch, --tag and --change-source need it", nameTheRepository)
	}
	stored, err := c.cluster.follower(ctx)
	if err != nil {
		return err
	}
	c.cluster.Cluster = stored.Name()
	if err := stored.ReadWriter(ctx); err != nil {
		return err
	} else if stored.Writer.Holder == "" {
		return usage("no daemon is running; to sync from here, with your own rights, add %s", stored.SourceFlags())
	}
	options := sync.Options{Namespace: c.cluster.Namespace, Cluster: c.cluster.Cluster, ConfigFile: c.sync.configFile}
	var logErr error
	options.Logger, logErr = c.log.logger()
	if options.Config, err = c.cluster.config(); err != nil || logErr != nil {
		return cmp.Or(err, logErr)
	}
	c.cluster.announce()
	result, err := sync.Run(ctx, options, nil)
	if result.Steps == nil || err != nil && len(result.Steps) == 0 {
		return err
	}
	return cmp.Or(err, printPlan(result, c.output, true))
}
