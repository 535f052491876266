package managed

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
)

// Kinds holds those that admission must be asked about. It is true for the ones that have blocked objects.
type Kinds map[schema.GroupVersionKind]bool

// Admission is how the webhook fares.
type Admission struct {
	// Autoscalers watches all of them, since a ruling cannot wait for a list. It is nil where there is no webhook.
	Autoscalers *kube.Watch
	// Covered is what the API server is known to ask about, and Problem why it does not.
	Covered Kinds
	Problem string
}

// KnowsAutoscalers reports whether IsScaleTarget can be relied on for any object.
func (a Admission) KnowsAutoscalers() bool { return a.Autoscalers != nil && a.Autoscalers.IsCurrent() }

// EditAdmission returns it to assign to.
func (c *Change) EditAdmission() *Admission {
	c.Touch()
	return &c.Admission
}

// GuardedKinds returns the kinds of the objects that admission looks after.
func (v *View) GuardedKinds() Kinds {
	kinds := Kinds{}
	for p := range v.Paths() {
		for obj := range p.Objects() {
			if p.Guards(obj) {
				kinds[obj.GVK()] = kinds[obj.GVK()] || p.Settings.Drift == config.DriftBlock
			}
		}
	}
	return kinds
}

const (
	// heardFor is how long an admitted edit has to show in a watch.
	heardFor = time.Minute
	// maxHeard bounds what requests that never succeed can pile up on one object.
	maxHeard = 1000
)

// Hear notes who was let to make which edit.
func (obj *Object) Hear(authors plan.Authors) {
	heard := obj.recentlyHeard()
	if len(heard) > maxHeard {
		clear(heard)
	}
	maps.Copy(heard, authors)
	obj.heard = &heard
}

// ForgetDeletion is for when the object is back, so that its next deletion is not blamed on the same user.
func (obj *Object) ForgetDeletion() {
	if obj.heard != nil {
		heard := obj.recentlyHeard()
		heard.ForgetDeletion()
		obj.heard = &heard
	}
}

// recentlyHeard returns a copy.
func (obj Object) recentlyHeard() plan.Authors {
	heard := plan.Authors{}
	if obj.heard != nil {
		maps.Copy(heard, *obj.heard)
		maps.DeleteFunc(heard, func(_ string, author plan.Author) bool { return time.Since(author.Time) > heardFor })
	}
	return heard
}

// Authors returns those that are stored, and over them those just heard of.
func (obj Object) Authors() plan.Authors {
	all := plan.Authors{}
	if obj.Record != nil {
		maps.Copy(all, obj.Record.Authors)
	}
	maps.Copy(all, obj.recentlyHeard())
	return all
}
