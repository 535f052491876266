package report

import (
	"reflect"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// bodyCache holds the last text of each path's issue. The worker decides anew before every
// request and after every change of the status, and to make a text it must decode and compare whole values.
type bodyCache map[string]body

type body struct {
	path     status.Path
	exposure fields.Exposure
	text     string
}

func (b bodyCache) of(cluster string, path status.Path, x fields.Exposure) string {
	// These change with every commit, and are not in the text.
	path.Revision, path.AttemptedRevision, path.ChangedRevision, path.Conditions = "", "", "", nil
	path.LastHealthyRevision, path.Troubles = "", status.Troubles{}
	if last, found := b[path.Path]; !found || last.exposure != x || !reflect.DeepEqual(last.path, path) {
		b[path.Path] = body{path: path, exposure: x, text: issueBody(cluster, path, x)}
	}
	return b[path.Path].text
}
