package flux

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/expression"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// maxHealthRules is the limit that the configuration has too, since a path's rules are stored.
const maxHealthRules = 100

// child is a unit while it is read. Its methods gather problems, so that one error names them all.
type child struct {
	unit.Unit
	object   unit.Object
	world    unit.World
	problems []string
	// sources counts those that were resolved, since they can refer to each other.
	sources int
}

func readChild(object unit.Object, world unit.World, read func(*child)) unit.Reading {
	c := &child{object: object, world: world}
	c.Name, c.Settings = unit.Name(prefixes[object.GroupKind()], object.Namespace, object.Name), world.Inherited()
	c.readMarks()
	read(c)
	return unit.Reading{Units: []unit.Unit{c.Unit}}
}

// fail does nothing for nil.
func (c *child) fail(err error) {
	switch {
	case err == nil || slices.Contains(c.problems, err.Error()):
		return
	case c.Err == nil:
		c.Err = err
	default:
		c.Err = fmt.Errorf("%w; also, %w", c.Err, err)
	}
	c.problems = append(c.problems, err.Error())
}

func (c *child) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

// readMarks honours the labels and annotations by which the declaring Kustomization is told to spare the object.
func (c *child) readMarks() {
	var manifest fields.Object
	c.fail(json.Unmarshal(c.object.JSON, &manifest))
	if mark := resource.LeftAloneBy(manifest); mark != "" {
		c.compareOnly("it is marked " + mark)
	}
	if resource.KeptBy(manifest) != "" {
		c.guardDeletion()
	}
}

func (c *child) compareOnly(reason string) {
	c.Settings.Apply = config.ApplyNever
	c.notef("%s, so it is only compared", reason)
}

// guardDeletion has the objects of a child that vanishes wait for an approval, whatever the root says.
func (c *child) guardDeletion() {
	if c.Settings.Prune == config.PruneAlways {
		c.Settings.Prune = config.PruneGuarded
	}
}

// correctDrift leaves block and off, which only the configuration can have asked for.
func (c *child) correctDrift() {
	if c.Settings.Drift == config.DriftNotify {
		c.Settings.Drift = config.DriftRevert
	}
}

// common holds the fields that a Kustomization and a HelmRelease share.
type common struct {
	suspend            bool
	serviceAccountName string
	kubeConfig         *meta.KubeConfigReference
	dependsOn          []meta.DependencyReference
	healthCheckExprs   []kustomize.CustomHealthCheck
}

// readCommon comes before anything is read from the world, since it sets the account.
func (c *child) readCommon(spec common) {
	if spec.suspend {
		c.compareOnly("spec.suspend is set")
	}
	if name := spec.serviceAccountName; name != "" {
		c.Settings.ServiceAccount = config.ServiceAccount{Namespace: c.object.Namespace, Name: name}
		c.checkName("spec.serviceAccountName", validation.IsDNS1123Subdomain(name))
	}
	if spec.kubeConfig != nil {
		c.fail(unsupported("spec.kubeConfig", "to deploy to another cluster, list the folder as a path with clusters"))
	}
	for i, dependency := range spec.dependsOn {
		if dependency.ReadyExpr != "" {
			c.fail(unsupported(fmt.Sprintf("spec.dependsOn[%d].readyExpr", i), "remove it to wait until the dependency is ready"))
		}
		name := unit.Name(prefixes[c.object.GroupKind()], cmp.Or(dependency.Namespace, c.object.Namespace), dependency.Name)
		if !slices.Contains(c.DependsOn, name) {
			c.DependsOn = append(c.DependsOn, name)
		}
	}
	c.readHealthRules(spec.healthCheckExprs)
}

func (c *child) checkName(field string, problems []string) {
	if len(problems) > 0 {
		c.fail(fmt.Errorf("%s is not a valid name; use lower-case letters, digits and hyphens", field))
	}
}

func (c *child) setNamespace(namespace string) {
	c.Settings.Namespace = namespace
	c.checkName("spec.targetNamespace", validation.IsDNS1123Label(namespace))
}

func (c *child) readHealthRules(checks []kustomize.CustomHealthCheck) {
	if len(checks) > maxHealthRules {
		c.fail(fmt.Errorf("spec.healthCheckExprs has more than %d items; keep those for the kinds that it deploys", maxHealthRules))
		return
	}
	var rules []config.HealthRule
	for i, check := range checks {
		field := fmt.Sprintf("spec.healthCheckExprs[%d]", i)
		rule := config.HealthRule{
			Group: resource.GroupOf(check.APIVersion), Kind: check.Kind, Current: strings.TrimSpace(check.Current),
			InProgress: strings.TrimSpace(check.InProgress), Failed: strings.TrimSpace(check.Failed),
		}
		if (Reader{}).Owns(rule.GroupKind()) {
			c.notef("%s is not used, since Flux's objects are not applied; each child is judged by what it deploys", field)
			continue
		}
		if check.APIVersion == "" || rule.Current == "" {
			c.fail(errors.New(field + " needs apiVersion and current; add them"))
		}
		c.checkExpression(field+".inProgress", rule.InProgress)
		c.checkExpression(field+".failed", rule.Failed)
		c.checkExpression(field+".current", rule.Current)
		rules = append(rules, rule)
	}
	// The first rule that covers a kind is in force, so those for a whole group come last.
	slices.SortStableFunc(rules, func(a, b config.HealthRule) int { return cmp.Compare(b.Kind, a.Kind) })
	if len(rules) > 0 {
		c.Settings = c.Settings.WithHealthRules(rules)
	}
}

func (c *child) checkExpression(field, text string) {
	if text == "" {
		return
	}
	if err := expression.Check(text); err != nil {
		c.fail(fmt.Errorf("%s cannot be used: %w", field, err))
	}
}

func overlayOf(patches []kustomize.Patch, images []kustomize.Image) (overlay recipe.Overlay) {
	for _, patch := range patches {
		converted := recipe.Patch{Patch: patch.Patch}
		if t := patch.Target; t != nil {
			converted.Target = &recipe.Selector{
				Group: t.Group, Version: t.Version, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name,
				LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
			}
		}
		overlay.Patches = append(overlay.Patches, converted)
	}
	for _, image := range images {
		overlay.Images = append(overlay.Images, recipe.Image(image))
	}
	return overlay
}
