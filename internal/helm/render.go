// Package helm renders charts with Helm's SDK, and reads the releases that the helm command stores. It does no I/O.
package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Capabilities is what a chart is told of its cluster. Empty fields get the defaults of helm template.
type Capabilities struct {
	Version string
	// APIs holds each group version, and each kind as "apps/v1/Deployment".
	APIs []string
}

// Options is all that a render depends on, besides the chart and its values.
type Options struct {
	Release, Namespace string
	Revision           Revision
	// AlwaysInstall tells the chart of a first install whatever the Revision, as helm template does.
	AlwaysInstall bool
	Capabilities  Capabilities
	// ExtraAPIs are added to the capabilities.
	ExtraAPIs []string
	Lookup    func(apiVersion, kind, namespace, name string) (fields.Object, error)
	// Download gets a schema that the chart's own refers to.
	Download  func(url string) ([]byte, error)
	Generator *Generator
	// Comparing makes each value that the generator had to make up fields.Unknown.
	Comparing bool
}

// Manifest is one object of a chart.
type Manifest struct {
	// File starts with the chart's name, as in "web/templates/service.yaml".
	File    string
	Content fields.Object
	// FromCRDs says that it is from a crds folder.
	FromCRDs bool
}

// Render returns what helm template --include-crds prints. It changes the chart, and its errors may quote values.
func Render(c *chart.Chart, values fields.Object, o Options) ([]Manifest, error) {
	capabilities, err := o.capabilities()
	switch {
	case err != nil:
		return nil, err
	case c.Metadata.Type == "library":
		return nil, errors.New("it is a library chart, which cannot be installed; name a chart that uses it")
	case chartutil.ValidateReleaseName(o.Release) != nil:
		return nil, fmt.Errorf("%q cannot name a release; set releaseName to up to 53 lower-case letters, digits and hyphens", o.Release)
	case c.Metadata.KubeVersion != "" && !chartutil.IsCompatibleRange(c.Metadata.KubeVersion, capabilities.KubeVersion.String()):
		return nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s; use another version of the chart",
			c.Metadata.KubeVersion, capabilities.KubeVersion.Version)
	}
	sortSubcharts(c)
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return nil, err
	}
	o.Revision.Number = max(o.Revision.Number, 1)
	r := renderer{Options: o, chart: c, values: values, capabilities: capabilities, calls: &calls{
		Generator: o.Generator, revision: o.Revision, tracker: track(c, values),
		release: Call{Namespace: o.Namespace, Release: o.Release, Chart: c.Name()},
	}}
	manifests, err := r.run()
	// A value may be made from one that is taken over, as a certificate is from its authority.
	for round := 0; err == nil && round < 3 && r.calls.inheritValues(); round++ {
		manifests, err = r.run()
	}
	if err == nil && o.Revision.New && o.Revision.Upgrade && r.renewRolling(manifests) {
		manifests, err = r.run()
	}
	if err == nil && o.Comparing {
		manifests, err = r.withoutUnknown(manifests)
	}
	r.calls.keep()
	return manifests, err
}

// withoutUnknown takes out of a render what depends on values that were made up, or on the revision of a release that others deploy.
func (r renderer) withoutUnknown(manifests []Manifest) ([]Manifest, error) {
	madeUp := r.calls.discard()
	if r.Revision.Foreign {
		upgraded, asked := r, r.calls.asked
		upgraded.Revision.Number, upgraded.Revision.Upgrade = r.Revision.Number+1, true
		if other, err := upgraded.run(); err == nil {
			return commonManifests(manifests, other), nil
		}
		r.calls.asked = asked // Some charts refuse an upgrade of what is not installed.
	}
	if !madeUp {
		return manifests, nil
	}
	other, err := r.run()
	return commonManifests(manifests, other), err
}

func (o Options) capabilities() (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if o.Capabilities.APIs != nil {
		capabilities.APIVersions = o.Capabilities.APIs
	}
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, o.ExtraAPIs)
	if o.Capabilities.Version != "" {
		version, err := common.ParseKubeVersion(o.Capabilities.Version)
		if err != nil {
			return nil, fmt.Errorf("%q is no version of Kubernetes; write one like 1.34.0", o.Capabilities.Version)
		}
		capabilities.KubeVersion = *version
	}
	return capabilities, nil
}

type renderer struct {
	Options
	chart        *chart.Chart
	values       fields.Object
	capabilities *common.Capabilities
	calls        *calls
}

func (r renderer) run() (manifests []Manifest, err error) {
	told := r.Revision
	if r.AlwaysInstall {
		told = Revision{Number: 1}
	}
	release := common.ReleaseOptions{
		Name: r.Release, Namespace: r.Namespace, Revision: told.Number, IsInstall: !told.Upgrade, IsUpgrade: told.Upgrade,
	}
	scope, err := commonutil.ToRenderValuesWithSchemaValidation(r.chart, r.values, release, r.capabilities, true)
	if err != nil {
		return nil, err
	}
	merged, _ := scope["Values"].(common.Values)
	if err := checkSchemas(r.chart, merged, r.Download); err != nil {
		return nil, err
	}
	functions := r.calls.functions()
	if r.Lookup != nil {
		functions["lookup"] = r.Lookup
	}
	files, err := engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), r.chart, scope)
	if err != nil {
		return nil, err
	}
	for _, crd := range r.chart.CRDObjects() {
		found, err := Parse(crd.Filename, string(crd.File.Data))
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			// Subcharts may each bring the same one, of which Helm installs the first.
			if m.FromCRDs = true; !slices.ContainsFunc(manifests, m.isSameObject) {
				manifests = append(manifests, m)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		found, err := Parse(name, files[name])
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, found...)
	}
	return manifests, nil
}

func (m Manifest) isSameObject(other Manifest) bool {
	return !slices.ContainsFunc([][]string{{"kind"}, {"metadata", "namespace"}, {"metadata", "name"}}, func(keys []string) bool {
		return resource.Text(m.Content, keys...) != resource.Text(other.Content, keys...)
	})
}

var errorLine = lazy.MustCompile(`line \d+`)

// Parse reads a template's output as leniently as Helm does: charts in wide use repeat keys.
func Parse(file, text string) (manifests []Manifest, err error) {
	documents := releaseutil.SplitManifests(text)
	names := releaseutil.BySplitManifestsOrder(slices.Collect(maps.Keys(documents)))
	sort.Sort(names)
	for _, name := range names {
		var content fields.Object
		// Helm ends each document with a newline, which a block of text at its end keeps.
		data, err := yaml.YAMLToJSON([]byte(documents[name] + "\n"))
		if err == nil {
			content, err = resource.Decode(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s does not give a YAML mapping (%s of its output); look at it with helm template --debug",
				file, cmp.Or(errorLine.FindString(err.Error()), "the start"))
		}
		items, isList := content["items"].([]any)
		if !strings.HasSuffix(resource.Text(content, "kind"), "List") || !isList && content["items"] != nil || content["spec"] != nil {
			items = []any{content}
		}
		for _, item := range items {
			object, _ := item.(fields.Object)
			// A test never runs, so it need not have a name.
			hook := HookOf(object)
			if len(object) > 0 && (hook == nil || !hook.IsTest() || resource.Text(object, "metadata", "name") != "") {
				manifests = append(manifests, Manifest{File: file, Content: object})
			}
		}
	}
	return manifests, nil
}

// commonManifests returns what two renders agree on. An object with a random name is left out.
func commonManifests(first, second []Manifest) (common []Manifest) {
	for _, m := range first {
		if i := slices.IndexFunc(second, func(other Manifest) bool { return m.File == other.File && m.isSameObject(other) }); i >= 0 {
			m.Content, _ = commonValue(m.Content, second[i].Content).(fields.Object)
			common, second = append(common, m), second[i+1:]
		}
	}
	return common
}

func commonValue(first, second any) any {
	switch first := first.(type) {
	case fields.Object:
		other, _ := second.(fields.Object)
		for key, value := range first {
			first[key] = commonValue(value, other[key])
		}
		return first
	case []any:
		other, _ := second.([]any)
		for i := range min(len(first), len(other)) {
			first[i] = commonValue(first[i], other[i])
		}
		return first
	}
	if !reflect.DeepEqual(first, second) {
		return fields.Unknown
	}
	return first
}

// sortSubcharts gives an order to those that Chart.yaml does not list, which the loader leaves to chance.
// The order decides whose CRD counts where several bring one.
func sortSubcharts(c *chart.Chart) {
	for _, each := range WithDependencies(c) {
		each.SetDependencies(slices.SortedStableFunc(slices.Values(each.Dependencies()), func(a, b *chart.Chart) int {
			return strings.Compare(a.Name(), b.Name())
		})...)
	}
}
