package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// settingsAnnotation changes with the ConfigMap, and so restarts the pod, which reads that only at its start.
const settingsAnnotation = resource.Prefix + "settings"

// Options describe one installation.
type Options struct {
	Namespace  string
	Components []string
	// Images replaces those that the manifests name, such as holdfast.
	Images map[string]string
	// Flags are those of `holdfast run`, without their dashes.
	Flags map[string]string
	// Shards holds the cluster selector of each further hub, by its name.
	Shards map[string]string
}

// exclusive lists the components with which the daemon could not start or not work.
var exclusive = [][2]string{{"admission", "read-only"}, {"admission", namespaced}}

// Manifests returns the installation's objects, in an order in which they can be applied.
// It refuses to put credentials into them.
func Manifests(options Options) ([]*unstructured.Unstructured, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	objects, err := build(options.Namespace, options.Components)
	if err != nil {
		return nil, err
	}
	shards, err := shardsOf(options)
	if err != nil {
		return nil, err
	}
	objects = append(objects, shards...)
	if err := setImages(objects, options.Images); err != nil {
		return nil, err
	}
	at := slices.IndexFunc(objects, isDaemon)
	if err := checkNotFixed(objects[at], options.Flags); err != nil {
		return nil, err
	}
	settings := settingsFor(options.Namespace, options.Flags)
	version := digest.Of(resource.Encode(settings.Object))[:16]
	for _, object := range objects {
		if !isDaemon(object) {
			continue
		}
		err := unstructured.SetNestedField(object.Object, version, "spec", "template", "metadata", "annotations", settingsAnnotation)
		if err != nil {
			return nil, err
		}
	}
	return slices.Insert(objects, at, settings), nil
}

func isDaemon(object *unstructured.Unstructured) bool {
	return object.GetKind() == resource.Deployment.Kind && (object.GetName() == name || object.GetLabels()[shardLabel] != "")
}

func isSettings(object *unstructured.Unstructured) bool {
	return object.GetKind() == resource.ConfigMap.Kind && object.GetName() == name
}

// Arguments returns those of each daemon's Deployment.
func Arguments(objects []*unstructured.Unstructured) (all [][]string) {
	for _, object := range objects {
		if isDaemon(object) {
			args, _, _ := unstructured.NestedStringSlice(containers(object)[0], "args")
			all = append(all, args)
		}
	}
	return all
}

// settingsFor returns the ConfigMap from which the daemon reads its flags.
func settingsFor(namespace string, flags map[string]string) *unstructured.Unstructured {
	variables := map[string]any{}
	for flag, value := range flags {
		variables[variable(flag)] = value
	}
	settings := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": resource.ConfigMap.Kind, "data": variables}}
	settings.SetNamespace(namespace)
	settings.SetName(name)
	settings.SetLabels(map[string]string{nameLabel: name})
	return settings
}

func (o Options) check() error {
	if o.Namespace == "default" || strings.HasPrefix(o.Namespace, "kube-") {
		return fmt.Errorf("the manifests would restrict every pod in namespace %s; give Holdfast a namespace of its own", o.Namespace)
	}
	for _, component := range o.Components {
		if !slices.Contains(Components(), component) {
			return fmt.Errorf("there is no component %q; choose from %s", component, strings.Join(Components(), ", "))
		}
	}
	for _, pair := range exclusive {
		if slices.Contains(o.Components, pair[0]) && slices.Contains(o.Components, pair[1]) {
			return fmt.Errorf("the component %s needs rights that %s takes away; leave one out", pair[0], pair[1])
		}
	}
	return checkFlags(o.Flags)
}

func variable(flag string) string {
	return "HOLDFAST_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// containers returns those of a Deployment, not copies, and none for another object.
func containers(object *unstructured.Unstructured) (found []map[string]any) {
	items, _ := resource.Map(object.Object, "spec", "template", "spec")["containers"].([]any)
	for _, item := range items {
		if container, ok := item.(map[string]any); ok {
			found = append(found, container)
		}
	}
	return found
}

// Placeholders names the images that are still those of the manifests, which no registry has.
func Placeholders(objects []*unstructured.Unstructured) (names []string) {
	for _, object := range objects {
		for _, container := range containers(object) {
			image, found := strings.CutSuffix(resource.Text(container, "image"), ":dev")
			if found && !strings.Contains(image, "/") && !slices.Contains(names, image) {
				names = append(names, image)
			}
		}
	}
	return names
}

func setImages(objects []*unstructured.Unstructured, images map[string]string) error {
	known := Placeholders(objects)
	for _, image := range slices.Sorted(maps.Keys(images)) {
		if !slices.Contains(known, image) {
			return fmt.Errorf("these components have no image %q; choose from %s", image, strings.Join(known, ", "))
		}
	}
	for _, object := range objects {
		for _, container := range containers(object) {
			if replacement := images[strings.TrimSuffix(resource.Text(container, "image"), ":dev")]; replacement != "" {
				container["image"] = replacement
			}
		}
	}
	return nil
}

// checkNotFixed refuses a flag that the Deployment's own arguments would silently override.
func checkNotFixed(deployment *unstructured.Unstructured, flags map[string]string) error {
	args, _, _ := unstructured.NestedStringSlice(containers(deployment)[0], "args")
	for _, arg := range args {
		flag, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		if _, set := flags[flag]; set {
			return fmt.Errorf("the Deployment has the argument %s, which wins over --set %s; leave that out, or edit the printed manifests",
				arg, flag)
		}
	}
	return nil
}
