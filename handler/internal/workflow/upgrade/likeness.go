package upgrade

import (
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
)

// likenessOf keeps the members that a rollout would build from nothing apart from those that it would change.
func likenessOf(s shape.Shape, verdict report.Verdict, firstApply bool) (Likeness, error) {
	traits := []any{shape.Shape{Changes: s.Changes, Findings: s.Findings}, verdict}
	if firstApply {
		traits = append(traits, "first apply")
	}
	id, err := digest(traits)
	return Likeness{
		ID: id, Sentence: s.Describe(), Verdict: verdict, FirstApply: firstApply,
		Dangerous: s.IsDangerous(),
	}, err
}

// digest returns 128 bits of the SHA-256 of a value, in hex.
func digest(value any) (string, error) {
	data, err := json.Marshal(value)
	return archive.Digest(data)[:32], err
}
