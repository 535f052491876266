package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/memstate"
)

// viewWriter answers from a view, as an engine does.
type viewWriter struct{ *memstate.State }

func (w viewWriter) Status() status.Cluster                     { return w.View().Status() }
func (w viewWriter) Objects(path string) []managed.ObjectHealth { return w.View().Listing(path) }

func servingStates(tb testing.TB, states ...*memstate.State) *Dashboard {
	d := New(Options{Clusters: func() (clusters []Cluster) {
		for i, s := range states {
			clusters = append(clusters, Cluster{Name: fmt.Sprint("c", i), Store: &fake{}, Writer: viewWriter{s}, View: s.View()})
		}
		return clusters
	}})
	tb.Cleanup(d.Close)
	return d
}

func workload(name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s},
spec: {template: {spec: {containers: [{name: app, image: %q, args: [%s]}]}}}}`, name, image, strings.Repeat("--a-long-option=value,", 80))
}

func TestSearchFindsObjectsAcrossPathsAndClusters(t *testing.T) {
	one, other := memstate.New(t), memstate.New(t)
	one.Commit(config.Defaults("a"), config.Defaults("b"))
	one.Render("a", workload("old-web", "nginx:1.27"), memstate.ConfigMap("web-settings", "nginx"))
	one.Render("b", workload("api", "example.com/Web:2"))
	one.Apply("a")
	one.Apply("b")
	other.Deploy(config.Defaults("a"), workload("web", "nginx:1.25"))
	d, links := servingStates(t, one, other), regexp.MustCompile(`object\?cluster=(\w+)[^"]*;name=([\w-]+)`)
	found := func(query string) string {
		var names []string
		for _, match := range links.FindAllStringSubmatch(get(d, "/?"+query).Body.String(), -1) {
			names = append(names, match[1]+":"+match[2])
		}
		return strings.Join(names, " ")
	}
	for query, want := range map[string]string{
		"path=WEB":            "c1:web c0:web-settings c0:old-web c0:api",
		"path=web&cluster=c1": "c1:web",
		"path=nginx":          "c0:old-web c1:web",
		"path=nginx+old":      "c0:old-web",
		"path=cm/web":         "c0:web-settings",
		"path=deploy/web":     "c1:web c0:old-web",
		"path=long-option":    "",
		"path=+":              "",
	} {
		assert.Equal(t, want, found(query), query)
	}
	other.Deploy(config.Defaults("a"), workload("web", "caddy:2"))
	assert.Equal(t, "c0:old-web", found("path=nginx"))
	assert.Equal(t, "c1:web", found("path=caddy"))
}

// BenchmarkSearchOf10000Objects times the whole page for one key. "first" is a page that has just been opened, and has no index.
func BenchmarkSearchOf10000Objects(b *testing.B) {
	s := memstate.New(b)
	var paths []config.Path
	for i := range 200 {
		paths = append(paths, config.Defaults(fmt.Sprint("apps/app", i)))
	}
	s.Commit(paths...)
	for i, path := range paths {
		var manifests []string
		for j := range 50 {
			if name := fmt.Sprintf("web-%d-%d", i, j); j%5 == 0 {
				manifests = append(manifests, workload(name, fmt.Sprintf("example.com/shop/image%d:1.%d", i, j)))
			} else {
				manifests = append(manifests, memstate.ConfigMap(name, "value"))
			}
		}
		s.Render(path.Path, manifests...)
		s.Apply(path.Path)
	}
	require.Equal(b, 10000, s.View().ObjectCount())
	ask := func(d *Dashboard, text string) {
		response := get(d, "/?path="+url.QueryEscape(text))
		require.Equal(b, http.StatusOK, response.Code)
		require.Contains(b, response.Body.String(), "object?")
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			ask(servingStates(b, s), "image17")
		}
	})
	d := servingStates(b, s)
	ask(d, "image")
	for _, text := range []string{"w", "web-17", "deploy/web-17", "image17:1.4"} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				ask(d, text)
			}
		})
	}
}
