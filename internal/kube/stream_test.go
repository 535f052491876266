package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// script is what one stream does: it sends its text after a time, and ends. The zero value stays open.
type script struct {
	after time.Duration
	text  string
}

func errorEvent(code int) string {
	return fmt.Sprintf(`{"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "code": %d, "message": "CANARY"}}`, code)
}

// scriptedServer answers lists with no items, and the watch of each number as told.
type scriptedServer struct {
	mu      sync.Mutex
	streams int
	scripts func(stream int) script
}

func (s *scriptedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	if !r.URL.Query().Has("watch") {
		reply.Body = io.NopCloser(strings.NewReader(`{"metadata": {"resourceVersion": "1"}, "items": []}`))
		return reply, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	body, stream := io.Pipe()
	context.AfterFunc(r.Context(), func() { _ = stream.Close() })
	if next := s.scripts(s.streams); next != (script{}) {
		time.AfterFunc(next.after, func() {
			_, _ = io.WriteString(stream, next.text)
			_ = stream.Close()
		})
	}
	s.streams++
	reply.Body = body
	return reply, nil
}

func TestAWatchIsCurrentOnlyWhileItsStreamsWork(t *testing.T) {
	const event = `{"type": "ADDED", "object": {"metadata": {"name": "a", "resourceVersion": "2"}}}`
	for name, test := range map[string]struct {
		script script
		// times is how many streams follow the script, and want whether the watch is current after each interruption.
		times int
		want  []bool
	}{
		"one error":                     {script{text: errorEvent(500)}, 1, []bool{true, false, true}},
		"errors for a while":            {script{text: errorEvent(500)}, 20, []bool{true, false, true}},
		"an error each time":            {script{text: errorEvent(403)}, 1e6, []bool{true, false}},
		"an event, and then an error":   {script{text: event + errorEvent(500)}, 1e6, []bool{true, false}},
		"an error after the probation":  {script{2 * probation, errorEvent(500)}, 1e6, []bool{true, false, true, false}},
		"throttling each time":          {script{text: errorEvent(429)}, 1e6, []bool{true, false}},
		"no JSON":                       {script{text: "<html>"}, 1e6, []bool{true, false}},
		"a version that has expired":    {script{text: errorEvent(410)}, 1, []bool{true}},
		"one that expires now and then": {script{time.Minute, errorEvent(410)}, 1e6, []bool{true}},
		"one that no list mends":        {script{text: errorEvent(410)}, 1e6, []bool{true, false}},
		"timeouts":                      {script{time.Minute, "\n"}, 1e6, []bool{true}},
		"an end at once":                {script{text: "\n"}, 1e6, []bool{true, false}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &scriptedServer{scripts: func(stream int) script {
					if stream < test.times {
						return test.script
					}
					return script{}
				}}
				client, err := New(&rest.Config{Host: "http://127.0.0.1:0", Transport: server}, zap.NewNop())
				require.NoError(t, err)
				var mu sync.Mutex
				var current []bool
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
				defer cancel()
				watches := NewWatches(ctx, Observer{Changed: func(*Watch, *Item, Change) {}, Interrupted: func(w *Watch) {
					mu.Lock()
					defer mu.Unlock()
					if ctx.Err() == nil {
						current = append(current, w.IsCurrent())
					}
				}})
				watch := watches.Acquire(client, Scope{Kind: ConfigMaps})
				watches.Wait()
				mu.Lock()
				assert.Equal(t, test.want, current)
				mu.Unlock()
				assert.NotContains(t, fields.Withhold(fmt.Sprint(watch.Wait(t.Context()))), "CANARY")
			})
		})
	}
}
