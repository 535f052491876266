package parts

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// Name is that of a built object, or the one that a declaration is expected to get.
type Name struct {
	Kind, Namespace, Name string
	// Generated says that a declaration's name may yet get a hash.
	Generated bool
}

// Renamed returns the namespace and name that a kustomization's own keys are expected to give an object.
func Renamed(k *types.Kustomization, kind, namespace, name string) (string, string) {
	switch {
	case kind == "Namespace" && k.Namespace != "":
		name = k.Namespace
	case !slices.Contains([]string{"Namespace", "CustomResourceDefinition", "APIService"}, kind):
		name = k.NamePrefix + name + k.NameSuffix
	}
	return cmp.Or(k.Namespace, namespace), name
}

// Match returns for each object the index of its declaration, or -1. An object takes the first free one of its kind with its
// name and namespace, or else with its name, or else with a name that its own contains.
func Match(objects, declared []Name) []int {
	m := matcher{objects: objects, declared: declared, taken: make([]bool, len(declared))}
	m.found = slices.Repeat([]int{-1}, len(objects))
	m.byName(func(n Name) Name { return n })
	m.byName(func(n Name) Name { n.Namespace = ""; return n })
	free := m.free(func(n Name) Name { return Name{Kind: n.Kind} })
	for i, o := range objects {
		if m.found[i] >= 0 {
			continue
		}
		ofKind := free[Name{Kind: o.Kind}]
		if at := slices.IndexFunc(ofKind, func(d int) bool { return !m.taken[d] && strings.Contains(o.Name, declared[d].Name) }); at >= 0 {
			m.found[i], m.taken[ofKind[at]] = ofKind[at], true
		}
	}
	return m.found
}

type matcher struct {
	objects, declared []Name
	found             []int
	taken             []bool
}

// free lists the declarations that no object has taken, by what counts of their names.
func (m *matcher) free(counts func(Name) Name) map[Name][]int {
	free := map[Name][]int{}
	for i, d := range m.declared {
		if !m.taken[i] {
			free[counts(d)] = append(free[counts(d)], i)
		}
	}
	return free
}

func (m *matcher) byName(counts func(Name) Name) {
	free := m.free(counts)
	for i, o := range m.objects {
		if m.found[i] >= 0 {
			continue
		}
		o = counts(o)
		keys := []Name{o, {o.Kind, o.Namespace, o.Name, true}}
		if at := len(o.Name) - HashLength; at >= 0 && o.Name[at] == '-' {
			keys = append(keys, Name{o.Kind, o.Namespace, o.Name[:at], true})
		}
		var best Name
		for _, key := range keys {
			if list := free[key]; len(list) > 0 && (m.found[i] < 0 || list[0] < m.found[i]) {
				m.found[i], best = list[0], key
			}
		}
		if m.found[i] >= 0 {
			m.taken[m.found[i]], free[best] = true, free[best][1:]
		}
	}
}
