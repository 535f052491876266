package gitcache

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// maxWaitingBytes caps the deltas held in memory because they came before their
// base. Git itself always sends the base first.
const maxWaitingBytes = 64 << 20

var errMalformedPack = errors.New("the server sent a malformed pack")

// unpacker streams a pack into a segment. go-git's own parser is not used
// because it holds each object in memory at whatever size the server declares,
// and because its clone cannot take thin packs.
type unpacker struct {
	out      *Writer
	bases    Objects // the segment being written, and the cache for thin packs
	atOffset map[int64]plumbing.Hash

	waiting      []waitingDelta
	waitingBytes int64
}

type waitingDelta struct {
	header *packfile.ObjectHeader
	delta  []byte
}

// Unpack stores the objects of a pack. The bases of its deltas may be among cached.
func (w *Writer) Unpack(ctx context.Context, pack io.Reader, cached Objects) error {
	u := &unpacker{out: w, bases: cached.with(w.written()), atOffset: map[int64]plumbing.Hash{}}
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	for range count {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := u.next(scanner); err != nil {
			return err
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return err
	}
	return u.resolveWaiting(ctx)
}

func (u *unpacker) next(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	switch header.Type {
	case plumbing.CommitObject, plumbing.TreeObject, plumbing.BlobObject, plumbing.TagObject:
		u.atOffset[header.Offset], err = u.out.add(header.Type, header.Length, func(to io.Writer) error {
			_, _, err := scanner.NextObject(to)
			return err
		})
		return err
	case plumbing.OFSDeltaObject, plumbing.REFDeltaObject:
		return u.nextDelta(scanner, header)
	default:
		return fmt.Errorf("%w: unknown object type %d", errMalformedPack, header.Type)
	}
}

func (u *unpacker) nextDelta(scanner *packfile.Scanner, header *packfile.ObjectHeader) error {
	delta, err := scanner.ReadObject()
	if err != nil {
		return err
	}
	defer func() { _ = delta.Close() }()
	if resolved, err := u.resolve(header, delta); resolved || err != nil {
		return err
	}
	if header.Length < 0 || header.Length > maxWaitingBytes-u.waitingBytes-objectOverhead {
		return fmt.Errorf("%w: too many deltas lack their base", errMalformedPack)
	}
	u.waitingBytes += header.Length + objectOverhead
	data, err := io.ReadAll(delta)
	u.waiting = append(u.waiting, waitingDelta{header, data})
	return err
}

// resolve stores the object that a delta describes. If the base is not known
// yet, it reads nothing and returns false.
func (u *unpacker) resolve(header *packfile.ObjectHeader, delta io.Reader) (bool, error) {
	baseHash := header.Reference
	if header.Type == plumbing.OFSDeltaObject {
		baseHash = u.atOffset[header.OffsetReference]
	}
	holder, base := u.bases.find(baseHash)
	if holder == nil {
		return false, nil
	}
	instructions := bufio.NewReader(delta)
	size, err := readDeltaHeader(instructions, base.size)
	if err != nil {
		return false, err
	}
	u.atOffset[header.Offset], err = u.out.add(base.kind, size, func(to io.Writer) error {
		return applyDelta(to, holder.content(base), instructions)
	})
	return true, err
}

func (u *unpacker) resolveWaiting(ctx context.Context) error {
	for len(u.waiting) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		var still []waitingDelta
		for _, w := range u.waiting {
			resolved, err := u.resolve(w.header, bytes.NewReader(w.delta))
			if err != nil {
				return err
			}
			if !resolved {
				still = append(still, w)
			}
		}
		if len(still) == len(u.waiting) {
			return fmt.Errorf("%w: a delta lacks its base", errMalformedPack)
		}
		u.waiting = still
	}
	return nil
}
