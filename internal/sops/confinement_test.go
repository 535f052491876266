package sops

import (
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	onlyData = sops.Metadata{EncryptedRegex: "^stringData$"}
	team     = Confinement{
		Account: "team", Namespaces: []string{"team"},
		Accounts: map[string]string{"infra": "", "teams/a": "team", "teams/a2": "team", "teams/a/guest": "guest", "teams/b": "other"},
	}
)

func secret(metadata string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {" + metadata + "}\ntype: Opaque\nstringData: {password: plaintext}\n"
}

func encrypt(t *testing.T, identity *age.X25519Identity, text string, metadata sops.Metadata) string {
	recipient, err := sopsage.MasterKeyFromRecipient(identity.Recipient().String())
	require.NoError(t, err)
	require.NoError(t, recipient.Encrypt(make([]byte, 32)))
	return encryptFor(t, sops.KeyGroup{recipient}, text, metadata)
}

// encryptFor uses a data key of zeros.
func encryptFor(t *testing.T, group sops.KeyGroup, text string, metadata sops.Metadata) string {
	store, key, cipher := storeFor("a.yaml", nil), make([]byte, 32), aes.NewCipher()
	branches, err := store.LoadPlainFile([]byte(text))
	require.NoError(t, err)
	metadata.KeyGroups, metadata.LastModified, metadata.Version = []sops.KeyGroup{group}, time.Now().UTC(), "3.13.0"
	tree := sops.Tree{Branches: branches, Metadata: metadata}
	sum, err := tree.Encrypt(key, cipher)
	require.NoError(t, err)
	tree.Metadata.MessageAuthenticationCode, err = cipher.Encrypt(sum, key, metadata.LastModified.Format(time.RFC3339))
	require.NoError(t, err)
	encrypted, err := store.EmitEncryptedFile(tree)
	require.NoError(t, err)
	return string(encrypted)
}

// refusal decrypts a file for the path teams/a, with the key given once for each scope.
func refusal(t *testing.T, identity *age.X25519Identity, scopes []string, confinement Confinement, name, text string) string {
	var keys Keys
	for _, scope := range scopes {
		require.NoError(t, keys.Add(scope, []byte(identity.String())))
	}
	file, err := Parse(name, []byte(text))
	require.NoError(t, err)
	plain, _, err := file.Decrypt(func(envelopes []Envelope, shared bool) ([]byte, error) {
		return keys.For("teams/a", confinement).Open(t.Context(), Demand{Envelopes: envelopes, File: name, Shared: shared})
	}, confinement.Namespaces)
	if err != nil {
		return err.Error()
	}
	assert.Contains(t, string(plain), "plaintext")
	return ""
}

func assertRefusal(t *testing.T, want, got string) {
	t.Helper()
	if assert.Contains(t, got, want); want == "" {
		assert.Empty(t, got)
	}
}

func TestConfinedPathOpensAnyFileOnlyWithAKeyOfItsOwn(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	values := encrypt(t, identity, "password: plaintext", sops.Metadata{})
	alone := Confinement{Account: "team",
		Namespaces: []string{"team"}, Accounts: map[string]string{"teams/a": "team", "teams/a2": "team", "infra": ""}}
	for name, test := range map[string]struct {
		scopes      []string
		confinement Confinement
		file, want  string
	}{
		"not confined":           {[]string{""}, Confinement{}, "infra/a.yaml", ""},
		"own key":                {[]string{"teams/*"}, alone, "teams/a/a.yaml", ""},
		"in the team's other":    {[]string{"teams/*"}, alone, "teams/a2/a.yaml", ""},
		"in no path":             {[]string{"teams/a"}, alone, "base/a.yaml", ""},
		"in another's path":      {[]string{"teams/a"}, alone, "infra/deep/a.yaml", "belongs to the path infra"},
		"in a path inside":       {[]string{"teams/a"}, team, "teams/a/guest/a.yaml", "belongs to the path teams/a/guest"},
		"key of all":             {[]string{""}, alone, "teams/a/a.yaml", "shares"},
		"key of several teams":   {[]string{"teams/*"}, team, "teams/a/a.yaml", "shares"},
		"key also given for all": {[]string{"teams/a", ""}, alone, "teams/a/a.yaml", "shares"},
		"key given to two":       {[]string{"teams/a", "infra"}, alone, "teams/a/a.yaml", "shares"},
	} {
		t.Run(name, func(t *testing.T) {
			assertRefusal(t, test.want, refusal(t, identity, test.scopes, test.confinement, test.file, values))
		})
	}
}

func TestSharedKeyOpensOnlyWhatWasEncryptedForTheTeamsNamespace(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	own, foreign := secret("name: db, namespace: team"), secret("name: team-db, namespace: infra")
	const elsewhere, ambiguous = "not all in this file have the namespace team", "cannot tell its namespace"
	// Each forgery keeps the clear values, run together, as they were.
	asForeign := "    name: team-db\n    namespace: infra\n"
	for name, test := range map[string]struct {
		text     string
		metadata sops.Metadata
		edit     []string
		want     string
	}{
		"own":                 {text: own + "---\n" + own, metadata: onlyData},
		"own, all encrypted":  {text: secret("namespace: team, name: db, labels: {a: b}")},
		"copied":              {text: foreign, metadata: onlyData, want: elsewhere},
		"copied, encrypted":   {text: foreign, want: elsewhere},
		"without a namespace": {text: secret("name: db"), metadata: onlyData, want: elsewhere},
		"one of two":          {text: own + "---\n" + foreign, metadata: onlyData, want: elsewhere},
		"in a list":           {text: own + "items: [{metadata: {namespace: infra}}]", want: elsewhere},
		"namespace edited":    {foreign, onlyData, []string{"namespace: infra", "namespace: team"}, "damaged"},
		"edited past the MAC": {
			foreign, sops.Metadata{EncryptedRegex: "^stringData$", MACOnlyEncrypted: true}, []string{"infra", "team"}, "does not cover",
		},
		"rest put into labels": {
			foreign, onlyData, []string{asForeign, "    namespace: team\n    labels: {a: -db}\n    name: infra\n"}, ambiguous,
		},
		"rest put into the type": {
			secret("name: db, namespace: team-prod"), onlyData,
			[]string{"team-prod", "team", "type: Opaque", "type: -prodOpaque"}, ambiguous,
		},
		"rest put into the name": {
			secret("name: db, namespace: prod-team"), onlyData, []string{"name: db", "name: dbprod-", "prod-team", "team"}, ambiguous,
		},
		"keys swapped": {secret("name: team, namespace: infra"), onlyData,
			[]string{"name: team", "namespace: team", "namespace: infra", "name: infra"}, ambiguous},
	} {
		t.Run(name, func(t *testing.T) {
			text := strings.NewReplacer(test.edit...).Replace(encrypt(t, identity, test.text, test.metadata))
			assertRefusal(t, test.want, refusal(t, identity, []string{""}, team, "teams/a/copy.yaml", text))
		})
	}
}
