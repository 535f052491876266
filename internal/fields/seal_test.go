package fields

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var testSealer = NewSealer([]byte("0123456789abcdef0123456789abcdef")).For("/Secret/shop/db")

func TestSensitiveValuesAreSealed(t *testing.T) {
	for _, manifest := range []string{
		"{kind: Secret, data: {name: XX}}", "{kind: Secret, stringData: {anything: XX}}",
		"{spec: {template: {kind: Secret, data: {a: XX}}}}",
		"{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: XX}}}",
		"{data: {DB_PASSWORD: XX}}", "{data: {clientSecret: XX}}", "{data: {api-key: XX}}",
		"{data: {SECRET_KEY_BASE: XX}}", "{data: {PGPASSWORD: XX}}",
		"{env: [{name: GITHUB_TOKEN, value: XX}]}", "{httpHeaders: [{name: Authorization, value: XX}]}",
		"{credentials: {user: XX}}", "{tokens: [XX]}",
		"{args: [--db-password=XX]}", "{args: [--token, XX]}", "{command: [sh, -c, 'run --password XX']}",
		`{data: {config: "port: 1\nadmin_password: XX"}}`, `{data: {config: '{"a":1,"apiKey":"XX"}'}}`,
		"{url: 'postgres://app:XX@db'}", `{pem: "-----BEGIN EC PRIVATE KEY-----\nXX"}`,
	} {
		obj := parse(t, manifest)
		sealed := testSealer.Seal(obj, LongText)
		assert.NotContains(t, fmt.Sprint(sealed), "XX", manifest)
		assert.Empty(t, Differ{Sealer: testSealer}.Diff(sealed, obj), manifest)
		assert.Len(t, Differ{Sealer: testSealer}.Diff(sealed, parse(t, strings.Replace(manifest, "XX", "YY", 1))), 1, manifest)
		opened, complete := testSealer.Unseal(sealed, obj)
		assert.True(t, complete)
		assert.Equal(t, obj, opened)
	}
}

func TestReferencesToSecretsStayReadable(t *testing.T) {
	obj := parse(t, `{automountServiceAccountToken: true, imagePullSecrets: [{name: a}],
		volumes: [{secret: {secretName: a}}], image: "secret-store/token:1.0",
		env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: a, key: b}}}, {name: TOKEN_FILE, value: /a}],
			args: [--passive, --tls-key-file=/a]}`)
	assert.Equal(t, obj, testSealer.Seal(obj, LongText))
}

// Stored records hold these digests, so they must never change.
func TestSealedFormIsStable(t *testing.T) {
	secret := parse(t, "{kind: Secret, data: {a: b25l}}")
	assert.Equal(t, Object{"a": "\x00hmac:swT-JKYLlQW_xbXk0PncrgZ0"}, testSealer.Seal(secret, LongText)["data"])
	assert.NotEqual(t, testSealer.Seal(secret, LongText), testSealer.For("/Secret/shop/other").Seal(secret, LongText))
}

func TestChangesHideWhatIsSensitiveAndShowTheRest(t *testing.T) {
	assert.Equal(t, []string{
		"args: changed (value hidden)",
		"env[PASSWORD].value: changed (value hidden)",
		`env[TOKEN]: (unset) -> {"name":"TOKEN","value":"(hidden)"}`,
	}, changes(Differ{Sealer: testSealer},
		parse(t, "{args: [--token=a], env: [{name: PASSWORD, value: a}]}"),
		parse(t, "{args: [--token=b], env: [{name: PASSWORD, value: b}, {name: TOKEN, value: c}]}")))
}

func TestMaskText(t *testing.T) {
	secret := parse(t, `{kind: Secret, data: {a: c2F5ICJoaSIgPG5vdz4=, short: "1"}}`)
	assert.Equal(t, `(hidden), (hidden), "(hidden)", "(hidden)", items[1] is (hidden) of 10`,
		MaskText(`c2F5ICJoaSIgPG5vdz4=, say "hi" <now>, "say \"hi\" <now>", "say \"hi\" \u003cnow\u003e", items[1] is 1 of 10`, secret))
}
