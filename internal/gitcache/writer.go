package gitcache

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	unfinishedSuffix = ".unfinished"

	// objectOverhead is counted against the size limit for every object, so
	// that the limit also bounds the index of a great many empty ones.
	objectOverhead = 512
)

// Writer streams objects into a new segment, which appears in the cache
// folder whole or not at all.
type Writer struct {
	file     *os.File
	buffered *bufio.Writer
	records  map[plumbing.Hash]record
	length   int64
	limit    int64
	counted  int64
}

func newWriter(dir string, limit int64) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, NotWritable(err)
	}
	file, err := os.OpenFile(filepath.Join(dir, rand.Text()+unfinishedSuffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, NotWritable(err)
	}
	return &Writer{file: file, buffered: bufio.NewWriterSize(file, 64<<10), records: map[plumbing.Hash]record{}, limit: limit}, nil
}

// add stores the size bytes that fill writes, and returns their Git hash. After
// an error the writer can only be discarded.
func (w *Writer) add(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (plumbing.Hash, error) {
	if size < 0 || size > w.limit-w.counted-objectOverhead {
		return plumbing.ZeroHash, TooLarge(w.limit)
	}
	w.counted += size + objectOverhead

	// A bufio.Writer keeps its first error, so Flush reports for all writes.
	sum, hasher := crc32.NewIEEE(), plumbing.NewHasher(kind, size)
	summed := io.MultiWriter(w.buffered, sum)
	_, _ = summed.Write(binary.BigEndian.AppendUint64([]byte{byte(kind)}, uint64(size)))
	content := &exactWriter{to: io.MultiWriter(summed, hasher), left: size}
	fillErr := fill(content)
	hash := hasher.Sum()
	_, _ = summed.Write(hash[:])
	_, _ = w.buffered.Write(sum.Sum(nil))
	switch err := w.buffered.Flush(); {
	case err != nil:
		return plumbing.ZeroHash, NotWritable(err)
	case fillErr != nil:
		return plumbing.ZeroHash, fillErr
	case content.left != 0:
		return plumbing.ZeroHash, io.ErrUnexpectedEOF
	}
	rec := record{kind: kind, offset: w.length + headerBytes, size: size}
	w.records[hash] = rec
	w.length += rec.bytesOnDisk()
	return hash, nil
}

// Copy stores the next size bytes of r.
func (w *Writer) Copy(kind plumbing.ObjectType, size int64, r io.Reader) (plumbing.Hash, error) {
	return w.add(kind, size, func(to io.Writer) error {
		_, err := io.CopyN(to, r, size)
		return err
	})
}

// written returns the objects added so far, for reading.
func (w *Writer) written() *segment {
	return &segment{path: w.file.Name(), file: w.file, records: w.records}
}

// finish does not wait for the disk: a segment that a power cut tears fails its
// checks at the next start, and is fetched again.
func (w *Writer) finish() (*segment, error) {
	s := w.written()
	s.path = strings.TrimSuffix(s.path, unfinishedSuffix) + segmentSuffix
	var err error
	if s.info, err = w.file.Stat(); err != nil {
		w.discard()
		return nil, NotWritable(err)
	}
	// This fails if the folder was deleted meanwhile. The descriptor is still
	// good, and the next repair puts its content back on disk.
	_ = os.Rename(w.file.Name(), s.path)
	return s, nil
}

func (w *Writer) discard() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

// exactWriter refuses more bytes than were announced.
type exactWriter struct {
	to   io.Writer
	left int64
}

func (w *exactWriter) Write(p []byte) (int, error) {
	if int64(len(p)) > w.left {
		return 0, fmt.Errorf("%w: an object is longer than announced", errMalformedPack)
	}
	w.left -= int64(len(p))
	return w.to.Write(p)
}
