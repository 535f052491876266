package notify

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/audit"
)

// Events posts every entry, in order, as signed JSON.
type Events struct {
	outbox *outbox
	secret []byte
}

// NewEvents checks the settings. It makes no request.
func NewEvents(url, secret string, log *zap.Logger) (*Events, error) {
	if secret == "" {
		return nil, errors.New("--events-url needs HOLDFAST_EVENTS_SECRET, with which each event is signed")
	}
	outbox, err := newOutbox(url, "--events-url", log)
	return &Events{outbox: outbox, secret: []byte(secret)}, err
}

// Add queues what may leave the cluster of an entry.
func (e *Events) Add(entry audit.Entry) { e.outbox.add(entry.Exposed(true)) }

// Run sends until ctx ends.
func (e *Events) Run(ctx context.Context) {
	e.outbox.run(ctx, func(ctx context.Context) {
		for next := e.outbox.take(1); len(next) > 0 && ctx.Err() == nil; next = e.outbox.take(1) {
			body, _ := json.Marshal(next[0]) // An entry always encodes.
			mac := hmac.New(sha256.New, e.secret)
			mac.Write(body)
			e.outbox.post(ctx, http.Header{
				"X-Holdfast-Event":         {string(next[0].Type)},
				"X-Holdfast-Delivery":      {rand.Text()},
				"X-Holdfast-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
			}, body)
		}
	})
}
