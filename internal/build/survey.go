package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// maxVisits stops bases that each include the next several times.
const maxVisits = 10_000

// survey checks a folder's kustomization and all it refers to, and returns the
// objects that it is expected to yield. A component also acts on those of its parent.
func (k *kustomizer) survey(folder Place, declared []declaration) []declaration {
	c := k.load(folder)
	if c == nil {
		return declared
	}
	if k.visits++; k.visits > maxVisits {
		k.problems.Addf(k.job.Path, 0, "the kustomization includes bases more than %d times; split the path", maxVisits)
		return declared
	}
	k.ancestors = append(k.ancestors, folder)
	defer func() { k.ancestors = k.ancestors[:len(k.ancestors)-1] }()

	for i := range c.Resources {
		if isChartOutput(c.Resources[i]) {
			continue
		}
		more := k.resource(c, &c.Resources[i])
		if len(declared)+len(more) > cap(declared) {
			declared = slices.Grow(declared, len(declared)+len(more)) // Append would copy a long list much more often.
		}
		if declared = append(declared, more...); len(declared) > k.job.MaxObjects {
			k.tooManyObjects()
			return nil
		}
	}
	declared = append(declared, k.helmCharts(c)...)
	for _, generator := range c.ConfigMapGenerator {
		declared = append(declared, k.generator(c, "ConfigMap", generator.GeneratorArgs)...)
	}
	for _, generator := range c.SecretGenerator {
		declared = append(declared, k.generator(c, "Secret", generator.GeneratorArgs)...)
	}
	for i := range c.Components {
		declared = k.base(c, &c.Components[i], declared)
	}
	k.surveyTransformers(c)
	k.dropUnfetched(c)

	k.noteDuplicates(declared)
	for i := range declared {
		d := &declared[i]
		d.Namespace, d.Name = parts.Renamed(&c.Kustomization, d.Kind, d.Namespace, d.Name)
	}
	k.noteDuplicates(declared)
	return declared
}

// resource surveys an item of resources, which is a file, a folder or a URL.
func (k *kustomizer) resource(c *kustomization, reference *string) []declaration {
	if !k.isFile(c, *reference) {
		return k.base(c, reference, nil)
	}
	in := k.openWith(func(place Place) *input {
		if recalled := k.recallManifest(place); recalled != nil {
			return recalled
		}
		return k.file(place)
	}, c, *reference, *reference)
	if in == nil {
		return nil
	}
	if in.manifest == nil {
		k.manifest(in)
	}
	declared := make([]declaration, len(in.manifest.Declared))
	for i, d := range in.manifest.Declared {
		object := Object{APIVersion: d.APIVersion, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, File: in.label, Line: d.Line}
		declared[i] = declaration{Object: object, remote: in.remote}
	}
	if recognize.IsWebURL(*reference) {
		attributeTo(declared, c, *reference)
	}
	return declared
}

// manifest checks a file of resources, and sets its manifest.
func (k *kustomizer) manifest(in *input) {
	notes := len(k.notes)
	roots, _ := k.documents(in)
	var declared []parts.Declared
	renamed, hasList := false, false
	for _, root := range roots {
		hasList = hasList || strings.HasSuffix(yamldoc.Text(root, "kind"), "List")
		k.eachObject(in.label, root, func(node *yaml.Node) {
			renamed = recognize.LendName(node, fmt.Sprint(in.label, node.Line, node.Column)) || renamed
			declared = append(declared, parts.Declared{
				APIVersion: yamldoc.Text(node, "apiVersion"),
				Kind:       yamldoc.Text(node, "kind"),
				Namespace:  yamldoc.Text(node, "metadata", "namespace"),
				Name:       yamldoc.Text(node, "metadata", "name"),
				Line:       node.Line,
			})
		})
	}
	if yamldoc.IsJSON(in.label) || renamed {
		// Kustomize reads JSON as YAML, which knows neither a series of values nor every escape.
		var text bytes.Buffer
		for _, root := range roots {
			value, err := yamldoc.Value(in.label, root)
			if err == nil && json.NewEncoder(&text).Encode(value) == nil {
				text.WriteString("---\n")
			} else {
				k.problems.Addf(in.label, root.Line, notJSON)
			}
		}
		in.text = text.Bytes()
	}
	in.manifest = parts.NewManifest(in.text, declared, hasList, k.job.PartSize)
	hash := k.memory.hashes[in.place]
	if hash != "" && !in.private && len(k.notes) == notes && slices.ContainsFunc(roots, recognize.LooksLikeObject) {
		k.memory.Leave(parts.Memo{Key: manifestKey(in.label, hash), Manifest: in.manifest})
	}
}

// base surveys a folder or Git URL, and points a reference to a URL at its local copy.
func (k *kustomizer) base(c *kustomization, reference *string, declared []declaration) []declaration {
	written := *reference
	folder, ok := k.folder(c, reference)
	if !ok {
		return declared
	}
	switch {
	case slices.ContainsFunc(k.ancestors, func(outer Place) bool { return outer.within(folder) }):
		k.problems.Addf(c.label, c.lines[written],
			"the kustomization includes itself, or a folder above itself, through %s; remove this item", k.label(folder))
	case len(k.kustomizationFiles(folder)) == 0:
		k.problems.Addf(c.label, c.lines[written], "the folder %s has no kustomization.yaml; add one, or list its files", k.label(folder))
	default:
		declared = k.survey(folder, declared)
		c.bases[*reference] = k.kustomizations[folder]
	}
	if folder.Tree != c.folder.Tree {
		attributeTo(declared, c, written)
	}
	return declared
}

func (k *kustomizer) generator(c *kustomization, kind string, args types.GeneratorArgs) []declaration {
	for _, source := range slices.Concat(args.FileSources, args.EnvSources) {
		name := source
		if slices.Contains(args.FileSources, source) {
			name = source[strings.Index(source, "=")+1:]
		}
		if in := k.open(c, name, source); in != nil {
			in.generatorInput = true
		}
	}
	for _, literal := range args.LiteralSources {
		if strings.Index(literal, "=") < 1 {
			k.problems.Addf(c.label, c.lines[literal], "this literal has no key; write it as key=value")
		}
	}
	if args.Behavior == "merge" || args.Behavior == "replace" {
		return nil
	}
	object := Object{APIVersion: "v1", Kind: kind, Namespace: args.Namespace, Name: args.Name, File: c.label, Line: c.lines[args.Name]}
	return []declaration{{Object: object, generated: true, remote: c.folder.Tree > 0}}
}

// surveyTransformers checks the YAML that a kustomization reads but does not output.
func (k *kustomizer) surveyTransformers(c *kustomization) {
	files, inline := recognize.Settings(&c.Kustomization)
	for _, plugins := range [][]string{c.Generators, c.Transformers, c.Validators} {
		for i, plugin := range plugins {
			switch {
			case recognize.IsInline(plugin):
				inline = append(inline, plugin)
			case k.isFile(c, plugin):
				files = append(files, plugin)
			default:
				k.base(c, &plugins[i], nil)
			}
		}
	}

	for _, name := range files {
		if name == "" {
			continue
		}
		if in := k.open(c, name, name); in != nil && in.text == nil {
			k.documents(in)
		}
	}
	for _, text := range inline {
		k.checkInline(c, text)
	}
}

func (k *kustomizer) checkInline(c *kustomization, text string) {
	for doc := range yamldoc.Documents("inline text", []byte(text)) {
		if problem := cmp.Or(doc.Problems...); problem != nil {
			k.problems.Addf(c.label, c.lines[text], "%v", problem)
		}
	}
}
