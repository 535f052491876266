package fields

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// driftOf returns the changes from what Git holds to what is live.
func driftOf(git, live Object) (changes []Change) {
	ownership := OwnershipOf(Object{"metadata": Object{"managedFields": []any{Object{"fieldsV1": Object{
		"f:hostAliases": Object{`k:{"ip":"x"}`: Object{}}, "f:ports": Object{`k:{"port":80,"protocol":"TCP"}`: Object{}},
	}}}}})
	before, after := testSealer.Seal(git, LongText), testSealer.Seal(live, LongText)
	for _, difference := range (Differ{Ownership: ownership, Sealer: testSealer}).Diff(before, live) {
		changes = append(changes, TextsIn(git).Show(difference, before, after))
	}
	return changes
}

func TestOnlyHarmlessValuesLeave(t *testing.T) {
	for _, test := range []struct{ git, live, want string }{
		{"{replicas: 2, paused: false}", "{replicas: 98765, paused: true}", "[paused: false -> true replicas: 2 -> 98765]"},
		{"{containers: [{name: a, image: web}]}", "{containers: [{name: a, image: 'r.io:5000/web:2'}]}",
			"[containers[a].image: web -> r.io:5000/web:2]"},
		{"{limits: {cpu: 1m}}", "{limits: {cpu: 1500m, memory: 2Gi}}", "[limits.cpu: 1m -> 1500m limits.memory: (unset) -> 2Gi]"},
		{"{type: ClusterIP}", "{type: NodePort, maxSurge: 25%}", "[maxSurge: (unset) -> 25% type: ClusterIP -> NodePort]"},
		{"{env: [{name: A}, {name: B}]}", "{env: [{name: B}, {name: A}]}", `[env: ["A","B"] -> ["B","A"]]`},
		{"{ports: [{port: 80}]}", "{ports: [{port: 80}, {port: 53, protocol: UDP}]}",
			`[ports[53/UDP]: (unset) -> {"port":53,"protocol":"UDP"}]`},
		{"{data: {a: one, b: two}}", "{data: {a: two, b: XX}}", "[data.a: one -> two data.b: two -> (hidden)]"},
		{"{}", "{env: [{name: DBPASS, value: XX}]}", `[env[DBPASS]: (unset) -> {"name":"DBPASS","value":"(hidden)"}]`},
		{"{args: [serve]}", "{args: [serve, -p, XX]}", `[args: ["serve"] -> ["serve","(hidden)","(hidden)"]]`},
		{`{data: {f: "port 1\n"}}`, `{data: {f: "port 1\nrequirepass XX\n"}}`, `[data.f: "port 1\n" -> "port 1\n(hidden)\n"]`},
		{"{}", "{data: {pin: '4711'}}", "[data.pin: added (value hidden)]"},
		{"{}", "{data: {image: 'xx:xx', memory: '12345678', name: XX}}",
			"[data.image: added (value hidden) data.memory: added (value hidden) data.name: added (value hidden)]"},
		{"{}", "{spec: {image: xx, size: XX, type: XX}}",
			"[spec.image: added (value hidden) spec.size: added (value hidden) spec.type: added (value hidden)]"},
		{"{}", "{hostAliases: [{ip: XX}]}", `[hostAliases["*"]: (unset) -> {"ip":"(hidden)"}]`},
		{"{hostAliases: [{ip: git}]}", "{hostAliases: [{ip: git, ttl: 1}]}", "[hostAliases[git].ttl: (unset) -> 1]"},
		{"{}", "{users: {'root:XX': true}, list: [{name: 'a XX', 'b XX': 1}]}",
			`[list["*"]: (unset) -> {"(hidden)":"(hidden)","name":"(hidden)"} users["*"]: (unset) -> true]`},
	} {
		changes := driftOf(parse(t, test.git), parse(t, test.live))
		assert.Equal(t, test.want, fmt.Sprint(HarmlessValues.Changes(changes)))
		assert.Equal(t, fmt.Sprint(changes), fmt.Sprint(AllValues.Changes(changes)))
		assert.NotContains(t, fmt.Sprint(NoValues.Changes(changes)), "->")
		addsFreeText := false
		for _, change := range changes {
			addsFreeText = addsFreeText || change.AddsFreeText()
		}
		assert.Equal(t, strings.Contains(test.want, "hidden"), addsFreeText, test.live)
	}
}

func TestFreeTextStaysWhereverItStands(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := []string{"spec", "data", "containers", "hostAliases", "limits",
		"env", "image", "name", "ip", "value", "version", "timeout", "type"}
	var grow func(depth int) any
	grow = func(depth int) any {
		switch choice := random.IntN(4); {
		case depth == 0 || choice == 0:
			return []string{"a CANARY", "CANARY!", "1\nCANARY", "u:CANARY@db"}[random.IntN(4)]
		case choice == 1:
			return []any{grow(depth - 1), grow(depth - 1)}
		}
		return Object{keys[random.IntN(len(keys))]: grow(depth - 1), keys[random.IntN(len(keys))]: grow(depth - 1)}
	}
	for range 1000 {
		changes := driftOf(Object{}, Object{keys[random.IntN(len(keys))]: grow(4)})
		require.NotEmpty(t, changes)
		var stored []Change
		encoded, _ := json.Marshal(changes)
		require.NoError(t, json.Unmarshal(encoded, &stored))
		for _, exposure := range []Exposure{NoValues, HarmlessValues} {
			sent, _ := json.Marshal(exposure.Changes(append(stored, changes...)))
			require.NotContains(t, string(sent), "CANARY")
		}
	}
}

func TestOnlyKnownPhrasesOfAQuotationLeave(t *testing.T) {
	const forbidden = `secrets "s" is forbidden: User "system:serviceaccount:a:b" ` +
		`cannot get resource "secrets" in API group "" in the namespace "a"`
	const number = `Pod "p" is invalid: spec.n: Invalid value: -1: must be greater than or equal to 0`
	for _, test := range []struct{ said, want string }{
		{forbidden, forbidden},
		{number, number},
		{`namespaces "shop" not found`, `namespaces "shop" not found`},
		{"cannot log in with XX", "(hidden)"},
		{"a › XX ‹ b", "(hidden)"},
		{`admission webhook "a.io" denied the request: XX: Forbidden`, `admission webhook "a.io" denied the request: (hidden)`},
		{`spec: Invalid value: {"a":"XX"}: field is immutable`, `spec: Invalid value: (hidden): field is immutable`},
		{`Pod "p" is invalid: spec.a: Invalid value: "XX: Forbidden": no`, `Pod "p" is invalid: spec.a: Invalid value: (hidden)`},
		{"execution error at (db/templates/a.yaml:3:5): XX", "(hidden) (db/templates/a.yaml:3:5): (hidden)"},
	} {
		message := "a.yaml: " + Quote(test.said) + "; mend it"
		assert.Equal(t, "a.yaml: "+test.want+"; mend it", HarmlessValues.Text(message))
		assert.Equal(t, "a.yaml: "+Unquote(test.said)+"; mend it", AllValues.Text(message))
	}
}

func TestAQuotationThatWasCutStaysInside(t *testing.T) {
	message := []rune("one " + Quote("XX XX") + " two " + Quote("XX XX") + " three")
	for i := range message {
		assert.NotContains(t, Withhold(string(message[:i])), "X")
		assert.NotContains(t, Withhold(string(message[i:])), "X")
	}
	long := Quote(strings.Repeat("XX ", 500))
	assert.NotContains(t, Withhold(MaskText(long+" and "+long)), "X")
}

func TestTokensAreMaskedUnderAnyName(t *testing.T) {
	tail := strings.Repeat("Ab1", 12)
	for _, token := range []string{
		"ghp_" + tail, "github_pat_" + tail, "glpat-" + tail, "AKIA" + strings.Repeat("A1", 8), "xoxb-1-" + tail, "sk_live_" + tail,
		"sk-" + tail, "AIza" + tail, "eyJ" + tail + ".eyJ" + tail + "." + tail, "https://hooks.slack.com/services/T1/B1/" + tail,
	} {
		live := Object{"note": "use " + token}
		assert.Equal(t, "[note: added (value hidden)]", fmt.Sprint(driftOf(Object{}, live)))
		assert.NotContains(t, MaskText("refused "+token), token)
		// A stored record may have it in plain.
		assert.Empty(t, Differ{Sealer: testSealer}.Diff(live, live))
		assert.True(t, Show(Difference{Path: Keys("note"), Op: Removed}, live, nil).Hidden)
	}
	for _, text := range []string{"task-runner-of-the-nightly-reports", "ghcr.io/acme/web@sha256:" + strings.Repeat("ab", 32)} {
		assert.False(t, holdsToken(text), text)
	}
}

func secretWith(values ...string) Object {
	data := Object{}
	for i, value := range values {
		data[fmt.Sprint(i)] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return Object{"kind": "Secret", "data": data}
}

func TestValuesOfSecretsAreMaskedElsewhere(t *testing.T) {
	var known KnownSecrets
	source := SecretSource{Object: "db"}
	assert.True(t, known.Learn(source, secretWith("postgres", "s3cr3t-value\n", "1")))
	assert.False(t, known.Learn(SecretSource{Object: "copy"}, secretWith("postgres")))
	for text, want := range map[string]string{
		"postgres": "(hidden)", "user=postgres": "user=(hidden)", "postgres:16": "postgres:16", "1": "1",
		"db/s3cr3t-value/x": "db/(hidden)/x", base64.StdEncoding.EncodeToString([]byte("postgres")): "(hidden)",
	} {
		assert.Equal(t, want, known.Mask(text))
	}
	changes := driftOf(Object{"a": "git"}, parse(t, "{a: postgres, b: postgres, c: [x, postgres], d: other}"))
	assert.Equal(t, `[a: git -> (hidden) b: added (value hidden) c: (unset) -> ["x","(hidden)"] d: (unset) -> other]`,
		fmt.Sprint(known.MaskChanges(changes)))
	assert.Equal(t, "path postgres: ‹no (hidden)›", known.MaskQuotes("path postgres: "+Quote("no postgres")))

	known.Forget(func(other SecretSource) bool { return other == source })
	assert.Equal(t, "(hidden) s3cr3t-value", known.Mask("postgres s3cr3t-value"))
	known.LearnSealed(source, testSealer.Seal(secretWith("from the record"), LongText), testSealer)
	assert.Equal(t, "(hidden)", known.Mask("from the record"))
}
