package sops

import (
	"strings"

	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/azkv"
	"github.com/getsops/sops/v3/gcpkms"
	"github.com/getsops/sops/v3/hcvault"
	"github.com/getsops/sops/v3/keys"
	"github.com/getsops/sops/v3/kms"
	"github.com/getsops/sops/v3/pgp"
)

// Envelope is a data key as a file holds it, wrapped for one key. It comes from the repository, so it can
// pick among the operator's keys and no more. The role and the profile that a file may name have no place in it.
type Envelope struct {
	// Key names a key of a service as sops does, without a version. It is empty for a message of age's or of PGP's.
	Key        string
	PGP        bool
	Ciphertext string
	// Version is that of a key in Azure, and Context is the encryption context of AWS.
	Version string
	Context map[string]string
}

// envelopeOf is false for a kind of key that Holdfast does not use.
func envelopeOf(key keys.MasterKey) (envelope Envelope, usable bool) {
	envelope.Ciphertext = string(key.EncryptedDataKey())
	switch key := key.(type) {
	case *sopsage.MasterKey:
		return envelope, true
	case *pgp.MasterKey:
		envelope.PGP = true
		return envelope, true
	case *kms.MasterKey:
		envelope.Key, envelope.Context = key.Arn, map[string]string{}
		for name, value := range key.EncryptionContext {
			if value != nil {
				envelope.Context[name] = *value
			}
		}
	case *gcpkms.MasterKey:
		envelope.Key = key.ResourceID
	case *azkv.MasterKey:
		envelope.Key, envelope.Version = azureName(key.VaultURL, key.Name), key.Version
	case *hcvault.MasterKey:
		envelope.Key = vaultName(key.VaultAddress, key.EnginePath, key.KeyName)
	}
	return envelope, envelope.Key != ""
}

// azureName is in lower case, since Azure ignores the case of both parts.
func azureName(vault, key string) string {
	return strings.ToLower(strings.TrimRight(vault, "/") + "/keys/" + key)
}

func vaultName(address, engine, key string) string {
	return strings.ToLower(strings.TrimRight(address, "/")) + "/v1/" + strings.Trim(engine, "/") + "/keys/" + key
}
