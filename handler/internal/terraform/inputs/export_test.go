package inputs

import (
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// FinalValue returns the value of a variable as its validations see it.
func FinalValue(v Variable, values map[string]any) (json.RawMessage, error) {
	return Marshal(v.finalValue(values, new(problem.Fields)))
}
