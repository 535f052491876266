package build

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// maxChartDepth ends a loop of dependencies or of links.
const maxChartDepth = 32

// localChart loads a chart of the repository with its dependencies, or returns nil after reporting why not.
func (b *builder) localChart(folder Place, at origin, depth int) *chart.Chart {
	if depth > maxChartDepth {
		b.problems.Addf(at.file, at.line, "the chart depends on itself; remove that dependency")
		return nil
	}
	loaded := b.chartIn(folder, at)
	if loaded == nil || !b.addDependencies(loaded, b.locate(folder).Place, depth) {
		return nil
	}
	return loaded
}

// addDependencies does what helm dependency build would, for those that charts/ does not hold.
func (b *builder) addDependencies(c *chart.Chart, folder Place, depth int) bool {
	at, vendored := origin{file: b.label(folder.join(chartFile))}, slices.Clone(c.Dependencies())
	complete := true
	for _, wanted := range c.Metadata.Dependencies {
		if slices.ContainsFunc(c.Dependencies(), func(held *chart.Chart) bool { return satisfies(held, wanted) }) {
			continue
		}
		// Helm too makes do with the version that charts/ holds.
		if slices.ContainsFunc(vendored, func(held *chart.Chart) bool { return held.Name() == wanted.Name }) {
			b.notef(at.file, 0, "charts/ holds another version of %s than %s; run helm dependency update", wanted.Name, wanted.Version)
			continue
		}
		var found *chart.Chart
		switch local, isLocal := strings.CutPrefix(wanted.Repository, "file://"); {
		case isLocal && !path.IsAbs(local):
			found = b.localChart(folder.join(local), at, depth+1)
		case isLocal || !strings.Contains(wanted.Repository, "://"):
			b.problems.Addf(at.file, 0, "the dependency %s %s is not in charts/; "+
				"commit it there, or give its repository as a URL or a relative file:// path", wanted.Name, wanted.Version)
		default:
			found = b.remoteChart(Archive{Repo: wanted.Repository, Name: wanted.Name, Version: lockedVersion(c, wanted)}, at)
		}
		if found == nil && b.unfetched {
			complete = false // The others are needed too.
			continue
		} else if found == nil {
			return false
		}
		if !satisfies(found, wanted) {
			b.problems.Addf(at.file, 0, "the dependency %s %s leads to %s %s; correct one of them",
				wanted.Name, wanted.Version, found.Name(), found.Metadata.Version)
			return false
		}
		c.AddDependency(found)
	}
	return complete
}

func satisfies(c *chart.Chart, wanted *chart.Dependency) bool {
	return c.Name() == wanted.Name && (wanted.Version == "" || chartutil.IsCompatibleRange(wanted.Version, c.Metadata.Version))
}

func lockedVersion(c *chart.Chart, wanted *chart.Dependency) string {
	if c.Lock != nil {
		for _, locked := range c.Lock.Dependencies {
			if locked != nil && locked.Name == wanted.Name && locked.Repository == wanted.Repository &&
				chartutil.IsCompatibleRange(wanted.Version, locked.Version) {
				return locked.Version
			}
		}
	}
	return wanted.Version
}

// chartIn loads the files of a chart's folder, or a packaged chart.
func (b *builder) chartIn(place Place, at origin) *chart.Chart {
	found := b.locate(place)
	if found.Kind == File {
		data, ok := b.read(place)
		if !ok {
			return nil
		}
		return b.unpack(data, origin{file: b.label(place)})
	}
	if found.Kind != Folder || b.locate(found.Place.join(chartFile)).Kind != File {
		b.problems.Addf(at.file, at.line, "%s: %s",
			b.label(place), cmp.Or(found.Refusal, "there is no Chart.yaml; commit the chart, or name its chart, repo and version"))
		return nil
	}
	walk := chartWalk{builder: b, rules: ignore.Empty(), ok: true}
	if rules := found.Place.join(ignore.HelmIgnore); b.locate(rules).Kind == File {
		data, _ := b.read(rules)
		text, err := textfile.Decode(b.label(rules), data)
		if err == nil {
			walk.rules, err = ignore.Parse(bytes.NewReader(text))
		}
		if err != nil {
			b.problems.Addf(b.label(rules), 0, "%v; correct it", err)
			return nil
		}
	}
	walk.rules.AddDefaults()
	if walk.folder(found.Place, ""); !walk.ok {
		return nil
	}
	loaded, err := loader.LoadFiles(walk.files)
	if err != nil {
		b.problems.Addf(b.label(found.Place.join(chartFile)), 0, "%v; check the chart with helm lint", err)
		return nil
	}
	return loaded
}

func (b *builder) unpack(data []byte, at origin) *chart.Chart {
	loaded, err := loader.LoadArchive(bytes.NewReader(data))
	if err != nil {
		b.problems.Addf(at.file, at.line, "the chart's archive cannot be read: %v; package it again with helm package", err)
		return nil
	}
	return loaded
}

type chartWalk struct {
	*builder
	rules *ignore.Rules
	files []*archive.BufferedFile
	ok    bool
}

// folderOrFile is all that .helmignore's rules ask of a file.
type folderOrFile struct {
	fs.FileInfo
	isFolder bool
}

func (f folderOrFile) IsDir() bool { return f.isFolder }

func (w *chartWalk) folder(folder Place, inside string) {
	listing := w.host(Question{Verb: ListAll, Place: folder})
	if listing.Kind != Folder || strings.Count(inside, "/") > maxChartDepth {
		w.problems.Addf(w.label(folder), 0, "%s", cmp.Or(listing.Refusal, "a symbolic link leads to a folder that contains it; remove it"))
		w.ok = false
		return
	}
	for _, entry := range listing.Entries {
		place, name := listing.Place.join(entry.Name), path.Join(inside, entry.Name)
		isFolder := !entry.Regular && w.locate(place).Kind == Folder
		switch {
		case !w.ok || w.rules.Ignore(name, folderOrFile{isFolder: isFolder}):
		case isFolder:
			w.folder(place, name)
		default:
			w.file(place, name)
		}
	}
}

func (w *chartWalk) file(place Place, name string) {
	label, base := w.label(place), path.Base(name)
	data, ok := w.read(place)
	isTemplate := slices.Contains(strings.Split(path.Dir(name), "/"), "templates")
	isOwn := (base == valuesFile || base == chartFile || base == "Chart.lock") &&
		(name == base || path.Base(path.Dir(path.Dir(name))) == "charts")
	if ok && (isTemplate || isOwn) {
		data, ok = w.decrypt(label, place, data)
	}
	if text, err := textfile.Decode(label, data); err == nil && (isTemplate || isOwn || strings.HasPrefix(name, "crds/")) {
		data = text
	}
	if ok && isOwn {
		_, ok = w.parseValues(label, data)
	}
	w.files, w.ok = append(w.files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\uFEFF"))}), w.ok && ok
}
