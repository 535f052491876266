package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/holdfast-gitops/holdfast/internal/secretfile"
	"github.com/holdfast-gitops/holdfast/internal/terraform"
)

const terraformToken = "HOLDFAST_TERRAFORM_TOKEN"

// terraformFlags say whether plans run, and where.
type terraformFlags struct {
	options terraform.Options
	local   bool
	url     string
}

func (f *terraformFlags) registerProgram(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Binary, "terraform-binary", "", "program that plans (default: tofu, then terraform)")
	flags.StringSliceVar(&f.options.Environment, "terraform-env", nil, "variables that plans get, by name or as a pattern like AWS_*")
	flags.StringVar(&f.options.PluginDir, "terraform-plugin-dir", "", "folder that holds all providers (default: download them)")
}

func (f *terraformFlags) register(flags *pflag.FlagSet) {
	f.registerProgram(flags)
	flags.BoolVar(&f.local, "terraform", false, "plan Terraform paths here, which runs the repository's code as this user")
	flags.StringVar(&f.url, "terraform-runner", "", "URL of a 'holdfast runner' that plans them instead")
}

// runner is nil where plans are off.
func (f *terraformFlags) runner() (terraform.Runner, error) {
	switch {
	case f.local && f.url != "":
		return nil, usage("choose --terraform or --terraform-runner")
	case f.local:
		return terraform.NewLocal(f.options)
	case f.url == "":
		return nil, nil
	}
	if u, err := url.Parse(f.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, usage("--terraform-runner must be an http or https URL")
	}
	token, err := runnerToken()
	return terraform.Remote{URL: f.url, Token: token}, err
}

func runnerToken() (func() string, error) {
	const minimum = 16
	token, err := secretfile.Load(secretfile.Env(terraformToken), func(content []byte) (string, error) {
		if token := strings.TrimSpace(string(content)); len(token) >= minimum {
			return token, nil
		}
		return "", usage("set %s to the same random text, of at least %d characters, for the daemon and the runner",
			terraformToken, minimum)
	})
	return token.Get, err
}

type runnerCommand struct {
	terraform terraformFlags
	log       logFlags
	listen    string
}

func newRunner() *cobra.Command {
	c := &runnerCommand{}
	command := &cobra.Command{
		Use:   "runner",
		Short: "Run Terraform plans for a daemon",
		Long: `Plan the Terraform paths that a daemon sends, away from its credentials. The runner
needs no access to Git or to the cluster. Both sides need the same ` + terraformToken + `.`,
		Example: `  holdfast runner --terraform-env 'AWS_*,TF_VAR_*'
  holdfast run --repo URL --terraform-runner http://runner:8090`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context()) },
	}
	c.terraform.registerProgram(command.Flags())
	c.log.register(command.Flags(), "info", "auto")
	command.Flags().StringVar(&c.listen, "listen", ":8090", "address to listen on")
	return command
}

func (c *runnerCommand) run(ctx context.Context) error {
	log, logErr := c.log.logger()
	token, tokenErr := runnerToken()
	local, err := terraform.NewLocal(c.terraform.options)
	if err := errors.Join(logErr, tokenErr, err); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	server := &http.Server{
		Handler: terraform.Handler(local, token, log), ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	log.Info("listening", zap.Stringer("address", listener.Addr()))
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		// The plans were interrupted with ctx, and clean up now.
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}
