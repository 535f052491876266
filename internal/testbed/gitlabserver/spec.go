package gitlabserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
)

// loadSpec returns nil where there is no description, in the form of OpenAPI 3.
var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	dir := os.Getenv("HOLDFAST_TESTDATA")
	file := filepath.Join(dir, "gitlab", "openapi.json")
	if _, err := os.Stat(file); dir == "" || errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return openapi3.NewLoader().LoadFromFile(file)
})

// Validates reports whether exchanges are checked against GitLab's API description.
func Validates() bool {
	spec, _ := loadSpec() // Every exchange reports the error.
	return spec != nil
}

// checkExchange checks the names in the query, the request and the reply, and the request's required and enumerated values.
// It leaves types alone, since the description has wrong ones, such as a string for an issue's labels.
func checkExchange(r *http.Request, request []byte, code int, reply []byte) error {
	spec, err := loadSpec()
	if spec == nil {
		return err
	}
	_, path, _ := strings.Cut(r.Pattern, " ")
	item := spec.Paths.Value(path)
	if item == nil && (strings.Contains(path, "/notes") || path == "/api/v4/users") {
		return nil // Older descriptions lack these.
	} else if item == nil || item.GetOperation(r.Method) == nil {
		return errors.New("it is not described")
	}
	operation := item.GetOperation(r.Method)
	var problems []error
	for name := range r.URL.Query() {
		if parameter := operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name); parameter == nil {
			problems = append(problems, fmt.Errorf("the query's %s is not described", name))
		} else {
			problems = append(problems, checkValue(name, r.FormValue(name), parameter.Schema, true))
		}
	}
	// For a commit, it describes the upload that GitLab's own proxy makes of the request.
	if body := operation.RequestBody; body != nil && !strings.HasSuffix(path, "/commits") {
		problems = append(problems, checkJSON("the request", request, body.Value.Content, true))
	}
	if response := cmp.Or(operation.Responses.Status(code), operation.Responses.Status(http.StatusOK)); response != nil && code < 300 {
		problems = append(problems, checkJSON("the reply", reply, response.Value.Content, false))
	}
	return errors.Join(problems...)
}

func checkJSON(name string, text []byte, content openapi3.Content, isRequest bool) error {
	var value any
	if media := content.Get("application/json"); media != nil && json.Unmarshal(text, &value) == nil {
		return checkValue(name, value, media.Schema, isRequest)
	}
	return nil
}

func checkValue(name string, value any, ref *openapi3.SchemaRef, isRequest bool) error {
	if ref == nil {
		return nil
	}
	var problems []error
	switch schema := ref.Value; value := value.(type) {
	case string:
		if len(schema.Enum) > 0 && !slices.Contains(schema.Enum, any(value)) {
			return fmt.Errorf("%s cannot be %q", name, value)
		}
	case []any:
		for _, item := range value {
			problems = append(problems, checkValue(name, item, cmp.Or(schema.Items, ref), isRequest))
		}
	case map[string]any:
		for key, item := range value {
			if len(schema.Properties) > 0 && schema.Properties[key] == nil {
				problems = append(problems, fmt.Errorf("%s.%s is not described", name, key))
			}
			problems = append(problems, checkValue(name+"."+key, item, schema.Properties[key], isRequest))
		}
		for _, key := range schema.Required {
			if isRequest && value[key] == nil {
				problems = append(problems, fmt.Errorf("%s.%s is missing", name, key))
			}
		}
	}
	return errors.Join(problems...)
}
