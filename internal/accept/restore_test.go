package accept

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
)

func TestRestoredSettingsGoIntoThePathsOwnItem(t *testing.T) {
	const defaults = "defaults:\n  helm: {releaseName: all, generation: x}\n"
	for name, c := range map[string]struct{ earlier, now, want string }{
		"a version that looks like a number": {
			"paths:\n  - path: app\n    helm: {version: '1.10'}\n",
			"paths:\n  - path: ./app/ # Ours.\n    serviceAccount: a/b\n    helm: {version: 2.0.0, generation: two}\n",
			"paths:\n  - path: ./app/ # Ours.\n    serviceAccount: a/b\n    helm: {version: \"1.10\", generation: two}\n",
		},
		"a path that only a pattern matches": {
			defaults + "paths:\n  - {path: a*, helm: {values: {size: 12345678}}}\n",
			defaults + "paths:\n  - {path: a*, helm: {values: {size: 1}}}\n",
			defaults + "paths:\n  - {path: a*, helm: {values: {size: 1}}}\n  - path: app\n" +
				"    helm:\n      values:\n        size: 12345678\n",
		},
		"a bare name": {
			"paths:\n  - {path: app, namespace: old}\n",
			"paths:\n  - app\n  - other\n",
			"paths:\n  - path: app\n    namespace: old\n  - other\n",
		},
		"a key that is new": {
			"paths: [app]\n",
			"paths:\r\n  - path: app\r\n    type: plain\r\n    drift: revert\r\n",
			"paths:\r\n  - path: app\r\n    drift: revert\r\n",
		},
	} {
		repository := fstest.MapFS{"app/a.yaml": {}}
		settingsIn := func(text string) config.Path {
			repository[config.DefaultFile] = &fstest.MapFile{Data: []byte(text)}
			configuration, err := config.LoadFor(repository, "", config.Cluster{})
			require.NoError(t, err, name)
			return configuration.Paths[0]
		}
		earlier, now := settingsIn(c.earlier), settingsIn(c.now)
		ways, err := RestoreSettings(repository, config.DefaultFile, now, now.RenderedAs(earlier))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, string(ways[0][config.DefaultFile]), name)
		assert.Equal(t, now.RenderedAs(earlier), settingsIn(c.want), name)
	}
}
