package drift

import (
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// knownControllers are the field managers whose additions are not drift, as
// patterns for path.Match. docs/drift.md lists them.
var knownControllers = []string{
	// Kubernetes itself
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy",
	"clusterrole-aggregation-controller", "api-priority-and-fairness-config-*", "*cloud-controller-manager",
	"csi-provisioner", "csi-resizer", "csi-attacher", "snapshot-controller", "k3s", "k3s-*", "rke2",
	// Cloud load balancers and addresses
	"aws-load-balancer-controller", "glbc", "GoogleGKEServiceController", "metallb*", "kube-vip", "external-dns",
	// The name under which Flux lets people add fields
	"flux-client-side-apply",
	// Add-ons
	"cert-manager", "cert-manager-*", "cainjector", "trust-manager", "kube-webhook-certgen",
	"Reloader", "reloader", "keda", "keda-*", "external-secrets", "external-secrets.io/*",
	"pilot-discovery", "cilium-operator*", "cluster-autoscaler", "karpenter", "vpa-*", "PrometheusOperator",
	"service-ca-operator", "cluster-policy-controller", "openshift-controller-manager", "openshift.io/*",
}

// IsOwn reports whether the entry is Holdfast's server-side apply.
func IsOwn(w *fields.Writer) bool { return w.Manager == resource.Manager && w.Applied }

// IsController reports whether the writer is a known controller of this object.
func IsController(w *fields.Writer, id resource.ID) bool {
	// MetalLB and the AWS load balancer controller write under their binary's name.
	if w.Manager == "controller" {
		return id.Kind == "Service" || id.Kind == "Ingress"
	}
	return w.Subresource == "status" || matchesAny(knownControllers, w.Manager)
}

// IsPerson is the one rule for who wrote a field: whoever is not Holdfast, a
// known controller or an ignored manager counts as a person.
func (r Rules) IsPerson(w *fields.Writer, id resource.ID) bool {
	return !IsOwn(w) && !IsController(w, id) && !r.ignoresManager(w)
}

func (r Rules) ignoresManager(w *fields.Writer) bool {
	return !IsOwn(w) && matchesAny(r.IgnoreManagers, w.Manager)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // A malformed pattern can still be equal.
	return matched || pattern == name
}
