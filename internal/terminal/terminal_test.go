package terminal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const hostile = "é\x1b[2J\r\x07\x7f\u009b\u202e"

func TestOnlyOurOwnColoursSteerTheTerminal(t *testing.T) {
	const shown = `é\u001b[2J\u000d\u0007\u007f\u009b\u202e`
	var out strings.Builder
	w := &Writer{out: &out, coloured: true}
	_, err := fmt.Fprint(w, hostile, "\x9b\t\n")
	require.NoError(t, err)
	w.Linef("%s", "a\nb\tc")
	w.Paint(hostile, Green, "\x1b[31m", hostile)
	assert.Equal(t, shown+"\ufffd\t\n"+`a\nb\tc`+"\n"+shown+"\x1b[32m"+`\u001b[31m`+"\x1b[0m"+shown, out.String())
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	var out strings.Builder
	require.NoError(t, json.NewEncoder(New(&out)).Encode(`\`+"\u009b"+hostile))
	assert.NotContains(t, out.String(), "\u009b")
	var read string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &read))
	assert.Equal(t, `\`+"\u009b"+hostile, read)
}
