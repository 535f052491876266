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
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

// Events posts every entry, in order, as signed JSON.
type Events struct {
	outbox *outbox
	secret func() string
}

// NewEvents checks the settings. It makes no request.
func NewEvents(url string, secret func() string, log *zap.Logger) (*Events, error) {
	if secret() == "" {
		return nil, errors.New("--events-url needs HOLDFAST_EVENTS_SECRET, with which each event is signed")
	}
	outbox, err := newOutbox(secretfile.Source{Setting: "--events-url", Content: []byte(url)}, log)
	return &Events{outbox: outbox, secret: secret}, err
}

// Add queues what may leave the cluster of an entry.
func (e *Events) Add(entry audit.Entry) { e.outbox.add(entry.Exposed(true)) }

// Run sends until ctx ends.
func (e *Events) Run(ctx context.Context) {
	e.outbox.run(ctx, func(ctx context.Context) {
		for next := e.outbox.take(1); len(next) > 0 && ctx.Err() == nil; next = e.outbox.take(1) {
			body, _ := json.Marshal(next[0]) // An entry always encodes.
			delivery := rand.Text()
			e.outbox.post(ctx, func() http.Header {
				mac := hmac.New(sha256.New, []byte(e.secret()))
				mac.Write(body)
				return http.Header{
					"X-Holdfast-Event":         {string(next[0].Type)},
					"X-Holdfast-Delivery":      {delivery},
					"X-Holdfast-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
				}
			}, body)
		}
	})
}
