package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/dump"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/health"
	"github.com/holdfast-gitops/holdfast/internal/offline"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// judgedObject is an item of the JSON output of health.
type judgedObject struct {
	Kind    string       `json:"kind"`
	Name    string       `json:"name"`
	Health  health.State `json:"health"`
	Message string       `json:"message"`
}

func newHealth() *cobra.Command {
	command := &cobra.Command{
		Use:   "health -f FILE",
		Short: "Judge the health of objects in a file, without a cluster",
		Long: `Judge objects as the daemon would at first sight, from the YAML or JSON that
kubectl get prints. Rules come from holdfast.yaml in the current folder, if there
is one. Exits with 0 whenever the input could be judged, however healthy it is.`,
		Example: `  kubectl get certificates -o yaml | holdfast health -f -
  holdfast health -f database.yaml --path apps/shop -o json`,
		Args: cobra.NoArgs,
	}
	files := command.Flags().StringArrayP("filename", "f", nil, "file of objects, or - for standard input; may be repeated")
	configFile := command.Flags().String("config", "", "configuration file with the rules (default holdfast.yaml, if it exists)")
	path := command.Flags().String("path", "", "use the rules of this path (default: those that all paths start with)")
	format := addOutput(command.Flags(), "text", "json")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if len(*files) == 0 {
			return usage("name a file of objects with -f, or standard input with -f -")
		}
		settings, err := healthSettings(command.Context(), *configFile, *path)
		if err != nil {
			return err
		}
		judged := []judgedObject{}
		for _, file := range *files {
			objects, err := readDump(file)
			if err != nil {
				return err
			}
			for _, live := range objects {
				judged = append(judged, judgeObject(health.RulesOf(settings), live))
			}
		}
		if format.isJSON() {
			return printJSON(map[string][]judgedObject{"objects": judged})
		}
		printJudged(judged)
		return nil
	}
	return command
}

// healthSettings takes the current folder as the repository's root, or the file's own folder if it lies elsewhere.
func healthSettings(ctx context.Context, file, path string) (settings config.Path, err error) {
	root, name := ".", filepath.Clean(cmp.Or(file, config.DefaultFile))
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) && file == "" && path == "" {
		return settings, nil
	} else if err != nil {
		return settings, fmt.Errorf("%w; name the configuration with --config", err)
	}
	if !filepath.IsLocal(name) {
		root, name = filepath.Dir(name), filepath.Base(name)
	}
	if path == "" {
		settings.Health, err = config.LoadCommonHealth(os.DirFS(root), filepath.ToSlash(name))
		return settings, err
	}
	configuration, err := config.Load(os.DirFS(root), name)
	if err != nil {
		return settings, err
	}
	path = filepath.ToSlash(filepath.Clean(path))
	if settings, found := configuration.Find(path); found {
		return settings, nil
	}
	if configuration.Expands() {
		flags := renderFlags{}
		flags.register(pflag.NewFlagSet("", pflag.ContinueOnError)) // For their defaults.
		flags.configFile, flags.noDecrypt, flags.options.Offline = filepath.ToSlash(name), true, true
		paths, _, err := flags.readWorkTree(ctx, []string{root})
		if i := slices.IndexFunc(paths, func(p offline.Path) bool { return p.Settings.Path == path }); i >= 0 {
			return paths[i].Settings, nil
		} else if err != nil {
			return settings, err
		}
	}
	return settings, fmt.Errorf("%s has no path %q; name one of its folders from the repository's root", name, path)
}

func readDump(file string) ([]fields.Object, error) {
	read := os.ReadFile
	if file == "-" {
		file, read = "standard input", func(string) ([]byte, error) { return io.ReadAll(os.Stdin) }
	}
	data, err := read(file)
	if err != nil {
		return nil, err
	}
	objects, err := dump.Read(file, data)
	if err == nil && len(objects) == 0 {
		printNotes([]string{file + " holds no objects"})
	}
	return objects, err
}

func judgeObject(rules health.Rules, live fields.Object) judgedObject {
	verdict := rules.Judge(live).AtFirstSight()
	kind, name := resource.Text(live, "kind"), resource.Text(live, "metadata", "name")
	return judgedObject{kind, name, verdict.State, fields.Unquote(verdict.Message)}
}

func printJudged(judged []judgedObject) {
	rows := [][]string{{"KIND", "NAME", "HEALTH", "MESSAGE"}}
	for _, object := range judged {
		rows = append(rows, []string{object.Kind, object.Name, string(object.Health), object.Message})
	}
	tables.Cells(rows)
}
