package state

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Identity is how the admission webhook proves itself, and recognises the API server.
type Identity struct {
	// Certificate and Key are PEM.
	Certificate, Key []byte
	Token            string
	// Writer is the address at which a standby reaches the lease holder's webhook, or "".
	Writer string
}

const (
	tokenField  = "token"
	writerField = "writer"
)

// IdentityIn reads the data of its Secret.
func IdentityIn(data map[string][]byte) Identity {
	return Identity{data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], string(data[tokenField]), string(data[writerField])}
}

// ReadIdentity returns the zero one where none is stored.
func (s *Store) ReadIdentity(ctx context.Context) (Identity, error) {
	data, err := s.readSecret(ctx, s.Instance.Name("admission"))
	return IdentityIn(data), err
}

// WriteIdentity stores it.
func (s *Store) WriteIdentity(ctx context.Context, identity Identity) error {
	return s.writeSecret(ctx, s.Instance.Name("admission"), admissionRecord, map[string][]byte{
		corev1.TLSCertKey: identity.Certificate, corev1.TLSPrivateKeyKey: identity.Key,
		tokenField: []byte(identity.Token), writerField: []byte(identity.Writer),
	}, false)
}

// readSecret returns nil for one that is missing.
func (s *Store) readSecret(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := s.secrets().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s/%s: %w", s.Instance.Namespace, name, err)
	}
	return secret.Data, checkFormat(secret.ObjectMeta)
}

func (s *Store) writeSecret(ctx context.Context, name string, kind recordType, data map[string][]byte, exists bool) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	s.mark(&secret.ObjectMeta, kind)
	if _, err := upsert(ctx, s.secrets(), secret, exists); err != nil {
		return fmt.Errorf("write Secret %s/%s: %w", s.Instance.Namespace, name, err)
	}
	return nil
}
