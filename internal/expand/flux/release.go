package flux

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// releaseSpec leaves the chart's template undecoded, since its form depends on its kind.
type releaseSpec struct {
	helmv2.HelmReleaseSpec
	Template *chartTemplate `json:"chart"`
}

func (c *child) readRelease() {
	spec, err := specOf[releaseSpec](c.object)
	if err != nil {
		c.fail(err)
		return
	}
	release := &helmv2.HelmRelease{Spec: spec.HelmReleaseSpec}
	release.Namespace, release.Name = c.object.Namespace, c.object.Name
	c.readCommon(common{spec.Suspend, spec.ServiceAccountName, spec.KubeConfig, spec.DependsOn, spec.HealthCheckExprs})
	c.Interval = spec.Interval.Duration
	c.setNamespace(release.GetReleaseNamespace())
	c.readDriftDetection(release.GetDriftDetection())
	c.readRemediation(release.GetUpgrade())

	part := c.readChart(spec)
	part.Tool, part.Chart.Namespace, part.Chart.ReleaseName = recipe.Helm, c.Settings.Namespace, shortened(release.GetReleaseName())
	c.checkName("spec.releaseName", validation.IsDNS1123Subdomain(part.Chart.ReleaseName))
	c.Settings.Helm.ReleaseName = part.Chart.ReleaseName
	c.readActions(release, &part.Chart)
	c.readValues(spec.HelmReleaseSpec, &part.Chart)
	c.readPostRenderers(spec.HelmReleaseSpec, &part.Chart)
	if spec.CommonMetadata != nil {
		part.Labels, part.Annotations = spec.CommonMetadata.Labels, spec.CommonMetadata.Annotations
	}
	c.Recipe.Parts = []recipe.Part{part}
}

// shortened fits a release's name into Helm's limit in the way that Flux does, since the objects are named after it.
func shortened(name string) string {
	const limit, hashBytes = 53, 6
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", name[:limit-1-2*hashBytes], sum[:hashBytes])
}

// readDriftDetection keeps the root's policy for a release that says nothing, so that its drift is reported and left.
func (c *child) readDriftDetection(spec helmv2.DriftDetection) {
	switch spec.Mode {
	case "":
	case helmv2.DriftDetectionEnabled:
		c.correctDrift()
	case helmv2.DriftDetectionWarn:
		c.Settings.Drift = config.DriftNotify
	case helmv2.DriftDetectionDisabled:
		c.Settings.Drift = config.DriftOff
	default:
		c.fail(errors.New("spec.driftDetection.mode is unknown; write enabled, warn or disabled"))
	}
	for i, rule := range spec.Ignore {
		err := c.ignore(fmt.Sprintf("spec.driftDetection.ignore[%d]", i), rule.Paths, rule.Target)
		if c.Settings.Drift.Reverts() {
			c.fail(err)
		} else if err != nil && c.Settings.Drift != config.DriftOff {
			c.notef("%v; until then, those fields are reported", err)
		}
	}
}

func (c *child) readRemediation(upgrade helmv2.Upgrade) {
	remediation := upgrade.GetRemediation()
	retriesForever := remediation.GetRetries() < 0
	switch {
	case upgrade.GetRetry(false) != nil:
		c.Settings.OnFailure = config.OnFailureStay
	case remediation.MustRemediateLastFailure() || retriesForever:
		c.Settings.OnFailure = config.OnFailureRollback
		if remediation.GetStrategy() == helmv2.UninstallRemediationStrategy {
			c.notef("spec.upgrade.remediation.strategy is uninstall; a failed upgrade is rolled back instead")
		}
	case upgrade.Remediation != nil:
		c.Settings.OnFailure = config.OnFailureStay
	}
}

// readActions reads install, upgrade, rollback, uninstall and test. A path has one set of settings for them all.
func (c *child) readActions(release *helmv2.HelmRelease, chart *recipe.Chart) {
	install, upgrade := release.GetInstall(), release.GetUpgrade()
	c.Settings.CreateNamespace = install.CreateNamespace
	c.Settings.Wait = !install.DisableWait || !upgrade.DisableWait
	c.Settings.Helm.Wait = !install.DisableWait && !upgrade.DisableWait
	usual := *cmp.Or(release.Spec.Timeout, &metav1.Duration{Duration: c.Settings.Timeout})
	if timeout := max(install.GetTimeout(usual).Duration, upgrade.GetTimeout(usual).Duration); timeout > 0 {
		c.Settings.Timeout = timeout
	}
	chart.SkipSchemaValidation = install.DisableSchemaValidation || upgrade.DisableSchemaValidation

	for _, policy := range []helmv2.CRDsPolicy{install.CRDs, upgrade.CRDs} {
		if policy != "" && policy != helmv2.Skip && policy != helmv2.Create && policy != helmv2.CreateReplace {
			c.fail(errors.New("crds under spec.install or spec.upgrade is unknown; write Skip, Create or CreateReplace"))
		}
	}
	skipsAtInstall := install.CRDs == helmv2.Skip || install.CRDs == "" && install.SkipCRDs //nolint:staticcheck // Flux still honours it.
	chart.SkipCRDs = skipsAtInstall && cmp.Or(upgrade.CRDs, helmv2.Skip) == helmv2.Skip
	chart.CreateOnlyCRDs = upgrade.CRDs != helmv2.CreateReplace

	chart.SkipHooks = install.DisableHooks && upgrade.DisableHooks
	for _, action := range []struct {
		name     string
		disabled bool
	}{
		{"install", install.DisableHooks}, {"upgrade", upgrade.DisableHooks}, {"uninstall", release.GetUninstall().DisableHooks},
		{"rollback", release.GetRollback().DisableHooks && c.Settings.OnFailure == config.OnFailureRollback},
	} {
		if action.disabled && !chart.SkipHooks {
			c.fail(unsupported("spec."+action.name+".disableHooks alone", "set it under both install and upgrade to run no hook at all"))
		}
	}
	if upgrade.PreserveValues {
		c.fail(unsupported("spec.upgrade.preserveValues", "put the values that the release has kept into spec.values"))
	}
	if release.GetTest().Enable {
		c.notef("spec.test is not used; the chart's tests are not run")
	}
}

func (c *child) readPostRenderers(spec helmv2.HelmReleaseSpec, chart *recipe.Chart) {
	for _, renderer := range spec.PostRenderers {
		if renderer.Kustomize != nil {
			chart.PostRenderers = append(chart.PostRenderers, overlayOf(renderer.Kustomize.Patches, renderer.Kustomize.Images))
		}
	}
	switch spec.PostRenderStrategy {
	case "", helmv2.PostRenderStrategyCombined, helmv2.PostRenderStrategySeparate:
		chart.PostRenderHooks = true
	case helmv2.PostRenderStrategyNoHooks:
	default:
		c.fail(errors.New("spec.postRenderStrategy is unknown; write combined, separate or nohooks"))
	}
}
