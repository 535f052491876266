package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
)

// application is one that is being read into its unit.
type application struct {
	installation
	metadata   metadata
	spec       applicationSpec
	cluster    cluster
	isTopLevel bool
	unit       unit.Unit
	checks     []func([]unit.Object) error
}

func readApplication(object unit.Object, world unit.World) unit.Unit {
	a := &application{unit: unit.Unit{Name: unit.Name(config.Application, object.Namespace, object.Name), Settings: world.Inherited()}}
	a.unit.Interval = pollInterval
	a.unit.Err = a.read(object, world)
	if checks := a.checks; len(checks) > 0 {
		a.unit.Check = func(objects []unit.Object) error {
			for _, check := range checks {
				if err := check(objects); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return a.unit
}

func (a *application) read(object unit.Object, world unit.World) (err error) {
	var malformed error
	a.metadata, malformed = decodeObject(object.JSON, &a.spec)
	a.metadata.Namespace, a.isTopLevel = object.Namespace, isTopLevel(object)
	if a.installation, err = installationFor(object.Namespace, world); err != nil {
		return err
	}
	if a.cluster, err = a.resolve(a.spec.Destination); err != nil {
		return cmp.Or(malformed, err)
	}
	if !a.cluster.isLocal() {
		a.unit.Elsewhere = true
		a.notef("its destination is another cluster, %.100s, so nothing of it is applied or compared here",
			cmp.Or(a.cluster.name, withoutLogin(a.cluster.server)))
		if a.cluster.server == "" {
			a.notef("if that name means this cluster, declare Argo CD's cluster Secret for it, with the server %s", localServer)
		}
		return nil
	} else if malformed != nil {
		return malformed
	}
	for _, step := range []func() error{a.readNamespace, a.readPolicy, a.readDifferences, a.readSources, a.readProject, a.readExclusions} {
		if err := step(); err != nil {
			return err
		}
	}
	a.readMarks()
	a.readWave(object)
	return nil
}

func (a *application) notef(format string, arguments ...any) {
	if note := fmt.Sprintf(format, arguments...); len(a.unit.Notes) < 20 && !slices.Contains(a.unit.Notes, note) {
		a.unit.Notes = append(a.unit.Notes, note)
	}
}

func (a *application) readNamespace() error {
	a.unit.Settings.Namespace = cmp.Or(a.spec.Destination.Namespace, "default")
	if len(validation.IsDNS1123Label(a.unit.Settings.Namespace)) > 0 {
		return fmt.Errorf("spec.destination.namespace cannot be %.64q; write lower-case letters, digits and hyphens",
			a.unit.Settings.Namespace)
	}
	return nil
}

func (a *application) readExclusions() error {
	check, err := a.exclusions()
	if check != nil {
		a.checks = append(a.checks, check)
	}
	return err
}

// readMarks reads the annotations of the Application itself.
func (a *application) readMarks() {
	if skips, _ := strconv.ParseBool(a.metadata.Annotations["argocd.argoproj.io/skip-reconcile"]); skips {
		a.unit.Settings.Apply = config.ApplyNever
	}
	isUpdaters := func(key string) bool { return strings.HasPrefix(key, updaterKind.Group+"/") }
	if slices.ContainsFunc(slices.Collect(maps.Keys(a.metadata.Annotations)), isUpdaters) {
		a.notef("Holdfast updates no images, and takes only those that Argo CD Image Updater has written to Git")
	}
}

// readWave has an Application wait for its automated siblings in the wave before its own.
// Argo CD does so only where it has been given a health check for Applications.
func (a *application) readWave(object unit.Object) {
	_, hasCheck := a.settings["resource.customizations.health.argoproj.io_Application"]
	hasCheck = hasCheck || strings.Contains(a.settings["resource.customizations"], "argoproj.io/Application:")
	if !hasCheck || object.GroupKind() != applicationKind {
		return
	}
	waveOf := func(m metadata) int {
		wave, _ := strconv.Atoi(m.Annotations["argocd.argoproj.io/sync-wave"]) // As in Argo CD, what is no number is 0.
		return wave
	}
	earlier := map[int][]string{}
	for _, sibling := range a.world.List(applicationKind) {
		var other struct {
			Metadata metadata        `json:"metadata"`
			Spec     applicationSpec `json:"spec"`
		}
		if sibling.Path != object.Path || json.Unmarshal(sibling.JSON, &other) != nil || waveOf(other.Metadata) >= waveOf(a.metadata) {
			continue
		}
		if c, err := a.resolve(other.Spec.Destination); err == nil && c.isLocal() && other.Spec.SyncPolicy.isAutomated() {
			wave := waveOf(other.Metadata)
			earlier[wave] = append(earlier[wave], unit.Name(config.Application, sibling.Namespace, sibling.Name))
		}
	}
	if len(earlier) > 0 {
		a.unit.DependsOn = earlier[slices.Max(slices.Collect(maps.Keys(earlier)))]
	}
}

// withoutLogin makes a URL fit to be shown.
func withoutLogin(url string) string {
	url, _, _ = strings.Cut(url, "?")
	if scheme, rest, found := strings.Cut(url, "://"); found {
		return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
	}
	return url
}
