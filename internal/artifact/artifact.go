// Package artifact shows a build the sources of a recipe as their tools see them: without what Flux
// ignores, unpacked from an OCI layer, or composed of others. It runs in the worker.
//
// Nothing is copied. Each question is passed on to the source that has the answer, so a render depends only on what it reads.
package artifact

import (
	"io/fs"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

// tree answers Locate, Read, List and ListAll for a valid name. It leaves Place.Tree to the caller.
type tree interface {
	find(verb build.Verb, name string) build.Answer
}

// sources holds the trees of one build. The first has the number -1.
type sources struct {
	parent build.Host
	trees  []tree
}

// Host returns one for a single build, which adds the trees of sources to those that parent has.
func Host(parent build.Host) build.Host { return (&sources{parent: parent}).answer }

func (s *sources) answer(question build.Question) build.Answer {
	number := question.Place.Tree
	switch {
	case question.Verb == build.Open && question.Form != build.Packed:
		return s.add(*question.Source, question.Form)
	case number >= 0:
		return s.parent(question)
	case -number > len(s.trees) || !fs.ValidPath(question.Place.Name):
		return refused("it lies outside the source; use a path inside it")
	}
	answer := s.trees[-number-1].find(question.Verb, question.Place.Name)
	answer.Place.Tree = number
	return answer
}

func (s *sources) add(source recipe.Source, form build.Form) build.Answer {
	if source.Kind == recipe.ThisRepository && form == build.AsItIs {
		return build.Answer{Kind: build.Folder, Place: build.Place{Name: "."}}
	}
	opened, answer := s.open(source, form)
	if opened == nil {
		return answer
	}
	s.trees = append(s.trees, opened)
	return build.Answer{Kind: build.Folder, Place: build.Place{Tree: -len(s.trees), Name: "."}, Revision: answer.Revision}
}

// open returns nil with a refusal, or the tree with the parent's answer.
func (s *sources) open(source recipe.Source, form build.Form) (opened tree, answer build.Answer) {
	if source.Kind == recipe.Composition {
		if opened, answer = s.compose(source.Copies); opened == nil || source.Ignore == nil {
			return opened, answer
		}
		return newIgnoring(opened, source.Ignore), answer
	}
	var label string
	if source.Kind != recipe.ThisRepository {
		label = build.Redact(source.URL)
	}
	switch answer = s.parent(build.Question{Verb: build.Open, Source: &source}); answer.Kind {
	case build.Folder:
		opened = &hosted{parent: s.parent, number: answer.Place.Tree, label: label, located: map[string]build.Answer{}}
	case build.File:
		unpacked, err := unpack(answer.Data, label, answer.IsChart && form == build.AsItIs)
		if err != nil {
			return nil, refused(label + ": " + err.Error())
		}
		opened = unpacked
	default:
		return nil, answer
	}
	if form == build.AsFlux {
		opened = newIgnoring(opened, source.Ignore)
	}
	return opened, answer
}

func refused(why string) build.Answer { return build.Answer{Kind: build.Refused, Refusal: why} }

// below returns a name as counted from a folder, if it is that folder or lies in it.
func below(folder, name string) (rest string, ok bool) {
	switch folder {
	case name:
		return ".", true
	case ".":
		return name, true
	}
	return strings.CutPrefix(name, folder+"/")
}

// hosted is one of the parent's trees.
type hosted struct {
	parent  build.Host
	number  int
	label   string
	located map[string]build.Answer
}

func (h *hosted) find(verb build.Verb, name string) build.Answer {
	if answer, known := h.located[name]; known && verb == build.Locate {
		return answer
	}
	answer := h.parent(build.Question{Verb: verb, Place: build.Place{Tree: h.number, Name: name}})
	answer.Origin = build.Origin{Source: h.label, Name: name}
	if answer.Kind == build.File || answer.Kind == build.Folder {
		answer.Origin.Name, answer.Linked = answer.Place.Name, answer.Place.Name != name
	}
	if verb == build.Locate {
		h.located[name] = answer
	}
	return answer
}
