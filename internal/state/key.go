package state

import (
	"bytes"
	"context"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

const (
	keyField = "key"
	keyBytes = 32
)

// Sealer returns the sealer for the instance's key. Where there is no usable key
// it makes one, which only the writer stores; records sealed with another are then
// left out by Load.
func (s *Store) Sealer(ctx context.Context, writer bool) (fields.Sealer, error) {
	data, err := s.readSecret(ctx, s.KeyName())
	if err != nil && (writer || !apierrors.IsForbidden(err)) {
		return fields.Sealer{}, err
	}
	if key := data[keyField]; len(key) == keyBytes {
		s.key = key
		return fields.NewSealer(key), nil
	}
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // It never fails.
	if !writer {
		return fields.NewSealer(key), nil
	}
	s.key = key
	return fields.NewSealer(key), s.writeKey(ctx)
}

// KeyName names the Secret that holds the key.
func (s *Store) KeyName() string { return s.Instance.Name("key") }

// RepairKey writes the key again unless live, which a watch shows, holds it. It reports whether it had to.
func (s *Store) RepairKey(ctx context.Context, live *corev1.Secret) (bool, error) {
	if bytes.Equal(live.Data[keyField], s.key) {
		return false, nil
	}
	if err := checkFormat(live.ObjectMeta); err != nil {
		return false, err
	}
	return true, s.writeKey(ctx)
}

func (s *Store) writeKey(ctx context.Context) error {
	return s.writeSecret(ctx, s.KeyName(), keyRecord, map[string][]byte{keyField: s.key}, false)
}

// keyID tells keys apart without giving them away.
func keyID(sealer fields.Sealer) string { return sealer.Digest([]byte("key id")) }
