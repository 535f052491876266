package argo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

type projectSpec struct {
	SourceRepos                     []string      `json:"sourceRepos"`
	SourceNamespaces                []string      `json:"sourceNamespaces"`
	Destinations                    []destination `json:"destinations"`
	PermitOnlyProjectScopedClusters bool          `json:"permitOnlyProjectScopedClusters"`
	ClusterResourceWhitelist        kindList      `json:"clusterResourceWhitelist"`
	ClusterResourceBlacklist        kindList      `json:"clusterResourceBlacklist"`
	NamespaceResourceWhitelist      kindList      `json:"namespaceResourceWhitelist"`
	NamespaceResourceBlacklist      kindList      `json:"namespaceResourceBlacklist"`
	SyncWindows                     []syncWindow  `json:"syncWindows"`
	DestinationServiceAccounts      []struct {
		Server                string `json:"server"`
		Namespace             string `json:"namespace"`
		DefaultServiceAccount string `json:"defaultServiceAccount"`
	} `json:"destinationServiceAccounts"`
	SignatureKeys     []json.RawMessage `json:"signatureKeys"`
	Description       unused            `json:"description"`
	Roles             unused            `json:"roles"`
	OrphanedResources unused            `json:"orphanedResources"`
}

type syncWindow struct {
	Kind         string   `json:"kind"`
	Schedule     string   `json:"schedule"`
	Duration     string   `json:"duration"`
	TimeZone     string   `json:"timeZone"`
	Applications []string `json:"applications"`
	Namespaces   []string `json:"namespaces"`
	Clusters     []string `json:"clusters"`
	AndOperator  bool     `json:"andOperator"`
	ManualSync   unused   `json:"manualSync"`
	SyncOverrun  unused   `json:"syncOverrun"`
	Description  unused   `json:"description"`
}

func (a *application) projectName() string { return cmp.Or(a.spec.Project, "default") }

func (a *application) readProject() error {
	name := a.projectName()
	project, err := a.world.Get(projectKind, a.namespace, name)
	isMissing := errors.Is(err, unit.ErrNotFound) || errors.Is(err, unit.ErrUnknown)
	if isMissing {
		// One that names no namespace has its path's, which need not be Argo CD's.
		declared := a.world.List(projectKind)
		if i := slices.IndexFunc(declared, func(o unit.Object) bool { return o.Name == name && isTopLevel(o) }); i >= 0 {
			project, err = declared[i], nil
		}
	}
	switch {
	case err == nil:
		if err := a.keepLimits(project); err != nil {
			return fmt.Errorf("the project %s/%s: %w", project.Namespace, project.Name, err)
		}
	case !isMissing:
		return fmt.Errorf("the limits of its project %.64q are unknown: %w", name, err)
	case name == "default" && (a.isTopLevel || a.metadata.Namespace == a.namespace):
		// Argo CD makes it, with no limit on the Applications of its own namespace.
	case errors.Is(err, unit.ErrUnknown):
		a.notef("its project %s/%.64s is not declared; with a cluster, it is refused unless that has the project", a.namespace, name)
	default:
		return fmt.Errorf("its project %s/%.64s is neither declared nor in the cluster; declare that AppProject", a.namespace, name)
	}
	return nil
}

func (a *application) keepLimits(object unit.Object) error {
	var p projectSpec
	meta, err := decodeObject(object.JSON, &p)
	namespace := a.spec.Destination.Namespace
	isAtHome := a.metadata.Namespace == a.namespace || a.metadata.Namespace == object.Namespace
	switch {
	case err != nil:
		return err
	case len(p.SignatureKeys) > 0:
		return errors.New("signatureKeys is not supported; have the daemon verify commits, and remove it")
	case !isAtHome && !p.takesApplicationsFrom(a.metadata.Namespace):
		return fmt.Errorf("its sourceNamespaces lack %s, where the Application is; add that, or move the Application",
			a.metadata.Namespace)
	case !p.allowsDestination(a.cluster, namespace):
		return fmt.Errorf("its destinations do not allow the namespace %q of this cluster; change one of the two", namespace)
	case p.PermitOnlyProjectScopedClusters && a.cluster.project != object.Name:
		return errors.New("it has permitOnlyProjectScopedClusters, and this cluster is not its own; change one of the two")
	}
	for _, s := range a.spec.sources() {
		if !p.allowsSource(s.RepoURL) {
			return fmt.Errorf("its sourceRepos do not allow %.200s; change one of the two", withoutLogin(s.RepoURL))
		}
	}
	if err := cmp.Or(a.refuseGlobalProjects(meta), a.readWindows(p), a.readAccount(p)); err != nil {
		return err
	}
	if a.unit.Settings.CreateNamespace && a.unit.Recipe.Namespace == nil && !p.allowsClusterScoped("", "Namespace", namespace) {
		a.unit.Settings.CreateNamespace = false
		a.notef("its project allows no such Namespace, so CreateNamespace=true has no effect")
	}
	limits := objectLimits{p, a.cluster, a.unit.Settings.Namespace, a.world}
	a.checks = append(a.checks, func(objects []unit.Object) error {
		if err := limits.check(objects); err != nil {
			return fmt.Errorf("the project %s/%s: %w", object.Namespace, object.Name, err)
		}
		return nil
	})
	return nil
}

func (p projectSpec) takesApplicationsFrom(namespace string) bool {
	return slices.ContainsFunc(p.SourceNamespaces, func(pattern string) bool {
		if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
			matched, _ := regexp.MatchString(pattern[1:len(pattern)-1], namespace) // A malformed one allows nothing.
			return matched
		}
		return matches(pattern, namespace)
	})
}

// allowsSource needs one pattern that allows the URL, and none with a ! that denies it.
func (p projectSpec) allowsSource(url string) (allowed bool) {
	for _, pattern := range p.SourceRepos {
		rest, denies := strings.CutPrefix(pattern, "!")
		matched := pattern == "*" || compileGlob(normalURL(rest), urlGlob)(normalURL(url))
		// Holdfast takes more spellings for this repository than Argo CD does, and none of them may get around a denial.
		if denies && (matched || compileGlob(looseURL(rest), urlGlob)(looseURL(url))) {
			return false
		}
		allowed = allowed || matched || denies
	}
	return allowed
}

func looseURL(url string) string { return normalURL(strings.TrimRight(url, "/")) }

func (p projectSpec) allowsDestination(c cluster, namespace string) (allowed bool) {
	test := func(pattern, text string) (passes, isDenial bool) {
		rest, isDenial := strings.CutPrefix(pattern, "!")
		return matches(rest, text) != isDenial, isDenial
	}
	for _, d := range p.Destinations {
		name, deniesName := test(d.Name, c.name)
		server, deniesServer := test(d.Server, c.server)
		inside, deniesNamespace := test(d.Namespace, namespace)
		switch {
		case (name && c.name != "" || server) && inside:
			allowed = true
		case !name && deniesName, !server && deniesServer && inside, !inside && deniesNamespace && (server || name):
			return false
		}
	}
	return allowed
}

func (a *application) refuseGlobalProjects(project metadata) error {
	var globals []struct {
		LabelSelector metav1.LabelSelector `json:"labelSelector"`
		ProjectName   string               `json:"projectName"`
	}
	err := a.setting("globalProjects", &globals)
	for _, global := range globals {
		if selects(global.LabelSelector, project.Labels) && global.ProjectName != project.Name {
			return fmt.Errorf("%s's globalProjects is not supported; copy the limits of %.64q into it", settingsName, global.ProjectName)
		}
	}
	return err
}

func (a *application) readWindows(p projectSpec) error {
	for i, w := range p.SyncWindows {
		selected, stated := 0, 0
		for _, selector := range []struct {
			patterns []string
			texts    []string
		}{
			{w.Applications, []string{a.metadata.Name}},
			{w.Namespaces, []string{a.spec.Destination.Namespace}},
			{w.Clusters, []string{a.cluster.name, a.cluster.server}},
		} {
			if len(selector.patterns) > 0 {
				stated++
			}
			if slices.ContainsFunc(selector.texts, func(text string) bool { return anyMatches(selector.patterns, text) }) {
				selected++
			}
		}
		if selected == 0 || w.AndOperator && selected < stated {
			continue
		}
		window := config.Window{TimeZone: w.TimeZone}
		window.For, _ = time.ParseDuration(w.Duration) // Zero is not valid.
		switch w.Kind {
		case "allow":
			window.Allow = w.Schedule
		case "deny":
			window.Deny = w.Schedule
		}
		if !window.IsValid() {
			return fmt.Errorf("syncWindows[%d] cannot be read; correct its kind, schedule, duration or timeZone", i)
		}
		// One more time at which commits are allowed would widen the windows that the child has from above.
		inherited, allows := a.world.Inherited().Windows, func(w config.Window) bool { return w.Allow != "" }
		if allows(window) && slices.ContainsFunc(inherited, allows) && !slices.Contains(inherited, window) {
			return fmt.Errorf("syncWindows[%d] allows other times than the parent does, which is not supported; keep one of the two", i)
		}
		if !slices.Contains(a.unit.Settings.Windows, window) {
			a.unit.Settings.Windows = append(slices.Clone(a.unit.Settings.Windows), window)
		}
	}
	return nil
}

// readAccount takes the first of the project's accounts that is for the destination.
func (a *application) readAccount(p projectSpec) error {
	if len(p.DestinationServiceAccounts) == 0 {
		return nil
	}
	for _, d := range p.DestinationServiceAccounts {
		if !matches(d.Server, a.cluster.server) || !matches(d.Namespace, a.spec.Destination.Namespace) {
			continue
		}
		namespace := cmp.Or(a.spec.Destination.Namespace, a.metadata.Namespace)
		account := config.ServiceAccount{Namespace: namespace, Name: d.DefaultServiceAccount}
		if namespace, name, found := strings.Cut(account.Name, ":"); found {
			account = config.ServiceAccount{Namespace: namespace, Name: name}
		}
		if len(validation.IsDNS1123Label(account.Namespace))+len(validation.IsDNS1123Subdomain(account.Name)) > 0 {
			return fmt.Errorf("defaultServiceAccount cannot be %.64q; write NAME or NAMESPACE:NAME", d.DefaultServiceAccount)
		}
		a.unit.Settings.ServiceAccount = account
		return nil
	}
	return errors.New("none of its destinationServiceAccounts is for the Application's destination; add one")
}
