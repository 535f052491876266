package flux

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const ourURL = "https://git.example.com/ours"

var apiVersions = map[string]string{
	"Kustomization": "kustomize.toolkit.fluxcd.io/v1", "HelmRelease": "helm.toolkit.fluxcd.io/v2",
	"ArtifactGenerator": "source.extensions.fluxcd.io/v1beta1", "Alert": "notification.toolkit.fluxcd.io/v1beta3",
	"ImagePolicy": "image.toolkit.fluxcd.io/v1", "ResourceSet": "fluxcd.controlplane.io/v1", "Secret": "v1", "ConfigMap": "v1",
}

// object takes "Kind namespace/name", and the fields of the spec in YAML's flow style. For a Secret or ConfigMap, those are its data.
func object(id, spec string) unit.Object {
	kind, name, _ := strings.Cut(id, " ")
	namespace, name, _ := strings.Cut(name, "/")
	data, err := yaml.YAMLToJSON([]byte("spec: {" + spec + "}"))
	if err != nil {
		panic(err)
	}
	apiVersion, isListed := apiVersions[kind]
	if !isListed {
		apiVersion = sourceGroup + "/v1"
	}
	return unit.Object{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name, JSON: data}
}

// world follows the branch main, and lets the account "nobody" read nothing.
type world struct {
	unit.World
	objects []unit.Object
	offline bool
	files   fstest.MapFS
	root    func(*config.Path)
}

func with(objects ...unit.Object) world { return world{objects: objects} }

func (w world) Inherited() config.Path {
	settings := config.Defaults("")
	if w.root != nil {
		w.root(&settings)
	}
	return settings
}

func (w world) Offline() bool           { return w.offline }
func (w world) IsOurs(url string) bool  { return url == ourURL }
func (w world) Follows(ref string) bool { return w.offline || ref == "" || ref == "main" }

func (w world) Files(source recipe.Source) (fs.FS, error) {
	if source.Kind != recipe.ThisRepository {
		return nil, unit.ErrNotFetched
	}
	return w.files, nil
}

func (w world) List(kind schema.GroupKind) []unit.Object {
	return slices.DeleteFunc(slices.Clone(w.objects), func(o unit.Object) bool { return o.GroupKind() != kind })
}

func (w world) Find(kind schema.GroupKind, namespace, name string) (unit.Object, bool) {
	for _, o := range w.List(kind) {
		if o.Namespace == namespace && o.Name == name {
			return o, true
		}
	}
	return unit.Object{}, false
}

func (w world) Get(kind schema.GroupKind, namespace, name string) (unit.Object, error) {
	switch o, found := w.Find(kind, namespace, name); {
	case found:
		return o, nil
	case w.offline:
		return o, unit.ErrUnknown
	}
	return unit.Object{}, unit.ErrNotFound
}

func (w world) Data(kind schema.GroupKind, namespace, name string, account config.ServiceAccount) (unit.Data, error) {
	if account.Name == "nobody" {
		return unit.Data{}, errors.New("it is forbidden")
	}
	o, err := w.Get(kind, namespace, name)
	if err != nil {
		return unit.Data{}, err
	}
	var content struct{ Spec map[string]string }
	err = json.Unmarshal(o.JSON, &content)
	data := unit.Data{Values: map[string][]byte{}, Sensitive: kind.Kind == "Secret"}
	for key, value := range content.Spec {
		data.Values[key] = []byte(value)
	}
	return data, err
}

func (w world) try(t *testing.T, o unit.Object) unit.Unit {
	t.Helper()
	reading := Reader{}.Read(o, w)
	require.Len(t, reading.Units, 1)
	return reading.Units[0]
}

func (w world) read(t *testing.T, o unit.Object) unit.Unit {
	t.Helper()
	u := w.try(t, o)
	require.NoError(t, u.Err)
	return u
}

// kustomization is in the namespace shop, and reads this repository.
func kustomization(spec string) unit.Object {
	return object("Kustomization shop/web", "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}, "+spec)
}

var charts = object("HelmRepository shop/charts", "url: 'https://charts.example.com/', interval: 10m")

// release takes its chart from charts.
func release(spec string) unit.Object {
	return object("HelmRelease shop/web",
		"chart: {spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}, "+spec)
}
