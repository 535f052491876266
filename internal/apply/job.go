// Package apply writes single objects: those of a commit, reverts of drift, and hooks. A dry run
// takes the same way as a write, and differs only in what it sends and in keeping no record.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/desired"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/managed"
	"github.com/holdfast-gitops/holdfast/internal/plan"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// maxConflicts bounds how often an object that others keep writing is planned again.
const maxConflicts = 10

// ErrSuperseded says that a write was not made, since the next pass knows better.
var ErrSuperseded = errors.New("a newer commit or an unlock has arrived")

// Writer writes to one cluster.
type Writer struct {
	cluster *installation.Cluster
	rights  missingRights
}

// NewWriter makes no request.
func NewWriter(cluster *installation.Cluster) *Writer { return &Writer{cluster: cluster} }

// reverts says when a job undoes drift.
type reverts int

const (
	// byPolicy leaves it to the path's settings, overrides and grace period.
	byPolicy reverts = iota
	atOnce
	never
)

// job is the planning and writing of one object, for a commit or against drift.
type job struct {
	*installation.Cluster
	rights   *missingRights
	id       resource.ID
	settings config.Path
	account  *kube.Client
	kind     kube.Kind
	revision string
	// input lacks only the live object.
	input plan.Input
	// memory is nil in a job that writes nothing.
	memory  *managed.Memory
	reverts reverts
	// askedBy is who asked for the revert, if that is known.
	askedBy string
	// urgent says that the job answers a watch event, and goes before the writes of commits.
	urgent bool
	dryRun bool
	// finishing says that the job has deleted its object, and must create it whatever has arrived since.
	finishing bool
	// unserved is set where the cluster has lost the object's kind.
	unserved error
	// askedAutoscalers says that the last plan depended on them, and lookupErr that they could not be read.
	askedAutoscalers bool
	lookupErr        error
}

func (w *Writer) newJob(obj managed.Object, settings config.Path, account *kube.Client, declared *plan.Declared) *job {
	input := w.cluster.View().InputFor(obj, settings, declared)
	return &job{Cluster: w.cluster, rights: &w.rights, id: declared.ID, settings: settings, account: account, input: input}
}

// converged is a decision that was carried out.
type converged struct {
	plan.Decision
	// live is the object afterwards.
	live fields.Object
	// recheck is when a postponed revert is due.
	recheck time.Duration
}

func (c converged) isChange() bool {
	return c.Write != nil && c.Step.Action != plan.Unchanged && c.Step.Action != plan.Drift
}

// converge plans and writes. A write holds only for the version that it was
// planned on, so no edit can slip in between and be lost or taken for ours.
func (j *job) converge(ctx context.Context, live fields.Object) (result converged, err error) {
	var reverted *status.Drift
	for attempt := 0; ; attempt++ {
		if result, err = j.decide(ctx, live); err != nil || result.Write == nil {
			return result, err
		} else if j.dryRun {
			err = j.rehearse(ctx, &result)
			return result, err
		}
		// After our own handover, the live object no longer tells who made the edit.
		if reverted != nil && result.Reverted != nil && result.Reverted.Manager == resource.Manager {
			result.Reverted = reverted
		}
		reverted = result.Reverted
		if err := j.checkFresh(); err != nil {
			return result, err
		}
		j.hurry()
		done := j.View().Object(j.id).StartWrite()
		reply, err := j.send(kube.WithPrecondition(ctx, j.checkFresh), live, result.Write)
		if done(); err == nil {
			err = j.remember(&result, reply)
			return result, err
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return result, j.masked(err, result.Write.Payload, live)
		}
		if live, err = j.read(ctx); err != nil {
			return result, err
		}
	}
}

func (j *job) convergeAnew(ctx context.Context) (converged, error) {
	live, err := j.read(ctx)
	if err != nil {
		return converged{}, err
	}
	return j.converge(ctx, live)
}

func (j *job) read(ctx context.Context) (fields.Object, error) {
	return j.account.Read(ctx, j.kind, j.id)
}

// hurry comes before a request.
func (j *job) hurry() {
	if j.urgent {
		j.Lanes.GiveWay()
	}
}

// checkFresh comes before each write, since a commit may arrive between two attempts.
func (j *job) checkFresh() error {
	owner, obj := j.View().Find(j.id)
	renoted := !j.input.FromCommit && obj.IsApplied() && !slices.Equal(obj.Record.Replaced, j.input.Record.Replaced)
	if !j.finishing && (owner.IsOvertaken() || renoted) {
		return ErrSuperseded
	}
	return nil
}

// decide plans the object, with a revert if one is due.
func (j *job) decide(ctx context.Context, live fields.Object) (result converged, err error) {
	in := j.inputFor(ctx, live)
	result.live = live
	if result.Decision, err = plan.Decide(in); err != nil || j.lookupErr != nil {
		return result, errors.Join(j.View().WithApproval(j.settings.Path, err), j.lookupErr)
	}
	due := result.Reverted
	if due == nil && result.Standing != nil && result.Standing.Reason == status.Superseded && in.Unverified {
		due = result.Standing
	}
	if due == nil {
		return result, nil
	}
	wait := j.postponement(due)
	if wait.reason == "" && j.withAnnounced(live) {
		return j.decide(ctx, live)
	} else if wait.reason == "" {
		return result, nil
	}
	in.Revert, result.recheck = false, wait.delay
	if result.Decision, err = plan.Decide(in); err == nil && result.Standing != nil {
		result.Standing.Reason, result.Standing.Message = wait.reason, wait.message
	}
	return result, err
}

// withAnnounced turns a revert of an object whose last write may have happened into that write, since
// the record's values are out of date. It reports whether it could.
func (j *job) withAnnounced(live fields.Object) bool {
	record := j.input.Record
	if j.input.FromCommit || !j.input.Unverified || record == nil {
		return false
	}
	announced := record.Announced(live, j.input.Sealer)
	if announced != nil {
		j.input.Declared, j.input.FromCommit, j.revision = announced, true, record.Next.Revision
	}
	return announced != nil
}

// inputFor completes the job's input, with autoscalers looked up once and only if the plan asks.
func (j *job) inputFor(ctx context.Context, live fields.Object) plan.Input {
	in, autoscaled := j.input, false
	in.Live, in.Revert = live, j.reverts == atOnce || j.reverts == byPolicy && j.settings.Drift.Reverts()
	in.Heard = j.View().Object(j.id).Authors() // The edit may be newer than the job.
	j.askedAutoscalers, j.lookupErr = false, nil
	in.Rules.Autoscaled = func() bool {
		if !j.askedAutoscalers {
			j.askedAutoscalers = true
			autoscaled, j.lookupErr = j.isAutoscaled(ctx)
		}
		return autoscaled
	}
	return in
}

// isAutoscaled reports whether an autoscaler targets the job's object, or the same commit brings one that does.
func (j *job) isAutoscaled(ctx context.Context) (_ bool, err error) {
	v := j.View()
	owner, obj := v.Find(j.id)
	applying := j.input.Record == nil || j.input.Record.Digest != j.input.Declared.Digest
	var autoscalers []*kube.Item
	switch {
	case j.id.Namespace == "":
		return false, nil
	case applying && owner != nil && owner.Declaration != nil && owner.Declaration.Autoscaled[j.id]:
		return true, nil
	case v.Admission.KnowsAutoscalers():
		return v.IsScaleTarget(j.id), nil
	case obj.Autoscalers != nil && obj.Autoscalers.IsCurrent():
		autoscalers = obj.Autoscalers.Items()
	default:
		j.hurry()
		if autoscalers, err = j.Client.ListCached(ctx, kube.Scope{Kind: kube.Autoscalers, Namespace: j.id.Namespace}); err != nil {
			return false, fmt.Errorf("look for an autoscaler: %w", err)
		}
	}
	return desired.IsScaledBy(autoscalers, j.id), nil
}

// masked also hides what was decrypted or generated for the job's object.
func (j *job) masked(err error, objects ...fields.Object) error {
	if err == nil {
		return nil
	}
	return fields.MaskError(err, append(objects, j.input.ObjectSealer().HiddenIn(objects...))...)
}
