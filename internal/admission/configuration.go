package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// entry names one webhook of the configuration, and ends the path of its URL.
type entry string

const (
	blockEntry      entry = "block"
	recordEntry     entry = "record"
	scaleEntry      entry = "scale"
	containersEntry entry = "containers"
	createEntry     entry = "create"
	// probeEntry is asked only by the daemon's own dry run, which proves that the API server has this configuration and gets through.
	probeEntry entry = "probe"

	probeLabel     = resource.Prefix + "probe"
	timeoutSeconds = 3

	// aksOptOut is the annotation that asks AKS not to rewrite a configuration's namespace selectors.
	aksOptOut = "admissions.enforcer/disabled"
)

// cleaners delete what has lost its owner or its namespace. To deny them would leave that stuck.
var cleaners = []string{
	"system:serviceaccount:kube-system:generic-garbage-collector", "system:serviceaccount:kube-system:namespace-controller",
}

// controllerManager is the user of all Kubernetes' controllers where they have no accounts of their own.
const controllerManager = "system:kube-controller-manager"

// blueprint is all that the configuration follows from.
type blueprint struct {
	Options
	instance resource.Instance
	// user is the daemon's own.
	user, token string
	bundle      []byte
	// kinds is true for those with blocked objects.
	kinds map[kube.Kind]bool
	// namespaces are those whose paths mind unmanaged objects.
	namespaces []string
}

// webhooks also returns the label value that the probe's entry selects.
func (b blueprint) webhooks() (webhooks []registration.ValidatingWebhook, probe string) {
	var blocked, all, scales []registration.RuleWithOperations
	for kind, blocks := range b.kinds {
		whole := rule(kind.Group, kind.Version, kind.Resource, registration.Update, registration.Delete)
		if all = append(all, whole); blocks {
			blocked = append(blocked, whole)
		}
		if mayScale(kind) {
			scales = append(scales, rule(kind.Group, kind.Version, kind.Resource+"/scale", registration.Update))
		}
	}
	ours := b.instance.Label()
	if len(blocked) > 0 {
		block := b.webhook(blockEntry, blocked, matches(resource.BlockLabel, metav1.LabelSelectorOpIn, ours))
		// Nothing that repairs or removes Holdfast, and no clean-up, depends on its answer.
		block.NamespaceSelector = matches(corev1.LabelMetadataName, metav1.LabelSelectorOpNotIn, b.instance.Namespace)
		block.MatchConditions = append(block.MatchConditions, registration.MatchCondition{Name: "not-a-clean-up", Expression: fmt.Sprintf(
			`!(request.userInfo.username in [%q, %q]) && !(request.userInfo.username == %q && request.operation == "DELETE")`,
			cleaners[0], cleaners[1], controllerManager)})
		if b.FailClosed {
			block.FailurePolicy = new(registration.Fail)
		}
		webhooks = append(webhooks, block, b.webhook(containersEntry, containerRules(), nil))
	}
	unblocked := matches(resource.InstanceLabel, metav1.LabelSelectorOpIn, ours)
	unblocked.MatchExpressions = append(unblocked.MatchExpressions,
		matches(resource.BlockLabel, metav1.LabelSelectorOpDoesNotExist).MatchExpressions...)
	if webhooks = append(webhooks, b.webhook(recordEntry, all, unblocked)); len(scales) > 0 {
		// A Scale has no labels to select by.
		webhooks = append(webhooks, b.webhook(scaleEntry, scales, nil))
	}
	if len(b.namespaces) > 0 {
		create := b.webhook(createEntry, []registration.RuleWithOperations{anyCreation()}, nil)
		create.NamespaceSelector = matches(corev1.LabelMetadataName, metav1.LabelSelectorOpIn, b.namespaces...)
		create.MatchConditions = append(create.MatchConditions,
			registration.MatchCondition{Name: "lasts", Expression: createsLastingObject},
			registration.MatchCondition{Name: "not-kubernetes", Expression: `!request.userInfo.username.matches(` +
				`"^system:(kube-|node:|apiserver$|serviceaccount:kube-system:.*-controller$)")`})
		webhooks = append(webhooks, create)
	}
	return b.withProbe(webhooks)
}

// createsLastingObject is false for what is created to tell or ask something.
const createsLastingObject = `!(request.resource.resource in ["events", "leases", "bindings", "localsubjectaccessreviews"])`

func containerRules() []registration.RuleWithOperations {
	return []registration.RuleWithOperations{
		rule("", "v1", "namespaces", registration.Delete),
		rule(resource.CRD.Group, "v1", "customresourcedefinitions", registration.Delete),
	}
}

func anyCreation() registration.RuleWithOperations {
	all := rule("*", "*", "*", registration.Create)
	all.Scope = new(registration.NamespacedScope)
	return all
}

// trial is a configuration that asks about nobody's writes, and so slows none while the webhook is not known to be reached.
// With keepsBlock it has the entry that fails closed, since that is meant for just this case.
func (b blueprint) trial(keepsBlock bool) (webhooks []registration.ValidatingWebhook, probe string) {
	webhooks, _ = b.webhooks()
	return b.withProbe(slices.DeleteFunc(webhooks, func(w registration.ValidatingWebhook) bool { return !keepsBlock || !failsClosed(w) }))
}

func failsClosed(w registration.ValidatingWebhook) bool {
	return w.FailurePolicy != nil && *w.FailurePolicy == registration.Fail
}

func (b blueprint) withProbe(webhooks []registration.ValidatingWebhook) (_ []registration.ValidatingWebhook, probe string) {
	encoded, _ := json.Marshal(webhooks) // They always encode.
	probe = digest.Of(encoded)[:32]
	last := b.webhook(probeEntry, []registration.RuleWithOperations{rule("", "v1", "configmaps", registration.Create)},
		matches(probeLabel, metav1.LabelSelectorOpIn, probe))
	last.MatchConditions = nil
	return append(webhooks, last), probe
}

func (b blueprint) webhook(
	name entry, rules []registration.RuleWithOperations, objects *metav1.LabelSelector,
) registration.ValidatingWebhook {
	slices.SortFunc(rules, func(x, y registration.RuleWithOperations) int {
		return cmp.Or(slices.Compare(x.APIGroups, y.APIGroups), slices.Compare(x.Resources, y.Resources),
			slices.Compare(x.APIVersions, y.APIVersions))
	})
	path := "/" + b.token + "/" + string(name)
	client := registration.WebhookClientConfig{CABundle: b.bundle, URL: new(strings.TrimSuffix(b.URL, "/") + path)}
	if b.URL == "" {
		client.URL, client.Service = nil, &registration.ServiceReference{
			Namespace: b.instance.Namespace, Name: b.Service, Path: &path, Port: new(int32(443)),
		}
	}
	// The server's defaults are spelt out, so that what it returns can be compared.
	return registration.ValidatingWebhook{
		Name: string(name) + ".holdfast.dev", ClientConfig: client, Rules: rules,
		ObjectSelector: cmp.Or(objects, &metav1.LabelSelector{}), NamespaceSelector: &metav1.LabelSelector{},
		FailurePolicy: new(registration.Ignore), MatchPolicy: new(registration.Equivalent),
		SideEffects:    new(registration.SideEffectClassNoneOnDryRun),
		TimeoutSeconds: new(int32(timeoutSeconds)), AdmissionReviewVersions: []string{"v1"},
		MatchConditions: []registration.MatchCondition{
			{Name: "not-holdfast", Expression: "request.userInfo.username != " + strconv.Quote(b.user)},
		},
	}
}

// withoutAKS returns a copy without the terms by which AKS spares its own namespaces. It would only add them again.
func withoutAKS(webhooks []registration.ValidatingWebhook) []registration.ValidatingWebhook {
	webhooks = slices.Clone(webhooks)
	for i, w := range webhooks {
		if selector := w.NamespaceSelector.DeepCopy(); selector != nil {
			selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(term metav1.LabelSelectorRequirement) bool {
				spares := term.Operator == metav1.LabelSelectorOpNotIn || term.Operator == metav1.LabelSelectorOpDoesNotExist
				return spares && (term.Key == "control-plane" || term.Key == "kubernetes.azure.com/managedby")
			})
			webhooks[i].NamespaceSelector = selector
		}
	}
	return webhooks
}

// mayScale is true for every custom kind, since a CRD can gain the subresource at any time.
func mayScale(kind kube.Kind) bool {
	return kind.Group == "apps" && kind.Kind != "DaemonSet" || kind.Kind == "ReplicationController" ||
		strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
}

func rule(group, version, plural string, operations ...registration.OperationType) registration.RuleWithOperations {
	return registration.RuleWithOperations{Operations: operations, Rule: registration.Rule{
		APIGroups: []string{group}, APIVersions: []string{version}, Resources: []string{plural}, Scope: new(registration.AllScopes),
	}}
}

func matches(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}
