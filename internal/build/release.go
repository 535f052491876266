package build

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-gitops/holdfast/internal/explain"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/overlay"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// revisionDigits is how much of a revision Flux puts into a chart's version.
const revisionDigits = 12

// release renders a part's chart, which is nil if it could not be had. Home is its folder, and nil for a packaged one.
func (b *builder) release(loaded *chart.Chart, home *Place) {
	if loaded == nil {
		return
	}
	settings := b.part.Chart
	values, ok := releaseValues{b, loaded, home}.merged()
	if !ok {
		return
	}
	b.prepareChart(loaded)
	options := helm.Options{
		Release: cmp.Or(settings.ReleaseName, loaded.Name()), Namespace: cmp.Or(settings.Namespace, b.job.Namespace),
		Capabilities: helm.Capabilities{Version: settings.KubeVersion}, ExtraAPIs: settings.APIVersions,
	}
	manifests := b.excusing(b.job.Recipe.Incomplete, "the chart cannot be rendered with stand-ins", func() []helm.Manifest {
		return b.postRender(slices.DeleteFunc(b.renderChart(loaded, values, origin{file: b.job.Path}, options), func(m helm.Manifest) bool {
			return m.FromCRDs && settings.SkipCRDs || settings.SkipHooks && helm.HookOf(m.Content) != nil
		}))
	})
	for _, m := range manifests {
		if _, inside, _ := strings.Cut(m.File, "/"); home != nil {
			m.File = b.label(home.join(inside))
		}
		if m.FromCRDs && settings.CreateOnlyCRDs {
			overlay.SetMetadata(m.Content, nil, map[string]string{"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"})
		}
		b.finish(m.Content, m.File, 0, options.Namespace+"/"+options.Release)
	}
}

// excusing runs a step. If it is excused, its problems become a note, and it gives nothing.
func (b *builder) excusing(excused bool, excuse string, step func() []helm.Manifest) []helm.Manifest {
	if !excused {
		return step()
	}
	earlier := b.problems
	b.problems = textfile.Problems{}
	manifests := step()
	if err := b.problems.Err(); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		b.notes, manifests = append(b.notes, fmt.Sprintf("%s (%s)", first, excuse)), nil
	}
	b.problems = earlier
	return manifests
}

func (b *builder) prepareChart(loaded *chart.Chart) {
	if b.part.Chart.SkipSchemaValidation {
		for _, c := range helm.WithDependencies(loaded) {
			c.Schema = nil
		}
	}
	if !b.part.Chart.VersionFromRevision {
		return
	}
	revision := b.part.revision
	if b.part.Source.Kind == recipe.ThisRepository {
		revision = b.host(Question{Verb: Commit}).Revision
	}
	if version, _, _ := strings.Cut(loaded.Metadata.Version, "+"); len(revision) >= revisionDigits {
		loaded.Metadata.Version = strings.TrimPrefix(version, "v") + "+" + revision[:revisionDigits]
	}
}

func (b *builder) postRender(manifests []helm.Manifest) (result []helm.Manifest) {
	settings := b.part.Chart
	if len(settings.PostRenderers) == 0 || len(manifests) == 0 {
		return manifests
	}
	key := func(content fields.Object) string {
		return resource.Text(content, "kind") + "/" + resource.Text(content, "metadata", "name")
	}
	var objects []fields.Object
	files := map[string]string{}
	for i, m := range manifests {
		if hook := helm.HookOf(m.Content); m.FromCRDs || hook != nil && (!settings.PostRenderHooks || hook.IsTest()) {
			result = append(result, m)
			continue
		}
		if metadata := resource.Map(m.Content, "metadata"); resource.Text(metadata, "name") == "" && metadata["generateName"] != nil {
			metadata["name"] = recognize.LentName(resource.Text(metadata, "generateName"), fmt.Sprint(i))
		}
		objects, files[key(m.Content)] = append(objects, m.Content), m.File
	}
	for i, edits := range settings.PostRenderers {
		var err error
		if objects, err = overlay.PostRender(objects, edits); err != nil {
			b.problems.Addf(b.job.Path, 0, "post-renderer %d: %s", i+1,
				cmp.Or(explain.Message(err.Error()), "kustomize cannot apply it to the chart's objects; check its patches and images"))
			return nil
		}
	}
	for _, content := range objects {
		result = append(result, helm.Manifest{File: cmp.Or(files[key(content)], manifests[0].File), Content: content})
	}
	return result
}
