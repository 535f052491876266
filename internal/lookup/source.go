package lookup

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

// Follower returns the cluster whose stored source stands in for --repo, or nil if there is none. Unless one is named, that is the
// cluster which `sync` would take, or a hub that only serves others.
func (q Query) Follower(ctx context.Context) (*Cluster, error) {
	clusters, err := q.Clusters(ctx)
	clusters = slices.DeleteFunc(clusters, func(c *Cluster) bool { return c.Status.Source.Repo == "" || c.Status.Member && !q.Named })
	if err != nil || len(clusters) == 0 {
		return nil, err
	} else if len(clusters) == 1 {
		return clusters[0], nil
	}
	own, err := installation.OwnCluster(ctx, q.Store)
	return clusters[max(slices.IndexFunc(clusters, func(c *Cluster) bool { return c.Name() == own }), 0)], err
}

// Ref returns the branch or the tag that the cluster follows, or neither for the default branch.
func (c *Cluster) Ref() (branch, tag string) {
	if name, isBranch := strings.CutPrefix(c.Status.Source.Ref, "refs/heads/"); isBranch {
		return name, ""
	} else if name, isTag := strings.CutPrefix(c.Status.Source.Ref, "refs/tags/"); isTag {
		return "", name
	}
	return "", ""
}

// SourceFlags names the cluster's source as a command line would.
func (c *Cluster) SourceFlags() string {
	words := []string{"--repo", c.Status.Source.URL()}
	if branch, tag := c.Ref(); branch != "" {
		words = append(words, "--branch", branch)
	} else if tag != "" {
		words = append(words, "--tag", tag)
	}
	if file := c.ConfigFile(); file != "" {
		words = append(words, "--config", file)
	}
	return shell.Join(words...)
}

// ConfigFile is the cluster's --config, or empty for the default.
func (c *Cluster) ConfigFile() string {
	if layout := c.Status.Layout; layout != nil && layout.File != config.DefaultFile {
		return layout.File
	}
	return ""
}

// HasPathIn reports whether the name is that of one of the cluster's paths, or of a folder with one in it.
func (c *Cluster) HasPathIn(name string) bool {
	return len(Selection{folder: name}.Of(c.Status).Paths) > 0
}

// MayFollow reports whether the current folder's files, which have no configuration, may be a work tree of the cluster's repository.
func (c *Cluster) MayFollow(files fs.FS) bool {
	if file := c.ConfigFile(); file != "" {
		_, err := fs.Stat(files, file)
		return err == nil
	}
	// Without a configuration, the whole repository is one path, and any folder may hold its manifests.
	isWhole := c.Status.Layout != nil && c.Status.Layout.File == ""
	if isWhole && gitDirAt(".") != "" {
		return true
	}
	top, _ := fs.ReadDir(files, ".") // What cannot be read is not it.
	return slices.ContainsFunc(top, func(entry fs.DirEntry) bool {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(entry.Name())) && entry.Name()[0] != '.'
		return entry.IsDir() && c.HasPathIn(entry.Name()) || isManifest && isWhole
	})
}
