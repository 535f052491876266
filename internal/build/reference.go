package build

import (
	"bytes"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/parts"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
)

// shortURL is a Git URL without a scheme, and so without a password.
var shortURL = lazy.MustCompile(`^(?:[\w-]+@)?([\w.-]+[:/][\w./-]+)(\?|$)`)

// Redact returns a URL without the parts that may hold credentials.
func Redact(reference string) string {
	reference = strings.TrimPrefix(reference, "git::")
	if short := shortURL.FindStringSubmatch(reference); short != nil && !strings.Contains(reference, "://") {
		return short[1]
	}
	u, err := url.Parse(reference)
	if err != nil || u.Opaque != "" {
		return "a malformed URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// input is a file that kustomize will read.
type input struct {
	key    string // its virtual path or URL
	label  string
	remote bool
	data   []byte
	// text is what kustomize gets in place of data, unless a generator reads the file.
	text           []byte
	generatorInput bool
	// place is zero for what is no file of a tree. Private says that it was decrypted, or is a chart's output.
	place   Place
	private bool
	// manifest is set for one that has been used as a resource, and unread while only an earlier build has read it.
	manifest *parts.Manifest
	unread   bool
}

func (in *input) served() []byte {
	if in.text != nil && !in.generatorInput {
		return in.text
	}
	return in.data
}

// isFile tells a reference to a file from one to a folder or Git repository.
func (k *kustomizer) isFile(c *kustomization, reference string) bool {
	if !recognize.IsWebURL(reference) {
		return k.locate(c.folder.join(reference)).Kind == File
	}
	if recognize.IsRepositoryURL(reference) {
		return false
	}
	if Matters(path.Base(Redact(reference))) {
		return true
	}
	// Like kustomize, try it as a file first. A forge answers with a web page or an error.
	answer := k.host(Question{Verb: Probe, URL: reference})
	return answer.Kind == File && !bytes.HasPrefix(bytes.TrimSpace(answer.Data), []byte("<"))
}

// resolve follows a local reference, and reports one that leads nowhere. written
// is the item of the kustomization that holds it.
func (k *kustomizer) resolve(c *kustomization, reference, written string) (Answer, bool) {
	place := c.folder.join(reference)
	problem := func(format string, args ...any) (Answer, bool) {
		k.problems.Addf(c.label, c.lines[written], format, args...)
		return Answer{}, false
	}
	// A literal listed as a file by mistake must not be repeated.
	name := "the path given here"
	if reference == written && recognize.IsFileName(reference) {
		name = reference
	}
	if path.IsAbs(reference) || !fs.ValidPath(place.Name) {
		return problem("%s leaves the repository; use a relative path inside it", name)
	}
	switch answer := k.locate(place); {
	case answer.Kind == Refused:
		return problem("%s", answer.Refusal)
	case answer.Kind == Absent && answer.Refusal != "":
		return problem("%s %s; change those, or remove this item", name, answer.Refusal)
	case answer.Kind == Absent && strings.Contains(reference, `\`):
		return problem("%s does not exist; separate folders with /", name)
	case answer.Kind == Absent:
		return problem("%s does not exist; commit it, or check its spelling and case", name)
	default:
		return answer, true
	}
}

// open returns the file or web URL that a kustomization refers to, or nil after reporting why not.
func (k *kustomizer) open(c *kustomization, reference, written string) *input {
	return k.openWith(k.file, c, reference, written)
}

func (k *kustomizer) openWith(file func(Place) *input, c *kustomization, reference, written string) (in *input) {
	defer func() { c.files[reference] = in }()
	if recognize.IsWebURL(reference) {
		return k.download(reference, c.label, c.lines[written])
	}
	found, ok := k.resolve(c, reference, written)
	switch {
	case !ok:
	case found.Kind != File:
		k.problems.Addf(c.label, c.lines[written], "%s is a folder; name a file", k.label(found.Place))
	default:
		return file(found.Place)
	}
	return nil
}

func (k *kustomizer) file(place Place) *input {
	key := virtualPath(place)
	if in, known := k.inputs[key]; !known {
		k.inputs[key] = nil
		effects := k.memory.effects
		if data, ok := k.readPlain(place); ok {
			private := k.memory.effects > effects
			k.inputs[key] = &input{key: key, label: k.label(place), remote: place.Tree > 0, data: data, place: place, private: private}
		}
	} else if in != nil && in.unread {
		in.unread = false
		in.data, _ = k.read(place)
		k.manifest(in)
	}
	return k.inputs[key]
}

func (k *kustomizer) download(address, file string, line int) *input {
	if _, known := k.inputs[address]; !known {
		k.inputs[address] = nil
		if answer := k.host(Question{Verb: Download, URL: address}); k.goesWithout(answer.Refusal) {
			k.inputs[address] = &input{key: address, label: Redact(address), remote: true, text: []byte("\n")}
		} else if answer.Kind != File {
			k.problems.Addf(file, line, "%s: %s", Redact(address), answer.Refusal)
		} else if data, ok := k.decrypt(Redact(address), Place{}, answer.Data); ok {
			private := !bytes.Equal(data, answer.Data)
			k.inputs[address] = &input{key: address, label: Redact(address), remote: true, data: data, private: private}
		}
	}
	return k.inputs[address]
}

// folder returns the folder that a base refers to. For a Git URL, it has the
// host fetch it and rewrites the kustomization, since kustomize would run git.
func (k *kustomizer) folder(c *kustomization, reference *string) (Place, bool) {
	written := *reference
	if clone, fetched := k.clones[written]; fetched {
		return clone.Place, true
	}
	if !recognize.IsGitURL(written) {
		found, ok := k.resolve(c, written, written)
		if ok && found.Kind != Folder {
			k.problems.Addf(c.label, c.lines[written], "%s is a file; name the folder of a kustomization", k.label(found.Place))
			return Place{}, false
		}
		return found.Place, ok
	}

	clone := k.host(Question{Verb: Clone, URL: written})
	if k.goesWithout(clone.Refusal) {
		*reference = ""
		return Place{}, false
	}
	if clone.Kind == Folder {
		k.urls[clone.Place.Tree] = Redact(written)
		clone = k.locate(clone.Place)
	}
	switch clone.Kind {
	case Refused:
		k.problems.Addf(c.label, c.lines[written], "%s: %s", Redact(written), clone.Refusal)
	case Absent, File:
		k.problems.Addf(c.label, c.lines[written], "%s: the repository has no such folder; check the URL and its ref", Redact(written))
	case Folder:
		*reference = relativePath(c.folder, clone.Place)
		k.clones[*reference] = clone
		c.lines[*reference] = c.lines[written]
		c.input.text = parts.Rewritten(c.Kustomization)
	}
	return clone.Place, clone.Kind == Folder
}
