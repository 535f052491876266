package health

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// hintVerdicts reads a status that has no condition and no phase to go by. Its signs are too weak to contradict
// those, since they may be about a detail or be left over, so none of them is an outright failure either.
func hintVerdicts(status fields.Object) []Verdict {
	verdicts := hintsIn("status", status)
	for _, key := range slices.Sorted(maps.Keys(status)) {
		if isAboutAnotherTime(wordsOf(key)) || slices.Contains(wordsOf(key), "history") {
			continue
		}
		parts := objectsIn(status[key])
		if part, isObject := status[key].(fields.Object); isObject {
			parts = append(membersOf(part), part)
		}
		for _, part := range parts {
			for _, state := range stateFields("status."+key, part) {
				state.isMain = false
				verdicts = append(verdicts, state.verdict(false))
			}
			verdicts = slices.Concat(verdicts, hintsIn("status."+key, part), countVerdicts(fields.Object{"status": part}))
		}
	}
	return slices.DeleteFunc(verdicts, Verdict.IsHealthy)
}

var fraction = lazy.MustCompile(`^(\d{1,9})/(\d{1,9})$`)

func hintsIn(path string, part fields.Object) (verdicts []Verdict) {
	for _, key := range slices.Sorted(maps.Keys(part)) {
		words, text := wordsOf(key), resource.Text(part, key)
		name, last := fields.QuoteUnlessWord(path+"."+key), lastOf(words)
		isFlag := len(words) == 1 || len(words) == 2 && words[0] == "is"
		switch counts := fraction.FindStringSubmatch(text); {
		case counts != nil && hasAny(words, "available", "ready", "replicas"):
			count, _ := strconv.ParseInt(counts[1], 10, 64)
			wanted, _ := strconv.ParseInt(counts[2], 10, 64)
			verdicts = append(verdicts, tooFew(name, count, wanted))
		case isFlag && part[key] == true && toneOfWord(last) == failure:
			verdicts = append(verdicts, degraded(saying(name+" is true", detailIn(part))))
		case isFlag && part[key] == false && slices.Contains(goalFlags, last):
			verdicts = append(verdicts, progressing(saying(name+" is false", detailIn(part))))
		case text != "" && last == "error", (key == "reason" || key == "message") && startsWithFailure(text):
			verdicts = append(verdicts, degraded(saying(name+" tells of an error", text)))
		}
	}
	return verdicts
}

// goalFlags name what every object is to become. Others, such as active and enabled, may be false on purpose.
var goalFlags = strings.Fields("created deployed initialized installed provisioned ready reconciled status succeeded success valid")

// startsWithFailure looks no further into a sentence, which may go on to "0 failed" or to a name.
func startsWithFailure(text string) bool {
	first, _, _ := strings.Cut(text, " ")
	return toneOf(first) == failure
}
