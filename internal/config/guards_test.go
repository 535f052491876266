package config

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheLooserDirectionIsCalledOut(t *testing.T) {
	load := func(settings string) []Path {
		text := "{version: 1, paths: [{path: a, " + settings + "}, {path: b}]}"
		configuration, err := LoadFor(fstest.MapFS{DefaultFile: {Data: []byte(text)}}, "", Cluster{Name: "default"})
		require.NoError(t, err)
		return configuration.Paths
	}
	for _, c := range [][2]string{
		{"serviceAccount: a/b", ""}, {"", "prune: always"}, {"prune: never", ""}, {"", "pruneLimit: 51"}, {"", "adopt: true"},
		{"", "recreate: true"}, {"apply: never", "apply: once"}, {"apply: once", ""}, {"drift: block", "drift: revert"}, {"", "drift: off"},
		{"unmanaged: block", "unmanaged: report"}, {"", "showValues: always"}, {"", "ignoreFields: [data]"}, {"", "ignoreManagers: [a]"},
		{"", "wait: false"}, {"onFailure: rollback", ""}, {"dependsOn: [b]", ""}, {"", "notify: [status]"}, {"", "expand: true"},
		{"type: helm-release", "type: helm"}, {"", "clusters: '*'"},
	} {
		strict, loose := load(c[0]), load(c[1])
		key, _, _ := strings.Cut(max(c[0], c[1]), ":")
		if lifted := Lifted(strict, loose); assert.Len(t, lifted, 1, c) {
			assert.True(t, strings.HasPrefix(lifted[0].Text, key+": "), lifted)
		}
		assert.Empty(t, Lifted(loose, strict), c)
	}
	// Without a selector, it goes to each daemon's own cluster, such as the hub.
	assert.Len(t, Lifted(load("clusters: holdfast.dev/cluster=default"), load("")), 1)
}
