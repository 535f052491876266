package sops

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// Keys holds age identities, each for some paths. The zero value has none.
type Keys struct{ grants []grant }

type grant struct {
	paths      string
	identities []age.Identity
}

// Add reads a key file as age-keygen writes it. Paths is a folder or a pattern
// of folders, which covers all below them too; "" is for all.
func (k *Keys) Add(paths string, file []byte) error {
	if _, err := path.Match(paths, ""); err != nil {
		return fmt.Errorf("%q is not a valid pattern of paths; close each [ with ]", paths)
	}
	text, err := textfile.Decode("the key file", file)
	if err != nil {
		return err
	}
	// The parser's own error may quote a key.
	identities, err := age.ParseIdentities(bytes.NewReader(text))
	if err != nil {
		return errors.New("it is no age key file; give one as age-keygen writes it, with AGE-SECRET-KEY- lines")
	}
	k.grants = append(k.grants, grant{path.Clean(paths), identities})
	return nil
}

func (g grant) covers(folder string) bool {
	for ; folder != "."; folder = path.Dir(folder) {
		if matched, _ := path.Match(g.paths, folder); matched {
			return true
		}
	}
	return g.paths == "."
}

// Confinement says that a path acts as a team's account, and so must not learn what is encrypted for others.
// Anyone who can read the repository can copy a file, so its place binds it to nobody. Only a key that
// serves no other team does, or what the file's MAC vouches for. The zero value confines nothing.
type Confinement struct {
	Account string
	// Namespaces are the team's.
	Namespaces []string
	// Accounts holds the account of each path's folder, or "" for one that has none.
	Accounts map[string]string
}

// foreignPath returns the path of another account that holds the file, or "".
func (c Confinement) foreignPath(file string) string {
	for folder := file; file != "" && folder != "."; {
		folder = path.Dir(folder)
		if account, isPath := c.Accounts[folder]; isPath && account == c.Account {
			break
		} else if isPath {
			return folder
		}
	}
	return ""
}

// isShared reports whether the grant also serves a path outside the team.
func (c Confinement) isShared(g grant) bool {
	for folder, account := range c.Accounts {
		if account != c.Account && g.covers(folder) {
			return true
		}
	}
	return g.paths == "."
}

// Ring holds the keys of one path.
type Ring struct {
	confinement Confinement
	// shared holds those that a confined path has in common with others, and own the rest.
	own, shared []age.Identity
}

// For returns the keys of the path in a folder.
func (k *Keys) For(folder string, confinement Confinement) Ring {
	// One key may be given several times, for different paths.
	isShared := map[string]bool{}
	for _, g := range k.grants {
		if confinement.Account != "" && confinement.isShared(g) {
			for _, identity := range g.identities {
				isShared[fmt.Sprint(identity)] = true
			}
		}
	}
	ring := Ring{confinement: confinement}
	for _, g := range k.grants {
		for _, identity := range g.identities {
			switch {
			case !g.covers(folder):
			case isShared[fmt.Sprint(identity)]:
				ring.shared = append(ring.shared, identity)
			default:
				ring.own = append(ring.own, identity)
			}
		}
	}
	return ring
}

// Demand asks for a data key.
type Demand struct {
	// Messages are age messages that hold it.
	Messages []string
	// File is where they lie in the repository, if they do.
	File string
	// Shared asks for the keys that the path shares, in place of its own.
	Shared bool
}

// Unwrap returns the content of the first message that it has a key for.
func (r Ring) Unwrap(demand Demand) ([]byte, error) {
	const maxDataKey = 1 << 10
	if other := r.confinement.foreignPath(demand.File); other != "" {
		return nil, fmt.Errorf("the file is encrypted with SOPS and belongs to the path %s, which has another serviceAccount; "+
			"give this path a file of its own", other)
	}
	if len(r.own)+len(r.shared) == 0 {
		return nil, errors.New("the file is encrypted with SOPS, and this path has no key; give it one with --age-key-file or SOPS_AGE_KEY")
	}
	identities := r.own
	if demand.Shared {
		identities = r.shared
	}
	for _, message := range demand.Messages {
		if content, err := age.Decrypt(armor.NewReader(strings.NewReader(message)), identities...); err == nil {
			if key, err := io.ReadAll(io.LimitReader(content, maxDataKey)); err == nil {
				return key, nil
			}
		}
	}
	return nil, errors.New("the file is encrypted with SOPS, and none of this path's age keys opens it; " +
		"add the key's recipient with sops updatekeys, or check --age-key-file")
}
