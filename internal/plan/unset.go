package plan

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// helmValues are the fields, by API group, that hold a chart's values. A null in those takes away one of the chart's defaults.
var helmValues = map[string]string{"helm.toolkit.fluxcd.io": "values", "argoproj.io": "valuesObject"}

// unsetFields returns the fields that are null, which kubectl leaves out and server-side apply would store as zero or refuse.
// The keys of a chart's ConfigMap or Secret are not among them: Helm stores those as empty, and pods may refer to them.
func unsetFields(obj fields.Object, id resource.ID, charted bool) (unset []fields.Path) {
	for _, path := range fields.Nulls(obj) {
		if id.GroupKind() == resource.Secret && len(path) == 2 && path[:1].LastKey() == "stringData" {
			path = fields.Keys("data", path.LastKey())
		}
		isValue := false
		for depth := 1; depth < len(path) && helmValues[id.Group] != ""; depth++ {
			isValue = isValue || path[:depth].LastKey() == helmValues[id.Group]
		}
		if !isValue && (!charted || len(path) != 2 || !drift.IsData(id, path)) {
			unset = append(unset, path)
		}
	}
	return unset
}

// takeUnset makes the write remove what the object's creator put where Git has a null, as kubectl does.
func (d *decider) takeUnset(handover *fields.Handover) {
	for _, path := range d.Declared.Unset {
		isKept := func(kept fields.Path) bool { return path.Within(kept) || kept.Within(path) }
		if !fields.Has(d.Live, path) || d.staysLive(path) || slices.ContainsFunc(drift.Irreplaceable(d.id, d.wanted), isKept) {
			continue
		}
		if at := d.differ.Ownership.Locate(d.Live, path); len(at.Unit) == len(path) {
			handover.Take(at, d.isCreator)
		}
	}
}

// podSpecs are the places of a pod's spec in Kubernetes' own workloads.
var podSpecs = [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"template", "spec"}}

// takeAccount sees to it that a pod's account ends as the payload says. The server fills each of serviceAccountName
// and the older serviceAccount from the other, so the one that is left would bring the old account back.
func (d *decider) takeAccount(handover *fields.Handover, payload fields.Object) {
	if !slices.Contains([]string{"", "apps", "batch"}, d.id.Group) {
		return
	}
	for _, spec := range podSpecs {
		live, sent := resource.Map(d.Live, spec...), resource.Map(payload, spec...)
		if live["serviceAccountName"] == nil || resource.Text(sent, "serviceAccountName") != "" ||
			sent["serviceAccount"] == live["serviceAccountName"] {
			continue
		}
		twins := []fields.Path{
			fields.Keys(slices.Concat(spec, []string{"serviceAccountName"})...),
			fields.Keys(slices.Concat(spec, []string{"serviceAccount"})...),
		}
		if slices.ContainsFunc(twins, func(path fields.Path) bool {
			return fields.Has(payload, path) || handover.Drops(d.differ.Ownership.Locate(d.Live, path))
		}) {
			handover.Claim(d.Live, twins...)
		}
	}
}
