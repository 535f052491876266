package parts

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// The annotations in which kustomize keeps an object's history during a build.
const (
	previousNames      = konfig.ConfigAnnoDomain + "/previousNames"
	previousNamespaces = konfig.ConfigAnnoDomain + "/previousNamespaces"
	previousKinds      = konfig.ConfigAnnoDomain + "/previousKinds"
	prefixes           = konfig.ConfigAnnoDomain + "/prefixes"
	suffixes           = konfig.ConfigAnnoDomain + "/suffixes"
	// wasLocal is this package's own, for an object that is not for the cluster.
	wasLocal = konfig.ConfigAnnoDomain + "/wasLocal"
)

// Facts is all that a built part means to the others.
type Facts struct {
	Objects    []Object
	References []Reference
	Images     []string
}

// Object is the identity of a built object, with its history.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	// Scope is the namespace as kustomize compares it.
	Scope string
	// These are lists with commas. Names and Scopes hold the earlier ones in pairs, beginning with the first.
	Names, Scopes, Prefixes, Suffixes string
	// Local says that it is left out of the result, though others can refer to it.
	Local bool
	// Charted says that the key namespace passes it over.
	Charted bool
}

func (o *Object) gvk() resid.Gvk {
	group, version := resid.ParseGroupVersion(o.APIVersion)
	return resid.Gvk{Group: group, Version: version, Kind: o.Kind}
}

// earlier yields each scope and name that the object had. Only by these does kustomize follow a reference to it.
func (o *Object) earlier() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for scopes, names := o.Scopes, o.Names; names != ""; {
			var scope, name string
			scope, scopes, _ = strings.Cut(scopes, ",")
			if name, names, _ = strings.Cut(names, ","); !yield(scope, name) {
				return
			}
		}
	}
}

// names is earlier with the present name.
func (o *Object) names() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if yield(o.Scope, o.Name) {
			o.earlier()(yield)
		}
	}
}

func (o *Object) firstScope() string {
	for scope := range o.earlier() {
		return scope
	}
	return o.Scope
}

// HashLength is that of the "-" and the hash on a generated name.
const HashLength = 11

// unhashed returns the name before the hash, if the object seems to have one.
func (o *Object) unhashed() (string, bool) {
	last := o.Names[strings.LastIndex(o.Names, ",")+1:]
	return last, len(o.Name) == len(last)+HashLength && strings.HasPrefix(o.Name, last) && o.Name[len(last)] == '-'
}

// standIn is a manifest that a name reference cannot tell from the object.
func (o *Object) standIn() []byte {
	annotations := map[string]string{}
	for key, value := range map[string]string{previousNames: o.Names, previousNamespaces: o.Scopes, prefixes: o.Prefixes,
		suffixes: o.Suffixes} {
		if value != "" {
			annotations[key] = value
		}
	}
	if o.Names != "" {
		annotations[previousKinds] = o.Kind + strings.Repeat(","+o.Kind, strings.Count(o.Names, ","))
	}
	metadata := map[string]any{"name": o.Name, "annotations": annotations}
	if o.Namespace != "" {
		metadata["namespace"] = o.Namespace
	}
	return append(encode(map[string]any{"apiVersion": o.APIVersion, "kind": o.Kind, "metadata": metadata}), "\n"+separator...)
}

// withHistory runs a build that leaves the annotations above on its objects, as kustomize has no other way to tell them.
// It reads the list in one other place, to carry an object's history over to a generated one, which has none of its own.
func withHistory(build func()) {
	all := resource.BuildAnnotations
	history := []string{previousNames, previousNamespaces, previousKinds, prefixes, suffixes, konfig.HelmGeneratedAnnotation}
	defer func() { resource.BuildAnnotations = all }()
	resource.BuildAnnotations = slices.DeleteFunc(slices.Clone(all), func(key string) bool {
		return slices.Contains(history, key)
	})
	build()
}

// factsOf reads a part's resources. Those from the index own on are stand-ins.
func factsOf(resources []*resource.Resource, own int) (*Facts, error) {
	objects := make([]Object, len(resources))
	for i, r := range resources {
		a := r.GetAnnotations()
		objects[i] = Object{
			APIVersion: r.GetApiVersion(), Kind: r.GetKind(), Namespace: r.GetNamespace(), Name: r.GetName(),
			Scope: r.CurId().EffectiveNamespace(), Local: a[wasLocal] != "", Charted: a[konfig.HelmGeneratedAnnotation] == "true",
			Names: a[previousNames], Scopes: a[previousNamespaces], Prefixes: a[prefixes], Suffixes: a[suffixes],
		}
		if slices.ContainsFunc(r.PrevIds(), func(id resid.ResId) bool { return id.Kind != objects[i].Kind }) {
			return nil, errors.New("a patch changes an object's kind")
		}
	}
	facts, finder := &Facts{Objects: objects[:own]}, newFinder(objects)
	for i, r := range resources[:own] {
		var mentions []mention
		walk(r.YNode(), "", func(parent, key string, value *kyaml.Node) {
			if value.Kind == kyaml.ScalarNode && slices.Contains(imageKeys, key) {
				facts.Images = append(facts.Images, value.Value)
			}
			mentions = appendMentions(mentions, objects[i].Kind, parent, key, value)
		})
		finder.add(&objects[i], mentions)
	}
	slices.Sort(facts.Images)
	facts.Images, facts.References = slices.Compact(facts.Images), finder.references
	return facts, nil
}

// walk visits each field with the key above it. Like kustomize's paths, it looks through lists.
func walk(node *kyaml.Node, parent string, visit func(parent, key string, value *kyaml.Node)) {
	for i, child := range node.Content {
		if node.Kind != kyaml.MappingNode {
			walk(child, parent, visit)
		} else if i%2 == 1 {
			visit(parent, node.Content[i-1].Value, child)
			walk(child, node.Content[i-1].Value, visit)
		}
	}
}
