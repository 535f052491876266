package managed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

// Kinds holds those that admission must be asked about. It is true for the ones that have blocked objects.
type Kinds map[schema.GroupVersionKind]bool

// Guarded is all that admission must be asked about.
type Guarded struct {
	Kinds Kinds
	// Namespaces, in order, are those in which it hears what people create.
	Namespaces []string
}

// Equal reports whether both cover the same.
func (g Guarded) Equal(other Guarded) bool {
	return maps.Equal(g.Kinds, other.Kinds) && slices.Equal(g.Namespaces, other.Namespaces)
}

// Admission is how the webhook fares, or a member's policy.
type Admission struct {
	// Autoscalers watches all of them, since a ruling cannot wait for a list. It is nil where there is no webhook.
	Autoscalers *kube.Watch
	// Covered is what the API server is known to ask about, and Problem why it does not.
	Covered Guarded
	Problem string
	// Enforced holds the overrides that a member's policy is known to honour. It is nil where no policy is kept.
	Enforced *state.Overrides
	// creators holds, by UID, who was lately let to create an unmanaged object.
	creators map[string]plan.Author
}

// CoversNamespaces reports whether the API server is known to ask about what is created in all of them.
func (a Admission) CoversNamespaces(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(a.Covered.Namespaces, name) })
}

// CreatorOf returns "" unless the object's creation was heard of lately.
func (a Admission) CreatorOf(uid string) string { return a.creators[uid].User }

// HearCreation notes who was let to create an object.
func (a *Admission) HearCreation(uid, user string) {
	creators := map[string]plan.Author{uid: {User: user, Time: time.Now()}}
	for other, author := range a.creators {
		if time.Since(author.Time) < heardFor && len(creators) < maxHeard {
			creators[other] = author
		}
	}
	a.creators = creators
}

// NotePolicy says how it went to bring a member's policy in line with an earlier view. Honoured says that none which predates it stands.
func (c *Change) NotePolicy(of *View, problem error, honoured bool) {
	next := c.Admission
	if next.Covered, next.Problem = of.Guarded(), ""; problem != nil {
		next.Problem = problem.Error()
	}
	if honoured {
		next.Enforced = new(of.Overrides)
	}
	if !reflect.DeepEqual(next, c.Admission) {
		*c.EditAdmission() = next
	}
}

// enforcementTime is how long a command waits for a member's policy.
const enforcementTime = 15 * time.Second

// AwaitEnforcement returns once the cluster denies what the overrides say, which takes a moment in a hub's member.
func (s *State) AwaitEnforcement(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, enforcementTime)
	defer cancel()
	v, err := s.Await(ctx, func(v *View) bool {
		return v.Admission.Enforced == nil || reflect.DeepEqual(*v.Admission.Enforced, v.Overrides)
	})
	if err != nil {
		return errors.New("that is stored, but the cluster's admission policy does not follow it yet, and the hub keeps trying: " +
			cmp.Or(v.Admission.Problem, "the cluster is slow to answer"))
	}
	return nil
}

// whyNoAdmission returns "" where edits are denied, or are about to be.
func (v *View) whyNoAdmission() string {
	if !v.Cluster.Member && v.Admission.Autoscalers == nil {
		return "admission is not set up; run the daemon with --admission-listen"
	}
	return v.Admission.Problem
}

// KnowsAutoscalers reports whether IsScaleTarget can be relied on for any object.
func (a Admission) KnowsAutoscalers() bool { return a.Autoscalers != nil && a.Autoscalers.IsCurrent() }

// EditAdmission returns it to assign to.
func (c *Change) EditAdmission() *Admission {
	c.Touch()
	return &c.Admission
}

// Guarded returns what admission looks after.
func (v *View) Guarded() Guarded {
	g := Guarded{Kinds: Kinds{}}
	for p := range v.Paths() {
		for _, kind := range p.guardedKinds() {
			g.Kinds[kind] = g.Kinds[kind] || p.Settings.Drift == config.DriftBlock
		}
		g.Namespaces = append(g.Namespaces, v.GuardedNamespaces(p)...)
	}
	slices.Sort(g.Namespaces)
	g.Namespaces = slices.Compact(g.Namespaces)
	return g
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
