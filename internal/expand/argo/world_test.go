package argo

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const ours = "https://git.example.com/ops/clusters"

// world follows the branch main of ours, and fetches nothing else.
type world struct {
	unit.World
	objects []unit.Object
	files   map[string]string
	plugins map[string]config.Type
	labels  map[string]string
	// failure is what the cluster says of an object that is not declared, in place of unit.ErrNotFound.
	failure error
}

func (w world) Inherited() config.Path {
	settings := config.Defaults("")
	settings.Plugins = w.plugins
	return settings
}

func (w world) Cluster() config.Cluster { return config.Cluster{Labels: w.labels} }
func (world) IsOurs(url string) bool    { return strings.TrimSuffix(url, ".git") == ours }
func (world) Follows(ref string) bool   { return ref == "" || ref == "HEAD" || ref == "main" }

func (w world) List(kind schema.GroupKind) (found []unit.Object) {
	for _, o := range w.objects {
		if o.GroupKind() == kind {
			found = append(found, o)
		}
	}
	return found
}

func (w world) Get(kind schema.GroupKind, namespace, name string) (unit.Object, error) {
	for _, o := range w.List(kind) {
		if o.Namespace == namespace && o.Name == name {
			return o, nil
		}
	}
	return unit.Object{}, cmp.Or(w.failure, unit.ErrNotFound)
}

func (w world) Secrets(namespace, selector string) (found []unit.Object, _ error) {
	parsed, err := labels.Parse(selector)
	for _, o := range w.List(resource.Secret) {
		var content envelope
		if json.Unmarshal(o.JSON, &content) == nil && o.Namespace == namespace && parsed.Matches(labels.Set(content.Metadata.Labels)) {
			found = append(found, o)
		}
	}
	return found, cmp.Or(err, w.failure)
}

func (w world) IsClusterScoped(kind schema.GroupKind) (bool, error) {
	if kind.Group != "installed.example.com" {
		return false, cmp.Or(w.failure, unit.ErrNotFound)
	}
	return strings.HasPrefix(kind.Kind, "Cluster"), nil
}

func (world) Execute(job gotemplate.Job) (gotemplate.Result, error) { return gotemplate.Run(job), nil }

func (w world) Files(source recipe.Source) (fs.FS, error) {
	if source.Kind != recipe.ThisRepository {
		return nil, unit.ErrNotFetched
	}
	files := fstest.MapFS{}
	for name, text := range w.files {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files, nil
}

// objectOf reads a manifest that the root declares. OURS stands for the repository's URL, and HERE for this cluster's.
func objectOf(t *testing.T, apiVersion, kind, manifest string) unit.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.NewReplacer("OURS", `"`+ours+`"`, "HERE", `"`+localServer+`"`).Replace(manifest)))
	require.NoError(t, err)
	var content envelope
	require.NoError(t, json.Unmarshal(data, &content))
	meta := content.Metadata
	return unit.Object{APIVersion: apiVersion, Kind: kind, Namespace: meta.Namespace, Name: meta.Name, JSON: data, Path: "root"}
}

func argoObject(t *testing.T, kind, name, spec string) unit.Object {
	t.Helper()
	namespace, name, _ := strings.Cut(name, "/")
	return objectOf(t, group+"/v1alpha1", kind, "{metadata: {namespace: "+namespace+", name: "+name+"}, spec: {"+spec+"}}")
}

func settingsMap(t *testing.T, data string) unit.Object {
	t.Helper()
	return objectOf(t, "v1", "ConfigMap", "{metadata: {namespace: argocd, name: argocd-cm}, data: {"+data+"}}")
}

func argoSecret(t *testing.T, ofType, labels, data string) unit.Object {
	t.Helper()
	return objectOf(t, "v1", "Secret", "{metadata: {namespace: argocd, name: s, labels: {"+secretType+": "+ofType+", "+labels+"}, "+
		"annotations: {note: hi, kubectl.kubernetes.io/last-applied-configuration: hunter2}}, stringData: {"+data+"}}")
}

const (
	toShop  = "destination: {server: HERE, namespace: shop}, "
	fromWeb = "source: {repoURL: OURS, path: web}, "
)

// read returns the unit of the Application argocd/web.
func (w world) read(t *testing.T, spec string) unit.Unit {
	t.Helper()
	units := Reader{}.Read(argoObject(t, "Application", "argocd/web", spec), w).Units
	require.Len(t, units, 1)
	return units[0]
}

func declaring(objects ...unit.Object) world { return world{objects: objects} }
