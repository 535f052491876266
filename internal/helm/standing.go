package helm

import (
	"encoding/json"
	"path"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// keptRevisions is how many earlier ones a rollback can go back to as they were, which is helm's default too.
const keptRevisions = 10

// Revision is what a chart is told of its release. The zero value is a first install.
type Revision struct {
	Number  int
	Upgrade bool
	// New says that it follows another and has yet to be deployed, so that generated values may still be renewed for it.
	New bool
	// Foreign says that something else deploys the release, and may count on at any time.
	Foreign bool
}

// Origin holds digests of what a revision was rendered from, and of the result. An empty one is not known.
type Origin struct {
	// Inputs covers all the files and settings of the path, and Source only the release's chart and values.
	Inputs string `json:"inputs,omitempty"`
	Source string `json:"source,omitempty"`
	Output string `json:"output,omitempty"`
}

// Standing is how far a release has got. Its JSON form is a stored format.
type Standing struct {
	// Revision and Upgrade are what its chart is told.
	Revision int  `json:"revision"`
	Upgrade  bool `json:"upgrade,omitempty"`
	// Count is the number that helm history would end with. It is above Revision after a rollback.
	Count int `json:"count,omitempty"`
	// Installed says that the release has been deployed to the end at least once.
	Installed bool `json:"installed,omitempty"`
	Origin
	// Earlier holds the revisions before it, the newest first.
	Earlier []Standing `json:"earlier,omitempty"`
}

// Deployed is the standing of a release that someone else has taken to that revision, from inputs that are not known.
func Deployed(revision int) Standing {
	return Standing{Revision: revision, Upgrade: revision > 1, Count: revision, Installed: true}
}

// Told is what the chart is told when it is rendered once more.
func (s Standing) Told() Revision { return Revision{Number: s.Revision, Upgrade: s.Upgrade} }

// Next returns the standing of a render with that origin, and what its chart must be told. The zero
// standing is that of a release which does not exist. An output counts only if the chart was told s.
func (s Standing) Next(now Origin, rollback bool) (Standing, Revision) {
	isSame := now.Inputs != "" && now.Inputs == s.Inputs || now.Source == s.Source && (now.Output == "" || now.Output == s.Output)
	if isSame && s.Count > 0 {
		s.Origin = now
		return s, s.Told()
	}
	next := Standing{Revision: s.Count + 1, Upgrade: s.Installed, Count: s.Count + 1, Installed: s.Installed, Origin: now}
	if last := (Standing{Revision: s.Revision, Upgrade: s.Upgrade, Origin: s.Origin}); s.Source != "" {
		next.Earlier = slices.Concat([]Standing{last}, s.Earlier[:min(len(s.Earlier), keptRevisions-1)])
	}
	// As with helm rollback, the objects come back as they were then.
	if earlier, found := s.Recall(now); found && rollback && s.Installed {
		next.Revision, next.Upgrade = earlier.Revision, earlier.Upgrade
		return next, next.Told()
	}
	return next, Revision{Number: next.Revision, Upgrade: next.Upgrade, New: s.Count > 0}
}

// Recall returns the last earlier revision with the same inputs or, failing that, the same source.
func (s Standing) Recall(origin Origin) (_ Standing, found bool) {
	i := slices.IndexFunc(s.Earlier, func(e Standing) bool { return origin.Inputs != "" && e.Inputs == origin.Inputs })
	if i < 0 {
		i = slices.IndexFunc(s.Earlier, func(e Standing) bool { return e.Source == origin.Source })
	}
	if i < 0 {
		return Standing{}, false
	}
	return s.Earlier[i], true
}

// SourceOf is a digest of a chart and its values, without their comments and without the chart's documentation.
func SourceOf(c *chart.Chart, values fields.Object) string {
	var charts []string
	for _, each := range WithDependencies(c) {
		files := map[string][]byte{}
		for _, file := range slices.Concat(each.Templates, each.Files) {
			if path.Ext(file.Name) != ".md" {
				files[file.Name] = file.Data
			}
		}
		encoded, _ := json.Marshal([]any{each.Metadata, each.Values, files}) // They were read from YAML.
		charts = append(charts, digest.Of(encoded))
	}
	slices.Sort(charts) // The loader gives subcharts in no fixed order.
	encoded, _ := json.Marshal([]any{charts, values})
	return digest.Of(encoded)
}
