package render

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDockerHubLoginIsFoundUnderAnyOfItsNames(t *testing.T) {
	for _, key := range []string{"https://index.docker.io/v1/", "docker.io", "registry-1.docker.io"} {
		r := &remotes{registryConfig: current([]byte(`{"auths": {"`+key+`": {"auth": "dTpw"}}}`), nil)}
		login, err := r.login(t.Context(), "registry-1.docker.io")
		require.NoError(t, err)
		assert.Equal(t, "p", login.Password, key)
		login, err = r.login(t.Context(), "registry.example.com")
		require.NoError(t, err)
		assert.Empty(t, login)
	}
}
