package evaluator

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/stretchr/testify/require"
)

func TestAValueIsConvertedAsByOPAAndOnlyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := newConverter()
	for range 3000 {
		list := []any{randomJSON(random, 3), randomJSON(random, 3)}
		// A slice of a list has the same address as the whole list, and must not be mistaken for it.
		for _, value := range []any{list, list[:1], map[string]any{"a": list}} {
			first := c.convert(value)
			require.Equal(t, ast.MustInterfaceToValue(value).String(), first.String())
			require.Same(t, first, c.convert(value))
		}
	}
}

func randomJSON(random *rand.Rand, depth int) any {
	scalars := []any{nil, true, false, "a", "b", "1", json.Number("1"), json.Number("1.0")}
	if depth == 0 || random.IntN(4) == 0 {
		return scalars[random.IntN(len(scalars))]
	}
	array, object := []any{}, map[string]any{}
	for range random.IntN(4) {
		element := randomJSON(random, depth-1)
		array, object[[]string{"a", "b", "1"}[random.IntN(3)]] = append(array, element), element
	}
	return []any{array, object}[random.IntN(2)]
}
