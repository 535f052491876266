package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// Load runs in the daemon on untrusted input, so all its work is bounded.
const (
	maxFileBytes    = 1 << 20
	maxPaths        = 10_000
	maxComparisons  = 2_000_000 // of a pattern with a name
	maxDependencies = 250_000
)

// Load reads the named file of a repository and resolves it against the
// repository's folders. An empty name means DefaultFile, which may be absent.
// The error lists every problem found, one a line. Paths may share the
// slices they hold, so callers must not change those.
func Load(fsys fs.FS, file string) (*Config, error) { return LoadFor(fsys, file, Cluster{}) }

// LoadFor is Load for one cluster.
func LoadFor(fsys fs.FS, file string, cluster Cluster) (*Config, error) {
	if file != "" {
		name, err := cleanPath(file)
		if err != nil {
			return nil, fmt.Errorf("configuration file %w", err)
		}
		return loadFile(fsys, name, cluster)
	}

	root, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, fmt.Errorf("listing the repository: %w", err)
	}
	misnamed := slices.IndexFunc(root, func(entry fs.DirEntry) bool { return resemblesDefaultFile(entry.Name()) })
	if !slices.ContainsFunc(root, func(entry fs.DirEntry) bool { return entry.Name() == DefaultFile }) {
		if misnamed >= 0 {
			return nil, textfile.Problemf(root[misnamed].Name(), 0,
				"the configuration is read from %s only; rename this file, or name it with --config", DefaultFile)
		}
		return withoutFile(fsys, root, cluster)
	}
	config, err := loadFile(fsys, DefaultFile, cluster)
	if err == nil && misnamed >= 0 {
		config.Notes = append(config.Notes, textfile.Messagef(root[misnamed].Name(), 0, "not read, because %s exists", DefaultFile))
	}
	return config, err
}

func resemblesDefaultFile(name string) bool {
	core := strings.TrimSuffix(strings.Trim(strings.ToLower(name), ". "), ".txt")
	return name != DefaultFile && (core == DefaultFile || core == "holdfast.yml")
}

func loadFile(fsys fs.FS, file string, cluster Cluster) (*Config, error) {
	text, err := readText(fsys, file)
	if err != nil {
		return nil, err
	}
	p := &parser{file: file, cluster: cluster}
	written, children := p.setChildrenAside(p.parse(text))
	config := p.resolve(fsys, p.substituteNames(written))
	if config != nil {
		config.children.file, config.children.overrides = file, children
		p.checkRoots(config.Paths)
		p.selectForCluster(config)
		config.Folders = append(config.Folders, p.foldersOfOthers(fsys, written)...)
		slices.Sort(config.Folders)
	}
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	return config, nil
}

func readText(fsys fs.FS, file string) ([]byte, error) {
	info, err := fs.Stat(fsys, file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, textfile.Problemf(file, 0, "the configuration file does not exist; commit it, or correct --config")
	case err != nil:
		return nil, fmt.Errorf("reading the configuration: %w", err)
	case info.IsDir():
		return nil, textfile.Problemf(file, 0, "this is a folder; the configuration must be a file")
	case info.Size() > maxFileBytes:
		return nil, textfile.Problemf(file, 0, "the file is larger than 1 MiB; shorten it with defaults and patterns such as apps/*")
	}
	data, err := fs.ReadFile(fsys, file)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return textfile.Decode(file, data)
}

// withoutFile makes the root the only path, unless that would apply the raw
// inputs of the kustomizations or charts below it.
func withoutFile(fsys fs.FS, root []fs.DirEntry, cluster Cluster) (*Config, error) {
	config := &Config{Paths: []Path{Defaults(".")}}
	if (&parser{cluster: cluster}).selectForCluster(config); slices.ContainsFunc(root, isBuildFile) {
		return config, nil
	}
	var found string
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && isHidden(entry.Name()):
			return fs.SkipDir
		case isBuildFile(entry):
			found = name
			return fs.SkipAll
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing the repository: %w", err)
	}
	if found == "" {
		return config, nil
	}
	return nil, fmt.Errorf("%w\n\nversion: 1\npaths:\n  - path: %q",
		textfile.Problemf(found, 0, "the repository has no %s and cannot be applied as one plain folder; "+
			"write a %[1]s at its root that lists the folders to sync, such as", DefaultFile),
		path.Dir(found))
}

func isBuildFile(entry fs.DirEntry) bool {
	name := entry.Name()
	return !entry.IsDir() && (name == "Chart.yaml" || slices.Contains(konfig.RecognizedKustomizationFileNames(), name))
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

// cleanPath accepts a path as people type it, on Windows too.
func cleanPath(text string) (string, error) {
	slashed := strings.ReplaceAll(strings.TrimSpace(text), `\`, "/")
	name := path.Clean(slashed)
	switch {
	case slashed == "":
		return "", errors.New(`"" is empty; write . for the repository's root`)
	case path.IsAbs(name), len(name) > 2 && name[1:3] == ":/", strings.Contains(slashed, "://"):
		return "", fmt.Errorf("%q is not relative; write it from the repository's root, like apps/web", text)
	case !fs.ValidPath(name):
		return "", fmt.Errorf("%q leaves the repository; write it from the repository's root, like apps/web", text)
	}
	return name, nil
}
