package githubserver

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// loadSpec returns nil where no description is configured.
var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	dir := os.Getenv("HOLDFAST_TESTDATA")
	if dir == "" {
		return nil, nil
	}
	spec, err := openapi3.NewLoader().LoadFromFile(filepath.Join(dir, "github", "rest-openapi.json"))
	if err != nil {
		return nil, fmt.Errorf("load GitHub's API description: %w; correct HOLDFAST_TESTDATA or unset it", err)
	}
	return spec, nil
})

func (a *api) matchesSpec(w http.ResponseWriter, r *http.Request) bool {
	if a.spec == nil {
		return true
	}
	if err := validate(a.spec, r); err != nil {
		a.reject(w, r, http.StatusUnprocessableEntity, "against the API description: "+err.Error())
		return false
	}
	return true
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func validate(spec *openapi3.T, r *http.Request) error {
	_, path, _ := strings.Cut(r.Pattern, " ")
	path = strings.ReplaceAll(strings.TrimPrefix(path, enterprisePrefix), "...}", "}")
	item := spec.Paths.Value(path)
	if item == nil || item.GetOperation(r.Method) == nil {
		return fmt.Errorf("%s %s is not described", r.Method, path)
	}
	operation := item.GetOperation(r.Method)
	for name := range r.URL.Query() {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("unknown query parameter %q", name)
		}
	}
	parameters := map[string]string{}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		parameters[match[1]] = r.PathValue(match[1])
	}
	return openapi3filter.ValidateRequest(r.Context(), &openapi3filter.RequestValidationInput{
		Request:    r,
		PathParams: parameters,
		Route:      &routers.Route{Spec: spec, Path: path, PathItem: item, Method: r.Method, Operation: operation},
		Options:    &openapi3filter.Options{SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	})
}
