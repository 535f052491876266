package sops

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
)

// parsePGPKeys reads what `gpg --export-secret-keys --armor` writes. A public key, which Flux takes too, opens nothing.
func parsePGPKeys(file []byte) (openpgp.EntityList, error) {
	keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(file))
	if err != nil {
		return nil, errors.New("it is no OpenPGP key; give one as gpg --export-secret-keys --armor writes it")
	}
	for _, key := range keys.DecryptionKeys() {
		if key.PrivateKey.Encrypted {
			return nil, errors.New("its OpenPGP key has a passphrase; export it without one")
		}
	}
	return keys, nil
}

// openPGP returns nil if none of the keys opens an envelope.
func openPGP(keys openpgp.EntityList, envelopes []Envelope) []byte {
	for _, e := range envelopes {
		block, err := armor.Decode(strings.NewReader(e.Ciphertext))
		if !e.PGP || err != nil {
			continue
		}
		if message, err := openpgp.ReadMessage(block.Body, keys, nil, nil); err == nil && message.IsEncrypted {
			if key, err := io.ReadAll(io.LimitReader(message.UnverifiedBody, maxDataKey)); err == nil {
				return key
			}
		}
	}
	return nil
}
