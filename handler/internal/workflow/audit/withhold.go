package audit

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// withholdOutputs returns a stored bundle in the form that may be served. If its plan has outputs that were never
// classified as secret or not, the result is a copy without their values, signed again. A bundle that fails
// verification gets no new signature.
func (s *Service) withholdOutputs(ctx context.Context, tenant string, stored Document) (Document, error) {
	var apply operation.Operation
	if err := json.Unmarshal(stored.Parts["operation"], &apply); err != nil {
		return Document{}, fmt.Errorf("reading the operation of a bundle: %w", err)
	}
	storedPlan, err := plan.ReadOptions{Stored: true}.ParseWithin(ctx, stored.Parts["plan"])
	if err != nil || !apply.WithholdOutputs(storedPlan) {
		return stored, err
	}
	keys, err := s.verifyingKeys(ctx, tenant)
	if err != nil {
		return Document{}, err
	}
	statement, faults := Verify(stored, keys)
	stored.Parts["plan"], err = storedPlan.JSON()
	if err != nil || len(faults) > 0 {
		return stored, err
	}
	statement.About += ", with unclassified outputs withheld"
	statement.Entries = nil // Signing lists them again.
	err = s.sign(ctx, &stored, statement)
	return stored, err
}

func (s *Service) verifyingKeys(ctx context.Context, tenant string) (set jose.JSONWebKeySet, _ error) {
	keys, err := s.publishedKeys(ctx, tenant)
	if err != nil {
		return set, err
	}
	data, err := json.Marshal(keys)
	if err == nil {
		err = json.Unmarshal(data, &set)
	}
	return set, err
}
