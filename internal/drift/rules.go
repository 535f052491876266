package drift

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Rules are the exceptions that apply to one object.
type Rules struct {
	IgnoreFields   []config.IgnoreRule
	IgnoreManagers []string
	// Autoscaled reports whether an autoscaler targets the object. It is asked
	// only when replicas differ, and may be nil.
	Autoscaled func() bool
}

// Paths that have a rule of their own.
var (
	Replicas    = fields.Keys("spec", "replicas")
	RestartedAt = fields.Keys("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")

	annotations        = fields.Keys("metadata", "annotations")
	labels             = fields.Keys("metadata", "labels")
	roleRules          = fields.Keys("rules")
	aggregationRule    = fields.Keys("aggregationRule")
	namespaceFinalizer = fields.Keys("spec", "finalizers")
	revision           = fields.Keys("metadata", "annotations", "deployment.kubernetes.io/revision")
	dataFields         = []fields.Path{fields.Keys("data"), fields.Keys("binaryData")}
)

// IsOwnMark reports whether path is one of the marks that Holdfast and cli-utils put on objects.
func IsOwnMark(path fields.Path) bool {
	if len(path) != 3 || !path.Within(annotations) && !path.Within(labels) {
		return false
	}
	return strings.HasPrefix(path.LastKey(), resource.Prefix) || path.LastKey() == resource.InventoryAnnotation
}

// Ignores reports whether ignoreFields covers the field.
func (r Rules) Ignores(id resource.ID, path fields.Path) bool {
	return slices.ContainsFunc(r.IgnoreFields, func(rule config.IgnoreRule) bool {
		return selects(rule, id) && slices.ContainsFunc(rule.Fields, func(pattern fields.Pattern) bool { return pattern.Covers(path) })
	})
}

// RulesFor returns the rules of a path for one of its objects.
func RulesFor(settings config.Path, id resource.ID) Rules {
	r := Rules{IgnoreFields: settings.IgnoreFields, IgnoreManagers: settings.IgnoreManagers}
	for _, rule := range settings.IgnoreFields {
		if len(rule.Managers) > 0 && selects(rule, id) {
			r.IgnoreManagers = slices.Concat(r.IgnoreManagers, rule.Managers)
		}
	}
	return r
}

func selects(rule config.IgnoreRule, id resource.ID) bool {
	return (rule.Group == "" || matches(rule.Group, id.Group)) &&
		(rule.Kind == "" || strings.EqualFold(rule.Kind, id.Kind) || matches(rule.Kind, id.Kind)) &&
		(rule.Namespace == "" || matches(rule.Namespace, id.Namespace)) &&
		(rule.Name == "" || matches(rule.Name, id.Name))
}

// Controls reports whether a controller owns the field, whatever Git says of it.
func (r Rules) Controls(id resource.ID, declared fields.Object, path fields.Path) bool {
	switch {
	case path.Is(Replicas):
		return r.Autoscaled != nil && r.Autoscaled()
	case path.LastKey() == "caBundle":
		bundle, _ := fields.Get(declared, path)
		return takesCABundle(id) && (bundle == nil || bundle == "" || asksForInjection(declared))
	case id.GroupKind() == resource.ClusterRole:
		return path.Within(roleRules) && fields.Has(declared, aggregationRule)
	case id.GroupKind() == resource.Namespace:
		return path.Within(namespaceFinalizer)
	}
	return path.Is(revision)
}

func takesCABundle(id resource.ID) bool {
	return slices.Contains([]string{"admissionregistration.k8s.io", "apiregistration.k8s.io", "apiextensions.k8s.io"}, id.Group)
}

func asksForInjection(declared fields.Object) bool {
	for key := range resource.Annotations(declared) {
		if strings.HasPrefix(key, "cert-manager.io/inject-") || strings.HasSuffix(key, "/inject-cabundle") {
			return true
		}
	}
	return false
}

// IsData reports whether the field is in the data of a Secret or ConfigMap.
func IsData(id resource.ID, path fields.Path) bool {
	kind := id.GroupKind()
	return (kind == resource.Secret || kind == resource.ConfigMap) && slices.ContainsFunc(dataFields, path.Within)
}

// IsPlaceholder reports whether the manifest is of a Secret or ConfigMap whose data is for others to fill in.
func IsPlaceholder(id resource.ID, declared fields.Object) bool {
	return IsData(id, dataFields[0]) && !declaresData(declared)
}

// declaresData is false for a Secret or ConfigMap that is only a place for others to fill.
func declaresData(declared fields.Object) bool {
	return slices.ContainsFunc(dataFields, func(path fields.Path) bool {
		value, _ := fields.Get(declared, path)
		entries, _ := value.(fields.Object)
		return len(entries) > 0
	})
}

// Irreplaceable lists the fields whose undeclared content is never removed: Git
// could not bring back a Secret's keys, or an object that lost its protection.
func Irreplaceable(id resource.ID, declared fields.Object) []fields.Path {
	var paths []fields.Path
	if id.GroupKind() == resource.Secret || id.GroupKind() == resource.ConfigMap && !declaresData(declared) {
		paths = append(paths, dataFields...)
	}
	for _, key := range resource.KeepKeys() {
		paths = append(paths, fields.Keys("metadata", "annotations", key), fields.Keys("metadata", "labels", key))
	}
	return paths
}
