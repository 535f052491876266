package source

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"maps"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// minSimilarity is the share of a file that must stay for Git to see a rename.
	minSimilarity = 0.5
	// maxRenamePairs bounds the search for files that were both renamed and edited.
	maxRenamePairs = 250_000
)

// side is what one side of a merge has done to the ancestor's files, by path.
type side struct {
	ancestor, tip *Snapshot
	before, after map[string]entry
}

func sideOf(ancestor, tip *Snapshot) (side, error) {
	s := side{ancestor, tip, map[string]entry{}, map[string]entry{}}
	return s, differences(ancestor.files, tip.files, ancestor.files.root(), tip.files.root(), s.before, s.after)
}

// followRenames moves each file's versions to the name that either side has given it.
// It returns the files whose fate the sides disagree on.
func followRenames(changed map[string]versions, ours *Snapshot, theirs side) (conflicts []string, _ error) {
	var contested []string
	for _, name := range slices.Sorted(maps.Keys(theirs.before)) {
		if v := changed[name]; v.our.hash != v.was.hash && (v.our.hash.IsZero() || v.their.hash.IsZero()) {
			contested = append(contested, name)
		}
	}
	if len(contested) == 0 {
		return nil, nil
	}
	base, err := sideOf(theirs.ancestor, ours)
	if err != nil {
		return nil, err
	}
	ourNames, errOurs := base.renames(contested)
	theirNames, errTheirs := theirs.renames(contested)
	for _, name := range contested {
		v, ourName, theirName := changed[name], ourNames[name], theirNames[name]
		_, isTaken := changed[ourName]
		switch {
		case ourName == "" && theirName == "":
		case ourName == theirName:
			changed[ourName] = versions{v.was, base.after[ourName], theirs.after[theirName]}
		case !v.their.hash.IsZero() && !isTaken:
			changed[ourName] = versions{v.was, base.after[ourName], v.their}
			delete(changed, name)
		case !v.our.hash.IsZero() && changed[theirName].our.hash.IsZero():
			changed[theirName], changed[name] = versions{v.was, v.our, theirs.after[theirName]}, versions{was: v.our, our: v.our}
		default:
			if conflicts = append(conflicts, name); ourName != "" && !isTaken {
				changed[ourName] = versions{was: base.after[ourName], our: base.after[ourName]}
			}
		}
	}
	return conflicts, cmp.Or(errOurs, errTheirs)
}

// onlyIn lists the files that the other map lacks. Git sees no rename of an empty one.
func onlyIn(files, other map[string]entry) (only []entry) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, inBoth := other[name]; !inBoth && files[name].size > 0 {
			only = append(only, files[name])
		}
	}
	return only
}

// renames maps old names to new ones. Of the files that were edited too, it looks only for the wanted ones.
func (s side) renames(wanted []string) (map[string]string, error) {
	gone, added := onlyIn(s.before, s.after), onlyIn(s.after, s.before)
	renamed, taken, byHash := map[string]string{}, map[string]bool{}, map[plumbing.Hash][]entry{}
	pair := func(from, to entry) {
		if renamed[from.path] == "" && !taken[to.path] {
			renamed[from.path], taken[to.path] = to.path, true
		}
	}
	for _, from := range gone {
		byHash[from.hash] = append(byHash[from.hash], from)
	}
	for _, to := range added {
		free := slices.DeleteFunc(byHash[to.hash], func(from entry) bool { return renamed[from.path] != "" })
		if byHash[to.hash] = free; len(free) > 0 {
			pair(free[max(slices.IndexFunc(free, func(from entry) bool { return haveOneName(from, to) }), 0)], to)
		}
	}
	gone = slices.DeleteFunc(gone, func(e entry) bool {
		_, isWanted := slices.BinarySearch(wanted, e.path)
		return !isWanted || renamed[e.path] != "" || !isMergeable(e)
	})
	matches, err := s.similar(gone, slices.DeleteFunc(added, func(e entry) bool { return taken[e.path] || !isMergeable(e) }))
	for _, m := range matches {
		pair(m.from, m.to)
	}
	return renamed, err
}

func haveOneName(a, b entry) bool { return path.Base(a.path) == path.Base(b.path) }

type match struct {
	from, to entry
	score    float64
}

// similar returns the pairs that may be renames, the likeliest first.
func (s side) similar(gone, added []entry) (matches []match, _ error) {
	if len(gone) == 0 || len(gone)*len(added) > maxRenamePairs {
		return nil, nil
	}
	old := make([]lineSizes, len(gone))
	for i, from := range gone {
		content, err := s.ancestor.files.read(from)
		if err != nil {
			return nil, err
		}
		old[i] = sizesOf(content)
	}
	for _, to := range added {
		content, err := s.tip.files.read(to)
		if err != nil {
			return nil, err
		}
		lines := sizesOf(content)
		for i, from := range gone {
			score := float64(lines.shared(old[i])) / float64(max(from.size, to.size))
			if score >= (1+minSimilarity)/2 && haveOneName(from, to) {
				score++ // Git takes such a pair without looking further.
			}
			if score >= minSimilarity {
				matches = append(matches, match{from, to, score})
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches, nil
}

// lineSizes holds, by checksum, how many of a file's bytes each distinct line makes up. A long line counts in pieces.
type lineSizes map[uint32]int

func sizesOf(content []byte) lineSizes {
	sizes := lineSizes{}
	for line := range bytes.Lines(content) {
		for piece := range slices.Chunk(line, 64) {
			sizes[crc32.ChecksumIEEE(piece)] += len(piece)
		}
	}
	return sizes
}

func (l lineSizes) shared(other lineSizes) (size int) {
	for sum, own := range other {
		size += min(own, l[sum])
	}
	return size
}
