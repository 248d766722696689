package check_test

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties(1, 100)
	m.Run()
}

type object = map[string]any

// core is the part of each secret that no escaping alters.
const core = "S3cr3t"

// planWithSecret marks a secret in one place, and copies it unmarked to many.
func planWithSecret(t *rapid.T) []byte {
	secret := rapid.StringMatching(`[a-z"\\<é$ ]{0,4}`+core+`[a-z"\\<é{\n]{0,6}`).Draw(t, "secret")
	held := rapid.SampledFrom([]any{secret, []any{secret}, object{"k": []any{"x", secret}}}).Draw(t, "held")
	copied := rapid.String().Draw(t, "prefix") + secret + rapid.String().Draw(t, "suffix")
	copies := object{
		"text": copied,
		"tags": object{copied: "1"},
		"data": base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	changes := []any{object{
		"address": "a.copy[" + strconv.Quote(secret) + "]", "type": "a", "index": secret,
		"change": object{"actions": []string{"delete", "create"}, "before": copies, "after": object{"text": secret},
			"replace_paths": []any{[]any{"tags", copied}}},
	}}
	doc := object{"format_version": "1.2", "variables": object{"v": object{"value": copied}}}
	switch place := rapid.SampledFrom([]string{"before", "after", "output", "state", "variable"}).Draw(t, "place"); place {
	case "output":
		doc["output_changes"] = object{"o": object{"actions": []string{"create"}, "after": held, "after_sensitive": true}}
	case "state":
		doc["prior_state"] = object{"values": object{"root_module": object{"resources": []any{
			object{"address": "data.a.b", "mode": "data", "values": object{"v": held}, "sensitive_values": object{"v": true}},
		}}}}
	case "variable":
		doc["configuration"] = object{"root_module": object{"variables": object{
			"s": object{"sensitive": true, "default": held},
		}}}
	default:
		changes = append(changes, object{"address": "a.holder", "type": "a", "change": object{
			"actions": []string{"update"}, place: object{"v": held}, place + "_sensitive": object{"v": true},
		}})
	}
	doc["resource_changes"] = changes
	data, err := json.Marshal(doc)
	require.NoError(t, err)
	return data
}

func TestNoSecretSurvivesHoweverAPolicyPrintsIt(t *testing.T) {
	// No scrubber could find a secret that a policy has encoded, so the messages must not be made from the real values
	// at all.
	policy := policyDir(t, `texts contains text if {
	walk(input, [path, value])
	some text in array.concat(path, [value])
	is_string(text)
}
deny contains json.marshal(input)
deny contains "`+core+` in the input" if { some text in texts; contains(text, "`+core+`") }
deny contains base64.decode(text) if { some text in texts; base64.is_valid(text) }
warn contains to_number(text) if some text in texts`)
	rapid.Check(t, func(property *rapid.T) {
		format := rapid.SampledFrom([]string{"text", "json", "markdown", "sarif"}).Draw(property, "format")
		r := run(t, planWithSecret(property), "--policy", policy, "--output", format, "-")
		require.Equal(property, 1, r.code, r.stderr)
		require.NotContains(property, r.stdout+r.stderr, core)
	})
}
