package secret_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

func TestASecretIsNeverPrintedLoggedOrMarshalled(t *testing.T) {
	value := secret.New("marker")
	type holder struct{ Exported, unexported secret.Value }
	for _, subject := range []any{value, &value, holder{value, value}, &holder{value, value}, map[int]any{1: value}} {
		var out bytes.Buffer
		for _, verb := range strings.Fields("%v %+v %#v %s %q %x %d %p") {
			fmt.Fprintf(&out, verb, subject)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "subject", subject)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "subject", subject)
		require.NoError(t, json.NewEncoder(&out).Encode(subject))

		assert.Contains(t, out.String(), secret.Redacted)
		assert.NotContains(t, out.String(), "marker")
		assert.NotContains(t, out.String(), hex.EncodeToString([]byte("marker")))
	}
}

func TestARequestCarriesASecretAsAString(t *testing.T) {
	var request map[string]secret.Value
	require.NoError(t, json.Unmarshal([]byte(`{"given":"a\n\u00e9","empty":"","null":null}`), &request))
	assert.Equal(t, "a\né", request["given"].Reveal())
	for name, zero := range map[string]bool{"given": false, "empty": true, "null": true, "absent": true} {
		assert.Equal(t, zero, request[name].IsZero(), name)
	}
}

func TestOnlyTextWithinTheLimitCanBeKept(t *testing.T) {
	full := strings.Repeat("é", secret.MaxSize/2)
	assert.NoError(t, secret.Check(secret.New(full)))
	assert.Equal(t, "secret_too_large", problem.Code(secret.Check(secret.New(full+"x"))))
	assert.Equal(t, "secret_not_text", problem.Code(secret.Check(secret.New(full[1:]))))
}
