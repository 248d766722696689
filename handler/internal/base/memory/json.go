package memory

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// What encoding/json allocates at most, for maps and structs alike, while their lists grow.
const (
	perJSONByte   = 4
	perJSONObject = 400
	perJSONValue  = 80
)

// ReserveJSON reserves what it takes to decode a body, and refuses one that no lease could hold. The top-level member
// named raw, if any, is only copied.
func ReserveJSON(ctx context.Context, body []byte, raw string) error {
	var need int64
	depth, quote, skipping := 0, -1, false
	for i := 0; i < len(body); i++ {
		cost := int64(perJSONByte)
		switch c := body[i]; {
		case quote >= 0 && c == '\\':
			i, cost = i+1, 2*cost
		case quote >= 0 && c == '"':
			skipping = skipping || depth == 1 && raw != "" && string(body[quote+1:i]) == raw
			quote = -1
		case quote >= 0:
		case c == '"':
			quote = i
		case c == '{':
			depth, cost = depth+1, perJSONObject
		case c == '[':
			depth, cost = depth+1, perJSONValue
		case c == '}' || c == ']':
			depth--
		case c == ',':
			skipping, cost = skipping && depth > 1, perJSONValue
		}
		if skipping {
			cost = 1
		}
		need += cost
	}
	if need > MaxLease-MaxUpload {
		return problem.New(problem.TooLarge, "too_large", "The body holds more JSON values than this service can read.")
	}
	return Reserve(ctx, need)
}
