package build

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/versions"
)

// remoteChart has the host download a chart, unless it has it already. Only in a recipe may the version be a range.
func (b *builder) remoteChart(wanted Archive, at origin) *chart.Chart {
	var source *recipe.Source
	switch {
	case b.part.Source.Kind == recipe.ChartRepository:
		source = new(b.part.Source)
	case b.job.Recipe != nil:
		source = &recipe.Source{Kind: recipe.ChartRepository, URL: wanted.Repo, Interval: b.part.Source.Interval}
	case !versions.IsExact(wanted.Version):
		b.problems.Addf(at.file, at.line,
			"the chart %s is not pinned; give its exact version, like 1.2.3, or for a dependency commit Chart.lock", wanted.Name)
		return nil
	}
	wanted.Repo = strings.TrimRight(wanted.Repo, "/")
	data, err := b.download(wanted, source)
	switch {
	case err == nil:
		return b.unpack(data, at)
	case !b.goesWithout(err.Error()):
		b.problems.Addf(at.file, at.line, "chart %s %s of %s: %v", wanted.Name, wanted.Version, Redact(wanted.Repo), err)
	}
	return nil
}

func (b *builder) download(wanted Archive, source *recipe.Source) (data []byte, err error) {
	switch {
	case versions.IsExact(wanted.Version):
		if data, err = b.ask(Question{Verb: Chart, Archive: wanted, Source: source}); data != nil || err != nil {
			return data, err
		}
		wanted, err = b.findInIndex(wanted, source)
	case strings.HasPrefix(wanted.Repo, "oci://"):
		wanted, err = b.findInTags(wanted, source)
	default:
		wanted, err = b.findInIndex(wanted, source)
	}
	if err != nil {
		return nil, err
	}
	return b.ask(Question{Verb: Chart, Archive: wanted, Source: source})
}

func (b *builder) findInTags(wanted Archive, source *recipe.Source) (Archive, error) {
	var tags []string
	data, err := b.ask(Question{Verb: Tags, URL: wanted.Repo + "/" + wanted.Name, Source: source})
	if err == nil {
		err = json.Unmarshal(data, &tags)
	}
	if err == nil {
		wanted.Version, err = versions.NewestTag(tags, wanted.Version, "")
	}
	wanted.Version = strings.ReplaceAll(wanted.Version, "_", "+")
	return wanted, err
}

func (b *builder) findInIndex(wanted Archive, source *recipe.Source) (Archive, error) {
	data, err := b.ask(Question{Verb: Index, URL: wanted.Repo + "/index.yaml", Archive: wanted, Source: source})
	if err != nil {
		return wanted, err
	}
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	base, err := url.Parse(wanted.Repo + "/")
	if err != nil || yaml.Unmarshal(data, &index) != nil {
		return wanted, errors.New("its index.yaml is not that of a chart repository; check the URL")
	}
	var listed []string
	for _, entry := range index.Entries[wanted.Name] {
		listed = append(listed, entry.Version)
	}
	if len(listed) > 0 && !versions.IsExact(wanted.Version) && !slices.Contains(listed, wanted.Version) {
		if wanted.Version, err = versions.Newest(listed, wanted.Version); err != nil {
			return wanted, err
		}
	}
	for _, entry := range index.Entries[wanted.Name] {
		if strings.TrimPrefix(entry.Version, "v") != strings.TrimPrefix(wanted.Version, "v") || len(entry.URLs) == 0 {
			continue
		}
		if address, err := base.Parse(entry.URLs[0]); err == nil {
			wanted.URL, wanted.Digest = address.String(), strings.TrimPrefix(entry.Digest, "sha256:")
			return wanted, nil
		}
	}
	return wanted, errors.New("the repository's index does not list it; check the name and the version")
}
