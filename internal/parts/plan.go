package parts

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// scratch is the folder of the files that only a part has.
const scratch = "/parts"

// Plan is a kustomization taken apart.
type Plan struct {
	root  *node
	parts []*Part
	// wishes holds the entries that go where their targets are.
	wishes []*entry
	// size is about how many objects a part gets.
	size int
}

// node is one use of a kustomization that is taken apart.
type node struct {
	*Folder
	// skeleton has the keys that every part gets, and shared the entries.
	skeleton types.Kustomization
	frame    content
	shared   []*entry
	// entries is in the order of each of the kustomization's lists.
	entries []*entry
	// via is the entry that includes it, or nil for the root.
	via *entry
}

// entry is an item of one of a node's lists.
type entry struct {
	content
	node     *node
	position int
	// add puts it into a kustomization. If it has a text, that is given as the file of the entry's name.
	add  func(*types.Kustomization)
	text func() []byte

	// An entry that is a resource, or a generator that makes an object, belongs to one part, and has a label.
	label string
	// manifests shows what it is likely to hold.
	manifests func(func(*Manifest))
	// base is a resource that is a folder, and child one, or a component, that is taken apart in turn.
	base  *Folder
	child *node
	wish  *wish
}

// Split plans parts of about size objects.
func Split(root *Folder, size int) (*Plan, error) {
	k := root.Kustomization
	if len(k.BuildMetadata) > 0 || k.SortOptions != nil && *k.SortOptions != (types.SortOptions{Order: types.FIFOSortOrder}) {
		return nil, errors.New("the kustomization has buildMetadata or sortOptions")
	}
	if err := root.inspect(); err != nil {
		return nil, err
	}
	top, err := takeApart(root, nil)
	if err != nil {
		return nil, err
	}
	p := &Plan{root: top, size: size}
	if p.layOut(top, 0); len(p.parts) < 2 {
		return nil, errors.New("all its objects come from one base or file that cannot be taken apart")
	}
	return p, nil
}

// takeApart lists what a kustomization may hold. A key that it does not name, such as one of a later kustomize, is refused.
func takeApart(f *Folder, via *entry) (*node, error) {
	n, k := &node{Folder: f, via: via}, f.Kustomization
	//nolint:staticcheck // deprecated, but repositories use them
	n.skeleton = types.Kustomization{
		TypeMeta: k.TypeMeta, Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
		Labels: k.Labels, CommonLabels: k.CommonLabels, CommonAnnotations: k.CommonAnnotations, GeneratorOptions: k.GeneratorOptions,
	}
	known := n.skeleton
	known.MetaData, known.BuildMetadata, known.SortOptions = k.MetaData, k.BuildMetadata, k.SortOptions // Only the root's count.
	known.Resources, known.Components, known.Images, known.Replicas = k.Resources, k.Components, k.Images, k.Replicas
	known.ConfigMapGenerator, known.SecretGenerator, known.Patches = k.ConfigMapGenerator, k.SecretGenerator, k.Patches
	known.PatchesStrategicMerge, known.PatchesJson6902 = k.PatchesStrategicMerge, k.PatchesJson6902 //nolint:staticcheck // as above
	if !bytes.Equal(encode(known), encode(k)) {
		return nil, errors.New("a kustomization above the parts has replacements, transformers, generators or validators")
	}
	if slices.ContainsFunc(k.Labels, func(l types.Label) bool { return len(l.FieldSpecs) > 0 }) {
		return nil, errors.New("a kustomization above the parts has labels with fields")
	}
	if known.Resources = nil; !survivesEncoding(known) {
		return nil, errors.New("a kustomization holds a character that cannot be passed on")
	}
	n.frame = content{key: Sum(encode(n.skeleton)), private: f.Own.Private}
	for _, step := range []func() error{n.addResources, n.addGenerators, n.addComponents, n.addPatches, n.addImages, n.addReplicas} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // A kustomization was decoded from JSON.
	return text
}

// Rewritten returns the text of a kustomization that has been edited.
func Rewritten(k types.Kustomization) []byte {
	// Empty lists are lost in JSON, and kustomize refuses a file that has nothing else.
	k.MetaData = cmp.Or(k.MetaData, &types.ObjectMeta{Name: "rewritten"})
	return encode(k)
}

// survivesEncoding is false for the few characters that YAML reads otherwise than JSON does.
func survivesEncoding(k types.Kustomization) bool {
	var read types.Kustomization
	return read.Unmarshal(encode(k)) == nil && bytes.Equal(encode(read), encode(k))
}

func (n *node) append(e *entry) {
	e.node, e.position = n, len(n.entries)
	n.entries = append(n.entries, e)
}

// share adds an entry that every part gets.
func (n *node) share(e *entry) {
	n.append(e)
	n.shared = append(n.shared, e)
}

func (e *entry) name() string { return scratch + "/" + hex.EncodeToString([]byte(e.key)) + ".yaml" }

var errUnknownFile = errors.New("a kustomization names a file that was not read")

func (n *node) addResources() error {
	for _, reference := range n.Kustomization.Resources {
		add := func(k *types.Kustomization) { k.Resources = append(k.Resources, reference) }
		file, isFile := n.Files[reference]
		switch base := n.Bases[reference]; {
		case base != nil:
			whole := labelled("base", base.content())
			n.append(&entry{content: whole, add: add, label: reference, manifests: base.eachManifest, base: base})
		case !isFile:
			return errUnknownFile
		case len(file.Pieces) == 0:
			manifests := func(visit func(*Manifest)) { visit(file.Manifest) }
			n.append(&entry{content: labelled("file", file.content()), add: add, label: reference, manifests: manifests})
		default:
			n.addPieces(file)
		}
	}
	return nil
}

func (n *node) addPieces(file File) {
	for _, piece := range file.Pieces {
		e := &entry{content: labelled("file", content{key: piece.Sum, size: piece.Size, private: file.Private}), label: string(piece.Sum)}
		e.add = func(k *types.Kustomization) { k.Resources = append(k.Resources, e.name()) }
		e.manifests = func(visit func(*Manifest)) { visit(&Manifest{Images: piece.Images}) }
		e.text = func() []byte {
			if text := file.Text(); len(text) >= piece.To {
				return text[piece.From:piece.To]
			}
			return nil
		}
		n.append(e)
	}
}

func (n *node) addGenerators() error {
	var errs []error
	for _, args := range n.Kustomization.ConfigMapGenerator {
		add := func(k *types.Kustomization) { k.ConfigMapGenerator = append(k.ConfigMapGenerator, args) }
		errs = append(errs, n.addGenerator("ConfigMap", args.GeneratorArgs, encode(args), add))
	}
	for _, args := range n.Kustomization.SecretGenerator {
		add := func(k *types.Kustomization) { k.SecretGenerator = append(k.SecretGenerator, args) }
		errs = append(errs, n.addGenerator("Secret", args.GeneratorArgs, encode(args), add))
	}
	return errors.Join(errs...)
}

func (n *node) addGenerator(kind string, args types.GeneratorArgs, settings []byte, add func(*types.Kustomization)) error {
	contents, names := []content{{key: Key(settings)}}, slices.Clone(args.EnvSources)
	for _, source := range args.FileSources {
		names = append(names, source[strings.Index(source, "=")+1:])
	}
	for _, name := range names {
		file, known := n.Files[name]
		if !known {
			return errUnknownFile
		}
		contents = append(contents, file.content())
	}
	e := &entry{content: labelled(kind, contents...), add: add, wish: wishFor(exactlyOne, "v1", kind, args.Namespace, args.Name)}
	if behavior := types.NewGenerationBehavior(args.Behavior); behavior != types.BehaviorMerge && behavior != types.BehaviorReplace {
		e.label, e.size, e.wish.demand = kind+args.Name, 1, noOther
	}
	e.wish.generates = true
	n.append(e)
	return nil
}

// addComponents gives each part every component, since one acts on all that came before it.
func (n *node) addComponents() (err error) {
	for _, reference := range n.Kustomization.Components {
		component := n.Bases[reference]
		if component == nil {
			return errUnknownFile
		}
		e := &entry{add: func(k *types.Kustomization) { k.Components = append(k.Components, reference) }}
		if e.child, err = takeApart(component, e); err != nil {
			return err
		}
		if component.uses > 1 && !e.child.isIntact() {
			return errors.New("a component that has resources, or patches without a target, is used both above the parts and elsewhere")
		}
		n.share(e)
	}
	return nil
}

// isIntact reports whether every part gets the kustomization as it is.
func (n *node) isIntact() bool { return len(n.shared) == len(n.entries) }

// layOut adds a node's parts, in the order of their objects. It acts on the parts from the index first on.
func (p *Plan) layOut(n *node, first int) {
	var open *Part
	gathered := 0
	for _, e := range n.entries {
		if e.base != nil && e.size > 3*p.size {
			e.child, _ = takeApart(e.base, e) // Otherwise it stays in one piece.
		}
		switch {
		case e.child != nil && e.base != nil:
			open = nil
			p.layOut(e.child, len(p.parts))
		case e.child != nil:
			open = nil
			p.layOut(e.child, first)
		case e.label != "":
			if open == nil || e.size >= p.size {
				open, gathered = p.newPart(n), 0
			}
			open.own = append(open.own, e)
			if gathered += e.size; endsPart([]byte(e.label), e.size, gathered, p.size) {
				open = nil
			}
		}
		if e.wish != nil {
			e.wish.from, e.wish.to = first, len(p.parts)
			p.wishes = append(p.wishes, e)
		}
	}
}

func (p *Plan) newPart(owner *node) *Part {
	part := &Part{plan: p, index: len(p.parts)}
	for n := owner; n.via != nil; n = n.via.node {
		if n.via.base != nil {
			part.way = append(part.way, n.via)
		}
	}
	p.parts = append(p.parts, part)
	return part
}
