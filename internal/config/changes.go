package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Change is one difference between two configurations, with all the paths that it holds for.
type Change struct {
	// Text is such as "drift: notify -> revert".
	Text  string
	Paths []string
}

const valuesChanged = "helm.values: changed (values hidden)"

// Changes lists how the paths and their settings differ.
func Changes(before, after []Path) []Change {
	paths, gone := map[string][]string{}, map[string]Path{}
	for _, p := range before {
		gone[p.Path] = p
	}
	for _, p := range after {
		earlier, existed := gone[p.Path]
		if delete(gone, p.Path); !existed {
			earlier, paths["added"] = Defaults(p.Path), append(paths["added"], p.Path)
			earlier.Expand = p.IsChild()
		}
		if !bytes.Equal(earlier.Helm.Values, p.Helm.Values) {
			paths[valuesChanged] = append(paths[valuesChanged], p.Path)
		}
		old := earlier.asText()
		for key, value := range p.asText() {
			if old[key] != value {
				text := fmt.Sprintf("%s: %s -> %s", key, cmp.Or(old[key], "(unset)"), cmp.Or(value, "(unset)"))
				paths[text] = append(paths[text], p.Path)
			}
		}
	}
	if len(gone) > 0 {
		paths["removed"] = slices.Sorted(maps.Keys(gone))
	}
	var changes []Change
	for _, text := range slices.Sorted(maps.Keys(paths)) {
		changes = append(changes, Change{text, paths[text]})
	}
	return changes
}

// asText gives each setting much as the file writes it.
func (p Path) asText() map[string]string {
	revertAfter := p.RevertAfter.Delay.String()
	if p.RevertAfter.Poll {
		revertAfter = "poll"
	}
	var ignored []string
	for _, rule := range p.IgnoreFields {
		selector := slices.DeleteFunc([]string{rule.Group, rule.Kind, rule.Namespace, rule.Name}, func(part string) bool {
			return part == ""
		})
		for _, manager := range rule.Managers {
			ignored = append(ignored, strings.TrimSpace(strings.Join(selector, "/")+" by "+manager))
		}
		for _, field := range rule.Fields {
			ignored = append(ignored, strings.TrimSpace(strings.Join(selector, "/")+" "+field.String()))
		}
	}
	var plugins []string
	for _, name := range slices.Sorted(maps.Keys(p.Plugins)) {
		plugins = append(plugins, name+": "+string(p.Plugins[name]))
	}
	var windows []string
	for _, window := range p.Windows {
		windows = append(windows, window.String())
	}
	return map[string]string{
		"drift": string(p.Drift), "apply": string(p.Apply), "notify": list(p.Notify), "revertAfter": revertAfter,
		"ignoreFields": list(ignored), "ignoreManagers": list(p.IgnoreManagers), "showValues": string(p.ShowValues),
		"adopt": fmt.Sprint(p.Adopt), "prune": string(p.Prune), "pruneLimit": fmt.Sprint(p.PruneLimit, "%"),
		"recreate": fmt.Sprint(p.Recreate), "wait": fmt.Sprint(p.Wait), "timeout": p.Timeout.String(), "namespace": p.Namespace,
		"serviceAccount": strings.Trim(p.ServiceAccount.Namespace+"/"+p.ServiceAccount.Name, "/"),
		"type":           string(p.Type), "dependsOn": list(p.DependsOn), "schedule": p.Schedule,
		"clusters": p.Clusters, "waves": list(p.Waves), "substitute": fmt.Sprint(p.Substitute),
		"helm.releaseName": p.Helm.ReleaseName, "helm.chart": p.Helm.Chart, "helm.repo": p.Helm.Repo, "helm.version": p.Helm.Version,
		"helm.valuesFiles": list(p.Helm.ValuesFiles), "helm.generation": p.Helm.Generation,
		"helm.certificateGeneration": p.Helm.CertificateGeneration, "terraform.workspace": p.Terraform.Workspace,
		"terraform.varFiles": list(p.Terraform.VarFiles), "terraform.backendConfig": list(p.Terraform.BackendConfig),
		"terraform.include": list(p.Terraform.Include), "health": healthAsText(p.Health),
		"onFailure": string(cmp.Or(p.OnFailure, OnFailureStay)), "windows": list(windows), "helm.wait": fmt.Sprint(p.Helm.Wait),
		"unmanaged": string(cmp.Or(p.Unmanaged, UnmanagedIgnore)), "expand": fmt.Sprint(p.Expand), "plugins": list(plugins),
		"createNamespace": fmt.Sprint(p.CreateNamespace), "confirmPrune": fmt.Sprint(p.ConfirmPrune),
		"labels": list(p.Labels), "assignees": list(p.Assignees),
	}
}

func list[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
