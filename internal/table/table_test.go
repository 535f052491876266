package table

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

func TestChildrenAreIndentedBelowTheirParentsOnEachCluster(t *testing.T) {
	var out strings.Builder
	Printer{terminal.New(&out)}.Status([]status.Cluster{
		{Paths: []status.Path{
			{Cluster: "a", Path: "hr:f/db", Parent: "ks:f/apps"}, {Cluster: "a", Path: "ks:f/apps", Parent: "prod"},
			{Cluster: "a", Path: "prod"}, {Cluster: "a", Path: "web"},
		}},
		{Paths: []status.Path{{Cluster: "b", Path: "ks:f/apps", Parent: "prod"}, {Cluster: "b", Path: "prod"}}},
	}, "")
	assert.Equal(t, []string{
		"a        prod",
		"a          ks:f/apps",
		"a            hr:f/db",
		"a        web",
		"b        prod",
		"b          ks:f/apps",
	}, regexp.MustCompile(`(?m)^[ab] +\S+`).FindAllString(out.String(), -1))
}
