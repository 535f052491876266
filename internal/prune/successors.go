package prune

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/apply"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// takenWords are how Kubernetes and common webhooks say that something else has what an object asks for.
var takenWords = lazy.MustCompile(`(?i)already|duplicate|conflict|in use|taken|unique|overlap|exceeded quota|denied the request`)

// ClearWay is for a path that fails to apply, and so prunes nothing. It holds the leaving objects that may be the cause, such as
// the Service whose node port a renamed one asks for, and deletes those that have been approved. It returns the holds.
func (p *Pruner) ClearWay(ctx context.Context, of *apply.Pass, leaving []managed.Object, failures managed.Failures) []status.Hold {
	ps := pass{of, p}
	suspects, refused := inTheWay(leaving, failures)
	if suspects = ps.candidates(ctx, suspects); len(suspects) == 0 {
		return nil
	}
	wait := status.Hold{Reason: status.InTheWay, Message: "it may be why " + plan.Enumerate(refused) + " is refused"}
	base := ps.Path().Notes.Base
	defer setBase(of, base) // The path's other deletions are still to be measured against it.
	return ps.prune(ctx, suspects, wait).Held
}

// inTheWay returns the leaving objects that may have what an object of their kind is refused for, and the refused ones.
// Where the refusal quotes the name or a value of some, only those count.
func inTheWay(leaving []managed.Object, failures managed.Failures) (suspects []managed.Object, refused []resource.ID) {
	refusals := map[schema.GroupKind]string{}
	for _, id := range slices.SortedFunc(maps.Keys(failures), resource.Compare) {
		err := failures[id].Err
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !kube.IsTransient(err) &&
			takenWords.MatchString(err.Error()) {
			refusals[id.GroupKind()] += " " + err.Error()
			refused = append(refused, id)
		}
	}
	for kind, refusal := range refusals {
		quoted := map[string]bool{}
		for _, word := range words(refusal) {
			quoted[word] = true
		}
		ofKind := slices.DeleteFunc(slices.Clone(leaving), func(obj managed.Object) bool { return obj.ID.GroupKind() != kind })
		named := slices.DeleteFunc(slices.Clone(ofKind), func(obj managed.Object) bool { return !isNamedBy(quoted, obj) })
		if len(named) > 0 {
			ofKind = named
		}
		suspects = append(suspects, ofKind...)
	}
	slices.SortFunc(suspects, func(a, b managed.Object) int { return resource.Compare(a.ID, b.ID) })
	return suspects, slices.DeleteFunc(refused, func(id resource.ID) bool {
		return !slices.ContainsFunc(suspects, func(obj managed.Object) bool { return obj.ID.GroupKind() == id.GroupKind() })
	})
}

// isNamedBy looks for the object's name, and for what is particular enough in its spec: a node port, an address or a host.
func isNamedBy(quoted map[string]bool, obj managed.Object) bool {
	var spec []byte
	if obj.IsApplied() {
		baseline, _ := resource.Decode(obj.Record.Baseline) // It was encoded from a reply.
		spec = resource.Encode(resource.Map(baseline, "spec"))
	}
	return quoted[obj.ID.Name] || slices.ContainsFunc(words(string(spec)), func(word string) bool {
		return quoted[word] && len(word) >= len("30000") && strings.ContainsAny(word, ".0123456789")
	})
}

var word = lazy.MustCompile(`\w([\w.-]*\w)?`)

func words(text string) []string { return word.FindAllString(text, -1) }
