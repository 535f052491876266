package flux

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// chartTemplate is a HelmRelease's spec.chart, from which Flux makes a HelmChart or an OCIRepository.
type chartTemplate struct {
	Kind     string                              `json:"kind"`
	Metadata *helmv2.HelmChartTemplateObjectMeta `json:"metadata"`
	Spec     json.RawMessage                     `json:"spec"`
}

// readChart returns the part with its source, folder and choice of chart, and describes those in the settings.
func (c *child) readChart(spec releaseSpec) (part recipe.Part) {
	var err error
	switch {
	case (spec.Template == nil) == (spec.ChartRef == nil):
		err = errors.New("it needs either spec.chart or spec.chartRef; keep one of them")
	case spec.Template != nil:
		part, err = c.templateChart(*spec.Template, spec.Interval.Duration)
	default:
		ref := reference{spec.ChartRef.Kind, cmp.Or(spec.ChartRef.Namespace, c.object.Namespace), spec.ChartRef.Name}
		if part, err = c.referredChart(ref); err != nil {
			err = fmt.Errorf("spec.chartRef: %w", err)
		}
	}
	c.fail(err)
	helm, source := &c.Settings.Helm, part.Source
	switch source.Kind {
	case recipe.ChartRepository:
		helm.Repo, helm.Chart, helm.Version = source.URL, part.Chart.Name, part.Chart.Version
	case recipe.OCI:
		helm.Chart = path.Base(source.URL)
		helm.Repo = strings.TrimSuffix(strings.TrimRight(source.URL, "/"), "/"+helm.Chart)
		helm.Version = cmp.Or(source.Ref.SemVer, source.Ref.Tag, source.Ref.Digest, "latest")
	default:
		helm.Chart = part.Folder
	}
	return part
}

func (c *child) referredChart(ref reference) (part recipe.Part, err error) {
	switch ref.kind {
	case sourcev1.OCIRepositoryKind:
		part.Source, err = c.ociRepository(ref)
		part.Chart.VersionFromRevision = true
	case sourcev1.HelmChartKind:
		var spec sourcev1.HelmChartSpec
		if spec, err = sourceSpec[sourcev1.HelmChartSpec](c.world, ref); err == nil {
			c.readSuspension(ref, spec.Suspend)
			part, err = c.helmChart("spec", spec, ref.namespace)
		}
	case sourcev1.ExternalArtifactKind:
		part.Folder = "."
		part.Source, err = c.artifact(ref)
		c.notef("Flux adds the digest of %s to the chart's version, and Holdfast does not; a label with the version will differ", ref)
	default:
		return part, unsupported(fmt.Sprintf("the kind %q", ref.kind), "use an OCIRepository, a HelmChart or an ExternalArtifact")
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", ref, err)
	}
	return part, err
}

func (c *child) templateChart(template chartTemplate, interval time.Duration) (part recipe.Part, err error) {
	const field = "spec.chart.spec"
	switch template.Kind {
	case sourcev1.OCIRepositoryKind:
		spec, err := decode[sourcev1.OCIRepositorySpec](template.Spec, field)
		if err != nil {
			return part, err
		}
		spec.Interval.Duration = cmp.Or(spec.Interval.Duration, interval)
		part.Chart.VersionFromRevision = true
		if part.Source, err = c.ociSource(reference{c.object.Kind, c.object.Namespace, c.object.Name}, spec); err != nil {
			return part, fmt.Errorf("spec.chart: %w", err)
		}
		return part, nil
	case "", sourcev1.HelmChartKind:
		spec, err := decode[helmv2.HelmChartTemplateSpec](template.Spec, field)
		if err != nil {
			return part, err
		}
		chart := sourcev1.HelmChartSpec{
			Chart: spec.Chart, Version: spec.Version, ReconcileStrategy: spec.ReconcileStrategy,
			SourceRef:   sourcev1.LocalHelmChartSourceReference{Kind: spec.SourceRef.Kind, Name: spec.SourceRef.Name},
			ValuesFiles: spec.ValuesFiles, IgnoreMissingValuesFiles: spec.IgnoreMissingValuesFiles,
		}
		if chart.Interval.Duration = interval; spec.Interval != nil {
			chart.Interval = *spec.Interval
		}
		if spec.Verify != nil {
			chart.Verify = &sourcev1.HelmChartVerification{}
		}
		return c.helmChart(field, chart, cmp.Or(spec.SourceRef.Namespace, c.object.Namespace))
	}
	return part, unsupported("spec.chart.kind: "+template.Kind, "write HelmChart or OCIRepository")
}

// helmChart reads the spec of a HelmChart, which stands at the field. Its source is in the namespace.
func (c *child) helmChart(field string, spec sourcev1.HelmChartSpec, namespace string) (part recipe.Part, err error) {
	if spec.Chart == "" {
		return part, errors.New(field + ".chart is missing; add the chart's name or folder")
	}
	if spec.Verify != nil {
		c.refuseUnverified(field + ".verify of its chart")
	}
	part.Chart.ValuesFiles, part.Chart.IgnoreMissingValuesFiles = spec.ValuesFiles, spec.IgnoreMissingValuesFiles
	part.Chart.FilesReplaceDefaults = true
	if len(spec.ValuesFiles) > 0 {
		c.notef("for %s.valuesFiles, Flux adds a count to the chart's version, and Holdfast does not; a label with it will differ", field)
	}
	ref := reference{spec.SourceRef.Kind, namespace, spec.SourceRef.Name}
	if ref.kind != sourcev1.HelmRepositoryKind {
		part.Folder, part.Chart.VersionFromRevision = withinSource(spec.Chart), spec.ReconcileStrategy == sourcev1.ReconcileStrategyRevision
		if part.Source, err = c.files(ref, part.Folder); err != nil {
			return part, fmt.Errorf("%s.sourceRef: %w", field, err)
		}
		return part, nil
	}
	part.Chart.Name, part.Chart.Version = spec.Chart, cmp.Or(spec.Version, "*")
	if part.Source, err = c.helmRepository(ref); err != nil {
		return part, fmt.Errorf("%s.sourceRef: %s: %w", field, ref, err)
	}
	// Flux looks at an index when it is new, and at a registry at the chart's own interval.
	part.Source.Interval = cmp.Or(part.Source.Interval, spec.Interval.Duration)
	// Offline, the version may be the stand-in for a variable.
	if _, err := semver.NewConstraint(part.Chart.Version); err != nil && !c.world.Offline() {
		return part, errors.New(field + ".version is neither a version nor a range; write one like 1.2.3 or 1.x")
	}
	return part, nil
}
