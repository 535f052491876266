package managed

import "github.com/holdfast-gitops/holdfast/internal/plan"

// Holdfast never writes a value that the newest commit it knows has replaced. So from when a
// commit arrives until a path has rendered it, that path writes nothing; and from then on,
// each record names the fields that the commit changes, which no revert touches.

// IsOvertaken is true while a commit or a pin has arrived that the path has not rendered.
func (p *Path) IsOvertaken() bool { return (p.Known != p.Target || p.Expanding) && !p.CatchingUp }

// AwaitExpansion has that hold for the paths whose settings come from a render, until Retarget gives them the new commit.
func (c *Change) AwaitExpansion() {
	for p := range c.Paths() {
		if p.Target != nil && (p.Target.Settings.Expand || p.Target.Settings.IsChild()) {
			c.Edit(p.Name).Expanding = true
		}
	}
}

// AwaitsCommit is true while the revert of a watched object is better left to the pass that is at work, or about to be.
func (p *Path) AwaitsCommit(obj Object) bool {
	return p.Watches(obj) && (p.IsOvertaken() || p.Concluded != p.Target && (len(obj.Record.Replaced) > 0 || obj.Doubtful))
}

// PutOff has the object checked when its path has got on.
func (c *Change) PutOff(obj Object) {
	obj.Checked, c.Edit(obj.Path).checksPutOff = false, true
	c.Put(obj)
}

// ResumeChecks takes up those that were put off.
func (c *Change) ResumeChecks(name string) {
	if p := c.Path(name); p.checksPutOff {
		c.Edit(name).checksPutOff = false
		c.CheckWhere(p, func(obj Object) bool { return !obj.Checked && p.Watches(obj) })
	}
}

// NoteReplaced gives an object the record that says what a commit replaces. That is not
// stored before StoreReplaced is called, so that a small commit costs no request for it.
func (c *Change) NoteReplaced(obj Object, record *plan.Record) {
	p := c.Edit(obj.Path)
	obj.Record, p.unstored = record, append(p.unstored, obj.ID)
	if c.put(obj); obj.HasDrift() {
		c.PutOff(obj) // Its revert may have been held back for a commit that is now undone.
	}
}

// StoreReplaced has the next flush of the path's records store those.
func (c *Change) StoreReplaced(name string) {
	p := c.Path(name)
	for _, id := range p.unstored {
		if obj := p.Object(id); obj.IsApplied() {
			c.storeRecord(obj)
		}
	}
	if p.unstored != nil {
		c.Edit(name).unstored = nil
	}
}
