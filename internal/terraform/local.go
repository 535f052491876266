package terraform

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

const (
	plansAtOnce = 2
	// stopTime is how long an interrupted plan has to end by itself.
	stopTime       = 3 * time.Second
	variablePrefix = "TF_VAR_"
)

// Options says how plans run on this machine.
type Options struct {
	// Binary is a name or a path. The default is tofu, or else terraform.
	Binary string
	// Environment names the variables that a plan gets. An entry may be a pattern, like AWS_*.
	Environment []string
	// PluginDir, if set, is the only place where providers are looked for.
	PluginDir string
}

// Local runs plans as child processes, with this process's user.
type Local struct {
	options     Options
	environment map[string]string
	// variables holds those that start with TF_VAR_.
	variables map[string]string
	secrets   []string
	turns     chan struct{}
}

// NewLocal finds the program, and reads the listed variables.
func NewLocal(options Options) (*Local, error) {
	program, err := exec.LookPath(cmp.Or(options.Binary, "tofu"))
	if err != nil && options.Binary == "" {
		program, err = exec.LookPath("terraform")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not installed; put it on PATH, or name it with --terraform-binary",
			cmp.Or(options.Binary, "tofu or terraform"))
	}
	// A plan runs in another folder.
	if options.Binary, err = filepath.Abs(program); err == nil && options.PluginDir != "" {
		options.PluginDir, err = filepath.Abs(options.PluginDir)
	}
	l := &Local{options: options, environment: map[string]string{}, variables: map[string]string{}, turns: make(chan struct{}, plansAtOnce)}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.ContainsFunc(options.Environment, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // A malformed pattern passes nothing.
			return pattern == name || matched && !isHoldfasts(name)
		}) {
			continue
		}
		if strings.HasPrefix(name, variablePrefix) {
			l.variables[name] = value
		} else {
			l.environment[name] = value
		}
		if fields.IsCredentialName(name) {
			l.secrets = append(l.secrets, value)
		}
	}
	if refused := tfexec.ProhibitedEnv(l.environment); len(refused) > 0 {
		return nil, fmt.Errorf("%s would change what a plan does; leave it out of --terraform-env", strings.Join(refused, ", "))
	}
	return l, err
}

// isHoldfasts is true for the variables that no pattern passes on.
func isHoldfasts(name string) bool {
	own := []string{"HOLDFAST_", "SOPS_", "GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"}
	return slices.ContainsFunc(own, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Plan runs init and plan in a temporary folder. It takes no lock on the state, since that is a write.
func (l *Local) Plan(ctx context.Context, job Job) (Report, error) {
	select {
	case l.turns <- struct{}{}:
		defer func() { <-l.turns }()
	case <-ctx.Done():
		return Report{}, ctx.Err()
	}
	limited, cancel := context.WithTimeout(ctx, job.Timeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "holdfast-plan-")
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// A provider that hangs outlives the program, and keeps its output open.
	stop := context.AfterFunc(limited, func() { time.Sleep(stopTime); killIn(dir) })
	report, err := l.planIn(limited, dir, job)
	stop()
	switch killIn(dir); {
	case err == nil || ctx.Err() != nil:
		return report, err
	case limited.Err() != nil:
		return report, fmt.Errorf("the plan took longer than %s; raise the path's timeout", job.Timeout)
	}
	text := strings.Join(strings.Fields(strings.NewReplacer(dir, "", "│", "", "╷", "", "╵", "").Replace(err.Error())), " ")
	text = fields.MaskText(strings.TrimPrefix(text, "exit status 1 "), fields.Secrets(l.secrets...))
	return report, errors.New("the plan failed: " + fields.Quote(text))
}

func (l *Local) planIn(ctx context.Context, dir string, job Job) (Report, error) {
	tf, err := l.prepare(dir, job)
	if err != nil {
		return Report{}, err
	}
	var initOptions []tfexec.InitOption
	for _, file := range job.Settings.BackendConfig {
		initOptions = append(initOptions, tfexec.BackendConfig(file))
	}
	if l.options.PluginDir != "" {
		initOptions = append(initOptions, tfexec.PluginDir(l.options.PluginDir))
	}
	planFile := filepath.Join(dir, "plan")
	planOptions := []tfexec.PlanOption{tfexec.Lock(false), tfexec.Out(planFile)}
	for _, file := range job.Settings.VarFiles {
		planOptions = append(planOptions, tfexec.VarFile(file))
	}
	var plan *tfjson.Plan
	var state string
	err = tf.Init(ctx, initOptions...)
	if err == nil && job.Settings.Workspace != "" {
		err = tf.WorkspaceSelect(ctx, job.Settings.Workspace)
	}
	if err == nil {
		_, err = tf.Plan(ctx, planOptions...)
	}
	if err == nil {
		plan, err = tf.ShowPlanFile(ctx, planFile, tfexec.JSONNumber(true))
	}
	if err == nil {
		state, err = tf.StatePull(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	report := read(plan, job.Ignore, l.secrets)
	if strings.TrimSpace(state) != "" && json.Unmarshal([]byte(state), &report.State.Version) != nil {
		return Report{}, errors.New("the state cannot be read")
	}
	return report, nil
}

func (l *Local) prepare(dir string, job Job) (*tfexec.Terraform, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	err = root.Mkdir("home", 0o700)
	for name, file := range job.Files {
		mode := fs.FileMode(0o600)
		if file.Executable {
			mode = 0o700
		}
		name = path.Join("repository", name)
		err = cmp.Or(err, root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, file.Data, mode))
	}
	if !fs.ValidPath(job.Folder) || err != nil {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	tf, err := tfexec.NewTerraform(filepath.Join(dir, "repository", job.Folder), l.options.Binary)
	if err != nil {
		return nil, err
	}
	environment := map[string]string{"HOME": filepath.Join(dir, "home"), "PATH": os.Getenv("PATH"), "CHECKPOINT_DISABLE": "1"}
	maps.Copy(environment, l.environment)
	err = errors.Join(tf.SetEnv(environment), tf.SetWaitDelay(stopTime))
	// SetEnv wants these as -var options, which would win over the folder's own tfvars files as variables do not. It keeps the map.
	maps.Copy(environment, l.variables)
	return tf, err
}

// killIn ends the processes that a plan left in its folder. It needs Linux's /proc.
func killIn(dir string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd") // The pattern is well formed.
	for _, link := range links {
		if folder, err := os.Readlink(link); err == nil && strings.HasPrefix(folder, dir+"/") {
			if id, err := strconv.Atoi(filepath.Base(filepath.Dir(link))); err == nil {
				_ = syscall.Kill(id, syscall.SIGKILL) // It may have ended.
			}
		}
	}
}
