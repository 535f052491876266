package unmanaged

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestWhoseObjectsCount(t *testing.T) {
	const created, robot = "2026-03-04T12:00:00Z", "system:serviceaccount:a:b"
	configMap, binding := resource.ID{Kind: "ConfigMap"}, resource.ID{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}
	for name, c := range map[string]struct {
		id resource.ID
		// The first of managers has set an owner, if there is one.
		managers, user string
		owned, counts  bool
	}{
		"kubectl":                            {id: configMap, managers: "kubectl-create", counts: true},
		"kubectl, then a controller":         {id: configMap, managers: "kubectl-create kube-controller-manager", counts: true},
		"kubectl, with an owner":             {id: configMap, managers: "kubectl-create", owned: true, counts: true},
		"a dashboard, then a controller":     {id: configMap, managers: "Mozilla cert-manager", counts: true},
		"no field at all":                    {id: resource.ID{Kind: "ServiceAccount", Name: "bare"}, counts: true},
		"the default account":                {id: resource.ID{Kind: "ServiceAccount", Name: "default"}, managers: "kubectl-patch"},
		"a controller, then an edit":         {id: configMap, managers: "kube-controller-manager kubectl-edit"},
		"an owner's, then kubectl apply":     {id: configMap, managers: "acme kubectl-client-side-apply", owned: true},
		"Holdfast, after adoption":           {id: configMap, managers: "kubectl-create holdfast"},
		"Flux":                               {id: binding, managers: "kustomize-controller"},
		"an unknown writer":                  {id: configMap, managers: "acme", user: robot},
		"an unknown writer that is a person": {id: configMap, managers: "acme", user: "ann", counts: true},
		"an unknown writer's grant":          {id: binding, managers: "acme", counts: true},
		"an operator's grant":                {id: binding, managers: "acme", owned: true},
		"an ignored manager":                 {id: binding, managers: "ignored", user: "ann"},
	} {
		var entries []any
		metadata := fields.Object{"creationTimestamp": created}
		for i, manager := range strings.Fields(c.managers) {
			set := fields.Object{"f:data": fields.Object{}}
			if c.owned && i == 0 {
				metadata["ownerReferences"] = []any{fields.Object{"uid": "1"}}
				set["f:metadata"] = fields.Object{"f:ownerReferences": fields.Object{}}
			}
			entries = append(entries, fields.Object{"manager": manager, "time": created, "fieldsV1": set})
		}
		metadata["managedFields"] = entries
		origin := OriginOf(c.id, fields.Object{"metadata": metadata})
		assert.Equal(t, c.counts, origin.Counts(c.id, c.user, drift.Rules{IgnoreManagers: []string{"ignored"}}), name)
	}
}
