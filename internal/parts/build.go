package parts

import (
	"errors"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// maxRounds is more than it takes to find the stand-ins, and those that they lead to.
const maxRounds = 5

// Kustomize is the caller's way to build.
type Kustomize struct {
	Files filesys.FileSystem
	// Run builds a folder in the order of its resources.
	Run func(files filesys.FileSystem, folder string) (resmap.ResMap, error)
}

// Failure is kustomize's refusal of a part. Its text leaves out the Cause, which may quote secrets.
type Failure struct{ Cause error }

func (Failure) Error() string { return "a part has an error" }

// Part is some of a kustomization's objects, which follow one another in the whole.
type Part struct {
	plan  *Plan
	index int
	// way holds the bases that lead to its own entries, and granted the entries that have a target among its objects.
	way, own, granted []*entry
	standIns          []address

	// built is what facts and texts were made from. Texts is nil if the facts were recalled.
	built content
	facts *Facts
	texts [][]byte
}

func (part *Part) grant(e *entry) { part.granted = withItem(part.granted, e) }

func (part *Part) eachManifest(visit func(*Manifest)) {
	for _, e := range part.own {
		if e.manifests != nil {
			e.manifests(visit)
		}
	}
}

// Build returns the parts once none of them needs anything more from the others. It builds only those that the memory lacks.
func (p *Plan) Build(k Kustomize, memory *Memory) ([]*Part, error) {
	p.guess()
	if _, err := p.update(k, memory); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.wishes, func(e *entry) bool { return e.wish.deletes }) {
		if err := p.checkDistinct(); err != nil {
			return nil, err
		}
	}
	if err := p.route(); err != nil {
		return nil, err
	}
	_, forImages := p.wishesByName()
	if _, err := p.update(k, memory); err != nil {
		return nil, err
	}
	for range maxRounds {
		for _, part := range p.parts {
			part.grantImages(forImages, part.facts.Images)
		}
		p.link()
		if changed, err := p.update(k, memory); err != nil {
			return nil, err
		} else if !changed {
			return p.parts, p.checkDistinct()
		}
	}
	return nil, errors.New("the parts refer to one another in too long a chain")
}

// update brings each part's facts in line with its entries and stand-ins.
func (p *Plan) update(k Kustomize, memory *Memory) (changed bool, err error) {
	for _, part := range p.parts {
		now := part.content()
		if now.key == part.built.key {
			continue
		}
		part.built, part.texts, changed = now, nil, true
		if memo := memory.Recall(now.key); memo != nil {
			part.facts = memo.Facts
		} else if err := part.build(k); err != nil {
			return false, err
		} else if !now.volatile {
			memory.Leave(Memo{Key: now.key, Private: now.private, Facts: part.facts})
		}
	}
	return changed, nil
}

// entries returns those of a node that the part gets, in order.
func (part *Part) entries(n *node) []*entry {
	entries := slices.Clone(n.shared)
	for _, list := range [][]*entry{part.way, part.own, part.granted} {
		for _, e := range list {
			if e.node == n {
				entries = append(entries, e)
			}
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return a.position - b.position })
	return entries
}

func (part *Part) content() content {
	contents := []content{part.contentOf(part.plan.root)}
	for _, a := range part.standIns {
		other := part.plan.parts[a.part].built
		contents = append(contents, content{key: Key(part.plan.object(a).standIn()), private: other.private || other.volatile})
	}
	return labelled("part", contents...)
}

func (part *Part) contentOf(n *node) content {
	contents := []content{n.frame}
	for _, e := range part.entries(n) {
		if e.child == nil {
			contents = append(contents, e.content)
		} else if e.base == nil {
			contents = append(contents, labelled("component", part.contentOf(e.child)))
		} else {
			contents = append(contents, labelled("resource", part.contentOf(e.child)))
		}
	}
	return labelled("node", contents...)
}

// write adds the part's version of a kustomization, and of those below it.
func (part *Part) write(n *node, files map[string][]byte) {
	k := n.skeleton
	for _, e := range part.entries(n) {
		if e.add(&k); e.child != nil {
			part.write(e.child, files)
		} else if e.text != nil {
			files[e.name()] = e.text()
		}
	}
	if !n.isIntact() {
		files[n.Path] = Rewritten(k)
	}
}

const (
	wrapperFile  = scratch + "/kustomization.yaml"
	standInsFile = scratch + "/stand-ins.yaml"
	keepLocal    = `{apiVersion: v1, kind: Any, metadata: {name: any, annotations: {` +
		konfig.IgnoredByKustomizeAnnotation + `: "false", ` + wasLocal + `: "true"}}}`
	isLocal = konfig.IgnoredByKustomizeAnnotation + "," + konfig.IgnoredByKustomizeAnnotation + "!=false"
)

// files puts a kustomization above the root, which adds the stand-ins and keeps kustomize from dropping local objects unseen.
func (part *Part) files(base filesys.FileSystem) *overlaid {
	files := map[string][]byte{standInsFile: {}}
	for _, a := range part.standIns {
		files[standInsFile] = append(files[standInsFile], part.plan.object(a).standIn()...)
	}
	files[wrapperFile] = encode(types.Kustomization{
		Resources: []string{".." + path.Dir(part.plan.root.Path), standInsFile},
		Patches:   []types.Patch{{Patch: keepLocal, Target: &types.Selector{AnnotationSelector: isLocal}}},
	})
	part.write(part.plan.root, files)
	return &overlaid{FileSystem: base, files: files}
}

func (part *Part) build(k Kustomize) (err error) {
	var built resmap.ResMap
	files := part.files(k.Files)
	withHistory(func() { built, err = k.Run(files, scratch) })
	if err != nil {
		return Failure{err}
	} else if files.forged {
		return errForged
	}
	own := built.Size() - len(part.standIns)
	if part.facts, err = factsOf(built.Resources(), own); err != nil {
		return err
	}
	part.texts = make([][]byte, 0, own)
	for i, r := range built.Resources()[:own] {
		if !part.facts.Objects[i].Local {
			part.texts = append(part.texts, textOf(r))
		}
	}
	return nil
}

func textOf(r *resource.Resource) []byte {
	r.RemoveBuildAnnotations()
	text, _ := r.MarshalJSON()
	return text
}

// AppendNames adds those of the objects that the part gives.
func (part *Part) AppendNames(names []Name) []Name {
	for i := range part.facts.Objects {
		if o := &part.facts.Objects[i]; !o.Local {
			names = append(names, Name{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
		}
	}
	return names
}

// Size is the number of objects that the part gives.
func (part *Part) Size() (n int) {
	for i := range part.facts.Objects {
		if !part.facts.Objects[i].Local {
			n++
		}
	}
	return n
}

// Key covers all that the part's objects are made from, or is empty if nothing does. Private says that some of it was decrypted.
func (part *Part) Key() (key Key, private bool) {
	if part.built.volatile {
		return "", part.built.private
	}
	return part.built.key, part.built.private
}

// Take returns the JSON of each object, or nil for one that has none, and lets go of it.
func (part *Part) Take(k Kustomize) (texts [][]byte, err error) {
	if part.texts == nil {
		err = part.build(k)
	}
	texts, part.texts = part.texts, nil
	return texts, err
}
