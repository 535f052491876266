package audit

import (
	"cmp"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// UndoesEdit reports whether the entry is about Holdfast's write over someone's edit. Its user, manager and changes are then the edit's.
func (e Entry) UndoesEdit() bool { return e.Type == Revert || e.Type == Overwrite }

// Doer names who did what the entry's type says. It is empty where that is not known.
func (e Entry) Doer() string {
	if e.UndoesEdit() {
		return "Holdfast"
	}
	return fields.Actor(e.User, e.Manager)
}

// Editor names who made an edit, as the subject of a sentence.
func Editor(user, manager string) string { return cmp.Or(fields.Actor(user, manager), "someone") }

// Details returns a line for each change, which the lines that differ follow where it is one of a long text.
func (e Entry) Details() (lines []string) {
	for _, change := range e.Changes {
		difference := change.Difference()
		switch {
		case e.UndoesEdit():
			lines = append(lines, e.Story(change))
		case len(difference) > 0:
			lines = append(lines, change.Path+":")
		default:
			lines = append(lines, change.String())
		}
		for _, line := range difference {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

// Story says who made one change of an edit that Holdfast undid, from what to what, and what became of it. It leaves long texts out.
func (e Entry) Story(change fields.Change) string {
	editor := Editor(e.User, e.Manager)
	if change.User != "" || change.Manager != "" && change.Manager != e.Manager {
		editor = Editor(change.User, change.Manager)
	}
	before, after := change.Values()
	_, _, areLong := change.Texts()
	edit, ending := editor+" changed "+change.Path+" from "+before+" to "+after, "Holdfast put "+before+" back"
	switch {
	case change.Hidden:
		edit, ending = change.String()+" by "+editor, "Holdfast undid that"
	case change.Op == fields.Added:
		edit, ending = editor+" set "+change.Path+" to "+after, "Holdfast removed it"
	case change.Op == fields.Removed:
		edit = editor + " removed " + change.Path
	case areLong:
		edit, ending = editor+" changed the - lines of "+change.Path+" to the + lines", "Holdfast put the - lines back"
	}
	if e.Type == Overwrite {
		ending = "the commit overwrote that"
	}
	return edit + ", and " + ending
}
