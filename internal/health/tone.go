package health

import (
	"slices"
	"strings"
	"unicode"
)

// tone is what a phase, a reason or a condition's type says, going by its words. Of several words, the later tone here wins.
type tone int

const (
	unknownTone tone = iota
	good
	busy
	// lacking is something good that is not so, as in NotReady.
	lacking
	// off is something that is not wanted, as in Disabled.
	off
	paused
	trouble
	failure
)

const finishedWords = `complete completed done finished succeed succeeded success successful successfully`

// vocabulary also has phrases of up to three words, written as one.
var vocabulary = byWord(map[tone]string{
	good: finishedWords + `
		accepted activated active admitted alive allocated applied approved assigned attached available bootstrapped bound built
		compliant configured connected converged created current delivered deployed enabled enforced errorfree established exist
		exists functional good green health healthy idle imported initialised initialized inservice installed insync inuse issued
		joined launched listening live loaded matched matching mounted normal ok online operating operational passed passing processed
		programmed promoted protected provisioned published reachable ready reconciled registered released replicating resolved
		resolvedrefs running satisfied scheduled serving skipped stable standby started steady streaming succeeding synced
		synchronised synchronized unchanged updated upgraded uptodate valid validated verified watching`,
	busy: `
		applying awaiting bootstrapping building configuring creating deleting deploying draining expanding failingover finalising
		finalizing init initialising initializing inprogress installing issuing migrating ongoing pausing pending preparing
		processing progressing promoting provisioning queued rebalancing reconciling recovering requested resizing restarting
		restoring resuming retry retrying rolling rollingout rollingupdate scaling scalingdown scalingup scheduling starting stopping
		submitted syncing terminating unpacking updating upgrading validating wait waiting`,
	lacking: `deleted drifted incomplete orange outdated outofsync partial partially stale terminated unknown yellow`,
	off:     `disabled ignored inactive notapplicable notenabled notneeded notrequested notrequired unmanaged`,
	paused:  `halted hibernated hibernating hibernation paused stopped suspended`,
	trouble: `
		backoff bad blocked broken cannot conflict conflicted crash crashed crashloop critical dead degraded denied disconnected down
		evicted exceeded expired failing forbidden inconclusive insufficient irreconcilable killed lost misconfigured mismatch missing
		notfound offline orphan orphaned recoverable red refused stuck timedout timeout unable unauthorized unavailable unhealthy
		unreachable unschedulable unsupported warn warning warnings`,
	failure: `
		aborted canceled cancelled err error errored errors fail failed failure failures fatal invalid rejected stalled terminal
		unrecoverable unsuccessful`,
})

func byWord(lists map[tone]string) map[string]tone {
	tones := map[string]tone{}
	for t, words := range lists {
		for word := range strings.FieldsSeq(words) {
			tones[word] = t
		}
	}
	return tones
}

// splitWords splits CamelCase, SNAKE_CASE and sentences. The last capital of a run starts a word, as in DNSReady.
func splitWords(text string) []string {
	var spaced strings.Builder
	isLowerAt := func(i int) bool { return i >= 0 && i < len(text) && 'a' <= text[i] && text[i] <= 'z' }
	for i, r := range text {
		if unicode.IsUpper(r) && (isLowerAt(i-1) || isLowerAt(i+1)) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// wordsOf returns the words of a text in lower case, with the phrases of the vocabulary joined.
func wordsOf(text string) (words []string) {
	const enough, longestPhrase = 200, 3
	for rest := splitWords(text[:min(len(text), enough)]); len(rest) > 0; {
		n := min(len(rest), longestPhrase)
		for n > 1 && vocabulary[strings.Join(rest[:n], "")] == unknownTone {
			n--
		}
		words, rest = append(words, strings.Join(rest[:n], "")), rest[n:]
	}
	return words
}

func hasAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

func lastOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

func isFinished(word string) bool { return slices.Contains(strings.Fields(finishedWords), word) }

func isNegation(word string) bool {
	return word == "no" || word == "non" || word == "not" || word == "without"
}

func toneOfWord(word string) tone {
	if known := vocabulary[word]; known != unknownTone {
		return known
	}
	for _, prefix := range []string{"un", "not", "non"} {
		if rest, found := strings.CutPrefix(word, prefix); found && vocabulary[rest] == good {
			return lacking
		}
	}
	return unknownTone
}

// toneOf reads a phase or a reason. A negation turns around all that follows it, as in NoErrors and NotYetReady.
func toneOf(text string) tone {
	words := wordsOf(text)
	result, negated := unknownTone, false
	for _, word := range words {
		t := toneOfWord(word)
		switch {
		case isNegation(word):
			negated = true
		case negated && t == good:
			t = lacking
		case negated && t >= trouble:
			t = good
		case negated:
			t = unknownTone
		}
		result = max(result, t)
	}
	if result == busy && isFinished(lastOf(words)) && !hasAny(words, "awaiting", "pending", "wait", "waiting") {
		return good // As in ProvisioningSucceeded.
	}
	if result == unknownTone && len(words) > 0 && strings.HasSuffix(words[0], "ing") {
		return busy
	}
	return result
}

// toneOfType says what a condition of the type means when it is true. A type that ends
// in a good word is good whatever it is about, as FailureDomainsReady and ScalingReady are.
func toneOfType(conditionType string) tone {
	words := wordsOf(conditionType)
	last := lastOf(words)
	switch t := toneOf(conditionType); {
	case hasAny(words, "warning", "warnings"), last == "active", last == "enabled",
		last == "available" && hasAny(words, "update", "updates", "upgrade"):
		return unknownTone // Either status is normal.
	case vocabulary[last] == good && !hasAny(words, "no", "non", "not", "partially") && (t < trouble || last == "ready"):
		return good
	case t == good && !hasAny(words, "no", "not"), t == busy && vocabulary[last] != busy && !hasAny(words[:1], "pending", "waiting"):
		return unknownTone // The word only names a subject, as in ReadyForBackup and ScalingLimited.
	default:
		return t
	}
}
