package rootmodule

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASelectorIsRewrittenFromItsPartsWithItsKeysAsVariables(t *testing.T) {
	for _, c := range []struct{ text, output, expression, key string }{
		{"id", "id", "id", ""},
		{"resource_group.name", "resource_group", "resource_group.name", ""},
		{`subnets["pe"].ids[0]`, "subnets", "subnets[KEY].ids[0]", "pe"},
		{"a /* } */ .b[ 1e1 ]", "a", "a.b[10]", ""},
		{`a["$${file(\"x\")}\n}"]`, "a", "a[KEY]", "${file(\"x\")}\n}"},
	} {
		selector, err := ParseSelector(c.text)
		require.NoError(t, err, c.text)
		var key string
		expression := selector.expression(func(text string) string {
			key = text
			return "KEY"
		})
		assert.Equal(t, []string{c.output, c.expression, c.key}, []string{selector.Output, expression, key})
	}
}

func TestASelectorHoldsNothingButNamesAndKeys(t *testing.T) {
	for _, text := range []string{
		"", " ", ".a", "a.", "1", `"a"`, "a[b]", "a[*].b", "a.*.b", "a[-1]", "a[1.5]", "a[1e99]", "a[true]", "a[null]",
		`a["${b}"]`, `a["%{if true}b%{endif}"]`, `file("x")`, "a + 1", "a\n}\nresource", "a[", "a\x00",
		strings.Repeat("a", maxAddress+1),
	} {
		_, err := ParseSelector(text)
		assert.ErrorContains(t, err, "is not an output or a part of one", text)
	}
}
