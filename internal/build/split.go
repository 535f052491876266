package build

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/holdfast-gitops/holdfast/internal/parts"
)

func manifestKey(label, hash string) parts.Key { return parts.Sum("manifest", label, hash) }

// recallManifest returns a file of resources that an earlier build has checked, without reading it, or nil.
func (k *kustomizer) recallManifest(place Place) *input {
	key := virtualPath(place)
	if in, known := k.inputs[key]; known {
		if in != nil && in.unread {
			return in
		}
		return nil
	}
	if memo := k.memory.Recall(manifestKey(k.label(place), k.stamp(place))); memo != nil {
		k.inputs[key] = &input{key: key, label: k.label(place), remote: place.Tree > 0, place: place, manifest: memo.Manifest, unread: true}
	}
	return k.inputs[key]
}

// buildInParts reports false if it has done nothing, and the whole is to be built.
func (k *kustomizer) buildInParts(top *kustomization, declared []declaration) bool {
	plan, err := parts.Split(k.folderOf(top, map[*kustomization]*parts.Folder{}), k.job.PartSize)
	if err = cmp.Or(k.job.whole, err); err != nil {
		k.details.Work.Whole = err.Error()
		k.host(Question{Verb: Whole, Text: err.Error()})
		return false
	}
	if err = k.carryOut(plan, declared, top.label); err != nil {
		if failure, is := errors.AsType[parts.Failure](err); is {
			k.explain(failure.Cause.Error(), top)
			err = fmt.Errorf("%w: %w", err, k.problems.Err())
		}
		// Starting afresh gives the errors of the whole, and nothing of this attempt.
		k.memory.retry = new(k.job)
		k.memory.retry.whole, k.memory.retry.Earlier = err, Earlier{}
	}
	return true
}

func (k *kustomizer) carryOut(plan *parts.Plan, declared []declaration, fallback string) error {
	kustomize := parts.Kustomize{Files: fileSystem{k: k}, Run: k.run}
	built, err := plan.Build(kustomize, k.memory.Memory)
	if err != nil {
		return err
	}
	names := make([]parts.Name, 0, len(declared))
	for _, part := range built {
		names = part.AppendNames(names)
	}
	origins := attribute(names, declared, fallback)
	for _, part := range built {
		own := origins[:part.Size()]
		origins = origins[len(own):]
		source, private := part.Key()
		settings, hasSecrets := k.finishKey()
		key := parts.Sum(source, settings)
		if k.recall(key, func(i int, object *Object) { object.File, object.Line = own[i].file, own[i].line }) {
			continue
		}
		texts, err := part.Take(kustomize)
		if err != nil {
			return err
		}
		k.details.Work.Built++
		k.remember(func() {
			for i, text := range texts {
				k.take(text, own[i])
			}
		}, func(notes []string) (parts.Key, bool) {
			if source == "" || len(notes) > 0 { // A note names a line, which the key does not cover.
				return "", false
			}
			return key, private || hasSecrets
		})
	}
	return nil
}

// folderOf describes what the survey has found.
func (k *kustomizer) folderOf(c *kustomization, done map[*kustomization]*parts.Folder) *parts.Folder {
	if done[c] == nil {
		done[c] = &parts.Folder{
			Path: virtualPath(c.folder.join(c.name)), Own: k.fileOf(c.input), Kustomization: &c.Kustomization,
			Files: make(map[string]parts.File, len(c.files)), Bases: map[string]*parts.Folder{},
		}
		for reference, in := range c.files {
			done[c].Files[reference] = k.fileOf(in)
		}
		for reference, base := range c.bases {
			done[c].Bases[reference] = k.folderOf(base, done)
		}
	}
	return done[c]
}

func (k *kustomizer) fileOf(in *input) parts.File {
	file := parts.File{Manifest: in.manifest, Private: in.private, Text: func() []byte {
		if in.unread {
			k.file(in.place)
		}
		return in.served()
	}}
	if in.manifest == nil || in.generatorInput {
		file.Manifest = parts.Opaque(in.served())
	}
	return file
}
