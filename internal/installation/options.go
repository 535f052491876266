// Package installation opens the state that Holdfast keeps for one cluster, and makes sure that it is
// the right one. The Cluster that it returns is what a sync, a diff and a scan all work with.
package installation

import (
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/internal/audit"
	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// DefaultConcurrency is how many objects are written at once.
const DefaultConcurrency = 16

// Options says which cluster follows which repository.
type Options struct {
	Client   *kube.Client
	Store    *state.Store
	Renderer *render.Renderer
	// Remote gives earlier commits. It is nil where a work tree is compared.
	Remote *source.Remote
	// ChangeSource lets the remote take over state that belongs to another.
	ChangeSource bool
	// ConfigFile is empty for the default.
	ConfigFile  string
	Concurrency int
	Logger      *zap.Logger
	// Labels are the cluster's. Nil stands for the stored ones.
	Labels map[string]string
	// Home is set where a hub serves the cluster, and reaches the hub's own, which holds the state.
	Home *kube.Client
	// Idle says that the cluster is to have no path.
	Idle bool
	// Shared is set where several clusters follow one remote.
	Shared *Shared
	// ReadOnly has every path compared and never applied, whatever the configuration says.
	ReadOnly bool
	// Terraform is nil where plans are not to run.
	Terraform terraform.Runner
	// Expanders is nil where no render needs to outlast the work that made it.
	Expanders *Expanders
}

// Expanders keep one cluster's renders for the expansions of its forks too. Those that may see Secrets stay apart from the rest.
type Expanders struct {
	Trusted, Untrusted expand.Expander
}

// Connect returns options with the client, the store and the logger set. It makes no request.
func Connect(config *rest.Config, instance resource.Instance, log *zap.Logger) (Options, error) {
	store, err := state.NewStore(config, instance)
	if err != nil {
		return Options{}, err
	}
	log = audit.Withholding(log)
	client, err := kube.New(store.Guard(config), log)
	return Options{Client: client, Store: store, Logger: log}, err
}

// Identity is who the configuration is read for.
func (o Options) Identity() config.Cluster {
	return config.Cluster{Name: o.Store.Instance.Cluster, Labels: o.Labels, Member: o.Home != nil, Idle: o.Idle}
}
