package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

const valuesFile = "values.yaml"

var (
	misspeltValues = lazy.MustCompile(`(?i)^values?\.(ya?ml|json)$`)
	otherValues    = lazy.MustCompile(`(?i)values.*\.(ya?ml|json)$`)
)

// Helm says which chart to render, and with which values.
type Helm struct {
	ReleaseName, Chart, Repo, Version string
	ValuesFiles                       []string
	Values                            []byte
	Generation, CertificateGeneration string
}

// origin is the place to name in a problem.
type origin struct {
	file string
	line int
}

// releaseName is the folder's, which the repository's root does not have.
func (b *builder) releaseName(chart string) string {
	return cmp.Or(b.job.Helm.ReleaseName, strings.TrimPrefix(path.Base(b.job.Path), "."), chart)
}

// helm renders the folder's own chart, or the one that the configuration names.
func (b *builder) helm(folder Place) {
	settings, at := b.job.Helm, origin{file: b.job.Path}
	var loaded *chart.Chart
	home := folder.join(settings.Chart)
	if settings.Repo == "" || settings.Chart == "" {
		loaded = b.localChart(home, at, 0)
	} else {
		loaded = b.remoteChart(Archive{Repo: settings.Repo, Name: settings.Chart, Version: settings.Version}, at)
	}
	values, ok := b.values(folder, settings.Chart != "" && home != folder)
	if loaded == nil || !ok {
		return
	}
	name := b.releaseName(loaded.Name())
	for _, m := range b.renderChart(loaded, values, at, helm.Options{Release: name, Namespace: b.job.Namespace}) {
		if _, inside, _ := strings.Cut(m.File, "/"); settings.Repo == "" || settings.Chart == "" {
			m.File = home.join(inside).Name
		}
		b.finish(m.Content, m.File, 0, b.job.Namespace+"/"+name)
	}
}

// values merges the values files and then the inline values. Where the folder is
// no chart itself, its values.yaml or values.yml is the default for the files.
func (b *builder) values(folder Place, byDefault bool) (values fields.Object, ok bool) {
	names := b.job.Helm.ValuesFiles
	if names == nil {
		names = b.defaultValuesFiles(folder, byDefault)
	}
	values, ok = fields.Object{}, true
	for _, name := range names {
		more, read := b.valuesIn(folder.join(name))
		values, ok = loader.MergeMaps(values, more), ok && read
	}
	inline, parsed := b.parseValues(b.job.Path, b.job.Helm.Values)
	return loader.MergeMaps(values, inline), ok && parsed
}

// defaultValuesFiles also notes the files that look like values and are not read, so that none is passed over in silence.
func (b *builder) defaultValuesFiles(folder Place, byDefault bool) (names []string) {
	for _, name := range []string{valuesFile, "values.yml"} {
		if byDefault && names == nil && b.locate(folder.join(name)).Kind != Absent {
			names = []string{name}
		}
	}
	if b.locate(folder).Kind != Folder {
		return names
	}
	for _, entry := range b.host(Question{Verb: List, Place: folder}).Entries {
		isRead := entry.Name == valuesFile || slices.Contains(names, entry.Name)
		// A chart's own folder often has examples, and a folder with values of its own has those of other environments.
		if !isRead && (misspeltValues.MatchString(entry.Name) || byDefault && names == nil && otherValues.MatchString(entry.Name)) {
			b.notef(folder.join(entry.Name).Name, 0, "the file is not read; if it holds values for this path, list it in helm.valuesFiles")
		}
	}
	return names
}

func (b *builder) valuesIn(place Place) (fields.Object, bool) {
	if b.locate(place).Kind == Absent || b.locate(place).Kind == Folder {
		b.problems.Addf(place.Name, 0,
			"the values file does not exist; commit it, or correct helm.valuesFiles, which starts from the path's folder")
		return nil, false
	}
	data, ok := b.readPlain(place)
	if !ok {
		return nil, false
	}
	return b.parseValues(b.label(place), data)
}

func (b *builder) parseValues(label string, data []byte) (fields.Object, bool) {
	text, err := textfile.Decode(label, data)
	if b.problems.Add(err); err != nil {
		return nil, false
	}
	values, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		b.explainYAML(label, text, "the file is not a mapping of values; write key: value lines")
	} else if encoded, _ := json.Marshal(values); recognize.HoldsCipherText(encoded) {
		b.problems.Addf(label, 0, encrypted)
		return nil, false
	}
	return values, err == nil
}

// explainYAML reports a file that Helm's parser refused, whose own message may quote it.
func (b *builder) explainYAML(label string, text []byte, otherwise string) {
	for doc := range yamldoc.Documents(label, text) {
		if doc.Root == nil {
			b.problems.Add(doc.Problems...)
			return
		}
	}
	b.problems.Addf(label, 0, "%s", otherwise)
}

// expectRelease says what Git expects of a release. It needs no chart to be downloaded.
func (b *builder) expectRelease(folder Place) {
	settings := b.job.Helm
	expected := &helm.Expected{Chart: settings.Chart, Version: settings.Version}
	home := folder.join(settings.Chart)
	isLocal := (settings.Repo == "" || settings.Chart == "") && b.locate(home.join(chartFile)).Kind != Absent
	if isLocal {
		loaded := b.chartIn(home, origin{file: b.job.Path})
		if loaded == nil {
			return
		}
		expected.Chart, expected.Version = loaded.Name(), cmp.Or(settings.Version, loaded.Metadata.Version)
		expected.Defaults = resource.Encode(loaded.Values)
	}
	if expected.Name = b.releaseName(expected.Chart); len(validation.IsDNS1123Subdomain(expected.Name)) > 0 {
		b.problems.Addf(b.job.Path, 0, "the folder's name cannot be that of a release; set helm.releaseName")
	}
	values, _ := b.values(folder, !isLocal || home != folder)
	if err := b.substitute(&values); err != nil {
		b.problems.Addf(b.job.Path, 0, "%v", err)
	}
	expected.Values, b.details.Release = resource.Encode(values), expected
}

func (b *builder) renderChart(loaded *chart.Chart, values fields.Object, at origin, options helm.Options) []helm.Manifest {
	if b.details.Charted = true; !b.decryptFiles(loaded) {
		return nil
	}
	options.Lookup, options.Generator, options.Comparing, options.AlwaysInstall = b.lookup, &b.generator, b.job.Comparing, b.isArgos()
	options.Download = func(address string) ([]byte, error) { return b.ask(Question{Verb: Download, URL: address}) }
	var cluster helm.Capabilities
	err := cmp.Or(b.substitute(&values), b.substitute(&loaded.Values), b.askJSON(Question{Verb: Capabilities}, &cluster))
	options.Capabilities = helm.Capabilities{Version: cmp.Or(options.Capabilities.Version, cluster.Version), APIs: cluster.APIs}
	release := Release{Name: options.Namespace + "/" + options.Release, Source: helm.SourceOf(loaded, values)}
	if err == nil {
		err = b.askJSON(Question{Verb: Revision, Release: release}, &release.Told)
	}
	if b.job.ListValues {
		merged, _ := commonutil.CoalesceValues(loaded, values) // The render tells of an error.
		b.details.Values = append(b.details.Values, resource.Encode(merged))
	}
	var manifests []helm.Manifest
	if options.Revision, b.details.Charts = release.Told, append(b.details.Charts, release); err == nil {
		manifests, err = helm.Render(loaded, values, options)
	}
	if err != nil {
		message := fields.MaskText(err.Error(), values, loaded.Values, fields.Secrets(b.secrets()...))
		b.problems.Addf(at.file, at.line, "chart %s: %s", loaded.Name(), strings.Join(strings.Fields(message), " "))
		return nil
	}
	for _, m := range manifests {
		if m.FromCRDs {
			b.details.KeptCRDs = append(b.details.KeptCRDs, resource.Text(m.Content, "metadata", "name"))
		}
		if recognize.HoldsUndecrypted(m.Content) {
			b.problems.Addf(m.File, 0,
				"the template reads a file that is encrypted with SOPS, and cannot be decrypted; give the path its key")
		}
	}
	return manifests
}

func (b *builder) substitute(values *fields.Object) error {
	text := string(resource.Encode(*values))
	if !strings.Contains(text, "${cluster.") {
		return nil
	}
	var substituted fields.Object
	err := b.askJSON(Question{Verb: Substitute, Text: text}, &substituted)
	if substituted != nil {
		*values = substituted
	}
	for _, secret := range b.details.Sensitive {
		if !strings.Contains(secret, "${cluster.") {
			continue
		}
		quoted, _ := json.Marshal(secret) // Text always encodes.
		// If it has a variable that is undefined, it is in no value.
		if b.askJSON(Question{Verb: Substitute, Text: string(quoted)}, &secret) == nil {
			b.details.Sensitive = append(b.details.Sensitive, secret)
		}
	}
	return err
}

func (b *builder) askJSON(question Question, into any) error {
	data, err := b.ask(question)
	if err != nil || data == nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (b *builder) loadGenerated() (values []helm.Value, err error) {
	b.details.Private = true
	err = b.askJSON(Question{Verb: Generated}, &values)
	return values, err
}

func (b *builder) lookup(apiVersion, kind, namespace, name string) (fields.Object, error) {
	if b.isArgos() {
		return fields.Object{}, nil
	}
	if b.details.Private = true; b.job.NoDecrypt {
		return fields.Object{}, nil
	}
	data, err := b.ask(Question{Verb: Lookup, Object: Reference{apiVersion, kind, namespace, name}})
	if data == nil {
		return fields.Object{}, err
	}
	found, err := resource.Decode(data)
	if items, _ := found["items"].([]any); kind == "Secret" {
		for _, item := range append(items, found) {
			secret, _ := item.(fields.Object)
			b.details.Sensitive = append(b.details.Sensitive, fields.Texts(secret["data"])...)
		}
	}
	return found, err
}
