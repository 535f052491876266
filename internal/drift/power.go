package drift

import (
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// powerfulKeys are known by name at any depth, so that they are found in a custom resource that embeds or imitates a pod.
var powerfulKeys = names{
	"containers", "initContainers", "ephemeralContainers", "sidecars", "image", "images", "imagePullSecrets", "command", "args",
	"env", "envFrom", "volumes", "volumeMounts", "volumeDevices", "volumeClaimTemplates",
	"serviceAccount", "serviceAccountName", "automountServiceAccountToken",
	"securityContext", "podSecurityContext", "containerSecurityContext", "privileged", "runtimeClassName",
	"hostNetwork", "hostPID", "hostIPC", "hostUsers", "hostAliases", "shareProcessNamespace",
}

// freeMaps have keys that users choose, so that "env" or "image" means nothing there.
var freeMaps = names{"labels", "annotations", "selector", "matchLabels", "nodeSelector", "data", "binaryData", "tags"}

// powerfulMarks are the labels and annotations that grant rights or set a security policy.
var powerfulMarks = names{
	"pod-security.kubernetes.io/*", "rbac.authorization.k8s.io/*", "container.apparmor.security.beta.kubernetes.io/*",
	"eks.amazonaws.com/role-arn", "iam.gke.io/gcp-service-account", "azure.workload.identity/*",
}

// Grants reports whether objects of the kind exist to say who may do what: RBAC and network policy.
func Grants(id resource.ID) bool {
	return id.Group == resource.ClusterRole.Group || id.Group == "security.istio.io" || strings.HasSuffix(id.Kind, "NetworkPolicy")
}

// isPowerful reports whether the difference changes what runs or who may do what.
func isPowerful(id resource.ID, d fields.Difference) bool {
	keys := d.Path.Names()
	if keys[0] != "metadata" && (Grants(id) || id.Group == "" && id.Kind == "ServiceAccount") {
		return true
	}
	for i, key := range keys {
		switch {
		case freeMaps.have(key):
			return (key == "labels" || key == "annotations") &&
				(powerfulMarks.have(d.Path.LastKey()) || strings.Contains(d.Path.LastKey(), "/aggregate-to-"))
		case powerfulKeys.have(key):
			// To size a container that is there anyway changes neither.
			return !strings.HasSuffix(key, "ontainers") || i+1 == len(keys) || keys[i+1] != "resources"
		}
	}
	return holdsPower(d.New)
}

// holdsPower looks into a value that came whole, as a list's item does.
func holdsPower(value any) bool {
	entries, _ := value.(fields.Object)
	for key, inner := range entries {
		if powerfulKeys.have(key) || !freeMaps.have(key) && holdsPower(inner) {
			return true
		}
	}
	items, _ := value.([]any)
	return slices.ContainsFunc(items, holdsPower)
}
