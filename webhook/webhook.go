// Package webhook turns the deliveries of GitHub, GitLab, Gitea and Forgejo into triggers.
//
// A delivery is only a hint to fetch: deliveries come late, twice, out of order
// or never, so nothing in one decides what is deployed.
package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// defaultMaxBytes is the most that GitHub sends.
	defaultMaxBytes = 25 << 20
	// readTimeout is as long as any GitHub waits for an answer.
	readTimeout = 30 * time.Second
)

// Options configures a handler.
type Options struct {
	// Secret is the one set on the host. Without it the handler answers 404.
	Secret []byte
	// SecretFunc, if set, replaces Secret for one that changes. It is asked at each delivery, and may be called concurrently.
	SecretFunc func() []byte
	// MaxBytes caps a body. The default is 25 MiB.
	MaxBytes int64
	// Ref is the full name of the ref whose pushes count, such as
	// refs/heads/main. If it is empty or HEAD, those of every branch do.
	Ref string
	// Trigger is called for each push that counts, before the answer is sent.
	// It must not block, and may be called concurrently.
	Trigger func()
	// OnEvent is called in the same way for each other event that matters. It may be nil.
	OnEvent func(Event)
}

// NewHandler returns the handler for deliveries, as JSON or as a form. Each must prove that its sender knows the secret, and none
// is parsed before that: by X-Hub-Signature-256, X-Gitea-Signature or X-Forgejo-Signature, or from GitLab by X-Gitlab-Token,
// or by Webhook-Signature if the secret is a signing token.
//
// A body must be held until its signature is known. All requests together may
// hold twice MaxBytes beyond their first 64 KiB; further ones get 503.
func NewHandler(options Options) http.Handler {
	if options.SecretFunc == nil {
		secret := bytes.Clone(options.Secret)
		options.SecretFunc = func() []byte { return secret }
	}
	if options.MaxBytes <= 0 {
		options.MaxBytes = defaultMaxBytes
	}
	return &handler{Options: options}
}

type handler struct {
	Options
	held atomic.Int64 // bytes of bodies, see readBody
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	secret := h.SecretFunc()
	if len(secret) == 0 {
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
	}
	status, message := h.answer(w, r, secret)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, message+"\n") // The host shows it beside the delivery
}

func (h *handler) answer(w http.ResponseWriter, r *http.Request, secret []byte) (status int, message string) {
	// Not every ResponseWriter has deadlines; those of net/http do.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	if r.Method != http.MethodPost {
		return http.StatusMethodNotAllowed, "deliveries are sent with POST"
	}
	proof, refusal := proofIn(r.Header, secret)
	if refusal != "" {
		return http.StatusUnauthorized, refusal
	}
	mac := io.Discard
	if proof != nil {
		mac = proof
	}
	body, release, err := h.readBody(w, r, mac)
	defer release()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d bytes: raise --max-webhook-size", h.MaxBytes)
	}
	switch {
	case errors.Is(err, errBusy):
		return http.StatusServiceUnavailable, err.Error()
	case err != nil:
		return http.StatusBadRequest, "the body did not arrive whole"
	case proof != nil && !proof.holds():
		return http.StatusUnauthorized, "the signature does not match: give " + sender(r.Header) +
			" and HOLDFAST_WEBHOOK_SECRET the same secret"
	}
	return h.deliver(r.Header, bytes.Join(body, nil))
}
