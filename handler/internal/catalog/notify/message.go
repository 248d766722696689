package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Event is what a message is about.
type Event string

// The events.
const (
	ApprovalNeeded  Event = "approval_needed"
	Blocked         Event = "blocked"
	OperationFailed Event = "failed"
	Drifted         Event = "drifted"
	BreakGlass      Event = "break_glass"
	Violation       Event = "violation"
	Expiry          Event = "expiry"

	// testEvent is sent only by [Service.Test], whatever the channel's filter.
	testEvent Event = "test"
)

var headlines = map[Event]string{
	ApprovalNeeded: "Approval needed", Blocked: "Blocked", OperationFailed: "Failed", Drifted: "Drifted",
	BreakGlass: "Break-glass used", Violation: "Guardrail violated", Expiry: "Expiry", testEvent: "Test",
}

func (e Event) valid() bool { return e != testEvent && headlines[e] != "" }

// Longer titles and texts are truncated to these numbers of characters, and a longer link is dropped. That keeps a card
// under Teams' limit of 28 KB.
const (
	maxTitle = 150
	maxText  = 2500
	maxLink  = 1000
)

// Message is one notification. Title and Text are plain text, and may include text that users wrote.
type Message struct {
	// ID is the idempotency key. Announcing the same ID again within a week sends nothing more.
	ID          string `json:"id"`
	Event       Event  `json:"event"`
	Deployment  string `json:"deployment,omitempty"`
	Environment string `json:"environment,omitempty"`
	Operation   int    `json:"operation,omitempty"`
	Title       string `json:"title"`
	Text        string `json:"text,omitempty"`
	// URL is the console page that the message is about. It becomes the message's only link.
	URL string `json:"url,omitempty"`
}

// normalize returns the message in a form that every receiver accepts.
func (m Message) normalize() Message {
	title := strings.Join(strings.Fields(printable(m.Title)), " ")
	m.Title = truncate(cmp.Or(title, headlines[m.Event]), maxTitle)
	m.Text = truncate(strings.TrimSpace(printable(m.Text)), maxText)
	if link, err := url.Parse(m.URL); err != nil || !isHTTP(link) || len(m.URL) > maxLink {
		m.URL = ""
	}
	return m
}

// summary says what happened where, without the title and the text.
func (m Message) summary() string {
	line := headlines[m.Event]
	if m.Deployment != "" {
		line += ": " + m.Deployment
	}
	if m.Operation != 0 {
		line += fmt.Sprintf(" #%d", m.Operation)
	}
	if m.Environment != "" {
		line += " in " + m.Environment
	}
	return line
}

// printable drops the characters that would hide or reorder text.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return r
	}, text)
}

func truncate(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
