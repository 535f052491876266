package build

import (
	"cmp"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/explain"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

var failingFolder = lazy.MustCompile(`(?:recursed accumulation of|couldn't make target for) path '([^']+)'`)

// explain reports a failed build at the innermost kustomization that the message names.
func (k *kustomizer) explain(message string, top *kustomization) {
	if (strings.Contains(message, "already registered id") || strings.Contains(message, "ID conflict")) && len(k.findDuplicates(top)) > 0 {
		k.problems.Add(k.duplicates...)
		return
	}
	file := top.label
	for _, match := range failingFolder.FindAllStringSubmatch(message, -1) {
		if folder, ok := placeOf(match[1]); ok && k.kustomizations[folder] != nil {
			file = k.kustomizations[folder].label
		}
	}
	k.problems.Addf(file, 0, "%s", cmp.Or(explain.Message(message), "kustomize cannot build this; "+explain.SeeKustomize))
}
