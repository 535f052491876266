package fields

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

const (
	// sealPrefix starts a sealed value. It is part of the stored format.
	sealPrefix = "\x00hmac:"
	// hiddenText stands for a sealed value inside a list or map that is shown.
	hiddenText = "(hidden)"
	// LongText is the length above which a text is sealed to save space.
	LongText = 32 << 10
)

// Sealer replaces sensitive values by keyed digests, which can be stored and
// compared but not read or guessed.
type Sealer struct {
	key  []byte
	salt string
	// hidden holds the seals of values that are sensitive wherever they stand.
	hidden map[string]bool
}

// NewSealer returns a sealer for the key.
func NewSealer(key []byte) Sealer { return Sealer{key: key} }

// For returns a sealer whose digests are unrelated to those of any other object,
// so that writing a guess into one object tells nothing about another.
func (s Sealer) For(object string) Sealer { return Sealer{key: s.key, salt: object} }

// Digest returns the keyed digest of data.
func (s Sealer) Digest(data []byte) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(s.salt + "\x00"))
	mac.Write(data)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

// Seal returns a copy of obj in which sensitive values, and texts longer than
// maxText, are sealed.
func (s Sealer) Seal(obj Object, maxText int) Object {
	return mapSensitive(obj, func(value any, sensitive bool) any {
		text, _ := value.(string)
		if !isSealed(value) && (sensitive || len(text) > maxText || holdsCredential(text) || s.hides(value)) {
			return s.seal(value)
		}
		return value
	})
}

func (s Sealer) seal(value any) string {
	return sealPrefix + s.Digest(fmt.Appendf(nil, "%T:%v", value, value))
}

func isSealed(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, sealPrefix)
}

// Opens reports whether sealed was made from plain.
func (s Sealer) Opens(sealed, plain any) bool { return sealed == any(s.seal(plain)) }

// Unseal returns a copy of obj with its sealed values taken from a plain object
// that still holds them, wherever in it they stand. It reports whether it found all.
func (s Sealer) Unseal(obj, plain Object) (Object, bool) {
	known := map[any]any{}
	mapSensitive(plain, func(value any, _ bool) any {
		known[s.seal(value)] = value
		return value
	})
	complete := true
	return mapSensitive(obj, func(value any, _ bool) any {
		if !isSealed(value) {
			return value
		}
		opened, found := known[value]
		complete = complete && found
		return opened
	}), complete
}

// HasSealed reports whether value is or holds a sealed value.
func HasSealed(value any) bool {
	found := false
	mapValue(value, false, func(leaf any, _ bool) any {
		found = found || isSealed(leaf)
		return leaf
	})
	return found
}

// HasSealedJSON is HasSealed for an encoded object.
func HasSealedJSON(data []byte) bool { return bytes.Contains(data, []byte(`"\u0000`+sealPrefix[1:])) }

// Show turns a difference into a change that is safe to show. Its values are
// looked up in the two objects, which must be sealed, because only its place in
// the object tells whether a value is sensitive.
func Show(d Difference, sealedBefore, sealedAfter Object) Change {
	return InGit(nil).Show(d, sealedBefore, sealedAfter)
}

// Show is the function Show, and lets the texts that Git holds leave the cluster.
func (g InGit) Show(d Difference, sealedBefore, sealedAfter Object) Change {
	change := Change{Path: d.Path.String(), Op: d.Op}
	if public := g.PublicPath(d.Path); public != change.Path {
		change.PublicPath = public
	}
	before, after := d.Old, d.New
	if d.Reordered {
		g = isName // The values list the items' names.
	} else {
		before, _ = Get(sealedBefore, d.Path)
		after, _ = Get(sealedAfter, d.Path)
	}
	if d.Op != Added {
		change.Old = showValue(before)
		g.markHarmless(&change, d.Path, before)
	}
	if d.Op != Removed {
		change.New = showValue(after)
		g.markHarmless(&change, d.Path, after)
	}
	if isMasked(before) || isMasked(after) || bytes.Equal(change.Old, change.New) {
		return change.WithoutValues()
	}
	return change
}

// isMasked also knows a token that is not sealed, as in a record from before its shape was known.
func isMasked(value any) bool {
	text, _ := value.(string)
	return isSealed(value) || holdsToken(text)
}

func showValue(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	// Decoded JSON always encodes.
	_ = encoder.Encode(mapValue(value, false, func(leaf any, _ bool) any {
		if isMasked(leaf) {
			return hiddenText
		}
		return leaf
	}))
	return bytes.TrimSpace(out.Bytes())
}
