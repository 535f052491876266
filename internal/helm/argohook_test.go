package helm

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestMakeArgoHook(t *testing.T) {
	const argo = "argocd.argoproj.io/"
	for _, c := range []struct{ written, added fields.Object }{
		{
			fields.Object{
				HookAnnotation: "pre-install, pre-upgrade,post-delete", "helm.sh/hook-weight": "-2",
				"helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
			},
			fields.Object{argo + "hook": "PreSync,PostDelete", argo + "sync-wave": "-2", argo + "hook-delete-policy": "HookSucceeded"},
		},
		{fields.Object{HookAnnotation: "pre-install", argo + "hook": "Skip"}, nil},
		{fields.Object{HookAnnotation: "crd-install"}, nil},
		{fields.Object{HookAnnotation: "test"}, nil},
	} {
		want := maps.Clone(c.written)
		if maps.Copy(want, c.added); want[argo+"hook"] != nil {
			delete(want, HookAnnotation)
		}
		MakeArgoHook(fields.Object{"metadata": fields.Object{"annotations": c.written}})
		assert.Equal(t, want, c.written)
	}
}
