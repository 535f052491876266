package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/install"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/shell"
)

// maxShardName leaves room for the prefix in a Service's name.
const maxShardName = 40

type installCommand struct {
	cluster                      clusterFlags
	repo, branch                 string
	forge, forgeAPI              string
	images, components, settings []string
	shards                       []string
	apply                        bool
}

func newInstall() *cobra.Command {
	c := &installCommand{}
	command := &cobra.Command{
		Use:   "install --repo URL --cluster NAME",
		Short: "Print or apply the manifests that run the daemon in a cluster",
		Long: `Print the manifests that run the daemon in a cluster. With --apply, apply them
instead. To upgrade or change an installation, run it again with all its flags.

Tokens and keys are never part of the manifests. Put them into the Secret holdfast,
under the names that 'holdfast run --help' lists.`,
		Example: `  holdfast install --repo https://github.com/example/clusters --cluster prod > holdfast-install.yaml
  holdfast install --repo https://github.com/example/clusters --cluster prod \
    --image registry.example.com/holdfast:1 --component admission --set poll=30s --apply`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context()) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	flags.StringVar(&c.repo, "repo", "", "repository: an HTTPS, HTTP or SSH URL without credentials (required)")
	flags.StringVar(&c.branch, "branch", "", "branch to follow (default: the remote's HEAD)")
	flags.StringVar(&c.forge, "forge", "", forgeUsage)
	flags.StringVar(&c.forgeAPI, "forge-api", "", forgeAPIUsage)
	flags.StringArrayVar(&c.images, "image", nil, "the daemon's image, or NAME=IMAGE for that of a component (required with --apply)")
	flags.StringSliceVar(&c.components, "component", nil, "optional parts: "+strings.Join(install.Components(), ", "))
	flags.StringArrayVar(&c.settings, "set", nil, "a flag of 'holdfast run', as NAME=VALUE, or as NAME to turn it on")
	flags.StringArrayVar(&c.shards, "shard", nil,
		"a further hub, as NAME=SELECTOR, for the members that the first one's cluster-selector leaves")
	flags.BoolVar(&c.apply, "apply", false, "apply the manifests to the cluster, and do not print them")
	return command
}

func (c *installCommand) run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	objects, err := install.Manifests(options)
	if err != nil {
		return usageError{err}
	}
	if err := checkDaemons(objects, options.Flags); err != nil {
		return err
	}
	for _, image := range install.Placeholders(objects) {
		if options.Images[image] != "" {
			continue
		}
		advice := fmt.Sprintf("no image of %s is published; build one, and name it with --image %sIMAGE",
			image, strings.TrimPrefix(image+"=", "holdfast="))
		if c.apply {
			return usage("%s", advice)
		}
		printNotes([]string{advice})
	}
	if !c.apply {
		return printManifests(objects)
	}
	site, err := c.cluster.site()
	if err != nil {
		return err
	}
	if err := site.Apply(ctx, c.cluster.Cluster, objects); err != nil {
		return err
	}
	stderr.Linef("Follow the first sync with: %s", shell.Join(append([]string{"holdfast", "status", "--wait"}, c.cluster.words()...)...))
	return nil
}

func (c *installCommand) options() (install.Options, error) {
	options := install.Options{
		Namespace: c.cluster.Namespace, Components: c.components, Images: map[string]string{}, Shards: map[string]string{},
		Flags: map[string]string{"repo": c.repo, "cluster": c.cluster.Cluster},
	}
	// To print needs no kubeconfig, so the names are checked here.
	if problems := validation.IsDNS1123Label(c.cluster.Namespace); len(problems) > 0 {
		return options, usage("--namespace %q: %s", c.cluster.Namespace, problems[0])
	}
	if len(validation.IsValidLabelValue(c.cluster.Cluster)) > 0 || c.cluster.Cluster == "" {
		return options, usage("--cluster %q: use up to 63 letters, digits, dots, dashes and underscores", c.cluster.Cluster)
	}
	for name, value := range map[string]string{"branch": c.branch, "forge": c.forge, "forge-api": c.forgeAPI} {
		if value != "" {
			options.Flags[name] = value
		}
	}
	for _, text := range c.images {
		name, image, named := strings.Cut(text, "=")
		if !named {
			name, image = "holdfast", text
		}
		if image == "" || strings.ContainsFunc(image, unicode.IsSpace) || strings.Contains(image, "://") {
			return options, usage("--image takes a reference like registry.example.com/holdfast:1")
		}
		options.Images[name] = image
	}
	for _, text := range c.settings {
		name, value, err := daemonFlag(text)
		if err != nil {
			return options, err
		}
		if _, repeated := options.Flags[name]; repeated {
			return options, usage("--set %s is given twice; give it once, with commas between the items of a list", name)
		}
		options.Flags[name] = value
	}
	for _, text := range c.shards {
		name, selector, _ := strings.Cut(text, "=")
		if len(validation.IsDNS1123Label(name)) > 0 || len(name) > maxShardName || selector == "" || options.Shards[name] != "" {
			return options, usage("--shard takes NAME=SELECTOR, such as eu=region=eu, "+
				"with a name of its own in up to %d lower-case letters, digits and dashes", maxShardName)
		}
		options.Shards[name] = selector
	}
	return options, nil
}

// checkDaemons refuses what would crash a pod, or leave a shard waiting for the lease of another.
func checkDaemons(objects []*unstructured.Unstructured, settings map[string]string) error {
	var selectors []string
	for i, args := range install.Arguments(objects) {
		daemon, err := checkDaemon(args, settings)
		if err != nil {
			return usage("the daemon would not start: %v", err)
		}
		own := config.Cluster{Name: daemon.cluster.Cluster, Labels: daemon.cluster.labels}
		switch {
		case i == 0:
		case selectors[0] == "":
			return usage("with --shard, the first hub needs its part of the fleet too; add --set cluster-selector=SELECTOR")
		case own.Matches(daemon.selector) || slices.Contains(selectors, daemon.selector):
			return usage("the shard for %q needs a selector of its own, which leaves the hub's own cluster to the first hub",
				daemon.selector)
		}
		selectors = append(selectors, daemon.selector)
	}
	return nil
}

// daemonFlag checks one --set against the flags of run, so that a mistake shows now and not in a pod's log.
// Its errors quote no value, which might be a secret.
func daemonFlag(text string) (name, value string, _ error) {
	name, value, hasValue := strings.Cut(strings.TrimLeft(text, "-"), "=")
	flag := newRun().Flags().Lookup(name)
	switch {
	case flag == nil:
		return "", "", usage("--set: 'holdfast run' has no flag %.24q; "+
			"its --help lists the flags, and the secrets that go into the Secret holdfast", name)
	case slices.Contains([]string{"repo", "branch", "cluster", "namespace"}, name):
		return "", "", usage("--set %s: write --%[1]s instead", name)
	case name == "kubeconfig" || name == "context":
		return "", "", usage("--set %s: the daemon uses its pod's account; leave this out", name)
	case !hasValue:
		value = flag.NoOptDefVal
	}
	if value == "" || flag.Value.Set(value) != nil {
		return "", "", usage("--set %s needs a value of the type %s; write %[1]s=VALUE", name, flag.Value.Type())
	}
	return name, value, nil
}

func printManifests(objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(stdout, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

// site also says which cluster is about to change.
func (f *clusterFlags) site() (install.Site, error) {
	config, err := f.config()
	if err != nil {
		return install.Site{}, err
	}
	f.announce()
	client, err := kube.New(config, zap.NewNop())
	return install.Site{Client: client, Namespace: f.Namespace, Progress: stdout}, err
}
