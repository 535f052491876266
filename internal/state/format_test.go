package state

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

// sample is one value of each stored format.
var sample = struct {
	notes     Notes
	status    status.Cluster
	overrides Overrides
	terraform terraform.State
	request   Request
	entry     audit.Entry
	generated Generated
	answers   Answers
	identity  Identity
}{
	notes: Notes{
		Settings: config.Defaults("app"), FrozenAt: "abc", Base: 3, Lost: []resource.ID{idOf(1)}, Generation: new(""), Stale: true,
		Hooks: map[string]*Hooks{"shop/web": {Change: "digest", Run: 2, Done: []string{"pre-install"}}}, Labels: "env=prod",
	},
	status:    status.Cluster{Cluster: "default", Revision: "abc", Paths: []status.Path{{Path: "app", Held: []status.Hold{{ID: idOf(1)}}}}},
	overrides: Overrides{"app": {{Kind: status.Pinned, User: "alice", Revision: "abc"}}},
	terraform: terraform.State{Version: terraform.Version{Lineage: "one", Serial: 7}, Addresses: []string{"a.b"}},
	request:   Request{Action: Unlock, Path: "app", For: time.Hour, User: "alice", Covers: Coverage{}},
	entry:     audit.Entry{Time: time.Now().UTC().Truncate(time.Second), Path: "app", Message: "applied"},
	generated: Generated{Path: "app", Values: []helm.Value{{Call: helm.Call{Function: "uuidv4"}, Result: []byte(`"value"`)}}},
	answers:   Answers{Inputs: "digest", APIs: []string{"v1"}, Lookups: []Lookup{{Kind: "Secret", Found: []byte("{}")}}},
	identity:  Identity{Certificate: []byte("certificate"), Key: []byte("key"), Token: "token", Writer: "address"},
}

func clusterWithSample(t *testing.T) *cluster {
	c, ctx := newCluster(t), t.Context()
	store := c.store()
	records := store.Records("app", testSealer)
	records.Put(recordOf(1, "text"))
	history, err := store.History(ctx, Retention{})
	require.NoError(t, err)
	history.Add(sample.entry)
	_, keyErr := store.Sealer(ctx, true)
	_, fileErr := store.File(ctx, sample.request)
	_, commandErr := store.TakeCommand(ctx, 7)
	for _, err := range []error{
		keyErr, fileErr, commandErr, records.Flush(ctx), history.Flush(ctx),
		store.Inventory("app").Write(ctx, []resource.ID{idOf(1)}, sample.notes),
		store.WriteStatus(ctx, sample.status),
		store.WriteOverrides(ctx, sample.overrides),
		store.WriteTerraform(ctx, "app", sample.terraform),
		store.WriteGenerated(ctx, sample.generated, sample.answers),
		store.WriteIdentity(ctx, sample.identity),
	} {
		require.NoError(t, err)
	}
	return c
}

func TestEveryFormatIsReadAsItWasWritten(t *testing.T) {
	store, contents := clusterWithSample(t).load()
	same := func(want, got any, err error) {
		t.Helper()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	app := contents.Paths["app"]
	same(&sample.notes, app.Notes, app.InventoryDamage)
	same([]resource.ID{idOf(1)}, app.Listed, nil)
	same([]*plan.Record{recordOf(1, "text")}, app.Applied, app.RecordDamage)
	same(&sample.status, contents.Status, nil)
	same(sample.overrides, contents.Overrides, nil)
	same(sample.terraform, contents.Terraform["app"], nil)
	same(&sample.answers, store.Answers("app"), nil)
	require.Len(t, contents.Requests, 1)
	request, err := RequestIn(contents.Requests[0])
	same(sample.request, request, err)
	entries, _, err := store.ReadHistory(t.Context())
	same([]audit.Entry{sample.entry}, entries, err)
	generated, err := store.ReadGenerated(t.Context(), "app")
	same(&sample.generated, generated, err)
	identity, err := store.ReadIdentity(t.Context())
	same(sample.identity, identity, err)
	for comment, isNew := range map[int64]bool{7: false, 8: true} {
		taken, err := store.TakeCommand(t.Context(), comment)
		same(isNew, taken, err)
	}
}

func TestWhatIsUnchangedIsNotWrittenAfterARestart(t *testing.T) {
	c, ctx := clusterWithSample(t), t.Context()
	store, contents := c.load()
	app := contents.Paths["app"]
	assert.Empty(t, c.writes(func() {
		app.Records.Put(recordOf(1, "text"))
		require.NoError(t, app.Records.Flush(ctx))
		require.NoError(t, app.Inventory.Write(ctx, app.Listed, sample.notes))
		require.NoError(t, store.WriteStatus(ctx, sample.status))
		require.NoError(t, store.WriteOverrides(ctx, sample.overrides))
		require.NoError(t, store.WriteTerraform(ctx, "app", sample.terraform))
		require.NoError(t, store.WriteGenerated(ctx, sample.generated, sample.answers))
		require.NoError(t, store.ForgetTerraform(ctx, "other"))
	}))
}

// readAll makes every kind of read that a writer makes, and returns the errors.
func readAll(t *testing.T, store *Store) []error {
	_, keyErr := store.Sealer(t.Context(), true)
	contents, loadErr := store.Load(t.Context(), testSealer)
	_, historyErr := store.History(t.Context(), Retention{})
	_, identityErr := store.ReadIdentity(t.Context())
	errs := []error{keyErr, loadErr, historyErr, identityErr}
	for _, configMap := range contents.Requests {
		_, err := RequestIn(configMap)
		errs = append(errs, err)
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func TestANewerFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	c := clusterWithSample(t)
	require.Empty(t, readAll(t, c.store()))
	kinds := map[string]bool{}
	try := func(meta *metav1.ObjectMeta, save func() error) {
		kinds[meta.Labels[recordLabel]] = true
		meta.Annotations[formatAnnotation] = strconv.Itoa(Format + 1)
		require.NoError(t, save())
		assert.Empty(t, c.writes(func() {
			assert.Equal(t, []error{&NewerFormatError{Name: meta.Namespace + "/" + meta.Name, Format: Format + 1}}, readAll(t, c.store()))
		}))
		meta.Annotations[formatAnnotation] = strconv.Itoa(Format)
		require.NoError(t, save())
	}
	for _, configMap := range c.configMaps() {
		try(&configMap.ObjectMeta, func() error {
			return c.tracker.Update(corev1.SchemeGroupVersion.WithResource("configmaps"), &configMap, configMap.Namespace)
		})
	}
	secrets, err := c.Secrets(c.instance.Namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, secret := range secrets.Items {
		try(&secret.ObjectMeta, func() error {
			return c.tracker.Update(corev1.SchemeGroupVersion.WithResource("secrets"), &secret, secret.Namespace)
		})
	}
	assert.Len(t, kinds, 11, "every kind of record is tried")
}

func TestDamageIsConfinedToWhatWasDamaged(t *testing.T) {
	instance := newCluster(t).instance
	inventory := instance.InventoryID("app")
	for lost, name := range map[string]string{
		"inventory": inventory, "records": inventory + "-applied-0", "terraform": inventory + "-terraform",
		"status": instance.Name("status"), "overrides": instance.Name("overrides"), "history": instance.Name("history") + "-0",
	} {
		for how, damage := range map[string]func([]byte) []byte{
			"emptied":      func([]byte) []byte { return nil },
			"cut short":    func(blob []byte) []byte { return blob[:len(blob)/2] },
			"a bit turned": func(blob []byte) []byte { blob[len(blob)/2] ^= 1; return blob },
			"not JSON":     func([]byte) []byte { return encoder().EncodeAll([]byte("{"), nil) },
			"other JSON":   func([]byte) []byte { return encoder().EncodeAll([]byte("7"), nil) },
		} {
			t.Run(lost+" "+how, func(t *testing.T) {
				c := clusterWithSample(t)
				c.edit(name, func(configMap *corev1.ConfigMap) {
					configMap.BinaryData[blobKey] = damage(configMap.BinaryData[blobKey])
				})
				store, contents := c.load()
				entries, historyDamage, err := store.ReadHistory(t.Context())
				require.NoError(t, err)
				app := contents.Paths["app"]
				for part, isLost := range map[string][]bool{
					"inventory": {app.Notes == nil, app.InventoryDamage != nil},
					"records":   {app.Applied == nil, app.RecordDamage != nil},
					"history":   {entries == nil, historyDamage != nil},
					"terraform": {contents.Terraform["app"].Addresses == nil},
					"status":    {contents.Status == nil},
					"overrides": {contents.Overrides == nil},
				} {
					assert.NotContains(t, isLost, part != lost, part)
				}
				assert.Equal(t, []resource.ID{idOf(1)}, app.Listed, "the objects are listed outside the compressed content")
			})
		}
	}
}

func TestRecordsSealedWithAnotherKeyAreLeftOut(t *testing.T) {
	contents, err := clusterWithSample(t).store().Load(t.Context(), fields.NewSealer([]byte("another")))
	require.NoError(t, err)
	assert.Empty(t, contents.Paths["app"].Applied)
	assert.ErrorContains(t, contents.Paths["app"].RecordDamage, "sealed with a key that cannot be read")
}

func TestRepairRestoresAConfigMapUnlessItIsNewer(t *testing.T) {
	c := clusterWithSample(t)
	store, _ := c.load()
	name := c.instance.Name("status")
	repair := func() bool {
		repaired, err := store.Repair(t.Context(), name, nil)
		require.NoError(t, err)
		return repaired
	}
	c.edit(name, func(configMap *corev1.ConfigMap) { configMap.Labels["backup"] = "daily" })
	assert.False(t, repair(), "others may add labels")
	c.edit(name, func(configMap *corev1.ConfigMap) { configMap.BinaryData = nil })
	assert.True(t, repair())
	c.delete(name)
	assert.True(t, repair())
	_, contents := c.load()
	assert.Equal(t, &sample.status, contents.Status)

	c.edit(name, func(configMap *corev1.ConfigMap) { configMap.Annotations[formatAnnotation] = strconv.Itoa(Format + 1) })
	_, err := store.Repair(t.Context(), name, nil)
	assert.ErrorAs(t, err, new(*NewerFormatError))
}

func TestTheReleasedFormat1OpensAndLosesNothingWhenWrittenAgain(t *testing.T) {
	const released = "../../tests/testdata/format1/"
	text, err := os.ReadFile(released + "state.yaml")
	require.NoError(t, err)
	c, ctx := newCluster(t), t.Context()
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
		require.NoError(t, err)
		require.NoError(t, c.tracker.Add(object))
	}
	store := c.store()
	sealer, err := store.Sealer(ctx, false)
	require.NoError(t, err)
	contents, err := store.Load(ctx, sealer)
	require.NoError(t, err)

	repository, err := config.Load(os.DirFS(released+"repository"), "")
	require.NoError(t, err)
	require.Len(t, contents.Paths, len(repository.Paths))
	for _, settings := range repository.Paths {
		path := contents.Paths[settings.Path]
		require.NoError(t, path.InventoryDamage)
		require.NoError(t, path.RecordDamage)
		assert.Equal(t, settings, path.Notes.Settings)
		assert.Len(t, path.Listed, map[string]int{"app": 4, "frozen": 1}[settings.Path])
		assert.Len(t, path.Applied, len(path.Listed))
	}
	assert.Equal(t, "e644f569b1a9a6155ea3ffc4f70e8f11afe47e79", contents.Paths["frozen"].Notes.FrozenAt)
	assert.Equal(t, "data.value: git -> hand", contents.Status.Paths[0].Drifted[0].Changes[0].String())
	require.Len(t, contents.Requests, 1)
	request, err := RequestIn(contents.Requests[0])
	require.NoError(t, err)
	assert.Equal(t, Request{Action: Approve, Path: "app", Objects: []resource.ID{contents.Status.Paths[0].Held[0].ID}}, request)

	again := newCluster(t)
	writer := again.store()
	require.NoError(t, writer.WriteStatus(ctx, *contents.Status))
	for name, path := range contents.Paths {
		require.NoError(t, writer.Inventory(name).Write(ctx, path.Listed, *path.Notes))
		records := writer.Records(name, sealer)
		for _, record := range path.Applied {
			records.Put(record)
		}
		require.NoError(t, records.Flush(ctx))
	}
	stored := slices.DeleteFunc(c.configMaps(), func(configMap corev1.ConfigMap) bool { return IsRequest(&configMap) })
	assert.Equal(t, readable(t, stored), readable(t, again.configMaps()))
}

// readable leaves out what the compressor is free to change.
func readable(t *testing.T, configMaps []corev1.ConfigMap) map[string][]any {
	byName := map[string][]any{}
	for _, configMap := range configMaps {
		content, err := unpack[json.RawMessage](&configMap)
		require.NoError(t, err)
		byName[configMap.Name] = []any{configMap.Labels, configMap.Annotations, configMap.Data, string(content)}
	}
	return byName
}

func TestTheDigestsInARequestStayTheSame(t *testing.T) {
	assert.Equal(t, Coverage{"tkcOPndV7h6hiRAZ"}, CoverageOf(status.Path{Held: []status.Hold{{ID: idOf(1), Reason: status.HoldsData}}}))
}
