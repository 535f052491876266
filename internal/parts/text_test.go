package parts

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kustomize/kyaml/kio"
)

func TestPiecesAreReadAsTheirFileIs(t *testing.T) {
	lines := []string{"---\n", "---\n", "---\n", "--- # c\n", "---\r\n", "--- x\n", "---", "...\n", "\n", "# c\n", "a: 1\n",
		"b: |+\n  t\n", "c: 2\r\n"}
	read := func(text []byte) (documents []string, failed bool) {
		nodes, err := kio.FromBytes(text)
		for _, node := range nodes {
			content, _ := node.Map()
			documents = append(documents, string(encode(content)))
		}
		return documents, err != nil
	}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text []byte
		for range random.IntN(12) {
			text = append(text, lines[random.IntN(len(lines))]...)
		}
		var got []string
		anyFailed := false
		for _, piece := range NewManifest(text, make([]Declared, 9), false, 1+random.IntN(3)).Pieces {
			documents, failed := read(text[piece.From:piece.To])
			got, anyFailed = append(got, documents...), anyFailed || failed
		}
		want, failed := read(text)
		require.Equal(t, failed, anyFailed, "%q", text)
		if !failed {
			require.Equal(t, want, got, "%q", text)
		}
	}
}

func TestMatchTakesTheFirstFreeDeclarationThatFitsBest(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(generated bool) (names []Name) {
			for range random.IntN(10) {
				name := []string{"a", "b", "a-0123456789", "x-a"}[random.IntN(4)]
				names = append(names, Name{"KL"[random.IntN(2):], "mn"[random.IntN(3):], name, generated && random.IntN(2) == 0})
			}
			return names
		}
		objects, declared := some(false), some(true)
		named := func(o, d Name) bool { return o.Name == d.Name || d.Generated && o.Name == d.Name+"-0123456789" }
		want := slices.Repeat([]int{-1}, len(objects))
		for _, fits := range []func(o, d Name) bool{
			func(o, d Name) bool { return named(o, d) && o.Namespace == d.Namespace },
			named,
			func(o, d Name) bool { return strings.Contains(o.Name, d.Name) },
		} {
			for i, o := range objects {
				for at, d := range declared {
					if want[i] < 0 && o.Kind == d.Kind && fits(o, d) && !slices.Contains(want, at) {
						want[i] = at
					}
				}
			}
		}
		require.Equal(t, want, Match(objects, declared), "seed %d", seed)
	}
}
