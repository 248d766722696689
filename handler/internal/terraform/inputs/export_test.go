package inputs

import (
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// FinalValue returns what validations see of a variable.
func FinalValue(v Variable, values map[string]any) (json.RawMessage, error) {
	return Marshal(v.finalValue(values, new(problem.Fields)))
}
