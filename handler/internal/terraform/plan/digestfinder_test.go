package plan_test

import (
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

func digestsOf(text string) (forms []string) {
	for _, kind := range []crypto.Hash{crypto.MD5, crypto.SHA1, crypto.SHA256, crypto.SHA512} {
		h := kind.New()
		h.Write([]byte(text))
		sum := h.Sum(nil)
		forms = append(forms, hex.EncodeToString(sum), strings.ToUpper(hex.EncodeToString(sum)),
			base64.StdEncoding.EncodeToString(sum), base64.RawURLEncoding.EncodeToString(sum))
	}
	return forms
}

func TestTheDigestsOfASecretAreRedactedLikeTheSecret(t *testing.T) {
	for _, secret := range []string{"hunter2-hunter2", "1234", "two\nlines\n", strings.Repeat("a whole file ", 200_000)} {
		var copies, want []any
		for _, digest := range digestsOf(secret) {
			copies = append(copies, digest, "beef"+digest+"cafe")
			want = append(want, plan.Marker, "beef"+plan.Marker+"cafe")
		}
		for _, digest := range digestsOf("something else") {
			copies, want = append(copies, digest), append(want, digest)
		}
		data, err := json.Marshal(map[string]any{"format_version": "1.2", "resource_changes": []any{map[string]any{
			"address": "local_sensitive_file.a", "mode": "managed", "change": map[string]any{
				"actions": []string{"create"}, "after_sensitive": map[string]any{"content": true},
				"after": map[string]any{"content": secret, "sums": copies},
			},
		}}})
		require.NoError(t, err)
		p, err := plan.Read(strings.NewReader(string(data)))
		require.NoError(t, err)
		scrubber := p.Redact(plan.Redaction{})
		attributes := p.Changes()[0].Attributes
		assert.Equal(t, want, attributes[len(attributes)-1].After)
		assert.Equal(t, "id=[redacted].", scrubber.Scrub("id="+digestsOf(secret)[4]+"."))
	}
}
