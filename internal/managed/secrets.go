package managed

import (
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

func secretSource(path string, id resource.ID, live bool) fields.SecretSource {
	return fields.SecretSource{Path: path, Object: id.Key(), Live: live}
}

// learnRecord covers a Secret from the start until its path has rendered, which another path's drift does not wait for.
func (c *Change) learnRecord(path string, record *plan.Record) {
	if record.ID.GroupKind() == resource.Secret {
		secret, _ := resource.Decode(record.Baseline) // What cannot be read has no values.
		c.Secrets.LearnSealed(secretSource(path, record.ID, false), secret, c.Sealer.For(record.ID.Key()))
	}
}

// LearnDeclared takes in the values of the path's Secrets, and forgets those that it no longer has.
func (c *Change) LearnDeclared(path string, declared *desired.Declaration) {
	p := c.Path(path)
	// The Secrets of a Helm release are in the declaration that is read from helm's own record.
	if declared == nil || declared == p.Declaration || declared.HelmRelease != nil {
		return
	}
	current, news := map[string]bool{}, false
	for obj := range p.Objects() {
		if obj.ID.GroupKind() == resource.Secret {
			current[obj.ID.Key()] = true
		}
	}
	for id, m := range declared.Objects {
		if id.GroupKind() == resource.Secret {
			current[id.Key()], news = true, c.Secrets.Learn(secretSource(path, id, false), m.Content()) || news
		}
	}
	c.Secrets.Forget(func(source fields.SecretSource) bool { return source.Path == path && !current[source.Object] })
	if news {
		c.maskKnownDrift()
	}
}

// LearnLive takes in what a person or a controller has put into one of the path's Secrets.
func (s *State) LearnLive(path string, id resource.ID, live fields.Object) {
	if id.GroupKind() == resource.Secret && live != nil && s.View().Secrets.Learn(secretSource(path, id, true), live) {
		s.Update((*Change).maskKnownDrift)
	}
}

// maskKnownDrift is for a value that stood elsewhere before it was a Secret's.
func (c *Change) maskKnownDrift() {
	for p := range c.Paths() {
		for _, obj := range p.SelectNotable(Object.HasDrift) {
			obj.Drift = obj.Drift.Masked(c.Secrets)
			c.Put(obj)
		}
		if p.LastRevert != nil || p.Overwritten != nil {
			past := &c.Edit(p.Name).Past
			past.LastRevert, past.Overwritten = p.LastRevert.Masked(c.Secrets), c.MaskDrifts(p.Overwritten)
		}
		if len(p.Observation.Drifted) > 0 {
			c.Wake(p.Name) // It masks what it finds in each round.
		}
	}
}

// MaskDrifts returns a copy without the values of known Secrets.
func (s *Setup) MaskDrifts(drifts []status.Drift) []status.Drift {
	masked := slices.Clone(drifts)
	for i := range masked {
		masked[i] = *masked[i].Masked(s.Secrets)
	}
	return masked
}

// MaskSteps takes the values of known Secrets out of the steps.
func (s *Setup) MaskSteps(steps []plan.Step) {
	for i := range steps {
		step := &steps[i]
		step.Changes, step.Overwrites = s.Secrets.MaskChanges(step.Changes), s.Secrets.MaskChanges(step.Overwrites)
		step.Reason = s.Secrets.MaskQuotes(step.Reason)
	}
}
