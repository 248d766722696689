package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// ReadFailed reads the output of show -json for the plan that a failed run has left. It is good only for learning the
// secrets, by [Plan.Redact].
func ReadFailed(shown []byte) (*Plan, error) {
	var doc object
	decoder := json.NewDecoder(bytes.NewReader(shown))
	decoder.UseNumber()
	if err := decoder.Decode(&doc); err != nil {
		return nil, fmt.Errorf("reading the failed plan: %w", err)
	}
	return &Plan{doc: doc}, nil
}
