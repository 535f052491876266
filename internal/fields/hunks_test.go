package fields

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func replacing(before, after string) Change {
	return Change{Path: "data.conf", Op: Changed, Old: showValue(before), New: showValue(after)}
}

func TestALongTextIsShownByWhatDiffers(t *testing.T) {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "option%d = on\n", i)
	}
	change := replacing(text.String(), strings.Replace(text.String(), "option300 = on", "option300 = off", 1))
	assert.Equal(t, []string{
		"  ... 297 equal lines", "  option297 = on", "  option298 = on", "  option299 = on", "- option300 = on", "+ option300 = off",
		"  option301 = on", "  option302 = on", "  option303 = on", "  ... 196 equal lines",
	}, change.Difference())

	abridged := change.Within(2000)
	assert.True(t, abridged.Abridged)
	assert.Equal(t, change.Difference(), abridged.Difference())
	assert.Equal(t, change.WithoutValues(), change.Within(100))

	line := strings.Repeat(`"key": 1, `, 300)
	assert.Equal(t, []Line{
		{"-", "... " + line[len(line)-60:], "1024", ", " + line[:58] + " ..."},
		{"+", "... " + line[len(line)-60:], "1025", ", " + line[:58] + " ..."},
	}, CompareTexts(line+"1024, "+line, line+"1025, "+line))
	assert.Contains(t, replacing("a\nb", "a\nb\n").Difference(), "  only one of them ends with a line break")
}

func TestNoEditOfATextGoesUnseen(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("aab é语😀😁")
	for round := range 2000 {
		before := make([]rune, 1+random.IntN(900))
		for i := range before {
			if before[i] = letters[random.IntN(len(letters))]; round%2 == 0 && random.IntN(20) == 0 {
				before[i] = '\n'
			}
		}
		at := random.IntN(len(before))
		shown := false
		for _, line := range CompareTexts(string(before), string(before[:at])+"è"+string(before[at+random.IntN(2):])) {
			require.True(t, utf8.ValidString(line.Start) && utf8.ValidString(line.Mark) && utf8.ValidString(line.End), "%+v", line)
			shown = shown || line.Sign == "+" && strings.Contains(line.Text(), "è")
		}
		require.True(t, shown, "%q at %d", string(before), at)
	}
}
