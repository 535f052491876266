// Package digest names content by its SHA-256. Many such names are stored, so the result must never change.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
)

// Length is that of a whole digest. Callers that need a short name take a prefix.
const Length = 2 * sha256.Size

// Of returns the digest in hexadecimal. It has no key, so it does not hide a value that can be guessed.
func Of[T ~string | ~[]byte](content T) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:])
}
