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
	// minLine is the length from which a single line of a multi-line secret is scrubbed on its own.
	minLine = 8
	// maxEncoded is the longest secret whose URL and base64 encodings are scrubbed too.
	maxEncoded = 128
)

var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// Scrubber removes known secrets from text. Its speed does not depend on the number of secrets. It is safe for
// concurrent use, and its zero value is ready to use.
type Scrubber struct {
	mu    sync.Mutex
	forms map[string]struct{}
	// secrets holds the secrets themselves, whose digests are searched for.
	secrets map[string]struct{}
	// matcher and digests are built when they are first needed, and are reset to nil when a secret is added.
	matcher *matcher
	digests *digestFinder
}

// NewScrubber returns a scrubber of the given secrets.
func NewScrubber(secrets ...string) *Scrubber {
	s := &Scrubber{}
	s.Add(secrets...)
	return s
}

// Add adds secrets to the scrubber. A secret shorter than four bytes would match almost any text, so only its digests
// are removed.
func (s *Scrubber) Add(secrets ...string) {
	for _, secret := range secrets {
		s.add(secret, encodedForms(secret)...)
	}
}

// add makes the scrubber search for the digests of a secret, and for the given forms of it.
func (s *Scrubber) add(secret string, forms ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forms == nil {
		s.forms, s.secrets = map[string]struct{}{}, map[string]struct{}{}
	}
	if trimmed := strings.TrimSpace(secret); trimmed != "" {
		s.secrets[secret] = struct{}{}
		s.secrets[trimmed] = struct{}{}
		s.digests = nil
	}
	for _, form := range forms {
		if _, known := s.forms[form]; !known && len(form) >= minPattern {
			s.forms[form] = struct{}{}
			s.matcher = nil
		}
	}
}

// Values returns, sorted, the strings that a CI system must mask: every form of every secret that fits on one line. A
// multi-line secret is listed line by line.
func (s *Scrubber) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.forms)), func(form string) bool {
		return strings.ContainsAny(form, "\r\n")
	})
}

// Scrub returns text with [Marker] in place of each secret. It finds a secret as it is, escaped for JSON or HCL,
// encoded for a URL or in base64, line by line, or as a digest. Markers that are already in the text are kept.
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
		s.digests = newDigestFinder(s.secrets)
	}
	return unionSpans(s.matcher.find(text), append(markerSpans(text), s.digests.find(text)...))
}

// encodedForms returns the ways in which engines, providers and policies may write a secret. The list can have
// duplicates.
func encodedForms(secret string) []string {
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
