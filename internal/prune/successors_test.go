package prune

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestOnlyWhatMayCauseARefusalIsInTheWay(t *testing.T) {
	ingress := func(name, host string) managed.Object {
		record := &plan.Record{Baseline: []byte(`{"spec":{"rules":[{"host":"` + host + `"}]}}`)}
		return managed.Object{ID: resource.ID{Kind: "Ingress", Name: name}, Record: record}
	}
	leaving := []managed.Object{ingress("a", "a.example.com"), ingress("b", "b.example.com"), {ID: resource.ID{Kind: "Service", Name: "c"}}}
	for refusal, want := range map[error]string{
		apierrors.NewBadRequest(`host "b.example.com" is already in use.`):      "b",
		apierrors.NewBadRequest(`the host is already defined in shop/a`):        "a",
		apierrors.NewBadRequest(`admission webhook "hosts" denied the request`): "ab",
		apierrors.NewBadRequest(`spec.rules[0].host: a.example.com is invalid`): "",
		apierrors.NewServiceUnavailable("too many requests already"):            "",
		errors.New("it is already another tool's"):                              "",
	} {
		suspects, _ := inTheWay(leaving, managed.Failures{{Kind: "Ingress", Name: "new"}: {Err: refusal}})
		got := ""
		for _, obj := range suspects {
			got += obj.ID.Name
		}
		assert.Equal(t, want, got, refusal.Error())
	}
}
