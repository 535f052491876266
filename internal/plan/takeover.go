package plan

import (
	"reflect"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// takeOver makes ours what was written from an earlier manifest, so that what Git lacks of it goes, as it would with kubectl.
func (d *decider) takeOver(handover *fields.Handover, payload fields.Object) {
	// A write that was sent whole is listed under our name, but not as applied.
	wasSentWhole := func(w *fields.Writer) bool { return w.Manager == resource.Manager && !w.Applied && w.Subresource == "" }
	isFormer := func(w *fields.Writer) bool { return d.Record == nil && d.isFormerDeployer(w) }
	if d.Record == nil || slices.ContainsFunc(d.differ.Ownership.Writers(), wasSentWhole) {
		d.disownDefaults(handover, payload, func(w *fields.Writer) bool { return wasSentWhole(w) || isFormer(w) && !w.Applied })
	}
	handover.TakeAll(wasSentWhole, nil)
	if d.Record == nil {
		handover.TakeAll(isFormer, drift.Irreplaceable(d.id, d.wanted))
		d.takeLists(handover, payload)
	}
	d.takeUnset(handover)
	d.takeAccount(handover, payload)
}

// disownDefaults leaves to nobody the defaults that a writer other than an applier is listed for. If we took them, they would
// be worked out anew, and some would change: a pull policy stays as it was when the image's tag changes.
func (d *decider) disownDefaults(handover *fields.Handover, payload fields.Object, from func(*fields.Writer) bool) {
	lastApplied := d.lastApplied()
	for _, extra := range d.differ.Diff(drift.Content(payload), drift.Content(d.Live)) {
		undeclared := fields.FirstMissing(lastApplied, extra.Path)
		if extra.Op != fields.Added || extra.Path.EndsInItem() || undeclared == nil {
			continue
		} else if extra.Path.LastKey() == "imagePullPolicy" {
			handover.Disown(d.Live, extra.Path, from)
		} else if lastApplied != nil && !undeclared.EndsInItem() {
			handover.Disown(d.Live, undeclared, func(w *fields.Writer) bool { return from(w) && isKubectlApply(w) })
		}
	}
}

// takeLists makes a list that Git declares for a custom resource replace the creator's.
func (d *decider) takeLists(handover *fields.Handover, payload fields.Object) {
	if !IsCustom(d.id) {
		return
	}
	for _, difference := range d.differ.Diff(drift.Content(payload), drift.Content(d.Live)) {
		list := difference.Path
		if list.EndsInItem() {
			list = list[:len(list)-1]
		}
		if declared, _ := fields.Get(payload, list); reflect.ValueOf(declared).Kind() == reflect.Slice {
			handover.Take(d.differ.Ownership.Locate(d.Live, list), d.isCreator)
		}
	}
}

// takeUnset makes the write remove what the object's creator put where Git has a null, as kubectl does.
func (d *decider) takeUnset(handover *fields.Handover) {
	for _, path := range d.Declared.Unset {
		if !fields.Has(d.Live, path) || d.mustStay(path) {
			continue
		}
		if at := d.differ.Ownership.Locate(d.Live, path); len(at.Unit) == len(path) {
			handover.Take(at, d.isCreator)
		}
	}
}

// mustStay reports whether to remove the field would take a controller's value, or one that Git could not bring back.
func (d *decider) mustStay(field fields.Path) bool {
	return d.staysLive(field) || slices.ContainsFunc(drift.Irreplaceable(d.id, d.wanted), field.Overlaps)
}

// lastApplied is the manifest that kubectl has noted on the live object, or nil.
func (d *decider) lastApplied() fields.Object {
	manifest, _ := resource.Decode([]byte(resource.Annotation(d.Live, resource.LastApplied)))
	return manifest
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
