package helm

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A chart that is already deployed, by helm or by a Holdfast whose state is lost, has its
// generated values in its live objects. They are read from there rather than made anew.

// Sighting is one field that depends on values which were just made up, as it was rendered and as it is live.
type Sighting struct {
	Rendered, Live string
	// Ours says that Holdfast wrote the live value, and has lost its record of that.
	Ours bool
}

// hashes give another text each time for the same secret, so nothing tells whether a live one is of the secret that Git has.
var hashes = []string{"bcrypt", "htpasswd", "encryptAES"}

// SortNew returns the values of a render that were neither stored nor seeded. Those are renewed that stand
// in the place of a stored one, because of an upgrade or of other arguments or another generation, and all times.
func SortNew(values, stored, seeds []Value) (made, renewed []Value) {
	known := slices.Concat(stored, seeds)
	for _, value := range values {
		switch {
		case value.Retired, slices.ContainsFunc(known, func(k Value) bool { return bytes.Equal(k.Result, value.Result) }):
		case value.Function == "now", slices.ContainsFunc(stored, value.renews):
			renewed = append(renewed, value)
		default:
			made = append(made, value)
		}
	}
	return made, renewed
}

// Retires reports whether a render no longer uses a stored value that the last one did.
func Retires(values, stored []Value) bool {
	return slices.ContainsFunc(stored, func(old Value) bool {
		return !old.Retired &&
			!slices.ContainsFunc(values, func(v Value) bool { return !v.Retired && (v.renews(old) || bytes.Equal(v.Result, old.Result)) })
	})
}

func (v Value) renews(old Value) bool {
	changed := v.Arguments != old.Arguments || v.Generation != old.Generation || v.at(0) == old.at(0)
	return changed && v.Function == old.Function && v.Namespace == old.Namespace && v.Site == old.Site
}

// certificate is how the result of the certificate functions is stored.
type certificate struct{ Cert, Key string }

// texts returns a text, or a certificate and its key.
func (v Value) texts() []string {
	var text string
	var pair certificate
	if json.Unmarshal(v.Result, &text) == nil && text != "" {
		return []string{text}
	} else if json.Unmarshal(v.Result, &pair) == nil && pair.Cert != "" {
		return []string{pair.Cert, pair.Key}
	}
	return nil
}

// Recover returns those of the made values that can be read from the live fields, with what they are there.
// Certificates are recovered all or none, since they sign each other. If one has expired, all stay as they were made.
func Recover(made []Value, sightings []Sighting) (recovered []Value) {
	var texts []string
	for _, value := range made {
		texts = append(texts, value.texts()...)
	}
	// A field that holds a value and nothing else leaves no doubt of where that ends.
	sightings = slices.Clone(sightings)
	slices.SortStableFunc(sightings, func(a, b Sighting) int { return len(a.Rendered) - len(b.Rendered) })
	found, ours := map[string]string{}, map[string]bool{}
	for _, sighting := range sightings {
		for text, live := range sighting.read(texts) {
			if _, known := found[text]; !known {
				found[text], ours[text] = live, sighting.Ours
			}
		}
	}
	var certificates, replacements []Value
	complete, expired := true, false
	for _, value := range made {
		switch texts := value.texts(); {
		case len(texts) == 1 && found[texts[0]] != "" && (ours[texts[0]] || !slices.Contains(hashes, value.Function)):
			value.Result, _ = json.Marshal(found[texts[0]]) // Text always encodes.
			recovered = append(recovered, value)
		case len(texts) == 2:
			pair := certificate{found[texts[0]], found[texts[1]]}
			live := parseCertificate(pair.Cert)
			replacements, expired = append(replacements, value), expired || live != nil && time.Now().After(live.NotAfter)
			value.Result, _ = json.Marshal(pair)
			certificates, complete = append(certificates, value), complete && pair.Cert != "" && pair.Key != ""
		}
	}
	if expired {
		return append(recovered, replacements...)
	} else if complete {
		return append(recovered, certificates...)
	}
	return recovered
}

// read returns what the live field has where the rendered one has each of the texts. It looks through two layers of base64.
func (s Sighting) read(texts []string) map[string]string {
	rendered, live := s.Rendered, s.Live
	for range 3 {
		if found := match(rendered, live, texts); found != nil {
			return found
		}
		inRendered, renderedErr := base64.StdEncoding.DecodeString(rendered)
		inLive, liveErr := base64.StdEncoding.DecodeString(live)
		if renderedErr != nil || liveErr != nil {
			break
		}
		rendered, live = string(inRendered), string(inLive)
	}
	return nil
}

// match returns nil unless rendered holds some of the texts, and live is the same around them.
func match(rendered, live string, texts []string) map[string]string {
	var alternatives []string
	for _, text := range texts {
		if strings.Contains(rendered, text) {
			alternatives = append(alternatives, regexp.QuoteMeta(text))
		}
	}
	if len(alternatives) == 0 || !utf8.ValidString(rendered) || !utf8.ValidString(live) {
		return nil
	}
	made := regexp.MustCompile(strings.Join(alternatives, "|"))
	made.Longest()
	around := made.Split(rendered, -1)
	for i := range around {
		around[i] = regexp.QuoteMeta(around[i])
	}
	template, err := regexp.Compile(`(?s)^` + strings.Join(around, "(.+?)") + `$`)
	if err != nil {
		return nil
	}
	groups := template.FindStringSubmatch(live)
	if groups == nil {
		return nil
	}
	found := map[string]string{}
	for i, text := range made.FindAllString(rendered, -1) {
		if earlier, repeated := found[text]; repeated && earlier != groups[i+1] {
			return nil
		}
		found[text] = groups[i+1]
	}
	return found
}
