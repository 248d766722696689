package tfvars_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/tfvars"
)

const native = `# Sizes
id    = 12345678901234567890123
ratio = 0.1
raw   = "$${var.x}"
tags  = { owner = "ops", zones = [1, -2], none = null }
note  = <<-EOT
  one
  two
  EOT`

const asJSON = `{"id": 12345678901234567890123, "ratio": 0.1, "raw": "${var.x}", "note": "one\ntwo\n",
"tags": {"owner": "ops", "zones": [1, -2], "none": null}}`

func TestEveryWayToSaveTheValuesReadsAlike(t *testing.T) {
	want := map[string]json.RawMessage{
		"id": []byte(`12345678901234567890123`), "ratio": []byte(`0.1`), "raw": []byte(`"${var.x}"`),
		"note": []byte(`"one\ntwo\n"`), "tags": []byte(`{"none":null,"owner":"ops","zones":[1,-2]}`),
	}
	for _, text := range []string{native, asJSON} {
		for form, saved := range map[string]string{
			"clean":  text,
			"BOM":    "\ufeff\n" + text,
			"padded": strings.Replace(text, "<<-EOT", "<<-EOT \t", 1),
			"CRLF":   strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		} {
			got, err := tfvars.Parse("pasted", []byte(saved))
			require.NoError(t, err, form)
			assert.Equal(t, want, got, form)
		}
	}
}

func TestAFaultNamesItsLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nb = hunter2":                   "prod:2: b: Variables not allowed",
		"a = file(\"hunter2\")":                "prod:1: a: Function calls not allowed",
		"a = 1\na = 2":                         "prod:2: Attribute redefined",
		"a {\n}":                               "prod:1: Unexpected \"a\" block",
		"a = 1e999999999":                      "prod:1: This number is out of range",
		"a = 1/0":                              "prod:1: a: ",
		"a = [for x in [1]: x]":                "prod:1: a: a constant may not use",
		"{\"a\": 1,\n\"b\": hunter2}":          "prod:2: This is not valid JSON",
		"{\"a\": {\"b\": 1, \"b\": 2}}":        "prod:1: a: Duplicate object attribute",
		"[1]":                                  "prod:1: Incorrect JSON value type",
		"a = " + strings.Repeat("[", 100_000):  "prod:1: This is nested",
		strings.Repeat("#", tfvars.MaxSize+10): "prod: This file is larger",
	} {
		_, err := tfvars.Parse("prod", []byte(text))
		require.ErrorContains(t, err, want)
		assert.Equal(t, "invalid_variables", problem.Code(err))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
