package argo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/config"
	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

const (
	usualNamespace = "argocd"
	settingsName   = "argocd-cm"
	knownHostsName = "argocd-ssh-known-hosts-cm"
	secretType     = "argocd.argoproj.io/secret-type"
	localName      = "in-cluster"
	localServer    = "https://kubernetes.default.svc"
)

// installation is what Git and the cluster tell of the Argo CD that would read an object.
type installation struct {
	world     unit.World
	namespace string
	// settings is the content of argocd-cm.
	settings map[string]string
}

// installationFor tells where Argo CD runs, in a way that a team which may write to a namespace cannot make it that one.
func installationFor(namespace string, world unit.World) (installation, error) {
	i := installation{world: world, namespace: usualNamespace}
	if found, err := i.readSettings(); found || err != nil || namespace == usualNamespace {
		return i, err
	}
	declared := slices.Concat(world.List(applicationKind), world.List(setKind), world.List(projectKind))
	if slices.ContainsFunc(declared, func(o unit.Object) bool { return o.Namespace == usualNamespace }) {
		return i, nil
	}
	declared = slices.DeleteFunc(declared, func(o unit.Object) bool { return !isTopLevel(o) })
	if len(declared) > 0 && !slices.ContainsFunc(declared, func(o unit.Object) bool { return o.Namespace == namespace }) {
		namespace = declared[0].Namespace
	}
	i.namespace = namespace
	_, err := i.readSettings()
	return i, err
}

// isTopLevel reports whether something else than an Application declares the object, so that no project limits its author.
func isTopLevel(o unit.Object) bool {
	return o.Path != "" && !strings.HasPrefix(o.Path, string(config.Application))
}

func (i *installation) readSettings() (found bool, err error) {
	i.settings, found, err = i.configMap(settingsName)
	return found, err
}

func (i installation) configMap(name string) (data map[string]string, found bool, _ error) {
	object, err := i.world.Get(resource.ConfigMap, i.namespace, name)
	if err == nil {
		var content struct{ Data map[string]string }
		err = explain(name+"'s ", json.Unmarshal(object.JSON, &content))
		return content.Data, true, err
	} else if !isOutOfSight(err) {
		return nil, false, fmt.Errorf("reading the ConfigMap %s/%s: %w", i.namespace, name, err)
	}
	return nil, false, nil
}

// isOutOfSight is false for a failure that may pass, during which nothing may be concluded.
func isOutOfSight(err error) bool {
	return errors.Is(err, unit.ErrNotFound) || errors.Is(err, unit.ErrUnknown) || apierrors.IsForbidden(err)
}

// setting decodes a key of argocd-cm, if that has it.
func (i installation) setting(key string, into any) error {
	if len(i.settings[key]) == 0 {
		return nil
	}
	data, err := toJSON(settingsName+"'s "+key, []byte(i.settings[key]))
	if err != nil {
		return err
	}
	return explain(settingsName+"'s "+key+".", json.Unmarshal(data, into))
}

type secret struct {
	metadata
	values map[string]string
}

// secrets returns those of Argo CD's own of one type that can be read. An error comes with those that Git declares.
func (i installation) secrets(ofType string) (found []secret, _ error) {
	objects, failure := i.world.Secrets(i.namespace, secretType+"="+ofType)
	for _, object := range objects {
		var content struct {
			Metadata   metadata          `json:"metadata"`
			Data       map[string][]byte `json:"data"`
			StringData map[string]string `json:"stringData"`
			SOPS       unused            `json:"sops"`
		}
		if json.Unmarshal(object.JSON, &content) != nil || content.SOPS != nil {
			failure = cmp.Or(failure, unit.ErrUnknown)
			continue
		}
		s := secret{content.Metadata, map[string]string{}}
		for key, value := range content.Data {
			s.values[key] = string(value)
		}
		maps.Copy(s.values, content.StringData)
		delete(s.Annotations, corev1.LastAppliedConfigAnnotation) // It holds the credentials.
		found = append(found, s)
	}
	return found, failure
}

// cluster is one that Argo CD can deploy to.
type cluster struct {
	name, server, project string
	labels, annotations   map[string]string
}

func (c cluster) isLocal() bool {
	host := strings.TrimSuffix(strings.TrimRight(c.server, "/"), ":443")
	return host == localServer || host == localServer+".cluster.local"
}

// clusters returns those that have a Secret, and this one, with the labels that Holdfast has for it, if it has none.
func (i installation) clusters() (all []cluster, _ error) {
	secrets, err := i.secrets("cluster")
	for _, s := range secrets {
		server := strings.TrimRight(s.values["server"], "/")
		all = append(all, cluster{s.values["name"], server, s.values["project"], s.Labels, s.Annotations})
	}
	if !slices.ContainsFunc(all, cluster.isLocal) {
		all = append(all, cluster{name: localName, server: localServer, labels: i.world.Cluster().Labels})
	}
	return all, err
}

// resolve returns the cluster that a destination means. One that nothing is known of is not local.
func (i installation) resolve(d destination) (cluster, error) {
	switch {
	case d.Name != "" && d.Server != "":
		return cluster{}, errors.New("spec.destination has both name and server; remove one")
	case d.Name == "" && d.Server == "":
		return cluster{}, errors.New("spec.destination has neither name nor server; for this cluster, write name: " + localName)
	}
	asked := cluster{name: d.Name, server: d.Server}
	if d.Server != "" && !asked.isLocal() {
		return asked, nil
	}
	all, err := i.clusters()
	if err != nil && !isOutOfSight(err) {
		return cluster{}, fmt.Errorf("reading Argo CD's cluster Secrets: %w", err)
	}
	local := all[slices.IndexFunc(all, cluster.isLocal)]
	named := slices.DeleteFunc(all, func(c cluster) bool { return c.name != d.Name })
	switch {
	case d.Server != "":
		return local, nil
	case len(named) > 1:
		return cluster{}, fmt.Errorf("%d clusters have the name %.64q; rename all but one", len(named), d.Name)
	case len(named) == 1:
		return named[0], nil
	case d.Name == localName:
		return local, nil
	}
	return asked, nil
}

// login returns what a repository's Secret holds, or else the credential template with the longest prefix of its URL.
func (i installation) login(url, project string) (login recipe.Login, _ error) {
	url = normalURL(url)
	for _, ofType := range []string{"repository", "repo-creds"} {
		secrets, err := i.secrets(ofType)
		if err != nil && !isOutOfSight(err) {
			return login, fmt.Errorf("reading Argo CD's repository Secrets: %w", err)
		}
		longest := 0
		for _, s := range secrets {
			prefix := normalURL(s.values["url"])
			// The prefix ends where a name does, or else another host could be sent the password.
			covers := prefix == url || ofType == "repo-creds" && strings.HasPrefix(url, strings.TrimSuffix(prefix, "/")+"/")
			found := recipe.Login{Username: s.values["username"], Password: s.values["password"], SSHKey: s.values["sshPrivateKey"]}
			if covers && len(prefix) > longest && found.Password+found.SSHKey != "" && cmp.Or(s.values["project"], project) == project {
				longest, login = len(prefix), found
			}
		}
		if longest > 0 {
			break
		}
	}
	return login, nil
}

// normalURL is the form in which Argo CD compares repositories.
func normalURL(url string) string {
	url = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(url)), ".git")
	if !strings.Contains(url, "://") && strings.Contains(url, "@") {
		return strings.Replace(url, ":", "/", 1)
	}
	return strings.TrimPrefix(url, "ssh://")
}

// gitSource is this repository, unless the URL is another's or the revision is not the one that is followed.
func (i installation) gitSource(url, revision, project string) (recipe.Source, error) {
	if i.world.IsOurs(url) && i.world.Follows(revision) {
		return recipe.Source{}, nil
	}
	login, err := i.login(url, project)
	if login.SSHKey != "" {
		var hosts map[string]string
		hosts, _, err = i.configMap(knownHostsName)
		login.KnownHosts = hosts["ssh_known_hosts"]
	}
	return recipe.Source{Kind: recipe.Git, URL: url, Ref: recipe.Ref{Name: revision}, Interval: pollInterval, Login: login}, err
}

// resourceFilter is an item of argocd-cm's resource.exclusions or resource.inclusions. An empty list matches all.
type resourceFilter struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
	Clusters  []string `json:"clusters"`
}

// exclusions returns a check that refuses the objects which Argo CD is set to pass over, or nil if there are none.
func (i installation) exclusions() (func([]unit.Object) error, error) {
	var excluded, included []resourceFilter
	if err := cmp.Or(i.setting("resource.exclusions", &excluded), i.setting("resource.inclusions", &included)); err != nil {
		return nil, err
	}
	allows := func(patterns []string, text string) bool { return len(patterns) == 0 || anyMatches(patterns, text) }
	isForOthers := func(f resourceFilter) bool { return !allows(f.Clusters, localServer) }
	excluded, included = slices.DeleteFunc(excluded, isForOthers), slices.DeleteFunc(included, isForOthers)
	if len(excluded)+len(included) == 0 {
		return nil, nil
	}
	return func(objects []unit.Object) error {
		for _, o := range objects {
			covers := func(f resourceFilter) bool {
				return allows(f.APIGroups, o.GroupKind().Group) && allows(f.Kinds, o.Kind)
			}
			if slices.ContainsFunc(excluded, covers) || len(included) > 0 && !slices.ContainsFunc(included, covers) {
				return fmt.Errorf("%s's resource.exclusions or resource.inclusions leaves out the %s %s, which is not supported; "+
					"remove the object, or change that setting", settingsName, o.Kind, o.Name)
			}
		}
		return nil
	}, nil
}
