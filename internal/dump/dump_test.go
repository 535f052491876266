package dump

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	const (
		asYAML = "apiVersion: v1\r\nkind: Pod\r\nstatus: {count: 2}\r\n"
		asJSON = `{"apiVersion": "v1", "kind": "Pod", "status": {"count": 2}}`
	)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asYAML + "---\r\n" + asYAML)
	require.NoError(t, err)
	pod := fields.Object{"apiVersion": "v1", "kind": "Pod", "status": fields.Object{"count": int64(2)}}
	for name, text := range map[string]string{
		"YAML with empty documents": "\uFEFF---\n# nothing\n---\n" + asYAML + "---\n{}\n---\n" + asYAML + "---\n",
		"UTF-16":                    wide,
		"a JSON stream":             asJSON + "\n" + asJSON,
		"a JSON array":              "[" + asJSON + "," + asJSON + "]",
		"lists":                     `{"kind": "List", "items": [` + asJSON + `]} {"kind": "List", "items": null}` + asJSON,
		"the server's list":         "{apiVersion: v1, kind: PodList, items: [{status: {count: 2}}, {status: {count: 2}}]}",
	} {
		objects, err := Read("in", []byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, []fields.Object{pod, pod}, objects, name)
	}
}

func TestObjectsNeedOnlyAKindOrAStatus(t *testing.T) {
	objects, err := Read("in", []byte("status: {phase: Ready}\n---\nkind: AllowList"))
	require.NoError(t, err)
	assert.Equal(t, []fields.Object{{"status": fields.Object{"phase": "Ready"}}, {"kind": "AllowList"}}, objects)
}

func TestWhatIsNoObjectIsReportedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"NAME READY\nweb 1/1":          "in:1: this is not a Kubernetes object",
		"kind: Pod\n---\nreplicas: 2":  "in:3: this is not a Kubernetes object",
		"kind: Pod\nkind: Deployment":  "in:2: ",
		"kind: List\nitems:\n- a word": "in:3: this is not a Kubernetes object",
	} {
		_, err := Read("in", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}
