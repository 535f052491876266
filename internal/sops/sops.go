// Package sops opens files that SOPS encrypted for age recipients, or for keys in AWS, Google, Azure or Vault.
//
// It asks a key service only for a key that the operator has listed: repository content is
// untrusted, and could otherwise aim the daemon's cloud or Vault credentials anywhere.
package sops

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/shamir"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	sopsjson "github.com/getsops/sops/v3/stores/json"
	sopsyaml "github.com/getsops/sops/v3/stores/yaml"

	"github.com/holdfast-gitops/holdfast/internal/lazy"
)

// CipherMark starts every encrypted value.
const CipherMark = "ENC[AES256_GCM,data:"

// The errors read "cause; next step", and quote nothing of the file.
var (
	// ErrPlain is for a file that has no SOPS metadata.
	ErrPlain = errors.New("the file has no SOPS metadata")
	// ErrNamesEncrypted comes from WithStandIns, for a manifest that does not even say what it is.
	ErrNamesEncrypted = errors.New("the object's kind or name is encrypted; encrypt only data and stringData, with encrypted_regex")

	errDamaged = errors.New("the SOPS file is damaged, or was edited or merged without sops; restore it, and edit it with sops")
	errNoKey   = errors.New("the SOPS file has no key of a kind that Holdfast uses; " +
		"add an age recipient, or a key of AWS, Google, Azure or Vault, with sops updatekeys")
)

// File is an encrypted file. It can be decrypted, or given stand-ins, once.
type File struct {
	store sops.Store
	tree  sops.Tree
}

// Parse reads YAML, JSON, dotenv, INI and SOPS' wrapping of any other file.
func Parse(name string, text []byte) (*File, error) {
	store := storeFor(name, text)
	tree, err := store.LoadEncryptedFile(text)
	if errors.Is(err, sops.MetadataNotFound) {
		return nil, ErrPlain
	} else if err != nil {
		return nil, errDamaged
	}
	return &File{store, tree}, nil
}

var (
	dotenvMark = lazy.MustCompile(`(?m)^sops_mac=`)
	iniMark    = lazy.MustCompile(`(?m)^\[sops\]`)
)

// storeFor goes by content, since --input-type lets a file have any name.
func storeFor(name string, text []byte) sops.Store {
	settings := config.NewStoresConfig()
	var keys map[string]json.RawMessage
	isJSON := json.Unmarshal(text, &keys) == nil
	switch {
	case isJSON && len(keys) == 2 && bytes.HasPrefix(keys["data"], []byte(`"`)) && !strings.EqualFold(path.Ext(name), ".json"):
		return sopsjson.NewBinaryStore(&settings.JSONBinary)
	case isJSON:
		return sopsjson.NewStore(&settings.JSON)
	case dotenvMark.Match(text):
		return dotenv.NewStore(&settings.Dotenv)
	case iniMark.Match(text):
		return ini.NewStore(&settings.INI)
	}
	return sopsyaml.NewStore(&settings.YAML)
}

// Unwrap is [Ring.Open] for one file, with the path's own keys or its shared ones.
type Unwrap func(envelopes []Envelope, shared bool) ([]byte, error)

// Decrypt returns the plain file, and the values that were encrypted.
// With a shared key, the file must be addressed to one of the namespaces.
func (f *File) Decrypt(unwrap Unwrap, namespaces []string) (plain []byte, secrets []string, err error) {
	byShared, stored := false, f.leaves()
	key, err := f.dataKey(func(envelopes []Envelope) ([]byte, error) {
		key, ownErr := unwrap(envelopes, false)
		if ownErr == nil || len(namespaces) == 0 {
			return key, ownErr
		}
		key, sharedErr := unwrap(envelopes, true)
		if len(key) == 0 {
			return nil, cmp.Or(sharedErr, ownErr)
		}
		byShared = true
		return key, nil
	})
	if err != nil {
		return nil, nil, err
	}
	cipher, metadata := &recordingCipher{Cipher: aes.NewCipher()}, f.tree.Metadata
	sum, err := f.tree.Decrypt(key, cipher)
	if err != nil {
		return nil, nil, errDamaged
	}
	stated, err := cipher.Cipher.Decrypt(metadata.MessageAuthenticationCode, key, metadata.LastModified.Format(time.RFC3339))
	if err != nil || stated != sum {
		return nil, nil, errDamaged
	}
	if byShared {
		if err := f.checkAddress(stored, namespaces); err != nil {
			return nil, nil, fmt.Errorf("the path has a serviceAccount and shares this SOPS file's key with other paths, so it opens only "+
				"the team's own objects, and %w; or encrypt it for a key that only this team gets, "+
				"with --age-key-file PATHS=FILE or --sops-key PATHS=KEY", err)
		}
	}
	return f.emit(cipher.secrets)
}

func (f *File) emit(secrets []string) ([]byte, []string, error) {
	plain, err := f.store.EmitPlainFile(f.tree.Branches)
	if err != nil {
		return nil, nil, errDamaged
	}
	return plain, secrets, nil
}

// dataKey needs one key of the only group, or of as many groups as the file's threshold asks for.
func (f *File) dataKey(unwrap func([]Envelope) ([]byte, error)) ([]byte, error) {
	var parts [][]byte
	groups, refusal := f.tree.Metadata.KeyGroups, errNoKey
	const maxGroups = 255 // Shamir's scheme has no more parts.
	if len(groups) > maxGroups {
		return nil, errDamaged
	}
	for _, group := range groups {
		var envelopes []Envelope
		for _, key := range group {
			if envelope, usable := envelopeOf(key); usable {
				envelopes = append(envelopes, envelope)
			}
		}
		if len(envelopes) == 0 {
			continue
		}
		if part, err := unwrap(envelopes); err != nil {
			refusal = err
		} else {
			parts = append(parts, part)
		}
	}
	if len(groups) == 1 && len(parts) == 1 {
		return parts[0], nil
	}
	if len(parts) < max(f.tree.Metadata.ShamirThreshold, 2) {
		return nil, refusal
	}
	key, err := shamir.Combine(parts)
	if err != nil {
		return nil, errDamaged
	}
	return key, nil
}

// namesObject is true for the places, as SOPS writes them, that say which object a manifest is. Those cannot be hidden.
func namesObject(place string) bool {
	return slices.Contains([]string{"apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"}, place)
}

type recordingCipher struct {
	sops.Cipher
	secrets []string
}

func (c *recordingCipher) Decrypt(text string, key []byte, place string) (any, error) {
	value, err := c.Cipher.Decrypt(text, key, place)
	switch value := value.(type) {
	case nil, bool, sops.Comment:
	case []byte:
		c.secrets = append(c.secrets, string(value))
	default:
		if !namesObject(place) {
			c.secrets = append(c.secrets, fmt.Sprint(value))
		}
	}
	return value, err
}

// WithStandIns is Decrypt without a key. Each value becomes a stand-in of its type, which changes when its cipher text does.
func (f *File) WithStandIns() (plain []byte, standIns []string, err error) {
	cipher := &standInCipher{}
	if _, err := f.tree.Decrypt(nil, cipher); err != nil {
		return nil, nil, errDamaged
	}
	if cipher.hidesNames {
		return nil, nil, ErrNamesEncrypted
	}
	return f.emit(cipher.standIns)
}

type standInCipher struct {
	sops.Cipher
	standIns   []string
	hidesNames bool
}

func (c *standInCipher) Decrypt(text string, _ []byte, place string) (any, error) {
	sum := sha256.Sum256([]byte(text))
	// At sixteen letters and digits, it is also valid base64.
	var standIn any = fmt.Sprintf("encrypted%x", sum)[:16]
	switch _, kind, _ := strings.Cut(text, ",type:"); {
	case text == "":
		return "", nil
	case !strings.HasPrefix(text, CipherMark):
		return nil, errDamaged
	case kind == "comment]":
		return sops.Comment{}, nil
	case kind == "bool]":
		return false, nil
	case kind == "int]", kind == "float]":
		standIn = 10000 + int(sum[0])<<7 + int(sum[1])
	}
	c.hidesNames, c.standIns = c.hidesNames || namesObject(place), append(c.standIns, fmt.Sprint(standIn))
	return standIn, nil
}
