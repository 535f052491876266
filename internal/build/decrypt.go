package build

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/helm"
	"github.com/holdfast-gitops/holdfast/internal/recognize"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/sops"
	"github.com/holdfast-gitops/holdfast/internal/textfile"
)

// decrypt returns a file's plain content, which exists only in memory. Place is zero for a download or a packed file.
func (b *builder) decrypt(label string, place Place, data []byte) (plain []byte, ok bool) {
	plain, err := b.tryDecrypt(label, place, data)
	if err != nil {
		b.refuseEncrypted(label, err)
	}
	return plain, err == nil
}

func (b *builder) refuseEncrypted(label string, cause error) {
	b.details.NeedsKeys = b.details.NeedsKeys || errors.Is(cause, sops.ErrNamesEncrypted)
	b.problems.Addf(label, 0, "%v", cause)
}

func (b *builder) tryDecrypt(label string, place Place, data []byte) (plain []byte, err error) {
	text := recognize.MayBeEncrypted(label, data)
	if text == nil {
		return data, nil
	}
	b.memory.effects++ // Each build must ask for the key, as the answer may differ.
	parts := sops.Split(text)
	if len(parts) < 2 {
		if plain, err = b.decryptPart(label, place, text); errors.Is(err, sops.ErrPlain) {
			return data, nil
		}
		return plain, err
	}
	for _, part := range parts {
		if part.Encrypted {
			if part.Text, err = b.decryptPart(label, place, part.Text); err != nil {
				return nil, fmt.Errorf("the document at line %d: %w", part.Line, err)
			}
		}
		plain = append(append(plain, part.Before...), part.Text...)
	}
	return plain, nil
}

// decryptPart opens what one run of SOPS encrypted.
func (b *builder) decryptPart(label string, place Place, text []byte) (plain []byte, err error) {
	file, err := sops.Parse(label, text)
	var secrets []string
	switch {
	case err != nil:
		return nil, err
	case b.job.NoDecrypt:
		plain, secrets, err = file.WithStandIns()
	default:
		plain, secrets, err = b.decryptWithKeys(file, place)
	}
	b.details.Private, b.details.Sensitive = true, append(b.details.Sensitive, secrets...)
	return plain, err
}

// decryptWithKeys has the host judge by where the file really lies, whichever link led to it.
func (b *builder) decryptWithKeys(file *sops.File, place Place) (plain []byte, secrets []string, err error) {
	name := b.nameInRepository(place)
	unwrap := func(envelopes []sops.Envelope, shared bool) ([]byte, error) {
		return b.ask(Question{Verb: Unwrap, Demand: sops.Demand{Envelopes: envelopes, File: name, Shared: shared}})
	}
	return file.Decrypt(unwrap, b.job.Namespaces)
}

// readPlain is read for a file that may be encrypted.
func (b *builder) readPlain(place Place) ([]byte, bool) {
	data, ok := b.read(place)
	if !ok {
		return nil, false
	}
	return b.decrypt(b.label(place), place, data)
}

// decryptAnnotation is Flux's, for a Secret that is to hold cipher text.
const decryptAnnotation = "kustomize.toolkit.fluxcd.io/decrypt"

// decryptValues opens each value of a Secret that is a whole SOPS file, whose cipher text would replace the secret in use.
func (b *builder) decryptValues(secret Object, content fields.Object) {
	if strings.EqualFold(resource.Annotation(content, decryptAnnotation), "disabled") {
		return
	}
	open := func(key string, stored []byte) []byte {
		plain, err := b.tryDecrypt(key, Place{Name: secret.File}, stored)
		if err != nil {
			b.refuseEncrypted(textfile.Place(secret.File, secret.Line), fmt.Errorf("%s, key %s: %w", secret.identity(), key, err))
		}
		return plain
	}
	data, texts := resource.Map(content, "data"), resource.Map(content, "stringData")
	for _, key := range slices.Sorted(maps.Keys(data)) {
		encoded, _ := data[key].(string)
		if stored, err := base64.StdEncoding.DecodeString(encoded); err == nil && bytes.Contains(stored, []byte(sops.CipherMark)) {
			data[key] = base64.StdEncoding.EncodeToString(open(key, stored))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if stored, _ := texts[key].(string); strings.Contains(stored, sops.CipherMark) {
			plain := open(key, []byte(stored))
			if texts[key] = string(plain); !utf8.Valid(plain) {
				b.problems.Addf(secret.File, secret.Line, "%s, key %s: the decrypted file is not text; put it under data, in base64",
					secret.identity(), key)
			}
		}
	}
}

// ask returns an answer's data, which is nil for what is absent.
func (b *builder) ask(question Question) ([]byte, error) {
	answer := b.host(question)
	if answer.Kind == Refused {
		return nil, errors.New(answer.Refusal)
	}
	return answer.Data, nil
}

// decryptFiles opens what templates can read with .Files. A file that cannot be opened may be
// the values of another cluster, so it is a problem only if a template names it or prints it.
func (b *builder) decryptFiles(root *chart.Chart) (ok bool) {
	ok = true
	for _, c := range helm.WithDependencies(root) {
		for _, file := range c.Files {
			label := path.Join(c.ChartFullPath(), file.Name)
			plain, err := b.tryDecrypt(label, Place{}, file.Data)
			if file.Data = plain; err == nil {
				continue
			}
			file.Data = []byte(recognize.UndecryptedMark)
			namesIt := func(template *chartcommon.File) bool { return bytes.Contains(template.Data, []byte(`"`+file.Name+`"`)) }
			if slices.ContainsFunc(c.Templates, namesIt) {
				b.refuseEncrypted(label, err)
				ok = false
			}
		}
	}
	return ok
}
