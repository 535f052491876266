package fields

import (
	"slices"
	"strings"
	"unicode"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

var (
	// credentialWords make a name look like a credential's, wherever they stand in it.
	credentialWords = []string{
		"password", "passwords", "passwd", "passphrase", "pass", "pwd", "secret", "secrets", "token", "tokens",
		"credential", "credentials", "creds", "authorization", "dsn", "salt",
	}
	// credentialEndings do so at its end, with the separators taken out.
	credentialEndings = []string{
		"password", "passwd", "secret", "token", "apikey", "accesskey", "privatekey", "licensekey", "signingkey",
		"encryptionkey", "masterkey", "authkey", "accountkey", "connectionstring", "webhookurl",
	}
	// referenceWords end the names of settings that point to a credential or describe one.
	referenceWords = []string{
		"name", "names", "namespace", "ref", "file", "path", "dir", "url", "endpoint", "seconds", "ttl", "type",
		"kind", "mode", "enabled", "length", "audience", "policy",
	}
	// copiesOfObjects are the annotations in which tools keep a whole object, Secrets included.
	copiesOfObjects = []string{
		"kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original",
		"objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied",
	}

	// assignment finds a name that is given a value. A bare colon is none, as in an image's tag or a host's port.
	assignment  = lazy.MustCompile(`([A-Za-z][\w.-]*)(?:\\?["'][ \t]*[:=]|[ \t]*=|[ \t]*:[ \t])[ \t]*\S|(--[\w-]+)[ \t]+[^\s-]`)
	urlPassword = lazy.MustCompile(`://[^/\s:@]*:[^\s@/]+@`)
	textHints   = []string{"pass", "pwd", "secret", "token", "cred", "key", "authorization", "dsn", "connection", "webhook"}
)

// IsCredentialName reports whether a value under this name is likely a credential.
func IsCredentialName(name string) bool {
	if !mentionsCredential(name) && !strings.Contains(strings.ToLower(name), "salt") {
		return false
	}
	words := splitWords(name)
	if hasSuffix(strings.Join(words, ""), credentialEndings...) {
		return true
	}
	return !isReferenceName(name) && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(credentialWords, word)
	})
}

func isReferenceName(name string) bool {
	words := splitWords(name)
	return len(words) > 0 && slices.Contains(referenceWords, words[len(words)-1])
}

// holdsCredential looks inside a text: a private key, a token, a password in a URL, or a
// setting such as "--token=x" or "password: x".
func holdsCredential(text string) bool {
	if strings.Contains(text, "PRIVATE KEY-----") || strings.Contains(text, "@") && urlPassword.MatchString(text) || holdsToken(text) {
		return true
	}
	if !strings.ContainsAny(text, ":=") && !strings.Contains(text, "--") {
		return false
	}
	for line := range strings.Lines(text) {
		for rest := line; mentionsCredential(rest); {
			match := assignment.FindStringSubmatchIndex(rest)
			if match == nil {
				break
			}
			start, end := max(match[2], match[4]), max(match[3], match[5])
			if IsCredentialName(rest[start:end]) {
				return true
			}
			rest = rest[end:]
		}
	}
	return false
}

func isCredentialFlag(item any) bool {
	flag, _ := item.(string)
	return strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && IsCredentialName(flag)
}

func mentionsCredential(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(textHints, func(hint string) bool { return strings.Contains(text, hint) })
}

// splitWords splits at separators and camel-case humps, and lowers the case.
func splitWords(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		if unicode.IsLetter(r) {
			spaced.WriteRune(unicode.ToLower(r))
		} else {
			spaced.WriteByte(' ')
		}
		previous = r
	}
	return strings.Fields(spaced.String())
}

// mapSensitive returns a copy of obj with each scalar replaced by what visit
// returns for it. Sensitive says whether the scalar's place marks it so.
func mapSensitive(obj Object, visit func(value any, sensitive bool) any) Object {
	if obj["kind"] != "Secret" {
		out, _ := mapValue(obj, false, visit).(Object)
		return out
	}
	out := make(Object, len(obj))
	for key, value := range obj {
		if key == "data" || key == "stringData" {
			out[key] = mapAll(value, visit)
		} else {
			out[key] = mapValue(value, false, visit)
		}
	}
	return out
}

func mapAll(value any, visit func(any, bool) any) any {
	entries, isMap := value.(Object)
	if !isMap {
		return mapValue(value, true, visit)
	}
	out := make(Object, len(entries))
	for key, entry := range entries {
		out[key] = mapAll(entry, visit)
	}
	return out
}

func mapValue(value any, sensitive bool, visit func(any, bool) any) any {
	switch value := value.(type) {
	case Object:
		if value["kind"] == "Secret" && (value["data"] != nil || value["stringData"] != nil) {
			return mapSensitive(value, visit)
		}
		out := make(Object, len(value))
		for key, entry := range value {
			if _, isText := entry.(string); isText && key == "name" {
				out[key] = entry // Names identify list items, and show in paths.
				continue
			}
			hidden := IsCredentialName(key) || slices.Contains(copiesOfObjects, key) ||
				key == "value" && IsCredentialName(nameOf(value)) ||
				sensitive && !isReferenceName(key)
			out[key] = mapValue(entry, hidden, visit)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = mapValue(item, sensitive || i > 0 && isCredentialFlag(value[i-1]), visit)
		}
		return out
	case nil, bool:
		return value
	}
	return visit(value, sensitive)
}
