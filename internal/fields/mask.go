package fields

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// shortValue is the length below which a value is masked only where it stands
	// as a word of its own, so that a password of "1" does not shred the message.
	shortValue = 6
	// maxMessage keeps a server's dump of a whole pod template out of logs and status.
	maxMessage = 1000
)

// MaskText removes the objects' sensitive values from a message of the server
// or a webhook, which may quote them as they are, escaped or decoded.
func MaskText(message string, objects ...Object) string {
	var spellings []string
	for _, obj := range objects {
		mapSensitive(obj, func(value any, sensitive bool) any {
			if text := fmt.Sprint(value); sensitive || holdsCredential(text) {
				spellings = append(spellings, spellingsOf(text)...)
			}
			return value
		})
	}
	slices.SortFunc(spellings, func(a, b string) int { return len(b) - len(a) })
	for _, spelling := range spellings {
		switch {
		case spelling == "" || !strings.Contains(message, spelling):
		case len(spelling) >= shortValue:
			message = strings.ReplaceAll(message, spelling, hiddenText)
		default:
			if word, err := regexp.Compile(`(^|[^\w.\[])` + regexp.QuoteMeta(spelling) + `($|[^\w])`); err == nil {
				message = word.ReplaceAllString(message, "${1}"+hiddenText+"${2}")
			}
		}
	}
	if message = maskTokens(message); len(message) > maxMessage {
		// The cause comes last, after the dump.
		message = message[:maxMessage*6/10] + " ... " + message[len(message)-maxMessage*4/10:]
	}
	return Printable(strings.ToValidUTF8(message, ""))
}

func spellingsOf(text string) []string {
	forms := []string{text}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		forms = append(forms, string(decoded))
	}
	var spellings []string
	for _, form := range forms {
		quoted := strconv.Quote(form)
		encoded, _ := json.Marshal(form) // A string always encodes.
		spellings = append(spellings, form, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]))
		for line := range strings.Lines(form) {
			if line = strings.TrimSpace(line); len(line) >= 2*shortValue {
				spellings = append(spellings, line)
			}
		}
	}
	return spellings
}
