package daemon

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// notingDeliveries tells the pulse how the webhook answers. That costs no request, so a stranger's cannot cause one.
func (d *daemon) notingDeliveries(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &notedAnswer{ResponseWriter: w}
		if next.ServeHTTP(answer, r); r.Method == http.MethodPost {
			d.Engine.Store.NoteDelivery(status.Delivery{
				Time: time.Now().UTC(), Code: cmp.Or(answer.code, http.StatusOK), Message: status.Truncate(strings.TrimSpace(answer.text)),
			})
		}
	})
}

type notedAnswer struct {
	http.ResponseWriter
	code int
	text string
}

func (a *notedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *notedAnswer) WriteHeader(code int) {
	a.code = code
	a.ResponseWriter.WriteHeader(code)
}

func (a *notedAnswer) Write(text []byte) (int, error) {
	a.text += string(text)
	return a.ResponseWriter.Write(text)
}
