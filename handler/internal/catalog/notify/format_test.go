package notify_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/notify"
)

func sent(t *testing.T, kind notify.Kind, m notify.Message) (received, time.Time) {
	t.Helper()
	f := newFixture(t)
	f.create(f.request("ops", kind))
	f.announce(m)
	require.Len(t, f.received(), 1)
	return f.received()[0], f.clock.Now()
}

func marked() notify.Message {
	m := blocked
	m.Title, m.Text = "<!channel>\r\n*now*\u202e", "<at>ops</at> [x](https://other.example) {{DATE(x)}} &"
	return m
}

func TestAWebhookPassesTheSpecificationsOwnVerifier(t *testing.T) {
	got, at := sent(t, notify.Webhook, blocked)
	verifier, err := webhooks.NewWebhook(signingSecret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify(got.body, got.header))
	require.Error(t, verifier.Verify(append(got.body, ' '), got.header))
	assert.JSONEq(t, fmt.Sprintf(`{"type": "plangate.blocked", "timestamp": %q, "data": {
		"id": "billing/42/blocked", "event": "blocked", "deployment": "billing", "environment": "prod", "operation": 42,
		"title": "A guardrail blocked the plan", "text": "Port 22 is open.",
		"url": "https://plangate.example/ui/billing/42"}}`, at.Format(time.RFC3339Nano)), string(got.body))
}

func TestTeamsGetsACardInWhichTextStaysText(t *testing.T) {
	got, _ := sent(t, notify.Teams, marked())
	assert.JSONEq(t, `{"type": "message", "attachments": [{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content": {
			"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
			"body": [
				{"type": "RichTextBlock", "inlines": [
					{"type": "TextRun", "weight": "Bolder", "size": "Medium", "text": "<\u200b!channel> *now*"}]},
				{"type": "RichTextBlock", "inlines": [
					{"type": "TextRun", "isSubtle": true, "text": "Blocked: billing #42 in prod"}]},
				{"type": "RichTextBlock", "inlines": [{"type": "TextRun",
					"text": "<\u200bat>ops<\u200b/at> [x](https:\u200b//other.example) {\u200b{\u200bDATE(x)}} &"}]}],
			"actions": [
				{"type": "Action.OpenUrl", "title": "Open in Plangate", "url": "https://plangate.example/ui/billing/42"}]
		}}]}`, string(got.body))
}

func TestSlackGetsBlocksInWhichTextStaysText(t *testing.T) {
	m := marked()
	m.URL += "?a=|><!here>"
	got, _ := sent(t, notify.Slack, m)
	assert.JSONEq(t, `{
		"text": "Blocked: billing #42 in prod", "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
		"blocks": [
			{"type": "header", "text": {"type": "plain_text", "emoji": false, "text": "&lt;!channel&gt; *now*"}},
			{"type": "section", "text": {"type": "plain_text", "emoji": false,
				"text": "&lt;at&gt;ops&lt;/at&gt; [x](https:\u200b//other.example) {{DATE(x)}} &amp;"}},
			{"type": "context", "elements": [
				{"type": "plain_text", "emoji": false, "text": "Blocked: billing #42 in prod"},
				{"type": "mrkdwn", "verbatim": true,
					"text": "<https://plangate.example/ui/billing/42?a=%7C%3E%3C!here%3E|Open in Plangate>"}]}]
	}`, string(got.body))
}

func TestALongMessageIsCutToWhatEachReceiverTakes(t *testing.T) {
	m := blocked
	m.Title, m.Text, m.URL = strings.Repeat("😀", 200), strings.Repeat("<", 1<<20), "javascript:alert(1)"
	got, _ := sent(t, notify.Slack, m)
	var slack struct {
		Blocks []struct{ Text struct{ Text string } }
	}
	require.NoError(t, json.Unmarshal(got.body, &slack))
	assert.Equal(t, strings.Repeat("😀", 74)+"…", slack.Blocks[0].Text.Text)
	assert.Equal(t, strings.Repeat("&lt;", 749)+"…", slack.Blocks[1].Text.Text)

	got, _ = sent(t, notify.Teams, m)
	assert.Less(t, len(got.body), 28_000)
	assert.NotContains(t, string(got.body), "javascript")
}
