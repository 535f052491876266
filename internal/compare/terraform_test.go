package compare

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

func TestWhenTerraformPlansAgain(t *testing.T) {
	now, failure := time.Now(), errors.New("the runner does not answer")
	for _, schedule := range []string{"", "@daily"} {
		var last lastPlan
		for i, c := range []struct {
			err  error
			want time.Duration
		}{{nil, time.Hour}, {failure, 10 * time.Second}, {failure, 20 * time.Second}, {nil, time.Hour}, {failure, 10 * time.Second}} {
			last.replace(terraform.Report{}, c.err, config.Path{Schedule: schedule}, now)
			assert.WithinRange(t, last.expires, now.Add(c.want), now.Add(c.want*13/10), "plan %d", i)
			assert.Equal(t, schedule != "" && c.err == nil, last.scheduled, "plan %d: a failure does not wait for the schedule", i)
		}
	}
}
