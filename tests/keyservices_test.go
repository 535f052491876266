package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

const vaultToken = "a-token-of-the-tests"

// keyService is a program on loopback, behind a proxy that counts its requests.
type keyService struct {
	*httptest.Server
	requests atomic.Int64
	refuses  atomic.Bool
}

// startKeyService replaces PORT in the arguments. The program is ready once a GET of the path succeeds.
func startKeyService(e *Env, program, readyPath string, args ...string) *keyService {
	port, err := controlplane.FreePort()
	require.NoError(e.T, err)
	command := exec.CommandContext(e.T.Context(), e.Tool(program))
	for _, arg := range args {
		command.Args = append(command.Args, strings.ReplaceAll(arg, "PORT", fmt.Sprint(port)))
	}
	command.Env = append(slices.Clone(e.Variables), "HOME="+e.T.TempDir())
	require.NoError(e.T, command.Start())
	e.T.Cleanup(func() { _ = command.Wait() })
	address := &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)}
	e.Eventually(func(c *assert.CollectT) {
		response, err := http.Get(address.String() + readyPath)
		require.NoError(c, err)
		assert.NoError(c, response.Body.Close())
		assert.Equal(c, http.StatusOK, response.StatusCode)
	})
	s, proxy := &keyService{}, httputil.NewSingleHostReverseProxy(address)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.requests.Add(1); s.refuses.Load() {
			http.Error(w, "closed for now", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	e.T.Cleanup(s.Close)
	return s
}

// newAWSKey returns the ARN of a new key in moto, which takes the service and the region from a signature that it does not check.
func newAWSKey(t *testing.T, moto *keyService) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, moto.URL, strings.NewReader("{}"))
	require.NoError(t, err)
	request.Header.Set("X-Amz-Target", "TrentService.CreateKey")
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/eu-west-1/kms/aws4_request, Signature=0")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	var created struct{ KeyMetadata struct{ Arn string } }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&created))
	return created.KeyMetadata.Arn
}

func TestListedKeysOfVaultAndAWSDecryptAndAreAskedOnce(t *testing.T) {
	e := New(t)
	e.Variables = append(e.Variables, "VAULT_TOKEN="+vaultToken, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true", "SOPS_DISABLE_VERSION_CHECK=true", "DBUS_SESSION_BUS_ADDRESS=disabled:")
	moto := startKeyService(e, "moto_server", "/moto-api/", "--host=127.0.0.1", "--port=PORT")
	vault := startKeyService(e, "vault", "/v1/sys/health",
		"server", "-dev", "-dev-no-store-token", "-dev-root-token-id="+vaultToken, "-dev-listen-address=127.0.0.1:PORT")
	e.Variables = append(e.Variables, "AWS_ENDPOINT_URL="+moto.URL, "VAULT_ADDR="+vault.URL)
	e.Eventually(func(c *assert.CollectT) { // The root token is made after the server turns healthy.
		command := exec.Command(e.Tool("vault"), "secrets", "enable", "transit")
		command.Env = append(slices.Clone(e.Variables), "HOME="+t.TempDir())
		assert.NoError(c, command.Run())
	})
	encrypt := func(name string, args ...string) string {
		plain := filepath.Join(t.TempDir(), "a.yaml")
		require.NoError(t, os.WriteFile(plain, []byte(valueMap(name, "plaintext-"+name)), 0o600))
		return e.Program("sops", slices.Concat([]string{"encrypt", onlyData}, args, []string{plain})...)
	}
	inVault, inAWS := vault.URL+"/v1/transit/keys/listed", newAWSKey(t, moto)
	files := Files{
		"holdfast.yaml": Config("path: vault", "path: aws"),
		"vault/a.yaml":  encrypt("vault", "--hc-vault-transit", inVault),
		"aws/a.yaml":    encrypt("aws", "--kms", inAWS, "--encryption-context", "app:web"),
	}
	unlisted := encrypt("unlisted", "--hc-vault-transit", vault.URL+"/v1/transit/keys/unlisted")
	keys := "--sops-key=vault=" + inVault + "," + inAWS + "+arn:aws:iam::123456789012:role/a=b"

	vault.refuses.Store(true)
	moto.requests.Store(0)
	daemon := e.Start(keys)
	revision := e.Commit(files)
	assertContainsAll(t, e.AwaitReason("vault", revision, status.RenderFailed).Condition(status.Ready).Message, inVault, "closed for now")
	vault.refuses.Store(false)
	e.AwaitReady(revision)
	assert.Equal(t, "plaintext-vault", e.Field("configmap/vault", ".data.value"))
	assert.Equal(t, "plaintext-aws", e.Field("configmap/aws", ".data.value"))
	assert.EqualValues(t, 2, moto.requests.Load(), "one assumes the role, and one decrypts")

	asked := vault.requests.Load() + moto.requests.Load()
	e.Deploy(Files{"vault/b.yaml": valueMap("b", "more"), "aws/c.yaml": valueMap("c", "more")})
	revision = e.Commit(Files{"vault/unlisted.yaml": unlisted, "aws/copy.yaml": files["vault/a.yaml"]})
	for _, name := range []string{"vault", "aws"} {
		assert.Contains(t, e.AwaitReason(name, revision, status.RenderFailed).Condition(status.Ready).Message, "has none of its keys")
	}
	e.Succeed("validate", "--no-decrypt", keys)
	assert.Equal(t, asked, vault.requests.Load()+moto.requests.Load())
	for _, secret := range []string{"plaintext-", vaultToken} {
		assert.NotContains(t, daemon.Log()+storedState(e), secret)
	}
	assertRefused(e, 2, "--sops-key, item 1: it names no key", "render", "--sops-key", vault.URL)
}
