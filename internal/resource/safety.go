package resource

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sigs.k8s.io/cli-utils/pkg/common"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// The marks by which other tools are told to spare an object. Each keeps its meaning here.
const (
	fluxPrune          = "kustomize.toolkit.fluxcd.io/prune"
	fluxReconcile      = "kustomize.toolkit.fluxcd.io/reconcile"
	fluxApply          = "kustomize.toolkit.fluxcd.io/ssa"
	fluxForce          = "kustomize.toolkit.fluxcd.io/force"
	fluxDriftDetection = "helm.toolkit.fluxcd.io/driftDetection"
	argoSyncOptions    = "argocd.argoproj.io/sync-options"
	helmResourcePolicy = "helm.sh/resource-policy"
	// HelmHook lists the events at which Helm creates an object.
	HelmHook = "helm.sh/hook"
	// ArgoHook lists those at which Argo CD does.
	ArgoHook = "argocd.argoproj.io/hook"
)

// mark is a label or annotation with one of the options that its value may list.
type mark struct{ key, option string }

func (m mark) String() string { return m.key + ": " + m.option }

var (
	leaveAlone = []mark{{fluxReconcile, "disabled"}, {fluxApply, "Ignore"}}
	confirm    = []mark{{argoSyncOptions, "Prune=confirm"}, {argoSyncOptions, "Delete=confirm"}}
	force      = []mark{{fluxForce, "enabled"}, {argoSyncOptions, "Force=true"}}
	keep       = append([]mark{
		{common.OnRemoveAnnotation, common.OnRemoveKeep}, {common.LifecycleDeleteAnnotation, common.PreventDeletion},
		{fluxPrune, "disabled"}, {helmResourcePolicy, "keep"}, {argoSyncOptions, "Prune=false"}, {argoSyncOptions, "Delete=false"},
	}, leaveAlone...)

	// deployEvents are those of a hook that runs when its application is deployed.
	deployEvents = map[string][]string{
		HelmHook: {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"},
		ArgoHook: {"presync", "sync", "postsync"},
	}
)

// Options splits the value of a label or annotation at commas and spaces, in lower case.
func Options(value string) []string {
	return strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// optionsOf lists, in lower case, what the label and the annotation with the key say.
func optionsOf(obj fields.Object, key string) []string {
	metadata, _ := obj["metadata"].(fields.Object)
	var options []string
	for _, place := range []string{"annotations", "labels"} {
		entries, _ := metadata[place].(fields.Object)
		if value, isText := entries[key].(string); isText {
			options = append(options, Options(value)...)
		}
	}
	return options
}

func (m mark) isOn(obj fields.Object) bool {
	return slices.ContainsFunc(optionsOf(obj, m.key), func(option string) bool { return strings.EqualFold(option, m.option) })
}

// firstOn returns the first of the marks that the object has, or "".
func firstOn(obj fields.Object, marks []mark) string {
	for _, m := range marks {
		if m.isOn(obj) {
			return m.String()
		}
	}
	return ""
}

// KeepKeys lists the labels and annotations that can protect an object from deletion.
func KeepKeys() []string {
	keys := make([]string, len(keep))
	for i, m := range keep {
		keys[i] = m.key
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// KeptBy returns the mark that protects the object from deletion, or "".
func KeptBy(obj fields.Object) string { return firstOn(obj, keep) }

// IsForced reports whether the object is marked as one to recreate when an immutable field changes.
func IsForced(obj fields.Object) bool { return firstOn(obj, force) != "" }

// ConfirmedBy returns the mark that has the object's deletion wait for a person, or "".
func ConfirmedBy(obj fields.Object) string { return firstOn(obj, confirm) }

// LeftAloneBy returns the mark that forbids any write to the object, or "".
func LeftAloneBy(obj fields.Object) string { return firstOn(obj, leaveAlone) }

// IsCreateOnly reports whether the manifest is applied only where the object does not exist.
func IsCreateOnly(manifest fields.Object) bool { return mark{fluxApply, "IfNotPresent"}.isOn(manifest) }

// AllowsAdditions reports whether anyone may add fields that the manifest does not declare.
func AllowsAdditions(manifest fields.Object) bool { return mark{fluxApply, "Merge"}.isOn(manifest) }

// AllowsEdits reports whether anyone may change any of the manifest's fields.
func AllowsEdits(manifest fields.Object) bool {
	return IsCreateOnly(manifest) || mark{fluxDriftDetection, "disabled"}.isOn(manifest)
}

// NotDeployedBy returns the mark by which the manifest is no part of a deployment, or "". A hook is
// none if it is for a test, a failure, a rollback or a removal only, or says that it is to be skipped.
func NotDeployedBy(manifest fields.Object) string {
	for _, key := range []string{HelmHook, ArgoHook} {
		events := optionsOf(manifest, key)
		if len(events) > 0 && !slices.ContainsFunc(events, func(event string) bool { return slices.Contains(deployEvents[key], event) }) {
			return mark{key, cmp.Or(Annotation(manifest, key), events[0])}.String()
		}
	}
	return LeftAloneBy(manifest)
}

// WithProtectionOf returns the live object, or a copy of it that has the manifest's marks against deletion too.
func WithProtectionOf(manifest, live fields.Object) fields.Object {
	for _, m := range slices.Concat(keep, confirm) {
		if m.isOn(manifest) && !m.isOn(live) {
			live = fields.Clone(live)
			options := strings.Join(append(optionsOf(live, m.key), m.option), ",")
			_ = unstructured.SetNestedField(live, options, "metadata", "annotations", m.key) // Annotations are a map.
		}
	}
	return live
}
