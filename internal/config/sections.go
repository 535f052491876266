package config

import (
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// Helm says which chart a path renders or expects, and with which values.
type Helm struct {
	ReleaseName string `json:"releaseName,omitzero"`
	// Chart is a name in Repo or, without that, a folder from the path's own.
	Chart   string `json:"chart,omitzero"`
	Repo    string `json:"repo,omitzero"`
	Version string `json:"version,omitzero"`
	// ValuesFiles are named from the path's folder.
	ValuesFiles []string `json:"valuesFiles,omitzero"`
	// Values is JSON. It may be sensitive, and is never stored.
	Values []byte `json:"-"`
	// To change Generation makes the chart's random values anew, and to change CertificateGeneration its certificates.
	Generation            string `json:"generation,omitzero"`
	CertificateGeneration string `json:"certificateGeneration,omitzero"`
	// Wait has the hooks that follow a change wait until the release is healthy, as helm --wait does.
	Wait bool `json:"wait,omitzero"`
}

// Terraform says how a folder is planned. Files are named from that folder.
type Terraform struct {
	Workspace     string   `json:"workspace,omitzero"`
	VarFiles      []string `json:"varFiles,omitzero"`
	BackendConfig []string `json:"backendConfig,omitzero"`
	// Include lists what the plan reads besides its folder and its local modules.
	Include []string `json:"include,omitzero"`
}

var helmReaders = map[string]func(field) setting{
	"releaseName": bind(field.releaseName, func(p *Path, v string) { p.Helm.ReleaseName = v }),
	"chart":       bind(field.relativeName, func(p *Path, v string) { p.Helm.Chart = v }),
	"repo":        bind(field.chartRepo, func(p *Path, v string) { p.Helm.Repo = v }),
	"version":     bind(field.word, func(p *Path, v string) { p.Helm.Version = v }),
	"valuesFiles": bind(listOf(field.relativeName), func(p *Path, v []string) { p.Helm.ValuesFiles = v }),
	"values":      bind(field.values, func(p *Path, v []byte) { p.Helm.Values = v }),
	"wait":        bind(field.boolean, func(p *Path, v bool) { p.Helm.Wait = v }),
	"generation":  bind(field.word, func(p *Path, v string) { p.Helm.Generation = v }),

	"certificateGeneration": bind(field.word, func(p *Path, v string) { p.Helm.CertificateGeneration = v }),
}

var terraformReaders = map[string]func(field) setting{
	"workspace":     bind(field.word, func(p *Path, v string) { p.Terraform.Workspace = v }),
	"varFiles":      bind(listOf(field.relativeName), func(p *Path, v []string) { p.Terraform.VarFiles = v }),
	"backendConfig": bind(listOf(field.relativeName), func(p *Path, v []string) { p.Terraform.BackendConfig = v }),
	"include":       bind(listOf(field.relativeName), func(p *Path, v []string) { p.Terraform.Include = v }),
}

// section reads a mapping whose keys are layered one by one, as a path's own are.
func section(readers map[string]func(field) setting) func(field) setting {
	known := slices.Sorted(maps.Keys(readers))
	return func(f field) setting {
		if !yamldoc.IsNull(f.node) && f.node.Kind != yaml.MappingNode {
			f.parser.problemf(f.node.Line, "%s must be a mapping; its keys are %s", f.key, strings.Join(known, ", "))
		}
		var settings []setting
		for key, value := range yamldoc.Pairs(f.node) {
			if read, found := readers[key.Value]; found {
				settings = append(settings, read(field{f.parser, f.key + "." + key.Value, value}))
			} else {
				f.parser.unknownKey(key, known)
			}
		}
		return func(p *Path) {
			for _, set := range settings {
				set(p)
			}
		}
	}
}

func (f field) word() string {
	return convert(f, "one word", func(text string) (string, bool) {
		return text, len(text) <= 128 && !strings.ContainsFunc(text, unicode.IsSpace) && !strings.HasPrefix(text, "-")
	})
}

func (f field) releaseName() string {
	const maxReleaseName = 53
	return convert(f, "up to 53 lower-case letters, digits, dots and hyphens", func(text string) (string, bool) {
		return text, len(text) <= maxReleaseName && len(validation.IsDNS1123Subdomain(text)) == 0
	})
}

func (f field) chartRepo() string {
	const want = "an https, http or oci URL without credentials"
	schemes := []string{"https", "http", "oci"}
	text, ok := f.text(want)
	u, err := url.Parse(text)
	// The text is not repeated, since it may hold a password.
	if ok && (err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || !slices.Contains(schemes, u.Scheme)) {
		f.parser.problemf(f.node.Line, "%s is not usable; write %s", f.key, want)
	}
	return strings.TrimRight(text, "/")
}

func (f field) relativeName() string {
	return convert(f, "a name relative to the path's folder", func(text string) (string, bool) {
		name := path.Clean(strings.ReplaceAll(text, `\`, "/"))
		return name, !path.IsAbs(name) && !strings.Contains(name, ":")
	})
}

func (f field) values() []byte {
	if yamldoc.IsNull(f.node) {
		return nil
	}
	if f.node.Kind != yaml.MappingNode {
		f.parser.problemf(f.node.Line, "%s must be a mapping; write it as in a values file", f.key)
		return nil
	}
	values, err := yamldoc.Value(f.parser.file, f.node)
	f.parser.problems.Add(err)
	data, _ := json.Marshal(values) // Value returns only what encodes.
	return data
}
