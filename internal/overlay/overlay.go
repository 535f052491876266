// Package overlay holds the edits that Flux and Argo CD make to a kustomization before a build, and to the objects after one.
package overlay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// Merge edits a kustomization as the tool does. The overlay's components must be those that are to be added.
func Merge(k *types.Kustomization, o recipe.Overlay, tool recipe.Tool) error {
	k.Namespace = cmp.Or(o.Namespace, k.Namespace)
	k.NamePrefix, k.NameSuffix = cmp.Or(o.NamePrefix, k.NamePrefix), cmp.Or(o.NameSuffix, k.NameSuffix)
	if len(o.BuildMetadata) > 0 {
		k.BuildMetadata = o.BuildMetadata
	}
	for _, patch := range o.Patches {
		k.Patches = append(k.Patches, patchOf(patch))
	}
	for _, component := range o.Components {
		if tool == recipe.Flux || !slices.Contains(k.Components, component) {
			k.Components = append(k.Components, component)
		}
	}
	for _, image := range o.Images {
		at := slices.IndexFunc(k.Images, func(own types.Image) bool { return own.Name == image.Name })
		if at < 0 {
			at, k.Images = len(k.Images), append(k.Images, types.Image{Name: image.Name})
		}
		if tool == recipe.Flux {
			mergeImage(&k.Images[at], image)
		} else {
			setImage(&k.Images[at], image)
		}
	}
	if tool != recipe.Flux && len(o.Images) > 0 {
		slices.SortStableFunc(k.Images, func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, replicas := range o.Replicas {
		k.Replicas = slices.DeleteFunc(k.Replicas, func(own types.Replica) bool { return own.Name == replicas.Name })
		k.Replicas = append(k.Replicas, types.Replica(replicas))
	}
	return cmp.Or(addLabels(k, o), addPairs(&k.CommonAnnotations, o.CommonAnnotations, o.ForceCommonAnnotations, "Annotations"))
}

func patchOf(patch recipe.Patch) types.Patch {
	converted := types.Patch{Patch: patch.Patch, Path: patch.Path}
	if len(patch.Options) > 0 {
		converted.Options = &types.PatchArgs{
			AllowNameChange: patch.Options["allowNameChange"], AllowKindChange: patch.Options["allowKindChange"],
		}
	}
	if t := patch.Target; t != nil {
		kind := resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}
		converted.Target = &types.Selector{
			ResId:         resid.ResId{Gvk: kind, Namespace: t.Namespace, Name: t.Name},
			LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
		}
	}
	return converted
}

// mergeImage is Flux's way: the name stays unless there is a new one, and the tag and the digest go together.
func mergeImage(own *types.Image, image recipe.Image) {
	own.NewName = cmp.Or(image.NewName, own.NewName)
	if image.NewTag != "" || image.Digest != "" {
		own.NewTag, own.Digest = image.NewTag, image.Digest
	}
}

// setImage is that of kustomize edit, where only an asterisk keeps a part.
func setImage(own *types.Image, image recipe.Image) {
	choose := func(given, kept string) string {
		if given == "*" {
			return kept
		}
		return given
	}
	*own = types.Image{
		Name: image.Name, NewName: choose(image.NewName, own.NewName),
		NewTag: choose(image.NewTag, own.NewTag), Digest: choose(image.Digest, own.Digest),
	}
}

func addLabels(k *types.Kustomization, o recipe.Overlay) error {
	switch {
	case len(o.CommonLabels) == 0:
		return nil
	case !o.LabelWithoutSelector:
		return addPairs(&k.CommonLabels, o.CommonLabels, o.ForceCommonLabels, "Labels") //nolint:staticcheck // what kustomize edit writes
	}
	at := slices.IndexFunc(k.Labels, func(own types.Label) bool {
		return !own.IncludeSelectors && own.IncludeTemplates == o.LabelIncludeTemplates
	})
	if at < 0 {
		at, k.Labels = len(k.Labels), append(k.Labels, types.Label{IncludeTemplates: o.LabelIncludeTemplates})
	}
	return addPairs(&k.Labels[at].Pairs, o.CommonLabels, o.ForceCommonLabels, "Labels")
}

func addPairs(own *map[string]string, pairs map[string]string, force bool, what string) error {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if _, taken := (*own)[key]; taken && !force {
			return fmt.Errorf("common%s sets %q, which the kustomization has already; remove one, or set forceCommon%[1]s", what, key)
		}
		if *own == nil {
			*own = map[string]string{}
		}
		(*own)[key] = pairs[key]
	}
	return nil
}
