package state

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/status"
)

// ReadStatus returns the stored status, which has no paths before the first sync.
func (s *Store) ReadStatus(ctx context.Context) (status.Cluster, error) {
	return s.readStatus(ctx, statusRecord)
}

// ReadScanned returns what scans have found where there is no status yet.
func (s *Store) ReadScanned(ctx context.Context) (status.Cluster, error) {
	return s.readStatus(ctx, scanRecord)
}

func (s *Store) readStatus(ctx context.Context, kind recordType) (status.Cluster, error) {
	configMap, err := s.configMaps().Get(ctx, s.Instance.Name(string(kind)), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return status.Cluster{Paths: []status.Path{}}, nil
	}
	if err != nil {
		return status.Cluster{}, fmt.Errorf("read the status in namespace %s: %w", s.Instance.Namespace, err)
	}
	return StatusIn(configMap)
}

// WriteStatus stores the status in one request, or none if it is unchanged. One
// that does not fit loses its drift values first, and then the ends of its lists.
func (s *Store) WriteStatus(ctx context.Context, cluster status.Cluster) error {
	return s.writeStatus(ctx, cluster, statusRecord)
}

// WriteScanned is kept apart from the status, since to have one of those is to be an installation.
func (s *Store) WriteScanned(ctx context.Context, cluster status.Cluster) error {
	return s.writeStatus(ctx, cluster, scanRecord)
}

func (s *Store) writeStatus(ctx context.Context, cluster status.Cluster, kind recordType) error {
	blob, err := pack(cluster)
	for limit := 1 << 16; err == nil && len(blob) > maxBlob && limit > 0; limit /= 4 {
		blob, err = pack(shortened(cluster, limit))
	}
	if err != nil {
		return err
	}
	return s.put(ctx, blobConfigMap(s.Instance.Name(string(kind)), blob), kind)
}

func shortened(cluster status.Cluster, limit int) status.Cluster {
	cluster.Paths = slices.Clone(cluster.Paths)
	for i := range cluster.Paths {
		path := &cluster.Paths[i]
		path.Drifted = withoutValues(cut(path.Drifted, limit, &path.Omitted), limit, &path.Omitted)
		path.Overwritten = withoutValues(cut(path.Overwritten, limit, &path.Omitted), limit, &path.Omitted)
		path.Pending = cut(path.Pending, limit, &path.Omitted)
		path.Held = cut(path.Held, limit, &path.Omitted)
		path.Unknown = cut(path.Unknown, limit, &path.Omitted)
		path.Notes = cut(path.Notes, limit, &path.Omitted)
		if path.LastRevert != nil {
			path.LastRevert = &withoutValues([]status.Drift{*path.LastRevert}, limit, &path.Omitted)[0]
		}
	}
	return cluster
}

func cut[T any](list []T, limit int, omitted *int) []T {
	*omitted += max(len(list)-limit, 0)
	return slices.Clone(list[:min(len(list), limit)])
}

func withoutValues(drifts []status.Drift, limit int, omitted *int) []status.Drift {
	for i := range drifts {
		changes := cut(drifts[i].Changes, limit, omitted)
		for j := range changes {
			changes[j] = changes[j].WithoutValues()
		}
		drifts[i].Changes = changes
	}
	return drifts
}

// StatusSelector selects the status of every cluster in a namespace.
const StatusSelector = recordLabel + "=" + string(statusRecord)

// StatusIn reads the status that a ConfigMap holds.
func StatusIn(configMap *corev1.ConfigMap) (status.Cluster, error) {
	if err := checkFormat(configMap.ObjectMeta); err != nil {
		return status.Cluster{}, err
	}
	return unpack[status.Cluster](configMap)
}

// ReadFleet returns the status of every cluster whose state is in the namespace, by name.
func (s *Store) ReadFleet(ctx context.Context) (clusters []status.Cluster, err error) {
	list, err := s.configMaps().List(ctx, metav1.ListOptions{LabelSelector: StatusSelector})
	if err != nil {
		return nil, fmt.Errorf("read the status in namespace %s: %w", s.Instance.Namespace, err)
	}
	for i := range list.Items {
		cluster, err := StatusIn(&list.Items[i])
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, cluster)
	}
	slices.SortFunc(clusters, func(a, b status.Cluster) int { return strings.Compare(a.Cluster, b.Cluster) })
	return clusters, nil
}
