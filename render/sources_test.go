package render

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

func (f files) packed(t *testing.T) []byte {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	for name, content := range f {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600}))
		_, err := io.WriteString(archive, content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, compressed.Close())
	return data.Bytes()
}

func serveForTest(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// newRegistry returns the URL of an OCI repository named web, whose blobs are served by another host.
func newRegistry(t *testing.T) (address string, push func(tag, mediaType string, layer []byte) string) {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	storage := serveForTest(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		inner.ServeHTTP(w, r)
	})
	front := serveForTest(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != login.Password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.Contains(r.URL.Path, "/blobs/") || strings.HasSuffix(r.URL.Path, "/manifests/moved") {
			http.Redirect(w, r, storage+r.URL.Path, http.StatusTemporaryRedirect)
		} else {
			inner.ServeHTTP(w, r)
		}
	})
	repository, err := remote.NewRepository(strings.TrimPrefix(storage, "http://") + "/charts/web")
	require.NoError(t, err)
	repository.PlainHTTP = true
	return strings.Replace(front, "http", "oci", 1) + "/charts/web", func(tag, mediaType string, layer []byte) string {
		blob, err := oras.PushBytes(t.Context(), repository, mediaType, layer)
		require.NoError(t, err)
		manifest, err := oras.PackManifest(t.Context(), repository, oras.PackManifestVersion1_1, "application/vnd.test",
			oras.PackManifestOptions{Layers: []ocispec.Descriptor{blob}})
		require.NoError(t, err)
		require.NoError(t, repository.Tag(t.Context(), manifest, tag))
		return manifest.Digest.String()
	}
}

var login = recipe.Login{Username: "user", Password: "open-sesame"}

func TestGitSourceFollowsItsRef(t *testing.T) {
	_, repo := gitRepo(t)
	commits := map[string]string{}
	release := func(name string, tagArguments ...string) {
		hash, err := repo.Commit(name, files{"app/a.yaml": configMap(name)})
		require.NoError(t, err)
		if commits[name] = hash; len(tagArguments) > 0 {
			_, err = repo.Git(append([]string{"tag"}, tagArguments...)...)
			require.NoError(t, err)
			_, err = repo.Git("push", "--tags", repo.BareDir())
			require.NoError(t, err)
		}
	}
	release("one", "v1.0.0")
	release("two", "-a", "-m", "two", "v1.10.0")
	release("three", "v2.0.0-rc.1")
	release("tip")
	r := newRenderer(t, Options{AllowRemote: []string{repo.URL()}})
	at := func(ref recipe.Ref) recipe.Part {
		return recipe.Part{Tool: recipe.Flux, Folder: "app", Source: recipe.Source{Kind: recipe.Git, URL: repo.URL(), Ref: ref}}
	}
	for ref, want := range map[recipe.Ref]string{
		{}: "HEAD@tip", {Branch: "main"}: "main@tip", {Tag: "v1.10.0"}: "v1.10.0@two", {SemVer: "*"}: "v1.10.0@two",
		{SemVer: ">=0.0.0-0", SemVerFilter: "rc"}: "v2.0.0-rc.1@three", {Commit: commits["one"]}: "@one",
		{Name: "1.x"}: "v1.10.0@two", {Name: "refs/tags/v1.0.0"}: "v1.0.0@one", {Name: commits["three"][:8]}: "@three",
	} {
		result := files{}.build(t, r, at(ref))
		short, name, _ := strings.Cut(want, "@")
		assert.Equal(t, []string{name + " " + repo.URL() + "//app/a.yaml:1"}, places(result), ref)
		assert.Equal(t, []recipe.Revision{{Source: repo.URL(), Revision: strings.TrimPrefix(short+"@sha1:"+commits[name], "@")}},
			result.Revisions)
		assert.Equal(t, ref.Commit != "", result.Inputs.Due().IsZero(), ref)
	}
	release("newer")
	assert.Equal(t, []string{"tip"}, names(files{}.build(t, r, at(recipe.Ref{Branch: "main"}))))
	expireCache(r)
	assert.Equal(t, []string{"newer"}, names(files{}.build(t, r, at(recipe.Ref{Branch: "main"}))))
	assert.Contains(t, files{}.refusal(t, r, at(recipe.Ref{Branch: "gone"})), `no branch or tag that is or fits "gone"`)
	assert.Contains(t, files{}.refusal(t, shared, at(recipe.Ref{})), "--allow-remote")
}

func TestGitSourceWithAKeyIsFetchedOverSSH(t *testing.T) {
	server, repo := gitRepo(t)
	_, err := repo.Commit("Add", files{"app/a.yaml": configMap("a")})
	require.NoError(t, err)
	login := recipe.Login{SSHKey: string(server.SSHKey()), KnownHosts: strings.Join(server.KnownHosts(), "\n")}
	with := func(login recipe.Login) recipe.Part {
		return recipe.Part{Tool: recipe.Flux, Folder: "app", Source: recipe.Source{Kind: recipe.Git, URL: repo.SSHURL(), Login: login}}
	}
	r := newRenderer(t, Options{AllowRemote: []string{repo.SSHURL()}})
	assert.Equal(t, []string{"a"}, names(files{}.build(t, r, with(login))))

	other, _ := gitRepo(t)
	assert.Contains(t, files{}.refusal(t, r, with(recipe.Login{SSHKey: string(other.SSHKey()), KnownHosts: login.KnownHosts})), "refused")
	assert.Contains(t, files{}.refusal(t, r, with(recipe.Login{SSHKey: login.SSHKey, KnownHosts: other.KnownHosts()[0]})), "is not in")
	onlyHTTPS := newRenderer(t, Options{AllowRemote: []string{"https://127.0.0.1"}})
	assert.Regexp(t, `ssh://127.0.0.1:\d+/.*--allow-remote`, files{}.refusal(t, onlyHTTPS, with(login)), "it has a port of its own")
}

func TestOCISourceIsFetchedWithOneListedPrefix(t *testing.T) {
	address, push := newRegistry(t)
	const content = "application/vnd.cncf.flux.content.v1.tar+gzip"
	first := push("1.0.0", content, files{"./app/a.yaml": configMap("first")}.packed(t))
	second := push("1.1.0", content, files{"app/a.yaml": configMap("second")}.packed(t))
	push("moved", content, files{"app/a.yaml": configMap("moved")}.packed(t))
	push("outside", content, files{"../a.yaml": ""}.packed(t))
	r := newRenderer(t, Options{AllowRemote: []string{address}})
	at := func(ref recipe.Ref) recipe.Part {
		return recipe.Part{Tool: recipe.Flux, Folder: "app", Source: recipe.Source{Kind: recipe.OCI, URL: address, Ref: ref, Login: login}}
	}
	result := files{}.build(t, r, at(recipe.Ref{SemVer: "1.x"}))
	assert.Equal(t, []string{"second"}, names(result))
	assert.Equal(t, []recipe.Revision{{Source: address, Revision: "1.1.0@" + second}}, result.Revisions)
	assert.False(t, result.Inputs.Due().IsZero())
	result = files{}.build(t, r, at(recipe.Ref{Digest: first}))
	assert.Equal(t, []string{"first"}, names(result))
	assert.True(t, result.Inputs.Due().IsZero())

	push("1.2.0", content, files{"app/a.yaml": configMap("third")}.packed(t))
	expireCache(r)
	assert.Equal(t, []string{"third"}, names(files{}.build(t, r, at(recipe.Ref{SemVer: "1.x"}))))

	assert.Contains(t, files{}.refusal(t, r, at(recipe.Ref{Tag: "moved"})), "does not list", "nothing checks a manifest by tag")
	assert.Contains(t, files{}.refusal(t, r, at(recipe.Ref{Tag: "outside"})), "leads out of it")
	anonymous := at(recipe.Ref{Digest: first})
	anonymous.Source.Login = recipe.Login{}
	assert.Contains(t, files{}.refusal(t, r, anonymous), "credential", "the cache serves only those who have the login")
}

func TestChartComesFromARegistry(t *testing.T) {
	address, push := newRegistry(t)
	push("1.0.0", chartLayerTypes[0], chartFiles("web", "1.0.0").packed(t))
	manifest := push("1.1.0_build", chartLayerTypes[0], chartFiles("web", "1.1.0+build").packed(t))
	r, repo := newRenderer(t, Options{AllowRemote: []string{address}}), strings.TrimSuffix(address, "/web")

	result := files{}.build(t, r, recipe.Part{
		Tool: recipe.Helm, Source: recipe.Source{Kind: recipe.ChartRepository, URL: repo, Login: login},
		Chart: recipe.Chart{Name: "web", Version: "^1", ValuesFiles: []string{"values.yaml", "big.yaml"}, FilesReplaceDefaults: true},
	})
	assert.Equal(t, []recipe.Revision{{Source: address, Revision: "1.1.0+build"}}, result.Revisions)
	assert.JSONEq(t, `{"a": "big", "b": "own"}`, valuesOf(t, result))

	artifact := recipe.Source{Kind: recipe.OCI, URL: address, Ref: recipe.Ref{SemVer: "1.x"}, Login: login}
	result = files{}.build(t, r, recipe.Part{Tool: recipe.Helm, Source: artifact, Chart: recipe.Chart{VersionFromRevision: true}})
	assert.Contains(t, contents(result)[2], `"version":"1.1.0+`+strings.TrimPrefix(manifest, "sha256:")[:12]+`"`)
	assert.Len(t, files{}.build(t, r, recipe.Part{Source: artifact, Folder: "."}).Objects, 3)
}

func TestChartRangeFollowsTheIndex(t *testing.T) {
	archives := map[string][]byte{}
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0", "2.0.0", "3.0.0"} {
		archives["/"+version] = chartFiles("web", version).packed(t)
	}
	storage := serveForTest(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(archives[r.URL.Path]) })
	entry := func(version, sum string) string {
		return fmt.Sprintf("{version: %s, urls: [%[1]s], digest: '%s'},", version, sum)
	}
	checked := func(version string) string { return entry(version, digest.Of(archives["/"+version])) }
	var entries atomic.Value
	entries.Store(checked("1.0.0") + checked("1.1.0") + entry("2.0.0", "") + entry("3.0.0", digest.Of("other")))
	repo := serveForTest(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			_, _ = fmt.Fprintf(w, "entries: {web: [%s]}", entries.Load())
		} else {
			http.Redirect(w, r, storage+r.URL.Path, http.StatusFound)
		}
	})
	r := newRenderer(t, Options{AllowRemote: []string{repo}})
	at := func(version string) recipe.Part {
		return recipe.Part{
			Tool: recipe.Helm, Source: recipe.Source{Kind: recipe.ChartRepository, URL: repo},
			Chart: recipe.Chart{Name: "web", Version: version},
		}
	}
	_, err := r.Render(t.Context(), files{}.snapshot(t), Request{Path: "web", Helm: Helm{Chart: "web", Repo: repo, Version: "1.0.0"}})
	assert.ErrorContains(t, err, "it redirects to", "only a recipe follows a host to its storage")
	assert.True(t, files{}.build(t, r, at("1.0.0")).Inputs.Due().IsZero())
	result := files{}.build(t, r, at("1.x"))
	assert.Equal(t, "1.1.0", result.Revisions[0].Revision)
	assert.False(t, result.Inputs.Due().IsZero())
	assert.Contains(t, files{}.refusal(t, r, at("2.x")), "it redirects to")
	assert.Contains(t, files{}.refusal(t, r, at("")), "does not have the digest")
	assert.Contains(t, files{}.refusal(t, r, at("9.x")), `no version is within "9.x"`)

	entries.Store(checked("1.2.0"))
	expireCache(r)
	wrapper := files{"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, " +
		"dependencies: [{name: web, version: ^1, repository: '" + repo + "'}]}"}
	assert.Equal(t, "1.2.0", wrapper.build(t, r, recipe.Part{Folder: "app"}).Revisions[0].Revision)
}

func TestWhereAListedHostMaySendTheClient(t *testing.T) {
	parse := func(text string) *url.URL {
		u, err := url.Parse(text)
		require.NoError(t, err)
		return u
	}
	for to, want := range map[string]bool{
		"https://storage.example/a": true, "http://storage.example/a": false, "https://localhost/a": false, "https://[fe80::1]/a": false,
	} {
		assert.Equal(t, want, mayBeStorage(parse("https://registry.example"), parse(to)), to)
	}
	for to, want := range map[string]bool{
		"registry.example.com:5000 https://example.com/jwt": true, "registry-1.docker.io https://auth.docker.io/token": true,
		"registry.example.com http://example.com/jwt": false, "registry.example.com https://example.com:8200/jwt": false,
		"ours.azurecr.io https://theirs.azurecr.io/token": false, "registry.example.com https://auth.docker.io/token": false,
		"example.co.uk https://co.uk/token": false, "registry.apps.example.com https://team.apps.example.com/token": false,
	} {
		registry, service, _ := strings.Cut(to, " ")
		assert.Equal(t, want, isTokenService(registry, parse(service)), to)
	}
}

func TestOfflineRenderListsWhatItNeeds(t *testing.T) {
	host, requests := webServer(t)
	r := newRenderer(t, Options{Offline: true, AllowRemote: []string{host}})
	f := files{
		"app/kustomization.yaml": strings.ReplaceAll(`resources: [a.yaml, "HOST/file.json?token=x", "HOST/org/repo/base?ref=v1"]
components: [HOST/other.git//part]
helmCharts: [{name: web, repo: HOST/inflated, version: 1.x}]
configMapGenerator: [{name: b, files: [HOST/board.json], options: {disableNameSuffixHash: true}}]`, "HOST", host),
		"app/a.yaml":                 configMap("a"),
		"patched/kustomization.yaml": "{resources: [" + host + "/file.yaml], patches: [{path: ../app/a.yaml}]}",
		"chart/Chart.yaml": strings.ReplaceAll("{apiVersion: v2, name: app, version: 1.0.0, dependencies: "+
			"[{name: a, version: ^1, repository: 'HOST/a/'}, {name: b, version: 1.0.0, repository: 'HOST/b'}]}", "HOST", host),
	}
	needs := func(part recipe.Part, objects int) string {
		result := f.build(t, r, part)
		assert.Len(t, result.Objects, objects)
		return strings.ReplaceAll(strings.Join(result.Needs, " "), host, "")
	}
	assert.Equal(t, "/board.json /file.json /inflated /org/repo/base /other.git//part", needs(fluxPart("app"), 2))
	assert.Equal(t, "/file.yaml", needs(fluxPart("patched"), 0))
	assert.Equal(t, "/a/ /b", needs(recipe.Part{Folder: "chart"}, 0))
	assert.Equal(t, "/one https://git.example/org/two", needs(recipe.Part{Tool: recipe.Flux, Source: recipe.Source{
		Kind: recipe.Composition, Copies: []recipe.Copy{
			{Source: recipe.Source{Kind: recipe.Git, URL: host + "/one"}},
			{Source: recipe.Source{Kind: recipe.Git, URL: "git@git.example:org/two"}},
		},
	}}, 0))
	assert.Equal(t, "/charts", needs(recipe.Part{
		Source: recipe.Source{Kind: recipe.ChartRepository, URL: host + "/charts"}, Chart: recipe.Chart{Name: "web"},
	}, 0))

	f["app/a.yaml"] = "kind: {"
	assert.Contains(t, f.refusal(t, r, fluxPart("app")), "app/a.yaml")
	_, err := r.Fetch(t.Context(), recipe.Source{Kind: recipe.Git, URL: host})
	assert.ErrorIs(t, err, ErrOffline)
	assert.Zero(t, requests.Load())
}
