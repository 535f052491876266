package drift

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

func TestClassOfAFieldManager(t *testing.T) {
	deployment, service := resource.ID{Group: "apps", Kind: "Deployment"}, resource.ID{Kind: "Service"}
	note := fields.Keys("metadata", "annotations", "note")
	for class, managers := range map[Class][]string{
		Person: {"kubectl", "kubectl-edit", "kubectl-argo-rollouts", "k9s", "node-fetch", "Mozilla", "Headlamp 0.30.0 (linux", "dashboard"},
		Controller: {
			"rollouts-controller", "flagger", "provider", "apiextensions.crossplane.io/composed/1a2b", "background-controller", "eks",
			"admissionsenforcer", "kube-vip-cloud-provider", "externalsecrets.external-secrets.io/db", "aws-cloud-controller-manager",
			"externalsecrets.external-secrets.io/sha3/1a2b", "openshift.io/image-registry-pull-secrets_service-account-controller",
		},
		Unknown: {"", "manager", "Go-http-client", "controller", "agent", "rancher", "flagger-like"},
		Nobody:  {"holdfast"},
	} {
		for _, manager := range managers {
			assert.Equal(t, class, ClassOf(&fields.Writer{Manager: manager}, deployment, note), manager)
		}
	}
	assert.Equal(t, Controller, ClassOf(&fields.Writer{Manager: "controller"}, service, note))
	endpoints := fields.Keys("metadata", "annotations", "field.cattle.io/publicEndpoints")
	assert.Equal(t, Controller, ClassOf(&fields.Writer{Manager: "agent"}, deployment, endpoints))
}

func TestWhichUsersAreHuman(t *testing.T) {
	for user, want := range map[string]bool{
		"ann@example.com": true, "system:admin": true, "kube:admin": true,
		"": false, "system:serviceaccount:a:b": false, "system:node:a": false, "eks:addon-manager": false, "aksService": false,
	} {
		assert.Equal(t, want, IsHuman(user), user)
	}
}

func TestWhichAdditionsArePowerful(t *testing.T) {
	const pod = "Deployment spec template spec "
	for field, want := range map[string]bool{
		pod + "containers": true, pod + "containers env": true, pod + "containers livenessProbe exec command": true,
		pod + "volumes": true, pod + "serviceAccountName": true, pod + "securityContext runAsUser": true, pod + "hostNetwork": true,
		"Widget spec worker image": true, "NetworkPolicy spec egress": true, "CiliumNetworkPolicy spec ingress": true,
		"RoleBinding subjects": true, "ServiceAccount secrets": true,
		"ServiceAccount metadata annotations eks.amazonaws.com/role-arn":       true,
		"Namespace metadata labels pod-security.kubernetes.io/enforce":         true,
		"RoleBinding metadata labels rbac.example.com/aggregate-to-monitoring": true,

		pod + "containers resources limits cpu": false, pod + "nodeSelector env": false, pod + "tolerations": false,
		"Deployment metadata labels env": false, "Deployment spec template metadata annotations image": false,
		"Service spec selector env": false, "ConfigMap data command": false, "Widget spec forProvider region": false,
		"RoleBinding metadata annotations note": false,
	} {
		words := strings.Fields(field)
		id := resource.ID{Kind: words[0]}
		if id.Kind == "RoleBinding" {
			id.Group = "rbac.authorization.k8s.io"
		}
		assert.Equal(t, want, isPowerful(id, fields.Difference{Path: fields.Keys(words[1:]...), New: "x"}), field)
	}
	steps := fields.Difference{Path: fields.Keys("spec", "steps"), New: []any{fields.Object{"run": fields.Object{"image": "spy"}}}}
	assert.True(t, isPowerful(resource.ID{Kind: "Widget"}, steps), "a value that comes whole is looked into")
}
