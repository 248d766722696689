package inputs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

func TestACallThatCouldProduceHugeTextIsLeftToThePlan(t *testing.T) {
	for condition, values := range map[string]struct{ judged, left string }{
		`replace(var.x, "", var.x) == ""`:       {"ab", strings.Repeat("a", 200)},
		`replace(var.x, "_", "") == ""`:         {"1_e9", "1_e_999999999"},
		`format(var.x, 1) == ""`:                {"%09d", "%0999999999d"},
		`format(var.x, var.x) == ""`:            {"%[1]s%[1]s", strings.Repeat("%[1]s", 100)},
		`jsondecode(var.x) == ""`:               {"[[]]", strings.Repeat("[", 100) + strings.Repeat("]", 100)},
		`jsondecode("${var.x}999999999") == ""`: {"1", "1e"},
	} {
		check := func(value string) int {
			c := trial{value: json.RawMessage(fmt.Sprintf("%q", value)),
				body: "validation {\ncondition = " + condition + "\nerror_message = \"No.\"\n}"}
			return len(inputs.Check(c.read(t)))
		}
		assert.Equal(t, 1, check(values.judged), condition)
		assert.Zero(t, check(values.left), condition)
	}
}
