package build

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
)

// hashSuffixLength is that of the "-" and hash on a generated name.
const hashSuffixLength = 11

// declaration is an object as the survey expects kustomize to name it.
//
// Objects are matched to declarations afterwards, because kustomize's own
// origin tracking is slow, and its annotations can be copied into the output.
type declaration struct {
	Object
	generated bool
	// remote is set while File is not one of the repository's.
	remote bool
}

// attributeTo gives remote objects the place that refers to them.
func attributeTo(declared []declaration, c *kustomization, reference string) {
	for i := range declared {
		if d := &declared[i]; d.remote {
			d.File, d.Line, d.remote = c.label, c.lines[reference], c.folder.Tree != 0
		}
	}
}

// rename does to declarations what a kustomization's own keys do to objects.
func rename(declared []declaration, c *kustomization) {
	for i := range declared {
		d := &declared[i]
		if c.Namespace != "" {
			d.Namespace = c.Namespace
		}
		switch {
		case d.Kind == "Namespace" && c.Namespace != "":
			d.Name = c.Namespace
		case !slices.Contains([]string{"Namespace", "CustomResourceDefinition", "APIService"}, d.Kind):
			d.Name = c.NamePrefix + d.Name + c.NameSuffix
		}
	}
}

func duplicates(declared []declaration) []error {
	seen := make(map[identity]Object, len(declared))
	var found []error
	for _, d := range declared {
		if first, repeated := seen[d.identity()]; repeated && len(found) < maxNotes {
			found = append(found, declaredTwice(d.Object, first))
		}
		seen[d.identity()] = d.Object
	}
	return found
}

// attribute returns the place of each resource's declaration. One that was
// renamed beyond recognition, or made by a plugin, gets the fallback file.
func attribute(resources []*resource.Resource, declared []declaration, fallback string) []Object {
	unclaimed := map[string][]declaration{} // by kind
	for _, d := range declared {
		unclaimed[d.Kind] = append(unclaimed[d.Kind], d)
	}
	origins := make([]Object, len(resources))
	claim := func(matches func(d declaration, namespace, name string) bool) {
		for i, r := range resources {
			if origins[i].File != "" {
				continue
			}
			kind, namespace, name := r.GetKind(), r.GetNamespace(), r.GetName()
			if at := slices.IndexFunc(unclaimed[kind], func(d declaration) bool { return matches(d, namespace, name) }); at >= 0 {
				origins[i] = unclaimed[kind][at].Object
				unclaimed[kind] = slices.Delete(unclaimed[kind], at, at+1)
			}
		}
	}
	claim(func(d declaration, namespace, name string) bool { return d.Namespace == namespace && d.named(name) })
	claim(func(d declaration, _, name string) bool { return d.named(name) })
	claim(func(d declaration, _, name string) bool { return strings.Contains(name, d.Name) })
	for i := range origins {
		if origins[i].File == "" {
			origins[i].File = fallback
		}
	}
	return origins
}

func (d declaration) named(name string) bool {
	return name == d.Name || d.generated && len(name) == len(d.Name)+hashSuffixLength && strings.HasPrefix(name, d.Name+"-")
}
