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

// Hook is what an object's annotations say of it as one. Its JSON form is a stored format.
type Hook struct {
	Events []string `json:"events"`
	Weight int      `json:"weight,omitempty"`
	// DeletesOnSuccess and DeletesOnFailure are its deletion policy.
	DeletesOnSuccess bool `json:"deletesOnSuccess,omitempty"`
	DeletesOnFailure bool `json:"deletesOnFailure,omitempty"`
}

// HookOf returns nil for an object that is no hook of Helm's.
func HookOf(content fields.Object) *Hook {
	return hookOf(content, HookAnnotation, "helm.sh/hook-delete-policy", "hook-succeeded", "hook-failed")
}

// ArgoHookOf returns nil for an object that is no hook of Argo CD's. The weight is Helm's, which stands in for a missing wave.
func ArgoHookOf(content fields.Object) *Hook {
	return hookOf(content, resource.ArgoHook, "argocd.argoproj.io/hook-delete-policy", "hooksucceeded", "hookfailed")
}

func hookOf(content fields.Object, events, policy, onSuccess, onFailure string) *Hook {
	words := func(annotation string) []string { return resource.Options(resource.Annotation(content, annotation)) }
	if _, isHook := resource.Annotations(content)[events]; !isHook {
		return nil
	}
	weight, _ := strconv.Atoi(resource.Annotation(content, "helm.sh/hook-weight")) // As in Helm, what is no number is 0.
	return &Hook{
		Events: words(events), Weight: weight,
		DeletesOnSuccess: slices.Contains(words(policy), onSuccess), DeletesOnFailure: slices.Contains(words(policy), onFailure),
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
