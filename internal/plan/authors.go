package plan

import (
	"cmp"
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

// Author is who made an edit, as far as the object does not tell. Its JSON form is a stored format.
type Author struct {
	User string    `json:"user"`
	Time time.Time `json:"time"`
	// Automation says that neither the user nor the client was a person's.
	Automation bool `json:"automation,omitempty"`
	// Manager is kept for a field that managedFields will put down to the next writer of what is around it.
	Manager string `json:"manager,omitempty"`
}

// Authors is keyed by a digest of the field and its new value. An edit that was
// never stored matches no live value, and so is never blamed on anyone.
type Authors map[string]Author

const deletionKey = "deleted"

// ForgetDeletion is for when the object is back, so that its next deletion is not blamed on the same user.
func (a Authors) ForgetDeletion() { delete(a, deletionKey) }

func (d *decider) keyOfValue(difference fields.Difference) string {
	value, _ := json.Marshal(difference.New) // Decoded JSON always encodes.
	return d.Sealer.Digest(fmt.Appendf(nil, "%s %s %s", difference.Path, difference.Op, value))
}

// keyOf leaves out the value of what is only reported, which its writer may change all day.
func (d *decider) keyOf(f drift.Finding) string {
	if f.Left && !f.Embedded {
		return d.Sealer.Digest(fmt.Appendf(nil, "%s by %s", f.Path, f.Writer.Manager))
	}
	return d.keyOfValue(f.Difference)
}

func (d *decider) authorOf(f drift.Finding) Author {
	if len(d.Heard) == 0 {
		return Author{}
	}
	return d.Heard[d.keyOf(f)]
}

func (d *decider) witness(difference fields.Difference) (witness drift.Witness) {
	if len(d.Heard) == 0 {
		return witness
	}
	author := d.Heard[d.keyOfValue(difference)]
	if witness.User = author.User; author.Manager != "" {
		witness.Writer = &fields.Writer{Manager: author.Manager, Time: author.Time}
	}
	return witness
}

// isLeftToAutomation is true for what is reported, and neither denied nor reverted unasked.
func (d *decider) isLeftToAutomation(f drift.Finding) bool { return f.Left }

// keepWriters notes who added fields to the units that Git declares, for the findings that a write leaves.
func (d *decider) keepWriters(findings []drift.Finding) {
	for _, f := range findings {
		if f.Embedded && f.By != drift.Nobody && f.Writer != nil {
			author := d.authorOf(f)
			author.Manager, author.Time = f.Writer.Manager, cmp.Or(author.Time, f.Writer.Time)
			d.keepAuthor(d.keyOf(f), author)
		}
	}
}

func (d *decider) keepAuthor(key string, author Author) {
	if d.Authors == nil {
		d.Authors = Authors{}
	}
	d.Authors[key] = author
}

// keepAuthors notes those that are worth storing.
func (d *decider) keepAuthors(keys ...string) {
	for _, key := range keys {
		if author, known := d.Heard[key]; known {
			d.keepAuthor(key, author)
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
	in.Sealer = in.ObjectSealer()
	d := decider{Input: in, id: in.Declared.ID}
	if err := d.decode(); err != nil {
		return Judgement{}, err
	}
	judgement := Judgement{Authors: Authors{}}
	if in.Live == nil {
		if d.Live = before; !d.isExpiredJob() {
			// A deletion names no client, so only Kubernetes' own accounts are known not to be kubectl.
			isKubernetes := strings.HasPrefix(user, serviceAccounts+"kube-system:") || user == "system:kube-controller-manager"
			judgement.Authors[deletionKey] = Author{User: user, Time: now, Automation: isKubernetes}
			d.Heard = judgement.Authors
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
	isWritten := func(difference fields.Difference) bool {
		old, _ := fields.Get(before, difference.Path)
		return !reflect.DeepEqual(old, difference.New)
	}
	subject := d.subjectFor(in.Live)
	subject.Witness = func(difference fields.Difference) drift.Witness {
		if isWritten(difference) {
			return drift.Witness{User: user}
		}
		return d.witness(difference)
	}
	var denied, left []drift.Finding
	for _, f := range drift.Compare(subject) {
		key, author := d.keyOf(f), Author{User: user, Time: now}
		author.Automation = !drift.IsHuman(user) && (f.By == drift.Controller || f.By == drift.Unknown)
		if f.Embedded && f.By != drift.Nobody && f.Writer != nil {
			author.Manager = f.Writer.Manager
		}
		switch {
		case f.Verdict != drift.Drifted || f.Embedded && !isWritten(f.Difference):
			if isWritten(f.Difference) {
				judgement.Authors[key] = author
			}
		case driftedBefore()[key]:
		case f.Left:
			judgement.Authors[key], left = author, append(left, f)
		default:
			judgement.Authors[key], denied = author, append(denied, f)
		}
	}
	d.Heard = judgement.Authors
	if len(denied)+len(left) > 0 {
		live := d.sealed(in.Live)
		judgement.Drift, judgement.Left = d.report(denied, live), d.report(left, live)
	}
	return judgement, nil
}

const serviceAccounts = "system:serviceaccount:"

func (d *decider) subjectFor(live fields.Object) drift.Subject {
	differ := fields.Differ{Ownership: fields.OwnershipOf(live), Sealer: d.Sealer}
	return drift.Subject{ID: d.id, Declared: d.before, Baseline: d.baseline, Live: live, Differ: differ, Rules: d.Rules, Witness: d.witness}
}
