package scaffold

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// checksAtOnce keeps the render workers busy.
const checksAtOnce = 8

// check leaves out each entry that `holdfast validate` would refuse. A plain path then
// takes in the folder of one that was left out below it, and so is checked again.
func (d *Draft) check(ctx context.Context, options Options) error {
	parsed := map[*Entry]config.Path{}
	var due []*Entry
	for _, e := range d.Active() {
		if configuration, err := e.load(); err != nil {
			e.leaveOutf("%s", firstLine(err.Error()))
		} else if parsed[e] = configuration.Paths[0]; !e.Expand {
			due = append(due, e)
		}
	}
	for len(due) > 0 {
		active, configuration := d.Active(), &config.Config{}
		for _, e := range active {
			configuration.Paths = append(configuration.Paths, parsed[e])
		}
		var checks errgroup.Group
		checks.SetLimit(checksAtOnce)
		for _, e := range due {
			checks.Go(func() (err error) {
				if e.objects, err = options.Check(ctx, configuration, parsed[e]); err != nil {
					e.leaveOutf("%s", firstLine(err.Error()))
				}
				return ctx.Err()
			})
		}
		if err := checks.Wait(); err != nil {
			return err
		}
		due = slices.DeleteFunc(d.Active(), func(outer *Entry) bool {
			return outer.Type != config.TypePlain ||
				!slices.ContainsFunc(active, func(e *Entry) bool { return e.LeftOut != "" && below(outer.Path, e.Path) })
		})
	}
	return nil
}

// draftPlace starts the parser's messages, whose lines mean nothing outside load.
var draftPlace = lazy.MustCompile(`(?m)^` + regexp.QuoteMeta(config.DefaultFile) + `(:\d+)?: `)

// load reads the entry back as the daemon will.
func (e *Entry) load() (*config.Config, error) {
	if strings.ContainsAny(e.Path, `*?[\`) || strings.Contains(e.Path, "${") || strings.TrimSpace(e.Path) != e.Path {
		return nil, errMisread
	}
	item, err := e.item()
	if err != nil {
		return nil, err
	}
	configuration, err := config.Load(fstest.MapFS{config.DefaultFile: {Data: []byte("paths:\n" + item)}}, "")
	if err != nil {
		return nil, errors.New(draftPlace.ReplaceAllString(err.Error(), ""))
	}
	if len(configuration.Paths) != 1 {
		return nil, errMisread
	}
	return configuration, nil
}

var errMisread = errors.New("the folder's name would be read as a pattern or as another name; rename it")

func firstLine(text string) string {
	lines := strings.Split(text, "\n")
	if len(lines) > 1 {
		return fmt.Sprintf("%s (and %d more)", lines[0], len(lines)-1)
	}
	return lines[0]
}
