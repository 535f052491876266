package build

import (
	"bytes"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/explain"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

var deprecatedKeys = lazy.MustCompile(`'(\w+)' is deprecated. Please use '(\w+)'`)

// kustomization is one parsed kustomization file.
type kustomization struct {
	types.Kustomization
	folder Place
	label  string
	input  *input
	// name is that of its file. Files and bases hold what its references have led to.
	name  string
	files map[string]*input
	bases map[string]*kustomization
	// lines holds where each key or value first appears.
	lines map[string]int
	// chartObjects is what its helmCharts gave, for the namespace chartNamespace.
	chartObjects   []declaration
	chartNamespace *string
}

func newKustomization(folder Place, name, label string) *kustomization {
	return &kustomization{
		folder: folder, name: name, label: label, lines: map[string]int{}, files: map[string]*input{}, bases: map[string]*kustomization{},
	}
}

// kustomizationFiles returns the names in a folder that kustomize would read.
func (b *builder) kustomizationFiles(folder Place) []string {
	return slices.DeleteFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		kind := b.locate(folder.join(name)).Kind
		return kind == Absent || kind == Folder
	})
}

// load returns the kustomization of a folder that has one, or nil if it is broken.
func (k *kustomizer) load(folder Place) *kustomization {
	loaded, known := k.kustomizations[folder]
	if !known {
		loaded = k.parse(folder)
		k.kustomizations[folder] = loaded
	}
	return loaded
}

func (k *kustomizer) parse(folder Place) *kustomization {
	names := k.kustomizationFiles(folder)
	parsed := newKustomization(folder, names[0], k.label(folder.join(names[0])))
	if len(names) > 1 {
		k.problems.Addf(parsed.label, 0, "the folder also has a %s; keep one", names[1])
		return nil
	}
	if parsed.input = k.open(parsed, names[0], names[0]); parsed.input == nil {
		return nil
	}
	roots, ok := k.documents(parsed.input)
	if !ok {
		return nil
	}
	if len(roots) == 0 {
		k.problems.Addf(parsed.label, 0, "the kustomization is empty; list its resources, or write resources: []")
		return nil
	}
	if len(roots) > 1 {
		k.notef(parsed.label, roots[1].Line, "skipped: kustomize reads only the first document")
	}
	parsed.index(roots[0])
	// Kustomize would take a leading empty document for the whole file.
	lines := bytes.SplitAfterN(parsed.input.text, []byte("\n"), roots[0].Line)
	parsed.input.text = lines[len(lines)-1]

	if err := parsed.Unmarshal(parsed.input.text); err != nil && !k.readAsFlux(parsed) {
		line, text := explain.Fields(err.Error(), parsed.lines)
		k.problems.Addf(parsed.label, line, "%s", text)
		return nil
	}
	for _, warning := range *parsed.CheckDeprecatedFields() {
		if keys := deprecatedKeys.FindStringSubmatch(warning); keys != nil {
			k.notef(parsed.label, parsed.lines[keys[1]], "%s is deprecated; use %s", keys[1], keys[2])
		}
	}
	parsed.FixKustomization()
	if len(parsed.EnforceFields()) > 0 {
		k.problems.Addf(parsed.label, parsed.lines["kind"], "the type is not one of kustomize's; write %s with %s, or %s with %s",
			types.KustomizationKind, types.KustomizationVersion, types.ComponentKind, types.ComponentVersion)
		return nil
	}
	for _, image := range parsed.Images {
		// Kustomize takes the name for a regular expression, and panics on a bad one.
		if _, err := regexp.Compile(image.Name); err != nil {
			k.problems.Addf(parsed.label, parsed.lines[image.Name], "this is not the name of an image; write one like example.com/team/web")
		}
	}
	k.customSchema = k.customSchema || len(parsed.OpenAPI) > 0
	return parsed
}

func (c *kustomization) index(node *yaml.Node) {
	if _, known := c.lines[node.Value]; !known && node.Kind == yaml.ScalarNode {
		c.lines[node.Value] = node.Line
	}
	for _, child := range node.Content {
		c.index(child)
	}
}

// documents decodes and checks a YAML input, and has kustomize given the decoded text.
func (k *kustomizer) documents(in *input) (roots []*yaml.Node, ok bool) {
	if in.data == nil && in.text != nil {
		return nil, true // It was not fetched.
	}
	text, ok := k.decode(in.label, in.data)
	if !ok {
		return nil, false
	}
	in.text = text
	for doc := range yamldoc.Documents(in.label, text) {
		if recognize.IsEncrypted(doc.Root) {
			k.problems.Addf(in.label, doc.Root.Line, encrypted)
			return nil, false
		}
		k.problems.Add(doc.Problems...)
		ok = ok && len(doc.Problems) == 0
		if doc.Root != nil {
			roots = append(roots, doc.Root)
		}
	}
	return roots, ok
}
