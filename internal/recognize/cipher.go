package recognize

import (
	"bytes"
	"encoding/base64"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/lazy"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// sopsMark is in every SOPS file, whether YAML, JSON, INI or dotenv.
var sopsMark = lazy.MustCompile(`mac"?\s*[:=]\s*"?ENC\[AES256_GCM,`)

// IsEncrypted reports whether a document has the metadata of SOPS.
func IsEncrypted(root *yaml.Node) bool { return yamldoc.Field(root, "sops", "mac") != nil }

// cipherValue is a whole encrypted value in an object's JSON, as opposed to a part of some longer text.
var cipherValue = lazy.MustCompile(`[:,\[]"` + regexp.QuoteMeta(sops.CipherMark))

// HoldsCipherText reports whether an object's JSON has a value that is still encrypted.
func HoldsCipherText(object []byte) bool {
	return bytes.Contains(object, []byte(sops.CipherMark)) && cipherValue.Match(object)
}

// MayBeEncrypted returns the text of a file that has the marks of SOPS, and nil for any other.
func MayBeEncrypted(label string, data []byte) []byte {
	// The second form is UTF-16.
	if !bytes.Contains(data, []byte(sops.CipherMark)) && !bytes.Contains(data, []byte("E\x00N\x00C\x00[")) {
		return nil
	}
	text, err := textfile.Decode(label, data)
	if err != nil || !sopsMark.Match(text) {
		return nil
	}
	return text
}

// UndecryptedMark takes the place of a chart's file that cannot be decrypted, so that a template which
// uses one is noticed. Its length lets it be found in base64 too.
const UndecryptedMark = "holdfast-withheld-cipher"

// HoldsUndecrypted reports whether an object has the UndecryptedMark.
func HoldsUndecrypted(content fields.Object) bool {
	data := resource.Encode(content)
	return bytes.Contains(data, []byte(UndecryptedMark)) ||
		bytes.Contains(data, []byte(base64.StdEncoding.EncodeToString([]byte(UndecryptedMark))))
}
