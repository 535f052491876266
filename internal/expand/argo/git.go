package argo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

type gitGenerator struct {
	RepoURL             string            `json:"repoURL"`
	Revision            string            `json:"revision"`
	Directories         []gitPattern      `json:"directories"`
	Files               []gitPattern      `json:"files"`
	PathParamPrefix     string            `json:"pathParamPrefix"`
	Values              map[string]string `json:"values"`
	RequeueAfterSeconds int32             `json:"requeueAfterSeconds"`
	Template            document          `json:"template"`
}

type gitPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

// listing has the names in one revision of a repository. Hidden folders are not among the folders, but their files are among the files.
type listing struct {
	content        fs.FS
	folders, files []string
}

func (s *set) git(g gitGenerator) (rows []document, _ error) {
	if g.RepoURL == "" || len(g.Directories)+len(g.Files) == 0 {
		return nil, errors.New("git needs repoURL, and directories or files; add them")
	}
	l, err := s.listingOf(g)
	if err != nil {
		return nil, err
	}
	names, patterns, compile := l.folders, g.Directories, folderPattern
	if len(g.Directories) == 0 {
		names, patterns, compile = l.files, g.Files, filePattern
	}
	if names, err = s.choose(names, patterns, compile); err != nil {
		return nil, err
	}
	for _, name := range names {
		found, folder, file := []document{{}}, name, ""
		if len(g.Directories) == 0 {
			folder, file = path.Dir(name), path.Base(name)
			if found, err = s.rowsIn(l.content, name); err != nil {
				return nil, err
			}
		}
		if len(rows)+len(found) > maxRows {
			return nil, errTooMany
		}
		for _, row := range found {
			s.putPath(row, g.PathParamPrefix, folder, file)
			rows = append(rows, row)
		}
	}
	return rows, s.addValues(g.Values, rows)
}

func (s *set) listingOf(g gitGenerator) (l listing, _ error) {
	key := [2]string{g.RepoURL, g.Revision}
	if known, found := s.listings[key]; found {
		return known, nil
	}
	source, err := s.gitSource(g.RepoURL, g.Revision, "")
	if err != nil {
		return l, err
	} else if source.URL != "" && g.RequeueAfterSeconds > 0 {
		source.Interval = time.Duration(g.RequeueAfterSeconds) * time.Second
	}
	if l.content, err = s.world.Files(source); err != nil {
		if url := withoutLogin(g.RepoURL); errors.Is(err, unit.ErrNotFetched) && !slices.Contains(s.needs, url) {
			s.needs = append(s.needs, url)
		}
		return l, err
	}
	if err := fs.WalkDir(l.content, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir():
			l.files = append(l.files, name)
		case !strings.Contains("/"+name, "/."):
			l.folders = append(l.folders, name)
		}
		return nil
	}); err != nil {
		return l, err
	}
	s.listings[key] = l
	return l, nil
}

func folderPattern(pattern string) func(string) bool {
	return func(name string) bool {
		matched, _ := path.Match(pattern, name) // As in Argo CD, a malformed one matches nothing.
		return matched
	}
}

func filePattern(pattern string) func(string) bool {
	return compileGlob(strings.TrimPrefix(pattern, "./"), pathspec)
}

// choose returns the names that some pattern includes and none excludes.
func (s *set) choose(names []string, patterns []gitPattern, compile func(string) func(string) bool) ([]string, error) {
	included := map[string]bool{}
	for _, pattern := range patterns {
		if len(pattern.Path) > 1024 {
			return nil, errors.New("a pattern is longer than 1024 characters; shorten it")
		} else if err := s.budget.spend(0); err != nil {
			return nil, err
		}
		test := compile(pattern.Path)
		for _, name := range names {
			if _, seen := included[name]; (pattern.Exclude || !seen) && test(name) {
				included[name] = !pattern.Exclude
			}
		}
	}
	maps.DeleteFunc(included, func(_ string, included bool) bool { return !included })
	return slices.Sorted(maps.Keys(included)), nil
}

// rowsIn reads a file that holds one mapping or a list of them.
func (s *set) rowsIn(content fs.FS, name string) (rows []document, _ error) {
	data, err := fs.ReadFile(content, name)
	if err == nil {
		data, err = toJSON(name, data)
	}
	if err != nil {
		return nil, err
	} else if err := s.budget.spend(len(data)); err != nil {
		return nil, err
	}
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	if json.Unmarshal(data, &rows) != nil {
		return nil, fmt.Errorf("%s is neither a mapping nor a list of them; correct it, or exclude it", name)
	}
	for i, row := range rows {
		if s.spec.GoTemplate {
			rows[i] = overlay(nil, row)
			continue
		}
		flat, err := s.budget.flatten(row)
		if err != nil {
			return nil, err
		}
		rows[i] = asDocument(flat)
	}
	return rows, nil
}

// putPath adds the parameters that say where a row was found. The file is empty for a folder.
func (s *set) putPath(row document, prefix, folder, file string) {
	parts := map[string]string{"basename": path.Base(folder), "basenameNormalized": gotemplate.Normalize(path.Base(folder))}
	if file != "" {
		parts["filename"], parts["filenameNormalized"] = file, gotemplate.Normalize(file)
	}
	if !s.spec.GoTemplate {
		name := strings.TrimPrefix(prefix+".path", ".")
		row[name] = folder
		s.put(row, name, parts)
		for i, segment := range strings.Split(folder, "/") {
			row[fmt.Sprintf("%s[%d]", name, i)] = segment
		}
		return
	}
	var segments []any
	for segment := range strings.SplitSeq(folder, "/") {
		segments = append(segments, segment)
	}
	place := overlay(asDocument(parts), document{"path": folder, "segments": segments})
	if prefix == "" {
		row["path"] = place
	} else {
		row[prefix] = document{"path": place}
	}
}
