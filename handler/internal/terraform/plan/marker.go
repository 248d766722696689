package plan

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
)

const (
	// MarkerPrefix starts every marker, which is the text that replaces a secret. A string that contains the prefix is
	// wholly or partly redacted.
	MarkerPrefix = "[redacted"
	// Marker replaces a secret when the redaction has no key. With a key, a marker has the form [redacted:DIGEST].
	Marker = MarkerPrefix + "]"

	digestBytes  = 16
	keyedPrefix  = MarkerPrefix + ":"
	keyedMarkLen = len(keyedPrefix) + 2*digestBytes + len("]")
)

// IsRedacted reports whether a decoded JSON value contains a marker anywhere, including in a key or inside a string.
func IsRedacted(value any) bool {
	switch v := value.(type) {
	case string:
		return strings.Contains(v, MarkerPrefix)
	case []any:
		for _, child := range v {
			if IsRedacted(child) {
				return true
			}
		}
	case object:
		for key, child := range v {
			if strings.Contains(key, MarkerPrefix) || IsRedacted(child) {
				return true
			}
		}
	}
	return false
}

// WithoutDigests replaces each keyed marker in text by [Marker], for showing to people.
func WithoutDigests(text string) string {
	return replaceSpans(text, markerSpans(text), func(string) string { return Marker })
}

// markerLength returns the length of the marker at the start of text, or 0 if there is none.
func markerLength(text string) int {
	switch {
	case strings.HasPrefix(text, Marker):
		return len(Marker)
	case len(text) >= keyedMarkLen && strings.HasPrefix(text, keyedPrefix) && text[keyedMarkLen-1] == ']' &&
		strings.Trim(text[len(keyedPrefix):keyedMarkLen-1], "0123456789abcdef") == "":
		return keyedMarkLen
	}
	return 0
}

func isMarker(text string) bool { return text != "" && markerLength(text) == len(text) }

func markerSpans(text string) []span {
	var spans []span
	for at := 0; ; at += len(MarkerPrefix) {
		offset := strings.Index(text[at:], MarkerPrefix)
		if offset < 0 {
			return spans
		}
		at += offset
		if length := markerLength(text[at:]); length > 0 {
			spans = append(spans, span{at, at + length})
		}
	}
}

// digester makes the keyed digests that replace values. They show that a secret has changed without revealing it.
type digester struct {
	keyed  bool
	mac    hash.Hash
	buffer []byte
}

func newDigester(key []byte) *digester {
	return &digester{keyed: len(key) > 0, mac: hmac.New(sha256.New, key)}
}

// digest hashes the purpose together with the value, so that a digest made for one purpose never equals a digest made
// for another.
func (d *digester) digest(purpose string, value any) string {
	d.buffer = appendJSON(appendString(d.buffer[:0], purpose), value)
	d.mac.Reset()
	d.mac.Write(d.buffer)
	return hex.EncodeToString(d.mac.Sum(d.buffer[:0])[:digestBytes])
}

func (d *digester) marker(purpose string, value any) string {
	if !d.keyed {
		return Marker
	}
	return keyedPrefix + d.digest(purpose, value) + "]"
}
