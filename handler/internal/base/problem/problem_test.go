package problem_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

func TestAProblemIsFoundThroughWrapping(t *testing.T) {
	err := fmt.Errorf("loading: %w", problem.New(problem.NotFound, "not_found", "There is no %q.", "100%d"))
	found, ok := problem.As(err)
	require.True(t, ok)
	assert.Equal(t, `There is no "100%d".`, found.Detail)
	assert.Equal(t, "not_found", problem.Code(err))
	assert.True(t, problem.Is(err, problem.NotFound))
	assert.False(t, problem.Is(err, problem.Conflict))
}

func TestAnyOtherErrorIsNoProblem(t *testing.T) {
	for _, err := range []error{nil, errors.New("disk full")} {
		assert.Empty(t, problem.Code(err))
		assert.False(t, problem.Is(err, problem.NotFound))
	}
}

func TestTheFaultsOfARequestAreReportedTogether(t *testing.T) {
	var faults, inputs problem.Fields
	faults.Nest("inputs", inputs)
	require.NoError(t, faults.Err())

	faults.Add("name", "use at most %d letters", 63)
	inputs.Add("size", "use a number")
	faults.Nest("inputs", inputs)
	assert.Equal(t, &problem.Error{
		Kind: problem.Invalid, Code: "invalid_input",
		Detail: "name: use at most 63 letters\ninputs.size: use a number",
		Fields: []problem.Field{
			{Name: "name", Message: "use at most 63 letters"}, {Name: "inputs.size", Message: "use a number"},
		},
	}, faults.Err())
	assert.Equal(t, inputs.Err(), problem.InField("size", "use a number"))
}
