package sops

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"
	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/azkv"
	"github.com/getsops/sops/v3/gcpkms"
	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/keys"
	"github.com/getsops/sops/v3/kms"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	arn      = "arn:aws:kms:eu-west-1:111122223333:key/1234"
	resource = "projects/p/locations/global/keyRings/r/cryptoKeys/k"
)

// wrapped stands for the data key that encrypt uses, which is all zeros.
var wrapped = base64.StdEncoding.EncodeToString(make([]byte, 32))

// service answers a request to decrypt as AWS, Google and Vault do.
type service struct {
	*httptest.Server
	lock     sync.Mutex
	requests []string
	refuses  bool
}

// startService also points every SDK at it, with static credentials and no metadata server.
func startService(t *testing.T) *service {
	s := &service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.lock.Lock()
		defer s.lock.Unlock()
		credential := r.Header.Get("Authorization") + r.Header.Get("X-Vault-Token")
		s.requests = append(s.requests, fmt.Sprintln(r.URL.Path, credential, string(body)))
		switch {
		case s.refuses:
			http.Error(w, "permission\ndenied", http.StatusForbidden)
		case r.URL.Path == "/":
			_, _ = fmt.Fprintf(w, `{"Plaintext": %q}`, wrapped)
		default:
			_, _ = fmt.Fprintf(w, `{"plaintext": %q, "data": {"plaintext": %[1]q}}`, wrapped)
		}
	}))
	t.Cleanup(s.Close)
	for _, variable := range os.Environ() {
		for _, prefix := range []string{"AWS_", "VAULT_", "GOOGLE_", "SOPS_"} {
			if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "aws-id", "AWS_SECRET_ACCESS_KEY": "static", "AWS_ENDPOINT_URL": s.URL, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
		"GOOGLE_OAUTH_ACCESS_TOKEN": "google-token", "SOPS_GCP_KMS_ENDPOINT": s.URL, "SOPS_GCP_KMS_CLIENT_TYPE": "rest",
		"GCE_METADATA_HOST": s.Listener.Addr().String(), "VAULT_TOKEN": "vault-token", "VAULT_MAX_RETRIES": "0",
	} {
		t.Setenv(name, value)
	}
	return s
}

// take returns the requests since the last call.
func (s *service) take() []string {
	s.lock.Lock()
	defer s.lock.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

func (s *service) refuse(refuses bool) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.refuses = refuses
}

func (s *service) vault(engine, name string) (listed string, key keys.MasterKey) {
	return s.URL + "/v1/" + engine + "/keys/" + name,
		&hcvault.MasterKey{VaultAddress: s.URL, EnginePath: engine, KeyName: name, EncryptedKey: wrapped}
}

func fileFor(t *testing.T, text string, group ...keys.MasterKey) string {
	return encryptFor(t, group, text, onlyData)
}

// listing takes pairs of paths and a key.
func listing(t *testing.T, pairs ...string) *Keys {
	keys := &Keys{}
	for i := 0; i < len(pairs); i += 2 {
		require.NoError(t, keys.AddService(pairs[i], pairs[i+1]))
	}
	return keys
}

func open(t *testing.T, ring Ring, text string) error {
	file, err := Parse("a.yaml", []byte(text))
	require.NoError(t, err)
	plain, _, err := file.Decrypt(func(envelopes []Envelope, shared bool) ([]byte, error) {
		return ring.Open(t.Context(), Demand{Envelopes: envelopes, Shared: shared})
	}, ring.confinement.Namespaces)
	assert.Equal(t, err == nil, strings.Contains(string(plain), "plaintext"))
	return err
}

func TestListedKeyIsAskedOnceAndOnlyForItsPaths(t *testing.T) {
	s := startService(t)
	inVault, vault := s.vault("teams/transit", "k")
	for listed, test := range map[string]struct {
		key  keys.MasterKey
		want []string
	}{
		arn: {&kms.MasterKey{
			Arn: arn, EncryptedKey: wrapped, EncryptionContext: map[string]*string{"app": new("web")},
			Role: "arn:aws:iam::111122223333:role/admin", AwsProfile: "admin",
		}, []string{"Credential=aws-id/", `"KeyId":"` + arn, `{"app":"web"}`}},
		resource: {&gcpkms.MasterKey{ResourceID: resource, EncryptedKey: wrapped}, []string{resource + ":decrypt Bearer google-token"}},
		inVault:  {vault, []string{"/v1/teams/transit/decrypt/k vault-token"}},
	} {
		keys, file := listing(t, "apps", listed), fileFor(t, secret("name: a"), test.key)
		require.NoError(t, open(t, keys.For("apps/a", Confinement{}), file))
		require.NoError(t, open(t, keys.For("apps/b", Confinement{}), file))
		assert.ErrorContains(t, open(t, keys.For("other", Confinement{}), file), listed+`", and this path has none of its keys`)
		requests := s.take()
		require.Len(t, requests, 1, "neither a second request, nor one for the file's role")
		for _, want := range test.want {
			assert.Contains(t, requests[0], want)
		}
	}
}

func TestFileCannotChooseAnotherKeyOrAddress(t *testing.T) {
	other, s := startService(t), startService(t)
	listed, _ := s.vault("transit", "k")
	vault := func(s *service, engine, name string) keys.MasterKey {
		_, key := s.vault(engine, name)
		return key
	}
	ring := listing(t, "", listed, "", arn, "", resource).For("a", Confinement{})
	for _, key := range []keys.MasterKey{
		vault(other, "transit", "k"), vault(s, "transit", "k2"), vault(s, "other", "k"), vault(s, "transit", "k/../../../sys/seal"),
		&kms.MasterKey{Arn: arn + "5", EncryptedKey: wrapped}, &gcpkms.MasterKey{ResourceID: resource + "2", EncryptedKey: wrapped},
	} {
		assert.ErrorContains(t, open(t, ring, fileFor(t, secret("name: a"), key)), "--sops-key", key.ToString())
	}
	assert.Empty(t, s.take())

	require.NoError(t, open(t, ring, fileFor(t, secret("name: a"), vault(other, "transit", "k"), vault(s, "transit", "k"))))
	assert.Len(t, s.take(), 1)
	assert.Empty(t, other.take())
}

func TestServiceKeysConfineTeamsAsAgeKeysDo(t *testing.T) {
	s := startService(t)
	listed, key := s.vault("transit", "k")
	own, foreign := fileFor(t, secret("name: a, namespace: team"), key), fileFor(t, secret("name: a, namespace: infra"), key)
	assert.NoError(t, open(t, listing(t, "teams/a2", listed).For("teams/a2", team), foreign))

	shared := listing(t, "teams/a2", listed, "infra", listed)
	assert.NoError(t, open(t, shared.For("infra", Confinement{}), foreign))
	assert.ErrorContains(t, open(t, shared.For("teams/a2", team), foreign), "shares", "although its data key is cached")
	assert.NoError(t, open(t, shared.For("teams/a2", team), own))

	s.refuse(true)
	assert.ErrorIs(t, open(t, listing(t, "teams/a2", listed).For("teams/a2", team), own), ErrService)
	assert.ErrorIs(t, open(t, listing(t, "", listed).For("teams/a2", team), own), ErrService)

	for one, same := range map[string]string{
		arn: arn + "+arn:aws:iam::111122223333:role/a=b",
		"arn:aws:kms:eu-west-1:111122223333:key/mrk-12": "arn:aws:kms:us-east-1:111122223333:key/mrk-12",
		"https://v.example/keys/k/1":                    "https://V.example/keys/K",
	} {
		assert.Empty(t, listing(t, "teams/a2", one, "infra", same).For("teams/a2", team).own, one)
	}
}

func TestRefusalIsNotKeptAndTheTokenFileIsReadAgain(t *testing.T) {
	s := startService(t)
	listed, key := s.vault("transit", "k")
	keys, token := listing(t, "", listed), filepath.Join(t.TempDir(), "token")
	file := fileFor(t, secret("name: a"), key, key, key)
	t.Setenv(vaultTokenFile, token)
	assert.ErrorContains(t, open(t, keys.For("a", Confinement{}), file), vaultTokenFile)

	s.refuse(true)
	require.NoError(t, os.WriteFile(token, []byte("expired\n"), 0o600))
	err := open(t, keys.For("a", Confinement{}), file)
	assert.ErrorContains(t, err, "permission denied")
	assert.NotContains(t, err.Error(), "expired")
	assert.Len(t, s.take(), 1)

	s.refuse(false)
	require.NoError(t, os.WriteFile(token, []byte("renewed\n"), 0o600))
	require.NoError(t, open(t, keys.For("a", Confinement{}), file))
	assert.Contains(t, s.take()[0], " renewed ")
}

func TestRenderAsksAnUnreachableServiceOnce(t *testing.T) {
	s := startService(t)
	listed, key := s.vault("transit", "k")
	s.Close()
	keys, file := listing(t, "", listed), fileFor(t, secret("name: a"), key)
	ring := keys.For("a", Confinement{})
	first := open(t, ring, file)
	require.ErrorIs(t, first, ErrService)
	assert.Same(t, first, open(t, ring, file))
	assert.NotSame(t, first, open(t, keys.For("a", Confinement{}), file))
}

type azureToken string

func (t azureToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// The request gets a static token here, since Azure's default credential would look for one on the network.
func TestAzureKeyTakesOnlyItsVersionFromTheFile(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer static" {
			w.Header().Set("WWW-Authenticate", `Bearer authorization="https://login.example/tenant", resource="https://vault.example"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"value": base64.RawURLEncoding.EncodeToString([]byte(r.URL.Path))})
	}))
	defer server.Close()
	envelope := func(version string) Envelope {
		e, _ := envelopeOf(&azkv.MasterKey{VaultURL: server.URL + "/", Name: "K", Version: version, EncryptedKey: "AA"})
		return e
	}
	key, _ := parseServiceKey(server.URL + "/keys/k")
	pinned, _ := parseServiceKey(server.URL + "/keys/k/0a")
	assert.True(t, key.fits(envelope("0b")))
	assert.False(t, key.fits(envelope("../other/0b")))
	assert.True(t, pinned.fits(envelope("0a")))
	assert.False(t, pinned.fits(envelope("0b")))

	request, err := key.request(envelope("0b"))
	require.NoError(t, err)
	azkv.NewTokenCredential(azureToken("static")).ApplyToMasterKey(request.(*azkv.MasterKey))
	azkv.NewClientOptions(&azkeys.ClientOptions{
		ClientOptions: azcore.ClientOptions{Transport: server.Client()}, DisableChallengeResourceVerification: true,
	}).ApplyToMasterKey(request.(*azkv.MasterKey))
	asked, err := request.DecryptContext(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "/keys/k/0b/decrypt", string(asked))
}

func TestOnlyWholeKeysCanBeListed(t *testing.T) {
	for _, text := range []string{
		"", "hvs.token", "https://vault.example", "https://vault.example/v1/transit/keys/*", "https://u:p@vault.example/v1/transit/keys/k",
		"https://vault.example/v1/../keys/k", "http://v.example/keys/k", "alias/k", arn + "+admin", "projects/p/locations/l/keyRings/r",
	} {
		err := new(Keys).AddService("", text)
		assert.ErrorContains(t, err, "it names no key", text)
		assert.NotContains(t, err.Error(), cmp.Or(text, "\x00"))
	}
}

func TestChildHasTheKeysOfItsParentsAndOfItsSecret(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	file := encrypt(t, identity, "password: plaintext", sops.Metadata{})
	tree := Confinement{
		Accounts: map[string]string{"prod": "", "ks:a/team": "team", "ks:b/inner": "team"},
		Parents:  map[string]string{"ks:a/team": "prod", "ks:b/inner": "ks:a/team"},
	}
	for paths, want := range map[string]bool{"": true, "prod": true, "ks:a/*": true, "test": false, "*/team": false, "ks:b/inner": false} {
		var keys Keys
		require.NoError(t, keys.Add(paths, []byte(identity.String())))
		assert.Equal(t, want, open(t, keys.For("ks:b/inner", tree), file) == nil, paths)
	}

	tree.Account, tree.Namespaces = "team", []string{"team"}
	assert.Empty(t, tree.foreignPath("ks:b/inner", "prod/team/a.yaml"))
	ring, err := new(Keys).For("ks:b/inner", tree).WithSecret(map[string][]byte{
		"a.agekey": []byte(identity.String()), "sops.vault-token": []byte("unused"),
	})
	require.NoError(t, err)
	assert.NoError(t, open(t, ring, file))
	_, err = ring.WithSecret(map[string][]byte{"b.agekey": []byte("text")})
	assert.ErrorContains(t, err, `"b.agekey" of the decryption Secret: it is no age key file`)
}
