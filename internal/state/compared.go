package state

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WriteCompared stores the listings of the paths that are never applied, and so have no inventory. It makes no request
// if they are unchanged. They only serve the command line, so listings that do not fit are left out.
func (s *Store) WriteCompared(ctx context.Context, listings Listings) error {
	name := s.Instance.Name(string(comparedRecord))
	blob, err := pack(listings)
	if err != nil {
		return err
	} else if len(listings) == 0 || len(blob) > maxBlob {
		return s.remove(ctx, name)
	}
	return s.put(ctx, blobConfigMap(name, blob), comparedRecord)
}

func (s *Store) readCompared(ctx context.Context) (Listings, error) {
	configMap, err := s.configMaps().Get(ctx, s.Instance.Name(string(comparedRecord)), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Listings{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the state in namespace %s: %w", s.Instance.Namespace, err)
	} else if err := checkFormat(configMap.ObjectMeta); err != nil {
		return nil, err
	}
	return unpack[Listings](configMap)
}
