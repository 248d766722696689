package inputs

import (
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// maxText limits the text that one function call may produce or decode. The functions in this file can produce far more
// than they are given, so a call that might exceed the limit evaluates to unknown and is left to the plan.
const maxText = 16 << 10

// replace treats a pattern between slashes as a regular expression, as the engines do.
func replace(args []cty.Value) (cty.Value, error) {
	text, pattern, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	if (len(text)+1)*(len(replacement)+1) > maxText {
		return cty.UnknownVal(cty.String), nil
	}
	if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
		return unknownIfHugeNumber(stdlib.RegexReplace(args[0], cty.StringVal(pattern[1:len(pattern)-1]), args[2]))
	}
	return unknownIfHugeNumber(stdlib.Replace(args[0], args[1], args[2]))
}

// wideVerb matches a format verb whose width or precision has more than two digits.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*[0-9]{3}`)

func format(args []cty.Value) (cty.Value, error) {
	if len(args) == 0 || args[0].Type() != cty.String || args[0].IsNull() {
		return cty.UnknownVal(cty.String), nil
	}
	layout := args[0].AsString()
	weight := 0
	for _, part := range cty.DeepValues(cty.TupleVal(args)) {
		weight++
		if part.Type() == cty.String && !part.IsNull() {
			weight += len(part.AsString())
		}
	}
	if strings.Count(layout, "%")*weight > maxText || wideVerb.MatchString(layout) {
		return cty.UnknownVal(cty.String), nil
	}
	return unknownIfHugeNumber(stdlib.FormatFunc.Call(args))
}

func jsonDecode(args []cty.Value) (cty.Value, error) {
	text := args[0].AsString()
	// cty parses the text again for each level of nesting, and a \u escape could hide a huge number.
	if len(text) > maxText || strings.Count(text, ",") > maxEvaluated || strings.Contains(text, `\u`) ||
		strings.Count(text, "[")+strings.Count(text, "{") > maxDepth || hugeNumber.MatchString(text) {
		return cty.DynamicVal, nil
	}
	return stdlib.JSONDecode(args[0])
}

// unknownIfHugeNumber replaces a function's result with unknown if the rest of a condition could convert it to a huge
// number.
func unknownIfHugeNumber(text cty.Value, err error) (cty.Value, error) {
	if err == nil && text.IsKnown() && hugeNumber.MatchString(text.AsString()) {
		return cty.UnknownVal(cty.String), nil
	}
	return text, err
}
