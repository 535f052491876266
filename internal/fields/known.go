package fields

import (
	"encoding/base64"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
)

// prefixLength is the length from which a value can be looked for inside any text.
const prefixLength = 8

// KnownSecrets holds the values of Secrets, to mask them wherever else they turn up.
// The zero value is ready, and safe for concurrent use.
type KnownSecrets struct {
	mu sync.RWMutex
	// values holds them by where they were learnt, and holders counts those places.
	values  map[SecretSource][]string
	holders map[string]int
	// byPrefix holds the distinctive ones, longest first.
	byPrefix map[string][]string
	// sealed stands in for the Secrets of which only a record is at hand.
	sealed map[SecretSource]func(text string) bool
}

// SecretSource is one version of a Secret.
type SecretSource struct {
	Path, Object string
	Live         bool
}

// Learn replaces what is known from the source, and reports whether any value is new.
func (k *KnownSecrets) Learn(source SecretSource, secret Object) (isNew bool) {
	var values []string
	for _, encoded := range Texts(secret["data"]) {
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // The server refuses what does not decode.
		if value := strings.TrimSpace(string(decoded)); len(value) >= shortTaint && len(value) <= LongText {
			values = append(values, value, encoded)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.values == nil {
		k.values, k.holders, k.byPrefix = map[SecretSource][]string{}, map[string]int{}, map[string][]string{}
	}
	for _, value := range values {
		if k.holders[value]++; k.holders[value] > 1 {
			continue
		}
		if isNew = true; isDistinctive(value) {
			alike := append(k.byPrefix[value[:prefixLength]], value)
			slices.SortFunc(alike, func(a, b string) int { return len(b) - len(a) })
			k.byPrefix[value[:prefixLength]] = alike
		}
	}
	k.forget(source)
	k.values[source] = values
	return isNew
}

// LearnSealed recognises a Secret's values by their seals, and so only as whole texts, until Learn has the same source.
func (k *KnownSecrets) LearnSealed(source SecretSource, secret Object, sealer Sealer) {
	seals := Texts(secret["data"])
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sealed == nil {
		k.sealed = map[SecretSource]func(string) bool{}
	}
	k.sealed[source] = func(text string) bool {
		return slices.Contains(seals, sealer.seal(base64.StdEncoding.EncodeToString([]byte(text))))
	}
}

// Forget drops the sources that are gone.
func (k *KnownSecrets) Forget(isGone func(SecretSource) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.sealed, func(source SecretSource, _ func(string) bool) bool { return isGone(source) })
	for source := range k.values {
		if isGone(source) {
			k.forget(source)
		}
	}
}

func (k *KnownSecrets) forget(source SecretSource) {
	for _, value := range k.values[source] {
		if k.holders[value]--; k.holders[value] > 0 {
			continue
		}
		if delete(k.holders, value); isDistinctive(value) {
			prefix := value[:prefixLength]
			k.byPrefix[prefix] = slices.DeleteFunc(k.byPrefix[prefix], func(v string) bool { return v == value })
			if len(k.byPrefix[prefix]) == 0 {
				delete(k.byPrefix, prefix)
			}
		}
	}
	delete(k.values, source)
	delete(k.sealed, source)
}

// isDistinctive is false for a plain word, such as a user named postgres, which is a part of other texts by chance.
func isDistinctive(value string) bool {
	return len(value) >= 2*shortValue ||
		len(value) >= prefixLength && strings.ContainsFunc(value, func(r rune) bool { return r < 'a' || r > 'z' })
}

// words splits a text where a setting or a message would end a value.
func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=,;`, r) })
}

// Mask hides a text that is a known value, and else the known values in it: the distinctive ones anywhere, and the others as words.
func (k *KnownSecrets) Mask(text string) string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.holders[strings.TrimSpace(text)] > 0 {
		return hiddenText
	}
	for _, isSealedValue := range k.sealed {
		if len(text) >= shortTaint && isSealedValue(text) {
			return hiddenText
		}
	}
	if len(k.holders) == 0 {
		return text
	}
	return k.maskWords(k.maskDistinctive(text))
}

func (k *KnownSecrets) maskDistinctive(text string) string {
	var out strings.Builder
	for text != "" {
		alike := k.byPrefix[text[:min(len(text), prefixLength)]]
		if i := slices.IndexFunc(alike, func(value string) bool { return strings.HasPrefix(text, value) }); i >= 0 {
			out.WriteString(hiddenText)
			text = text[len(alike[i]):]
		} else {
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String()
}

func (k *KnownSecrets) maskWords(text string) string {
	var out strings.Builder
	for word := range words(text) {
		separators, rest, _ := strings.Cut(text, word)
		if text = rest; len(word) >= shortValue && k.holders[word] > 0 {
			word = hiddenText
		}
		out.WriteString(separators)
		out.WriteString(word)
	}
	return out.String() + text
}

// MaskQuotes masks what a message quotes from the cluster. Its own words and names stay.
func (k *KnownSecrets) MaskQuotes(message string) string {
	return eachQuote(message, func(quoted string) string { return openQuote + maskTokens(k.Mask(quoted)) + closeQuote })
}

// IsIn reports whether a decoded value holds a known one.
func (k *KnownSecrets) IsIn(value any) bool {
	return slices.ContainsFunc(Texts(value), func(text string) bool { return k.Mask(text) != text })
}

// MaskChanges returns the changes with the known values hidden.
func (k *KnownSecrets) MaskChanges(changes []Change) []Change {
	k.mu.RLock()
	knowsNone := len(k.holders)+len(k.sealed) == 0
	k.mu.RUnlock()
	if knowsNone {
		return changes
	}
	changes = slices.Clone(changes)
	for i, change := range changes {
		if !change.Hidden && k.IsIn([]any{decodeValue(change.Old), decodeValue(change.New)}) {
			changes[i] = change.rewritten(k.maskValue)
		}
	}
	return changes
}

func (k *KnownSecrets) maskValue(value any) any {
	switch value := value.(type) {
	case string:
		return k.Mask(value)
	case Object:
		for key, entry := range value {
			value[key] = k.maskValue(entry)
		}
	case []any:
		for i, item := range value {
			value[i] = k.maskValue(item)
		}
	}
	return value
}
