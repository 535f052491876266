package parts

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"
)

// errWildPatch is for a patch after which the parts' objects would no longer tell whether two of them once had the same name.
var errWildPatch = errors.New("a patch above the parts may rename or replace an object, or cannot be read")

//nolint:staticcheck // deprecated, but repositories use them
func (n *node) addPatches() error {
	for _, patch := range n.Kustomization.PatchesStrategicMerge {
		file, isFile := n.Files[string(patch)]
		if !isFile {
			file = inline(string(patch))
		}
		err := n.addUntargeted("patchesStrategicMerge", file, func(k *types.Kustomization, name string) {
			k.PatchesStrategicMerge = append(k.PatchesStrategicMerge, types.PatchStrategicMerge(name))
		})
		if err != nil {
			return err
		}
	}
	for _, patch := range n.Kustomization.Patches {
		if err := n.addPatch("patches", patch, func(k *types.Kustomization) *[]types.Patch { return &k.Patches }); err != nil {
			return err
		}
	}
	for _, patch := range n.Kustomization.PatchesJson6902 {
		if patch.Target == nil {
			return errWildPatch
		}
		list := func(k *types.Kustomization) *[]types.Patch { return &k.PatchesJson6902 }
		if err := n.addPatch("patchesJson6902", patch, list); err != nil {
			return err
		}
	}
	return nil
}

func inline(text string) File {
	return File{Manifest: &Manifest{Sum: Sum(text)}, Text: func() []byte { return []byte(text) }}
}

func (n *node) addPatch(key string, patch types.Patch, list func(*types.Kustomization) *[]types.Patch) error {
	file, known := n.Files[patch.Path]
	if patch.Path == "" {
		file, known = inline(strings.TrimSpace(patch.Patch)), true
	}
	switch {
	case !known:
		return errUnknownFile
	case patch.Path != "" && patch.Patch != "", patch.Options != nil && *patch.Options != (types.PatchArgs{}):
		return errWildPatch
	case patch.Target == nil:
		return n.addUntargeted(key, file, func(k *types.Kustomization, name string) {
			*list(k) = append(*list(k), types.Patch{Path: name})
		})
	}
	merges, ok := mergePatches(file.Text())
	if (!ok || len(merges) == 0) && !isTameJSONPatch(file.Text()) {
		return errWildPatch
	}
	e := &entry{
		content: labelled(key, content{key: Key(encode(patch))}, file.content()),
		add:     func(k *types.Kustomization) { *list(k) = append(*list(k), patch) },
	}
	w := &wish{demand: anyNumber, name: literal(patch.Target.Name), namespace: literal(patch.Target.Namespace)}
	w.deletes = slices.ContainsFunc(merges, deletes)
	// A component may also be used inside a part, where it must stay as it is.
	if isComponent := n.via != nil && n.via.base == nil; !w.deletes && (w.name == "" || isComponent) {
		n.share(e)
	} else {
		e.wish = w
		n.append(e)
	}
	return nil
}

// literal returns a selector's pattern if that matches only itself, and otherwise "".
func literal(pattern string) string {
	if pattern != regexp.QuoteMeta(pattern) {
		return ""
	}
	return pattern
}

// addUntargeted makes an entry of each document, as each names its own target.
func (n *node) addUntargeted(key string, file File, add func(k *types.Kustomization, name string)) error {
	text, before := file.Text(), len(n.entries)
	for _, doc := range documents(text) {
		text := text[doc.from:doc.to]
		patches, ok := mergePatches(text)
		if !ok || len(patches) > 1 {
			return errWildPatch
		}
		for _, patch := range patches {
			e := &entry{
				content: labelled(key, content{key: Sum(text), private: file.Private}),
				text:    func() []byte { return text },
				wish:    wishFor(exactlyOne, patch.GetApiVersion(), patch.GetKind(), patch.GetNamespace(), patch.GetName()),
			}
			e.wish.deletes, e.add = deletes(patch), func(k *types.Kustomization) { add(k, e.name()) }
			n.append(e)
		}
	}
	if len(n.entries) == before {
		return errWildPatch
	}
	return nil
}

// mergePatches reads strategic merge patches that delete an object, or else leave it the annotations that hold its earlier names.
func mergePatches(text []byte) (patches []*kyaml.RNode, ok bool) {
	patches, err := (&kio.ByteReader{
		Reader: strings.NewReader(string(text)), OmitReaderAnnotations: true, AnchorsAweigh: true, DisableUnwrapping: true,
	}).Read()
	return patches, err == nil && !slices.ContainsFunc(patches, func(patch *kyaml.RNode) bool {
		metadata := patch.Field("metadata")
		if !isPlainMapping(patch) && !deletes(patch) || strings.HasSuffix(patch.GetKind(), "List") ||
			metadata == nil || !isPlainMapping(metadata.Value) {
			return true
		}
		annotations := metadata.Value.Field("annotations")
		return annotations != nil && !isPlainMapping(annotations.Value)
	})
}

func deletes(patch *kyaml.RNode) bool {
	directive := patch.Field("$patch")
	return directive != nil && kyaml.GetValue(directive.Value) == "delete"
}

// isPlainMapping is false for one with a directive, such as $patch.
func isPlainMapping(node *kyaml.RNode) bool {
	keys, err := node.Fields()
	return err == nil && node.YNode().Kind == kyaml.MappingNode &&
		!slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "$") })
}

// isTameJSONPatch reports whether a text is a JSON patch that leaves alone what identifies an object.
func isTameJSONPatch(text []byte) bool {
	converted, err := yaml.YAMLToJSON(text)
	if err != nil {
		return false
	}
	operations, err := jsonpatch.DecodePatch(converted)
	return err == nil && len(operations) > 0 && !slices.ContainsFunc(operations, func(operation jsonpatch.Operation) bool {
		to, _ := operation.Path()
		from, _ := operation.From()
		return identifies(to) || operation.Kind() == "move" && identifies(from)
	})
}

func identifies(pointer string) bool {
	steps := strings.Split(pointer, "/")
	if len(steps) < 2 || slices.Contains([]string{"", "apiVersion", "kind"}, steps[1]) {
		return true
	}
	return steps[1] == "metadata" && (len(steps) == 2 || slices.Contains([]string{"", "name", "namespace"}, steps[2]))
}
