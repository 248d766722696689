package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/plangate/plangate/handler/internal/base/secret"
)

type object = map[string]any

const (
	linkLabel = "Open in Plangate"
	// zeroWidthSpace breaks up markup that the receiver offers no way to escape.
	zeroWidthSpace = "\u200b"

	// These are Slack's length limits for a header block and a section block.
	slackHeader, slackSection = 150, 3000
)

// payload returns the request body for a message that was announced at the given time.
func (k Kind) payload(m Message, at time.Time) object {
	switch k {
	case Teams:
		return teamsCard(m)
	case Slack:
		return slackBlocks(m)
	default:
		return object{"type": "plangate." + m.Event, "timestamp": at, "data": m}
	}
}

// teamsText disables the markup that Teams interprets even in a text run: <at> mentions, {{DATE()}} functions and bare
// links.
var teamsText = strings.NewReplacer("<", "<"+zeroWidthSpace, "{", "{"+zeroWidthSpace, "://", ":"+zeroWidthSpace+"//")

// teamsCard uses text runs because a TextBlock would read its text as Markdown.
func teamsCard(m Message) object {
	paragraph := func(text string, run object) object {
		run["type"], run["text"] = "TextRun", teamsText.Replace(text)
		return object{"type": "RichTextBlock", "inlines": []object{run}}
	}
	body := []object{
		paragraph(m.Title, object{"weight": "Bolder", "size": "Medium"}),
		paragraph(m.summary(), object{"isSubtle": true}),
	}
	if m.Text != "" {
		body = append(body, paragraph(m.Text, object{}))
	}
	card := object{
		"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
		"body": body,
	}
	if m.URL != "" {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": linkLabel, "url": m.URL}}
	}
	return object{
		"type":        "message",
		"attachments": []object{{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}},
	}
}

var (
	slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "://", ":"+zeroWidthSpace+"//")
	slackLink = strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C", " ", "%20")
)

func slackBlocks(m Message) object {
	footer := []object{slackPlain(m.summary(), slackSection)}
	if m.URL != "" {
		// A button would need an app that answers Slack's interactions.
		link := "<" + slackLink.Replace(m.URL) + "|" + linkLabel + ">"
		footer = append(footer, object{"type": "mrkdwn", "verbatim": true, "text": link})
	}
	blocks := []object{{"type": "header", "text": slackPlain(m.Title, slackHeader)}}
	if m.Text != "" {
		blocks = append(blocks, object{"type": "section", "text": slackPlain(m.Text, slackSection)})
	}
	return object{
		"text": slackText.Replace(m.summary()), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
		"blocks": append(blocks, object{"type": "context", "elements": footer}),
	}
}

// slackPlain returns a plain text object that fits within limit. It measures the text in the strictest way: after
// escaping, and in UTF-16 code units.
func slackPlain(text string, limit int) object {
	text = slackText.Replace(text)
	if units := utf16.Encode([]rune(text)); len(units) > limit {
		text = strings.TrimSuffix(string(utf16.Decode(units[:limit-1])), "\ufffd")
		if entity := strings.LastIndex(text, "&"); entity > strings.LastIndex(text, ";") {
			text = text[:entity]
		}
		text += "…"
	}
	return object{"type": "plain_text", "text": text, "emoji": false}
}

// signingKey reads a secret in the form of the Standard Webhooks specification.
func signingKey(value secret.Value) ([]byte, error) {
	encoded, prefixed := strings.CutPrefix(trimmed(value), "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New(`give whsec_ and 24 to 64 random bytes in base64: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return key, nil
}

// sign adds the headers of the Standard Webhooks specification.
func sign(header http.Header, key []byte, id string, now time.Time, body []byte) {
	mac := hmac.New(sha256.New, key)
	mac.Write(fmt.Appendf(nil, "%s.%d.%s", id, now.Unix(), body))
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}
