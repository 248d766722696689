package report

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Format is a way to write a report.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	SARIF    Format = "sarif"
)

// ParseFormat returns the format of that name.
func ParseFormat(name string) (Format, error) {
	if !slices.Contains([]Format{Text, JSON, Markdown, SARIF}, Format(name)) {
		return "", problem.New(problem.Invalid, "unknown_format",
			"%q is not a report format. Choose text, json, markdown or sarif.", name)
	}
	return Format(name), nil
}

// Options adjusts what [Write] writes. Its zero value is valid.
type Options struct {
	// MaxBytes limits the size of Markdown by shortening its lists. The verdict and the counts are always kept, and
	// take under 1,000 bytes. Zero means no limit.
	MaxBytes int
	// Source is the path of the plan file, which SARIF results point at.
	Source string
}

// Write writes a report in the given format.
func Write(w io.Writer, format Format, report Report, options Options) error {
	var text string
	switch format {
	case JSON:
		return writeJSON(w, report)
	case SARIF:
		return writeJSON(w, toSARIF(report, options.Source))
	case Markdown:
		text = toMarkdown(report, options.MaxBytes)
	case Text:
		text = toText(report)
	default:
		_, err := ParseFormat(string(format))
		return err
	}
	_, err := io.WriteString(w, text)
	return err
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
