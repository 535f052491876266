package engine

import (
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
	"github.com/holdfast-gitops/holdfast/render"
)

func (p *path) secretSource(id resource.ID, live bool) fields.SecretSource {
	return fields.SecretSource{Path: p.name, Object: id.Key(), Live: live}
}

// learnRecord covers a Secret from the start until its path has rendered, which another path's drift does not wait for.
func (p *path) learnRecord(record *plan.Record) {
	if record.ID.GroupKind() == resource.Secret {
		secret, _ := resource.Decode(record.Baseline) // What cannot be read has no values.
		p.e.secrets.LearnSealed(p.secretSource(record.ID, false), secret, p.e.sealer.For(record.ID.Key()))
	}
}

// learnDeclared takes in the values of the path's Secrets, and forgets those that it no longer has. It needs mu.
func (p *path) learnDeclared(declared *declaration) {
	// The Secrets of a Helm release are in the declaration that is read from helm's own record.
	if declared == nil || declared == p.declaration || declared.release != nil {
		return
	}
	current, news := map[string]bool{}, false
	for id := range p.objects {
		if id.GroupKind() == resource.Secret {
			current[id.Key()] = true
		}
	}
	for id, m := range declared.objects {
		if id.GroupKind() == resource.Secret {
			secret, _ := resource.Decode(m.JSON) // Declare encoded it.
			current[id.Key()], news = true, p.e.secrets.Learn(p.secretSource(id, false), secret) || news
		}
	}
	p.e.secrets.Forget(func(source fields.SecretSource) bool { return source.Path == p.name && !current[source.Object] })
	if news {
		p.e.maskKnownDrift()
	}
}

// learnLive takes in what a person or a controller has put into one of the path's Secrets. It needs mu.
func (p *path) learnLive(id resource.ID, live fields.Object) {
	if id.GroupKind() == resource.Secret && live != nil && p.e.secrets.Learn(p.secretSource(id, true), live) {
		p.e.maskKnownDrift()
	}
}

// maskKnownDrift is for a value that stood elsewhere before it was a Secret's. It needs mu.
func (e *Engine) maskKnownDrift() {
	for _, p := range e.paths {
		for _, obj := range p.objects {
			obj.drift = e.maskDrift(obj.drift)
		}
		for i := range p.overwritten {
			p.overwritten[i] = *e.maskDrift(&p.overwritten[i])
		}
		if p.lastRevert = e.maskDrift(p.lastRevert); len(p.observation.drifted) > 0 {
			p.wakeUp() // It masks what it finds in each round.
		}
	}
	e.notify()
}

func (e *Engine) maskDrift(found *status.Drift) *status.Drift {
	if found == nil {
		return nil
	}
	masked := *found
	masked.Changes, masked.Message = e.secrets.MaskChanges(found.Changes), e.secrets.MaskQuotes(found.Message)
	return &masked
}

func (e *Engine) maskSteps(steps []plan.Step) {
	for i := range steps {
		step := &steps[i]
		step.Changes, step.Overwrites = e.secrets.MaskChanges(step.Changes), e.secrets.MaskChanges(step.Overwrites)
		step.Reason = e.secrets.MaskQuotes(step.Reason)
	}
}

// maskMessages changes the lists of a status, which must be its own.
func (e *Engine) maskMessages(path *status.Path) {
	for i, condition := range path.Conditions {
		path.Conditions[i].Message = e.secrets.MaskQuotes(condition.Message)
	}
	for i, hold := range path.Held {
		path.Held[i].Message = e.secrets.MaskQuotes(hold.Message)
	}
	for i, unknown := range path.Unknown {
		path.Unknown[i].Message = e.secrets.MaskQuotes(unknown.Message)
	}
}

func (e *Engine) maskFindings(found findings) findings {
	found.drifted, found.pending = slices.Clone(found.drifted), slices.Clone(found.pending)
	for i := range found.drifted {
		found.drifted[i] = *e.maskDrift(&found.drifted[i])
	}
	for i, pending := range found.pending {
		found.pending[i].Changes = e.secrets.MaskChanges(pending.Changes)
	}
	return found
}

// quoteChart marks the failure of a chart that has seen more than the repository, since a template can print anything.
func quoteChart(err error, result render.Result, request render.Request) error {
	if err == nil || !result.Details.Charted || !result.Details.Private || request.Surroundings.Concealed || errors.Is(err, render.ErrMissing) {
		return err
	}
	return &maskedError{text: fields.Quote(err.Error()), cause: err}
}
