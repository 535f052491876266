package argo

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

const (
	anySource = "sourceRepos: ['*'], "
	anywhere  = "destinations: [{server: '*', namespace: '*'}], "
)

func inProject(t *testing.T, project, more string) unit.Unit {
	t.Helper()
	return declaring(argoObject(t, "AppProject", "argocd/team", project)).read(t, toShop+fromWeb+"project: team, "+more)
}

func assertProblem(t *testing.T, want string, err error, name any) {
	t.Helper()
	if want == "" {
		assert.NoError(t, err, name)
	} else {
		assert.ErrorContains(t, err, want, name)
	}
}

func TestAProjectLimitsSourcesAndDestinations(t *testing.T) {
	for project, want := range map[string]string{
		anySource + anywhere + "description: all, roles: []": "",
		anywhere:  "sourceRepos",
		anySource: "destinations",
		anywhere + "sourceRepos: ['https://GIT.example.com/ops/*.git']":                                "",
		anywhere + "sourceRepos: ['https://git.example.com/*']":                                        "sourceRepos",
		anywhere + "sourceRepos: ['https://git.example.com/**']":                                       "",
		anywhere + "sourceRepos: ['*', '!https://git.example.com/ops/*']":                              "sourceRepos",
		anySource + "destinations: [{name: in-cluster, namespace: '{shop,web}'}]":                      "",
		anySource + "destinations: [{name: edge, namespace: '*'}]":                                     "destinations",
		anySource + "destinations: [{server: '*', namespace: '!kube-*'}]":                              "",
		anySource + "destinations: [{server: '*', namespace: '*'}, {server: '*', namespace: '!sh*'}]":  "destinations",
		anySource + "destinations: [{server: '*', namespace: '*'}, {name: '!in-*', namespace: other}]": "destinations",
		anySource + anywhere + "permitOnlyProjectScopedClusters: true":                                 "permitOnlyProjectScopedClusters",
		anySource + anywhere + "signatureKeys: [{keyID: A}]":                                           "signatureKeys",
		anySource + anywhere + "sourceIntegrity: {}":                                                   "spec.sourceIntegrity",
		anySource + anywhere + "syncWindows: [{kind: deny, applications: ['*']}]":                      "syncWindows[0]",
		anySource + anywhere + "destinationServiceAccounts: [{server: '*', namespace: web}]":           "destinationServiceAccounts",
	} {
		assertProblem(t, want, inProject(t, project, "").Err, project)
	}
}

func TestAProjectLimitsWhatIsRendered(t *testing.T) {
	u := inProject(t, anySource+`destinations: [{server: HERE, namespace: shop}], namespaceResourceBlacklist: [{group: "", kind: Secret}],
		clusterResourceWhitelist: [{group: "", kind: Namespace, name: "team-*"}]`, "syncPolicy: {syncOptions: [CreateNamespace=true]}")
	require.NoError(t, u.Err)
	assert.False(t, u.Settings.CreateNamespace)
	crd := unit.Object{
		APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition",
		JSON: []byte(`{"spec": {"group": "new.example.com", "scope": "Cluster", "names": {"kind": "Planet"}}}`),
	}
	for _, c := range []struct{ apiVersion, kind, namespace, name, want string }{
		{"v1", "ConfigMap", "", "a", ""},
		{"v1", "ConfigMap", "kube-system", "a", `the namespace "kube-system"`},
		{"v1", "Secret", "shop", "a", "namespaceResourceBlacklist"},
		{"v1", "Namespace", "", "team-a", ""},
		{"v1", "Namespace", "", "shop", "clusterResourceWhitelist"},
		{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "shop", "a", "clusterResourceWhitelist"},
		{"installed.example.com/v1", "Issuer", "", "a", ""},
		{"installed.example.com/v1", "ClusterIssuer", "shop", "a", "clusterResourceWhitelist"},
		{"unknown.example.com/v1", "Thing", "shop", "a", "scope of that kind"},
		{"argoproj.io/v1alpha1", "Application", "argocd", "a", `the namespace "argocd"`},
		{"kustomize.toolkit.fluxcd.io/v1", "Kustomization", "shop", "a", "would not hold"},
	} {
		assertProblem(t, c.want, u.Check([]unit.Object{{APIVersion: c.apiVersion, Kind: c.kind, Namespace: c.namespace, Name: c.name}}), c)
	}
	planet := unit.Object{APIVersion: "new.example.com/v1", Kind: "Planet", Name: "a"}
	assert.ErrorContains(t, u.Check([]unit.Object{planet, crd}), "not allow the Planet")
}

func TestAProjectGivesWindowsAndAnAccount(t *testing.T) {
	u := inProject(t, anySource+anywhere+`destinationServiceAccounts: [
			{server: "*", namespace: web, defaultServiceAccount: no-one}, {server: "*", namespace: "*", defaultServiceAccount: deployer}],
		syncWindows: [
			{kind: deny, schedule: "0 22 * * *", duration: 8h, namespaces: [shop], applications: [other], timeZone: Europe/Berlin},
			{kind: allow, schedule: "0 9 * * *", duration: 1h, namespaces: [shop], applications: [other], andOperator: true}]`, "")
	require.NoError(t, u.Err)
	assert.Equal(t, config.ServiceAccount{Namespace: "shop", Name: "deployer"}, u.Settings.ServiceAccount)
	assert.Equal(t, config.Windows{{Deny: "0 22 * * *", For: 8 * time.Hour, TimeZone: "Europe/Berlin"}}, u.Settings.Windows)
}

func TestAProjectThatIsNotKnown(t *testing.T) {
	const spec = toShop + fromWeb + "project: team"
	require.ErrorContains(t, world{}.read(t, spec).Err, "argocd/team is neither declared")
	require.ErrorContains(t, world{failure: errors.New("timeout")}.read(t, toShop+fromWeb).Err, "timeout")
	offline := world{failure: unit.ErrUnknown}.read(t, spec)
	require.NoError(t, offline.Err)
	assert.Len(t, offline.Notes, 1)
	assert.ErrorContains(t, declaring(argoObject(t, "AppProject", "argocd/default", "")).read(t, toShop+fromWeb).Err, "argocd/default")
}

func TestATeamCannotLeaveItsProjectThroughItsOwnNamespace(t *testing.T) {
	for _, home := range []string{"argocd", "gitops"} {
		byTeam := func(o unit.Object) unit.Object {
			o.Path = "app:" + home + "/team"
			return o
		}
		w := declaring(
			argoObject(t, "AppProject", home+"/team", anySource+anywhere+"sourceNamespaces: [/^team-.$/]"),
			argoObject(t, "AppProject", home+"/admin", anySource+anywhere),
			byTeam(argoObject(t, "AppProject", "team-a/own", anySource+anywhere)),
			byTeam(argoObject(t, "AppProject", "team-a/admin", anySource+anywhere)))
		for project, want := range map[string]string{"team": "", "admin": "sourceNamespaces", "own": "neither", "default": "neither"} {
			u := readApplication(byTeam(argoObject(t, "Application", "team-a/web", toShop+fromWeb+"project: "+project)), w)
			assertProblem(t, want, u.Err, home+" "+project)
		}
	}
}

func TestSettingsThatWouldLeaveObjectsOutOrAddLimits(t *testing.T) {
	u := declaring(settingsMap(t, `resource.exclusions: "[{apiGroups: [''], kinds: [Endpoints]}]"`)).read(t, toShop+fromWeb)
	require.NoError(t, u.Check([]unit.Object{{APIVersion: "v1", Kind: "Service"}}))
	require.ErrorContains(t, u.Check([]unit.Object{{APIVersion: "v1", Kind: "Endpoints"}}), "resource.exclusions")

	w := declaring(settingsMap(t, `globalProjects: "[{projectName: all}]"`),
		argoObject(t, "AppProject", "argocd/default", anySource+anywhere))
	assert.ErrorContains(t, w.read(t, toShop+fromWeb).Err, "globalProjects")
}
