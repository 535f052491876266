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
	"github.com/holdfast-gitops/holdfast/render"
)

// checksAtOnce keeps the render workers busy.
const checksAtOnce = 8

// check leaves out each entry that `holdfast validate` would refuse. A plain path then
// takes in the folder of one that was left out below it, and so is checked again.
func (d *Draft) check(ctx context.Context, options Options) error {
	parsed := map[*Entry]config.Path{}
	for _, e := range d.Active() {
		var err error
		if parsed[e], err = e.parse(); err != nil {
			e.leaveOutf("%s", firstLine(err))
		}
	}
	for due := d.Active(); len(due) > 0; {
		active, configuration := d.Active(), &config.Config{}
		for _, e := range active {
			configuration.Paths = append(configuration.Paths, parsed[e])
		}
		var checks errgroup.Group
		checks.SetLimit(checksAtOnce)
		for _, e := range due {
			checks.Go(func() (err error) {
				if e.objects, err = options.Check(ctx, configuration, parsed[e]); err != nil {
					e.leaveOutf("%s", firstLine(err))
				}
				return ctx.Err()
			})
		}
		if err := checks.Wait(); err != nil {
			return err
		}
		d.leaveOutToolPaths()
		due = slices.DeleteFunc(d.Active(), func(outer *Entry) bool {
			return outer.Type != config.TypePlain ||
				!slices.ContainsFunc(active, func(e *Entry) bool { return e.LeftOut != "" && below(outer.Path, e.Path) })
		})
	}
	d.dropBrokenDependencies()
	return nil
}

// draftPlace starts the parser's messages, whose lines mean nothing outside parse.
var draftPlace = regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(config.DefaultFile) + `(:\d+)?: `)

// parse reads the entry back as the daemon will, without its dependencies.
func (e *Entry) parse() (config.Path, error) {
	if strings.ContainsAny(e.Path, `*?[\`) || strings.Contains(e.Path, "${") || strings.TrimSpace(e.Path) != e.Path {
		return config.Path{}, errors.New("the folder's name would be read as a pattern or as another name; rename it")
	}
	settings := e.Settings
	settings.DependsOn = nil
	item, err := settings.item()
	if err != nil {
		return config.Path{}, err
	}
	configuration, err := config.Load(fstest.MapFS{config.DefaultFile: {Data: []byte("paths:\n" + item)}}, "")
	if err != nil {
		return config.Path{}, errors.New(draftPlace.ReplaceAllString(err.Error(), ""))
	}
	return configuration.Paths[0], nil
}

func firstLine(err error) string {
	lines := strings.Split(err.Error(), "\n")
	if len(lines) > 1 {
		return fmt.Sprintf("%s (and %d more)", lines[0], len(lines)-1)
	}
	return lines[0]
}

// leaveOutToolPaths drops the paths that only configure the other tool, such as an app of apps.
// One in a plain path stays, or that would take it in.
func (d *Draft) leaveOutToolPaths() {
	for _, e := range d.Active() {
		isWorkload := func(o render.Object) bool { return toolOfObject(o) == "" || o.Kind == helmRelease }
		isOuter := func(outer *Entry) bool {
			return outer.LeftOut == "" && outer.Type == config.TypePlain && below(outer.Path, e.Path)
		}
		if len(e.objects) > 0 && !slices.ContainsFunc(e.objects, isWorkload) && !slices.ContainsFunc(d.Entries, isOuter) {
			e.leaveOutf("it declares only %s's own objects, which this file replaces", toolOfObject(e.objects[0]))
			if e.Type == config.TypeHelm {
				e.notef("what a chart renders is not translated; save the output of `helm template` in the repository, and run init again")
			}
		}
	}
}

// dropBrokenDependencies drops those on a path that is left out, and those that close a cycle.
func (d *Draft) dropBrokenDependencies() {
	kept := map[string][]string{}
	var leadsTo func(from, to string, seen map[string]bool) bool
	leadsTo = func(from, to string, seen map[string]bool) bool {
		if seen[from] {
			return false
		}
		seen[from] = true
		return from == to || slices.ContainsFunc(kept[from], func(next string) bool { return leadsTo(next, to, seen) })
	}
	for _, e := range d.Active() {
		for _, target := range e.DependsOn {
			switch {
			case d.at(target) == nil:
				e.notef("it depends on %s, which is left out; add that to dependsOn when it is a path", target)
			case leadsTo(target, e.Path, map[string]bool{}):
				e.notef("the dependency on %s is not carried over, since it would form a cycle", target)
			default:
				kept[e.Path] = append(kept[e.Path], target)
			}
		}
		e.DependsOn = kept[e.Path]
	}
}
