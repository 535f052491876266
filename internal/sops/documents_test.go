package sops

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSplitKeepsTogetherWhatWasEncryptedAtOnce(t *testing.T) {
	const a, b, plain = "sops: {mac: a}\n", "sops: {mac: b}\n", "text: |\n  ---\n  sops: {mac: c}\n"
	for text, want := range map[string][]string{
		a + "---\n" + a:                               {"1 true " + a + "---\n" + a},
		"# a remark\n---\n" + a + "---\n":             {"3 true " + a},
		a + "--- # the next\n" + b + "---\n---\n" + a: {"1 true " + a, "3 true " + b, "6 true " + a},
		plain + "--- " + a + "---\n" + plain:          {"1 false " + plain, "4 true " + a, "6 false " + plain},
		`{"sops": {"mac": "a"}}` + "\n" + `{"b": 1}`:  {`1 true {"sops": {"mac": "a"}}`, `2 false {"b": 1}`},
		"a: [\n---\n" + a:                             {"1 false a: [\n", "3 true " + a},
	} {
		var got []string
		joined := ""
		for _, part := range Split([]byte(text)) {
			got = append(got, fmt.Sprint(part.Line, " ", part.Encrypted, " ", string(part.Text)))
			joined += string(part.Before) + string(part.Text)
		}
		assert.Equal(t, want, got, text)
		assert.Equal(t, text[:len(joined)], joined)
	}
}
