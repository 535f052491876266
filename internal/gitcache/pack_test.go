package gitcache

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"io"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// backwardsPack holds a delta and only then its base, which Git never sends but
// the format allows. The sizes must be below 16, to fit the one-byte headers.
func backwardsPack(base, result []byte) []byte {
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x02")
	add := func(kind plumbing.ObjectType, reference, content []byte) {
		pack.WriteByte(byte(kind)<<4 | byte(len(content)))
		pack.Write(reference)
		deflate := zlib.NewWriter(pack)
		_, _ = deflate.Write(content)
		_ = deflate.Close()
	}
	baseHash := plumbing.ComputeHash(plumbing.BlobObject, base)
	add(plumbing.REFDeltaObject, baseHash[:], packfile.DiffDelta(base, result))
	add(plumbing.BlobObject, nil, base)
	sum := sha1.Sum(pack.Bytes())
	return append(pack.Bytes(), sum[:]...)
}

func TestADeltaMayComeBeforeItsBase(t *testing.T) {
	out, err := newWriter(t.TempDir(), 1<<20)
	require.NoError(t, err)
	defer out.discard()
	require.NoError(t, out.Unpack(t.Context(), bytes.NewBuffer(backwardsPack([]byte("old"), []byte("new"))), nil))
	data, err := Objects{out.written()}.Blob(plumbing.ComputeHash(plumbing.BlobObject, []byte("new")))
	require.NoError(t, err)
	assert.Equal(t, "new", string(data))
}

func FuzzUnpack(f *testing.F) {
	f.Add(backwardsPack([]byte("old"), []byte("new")))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, pack []byte) {
		const limit = 1 << 20
		out, err := newWriter(dir, limit)
		require.NoError(t, err)
		defer out.discard()
		err = out.Unpack(t.Context(), bytes.NewBuffer(pack), nil)
		require.LessOrEqual(t, out.length, int64(limit))
		if err == nil {
			records, err := scanRecords(io.NewSectionReader(out.file, 0, out.length))
			require.NoError(t, err)
			require.Equal(t, out.records, records)
		}
	})
}

// Whatever go-git's in-memory patcher accepts must give the same result here.
func FuzzApplyDelta(f *testing.F) {
	base := bytes.Repeat([]byte("replicas: 1\nimage: web\n"), 20)
	f.Add(base, packfile.DiffDelta(base, append([]byte("kind: Deployment\n"), base[30:]...)))
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		instructions := bufio.NewReader(bytes.NewReader(delta))
		size, err := readDeltaHeader(instructions, int64(len(base)))
		if err != nil || size > 1<<20 {
			return
		}
		var got bytes.Buffer
		err = applyDelta(&exactWriter{to: &got, left: size}, io.NewSectionReader(bytes.NewReader(base), 0, int64(len(base))), instructions)
		if want, wantErr := packfile.PatchDelta(base, delta); wantErr == nil {
			require.NoError(t, err)
			require.Equal(t, string(want), got.String())
		}
	})
}

func FuzzScanRecords(f *testing.F) {
	f.Add([]byte("\x03\x00\x00\x00\x00\x00\x00\x00\x01a" + strings.Repeat("x", footerBytes)))
	f.Fuzz(func(t *testing.T, file []byte) {
		records, _ := scanRecords(bytes.NewReader(file))
		for _, rec := range records {
			require.LessOrEqual(t, rec.offset+rec.size, int64(len(file)))
		}
	})
}
