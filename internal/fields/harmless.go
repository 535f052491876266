package fields

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// InGit reports whether the repository holds a line of text. The nil one knows of none.
type InGit func(line string) bool

// TextsIn returns the InGit for a manifest that the repository holds as it is. It does no work until it is asked.
func TextsIn(manifest Object) InGit {
	lines := sync.OnceValue(func() map[string]bool {
		lines := map[string]bool{}
		mapSensitive(manifest, func(value any, sensitive bool) any {
			if text, _ := value.(string); !sensitive {
				for line := range strings.Lines(text) {
					lines[strings.TrimSpace(line)] = true
				}
			}
			return nil
		})
		return lines
	})
	return func(line string) bool { return lines()[line] }
}

func (g InGit) has(line string) bool { return g != nil && g(line) }

// markHarmless notes which lines of a value may leave the cluster. Only here is it known where each of them stands.
func (g InGit) markHarmless(c *Change, path Path, value any) {
	switch value := value.(type) {
	case string:
		if isHarmlessAnywhere(value) {
			return
		}
		harmless := isHarmlessAt(path, value)
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); harmless || g.has(line) {
				c.noteHarmless(line)
			}
		}
	case Object:
		for key, entry := range value {
			g.markHarmless(c, path.with(Element{key: key}), entry)
		}
	case []any:
		for _, item := range value {
			g.markHarmless(c, path.with(Element{item: true}), item)
		}
	}
}

func (c *Change) noteHarmless(line string) {
	if c.harmless == nil {
		c.harmless = map[string]bool{}
	}
	c.harmless[line] = true
}

// PublicPath prints the path with "*" for each key that is free text, such as the address that identifies a list item.
func (g InGit) PublicPath(path Path) string {
	public := slices.Clone(path)
	for i, element := range path {
		isFree := !element.item && !isName(element.key)
		for key, value := range element.identity {
			text, isText := value.(string)
			isFree = isFree || isText && !isHarmlessAnywhere(text) && (key != "name" || !isName(text)) && !g.has(text)
		}
		if isFree {
			public[i] = Element{key: "*"}
		}
	}
	return public.String()
}

var (
	namePattern = lazy.MustCompile(`^(?:[a-z0-9.-]+/)?[\w.-]{1,253}$`)
	// A share, or a number too short to be a secret.
	smallNumber = lazy.MustCompile(`^\d{1,3}%?$`)
	version     = lazy.MustCompile(`^v?\d{1,4}(?:\.\d{1,4}){1,2}(?:-(?:alpha|beta|rc)[.\d]{0,4})?$`)
	image       = lazy.MustCompile(`^(?:[\w.-]+(?::\d+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]{0,127})?(?:@sha\d+:[a-f0-9]{32,})?$`)
	// openMaps hold whatever keys their user likes, so that a key there says nothing of its value.
	openMaps = []string{"binaryData", "selector", "parameters", "volumeAttributes", "options", "env"}
)

// isName is true for what has the form of a field's, a label's or a list item's name.
func isName(text string) bool { return namePattern.MatchString(text) && !holdsToken(text) }

func isHarmlessAnywhere(text string) bool {
	return text == "" || enumerations[text] || len(text) <= 4 && smallNumber.MatchString(text)
}

// isHarmlessAt is true where the field's place and the text's form agree on something that is no free text.
func isHarmlessAt(path Path, text string) bool {
	var parent Element
	if len(path) > 1 {
		parent = path[len(path)-2]
	}
	switch key := path.LastKey(); {
	case isFreeText(path) || slices.Contains(openMaps, parent.key):
		return false
	case key == "name":
		return parent.item && isName(text)
	case key == "image":
		inContainer := len(path) > 2 && hasSuffix(path[len(path)-3].key, "containers")
		return image.MatchString(text) && (inContainer || strings.ContainsAny(text, ":/"))
	case key == "version":
		return version.MatchString(text)
	case isQuantity(path):
		_, err := parseQuantity(text)
		return err == nil
	case isDuration(path):
		_, err := time.ParseDuration(text)
		return err == nil
	}
	return false
}
