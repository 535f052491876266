package managed

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// LooksUnhealthy reports whether an object is missing, or its watch shows it unhealthy.
func (p *Path) LooksUnhealthy(obj Object) bool {
	if obj.IsMissing() || obj.Watch == nil || !p.FollowsHealth(obj) {
		return obj.IsMissing()
	}
	item := obj.Watch.Get(obj.ID)
	return item != nil && !health.RulesOf(p.Settings).ForPath(item.Object()).IsHealthy()
}

// NoteJob keeps in mind whether a Job has failed, since it may be cleaned up before anyone looks.
func (c *Change) NoteJob(id resource.ID, failed bool) {
	p, _ := c.Find(id)
	if p == nil || slices.Contains(p.Notes.FailedJobs, id) == failed {
		return
	}
	p = c.Edit(p.Name)
	var jobs []resource.ID
	for _, other := range p.Notes.FailedJobs {
		if other != id && p.Object(other).Exists() {
			jobs = append(jobs, other)
		}
	}
	if p.Notes.FailedJobs = jobs; failed {
		p.Notes.FailedJobs = append(jobs, id)
		c.Wake(p.Name)
	}
}
