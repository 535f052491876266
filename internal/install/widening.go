package install

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	// readerRole begins the name of the ClusterRole that the component read-only binds.
	readerRole   = name + "-reader"
	stayReadOnly = "pass the same --component and --set flags as before or, to have it apply, add --set read-only=false"
)

// isToldToApply reports whether the settings turn read-only off in so many words, which no forgotten flag does.
func isToldToApply(objects []*unstructured.Unstructured) bool {
	at := slices.IndexFunc(objects, isSettings)
	return at >= 0 && resource.Text(objects[at].Object, "data", variable("read-only")) != "" && !isReadOnly(objects)
}

// checkNoWider keeps a forgotten flag from letting an installation do more than it could.
func checkNoWider(installed []liveObject, writes []write) error {
	var live, wanted []*unstructured.Unstructured
	exists := false
	for _, w := range writes {
		if wanted = append(wanted, w.object); w.live != nil {
			live = append(live, w.live.Unstructured)
			// These are written after the bindings, so a first install that failed halfway can be finished.
			exists = exists || w.live.isOurs() && (isDaemon(w.object) || isSettings(w.object))
		}
	}
	if isReadOnly(live) && !isReadOnly(wanted) && !isToldToApply(wanted) {
		return errors.New("the installed daemon is read-only, and this one would apply; " + stayReadOnly)
	}
	for _, w := range writes {
		object := w.object
		role := resource.Text(object.Object, "roleRef", "name")
		grantsIt := func(binding liveObject) bool {
			return binding.kind == clusterBindings && resource.Text(binding.Object, "roleRef", "name") == role
		}
		if exists && !w.promotes && object.GetKind() == clusterBindings.Kind && !slices.ContainsFunc(installed, grantsIt) {
			return fmt.Errorf("%s would grant %s, which the installed daemon lacks; "+
				"pass the same --component flags as before, or uninstall first, which keeps the state", resource.IDOf(object), role)
		}
	}
	return nil
}

// isReadOnly reads the flag as the daemon does: its arguments win over its own variables, and those over the settings.
func isReadOnly(objects []*unstructured.Unstructured) bool {
	value := ""
	if at := slices.IndexFunc(objects, isSettings); at >= 0 {
		value = resource.Text(objects[at].Object, "data", variable("read-only"))
	}
	if at := slices.IndexFunc(objects, isDaemon); at >= 0 {
		for _, container := range containers(objects[at]) {
			variables, _ := container["env"].([]any)
			for _, item := range variables {
				if entry, _ := item.(map[string]any); entry["name"] == variable("read-only") {
					value = resource.Text(entry, "value")
				}
			}
			args, _, _ := unstructured.NestedStringSlice(container, "args")
			for _, arg := range args {
				if arg == "--read-only" {
					value = "true"
				} else if given, found := strings.CutPrefix(arg, "--read-only="); found {
					value = given
				}
			}
		}
	}
	readOnly, _ := strconv.ParseBool(value) // What is not a boolean is not true.
	return readOnly
}
