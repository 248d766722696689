package memory

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// ErrTooLarge means that a reader has more bytes than the limit allows.
var ErrTooLarge = errors.New("too large")

const (
	firstChunk = 4 << 10
	maxChunk   = 1 << 20
)

// ReadAll reads at most limit bytes, and reserves memory for them as they arrive. So a sender who stalls holds only the
// memory for what they have sent, whatever size they announced.
func ReadAll(ctx context.Context, r io.Reader, limit int64) ([]byte, error) {
	reading, end := Scope(ctx)
	defer end()
	var chunks [][]byte
	var size int64
	for next := int64(firstChunk); ; next = min(2*next, maxChunk) {
		next = min(next, limit+1-size)
		if err := Reserve(reading, next); err != nil {
			return nil, err
		}
		chunk, err := fill(r, make([]byte, next))
		chunks = append(chunks, chunk)
		size += int64(len(chunk))
		switch {
		case size > limit:
			return nil, ErrTooLarge
		case err == io.EOF: //nolint:errorlint // A reader returns it as it is.
			if err := Reserve(ctx, size); err != nil {
				return nil, err
			}
			return bytes.Join(chunks, nil), nil
		case err != nil:
			return nil, err
		}
	}
}

// fill is like [io.ReadFull], but returns the reader's own error. So io.EOF means that the reader ended normally, and
// io.ErrUnexpectedEOF that it was cut off.
func fill(r io.Reader, chunk []byte) ([]byte, error) {
	for n := 0; n < len(chunk); {
		more, err := r.Read(chunk[n:])
		n += more
		if err != nil {
			return chunk[:n], err
		}
	}
	return chunk, nil
}
