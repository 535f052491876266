package helm

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

func renderAt(t *testing.T, template string, revision Revision, stored []Value) (string, []Value) {
	c := &chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: "web", Version: "1.0.0"},
		Templates: []*common.File{{Name: "templates/all.yaml", Data: []byte(template)}},
	}
	generator := &Generator{Load: func() ([]Value, error) { return slices.Clone(stored), nil }}
	manifests, err := Render(c, nil, Options{Release: "web", Namespace: "shop", Revision: revision, Generator: generator})
	require.NoError(t, err)
	encoded, err := json.Marshal(manifests)
	require.NoError(t, err)
	return string(encoded), generator.Values()
}

func upgradeTo(number int) Revision { return Revision{Number: number, Upgrade: true, New: true} }

func TestUpgradeRenewsOnlyWhatIsThereToRestartPods(t *testing.T) {
	pods := func(kind, template string) string {
		return "kind: " + kind + "\nmetadata: {name: web}\nspec: {template: " + template + "}\n"
	}
	annotation := func(kind, value string) string { return pods(kind, `{metadata: {annotations: {a: "`+value+`"}}}`) }
	variable := func(value string) string {
		return pods("Deployment", `{spec: {containers: [{env: [{value: "`+value+`"}]}]}}`)
	}
	const secret = "{{ $p := randAlphaNum 20 }}\nkind: Secret\nmetadata: {name: db}\ndata: {p: {{ $p | sha1sum | quote }}}\n---\n"
	for template, renewed := range map[string]bool{
		annotation("Deployment", "{{ randAlphaNum 9 }}"):                                true,
		annotation("StatefulSet", "{{ uuidv4 | sha256sum }}"):                           true,
		annotation("Deployment", "{{ randInt 0 1000000000 }}"):                          true,
		annotation("DaemonSet", "{{ now.UnixNano }}"):                                   true,
		secret + annotation("Deployment", "{{ randAlpha 9 | lower }}"):                  true,
		variable("{{ now.UnixNano }}"):                                                  true,
		"kind: Job\nmetadata: {name: migrate-{{ randAlpha 9 | lower }}}":                true,
		"kind: Cluster\nmetadata: {name: a}\nspec: {podAnnotations: {a: {{ uuidv4 }}}}": true,
		secret + annotation("Deployment", "{{ $p | sha256sum }}"):                       false,
		variable("{{ randAlphaNum 20 }}"):                                               false,
		annotation("Job", "{{ randAlphaNum 9 }}"):                                       false,
		"kind: Service\nmetadata: {name: a, annotations: {id: {{ uuidv4 }}}}":           false,
	} {
		first, stored := renderAt(t, template, Revision{}, nil)
		second, stored := renderAt(t, template, upgradeTo(2), stored)
		assert.Equal(t, renewed, first != second, template)
		if strings.HasPrefix(template, secret) {
			assert.Equal(t, strings.Split(first, "}},")[0], strings.Split(second, "}},")[0], "the password stays")
		}
		for _, again := range []Revision{upgradeTo(2), {Number: 2, Upgrade: true}} {
			got, _ := renderAt(t, template, again, stored)
			assert.Equal(t, second, got, template)
		}
		third, stored := renderAt(t, template, upgradeTo(3), stored)
		assert.Equal(t, renewed, third != second, template)
		for number, want := range map[int]string{1: first, 2: second} {
			got, _ := renderAt(t, template, Revision{Number: number}, stored)
			assert.Equal(t, want, got, "a rollback of %s", template)
		}
	}
}

func TestRenewedValuesDoNotPileUp(t *testing.T) {
	var stored []Value
	for number := range 50 {
		_, stored = renderAt(t, "kind: Job\nmetadata: {name: a{{ randAlpha 9 }}}", upgradeTo(number+1), stored)
	}
	assert.Len(t, stored, keptRevisions+2)
}

func TestUpgradeRenewsAnExpiredAuthorityWithWhatItSigned(t *testing.T) {
	for days, renewed := range map[string]bool{"0": true, "365": false} {
		template := `{{ $ca := genCA "ca" ` + days + ` }}kind: Secret` + "\n" +
			`data: {cert: {{ (genSignedCert "web" nil nil 365 $ca).Cert | b64enc }}}`
		first, stored := renderAt(t, template, Revision{}, nil)
		assert.WithinDuration(t, time.Now().AddDate(0, 0, 365), Expiry(stored, []byte(first)), 2*time.Hour, "only what it holds counts")
		restarted, _ := renderAt(t, template, Revision{}, stored)
		assert.Equal(t, first, restarted)
		upgraded, values := renderAt(t, template, upgradeTo(2), stored)
		assert.Equal(t, renewed, first != upgraded)
		made, _ := SortNew(values, stored, nil)
		assert.Empty(t, made, "the live certificate must not be read back")
	}
}

func TestRevisionCountsChangesAndGoesBackInARollback(t *testing.T) {
	var s Standing
	for i, step := range []struct {
		origin              Origin
		rollback, installed bool
		want                Revision
	}{
		{origin: Origin{"1", "a", "x"}, want: Revision{Number: 1}},
		{origin: Origin{"2", "b", "x"}, want: Revision{Number: 2, New: true}}, // The install has not succeeded yet.
		{origin: Origin{"2", "sealed with another key", "y"}, installed: true, want: Revision{Number: 2}},
		{origin: Origin{"3", "c", "y"}, want: upgradeTo(3)},
		{origin: Origin{"4", "c", "y"}, want: Revision{Number: 3, Upgrade: true}}, // A comment.
		{origin: Origin{"5", "c", "z"}, want: upgradeTo(4)},                       // A patch.
		{origin: Origin{"2", "b", "y"}, rollback: true, want: Revision{Number: 2}},
		{origin: Origin{"4", "c", "y"}, want: upgradeTo(6)}, // A pin.
		{origin: Origin{"0", "d", "w"}, rollback: true, want: upgradeTo(7)},
	} {
		var told Revision
		s, told = s.Next(step.origin, step.rollback)
		s.Installed = s.Installed || step.installed
		assert.Equal(t, step.want, told, i)
	}
}

func TestExpiredCertificateIsNotReadBack(t *testing.T) {
	generate := func(days string) Value {
		_, values := renderAt(t, `{{ $_ := genCA "ca" `+days+` }}`, Revision{}, nil)
		return values[0]
	}
	made := generate("30")
	for _, live := range []Value{generate("30"), generate("-1")} {
		sightings := []Sighting{{Rendered: made.texts()[0], Live: live.texts()[0]}, {Rendered: made.texts()[1], Live: live.texts()[1]}}
		want := live
		if live.isDue(time.Now()) {
			want = made
		}
		assert.Equal(t, want.texts(), Recover([]Value{made}, sightings)[0].texts())
	}
}

func TestTheSameSubchartsCRDCountsInWhateverOrderTheyWereLoaded(t *testing.T) {
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		c := &chart.Chart{Metadata: &chart.Metadata{APIVersion: "v2", Name: "web", Version: "1.0.0"}}
		for _, name := range order {
			crd := "kind: CustomResourceDefinition\nmetadata: {name: widgets}\nspec: {from: " + name + "}"
			c.AddDependency(&chart.Chart{
				Metadata: &chart.Metadata{APIVersion: "v2", Name: name, Version: "1.0.0"},
				Files:    []*common.File{{Name: "crds/widget.yaml", Data: []byte(crd)}},
			})
		}
		manifests, err := Render(c, nil, Options{Release: "web", Namespace: "shop", Generator: &Generator{}})
		require.NoError(t, err)
		require.Len(t, manifests, 1)
		assert.Equal(t, map[string]any{"from": "a"}, manifests[0].Content["spec"])
	}
}
