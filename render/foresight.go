package render

import (
	"context"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/holdfast-gitops/holdfast/internal/build"
)

// A large path asks thousands of questions, nearly all the same as last time. So its job brings their answers along, and the
// worker says at the end which it has used. Only those count among the render's Inputs.

// foreseen is what is at a name of the repository, which is no link and lies in no submodule.
type foreseen struct {
	Name string
	Kind build.Kind
	Hash string
	// Data is set for a kustomization, which every render reads.
	Data []byte
}

// use is a question that the one at an index has answered.
type use struct {
	Index int
	Verb  build.Verb
}

// foresee looks up the names that an earlier render did, which may be nil. It records nothing.
func (h *host) foresee(earlier *record) []foreseen {
	if earlier == nil {
		return nil
	}
	snapshot, all := h.trees[0], make([]foreseen, 0, len(earlier.located))
	inSameFolder := earlier.inSameFolder(snapshot)
	for name, found := range earlier.located {
		var err error
		isSame := found.isDirect(name) && inSameFolder(name)
		if !isSame {
			found, err = locate(snapshot, name)
		}
		if err != nil || !found.isDirect(name) {
			continue
		}
		next := foreseen{Name: name, Kind: found.kind}
		if found.kind == build.File {
			// A file that has changed will be read, and may turn out to be unreadable.
			if next.Hash = earlier.files[name].hash; next.Hash == "" || !isSame && next.Hash != snapshot.Hash(name) {
				continue
			}
			if slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
				next.Data, _ = snapshot.ReadFile(name)
			}
		}
		all = append(all, next)
	}
	return all
}

// recordUses records what the worker has taken from foresee, as if it had asked.
func (h *host) recordUses(all []foreseen, uses []use) error {
	for _, u := range uses {
		if u.Index < 0 || u.Index >= len(all) {
			return errGarbled
		}
		f := all[u.Index]
		if h.record.located[f.Name] = (location{kind: f.Kind, name: f.Name}); f.Kind == build.Absent {
			h.record.located[f.Name] = location{kind: build.Absent}
		} else if f.Kind == build.File && u.Verb != build.Locate {
			h.recordFile(f.Name, h.earlier.files[f.Name])
		}
	}
	return nil
}

// stamp spares the parent too the reading of a file that is as it was.
func (h *host) stamp(ctx context.Context, place build.Place) build.Answer {
	answer, in, name := h.find(ctx, place)
	if answer.Kind != build.File {
		return answer
	}
	hash := in.snapshot.Hash(name)
	if in.isRepository() && h.earlier != nil && h.earlier.files[name].hash == hash {
		h.recordFile(name, h.earlier.files[name])
	} else if place.Tree == 0 {
		answer = h.read(ctx, place)
		answer.Data = nil
		return answer
	}
	answer.Hash = hash
	return answer
}

// foresight is the worker's side.
type foresight struct {
	all     []foreseen
	indexes map[string]int
	uses    []use
	parent  build.Host
}

func newForesight(all []foreseen, parent build.Host) *foresight {
	f := &foresight{all: all, indexes: make(map[string]int, len(all)), parent: parent}
	for i := range all {
		f.indexes[all[i].Name] = i
	}
	return f
}

func (f *foresight) ask(question build.Question) build.Answer {
	verb := question.Verb
	i, known := f.indexes[question.Place.Name]
	if !known || question.Place.Tree != 0 || verb != build.Locate && verb != build.Stamp && (verb != build.Read || f.all[i].Data == nil) {
		return f.parent(question)
	}
	f.uses = append(f.uses, use{i, verb})
	answer := build.Answer{Kind: f.all[i].Kind}
	if answer.Kind != build.Absent {
		answer.Place = question.Place
	}
	if verb != build.Locate {
		answer.Hash = f.all[i].Hash
	}
	if verb == build.Read {
		answer.Data = slices.Clone(f.all[i].Data)
	}
	return answer
}
