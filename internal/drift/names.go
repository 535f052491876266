package drift

import (
	"regexp"
	"slices"
	"strings"
)

// names are field managers or users. A "*" at either end stands for any text.
//
// A client that names no field manager gets the part of its User-Agent before the first slash, which for most Go programs
// is the name of the binary. docs/writers.md says what each name here was checked against.
type names []string

func (n names) have(name string) bool {
	return slices.ContainsFunc(n, func(known string) bool {
		start, end, isOpen := strings.Cut(known, "*")
		return name == known || isOpen && strings.HasPrefix(name, start) && strings.HasSuffix(name, end)
	})
}

func (n names) pattern() string {
	return "^(" + strings.NewReplacer(`\*`, ".*", "\n", "|").Replace(regexp.QuoteMeta(strings.Join(n, "\n"))) + ")$"
}

// The same names as regular expressions, for a policy that the API server evaluates.
var (
	ClientPattern     = clients.pattern()
	ControllerPattern = controllers.pattern()
	MachinePattern    = machines.pattern()
)

// Administrator is the user of k3s's and OpenShift's first kubeconfig, and so no machine.
const Administrator = "system:admin"

// clients are what people edit a cluster with.
var clients = names{
	"kubectl*", "oc", "oc.exe", "helm", "helm.exe", "k9s", "k9s.exe", "curl", "Wget", "HTTPie", "PostmanRuntime",
	// Lens sends the name of its HTTP library, and a console that passes requests on sends the browser's.
	"node-fetch", "Lens", "OpenLens", "Freelens", "Headlamp*", "headlamp*", "dashboard", "dashboard-api", "GoogleCloudConsole", "Mozilla",
	// The server's name for whoever wrote an object that had no managedFields
	"before-first-apply",
}

var controllers = names{
	// Kubernetes and its distributions
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy",
	"clusterrole-aggregation-controller", "api-priority-and-fairness-config-*", "*cloud-controller-manager",
	"csi-provisioner", "csi-resizer", "csi-attacher", "snapshot-controller",
	"k3s", "k3s-*", "rke2", "rke2-*", "deploy@*", "helm-controller@*",
	// AKS, EKS and GKE
	"admissionsenforcer", "cloud-node-manager", "eks", "glbc", "gcp-controller-manager",
	// OpenShift
	"service-ca-operator", "cluster-policy-controller", "openshift-controller-manager", "openshift.io/*",
	"pod-security-admission-label-synchronization-controller", "route-controller-manager", "cluster-network-operator", "olm",
	// Load balancers and addresses
	"aws-load-balancer-controller", "MetalLB", "metallb-*", "kube-vip", "kube-vip-cloud-provider", "ExternalDNS", "external-dns",
	// The name under which Flux lets people add fields
	"flux-client-side-apply",
	// Progressive delivery
	argoRollouts, flagger,
	// Crossplane. Its providers share one name for their binary.
	"crossplane", "crossplane-*", "provider", "apiextensions.crossplane.io/*", "managed.crossplane.io/*", "pkg.crossplane.io/*",
	"ops.crossplane.io/*",
	// Kyverno
	"kyverno", "Kyverno", "kyverno-*", "background-controller", "cleanup-controller", "reports-controller",
	// Certificates and secrets
	"cert-manager", "cert-manager-*", "cainjector", "trust-manager", "kube-webhook-certgen",
	"external-secrets", "externalsecrets.external-secrets.io/*",
	// Other add-ons
	"Reloader", "keda", "keda-*", "pilot-discovery", "istio.io/*", "cilium-operator*", "nginx-ingress-controller",
	"cluster-autoscaler", "karpenter", "PrometheusOperator",
}

const (
	argoRollouts = "rollouts-controller"
	flagger      = "flagger"
)

var (
	keda = names{"keda", "keda-*"}
	// rancher also passes on what people do in its console under these names.
	rancher = names{"rancher", "agent"}
	// machines are the users that Kubernetes and the clouds' control planes act as.
	machines = names{"system:*", "eks:*", "aksService", "hcpService", "*@container-engine-robot.iam.gserviceaccount.com"}
)
