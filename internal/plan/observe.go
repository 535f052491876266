package plan

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/common"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Observe returns the drift of an object that something else deploys, or nil. With no reply of
// the server to go by, the baseline is what Git declares, as the server would store it.
func Observe(in Input) (*status.Drift, error) {
	in.Sealer = in.ObjectSealer()
	d := decider{Input: in, id: in.Declared.ID}
	wanted, err := resource.Decode(in.Declared.JSON)
	if err != nil {
		return nil, err
	}
	// The mark that keeps a chart's CRD from being pruned is ours, and no other deployer writes it.
	if d.id.GroupKind() == resource.CRD && resource.Annotation(in.Live, common.OnRemoveAnnotation) == "" {
		delete(resource.Annotations(wanted), common.OnRemoveAnnotation)
	}
	d.before = asStored(WithoutMarks(wanted))
	d.wanted, d.baseline = d.before, drift.Content(d.before)
	if in.Live == nil || resource.IsTerminating(in.Live) {
		if d.isExpiredJob() {
			return nil, nil
		}
		deleted := d.deletion()
		deleted.Message = "it may also never have been deployed"
		return deleted, nil
	}
	subject := d.subjectFor(in.Live)
	d.differ = subject.Differ
	isDeployer := sync.OnceValue(d.deployers)
	findings := slices.DeleteFunc(drift.Compare(subject), func(f drift.Finding) bool {
		return f.Verdict != drift.Drifted || drift.IsOwnMark(f.Path) || f.Op != fields.Removed && fields.IsUnknown(f.Old) ||
			f.Op == fields.Added && !d.isDeliberate(f, isDeployer())
	})
	d.baseline = d.sealed(d.baseline)
	return d.report(findings, d.sealed(in.Live)), nil
}

// isDeliberate tells an addition from a default, which the server puts down to whoever deployed the object.
func (d *decider) isDeliberate(f drift.Finding, deployers map[*fields.Writer]bool) bool {
	switch {
	case f.Writer == nil || drift.IsOwn(f.Writer) && !f.Path.EndsInItem():
		return false
	case f.Path.EndsInItem():
		// No list item is a default, but admission adds some to a Pod.
		return !deployers[f.Writer] || d.id.Kind != "Pod"
	case drift.IsData(d.id, f.Path):
		return true
	}
	// The writer of a whole list also owns the defaults in it.
	return !deployers[f.Writer] && !f.Declared
}

// deployers finds those who wrote the manifest as a whole: by their name, by
// having created the object, or by owning a field with the value that Git declares.
func (d *decider) deployers() map[*fields.Writer]bool {
	deployers := map[*fields.Writer]bool{}
	for _, w := range d.differ.Ownership.Writers() {
		deployers[w] = isKubectlApply(w) || isOtherTool(w) || d.isCreator(w)
	}
	for _, leaf := range d.differ.Diff(nil, d.baseline) {
		if live, _ := fields.Get(d.Live, leaf.Path); d.differ.Satisfies(leaf.Path, leaf.New, live) {
			for _, w := range d.differ.Ownership.Locate(d.Live, leaf.Path).Writers {
				deployers[w] = deployers[w] || !strings.HasPrefix(w.Manager, "kubectl") && !leaf.Path.EndsInItem()
			}
		}
	}
	return deployers
}

// asStored drops the empty values that the server drops, and spells the rest as it does.
func asStored(declared fields.Object) fields.Object {
	gvk := schema.FromAPIVersionAndKind(resource.Text(declared, "apiVersion"), resource.Text(declared, "kind"))
	var model fields.Object
	typed, err := scheme.Scheme.New(gvk)
	if err == nil && json.Unmarshal(resource.Encode(declared), typed) == nil {
		model, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // Without it, all empty values go.
	} else if err != nil && gvk.Group != "apiregistration.k8s.io" {
		return declared // A custom resource is stored as it is written.
	}
	stored, _ := following(declared, model).(fields.Object)
	return stored
}

func following(declared, model any) any {
	switch declared := declared.(type) {
	case fields.Object:
		known, _ := model.(fields.Object)
		for key, value := range declared {
			if declared[key] = following(value, known[key]); value == nil || known[key] == nil && isZero(declared[key]) {
				delete(declared, key)
			}
		}
		return declared
	case []any:
		known, _ := model.([]any)
		for i := range declared {
			var item any
			if i < len(known) {
				item = known[i]
			}
			declared[i] = following(declared[i], item)
		}
		return declared
	}
	if _, isMap := model.(fields.Object); model == nil || isMap {
		return declared
	}
	return model
}
