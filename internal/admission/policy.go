package admission

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// policy is all that a member's ValidatingAdmissionPolicy follows from. It has no baselines, so it
// denies people every change but to the fields that are never drift, and leaves the rest to reverts.
type policy struct {
	protection
	view *managed.View
	// user is the hub's own in the member.
	user   string
	served []kube.Kind
}

const (
	askedManager = `request.?options.?fieldManager.orValue("")`
	askedProbe   = `(object == null ? "" : object.metadata.?labels[?"` + probeLabel + `"].orValue(""))`
	isScale      = `request.?subResource.orValue("") == "scale"`
	isCreation   = `request.operation == "CREATE"`
)

// neverDrift are the fields that anyone may change.
var neverDrift = []string{
	"status", "metadata.resourceVersion", "metadata.generation", "metadata.managedFields", "metadata.finalizers",
	"metadata.ownerReferences", "metadata.generateName", `metadata.annotations["` + resource.LastApplied + `"]`, drift.RestartedAt.String(),
}

// spec also returns the label value for which it denies the hub's own dry run. The server's defaults are spelt out.
func (p policy) spec() (_ registration.ValidatingAdmissionPolicySpec, probe string) {
	user := "request.userInfo.username"
	spec := registration.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(registration.Ignore),
		MatchConstraints: &registration.MatchResources{
			ResourceRules: p.rules(), MatchPolicy: new(registration.Equivalent),
			NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		},
		MatchConditions: []registration.MatchCondition{
			{Name: "by-a-person", Expression: fmt.Sprintf(`%s != %q && (%s == %q || !%s.matches(%q)) || %s.matches(%q) || %s != ""`,
				user, p.user, user, drift.Administrator, user, drift.MachinePattern, askedManager, drift.ClientPattern, askedProbe)},
			{Name: "not-a-preview", Expression: fmt.Sprintf(`!request.?dryRun.orValue(false) || %s != %q`, askedManager, resource.Manager)},
			{Name: "lasts", Expression: "!(" + isCreation + ") || " + createsLastingObject},
		},
		Variables: p.variables(),
		Validations: []registration.Validation{{
			Expression: `variables.path == "" || has(variables.subject.metadata.deletionTimestamp) || ` + p.isIgnoredManager() +
				` || request.operation == "UPDATE" && (` + isScale +
				` ? object.?spec.?replicas.orValue(0) == oldObject.?spec.?replicas.orValue(0)` +
				` : variables.keepsMarks && variables.keepsContent)`,
			Message: "it is managed from Git, and blocked", MessageExpression: p.message(), Reason: new(metav1.StatusReasonForbidden),
		}},
	}
	encoded, _ := json.Marshal(spec) // It always encodes.
	probe = digest.Of(encoded)[:32]
	spec.Validations = append(spec.Validations, registration.Validation{
		Expression: askedProbe + " != " + strconv.Quote(probe), Message: probeAnswer,
	})
	return spec, probe
}

func (p policy) rules() (named []registration.NamedRuleWithOperations) {
	rules := append(containerRules(), rule("", "v1", "configmaps", registration.Create))
	if len(p.closed) > 0 {
		rules = append(rules, anyCreation())
	}
	for _, kind := range p.served {
		if rules = append(rules, rule(kind.Group, kind.Version, kind.Resource, registration.Update, registration.Delete)); mayScale(kind) {
			rules = append(rules, rule(kind.Group, kind.Version, kind.Resource+"/scale", registration.Update))
		}
	}
	for _, r := range rules {
		// Without a version, the controller manager does not try to check one expression against the types of all kinds.
		r.APIVersions = []string{"*"}
		named = append(named, registration.NamedRuleWithOperations{RuleWithOperations: r})
	}
	return named
}

// variables ends in path, which is the one that forbids the write if it changes anything, or "".
func (p policy) variables() (all []registration.Variable) {
	add := func(name, expression string) {
		all = append(all, registration.Variable{Name: name, Expression: expression})
	}
	markOf := func(object, place, key string) string {
		return fmt.Sprintf(`%s.metadata.?%s[?%q].orValue("")`, object, place, key)
	}
	add("manager", askedManager)
	add("subject", "dyn(oldObject == null ? object : oldObject)")
	add("name", "string(variables.subject.metadata.name)")
	add("space", `string(variables.subject.metadata.?namespace.orValue(""))`)
	kinds := map[string]string{}
	for _, kind := range p.served {
		kinds[kind.Group+"/"+kind.Resource] = kind.Kind
	}
	all = append(all, table("scaledKind", `request.resource.group + "/" + request.resource.resource`, kinds)...)
	add("kind", isScale+" ? variables.scaledKind : request.kind.kind")
	add("key", `request.resource.group + "/" + variables.kind + "/" + variables.space + "/" + variables.name`)
	all = slices.Concat(all, table("exception", "variables.key", p.exceptions), table("scaled", "variables.key", p.scaled),
		table("holder", "variables.key", p.holders), table("closed", "variables.space", p.closed))
	// A copy or a child that has inherited the marks has another key.
	add("marked", "string("+markOf("variables.subject", "annotations", resource.PathAnnotation)+")")
	add("isBlocked", fmt.Sprintf(`!(%s) && %s == %q && %s == variables.key && variables.marked in %s && variables.exception != %q`,
		isCreation, markOf("variables.subject", "labels", resource.InstanceLabel), p.view.Instance.Label(),
		markOf("variables.subject", "annotations", resource.IdentityAnnotation), listOf(p.blocked), anything))
	add("path", isScale+" ? variables.scaled : "+isCreation+` ? variables.closed : variables.isBlocked ? variables.marked : `+
		`request.operation == "DELETE" ? variables.holder : ""`)

	var marks []string
	for _, mark := range [][2]string{
		{"labels", resource.InstanceLabel}, {"labels", resource.BlockLabel}, {"annotations", resource.PathAnnotation},
		{"annotations", resource.IdentityAnnotation}, {"annotations", resource.InventoryAnnotation},
	} {
		marks = append(marks, markOf("object", mark[0], mark[1])+" == "+markOf("oldObject", mark[0], mark[1]))
	}
	add("keepsMarks", strings.Join(marks, " && "))
	// A controller may run with a person's credentials.
	add("byController", fmt.Sprintf("variables.manager.matches(%q)", drift.ControllerPattern))
	free := p.freeFields(add)
	add("keepsContent", free.sameBut("dyn(oldObject)", "dyn(object)", 0))
	return all
}

// freeFields defines a variable for each rule of ignoreFields, which says whether that covers the object.
func (p policy) freeFields(define func(name, expression string)) *freeFields {
	free := &freeFields{}
	for condition, patterns := range map[string][]string{
		"true":                   neverDrift,
		"variables.byController": {"metadata.labels", "metadata.annotations"},
		fmt.Sprintf("variables.exception == %q", scaling):   {drift.Replicas.String()},
		fmt.Sprintf("variables.exception == %q", fillingIn): {"data", "binaryData"},
	} {
		for _, pattern := range patterns {
			free.add(fields.MustPattern(pattern), condition)
		}
	}
	// Paths mostly have their rules from the defaults.
	var rules []config.IgnoreRule
	var paths [][]string
	for _, settings := range p.settings {
		for _, r := range settings.IgnoreFields {
			i := slices.IndexFunc(rules, func(other config.IgnoreRule) bool { return reflect.DeepEqual(r, other) })
			if i < 0 {
				i, rules, paths = len(rules), append(rules, r), append(paths, nil)
			}
			paths[i] = append(paths[i], settings.Path)
		}
	}
	for i, r := range rules {
		name, terms := fmt.Sprint("ignores", i), []string{"variables.path in " + listOf(paths[i])}
		for _, term := range [][2]string{
			{"request.resource.group", r.Group}, {"variables.kind.lowerAscii()", strings.ToLower(r.Kind)},
			{"variables.space", r.Namespace}, {"variables.name", r.Name},
		} {
			if term[1] != "" {
				terms = append(terms, matchesGlob(term[0], term[1]))
			}
		}
		define(name, strings.Join(terms, " && "))
		for _, pattern := range r.Fields {
			free.add(pattern, "variables."+name)
		}
	}
	return free
}

func (p policy) isIgnoredManager() string {
	paths := map[string][]string{}
	for _, settings := range p.settings {
		managers := settings.IgnoreManagers
		for _, rule := range settings.IgnoreFields {
			managers = slices.Concat(managers, rule.Managers) // Their edits to other objects get through, and are reverted.
		}
		for _, manager := range managers {
			paths[manager] = append(paths[manager], settings.Path)
		}
	}
	terms := []string{"false"}
	for _, manager := range slices.Sorted(maps.Keys(paths)) {
		terms = append(terms, "variables.path in "+listOf(paths[manager])+" && "+matchesGlob("variables.manager", manager))
	}
	return `variables.manager != "" && (` + strings.Join(terms, " || ") + ")"
}

func (p policy) message() string {
	const standIn = "PATH"
	start, end, _ := strings.Cut(p.view.Command("unlock", standIn, "--for", "1h", "--reason", "TEXT"), standIn)
	// A path whose name the shell would not take as it is has a command of its own.
	command := fmt.Sprintf("%q + variables.path + %q", start, end)
	for _, settings := range p.settings {
		if own := unlockCommand(p.view, p.view.Path(settings.Path)); own != start+settings.Path+end {
			command = fmt.Sprintf("variables.path == %q ? %q : %s", settings.Path, own, command)
		}
	}
	repo := fields.Printable(p.view.Cluster.Source.Repo)
	return fmt.Sprintf(`variables.kind + " " + (variables.space == "" ? "" : variables.space + "/") + variables.name + `+
		`(%s ? %q : %s || variables.isBlocked ? %q : %q) + " Change that in Git, or break the glass: " + (%s)`,
		isCreation, " is not in Git ("+repo+"), and the path that declares its namespace has `unmanaged: block`.",
		isScale, " is managed from Git ("+repo+"), and its path has `drift: block`.",
		" holds what is managed from Git ("+repo+") with `drift: block`.", command)
}
