package render

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/source"
)

// host answers a worker's questions for one render, and records the answers.
type host struct {
	// trees holds the repository, and then each remote base that was fetched.
	trees   []*source.Snapshot
	remotes *remotes
	record  record
	// earlier is the record of the render that this one starts from, or nil.
	earlier *record
	// whole says why a large kustomization is being built whole.
	whole      string
	substitute func(string) (string, error)
	unwrap     func(context.Context, sops.Demand) ([]byte, error)
	// submodules holds those that the render has looked into, and summed the files in them that the record's content covers.
	submodules map[build.Place]fetchedSubmodule
	summed     map[string]bool
	// keysMayChange says that unwrap may answer otherwise for a later render.
	keysMayChange bool
	// cluster may be nil. askedCluster says that a chart looked something up there.
	cluster      build.Cluster
	askedCluster bool
	// probeErrors holds why a URL could not be had as a file.
	probeErrors map[string]error
	// transient is set once an answer depended on more than the snapshot's content.
	transient bool
	// awaitsChart is set while an index has not led to a chart, which may be published in a moment.
	awaitsChart bool
	// needs holds the URLs that were not fetched because of offline.
	offline bool
	needs   map[string]bool
	// revisions holds what was taken from the sources of a recipe.
	revisions map[recipe.Revision]bool
}

func newHost(snapshot *source.Snapshot, remotes *remotes) *host {
	return &host{
		trees:       []*source.Snapshot{snapshot},
		remotes:     remotes,
		submodules:  map[build.Place]fetchedSubmodule{},
		summed:      map[string]bool{},
		needs:       map[string]bool{},
		revisions:   map[recipe.Revision]bool{},
		probeErrors: map[string]error{},
		record:      record{located: map[string]location{}, files: map[string]fileRead{}, listed: map[string]listing{}},
	}
}

func (h *host) inputs() Inputs {
	if h.transient || h.awaitsChart {
		return Inputs{}
	}
	h.record.noteFolders(h.trees[0])
	return Inputs{record: new(h.record)} // a copy, so that Inputs keeps no snapshot alive
}

func (h *host) answer(ctx context.Context, question build.Question) build.Answer {
	if !utf8.ValidString(question.Place.Name) {
		return build.Answer{Kind: build.Refused, Refusal: "the name is not UTF-8; rename it"}
	}
	if address := remoteOf(question); h.offline && address != "" {
		return h.withhold(address, question.Verb)
	}
	if answer, handled := h.answerChart(ctx, question); handled {
		return answer
	}
	if tree := question.Place.Tree; tree < 0 || tree >= len(h.trees) || question.URL == "" && !fs.ValidPath(question.Place.Name) {
		return build.Answer{Kind: build.Refused, Refusal: "it lies outside the repository; use a path inside it"}
	}
	switch question.Verb {
	case build.Locate:
		return h.locate(ctx, question.Place)
	case build.Read:
		return h.read(ctx, question.Place)
	case build.Stamp:
		return h.stamp(ctx, question.Place)
	case build.List, build.ListAll:
		return h.list(ctx, question.Place, question.Verb == build.ListAll)
	case build.Download:
		data, expires, err := h.remotes.download(ctx, question.URL)
		return h.fetched(build.Answer{Kind: build.File, Data: data}, expires, err)
	case build.Probe:
		data, expires, err := h.remotes.download(ctx, question.URL)
		if h.probeErrors[question.URL] = err; err != nil {
			return build.Answer{Kind: build.Absent}
		}
		return h.fetched(build.Answer{Kind: build.File, Data: data}, expires, nil)
	case build.Clone:
		answer, expires, err := h.clone(ctx, question.URL)
		if errors.Is(err, errNotAllowed) {
			// If the URL is allowed only as a file, what counts is why that failed.
			err = cmp.Or(h.probeErrors[question.URL], err)
		}
		return h.fetched(answer, expires, err)
	default:
		return h.failed(errors.New("unknown question"))
	}
}

func (h *host) locate(ctx context.Context, place build.Place) build.Answer {
	answer, _, _ := h.find(ctx, place)
	return answer
}

func (h *host) read(ctx context.Context, place build.Place) build.Answer {
	answer, in, name := h.find(ctx, place)
	if answer.Kind != build.File {
		return answer
	}
	var err error
	if answer.Data, err = in.snapshot.ReadFile(name); err != nil {
		return h.failed(err)
	}
	if answer.Hash = in.snapshot.Hash(name); in.isRepository() {
		h.recordFile(name, fileRead{answer.Hash, sumOf(name, answer.Data)})
	} else if place.Tree == 0 && !h.summed[answer.Place.Name] {
		h.summed[answer.Place.Name] = true
		h.record.sumUp(sumOf(answer.Place.Name, answer.Data))
	}
	return answer
}

func (h *host) recordFile(name string, file fileRead) {
	if _, known := h.record.files[name]; !known {
		h.record.files[name] = file
		h.record.sumUp(file.sum)
	}
}

func (h *host) list(ctx context.Context, place build.Place, all bool) build.Answer {
	answer, in, name := h.find(ctx, place)
	if answer.Kind != build.Folder {
		return answer
	}
	var err error
	if answer.Entries, err = list(in.snapshot, name, all); err != nil {
		return h.failed(err)
	}
	if in.isRepository() && !h.record.listed[name].all {
		h.record.listed[name] = listing{hash: in.snapshot.Hash(name), entries: answer.Entries, all: all}
	}
	return answer
}

// clone gives each commit one tree, so that the worker can see a cycle among bases.
func (h *host) clone(ctx context.Context, url string) (build.Answer, time.Time, error) {
	base, ok := parseGitBase(url)
	if !ok {
		return build.Answer{}, time.Time{}, errNotAllowed
	}
	snapshot, expires, err := h.remotes.clone(ctx, base)
	if err != nil {
		return build.Answer{}, time.Time{}, err
	}
	return build.Answer{Kind: build.Folder, Place: build.Place{Tree: h.treeOf(snapshot), Name: base.folder}}, expires, nil
}

func (h *host) treeOf(snapshot *source.Snapshot) int {
	if !slices.Contains(h.trees, snapshot) {
		h.trees = append(h.trees, snapshot)
	}
	return slices.Index(h.trees, snapshot)
}

func (h *host) fetched(answer build.Answer, expires time.Time, err error) build.Answer {
	switch {
	case errors.Is(err, errNotAllowed):
		return build.Answer{Kind: build.Refused, Refusal: err.Error()}
	case err != nil:
		return h.failed(err)
	case !expires.IsZero() && (h.record.expires.IsZero() || expires.Before(h.record.expires)):
		h.record.expires = expires
	}
	return answer
}

func (h *host) failed(err error) build.Answer {
	h.transient = true
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err // the worker adds the name
	}
	return build.Answer{Kind: build.Refused, Refusal: err.Error()}
}

// list leaves out the files that only a chart could read, unless asked for all, so that they can come and go.
func list(snapshot *source.Snapshot, folder string, all bool) ([]build.Entry, error) {
	found, err := snapshot.ReadDir(folder)
	var entries []build.Entry
	for _, entry := range found {
		if regular := entry.Type().IsRegular(); all || !regular || build.Matters(entry.Name()) {
			entries = append(entries, build.Entry{Name: entry.Name(), Regular: regular})
		}
	}
	return entries, err
}
