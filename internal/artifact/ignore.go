package artifact

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/holdfast-gitops/holdfast/internal/build"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
)

const ignoreFile = ".sourceignore"

var (
	alwaysIgnored = parseRules(".git/\n.gitignore\n.gitmodules\n.gitattributes", nil)
	// ignoredByDefault holds until a source has rules of its own.
	ignoredByDefault = parseRules(strings.Join([]string{
		"*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip",
		".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml",
		"codeship-services.yml", "codeship-steps.yml", "**/.goreleaser.yml", "**/.sops.yaml", "**/.flux.yaml",
	}, "\n"), nil)
)

// rules are lines in the format of .gitignore, of which the last that matches counts.
type rules struct {
	patterns []gitignore.Pattern
	// readmit says that one starts with "!", and so may bring back a file in an ignored folder.
	readmit bool
	// refusal says why a file of them could not be read.
	refusal string
}

func parseRules(text string, folder []string) (parsed rules) {
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line, "\r\n"); !strings.HasPrefix(line, "#") && strings.TrimSpace(line) != "" {
			parsed.patterns = append(parsed.patterns, gitignore.ParsePattern(line, folder))
			parsed.readmit = parsed.readmit || strings.HasPrefix(line, "!")
		}
	}
	return parsed
}

func (r rules) then(next rules) rules {
	return rules{slices.Concat(r.patterns, next.patterns), r.readmit || next.readmit, cmp.Or(r.refusal, next.refusal)}
}

// ignoring is a tree without what Flux leaves out of a source's artifact.
type ignoring struct {
	base tree
	// own are the source's rules, which come after those of the files. inFiles holds the latter by folder, with those above it.
	own     rules
	inFiles map[string]rules
}

func newIgnoring(base tree, ignore *recipe.Ignore) *ignoring {
	t := &ignoring{base: base, inFiles: map[string]rules{}}
	if ignore != nil {
		t.own = parseRules(ignore.Lines, nil)
	}
	return t
}

func (t *ignoring) find(verb build.Verb, name string) build.Answer {
	found := t.base.find(build.Locate, name)
	if found.Kind != build.File && found.Kind != build.Folder {
		return found
	}
	real := found.Place.Name
	folder := real
	if found.Kind == build.File {
		folder = path.Dir(real)
	}
	if refusal := t.rulesIn(folder).refusal; refusal != "" {
		return refused(refusal)
	}
	if real != "." && t.hides(real, found.Kind == build.Folder) {
		return build.Answer{Kind: build.Absent, Origin: found.Origin, Refusal: "is left out by .sourceignore or the source's ignore rules"}
	}
	answer := t.base.find(verb, name)
	answer.Entries = slices.DeleteFunc(answer.Entries, func(e build.Entry) bool { return t.hides(path.Join(real, e.Name), !e.Regular) })
	return answer
}

func (t *ignoring) rulesIn(folder string) rules {
	found, known := t.inFiles[folder]
	if known {
		return found
	}
	var domain []string
	if folder != "." {
		found, domain = t.rulesIn(path.Dir(folder)), strings.Split(folder, "/")
	}
	switch file := t.base.find(build.Read, path.Join(folder, ignoreFile)); file.Kind {
	case build.File:
		found = found.then(parseRules(string(file.Data), domain))
	case build.Refused:
		found = found.then(rules{refusal: path.Join(folder, ignoreFile) + ": " + file.Refusal})
	default:
	}
	t.inFiles[folder] = found
	return found
}

// hides judges each file by itself, as Flux does. An ignored folder is there if any file in it is.
func (t *ignoring) hides(name string, isFolder bool) bool {
	inForce := t.rulesIn(path.Dir(name)).then(t.own)
	if len(inForce.patterns) == 0 {
		inForce = ignoredByDefault
	}
	if !gitignore.NewMatcher(alwaysIgnored.then(inForce).patterns).Match(strings.Split(name, "/"), isFolder) {
		return false
	} else if !isFolder || !inForce.readmit {
		return true
	}
	listing := t.base.find(build.ListAll, name)
	return listing.Linked || !slices.ContainsFunc(listing.Entries, func(e build.Entry) bool {
		return !t.hides(path.Join(name, e.Name), !e.Regular)
	})
}
