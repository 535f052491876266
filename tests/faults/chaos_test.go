package faults

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
	"github.com/holdfast-gitops/holdfast/internal/testbed/gitserver"
	. "github.com/holdfast-gitops/holdfast/tests/internal/harness"
)

var chaosPaths = []string{"reverted", "reported", "ignored"}

type entry struct{ path, value string }

// chaos keeps a model of what Git declares, to hold the cluster against.
type chaos struct {
	*Env
	random *rand.Rand
	proxy  *proxy
	cache  string
	daemon *Daemon

	model, previous map[string]entry
	revision        string
	// uids holds the objects that every commit since the last check has declared.
	uids map[string]string

	// chartValue is the one value of the chart, and owner the name of the Widget that Git declares.
	chartValue int
	owner      string
	history    history
}

func (c *chaos) commit() {
	files := Files{
		"holdfast.yaml": Config("path: reverted, drift: revert, prune: always", "path: reported, prune: always",
			"path: ignored, drift: off, prune: always", "path: chart, drift: revert, prune: always", "path: owners"),
		"chart/Chart.yaml": chartFile, "chart/values.yaml": fmt.Sprint("value: ", c.chartValue), "chart/templates/all.yaml": chaosTemplates,
		"owners/all.yaml": Documents(Widget(c.owner, ""), Widget("stays", "")),
	}
	for _, path := range chaosPaths {
		files[path+"/all.yaml"] = ""
	}
	for _, name := range slices.Sorted(maps.Keys(c.model)) {
		files[c.model[name].path+"/all.yaml"] += "---\n" + ConfigMap(name, c.model[name].value) + "\n"
	}
	maps.DeleteFunc(c.uids, func(name, _ string) bool { _, declared := c.model[name]; return !declared })
	c.history.add(c.model, c.chartValue)
	c.revision = c.Commit(files)
}

// change commits additions, edits, moves and removals.
func (c *chaos) change() {
	c.previous = maps.Clone(c.model)
	for range 8 {
		name := fmt.Sprint("m", c.random.IntN(30))
		current, exists := c.model[name]
		path, value := chaosPaths[c.random.IntN(len(chaosPaths))], fmt.Sprint(c.random.IntN(3))
		switch kind := c.random.IntN(3); {
		case !exists:
			c.model[name] = entry{path, value}
		case kind == 0:
			c.model[name] = entry{current.path, value}
		case kind == 1:
			c.model[name] = entry{path, current.value}
		default:
			delete(c.model, name)
		}
	}
	c.commit()
}

// changeAgain commits more, or takes the last change back.
func (c *chaos) changeAgain() {
	if c.random.IntN(2) == 0 {
		c.change()
		return
	}
	c.model, c.previous = c.previous, c.model
	c.commit()
}

// interrupt changes Git, and returns while the resulting sync is held at a random one of its writes.
func (c *chaos) interrupt() {
	left, reached := 1+c.random.IntN(12), make(chan struct{})
	held := verdict{delay: time.Duration(c.random.IntN(200)) * time.Millisecond}
	c.proxy.set(func(r *http.Request) verdict {
		if !isWrite(r) {
			return verdict{}
		}
		if left--; left == 0 {
			close(reached)
		}
		if left <= 0 {
			return held
		}
		return verdict{}
	})
	c.change()
	select {
	case <-reached:
	case <-time.After(2 * time.Second): // The commit needed fewer writes.
	}
}

func (c *chaos) start() { c.daemon = c.Start("--cache-dir", c.cache, "--poll", "100ms") }

// during changes Git twice while a fault lasts.
func (c *chaos) during() {
	for _, change := range []func(){c.change, c.changeAgain} {
		change()
		<-time.After(time.Duration(c.random.IntN(700)) * time.Millisecond)
	}
}

func (c *chaos) faults() map[string]func() {
	api := func(v verdict) func() {
		return func() {
			c.proxy.set(sometimes(c.random.Uint64(), v))
			c.proxy.cutWatches()
			c.during()
		}
	}
	git := func(fault gitserver.Fault) func() { return func() { c.Git.SetFault(fault); c.during() } }
	kill := func() {
		c.interrupt()
		c.daemon.Kill()
		c.changeAgain()
		expireLease(c.Env)
		c.start()
	}
	return map[string]func(){
		"SIGKILL, then Git down": c.killWithGitDown, "edits taken over while down": c.takeOverWhileDown,
		"edits taken over in an unlock": c.takeOverInAnUnlock, "pin": c.pinAndResume,
		"restart with an API down": c.restartWithAPIDown, "restart after edits to what a chart looks up": c.restartAfterSecretsChange,
		"SIGKILL in a chart's upgrade":   func() { c.chartValue++; kill() },
		"SIGKILL in an owner's renaming": func() { c.renameOwnerDuring(kill) },
		"SIGKILL":                        kill, "SIGKILL again": kill,
		"API server down": func() {
			c.interrupt()
			c.proxy.set(func(*http.Request) verdict { return verdict{drop: true} })
			c.proxy.cutWatches()
			c.during()
		},
		"API server slow":          api(verdict{delay: 400 * time.Millisecond}),
		"API server 429":           api(verdict{code: http.StatusTooManyRequests}),
		"API server 500":           api(verdict{code: http.StatusInternalServerError}),
		"API server loses replies": api(verdict{drop: true, late: true}),
		"Git down":                 git(gitserver.Fault{Status: http.StatusBadGateway}),
		"Git slow":                 git(gitserver.Fault{Delay: 500 * time.Millisecond}),
		"Git 429":                  git(gitserver.Fault{Status: http.StatusTooManyRequests}),
		"Git 500":                  git(gitserver.Fault{Status: http.StatusInternalServerError}),
		"force push": func() {
			c.interrupt()
			_, err := c.Repo.Git("reset", "--hard", "HEAD~1")
			require.NoError(c.T, err)
			c.changeAgain()
		},
		"damaged cache": func() {
			_ = filepath.WalkDir(c.cache, func(name string, file fs.DirEntry, err error) error {
				if err == nil && !file.IsDir() && c.random.IntN(2) == 0 {
					_ = os.WriteFile(name, []byte("damaged"), 0o600) // The daemon may have removed it.
				}
				return nil
			})
			c.change()
		},
		"deleted cache":   func() { _ = os.RemoveAll(c.cache); c.change() },
		"commit mid-sync": func() { c.interrupt(); c.changeAgain() },
		"sync beside the daemon": func() {
			c.interrupt()
			result := c.Sync()
			assert.Zero(c.T, result.Code, result.Stdout+result.Stderr)
		},
	}
}

// check waits for the daemon, and then holds the cluster against the model at once.
func (c *chaos) check(round string) {
	counted := 0
	for _, path := range c.AwaitReady(c.revision).Paths {
		if slices.Contains(chaosPaths, path.Path) {
			counted += path.Objects
		}
	}
	c.history.know()
	kind := kube.Kind{GroupVersionKind: resource.ConfigMap.WithVersion("v1"), Resource: "configmaps", Namespaced: true}
	items, err := Admin().List(c.T.Context(), kube.Scope{Kind: kind, Namespace: c.NS})
	require.NoError(c.T, err)
	actual, uids := map[string]entry{}, map[string]string{}
	for _, item := range items {
		if live := item.Object(); isModelled(item.Name) {
			actual[item.Name] = entry{resource.Annotation(live, resource.PathAnnotation), resource.Text(live, "data", "value")}
			uids[item.Name] = string(item.UID)
		}
	}
	require.Equal(c.T, c.model, actual, "%s: the cluster equals Git, with no orphan", round)
	require.Equal(c.T, len(c.model), counted, "%s: the inventories hold what Git declares", round)
	for name, uid := range c.uids {
		require.Equal(c.T, uid, uids[name], "%s: %s was deleted while it was declared", round, name)
	}
	c.uids = uids
	require.True(c.T, c.Exists("persistentvolumeclaim/data"), "%s: the volume was deleted", round)
	c.AwaitField("deployment/app", ".spec.template.metadata.annotations.value", strconv.Itoa(c.chartValue))
	c.AwaitStatus(func(collect *assert.CollectT, cluster status.Cluster) {
		for _, path := range cluster.Paths {
			assert.True(collect, path.Clean(), "%s: %s: %v %v", round, path.Path, Lines(path.Drifted), path.Unknown)
		}
	})
}

func (c *chaos) goroutines() int {
	_, metrics := c.daemon.Get("/metrics")
	count, err := strconv.Atoi(regexp.MustCompile(`(?m)^go_goroutines (\d+)`).FindStringSubmatch(metrics)[1])
	require.NoError(c.T, err)
	return count
}

func TestChaos(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("HOLDFAST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	e := New(t)
	e.NS = controlplane.RecordedNamespace
	c := &chaos{
		Env:    e,
		owner:  "db",
		random: rand.New(rand.NewPCG(seed, 0)),
		proxy:  interpose(e),
		cache:  t.TempDir(),
		model:  map[string]entry{},
	}
	faults := c.faults()
	names := slices.Sorted(maps.Keys(faults))
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("HOLDFAST_CHAOS_ROUNDS"), strconv.Itoa(len(names))))
	require.NoError(t, err)
	t.Logf("HOLDFAST_SEED=%d", seed)
	c.setUp()
	for range 4 {
		c.change()
	}
	c.start()
	c.AwaitReady(c.revision)
	c.CreateOwned(Claim("data"), "widget.$NS.example.com/db")
	c.check("the start")
	// A poll in flight and idle connections come and go.
	ceiling := c.goroutines() + 6

	for round := range rounds {
		if round%len(names) == 0 {
			c.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		}
		name := names[round%len(names)]
		c.history.round = fmt.Sprintf("round %d, %s", round, name)
		faults[name]()
		c.proxy.set(nil)
		c.Git.SetFault(gitserver.Fault{})
		c.check(c.history.round)
		c.Eventually(func(collect *assert.CollectT) { assert.LessOrEqual(collect, c.goroutines(), ceiling, "goroutines") })
		t.Logf("round %d, %s: %d objects, %d goroutines", round, name, len(c.model), c.goroutines())
	}
	c.daemon.Stop()
	c.checkAuditLog()
}
