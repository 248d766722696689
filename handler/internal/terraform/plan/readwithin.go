package plan

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// The limits on a plan that is sent to the service. They are lower than the limits on a user's own machine, because all
// requests share the memory of one instance.
const (
	// MaxSentSize is the largest size in bytes, after decompression.
	MaxSentSize = memory.MaxUpload
	// MaxNeed is the most memory that evaluating the plan may need.
	MaxNeed = memory.MaxLease
)

// ReadWithin is [Reading.Read] within the service's memory budget. It reserves the memory that evaluating the plan will
// need, and refuses a plan that needs too much. Redact the result with [Plan.RedactedWithin].
func (options ReadOptions) ReadWithin(ctx context.Context, r io.Reader) (*Plan, error) {
	data, err := options.readAllWithin(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	return options.ParseWithin(ctx, data)
}

// ParseWithin is [Reading.ReadWithin] for a file that is already in memory and reserved. The plan points into data, so
// the caller must not change data afterwards.
func (options ReadOptions) ParseWithin(ctx context.Context, data []byte) (_ *Plan, err error) {
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		inflated, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = options.readAllWithin(ctx, inflated)
		}
		if err != nil {
			return nil, explainGzipError(err)
		}
	}
	m := newMeter(ctx, 0, int64(len(data)))
	if options.Stored {
		m.limit = math.MaxInt64
	}
	defer recoverAbort(&err)
	// The typical amount is reserved at the start. Otherwise two large plans could each get half of the memory, and one
	// of them would have to give up.
	m.reserveUpTo(typicalNeedPerByte * int64(len(data)))
	m.add(len(data))
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	if len(text) != len(data) {
		m.add(len(text))
	}
	m.add(perBracket * (bytes.Count(text, []byte("{")) + bytes.Count(text, []byte("["))))
	p, err := options.parse(text, m)
	if err != nil {
		return nil, err
	}
	m.addChanges(p.doc)
	p.need, p.reserved = m.need, m.reserved
	return p, nil
}

func (options ReadOptions) readAllWithin(ctx context.Context, r io.Reader) ([]byte, error) {
	limit := int64(MaxSentSize)
	if options.Stored {
		limit = MaxSize
	}
	data, err := memory.ReadAll(ctx, r, limit)
	if errors.Is(err, memory.ErrTooLarge) {
		return nil, problem.New(problem.TooLarge, "plan_too_large",
			"the plan is larger than the service's limit of %d MiB. %s", limit>>20, tooLargeAdvice)
	}
	return data, err
}

const tooLargeAdvice = "Split the configuration into smaller root modules, or evaluate the plan with `plangate check`."

// RedactedWithin is [Plan.Redacted] for a plan that [Reading.ReadWithin] returned. It reserves more memory as it goes,
// because the amount depends on the secrets that it finds.
func (p *Plan) RedactedWithin(ctx context.Context, options Redaction) (_ *Plan, _ *Scrubber, err error) {
	defer recoverAbort(&err)
	options.meter = newMeter(ctx, p.need, p.reserved)
	options.meter.addAllMarks(p.doc)
	redacted, scrubber := p.Redacted(options)
	return redacted, scrubber, nil
}
