package config

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// Layout is what kept files from being applied at the last commit in force. What is deployed widens when
// a commit says so, and never because one of these things is missing. Its JSON form is a stored format.
type Layout struct {
	// File is the configuration file, or empty for a repository without one.
	File string `json:"file,omitempty"`
	// Built lists, sorted, the paths whose folders are kustomizations or charts, and so hold patches and templates.
	Built []string `json:"built,omitempty"`
	// Apart lists the folders that the plain path around them leaves out, and would not apply as their own paths do.
	Apart []string `json:"apart,omitempty"`
}

// FileName is the configuration file that a setting stands for.
func FileName(setting string) string {
	name, _ := cleanPath(setting) // Load reports it.
	return cmp.Or(name, DefaultFile)
}

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name)
	return !errors.Is(err, fs.ErrNotExist)
}

// Absent reports whether the repository has no configuration, and so would be applied as a whole.
func Absent(fsys fs.FS, setting string) bool { return setting == "" && !exists(fsys, DefaultFile) }

// CheckFile refuses to go on without the file in force, or with another one while that exists, unless a switch is meant.
func (l Layout) CheckFile(fsys fs.FS, setting string, switching bool) error {
	switch file := FileName(setting); {
	case l.File == "":
	case l.File != file && exists(fsys, l.File) && !switching:
		return textfile.Problemf(l.File, 0, "this is the configuration in force, and not %s; pass %s, or --change-source to switch",
			file, shell.Join("--config", l.File))
	case Absent(fsys, setting):
		return textfile.Problemf(DefaultFile, 0,
			"the configuration file is missing, and without one the whole repository would be applied; "+
				"restore it, or name it with --config. To apply everything, commit one that lists `path: .`")
	}
	return nil
}

// CheckPaths refuses a configuration that drops a path, and thereby hands its files to the plain folder around it.
func (l Layout) CheckPaths(fsys fs.FS, c *Config) error {
	var problems textfile.Problems
	nest := newNesting(fsys, c)
	for _, folder := range l.Apart {
		if outer, taken := nest.enclosingPlainPath(folder); taken && !nest.folders[folder] && holdsManifests(fsys, folder) {
			problems.Addf(folder, 0, "this is no longer a path, so the plain folder %s would apply its files; "+
				"list it again, or delete or move the folder. To hand it over, first give it the settings of %[1]s", outer.Path)
		}
	}
	return problems.Err()
}

// Next returns the layout of a commit that comes into force. It also says, by path, why one must not be read as a plain folder.
func (l Layout) Next(fsys fs.FS, setting string, c *Config) (next Layout, notPlain map[string]string) {
	if !Absent(fsys, setting) {
		next.File = FileName(setting)
	}
	notPlain = map[string]string{}
	nest := newNesting(fsys, c)
	for _, p := range c.Paths {
		_, wasBuilt := slices.BinarySearch(l.Built, p.Path)
		switch {
		case p.Type == TypePlain:
		case isBuilt(fsys, p.Path):
			next.Built = append(next.Built, p.Path)
		case wasBuilt && exists(fsys, p.Path):
			next.Built = append(next.Built, p.Path)
			notPlain[p.Path] = "its kustomization.yaml or Chart.yaml is gone, and as a plain folder it would apply every file in it; " +
				"restore that file, or give the path `type: plain`"
		}
	}
	for _, folder := range slices.Compact(slices.Clone(c.Folders)) {
		outer, taken := nest.enclosingPlainPath(folder)
		if !taken {
			continue
		}
		inner, isHere := nest.paths[folder]
		if _, built := slices.BinarySearch(next.Built, folder); built || !isHere || !appliesSameWay(inner, outer) {
			next.Apart = append(next.Apart, folder)
		}
		if inner.Apply == ApplyNever && inner.Helm.Chart == "" && inner.Type != TypeHelmRelease && !exists(fsys, folder) {
			notPlain[outer.Path] = "the folder " + folder +
				" has `apply: never` and does not exist, so its files may lie here under another name; " +
				"correct that path, or remove it from the configuration"
		}
	}
	return next, notPlain
}

// appliesSameWay reports whether the outer path would apply the inner one's files as they are applied now, with the same rights.
func appliesSameWay(inner, outer Path) bool {
	return !inner.Observes() && inner.Apply == outer.Apply && inner.Helm.Chart == "" &&
		inner.ServiceAccount == outer.ServiceAccount && inner.Substitute == outer.Substitute
}

func isBuilt(fsys fs.FS, folder string) bool {
	entries, _ := fs.ReadDir(fsys, folder) // The render reports it.
	return slices.ContainsFunc(entries, isBuildFile)
}

func holdsManifests(fsys fs.FS, folder string) (found bool) {
	_ = fs.WalkDir(fsys, folder, func(name string, _ fs.DirEntry, _ error) error { // What cannot be read is not applied.
		if found = slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// nesting says which paths lie in which.
type nesting struct {
	fsys fs.FS
	// folders holds those of all clusters, and paths those of this one.
	folders map[string]bool
	paths   map[string]Path
	built   map[string]bool
}

func newNesting(fsys fs.FS, c *Config) nesting {
	n := nesting{fsys: fsys, folders: map[string]bool{}, paths: map[string]Path{}, built: map[string]bool{}}
	for _, folder := range c.Folders {
		n.folders[folder] = true
	}
	for _, p := range c.Paths {
		n.paths[p.Path] = p
	}
	return n
}

// enclosingPlainPath returns the path that applies a folder's files unless that is a path itself.
func (n nesting) enclosingPlainPath(folder string) (Path, bool) {
	for folder != "." && !isHidden(path.Base(folder)) {
		if folder = path.Dir(folder); !n.folders[folder] {
			continue
		}
		if _, known := n.built[folder]; !known {
			n.built[folder] = isBuilt(n.fsys, folder)
		}
		p, isHere := n.paths[folder]
		return p, isHere && !p.Observes() && (p.Type == TypePlain || p.Type == "" && p.Helm.Chart == "" && !n.built[folder])
	}
	return Path{}, false
}
