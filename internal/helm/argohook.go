package helm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// argoWords translates Helm's events and deletion policies.
var argoWords = map[string]string{
	"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync",
	"pre-delete": "PreDelete", "post-delete": "PostDelete", "hook-succeeded": "HookSucceeded", "hook-failed": "HookFailed",
}

// MakeArgoHook turns a hook of Helm's into the one that Argo CD takes it for, inside a chart or not. Argo CD's own annotations win.
func MakeArgoHook(content fields.Object) {
	const argoPolicy, argoWave = "argocd.argoproj.io/hook-delete-policy", "argocd.argoproj.io/sync-wave"
	translate := func(key string) (words []string) {
		for _, word := range resource.Options(resource.Annotation(content, key)) {
			if word = argoWords[word]; word != "" && !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
		return words
	}
	annotations, events := resource.Annotations(content), translate(HookAnnotation)
	if ArgoHookOf(content) != nil {
		delete(annotations, HookAnnotation)
		return
	} else if len(events) == 0 {
		return
	}
	defer delete(annotations, HookAnnotation)
	annotations[resource.ArgoHook] = strings.Join(events, ",")
	if policies := translate("helm.sh/hook-delete-policy"); len(policies) > 0 {
		annotations[argoPolicy] = strings.Trim(resource.Annotation(content, argoPolicy)+","+strings.Join(policies, ","), ",")
	}
	if weight := HookOf(content).Weight; weight != 0 && annotations[argoWave] == nil {
		annotations[argoWave] = strconv.Itoa(weight)
	}
}
