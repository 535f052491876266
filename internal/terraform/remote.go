package terraform

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/fields"
)

const (
	// planRoute has the version of Job and Report in it.
	planRoute = "/v1/plan"
	// maxMessageBytes fits a job's files in base64.
	maxMessageBytes = 2 * maxJobBytes
	// queueTime is how long a job may wait for its turn.
	queueTime = 30 * time.Minute
)

// Handler lets whoever has the token run plans, and so any code, with the runner's rights.
func Handler(runner Runner, token func() string, log *zap.Logger) http.Handler {
	log = audit.Withholding(log)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("POST "+planRoute, func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token())) != 1 {
			http.Error(w, "the runner refuses the token; give both sides the same HOLDFAST_TERRAFORM_TOKEN", http.StatusUnauthorized)
			return
		}
		var job Job
		// Only once the body is read to its end is a caller that has gone noticed.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
		if err != nil || json.Unmarshal(body, &job) != nil {
			http.Error(w, "the runner cannot read the job; run the same release on both sides", http.StatusBadRequest)
			return
		}
		report, err := runner.Plan(r.Context(), job)
		if log.Info("planned", zap.String("path", job.Folder), zap.Error(err)); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		_ = json.NewEncoder(w).Encode(report) // The caller notices.
	})
	return routes
}

// Remote is a Runner in another process, whose plans cannot reach this one's credentials.
type Remote struct {
	URL   string
	Token func() string
}

// Plan sends the job and waits for the report.
func (r Remote) Plan(ctx context.Context, job Job) (report Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, job.Timeout+queueTime)
	defer cancel()
	body, err := json.Marshal(job)
	if err != nil {
		return report, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(r.URL, "/")+planRoute, bytes.NewReader(body))
	if err != nil {
		return report, err
	}
	request.Header.Set("Authorization", "Bearer "+r.Token())
	request.Close = true
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return report, fmt.Errorf("the Terraform runner does not answer: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxJobBytes)); err != nil {
		return report, fmt.Errorf("the Terraform runner broke off: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return report, errors.New(cmp.Or(fields.MaskText(strings.TrimSpace(string(body))), response.Status))
	}
	err = json.Unmarshal(body, &report)
	return report, err
}
