package plan

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unsafe"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
)

// The limits on a plan.
const (
	// MaxSize is the largest size of a plan file in bytes, after decompression.
	MaxSize = 256 << 20
	// MaxDepth is how deeply objects and lists may nest.
	MaxDepth = 256
	// MaxValues is the most JSON values in a plan. It limits the memory for a file that consists of tiny values.
	MaxValues = 20_000_000
)

const (
	gzipMagic  = "\x1f\x8b"
	zipMagic   = "PK\x03\x04"
	whiteSpace = " \t\r\n"
)

// Read reads the output of show -json for a saved plan. The file may be compressed with gzip, may have any encoding
// that [textfile.Decode] reads, and may have the log lines of a CI wrapper around the JSON.
//
// A file that is not a usable plan is refused with a problem that says what the file is and which command to run
// instead. An error from the reader is wrapped and returned.
func Read(r io.Reader) (*Plan, error) { return ReadOptions{}.Read(r) }

// ReadOptions holds the options for reading a plan.
type ReadOptions struct {
	// Fixtures also accepts a partial plan without format_version, such as people write to test a policy. Set it only
	// for plans that are evaluated and never applied.
	Fixtures bool
	// Stored is for a plan that the service has already accepted. Such a plan is never refused for needing too much
	// memory.
	Stored bool
}

// Read is the function [Read] with these options.
func (options ReadOptions) Read(r io.Reader) (*Plan, error) {
	text, err := readText(r, MaxSize)
	if err != nil {
		return nil, err
	}
	return options.parse(text, nil)
}

func (options ReadOptions) parse(text []byte, m *meter) (*Plan, error) {
	doc, err := options.findPlan(text, m)
	if err != nil {
		return nil, err
	}
	if isFixture(doc) {
		m.add(2 * perObject * len(asList(doc["resource_changes"])))
	}
	m.add(perObject * len(asList(doc["resource_drift"])))
	doc = fillOmitted(doc)
	if err := validate(doc); err != nil {
		return nil, err
	}
	return &Plan{doc: doc}, nil
}

func readText(r io.Reader, limit int64) ([]byte, error) {
	data, err := readAll(r, limit)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		data, err = decompress(data, limit)
		if err != nil {
			return nil, err
		}
	}
	return decodeText(data)
}

func decodeText(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte(zipMagic)) {
		return nil, refuse("binary_plan", "this is a binary saved plan, or another zip archive. "+showJSONAdvice)
	}
	data, err := textfile.Decode(data)
	if problem.Code(err) == textfile.CodeCutOff {
		return nil, cutOff()
	}
	return data, err
}

// asUnchangingString returns data as a string without copying it, so data must never change afterwards. The text of a
// plan can be hundreds of megabytes, and the service's memory limits allow for only one copy.
func asUnchangingString(data []byte) string {
	return unsafe.String(unsafe.SliceData(data), len(data)) //nolint:gosec // See above.
}

func readAll(r io.Reader, limit int64) ([]byte, error) {
	size := sizeOf(r)
	if size > limit {
		return nil, tooLarge()
	}
	data, err := readSized(io.LimitReader(r, limit+1), size)
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	if int64(len(data)) > limit {
		return nil, tooLarge()
	}
	return data, nil
}

// readSized reads everything. If the size is known, it allocates only once.
func readSized(r io.Reader, size int64) ([]byte, error) {
	if size <= 0 {
		return io.ReadAll(r)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := buffer.ReadFrom(r)
	return buffer.Bytes(), err
}

// sizeOf returns the number of bytes in a reader, or 0 if the reader does not know it.
func sizeOf(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Len() int }:
		return int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

func decompress(data []byte, limit int64) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = readAll(r, limit)
	}
	return data, explainGzipError(err)
}

func explainGzipError(err error) error {
	switch {
	case err == nil || problem.Code(err) != "" || errors.Is(err, context.Canceled) ||
		errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return cutOff()
	}
	return refuse("damaged_plan", "the file starts like gzip but cannot be decompressed. Compress the plan again.")
}

// findPlan finds the plan among the other lines of a text. It reads to the end even after it has found a plan. If the
// file held two plans and only the first were evaluated, the second would escape the guardrails.
func (options ReadOptions) findPlan(data []byte, m *meter) (object, error) {
	var plan, firstOther object
	d := newDecoder(bytes.TrimRight(data, whiteSpace), m)
	text := d.text
	for start := nextObject(text, 0); start >= 0; start = nextObject(text, d.offset) {
		value, err := d.decode(start)
		if err == nil && continuesAsJSON(text[d.offset:]) {
			// A stray brace ended the object early. The rest of the plan must not be mistaken for log lines.
			err = errSyntax
		}
		doc := asObject(value)
		usable := isPlan(doc) || options.Fixtures && isFixture(doc)
		switch {
		case err != nil:
			if err := explainDecodeError(text, start, d.offset, err); err != nil {
				return nil, err
			}
		case !usable:
			if firstOther == nil {
				firstOther = doc
			}
		case plan != nil && !equal(plan, doc):
			return nil, refuse("several_plans", "the file holds more than one plan. Save and check each on its own.")
		default:
			plan = doc
		}
	}
	if plan == nil {
		return nil, notAPlan(text, firstOther)
	}
	return plan, nil
}

// continuesAsJSON reports whether the text that follows a complete object looks like the rest of that object.
func continuesAsJSON(rest string) bool {
	rest = strings.TrimLeft(rest, whiteSpace)
	return rest != "" && strings.ContainsAny(rest[:1], ",}]")
}

// nextObject returns the offset of the next JSON object that starts a line, or of the next plan that follows a prefix
// such as a timestamp. It returns -1 if there is none.
func nextObject(text string, at int) int {
	for at < len(text) {
		rest := strings.TrimLeft(text[at:], whiteSpace+"\ufeff")
		at = len(text) - len(rest)
		if strings.HasPrefix(rest, "{") {
			return at
		}
		// The wrapper that setup-terraform and setup-opentofu install repeats the output, escaped, in GitHub workflow
		// commands. Those lines are skipped.
		isCommand := strings.HasPrefix(rest, "::")
		for ; at < len(text) && text[at] != '\n'; at++ {
			if text[at] == '{' && !isCommand && strings.HasPrefix(text[at:], `{"format_version"`) {
				return at
			}
		}
	}
	return -1
}

func isPlan(doc object) bool {
	_, versioned := doc["format_version"]
	return versioned && (doc["planned_values"] != nil || doc["resource_changes"] != nil ||
		doc["output_changes"] != nil || doc["errored"] != nil)
}
