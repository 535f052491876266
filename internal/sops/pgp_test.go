package sops

import (
	"bytes"
	"io"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/getsops/sops/v3/pgp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func armoured(t *testing.T, kind string, write func(io.Writer) error) []byte {
	var text bytes.Buffer
	out, err := armor.Encode(&text, kind, nil)
	require.NoError(t, err)
	require.NoError(t, write(out))
	require.NoError(t, out.Close())
	return text.Bytes()
}

func TestOpenPGPKeyOfADecryptionSecretOpensItsFiles(t *testing.T) {
	newKey := func() *openpgp.Entity {
		key, err := openpgp.NewEntity("cluster", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
		require.NoError(t, err)
		return key
	}
	ringOf := func(key *openpgp.Entity) (Ring, error) {
		exported := armoured(t, openpgp.PrivateKeyType, func(w io.Writer) error { return key.SerializePrivateWithoutSigning(w, nil) })
		return new(Keys).For("ks:a/b", Confinement{}).WithSecret(map[string][]byte{"sops.asc": exported})
	}
	key, recipient := newKey(), pgp.NewMasterKeyFromFingerprint("ABCD")
	recipient.SetEncryptedDataKey(armoured(t, "PGP MESSAGE", func(w io.Writer) error {
		plain, err := openpgp.Encrypt(w, []*openpgp.Entity{key}, nil, nil, nil)
		require.NoError(t, err)
		_, err = plain.Write(make([]byte, 32))
		require.NoError(t, err)
		return plain.Close()
	}))
	file := fileFor(t, "data: {password: plaintext}", recipient)

	ring, err := ringOf(key)
	require.NoError(t, err)
	assert.NoError(t, open(t, ring, file))
	ring, err = ringOf(newKey())
	require.NoError(t, err)
	assert.ErrorContains(t, open(t, ring, file), "OpenPGP")

	require.NoError(t, key.EncryptPrivateKeys([]byte("phrase"), nil))
	_, err = ringOf(key)
	assert.ErrorContains(t, err, `"sops.asc" of the decryption Secret: its OpenPGP key has a passphrase`)
	_, err = ring.WithSecret(map[string][]byte{"sops.asc": []byte("text")})
	assert.ErrorContains(t, err, "it is no OpenPGP key")
}
