// Package remedy chooses the commands that settle a path which has failed, is held, has drifted or is overridden.
package remedy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// terraformGroup is that of Terraform's resources, whose files Holdfast does not edit.
const terraformGroup = "terraform"

// Step is one way to go on. The steps of a path are choices, and no sequence.
type Step struct {
	// Purpose says what the command does, as an imperative without a full stop.
	Purpose string `json:"purpose"`
	// Command is quoted for a shell, and runs as it is.
	Command string `json:"command"`
}

// For returns the steps for a path of the installation, and none for one that needs nobody.
func For(instance resource.Instance, path status.Path) []Step {
	a := adviser{instance: instance, path: path}
	a.onFailure()
	a.onHolds()
	a.onDrift()
	a.onOverrides()
	return a.steps
}

// ForObject returns those that settle one of the path's objects. They act on that object alone.
func ForObject(instance resource.Instance, path status.Path, id resource.ID) []Step {
	path.Held = slices.DeleteFunc(slices.Clone(path.Held), func(hold status.Hold) bool { return hold.ID != id })
	path.Drifted = slices.DeleteFunc(slices.Clone(path.Drifted), func(drift status.Drift) bool { return drift.ID != id })
	a := adviser{instance: instance, path: path, object: id.Spelling()}
	a.onHolds()
	a.onDrift()
	return a.steps
}

type adviser struct {
	instance resource.Instance
	path     status.Path
	// object is what the steps are limited to, if anything.
	object string
	steps  []Step
}

// settle offers a command that takes the path or the object, with the purpose for whichever it is.
func (a *adviser) settle(verb, forPath, forObject string) {
	if a.object == "" {
		a.offer(forPath, verb, a.path.Path)
	} else {
		a.offer(forObject, verb, a.object)
	}
}

// offer keeps the first purpose of a command that has several.
func (a *adviser) offer(purpose, verb, path string, more ...string) {
	command := shell.Holdfast(a.instance, verb, path, more...)
	if !slices.ContainsFunc(a.steps, func(step Step) bool { return step.Command == command }) {
		a.steps = append(a.steps, Step{Purpose: purpose, Command: command})
	}
}

func (a *adviser) onFailure() {
	path, ready := a.path, a.path.Condition(status.Ready)
	if ready.Status != metav1.ConditionFalse {
		return
	}
	switch ready.Reason {
	case status.PruneHeld, status.RollingBack, status.RolledBack:
		return
	case status.WaitingForDependency:
		for _, name := range path.DependsOn {
			a.offer("Look at "+name+", which it depends on", "status", name)
		}
		return
	case status.WaitingForWave:
		everywhere := adviser{instance: resource.Instance{Namespace: a.instance.Namespace}}
		everywhere.offer("Look at the clusters of the earlier waves", "status", path.Path)
		a.steps = append(a.steps, everywhere.steps...)
		return
	case status.HookFailed:
		a.offer("Run the failed hook again, and undo the path's drift", "revert", path.Path)
	case status.Missing:
		if !path.Observed && path.Drift != config.DriftOff {
			a.offer("Put back what is missing, and undo the path's other drift", "revert", path.Path)
			return
		}
	default:
	}
	if to := a.lastGood(); to != "" {
		a.offer("Go back to "+to+", the last commit that was healthy", "rollback", path.Path, "--to", to)
		a.offer("Go back, and open the pull request that makes Git agree", "rollback", path.Path, "--to", to, "--pr")
	}
	if ready.Reason == status.RenderFailed || ready.Reason == status.ConfigInvalid || ready.Reason == status.DeclaredTwice {
		a.steps = append(a.steps, Step{"Check a fix in your checkout, before you commit it", shell.Join("holdfast", "validate")})
	}
	a.offer("Follow a fix that you have pushed", "status", path.Path, "--watch")
}

// lastGood is the commit to roll back to. It is "" where a rollback would be refused, or the commit is not what has failed.
func (a *adviser) lastGood() string {
	path := a.path
	blocks := func(o status.Override) bool {
		return o.Kind == status.Suspended || o.Kind == status.Unlocked && o.Object.Kind == ""
	}
	if path.Observed || slices.ContainsFunc(path.Overrides, blocks) || path.Failure != nil && path.Failure.WasHealthy ||
		path.LastHealthyRevision == path.AttemptedRevision || path.Condition(status.Ready).Reason == status.ConfigInvalid {
		return ""
	}
	return status.Abbreviate(path.LastHealthyRevision)
}

func (a *adviser) onHolds() {
	has := func(is func(status.Reason) bool) bool {
		return slices.ContainsFunc(a.path.Held, func(hold status.Hold) bool { return is(hold.Reason) })
	}
	switch {
	case len(a.path.Held) == 0:
	case a.path.Observed:
		a.settle("approve", "Accept that the state is lost", "Accept that its state is lost")
	case has(status.Reason.HoldsWrite):
		a.settle("approve", "Let all that the path holds go ahead, which may delete data", "Let its change go ahead, which may delete data")
	case has(func(r status.Reason) bool { return !r.IsOrderly() }):
		const toKeep = ", with any data in it; to keep it, declare it in Git again"
		a.settle("approve", "Delete all that the path holds"+toKeep, "Delete it"+toKeep)
	default:
		a.settle("approve", "Stop waiting, and let the deletions go ahead now", "Stop waiting, and let its deletion go ahead now")
	}
}

func (a *adviser) onDrift() {
	path, drifted := a.path, a.path.Drifted
	has := func(causes ...status.Cause) bool {
		return slices.ContainsFunc(drifted, func(drift status.Drift) bool { return slices.Contains(causes, drift.Cause) })
	}
	if has(status.Manual, status.Automation) && !path.Observed {
		a.settle("revert", "Undo all of the path's drift, so that the cluster matches Git", "Undo its drift, so that it matches Git")
	}
	if has(status.Manual, status.Automation, status.Unmanaged) && drifted[0].Group != terraformGroup {
		var only []string
		if a.object != "" {
			only = []string{a.object}
		}
		a.offer("Keep the change, with a pull request that puts it into Git", "accept", path.Path, only...)
	}
	if has(status.Lost) {
		a.settle("approve", "Approve what was found with lost state", "Approve it, although its state was lost")
	}
}

func (a *adviser) onOverrides() {
	name := a.path.Path
	for _, o := range a.path.Overrides {
		switch o.Kind {
		case status.Unlocked:
			a.offer("End the unlock, and let the drift policy apply again", "lock", name)
		case status.RolledBack:
			a.offer("Open the pull request that makes Git agree", "rollback", name, "--to", status.Abbreviate(o.Revision), "--pr")
			a.offer("End the rollback, and try the newest commit again", "resume", name)
		default:
			a.offer("Deploy the newest commit again", "resume", name)
		}
	}
}
