package render

import (
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

// Execute runs the templates of an ApplicationSet in a worker. It serves Holdfast's own packages.
// An error means that the job did not finish.
func (r *Renderer) Execute(ctx context.Context, templates gotemplate.Job) (gotemplate.Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, gotemplate.Timeout,
		fmt.Errorf("the templates took longer than %s; look for a loop in them", gotemplate.Timeout))
	defer cancel()
	var result gotemplate.Result
	_, err := r.run(ctx, nil, job{Templates: &templates, executed: &result, MemoryBytes: r.options.MemoryBytes})
	return result, err
}
