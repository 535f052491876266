package render

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func deployment(name string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %s
spec:
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      serviceAccountName: %[1]s
      containers:
        - name: app
          image: web:1
          envFrom:
            - configMapRef: {name: %[1]s}
`, name)
}

func TestEachObjectKnowsWhereItWasDeclared(t *testing.T) {
	result := files{
		"app/kustomization.yaml": "---\n---\nnamePrefix: p-\nbases: [../base]\nresources: [b.yaml]\n" +
			"components: [../extra]\nconfigMapGenerator:\n- {name: made, options: {disableNameSuffixHash: true}}",
		"app/b.yaml":               configMap("p-a"),
		"base/kustomization.yml":   "resources: [a.yaml]",
		"base/a.yaml":              configMap("a") + "---\n" + deployment("a"),
		"extra/kustomization.yaml": "kind: Component\nnameSuffix: -s\nsecretGenerator:\n- name: key",
	}.mustRender(t)
	require.Len(t, result.Objects, 5)
	assert.Equal(t, []string{
		"p-p-a-s app/b.yaml:1", "p-a-s base/a.yaml:1", "p-a-s base/a.yaml:6", "p-made-s app/kustomization.yaml:8",
		result.Objects[4].Name + " extra/kustomization.yaml:4",
	}, places(result))
	assert.Equal(t, []string{"app/kustomization.yaml:4: bases is deprecated; use resources"}, result.Notes)
	assert.NotContains(t, strings.Join(contents(result), ""), "annotations")
}

func TestOriginAnnotationsStayWhenAskedFor(t *testing.T) {
	result := files{"app/kustomization.yaml": "resources: [a.yaml]\nbuildMetadata: [originAnnotations]",
		"app/a.yaml": configMap("a")}.mustRender(t)
	assert.Contains(t, contents(result)[0], `"config.kubernetes.io/origin":"path: a.yaml\n"`)
}

func TestGeneratorInputsStayByteExact(t *testing.T) {
	text := strings.ReplaceAll(configMap("a"), "\n", "\r\n")
	result := files{
		"app/kustomization.yaml": "resources: [a.yaml]\nsecretGenerator: [{name: s, files: [a.yaml, key=b.bin]}]",
		"app/a.yaml":             text,
		"app/b.bin":              "\xff\xfe\x00\r\n",
	}.mustRender(t)
	var secret struct{ Data map[string][]byte }
	require.NoError(t, json.Unmarshal(result.Objects[1].JSON, &secret))
	assert.Equal(t, map[string][]byte{"a.yaml": []byte(text), "key": []byte("\xff\xfe\x00\r\n")}, secret.Data)
}

func TestAKustomizationReadsFilesAnywhereInTheRepository(t *testing.T) {
	result := files{
		"app/kustomization.yaml": "resources: [../shared/a.yaml, link.yaml]\npatches: [{path: ../shared/patch.yaml}]\n" +
			"configMapGenerator: [{name: c, envs: [../c.env], options: {disableNameSuffixHash: true}}]\n" +
			"transformers: [../shared/prefix.yaml]",
		"app/link.yaml":     "-> ../shared/b.yaml",
		"shared/a.yaml":     configMap("a"),
		"shared/b.yaml":     configMap("b"),
		"shared/patch.yaml": configMap("a") + "data: {patched: here}",
		"shared/prefix.yaml": "{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p}, " +
			"prefix: x-, fieldSpecs: [{path: metadata/name}]}",
		"c.env": "key=value",
	}.mustRender(t)
	assert.Equal(t, []string{"x-a shared/a.yaml:1", "x-b shared/b.yaml:1", "x-c app/kustomization.yaml:3"}, places(result))
	assert.Contains(t, contents(result)[0], `"patched":"here"`)
	assert.Contains(t, contents(result)[2], `"key":"value"`)
}

func TestBrokenKustomizationsAreExplained(t *testing.T) {
	jsonPatch := func(op string) string {
		return "resources: [a.yaml]\npatches: [{target: {name: a}, patch: '[" + op + "]'}]"
	}
	for _, c := range [][2]string{
		{"", "app/kustomization.yaml: the kustomization is empty"},
		{"resources: []\nresourcse: []", `app/kustomization.yaml:2: unknown key "resourcse"`},
		{"images:\n- name: a\n  newTag: 1.5", ":3: images.newTag has a value of the wrong type"},
		{"images:\n- name: web(", ":2: this is not the name of an image"},
		{"resources: [.]", "includes itself"},
		{"resources: [../loop]", "loop/kustomization.yaml:1: the kustomization includes itself"},
		{"resources: [../../outside]", "leaves the repository"},
		{"resources: [/tree0/app/a.yaml]", "leaves the repository"},
		{"resources: [escape]", "the symbolic link app/escape leaves the repository"},
		{"resources: [../bare]", "the folder bare has no kustomization.yaml"},
		{"patches: [{path: ../../outside.yaml}]", "leaves the repository"},
		{"generators: ['{apiVersion: builtin, kind: SecretGenerator, metadata: {name: a}, files: [/tree0/app/a.yaml]}']", "cannot build"},
		{"resources: [../bad]", "bad/kustomization.yaml: replicas names x"},
		{"components: [../bad]", "is not a Component"},
		{"helmCharts: [{name: a}]", "there is no Chart.yaml"},
		{"generators: [a.yaml]", "plugins and functions are not supported"},
		{"secretGenerator: [{name: a, envs: [sops.env]}]", "app/sops.env: the SOPS file is damaged"},
		{"configMapGenerator: [{name: a, behavior: merge}]", "an object that no base has"},
		{"patches: [{path: a.yaml}]", "a patch is for ConfigMap.v1.[noGrp]/a.[noNs], which is not among"},
		{"patches: [{path: bomb.yaml}]", "app/bomb.yaml:21: aliases expand"},
		{fmt.Sprintf("patches: [{patch: %q}]", aliasBomb()), "aliases expand"},
		{jsonPatch(`{"op": "replace", "path": "/spec/x", "value": 1}`), "a JSON patch cannot replace /spec/x"},
		{"resources: [a.yaml]\nopenapi: {path: schema.txt}\npatches: [{path: a.yaml}]", "kustomize crashed"},
	} {
		_, err := files{
			"app/kustomization.yaml":  c[0],
			"app/a.yaml":              configMap("a"),
			"app/bomb.yaml":           aliasBomb(),
			"app/sops.env":            "A=ENC[AES256_GCM,data:x]\nsops_mac=ENC[AES256_GCM,data:y]\n",
			"app/schema.txt":          "text",
			"app/escape":              "-> ../..",
			"bad/kustomization.yaml":  "replicas: [{name: x, count: 1}]",
			"bare/a.yaml":             configMap("a"),
			"loop/kustomization.yaml": "resources: [../app]",
		}.render(t, shared)
		assert.ErrorContains(t, err, c[1], c[0])
	}
}

func TestBasesThatMultiplyAreStopped(t *testing.T) {
	f := files{"app/kustomization.yaml": "resources: [../0]", "40/kustomization.yaml": "resources: []"}
	for i := range 40 {
		f[fmt.Sprint(i, "/kustomization.yaml")] = fmt.Sprintf("resources: [../%d, ../%[1]d]", i+1)
	}
	_, err := f.render(t, shared)
	assert.ErrorContains(t, err, "includes bases more than")
}

func TestACustomSchemaStaysInItsRender(t *testing.T) {
	const widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nparts: [{name: %s}]"
	f := files{
		"app/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: patch.yaml}]",
		"app/a.yaml":             fmt.Sprintf(widget, "old"),
		"app/patch.yaml":         fmt.Sprintf(widget, "new"),
		"app/schema.json": `{"definitions": {"Widget": {
			"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
			"properties": {"parts": {"type": "array", "items": {"type": "object"},
				"x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}`,
	}
	builtIn := f.snapshot(t)
	f["app/kustomization.yaml"] += "\nopenapi: {path: schema.json}"
	assert.Contains(t, contents(f.mustRender(t))[0], "old")

	result, err := shared.Render(t.Context(), builtIn, Request{Path: "app"})
	require.NoError(t, err)
	assert.NotContains(t, contents(result)[0], "old")
}

func TestErrorsNeverQuoteValues(t *testing.T) {
	const canary = "hunter2"
	secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: "
	for _, c := range [][2]string{
		{"", secret + "*hunter2"},
		{"", secret + "!!int hunter2"},
		{"", secret + "\"hunter2"},
		{"", secret + "{{hunter2}}"},
		{"resources: [a.yaml]", secret + "a\n--- hunter2\n"},
		{"resources: [a.yaml]", secret + "!!int hunter2"},
		{"resources: [a.yaml, a.yaml]", secret + "hunter2"},
		{"patches: [{path: a.yaml}]", secret + "hunter2"},
		{"patches: [{patch: 'password: hunter2'}]", ""},
		{"patches: [{patch: 'password: hunter2', path: a.yaml}]", ""},
		{`patches: [{patch: '[{"op": "add", "path": "/a", "value": "hunter2"}]'}]`, ""},
		{"patchesStrategicMerge: ['password: hunter2']", ""},
		{"secretGenerator: [{name: a, literals: [hunter2]}]", ""},
		{"secretGenerator: [{name: a, literals: [a=hunter2, a=hunter2]}]", ""},
		{"secretGenerator: [{name: a, literals: [{a: hunter2}]}]", ""},
		{"secretGenerator: [{name: a, files: [password=hunter2]}]", ""},
		{"secretGenerator: [{name: a, envs: [password=hunter2]}]", ""},
		{"secretGenerator: [{name: a, envs: [a.yaml]}]", "A=hunter2\xff"},
		{"secretGenerator: [{name: a, behavior: merge, literals: [a=hunter2]}]", ""},
		{"resources: ['http://127.0.0.1:1/a.yaml?user=a@b&token=hunter2']", ""},
		{"resources: ['http://me:hunter2#@127.0.0.1:1/a.yaml']", ""},
		{"resources: ['http://me:hunter2@127.0.0.1:1/a.yaml?token=hunter2']", ""},
		{"resources: [a.yaml]\nreplacements: [{source: {name: a, fieldPath: stringData.password, " +
			"options: {delimiter: /, index: 5}}, targets: [{select: {name: a}}]}]", secret + "hunter2"},
	} {
		f := files{"app/a.yaml": c[1]}
		if c[0] != "" {
			f["app/kustomization.yaml"] = c[0]
		}
		_, err := f.render(t, shared)
		if assert.Error(t, err, c) {
			assert.NotContains(t, err.Error(), canary)
			assert.NotContains(t, err.Error(), base64.StdEncoding.EncodeToString([]byte(canary))[:8])
		}
	}
}

func Benchmark200KustomizationsOf50Objects(b *testing.B) {
	const paths = 200
	f := files{}
	for p := range paths {
		names := []string{"base.yaml"}
		f[fmt.Sprint(p, "/base.yaml")] = "apiVersion: v1\nkind: Namespace\n" +
			"metadata: {name: a}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"
		for i := range 12 {
			name := fmt.Sprint("web-", i)
			names = append(names, name+".yaml")
			f[fmt.Sprint(p, "/", name, ".yaml")] = strings.Join([]string{
				deployment(name), configMap(name),
				strings.Replace(configMap(name), "ConfigMap", "Service", 1),
				strings.Replace(configMap(name), "ConfigMap", "ServiceAccount", 1),
			}, "---\n")
		}
		f[fmt.Sprint(p, "/kustomization.yaml")] = fmt.Sprintf("namespace: team-%d\nresources: [%s]", p, strings.Join(names, ", "))
	}
	snapshot := f.snapshot(b)
	for b.Loop() {
		var group errgroup.Group
		for p := range paths {
			group.Go(func() error {
				_, err := shared.Render(b.Context(), snapshot, Request{Path: fmt.Sprint(p)})
				return err
			})
		}
		require.NoError(b, group.Wait())
	}
}
