package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/report"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// fake is a store and a writer.
type fake struct {
	status  status.Cluster
	entries []audit.Entry
	objects []managed.ObjectHealth
	dead    bool
	reads   atomic.Int32
}

func (f *fake) read(ctx context.Context) error {
	if f.reads.Add(1); f.dead {
		<-ctx.Done()
		return errors.New("the cluster is silent")
	}
	return nil
}

func (f *fake) ReadStatus(ctx context.Context) (status.Cluster, error) { return f.status, f.read(ctx) }
func (f *fake) Status() status.Cluster                                 { return f.status }
func (f *fake) Objects(string) []managed.ObjectHealth                  { return f.objects }

func (f *fake) ReadHistory(ctx context.Context) ([]audit.Entry, []error, error) {
	return f.entries, nil, f.read(ctx)
}

func withPaths(names ...string) *fake {
	f := &fake{}
	for _, name := range names {
		f.status.Paths = append(f.status.Paths, status.Path{
			Path: name, Checked: true, Conditions: []status.Condition{{Type: status.Ready, Status: metav1.ConditionTrue}},
		})
	}
	return f
}

func serving(tb testing.TB, clusters ...Cluster) *Dashboard {
	d := New(Options{Clusters: func() []Cluster { return clusters }})
	tb.Cleanup(d.Close)
	return d
}

func get(d *Dashboard, target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	d.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost"+target, nil))
	return response
}

func TestDeadClusterDelaysOnePageAndReadsAreShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alive, dead := withPaths("app"), &fake{dead: true}
		d := serving(t, Cluster{Name: "dead", Store: dead}, Cluster{Name: "alive", Store: alive})
		start := time.Now()
		for range 10 {
			page := get(d, "/").Body.String()
			assert.Contains(t, page, "<b>No answer yet</b> (dead)")
			assert.Contains(t, page, "path?cluster=alive&amp;path=app")
		}
		assert.Equal(t, patience, time.Since(start))
		time.Sleep(time.Hour)
		assert.Equal(t, []int32{1, 1}, []int32{alive.reads.Load(), dead.reads.Load()}, "nothing is read between requests")
		d.fleet.mu.Lock()
		assert.Empty(t, d.fleet.caches)
		d.fleet.mu.Unlock()

		get(d, "/")
		time.Sleep(readTimeout)
		assert.Contains(t, get(d, "/").Body.String(), "the cluster is silent")
	})
}

func TestWritersHistoryIsReadAgainOnlyAfterAnEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withPaths("app")
		clusters := []Cluster{{Name: "a", Store: f, Writer: f}}
		d := serving(t, clusters...)
		poll := func() {
			for range 10 {
				get(d, "/")
				get(d, "/history")
				time.Sleep(readPause)
			}
		}
		poll()
		assert.EqualValues(t, 1, f.reads.Load())
		f.entries, clusters[0].LastEntry = []audit.Entry{{Time: time.Now(), Message: "the news"}}, time.Now()
		poll()
		assert.Contains(t, get(d, "/history").Body.String(), "the news")
		assert.LessOrEqual(t, f.reads.Load(), int32(4))
	})
}

func TestHistoryMergesClustersAndFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := &fake{}, &fake{}
		for i := range 30000 {
			a.entries = append(a.entries, audit.Entry{
				Time: time.Now().Add(time.Duration(i-30000) * time.Minute), Cluster: "a", Type: audit.Sync, Path: "apps/web",
			})
		}
		b.entries = []audit.Entry{
			{
				Time: time.Now().Add(-90 * time.Second), Cluster: "b", Type: audit.Denial,
				User: "alice", Object: resource.ID{Kind: "Service", Name: "web"},
			},
		}
		d := serving(t, Cluster{Name: "a", Store: a}, Cluster{Name: "b", Store: b})
		for query, want := range map[string]int{
			"": 100, "limit=200": 200, "since=10m": 11, "since=10m&path=apps/": 10, "cluster=b": 1,
			"type=denial": 1, "user=alice": 1, "object=service/web": 1, "user=bob": 0,
		} {
			assert.Equal(t, want, strings.Count(get(d, "/history?"+query).Body.String(), `class="entry"`), query)
		}
		assert.Regexp(t, `(?s)newest 25000.*on a.*on b.*24999 older entries`, get(d, "/history?limit=2").Body.String())
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	d := serving(t)
	for target, want := range map[string]int{
		"/": 200, "/history": 200, "/path?cluster=none": 200, "/nothing": 404,
		"/assets/none.js": 404, "/assets/..%2Fpages%2Fgrid.html": 404,
		"/?state=odd": 400, "/history?type=odd": 400, "/history?since=odd": 400, "/history?limit=-1": 400, "/history?limit=999999": 400,
	} {
		assert.Equal(t, want, get(d, target).Code, target)
	}
}

func TestUnchangedPageIsNotSentAgain(t *testing.T) {
	f := withPaths("app")
	d := serving(t, Cluster{Name: "a", Writer: f})
	request := httptest.NewRequest(http.MethodGet, "http://localhost/", nil)
	request.Header.Set("If-None-Match", get(d, "/").Header().Get("ETag"))
	for _, want := range []int{http.StatusNotModified, http.StatusOK} {
		response := httptest.NewRecorder()
		d.ServeHTTP(response, request)
		assert.Equal(t, want, response.Code)
		f.status.FetchError = "it is down"
	}
}

func TestAllTextFromAClusterIsEscaped(t *testing.T) {
	const text = `"'><planted>`
	id := resource.ID{Kind: text, Namespace: text, Name: text}
	changes := []fields.Change{{Path: text, Op: fields.Added, New: json.RawMessage(`"<planted>"`), User: text, Manager: text}}
	drift := status.Drift{ID: id, File: text, Changes: changes, User: text, Manager: text, Reason: text, Message: text, Time: time.Now()}
	made := status.Commit{Subject: text, Author: text}
	f := &fake{
		objects: []managed.ObjectHealth{{ID: id, File: text, Message: text, Images: []string{text}}, {ID: id, Wave: 1}},
		entries: []audit.Entry{
			{Cluster: text, Type: text, Path: text, Object: id, User: text, Message: text, Changes: changes},
			{Type: audit.Revert, Object: id, User: text, Changes: changes},
			{Type: audit.Rollback, Path: text, Message: text},
			{Type: audit.Sync, Path: text, Reason: text, Message: ": " + text, Rollout: &audit.Rollout{Revision: text, Commit: made}},
		},
		status: status.Cluster{Source: status.Source{Repo: text, Ref: text}, Unreachable: text, FetchError: text,
			ConfigError: text, Notes: []string{text}, Paths: []status.Path{{
				Path: text, Conditions: []status.Condition{{Type: status.Ready, Reason: text, Message: text}},
				Drifted: []status.Drift{drift}, Held: []status.Hold{{ID: id, Message: text}},
				Unknown:   []status.Unknown{{ID: id, Message: text}},
				Overrides: []status.Override{{Kind: status.Pinned, User: text, Reason: text}},
				Comparison: status.Comparison{
					Pending: []status.Pending{{ID: id, Changes: changes}}, LastScan: time.Now(), NextScan: time.Now(),
				},
				Remarks: status.Remarks{LastRevert: &drift, Overwritten: []status.Drift{drift}, Notes: []string{text}, Omitted: 1},
			}}},
	}
	f.status.Revision, f.status.Commits = text, map[string]status.Commit{text: made}
	f.status.Paths[0].Revision, f.status.Paths[0].Waves = text, []string{text}
	f.status.Paths = append(f.status.Paths, status.Path{Path: text + text})
	f.status.Paths[1].DependsOn = []string{text}
	synctest.Test(t, func(t *testing.T) {
		d := serving(t, Cluster{Name: text, Store: f, Writer: f, Forge: report.Pages{Repository: "javascript:" + text}})
		for _, target := range []string{
			"/", "/" + pathLink(text, text), "/" + objectLink(text, id), "/order", "/history", "/history?user=" + text, "/?path=" + text,
		} {
			response := get(d, target)
			assert.Equal(t, http.StatusOK, response.Code, response.Body.String())
			assert.Contains(t, response.Body.String(), "&lt;planted&gt;", target)
			assert.NotContains(t, response.Body.String(), "<planted", target)
			assert.NotContains(t, response.Body.String(), `href="javascript`, target)
		}
	})
}

func TestLongPathShowsTheUnhealthyFirstAndTheRestOnRequest(t *testing.T) {
	f := withPaths("app")
	for i := range 250 {
		f.objects = append(f.objects, managed.ObjectHealth{ID: resource.ID{Kind: "Job", Name: fmt.Sprint("job-", i)}, Health: "Healthy"})
	}
	f.objects[249].Health = "Degraded"
	d := serving(t, Cluster{Name: "a", Store: f, Writer: f})
	assert.Regexp(t, `(?s)job-249.*job-0.*Show 50 more`, get(d, "/path?cluster=a&path=app").Body.String())
	assert.Equal(t, 250, strings.Count(get(d, "/path?cluster=a&path=app&all=1").Body.String(), `<th scope="row">`))
}

func TestDiffLines(t *testing.T) {
	for _, test := range []struct{ old, now, want string }{
		{`2`, `5`, "[{- 2} {+ 5}]"},
		{`"80"`, `80`, `[{- "80"} {+ 80}]`},
		{`"a"`, `"a "`, `[{- a} {+ "a "}]`},
		{`"a"`, `"a\n"`, `[{- a} {+ "a\n"}]`},
		{`""`, `null`, `[{- ""} {+ null}]`},
		{`"a\nb\nc\n"`, `"a\n- B\nc\n"`, "[{  a} {- b} {+ - B} {  c}]"},
		{`"a\nb"`, `"a\r\n\u202eb"`, `[{- a} {- b} {+ a\r} {+ \u202eb}]`},
		{``, `"a\nb\n"`, "[{+ a} {+ b}]"},
		{`{"a":1}`, ``, `[{- {} {-   "a": 1} {- }}]`},
	} {
		var lines []struct{ Sign, Text string }
		for _, line := range linesOf(fields.Change{Op: fields.Changed, Old: []byte(test.old), New: []byte(test.now)}) {
			lines = append(lines, struct{ Sign, Text string }{line.Sign, line.Text()})
		}
		assert.Equal(t, test.want, fmt.Sprint(lines))
	}
}

func BenchmarkGridOf100ClustersBy200Paths(b *testing.B) {
	names := make([]string, 200)
	for i := range names {
		names[i] = fmt.Sprint("apps/team-", i)
	}
	clusters := make([]Cluster, 100)
	for i := range clusters {
		clusters[i] = Cluster{Name: fmt.Sprint("edge-", i), Writer: withPaths(names...)}
	}
	d := serving(b, clusters...)
	for name, target := range map[string]string{"first": "/", "all": "/?all=1"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(get(d, target).Body.Len()), "bytes/page")
			}
		})
	}
}
