package webhook

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	secret   = "shared secret"
	mainRef  = "refs/heads/main"
	mainPush = `{"ref":"refs/heads/main"}`
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

func sign(algorithm func() hash.Hash, key, body string) string {
	mac := hmac.New(algorithm, []byte(key))
	_, _ = io.WriteString(mac, body)
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func delivery(event, contentType, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	r.Header.Set("X-GitHub-Event", event)
	r.Header.Set("Content-Type", contentType)
	r.Header.Set("X-Hub-Signature-256", "sha256="+sign(sha256.New, secret, body))
	return r
}

func asForm(payload string) string { return url.Values{"payload": {payload}}.Encode() }

func serve(h http.Handler, r *http.Request) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code
}

// outcome is the status, and how often the trigger was called.
type outcome struct{ status, triggers int }

func send(options Options, r *http.Request) (o outcome) {
	options.Secret, options.Trigger = []byte(secret), func() { o.triggers++ }
	o.status = serve(NewHandler(options), r)
	return o
}

func TestOnlyAPushToTheRefTriggers(t *testing.T) {
	triggered, ignored, malformed := outcome{202, 1}, outcome{200, 0}, outcome{400, 0}
	for name, c := range map[string]struct {
		ref, event, contentType, body string
		want                          outcome
	}{
		"JSON":                  {mainRef, "push", jsonType + "; charset=utf-8", mainPush, triggered},
		"form":                  {mainRef, "push", formType, asForm(mainPush), triggered},
		"JSON called a form":    {mainRef, "push", formType, mainPush, triggered},
		"large":                 {mainRef, "push", jsonType, mainPush + strings.Repeat(" ", 1<<20), triggered},
		"deleted branch":        {mainRef, "push", jsonType, `{"ref":"refs/heads/main","deleted":true,"head_commit":null}`, triggered},
		"followed tag":          {"refs/tags/v1", "push", jsonType, `{"ref":"refs/tags/v1"}`, triggered},
		"any branch for HEAD":   {"HEAD", "push", jsonType, `{"ref":"refs/heads/trunk"}`, triggered},
		"any branch for no ref": {"", "push", jsonType, mainPush, triggered},
		"no tag for HEAD":       {"HEAD", "push", jsonType, `{"ref":"refs/tags/v1"}`, ignored},
		"other branch":          {mainRef, "push", jsonType, `{"ref":"refs/heads/main-2"}`, ignored},
		"ping":                  {mainRef, "ping", jsonType, `{}`, ignored},
		"unknown event":         {mainRef, "star", jsonType, mainPush, ignored},
		"no event":              {mainRef, "", jsonType, mainPush, malformed},
		"broken JSON":           {mainRef, "push", jsonType, `{"ref":`, malformed},
		"no ref":                {mainRef, "push", jsonType, `{}`, malformed},
		"form without payload":  {mainRef, "push", formType, "a=b", malformed},
	} {
		assert.Equal(t, c.want, send(Options{Ref: c.ref}, delivery(c.event, c.contentType, c.body)), name)
	}
}

func TestOnlyAValidSHA256SignatureIsAccepted(t *testing.T) {
	for name, signature := range map[string]string{
		"none but SHA-1": "",
		"SHA-1":          "sha1=" + sign(sha1.New, secret, mainPush),
		"no prefix":      sign(sha256.New, secret, mainPush),
		"cut short":      "sha256=" + sign(sha256.New, secret, mainPush)[:32],
		"other secret":   "sha256=" + sign(sha256.New, "other", mainPush),
		"other body":     "sha256=" + sign(sha256.New, secret, mainPush+" "),
	} {
		for _, event := range []string{"push", "ping", "star"} {
			r := delivery(event, jsonType, mainPush)
			r.Header.Set("X-Hub-Signature", "sha1="+sign(sha1.New, secret, mainPush))
			r.Header.Set("X-Hub-Signature-256", signature)
			assert.Equal(t, outcome{status: 401}, send(Options{}, r), name)
		}
	}
}

func TestWithoutASecretTheRouteIsOff(t *testing.T) {
	r := delivery("push", jsonType, mainPush)
	r.Header.Set("X-Hub-Signature-256", "sha256="+sign(sha256.New, "", mainPush))
	assert.Equal(t, 404, serve(NewHandler(Options{Trigger: t.Fail}), r))
}

func TestBadRequestsAreRefused(t *testing.T) {
	size := int64(len(mainPush))
	assert.Equal(t, outcome{202, 1}, send(Options{MaxBytes: size}, delivery("push", jsonType, mainPush)))
	assert.Equal(t, outcome{status: 413}, send(Options{MaxBytes: size - 1}, delivery("push", jsonType, mainPush)))

	chunked := delivery("push", jsonType, mainPush)
	chunked.ContentLength = -1
	assert.Equal(t, outcome{status: 413}, send(Options{MaxBytes: size - 1}, chunked))

	cutOff := delivery("push", jsonType, mainPush)
	cutOff.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
	assert.Equal(t, outcome{status: 400}, send(Options{}, cutOff))

	assert.Equal(t, outcome{status: 405}, send(Options{}, httptest.NewRequest(http.MethodGet, "/webhook", nil)))
}

func TestStalledBodiesShareOneBudgetAndLetSmallOnesThrough(t *testing.T) {
	const maxBytes = 1 << 20
	h := NewHandler(Options{Secret: []byte(secret), MaxBytes: maxBytes})
	large := mainPush + strings.Repeat(" ", maxBytes-100)

	var stalled sync.WaitGroup
	var senders []*io.PipeWriter
	for range 2 {
		body, sender := io.Pipe()
		r := delivery("push", jsonType, "")
		r.Body, r.ContentLength = body, -1
		stalled.Go(func() { assert.Equal(t, 401, serve(h, r)) })
		_, err := io.WriteString(sender, large) // returns once the handler has read it all
		require.NoError(t, err)
		senders = append(senders, sender)
	}
	assert.Equal(t, 503, serve(h, delivery("push", jsonType, large)))
	assert.Equal(t, 202, serve(h, delivery("push", jsonType, mainPush)))

	for _, sender := range senders {
		require.NoError(t, sender.Close())
	}
	stalled.Wait()
	assert.Equal(t, 202, serve(h, delivery("push", jsonType, large)))
}

func TestGitHubsExampleDeliveries(t *testing.T) {
	dir := os.Getenv("HOLDFAST_TESTDATA")
	if dir == "" {
		t.Skip("HOLDFAST_TESTDATA does not name a folder with github/webhook-examples.json")
	}
	data, err := os.ReadFile(filepath.Join(dir, "github", "webhook-examples.json"))
	require.NoError(t, err)
	var examples map[string][]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &examples))
	require.NotEmpty(t, examples["push"])

	for event, payloads := range examples {
		for i, payload := range payloads {
			var fields struct{ Ref string }
			require.NoError(t, json.Unmarshal(payload, &fields))
			want := outcome{status: 200}
			if event == "push" {
				want = outcome{202, 1}
			}
			for contentType, body := range map[string]string{jsonType: string(payload), formType: asForm(string(payload))} {
				assert.Equal(t, want, send(Options{Ref: fields.Ref}, delivery(event, contentType, body)), "%s %d as %s",
					event, i, contentType)
			}
		}
	}
}

func FuzzHandler(f *testing.F) {
	f.Add("push", jsonType, mainPush, "sha256=00")
	f.Add("push", formType, asForm(mainPush), "")
	f.Fuzz(func(t *testing.T, event, contentType, body, signature string) {
		signed := send(Options{}, delivery(event, contentType, body))
		require.Contains(t, []outcome{{200, 0}, {202, 1}, {400, 0}}, signed)

		forged := delivery(event, contentType, body)
		if !strings.EqualFold(signature, forged.Header.Get("X-Hub-Signature-256")) {
			forged.Header.Set("X-Hub-Signature-256", signature)
			require.Equal(t, outcome{status: 401}, send(Options{}, forged))
		}
	})
}
