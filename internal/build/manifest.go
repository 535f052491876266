package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

const (
	encrypted = "this holds SOPS cipher text that cannot be decrypted as it stands; " +
		"keep encrypted documents in a file of their own, with its sops key"
	changedWhileRead = "it changed while it was being read; try again"
)

var kindPattern = lazy.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

// read returns the bytes of a file that is known to exist.
func (b *builder) read(place Place) ([]byte, bool) {
	answer := b.host(Question{Verb: Read, Place: place})
	switch b.memory.hashes[place] = answer.Hash; {
	case answer.Kind != File:
		b.problems.Addf(b.label(place), 0, "%s", cmp.Or(answer.Refusal, changedWhileRead))
	case bytes.HasPrefix(answer.Data, []byte("version https://git-lfs.github.com/spec/")):
		b.problems.Addf(b.label(place), 1, "the file is a Git LFS pointer, whose content is not fetched; commit the file itself")
	default:
		return answer.Data, true
	}
	return nil, false
}

func (b *builder) decode(file string, data []byte) ([]byte, bool) {
	text, err := textfile.Decode(file, data)
	b.problems.Add(err)
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		b.notef(file, 0, "the file is empty")
	}
	return text, err == nil
}

// eachObject visits the object in a document, or those in its List, and
// reports any that lacks what every object needs.
func (b *builder) eachObject(file string, node *yaml.Node, visit func(*yaml.Node)) {
	apiVersion, kind := yamldoc.Text(node, "apiVersion"), yamldoc.Text(node, "kind")
	items := yamldoc.Field(node, "items")
	problem := func(text string) { b.problems.Addf(file, node.Line, "%s", text) }
	switch {
	case node.Kind == yaml.SequenceNode:
		problem("this is a bare list; separate objects with ---, or put them under the items of a List")
	case node.Kind != yaml.MappingNode:
		problem("this is not a Kubernetes object; write one with apiVersion, kind and metadata")
	case strings.HasSuffix(kind, "List") && items != nil:
		if items.Kind != yaml.SequenceNode && !yamldoc.IsNull(items) {
			problem("the items of this List are not a list; start each with a hyphen")
		}
		for _, item := range yamldoc.Items(items) {
			b.eachObject(file, recognize.WithType(item, apiVersion, strings.TrimSuffix(kind, "List")), visit)
		}
	case recognize.IsLocalConfig(node):
		visit(node)
	case kind == "":
		problem("the object has no kind; add it, and check its spelling and indentation")
	case !kindPattern.MatchString(kind):
		problem("the kind holds characters that no kind has; write it in plain letters, like Deployment")
	case apiVersion == "":
		problem("the object has no apiVersion; add it, and check its spelling and indentation")
	case yamldoc.Text(node, "metadata", "name") != "":
		visit(node)
	case yamldoc.Text(node, "metadata", "generateName") != "":
		visit(node) // A patch may yet make it a hook.
	default:
		problem("the object has no metadata.name; add it, or annotate a file that is not for the cluster with " +
			konfig.IgnoredByKustomizeAnnotation)
	}
}

// finish checks the fields that Holdfast itself reads, and adds the object. Release is empty unless a chart gave it.
func (b *builder) finish(content map[string]any, file string, line int, release string) {
	content, valid := b.postBuild(content, file, line)
	if !valid {
		return
	}
	text := func(value any, field string) string {
		s, ok := value.(string)
		if !ok && value != nil {
			valid = false
			b.problems.Addf(file, line, "%s is not read as text; put it in quotes", field)
		}
		return s
	}
	metadata, _ := content["metadata"].(map[string]any)
	object := Object{
		APIVersion: text(content["apiVersion"], "apiVersion"),
		Kind:       text(content["kind"], "kind"),
		Namespace:  text(metadata["namespace"], "metadata.namespace"),
		Name:       text(metadata["name"], "metadata.name"),
		File:       file,
		Line:       line,
	}
	for _, field := range []string{"labels", "annotations"} {
		pairs, ok := metadata[field].(map[string]any)
		if !ok && metadata[field] != nil {
			b.problems.Addf(file, line, "metadata.%s is not a mapping; write key: value under it", field)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			text(pairs[key], "metadata."+field+`["`+key+`"]`)
		}
	}
	if !valid {
		return
	}
	if b.isArgos() {
		helm.MakeArgoHook(content)
	}
	hook := ""
	if release != "" {
		hook = resource.Annotation(content, helm.HookAnnotation)
	}
	if prefix := recognize.TakeGenerateName(metadata); prefix != "" {
		if hook == "" && helm.ArgoHookOf(content) == nil && resource.NotDeployedBy(content) == "" {
			b.problems.Addf(file, line, "the object has generateName but no name, so it could not be found again; "+
				"give it a metadata.name, or make it a hook with "+resource.ArgoHook)
			return
		}
		object.Name, hook = prefix, strconv.Itoa(len(b.objects))
	}
	if object.APIVersion == "" || object.Kind == "" || object.Name == "" {
		b.problems.Addf(file, line, "the object ends up without apiVersion, kind or metadata.name; set all three")
		return
	}
	if object.APIVersion == "v1" && object.Kind == "Secret" {
		b.decryptValues(object, content)
	}
	var err error
	if object.JSON, err = json.Marshal(content); err != nil {
		b.problems.Addf(file, line, notJSON)
		return
	}
	if recognize.HoldsCipherText(object.JSON) {
		b.problems.Addf(file, line, encrypted)
		return
	}
	b.add(object, release, hook)
}

const notJSON = "the object cannot be written as JSON; quote keys and values that look like numbers"

// isArgos reports whether the part is rendered as Argo CD does. Of the tools, Flux shares only Helm with it.
func (b *builder) isArgos() bool {
	return b.job.Recipe != nil && b.part.Tool != recipe.Flux && (b.part.Tool != recipe.Helm || b.part.Chart.AsTemplate)
}
