package helm

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

func madeUp(function, result string) Value {
	return Value{Call: Call{Function: function, Site: Site{Label: result}}, Result: json.RawMessage(result)}
}

func TestRecoverReadsValuesFromTheLiveFields(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	one, two := madeUp("randAlphaNum", `"AAAA"`), madeUp("randAscii", `"B.*("`)
	authority, leaf := madeUp("genCA", `{"Cert":"CACERT","Key":"CAKEY"}`), madeUp("genSignedCert", `{"Cert":"LEAFCERT","Key":"LEAFKEY"}`)
	leafFields := []Sighting{{Rendered: "LEAFCERT", Live: "c"}, {Rendered: "LEAFKEY", Live: "k"}, {Rendered: "CACERT", Live: "ca"}}
	for name, c := range map[string]struct {
		made      []Value
		sightings []Sighting
		want      []string
	}{
		"whole": {[]Value{one}, []Sighting{{Rendered: "AAAA", Live: "live"}}, []string{`"live"`}},
		"base64 twice": {
			[]Value{one}, []Sighting{{Rendered: encode(encode("AAAA")), Live: encode(encode("live"))}}, []string{`"live"`},
		},
		"two in a text": {
			[]Value{one, two}, []Sighting{{Rendered: "db://AAAA:B.*(@host", Live: "db://me:p:w@host"}}, []string{`"me"`, `"p:w"`},
		},
		"another template": {[]Value{one}, []Sighting{{Rendered: "db://AAAA@new", Live: "db://live@old"}}, nil},
		"whole comes first": {
			[]Value{one}, []Sighting{{Rendered: "db://AAAA@host", Live: "db://stale@host"}, {Rendered: "AAAA", Live: "live"}},
			[]string{`"live"`},
		},
		"repeats disagree":     {[]Value{one}, []Sighting{{Rendered: "AAAA AAAA", Live: "a b"}}, nil},
		"only a digest":        {[]Value{one}, []Sighting{{Rendered: "63c1dd95", Live: "5e884898"}}, nil},
		"hash of someone else": {[]Value{madeUp("bcrypt", `"$2a$new"`)}, []Sighting{{Rendered: "$2a$new", Live: "$2a$old"}}, nil},
		"hash of our own": {
			[]Value{madeUp("bcrypt", `"$2a$new"`)}, []Sighting{{Rendered: "$2a$new", Live: "$2a$old", Ours: true}}, []string{`"$2a$old"`},
		},
		"authority without key": {[]Value{authority, leaf}, leafFields, nil},
		"whole chain": {
			[]Value{authority, leaf}, append(leafFields, Sighting{Rendered: "CAKEY", Live: "cak"}),
			[]string{`{"Cert":"ca","Key":"cak"}`, `{"Cert":"c","Key":"k"}`},
		},
	} {
		var got []string
		for _, value := range Recover(c.made, c.sightings) {
			got = append(got, string(value.Result))
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestOnlyWhatACommitAsksForCountsAsRenewed(t *testing.T) {
	stored := madeUp("genCA", `"old"`)
	renewal, unrelated, seeded := stored, madeUp("randAlpha", `"new"`), madeUp("randAlpha", `"seed"`)
	renewal.Arguments, renewal.Result = "other", json.RawMessage(`"renewed"`)
	made, renewed := SortNew([]Value{stored, renewal, unrelated, seeded}, []Value{stored}, []Value{seeded})
	assert.Equal(t, []Value{unrelated}, made)
	assert.Equal(t, []Value{renewal}, renewed)
}
