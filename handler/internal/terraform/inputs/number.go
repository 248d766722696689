package inputs

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

const (
	// maxDigits fits in the 512 bits that the engines use for a number, so no accepted number is rounded.
	maxDigits = 150
	// maxExponent limits the time to print a number, which depends on its magnitude and not on the length of its text.
	maxExponent = 400
	// maxBinaryExponent allows every number that is within the two limits above.
	maxBinaryExponent = 2000

	numberSyntax = `^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$`
)

var numberPattern = regexp.MustCompile(numberSyntax)

// ErrNumberRange means that a number is too long, too large or too small to handle exactly.
var ErrNumberRange = errors.New("use a number of at most 150 digits, with an exponent from -400 to 400")

// CheckNumber returns [ErrNumberRange] unless a decimal number is within the limits.
func CheckNumber(text string) error {
	mantissa, exponent, hasExponent := strings.Cut(strings.ToLower(text), "e")
	if len(strings.TrimLeft(mantissa, "+-"))-strings.Count(mantissa, ".") > maxDigits {
		return ErrNumberRange
	}
	if n, err := strconv.Atoi(exponent); hasExponent && (err != nil || n < -maxExponent || n > maxExponent) {
		return ErrNumberRange
	}
	return nil
}

// Marshal returns a known value as JSON, with its numbers exact.
func Marshal(value cty.Value) (json.RawMessage, error) {
	for _, part := range cty.DeepValues(value) {
		if part.Type() != cty.Number || part.IsNull() || !part.IsKnown() {
			continue
		}
		if n := part.AsBigFloat().MantExp(nil); n < -maxBinaryExponent || n > maxBinaryExponent {
			return nil, ErrNumberRange
		}
	}
	return ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
}
