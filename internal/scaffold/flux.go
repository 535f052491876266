package scaffold

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// fluxNamespace is where `flux bootstrap` puts its objects.
const fluxNamespace = "flux-system"

const intoKustomization = "move it into a kustomization.yaml in the folder"

var fluxAdvice = map[string]string{
	"commonMetadata":   intoKustomization,
	"components":       intoKustomization,
	"images":           intoKustomization,
	"namePrefix":       intoKustomization,
	"nameSuffix":       intoKustomization,
	"patches":          intoKustomization,
	"decryption":       "give the daemon the age key as SOPS_AGE_KEY",
	"healthCheckExprs": "copy the list to the path's health, which has the same keys",
	"kubeConfig":       "it deployed to another cluster, which a hub selects with clusters",
	"postBuild":        "with substitute: true, only ${cluster.name} and ${cluster.labels.KEY} are replaced",
	"suspend":          "Git may hold changes that were kept back",
}

// fluxEntry is a Kustomization with the paths that it became.
type fluxEntry struct {
	object
	entries []*Entry
}

func (t *translator) kustomization(o object) {
	spec := yamldoc.Field(o.root, "spec")
	if yamldoc.Field(spec, "sourceRef") == nil {
		t.notef("%s has no sourceRef, and is not translated", o)
		return
	}
	// Flux undoes drift at every interval.
	e := &Entry{Origin: o.String(), forcedNamespace: yamldoc.Text(spec, "targetNamespace"), Settings: Settings{
		Apply: config.ApplyNever, Drift: config.DriftRevert, Prune: config.PruneNever,
		Namespace: yamldoc.Text(spec, "targetNamespace"), Timeout: yamldoc.Text(spec, "timeout"),
		Wait: new(isTrue(spec, "wait")), Recreate: isTrue(spec, "force"),
	}}
	if isTrue(spec, "prune") {
		e.Prune = config.PruneGuarded
	}
	if len(items(spec, "healthChecks")) > 0 && !*e.Wait {
		e.Wait = new(true)
		e.notef("spec.healthChecks became wait: true, which waits for all of the path's objects and for no others")
	}
	if account := yamldoc.Text(spec, "serviceAccountName"); account != "" {
		e.ServiceAccount = cmp.Or(o.namespace(), fluxNamespace) + "/" + account
		if o.namespace() == "" {
			e.notef("the Kustomization names no namespace; check that of serviceAccount")
		}
	}
	for _, rule := range items(spec, "ignore") {
		fluxIgnoreRule(e, rule)
	}
	noteUnknownKeys(e, spec, "spec", fluxAdvice, "path", "sourceRef",
		"targetNamespace", "timeout", "wait", "force", "prune", "healthChecks",
		"serviceAccountName", "dependsOn", "ignore", "interval", "retryInterval", "deletionPolicy", "validation")
	t.locate(e, t.fluxSource(e, o), yamldoc.Text(spec, "path"))
	t.add(e)

	translated := fluxEntry{o, []*Entry{e}}
	// Flux takes in the kustomizations below a plain folder. Here each is a path.
	for _, f := range t.repo.buildsBelow(e.Path) {
		if e.Type == config.TypePlain && e.LeftOut == "" && f.kind == config.TypeKustomize &&
			!f.part && !t.isFluxPath(f.name) && t.at(f.name) == nil {
			inner := *e
			inner.Path, inner.Type, inner.Origin, inner.Notes = f.name, f.kind, "part of "+e.Origin, slices.Clone(e.Notes)
			t.add(&inner)
			translated.entries = append(translated.entries, &inner)
		}
	}
	t.flux = append(t.flux, translated)
}

func (t *translator) isFluxPath(name string) bool {
	return slices.ContainsFunc(t.repo.objects, func(o object) bool {
		return o.is(fluxKustomizeGroup, "Kustomization") && fromRoot(o.text("spec", "path")) == name
	})
}

// fluxSource returns the URL of a Kustomization's source, or "" if that is not declared here.
func (t *translator) fluxSource(e *Entry, o object) string {
	reference := yamldoc.Field(o.root, "spec", "sourceRef")
	if kind := yamldoc.Text(reference, "kind"); kind != "GitRepository" {
		e.leaveOutf("its source is of the kind %s, and Holdfast reads only Git", kind)
		return ""
	}
	sources := slices.DeleteFunc(slices.Clone(t.repo.objects), func(source object) bool {
		return !source.is("source"+fluxDomain, "GitRepository") || t.repo.patches[source.file]
	})
	at := nearest(o, reference, sources)
	if at < 0 {
		return ""
	}
	spec := yamldoc.Field(sources[at].root, "spec")
	for _, key := range []string{"branch", "tag", "semver", "name", "commit"} {
		noteRevision(e, yamldoc.Text(spec, "ref", key))
	}
	noteUnknownKeys(e, spec, "the GitRepository's spec", map[string]string{"verify": "give the daemon --verify-keys"},
		"url", "ref", "interval", "timeout", "secretRef", "provider", "gitImplementation")
	return yamldoc.Text(spec, "url")
}

// nearest returns the index of the object that a reference means, or -1. Each cluster's
// folder has objects of the same names, so the one that lies closest wins.
func nearest(from object, reference *yaml.Node, candidates []object) int {
	namespace := cmp.Or(yamldoc.Text(reference, "namespace"), from.namespace())
	for folder := path.Dir(from.file); ; folder = path.Dir(folder) {
		at := slices.IndexFunc(candidates, func(o object) bool {
			// An overlay may supply a namespace that the file lacks.
			return o.name() == yamldoc.Text(reference, "name") && within(folder, o.file) &&
				(o.namespace() == namespace || o.namespace() == "" || namespace == "")
		})
		if at >= 0 || folder == "." {
			return at
		}
	}
}

// linkFlux turns dependencies on Kustomizations into those on paths.
func (t *translator) linkFlux() {
	objects := make([]object, len(t.flux))
	for i, translated := range t.flux {
		objects[i] = translated.object
	}
	for _, dependent := range t.flux {
		for _, reference := range items(dependent.root, "spec", "dependsOn") {
			at := nearest(dependent.object, reference, objects)
			for _, e := range dependent.entries {
				if at < 0 {
					e.notef("the dependency on %s is not carried over, since that Kustomization was not found",
						yamldoc.Text(reference, "name"))
					continue
				}
				noteUnknownKeys(e, reference, "spec.dependsOn", nil, "name", "namespace")
				for _, target := range t.flux[at].entries {
					if target.Path != e.Path {
						e.DependsOn = appendNew(e.DependsOn, target.Path)
					}
				}
			}
		}
	}
}

func fluxIgnoreRule(e *Entry, node *yaml.Node) {
	target := yamldoc.Field(node, "target")
	rule := ignoreRule{
		Group: yamldoc.Text(target, "group"), Kind: yamldoc.Text(target, "kind"),
		Namespace: yamldoc.Text(target, "namespace"), Name: yamldoc.Text(target, "name"),
	}
	// To drop the selector and keep the fields would hide drift in other objects.
	if yamldoc.Text(target, "labelSelector")+yamldoc.Text(target, "annotationSelector") != "" ||
		strings.ContainsAny(rule.Group+rule.Kind+rule.Namespace+rule.Name, `*+?|()[]^$\`) {
		e.notef("the rule that ignores %s is not carried over; "+
			"ignoreFields selects by kind and name, without labels or regular expressions", firstFew(texts(node, "paths")))
		return
	}
	addIgnoreRule(e, rule, texts(node, "paths"), nil)
}
