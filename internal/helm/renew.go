package helm

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// Helm makes every generated value anew at each upgrade, and Holdfast keeps them. Two kinds are of no
// use if they are kept: a value whose only purpose is to restart pods, and a certificate near its end.

// renewRolling marks the values that an upgrade makes anew, and reports whether there are any.
// To see where a value goes, even through a hash, it renders the chart with another in its place.
func (r renderer) renewRolling(manifests []Manifest) bool {
	c := r.calls
	asked, made := c.asked, c.made
	c.pinned = asked
	try := func(renewing ...Call) effect {
		c.renewing, c.clockShift = renewing, muchLater
		tried, err := r.run()
		if err != nil {
			return effect{other: true}
		}
		return effectOf(manifests, tried, len(renewing) > 1 || renewing[0].Function == "now")
	}
	var candidates, rolling []Call
	for _, value := range asked {
		if value.mayRoll(c.revision.Number, asked) && !value.isDataIn(manifests) {
			candidates = append(candidates, value.Call)
		}
	}
	if len(candidates) == 1 || len(candidates) > 1 && try(candidates...).rolls {
		rolling = slices.DeleteFunc(candidates, func(call Call) bool { return try(call) != effect{rolls: true} })
	}
	c.asked, c.made, c.pinned, c.renewing, c.clockShift = asked, made, nil, rolling, 0
	return len(rolling) > 0
}

// mayRoll is false for a value that was made or renewed for this revision already.
func (v Value) mayRoll(revision int, others []Value) bool {
	return (slices.Contains(keyedBySite, v.Function) || v.Function == "randInt") && v.Revision == 0 && v.Since != revision &&
		!slices.ContainsFunc(others, Value{Call: v.at(revision)}.isSameCall)
}

// isDataIn spares a render for each password that plainly is one.
func (v Value) isDataIn(manifests []Manifest) bool {
	const unmistakable = 8
	texts := v.texts()
	return len(texts) == 1 && len(texts[0]) >= unmistakable && slices.ContainsFunc(manifests, func(m Manifest) bool {
		return holds(resource.Encode(fields.Object{"a": m.Content["data"], "b": m.Content["stringData"]}), texts[0])
	})
}

// holds reports whether the JSON has the text, as it is or in base64.
func holds(content []byte, text string) bool {
	quoted, _ := json.Marshal(strings.TrimSpace(text)) // Text always encodes.
	return bytes.Contains(content, quoted[1:len(quoted)-1]) ||
		bytes.Contains(content, []byte(base64.StdEncoding.EncodeToString([]byte(text))))
}

// effect is what another value changes: what is there to start pods anew, and anything else that matters.
type effect struct{ rolls, other bool }

// effectOf counts a container's variable only if the value is a time, since any other might be a password.
func effectOf(before, after []Manifest, isTime bool) (e effect) {
	if len(before) != len(after) {
		return effect{rolls: true, other: true}
	}
	for i, m := range before {
		kind, isHook := resource.Text(m.Content, "kind"), HookOf(m.Content) != nil || ArgoHookOf(m.Content) != nil
		runsOnce := kind == "Job" || kind == "Pod"
		if (runsOnce || isHook) && !m.isSameObject(after[i]) {
			e.rolls = true
			continue
		}
		eachDifference(m.Content, after[i].Content, nil, func(keys []string) {
			switch {
			case len(keys) > 1 && keys[0] == "metadata" && isLabelling(keys[1]):
			case (isHook || !runsOnce) && (isPodLabelling(keys) || isTime && slices.Contains(keys, "env")):
				e.rolls = true
			default:
				e.other = true
			}
		})
	}
	return e
}

func isLabelling(key string) bool { return key == "annotations" || key == "labels" }

// isPodLabelling also knows the names under which operators take the annotations of their pods.
func isPodLabelling(keys []string) bool {
	for i := 1; i < len(keys) && keys[0] == "spec"; i++ {
		inTemplate := i >= 2 && keys[i-1] == "metadata" && slices.Contains([]string{"template", "podTemplate", "pod"}, keys[i-2])
		if keys[i] == "podAnnotations" || keys[i] == "podLabels" || isLabelling(keys[i]) && (inTemplate || keys[i-1] == "podMetadata") {
			return true
		}
	}
	return false
}

// eachDifference visits the keys that lead to each, without the positions in lists.
func eachDifference(first, second any, keys []string, visit func([]string)) {
	firstMap, _ := first.(fields.Object)
	secondMap, _ := second.(fields.Object)
	firstList, _ := first.([]any)
	secondList, _ := second.([]any)
	switch {
	case reflect.DeepEqual(first, second):
	case len(firstMap) > 0 && len(firstMap) == len(secondMap):
		for key, value := range firstMap {
			eachDifference(value, secondMap[key], append(slices.Clip(keys), key), visit)
		}
	case len(firstList) > 0 && len(firstList) == len(secondList):
		for i := range firstList {
			eachDifference(firstList[i], secondList[i], keys, visit)
		}
	default:
		visit(keys)
	}
}

// parseCertificate returns nil for what is no certificate.
func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	parsed, _ := x509.ParseCertificate(block.Bytes) // It is nil then.
	return parsed
}

func (v Value) certificate() *x509.Certificate {
	if texts := v.texts(); len(texts) == 2 {
		return parseCertificate(texts[0])
	}
	return nil
}

// isDue reports whether the value is a certificate in the last third of its life, or past it.
func (v Value) isDue(now time.Time) bool {
	c := v.certificate()
	return c != nil && !now.Before(c.NotAfter.Add(-max(c.NotAfter.Sub(c.NotBefore), 0)/3))
}

// Expiry returns when the first of the generated certificates that the object's JSON holds ends, or zero if it has none.
func Expiry(values []Value, content []byte) (first time.Time) {
	for _, value := range values {
		if value.Retired || len(value.texts()) != 2 || !holds(content, value.texts()[0]) {
			continue
		}
		if c := value.certificate(); c != nil && (first.IsZero() || c.NotAfter.Before(first)) {
			first = c.NotAfter
		}
	}
	return first
}
