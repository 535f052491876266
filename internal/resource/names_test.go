package resource

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnObjectIsNamedAsKubectlSpellsIt(t *testing.T) {
	web := ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	for _, text := range []string{
		"deploy/web", "Deployment/web", "deployments/web", "deployment.apps/web", "deploy.apps/web", "deployments.v1.apps/web",
		"DEPLOY/shop/web", web.Spelling(),
	} {
		assert.True(t, web.IsNamed(text), text)
	}
	for _, text := range []string{
		"web", "/web", "deploy/", "deploy/Web", "deploy/other/web", "ds/web", "deploy.batch/web", "deploy.x.apps/web",
	} {
		assert.False(t, web.IsNamed(text), text)
	}
	assert.True(t, ID{Group: "networking.k8s.io", Kind: "NetworkPolicy", Name: "a"}.IsNamed("networkpolicies/a"))
	assert.True(t, ID{Kind: "Service", Name: "a"}.IsNamed("services.v1./a"))
}
