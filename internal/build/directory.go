package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/gobwas/glob"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/jsonnet"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

const skipFileMark = "+argocd:skip-file-rendering"

// directoryWalk reads a folder as Argo CD's directory source does.
type directoryWalk struct {
	plainWalk
	// include and exclude are nil where they are not given.
	include, exclude glob.Glob
}

func (b *builder) directory(root Place) {
	compile := func(pattern string) glob.Glob {
		if pattern == "" {
			return nil
		}
		compiled, err := glob.Compile(pattern)
		if err != nil {
			b.problems.Addf(b.job.Path, 0, "%q is no valid pattern of files; close each [ and {", pattern)
			return nil
		}
		return compiled
	}
	options := b.part.Directory
	directoryWalk{plainWalk{builder: b, root: root}, compile(options.Include), compile(options.Exclude)}.walk(".")
}

func (w directoryWalk) walk(inside string) {
	listing := w.host(Question{Verb: ListAll, Place: w.root.join(inside)})
	if listing.Kind != Folder {
		w.problems.Addf(w.label(w.root.join(inside)), 0, "%s", cmp.Or(listing.Refusal, changedWhileRead))
	}
	for _, entry := range listing.Entries {
		name := path.Join(inside, entry.Name)
		place, wanted, recurse := w.root.join(name), w.wants(name), w.part.Directory.Recurse
		if !wanted && (entry.Regular || !recurse) || w.isSkipped(place) {
			continue
		}
		switch found := w.locate(place); {
		case found.Kind == Refused:
			w.problems.Addf(w.label(place), 0, "%s", found.Refusal)
		case found.Kind == Folder && recurse && found.Place == place:
			w.walk(name)
		case found.Kind == File && wanted:
			w.once("directory", place, func() { w.take(place) })
		}
	}
}

func (w directoryWalk) wants(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name)) &&
		(w.include == nil || w.include.Match(name)) && (w.exclude == nil || !w.exclude.Match(name))
}

func (w directoryWalk) take(place Place) {
	data, ok := w.read(place)
	switch label := w.label(place); {
	case !ok || bytes.Contains(data, []byte(skipFileMark)):
	case path.Ext(place.Name) == ".jsonnet":
		w.evaluate(place)
	case recognize.IsOtherText(data):
		w.notef(label, 0, "skipped: not a Kubernetes object")
	default:
		if data, ok = w.decrypt(label, place, data); ok {
			w.manifests(label, data)
		}
	}
}

// evaluate takes the object or the list of objects that a Jsonnet file gives. Nothing is decrypted for it, so its messages can be shown.
func (w directoryWalk) evaluate(place Place) {
	w.memory.effects++ // It may import other files.
	label := w.label(place)
	text, err := jsonnet.Evaluate(place.Name, w.root.Name, w.part.Directory.Jsonnet, func(name string) ([]byte, error) {
		switch answer := w.host(Question{Verb: Read, Place: Place{place.Tree, name}}); answer.Kind {
		case File:
			return answer.Data, nil
		case Refused:
			return nil, errors.New(answer.Refusal)
		default:
			return nil, fs.ErrNotExist
		}
	})
	if err != nil {
		w.problems.Addf(label, 0, "%v", err)
		return
	}
	// The output has no lines in the file, so all of it is put on the first.
	var line bytes.Buffer
	_ = json.Compact(&line, []byte(text)) // It is JSON.
	for doc := range yamldoc.Documents(label+".json", line.Bytes()) {
		w.problems.Add(doc.Problems...)
		nodes := []*yaml.Node{doc.Root}
		if doc.Root == nil || doc.Root.Kind == yaml.SequenceNode {
			nodes = yamldoc.Items(doc.Root)
		}
		for _, node := range nodes {
			w.eachObject(label, node, func(node *yaml.Node) { w.convert(label, node) })
		}
	}
}
