package build

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// chartOutput starts the URLs under which kustomize gets rendered charts from the
// build's transport. Its own generator would run the helm program.
const chartOutput = "https://charts.invalid/"

func isChartOutput(reference string) bool { return strings.HasPrefix(reference, chartOutput) }

// helmCharts renders a kustomization's charts, and rewrites it to list their output as resources.
func (k *kustomizer) helmCharts(c *kustomization) []declaration {
	inherited := ""
	for _, folder := range k.ancestors {
		inherited = cmp.Or(k.kustomizations[folder].Namespace, inherited)
	}
	if c.chartNamespace != nil && *c.chartNamespace != inherited {
		k.problems.Addf(c.label, c.lines["helmCharts"], "one path includes these charts under two namespaces; make a path for each")
	}
	if len(c.HelmCharts) == 0 {
		return slices.Clone(c.chartObjects)
	}
	for _, settings := range c.HelmCharts {
		settings.Namespace = cmp.Or(settings.Namespace, inherited)
		var text bytes.Buffer
		for _, m := range k.inflate(c, settings) {
			hook := helm.HookOf(m.Content)
			if m.FromCRDs && !settings.IncludeCRDs || hook != nil && (settings.SkipHooks || settings.SkipTests && hook.IsTest()) {
				continue
			}
			if metadata := resource.Map(m.Content, "metadata"); resource.Text(metadata, "name") == "" && metadata["generateName"] != nil {
				metadata["name"] = recognize.LentName(resource.Text(metadata, "generateName"), fmt.Sprint(len(k.inputs), text.Len()))
			}
			object := Object{
				APIVersion: resource.Text(m.Content, "apiVersion"), Kind: resource.Text(m.Content, "kind"),
				Namespace: resource.Text(m.Content, "metadata", "namespace"), Name: resource.Text(m.Content, "metadata", "name"),
				File: c.label, Line: c.lines[settings.Name],
			}
			if m.FromCRDs && slices.ContainsFunc(c.chartObjects, func(d declaration) bool { return d.identity() == object.identity() }) {
				continue // As with helm, the first chart that brings a CRD wins.
			}
			c.chartObjects = append(c.chartObjects, declaration{Object: object, remote: c.folder.Tree > 0})
			text.Write(append(resource.Encode(m.Content), "\n---\n"...))
		}
		address := chartOutput + strconv.Itoa(len(k.inputs))
		k.inputs[address] = &input{key: address, label: c.label, private: true, text: append(text.Bytes(), '\n')}
		c.Resources, c.files[address] = append(c.Resources, address), k.inputs[address]
	}
	c.HelmCharts, c.HelmGlobals, c.chartNamespace = nil, nil, &inherited
	c.input.text = parts.Rewritten(c.Kustomization)
	return slices.Clone(c.chartObjects)
}

func (k *kustomizer) inflate(c *kustomization, settings types.HelmChart) []helm.Manifest {
	at := origin{c.label, c.lines[settings.Name]}
	if settings.Name == "" || settings.NameTemplate != "" {
		k.problems.Addf(at.file, at.line, "an item of helmCharts needs a name, and a releaseName in place of a nameTemplate")
		return nil
	}
	home := types.HelmDefaultHome
	if c.HelmGlobals != nil {
		home = cmp.Or(c.HelmGlobals.ChartHome, home)
	}
	if settings.Repo != "" && settings.Version != "" {
		home = path.Join(home, settings.Name+"-"+settings.Version)
	}
	var loaded *chart.Chart
	if folder := c.folder.join(path.Join(home, settings.Name)); settings.Repo == "" || k.locate(folder).Kind == Folder {
		loaded = k.localChart(folder, at, 0)
	} else {
		loaded = k.remoteChart(Archive{Repo: settings.Repo, Name: settings.Name, Version: settings.Version}, at)
	}
	if loaded == nil {
		return nil
	}
	values, ok := k.chartValues(c, settings, loaded.Values)
	if !ok {
		return nil
	}
	options := helm.Options{
		Release: cmp.Or(settings.ReleaseName, "release-name"), Namespace: cmp.Or(settings.Namespace, k.job.Namespace),
		Capabilities: helm.Capabilities{Version: cmp.Or(settings.KubeVersion, k.part.Chart.KubeVersion)},
		ExtraAPIs:    slices.Concat(settings.ApiVersions, k.part.Chart.APIVersions),
	}
	manifests := k.renderChart(loaded, values, at, options)
	for _, m := range manifests {
		helm.MarkForKustomize(m.Content, settings.Namespace, options.Namespace+"/"+options.Release)
	}
	return manifests
}

func (k *kustomizer) takeRelease(content fields.Object) string {
	release := resource.Annotation(content, helm.ReleaseMark)
	if release == "" || !k.details.Charted {
		return ""
	}
	if delete(resource.Annotations(content), helm.ReleaseMark); len(resource.Annotations(content)) == 0 {
		delete(resource.Map(content, "metadata"), "annotations")
	}
	return release
}

func (k *kustomizer) chartValues(c *kustomization, settings types.HelmChart, defaults fields.Object) (values fields.Object, ok bool) {
	ok = true
	file := func(name string) fields.Object {
		in := k.open(c, name, name)
		if in == nil {
			ok = false
			return nil
		}
		values, parsed := k.parseValues(in.label, in.data)
		ok = ok && parsed
		return values
	}
	if values = defaults; settings.ValuesFile != "" {
		values = file(settings.ValuesFile)
	}
	switch inline := settings.ValuesInline; {
	case len(inline) == 0:
	case settings.ValuesMerge == "" || settings.ValuesMerge == "override":
		values = loader.MergeMaps(values, inline)
	case settings.ValuesMerge == "merge":
		values = loader.MergeMaps(inline, values)
	case settings.ValuesMerge == "replace":
		values = inline
	default:
		k.problems.Addf(c.label, c.lines[settings.ValuesMerge], "valuesMerge is not known; write override, merge or replace")
		return nil, false
	}
	for _, name := range settings.AdditionalValuesFiles {
		values = loader.MergeMaps(values, file(name))
	}
	return values, ok
}
