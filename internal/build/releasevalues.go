package build

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
)

// releaseValues gathers the values of a part's chart.
type releaseValues struct {
	*builder
	chart *chart.Chart
	// home is nil for a packaged chart.
	home *Place
}

// valuesText is a file in plain text. Its key is how a values file names it.
type valuesText struct {
	key, label string
	data       []byte
}

// merged returns the values. For FilesReplaceDefaults, it puts those of the files into the chart.
func (r releaseValues) merged() (values fields.Object, ok bool) {
	settings := r.part.Chart
	values, ok = fields.Object{}, true
	merge := func(label string, data []byte) {
		more, parsed := r.parseValues(label, data)
		values, ok = loader.MergeMaps(values, more), ok && parsed
	}
	var taken []string
	for _, name := range settings.ValuesFiles {
		files, read := r.files(name, settings.IgnoreMissingValuesFiles)
		ok = ok && read
		for _, file := range files {
			// A pattern leaves out what is named by itself, or was matched before.
			if !isPattern(name) || !slices.Contains(settings.ValuesFiles, file.key) && !slices.Contains(taken, file.key) {
				taken = append(taken, file.key)
				merge(file.label, file.data)
			}
		}
	}
	if settings.FilesReplaceDefaults && len(taken) > 0 {
		r.chart.Values, values = values, fields.Object{}
	}
	for _, document := range settings.Values {
		merge(r.job.Path, document)
	}
	for _, parameter := range settings.Parameters {
		ok = ok && r.set(parameter, values)
	}
	return values, ok
}

func (r releaseValues) set(parameter recipe.Parameter, values fields.Object) bool {
	var err error
	switch line := parameter.Name + "=" + parameter.Value; parameter.As {
	case recipe.SetString:
		err = strvals.ParseIntoString(line, values)
	case recipe.SetLiteral:
		err = strvals.ParseLiteralInto(line, values)
	case recipe.SetFile:
		files, ok := r.files(parameter.Value, false)
		if !ok {
			return false
		}
		err = strvals.ParseIntoFile(parameter.Name+"=file", values, func([]rune) (any, error) { return string(files[0].data), nil })
	default:
		err = strvals.ParseInto(line, values)
	}
	if err != nil {
		r.problems.Addf(r.job.Path, 0, "the parameter %s cannot be set; write it as helm --set takes it", parameter.Name)
	}
	return err == nil
}

func isPattern(name string) bool {
	return !recognize.IsWebURL(name) && strings.ContainsAny(name, "*?[")
}

// files returns what a name or a pattern stands for. Unless it is optional, that is at least one file if all is well.
func (r releaseValues) files(name string, optional bool) (found []valuesText, ok bool) {
	first, rest, _ := strings.Cut(name, "/")
	switch ref, isRef := strings.CutPrefix(first, "$"); {
	case recognize.IsWebURL(name):
		found, ok = r.downloaded(name)
	case isRef:
		source, known := r.job.Recipe.Refs[ref]
		if !known {
			r.problems.Addf(r.job.Path, 0, "the values file %s names no source; give one of the sources ref: %s", name, ref)
			return nil, false
		}
		if opened, isOpen := r.openSource(source, AsItIs); isOpen {
			found, ok = r.inFolder(opened.Place, rest, first)
		}
	case r.home == nil:
		found, ok = r.packed(FromRoot(name))
	case r.part.Chart.FilesReplaceDefaults:
		found, ok = r.inFolder(r.part.root, FromRoot(name), "")
	case path.IsAbs(name):
		found, ok = r.inFolder(r.part.root, rest, "/")
	default:
		found, ok = r.inFolder(*r.home, name, "")
	}
	if ok && len(found) == 0 && !optional {
		r.problems.Addf(r.job.Path, 0, "the values file %s does not exist; commit it, or correct its name", name)
		return nil, false
	}
	return found, ok
}

func (r releaseValues) downloaded(address string) (found []valuesText, ok bool) {
	data, err := r.ask(Question{Verb: Download, URL: address})
	if err != nil {
		r.problems.Addf(r.job.Path, 0, "%s: %v", Redact(address), err)
		return nil, false
	}
	data, ok = r.decrypt(Redact(address), Place{}, data)
	return []valuesText{{address, Redact(address), data}}, ok
}

func (r releaseValues) packed(name string) (found []valuesText, ok bool) {
	for _, file := range r.chart.Raw {
		if matched, _ := doublestar.Match(name, file.Name); matched {
			label := path.Join(r.chart.Name(), file.Name)
			data, ok := r.decrypt(label, Place{}, file.Data)
			if !ok {
				return nil, false
			}
			found = append(found, valuesText{file.Name, label, data})
		}
	}
	slices.SortFunc(found, func(a, b valuesText) int { return cmp.Compare(a.key, b.key) })
	return found, true
}

// inFolder takes a name from a folder, which a values file writes as prefix.
func (r releaseValues) inFolder(folder Place, name, prefix string) (found []valuesText, ok bool) {
	if !fs.ValidPath(folder.join(name).Name) {
		r.problems.Addf(r.job.Path, 0, "the values file %s leaves the repository; use a path inside it", name)
		return nil, false
	}
	names := []string{name}
	if isPattern(name) {
		base, pattern := doublestar.SplitPattern(name)
		names = r.matches(folder.join(base), ".", pattern)
		for i := range names {
			names[i] = path.Join(base, names[i])
		}
	}
	for _, name := range names {
		place := folder.join(name)
		if kind := r.locate(place).Kind; kind == Absent || kind == Folder {
			continue
		}
		data, ok := r.readPlain(place)
		if !ok {
			return nil, false
		}
		found = append(found, valuesText{path.Join(prefix, name), r.label(place), data})
	}
	return found, true
}

// matches gives a folder's own names before those of the folders in it.
func (r releaseValues) matches(base Place, inside, pattern string) (names []string) {
	listing, depth := r.host(Question{Verb: ListAll, Place: base.join(inside)}), strings.Count(pattern, "/")
	var deeper []string
	for _, entry := range listing.Entries {
		name := path.Join(inside, entry.Name)
		if matched, _ := doublestar.Match(pattern, name); matched {
			names = append(names, name)
		}
		goesOn := !entry.Regular && (strings.Count(name, "/") < depth || strings.Contains(pattern, "**"))
		if goesOn && r.locate(base.join(name)).Place == listing.Place.join(entry.Name) {
			deeper = append(deeper, r.matches(base, name, pattern)...)
		}
	}
	return append(names, deeper...)
}
