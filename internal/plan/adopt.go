package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/inventory"
)

// otherTool is a deployment tool whose objects are taken only on request.
type otherTool struct {
	name string
	// marks are labels or annotations that only the tool itself sets.
	marks    []string
	managers []string
}

// manages goes by the manager's name too, since Argo CD's default tracking label is one that charts set as well.
func (tool otherTool) manages(live fields.Object, ownership *fields.Ownership) bool {
	isMarked := func(key string) bool {
		return resource.Annotations(live)[key] != nil || resource.Labels(live)[key] != nil
	}
	return slices.ContainsFunc(tool.marks, isMarked) ||
		slices.ContainsFunc(ownership.Writers(), func(w *fields.Writer) bool { return slices.Contains(tool.managers, w.Manager) })
}

var flux = otherTool{
	"Flux", []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"},
	[]string{"kustomize-controller", "helm-controller"},
}

var otherTools = []otherTool{
	flux,
	{
		"Argo CD", []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"},
		[]string{"argocd-controller", "argocd-application-controller"},
	},
	{"Helm", []string{"meta.helm.sh/release-name"}, []string{"helm"}},
}

// isOurs reports whether the live object's marks name a path of this instance.
func (d *decider) isOurs() bool { return d.Instance.PathOf(d.id, d.Live) != "" }

// checkOwner refuses an object that belongs to someone else.
func (d *decider) checkOwner() error {
	if d.isOurs() {
		return nil
	}
	paths := []string{d.Declared.Path}
	if d.Record != nil {
		paths = append(paths, d.Record.Path)
	}
	mayApply := func(path string) bool {
		return inventory.CanApply(d.Instance.InventoryID(path), &unstructured.Unstructured{Object: d.Live})
	}
	if !resource.IsCopy(d.id, d.Live) && !slices.ContainsFunc(paths, mayApply) {
		return fmt.Errorf("it belongs to the inventory %q; remove it there, or remove its %s annotation to hand it over",
			resource.Annotation(d.Live, resource.InventoryAnnotation), resource.InventoryAnnotation)
	}
	if d.Record != nil || d.Adopt {
		return nil
	}
	for _, tool := range otherTools {
		if tool.manages(d.Live, d.differ.Ownership) {
			return fmt.Errorf("%s manages it; stop that, then set `adopt: true` on the path to take it over", tool.name)
		}
	}
	return nil
}

// isFormerDeployer reports whether the writer applied a whole manifest before
// Holdfast did. Its fields become ours, so that those Git lacks go, as they
// would at its own next apply.
func (d *decider) isFormerDeployer(w *fields.Writer) bool {
	if d.isOurs() || w.Subresource != "" {
		return false
	}
	return isKubectlApply(w) && !resource.AllowsAdditions(d.wanted) || d.Adopt && isOtherTool(w)
}

func isKubectlApply(w *fields.Writer) bool {
	return w.Manager == "kubectl-client-side-apply" || w.Manager == "kubectl" && w.Applied || w.Manager == "kubectl-last-applied"
}

func isOtherTool(w *fields.Writer) bool {
	return slices.ContainsFunc(otherTools, func(tool otherTool) bool { return slices.Contains(tool.managers, w.Manager) })
}

// isCreator reports whether the writer created the object, and so owns the
// server's defaults, which cannot be told from the values it chose.
func (d *decider) isCreator(w *fields.Writer) bool {
	if w.Manager == "kubectl-create" || w.Manager == "before-first-apply" {
		return true
	}
	created, _ := time.Parse(time.RFC3339, resource.Text(d.Live, "metadata", "creationTimestamp"))
	// Times are in whole seconds, and an operator answers sooner than that.
	byKubectl := slices.ContainsFunc(d.differ.Ownership.Writers(), func(other *fields.Writer) bool {
		return (other.Manager == "kubectl-create" || isKubectlApply(other)) && other.Time.Equal(created)
	})
	return !d.isOurs() && !w.Applied && !strings.HasPrefix(w.Manager, "kubectl") && w.Time.Equal(created) && !byKubectl
}

// isEmbeddedByMachine reports whether a controller or an unknown writer put the field into a unit that Git
// declares. That must show as a difference from the baseline, or the write would drop it.
func (d *decider) isEmbeddedByMachine(difference fields.Difference, at fields.Location) bool {
	path := difference.Path
	if difference.Op != fields.Added || len(at.Unit) == len(path) || !fields.Has(d.wanted, at.Unit) ||
		fields.Has(d.wanted, path) && !difference.Inserts() {
		return false
	}
	return slices.ContainsFunc(at.Writers, func(w *fields.Writer) bool {
		// An unknown writer may be the former deployer, which also owns the defaults in a list's items.
		class, inList := drift.ClassOf(w, d.id, path), len(path.Names()) < len(path)
		return class == drift.Controller || class == drift.Unknown && !inList && !isOtherTool(w) && !d.isCreator(w)
	})
}

// inferBaseline stands in for a missing record: the live object without what
// people are seen to have written. For an object that is ours already, whose
// record was lost, Git is taken to be unchanged, so that hand edits survive.
func (d *decider) inferBaseline() {
	recordLost := d.Record == nil && d.isOurs()
	if recordLost {
		d.before = d.Sealer.Seal(d.wanted, fields.LongText)
	}
	byHand := func(w *fields.Writer) bool {
		return d.Rules.IsPerson(w, d.id) && !d.isFormerDeployer(w) && !d.isCreator(w)
	}
	baseline := fields.Clone(drift.Content(d.Live))
	for _, difference := range slices.Backward(d.differ.Diff(drift.Content(d.wanted), drift.Content(d.Live))) {
		at := d.differ.Ownership.Locate(d.Live, difference.Path)
		// A Secret has no defaults, and no handover removes its keys, so whoever wrote them, they are reported.
		secretKey := d.id.GroupKind() == resource.Secret && difference.Path.Within(fields.Keys("data"))
		// In a record of another API version, what Git declared and the server kept can only have been removed by hand.
		if difference.Op == fields.Removed && fields.Has(d.before, difference.Path) && fields.Has(d.baseline, difference.Path) {
			fields.Carry(baseline, d.baseline, difference.Path)
			continue
		}
		if d.isEmbeddedByMachine(difference, at) {
			fields.Remove(baseline, difference.Path)
			continue
		}
		if difference.Reordered || !slices.ContainsFunc(at.Writers, byHand) && (!secretKey || difference.Op != fields.Added) {
			continue
		}
		if d.before != nil || !fields.Has(d.wanted, at.Unit) {
			fields.Carry(baseline, d.wanted, difference.Path)
		}
	}
	d.baseline = d.Sealer.Seal(baseline, fields.LongText)
}
