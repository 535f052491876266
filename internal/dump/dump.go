// Package dump reads live objects from what kubectl prints. Unlike manifests, they may repeat, and may lack all but a status.
package dump

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// Read returns the objects of a stream of YAML or JSON in order, with lists unpacked. The error has a line for each problem.
func Read(file string, data []byte) ([]fields.Object, error) {
	text, err := textfile.Decode(file, data)
	if err != nil {
		return nil, err
	}
	r := reader{file: file}
	for doc := range yamldoc.Documents(file, text) {
		if r.problems.Add(doc.Problems...); doc.Root != nil {
			r.add(doc.Root, nil)
		}
	}
	return r.objects, r.problems.Err()
}

type reader struct {
	file     string
	objects  []fields.Object
	problems textfile.Problems
}

// add takes an object or a list. parent is the list that holds it, or nil.
func (r *reader) add(node, parent *yaml.Node) {
	kind, items := yamldoc.Text(node, "kind"), yamldoc.Field(node, "items")
	switch {
	case yamldoc.IsNull(node), node.Kind == yaml.MappingNode && len(node.Content) == 0:
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			r.add(item, parent)
		}
	case kind == "List", items != nil && (kind == "" || strings.HasSuffix(kind, "List")):
		r.add(items, node)
	case node.Kind != yaml.MappingNode, kind == "" && parent == nil && yamldoc.Field(node, "status") == nil:
		r.problems.Addf(r.file, node.Line, "this is not a Kubernetes object; give what kubectl get prints with -o yaml or -o json")
	default:
		r.addObject(node, parent)
	}
}

func (r *reader) addObject(node, parent *yaml.Node) {
	value, err := yamldoc.Value(r.file, node)
	if err != nil {
		r.problems.Add(err)
		return
	}
	// By way of JSON, numbers get the types that they have in an object from the server.
	obj, err := resource.Decode(resource.Encode(value.(fields.Object)))
	if err != nil {
		r.problems.Addf(r.file, node.Line, "%v; print the object again", err)
		return
	}
	// The server's own lists leave the type out of their items.
	if kind := strings.TrimSuffix(yamldoc.Text(parent, "kind"), "List"); obj["kind"] == nil && kind != "" {
		obj["apiVersion"], obj["kind"] = yamldoc.Text(parent, "apiVersion"), kind
	}
	r.objects = append(r.objects, obj)
}
