package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// ReadFailed reads the output of show -json for the incomplete plan that a failed plan command leaves. The result is
// not validated. Use it only to find the secrets, with [Plan.Redact], so that they can be removed from the error.
func ReadFailed(shown []byte) (*Plan, error) {
	var doc object
	decoder := json.NewDecoder(bytes.NewReader(shown))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		return nil, fmt.Errorf("reading the failed plan: %w", err)
	}
	return &Plan{doc: doc}, nil
}
