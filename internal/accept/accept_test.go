package accept

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const untidy = `# The shop's front.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web   # as in the Service

spec:
  replicas: 2 # enough for now

  template:
    spec:
      containers:
      - name: app
        image: "web:1"
        args: [ serve,  --fast ]
        env:
        # Never "test" here.
        - name: MODE
          value: live
        - name: OLD
          value: x
`

func objectOf(t *testing.T, text string) (obj fields.Object) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &obj))
	return obj
}

func subjectOf(t *testing.T, file, before, after string) Subject {
	s := Subject{ID: resource.ID{Group: "apps", Kind: "Deployment", Name: "web"}, Folder: "app", File: file, Declared: objectOf(t, before)}
	if after != "" {
		s.Wanted = objectOf(t, after)
	}
	return s
}

func best(t *testing.T, files map[string]string, s Subject) Files {
	repository := fstest.MapFS{}
	for name, content := range files {
		repository[name] = &fstest.MapFile{Data: []byte(content)}
	}
	ways, err := Edits(repository, s)
	require.NoError(t, err)
	return ways[0]
}

func TestPlainFileChangesOnlyWhereTheObjectDoes(t *testing.T) {
	const other = "---\n{ kind: Service,   metadata: {name: web} }\n"
	edited := strings.NewReplacer("replicas: 2", "replicas: 5", "web:1", "web:2",
		"name: OLD\n          value: x", "name: NEW\n          value: \"on\"").Replace(untidy)
	for name, saved := range map[string]func(string) string{
		"as it is":         func(text string) string { return text },
		"saved by Notepad": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		files := best(t, map[string]string{"app/a.yaml": saved(untidy + other)}, subjectOf(t, "app/a.yaml", untidy, edited))
		assert.Equal(t, saved(edited+other), string(files["app/a.yaml"]), name)
	}
}

func TestJSONStaysJSONInItsOrder(t *testing.T) {
	const before = "{\n    \"kind\": \"Deployment\",\n    \"metadata\": {\"name\": \"web\"},\n" +
		"    \"spec\": {\n        \"replicas\": 2,\n        \"paused\": false\n    }\n}\n"
	after := strings.Replace(before, "2", "3", 1)
	assert.Equal(t, after,
		string(best(t, map[string]string{"app/a.json": before}, subjectOf(t, "app/a.json", before, after))["app/a.json"]))
}

func TestDeletedObjectLeavesItsFile(t *testing.T) {
	const other = "kind: Service\nmetadata: {name: web}\n"
	s := subjectOf(t, "app/a.yaml", untidy, "")
	assert.Equal(t, other, string(best(t, map[string]string{"app/a.yaml": other + "---\n" + untidy}, s)["app/a.yaml"]))
	assert.Equal(t, Files{"app/a.yaml": nil}, best(t, map[string]string{"app/a.yaml": untidy}, s))
}

func TestKustomizationGetsAPatchOfItsOwn(t *testing.T) {
	const kustomization = "# Production.\nresources:\n- ../base\n\nnamePrefix: w\n"
	repository := map[string]string{"app/kustomization.yaml": kustomization, "app/accepted-deployment-web.yaml": "earlier"}
	files := best(t, repository, subjectOf(t, "base/a.yaml", untidy, strings.Replace(untidy, "replicas: 2", "replicas: 5", 1)))
	assert.Equal(t, kustomization+"patches:\n- path: accepted-deployment-web-2.yaml\n  target:\n"+
		"    group: apps\n    kind: Deployment\n    name: eb\n", string(files["app/kustomization.yaml"]))
	assert.Equal(t, "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 5\n",
		string(files["app/accepted-deployment-web-2.yaml"]))

	files = best(t, repository, subjectOf(t, "base/a.yaml", untidy, strings.Replace(untidy, "web:1", "web:2", 1)))
	assert.YAMLEq(t, `[{op: test, path: /spec/template/spec/containers/0/name, value: app}, `+
		`{op: replace, path: /spec/template/spec/containers/0/image, value: "web:2"}]`,
		string(files["app/accepted-deployment-web-2.yaml"]))
}
