package sops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/getsops/sops/v3/azkv"
	"github.com/getsops/sops/v3/gcpkms"
	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/kms"
	"k8s.io/utils/lru"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// ErrService is wrapped by the error of a key service, which may answer otherwise the next time.
var ErrService = errors.New("the key service did not open the SOPS file")

const (
	serviceTimeout = 20 * time.Second
	// keptDataKeys take some ten megabytes.
	keptDataKeys = 50_000
	// vaultTokenFile names a file that is read for each request, so that an agent can renew the token in it.
	vaultTokenFile = "VAULT_TOKEN_FILE"
)

const urlHost, urlSegment = `://(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d+)?`, `[\w-][\w.@-]*`

var (
	awsKey       = lazy.MustCompile(`^(arn:aws[\w-]*:kms:[a-z0-9-]+:\d+:(?:key|alias)/[\w/-]+)(?:\+(arn:aws[\w-]*:iam::\d+:role/\S+))?$`)
	awsReplica   = lazy.MustCompile(`:key/(mrk-\w+)$`)
	googleKey    = lazy.MustCompile(`^projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+$`)
	azureKey     = lazy.MustCompile(`^(https` + urlHost + `)/keys/([\w-]+)(?:/([[:alnum:]]*))?$`)
	azureVersion = lazy.MustCompile(`^[[:alnum:]]*$`)
	vaultKey     = lazy.MustCompile(`^(https?` + urlHost + `)/v1/(` + urlSegment + `(?:/` + urlSegment + `)*)/keys/(` + urlSegment + `)$`)
)

// serviceKey is a key in a cloud's key service or in Vault, as the operator listed it.
type serviceKey struct {
	listed string
	// name is what an Envelope calls it. Version, unless empty, is the only one that may be used.
	name, version string
	// request takes the address, the key and the role from the listing, and never from the envelope.
	request func(Envelope) (decrypter, error)
}

type decrypter interface {
	DecryptContext(context.Context) ([]byte, error)
}

// IsServiceKey reports whether the text names a key as [Keys.AddService] takes it.
func IsServiceKey(text string) bool {
	_, ok := parseServiceKey(text)
	return ok
}

func parseServiceKey(text string) (key serviceKey, ok bool) {
	key.listed = text
	aws, azure, vault := awsKey.FindStringSubmatch(text), azureKey.FindStringSubmatch(text), vaultKey.FindStringSubmatch(text)
	switch {
	case aws != nil:
		key.name, key.request = aws[1], func(e Envelope) (decrypter, error) {
			pairs := map[string]*string{}
			for name, value := range e.Context {
				pairs[name] = &value
			}
			return &kms.MasterKey{Arn: aws[1], Role: aws[2], EncryptedKey: e.Ciphertext, EncryptionContext: pairs}, nil
		}
	case googleKey.MatchString(text):
		key.name, key.request = text, func(e Envelope) (decrypter, error) {
			return &gcpkms.MasterKey{ResourceID: text, EncryptedKey: e.Ciphertext}, nil
		}
	case azure != nil:
		key.name, key.version, key.request = azureName(azure[1], azure[2]), azure[3], func(e Envelope) (decrypter, error) {
			return &azkv.MasterKey{VaultURL: azure[1], Name: azure[2], Version: e.Version, EncryptedKey: e.Ciphertext}, nil
		}
	case vault != nil:
		key.name, key.request = vaultName(vault[1], vault[2], vault[3]), func(e Envelope) (decrypter, error) {
			master := &hcvault.MasterKey{VaultAddress: vault[1], EnginePath: vault[2], KeyName: vault[3], EncryptedKey: e.Ciphertext}
			return master, addVaultToken(master)
		}
	}
	return key, key.request != nil
}

func addVaultToken(key *hcvault.MasterKey) error {
	file := os.Getenv(vaultTokenFile)
	if file == "" {
		return nil
	}
	token, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("%s: %w", vaultTokenFile, err)
	}
	hcvault.Token(strings.TrimSpace(string(token))).ApplyToMasterKey(key)
	return nil
}

// fits checks the version's form too, because that becomes part of a URL.
func (k serviceKey) fits(e Envelope) bool {
	return e.Key == k.name && azureVersion.MatchString(e.Version) && (k.version == "" || strings.EqualFold(k.version, e.Version))
}

// identity is the same for keys that may open each other's files, whatever their role, version or region.
func (k serviceKey) identity() string {
	if replica := awsReplica.FindStringSubmatch(k.name); replica != nil {
		return replica[1]
	}
	return k.name
}

// services asks the key services for one render.
type services struct {
	// dataKeys outlives the render. It is asked only for a key that the path may use.
	dataKeys *lru.Cache
	// unreachable keeps a path from waiting for a dead service once for each file.
	unreachable map[string]error
}

func (s services) open(ctx context.Context, key serviceKey, e Envelope) ([]byte, error) {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", key.listed, e.Version, e.Context, e.Ciphertext))
	if dataKey, known := s.dataKeys.Get(id); known {
		return dataKey.([]byte), nil
	}
	if err := s.unreachable[key.listed]; err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	var dataKey []byte
	request, err := key.request(e)
	if err == nil {
		dataKey, err = request.DecryptContext(ctx)
	}
	if err == nil {
		s.dataKeys.Add(id, dataKey)
		return dataKey, nil
	}
	failure := fmt.Errorf("%w with %s: %.600s; check that it can be reached, and that Holdfast's credentials may decrypt with the key",
		ErrService, key.listed, strings.Join(strings.Fields(err.Error()), " "))
	if errors.As(cmp.Or(ctx.Err(), err), new(net.Error)) {
		s.unreachable[key.listed] = failure
	}
	return nil, failure
}
