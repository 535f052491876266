package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// stateField is a field of a status that holds a word such as Running.
type stateField struct {
	path, value string
	// detail is the message that stands beside it.
	detail string
	// isMain says that it is about the whole object, and not about a part or a step.
	isMain bool
}

var (
	mainStateKeys = []string{
		"phase", "state", "status", "clusterPhase", "clusterState", "clusterStatus", "currentState", "currentStatus", "overallStatus",
	}
	stateWords = []string{"phase", "state", "status", "statuses", "health", "result", "compliant", "condition"}
)

// stateFields finds the fields whose names end in a word such as phase, in the status and one level below it.
func stateFields(parent string, status fields.Object) (found []stateField) {
	for _, key := range slices.Sorted(maps.Keys(status)) {
		words, path := wordsOf(key), parent+"."+key
		namesState := slices.Contains(stateWords, lastOf(words))
		if isAboutAnotherTime(words) {
			continue
		}
		switch value := status[key].(type) {
		case string:
			if namesState && value != "" {
				found = append(found, stateField{path, value, detailIn(status), slices.Contains(mainStateKeys, key)})
			}
		case fields.Object:
			if namesState || lastOf(words) == "operation" {
				found = append(found, statesOfPart(path, value, slices.Contains(mainStateKeys, key))...)
			} else if health := resource.Text(value, "health"); health != "" {
				found = append(found, stateField{path + ".health", health, detailIn(value), false})
			}
		}
		if namesState || key == "components" {
			for _, member := range membersOf(status[key]) {
				found = append(found, statesOfPart(path, member, false)...)
			}
		}
	}
	return found
}

// isAboutAnotherTime is true for desiredState and lastBackupStatus, but not for the last operation on the object itself.
func isAboutAnotherTime(words []string) bool {
	return hasAny(words, "desired", "expected", "next", "previous", "target") ||
		hasAny(words, "last") && !hasAny(words, "operation", "reconcile", "sync")
}

func statesOfPart(path string, part fields.Object, isMain bool) (found []stateField) {
	for _, key := range []string{"phase", "state", "status", "health"} {
		if value := resource.Text(part, key); value != "" {
			found = append(found, stateField{path + "." + key, value, detailIn(part), isMain && key != "health"})
		}
	}
	return found
}

// hasEnded reports whether the field says that the whole object has run to its end.
func (f stateField) hasEnded() bool { return f.isMain && isFinished(strings.ToLower(f.value)) }

// membersOf returns the objects in a list, or in a map by name.
func membersOf(value any) []fields.Object {
	members := objectsIn(value)
	byName, _ := value.(fields.Object)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if member, ok := byName[name].(fields.Object); ok {
			members = append(members, member)
		}
	}
	return members
}

func detailIn(obj fields.Object) (detail string) {
	for _, key := range []string{"message", "errorMessage", "error", "reason", "phaseReason", "description"} {
		detail = cmp.Or(detail, resource.Text(obj, key))
	}
	return detail
}

func (f stateField) String() string {
	value := fields.Quote(f.value)
	if toneOf(f.value) != unknownTone {
		value = fields.QuoteUnlessWord(f.value)
	}
	return saying(fields.QuoteUnlessWord(f.path)+" is "+value, f.detail)
}

// verdict is healthy for a word that says nothing. Only a main field fails outright, and not with a sentence or while it is retried.
func (f stateField) verdict(runsOnce bool) Verdict {
	words := wordsOf(f.value)
	switch t := toneOf(f.value); {
	case t == failure && f.isMain && !strings.Contains(f.value, " ") && !hasAny(words, "retry", "retrying", "backoff"):
		return failed(f.String())
	case t >= trouble:
		return degraded(f.String())
	case t == paused, t == off && f.isMain:
		return suspended(f.String())
	case t == busy, t == lacking && (f.isMain || strings.HasPrefix(f.path, "status.health") || !hasAny(words, "unknown")):
		return progressing(f.String())
	case runsOnce && f.isMain && hasAny(words, "accepted", "active", "created", "ready", "running", "scheduled", "started"):
		return progressing(f.String())
	}
	return healthy()
}

// runsOnce goes by the name of a kind, such as PipelineRun or Backup. For those, Running is not the goal.
func runsOnce(kind string) bool {
	words := wordsOf(kind)
	return slices.Contains([]string{"backup", "experiment", "job", "migration", "restore", "run", "workflow"}, lastOf(words)) &&
		!hasAny(words, "cron", "periodic", "schedule", "scheduled")
}
