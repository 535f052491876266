package fields

import (
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// A message sets between these marks what the cluster said: the words of the API server, a
// webhook, a controller or a plan, any of which may repeat a live value. The marks travel with the
// text through every error that wraps it and through the stored status, to where it would leave.
const openQuote, closeQuote = "‹", "›"

var withoutMarks = strings.NewReplacer(openQuote, "", closeQuote, "")

// Quote marks a text that comes from the cluster, unless all of it may leave.
func Quote(text string) string {
	if text = Unquote(text); knownPhrasesOf(text) == text {
		return text
	}
	return openQuote + text + closeQuote
}

// Unquote removes the marks, for where everything may be shown.
func Unquote(message string) string { return withoutMarks.Replace(message) }

// Withhold leaves of each quotation only the phrases that are known to be harmless.
func Withhold(message string) string {
	return eachQuote(message, knownPhrasesOf)
}

// HasQuote reports whether Withhold would hide something.
func HasQuote(message string) bool { return strings.ContainsAny(message, openQuote+closeQuote) }

// eachQuote replaces the quotations, marks and all. Where a cut has taken one mark, all that it may have enclosed counts.
func eachQuote(message string, replace func(quoted string) string) string {
	if !HasQuote(message) {
		return message
	}
	var out strings.Builder
	for part := range strings.SplitAfterSeq(message, closeQuote) {
		own, quoted, opened := strings.Cut(part, openQuote)
		if !opened && strings.HasSuffix(part, closeQuote) {
			own, quoted = "", part
		}
		if out.WriteString(own); quoted != "" {
			out.WriteString(replace(Unquote(quoted)))
		}
	}
	return out.String()
}

const (
	quotedName = `"[\w.:@/-]*"`
	fieldPath  = `\.?[a-zA-Z]\w*(?:\.[\w-]+|\[[\w./-]+\]|\[name="[\w.-]+"\])*`
)

// knownPhrases are the parts of a quotation that hold only fixed words, names, field paths and numbers.
var knownPhrases = []string{
	`^[\w.]+ ` + quotedName + ` (?:is invalid|is forbidden|not found|already exists)`,
	`^[\w.]+ is forbidden`,
	`User ` + quotedName + ` cannot \w+ resource ` + quotedName + ` in API group ` + quotedName +
		`(?: in the namespace ` + quotedName + `| at the cluster scope)?`,
	`is attempting to grant RBAC permissions not currently held`,
	`^Operation cannot be fulfilled on [\w.]+ ` + quotedName,
	`the object has been modified; please apply your changes to the latest version and try again`,
	`unable to create new content in namespace [\w-]+ because it is being terminated`,
	`the server (?:is currently unable to handle the request|could not find the requested resource)`,
	`^Unauthorized$|^Internal error occurred|etcdserver: request (?:timed out|is too large)|context deadline exceeded|connection refused`,
	`(?:admission|failed calling) webhook ` + quotedName + `(?: denied the request| does not support dry run)?`,
	`ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')? denied request`,
	`conversion webhook for [\w./]+, Kind=\w+ failed`,
	`exceeded quota: [\w.-]+|(?:violates|would violate) PodSecurity "\w+:[\w.]+"`,
	`^[\w./]+ \w+ is deprecated in v[\d.]+\+(?:, unavailable in v[\d.]+\+)?`,
	`^failed to create typed (?:patch|live) object \([\w./:-]*; [\w./]*, Kind=\w+\)`,
	fieldPath + `: (?:Invalid|Unsupported|Duplicate) value(?:: (?:-?\d{1,5}|true|false|null):)?`,
	fieldPath + `: (?:Required value|Forbidden|Not found|Too long|Too many)`,
	fieldPath + `: (?:field not declared in schema|expected (?:numeric|string|boolean|list|map))`,
	`(?:unknown|duplicate) field "` + fieldPath + `"`,
	`(?:field|spec) is immutable(?: after creation| when ` + "`immutable`" + ` is set)?|may not change once set|cannot change roleRef`,
	`updates to statefulset spec for fields other than|pod updates may not change fields other than`,
	"`selector` does not match template `labels`|provided port is already allocated|illegal base64 data",
	`must be (?:(?:greater|less) than(?: or equal to)? \d{1,5}\b|between \d+ and \d+, inclusive|` +
		`no more than \d+ (?:characters|bytes)|of type \w+)`,
	`a lowercase RFC 1123 (?:subdomain|label) must consist of lower case alphanumeric characters`,
	`[\w./-]+/templates/[\w./-]+:\d+(?::\d+)?|on [\w./-]+\.tf line \d+`,
}

// phrase also matches any other text in double quotes, so that no phrase is looked for inside a value.
var phrase = lazy.MustCompile(`(` + strings.Join(knownPhrases, "|") + `)|"(?:[^"\\]|\\.)*"`)

// knownPhrasesOf returns a text with all else hidden.
func knownPhrasesOf(text string) string {
	var out strings.Builder
	shown := 0
	hideUpTo := func(end int) {
		gap := text[shown:end]
		if words := strings.Trim(gap, " :,;.[]()"); words != "" {
			gap = strings.Replace(gap, words, hiddenText, 1)
		}
		out.WriteString(gap)
	}
	for _, match := range phrase.FindAllStringSubmatchIndex(text, -1) {
		if match[2] < 0 {
			continue
		}
		known := text[match[2]:match[3]]
		hideUpTo(match[2])
		out.WriteString(maskTokens(known))
		// What follows is a webhook's or a policy's own, whatever it looks like.
		if shown = match[3]; strings.HasSuffix(known, " request") && strings.Contains(known, " denied ") {
			break
		}
	}
	hideUpTo(len(text))
	return out.String()
}

var oneWord = lazy.MustCompile(`^[A-Za-z][\w.-]{0,63}$`)

// QuoteUnlessWord is for a field that should hold a word of an enumeration, such as a condition's reason, but may hold anything.
func QuoteUnlessWord(text string) string {
	if oneWord.MatchString(text) {
		return text
	}
	return Quote(text)
}
