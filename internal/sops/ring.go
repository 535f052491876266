package sops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/ProtonMail/go-crypto/openpgp"
)

const maxDataKey = 1 << 10

// Ring holds the keys of one path, for one render. It is not safe for concurrent use.
type Ring struct {
	path        string
	confinement Confinement
	// shared holds those that a confined path has in common with others, and own the rest.
	own, shared []grant
	// brought and pgp are the keys that the path could read itself.
	brought  []grant
	pgp      openpgp.EntityList
	services services
}

// WithSecret adds the age and OpenPGP keys in the data of a Flux decryption Secret, which must have been read with the path's rights.
// Credentials for key services are not taken from it: some of them name addresses, files and programs.
func (r Ring) WithSecret(data map[string][]byte) (Ring, error) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		var identities []age.Identity
		var keys openpgp.EntityList
		var err error
		switch path.Ext(name) {
		case ".agekey":
			identities, err = parseIdentities(data[name])
		case ".asc":
			keys, err = parsePGPKeys(data[name])
		}
		if err != nil {
			return r, fmt.Errorf("the entry %q of the decryption Secret: %w", name, err)
		}
		r.pgp = slices.Concat(r.pgp, keys)
		for _, identity := range identities {
			r.brought = append(slices.Clip(r.brought), grant{identity: identity})
		}
	}
	return r, nil
}

// Demand asks for a data key.
type Demand struct {
	// Envelopes all hold it.
	Envelopes []Envelope
	// File is where they lie in the repository, if they do.
	File string
	// Shared asks for the keys that the path shares, in place of its own.
	Shared bool
}

// Open returns the content of an envelope that it has a key for. It asks a service only if no age key will do.
// If no shared key fits, it returns nothing and no error, since the refusal of the path's own keys says it all.
func (r Ring) Open(ctx context.Context, demand Demand) ([]byte, error) {
	if key := openAge(r.brought, demand.Envelopes); key != nil {
		return key, nil
	} else if key = openPGP(r.pgp, demand.Envelopes); key != nil {
		return key, nil
	}
	if other := r.confinement.foreignPath(r.path, demand.File); other != "" {
		return nil, fmt.Errorf("the file is encrypted with SOPS and belongs to the path %s, which has another serviceAccount; "+
			"give this path a file of its own", other)
	}
	grants := r.own
	if demand.Shared {
		grants = r.shared
	}
	if key := openAge(grants, demand.Envelopes); key != nil {
		return key, nil
	}
	var failure error
	for _, g := range grants {
		// One request for each listed key is all that a file can cause.
		if at := slices.IndexFunc(demand.Envelopes, g.service.fits); g.identity == nil && at >= 0 {
			key, err := r.services.open(ctx, g.service, demand.Envelopes[at])
			if err == nil {
				return key, nil
			}
			failure = cmp.Or(failure, err)
		}
	}
	if failure != nil || demand.Shared {
		return nil, failure
	}
	return nil, r.noKeyFor(demand.Envelopes)
}

func (r Ring) noKeyFor(envelopes []Envelope) error {
	if at := slices.IndexFunc(envelopes, func(e Envelope) bool { return e.Key != "" }); at >= 0 {
		return fmt.Errorf("the file is encrypted with SOPS for %.200q, and this path has none of its keys; "+
			"if that key is yours, list it for the path with --sops-key", envelopes[at].Key)
	}
	if !slices.ContainsFunc(envelopes, func(e Envelope) bool { return !e.PGP }) {
		return errors.New("the file is encrypted with SOPS for an OpenPGP key, which this path lacks; " +
			"put it into the decryption Secret of a Flux Kustomization, or add an age key with sops updatekeys")
	}
	if len(r.own)+len(r.shared)+len(r.brought) == 0 {
		return errors.New("the file is encrypted with SOPS, and this path has no key; give it one with --age-key-file or SOPS_AGE_KEY")
	}
	return errors.New("the file is encrypted with SOPS, and none of this path's age keys opens it; " +
		"add the key's recipient with sops updatekeys, or check --age-key-file")
}

// openAge returns nil if no age identity among the grants opens an envelope.
func openAge(grants []grant, envelopes []Envelope) []byte {
	var identities []age.Identity
	for _, g := range grants {
		if g.identity != nil {
			identities = append(identities, g.identity)
		}
	}
	for _, e := range envelopes {
		if content, err := age.Decrypt(armor.NewReader(strings.NewReader(e.Ciphertext)), identities...); err == nil {
			if key, err := io.ReadAll(io.LimitReader(content, maxDataKey)); err == nil {
				return key
			}
		}
	}
	return nil
}
