package render

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/source"
)

// Inputs records what a render learned from its snapshot. A worker learns
// nothing any other way, so equal answers give an equal result.
type Inputs struct {
	record *record
}

type record struct {
	// located holds where each name led, or that it led nowhere. For one in a submodule, that is the commit.
	located map[string]location
	// files holds each that was read.
	files  map[string]fileRead
	listed map[string]listing
	// folders holds the Git hashes of those that directly contain a located name, unless a link leads to them.
	folders map[string]string
	// content sums up the names and contents of the files read, in any order. A work tree has no Git hashes to do that.
	content [sha256.Size]byte
	// expires is when remote content that is not pinned is due again, or zero.
	expires time.Time
	// due is the same for the sources of a recipe, and commit is set if the render took the snapshot's own revision.
	due    time.Time
	commit string
}

type listing struct {
	hash    string
	entries []build.Entry
	all     bool
}

type fileRead struct {
	// hash is Git's, and sum the file's share of the record's content.
	hash string
	sum  [sha256.Size]byte
}

func sumOf(name string, data []byte) [sha256.Size]byte {
	sum := sha256.Sum256(data)
	return sha256.Sum256(append(sum[:], name...))
}

// sumUp is told, once, of each file that is read from the repository or its submodules.
func (r *record) sumUp(sum [sha256.Size]byte) { subtle.XORBytes(r.content[:], r.content[:], sum[:]) }

// noteFolders ends the record of a render.
func (r *record) noteFolders(snapshot *source.Snapshot) {
	r.folders = map[string]string{}
	for name := range r.located {
		folder := path.Dir(name)
		if _, known := r.folders[folder]; !known {
			r.folders[folder] = folderHash(snapshot, folder)
		}
	}
}

// folderHash is empty for what is no folder, or is reached through a link.
func folderHash(snapshot *source.Snapshot, name string) string {
	if found, err := locate(snapshot, name); err != nil || found != (location{kind: build.Folder, name: name}) {
		return ""
	}
	return snapshot.Hash(name)
}

// inSameFolder returns a test of whether the folder that contains a name is as it was, which looks at each folder once.
func (r *record) inSameFolder(snapshot *source.Snapshot) func(name string) bool {
	same := map[string]bool{}
	return func(name string) bool {
		folder := path.Dir(name)
		isSame, known := same[folder]
		if !known {
			isSame = r.folders[folder] != "" && r.folders[folder] == folderHash(snapshot, folder)
			same[folder] = isSame
		}
		return isSame
	}
}

// Digest is the same for two renders that read the same files with the same content,
// also in another process or from a work tree. It is empty for the zero value.
func (i Inputs) Digest() string {
	if i.record == nil {
		return ""
	}
	return hex.EncodeToString(i.record.content[:])
}

// Names lists, in order, the files that the render read and all other names that it looked for, whether or not they exist.
func (i Inputs) Names() []string {
	if i.record == nil {
		return nil
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(i.record.files)), maps.Keys(i.record.located))
	slices.Sort(names)
	return slices.Compact(names)
}

// Expires reports whether the render read remote content that is not pinned, and so may differ another time.
func (i Inputs) Expires() bool { return i.record != nil && !i.record.expires.IsZero() }

// Due returns when a source that the render follows is to be polled again, or zero if it follows none.
// Unchanged does not look at that.
func (i Inputs) Due() time.Time {
	if i.record == nil {
		return time.Time{}
	}
	return i.record.due
}

// Unchanged reports whether the same Request, given to the same Renderer, would
// have the same result for snapshot, as far as that does not depend on a cluster.
// It reads no manifest. It is false for the
// zero value, which Render returns after a failure that may not happen again.
func (i Inputs) Unchanged(snapshot *source.Snapshot) bool {
	r := i.record
	if r == nil || !r.expires.IsZero() && !time.Now().Before(r.expires) || r.commit != "" && r.commit != snapshot.Revision() {
		return false
	}
	inSameFolder := r.inSameFolder(snapshot)
	for name, file := range r.files {
		if !inSameFolder(name) && snapshot.Hash(name) != file.hash {
			return false
		}
	}
	for name, before := range r.located {
		if before.isDirect(name) && inSameFolder(name) {
			continue
		}
		if now, err := locate(snapshot, name); err != nil || now != before {
			return false
		}
	}
	for name, before := range r.listed {
		if snapshot.Hash(name) == before.hash {
			continue
		}
		if now, err := list(snapshot, name, before.all); err != nil || !slices.Equal(now, before.entries) {
			return false
		}
	}
	return true
}
