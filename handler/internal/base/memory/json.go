package memory

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// These are the most bytes that encoding/json allocates, whether it decodes into maps or structs. They include the
// copies that it makes while a slice grows.
const (
	perJSONByte   = 4
	perJSONObject = 400
	perJSONValue  = 80
)

// ReserveJSON reserves the memory for decoding a JSON body, and refuses a body that needs more than any lease can hold.
// If rawMember is not empty, it names a top-level member that the caller will only copy, as a json.RawMessage.
func ReserveJSON(ctx context.Context, body []byte, rawMember string) error {
	var need int64
	depth := 0
	// quote is the offset of the current string's opening quote, or -1 outside a string.
	quote := -1
	inRawMember := false
	for i := 0; i < len(body); i++ {
		cost := int64(perJSONByte)
		switch c := body[i]; {
		case quote >= 0 && c == '\\':
			i++
			cost *= 2
		case quote >= 0 && c == '"':
			if depth == 1 && rawMember != "" && string(body[quote+1:i]) == rawMember {
				inRawMember = true
			}
			quote = -1
		case quote >= 0:
		case c == '"':
			quote = i
		case c == '{':
			depth++
			cost = perJSONObject
		case c == '[':
			depth++
			cost = perJSONValue
		case c == '}' || c == ']':
			depth--
		case c == ',':
			inRawMember = inRawMember && depth > 1
			cost = perJSONValue
		}
		if inRawMember {
			cost = 1
		}
		need += cost
	}
	if need > MaxLease-MaxUpload {
		return problem.New(problem.TooLarge, "too_large",
			"The body holds more JSON values than this service can read. Send less in one request.")
	}
	return Reserve(ctx, need)
}
