package build

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

const chartFile = "Chart.yaml"

// Matters reports whether a file of this name can affect a plain folder.
func Matters(name string) bool {
	// The prefixes are macOS's resource forks and Emacs's lock files.
	if strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#") {
		return false
	}
	return recognize.IsKustomizationFile(name) || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// plainWalk reads a folder of manifests, in time linear in their size.
type plainWalk struct {
	*builder
	root Place
	skip map[string]bool
	// visited makes what links reach twice count once.
	visited map[Place]bool
}

func (b *builder) plain(root Place) {
	if b.job.NotPlain != "" {
		b.problems.Addf(b.job.Path, 0, "%s", b.job.NotPlain)
		return
	}
	walk := plainWalk{builder: b, root: root, skip: map[string]bool{}, visited: map[Place]bool{root: true}}
	for _, name := range b.job.Skip {
		walk.skip[path.Clean(name)] = true
	}
	walk.folder(root, b.job.Path)
}

// folder reads a folder, which the walk reached by the name given.
func (w plainWalk) folder(folder Place, reachedAs string) {
	listing := w.host(Question{Verb: List, Place: folder})
	if listing.Kind != Folder {
		w.problems.Addf(folder.Name, 0, "%s", cmp.Or(listing.Refusal, changedWhileRead))
		return
	}
	entries := slices.DeleteFunc(listing.Entries, func(entry Entry) bool {
		return w.skip[path.Join(reachedAs, entry.Name)] || w.skip[folder.join(entry.Name).Name]
	})
	if folder != w.root && w.holdsOwnBuild(folder, entries) {
		return
	}
	for _, entry := range entries {
		place := folder.join(entry.Name)
		hidden := strings.HasPrefix(entry.Name, ".")
		if hidden && !Matters(entry.Name) {
			continue
		}
		target := Answer{Kind: File, Place: place}
		if !entry.Regular {
			target = w.locate(place)
		}
		switch {
		case target.Kind == Absent || target.Kind == Refused:
			w.problems.Addf(place.Name, 0, "%s", cmp.Or(target.Refusal, changedWhileRead))
		case target.Kind == Folder && hidden, target.Kind == File && !Matters(entry.Name):
		case target.Kind == Folder && folder.within(target.Place):
			w.problems.Addf(place.Name, 0, "the symbolic link leads to a folder that contains it; remove it")
		case w.visited[target.Place]:
		case recognize.IsKustomizationFile(entry.Name):
			w.notef(place.Name, 0, "skipped, because the path's type is plain")
		case target.Kind == Folder:
			w.visited[target.Place] = true
			w.folder(target.Place, path.Join(reachedAs, entry.Name))
		default:
			w.visited[target.Place] = true
			w.file(target.Place)
		}
	}
}

// holdsOwnBuild refuses a folder whose files are patches or templates rather than objects.
func (w plainWalk) holdsOwnBuild(folder Place, entries []Entry) bool {
	for _, entry := range entries {
		switch file := folder.join(entry.Name).Name; {
		case recognize.IsKustomizationFile(entry.Name):
			w.problems.Addf(file, 0, "a kustomization lies inside the plain folder %s; "+
				"list its folder as a path of its own, or add a kustomization.yaml to %[1]s", w.job.Path)
			return true
		case entry.Name == chartFile:
			w.problems.Addf(file, 0, "a Helm chart lies inside the plain folder %s; list its folder as a path of its own", w.job.Path)
			return true
		}
	}
	return false
}

func (w plainWalk) file(place Place) {
	w.once("plain", place, func() {
		if data, ok := w.readPlain(place); ok {
			w.manifests(place.Name, data)
		}
	})
}

func (w plainWalk) manifests(file string, data []byte) {
	text, ok := w.decode(file, data)
	if !ok {
		return
	}
	afterObject := false
	for doc := range yamldoc.Documents(file, text) {
		switch {
		case doc.Root == nil:
			w.problems.Add(doc.Problems...)
		case recognize.IsKustomization(file, doc.Root):
			w.problems.Addf(file, doc.Root.Line,
				"this is a kustomization under a name that kustomize does not read; name it kustomization.yaml")
		case recognize.IsEncrypted(doc.Root):
			w.problems.Addf(file, doc.Root.Line, encrypted)
		case recognize.LooksLikeObject(doc.Root) || afterObject && recognize.LooksLikeFragment(doc.Root):
			afterObject = true
			w.problems.Add(doc.Problems...)
			w.eachObject(file, doc.Root, func(node *yaml.Node) { w.convert(file, node) })
		default:
			w.notef(file, doc.Root.Line, "skipped: not a Kubernetes object")
		}
	}
}

func (w plainWalk) convert(file string, node *yaml.Node) {
	if recognize.IsLocalConfig(node) {
		return
	}
	value, err := yamldoc.Value(file, node)
	if content, ok := value.(map[string]any); ok && err == nil {
		w.finish(content, file, node.Line, "")
	}
	w.problems.Add(err)
}
