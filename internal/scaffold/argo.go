package scaffold

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

const argoWave = "argocd.argoproj.io/sync-wave"

// harmlessSyncOptions ask for what Holdfast does anyway, or make no difference to it.
var harmlessSyncOptions = []string{
	"ApplyOutOfSyncOnly", "FailOnSharedResource", "PruneLast", "RespectIgnoreDifferences", "ServerSideApply", "SkipDryRunOnMissingResource",
}

// argoSources returns an Application's sources. As in Argo CD, the list wins.
func argoSources(o object) []*yaml.Node {
	if sources := items(o.root, "spec", "sources"); len(sources) > 0 {
		return sources
	}
	if source := yamldoc.Field(o.root, "spec", "source"); source != nil {
		return []*yaml.Node{source}
	}
	return nil
}

// application adds an entry for each source that gives objects.
func (t *translator) application(o object) {
	before := len(t.Entries)
	for _, source := range argoSources(o) {
		isChart := yamldoc.Text(source, "chart") != ""
		if !isChart && yamldoc.Text(source, "path") == "" && yamldoc.Text(source, "ref") != "" {
			continue // It only holds values files.
		}
		e := argoEntry(o)
		if !isChart {
			t.locate(e, yamldoc.Text(source, "repoURL"), yamldoc.Text(source, "path"))
			noteRevision(e, yamldoc.Text(source, "targetRevision"))
		}
		if isChart || e.Type == config.TypeHelm || e.Type == "" && yamldoc.Field(source, "helm") != nil {
			t.chart(e, o, source)
		}
		if yamldoc.Field(source, "plugin") != nil {
			e.leaveOutf("a plugin renders it, and Holdfast runs none; commit the plugin's output")
		}
		if e.Type == config.TypePlain && !isTrue(source, "directory", "recurse") &&
			slices.ContainsFunc(t.repo.folders, func(f *folder) bool { return below(e.Path, f.name) }) {
			e.notef("Argo CD left out the subfolders, and a plain path includes them; list the files in a kustomization.yaml")
		}
		for key := range yamldoc.Pairs(yamldoc.Field(source, "kustomize")) {
			e.notef("source.kustomize.%s is not carried over; %s", key.Value, intoKustomization)
		}
		const listFiles = "list the files in a kustomization.yaml"
		noteUnknownKeys(e, yamldoc.Field(source, "directory"), "source.directory",
			map[string]string{"include": listFiles, "exclude": listFiles}, "recurse")
		noteUnknownKeys(e, source, "source", nil, "repoURL", "path", "targetRevision",
			"chart", "ref", "name", "helm", "kustomize", "directory", "plugin")
		t.add(e)
	}
	if len(t.Entries) == before {
		t.notef("%s has no source with objects, and is not translated", o)
	}
}

// argoEntry translates what all sources of an Application share.
func argoEntry(o object) *Entry {
	spec := yamldoc.Field(o.root, "spec")
	e := &Entry{Origin: o.String(), Settings: Settings{
		Apply: config.ApplyNever, Drift: config.DriftNotify, Prune: config.PruneNever,
		Namespace: yamldoc.Text(spec, "destination", "namespace"),
	}}
	argoSyncPolicy(e, yamldoc.Field(spec, "syncPolicy"))
	for _, rule := range items(spec, "ignoreDifferences") {
		argoIgnoreRule(e, rule)
	}
	server, name := yamldoc.Text(spec, "destination", "server"), yamldoc.Text(spec, "destination", "name")
	if server != "" && !strings.HasPrefix(server, "https://kubernetes.default.svc") || name != "" && name != "in-cluster" {
		e.notef("spec.destination is another cluster, %s, which a hub selects with clusters",
			cmp.Or(name, strings.TrimSuffix(address(server), "/")))
	}
	if project := yamldoc.Text(spec, "project"); project != "" && project != "default" {
		e.notef("the limits of the project %s are not carried over; set serviceAccount", project)
	}
	if wave := o.text("metadata", "annotations", argoWave); wave != "" {
		e.notef("its sync wave %s is not carried over; order paths with dependsOn", wave)
	}
	cascades := func(finalizer string) bool { return strings.HasPrefix(finalizer, "resources-finalizer.") }
	if slices.ContainsFunc(texts(o.root, "metadata", "finalizers"), cascades) {
		e.notef("deleting the Application deletes its objects; remove its finalizer first")
	}
	noteUnknownKeys(e, spec, "spec", nil, "source", "sources", "destination",
		"project", "syncPolicy", "ignoreDifferences", "revisionHistoryLimit", "info")
	return e
}

func argoSyncPolicy(e *Entry, policy *yaml.Node) {
	automated := yamldoc.Field(policy, "automated")
	if yamldoc.IsNull(automated) || yamldoc.Text(automated, "enabled") != "" && !isTrue(automated, "enabled") {
		automated = nil
		e.notef("it was synced by hand, and apply: always deploys every commit")
	}
	if isTrue(automated, "selfHeal") {
		e.Drift = config.DriftRevert
	}
	if isTrue(automated, "prune") {
		e.Prune = config.PruneGuarded
	}
	noteUnknownKeys(e, automated, "syncPolicy.automated",
		map[string]string{"allowEmpty": "a prune that empties the path waits for approval"}, "enabled", "selfHeal", "prune")
	for _, option := range texts(policy, "syncOptions") {
		switch name, value, _ := strings.Cut(option, "="); {
		case option == "CreateNamespace=true":
			e.notef("CreateNamespace=true is not carried over; declare the Namespace in a path")
		case option == "Prune=false":
			e.Prune = config.PruneNever
		case slices.Contains(harmlessSyncOptions, name), value == "false" && name != "Validate" && name != "Delete":
		default:
			e.notef("the sync option %s is not carried over", option)
		}
	}
	noteUnknownKeys(e, policy, "syncPolicy", nil, "automated", "syncOptions", "retry")
}

func argoIgnoreRule(e *Entry, node *yaml.Node) {
	selector := func(key string) string {
		if text := yamldoc.Text(node, key); text != "*" {
			return text
		}
		return ""
	}
	rule := ignoreRule{Group: selector("group"), Kind: selector("kind"), Namespace: selector("namespace"), Name: selector("name")}
	if strings.ContainsAny(rule.Group+rule.Kind, "*?[") {
		e.notef("ignoreDifferences for %s/%s is not carried over; ignoreFields takes one group and kind", rule.Group, rule.Kind)
		return
	}
	addIgnoreRule(e, rule, texts(node, "jsonPointers"), texts(node, "jqPathExpressions"))
	for _, manager := range texts(node, "managedFieldsManagers") {
		e.IgnoreManagers = appendNew(e.IgnoreManagers, manager)
		if rule.Group+rule.Kind+rule.Namespace+rule.Name != "" {
			e.notef("the manager %s was ignored in some objects, and ignoreManagers holds for all of the path", manager)
		}
	}
}
