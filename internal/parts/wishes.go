package parts

import (
	"errors"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// demand is how many targets kustomize insists on.
type demand int

const (
	anyNumber demand = iota
	atLeastOne
	exactlyOne
	// noOther is that of a generator that makes a new object.
	noOther
)

// wish says which objects an entry is for. Kustomize finds them by their present name or an earlier one. A part's Facts
// hold every name that an object had, so they show all targets and perhaps more. One too many gives an error or does no harm.
type wish struct {
	demand demand
	// name is that of an object, or with image that of an image. The others are empty where they do not matter.
	name, namespace, apiVersion string
	kinds                       []string
	image                       bool
	// generates and deletes keep an entry out of the first builds, whose facts must show every object that there ever is.
	generates, deletes bool
	// from and to bound the parts whose objects the entry can reach.
	from, to int
}

// scalable are the kinds for the key replicas.
var scalable = []string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}

func wishFor(demand demand, apiVersion, kind, namespace, name string) *wish {
	id := idOf(apiVersion, kind, namespace, name)
	return &wish{demand: demand, name: name, namespace: id.EffectiveNamespace(), apiVersion: id.ApiVersion(), kinds: []string{kind}}
}

func idOf(apiVersion, kind, namespace, name string) resid.ResId {
	group, version := resid.ParseGroupVersion(apiVersion)
	return resid.NewResIdWithNamespace(resid.NewGvk(group, version, kind), name, namespace)
}

func (n *node) addReplicas() error {
	for _, replica := range n.Kustomization.Replicas {
		n.append(&entry{
			content: labelled("replicas", content{key: Key(encode(replica))}),
			add:     func(k *types.Kustomization) { k.Replicas = append(k.Replicas, replica) },
			wish:    &wish{demand: atLeastOne, name: replica.Name, kinds: scalable},
		})
	}
	return nil
}

func (w *wish) takesKind(kind string) bool { return w.kinds == nil || slices.Contains(w.kinds, kind) }

func (w *wish) takes(o *Object) bool {
	if !w.takesKind(o.Kind) || w.apiVersion != "" && w.apiVersion != o.gvk().ApiVersion() {
		return false
	}
	hasName, hasNamespace := false, w.namespace == ""
	for namespace, name := range o.names() {
		if name == w.name && namespace == w.namespace {
			return true
		}
		hasName, hasNamespace = hasName || name == w.name, hasNamespace || namespace == w.namespace
	}
	// A selector may match the name and the namespace at different times.
	return w.apiVersion == "" && hasName && hasNamespace
}

// wishesByName leaves out those for images, which it lists.
func (p *Plan) wishesByName() (byName map[string][]*entry, forImages []*entry) {
	byName = map[string][]*entry{}
	for _, e := range p.wishes {
		if e.wish.image {
			forImages = append(forImages, e)
		} else {
			byName[e.wish.name] = append(byName[e.wish.name], e)
		}
	}
	return byName, forImages
}

// targets holds for each entry the part of each of its targets, in order.
type targets map[*entry][]*Part

func (t targets) note(e *entry, part *Part) {
	if e.wish.from <= part.index && part.index < e.wish.to {
		t[e] = append(t[e], part)
	}
}

// guess hands out entries by what the files declare, which saves most parts a second build.
func (p *Plan) guess() {
	if len(p.wishes) == 0 {
		return
	}
	found := targets{}
	byName, forImages := p.wishesByName()
	for _, part := range p.parts {
		part.eachManifest(func(m *Manifest) {
			part.grantImages(forImages, m.Images)
			for _, declared := range m.Declared {
				for _, e := range byName[declared.Name] {
					if e.wish.takesKind(declared.Kind) {
						found.note(e, part)
					}
				}
			}
		})
	}
	for _, e := range p.wishes {
		// A name that is declared several times is told apart by a namespace, which only a build shows.
		w, parts := e.wish, slices.Compact(found[e])
		if !w.generates && !w.deletes && (len(parts) == 1 || w.namespace == "") {
			for _, part := range parts {
				part.grant(e)
			}
		}
	}
}

// route hands each entry but those for images to the parts that have its targets. No entry changes the names that this goes by.
func (p *Plan) route() error {
	if len(p.wishes) == 0 {
		return nil
	}
	found := p.findTargets()
	for _, e := range p.wishes {
		parts, demand := found[e], e.wish.demand
		switch {
		case e.wish.image:
			continue
		case e.wish.name == "" && demand == anyNumber && e.wish.from < e.wish.to:
			parts = p.parts[e.wish.from:e.wish.to]
		case demand == noOther && slices.ContainsFunc(parts, func(part *Part) bool { return !slices.Contains(part.own, e) }):
			return errors.New("a generator makes an object whose name another part has had")
		case demand == noOther:
			continue
		case demand == exactlyOne && len(parts) > 1, demand != anyNumber && len(parts) == 0:
			return errors.New("a patch, a generator or an item of replicas has no target, or several")
		case len(parts) == 0 && e.wish.from == e.wish.to:
			return errors.New("a patch has no objects to act on")
		case len(parts) == 0:
			parts = p.parts[e.wish.from:][:1] // Kustomize must still see whether it is valid.
		}
		for _, part := range parts {
			part.grant(e)
		}
	}
	return nil
}

func (p *Plan) findTargets() targets {
	found := targets{}
	byName, _ := p.wishesByName()
	var entries []*entry
	for _, part := range p.parts {
		for i := range part.facts.Objects {
			o := &part.facts.Objects[i]
			entries = entries[:0]
			for _, name := range o.names() {
				for _, e := range byName[name] {
					if !slices.Contains(entries, e) && e.wish.takes(o) {
						entries = append(entries, e)
						found.note(e, part)
					}
				}
			}
		}
	}
	return found
}
