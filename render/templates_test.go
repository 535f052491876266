package render

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

func TestTemplatesRunInAWorker(t *testing.T) {
	params := gotemplate.Params{"null": nil, "none": []any{}, "labels": map[string]string{}, "list": []any{nil, 1.5, gotemplate.Params{}}}
	job := func(text string) gotemplate.Job {
		return gotemplate.Job{Texts: []string{text}, Params: []gotemplate.Params{params}}
	}
	result, err := shared.Execute(t.Context(), job(`{{toJson .}}{{index .labels "absent"}}`))
	require.NoError(t, err)
	assert.Equal(t, gotemplate.Result{{{Text: `{"labels":{},"list":[null,1.5,{}],"none":[],"null":null}`}}}, result)

	_, err = newRenderer(t, Options{Timeout: 200 * time.Millisecond}).Execute(t.Context(), job(`{{range 100000000000}}{{end}}`))
	require.ErrorContains(t, err, "took longer")

	small := newRenderer(t, Options{MemoryBytes: 64 << 20})
	_, err = small.Execute(t.Context(), job(`{{$s := "x"}}{{range 40}}{{$s = cat $s $s}}{{end}}`))
	require.ErrorContains(t, err, "--render-memory")
	warmWorker(t, small)
}
