// Package terraform plans a folder with OpenTofu or Terraform, and reads drift from the plan. It never applies.
package terraform

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/source"
)

// maxJobBytes bounds the files of one plan.
const maxJobBytes = 128 << 20

// Job is all that a runner gets: it sees no other file of the repository.
type Job struct {
	Folder   string              `json:"folder"`
	Files    map[string]File     `json:"files"`
	Settings config.Terraform    `json:"settings"`
	Ignore   []config.IgnoreRule `json:"ignore,omitempty"`
	Timeout  time.Duration       `json:"timeout"`
}

// File is one file of a job.
type File struct {
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

// Runner plans jobs. Neither its reports nor its errors hold a value that is known to be sensitive.
type Runner interface {
	Plan(context.Context, Job) (Report, error)
}

// Sources holds the Git hash of each file and folder that went into a job.
type Sources map[string]string

// Unchanged reports whether the snapshot would give the same job.
func (s Sources) Unchanged(snapshot *source.Snapshot) bool {
	for name, hash := range s {
		if snapshot.Hash(name) != hash {
			return false
		}
	}
	return s != nil
}

var (
	// LocalModule matches the source of a module in the same repository. Its group is the relative path.
	LocalModule = lazy.MustCompile(`\bsource"?\s*[=:]\s*"(\.\.?/[^"$]*)"`)
	// ConfigurationFile matches the names of the files that make up a module.
	ConfigurationFile = lazy.MustCompile(`\.(tf|tofu)(\.json)?$`)
)

type collector struct {
	snapshot *source.Snapshot
	job      Job
	sources  Sources
	size     int
	problems textfile.Problems
}

// Collect gathers a path's folder, the local modules that it uses, and what its settings name.
// The sources are valid with an error too.
func Collect(snapshot *source.Snapshot, settings config.Path) (Job, Sources, error) {
	c := &collector{snapshot: snapshot, sources: Sources{}, job: Job{
		Folder: settings.Path, Files: map[string]File{}, Settings: settings.Terraform,
		Ignore: settings.IgnoreFields, Timeout: settings.Timeout,
	}}
	c.add(settings.Path, 0)
	for _, name := range slices.Concat(settings.Terraform.Include, settings.Terraform.VarFiles, settings.Terraform.BackendConfig) {
		c.add(path.Join(settings.Path, name), 0)
	}
	hasConfiguration := false
	for name, file := range c.job.Files {
		own := path.Dir(name) == settings.Path
		hasConfiguration = hasConfiguration || own && ConfigurationFile.MatchString(name)
		isVariables := own && (strings.Contains(name, ".auto.tfvars") || strings.HasPrefix(path.Base(name), "terraform.tfvars")) ||
			slices.ContainsFunc(settings.Terraform.VarFiles, func(listed string) bool { return path.Join(settings.Path, listed) == name })
		if isVariables && bytes.Contains(file.Data, []byte(sops.CipherMark)) {
			c.problems.Addf(name, 0,
				"variables are not decrypted for a plan, which would put them on a disk; pass them as TF_VAR_ variables of the runner")
		}
	}
	if !hasConfiguration && c.problems.Err() == nil {
		c.problems.Addf(settings.Path, 0, "the type is terraform, but the folder has no .tf file; correct the path")
	}
	return c.job, c.sources, c.problems.Err()
}

// add follows links, and gives the runner what they lead to.
func (c *collector) add(name string, depth int) {
	const maxDepth = 40
	if _, seen := c.sources[name]; seen || c.size > maxJobBytes {
		return
	}
	c.sources[name] = c.snapshot.Hash(name)
	info, err := c.snapshot.Stat(name)
	switch {
	case !fs.ValidPath(name) || depth > maxDepth:
		c.problems.Addf(name, 0, "it leaves the repository, or is part of a loop of links; point it inside")
	case errors.Is(err, fs.ErrNotExist):
		c.problems.Addf(name, 0, "it does not exist; commit it, or correct what names it")
	case err != nil:
		c.problems.Add(err)
	case info.IsDir():
		entries, err := c.snapshot.ReadDir(name)
		c.problems.Add(err)
		for _, entry := range entries {
			if entry.Name() != ".terraform" {
				c.add(path.Join(name, entry.Name()), depth+1)
			}
		}
	default:
		c.addFile(name, info, depth)
	}
}

func (c *collector) addFile(name string, info fs.FileInfo, depth int) {
	data, err := c.snapshot.ReadFile(name)
	if c.size += len(data); c.size > maxJobBytes {
		err = textfile.Problemf(c.job.Folder, 0, "the plan's files are larger than %d MiB; move out what it does not read", maxJobBytes>>20)
	}
	c.problems.Add(err)
	c.job.Files[name] = File{Data: data, Executable: info.Mode()&0o100 != 0}
	if !ConfigurationFile.MatchString(name) {
		return
	}
	for _, match := range LocalModule.FindAllSubmatch(data, -1) {
		// It may stand in a comment. If a module is missing, the plan says so.
		module := path.Join(path.Dir(name), string(match[1]))
		if _, err := c.snapshot.Stat(module); err == nil {
			c.add(module, depth)
		} else if fs.ValidPath(module) {
			c.sources[module] = c.snapshot.Hash(module)
		}
	}
}
