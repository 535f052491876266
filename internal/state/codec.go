package state

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
)

const (
	// blobKey holds a ConfigMap's content as compressed JSON.
	blobKey = "content.json.zst"
	// maxBlob leaves a margin under a ConfigMap's limit of 1 MiB.
	maxBlob = 900 << 10
	// maxContent stops a damaged or hostile blob from taking all memory.
	maxContent = 256 << 20
)

// The window spans a whole record, so the baseline, which mostly repeats the
// declared fields before it, takes little more room than its differences.
// Valid options cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxContent))
		return decoder
	})
)

func pack[T any](content T) ([]byte, error) {
	data, err := json.Marshal(content)
	if err != nil {
		return nil, fmt.Errorf("encode state: %w", err)
	}
	return encoder().EncodeAll(data, nil), nil
}

func decompress[T any](blob []byte) (content T, err error) {
	data, err := decoder().DecodeAll(blob, nil)
	if err == nil {
		err = json.Unmarshal(data, &content)
	}
	if err != nil {
		return *new(T), err
	}
	return content, nil
}

func unpack[T any](configMap *corev1.ConfigMap) (T, error) {
	content, err := decompress[T](configMap.BinaryData[blobKey])
	if err != nil {
		return content, fmt.Errorf("ConfigMap %s/%s is damaged: %w", configMap.Namespace, configMap.Name, err)
	}
	return content, nil
}

func blobConfigMap(name string, blob []byte) *corev1.ConfigMap {
	configMap := &corev1.ConfigMap{BinaryData: map[string][]byte{blobKey: blob}}
	configMap.Name = name
	return configMap
}
