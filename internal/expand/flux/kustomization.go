package flux

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

var variableName = lazy.MustCompile(`^[_A-Za-z]\w*$`)

func (c *child) readKustomization() {
	spec, err := specOf[kustomizev1.KustomizationSpec](c.object)
	if err != nil {
		c.fail(err)
		return
	}
	c.readCommon(common{spec.Suspend, spec.ServiceAccountName, spec.KubeConfig, spec.DependsOn, spec.HealthCheckExprs})
	c.Interval = spec.Interval.Duration
	c.correctDrift()
	c.readPruning(spec)
	c.readWaiting(spec)
	c.Settings.Recreate = c.Settings.Recreate || spec.Force
	if spec.TargetNamespace != "" {
		c.setNamespace(spec.TargetNamespace)
	}
	for i, rule := range spec.Ignore {
		c.fail(c.ignore(fmt.Sprintf("spec.ignore[%d]", i), rule.Paths, rule.Target))
	}

	part := recipe.Part{Tool: recipe.Flux, Folder: withinSource(spec.Path), Overlay: overlayOf(spec.Patches, spec.Images)}
	part.Overlay.Namespace, part.Overlay.NamePrefix, part.Overlay.NameSuffix = spec.TargetNamespace, spec.NamePrefix, spec.NameSuffix
	part.Overlay.Components, part.Overlay.IgnoreMissingComponents = spec.Components, spec.IgnoreMissingComponents
	for _, option := range spec.BuildMetadata {
		part.Overlay.BuildMetadata = append(part.Overlay.BuildMetadata, string(option))
	}
	if spec.CommonMetadata != nil {
		part.Labels, part.Annotations = spec.CommonMetadata.Labels, spec.CommonMetadata.Annotations
	}
	ref := reference{spec.SourceRef.Kind, cmp.Or(spec.SourceRef.Namespace, c.object.Namespace), spec.SourceRef.Name}
	if part.Source, err = c.files(ref, part.Folder); err != nil {
		c.fail(fmt.Errorf("spec.sourceRef: %w", err))
	}
	part.PostBuild = c.readPostBuild(spec.PostBuild)
	c.readDecryption(spec.Decryption)
	c.Recipe.Parts = []recipe.Part{part}
}

// withinSource cleans a name as Flux does, for which ".." at a source's root is the root.
func withinSource(name string) string { return cmp.Or(path.Clean("/" + name)[1:], ".") }

func (c *child) readPruning(spec kustomizev1.KustomizationSpec) {
	if !spec.Prune {
		c.Settings.Prune = config.PruneNever
	}
	switch spec.DeletionPolicy {
	case "", kustomizev1.DeletionPolicyMirrorPrune:
	case kustomizev1.DeletionPolicyOrphan:
		if c.guardDeletion(); spec.Prune {
			c.notef("spec.deletionPolicy is Orphan; if it leaves Git, the deletion of its objects is held, so do not approve that")
		}
	case kustomizev1.DeletionPolicyDelete, kustomizev1.DeletionPolicyWaitForTermination:
		if !spec.Prune {
			c.notef("spec.deletionPolicy deletes nothing while spec.prune is false")
		}
	default:
		c.fail(errors.New("spec.deletionPolicy is unknown; write MirrorPrune, Delete, WaitForTermination or Orphan"))
	}
}

func (c *child) readWaiting(spec kustomizev1.KustomizationSpec) {
	if spec.Timeout != nil || spec.Interval.Duration > 0 {
		c.Settings.Timeout = kustomizev1.Kustomization{Spec: spec}.GetTimeout()
	}
	c.Settings.Wait, c.WaitsForChildren = spec.Wait, spec.Wait
	if spec.Wait {
		return // Flux then ignores healthChecks.
	}
	for _, check := range spec.HealthChecks {
		kind := schema.FromAPIVersionAndKind(check.APIVersion, check.Kind).GroupKind()
		if prefix, isChild := prefixes[kind]; isChild {
			if name := unit.Name(prefix, cmp.Or(check.Namespace, c.object.Namespace), check.Name); name != c.Name {
				c.WaitsFor = append(c.WaitsFor, name)
			}
		} else if !(Reader{}).Owns(kind) {
			// The object is the path's own, or comes from one of its releases.
			c.Settings.Wait, c.WaitsForChildren = true, true
			c.notef("for spec.healthChecks, it waits for all of its own objects and children, and for no other object")
		}
	}
}

func (c *child) readPostBuild(spec *kustomizev1.PostBuild) *recipe.PostBuild {
	if spec == nil {
		return nil
	}
	result := &recipe.PostBuild{Variables: map[string]string{}, Always: spec.SubstituteStrategy == kustomizev1.SubstituteStrategyAlways}
	if spec.SubstituteStrategy != "" && !result.Always && spec.SubstituteStrategy != kustomizev1.SubstituteStrategyWithVariables {
		c.fail(errors.New("spec.postBuild.substituteStrategy is unknown; write WithVariables or Always"))
	}
	oneLine := func(value string) string { return strings.ReplaceAll(value, "\n", "") }
	for i, from := range spec.SubstituteFrom {
		data, known := c.input(fmt.Sprintf("spec.postBuild.substituteFrom[%d]", i), from.Kind, from.Name, from.Optional)
		// What cannot be read here is taken to define a variable, so that defaults are filled in.
		result.Always = result.Always || !known
		for _, name := range slices.Sorted(maps.Keys(data.Values)) {
			result.Variables[name] = oneLine(string(data.Values[name]))
			if data.Sensitive && known {
				c.Recipe.Sensitive = append(c.Recipe.Sensitive, result.Variables[name])
			}
		}
	}
	for name, value := range spec.Substitute {
		result.Variables[name] = oneLine(value)
	}
	for _, name := range slices.Sorted(maps.Keys(result.Variables)) {
		if !variableName.MatchString(name) {
			c.fail(fmt.Errorf("spec.postBuild has the variable %q; use only letters, digits and underscores in a name", name))
		}
	}
	if len(result.Variables) == 0 && !result.Always {
		return nil // Flux then leaves the defaults as they are written.
	}
	c.Recipe.Incomplete = c.Recipe.Incomplete || c.world.Offline()
	return result
}

func (c *child) readDecryption(spec *kustomizev1.Decryption) {
	if spec == nil {
		return
	}
	if spec.Provider != "sops" {
		c.fail(errors.New("spec.decryption.provider must be sops"))
	}
	if spec.ServiceAccountName != "" {
		c.notef("spec.decryption.serviceAccountName is not used; a key service is asked with the daemon's own identity")
	}
	if spec.SecretRef != nil {
		keys, err := c.credentials(c.object.Namespace, spec.SecretRef.Name)
		if c.Recipe.Keys = keys; err != nil {
			c.fail(fmt.Errorf("spec.decryption.secretRef: %w", err))
		}
	}
}
