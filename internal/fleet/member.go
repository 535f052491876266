// Package fleet finds the clusters that a hub serves, and follows their status.
package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
)

const (
	// kubeconfigKey is Cluster API's.
	kubeconfigKey = "value"
	probeTimeout  = 5 * time.Second
)

// Member is a cluster that has a Secret in the hub's namespace.
type Member struct {
	config.Cluster
	kubeconfig []byte
	// problem says why it cannot be served.
	problem error
}

// Unreadable stands for a member whose Secret cannot be read.
func Unreadable(name string, cause error) Member {
	return Member{Cluster: config.Cluster{Name: name, Member: true}, problem: cause}
}

// Equal reports whether an engine for one can go on for the other.
func (m Member) Equal(other Member) bool {
	return maps.Equal(m.Labels, other.Labels) && bytes.Equal(m.kubeconfig, other.kubeconfig) && (m.problem == nil) == (other.problem == nil)
}

func secretsOf(namespace string) kube.Scope {
	kind := kube.Kind{GroupVersionKind: resource.Secret.WithVersion("v1"), Resource: "secrets", Namespaced: true}
	return kube.Scope{Kind: kind, Namespace: namespace, Selector: config.NameLabel}
}

// List returns the members, by name.
func List(ctx context.Context, home *kube.Client, hub resource.Instance) ([]Member, error) {
	items, err := home.List(ctx, secretsOf(hub.Namespace))
	return membersIn(items, hub), err
}

// membersIn leaves out a Secret with the hub's own name, which Cluster API makes for a cluster that manages itself.
func membersIn(items []*kube.Item, hub resource.Instance) (members []Member) {
	byName := map[string]Member{}
	for _, item := range slices.SortedFunc(slices.Values(items), func(a, b *kube.Item) int { return strings.Compare(a.Name, b.Name) }) {
		var secret corev1.Secret
		if json.Unmarshal(item.JSON(), &secret) != nil {
			continue
		}
		name := secret.Labels[config.NameLabel]
		m := Member{Cluster: config.Cluster{Name: name, Labels: secret.Labels, Member: true}, kubeconfig: secret.Data[kubeconfigKey]}
		// It keeps its labels, and with them its wave and its hub.
		if other, twice := byName[name]; twice {
			m.Labels = labels.Merge(other.Labels, m.Labels)
			m.problem = errors.New("several Secrets have its name in " + config.NameLabel + "; keep one")
		}
		if name != "" && name != hub.Cluster {
			byName[name] = m
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		members = append(members, byName[name])
	}
	return members
}

// Config refuses what would let whoever writes the Secret run a command in the hub's pod, or send its files elsewhere.
func (m Member) Config() (*rest.Config, error) {
	if m.problem != nil {
		return nil, m.problem
	}
	// The parser's messages may quote credentials.
	parsed, err := clientcmd.Load(m.kubeconfig)
	if err != nil || len(parsed.Contexts) == 0 {
		return nil, fmt.Errorf("its Secret has no kubeconfig under the key %q", kubeconfigKey)
	}
	const instead = "; use a token or certificates that stand in the kubeconfig itself"
	for _, user := range parsed.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return nil, errors.New("its kubeconfig is refused, since it runs a command or a plugin" + instead)
		}
		if user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "" {
			return nil, errors.New("its kubeconfig is refused, since it reads a local file" + instead)
		}
	}
	for _, cluster := range parsed.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("its kubeconfig is refused, since it reads a local file" + instead)
		}
	}
	if parsed.CurrentContext == "" && len(parsed.Contexts) == 1 {
		parsed.CurrentContext = slices.Collect(maps.Keys(parsed.Contexts))[0]
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*parsed, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its kubeconfig has no usable current context; check it with kubectl")
	}
	return config, nil
}

// Connect returns the options for the member, given those of the hub and its
// configuration. It makes no request. With an error, their Store is still set if it can be.
func (m Member) Connect(hub installation.Options, home *rest.Config) (options installation.Options, err error) {
	options = hub
	options.Home, options.Labels, options.Idle = hub.Client, m.Labels, false
	options.Logger = hub.Logger.With(zap.String("member", m.Name))
	if options.Store, err = state.NewStore(home, resource.Instance{Namespace: hub.Store.Instance.Namespace, Cluster: m.Name}); err != nil {
		return options, err
	}
	config, err := m.Config()
	if err == nil {
		options.Client, err = kube.New(options.Store.Guard(config), options.Logger)
	}
	return options, err
}

// Probe returns why the cluster does not answer or refuses the credentials, or nil.
func Probe(ctx context.Context, client *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		return errors.New(fields.MaskText(err.Error()))
	}
	return nil
}
