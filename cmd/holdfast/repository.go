package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/installation"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/source"
)

// renderFlags say how a repository's files are read and rendered.
type renderFlags struct {
	configFile     string
	options        render.Options
	memory         size
	fileSize       size
	registryConfig string
	ageKeys        []string
	serviceKeys    []string
	// noDecrypt puts stand-ins where values would be decrypted.
	noDecrypt bool
	// These say which cluster a work tree is rendered for.
	clusterName   string
	clusterLabels labelSet
}

func (f *renderFlags) register(flags *pflag.FlagSet) {
	f.memory, f.fileSize = 1<<30, 64<<20
	flags.StringVar(&f.configFile, "config", "", "configuration file in the repository (default holdfast.yaml)")
	flags.StringSliceVar(&f.options.AllowRemote, "allow-remote", nil, "URL prefixes that bases, files and charts may be fetched from")
	flags.StringVar(&f.registryConfig, "registry-config", "", "Docker config.json with the logins of chart repositories")
	flags.StringSliceVar(&f.ageKeys, "age-key-file", nil, "age key for SOPS, as FILE or, for some paths only, as PATHS=FILE")
	flags.StringSliceVar(&f.serviceKeys, "sops-key", nil, "key in AWS, Google, Azure or Vault that SOPS files may use, as KEY or PATHS=KEY")
	flags.StringVar(&f.options.CacheDir, "cache-dir", "", "folder that keeps downloads (default: a temporary one)")
	flags.IntVar(&f.options.Workers, "render-workers", 2, "renders that run at once")
	flags.DurationVar(&f.options.Timeout, "render-timeout", 3*time.Minute, "time limit of one render")
	flags.Var(&f.memory, "render-memory", "memory limit of one render")
	flags.IntVar(&f.options.MaxObjects, "max-objects", 100000, "limit on the objects of one path")
	flags.Var(&f.fileSize, "max-file-size", "limit on a file that is read")
}

func (f *renderFlags) renderer() (*render.Renderer, error) {
	keys, err := f.readAgeKeys()
	if err != nil {
		return nil, err
	}
	withKeys := *f
	if withKeys.options.ServiceKeys, err = f.parseServiceKeys(); err != nil {
		return nil, err
	}
	return withKeys.rendererWith(keys)
}

func (f *renderFlags) parseServiceKeys() (keys []render.ServiceKey, err error) {
	for i, entry := range f.serviceKeys {
		key := render.ServiceKey{Name: entry}
		// A role's name may hold an equals sign.
		if paths, name, limited := strings.Cut(entry, "="); limited && paths != "" && !sops.IsServiceKey(entry) {
			key = render.ServiceKey{Name: name, Paths: config.CleanPath(paths)}
		}
		if err := new(sops.Keys).AddService(key.Paths, key.Name); err != nil {
			return nil, usage("--sops-key, item %d: %v", i+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (f *renderFlags) readAgeKeys() (keys []render.AgeKey, err error) {
	general := secretfile.Env("SOPS_AGE_KEY")
	if content, err := general.Read(); err != nil {
		return nil, err
	} else if len(bytes.TrimSpace(content)) > 0 {
		key, err := loadAgeKey(general, "SOPS_AGE_KEY", "")
		if keys = append(keys, key); err != nil {
			return nil, err
		}
	}
	for _, entry := range f.ageKeys {
		paths, name, limited := strings.Cut(entry, "=")
		if !limited {
			paths, name = "", entry
		}
		if strings.Contains(name, "AGE-SECRET-KEY-") || limited && paths == "" {
			return nil, usage("--age-key-file takes FILE or PATHS=FILE; a key itself goes into SOPS_AGE_KEY")
		}
		key, err := loadAgeKey(secretfile.File("--age-key-file", name), name, config.CleanPath(paths))
		if keys = append(keys, key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// loadAgeKey calls the key by name in its errors.
func loadAgeKey(from secretfile.Source, name, paths string) (render.AgeKey, error) {
	file, err := secretfile.Load(from, func(content []byte) ([]byte, error) {
		if from.File == "" {
			content = bytes.TrimSpace(content)
		}
		if err := new(sops.Keys).Add(paths, content); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return content, nil
	})
	switch {
	case err != nil:
		return render.AgeKey{}, err
	case from.File == "":
		return render.AgeKey{File: file.Get(), Paths: paths}, nil
	}
	return render.AgeKey{FileFunc: file.Get, Paths: paths}, nil
}

// loadRegistryConfig gives nil where there is none.
func (f *renderFlags) loadRegistryConfig() (func() []byte, error) {
	if f.registryConfig == "" {
		return nil, nil
	}
	file, err := secretfile.Load(secretfile.File("--registry-config", f.registryConfig), func(content []byte) ([]byte, error) {
		if len(content) > 0 && !json.Valid(content) {
			return nil, errors.New("--registry-config is not a Docker config.json with auths")
		}
		return content, nil
	})
	return file.Get, err
}

// rendererWith checks --sops-key, but gives only the keys that it is passed and those in the options.
func (f *renderFlags) rendererWith(keys []render.AgeKey) (_ *render.Renderer, err error) {
	if _, err := f.parseServiceKeys(); err != nil {
		return nil, err
	}
	options := f.options
	options.AgeKeys = keys
	if options.RegistryConfigFunc, err = f.loadRegistryConfig(); err != nil {
		return nil, err
	}
	if options.Workers < 1 || options.Timeout <= 0 || options.MaxObjects < 1 {
		return nil, usage("--render-workers, --render-timeout and --max-objects must be above zero")
	}
	if options.MemoryBytes = int64(f.memory); options.CacheDir != "" {
		options.CacheDir = filepath.Join(options.CacheDir, "remote")
	}
	return render.New(options), nil
}

// syncFlags say which repository is synced, and how.
type syncFlags struct {
	renderFlags
	remote               source.Options
	forge                forgeFlags
	repositorySize       size
	concurrency          int
	changeSource, second bool
}

func (f *syncFlags) register(flags *pflag.FlagSet) {
	f.renderFlags.register(flags)
	f.repositorySize = 2 << 30
	flags.StringVar(&f.remote.URL, "repo", "", "repository: an HTTPS, HTTP or SSH URL, or a local path")
	flags.StringVar(&f.remote.Branch, "branch", "", "branch to follow (default: the remote's HEAD)")
	flags.StringVar(&f.remote.Tag, "tag", "", "tag to follow")
	flags.StringVar(&f.remote.Username, "git-username", "", "user name sent with the token (default x-access-token)")
	flags.StringVar(&f.remote.CABundleFile, "git-ca-file", "", "PEM certificates to trust for the Git host and its API")
	flags.StringVar(&f.remote.SSHKeyFile, "ssh-key-file", "", "private key for SSH (default: those of ssh-agent)")
	flags.StringVar(&f.remote.KnownHostsFile, "known-hosts-file", "", "host keys for SSH (default: OpenSSH's files)")
	flags.DurationVar(&f.remote.Timeout, "git-timeout", 5*time.Minute, "time limit of one fetch")
	flags.Var(&f.repositorySize, "max-repo-size", "limit on the files of one commit")
	flags.StringVar(&f.remote.VerifyKeysFile, "verify-keys", "", "file of OpenPGP or SSH public keys; only commits signed by one deploy")
	f.forge.register(flags)
	flags.IntVar(&f.concurrency, "concurrency", installation.DefaultConcurrency, "objects written at once")
	flags.BoolVar(&f.changeSource, "change-source", false, "take over state that belongs to another repository, ref or --config")
}

// registerWriter is for the commands that can start an installation.
func (f *syncFlags) registerWriter(flags *pflag.FlagSet) {
	f.register(flags)
	flags.BoolVar(&f.second, "second-installation", false, "start although another installation in the cluster deploys the same paths")
}

func (f *syncFlags) open() (*source.Remote, error) { return f.openWith(source.Open) }

func (f *syncFlags) openWith(open func(source.Options) (*source.Remote, error)) (*source.Remote, error) {
	options := f.remote
	switch {
	case options.URL == "":
		return nil, usage(nameTheRepository)
	case f.concurrency < 1:
		return nil, usage("--concurrency must be above zero")
	}
	if err := f.authorize(&options); err != nil {
		return nil, err
	}
	return open(f.withLimits(options))
}

func (f *syncFlags) withLimits(options source.Options) source.Options {
	options.Limits = source.Limits{RepositoryBytes: int64(f.repositorySize), FileBytes: int64(f.fileSize)}
	if f.options.CacheDir != "" {
		options.CacheDir = filepath.Join(f.options.CacheDir, "git")
	}
	return options
}

// authorize adds the credentials that the environment gives.
func (f *syncFlags) authorize(remote *source.Options) error {
	if err := f.addKeys(remote); err != nil {
		return err
	}
	return errors.Join(fetchWith(remote, "HOLDFAST_GIT_TOKEN"), f.forge.authorize(remote))
}

// addKeys adds those for SSH, which only a known host is offered, and the certificates to trust.
func (f *syncFlags) addKeys(remote *source.Options) error {
	key, passphrase := secretfile.Env("HOLDFAST_SSH_KEY"), secretfile.Env("HOLDFAST_SSH_KEY_PASSPHRASE")
	if text := bytes.TrimSpace(key.Content); len(text) > 0 {
		remote.SSHKey = append(text, '\n')
	}
	remote.SSHKeyFile, remote.SSHAgent = cmp.Or(remote.SSHKeyFile, key.File), os.Getenv("SSH_AUTH_SOCK")
	remote.SSHKeyPassphraseFile, remote.SSHKeyPassphrase = passphrase.File, string(bytes.TrimSpace(passphrase.Content))
	transport, err := secretfile.Trusting(secretfile.File("--git-ca-file", remote.CABundleFile))
	f.forge.transport = transport
	return err
}

// fetchWith gives the remote the token of a variable or its file, if there is one.
func fetchWith(remote *source.Options, variable string) error {
	token, err := liveSecret(variable)
	if err == nil && token() != "" {
		remote.Token, remote.TokenFunc = token(), func(context.Context) (string, error) { return token(), nil }
	}
	return err
}
