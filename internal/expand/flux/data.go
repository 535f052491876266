package flux

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/internal/expand/unit"
	"github.com/holdfast-gitops/holdfast/internal/recipe"
	"github.com/holdfast-gitops/holdfast/internal/resource"
)

// input reads a Secret or ConfigMap that variables or values come from. It is not known if only a cluster or a key could tell.
// One that is missing or refused has nil Values.
func (c *child) input(field, kind, name string, optional bool) (data unit.Data, known bool) {
	if kind != "Secret" && kind != "ConfigMap" {
		c.fail(errors.New(field + ".kind must be Secret or ConfigMap"))
		return unit.Data{}, true
	}
	ref := reference{kind, c.object.Namespace, name}
	data, err := c.world.Data(schema.GroupKind{Kind: kind}, ref.namespace, name, c.Settings.ServiceAccount)
	switch {
	case err == nil:
		if data.Values == nil {
			data.Values = map[string][]byte{}
		}
		return data, true
	case errors.Is(err, unit.ErrUnknown):
		c.Recipe.Incomplete = true
		c.notef("%s: %v", ref, err)
		return data, false
	case !errors.Is(err, unit.ErrNotFound):
		c.fail(fmt.Errorf("%s: %s: %w", field, ref, err))
	case !optional:
		c.fail(fmt.Errorf("%s: %s: %w; create it, or set optional: true", field, ref, err))
	}
	return unit.Data{}, true
}

// credentials reads a Secret with keys or a login. Without it, the daemon's own may serve, and the render fails if they do not.
func (c *child) credentials(namespace, name string) (map[string][]byte, error) {
	ref := reference{"Secret", namespace, name}
	data, err := c.world.Data(resource.Secret, namespace, name, c.Settings.ServiceAccount)
	switch {
	case err == nil:
		return data.Values, nil
	case errors.Is(err, unit.ErrUnknown):
		return nil, nil
	case errors.Is(err, unit.ErrNotFound):
		c.notef("%s does not exist, so only the daemon's own keys and logins are tried", ref)
		return nil, nil
	}
	return nil, fmt.Errorf("%s: %w", ref, err)
}

// access holds the fields of a source that say how it is reached. They do not change what it holds.
type access struct {
	url, provider, serviceAccountName        string
	secretRef, certSecretRef, proxySecretRef *meta.LocalObjectReference
}

func (c *child) login(source reference, spec access) (recipe.Login, error) {
	for _, field := range []struct {
		name  string
		isSet bool
	}{
		{"provider", spec.provider != "" && spec.provider != "generic"}, {"serviceAccountName", spec.serviceAccountName != ""},
		{"certSecretRef", spec.certSecretRef != nil}, {"proxySecretRef", spec.proxySecretRef != nil},
	} {
		if field.isSet {
			c.notef("spec.%s of %s is not used; the daemon's own logins, certificates and proxy are", field.name, source)
		}
	}
	if spec.secretRef == nil {
		return recipe.Login{}, nil
	}
	data, err := c.credentials(source.namespace, spec.secretRef.Name)
	if err != nil {
		return recipe.Login{}, fmt.Errorf("spec.secretRef: %w", err)
	}
	login := cmp.Or(
		registryLogin(data[".dockerconfigjson"], spec.url),
		recipe.Login{Username: string(data["username"]), Password: string(data["password"])},
	)
	if key := data["identity"]; key != nil && source.kind == sourcev1.GitRepositoryKind {
		return recipe.Login{SSHKey: string(key), Passphrase: login.Password, KnownHosts: string(data["known_hosts"])}, nil
	}
	if login.Password == "" {
		if data != nil {
			c.notef("spec.secretRef of %s has neither a password nor an SSH key for it, so only the daemon's own logins are tried", source)
		}
		return recipe.Login{}, nil
	}
	return login, nil
}

// registryLogin picks from a Docker configuration the login for the host of a URL.
func registryLogin(configuration []byte, address string) recipe.Login {
	var file struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	if json.Unmarshal(configuration, &file) != nil {
		return recipe.Login{}
	}
	for _, registry := range slices.Sorted(maps.Keys(file.Auths)) {
		if registryHost(registry) != registryHost(address) {
			continue
		}
		entry := file.Auths[registry]
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && len(pair) > 0 {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		return recipe.Login{Username: entry.Username, Password: entry.Password}
	}
	return recipe.Login{}
}

func registryHost(address string) string {
	if !strings.Contains(address, "://") {
		address = "oci://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return address
	case u.Host == "index.docker.io" || u.Host == "registry-1.docker.io":
		return "docker.io"
	}
	return u.Host
}
