package helm

import (
	"slices"
	"strconv"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// HookAnnotation lists the events at which an object is created.
const HookAnnotation = resource.HelmHook

// Hook is what an object's annotations say of it as one.
type Hook struct {
	Events []string
	Weight int
	// DeletesOnSuccess and DeletesOnFailure are its deletion policy.
	DeletesOnSuccess, DeletesOnFailure bool
}

// HookOf returns nil for an ordinary object.
func HookOf(content fields.Object) *Hook {
	words := func(annotation string) []string { return resource.Options(resource.Annotation(content, annotation)) }
	if _, isHook := resource.Annotations(content)[HookAnnotation]; !isHook {
		return nil
	}
	weight, _ := strconv.Atoi(resource.Annotation(content, "helm.sh/hook-weight")) // As in Helm, what is no number is 0.
	policy := words("helm.sh/hook-delete-policy")
	return &Hook{
		Events: words(HookAnnotation), Weight: weight,
		DeletesOnSuccess: slices.Contains(policy, "hook-succeeded"), DeletesOnFailure: slices.Contains(policy, "hook-failed"),
	}
}

// IsTest reports whether the hook is for helm test.
func (h *Hook) IsTest() bool {
	return slices.ContainsFunc(h.Events, func(event string) bool { return strings.HasPrefix(event, "test") })
}

// KindOrder places a kind among hooks of one weight and name.
func KindOrder(kind string) int {
	if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}
