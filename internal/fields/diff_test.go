package fields

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func parse(t testing.TB, text string) Object {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	var obj Object
	require.NoError(t, json.Unmarshal(data, &obj))
	return obj
}

func changes(differ Differ, before, after Object) (lines []string) {
	sealedBefore, sealedAfter := differ.Sealer.Seal(before, LongText), differ.Sealer.Seal(after, LongText)
	for _, difference := range differ.Diff(sealedBefore, after) {
		lines = append(lines, Show(difference, sealedBefore, sealedAfter).String())
	}
	return lines
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"null, empty and absent are alike": {"{a: null, b: [], labels: {}}", "{c: null}", nil},
		"an empty map has a meaning":       {"{}", "{emptyDir: {}}", []string{"emptyDir: (unset) -> {}"}},
		"quantities by value":              {"{limits: {cpu: 1000m, memory: 1024Mi}}", "{limits: {cpu: 1, memory: 1Gi}}", nil},
		"but not in data":                  {"{data: {cpu: 1000m}}", "{data: {cpu: '1'}}", []string{"data.cpu: 1000m -> 1"}},
		"a huge exponent is only text":     {"{cpu: '1e999999999'}", "{cpu: '2e999999999'}", []string{"cpu: 1e999999999 -> 2e999999999"}},
		"types show where values agree":    {"{port: 80}", "{port: '80'}", []string{`port: 80 -> "80"`}},
		"named items in any order": {
			"{l: [{name: a}, {name: b, v: 1}]}", "{l: [{name: b, v: 2}, {name: a}]}", []string{"l[b].v: 1 -> 2"},
		},
		"one insertion is one change": {
			"{l: [{v: 1}, {v: 2}]}", "{l: [{v: 0}, {v: 1}, {v: 2}]}", []string{`l[0]: (unset) -> {"v":0}`},
		},
		"the last label is still a label": {"{labels: {a.b/c: x}}", "{}", []string{`labels["a.b/c"]: x -> (unset)`}},
		"a map becomes a scalar":          {"{a: {b: 1}}", "{a: 1}", []string{`a: {"b":1} -> 1`}},
		"control characters are quoted":   {"{a: x}", `{a: "\e[2J\n"}`, []string{`a: x -> "\x1b[2J\n"`}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, changes(Differ{}, parse(t, c.before), parse(t, c.after)))
		})
	}
}

const twoWriters = `
metadata:
  managedFields:
    - manager: ours
      operation: Apply
      fieldsV1: {"f:args": {}, "f:ports": {"k:{\"port\":53,\"protocol\":\"TCP\"}": {".": {}, "f:port": {}}}}
    - manager: theirs
      operation: Update
      fieldsV1: {"f:ports": {"k:{\"port\":53,\"protocol\":\"UDP\"}": {".": {}, "f:port": {}}}, "f:probe": {".": {}, "f:path": {}}}
args: [a]
probe: {path: /}
ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}]`

func TestManagedFieldsTellListKeysAndWriters(t *testing.T) {
	live := parse(t, twoWriters)
	before := parse(t, "{args: [a], ports: [{port: 53}]}")
	before["metadata"] = live["metadata"]
	ownership := OwnershipOf(live)
	differences := Differ{Ownership: ownership}.Diff(before, live)
	var found []string
	handover := ownership.HandoverTo("ours", "v1")
	for _, difference := range differences {
		at := ownership.Locate(live, difference.Path)
		for _, writer := range at.Writers {
			found = append(found, difference.Path.String()+" by "+writer.Manager)
		}
		handover.Take(at, func(*Writer) bool { return true })
	}
	assert.Equal(t, []string{"ports[53].protocol by ours", "ports[53/UDP] by theirs", "probe.path by theirs"}, found)
	entries := handover.ManagedFields()
	require.Len(t, entries, 1, "the other writer keeps no empty parent")
	assert.Equal(t, parse(t, `{".": {}, "f:path": {}}`), entries[0].(Object)["fieldsV1"].(Object)["f:probe"])
}

func TestPatterns(t *testing.T) {
	paths := map[string]Path{}
	after := parse(t, `{metadata: {annotations: {example.com/a: x, other: x}}, c: [{name: one, image: x}, {name: two, image: x}]}`)
	for _, difference := range (Differ{}).Diff(parse(t, "{c: [{name: one}, {name: two}]}"), after) {
		paths[difference.Path.String()] = difference.Path
	}
	const annotation = `metadata.annotations["example.com/a"]`
	for pattern, want := range map[string][]string{
		"metadata.annotations":                  {annotation, "metadata.annotations.other"},
		`metadata.annotations["example.com/*"]`: {annotation},
		"metadata.annotations[example.com/a]":   {annotation},
		"c[*].image":                            {"c[one].image", "c[two].image"},
		".c[1]":                                 {"c[two].image"},
		"c[one].image.tag":                      nil,
	} {
		var covered []string
		for text, path := range paths {
			if MustPattern(pattern).Covers(path) {
				covered = append(covered, text)
			}
		}
		assert.ElementsMatch(t, want, covered, pattern)
	}
	for _, bad := range []string{"", "/spec/replicas", "a..b", "a.", "a[",
		"a[]", "a[b]c", "a[?(@.name=='x')]", "annotations.example.com/key"} {
		_, err := ParsePattern(bad)
		assert.Error(t, err, bad)
	}
}

func FuzzPrintedPathIsAPatternForItself(f *testing.F) {
	for _, seed := range []string{"plain", "a.b/c", `quo"te]`, "", "'x'", "?", "ü *", "\xff"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, key, name string) {
		_, _ = ParsePattern(key) // It must not panic.
		path := Keys("spec", key).with(Element{item: true, identity: map[string]any{"name": name}})
		pattern, err := ParsePattern(path.String())
		require.NoError(t, err)
		assert.True(t, pattern.Covers(path), path.String())
	})
}
