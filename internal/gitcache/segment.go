package gitcache

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
)

// A segment file is a run of records, one for each Git object:
//
//	type (1 byte) | size (8) | content | Git hash (20) | CRC-32 of all before (4)
//
// Content is neither compressed nor a delta, so a read is one system call and
// a segment needs no other. The suffix carries the version of this format.
const (
	segmentSuffix = ".objects-v1"
	headerBytes   = 1 + 8
	footerBytes   = len(plumbing.ZeroHash) + crc32.Size
)

// record locates an object's content in its segment.
type record struct {
	kind   plumbing.ObjectType
	offset int64
	size   int64
}

func (r record) bytesOnDisk() int64 { return headerBytes + r.size + int64(footerBytes) }

// segment is an immutable file of objects. It is read through a descriptor that
// stays open until nothing refers to the segment, which is what keeps a Snapshot
// readable after the file has been cleaned up or deleted.
type segment struct {
	path    string
	file    *os.File
	info    fs.FileInfo // as it was when the content was known to be good
	records map[plumbing.Hash]record
	damaged atomic.Bool
}

// openSegment reads the whole file, to index it and to check every record.
func openSegment(path string) (*segment, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s := &segment{path: path, file: file}
	if s.info, err = file.Stat(); err == nil {
		s.records, err = scanRecords(bufio.NewReaderSize(file, 64<<10))
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return s, nil
}

func scanRecords(r io.Reader) (map[plumbing.Hash]record, error) {
	records := map[plumbing.Hash]record{}
	buffer := make([]byte, 32<<10)
	for offset := int64(0); ; {
		sum := crc32.NewIEEE()
		summed := io.TeeReader(r, sum)
		var header [headerBytes]byte
		if _, err := io.ReadFull(summed, header[:]); errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, errDamaged
		}
		rec := record{kind: plumbing.ObjectType(header[0]), offset: offset + headerBytes, size: int64(binary.BigEndian.Uint64(header[1:]))}
		if n, err := io.CopyBuffer(sum, io.LimitReader(r, rec.size), buffer); err != nil || n != rec.size {
			return nil, errDamaged
		}
		var hash plumbing.Hash
		if _, err := io.ReadFull(summed, hash[:]); err != nil {
			return nil, errDamaged
		}
		var stored uint32
		if err := binary.Read(r, binary.BigEndian, &stored); err != nil || stored != sum.Sum32() {
			return nil, errDamaged
		}
		records[hash] = rec
		offset += rec.bytesOnDisk()
	}
}

func (s *segment) content(rec record) *io.SectionReader {
	return io.NewSectionReader(s.file, rec.offset, rec.size)
}

// read checks the content against its hash, so damage never passes for a file.
func (s *segment) read(hash plumbing.Hash, rec record) ([]byte, error) {
	data := make([]byte, rec.size)
	if _, err := io.ReadFull(s.content(rec), data); err != nil || plumbing.ComputeHash(rec.kind, data) != hash {
		return nil, s.markDamaged()
	}
	return data, nil
}

func (s *segment) markDamaged() error {
	s.damaged.Store(true)
	return fmt.Errorf("%s: %w", s.path, errDamaged)
}

// intact reports whether nothing has written to the file or failed to read it.
func (s *segment) intact() bool {
	now, err := s.file.Stat()
	return err == nil && !s.damaged.Load() && now.Size() == s.info.Size() && now.ModTime().Equal(s.info.ModTime())
}

// onDisk reports whether the file would still be found after a restart.
func (s *segment) onDisk() bool {
	now, err := os.Stat(s.path)
	return err == nil && os.SameFile(now, s.info)
}
