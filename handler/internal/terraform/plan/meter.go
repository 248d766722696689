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

// The limits on a plan that the service is sent. They are lower than on a user's own machine, because all plans share
// one instance's memory.
const (
	// MaxSentSize is the most bytes, after inflating.
	MaxSentSize = memory.MaxUpload
	// MaxNeed is the most memory that judging it may need.
	MaxNeed = memory.MaxLease
)

// ReadWithin is [Reading.Read] for the service. It reserves the memory that judging the plan needs, and refuses a plan
// that needs too much. Redact the plan with [Plan.RedactedWithin].
func (how Reading) ReadWithin(ctx context.Context, r io.Reader) (*Plan, error) {
	data, err := how.readAllWithin(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	return how.ParseWithin(ctx, data)
}

// ParseWithin is [Reading.ReadWithin] for a file whose bytes are reserved. They must not change afterwards.
func (how Reading) ParseWithin(ctx context.Context, data []byte) (_ *Plan, err error) {
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		inflated, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = how.readAllWithin(ctx, inflated)
		}
		if err != nil {
			return nil, explainInflating(err)
		}
	}
	m := newMeter(ctx, 0, int64(len(data)))
	if how.Stored {
		m.limit = math.MaxInt64
	}
	defer catch(&err)
	// Two large plans that both started to decode could meet halfway, where one would have to give up.
	m.reserveUpTo(usualNeed * int64(len(data)))
	m.add(len(data))
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	if len(text) != len(data) {
		m.add(len(text))
	}
	m.add(perBracket * (bytes.Count(text, []byte("{")) + bytes.Count(text, []byte("["))))
	p, err := how.parse(text, m)
	if err != nil {
		return nil, err
	}
	m.spendOnChanges(p.doc)
	p.need, p.reserved = m.need, m.reserved
	return p, nil
}

func (how Reading) readAllWithin(ctx context.Context, r io.Reader) ([]byte, error) {
	limit := int64(MaxSentSize)
	if how.Stored {
		limit = MaxSize
	}
	data, err := memory.ReadAll(ctx, r, limit)
	if errors.Is(err, memory.ErrTooLarge) {
		return nil, problem.New(problem.TooLarge, "plan_too_large",
			"the plan is larger than the service's limit of %d MiB. %s", limit>>20, smallerAdvice)
	}
	return data, err
}

const smallerAdvice = "Split the configuration into smaller root modules, or judge the plan with `plangate check`."

// RedactedWithin is [Plan.Redacted] for a plan that [Reading.ReadWithin] returned. How much memory redaction needs
// shows only as the secrets are found.
func (p *Plan) RedactedWithin(ctx context.Context, how Redaction) (_ *Plan, _ *Scrubber, err error) {
	defer catch(&err)
	how.meter = newMeter(ctx, p.need, p.reserved)
	how.meter.spendOnMarks(p.doc)
	redacted, scrubber := p.Redacted(how)
	return redacted, scrubber, nil
}

// meter adds up the memory that a plan needs, and keeps it reserved. The sum depends only on the plan, so a plan that
// is too large is so on any instance at any time. A nil meter counts nothing.
type meter struct {
	reserve               func(bytes int64) error
	need, reserved, limit int64
}

func newMeter(ctx context.Context, need, reserved int64) *meter {
	reserve := func(bytes int64) error { return memory.Reserve(ctx, bytes) }
	return &meter{reserve: reserve, need: need, reserved: reserved, limit: MaxNeed}
}

// refusal is how a meter leaves the walk of a document from any depth. [catch] turns it into an error again.
type refusal struct{ error }

func (m *meter) add(bytes int) {
	if m == nil {
		return
	}
	m.need += int64(bytes)
	if m.need > m.limit {
		panic(refusal{problem.New(problem.TooLarge, "plan_too_large", "the plan needs more than the service's limit of "+
			"%d MiB of memory: it has too many different values, changes or secrets, or too long a string. %s",
			MaxNeed>>20, smallerAdvice)})
	}
	if m.need > m.reserved {
		// A little ahead, to ask seldom.
		m.reserveUpTo(m.need + m.need/16)
	}
}

// expect checks and reserves memory ahead of the call of add that will count it.
func (m *meter) expect(bytes int) {
	m.add(bytes)
	m.add(-bytes)
}

func (m *meter) reserveUpTo(total int64) {
	if err := m.reserve(total - m.reserved); err != nil {
		panic(refusal{err})
	}
	m.reserved = total
}

// spendOnCopy returns edited, and counts it unless it is the original itself.
func (m *meter) spendOnCopy(original, edited any) any {
	if m != nil && !same(original, edited) {
		m.add(sizeOfCopy(edited))
	}
	return edited
}

// spendOnDraft is spendOnCopy for a copy that scrubbing replaces, and that Rego therefore never sees.
func (m *meter) spendOnDraft(original, edited any) any {
	if m != nil && !same(original, edited) {
		m.add(sizeOfCopy(edited) / 2)
	}
	return edited
}

func catch(err *error) {
	cause := recover()
	if r, ok := cause.(refusal); ok {
		*err = r.error
	} else if cause != nil {
		panic(cause)
	}
}
