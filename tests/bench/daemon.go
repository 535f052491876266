package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/testbed/controlplane"
)

const (
	user          = "holdfast"
	webhookSecret = "benchmark"
)

// daemon is the built binary at work on a site.
type daemon struct {
	*site
	process *exec.Cmd
	store   *state.Store
	stopped chan struct{}
	// peak is the most memory that the daemon and its render workers have held together.
	peak atomic.Int64
}

func (s *site) start(args ...string) *daemon {
	instance := resource.Instance{Namespace: resource.DefaultNamespace, Cluster: resource.DefaultCluster}
	d := &daemon{site: s, store: must(state.NewStore(s.cluster.Config(), instance)), stopped: make(chan struct{})}
	d.process = exec.Command(s.holdfast, append([]string{
		"run", "--repo", s.repo.URL(), "--poll", "1h", "--listen", "127.0.0.1:0", "--ui-listen", "127.0.0.1:0",
		"--cache-dir", d.cache(), "--kubeconfig", must(s.cluster.UserKubeconfig(user)),
	}, args...)...)
	log := must(os.Create(d.logFile()))
	defer func() { _ = log.Close() }()
	d.process.Env = append(s.variables, "HOLDFAST_WEBHOOK_SECRET="+webhookSecret)
	if s.github != nil {
		d.process.Args = append(d.process.Args, "--github-api", s.github.URL(), "--github-repo", githubRepo)
		d.process.Env = append(d.process.Env, "GITHUB_TOKEN="+githubToken)
	}
	d.process.Stderr, d.process.SysProcAttr = log, controlplane.ChildAttributes()
	check(d.process.Start())
	go d.sampleMemory()
	return d
}

func (d *daemon) cache() string   { return filepath.Join(d.dir, "cache") }
func (d *daemon) logFile() string { return filepath.Join(d.dir, "holdfast.log") }
func (d *daemon) log() string     { return string(must(os.ReadFile(d.logFile()))) }

func (d *daemon) stop() {
	close(d.stopped)
	_ = d.process.Process.Signal(syscall.SIGTERM) // Wait tells.
	check(d.process.Wait())
}

func (d *daemon) sampleMemory() {
	for ticks := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-ticks:
			d.peak.Store(max(d.peak.Load(), d.memory()))
		case <-d.stopped:
			return
		}
	}
}

// memory is the resident memory of the daemon and its workers. The pages of the
// binary, which they share, count once, as they do in a container.
func (d *daemon) memory() int64 {
	pid := strconv.Itoa(d.process.Process.Pid)
	pids := []string{pid}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // Threads and workers come and go.
		pids = append(pids, strings.Fields(string(children))...)
	}
	var private, binary int64
	for _, pid := range pids {
		var size, resident, shared int64
		statm, _ := os.ReadFile("/proc/" + pid + "/statm")
		if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
			private, binary = private+resident-shared, max(binary, shared)
		}
	}
	return (private + binary) * int64(os.Getpagesize())
}

// cpu returns the seconds that the daemon's threads have run. The runtime ends none of them.
func (d *daemon) cpu() (total float64) {
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", d.process.Process.Pid))) {
		var running time.Duration
		must(fmt.Sscan(string(must(os.ReadFile(file))), &running))
		total += running.Seconds()
	}
	return total
}

func (d *daemon) cacheBytes() (total float64) {
	check(filepath.WalkDir(d.cache(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += float64(info.Size())
			}
		}
		return nil
	}))
	return total
}

// awaitHead returns once the stored status has every path ready and checked at the repository's head.
// It reads the status only when that has changed, since to poll a large one takes the cores from what is timed.
func (d *daemon) awaitHead() {
	head := must(d.repo.Git("rev-parse", "HEAD"))
	d.until("the sync of "+head, 25*time.Millisecond, func() bool {
		changes := must(d.dynamic.Resource(configMaps).Namespace(d.store.Instance.Namespace).Watch(d.ctx, metav1.ListOptions{
			FieldSelector: "metadata.name=" + d.store.Instance.Name("status"), ResourceVersion: "0", TimeoutSeconds: new(int64(60)),
		}))
		defer changes.Stop()
		for range changes.ResultChan() {
			if isReady(must(d.store.ReadStatus(d.ctx)), head) {
				return true
			}
		}
		return false
	})
}

// isReady ends the benchmark at a path that has failed.
func isReady(cluster status.Cluster, head string) bool {
	for _, path := range cluster.Paths {
		ready := path.Condition(status.Ready)
		if ready.Status == metav1.ConditionFalse {
			check(fmt.Errorf("%s: %s", path.Path, ready.Message))
		}
		if path.Revision != head || ready.Status != metav1.ConditionTrue || !path.Clean() {
			return false
		}
	}
	return len(cluster.Paths) > 0
}

// untilStatusChanges acts, and returns once the stored status is another.
func (d *daemon) untilStatusChanges(act func()) {
	before := must(d.store.ReadStatus(d.ctx))
	act()
	d.until("a new status", 100*time.Millisecond, func() bool { return !reflect.DeepEqual(before, must(d.store.ReadStatus(d.ctx))) })
}

// awaitQuiet returns once the daemon has sent nothing for a while, Events included.
func (d *daemon) awaitQuiet() {
	const quiet = 500 * time.Millisecond
	d.until("quiet", quiet, func() bool { return len(d.requests(user, time.Now().Add(-quiet), false)) == 0 })
}

var listening = regexp.MustCompile(`"address":"([^"]+)"`)

// webhook returns a function that delivers a push.
func (d *daemon) webhook() func() { return d.delivery("push", []byte(`{"ref":"refs/heads/main"}`)) }

func (d *daemon) delivery(event string, body []byte) func() {
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write(body)
	request := must(http.NewRequest(http.MethodPost, "http://"+listening.FindStringSubmatch(d.log())[1]+"/webhook", bytes.NewReader(body)))
	request.Header = http.Header{
		"Content-Type":        {"application/json"},
		"X-Github-Event":      {event},
		"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	}
	return func() {
		response, err := http.DefaultClient.Do(request)
		check(err)
		check(response.Body.Close())
	}
}
