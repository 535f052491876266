package gitcache

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

var errMalformedDelta = fmt.Errorf("%w: a delta does not fit its base", errMalformedPack)

// readDeltaHeader returns the size of the object that the delta makes.
func readDeltaHeader(delta *bufio.Reader, baseSize int64) (int64, error) {
	declaredBaseSize, err := binary.ReadUvarint(delta)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errMalformedDelta, err)
	}
	size, err := binary.ReadUvarint(delta)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errMalformedDelta, err)
	}
	if declaredBaseSize != uint64(baseSize) || size > math.MaxInt64 {
		return 0, errMalformedDelta
	}
	return int64(size), nil
}

// applyDelta follows the instructions after a delta's header, as
// gitformat-pack(5) defines them, holding neither base nor result in memory.
func applyDelta(to io.Writer, base *io.SectionReader, delta *bufio.Reader) error {
	const copyFromBase = 0x80
	for {
		op, err := delta.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case op&copyFromBase != 0:
			err = copyRange(to, base, op, delta)
		case op != 0:
			_, err = io.CopyN(to, delta, int64(op))
		default:
			err = errMalformedDelta
		}
		if err != nil {
			return err
		}
	}
}

// copyRange reads a four-byte offset and a three-byte size, little-endian, of
// which only the bytes flagged in op are present.
func copyRange(to io.Writer, base *io.SectionReader, op byte, delta *bufio.Reader) (err error) {
	var operands [8]byte
	for i := range 7 {
		if op&(1<<i) == 0 {
			continue
		}
		if operands[i], err = delta.ReadByte(); err != nil {
			return fmt.Errorf("%w: %w", errMalformedDelta, err)
		}
	}
	offset, size := int64(binary.LittleEndian.Uint32(operands[:4])), int64(binary.LittleEndian.Uint32(operands[4:]))
	if size == 0 {
		size = 1 << 16
	}
	if offset+size > base.Size() {
		return errMalformedDelta
	}
	_, err = io.CopyN(to, io.NewSectionReader(base, offset, size), size)
	return err
}
