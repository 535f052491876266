package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/daemon"
	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/notify"
	"github.com/holdfast-gitops/holdfast/internal/review"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
	"github.com/holdfast-gitops/holdfast/internal/shell"
	"github.com/holdfast-gitops/holdfast/internal/state"
	"github.com/holdfast-gitops/holdfast/source"
)

type runCommand struct {
	cluster                  clusterFlags
	sync                     syncFlags
	log                      logFlags
	terraform                terraformFlags
	hub                      bool
	selector                 string
	readOnly                 bool
	options                  daemon.Options
	historyAge               time.Duration
	eventsURL                string
	webhookSize, historySize size
}

func newRun() *cobra.Command { return new(runCommand).command() }

func (c *runCommand) command() *cobra.Command {
	c.webhookSize, c.historySize = 25<<20, size(state.DefaultRetention.Bytes)
	command := &cobra.Command{
		Use:   "run --repo URL",
		Short: "Run the daemon",
		Long: `Sync the repository at every poll and webhook delivery, and watch what was applied.

Secrets come from the environment, or from the file that <NAME>_FILE names:
  GITHUB_TOKEN               reports to GitHub, and fetches from it
  HOLDFAST_GITHUB_APP_KEY    does the same as the App of --github-app-id
  GITLAB_TOKEN, GITEA_TOKEN  do the same for GitLab, and for Gitea or Forgejo; see --forge
  HOLDFAST_GIT_TOKEN         fetches over HTTPS from any host
  HOLDFAST_SSH_KEY           fetches over SSH, with HOLDFAST_SSH_KEY_PASSPHRASE
  HOLDFAST_WEBHOOK_SECRET    turns on POST /webhook
  HOLDFAST_CHAT_WEBHOOK_URL  is the Slack-compatible webhook for notify: [chat]
  HOLDFAST_EVENTS_SECRET     signs what goes to --events-url
  HOLDFAST_TERRAFORM_TOKEN   is shared with --terraform-runner
  SOPS_AGE_KEY               decrypts SOPS files in every path`,
		Example: `  holdfast run --repo https://github.com/example/clusters --branch main --cluster prod
  holdfast run --repo git@github.com:example/clusters.git --ssh-key-file key --known-hosts-file known_hosts
  holdfast run --repo ./clusters --poll 5s`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context()) },
	}
	flags := command.Flags()
	c.cluster.register(flags)
	c.cluster.registerLabels(flags)
	flags.BoolVar(&c.hub, "hub", false, "also serve each cluster that has a Secret labelled "+config.NameLabel+" in --namespace")
	flags.StringVar(&c.selector, "cluster-selector", "", "with --hub, serve only the clusters with these labels, its own included")
	c.sync.registerWriter(flags)
	c.log.register(flags, "info", "auto")
	c.terraform.register(flags)
	flags.BoolVar(&c.readOnly, "read-only", false, "compare every path and apply none, which needs only get, list and watch")
	flags.DurationVar(&c.options.Poll, "poll", time.Minute, "time between polls of the repository")
	flags.StringVar(&c.options.Listen, "listen", ":8080", "address for /webhook, /healthz, /readyz and /metrics")
	flags.StringVar(&c.options.Dashboard.Listen, "ui-listen", daemon.DefaultDashboard, "address of the read-only dashboard, or off")
	flags.StringSliceVar(&c.options.Dashboard.Hosts, "ui-hosts", nil, "host names that the dashboard answers to, besides localhost")
	flags.BoolVar(&c.options.Review.Previews, "previews", true, "preview pull requests, or merge requests on GitLab")
	flags.BoolVar(&c.options.Review.Forks, "preview-forks", false, "also render and dry-run pull requests from forks")
	flags.StringVar(&c.eventsURL, "events-url", "", "URL that gets every event as signed JSON")
	flags.StringVar(&c.options.Admission.Listen, "admission-listen", "",
		"address for the admission webhook, which block needs (default: off)")
	flags.StringVar(&c.options.Admission.URL, "admission-url", "",
		"HTTPS URL at which the API server reaches that address (default: the Service)")
	flags.StringVar(&c.options.Admission.Service, "admission-service", "holdfast",
		"Service in --namespace whose port 443 leads to that address")
	flags.BoolVar(&c.options.Admission.FailClosed, "admission-fail-closed", false,
		"refuse edits to blocked objects while the daemon does not answer")
	flags.DurationVar(&c.options.Admission.Lifetime, "admission-cert-lifetime", 365*24*time.Hour, "lifetime of the webhook's certificate")
	flags.DurationVar(&c.historyAge, "history-max-age", state.DefaultRetention.Age, "how long the history keeps an entry")
	flags.Var(&c.historySize, "history-max-size", "limit on the history, compressed")
	flags.Var(&c.webhookSize, "max-webhook-size", "limit on a webhook delivery")
	return command
}

// gcPercent trades CPU time for less memory than Go's default takes: nearly all of a daemon's heap stays for good.
const gcPercent = 40

func (c *runCommand) run(ctx context.Context) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	options := c.options
	if err := c.check(os.Getenv("KUBERNETES_SERVICE_HOST") != ""); err != nil {
		return err
	}
	runner, err := c.terraform.runner()
	if err != nil {
		return err
	}
	log, err := c.log.logger()
	if err != nil {
		return err
	}
	remote, err := c.sync.open()
	if err != nil {
		return err
	}
	defer func() { _ = remote.Close() }()
	if options.Engine.Options, options.Hub, err = c.connect(log); err != nil {
		return err
	}
	if options.Engine.Renderer, err = c.sync.renderer(); err != nil {
		return err
	}
	defer options.Engine.Renderer.Close()
	options.Engine.Remote, options.Engine.ChangeSource = remote, c.sync.changeSource
	options.Engine.ConfigFile, options.Engine.Concurrency = c.sync.configFile, c.sync.concurrency
	options.Engine.ReadOnly, options.Engine.Terraform = c.readOnly, runner
	options.Engine.History = state.Retention{Age: c.historyAge, Bytes: int(c.historySize)}
	webhookSecret, err := liveSecret("HOLDFAST_WEBHOOK_SECRET")
	if err != nil {
		return err
	}
	options.WebhookSecret, options.MaxWebhookBytes = func() []byte { return []byte(webhookSecret()) }, int64(c.webhookSize)
	if options.Forge, err = c.sync.forge.target(remote.URL(), log); err != nil {
		return err
	}
	if options.Forge != nil {
		proposals := &options.Review
		proposals.Ref, proposals.Poll, proposals.Logger = remote.Ref(), options.Poll, log
		if err := c.openProposals(proposals, remote); err != nil {
			return err
		}
		proposals.Renderer.BorrowFrom(options.Engine.Renderer)
		defer func() {
			proposals.Renderer.Close()
			_ = proposals.Remote.Close()
		}()
	}
	if err := c.connectReceivers(&options, log); err != nil {
		return err
	}
	log.Info("starting", zap.String("version", buildVersion()), zap.String("repo", remote.URL()), zap.String("ref", remote.Ref()),
		zap.String("cluster", c.cluster.Cluster), zap.String("namespace", c.cluster.Namespace),
		zap.String("context", c.cluster.destination.context), zap.String("server", c.cluster.destination.server))
	if err = c.checkInstallation(ctx, options.Engine.Options); err == nil {
		err = daemon.Run(ctx, options)
	}
	if err != nil && ctx.Err() == nil {
		log.Error("cannot go on", zap.Error(err))
		return loggedError{err}
	}
	return nil
}

// checkInstallation refuses to start a second one by accident. Unlike sync, a daemon does not
// take the name that it finds: it would take over with whatever other flags were left out too.
func (c *runCommand) checkInstallation(ctx context.Context, options installation.Options) error {
	if c.sync.second || options.Idle {
		return nil
	}
	if name, err := c.cluster.own(ctx); err != nil {
		return err
	} else if name != c.cluster.Cluster {
		return fmt.Errorf("namespace %s has the state of cluster %q; pass %s, or name another cluster to start a second installation",
			c.cluster.Namespace, name, shell.Join("--cluster", name))
	}
	return installation.CheckFirst(ctx, options, false)
}

// connect makes no request.
func (c *runCommand) connect(log *zap.Logger) (options installation.Options, hub *daemon.HubOptions, err error) {
	home, err := c.cluster.config()
	if err != nil {
		return options, nil, err
	}
	instance, own := c.cluster.Instance, config.Cluster{Name: c.cluster.Cluster, Labels: c.cluster.labels}
	// A hub that leaves its own cluster to another needs a lease of its own.
	idle := !own.Matches(c.selector)
	if idle {
		instance.Cluster = "hub-" + digest.Of(own.Name + " " + c.selector)[:8]
	}
	if c.hub {
		hub = &daemon.HubOptions{Config: home, Own: own, Selector: c.selector}
	}
	options, err = installation.Connect(home, instance, log)
	options.Labels, options.Idle = own.Labels, idle
	return options, hub, err
}

// connectReceivers sets up the chat and the operator's receiver of events.
func (c *runCommand) connectReceivers(options *daemon.Options, log *zap.Logger) error {
	chatURL := secretfile.Env("HOLDFAST_CHAT_WEBHOOK_URL")
	content, chatErr := chatURL.Read()
	eventsSecret, eventsErr := liveSecret("HOLDFAST_EVENTS_SECRET")
	if len(bytes.TrimSpace(content)) > 0 {
		options.Chat, chatErr = notify.NewChat(chatURL, log)
	}
	if c.eventsURL != "" && eventsErr == nil {
		options.Events, eventsErr = notify.NewEvents(c.eventsURL, eventsSecret, log)
	}
	if err := errors.Join(chatErr, eventsErr); err != nil {
		return usageError{err}
	}
	return nil
}

// openProposals gives changes that are only proposed a cache and a worker of their own, with no keys. It makes no request.
func (c *runCommand) openProposals(options *review.Options, followed *source.Remote) (err error) {
	flags := c.sync
	flags.remote.VerifyKeysFile, flags.options.Workers = "", 1
	if flags.options.CacheDir != "" {
		flags.options.CacheDir = filepath.Join(flags.options.CacheDir, "previews")
	}
	if options.Renderer, err = flags.rendererWith(nil); err == nil {
		options.Remote, err = flags.openWith(followed.Sibling)
	}
	return err
}
