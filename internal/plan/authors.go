package plan

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/drift"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// Author is who made an edit, as admission heard of it. Its JSON form is a stored format.
type Author struct {
	User string    `json:"user"`
	Time time.Time `json:"time"`
	// Automation says that it was a service account, and not through kubectl.
	Automation bool `json:"automation,omitempty"`
}

// Authors is keyed by a digest of the field and its new value. An edit that was
// never stored matches no live value, and so is never blamed on anyone.
type Authors map[string]Author

const deletionKey = "deleted"

// ForgetDeletion is for when the object is back, so that its next deletion is not blamed on the same user.
func (a Authors) ForgetDeletion() { delete(a, deletionKey) }

func (d *decider) keyOf(f drift.Finding) string {
	value, _ := json.Marshal(f.New) // Decoded JSON always encodes.
	return d.Sealer.Digest(fmt.Appendf(nil, "%s %s %s", f.Path, f.Op, value))
}

func (d *decider) authorOf(f drift.Finding) Author {
	if len(d.Heard) == 0 {
		return Author{}
	}
	return d.Heard[d.keyOf(f)]
}

// isLeftToAutomation is true for what is reported, and neither denied nor reverted unasked.
func (d *decider) isLeftToAutomation(f drift.Finding) bool {
	author := d.authorOf(f)
	return f.Addition && author.Automation && isAutomation(author.User, f)
}

// keepAuthors notes those that are worth storing.
func (d *decider) keepAuthors(keys ...string) {
	for _, key := range keys {
		if author, known := d.Heard[key]; known {
			if d.Authors == nil {
				d.Authors = Authors{}
			}
			d.Authors[key] = author
		}
	}
}

func (d *decider) deletion() *status.Drift {
	author := d.Heard[deletionKey]
	deleted := &status.Drift{
		ID: d.id, File: d.Declared.File, Deleted: true, Cause: status.Manual, User: author.User, Time: author.Time.Truncate(time.Second),
	}
	if author.Automation {
		deleted.Cause = status.Automation
	}
	return deleted
}

// Judgement is what a write that has not happened yet would mean.
type Judgement struct {
	// Drift is what it would add and a revert would undo, and Left what would only be reported. Either may be nil.
	Drift, Left *status.Drift
	// Authors names the user for each difference that it would make.
	Authors Authors
}

// Judge compares a write from before to in.Live, which is nil for a deletion, as drift
// is compared. What differed before is not the write's doing, so to move back to Git is no drift.
func Judge(in Input, before fields.Object, user string, now time.Time) (Judgement, error) {
	in.Sealer, in.Heard = in.ObjectSealer(), Authors{}
	d := decider{Input: in, id: in.Declared.ID}
	if err := d.decode(); err != nil {
		return Judgement{}, err
	}
	judgement := Judgement{Authors: d.Heard}
	if in.Live == nil {
		if d.Live = before; !d.isExpiredJob() {
			// A deletion names no client, so only Kubernetes' own accounts are known not to be kubectl.
			isKubernetes := strings.HasPrefix(user, serviceAccounts+"kube-system:") || user == "system:kube-controller-manager"
			d.Heard[deletionKey] = Author{User: user, Time: now, Automation: isKubernetes}
			judgement.Drift = d.deletion()
		}
		return judgement, nil
	}
	// Most writes make no drift, and need no second comparison.
	driftedBefore := sync.OnceValue(func() map[string]bool {
		drifted := map[string]bool{}
		for _, f := range drift.Compare(d.subjectFor(before)) {
			drifted[d.keyOf(f)] = f.Verdict == drift.Drifted
		}
		return drifted
	})
	var denied, left []drift.Finding
	for _, f := range drift.Compare(d.subjectFor(in.Live)) {
		key, author := d.keyOf(f), Author{User: user, Time: now, Automation: isAutomation(user, f)}
		switch old, _ := fields.Get(before, f.Path); {
		case f.Verdict != drift.Drifted:
			if !reflect.DeepEqual(old, f.New) {
				d.Heard[key] = author
			}
		case driftedBefore()[key]:
		case f.Addition && author.Automation:
			d.Heard[key], left = author, append(left, f)
		default:
			d.Heard[key], denied = author, append(denied, f)
		}
	}
	if len(denied)+len(left) > 0 {
		live := d.sealed(in.Live)
		judgement.Drift, judgement.Left = d.report(denied, live), d.report(left, live)
	}
	return judgement, nil
}

const serviceAccounts = "system:serviceaccount:"

// isAutomation is false for a removal, which leaves no writer to tell.
func isAutomation(user string, f drift.Finding) bool {
	return strings.HasPrefix(user, serviceAccounts) && f.Writer != nil && !strings.HasPrefix(f.Writer.Manager, "kubectl")
}

func (d *decider) subjectFor(live fields.Object) drift.Subject {
	differ := fields.Differ{Ownership: fields.OwnershipOf(live), Sealer: d.Sealer}
	return drift.Subject{ID: d.id, Declared: d.before, Baseline: d.baseline, Live: live, Differ: differ, Rules: d.Rules}
}
