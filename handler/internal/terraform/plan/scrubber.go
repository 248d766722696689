package plan

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// minLine is the shortest line of a longer secret that is scrubbed on its own.
	minLine = 8
	// maxEncoded is the longest secret whose URL and base64 encodings are scrubbed too.
	maxEncoded = 128
)

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// Scrubber removes known secrets from text, in time that does not depend on how many there are. It is safe for
// concurrent use, and its zero value knows no secret.
type Scrubber struct {
	mu    sync.Mutex
	forms map[string]struct{}
	// digested holds the secrets whose digests are looked for.
	digested map[string]struct{}
	// matcher and digests are nil until they are needed, and again after a secret is added.
	matcher *matcher
	digests *digestFinder
}

// NewScrubber returns a scrubber of the given secrets.
func NewScrubber(secrets ...string) *Scrubber {
	s := &Scrubber{}
	s.Add(secrets...)
	return s
}

// Add makes further secrets known. One of fewer than four bytes would match nearly any text, so only its digests are
// looked for.
func (s *Scrubber) Add(secrets ...string) {
	for _, secret := range secrets {
		s.add(secret, forms(secret)...)
	}
}

// add makes the digests of a secret known, and the given forms of it.
func (s *Scrubber) add(secret string, forms ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forms == nil {
		s.forms, s.digested = map[string]struct{}{}, map[string]struct{}{}
	}
	if trimmed := strings.TrimSpace(secret); trimmed != "" {
		s.digested[secret], s.digested[trimmed], s.digests = struct{}{}, struct{}{}, nil
	}
	for _, form := range forms {
		if _, known := s.forms[form]; !known && len(form) >= minPattern {
			s.forms[form], s.matcher = struct{}{}, nil
		}
	}
}

// Values returns what a CI system must mask, sorted: each form of each secret that fits on one line. A secret of
// several lines is there line by line.
func (s *Scrubber) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.forms)), func(form string) bool {
		return strings.ContainsAny(form, "\r\n")
	})
}

// Scrub returns text with [Marker] in place of each secret, whether it stands as it is, escaped for JSON or HCL,
// encoded for a URL or in base64, line by line, or as a digest. Markers that are already there stay.
func (s *Scrubber) Scrub(text string) string {
	return replaceSpans(text, s.find(text), func(found string) string {
		if isMarker(found) {
			return found
		}
		return Marker
	})
}

// find returns the secrets and the markers in text. A secret that is found inside a marker merges with it.
func (s *Scrubber) find(text string) []span {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.matcher == nil {
		s.matcher = newMatcher(slices.Collect(maps.Keys(s.forms)))
	}
	if s.digests == nil {
		s.digests = newDigestFinder(s.digested)
	}
	return unionSpans(s.matcher.find(text), append(markerSpans(text), s.digests.find(text)...))
}

// forms returns the ways in which engines, providers and policies write a secret. Some may be equal.
func forms(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < minPattern {
		return nil
	}
	found := appendEscaped(nil, secret)
	if trimmed != secret {
		found = appendEscaped(found, trimmed)
	}
	if len(secret) <= maxEncoded {
		found = append(found, url.QueryEscape(secret), url.PathEscape(secret),
			base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	if strings.ContainsAny(trimmed, "\r\n") {
		for line := range strings.FieldsFuncSeq(trimmed, func(r rune) bool { return r == '\r' || r == '\n' }) {
			line = strings.TrimSpace(line)
			if len(line) >= minLine {
				found = appendEscaped(found, line)
			}
		}
	}
	return found
}

func appendEscaped(found []string, text string) []string {
	found = append(found, text)
	plain := !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&' || r == '{'
	})
	if plain {
		return found
	}
	for _, once := range []string{escapeJSON(text), escapeJSONForHTML(text), unquoted(strconv.Quote(text))} {
		// A diagnostic that quotes a value is escaped a second time in a stream of JSON messages.
		found = append(found, once, templateEscapes.Replace(once), escapeJSON(once), escapeJSONForHTML(once))
	}
	return found
}

func escapeJSON(text string) string { return unquoted(string(appendString(nil, text))) }

// escapeJSONForHTML also escapes <, > and &, as the engines do.
func escapeJSONForHTML(text string) string {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return unquoted(string(quoted))
}

func unquoted(quoted string) string { return quoted[1 : len(quoted)-1] }
