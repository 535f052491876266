package dashboard

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

var rowHeading = regexp.MustCompile(`<th scope="row">(.*?)</th>`)

func TestChildrenAreBelowTheirParentsAndUrgentBranchesComeFirst(t *testing.T) {
	member := func(name string) Cluster {
		f := withPaths("base", "clusters/"+name, "ks:f/apps", "ks:f/infra", "hr:f/db")
		paths := f.status.Paths
		paths[1].Template = "clusters/${cluster.name}"
		paths[2].Parent, paths[3].Parent, paths[4].Parent = paths[1].Path, paths[1].Path, paths[3].Path
		paths[3].Sources = []recipe.Revision{{Source: "oci://r.example/a", Revision: "1.2.3"}}
		paths[4].Drifted = []status.Drift{{}}
		return Cluster{Name: name, Store: f, Writer: f}
	}
	d := serving(t, member("a"), member("b"))
	rows := func(target string) (names []string) {
		for _, match := range rowHeading.FindAllStringSubmatch(get(d, target).Body.String(), -1) {
			names = append(names, strings.ReplaceAll(match[1], `<span class="indent"></span>`, "> "))
		}
		return names
	}
	assert.Equal(t, []string{"clusters/${cluster.name}", "> ks:f/infra", "> > hr:f/db", "> ks:f/apps", "base"}, rows("/"))
	assert.Equal(t, []string{"hr:f/db"}, rows("/?state=drifted"))

	page := get(d, "/"+pathLink("a", "ks:f/infra")).Body.String()
	assert.Contains(t, page, ">clusters/a</a>")
	assert.Contains(t, page, ">hr:f/db</a>")
	assert.Contains(t, page, "oci://r.example/a at <code>1.2.3</code>")
	assert.NotContains(t, page, "ks:f/apps")
}
