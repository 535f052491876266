package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/lookup"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

// clusterFlags say which cluster is meant, and where its state is.
type clusterFlags struct {
	kubeconfig, context string
	resource.Instance
	// labels is nil unless they are given.
	labels labelSet
	flags  *pflag.FlagSet
	// destination is what config found the kubeconfig to lead to.
	destination struct{ context, server string }
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: as kubectl, then the pod's own account)")
	flags.StringVar(&f.context, "context", "", "kubeconfig context (default: the current one)")
	flags.StringVarP(&f.Namespace, "namespace", "n", resource.DefaultNamespace, "namespace of Holdfast's own state, not that of an object")
	flags.StringVar(&f.Cluster, "cluster", resource.DefaultCluster, "the cluster's name in status and on the Git host")
	f.flags = flags
}

// registerLabels is for the commands that read the configuration.
func (f *clusterFlags) registerLabels(flags *pflag.FlagSet) {
	flags.Var(&f.labels, "cluster-labels", "the cluster's labels, which paths select by, as env=prod,region=eu")
}

// isNamed reports whether one cluster was asked for, and not the whole fleet.
func (f *clusterFlags) isNamed() bool {
	return f.flags.Changed("cluster") || os.Getenv("HOLDFAST_CLUSTER") != ""
}

// query says what the flags lead to.
func (f *clusterFlags) query() (lookup.Query, error) {
	config, err := f.config()
	if err != nil {
		return lookup.Query{}, err
	}
	store, err := state.NewStore(config, f.Instance)
	return lookup.Query{
		Config: config, Store: store, Named: f.isNamed(),
		Namespaced: f.flags.Changed("namespace"), Usual: cmp.Or(os.Getenv("HOLDFAST_NAMESPACE"), resource.DefaultNamespace),
	}, err
}

// fleet returns the named cluster or else every one in the namespace, by name.
func (f *clusterFlags) fleet(ctx context.Context) ([]*lookup.Cluster, error) {
	query, err := f.query()
	if err != nil {
		return nil, err
	}
	return query.Clusters(ctx)
}

// own returns the cluster that is named, or else the one whose state is in the namespace.
func (f *clusterFlags) own(ctx context.Context) (string, error) {
	store, err := f.store()
	if err != nil || f.isNamed() {
		return f.Cluster, err
	}
	return installation.OwnCluster(ctx, store)
}

// assumeOwn takes, where no cluster is named, the name of the only one that is not a member.
func (f *clusterFlags) assumeOwn(ctx context.Context) {
	f.assume(ctx, func(cluster status.Cluster) bool { return cluster.Member || cluster.Idle })
}

// assumeOnly is for the commands that change something, and must not guess among the clusters of a fleet.
func (f *clusterFlags) assumeOnly(ctx context.Context) {
	f.assume(ctx, func(cluster status.Cluster) bool { return cluster.Idle || cluster.Left })
}

func (f *clusterFlags) assume(ctx context.Context, skip func(status.Cluster) bool) {
	store, err := f.store()
	if err != nil || f.isNamed() {
		return
	}
	clusters, _ := store.ReadFleet(ctx) // The command meets the same error, if it needs the state.
	if clusters = slices.DeleteFunc(clusters, skip); len(clusters) == 1 {
		f.Cluster = clusters[0].Cluster
	}
}

type labelSet map[string]string

func (s *labelSet) Type() string   { return "labels" }
func (s *labelSet) String() string { return labels.Set(*s).String() }

func (s *labelSet) Set(text string) error {
	set, err := labels.ConvertSelectorToLabelsMap(text)
	*s = labelSet(labels.Merge(labels.Set(*s), set))
	return err
}

func (f *clusterFlags) config() (*rest.Config, error) {
	if problems := validation.IsDNS1123Label(f.Namespace); len(problems) > 0 {
		return nil, usage("--namespace %q: %s", f.Namespace, problems[0])
	}
	if problems := validation.IsValidLabelValue(f.Cluster); len(problems) > 0 || f.Cluster == "" {
		return nil, usage("--cluster %q: use up to 63 letters, digits, dots, dashes and underscores", f.Cluster)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; pass --kubeconfig, or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %s", strings.TrimSpace(err.Error()))
	}
	kubeconfig, _ := loader.RawConfig() // It has just been read.
	f.destination.context, f.destination.server = cmp.Or(f.context, kubeconfig.CurrentContext, "in-cluster"), config.Host
	if address, err := url.Parse(config.Host); err == nil {
		f.destination.server = address.Redacted()
	}
	return config, nil
}

// announce says, before a command writes, what it acts on. It follows config.
func (f *clusterFlags) announce() {
	stderr.Linef("Acting on context %s (%s), namespace %s, cluster %s", f.destination.context, f.destination.server, f.Namespace, f.Cluster)
}

// words returns the flags that lead another command to the same installation.
func (f *clusterFlags) words() []string {
	return append([]string{"--namespace", f.Namespace, "--cluster", f.Cluster}, f.kubeWords()...)
}

// kubeWords returns the flags that lead to the same API server.
func (f *clusterFlags) kubeWords() (words []string) {
	if f.context != "" {
		words = append(words, "--context", f.context)
	}
	if f.kubeconfig != "" {
		words = append(words, "--kubeconfig", f.kubeconfig)
	}
	return words
}

func (f *clusterFlags) store() (*state.Store, error) {
	query, err := f.query()
	return query.Store, err
}
