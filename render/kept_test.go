package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"
	getsops "github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	sopsyaml "github.com/getsops/sops/v3/stores/yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// pair renders each commit in parts and whole, and requires the same of both.
type pair struct {
	t              *testing.T
	commits        history
	inParts, whole *Renderer
}

func newPair(t *testing.T, size int, options Options) pair {
	return pair{t, newHistory(t), inPartsOf(t, size, options), inPartsOf(t, 0, options)}
}

func (p pair) render(f files, request Request) (Result, error) {
	p.t.Helper()
	return sameAsWhole(p.t, p.inParts, p.whole, p.commits.commit(f), request)
}

func (p pair) mustRender(f files, request Request) Result {
	p.t.Helper()
	result, err := p.render(f, request)
	require.NoError(p.t, err)
	return result
}

func TestAOneLineCommitCostsOnePartInEveryShape(t *testing.T) {
	p := newPair(t, partSize, Options{})
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			s := shape(3)
			p.t, p.inParts = t, newRenderer(t, Options{})
			first, second := p.mustRender(s.files, s.request), p.mustRender(s.version(2), s.request)
			assert.Greater(t, first.Details.Work.Built, 2)
			assert.Equal(t, parts.Work{Built: 1, Reused: first.Details.Work.Built - 1}, second.Details.Work)
			changed := 0
			for i, o := range second.Objects {
				if &o.JSON[0] != &first.Objects[i].JSON[0] {
					changed++
				}
			}
			assert.Equal(t, 1, changed, "objects with new bytes")
		})
	}
}

// folders is a root with the keys given over a, b and c, which hold the manifests given and two ConfigMaps each.
func folders(root string, more files) files {
	f := files{"app/kustomization.yaml": "resources: [a, b, c]\n" + root}
	for _, name := range []string{"a", "b", "c"} {
		f["app/"+name+"/kustomization.yaml"] = "resources: [all.yaml]\n" + more[name+" keys"]
		f["app/"+name+"/all.yaml"] = configMap(name+"1") + "---\n" + configMap(name+"2") + "---\n" + more[name]
	}
	for name, text := range more {
		if strings.Contains(name, "/") {
			f[name] = text
		}
	}
	return f
}

func pod(name, image, settings string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, image: %s, "+
		"envFrom: [{configMapRef: {name: %s}}]}]}}\n", name, image, settings)
}

func TestWhatReachesAcrossPartsGivesWhatTheWholeDoes(t *testing.T) {
	const (
		generator = "configMapGenerator: [{name: x, literals: [k=v]}]\n"
		local     = "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, annotations: {" + localConfig + ": 'true'}}}\n"
		account   = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: s}}\n"
		binding   = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: r}, " +
			"subjects: [{kind: ServiceAccount, name: s, namespace: red}]}\n---\n"
		patch     = "patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {patched: root}}'}]\n"
		rename    = `patches: [{target: {name: a1}, patch: '- {op: replace, path: /metadata/name, value: x}'}]` + "\n"
		renameX   = `patches: [{target: {name: x}, patch: '- {op: replace, path: /metadata/name, value: y2}'}]` + "\n"
		inOnePart = "labels: [{pairs: {k: v}, fields: [{path: metadata/labels, create: true}]}]\n"
	)
	charted := func(root string, f files) files {
		f["c keys"], f["app/c/charts/web/Chart.yaml"] = "helmCharts: [{name: web}]", "{apiVersion: v2, name: web, version: 1.0.0}"
		f["app/c/charts/web/templates/x.yaml"] = configMap("x")
		return folders(root, f)
	}
	user, x := pod("p", "web", "x"), configMap("x")
	p := newPair(t, 1, Options{})
	// Each has a text of its objects, or of its error, or why it is built whole.
	for name, c := range map[string]struct {
		files             files
		has, fails, whole string
	}{
		"a hash":              {files: folders("", files{"a": user, "b keys": generator}), has: `"configMapRef":{"name":"x-`},
		"a name from a patch": {files: folders("", files{"c": pod("p", "web", "a1"), "a keys": rename}), has: `Ref":{"name":"x"`},
		"a local object":      {files: folders("", files{"a": user, "b": local, "b keys": "namePrefix: b-"}), has: `Ref":{"name":"b-x"`},
		"two that fit": {
			files: folders("", files{"a": user, "b": x, "b keys": "namePrefix: b-", "c": x, "c keys": "namePrefix: c-"}),
			has:   `Ref":{"name":"x"`,
		},
		"one without a prefix": {
			files: folders("", files{"a": user + "---\n" + x, "a keys": "namePrefix: a-", "b keys": generator}),
			has:   `Ref":{"name":"a-x"`,
		},
		"two that are alike": {
			files: folders("", files{"a": user, "b keys": generator,
				"c":      strings.Replace(x, "name: x", "name: x\n  namespace: red", 1),
				"c keys": "namespace: default\n" + strings.NewReplacer("a1", "x", "value: x", "value: z").Replace(rename)}),
			fails: "fits several",
		},
		"a subject": {
			files: folders("", files{"a": binding, "b": account, "b keys": "namespace: red\nnamePrefix: b-"}),
			has:   `"name":"b-s","namespace":"red"}]`,
		},
		// An object that began in red hides the account that came there later.
		"a namespace's first": {
			files: folders("", files{
				"a": binding + account, "a keys": "namespace: red\nnamePrefix: a-\n" + inOnePart,
				"c": "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: red}}",
			}),
			has: `"name":"s","namespace":"red"}]`,
		},
		// A RoleBinding's subject in default sees the Pod that says so, but not the ConfigMaps that name no namespace.
		"default as it is written": {
			files: folders("", files{
				"a": strings.NewReplacer("Cluster", "", "{name: r}", "{name: r, namespace: blue}", "red", "default").Replace(binding),
				"b": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: s, namespace: red}}",
				"b keys": "namePrefix: b-\n" +
					`patches: [{target: {name: s}, patch: '- {op: add, path: /metadata/namespace, value: default}'}]`,
				"c": "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: default}}",
			}),
			has: `"name":"s","namespace":"default"}]`,
		},
		// By itself, the folder would take its own.
		"one of its own and another": {
			files: folders("", files{
				"a": user + "---\n" + x, "a keys": renameX + inOnePart,
				"b": x, "b keys": "namePrefix: b-",
				"c": x, "c keys": strings.Replace(renameX, "y2", "z2", 1),
			}),
			fails: "fits several",
		},
		"twice":                 {files: folders("", files{"a": x, "c": x}), fails: "is also declared"},
		"twice, once local":     {files: folders("", files{"a": x, "c": local}), fails: "is also declared"},
		"twice before the hash": {files: folders("", files{"a": x, "c keys": generator}), fails: "is also declared"},
		"an earlier name":       {files: folders(patch, files{"b": x, "b keys": "namePrefix: b-"}), has: `"patched":"root"`},
		"two earlier names": {
			files: folders(patch, files{"b": x, "b keys": "namePrefix: b-", "c": x, "c keys": "namePrefix: c-"}),
			fails: "kustomization.yaml",
		},
		"no target": {files: folders(patch, nil), fails: "kustomization.yaml"},
		"a broken idle patch": {
			files: folders(`patches: [{target: {name: z, labelSelector: "=="}, patch: '{kind: A}'}]`, nil),
			fails: "kustomization.yaml",
		},
		"a generator's name":       {files: folders(generator, files{"b": x, "b keys": "namePrefix: b-"}), fails: "kustomization.yaml"},
		"a chart's name":           {files: charted("namePrefix: top-", files{"a": user}), has: `Ref":{"name":"top-x"`},
		"twice, once from a chart": {files: charted("namespace: red", files{"a": x}), fails: "kustomization.yaml"},
		"a merge": {
			files: folders("configMapGenerator: [{name: x, behavior: merge, literals: [more=root]}]",
				files{"a": user, "c keys": generator}),
			has: `"more":"root"`,
		},
		"an image from a folder": {
			files: folders("images: [{name: mirror, newTag: '2'}]", files{"a": user, "a keys": "images: [{name: web, newName: mirror}]"}),
			has:   "mirror:2",
		},
		"a deletion": {
			files: folders(`patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a1}, $patch: delete}'}]`, nil),
		},
		"twice, and deleted": {
			files: folders(`patches: [{target: {name: x}, patch: '{kind: A, metadata: {name: any}, $patch: delete}'}]`,
				files{"a": x, "c": x}),
			fails: "is also declared",
		},
		"a new name": {files: folders(rename, nil), whole: "may rename"},
		"crds":       {files: folders("", files{"a keys": "crds: [crd.json]", "app/a/crd.json": "{}"}), whole: "crds"},
		"a made-up history": {
			files: folders("", files{"a": strings.Replace(local, localConfig, "internal.config.kubernetes.io/prefixes", 1)}),
			whole: "internal annotations",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p.t = t
			result, err := p.render(c.files, Request{Path: "app"})
			if c.fails != "" {
				require.ErrorContains(t, err, c.fails)
				return
			}
			require.NoError(t, err)
			assert.Contains(t, strings.Join(contents(result), "\n"), c.has)
			assert.Contains(t, result.Details.Work.Whole, c.whole)
			assert.Equal(t, c.whole == "", result.Details.Work.Built+result.Details.Work.Reused > 0)
		})
	}
}

func TestARenderThatGivesUpSaysWhyItWasBuiltWhole(t *testing.T) {
	// The first part fails at once. The whole first gets to a base whose patch uses up the memory.
	hog := "resources: [all.yaml]\npatches:\n- target: {name: c1}\n  patch: |\n    - {op: add, path: /a, value: {k: " +
		strings.Repeat("x", 1<<20) + "}}\n"
	for i := range 12 {
		hog += fmt.Sprintf("    - {op: copy, from: /a, path: /a/%d}\n", i)
	}
	f := folders("patches: [{target: {name: a1}, patch: '- {op: remove, path: /absent}'}]", files{"app/c/kustomization.yaml": hog})
	_, err := f.render(t, inPartsOf(t, 1, Options{MemoryBytes: 200 << 20}))
	require.ErrorContains(t, err, "--render-memory")
	assert.ErrorContains(t, err, "could not be built in parts, as a part has an error: app/kustomization.yaml: ")
}

func TestAnEditOfTheRootBuildsOnlyWhatItReaches(t *testing.T) {
	p, request := newPair(t, 1, Options{}), Request{Path: "app"}
	version := func(tag, value, more string) files {
		f := folders(fmt.Sprintf("images: [{name: web, newTag: '%s'}, {name: db, newTag: '1'}]\n", tag)+
			fmt.Sprintf("patches: [{target: {name: c1}, patch: '- {op: add, path: /data, value: {k: %s}}'}]\n", value),
			files{"a": pod("p", "web", "x"), "b": pod("q", "db", "x"), "app/d.yaml": configMap("d")})
		f["app/kustomization.yaml"] = strings.Replace(f["app/kustomization.yaml"], "[a,", "["+more+"a,", 1)
		return f
	}
	p.mustRender(version("1", "a", ""), request)
	assert.Equal(t, parts.Work{Built: 1, Reused: 2}, p.mustRender(version("2", "a", ""), request).Details.Work)
	assert.Equal(t, parts.Work{Built: 1, Reused: 2}, p.mustRender(version("2", "b", ""), request).Details.Work)
	_, err := p.render(version("2", "b", "absent.yaml, "), request)
	require.Error(t, err)
	assert.Equal(t, parts.Work{Built: 1, Reused: 3}, p.mustRender(version("2", "b", "d.yaml, "), request).Details.Work, "after an error")
}

func TestAPlainFolderSeesRepeatsAmongFilesThatItDoesNotRead(t *testing.T) {
	p, request := newPair(t, 1, Options{}), Request{Path: "app"}
	f := files{"app/values.yaml": "size: 1\n"}
	for _, name := range []string{"b", "c", "d", "e", "f", "g"} {
		f["app/"+name+".yaml"] = configMap(name)
	}
	p.mustRender(f, request)
	assert.Equal(t, parts.Work{Reused: 7}, p.mustRender(f, request).Details.Work)
	f["app/a.yaml"] = configMap("c")
	p.mustRender(f, request)
	delete(f, "app/a.yaml")
	assert.Len(t, p.mustRender(f, request).Objects, 6)
	f["app/z.yaml"] = configMap("c") + "other: 1\n"
	_, err := p.render(f, request)
	require.ErrorContains(t, err, "is also declared at app/c.yaml")

	// Under Argo CD, a later source replaces an object.
	f["later/c.yaml"], f["app/z.yaml"] = f["app/z.yaml"], ""
	p.mustRender(f, childOf(recipe.Part{Folder: "app"}, recipe.Part{Folder: "later"}))
	p.mustRender(f, childOf(recipe.Part{Folder: "app"}, recipe.Part{Folder: "later"}))
	assert.Equal(t, parts.Work{Built: 1, Reused: 7}, p.mustRender(f, childOf(recipe.Part{Folder: "app"})).Details.Work)
}

func TestARecipesSettingsReachWhatWasKept(t *testing.T) {
	p, f := newPair(t, 1, Options{}), folders("", files{"a": pod("p", "'${IMAGE}'", "x")})
	part := fluxPart("app")
	for _, edit := range []func(){
		func() {},
		func() { part.Labels = map[string]string{"team": "a"} },
		func() { part.Overlay.Namespace = "red" },
		func() { part.PostBuild = &recipe.PostBuild{Variables: map[string]string{"IMAGE": "web"}} },
		func() { part.PostBuild = &recipe.PostBuild{Variables: map[string]string{"IMAGE": "db"}} },
		func() { f[".sourceignore"] = "app/b/all.yaml\n" },
	} {
		edit()
		_, _ = p.render(f, childOf(part))
	}
}

func encryptedSecret(t *testing.T, identity *age.X25519Identity, name, value string) string {
	store, key, cipher := &sopsyaml.Store{}, make([]byte, 32), aes.NewCipher()
	recipient, err := sopsage.MasterKeyFromRecipient(identity.Recipient().String())
	require.NoError(t, err)
	require.NoError(t, recipient.Encrypt(key))
	tree := getsops.Tree{Metadata: getsops.Metadata{
		KeyGroups: []getsops.KeyGroup{{recipient}}, LastModified: time.Now().UTC(), Version: "3.13.0", EncryptedRegex: "^stringData$",
	}}
	tree.Branches, err = store.LoadPlainFile(fmt.Appendf(nil,
		"apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {k: %s}", name, value))
	require.NoError(t, err)
	sum, err := tree.Encrypt(key, cipher)
	require.NoError(t, err)
	tree.Metadata.MessageAuthenticationCode, err = cipher.Encrypt(sum, key, tree.Metadata.LastModified.Format(time.RFC3339))
	require.NoError(t, err)
	text, err := store.EmitEncryptedFile(tree)
	require.NoError(t, err)
	return string(text)
}

func TestWhatWasDecryptedIsKeptFromThoseWhoMayNotDecryptIt(t *testing.T) {
	const password = "correct-horse-battery"
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	other, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	kustomized := folders("", files{"app/b/secret.yaml": encryptedSecret(t, identity, "s", password)})
	kustomized["app/b/kustomization.yaml"] = "resources: [all.yaml, secret.yaml]\n"
	plain := maps.Clone(kustomized)
	maps.DeleteFunc(plain, func(name, _ string) bool { return strings.HasSuffix(name, "kustomization.yaml") })

	for name, f := range map[string]files{"kustomize": kustomized, "plain": plain} {
		t.Run(name, func(t *testing.T) {
			var key atomic.Pointer[age.X25519Identity]
			key.Store(identity)
			p := newPair(t, 1, Options{AgeKeys: []AgeKey{{FileFunc: func() []byte { return []byte(key.Load().String()) }}}})
			sync, preview, team := Request{Path: "app"}, Request{Path: "app"}, Request{Path: "app"}
			preview.Surroundings.NoDecrypt, team.Confinement.Account = true, "team"
			p.mustRender(f, sync)
			again := p.mustRender(f, sync)
			assert.Positive(t, again.Details.Work.Reused)
			assert.Contains(t, again.Details.Sensitive, password)

			lent := p.inParts.shelf.take(slotOf(preview))
			assert.False(t, slices.ContainsFunc(lent.objects, func(o build.Object) bool { return o.Kind == "Secret" }))
			previewed := p.mustRender(f, preview)
			assert.Positive(t, previewed.Details.Work.Reused)
			assert.NotContains(t, strings.Join(contents(previewed), ""), password)

			borrower := newRenderer(t, Options{})
			borrower.partSize = p.inParts.partSize
			borrower.BorrowFrom(p.inParts)
			borrowed, err := borrower.Render(t.Context(), p.commits.commit(f), preview)
			require.NoError(t, err)
			assert.Positive(t, borrowed.Details.Work.Reused)
			assert.Equal(t, contents(previewed), contents(borrowed))
			assert.False(t, slices.ContainsFunc(borrower.shelf.take(slotOf(sync)).memos, func(m parts.Memo) bool { return m.Private }))

			assert.Empty(t, p.inParts.shelf.take(slotOf(team)).memos)
			_, err = p.render(f, team)
			require.Error(t, err)
			key.Store(other)
			_, err = p.render(f, sync)
			require.Error(t, err)
		})
	}
}

func TestTheShelfIsBounded(t *testing.T) {
	var s shelf
	put := func(path string, rights, bytes int) slot {
		next := &kept{slot: slot{path: path, rights: parts.Key(fmt.Sprint(rights))}, memos: make([]parts.Memo, 1), bytes: bytes}
		s.put(next)
		return next.slot
	}
	quiet := put("quiet", 0, 1)
	for rights := range 100 {
		put("busy", rights, 1)
	}
	assert.Len(t, s.kept, 1+maxKeptOfPath)
	assert.NotNil(t, s.find(quiet))
	assert.Nil(t, s.find(put("huge", 0, maxKeptBytes+1)))
	for i := range 100 {
		assert.NotNil(t, s.find(put(fmt.Sprint(i), 0, maxKeptBytes/4)))
	}
	assert.Len(t, s.kept, 4)
}
