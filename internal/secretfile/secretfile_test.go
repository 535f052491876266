package secretfile

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, name, content string) {
	t.Helper()
	assert.NoError(t, os.WriteFile(name, []byte(content), 0o600))
}

func TestTheLastGoodValueOutlastsAnUnusableFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name := filepath.Join(t.TempDir(), "secret")
		parse := func(content []byte) (string, error) {
			if !strings.HasPrefix(string(content), "good") {
				return "", errors.New("it is not good")
			}
			return string(content), nil
		}
		_, err := Load(File("--secret", name), parse)
		require.ErrorContains(t, err, "--secret")
		write(t, name, "good at first")
		value, err := Load(File("--secret", name), parse)
		require.NoError(t, err)

		for problem, spoil := range map[string]func(){
			"no such file": func() { require.NoError(t, os.Remove(name)) },
			"is empty":     func() { write(t, name, "\n") },
			"not good":     func() { write(t, name, "go") },
		} {
			before := value.Get()
			spoil()
			kept, err := value.Strict()
			require.NoError(t, err, problem)
			assert.Equal(t, before, kept)

			time.Sleep(grace)
			_, err = value.Strict()
			require.ErrorContains(t, err, problem)
			assert.Equal(t, before, value.Get())

			write(t, name, "good after "+problem)
			assert.Equal(t, "good after "+problem, value.Get())
		}
	})
}

func TestAFileThatIsBeingWrittenIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name := filepath.Join(t.TempDir(), "token")
		write(t, name, "old\n")
		token, err := Text(File("TOKEN_FILE", name))
		require.NoError(t, err)
		write(t, name, "ne")
		time.AfterFunc(settling/2, func() { write(t, name, "new\n") })
		assert.Equal(t, "new", token())
	})
}

func TestAPipeIsReadOnce(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	_, err = writer.WriteString("piped")
	require.NoError(t, errors.Join(err, writer.Close()))
	for range 2 {
		token, err := Text(File("TOKEN_FILE", fmt.Sprint("/dev/fd/", reader.Fd())))
		require.NoError(t, err)
		assert.Equal(t, "piped", token())
	}
}

func TestAnAuthorityThatIsAddedIsTrusted(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	authority := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	name := filepath.Join(t.TempDir(), "ca.pem")
	write(t, name, "")
	transport, err := Trusting(File("--git-ca-file", name))
	require.NoError(t, err)
	get := func() error {
		response, err := (&http.Client{Transport: transport}).Get(server.URL)
		if err == nil {
			err = response.Body.Close()
		}
		return err
	}
	require.ErrorContains(t, get(), "certificate")
	write(t, name, authority+authority[:100])
	require.ErrorContains(t, get(), "certificate", "half a bundle is not taken")
	write(t, name, authority)
	require.NoError(t, get())
}

func TestTheGraceCountsFromTheChangeAndNotFromTheNextUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, deleted := range []bool{false, true} {
			name := filepath.Join(t.TempDir(), "signers")
			write(t, name, "trusted")
			value, err := Load(File("--verify-keys", name), func(content []byte) (string, error) { return string(content), nil })
			require.NoError(t, err)
			changed := name
			if write(t, name, ""); deleted {
				changed = filepath.Dir(name)
				require.NoError(t, os.Remove(name))
			}
			require.NoError(t, os.Chtimes(changed, time.Now(), time.Now()))
			time.Sleep(grace)
			_, err = value.Strict()
			assert.Error(t, err)
		}
	})
}
