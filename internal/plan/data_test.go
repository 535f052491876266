package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func parse(t *testing.T, text string) fields.Object {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	obj, err := resource.Decode(data)
	require.NoError(t, err)
	return obj
}

func TestClaimsThatScalingDeletes(t *testing.T) {
	const deletes = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "
	set := func(spec string) fields.Object {
		return parse(t, "spec: {volumeClaimTemplates: [{metadata: {name: d}}], "+spec+"}")
	}
	for _, c := range []struct{ live, next, want string }{
		{deletes + "replicas: 3", deletes + "replicas: 2", "PersistentVolumeClaim d-db-2"},
		{"replicas: 2", deletes + "replicas: 0", "PersistentVolumeClaim d-db-0, PersistentVolumeClaim d-db-1"},
		{deletes + "replicas: 2", deletes + "replicas: 2, ordinals: {start: 1}", "PersistentVolumeClaim d-db-0"},
		{deletes + "replicas: 1, ordinals: {start: 5}", deletes + "replicas: 2", "PersistentVolumeClaim d-db-5"},
		{deletes + "replicas: 2", deletes + "replicas: 3", ""},
		{deletes + "replicas: 3", deletes, ""},
		{"replicas: 3", "replicas: 2", ""},
	} {
		assert.Equal(t, c.want, claimsLostByScaling(resource.ID{Group: "apps", Kind: "StatefulSet", Name: "db"}, set(c.live), set(c.next)),
			"%s -> %s", c.live, c.next)
	}
}

func TestReclaimPolicyDeletesOnlyAReleasedVolume(t *testing.T) {
	id, next := resource.ID{Kind: "PersistentVolume", Name: "v"}, parse(t, "spec: {persistentVolumeReclaimPolicy: Delete}")
	for phase, lost := range map[string]bool{"Released": true, "Bound": false, "Available": false} {
		live := parse(t, "{spec: {persistentVolumeReclaimPolicy: Retain}, status: {phase: "+phase+"}}")
		assert.Equal(t, lost, volumesLostByWrite(id, live, next) != "", phase)
	}
}

func TestOwnedObjectsThatAreALoss(t *testing.T) {
	for _, c := range []struct {
		kind, name, ownerKind string
		want                  bool
	}{
		{"PersistentVolumeClaim", "data", "Database", true},
		{"PersistentVolumeClaim", "data-web", "Pod", true},
		{"PersistentVolumeClaim", "web-scratch", "Pod", false},
		{"Secret", "login", "Database", true},
		{"Secret", "login", "SealedSecret", false},
		{"Namespace", "team", "Tenant", true},
		{"ConfigMap", "settings", "Database", false},
	} {
		assert.Equal(t, c.want, IsOwnedData(resource.ID{Kind: c.kind, Name: c.name},
			[]metav1.OwnerReference{{Kind: c.ownerKind, Name: "web"}}), "%+v", c)
	}
}

func TestFinalizersThatDeleteMore(t *testing.T) {
	for _, c := range []struct {
		kind, finalizer, spec string
		held                  bool
	}{
		{"Application", "resources-finalizer.argocd.argoproj.io/background", "", true},
		{"Application", "example.com/other", "", false},
		{"HelmRelease", "finalizers.fluxcd.io", "", true},
		{"HelmRelease", "finalizers.fluxcd.io", "suspend: true", false},
		{"Kustomization", "finalizers.fluxcd.io", "prune: true", true},
		{"Kustomization", "finalizers.fluxcd.io", "prune: true, deletionPolicy: Orphan", false},
		{"Kustomization", "finalizers.fluxcd.io", "prune: false", false},
		{"GitRepository", "finalizers.fluxcd.io", "", false},
		{"Bucket", "finalizer.managedresource.crossplane.io", "", true},
	} {
		l := Leaving{ID: resource.ID{Kind: c.kind}, Live: parse(t, "{metadata: {finalizers: ["+c.finalizer+"]}, spec: {"+c.spec+"}}")}
		assert.Equal(t, c.held, LossOf(l, config.PruneGuarded) != "", "%+v", c)
		assert.Empty(t, LossOf(l, config.PruneAlways))
	}
}
