package plan_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

func TestScrubFindsASecretInEachFormThatLogsGiveIt(t *testing.T) {
	s := plan.NewScrubber(`p"a\s<s> ${w}`, "first line\n  second line\n", "abc")
	for text, want := range map[string]string{
		`is p"a\s<s> ${w}.`:                     "is [redacted].",
		`"p\"a\\s<s> ${w}"`:                     `"[redacted]"`,
		`"p\"a\\s\u003cs\u003e ${w}"`:           `"[redacted]"`,
		`= "p\"a\\s<s> $${w}"`:                  `= "[redacted]"`,
		`p\\\"a\\\\s\u003cs\u003e ${w}`:         `[redacted]`,
		`?k=p%22a%5Cs%3Cs%3E+%24%7Bw%7D&`:       "?k=[redacted]&",
		`cCJhXHM8cz4gJHt3fQ==`:                  "[redacted]",
		`"first line\n  second line\n"`:         `"[redacted]"`,
		"│ first line\r\n│     second line\r\n": "│ [redacted]\r\n│     [redacted]\r\n",
		"abc is too short to look for":          "abc is too short to look for",
	} {
		assert.Equal(t, want, s.Scrub(text))
	}
}

func TestOverlappingSecretsLeaveNoPartBehind(t *testing.T) {
	s := plan.NewScrubber("abcdef", "defghi", "bcde", "redact")
	assert.Equal(t, "<[redacted]> <a[redacted]>", s.Scrub("<abcdefghi> <abcde>"))
	assert.Equal(t, "[redacted]", s.Scrub(s.Scrub("redact")))
}

func TestValuesAreSingleLinesForACIToMask(t *testing.T) {
	values := plan.NewScrubber("first line\nsecond line").Values()
	assert.Subset(t, values, []string{"first line", "second line", `first line\nsecond line`})
	assert.NotContains(t, strings.Join(values, ""), "\n")
}

func TestASecretMayBeAddedWhileALogIsScrubbed(t *testing.T) {
	var s plan.Scrubber
	var group sync.WaitGroup
	for _, secret := range []string{"one secret", "another one", "a third"} {
		group.Go(func() {
			assert.Equal(t, secret, s.Scrub(secret))
			s.Add(secret)
			assert.Equal(t, plan.Marker, s.Scrub(secret))
		})
	}
	group.Wait()
}
