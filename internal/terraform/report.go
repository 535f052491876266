package terraform

import (
	"encoding/json"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const group = "terraform"

// ResourceID names a resource by its address.
func ResourceID(address string) resource.ID {
	return resource.ID{Group: group, Kind: "Resource", Name: address}
}

// StateID names a path's state as a whole.
func StateID(folder string) resource.ID {
	return resource.ID{Group: group, Kind: "State", Name: folder}
}

// Report is what one plan found. It holds no sensitive value.
type Report struct {
	State State `json:"state"`
	// Drifted is what changed outside Terraform, and Pending what Git changes besides.
	Drifted []status.Drift   `json:"drifted,omitempty"`
	Pending []status.Pending `json:"pending,omitempty"`
	// Unrecorded lists the declared resources that the state does not have.
	Unrecorded []string `json:"unrecorded,omitempty"`
}

// State is what is known of a Terraform state. Its JSON form is a stored format.
type State struct {
	Version   Version  `json:"version"`
	Addresses []string `json:"addresses,omitempty"`
}

// Version has the keys of the state file.
type Version struct {
	Lineage string `json:"lineage,omitempty"`
	Serial  uint64 `json:"serial,omitempty"`
}

type reader struct {
	rules drift.Rules
	taint fields.Taint
}

func read(plan *tfjson.Plan, ignore []config.IgnoreRule, secrets []string) (report Report) {
	r := reader{rules: drift.Rules{IgnoreFields: ignore}, taint: fields.NewTaint(slices.Concat(secrets, secretsIn(plan)))}
	outside := map[string]*tfjson.Change{}
	for _, found := range managed(plan.ResourceDrift) {
		outside[found.Address] = found.Change
	}
	for _, planned := range managed(plan.ResourceChanges) {
		change, drifted := planned.Change, outside[planned.Address]
		if drifted == nil && (change.Actions.Create() || change.Importing != nil) {
			report.Unrecorded = append(report.Unrecorded, planned.Address)
		} else {
			report.State.Addresses = append(report.State.Addresses, planned.Address)
		}
		found, undoes := r.drift(planned, drifted)
		if found.Deleted || len(found.Changes) > 0 {
			report.Drifted = append(report.Drifted, found)
		}
		if pending := r.pending(planned, drifted, undoes); pending.Action != "" {
			report.Pending = append(report.Pending, pending)
		}
	}
	return report
}

func managed(changes []*tfjson.ResourceChange) []*tfjson.ResourceChange {
	return slices.DeleteFunc(slices.Clone(changes), func(c *tfjson.ResourceChange) bool {
		return c.Mode != tfjson.ManagedResourceMode || c.Change == nil
	})
}

// drift keeps, of all that a refresh found changed, what an apply would undo. That leaves out computed attributes, those under
// ignore_changes, and edits that Git has taken over. Undoes says that there is some, even if ignoreFields hides it.
func (r reader) drift(planned *tfjson.ResourceChange, outside *tfjson.Change) (drifted status.Drift, undoes bool) {
	drifted = status.Drift{ID: ResourceID(planned.Address), Cause: status.Manual}
	change := planned.Change
	switch {
	case outside == nil || change.Actions.NoOp() || change.After == nil:
		return drifted, false
	case outside.Actions.Delete():
		drifted.Deleted = true
		return drifted, true
	}
	after := asObject(change.After)
	isUndone := func(d fields.Difference) bool {
		wanted, _ := fields.Get(after, d.Path)
		// Providers make each computed attribute unknown as soon as any other changes.
		return markedPart(change.AfterUnknown, d.Path) == nil && differs(d.Path, d.New, wanted)
	}
	drifted.Changes = r.changes(drifted.ID, outside, outside.Before, isUndone)
	return drifted, slices.ContainsFunc((fields.Differ{}).Diff(asObject(outside.Before), asObject(outside.After)), isUndone)
}

func differs(path fields.Path, a, b any) bool {
	return (!isEmpty(a) || !isEmpty(b)) && !(fields.Differ{}).Same(path, a, b)
}

// pending leaves out what an apply would do only to undo the drift.
func (r reader) pending(planned *tfjson.ResourceChange, drifted *tfjson.Change, undoes bool) status.Pending {
	change, actions := planned.Change, planned.Change.Actions
	pending := status.Pending{ID: ResourceID(planned.Address)}
	recorded := change.Before
	if drifted != nil {
		recorded = drifted.Before
	}
	if recorded != nil && change.After != nil {
		pending.Changes = r.changes(pending.ID, change, recorded, func(d fields.Difference) bool {
			live, _ := fields.Get(asObject(change.Before), d.Path)
			// What is not known yet, and what ignore_changes leaves as it is live, are no changes of Git's.
			return !isMarked(change.AfterUnknown, d.Path) && (change.Before == nil || !(fields.Differ{}).Same(d.Path, live, d.New))
		})
	}
	switch {
	case change.Importing != nil:
		pending.Action = "import"
	case actions.Delete(), actions.Forget():
		pending.Action = string(actions[0])
	case actions.NoOp() && planned.PreviousAddress != "" && planned.PreviousAddress != planned.Address:
		pending.Action = "move"
	case actions.NoOp(), undoes && len(pending.Changes) == 0:
	case actions.Replace():
		pending.Action = "replace"
	case actions.Create():
		pending.Action = "create"
	default:
		pending.Action = "update"
	}
	return pending
}

// changes runs from a state of the resource to the change's After.
func (r reader) changes(id resource.ID, change *tfjson.Change, from any, counts func(fields.Difference) bool) (changes []fields.Change) {
	before, after := asObject(from), asObject(change.After)
	// The seals only mark what is hidden, and are not kept.
	var sealer fields.Sealer
	sealer = sealer.Hiding(sealer.SealsOf(before, r.taint), sealer.SealsOf(after, r.taint))
	sealedBefore, sealedAfter := sealer.Seal(before, fields.LongText), sealer.Seal(after, fields.LongText)
	listed := map[string]bool{}
	for _, d := range (fields.Differ{}).Diff(before, after) {
		if isEmpty(d.Old) && isEmpty(d.New) || r.rules.Ignores(id, d.Path) || !counts(d) {
			continue
		}
		shown := fields.Show(d, sealedBefore, sealedAfter)
		for _, marks := range []any{change.BeforeSensitive, change.AfterSensitive} {
			if within := markedPart(marks, d.Path); within != nil {
				// The keys of a sensitive map are sensitive too.
				shown = fields.Change{Path: within.String(), Op: shown.Op, Hidden: true}
			} else if isMarked(marks, d.Path) {
				shown = shown.WithoutValues()
			}
		}
		if !listed[shown.Path] {
			changes, listed[shown.Path] = append(changes, shown), true
		}
	}
	return changes
}

// asObject gives numbers the types that package fields compares.
func asObject(value any) fields.Object {
	data, _ := json.Marshal(value)     // It was decoded from JSON.
	object, _ := resource.Decode(data) // What is no object has no attributes.
	return object
}

// isEmpty is true for the ways in which providers spell nothing, and between which they change for no reason.
func isEmpty(value any) bool {
	entries, isMap := value.(fields.Object)
	items, isList := value.([]any)
	return value == nil || value == "" || isMap && len(entries) == 0 || isList && len(items) == 0
}

// markedPart returns the start of the path that marks say is wholly sensitive or unknown, or nil.
// Marks mirror a value, with true at such parts.
func markedPart(marks any, path fields.Path) fields.Path {
	for end := range path {
		if mark, _ := fields.Get(asMarks(marks), path[:end+1].ByPosition()); mark == true || marks == true {
			return path[:end+1]
		}
	}
	return nil
}

// isMarked also counts a mark on a part of the value.
func isMarked(marks any, path fields.Path) bool {
	inside, _ := fields.Get(asMarks(marks), path.ByPosition())
	return markedPart(marks, path) != nil || hasMark(inside)
}

func asMarks(marks any) fields.Object {
	entries, _ := marks.(fields.Object)
	return entries
}

func hasMark(marks any) bool {
	items, _ := marks.([]any)
	return marks == true || slices.ContainsFunc(items, hasMark) || slices.ContainsFunc(slices.Collect(maps.Values(asMarks(marks))), hasMark)
}

// secretsIn lists the texts that the plan marks anywhere, since a provider may repeat one in an attribute that is not marked.
func secretsIn(plan *tfjson.Plan) (secrets []string) {
	if plan.Config != nil && plan.Config.RootModule != nil {
		for name, variable := range plan.Config.RootModule.Variables {
			if given := plan.Variables[name]; variable.Sensitive && given != nil {
				secrets = append(secrets, fields.Texts(given.Value)...)
			}
		}
	}
	for _, found := range managed(slices.Concat(plan.ResourceDrift, plan.ResourceChanges)) {
		secrets = slices.Concat(secrets, markedTexts(found.Change.Before, found.Change.BeforeSensitive),
			markedTexts(found.Change.After, found.Change.AfterSensitive))
	}
	return secrets
}

func markedTexts(value, marks any) (texts []string) {
	items, _ := value.([]any)
	itemMarks, _ := marks.([]any)
	for i := range min(len(items), len(itemMarks)) {
		texts = append(texts, markedTexts(items[i], itemMarks[i])...)
	}
	for key, mark := range asMarks(marks) {
		texts = append(texts, markedTexts(asMarks(value)[key], mark)...)
	}
	if marks == true {
		return fields.Texts(value)
	}
	return texts
}
