package state

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corefake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

var testSealer = fields.NewSealer([]byte("key"))

// cluster keeps ConfigMaps and Secrets in memory. It is enough for formats; what takes a real server is in tests/.
type cluster struct {
	*corefake.FakeCoreV1
	t        *testing.T
	tracker  clienttesting.ObjectTracker
	instance resource.Instance
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		FakeCoreV1: &corefake.FakeCoreV1{Fake: &clienttesting.Fake{}}, t: t,
		tracker:  clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		instance: resource.Instance{Namespace: "format1-state", Cluster: resource.DefaultCluster},
	}
	c.AddReactor("*", "*", clienttesting.ObjectReaction(c.tracker))
	return c
}

// store returns that of a process that has just started.
func (c *cluster) store() *Store {
	return (&Store{Instance: c.instance, core: c}).Of(c.instance.Cluster)
}

func (c *cluster) load() (*Store, Contents) {
	c.t.Helper()
	store := c.store()
	contents, err := store.Load(c.t.Context(), testSealer)
	require.NoError(c.t, err)
	return store, contents
}

func (c *cluster) configMaps() []corev1.ConfigMap {
	list, err := c.ConfigMaps(c.instance.Namespace).List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	return list.Items
}

func (c *cluster) edit(name string, change func(*corev1.ConfigMap)) {
	c.t.Helper()
	configMap, err := c.ConfigMaps(c.instance.Namespace).Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	change(configMap)
	_, err = c.ConfigMaps(c.instance.Namespace).Update(c.t.Context(), configMap, metav1.UpdateOptions{})
	require.NoError(c.t, err)
}

func (c *cluster) delete(name string) {
	require.NoError(c.t, c.ConfigMaps(c.instance.Namespace).Delete(c.t.Context(), name, metav1.DeleteOptions{}))
}

// writes lists the verbs of the requests that do makes, but for those that only read.
func (c *cluster) writes(do func()) (verbs []string) {
	c.ClearActions()
	do()
	for _, action := range c.Actions() {
		if verb := action.GetVerb(); verb != "get" && verb != "list" {
			verbs = append(verbs, verb)
		}
	}
	return verbs
}

// seeded returns the generator for HOLDFAST_SEED, or for a fixed seed without it.
func seeded(t *testing.T) *rand.Rand {
	seed, _ := strconv.ParseUint(os.Getenv("HOLDFAST_SEED"), 10, 64)
	t.Logf("HOLDFAST_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// noise returns text that compresses to no less than three quarters of its size.
func noise(random *rand.Rand, size int) string {
	data := make([]byte, size/4*3)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return base64.StdEncoding.EncodeToString(data)
}

func idOf(i int) resource.ID {
	return resource.ID{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("object-", i)}
}

func recordOf(i int, text string) *plan.Record {
	return &plan.Record{ID: idOf(i), Path: "app", Declared: fmt.Appendf(nil, `{"data":%q}`, text), Baseline: []byte("{}")}
}
