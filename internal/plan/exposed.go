package plan

import "github.com/holdfast-gitops/holdfast/internal/fields"

// Exposed returns what may leave the cluster of the step.
func (s Step) Exposed(x fields.Exposure) Step {
	s.Reason = x.Text(s.Reason, s.Changes...)
	s.Changes, s.Overwrites = x.Changes(s.Changes), x.Changes(s.Overwrites)
	return s
}

// inGit knows the texts of a manifest, unless they may have come from anywhere but the repository.
func (declared *Declared) inGit(manifest fields.Object) fields.InGit {
	if !declared.Literal {
		return nil
	}
	return fields.TextsIn(manifest)
}
