package helm

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// maxRelease bounds what a Secret of 1 MiB may unpack to.
const maxRelease = 64 << 20

// Expected is what Git says of a release that the helm command installs.
type Expected struct {
	Name string
	// Chart and Version are empty where Git does not say.
	Chart, Version string
	// Defaults are the chart's own values, where Git holds the chart. Both are JSON.
	Defaults, Values []byte
}

// Selector selects the Secrets in which helm stores the release's revisions.
func (e Expected) Selector() string { return "owner=helm,name=" + e.Name }

// Release is one revision of a release.
type Release struct{ *release.Release }

// Decode reads the Secret of a revision.
func Decode(secret fields.Object) (Release, error) {
	var stored Release
	encoded := base64.NewDecoder(base64.StdEncoding,
		base64.NewDecoder(base64.StdEncoding, strings.NewReader(resource.Text(secret, "data", "release"))))
	content, err := gzip.NewReader(encoded)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(content, maxRelease)).Decode(&stored.Release)
	}
	if err != nil || stored.Release == nil || stored.Info == nil || stored.Chart == nil || stored.Chart.Metadata == nil {
		return stored, fmt.Errorf("the Secret %s does not hold a release that can be read; check it with helm history",
			resource.Text(secret, "metadata", "name"))
	}
	return stored, nil
}

var sourceLine = lazy.MustCompile(`(?m)^# Source: `)

// Manifests returns the objects that helm applied, without its hooks.
func (r Release) Manifests() (manifests []Manifest, err error) {
	for i, part := range sourceLine.Split(r.Manifest, -1) {
		file := "the release's manifest"
		if i > 0 {
			file, part, _ = strings.Cut(part, "\n")
		}
		found, err := Parse(file, part)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, found...)
	}
	return manifests, nil
}

// Differences runs from Git to the release, in the fields chart, version, status and values.
// Values are compared with the chart's defaults filled in, and are never shown.
func (r Release) Differences(expected Expected, ignores func(fields.Path) bool) (changes []fields.Change) {
	decode := func(data []byte) (values fields.Object) {
		_ = json.Unmarshal(data, &values) // The renderer encoded them, or there are none.
		return values
	}
	version := r.Chart.Metadata.Version
	if strings.TrimPrefix(expected.Version, "v") == strings.TrimPrefix(version, "v") {
		expected.Version = version
	}
	inGit := fields.Object{
		"chart": cmp.Or(expected.Chart, r.Chart.Name()), "version": cmp.Or(expected.Version, version), "status": "deployed",
		"values": loader.MergeMaps(loader.MergeMaps(r.Chart.Values, decode(expected.Defaults)), decode(expected.Values)),
	}
	live := fields.Object{
		"chart": r.Chart.Name(), "version": version, "status": r.Info.Status.String(), "values": loader.MergeMaps(r.Chart.Values, r.Config),
	}
	for _, difference := range (fields.Differ{}).Diff(inGit, live) {
		change := fields.Show(difference, inGit, live)
		if difference.Path.Within(fields.Keys("values")) {
			change = change.WithoutValues()
		}
		if !ignores(difference.Path) {
			changes = append(changes, change)
		}
	}
	return changes
}
