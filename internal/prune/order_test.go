package prune

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func going(kind, name string, action plan.Action, metadata fields.Object) removal {
	groups := map[string]string{"Deployment": "apps", "Widget": "example.com"}
	step := plan.Step{ID: resource.ID{Group: groups[kind], Kind: kind, Namespace: "shop", Name: name}, Action: action}
	return removal{Removal: plan.Removal{Step: step}, live: fields.Object{"metadata": metadata}}
}

func TestDeletionsGoBackwardsAndWaitForWhatAnOperatorMustFinalize(t *testing.T) {
	finalized := fields.Object{"finalizers": []any{"example.com/cleanup"}}
	annotated := func(key, value string) fields.Object { return fields.Object{"annotations": fields.Object{key: value}} }
	needs := func(name string) fields.Object {
		return annotated("config.kubernetes.io/depends-on", "apps/namespaces/shop/Deployment/"+name)
	}
	operator, passed := going("Deployment", "operator", plan.Delete, nil), going("Widget", "w", plan.Unchanged, finalized)
	passed.approved = true
	for name, c := range map[string]struct {
		sequence
		removals []removal
		want     string
	}{
		"no finalizer": {removals: []removal{operator, going("Widget", "w", plan.Delete, nil)}, want: "w, operator"},
		"finalizer": {
			removals: []removal{operator, going("Widget", "w", plan.Delete, finalized), going("Widget", "x", plan.Delete, nil)},
			want:     "w(awaited) x, operator(waits)",
		},
		"held with a finalizer": {removals: []removal{operator, going("Widget", "w", plan.Hold, finalized)}, want: "w, operator(waits)"},
		"released":              {removals: []removal{operator, going("Widget", "w", plan.Release, finalized)}, want: "w, operator"},
		"given up on":           {removals: []removal{operator, passed}, want: "w, operator"},
		"nothing comes after":   {removals: []removal{going("Service", "lb", plan.Delete, finalized)}, want: "lb"},
		"another path comes after": {
			sequence{followed: true}, []removal{going("Service", "lb", plan.Delete, finalized)}, "lb(awaited)",
		},
		"a claim in use": {
			sequence{followed: true},
			[]removal{going("PersistentVolumeClaim", "data", plan.Delete, fields.Object{"finalizers": []any{selfServed[0]}})}, "data",
		},
		"a dependant": {
			sequence{awaited: "app"}, []removal{operator, going("ConfigMap", "generated", plan.Delete, nil)}, "operator(waits), generated",
		},
		"waves": {
			removals: []removal{going("Widget", "w", plan.Delete, annotated("argocd.argoproj.io/sync-wave", "-1")), operator},
			want:     "operator, w",
		},
		"depends-on": {removals: []removal{operator, going("ConfigMap", "c", plan.Delete, needs("operator"))}, want: "c, operator"},
		"a cycle": {
			removals: []removal{going("Deployment", "a", plan.Delete, needs("b")), going("Deployment", "b", plan.Delete, needs("a"))},
			want:     "a b",
		},
	} {
		c.replaced = func(id resource.ID) bool { return id.Name == "generated" }
		batches := inBatches(c.removals)
		c.order(batches)
		var got []string
		for _, batch := range batches {
			var names []string
			for _, r := range batch {
				name := r.Step.Name
				if r.awaited {
					name += "(awaited)"
				} else if r.Held != "" {
					name += "(waits)"
				}
				names = append(names, name)
			}
			got = append(got, strings.Join(names, " "))
		}
		assert.Equal(t, c.want, strings.Join(got, ", "), name)
	}
}
