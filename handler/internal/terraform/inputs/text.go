package inputs

import (
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// maxText bounds the text that one call may make or decode. The functions here can make far more than they are given,
// so a call that might pass it is unknown, and left to the plan.
const maxText = 16 << 10

// replace takes a pattern between slashes for a regular expression, as the engines do.
func replace(args []cty.Value) (cty.Value, error) {
	text, pattern, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	if (len(text)+1)*(len(replacement)+1) > maxText {
		return cty.UnknownVal(cty.String), nil
	}
	if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
		return tame(stdlib.RegexReplace(args[0], cty.StringVal(pattern[1:len(pattern)-1]), args[2]))
	}
	return tame(stdlib.Replace(args[0], args[1], args[2]))
}

// wideVerb finds a width or a precision of over two digits.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*[0-9]{3}`)

func format(args []cty.Value) (cty.Value, error) {
	if len(args) == 0 || args[0].Type() != cty.String || args[0].IsNull() {
		return cty.UnknownVal(cty.String), nil
	}
	layout, weight := args[0].AsString(), 0
	for _, part := range cty.DeepValues(cty.TupleVal(args)) {
		weight++
		if part.Type() == cty.String && !part.IsNull() {
			weight += len(part.AsString())
		}
	}
	if strings.Count(layout, "%")*weight > maxText || wideVerb.MatchString(layout) {
		return cty.UnknownVal(cty.String), nil
	}
	return tame(stdlib.FormatFunc.Call(args))
}

func jsonDecode(args []cty.Value) (cty.Value, error) {
	text := args[0].AsString()
	// cty reads the text again for each level, and an escape could spell a huge number.
	if len(text) > maxText || strings.Count(text, ",") > maxEvaluated || strings.Contains(text, `\u`) ||
		strings.Count(text, "[")+strings.Count(text, "{") > maxDepth || hugeNumber.MatchString(text) {
		return cty.DynamicVal, nil
	}
	return stdlib.JSONDecode(args[0])
}

// tame keeps a huge number that a function has spelt from the rest of a condition.
func tame(text cty.Value, err error) (cty.Value, error) {
	if err == nil && text.IsKnown() && hugeNumber.MatchString(text.AsString()) {
		return cty.UnknownVal(cty.String), nil
	}
	return text, err
}
