package sops

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"filippo.io/age"
	"k8s.io/utils/lru"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// Keys holds age identities and the keys of services, each for some paths. The zero value has none.
type Keys struct {
	grants []grant
	// dataKeys holds what the services have opened.
	dataKeys *lru.Cache
}

// grant gives one key, which is either an age identity or a service's.
type grant struct {
	paths    string
	identity age.Identity
	service  serviceKey
}

// Add reads a key file as age-keygen writes it. Paths is a folder or a pattern of folders, which covers all below
// them too, or a pattern of children's names. Either covers the children of those paths. "" is for all.
func (k *Keys) Add(paths string, file []byte) error {
	identities, err := parseIdentities(file)
	for _, identity := range identities {
		err = k.add(grant{paths: paths, identity: identity})
	}
	return err
}

// AddService lets the paths use a key of AWS, Google, Azure or Vault, which is named as sops names it.
func (k *Keys) AddService(paths, name string) error {
	key, ok := parseServiceKey(name)
	if !ok {
		// The text may be a secret that was put in the wrong place.
		return errors.New("it names no key; write arn:aws:kms:REGION:ACCOUNT:key/ID, projects/P/locations/L/keyRings/R/cryptoKeys/NAME, " +
			"https://VAULT.vault.azure.net/keys/NAME or https://HOST/v1/ENGINE/keys/NAME")
	}
	if k.dataKeys == nil {
		k.dataKeys = lru.New(keptDataKeys)
	}
	return k.add(grant{paths: paths, service: key})
}

// Include adds the keys of other, and shares with it what its services have opened.
func (k *Keys) Include(other *Keys) {
	k.grants, k.dataKeys = append(k.grants, other.grants...), other.dataKeys
}

func (k *Keys) add(g grant) error {
	if _, err := path.Match(g.paths, ""); err != nil {
		return fmt.Errorf("%q is not a valid pattern of paths; close each [ with ]", g.paths)
	}
	g.paths = path.Clean(g.paths)
	k.grants = append(k.grants, g)
	return nil
}

func parseIdentities(file []byte) ([]age.Identity, error) {
	text, err := textfile.Decode("the key file", file)
	if err != nil {
		return nil, err
	}
	// The parser's own error may quote a key.
	identities, err := age.ParseIdentities(bytes.NewReader(text))
	if err != nil {
		return nil, errors.New("it is no age key file; give one as age-keygen writes it, with AGE-SECRET-KEY- lines")
	}
	return identities, nil
}

// key is the same for one key that is given several times.
func (g grant) key() string {
	if g.identity != nil {
		return fmt.Sprint(g.identity)
	}
	return g.service.identity()
}

// Confinement says that a path acts as a team's account, and so must not learn what is encrypted for others.
// Anyone who can read the repository can copy a file, so its place binds it to nobody. Only a key that
// serves no other team does, or what the file's MAC vouches for. The zero value confines nothing.
type Confinement struct {
	Account string
	// Namespaces are the team's.
	Namespaces []string
	// Accounts holds the account of each path, or "" for one that has none.
	Accounts map[string]string
	// Parents holds the path that declares each child. It counts without an Account too.
	Parents map[string]string
}

// lineage returns the path, its parent, and so on to the one that is a folder.
func (c Confinement) lineage(name string) []string {
	names := []string{name}
	for name = c.Parents[name]; name != "" && !slices.Contains(names, name); name = c.Parents[name] {
		names = append(names, name)
	}
	return names
}

// covers reports whether the grant serves a path. A team can call its children anything, so their names give them no key.
func (c Confinement) covers(g grant, name string) bool {
	lineage := c.lineage(name)
	children, folder := lineage[:len(lineage)-1], lineage[len(lineage)-1]
	for _, child := range children {
		if matched, _ := path.Match(g.paths, child); matched && strings.Contains(g.paths, ":") && c.Accounts[c.Parents[child]] == "" {
			return true
		}
	}
	for ; folder != "."; folder = path.Dir(folder) {
		if matched, _ := path.Match(g.paths, folder); matched {
			return true
		}
	}
	return g.paths == "."
}

// foreignPath returns the path of another account that holds a file, or "". A child's folder may lie in that of its root.
func (c Confinement) foreignPath(reader, file string) string {
	for folder := file; file != "" && folder != "."; {
		folder = path.Dir(folder)
		if account, isPath := c.Accounts[folder]; isPath && (account == c.Account || slices.Contains(c.lineage(reader), folder)) {
			break
		} else if isPath {
			return folder
		}
	}
	return ""
}

// isShared reports whether the grant also serves a path outside the team.
func (c Confinement) isShared(g grant) bool {
	for name, account := range c.Accounts {
		if account != c.Account && c.covers(g, name) {
			return true
		}
	}
	return g.paths == "."
}

// For returns the keys for one render of a path.
func (k *Keys) For(name string, confinement Confinement) Ring {
	// One key may be given several times, for different paths.
	isShared := map[string]bool{}
	for _, g := range k.grants {
		if confinement.Account != "" && confinement.isShared(g) {
			isShared[g.key()] = true
		}
	}
	ring := Ring{path: name, confinement: confinement, services: services{k.dataKeys, map[string]error{}}}
	for _, g := range k.grants {
		switch {
		case !confinement.covers(g, name):
		case isShared[g.key()]:
			ring.shared = append(ring.shared, g)
		default:
			ring.own = append(ring.own, g)
		}
	}
	return ring
}
